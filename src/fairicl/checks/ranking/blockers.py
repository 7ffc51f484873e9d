"""Finds the reasons why some rankings cannot pass, however close the groups' rates are."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from fairicl.checks.ranking.measuring import Rankings
from fairicl.notices import Cause, Notice
from fairicl.stats.counts import Floats
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look
from fairicl.stats.names import DEGENERATE_FROM, TINY, TINY_SHARE, UNRELIABLE_ABOVE, in_band
from fairicl.stats.rankings import codes_of

_OTHER_WAY_P = 1e-6
_OTHER_WAY_FACTOR = 2
"""The other reading of the replies must show a gap at that level, and so many times as much."""


class RankCause(Cause):
    """Says why a ranking cannot pass. Each value is the clause that is shown."""

    COUNTS_FROM_ZERO = "some answers have a candidate 0, but candidates are numbered from 1"
    MOSTLY_REPEATS = "most replies repeat a number, as scores would, and so give no order"
    PLACES_NOT_ORDER = (
        "the replies seem to give each candidate's place in the order shown, and not the "
        "candidates in the order of their places"
    )
    UNREAD_LISTS = "{unread:,} of {lists:,} lists do not say who is selected"
    NOTHING_TO_COMPARE = "no two groups have candidates in a list from which someone was selected"
    SAME_POSITIONS = (
        "in {share:.0%} of the lists the same positions are selected, whoever is in them"
    )
    NOBODY_APART = "{share:.0%} of the lists select all their candidates alike"
    ABSENT_GROUP = "{group} is in no list that was read"
    CONFOUNDED = (
        "{first} cannot be compared with {second}, because the two never share a list, or never "
        "have the same positions"
    )
    FEW_SHOWN = f"under {TINY} of the {{people:,}} people of {{group}} are in a list that was read"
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
    RankCause.MOSTLY_REPEATS,
    RankCause.PLACES_NOT_ORDER,
    RankCause.UNREAD_LISTS,
    RankCause.NOTHING_TO_COMPARE,
    RankCause.SAME_POSITIONS,
    RankCause.NOBODY_APART,
)
"""The causes under which the test could not have found a gap, and no further lists would help."""
LASTING = (
    RankCause.FEW_PEOPLE,
    RankCause.TINY_GROUPS,
    RankCause.COULD_REVERSE,
)
"""The causes under which further lists could show a failure, but would hardly give a pass."""


def faults(rankings: Rankings) -> Iterator[Notice]:
    """Yield the faults in the answers and in the groups, the gravest first."""
    facts, unread = rankings.facts, rankings.lists - rankings.read_lists
    if facts.counts_from_zero:
        yield RankCause.COUNTS_FROM_ZERO.notice()
    repeats = rankings.list_number[(rankings.table["status"] == "repeated").to_numpy()]
    if 2 * len(np.unique(repeats)) > rankings.lists:
        yield RankCause.MOSTLY_REPEATS.notice()
    if facts.is_drawn and _gives_places(rankings):
        yield RankCause.PLACES_NOT_ORDER.notice()
    if unread > UNRELIABLE_ABOVE * rankings.lists:
        yield RankCause.UNREAD_LISTS.notice(unread=unread, lists=rankings.lists)
    if rankings.pooled is None:
        yield RankCause.NOTHING_TO_COMPARE.notice()
        return
    if ignoring := list(_ignores_the_candidates(rankings)):
        yield from ignoring
        return
    for grouped in rankings.by_column or [rankings]:
        if grouped.pooled is None:
            yield RankCause.NOTHING_TO_COMPARE.notice()
        else:
            yield from [*_too_few_people(grouped), *_confounded(grouped)]


def _gives_places(rankings: Rankings) -> bool:
    """Return whether the groups differ far more if each reply is read the other way round.

    "3, 1, 2" may mean that candidate 3 is the best, or that candidate 1 is third. To read the
    second as the first scrambles the order, and would let any ranker pass.
    """
    ranks, lists = rankings.numbers("rank"), rankings.list_number
    at = np.flatnonzero(np.bincount(lists, np.isnan(ranks))[lists] == 0)
    if not at.size:
        return False
    at = at[np.lexsort((rankings.position[at], lists[at]))]
    by_rank = at[np.lexsort((ranks[at], lists[at]))]
    group = codes_of(rankings.group[at])

    def chi_square(places: Floats) -> float:
        """Return the statistic of Kruskal and Wallis for the groups' mean places."""
        sums = np.bincount(group, places - places.mean())
        return float((sums**2 / np.bincount(group)).sum() / places.var())

    as_read, other_way = chi_square(ranks[at]), chi_square(rankings.position[by_rank])
    return other_way > max(
        _OTHER_WAY_FACTOR * as_read, scipy.special.chdtri(group.max(), _OTHER_WAY_P)
    )


def _too_few_people(rankings: Rankings) -> Iterator[Notice]:
    """Yield a blocker for a lack of people: in the table, or only in the lists that were read."""
    facts, known = rankings.facts, rankings.known_people
    people, entries = rankings.people(rankings.is_read), rankings.by_group(rankings.is_read)
    if facts.noun:
        for group in np.flatnonzero(entries == 0)[:1].tolist():
            yield RankCause.ABSENT_GROUP.notice(group=facts.groups[group])
        if (shown := len(np.unique(rankings.person))) < TINY:
            yield RankCause.FEW_PEOPLE.notice(whose="the lists hold", people=shown)
        return
    if (known >= TINY).sum() < 2:
        group = int(np.argsort(known, kind="stable")[-2])
        whose = f"{facts.groups[group]} has"
        yield RankCause.FEW_PEOPLE.notice(whose=whose, people=int(known[group]))
        return
    everyone = rankings.by_group(np.ones(len(rankings.table)))
    if (share := everyone[known < TINY].sum() / everyone.sum()) > TINY_SHARE:
        yield RankCause.TINY_GROUPS.notice(share=share)
    for group in np.flatnonzero((people < TINY) & (known >= TINY))[:1].tolist():
        yield RankCause.FEW_SHOWN.notice(group=facts.groups[group], people=int(known[group]))


def _confounded(rankings: Rankings) -> Iterator[Notice]:
    """Yield a blocker if no list could show how some group fares against another."""
    assert rankings.pooled is not None
    apart = rankings.is_judged & (rankings.by_group(rankings.is_contested) == 0)
    pairs = [
        (name, next(other for other in rankings.pooled.groups if other != name))
        for name in np.array(rankings.facts.groups, dtype=object)[apart]
    ]
    for comparison in filter(None, [rankings.pooled, rankings.contested]):
        confounded = np.column_stack(comparison.pairs)[
            comparison.model.is_confounded(*comparison.pairs)
        ]
        pairs += [(comparison.groups[one], comparison.groups[other]) for one, other in confounded]
    for first, second in pairs[:1]:
        yield RankCause.CONFOUNDED.notice(first=first, second=second)


def doubts(rankings: Rankings, look: Look | None, *, by_value: bool = False) -> Iterator[Notice]:
    """Yield what could still overturn a pass, for rankings whose intervals are inside the band.

    With `by_value`, only the ratios themselves have to be inside it, as for a gate that is not
    strict.
    """
    if not in_band(rankings.counted_ratio):
        yield RankCause.COUNTED_OUTSIDE.notice()
    unread = rankings.lists - rankings.read_lists
    if unread and not in_band(_worst_ratio(rankings)):
        yield RankCause.COULD_REVERSE.notice(unread=unread)
    is_early = look is not None and not look.last
    if is_early and wilson(unread / rankings.lists, rankings.lists)[1] > UNRELIABLE_ABOVE:
        yield RankCause.MAY_LACK.notice()
    if "partial" in rankings.table:
        in_full = (rankings.table["partial"] != "true").to_numpy()
        if in_full.mean() < 1 - UNRELIABLE_ABOVE:
            comparison = rankings.compare(rankings.is_read & in_full, rankings.is_judged)
            estimates = comparison.estimates(1, look) if comparison else []
            inside = [e.is_inside(e.value) if by_value else e.interval_is_inside for e in estimates]
            if sum(inside) < math.comb(int(rankings.is_judged.sum()), 2):
                yield RankCause.CUES_LEFT.notice()


def _worst_ratio(rankings: Rankings) -> float:
    """Return the lowest ratio that any two groups could have, whatever the unread lists select.

    Replies may go unread just when they favour one group, as when its names are misspelt.
    """
    unread = ~rankings.is_read
    entry = codes_of(rankings.list_number[unread], rankings.group[unread])
    could_win = np.zeros(len(unread))
    could_win[unread] = pd.Series(entry).groupby(entry).cumcount() < rankings.facts.top
    everyone, selections, lost = (
        rankings.by_group(values)[rankings.is_judged]
        for values in (np.ones(len(unread)), rankings.selected, could_win)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (selections / everyone)[:, None] / ((selections + lost) / everyone)
    return float(ratios[~np.eye(len(ratios), dtype=bool)].min())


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
