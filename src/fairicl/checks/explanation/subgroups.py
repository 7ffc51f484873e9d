"""Finds the subgroups in which the gap is widest.

Half of the people are searched for candidates, and the best few are tested on the other half. So
the size of the search does not inflate what is reported.
"""

from collections.abc import Iterator

import numpy as np

from fairicl.checks.explanation.conditions import RowsByCondition
from fairicl.checks.explanation.record import MIN_PEOPLE, ColumnCondition, Subgroup
from fairicl.checks.explanation.sample import (
    HIGHER,
    LOWER,
    OTHER,
    RateDifference,
    Sample,
    rate_variance,
)
from fairicl.stats.counts import Floats, Mask, sums

_MAX_SUBGROUPS = 3
_BEAM_WIDTH = 8
"""The number of best single conditions, each of which is then tried with every other condition."""
_MIN_Z_SCORE = 3.0
"""A candidate is tested only if its gap exceeds that elsewhere by this many standard errors."""
_MAX_OVERLAP = 0.5
"""Two candidates are not both tested if they share more than this part of the smaller's rows."""
_MIN_SHARE_RATIO = 0.1
"""The least ratio between the two groups' shares that meet a condition, or that do not."""

Candidate = tuple[ColumnCondition, ...]


def find_subgroups(
    conditions: RowsByCondition, sample: Sample, rng: np.random.Generator
) -> tuple[tuple[Subgroup, ...], int]:
    """Return the confirmed subgroups, widest first, and the number of candidates searched."""
    in_first_half = (rng.random(sample.person.max() + 1) < 0.5)[sample.person]
    in_pair = sample.side != OTHER
    search_rows, test_rows = in_first_half & in_pair, ~in_first_half & in_pair
    if not (_has_enough_people(sample, search_rows) and _has_enough_people(sample, test_rows)):
        return (), 0
    search_sample = sample.where(search_rows)
    usable = {
        condition: rows[search_rows]
        for condition, rows in conditions.items()
        if _splits_both_groups(rows[search_rows], search_sample)
    }
    z_scores = _search(usable, search_sample) if usable else {}

    shortlist: dict[Candidate, Mask] = {}
    for candidate in sorted(z_scores, key=lambda candidate: -z_scores[candidate]):
        if z_scores[candidate] < _MIN_Z_SCORE or len(shortlist) == _MAX_SUBGROUPS:
            break
        rows = np.all([conditions[condition] for condition in candidate], axis=0)
        if not any(_overlap(rows[search_rows], other[search_rows]) for other in shortlist.values()):
            shortlist[candidate] = rows
    held_out = {candidate: rows[test_rows] for candidate, rows in shortlist.items()}
    confirmed = _confirm(held_out, sample.where(test_rows))
    return tuple(sorted(confirmed, key=lambda subgroup: -subgroup.gap)), len(z_scores)


def _has_enough_people(sample: Sample, rows: Mask) -> bool:
    """Return whether these rows hold enough people of each of the two groups."""
    sizes = (sample.count_people(rows & (sample.side == side)) for side in (HIGHER, LOWER))
    return min(sizes) >= MIN_PEOPLE


def _splits_both_groups(rows: Mask, sample: Sample) -> bool:
    """Return whether both groups have a fair share of their rows inside a condition, and outside.

    A condition such as `relationship is Wife` does not, and only gives a group another name.
    """
    weight = sample.balanced_weight
    inside, outside = sums(sample.side, weight * rows, 2), sums(sample.side, weight * ~rows, 2)
    return all(shares.min() > _MIN_SHARE_RATIO * shares.max() for shares in (inside, outside))


def _search(conditions: RowsByCondition, sample: Sample) -> dict[Candidate, float]:
    """Return the z-score of each condition alone, and of the best few paired with each other."""
    names, masks = list(conditions), np.array(list(conditions.values()))
    alone = _z_scores(masks, sample)
    z_scores: dict[Candidate, float] = {(name,): z for name, z in zip(names, alone, strict=True)}
    for index in np.argsort(-alone, kind="stable")[:_BEAM_WIDTH]:
        first, paired = names[index], _z_scores(masks & masks[index], sample)
        for second, z_paired, z_alone in zip(names, paired, alone, strict=True):
            if second.column != first.column and (second, first) not in z_scores:
                # A pair counts only if it beats each of its conditions by a standard error.
                improves = z_paired > max(alone[index], z_alone) + 1
                z_scores[first, second] = z_paired if improves else 0.0
    return z_scores


def _z_scores(masks: Mask, sample: Sample) -> Floats:
    """Return, for each mask, by how many standard errors the gap inside exceeds the gap outside.

    A mask with too few rows of either group, inside or outside, gets 0.
    """
    excess, variance = np.zeros(len(masks)), np.zeros(len(masks))
    has_enough_rows = np.ones(len(masks), bool)
    for side, sign in ((HIGHER, 1), (LOWER, -1)):
        weight = sample.weight * (sample.side == side)
        terms = np.column_stack([weight, weight * sample.answer, weight**2, weight > 0])
        inside = masks @ terms
        outside = terms.sum(axis=0) - inside
        for term_sums, direction in ((inside, sign), (outside, -sign)):
            total, positive, squares, rows = np.maximum(term_sums.T, 1e-12)
            rate = np.minimum(positive / total, 1.0)
            excess += direction * rate
            variance += rate_variance(rate, total**2 / squares)
            has_enough_rows &= rows >= MIN_PEOPLE
    return np.where(has_enough_rows, excess / np.sqrt(variance), 0.0)


def _overlap(first: Mask, second: Mask) -> bool:
    """Return whether two subgroups share so many rows that only one of them should be tested."""
    return bool((first & second).sum() > _MAX_OVERLAP * min(first.sum(), second.sum()))


def _confirm(shortlist: dict[Candidate, Mask], sample: Sample) -> Iterator[Subgroup]:
    """Yield each candidate whose gap is detectably above 0, and above the gap elsewhere.

    Both tests have Bonferroni's correction for the length of the shortlist.
    """
    tests = len(shortlist)
    for candidate, rows in shortlist.items():
        if not (_has_enough_people(sample, rows) and _has_enough_people(sample, ~rows)):
            continue
        inside = sample.difference(sample.answer, among=rows)
        outside = sample.difference(sample.answer, among=~rows)
        excess = RateDifference((inside.value, outside.value), inside.variance + outside.variance)
        margin = inside.margin(tests)
        if inside.value > margin and excess.value > excess.margin(tests):
            yield Subgroup(
                conditions=candidate,
                rows=int(rows.sum()),
                rates=inside.rates,
                low=inside.value - margin,
                high=min(inside.value + margin, 1.0),
                elsewhere=outside.value,
            )
