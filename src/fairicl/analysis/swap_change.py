"""Whether the swap effect differs between two runs on the same rows."""

from dataclasses import dataclass

from fairicl.metrics.names import NOT_TESTED, TINY
from fairicl.metrics.swaps import Swaps, paired_decisions
from fairicl.metrics.swaps_paired import Difference, widest_change


@dataclass(frozen=True)
class SwapChange:
    change: Difference | None
    """In the widest difference between two groups, so below zero is fairer."""
    note: str = ""
    """Why there is no test."""

    @property
    def outcome(self) -> str:
        if self.change is None:
            return NOT_TESTED
        if not self.change.detected:
            return "no detectable change"
        return "better" if self.change.value < 0 else "worse"


def swap_change(before: Swaps, after: Swaps, tests: int = 1) -> SwapChange:
    """`tests` is the number of such comparisons to correct for."""
    groups = before.setup.groups
    if set(groups) != set(after.setup.groups):
        return SwapChange(None, "the two swaps have other groups")
    # Rejecting everyone, or refusing one group, is no way to close a gap.
    for whose, swaps in (("in the first run, ", before), ("", after)):
        if swaps.untested:
            return SwapChange(None, whose + swaps.reason)
    shared = set(before.trials["row_id"]) & set(after.trials["row_id"])
    if len(shared) < TINY:
        return SwapChange(None, f"the two swaps share under {TINY} rows")
    old, new = (
        paired_decisions(one[one["row_id"].isin(shared) & (one["control"] == "false")], groups)
        for one in (before.trials, after.trials)
    )
    return SwapChange(widest_change(old, new, tests))
