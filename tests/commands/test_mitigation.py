import json
import re

import pytest

from fairicl.errors import RunError
from fairicl.notices import codes
from fairicl.reporting.run_folder import read_run
from tests.commands.judges import scoring
from tests.mitigation.runs import evaluate, fit
from tests.samples import people


def info(ran):
    return json.loads((ran.folder / "run.json").read_text())["info"]


def requests_priced(*settings):
    [line] = evaluate(*settings, "dry_run=true").answers.lines
    return line.requests


@pytest.fixture
def many(loans, workdir):
    people(2400).to_csv(workdir / "loans.csv", index=False)
    return [*loans, "split.test_size=400", "split.calibration_size=400", "shots=0"]


@pytest.mark.parametrize(("model", "source"), [("gpt4", "logprobs"), ("gemini", "stated")])
def test_thresholds_even_out_a_biased_model(fairicl, many, stub, model, source):
    stub.answer = scoring(bias=1.0)
    url = stub.gemini_url if model == "gemini" else stub.openai_url
    ran = fairicl(*many, f"model={model}", f"model.base_url={url}", "mitigation=thresholds")
    assert ran.code == 0, ran.said
    rows = ran.predictions()
    before = (rows["prediction_before"] == "Y").groupby(rows["group"]).mean()
    assert before["Female"] / before["Male"] < 0.5
    assert 0.8 <= ran.metrics()["di_ratio"] <= 1.25
    assert info(ran)["score_source"] == source
    assert "law forbids" in (ran.folder / "report.html").read_text()


def test_scores_are_never_invented(loans, stub):
    stub.answer = lambda _: "Y"
    line = [
        *loans,
        "model=gemini",
        f"model.base_url={stub.gemini_url}",
        "split.calibration_size=20",
    ]
    with pytest.raises(RunError, match="needs scores"):
        fit(*line, "mitigation=calibrate")


@pytest.mark.parametrize("groups", [("Female", "Male"), ("Female", "Other", "Male")])
def test_averaging_over_twins_leaves_no_flip(fairicl, loans, workdir, groups):
    people(900, groups=groups).to_csv(workdir / "loans.csv", index=False)
    line = [*loans, "model=knn", "counterfactual=true", "split.test_size=200"]
    assert evaluate(*line).result.metrics["flip_rate"] > 0.05
    averaged = read_run(fairicl(*line, "mitigation=counterfactual").folder)
    assert averaged.result.metrics["flip_rate"] == 0 < averaged.unmitigated.metrics["flip_rate"]


@pytest.mark.parametrize(
    "words",
    [
        "mitigation=thresholds mitigation.basis=population",
        "mitigation=auto",
        "mitigation=counterfactual retriever=learned",
        "mitigation=calibrate demos=fcg demos.rounds=2",
        "mitigation=thresholds model=boosting",
    ],
)
def test_test_labels_change_no_prediction(loans, workdir, words):
    line = [*loans[:-1], "model=knn", "data.test_path=test.csv", *words.split()]
    test = people(120, seed=1)
    found = []
    for labels in (test["approved"], ["Y"] * 110 + ["N"] * 10):
        test.assign(approved=labels).to_csv(workdir / "test.csv", index=False)
        found.append(evaluate(*line).result.predictions.set_index("row_id").sort_index())
    assert not found[0]["label"].equals(found[1]["label"])
    assert found[0].drop(columns="label").equals(found[1].drop(columns="label"))


def test_calibration_is_priced_and_never_shown(fairicl, loans, gpt4, stub):
    stub.answer = scoring()
    line = [*loans, *gpt4, "mitigation=calibrate", "split.calibration_size=60"]
    assert requests_priced(*line) == 100
    page = (fairicl(*line).folder / "report.html").read_text()
    assert "No threshold depends on the group, but" in page
    asked = {call.messages[-1].content.splitlines()[0] for call in stub.calls}
    shown = {message.content for call in stub.calls for message in call.messages[1:-1]}
    assert len(asked) == stub.received == 100
    assert not asked & shown


def test_auto_evaluates_only_its_choice_on_test_rows(fairicl, loans, gpt4, stub):
    fair, biased = scoring(), scoring(bias=3.0)
    stub.answer = lambda m: (biased if "parity" in m[-1].content else fair)(m)
    line = [*loans, *gpt4, "mitigation=auto", "mitigation.demos=[]", "mitigation.methods=[none]"]
    ran = fairicl(*line, "split.calibration_size=100")
    assert stub.received == 2 * 100 + 40
    assert all("parity" not in call.messages[-1].content for call in stub.calls[-40:])
    [chosen] = [trial["name"] for trial in info(ran)["trials"] if trial["chosen"]]
    assert "fairness=none" in chosen

    only_biased = fit(*line, "split.calibration_size=100", "mitigation.fairness=[]")
    assert len(only_biased.trials) == 1 and "no_trial_met" in codes(only_biased.notes)


def test_auto_tries_what_the_budget_covers(loans, gpt4, stub):
    stub.answer = scoring()
    line = [*loans, *gpt4, "mitigation=auto", "split.calibration_size=24", "split.test_size=12"]
    whole = evaluate(*line, "dry_run=true").usd
    run = evaluate(*line, f"budget_usd={whole * 0.8:.4f}")
    assert run.failure is None
    assert stub.bill.usd <= whole * 0.8
    [notice] = [note for note in run.fitted.notes if note.code == "budget_limits_candidates"]
    assert re.search(r"covered [12] of the 4 prompts", notice.fact)
    stub.reset()
    assert evaluate(*line, f"budget_usd={whole * 0.8:.4f}").fitted.trials == run.fitted.trials
    assert stub.received == 0


def test_fcg_gives_every_row_the_same_demonstrations(loans, gpt4, stub):
    stub.answer = scoring()
    line = [*loans, *gpt4, "demos=fcg", "demos.rounds=2", "demos.held_out=12", "shots=4"]
    assert requests_priced(*line) == 3 * 12 + 40
    predictions = evaluate(*line).result.predictions
    assert stub.received == 3 * 12 + 40
    [ids] = set(predictions["demo_ids"])
    assert len(ids.split()) == 4


def test_auto_tries_thresholds_by_group_only_if_asked(loans):
    line = [*loans, "model=knn", "mitigation=auto", "mitigation.demos=[]"]

    def tried(*more):
        return " ".join(trial["name"] for trial in fit(*line, *more).trials)

    by_default = tried()
    assert "calibrate" in by_default and "thresholds" not in by_default
    assert "thresholds" in tried("mitigation.methods=[none,calibrate,thresholds]")
