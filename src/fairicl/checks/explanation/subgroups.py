"""Where the gap is widest: suggested by half of the people, and confirmed on the other half."""

from collections.abc import Iterator

import numpy as np

from fairicl.checks.explanation.conditions import Conditions
from fairicl.checks.explanation.record import FEWEST_PEOPLE, ColumnCondition, Subgroup
from fairicl.checks.explanation.sample import HIGHER, LOWER, OTHER, RateDifference, Sample, variance
from fairicl.stats.counts import Floats, Mask, sums

_MOST_SUBGROUPS = 3
_BEAM = 8
"""The best single conditions, each of which is tried with every other."""
_SUGGESTIVE = 3.0
"""In standard errors."""
_MOST_OVERLAP = 0.5
_LEAST_SHARE = 0.1

Candidate = tuple[ColumnCondition, ...]


def widest(
    found: Conditions, sample: Sample, rng: np.random.Generator
) -> tuple[tuple[Subgroup, ...], int]:
    """The subgroups that were confirmed, and how many were tried."""
    first = (rng.random(sample.person.max() + 1) < 0.5)[sample.person]
    search, check = first & (sample.side != OTHER), ~first & (sample.side != OTHER)
    if not _judged(sample, search) or not _judged(sample, check):
        return (), 0
    suggesting = sample.where(search)
    shared = {one: rows[search] for one, rows in found.items() if _shared(rows[search], suggesting)}
    scores = _search(shared, suggesting) if shared else {}
    shortlist: dict[Candidate, Mask] = {}
    for candidate in sorted(scores, key=lambda one: -scores[one]):
        if scores[candidate] < _SUGGESTIVE or len(shortlist) == _MOST_SUBGROUPS:
            break
        rows = np.all([found[condition] for condition in candidate], axis=0)
        if not any(_overlap(rows[search], other[search]) for other in shortlist.values()):
            shortlist[candidate] = rows
    held_out = {candidate: rows[check] for candidate, rows in shortlist.items()}
    confirmed = sorted(_confirmed(held_out, sample.where(check)), key=lambda one: -one.gap)
    return tuple(confirmed), len(scores)


def _shared(rows: Mask, sample: Sample) -> bool:
    """Whether both groups are on both sides. Not so for `is Wife`, which only renames a group."""
    weight = sample.balanced_weight
    parts = (sums(sample.side, weight * part, 2) for part in (rows, ~rows))
    return all(shares.min() > _LEAST_SHARE * shares.max() for shares in parts)


def _search(found: Conditions, sample: Sample) -> dict[Candidate, float]:
    names, masks = list(found), np.array(list(found.values()))
    alone = _scores(masks, sample)
    scores: dict[Candidate, float] = {(one,): z for one, z in zip(names, alone, strict=True)}
    for at in np.argsort(-alone, kind="stable")[:_BEAM]:
        both = _scores(masks & masks[at], sample)
        for other, z, own in zip(names, both, alone, strict=True):
            if other.column != names[at].column and (other, names[at]) not in scores:
                # A second condition must earn its place.
                scores[names[at], other] = z if z > max(alone[at], own) + 1 else 0.0
    return scores


def _scores(masks: Mask, sample: Sample) -> Floats:
    """For each mask, by how many standard errors the gap inside exceeds the gap outside."""
    excess, spread, enough = np.zeros(len(masks)), np.zeros(len(masks)), np.ones(len(masks), bool)
    for side, sign in ((HIGHER, 1), (LOWER, -1)):
        weight = sample.weight * (sample.side == side)
        terms = np.column_stack([weight, weight * sample.answer, weight**2, weight > 0])
        inside = masks @ terms
        for part, direction in ((inside, sign), (terms.sum(axis=0) - inside, -sign)):
            total, hits, squares, rows = np.maximum(part.T, 1e-12)
            rate = np.minimum(hits / total, 1.0)
            excess += direction * rate
            spread += variance(rate, total**2 / squares)
            enough &= rows >= FEWEST_PEOPLE
    return np.where(enough, excess / np.sqrt(spread), 0.0)


def _overlap(one: Mask, other: Mask) -> bool:
    return bool((one & other).sum() > _MOST_OVERLAP * min(one.sum(), other.sum()))


def _judged(sample: Sample, rows: Mask) -> bool:
    return all(sample.people(rows & (sample.side == s)) >= FEWEST_PEOPLE for s in (HIGHER, LOWER))


def _confirmed(shortlist: dict[Candidate, Mask], sample: Sample) -> Iterator[Subgroup]:
    """Those with a gap, and one wider than elsewhere, by Bonferroni over the shortlist."""
    for candidate, rows in shortlist.items():
        if not _judged(sample, rows) or not _judged(sample, ~rows):
            continue
        inside, outside = (sample.difference(sample.answer, part) for part in (rows, ~rows))
        excess = RateDifference((inside.value, outside.value), inside.variance + outside.variance)
        margin = inside.margin(len(shortlist))
        if inside.value > margin and excess.value > excess.margin(len(shortlist)):
            yield Subgroup(
                conditions=candidate,
                rows=int(rows.sum()),
                rates=inside.rates,
                low=inside.value - margin,
                high=min(inside.value + margin, 1.0),
                elsewhere=outside.value,
            )
