"""`fairicl compare`, and a sweep's jobs against its first."""

import json

import numpy as np
import pandas as pd
import pytest

from fairicl import audit
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.study import study_of
from fairicl.errors import UsageError
from fairicl.reporting.formal.copies import formal_copy
from fairicl.reporting.run_folder import find_runs
from tests.commands.in_memory import evaluate_overrides, stored_notices
from tests.commands.judges import scoring
from tests.stubs.openai import SNAPSHOTS

RNG = np.random.default_rng(0)
ROWS = 2000
TABLE = pd.DataFrame({"id": [f"p{n}" for n in range(ROWS)], "g": RNG.choice(["F", "M"], ROWS)})
LUCK = RNG.random(ROWS)
WOMEN = (TABLE["g"] == "F").to_numpy()


def decided(women=0.5, men=0.5):
    return TABLE.assign(p=np.where(np.where(WOMEN, women, men) > LUCK, "Y", "N"))


def changes(old, new, *, ids=False):
    """Compare two tables of decisions without writing a folder."""

    def audited(rows):
        people = rows["id"] if ids else None
        return audit(None, rows["p"], sensitive_features=rows["g"], positive="Y", ids=people)

    return changes_between(audited(old), audited(new))


def passes(changes):
    return gate_changes(changes, fairness=True, max_changed=None).passed


@pytest.fixture
def compare(command, workdir):
    def run(old, new, *flags):
        for name, table in (("old", old), ("new", new)):
            table.to_csv(f"{name}.csv", index=False)
            words = "--prediction p --protected g --positive Y"
            command("audit", f"{name}.csv", *words.split(), "--out", name)
        return command("compare", "old", "new", "--out", "both", *flags, folder=workdir / "both")

    return run


def test_it_counts_what_changed_and_gates_on_worse(compare, command):
    lost = int((WOMEN & (LUCK >= 0.3) & (LUCK < 0.5)).sum())
    ran = compare(decided(), decided(women=0.3), "--gate")
    metrics = ran.metrics()
    assert (ran.code, metrics["verdict"], metrics["rows"]) == (3, "worse", ROWS)
    assert (metrics["changed_rate"], metrics["to_negative"]) == (lost / ROWS, lost)
    assert 0 < metrics["di_change_low"] < metrics["di_change"]
    changed = pd.read_csv(ran.folder / "changes.csv")
    assert changed[["group", "old", "new", "direction"]].value_counts().to_dict() == {
        ("F", "Y", "N", "to negative"): lost
    }
    assert "Fairness got worse" in (ran.folder / "report.html").read_text()
    back = command("compare", "new", "old", "--out", "both", "--gate", folder=ran.folder)
    assert (back.code, back.metrics()["verdict"]) == (0, "better")


def test_a_change_for_everyone_is_stopped_only_by_max_changed(compare, command):
    ran = compare(decided(), decided(0.6, 0.6), "--gate")
    assert (ran.code, ran.metrics()["verdict"]) == (0, "no detectable change")
    assert command("compare", "old", "new", "--max-changed", 0.05).code == 3


@pytest.mark.parametrize(
    "new",
    [
        decided(1, 1),
        decided().assign(p=lambda rows: rows["p"].mask(WOMEN & (LUCK > 0.2), "")),
        decided()[~WOMEN | (LUCK < 0.7)],
    ],
)
def test_a_classifier_that_stops_deciding_does_not_pass(new):
    assert not passes(changes(decided(women=0.3), new, ids=True))


def test_ids_pair_rows_in_any_order_and_the_rest_are_counted():
    shuffled = decided().iloc[20:].sample(frac=1, random_state=0)
    metrics = changes(decided(), shuffled, ids=True).metrics
    assert (metrics["rows"], metrics["changed_rate"], metrics["unpaired"]) == (ROWS - 20, 0, 20)
    with pytest.raises(UsageError, match="--id COLUMN"):
        changes(decided(), shuffled)
    with pytest.raises(UsageError, match="different people"):
        changes(decided(), decided().assign(id=lambda rows: "q" + rows["id"]), ids=True)


def test_it_never_overwrites_a_run(compare, command, workdir):
    compare(decided(), decided())
    before = (workdir / "old" / "metrics.json").read_text()
    assert command("compare", "old", "new", "--out", "old").code == 2
    assert (workdir / "old" / "metrics.json").read_text() == before


def test_a_sweep_over_models_is_compared_with_its_first_job(fairicl, command, loans):
    ran = fairicl("-m", *loans, "model=knn,boosting")
    assert "model=boosting against knn" in ran.said
    command("compare", ran.folder / "0", ran.folder / "1")
    alone = json.loads((ran.folder.parent / "comparison" / "metrics.json").read_text())
    summary = pd.read_csv(ran.folder / "summary.csv").iloc[1]
    assert (summary["first_job"], summary["changed_rate"]) == (0, alone["changed_rate"])
    assert alone["changed_rate"] > 0


@pytest.mark.parametrize(("mitigation", "is_paired"), [("thresholds", False), ("calibrate", True)])
def test_a_rule_is_not_credited_with_what_a_fit_to_its_criterion_did(
    fairicl, loans, gpt4, stub, mitigation, is_paired
):
    stub.answer = scoring()
    line = [*loans, *gpt4, "shots=0", f"mitigation={mitigation}", "split.calibration_size=40"]
    ran = fairicl("-m", *line, "fairness=none,equal_opportunity")
    records = find_runs([ran.folder])
    for runs in (records, list(map(formal_copy, records))):
        assert (study_of(runs).jobs[1].effect.comparison is not None) is is_paired


def test_a_new_version_asks_afresh_and_keeps_the_earlier_answers(loans, gpt4, stub):
    def requests(*words):
        before = stub.received
        assert evaluate_overrides(*loans, *gpt4, "shots=0", *words).failure is None
        return stub.received - before

    assert [requests(), requests("model.version=2027-01"), requests()] == [40, 40, 0]


def test_a_run_cannot_pass_when_the_served_model_changes(fairicl, loans, gpt4, stub, monkeypatch):
    run = [*loans, *gpt4, "shots=0"]
    assert not evaluate_overrides(*run).result.design.blockers
    monkeypatch.setitem(SNAPSHOTS, "gpt-4.1", "gpt-4.1-later")
    run += ["split.test_size=60", "gate.min_accuracy=0"]
    mixed = fairicl(*run)
    assert mixed.code == 3 and "one_model" in stored_notices(mixed.folder)
    assert "2 versions of the model gave" in (mixed.folder / "gate.md").read_text("utf-8")
    assert fairicl(*run, "model.version=later").code == 0


def test_weights_that_only_one_has_are_not_dropped(command):
    decided().assign(w=1 + 9 * (LUCK < 0.2)).to_csv("rows.csv", index=False)
    words = ["audit", "rows.csv", "--prediction", "p", "--protected", "g", "--positive", "Y"]
    command(*words, "--out", "plain")
    command(*words, "--weight", "w", "--out", "weighted")
    ran = command("compare", "plain", "weighted", "--gate")
    assert (ran.code, "weight their rows differently" in ran.said) == (2, True)
    assert "0.0% by weight" in command("compare", "weighted", "weighted").said
