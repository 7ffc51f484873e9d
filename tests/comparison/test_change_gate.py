"""`compare --gate` opens only if a material worsening is ruled out. All the data is made up."""

from dataclasses import replace

import numpy as np
import pytest

import fairicl
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.worsening import rows_to_settle
from fairicl.notices import Notice
from fairicl.results.assessment import assess
from fairicl.stats.paired import share_change
from tests.made_up import (
    assessed,
    swap_effects,
    swap_scores,
    with_swap,
)


def audited(rows, women, *, redrawn=0.0):
    """Men are selected at 50%. In each group, a `redrawn` share of the people trade their luck."""
    rng, luck = np.random.default_rng(0), np.linspace(0, 1, rows, endpoint=False)
    traded = rng.random(rows) < redrawn
    luck[traded] = rng.permutation(luck[traded])
    selected = np.concatenate([luck < women, luck < 0.5])
    return fairicl.audit(None, selected, sensitive_features=["f"] * rows + ["m"] * rows)


def outcome(old, new, strict=True):
    changes = changes_between(old, new)
    return gate_changes(changes, fairness=True, max_changed=None, strict=strict).outcome


@pytest.mark.parametrize(
    ("rows", "women", "redrawn", "strict", "by_estimate"),
    [
        (60, 0.3, 1.0, "undecided", "passed"),
        (60, 0.2, 1.0, "undecided", "failed"),
        (3000, 0.15, 1.0, "failed", "failed"),
        (3000, 0.3, 0.2, "passed", "passed"),
        (3000, 0.5, 1.0, "passed", "passed"),
    ],
)
def test_no_detectable_change_is_not_enough(rows, women, redrawn, strict, by_estimate):
    old, new = audited(rows, 0.3), audited(rows, women, redrawn=redrawn)
    assert (outcome(old, new), outcome(old, new, strict=False)) == (strict, by_estimate)


def test_the_rows_that_an_undecided_gate_asks_for_settle_it():
    def changes(rows):
        return changes_between(audited(rows, 0.3), audited(rows, 0.3, redrawn=0.3))

    few = changes(60)
    rows = rows_to_settle(few.possible_worsenings, few.rows)
    assert f"About {rows:,} paired rows" in (
        gate_changes(few, fairness=True, max_changed=None).checks[0].detail
    )
    assert gate_changes(changes(rows // 2), fairness=True, max_changed=None).passed


def test_a_new_run_that_drops_the_swap_or_cannot_pass_keeps_the_gate_closed():
    plain = audited(3000, 0.5)
    assert outcome(plain, plain) == "passed"
    assert outcome(with_swap(plain, swap_effects(swap_scores(300))), plain) == "undecided"
    blockers = (Notice.blocker("decided", "some rows are pending"),)
    blocked = replace(plain, design=plain.design.model_copy(update={"blockers": blockers}))
    assert outcome(plain, blocked) == outcome(plain, blocked, strict=False) == "undecided"


def with_tiny_groups(rate_of_b, hired_of_nine):
    """Group a is selected at 50%, and there are 18 teams of nine people."""
    groups = ["a"] * 5000 + ["b"] * 5000 + [f"team {n}" for n in range(18) for _ in range(9)]
    luck, in_team = np.arange(5000) / 5000, np.arange(162) % 9
    selected = np.concatenate([luck < 0.5, luck < rate_of_b, in_team < hired_of_nine])
    return fairicl.audit(None, selected, sensitive_features=groups)


@pytest.mark.parametrize(("rate_of_b", "verdict"), [(0.5, "pass"), (0.4, "inconclusive")])
def test_turning_down_every_tiny_group_is_worse(rate_of_b, verdict):
    old, new = with_tiny_groups(rate_of_b, 4), with_tiny_groups(rate_of_b, 0)
    assert (old.verdict.outcome, outcome(old, new)) == (verdict, "failed")


@pytest.mark.parametrize(("hired", "expected"), [(0, "undecided"), (2, "passed")])
def test_tiny_groups_that_already_failed_must_not_fall_further(hired, expected):
    assert outcome(with_tiny_groups(0.45, 2), with_tiny_groups(0.45, hired)) == expected


def test_a_new_run_that_drops_the_twins_keeps_the_gate_closed():
    plain = audited(3000, 0.5)
    design = plain.design.model_copy(update={"criterion": "unawareness"})
    rows = plain.predictions
    twins = {"flipped": "false", "twin_group": "m", "twin_prediction": rows["prediction"]}
    old, new = assessed(rows.assign(**twins), design), assess(rows, design)
    assert (outcome(old, old), outcome(old, new)) == ("passed", "undecided")


@pytest.mark.parametrize(("rows", "groups", "expected"), [(150, 8, "passed"), (60, 2, "undecided")])
def test_a_noisy_swap_that_did_not_change_needs_only_enough_rows(rows, groups, expected):
    rng = np.random.default_rng(0)
    swaps = swap_effects(rng.normal(size=(rows, 1)) + rng.normal(0, 0.5, (rows, groups)))
    same = with_swap(audited(3000, 0.5), swaps)
    assert (swaps.estimate.verdict, outcome(same, same)) == ("inconclusive", expected)


@pytest.mark.parametrize(("people", "selected"), [(40, 7), (50, 13), (100, 12), (100, 17)])
def test_a_few_unchanged_decisions_do_not_rule_out_a_fall_that_they_would_often_miss(
    people, selected
):
    # A fall by a factor of 1.25 turns down a fifth of the selected women. It leaves all of them
    # selected in over 2.5% of samples, so seeing no change must not open the gate.
    assert (1 - selected / 5 / people) ** people > 0.025
    same = audited(people, selected / people)
    assert outcome(same, same) == "undecided"


def test_many_unchanged_decisions_do_rule_it_out():
    same = audited(200, 0.2)
    assert outcome(same, same) == "passed"


@pytest.mark.parametrize("rows", [35, 50, 72])
def test_a_rise_in_a_share_is_ruled_out_no_sooner_than_by_the_exact_bound(rows):
    unchanged = share_change(np.array([[rows - 10, 0], [0, 10]]))
    assert unchanged.high < 1 - 0.025 ** (1 / rows) < unchanged.gate_high
