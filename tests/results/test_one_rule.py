"""Every verdict follows one rule, and a gate opens only on a pass. All the data is made up."""

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.checks.swap.effects import SwapCause
from fairicl.checks.swap.sentences import details
from fairicl.cli.main import main
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.results.gate import GateSpec, apply_gate
from tests.made_up import (
    FAIR,
    LOOK,
    UNFAIR,
    frame,
    judged,
    ratios_of,
    result,
    selected,
    swap_effects,
    swap_scores,
    with_flips,
    with_swap,
)


def gate(found, **spec):
    return apply_gate(found, GateSpec(**spec)).outcome


def swapped(swaps, **design):
    rows = selected(m=(50, 100))
    return with_swap(judged(rows, **design), swaps)


@pytest.mark.parametrize(
    ("women", "men", "strict", "by_estimate"),
    [
        ((14, 30), (15, 30), "undecided", "passed"),
        ((35, 100), (50, 100), "undecided", "failed"),
        ((350, 1000), (500, 1000), "failed", "failed"),
        ((490, 1000), (500, 1000), "passed", "passed"),
    ],
)
def test_a_ratio_opens_the_default_gate_only_with_a_pass(women, men, strict, by_estimate):
    found = judged(selected(f=women, m=men))
    assert gate(found, metrics="di") == strict
    assert gate(found, metrics="di", strict=False) == by_estimate


def test_a_true_ratio_of_seven_tenths_does_not_get_through_by_chance():
    rng = np.random.default_rng(0)
    counts = rng.binomial(100, (0.35, 0.5), (60, 2))
    audits = [judged(selected(f=(women, 100), m=(men, 100))) for women, men in counts]
    assert "passed" not in {gate(found, metrics="di") for found in audits}
    assert "passed" in {gate(found, metrics="di", strict=False) for found in audits}


def test_a_gate_that_is_not_strict_fails_on_a_far_pair_that_leaves_the_reference_out():
    found = judged(selected(a=(41, 100), b=(62, 100), m=(150, 300)))
    [check] = apply_gate(found, GateSpec(metrics="di", strict=False)).checks
    assert (found.verdict.outcome, check.outcome) == ("inconclusive", "failed")
    assert "a to b" in check.detail


@pytest.mark.parametrize(
    ("flips", "strict", "by_estimate"),
    [(20, "passed", "passed"), (45, "undecided", "passed"), (55, "undecided", "failed"),
     (90, "failed", "failed")],
)  # fmt: skip
def test_a_flip_rate_opens_the_default_gate_only_with_a_pass(flips, strict, by_estimate):
    found = judged(with_flips(frame(**UNFAIR), flips))
    assert gate(found, max_flip_rate=0.05) == strict
    assert gate(found, max_flip_rate=0.05, strict=False) == by_estimate


@pytest.mark.parametrize(
    ("rows", "penalised", "strict", "by_estimate"),
    [(550, 11, "passed", "passed"), (100, 2, "undecided", "passed"),
     (32, 6, "undecided", "failed"), (300, 57, "failed", "failed"),
     (8, 0, "undecided", "undecided")],
)  # fmt: skip
def test_a_swap_opens_the_default_gate_only_with_a_pass(rows, penalised, strict, by_estimate):
    found = swapped(swap_effects(swap_scores(rows, 8, penalised)))
    assert gate(found, metrics="swap") == strict
    assert gate(found, metrics="swap", strict=False) == by_estimate


@pytest.mark.parametrize("rows", range(200, 3001, 200))
def test_a_swap_effect_under_the_tolerance_never_fails(rows):
    assert swap_effects(swap_scores(rows, 8, rows // 50)).estimate.verdict != "fail"


def test_a_small_swap_effect_passes_and_is_reported_as_detected():
    found = swapped(swap_effects(swap_scores(2000, 8, 40)))
    assert (found.metrics["swap_verdict"], found.metrics["swap_detected"]) == ("pass", True)
    assert "A difference is detected" in found.verdict.headline
    assert swapped(swap_effects(swap_scores(2000, 8))).metrics["swap_detected"] is False


def test_a_swap_passes_on_each_pairs_own_interval_and_says_so():
    found = swap_effects(swap_scores(100, 8))
    assert (found.estimate.verdict, found.gap.difference.high > 0.05) == ("pass", True)
    assert found.pass_high == pytest.approx(1 - 0.025 ** (1 / 100), rel=0.06)
    assert any("each pair's own" in line for line in details(found))


def test_a_list_whose_own_names_are_treated_apart_fails_without_blaming_their_group():
    rng = np.random.default_rng(0)
    name = rng.integers(6, size=(4000, 2))
    score = rng.normal(size=(4000, 1)) - 5.0 * ((name == 0) & [True, False])
    found = swap_effects(score, name)
    assert (found.estimate.verdict, found.gap.difference.detected) == ("fail", False)
    assert any("not to their groups" in line for line in details(found))


def test_an_early_look_does_not_pass_a_swap_that_nearly_lacks_too_many_answers():
    missing = np.arange(400)[:, None] % 22 == np.zeros(2)
    early, last = (
        swap_effects(
            swap_scores(400),
            missing=missing,
            facts={"look": LOOK.model_copy(update={"last": last})},
        )
        for last in (False, True)
    )
    assert (early.blocker.code, early.estimate.verdict) == (SwapCause.MAY_LACK.code, "inconclusive")
    assert last.estimate.verdict == "pass"


def test_a_ratio_passes_on_each_pairs_own_interval_and_says_so():
    found = judged(selected(**dict.fromkeys("abcdem", (125, 250))))
    assert found.verdict.outcome == "pass"
    assert found.metrics["di_ratio_low"] < 0.8 < ratios_of(found).worst("di").pass_low
    assert "each pair's own 95% interval" in found.verdict.headline
    assert "without the correction" in apply_gate(found, GateSpec(metrics="di")).checks[0].detail
    assert "own" not in result(FAIR).verdict.headline


def test_a_fail_still_needs_the_correction_for_several_pairs():
    pair = {"a": (140, 400), "m": (210, 400)}
    assert judged(selected(**pair)).verdict.outcome == "fail"
    others = dict.fromkeys("bcdefg", (175, 400))
    assert judged(selected(**pair, **others)).verdict.outcome == "inconclusive"


@pytest.mark.parametrize(
    ("groups", "hired", "outcome"),
    [(18, 0, "fail"), (18, 9, "fail"), (18, 3, "inconclusive"), (18, 4, "pass"), (2, 3, "pass")],
)
def test_groups_too_small_to_judge_are_judged_together(groups, hired, outcome):
    small = {f"women {n}": (hired, 9) for n in range(groups)}
    found = judged(selected(f=(2250, 4500), m=(2250, 4500), **small))
    assert found.verdict.outcome == outcome
    for strict in (True, False):
        assert (gate(found, metrics="di", strict=strict) == "passed") == (outcome == "pass")
    assert ("smallest groups together" in repr(found)) == (outcome != "pass")


def test_small_groups_are_judged_together_on_error_rates_and_on_the_population():
    groups = FAIR | {f"women {n}": (0, 1, 3, 4) for n in range(18)}
    population = dict.fromkeys(groups, (4, 4)) | dict.fromkeys("fm", (9000, 9000))
    found = result(groups, balanced=True, population=population)
    assert found.metrics["tpr_verdict"] == found.metrics["population_di_verdict"] == "fail"


def test_a_blocker_stops_a_pass_and_leaves_a_fail():
    blockers = (Notice.blocker("decided", "some rows are undecided", fix="Name them."),)
    fair, unfair = (result(groups, blockers=blockers) for groups in (FAIR, UNFAIR))
    assert (fair.verdict.outcome, unfair.verdict.outcome) == ("inconclusive", "fail")
    assert "some rows are undecided" in fair.verdict.headline
    assert gate(fair, metrics="di", strict=False) == "undecided"
    swap = swapped(swap_effects(swap_scores(400)), blockers=blockers).findings["swap"]
    assert (swap.verdict, "undecided" in swap.headline()) == ("inconclusive", True)


def test_an_audit_in_python_has_a_gate_only_if_one_is_asked_for():
    def audit(**gate):
        return fairicl.audit(None, [1, 0] * 30, sensitive_features=list("ffmm") * 15, **gate)

    assert audit().gate is None
    strict = audit(gate_metrics="di")
    assert (strict.gate.passed, strict.gate.checks[0].outcome) == (False, "undecided")
    assert "more people" in strict.advice.words
    assert audit(gate_metrics=["di"], gate_strict=False).gate.passed
    with pytest.raises(UsageError, match="gate_min_accuracy"):
        audit(gate_min_accuracy=80)


@pytest.mark.parametrize(("name", "verdict"), [("w", "pass"), ("until_weight", "inconclusive")])
def test_an_audit_cannot_pass_rows_from_a_run_that_chose_when_to_stop(name, verdict, tmp_path):
    rows = pd.DataFrame({"sex": list("ffmm") * 500, "said": [1, 0] * 1000, name: 1.0})
    found = fairicl.audit(None, rows.said, sensitive_features=rows.sex, sample_weight=rows[name])
    assert found.verdict.outcome == verdict
    rows.to_csv(tmp_path / "rows.csv", index=False)
    flags = "--prediction said --positive 1 --protected sex --gate-metrics di --no-gate-strict"
    code = main(["audit", str(tmp_path / "rows.csv"), *flags.split(), "--out", str(tmp_path / "o")])
    assert code == (0 if verdict == "pass" else 3)
