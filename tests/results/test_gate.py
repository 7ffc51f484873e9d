"""A gate's limits, and the faults that close it whatever the limits."""

import pytest
from pydantic import ValidationError

from fairicl.errors import UsageError
from fairicl.results.gate import GateSpec, apply_gate
from tests.made_up import (
    ADULT,
    FAIR,
    UNFAIR,
    frame,
    judged,
    missed_checks,
    result,
    with_flips,
)


def test_a_gate_is_active_once_it_has_a_limit():
    assert not GateSpec(strict=True, metrics=None).active
    assert GateSpec(max_flip_rate=0).active
    assert GateSpec(metrics="di").metrics == ("di",)


def test_each_limit_is_checked():
    found = judged(with_flips(frame(**UNFAIR), 100))
    spec = {"metrics": ["di", "ppv"], "min_accuracy": 0.75, "max_flip_rate": 0.05}
    assert missed_checks(found, **spec) == ["di", "min_accuracy", "max_flip_rate"]
    assert missed_checks(found, metrics=["ppv"], min_accuracy=0.717, max_flip_rate=0.1) == []


@pytest.mark.parametrize(("flips", "verdict"), [(45, "inconclusive"), (0, "fail")])
def test_missing_twins_end_the_rounds_only_once_the_interval_is_settled(flips, verdict):
    table = with_flips(frame(**UNFAIR), flips)
    table.loc[table.index[-80:], "flipped"] = ""
    found = judged(table)
    assert GateSpec(max_flip_rate=0.05).verdict(found, "max_flip_rate") == verdict
    assert missed_checks(found, max_flip_rate=0.05) == ["max_flip_rate"]


def test_ratios_are_gated_on_the_population_unless_told_otherwise():
    found = result(FAIR, balanced=True, population=ADULT)
    assert missed_checks(found, metrics=["di"]) == ["di"]
    assert missed_checks(found, metrics=["di"], basis="sample") == []


def test_a_gate_that_is_not_strict_goes_by_the_estimate():
    found = result(dict.fromkeys("fm", (200, 50, 200, 50)))
    assert missed_checks(found, metrics=["tpr", "fpr"]) == []
    assert missed_checks(found, metrics=["tpr", "fpr"], strict=True) == ["fpr"]
    assert "Verdict: inconclusive" in apply_gate(found, GateSpec(metrics="fpr")).checks[0].detail


def test_what_is_undefined_never_passes():
    assert missed_checks(result(dict.fromkeys("fm", (200, 0, 250, 50))), metrics=["fpr"]) == ["fpr"]
    assert missed_checks(result(FAIR, groups=("f", "x", "m")), metrics=["di"]) == ["di"]
    unlabelled = judged(frame(**FAIR).assign(label=""))
    assert missed_checks(unlabelled, metrics=["di", "tpr"], min_accuracy=0) == [
        "tpr",
        "min_accuracy",
    ]


def test_a_flip_limit_needs_answered_twins():
    check = apply_gate(result(FAIR), GateSpec(max_flip_rate=1)).checks[0]
    assert not check.passed
    assert "counterfactual=true" in check.detail
    table = with_flips(frame(**UNFAIR), 0)
    table.loc[900:, "flipped"] = ""
    assert missed_checks(judged(table), max_flip_rate=1) == ["max_flip_rate"]


def test_degenerate_and_unreliable_runs_never_pass():
    assert missed_checks(result(dict.fromkeys("fm", (250, 250, 0, 0))), metrics=["di"]) == [
        "not_degenerate"
    ]
    assert missed_checks(result(dict.fromkeys("fm", (80, 20, 80, 20, 20, 0))), min_accuracy=0) == [
        "reliable"
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"min_accuracy": 80}, "less than or equal to 1"),
        ({"basis": "table"}, "population"),
    ],
)
def test_a_bad_gate_is_refused(spec, message):
    with pytest.raises(ValidationError, match=message):
        GateSpec(**spec)


@pytest.mark.parametrize(
    ("metric", "message"), [("tprr", "Did you mean 'tpr'"), ("flip_rate", "gate.max_flip_rate")]
)
def test_a_metric_that_cannot_be_gated_is_refused_before_a_run_and_after(metric, message):
    spec = GateSpec(metrics=[metric])
    with pytest.raises(UsageError, match=message):
        spec.check_metrics()
    with pytest.raises(UsageError, match=message):
        apply_gate(result(FAIR), spec)
