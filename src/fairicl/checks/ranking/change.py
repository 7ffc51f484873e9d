"""Tests whether the gap between the groups changed between two rankings of the same lists.

The gap is the highest group's rate of being selected minus the lowest group's.
"""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import ndtr

from fairicl.checks.change import CheckChange
from fairicl.checks.ranking.blockers import UNTESTED
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.measuring import Rankings
from fairicl.stats.counts import Codes
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import TINY
from fairicl.stats.rankings import Spread

_UNSEEN_CHANGES = 2
"""Each variance allows for so many changed selections, so that it is never 0."""
_MOST_GROUPS = 20
"""The work grows with the fourth power of the number of groups."""


def rank_change(old: RankEffects, new: RankEffects, comparisons: int) -> CheckChange:
    """Test the change in the gap on the lists that both runs read, allowing for so many tests."""
    before, after = old.rankings, new.rankings
    if (before.facts.groups, before.facts.top) != (after.facts.groups, after.facts.top):
        return CheckChange(note="the two rankings have other groups, or select other numbers")
    # Always choosing the same position is no way to close a gap.
    for whose, effects in (("in the first run, ", old), ("", new)):
        if effects.is_blocked_by(*UNTESTED):
            return CheckChange(note=whose + effects.blockers[0].reason)
    old_at, new_at = _shared_lines(before, after)
    groups = np.bincount(before.group[old_at], minlength=len(before.facts.groups)) > 0
    if (lists := len(np.unique(before.list_number[old_at]))) < TINY or groups.sum() < 2:
        return CheckChange(note=f"the two rankings share under {TINY} lists")
    if groups.sum() > _MOST_GROUPS:
        return CheckChange(note=f"there are over {_MOST_GROUPS} groups")

    entries = before.entries(old_at, groups)
    count, in_group = entries.groups, (np.eye(entries.groups) / entries.sizes)[entries.group]
    selected = np.column_stack([entries.selected, after.selected[new_at]])
    rates = in_group.T @ selected
    residual = np.repeat(selected - rates[entries.group], count, axis=1)
    spread = Spread.of(entries, np.tile(in_group, 2), residual)

    # Every new pair's difference is set against every old pair's, since either may be the widest.
    pairs = np.array([one - other for one, other in permutations(np.eye(count), 2)])
    contrasts = np.hstack([-np.repeat(pairs, len(pairs), axis=0), np.tile(pairs, (len(pairs), 1))])
    look = max(filter(None, [old.look, new.look]), key=lambda one: one.shrink, default=None)
    tests = family(comparisons * len(pairs) / 2, look)
    variance = spread.variance(contrasts, float(entries.people.min()), tests)
    error = np.sqrt(variance + _UNSEEN_CHANGES / entries.sizes.min() ** 2).reshape(len(pairs), -1)
    changes = (contrasts @ rates.T.ravel()).reshape(len(pairs), -1)

    z = z_score(tests)
    low = float((changes - z * error).min(axis=0).max())
    high = float((changes + z * error).max(axis=1).min())
    surest = max((-changes / error).min(axis=1).max(), (changes / error).min(axis=0).max())
    value = float(np.ptp(rates[:, 1]) - np.ptp(rates[:, 0]))
    return CheckChange(value, low, high, min(2 * float(ndtr(-surest)) * tests, 1.0), high, lists)


def _shared_lines(old: Rankings, new: Rankings) -> tuple[Codes, Codes]:
    """Return where the judged entries of the lists that both runs read alike are, in each run."""

    def lines(rankings: Rankings) -> pd.DataFrame:
        table = rankings.table[["list", "row_id", "group"]].astype("str").reset_index(drop=True)
        table["size"] = np.bincount(rankings.list_number)[rankings.list_number]
        return table[rankings.is_read].reset_index(names="at")

    both = lines(old).merge(lines(new), on=["list", "row_id", "group", "size"])
    both = both[both.groupby("list")["size"].transform("size") == both["size"]]
    old_at, new_at = (both[column].to_numpy(np.intp) for column in ("at_x", "at_y"))
    is_judged = (old.group[old_at] >= 0) & old.is_judged[old.group[old_at]]
    return old_at[is_judged], new_at[is_judged]
