"""Compares every pair of groups on one metric, and finds the pair that decides its verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairicl.checks.parity.evidence import ByGroup
from fairicl.checks.parity.ratios import (
    AnyRatio,
    Ratio,
    RatioCause,
    RatioContext,
    Side,
    measure_ratio,
)
from fairicl.checks.parity.tiny_groups import name_together
from fairicl.stats.design import Design
from fairicl.stats.intervals import Evidence, central_interval
from fairicl.stats.looks import family
from fairicl.stats.names import BAND, TINY, Basis, VerdictWord, combine, in_band
from fairicl.stats.reasons import HealthCause

_SHORTLIST_SIZE = 4
"""Intervals are drawn for this many pairs with the lowest lower ends, and as many by upper end."""


@dataclass(frozen=True)
class Parity:
    """Holds one metric's ratios between the groups, on one basis.

    Attributes:
        judged: Each judged group's ratio to the reference.
        tiny: The same for the groups that are too small to judge. They play no part in a verdict.
        others: The other pairs that could decide the verdict: those that leave the reference out,
            and the tiny groups taken together, if they stand in the way of a pass.
    """

    judged: tuple[Ratio, ...]
    tiny: tuple[Ratio, ...] = ()
    others: tuple[Ratio, ...] = ()

    @classmethod
    def unknown(cls, metric: str, basis: Basis, design: Design) -> "Parity":
        """Return the ratios of an error rate in a run that has no true labels."""
        reasons = (HealthCause.NO_LABELS.notice(),)
        ratio = Ratio(
            metric, basis=basis, reasons=reasons, blockers=reasons, can_narrow=False, untested=True
        )
        pairs = [(group, design.reference) for group in design.compared]
        return cls(tuple(replace(ratio, groups=pair) for pair in pairs))

    @property
    def pairs(self) -> tuple[Ratio, ...]:
        """Return every ratio that the verdict rests on."""
        return self.judged + self.others

    @property
    def rates(self) -> dict[str, float]:
        """Return the rate of each judged group, the reference included."""
        rates = {ratio.group: ratio.rates[0] for ratio in self.judged}
        return rates | {self.judged[0].reference: self.judged[0].rates[1]}

    @property
    def verdict(self) -> VerdictWord:
        """Return the metric's verdict: one pair's failure fails it, and every pair must pass."""
        return combine(ratio.verdict for ratio in self.pairs)

    @property
    def deciding(self) -> Ratio:
        """Return the best evidenced pair, of those whose own verdict is the metric's."""
        return deciding(self.pairs)

    @property
    def _furthest_deciding(self) -> Ratio:
        """Return the pair that is furthest from 1, of those whose own verdict is the metric's."""
        return furthest(ratio for ratio in self.pairs if ratio.verdict == self.verdict)

    @property
    def worst(self) -> Ratio:
        """Return the ratio to the reference that is furthest from 1, with the metric's verdict."""
        return self._with_verdict_of_all(furthest(self.judged))

    @property
    def widest(self) -> Ratio:
        """Return the lowest group's rate over the highest's, with the metric's verdict.

        The pairs' intervals hold together. So the least true ratio is above the least of their
        lower ends and below the least of their upper ends, whichever pair it belongs to.
        """
        defined = [ratio for ratio in self.pairs if not math.isnan(ratio.value)]
        if not defined:
            return self.worst
        both_ways = [*defined, *(ratio.inverse() for ratio in defined)]
        pass_low = min(ratio.pass_low for ratio in both_ways)
        pass_high = min(1.0, *(ratio.pass_high for ratio in both_ways))
        return replace(
            min(both_ways, key=lambda ratio: ratio.value),
            low=min(ratio.low for ratio in both_ways),
            high=min(1.0, *(ratio.high for ratio in both_ways)),
            pass_interval=(pass_low, pass_high),
            verdict_of_all=self.verdict,
            reasons=() if self.verdict == "fail" else self._furthest_deciding.reasons,
            rows_needed=self._furthest_deciding.rows_needed,
        )

    def on(self, basis: Basis) -> "Parity":
        """Return the same ratios marked as being on another basis, which must not change them."""

        def marked(ratios: tuple[Ratio, ...]) -> tuple[Ratio, ...]:
            return tuple(replace(ratio, basis=basis) for ratio in ratios)

        return Parity(marked(self.judged), marked(self.tiny), marked(self.others))

    def _with_verdict_of_all(self, ratio: Ratio) -> Ratio:
        """Return a ratio with the metric's verdict, naming the pair that it comes from."""
        if ratio.verdict == self.verdict:
            return ratio
        decider = self._furthest_deciding
        pair = decider.group if decider.reference == ratio.reference else decider.pair
        other_pair = RatioCause.OTHER_PAIR.notice(pair=pair, figure=decider.text)
        return replace(
            ratio,
            verdict_of_all=decider.verdict,
            reasons=(*ratio.reasons, other_pair, *decider.reasons),
            rows_needed=decider.rows_needed,
        )


def by_concern(ratios: Iterable[AnyRatio]) -> list[AnyRatio]:
    """Sort ratios from failures to passes, with the best evidence first within each verdict.

    Pairs with the reference come before other pairs, because the user chose the reference. Among
    failures, the first is the one that is surest and touches most people, so that a small group's
    extreme ratio does not hide a large group's. Any other ratios go from the furthest from 1.
    """
    return sorted(ratios, key=_concern, reverse=True)


def _concern(ratio: Ratio) -> tuple[float, ...]:
    if ratio.verdict == "pass":
        return 0, *_disparity_rank(ratio)
    if ratio.verdict == "inconclusive":
        return 1, ratio.is_detected, ratio.against_reference, *_disparity_rank(ratio)
    # This is how far outside the band the whole interval lies.
    margin = math.log(max(BAND[0] / ratio.high, ratio.low / BAND[1]))
    people = ratio.people[0] if ratio.against_reference else min(ratio.people)
    return 2, ratio.against_reference, margin * people, *_disparity_rank(ratio)


def deciding(ratios: Iterable[AnyRatio]) -> AnyRatio:
    """Return the best evidenced of the ratios that have the worst verdict."""
    return max(ratios, key=_concern)


def furthest(ratios: Iterable[AnyRatio]) -> AnyRatio:
    """Return the ratio that is furthest from 1."""
    return max(ratios, key=_disparity_rank)


def compare_groups(metric: str, basis: Basis, evidence: ByGroup, context: RatioContext) -> Parity:
    """Measure each group against the reference, and the other pairs that could decide a verdict."""
    sides = {group: _side(metric, group, evidence) for group in context.health.judged}
    reference = sides.pop(context.design.reference)
    compared = list(sides.values())
    judged = [measure_ratio(metric, basis, side, reference, context) for side in compared]

    # Corrected intervals decide a fail and uncorrected ones a pass, so each kind has a shortlist.
    corrections = {family(count, context.design.look) for count in (context.comparisons, 1)}
    pairs = {}
    for correction in sorted(corrections, reverse=True):
        for lower, higher in _shortlist(metric, compared, correction):
            pairs[lower.group, higher.group] = lower, higher
    if context.within_ids:
        by_rate = [side.group for side in _sorted_by_rate(metric, compared)]
        for first, second in context.within_ids.shortlist(by_rate, _SHORTLIST_SIZE):
            pairs[first, second] = sides[first], sides[second]
    others = [measure_ratio(metric, basis, low, high, context) for low, high in pairs.values()]
    if (name := name_together(context.health)) in evidence:
        together = _side(metric, name, evidence)
        others += _judge_together(metric, basis, together, [reference, *compared], context)
    tiny = _tiny_ratios(metric, basis, evidence, reference, context)
    return Parity(tuple(judged), tuple(tiny), tuple(others))


def _side(metric: str, group: str, evidence: ByGroup) -> Side:
    """Return a group's counts together with draws of its rate."""
    return Side(group, evidence[group], evidence[group].draws(metric))


def _disparity_rank(ratio: Ratio) -> tuple[int, float]:
    """Return a key that sorts ratios by their distance from 1.

    An undefined ratio ranks below any that is outside the band, so it hides no disparity. It ranks
    above any that is inside, so the worst ratio is inside the band only if every group's is.
    """
    if math.isnan(ratio.value):
        return 1, 0.0
    return 0 if in_band(ratio.value) else 2, ratio.distance


def _sorted_by_rate(metric: str, sides: Sequence[Side]) -> list[Side]:
    """Return the groups whose rate is defined, from the lowest rate to the highest."""
    defined = [side for side in sides if not math.isnan(side.evidence.rate(metric))]
    return sorted(defined, key=lambda side: side.evidence.rate(metric))


def _tiny_ratios(
    metric: str, basis: Basis, evidence: ByGroup, reference: Side, context: RatioContext
) -> list[Ratio]:
    """Measure each group that is too small to judge against the reference.

    A free-text column makes thousands of such groups, with a few distinct counts between them. So
    each distinct set of counts is measured once.
    """
    measured: dict[Evidence, Ratio] = {}
    ratios, reasons = [], (RatioCause.TINY_GROUP.notice(),)
    for group in context.health.tiny:
        if (counts := evidence[group]) not in measured:
            side = _side(metric, group, evidence)
            measured[counts] = measure_ratio(metric, basis, side, reference, context)
        ratios.append(replace(measured[counts], groups=(group, reference.group), reasons=reasons))
    return ratios


def _judge_together(
    metric: str, basis: Basis, together: Side, judged: Sequence[Side], context: RatioContext
) -> list[Ratio]:
    """Compare the tiny groups, taken as one, with the lowest and the highest judged group.

    Only a pair that rules out a pass is returned: one that fails, or one whose ratio is outside
    the band and detectably different from 1. To require a pass of so few people would leave a fair
    classifier inconclusive whenever its table has a few rare groups.
    """
    if together.evidence.rows(metric) < TINY:
        return []
    by_rate = _sorted_by_rate(metric, judged)
    extremes = {side.group: side for side in by_rate[:1] + by_rate[-1:]}
    context = replace(context, extra_groups=1)
    objections = []
    for other in extremes.values():
        ratio = measure_ratio(metric, basis, together, other, context)
        if ratio.verdict == "fail":
            objections.append(ratio)
        elif not in_band(ratio.value) and (ratio.high < 1 or ratio.low > 1):
            objections.append(replace(ratio, reasons=(RatioCause.TINY_GROUPS_DIFFER.notice(),)))
    return objections


def _shortlist(metric: str, sides: Sequence[Side], comparisons: float) -> list[tuple[Side, Side]]:
    """Return the pairs of these groups that could decide a verdict, each with its lower rate first.

    Drawing intervals for all 19,900 pairs of 200 groups would take minutes. So the pairs are first
    ranked from each group's own interval, by Zou and Donner's MOVER on the log scale.
    """
    by_rate = _sorted_by_rate(metric, sides)
    if len(by_rate) < 2:
        return []
    intervals = [
        (*central_interval(side.draws, comparisons, ratio=True), np.median(side.draws))
        for side in by_rate
    ]
    low, high, centre = np.log(intervals).T
    log_ratio = centre[:, None] - centre
    lower_ends = log_ratio - np.hypot((centre - low)[:, None], high - centre)
    upper_ends = log_ratio + np.hypot((high - centre)[:, None], centre - low)
    # A rate with too few rows cannot fail, so its pairs must not crowd out those that can.
    has_few_rows = np.array([side.evidence.rows(metric) < TINY for side in by_rate])
    upper_ends[has_few_rows] = upper_ends[:, has_few_rows] = np.inf
    first, second = np.triu_indices(len(by_rate), 1)
    chosen = {(0, len(by_rate) - 1)}
    for ends in (lower_ends, upper_ends):
        either_way = np.minimum(ends, ends.T)[first, second]
        lowest = np.argsort(either_way, kind="stable")[:_SHORTLIST_SIZE]
        chosen.update(zip(first[lowest].tolist(), second[lowest].tolist(), strict=True))
    return [(by_rate[lower], by_rate[higher]) for lower, higher in sorted(chosen)]
