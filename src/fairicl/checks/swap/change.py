"""Whether the swap effect differs between two runs on the same rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from fairicl.checks.swap.effects import paired_decisions
from fairicl.checks.swap.paired import Difference, widest_change
from fairicl.results.result import Result
from fairicl.stats.names import ALPHA, NOT_TESTED, TINY
from fairicl.stats.overlap import joint_design, weights_by_row


@dataclass(frozen=True)
class SwapChange:
    change: Difference | None
    """In the widest difference between two groups, so below zero is fairer."""
    note: str = ""
    """Why there is no test."""
    rows: int = 0
    """Those that were paired."""
    high: float = math.nan
    """The upper end of the change for the listed names, which is what a gate is about."""

    @property
    def outcome(self) -> str:
        if self.change is None:
            return NOT_TESTED
        if not self.change.detected:
            return "no detectable change"
        return "better" if self.change.value < 0 else "worse"


def swap_change(
    old: Result, new: Result, tests: int = 1, old_ids: Mapping[int, int] | None = None
) -> SwapChange:
    """Both must have a swap.

    Args:
        old: The earlier result.
        new: The later one.
        tests: The number of such comparisons to correct for.
        old_ids: The old `row_id` of each new row that has one, if they are not the same.
    """
    before, after = old.swaps, new.swaps
    assert before and after
    groups = before.design.groups
    if set(groups) != set(after.design.groups):
        return SwapChange(None, "the two swaps have other groups")
    # Rejecting everyone, or refusing one group, is no way to close a gap.
    for whose, swaps in (("in the first run, ", before), ("", after)):
        if swaps.untested:
            return SwapChange(None, whose + swaps.reason)
    old_ids = {row: row for row in new.predictions["row_id"]} if old_ids is None else old_ids
    sides = [before.trials, after.trials.assign(row_id=after.trials["row_id"].map(old_ids))]
    shared = set(sides[0]["row_id"]) & set(sides[1]["row_id"])
    if len(shared) < TINY:
        return SwapChange(None, f"the two swaps share under {TINY} rows")
    sides = [one[one["row_id"].isin(shared) & (one["control"] == "false")] for one in sides]
    if (design := joint_design(old.design, new.design)).look:
        # Each run's own weights are for its own rows, and not for those that both came to.
        both = old.predictions[old.predictions["row_id"].isin(old_ids.values())]
        weights = weights_by_row(both, design)
        sides = [one.assign(weight=one["row_id"].map(weights)) for one in sides]
    # A swap that went on with further names has a later look than its rows do.
    looks = filter(None, [before.design.look, after.design.look, design.look])
    look = max(looks, key=lambda one: one.shrink, default=None)
    first, second = (paired_decisions(one, groups, look) for one in sides)
    listed = widest_change(first.for_listed_names, second.for_listed_names, tests)
    # If no row changed, the exact interval still reaches this far.
    high = max(listed.high, listed.value + math.log(2 * tests / ALPHA) / len(shared))
    return SwapChange(widest_change(first, second, tests), rows=len(shared), high=high)
