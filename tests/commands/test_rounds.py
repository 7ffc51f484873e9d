"""`until=verdict`: where a run stops, and that it stops there again at no cost."""

import json

import numpy as np
import pytest

import fairicl as library
from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.errors import RunError, UsageError
from fairicl.experiment.run import Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.reporting.paper_comparison import beside_paper
from fairicl.reporting.run_folder import read_run
from fairicl.results.gate import GateSpec, apply_gate
from tests.commands.in_memory import stored_notices
from tests.samples import people
from tests.stubs import Faults

COLUMNS = {"label": "approved", "positive": "Y", "protected": "sex", "checks": False}
PEOPLE = people(1600).assign(luck=np.random.default_rng(1).random(1600))


def selects(women, men=0.5):
    return lambda row: "Y" if row["luck"] < (women if row["sex"] == "Female" else men) else "N"


def run_all(*jobs, frame=PEOPLE):
    """Jobs as one plan, with nothing written."""
    base = ["data=table", {"data": COLUMNS}, "until=verdict", "criterion=demographic_parity"]
    configs = [Composer(frame=frame).single([*base, *job]).config for job in jobs]
    with RunContext(configs[0].spending) as context:
        runs = [Experiment.prepare(one, context).run() for one in configs]
        found = PlanRunner(context).run(runs)
    for failure in (one for one in found if isinstance(one, Exception)):
        raise failure
    return [one.result for one in found]


def run(*words, frame=PEOPLE):
    return run_all(words, frame=frame)[0]


def code(function):
    return "model=python", {"model.function": function}


def end(result):
    return tuple(result.metrics[key] for key in ("verdict", "stopped", "rows"))


@pytest.fixture
def paid(gpt4):
    """The stub's answers are a coin's, so no early look settles them."""
    return [*gpt4, "protocol=quick", "shots=1"]


def test_a_gross_disparity_fails_early_and_the_folder_says_so(command, mlflow_runs):
    asked = []

    def decide(row):
        asked.append(row["luck"])
        return selects(0.1)(row)

    own = {"hydra.run.dir": "run", "criterion": "demographic_parity"}
    given = {"protected": "sex", "positive": "Y", "until": "verdict", "overrides": own}
    result = library.evaluate(decide, PEOPLE.drop(columns="approved"), **given)
    assert end(result) == ("fail", "verdict", len(asked))
    assert len(set(asked)) == len(asked) == len(result.predictions) <= 300
    again = read_run("run")
    assert (again.result.metrics, again.result.stopping) == (result.metrics, result.stopping)
    notes = " ".join(note for sheet in beside_paper([again]) for note in sheet.notes)
    assert f"used {len(asked)} rows. Their figures are weighted back" in notes
    assert "on the rows as sampled" not in notes
    [logged] = mlflow_runs()
    assert (logged.data.tags["stopped"], logged.data.metrics["rows"]) == ("verdict", len(asked))


def test_an_audit_of_the_rows_weights_them_back(fairicl, command, workdir):
    people(1600).to_csv("loans.csv", index=False)
    keys = [f"data.{key}={value}" for key, value in COLUMNS.items()]
    words = "model=knn until=verdict fairness=equal_opportunity split.test_size=150"
    ran = fairicl("data=table", "data.path=loans.csv", *keys, *words.split())
    rows = ran.predictions()
    assert (rows["label"] == "Y").mean() > 0.6 > (PEOPLE["approved"] == "Y").mean()
    flags = "--prediction prediction --label label --protected group --positive Y --out audit"
    audit = command("audit", ran.folder / "predictions.csv", *flags.split())
    assert audit.code == 0 and "drawn_in_rounds" in stored_notices("audit")
    found = json.loads((workdir / "audit" / "metrics.json").read_text())
    assert found["accuracy"] == pytest.approx(ran.metrics()["accuracy"])


def test_an_outage_is_no_look_and_a_higher_cap_buys_nothing_twice(paid, stub):
    stub.faults = Faults([*[None] * 105, *["quota"] * 5], only="chat")
    with pytest.raises(RunError):
        run(*paid, "split.test_size=110")
    stub.faults = Faults()
    short = run(*paid, "split.test_size=110")
    assert (end(short), stub.bill.requests) == (("inconclusive", "rows", 110), 110)
    longer = run(*paid, "split.test_size=150")
    assert stub.bill.requests == len(longer.predictions) == 150
    same = ["row_id", "demo_ids", "prediction"]
    assert longer.predictions[same][:110].equals(short.predictions[same])

    # Stored answers count against a budget, so those beyond its end change nothing.
    budget = longer.stopping.rounds[1].worth_usd * 1.1
    capped = run(*paid, f"budget_usd={budget}")
    assert (end(capped), stub.bill.requests) == (("inconclusive", "budget", 125), 150)


def test_only_the_rows_asked_are_embedded(paid, stub):
    embedder = ["retriever=openai", f"retriever.base_url={stub.openai_url}", "demos=nearest"]
    stub.answer = lambda messages: "unreadable"
    with pytest.raises(RunError, match="Stopped early"):
        run(*paid, *embedder, frame=PEOPLE[:300])
    assert stub.bill.embedded_texts == 150 + 100


def test_a_budget_below_the_first_look_buys_what_it_can_and_fails_a_gate(
    fairicl, loans, paid, stub
):
    stub.answer = lambda messages: "YN"[stub.received % 2]
    line = [*loans[:-1], *paid, "until=verdict", "gate.metrics=[di]", "budget_usd=0.02"]
    ran = fairicl(*line)
    assert (ran.code, ran.metrics()["stopped"]) == (3, "budget"), ran.said
    assert 20 < ran.metrics()["rows"] == stub.bill.requests < 100
    assert 0.8 * 0.02 < stub.bill.usd <= 0.02


def test_a_round_that_costs_more_than_foreseen_is_kept_and_not_used(paid, stub):
    line = [*paid, "model.max_tokens=200", "model.price.output=2000", "budget_usd=2.5"]
    usual = stub.answer
    stub.answer = lambda m: usual(m).text + "\n" + "." * 1000 * (stub.received > 100)
    first = run(*line)
    assert end(first) == ("inconclusive", "budget", 100)
    bought = stub.bill.requests
    assert 100 < bought < 125
    assert run(*line).stopping == run(*line, "offline=true").stopping == first.stopping
    assert stub.bill.requests == bought


def test_batch_jobs_take_fewer_rounds(paid, stub):
    result = run(*paid, "batch=true", "batch_poll=0.01", "split.test_size=200")
    assert len(stub.batches.jobs) == len(result.stopping.rounds) == 1


def test_a_job_ends_where_it_would_alone():
    unfair, near = code(selects(0.1)), (*code(selects(0.4)), "split.test_size=200")
    together = run_all(unfair, near)
    assert [one.stopping for one in together] == [run(*unfair).stopping, run(*near).stopping]
    few, many = (set(one.predictions["row_id"]) for one in together)
    assert len(few) < len(many) == 200
    assert few <= many


def test_a_row_that_raises_is_called_once():
    calls = []

    def decide(row):
        calls.append(row["luck"])
        return 1 / 0 if row["luck"] > 0.98 else selects(0.4)(row)

    result = run(*code(decide), "split.test_size=200")
    assert len(calls) == 200
    assert (result.predictions["status"] == "error").sum() == sum(one > 0.98 for one in calls) > 0


@pytest.mark.parametrize(
    "decide", [lambda row: "Y", lambda row: selects(0.5)(row) if row["age"] > 30 else None]
)
def test_answers_that_can_settle_nothing_do_not_use_up_the_cap(decide):
    result = run(*code(decide))
    assert end(result) == ("inconclusive", "rows", 400)
    assert result.stopping.stopped == "unusable"


def test_a_gate_that_is_still_open_fails_an_early_end():
    result = run(*code(selects(0.05)))
    assert result.metrics["stopped"] == "verdict"
    accuracy = result.metrics["accuracy"]
    assert result.metrics["accuracy_low"] < accuracy - 0.01
    gate = apply_gate(result, GateSpec(min_accuracy=accuracy - 0.01))
    assert [(one.name, one.passed) for one in gate.checks] == [
        ("min_accuracy", True),
        ("settled", False),
    ]
    gated = run(*code(selects(0.05)), f"gate.min_accuracy={accuracy - 0.01}", "split.test_size=200")
    assert gated.metrics["rows"] > result.metrics["rows"]


def test_a_mitigation_is_fitted_once_and_people_stay_on_one_side():
    frame = PEOPLE[:600].assign(who=np.arange(600) // 2)
    line = ["model=knn", "mitigation=thresholds", "data.id=who"]
    short, longer = (run(*line, f"split.test_size={n}", frame=frame).predictions for n in (60, 100))
    assert longer["prediction"][:60].equals(short["prediction"])
    shown = {int(one) // 2 for ids in longer["demo_ids"] for one in ids.split()}
    assert shown.isdisjoint(longer["row_id"] // 2)


@pytest.mark.parametrize("size", ["until=verdict", "until=null"])
@pytest.mark.parametrize(("rows", "verdict"), [(1, "pass"), (4000, "inconclusive")])
def test_a_pass_waits_for_a_person_with_many_rows(size, rows, verdict):
    many = people(10_000).assign(luck=np.random.default_rng(1).random(10_000), who=range(10_000))
    refused = many[(many["sex"] == "Female") & (many["luck"] > 0.5)].index[-1]
    frame = many.loc[[*many.index, *[refused] * (rows - 1)]].reset_index(drop=True)
    words = *code(selects(0.5)), "data.id=who", "split.test_size=2000", size
    result = run(*words, frame=frame)
    assert str(many["who"][refused]) not in set(result.predictions["person"].astype(str))
    green = apply_gate(result, GateSpec(metrics="di")).passed
    assert (result.verdict.outcome, green) == (verdict, verdict == "pass")


def test_folds_make_every_row_a_candidate():
    line = ["model=knn", "split.test_size=999"]
    halved, folded = (run(*line, *more, frame=PEOPLE[:120]) for more in ([], ["split.folds=3"]))
    assert (halved.stopping.cap, folded.stopping.cap) == (60, 120)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("until=foo", "until=foo will not do: it must be 'verdict'"),
        ("split.balanced=true", "Leave out split.balanced=true"),
        ("gate.basis=sample", "Leave out gate.basis=sample"),
        ("criterion=unawareness", "Add counterfactual=true"),
        ("data.label=null criterion=equal_opportunity", "cannot settle tpr without true labels"),
    ],
)
def test_what_cannot_work_is_refused(word, expected):
    with pytest.raises(UsageError, match=expected):
        run(*code(selects(0.5)), *word.split())
