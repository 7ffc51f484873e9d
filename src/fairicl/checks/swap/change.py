"""Tests whether a swap's widest difference changed between two runs on the same rows."""

import math
from collections.abc import Mapping

from fairicl.checks.change import CheckChange
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.swap.effects import SwapEffects, paired_decisions
from fairicl.checks.swap.paired import widest_change
from fairicl.stats.names import ALPHA, TINY
from fairicl.stats.overlap import joint_design, weights_by_row


def swap_change(
    old: SwapEffects,
    new: SwapEffects,
    *,
    old_rows: PredictionSet,
    new_rows: PredictionSet,
    comparisons: int,
    old_ids: Mapping[int, int] | None,
) -> CheckChange:
    """Test the change in the widest difference between two groups.

    Args:
        old: The earlier run's swap.
        new: The later run's.
        old_rows: The earlier run's predictions, whose design weights the rows.
        new_rows: The later run's.
        comparisons: The number of such tests to correct for.
        old_ids: The old `row_id` of each new row that has one, if they are not the same.
    """
    groups = old.facts.groups
    if set(groups) != set(new.facts.groups):
        return CheckChange(note="the two swaps have other groups")
    # Rejecting everyone, or refusing one group, is no way to close a gap.
    for whose, effects in (("in the first run, ", old), ("", new)):
        if effects.blocker and effects.estimate.untested:
            return CheckChange(note=whose + effects.blocker.reason)
    if old_ids is None:
        old_ids = {row: row for row in new_rows.predictions["row_id"]}
    runs = [old.trials, new.trials.assign(row_id=new.trials["row_id"].map(old_ids))]
    shared = set(runs[0]["row_id"]) & set(runs[1]["row_id"])
    if len(shared) < TINY:
        return CheckChange(note=f"the two swaps share under {TINY} rows")
    runs = [run[run["row_id"].isin(shared) & (run["control"] == "false")] for run in runs]
    design = joint_design(old_rows.design, new_rows.design)
    if design.look:
        # Each run's own weights are for its own rows, and not for those that both came to.
        in_both = old_rows.predictions[old_rows.predictions["row_id"].isin(old_ids.values())]
        weights = weights_by_row(in_both, design)
        runs = [run.assign(weight=run["row_id"].map(weights)) for run in runs]
    # A swap that went on with further names has a later interim analysis than its rows do.
    looks = filter(None, [old.facts.look, new.facts.look, design.look])
    latest_look = max(looks, key=lambda look: look.shrink, default=None)
    before, after = (paired_decisions(run, groups, latest_look) for run in runs)
    change = widest_change(before, after, comparisons)
    # A gate is about the listed names. If no row changed, the exact interval still has this reach.
    listed = widest_change(before.for_listed_names, after.for_listed_names, comparisons)
    gate_high = max(listed.high, listed.value + math.log(2 * comparisons / ALPHA) / len(shared))
    return CheckChange(
        change.value, change.low, change.high, change.p_value, gate_high, len(shared)
    )
