"""`compare --gate` opens only if a material worsening is ruled out. All the data is made up."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.analysis.change_gate import gate_changes
from fairicl.analysis.changes import changes_between
from fairicl.analysis.worsening import rows_to_settle
from fairicl.metrics.setup import Blocker
from fairicl.metrics.swaps_result import with_swaps
from tests.metrics.test_swaps import even, measure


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
    assert outcome(with_swaps(plain, measure(even(300))), plain) == "undecided"
    blockers = (Blocker(name="decided", reason="some rows are pending"),)
    blocked = replace(plain, setup=plain.setup.model_copy(update={"blockers": blockers}))
    assert outcome(plain, blocked) == outcome(plain, blocked, strict=False) == "undecided"


def test_turning_down_every_tiny_group_is_worse():
    tiny = [f"team {n}" for n in range(18) for _ in range(9)]
    groups = pd.Series(["a", "b"] * 5000 + tiny)
    before = np.arange(len(groups)) % 4 < 2
    old, new = (
        fairicl.audit(None, selected, sensitive_features=groups)
        for selected in (before, before & (groups.index < 10_000))
    )
    assert (old.verdict.outcome, outcome(old, new)) == ("pass", "failed")
