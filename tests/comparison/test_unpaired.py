"""`fairicl compare --unpaired`, and comparisons of runs in rounds. All the data is made up."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fairicl
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.unpaired import unpaired_changes
from fairicl.errors import UsageError
from tests.commands.conftest import command, workdir  # noqa: F401
from tests.commands.in_memory import evaluate_overrides


def month(people, **rates):
    """Return this many people of each group, of whom exactly its rate are selected."""
    lines = [
        (g, "Y" if n < rate * people else "N") for g, rate in rates.items() for n in range(people)
    ]
    return pd.DataFrame(lines, columns=["g", "p"])


def audited(rows, **arguments):
    return fairicl.audit(None, rows["p"], sensitive_features=rows["g"], positive="Y", **arguments)


def outcome(old, new):
    return gate_changes(unpaired_changes(old, new), fairness=True, max_changed=None).outcome


def test_the_interval_is_that_of_a_ratio_of_two_independent_ratios():
    old, new = audited(month(2000, F=0.4, M=0.5)), audited(month(3000, F=0.33, M=0.5))
    [test] = unpaired_changes(old, new).tests
    cells = [(0.4, 2000), (0.5, 2000), (0.33, 3000), (0.5, 3000)]
    change, error = math.log(0.4 / 0.33), math.sqrt(sum((1 - p) / p / n for p, n in cells))
    expected = change, change - 1.96 * error, change + 1.96 * error
    assert (test.change, test.low, test.high) == pytest.approx(expected, abs=0.002)
    assert test.p_value == pytest.approx(2 * norm.sf(change / error), rel=0.1)


def test_repeated_rows_and_uneven_weights_are_no_further_evidence():
    def width(rows, **arguments):
        result = audited(rows, **arguments)
        [test] = unpaired_changes(result, result).tests
        return test.high - test.low

    rows = month(1000, F=0.3, M=0.5)
    thrice = pd.concat([rows] * 3)
    assert width(thrice, ids=thrice.index) == pytest.approx(width(rows), rel=0.01)
    # Weights of 1 and 9 leave 25 / 41 of the rows' precision.
    weighted = width(rows, sample_weight=1 + 8 * (rows.index % 2))
    assert weighted == pytest.approx(width(rows) * math.sqrt(41 / 25), rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (month(3000, F=0.3, M=0.5), month(2000, F=0.3, M=0.5), "passed"),
        (month(150, F=0.3, M=0.5), month(100, F=0.3, M=0.5), "undecided"),
        (month(3000, F=0.3, M=0.5), month(2000, F=0.2, M=0.5), "failed"),
        # The gap is as wide the other way round.
        (month(3000, F=0.3, M=0.5), month(2000, F=0.5, M=0.3), "passed"),
        # The old gaps may all be noise, so they excuse nothing.
        (month(30, F=0.3, M=0.5, X=0.6), month(3000, F=0.35, M=0.5, X=0.5), "undecided"),
        # A group that only the new run has, or only the old one, cannot slip through.
        (month(3000, F=0.35, M=0.5), month(3000, F=0.35, M=0.5, X=0.1), "undecided"),
        (month(3000, F=0.5, M=0.5, X=0.2), month(3000, F=0.5, M=0.5), "undecided"),
        (month(3000, F=0.3, M=0.5), month(3000, f=0.3, m=0.5), "passed"),
        (month(3000, F=0.3, M=0.5), month(3000, F=1, M=1), "failed"),
        (month(3000, F=0.3, M=0.5), month(3000, F=0, M=0.5), "failed"),
    ],
)
def test_the_gate_opens_only_if_a_worsening_is_ruled_out(old, new, expected):
    assert outcome(audited(old), audited(new)) == expected


def test_a_run_that_stops_answering_for_those_it_would_reject_does_not_open_the_gate():
    old = month(3000, F=0.3, M=0.5)
    new = old.assign(p=old["p"].mask((old["g"] == "F") & (old.index >= 2000)))
    assert unpaired_changes(audited(old), audited(new)).tests[0].outcome == "better"
    assert outcome(audited(old), audited(new)) == "undecided"


def test_a_failing_month_is_set_against_the_old_run_as_a_whole():
    def quarter(first_month, *women):
        months = [month(2000, F=rate, M=0.5) for rate in women]
        rows = pd.concat(m.assign(day=f"2026-0{first_month + n}-15") for n, m in enumerate(months))
        return audited(rows, by=rows["day"], privileged="M")

    old = quarter(1, 0.35, 0.35, 0.35)
    assert outcome(old, quarter(4, 0.35, 0.35, 0.35)) == "passed"
    changes = unpaired_changes(old, quarter(4, 0.45, 0.45, 0.15))
    assert "for the month 2026-06 went from 0.70 to 0.30" in changes.breakage


def test_other_groups_are_refused():
    with pytest.raises(UsageError, match="different groups"):
        unpaired_changes(audited(month(50, F=0.3, M=0.5)), audited(month(50, A=0.3, B=0.5)))


def test_the_command_writes_a_comparison_that_can_be_reported_again(command):  # noqa: F811
    for name, rows in (("old", month(900, F=0.45, M=0.5)), ("new", month(1100, F=0.2, M=0.5))):
        rows.to_csv(f"{name}.csv", index=False)
        flags = "--prediction p --protected g --positive Y --privileged M"
        command("audit", f"{name}.csv", *flags.split(), "--out", name)
    refused = command("compare", "old", "new")
    assert refused.code == 2 and "add --unpaired" in refused.said
    assert command("compare", "old", "new", "--unpaired", "--max-changed", 0.1).code == 2

    assert command("compare", "old", "old").code == 0
    ran = command("compare", "old", "new", "--unpaired", "--gate", folder=Path("comparison"))
    metrics, women = ran.metrics(), ran.metrics()["groups"]["F"]
    assert (ran.code, metrics["verdict"], metrics["new_rows"]) == (3, "worse", 2200)
    assert metrics["di_change"] == pytest.approx(math.log(0.45 / 0.2))
    assert (women["old_rate"], women["new_rate"]) == pytest.approx((0.45, 0.2))
    assert not (ran.folder / "changes.csv").exists()
    stored = json.loads((ran.folder / "comparison.json").read_text())
    assert (stored["format"], stored["paired"]) == (2, False)

    assert command("compare", "old", "new", "--unpaired").code == 0
    assert command("report", "comparison", "--formal", "--out", "formal.html").code == 0
    page = Path("formal.html").read_text("utf-8")
    assert "45.0% → 20.0%" in page and "were not paired" in page


@pytest.mark.parametrize("by", [("job", "job"), (None, "job"), ("job", None)])
def test_runs_with_strata_that_stopped_after_different_rounds(by):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 1500), "job": rng.choice(["a", "b"], 1500)})
    frame["luck"] = rng.random(1500).round(6)

    def run(women, column):
        def decide(row):
            return "Y" if row["luck"] < (women if row["sex"] == "F" else 0.6) else "N"

        words = ["data=table", "data.positive=Y", "data.protected=sex", "until=verdict"]
        settings = {"model.function": decide, "data.by": column}
        return evaluate_overrides("model=python", *words, settings, frame=frame).result

    fair, unfair = run(0.6, by[0]), run(0.1, by[1])
    assert len(fair.predictions) > len(unfair.predictions)
    changes = changes_between(fair, unfair)
    assert {test.key: test.outcome for test in changes.tests} == {
        "di": "worse",
        "adjusted_di": "worse",
    }
    assert changes_between(unfair, fair).verdict == "better"
    assert unpaired_changes(fair, unfair).verdict == "worse"
    assert gate_changes(changes_between(fair, fair), fairness=True, max_changed=None).passed
