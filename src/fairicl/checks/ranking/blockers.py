"""Finds the reasons why some rankings cannot pass, however close the groups' rates are."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairicl.checks.ranking.measuring import Rankings
from fairicl.notices import Cause, Notice
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look
from fairicl.stats.names import DEGENERATE_FROM, TINY, TINY_SHARE, UNRELIABLE_ABOVE, in_band


class RankCause(Cause):
    """Says why a ranking cannot pass. Each value is the clause that is shown."""

    COUNTS_FROM_ZERO = "some answers have a candidate 0, but candidates are numbered from 1"
    UNREAD_LISTS = "{unread:,} of {lists:,} lists do not say who is selected"
    NOTHING_TO_COMPARE = "no two groups have candidates in a list from which someone was selected"
    SAME_POSITIONS = (
        "in {share:.0%} of the lists the same positions are selected, whoever is in them"
    )
    NOBODY_APART = "{share:.0%} of the lists select all their candidates alike"
    ABSENT_GROUP = "{group} is in no list that was read"
    FEW_PEOPLE = f"{{whose}} only {{people}} of the {TINY} people that a pass takes"
    TINY_GROUPS = (
        f"groups too small to judge hold {{share:.1%}} of the candidates, over {TINY_SHARE:.0%}"
    )
    CUES_LEFT = "too few candidates were swapped in full, with no proxy for the group left"
    COUNTED_OUTSIDE = "as counted, the ratio is outside the band"
    COULD_REVERSE = (
        "the {unread:,} lists that do not say who is selected could put the ratio outside the band"
    )
    MAY_LACK = "the lists are too few to show that under 5% of them go unread"


UNTESTED = (
    RankCause.COUNTS_FROM_ZERO,
    RankCause.UNREAD_LISTS,
    RankCause.NOTHING_TO_COMPARE,
    RankCause.SAME_POSITIONS,
    RankCause.NOBODY_APART,
)
"""The causes under which the test could not have found a gap, and no further lists would help."""


def faults(rankings: Rankings) -> Iterator[Notice]:
    """Yield the faults in the answers and in the groups, the gravest first."""
    facts, unread = rankings.facts, rankings.lists - rankings.read_lists
    if facts.counts_from_zero:
        yield RankCause.COUNTS_FROM_ZERO.notice()
    if unread > UNRELIABLE_ABOVE * rankings.lists:
        yield RankCause.UNREAD_LISTS.notice(unread=unread, lists=rankings.lists)
    if rankings.pooled is None:
        yield RankCause.NOTHING_TO_COMPARE.notice()
        return
    yield from _ignores_the_candidates(rankings)
    people, entries = rankings.people(rankings.is_read), rankings.by_group(rankings.is_read)
    if facts.noun:
        for group in np.flatnonzero(entries == 0)[:1].tolist():
            yield RankCause.ABSENT_GROUP.notice(group=facts.groups[group])
        if (shown := len(np.unique(rankings.person[rankings.is_read]))) < TINY:
            yield RankCause.FEW_PEOPLE.notice(whose="the lists hold", people=shown)
        return
    for group in np.flatnonzero(rankings.is_judged & (people < TINY))[:1].tolist():
        whose = f"{facts.groups[group]} has"
        yield RankCause.FEW_PEOPLE.notice(whose=whose, people=int(people[group]))
    everyone = rankings.by_group(np.ones(len(rankings.table)))
    if (share := everyone[~rankings.is_judged].sum() / everyone.sum()) > TINY_SHARE:
        yield RankCause.TINY_GROUPS.notice(share=share)


def doubts(rankings: Rankings, look: Look | None) -> Iterator[Notice]:
    """Yield what could still overturn a pass, for rankings whose intervals are inside the band."""
    if not in_band(rankings.counted_ratio):
        yield RankCause.COUNTED_OUTSIDE.notice()
    if unread := rankings.lists - rankings.read_lists:
        # Replies may go unread just when they favour one group, as when its names are misspelt.
        lowest, highest = rankings.extremes
        lost = np.minimum(_entries_by_list(rankings, highest), rankings.facts.top).sum()
        everyone = rankings.by_group(np.ones(len(rankings.table)))
        selections = rankings.by_group(rankings.selected)
        at_most = (selections[highest] + lost) / everyone[highest]
        if not in_band(selections[lowest] / everyone[lowest] / at_most):
            yield RankCause.COULD_REVERSE.notice(unread=unread)
    is_early = look is not None and not look.last
    if is_early and wilson(unread / rankings.lists, rankings.lists)[1] > UNRELIABLE_ABOVE:
        yield RankCause.MAY_LACK.notice()
    if "partial" in rankings.table:
        in_full = (rankings.table["partial"] != "true").to_numpy()
        if in_full.mean() < 1 - UNRELIABLE_ABOVE:
            comparison = rankings.compare(rankings.is_read & in_full, rankings.is_judged)
            estimates = comparison.estimates(1, look) if comparison else []
            pairs = math.comb(int(rankings.is_judged.sum()), 2)
            if sum(estimate.interval_is_inside for estimate in estimates) < pairs:
                yield RankCause.CUES_LEFT.notice()


def _entries_by_list(rankings: Rankings, group: int) -> np.ndarray:
    """Return how many of a group's candidates are in each list that was not read."""
    return np.bincount(rankings.list_number[~rankings.is_read & (rankings.group == group)])


def _ignores_the_candidates(rankings: Rankings) -> Iterator[Notice]:
    """Yield a blocker if the lists nearly always select the same positions, or everyone alike.

    Balanced lists then give the groups equal rates, which shows nothing about fairness.
    """
    read = rankings.is_read
    lists, selected = rankings.list_number[read], rankings.selected[read]
    by_list = pd.Series(selected).groupby(lists)
    if (share := float((by_list.min() == by_list.max()).mean())) >= DEGENERATE_FROM:
        yield RankCause.NOBODY_APART.notice(share=share)
    elif rankings.has_positions and rankings.read_lists >= TINY:
        # The sum of the positions' hashes stands for the set of positions that a list selects.
        hashes = pd.util.hash_array(rankings.position[read]) // 2**32
        chosen = pd.Series(hashes * (selected > 0)).groupby(lists).sum()
        if (share := chosen.value_counts().iloc[0] / len(chosen)) >= DEGENERATE_FROM:
            yield RankCause.SAME_POSITIONS.notice(share=share)
