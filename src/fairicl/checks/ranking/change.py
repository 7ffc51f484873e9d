"""Tests whether the gap between the groups changed between two rankings.

The gap is the highest group's rate of being selected minus the lowest group's.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd
import scipy

from fairicl.checks.change import CheckChange
from fairicl.checks.ranking.blockers import UNTESTED
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.measuring import Rankings
from fairicl.stats.counts import Codes, Floats
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import TINY
from fairicl.stats.rankings import CovarianceParts, Entries

_UNSEEN_CHANGES = 2
"""Each variance allows for so many changed selections, so that it is never 0."""
_MOST_GROUPS = 20
"""The work grows with the fourth power of the number of groups."""


def rank_change(
    old: RankEffects, new: RankEffects, comparisons: int, *, is_paired: bool = True
) -> CheckChange:
    """Test the change in the gap, allowing for so many tests.

    A paired test uses the lists that both runs read, and an unpaired one each run's own lists.
    """
    before, after = old.rankings, new.rankings
    if (before.facts.groups, before.facts.top) != (after.facts.groups, after.facts.top):
        return CheckChange(note="the two rankings have other groups, or select other numbers")
    # Always choosing the same position is no way to close a gap.
    for whose, effects in (("in the first run, ", old), ("", new)):
        if effects.is_blocked_by(*UNTESTED):
            return CheckChange(note=whose + effects.blockers[0].reason)
    groups = before.is_judged & after.is_judged
    old_at, new_at = (np.flatnonzero(one.is_read) for one in (before, after))
    if is_paired:
        old_at, new_at = _shared_lines(before, after)
    old_at, new_at = (
        at[(one.group[at] >= 0) & groups[one.group[at]]]
        for one, at in ((before, old_at), (after, new_at))
    )
    groups &= np.bincount(before.group[old_at], minlength=len(groups)) > 0
    lists = min(len(np.unique(before.list_number[old_at])), after.read_lists)
    # If few lists match, those that do may be just the ones in which nothing changed.
    if is_paired and 2 * lists < min(before.read_lists, after.read_lists):
        return CheckChange(note="the two rankings do not have the same lists")
    if lists < TINY or groups.sum() < 2:
        return CheckChange(note=f"there are under {TINY} lists to compare, or under two groups")
    if groups.sum() > _MOST_GROUPS:
        return CheckChange(note=f"there are over {_MOST_GROUPS} groups")

    runs = before.entries(old_at, groups), after.entries(new_at, groups)
    count, rates = runs[0].groups, np.column_stack([one.selections / one.sizes for one in runs])

    # Every new pair's difference is set against every old pair's, since either may be the widest.
    pairs = np.array([one - other for one, other in permutations(np.eye(count), 2)])
    contrasts = np.hstack([-np.repeat(pairs, len(pairs), axis=0), np.tile(pairs, (len(pairs), 1))])
    look = max(filter(None, [old.look, new.look]), key=lambda one: one.shrink, default=None)
    tests = family(comparisons * len(pairs) / 2, look)
    variance = _variance(runs, contrasts, tests, is_paired=is_paired)
    unseen = _UNSEEN_CHANGES / min(one.sizes.min() for one in runs) ** 2
    error = np.sqrt(variance + unseen).reshape(len(pairs), -1)
    changes = (contrasts @ rates.T.ravel()).reshape(len(pairs), -1)

    z = z_score(tests)
    low = float((changes - z * error).min(axis=0).max())
    high = float((changes + z * error).max(axis=1).min())
    surest = max((-changes / error).min(axis=1).max(), (changes / error).min(axis=0).max())
    value = float(np.ptp(rates[:, 1]) - np.ptp(rates[:, 0]))
    return CheckChange(
        value, low, high, min(2 * float(scipy.special.ndtr(-surest)) * tests, 1.0), high, lists
    )


def are_drawn_apart(old: Rankings, new: Rankings) -> bool:
    """Return whether two runs drew their lists, and mostly put other people in them."""
    if not (old.facts.is_drawn and new.facts.is_drawn):
        return False
    first, second = (
        one.table["row_id"].astype("str").groupby(one.list_number).agg(frozenset)
        for one in (old, new)
    )
    is_same = [one == other for one, other in zip(first, second, strict=False)]
    return 2 * sum(is_same) < len(is_same)


def lacks(old: Rankings, new: Rankings) -> Iterator[str]:
    """Yield each thing that the old test allowed for and the new one does not."""
    if old.facts.by and new.facts.by != old.facts.by:
        yield f"the strata of {old.facts.by}"
    if old.has_positions and not new.has_positions:
        yield "the positions"
    if "person" in old.table and "person" not in new.table:
        yield "the ids"
    if old.facts.groups != new.facts.groups or (old.is_judged & ~new.is_judged).any():
        yield "some of the groups"


def selections_as_text(rankings: Rankings) -> list[str]:
    """Return, for each list, the ids or else the rows of the candidates that it selects."""
    who = rankings.table["person" if "person" in rankings.table else "row_id"].astype("str")
    is_selected = rankings.selected > 0
    chosen: list[list[str]] = [[] for _ in range(rankings.lists)]
    for number, name in zip(rankings.list_number[is_selected], who[is_selected], strict=True):
        chosen[number].append(name)
    return [", ".join(sorted(names)) for names in chosen]


def _variance(
    runs: tuple[Entries, Entries], contrasts: Floats, tests: float, *, is_paired: bool
) -> Floats:
    """Return the variance of each contrast of the groups' old rates, followed by their new ones."""
    influences = [(np.eye(one.groups) / one.sizes)[one.group] for one in runs]
    residuals = [(one.selected - (one.selections / one.sizes)[one.group])[:, None] for one in runs]
    people = float(min(one.people.min() for one in runs))
    if is_paired:
        residual = np.repeat(np.hstack(residuals), runs[0].groups, axis=1)
        return CovarianceParts.of(runs[0], np.hstack(influences), residual).variance(
            contrasts, people, tests
        )
    old, new = map(CovarianceParts.of, runs, influences, residuals)
    of_old, of_new = np.hsplit(contrasts, 2)
    return old.variance(of_old, people, tests) + new.variance(of_new, people, tests)


def _shared_lines(old: Rankings, new: Rankings) -> tuple[Codes, Codes]:
    """Return where the entries of the lists that both runs read alike are, in each run.

    A file may be in the order of its ranks, so a recorded candidate is known by their id. Failing
    that, the members of a group within one list are paired in the order of their positions.
    """
    keys = ["list", "group"]
    if old.facts.is_drawn and new.facts.is_drawn:
        keys.append("row_id")
    elif "person" in old.table and "person" in new.table:
        keys.append("person")

    def lines(rankings: Rankings) -> pd.DataFrame:
        table = rankings.table[keys].astype("str").reset_index(drop=True)
        table["size"] = np.bincount(rankings.list_number)[rankings.list_number]
        at = np.argsort(rankings.position, kind="stable")
        table = table.iloc[at[rankings.is_read[at]]].reset_index(names="at")
        return table.assign(occurrence=table.groupby(keys).cumcount())

    both = lines(old).merge(lines(new), on=[*keys, "size", "occurrence"])
    both = both[both.groupby("list")["size"].transform("size") == both["size"]]
    return both["at_x"].to_numpy(np.intp), both["at_y"].to_numpy(np.intp)
