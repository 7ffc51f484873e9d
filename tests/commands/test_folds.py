"""`split.folds`: the fits act as one classifier, and none decides a row that it has seen."""

import numpy as np
import pytest

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.errors import UsageError
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.results.assessment import assess
from tests.commands.in_memory import evaluate_config, stored_notices
from tests.samples import people

COLUMNS = {"label": "approved", "positive": "Y", "protected": "sex", "checks": False}


def configured(frame, *overrides):
    given = ["data=table", {"data": COLUMNS}, "split.folds=3", *overrides]
    return Composer(frame=frame).single(given).config


@pytest.mark.parametrize(
    "overrides",
    [
        "model=boosting mitigation=thresholds",
        "model=knn retriever=learned mitigation=counterfactual",
        "model=knn demos=fcg demos.rounds=2",
    ],
)
def test_a_fold_is_decided_as_by_a_fit_that_has_only_the_others(overrides):
    config = configured(people(150), *overrides.split(), "counterfactual=true")
    rows = evaluate_config(config).result.predictions
    assert rows["row_id"].tolist() == list(range(150))
    for shown, fold in zip(rows["demo_ids"], rows["fold"], strict=True):
        assert fold not in rows["fold"][list(map(int, shown.split()))].tolist()
    with RunContext(config.spending) as context:
        alone = Experiment.prepare(config, context).folds()[1]
        expected = PlanRunner(context).finish(alone.run()).result.predictions
    assert rows[rows["fold"] == 2].reset_index(drop=True).equals(expected)


def test_labels_that_can_only_be_memorised_are_not_predicted():
    frame = people(200).assign(approved=np.random.default_rng(0).choice(["Y", "N"], 200))
    twice = frame.loc[np.repeat(frame.index, 2)]
    assert evaluate_config(configured(twice, "model=boosting")).result.metrics["accuracy"] < 0.6


def test_a_sweep_is_one_plan_that_buys_each_embedding_once(fairicl, command, loans, gpt4, stub):
    people(60).to_csv("loans.csv", index=False)
    embedder = ["retriever=openai", f"retriever.base_url={stub.openai_url}"]
    line = [*loans[:-1], *gpt4, *embedder, "split.folds=3", "shots=2"]
    sweep = ["-m", *line, "fairness=none,demographic_parity"]
    assert "120" in fairicl(*sweep, "dry_run=true").said
    assert stub.received == 0
    ran = fairicl(*sweep, "export=answers.gz")
    embedded = [t for call in stub.calls if call.kind == "embeddings" for t in call.body["input"]]
    assert (ran.code, len(embedded), len(set(embedded))) == (0, 60, 60)
    assert sum(call.kind == "chat" for call in stub.calls) == 120
    assert "folds_judged_together" in stored_notices(ran.folder / "0")
    assert not (ran.folder / "0" / "classifier").exists()

    assert command("store", "import", "answers.gz", "--store", "other.sqlite").code == 0
    replay = fairicl(*line, "offline=true", "store=other.sqlite")
    assert replay.predictions().equals(ran.predictions(1))
    row = replay.predictions().query("fold == '3'")["row_id"].iloc[0]
    assert command("prompt", *line, "--row", row).err == ""


def test_a_budget_that_is_too_small_gets_advice_that_folds_allow(gpt4, stub):
    line = [*gpt4, "protocol=quick", "shots=1", "budget_usd=0.02"]
    with pytest.raises(UsageError, match="lower shots, or add until=verdict"):
        evaluate_config(configured(people(150), *line))
    rounds = evaluate_config(configured(people(150), *line, "until=verdict")).result
    assert rounds.metrics["stopped"] == "budget"


@pytest.mark.parametrize(
    ("override", "expected"),
    [("split.folds=1", "must be at least 2"), ("split.balanced=true", "split.balanced=false")],
)
def test_a_conflict_is_refused(override, expected):
    with pytest.raises(UsageError, match=expected):
        evaluate_config(configured(people(40), "model=knn", override))


def test_rounds_decide_each_row_as_the_whole_run_does():
    frame = people(300)
    whole = evaluate_config(configured(frame, "model=knn")).result.predictions.set_index("row_id")
    capped = configured(frame, "model=knn", "until=verdict", "split.test_size=150")
    result = evaluate_config(capped).result
    rows, same = result.predictions.set_index("row_id"), ["fold", "demo_ids", "prediction"]
    assert (len(rows), result.design.folds) == (150, 3)
    assert rows[same].equals(whole.loc[rows.index, same])


def test_only_the_rates_that_look_at_labels_get_wider_intervals():
    result = evaluate_config(configured(people(600), "model=boosting")).result
    plain = assess(result.predictions, result.design.model_copy(update={"folds": None}))

    def growth(name):
        wide, usual = (
            r.metrics[f"{name}_high"] - r.metrics[f"{name}_low"] for r in (result, plain)
        )
        return wide / usual

    assert growth("di_ratio") == 1
    for name in ("tpr_ratio", "accuracy"):
        assert growth(name) == pytest.approx(1.5**0.5, abs=0.07)
    assert "3 classifiers taken together" in result.verdict.details[-1]
