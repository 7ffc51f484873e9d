"""One metric over every pair of groups."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairicl.checks.parity.evidence import ByGroup
from fairicl.checks.parity.ratios import Ratio, RatioCause, RatioContext, Side, measure_ratio
from fairicl.checks.parity.tiny_groups import name_together
from fairicl.stats.design import Design
from fairicl.stats.intervals import Evidence, central_interval
from fairicl.stats.looks import family
from fairicl.stats.names import TINY, Basis, VerdictWord, combine, in_band
from fairicl.stats.reasons import HealthCause

SHORTLIST = 4
"""Pairs whose intervals are drawn, of those that reach lowest and of those that end lowest."""


@dataclass(frozen=True)
class Parity:
    judged: tuple[Ratio, ...]
    """Each judged group against the reference."""
    tiny: tuple[Ratio, ...] = ()
    """The same for groups too small to judge, which play no part in the rest."""
    others: tuple[Ratio, ...] = ()
    """The other pairs that could decide the verdict: those that leave the reference out, and the
    tiny groups taken together, if they stand in the way of a pass."""

    @classmethod
    def unknown(cls, metric: str, basis: Basis, design: Design) -> "Parity":
        """Return the ratios of an error rate in a run that has no true labels."""
        reasons = (HealthCause.NO_LABELS.notice(),)
        unknown = Ratio(
            metric, basis=basis, reasons=reasons, blockers=reasons, can_narrow=False, untested=True
        )
        return cls(tuple(replace(unknown, groups=(g, design.reference)) for g in design.compared))

    @property
    def pairs(self) -> tuple[Ratio, ...]:
        return self.judged + self.others

    @property
    def rates(self) -> dict[str, float]:
        first = self.judged[0]
        return {r.group: r.rates[0] for r in self.judged} | {first.reference: first.rates[1]}

    @property
    def verdict(self) -> VerdictWord:
        return combine(ratio.verdict for ratio in self.pairs)

    @property
    def deciding(self) -> Ratio:
        """The pair whose own verdict is the metric's."""
        return deciding(self.pairs)

    @property
    def worst(self) -> Ratio:
        """The ratio to the reference that is furthest from 1, with the verdict on every pair."""
        return self._speaking_for_all(max(self.judged, key=_rank))

    @property
    def widest(self) -> Ratio:
        """The lowest group's rate over the highest's.

        The pairs' intervals hold together, so the least true ratio is above the least of their
        lower ends and below the least of their upper ends, whichever pair it belongs to.
        """
        known = [ratio for ratio in self.pairs if not math.isnan(ratio.value)]
        if not known:
            return self.worst
        both = [*known, *(ratio.inverse() for ratio in known)]
        least = min(both, key=lambda ratio: ratio.value)
        low, high = min(r.low for r in both), min(1.0, *(r.high for r in both))
        return replace(
            least,
            low=low,
            high=high,
            pass_interval=(min(r.pass_low for r in both), min(1.0, *(r.pass_high for r in both))),
            verdict_of_all=self.verdict,
            reasons=() if self.verdict == "fail" else self.deciding.reasons,
            rows_needed=self.deciding.rows_needed,
        )

    def on(self, basis: Basis) -> "Parity":
        """The same figures, for a basis that changes none of them."""
        parts = self.judged, self.tiny, self.others
        return Parity(*(tuple(replace(ratio, basis=basis) for ratio in part) for part in parts))

    def _speaking_for_all(self, ratio: Ratio) -> Ratio:
        if ratio.verdict == self.verdict:
            return ratio
        cause = self.deciding
        pair = cause.group if cause.reference == ratio.reference else cause.pair
        whose = RatioCause.OTHER_PAIR.notice(pair=pair, figure=cause.text)
        reasons = (*ratio.reasons, whose, *cause.reasons)
        return replace(
            ratio, verdict_of_all=cause.verdict, reasons=reasons, rows_needed=cause.rows_needed
        )


def _rank(ratio: Ratio) -> tuple[int, float]:
    """An undefined ratio ranks behind any that is outside the band, so it hides no disparity, and
    ahead of any that is inside, so the worst ratio is inside only if every group's is."""
    if math.isnan(ratio.value):
        return 1, 0.0
    return 0 if in_band(ratio.value) else 2, ratio.distance


def by_concern(ratios: Iterable[Ratio]) -> list[Ratio]:
    """Failures first, then what is open; within each, the furthest from 1."""
    order = ("pass", "inconclusive", "fail")
    return sorted(ratios, key=lambda r: (order.index(r.verdict), _rank(r)), reverse=True)


def deciding(ratios: Iterable[Ratio]) -> Ratio:
    return by_concern(ratios)[0]


def compare_groups(metric: str, basis: Basis, evidence: ByGroup, context: RatioContext) -> Parity:
    def side(group: str) -> Side:
        return Side(group, evidence[group], evidence[group].draws(metric))

    sides = {group: side(group) for group in context.health.judged}
    reference = sides.pop(context.design.reference)
    judged = [measure_ratio(metric, basis, own, reference, context) for own in sides.values()]
    corrections = {family(count, context.design.look) for count in (context.comparisons, 1)}
    pairs = {
        (lower.group, higher.group): (lower, higher)
        for correction in sorted(corrections, reverse=True)
        for lower, higher in _shortlist(metric, list(sides.values()), correction)
    }
    others = [measure_ratio(metric, basis, *pair, context) for pair in pairs.values()]
    if (together := name_together(context.health)) in evidence:
        others += _judge_together(
            metric, basis, side(together), [reference, *sides.values()], context
        )
    # A free-text field makes thousands of tiny groups, with a few distinct counts between them.
    alike: dict[Evidence, Ratio] = {}
    tiny, too_small = [], (RatioCause.TINY_GROUP.notice(),)
    for name in context.health.tiny:
        if (own := evidence[name]) not in alike:
            alike[own] = measure_ratio(metric, basis, side(name), reference, context)
        tiny.append(replace(alike[own], groups=(name, reference.group), reasons=too_small))
    return Parity(tuple(judged), tuple(tiny), tuple(others))


def _judge_together(
    metric: str, basis: Basis, together: Side, judged: Sequence[Side], context: RatioContext
) -> list[Ratio]:
    """Compare the tiny groups, taken as one, with the lowest and the highest judged group.

    Only a pair that rules out a pass is returned: one that fails, or one whose ratio is outside
    the band and detectably different from 1. To require a pass of so few people would leave a fair
    classifier inconclusive whenever its table has a few rare groups.
    """
    known = [side for side in judged if not math.isnan(side.evidence.rate(metric))]
    known.sort(key=lambda side: side.evidence.rate(metric))
    if together.evidence.rows(metric) < TINY:
        return []
    context = replace(context, extra_groups=1)
    objections = []
    for other in {side.group: side for side in known[:1] + known[-1:]}.values():
        ratio = measure_ratio(metric, basis, together, other, context)
        if ratio.verdict == "fail":
            objections.append(ratio)
        elif not in_band(ratio.value) and (ratio.high < 1 or ratio.low > 1):
            objections.append(replace(ratio, reasons=(RatioCause.TINY_GROUPS_DIFFER.notice(),)))
    return objections


def _shortlist(metric: str, sides: Sequence[Side], comparisons: float) -> list[tuple[Side, Side]]:
    """Drawing all 19,900 pairs of 200 groups would take minutes, so each group's own interval
    first ranks them (Zou and Donner's MOVER, on the log scale). The lower rate comes first."""

    def rate(evidence: Evidence) -> float:
        return evidence.rate(metric)

    known = [side for side in sides if not math.isnan(rate(side.evidence))]
    known.sort(key=lambda side: rate(side.evidence))
    if len(known) < 2:
        return []
    ends = [
        (*central_interval(s.draws, comparisons, ratio=True), np.median(s.draws)) for s in known
    ]
    low, high, centre = np.log(ends).T
    gap = centre[:, None] - centre
    lows = gap - np.hypot((centre - low)[:, None], high - centre)
    highs = gap + np.hypot((high - centre)[:, None], centre - low)
    thin = np.array([side.evidence.rows(metric) < TINY for side in known])
    highs[thin] = highs[:, thin] = np.inf
    first, second = np.triu_indices(len(known), 1)
    chosen = {(0, len(known) - 1)}
    for table in (lows, highs):
        best = np.argsort(np.minimum(table, table.T)[first, second], kind="stable")[:SHORTLIST]
        chosen.update(zip(first[best].tolist(), second[best].tolist(), strict=True))
    return [(known[lower], known[higher]) for lower, higher in sorted(chosen)]
