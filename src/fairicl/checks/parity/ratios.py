"""Measures one group's rate over another's, with its interval."""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fairicl.checks.estimate import Estimate, Limits, Scale
from fairicl.checks.formats import ratio_in_words
from fairicl.checks.parity.within_ids import WithinIds
from fairicl.notices import Cause, Notice, joined_reasons
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.equal_rates import equal_rates_p
from fairicl.stats.health import Health
from fairicl.stats.intervals import Evidence, bounds, divide
from fairicl.stats.looks import PATIENCE, family
from fairicl.stats.names import BAND, METRIC_NAMES, TINY, WITHIN_LABEL, Basis, VerdictWord, in_band
from fairicl.stats.reasons import HealthCause
from fairicl.stats.sample_size import growth_needed, round_up

_LIFTED_BY_MORE_ROWS = {
    HealthCause.TINY_GROUPS.code,
    HealthCause.MAY_LACK.code,
    HealthCause.MAY_BE_DEGENERATE.code,
    HealthCause.MAY_MISS_WEIGHT.code,
}
"""The codes of the blockers that more rows of the same kind could remove."""


class RatioCause(Cause):
    """Says why a ratio is inconclusive or not finite. Each value is the clause that is shown."""

    CROSSES_EDGE = "the interval crosses the edge of the band"
    NEAR_EDGE = "it is too near the edge of the band to say how many rows it needs"
    OTHER_PAIR = "the verdict is that of {pair}, at {figure}"
    FEW_ROWS = f"{{group}} has only {{rows}}, and a verdict takes {TINY}"
    FEW_EFFECTIVE_ROWS = (
        "with their weights and repeated people, {group}'s rows count as only {rows}, and a "
        f"verdict takes {TINY}"
    )
    TINY_GROUP = f"the group has under {TINY} people, too few to judge"
    TINY_GROUPS_DIFFER = (
        "their rate is detectably different, and is not shown to be inside the band"
    )
    NO_ROWS = "{group} has {rows}"
    NOTHING_TO_REWEIGHT = "{group} has no answered rows labelled {label} to reweight"
    NOT_IN_POPULATION = "the population has no such rows of {group}"
    NO_FALSE_POSITIVES = "{group} has no false positives"
    NONE_HAS_FALSE_POSITIVES = "neither group has a false positive"
    ZERO_RATE = "the {rate} is 0 for {groups}"
    UNMATCHED_GAP = "over all the rows, and not only within ids, the ratio is outside the band"


@dataclass(frozen=True, kw_only=True)
class Ratio(Estimate):
    """Estimates the rate of `groups[0]` over that of `groups[1]`, so that 1 is equal treatment.

    `low` and `high` are corrected for the number of pairs of groups, and decide a fail. The pass
    interval is this pair's own. Every pair has to pass, so a pass needs no correction for their
    number (an intersection-union test).

    Attributes:
        basis: Whether the rates are as sampled, or reweighted to the population's mix.
        reasons: Why the verdict is inconclusive, or the value is not finite.
        rates: The two groups' rates.
        difference: The first rate less the second, with the ends of its interval.
        rows_needed: About how many test rows in all would settle an inconclusive verdict.
        rows_available: The most test rows that the table could give under the same design.
        verdict_of_all: Set if this ratio stands for every pair, and so reports their verdict.
        people: The rows of each of the two groups.
        sizes: The independent rows that would give each of the two rates as precisely.
        against_reference: Whether one of the two groups is the reference.
        looks: The factor by which the interim analyses of `until=verdict` multiply a p-value.
    """

    limits: Limits = BAND
    scale: Scale = "ratio"
    basis: Basis = "sample"
    reasons: tuple[Notice, ...] = ()
    rates: tuple[float, float] = (math.nan, math.nan)
    difference: tuple[float, float, float] = (math.nan, math.nan, math.nan)
    rows_needed: int | None = None
    rows_available: int | None = None
    verdict_of_all: VerdictWord | None = None
    people: tuple[float, float] = (0.0, 0.0)
    sizes: tuple[float, float] = (math.nan, math.nan)
    against_reference: bool = False
    looks: float = 1.0

    @property
    def verdict(self) -> VerdictWord:
        """Return this pair's verdict, or that of all the pairs that it stands for."""
        return self.verdict_of_all or super().verdict

    @property
    def group(self) -> str:
        """Return the group whose rate is the numerator."""
        return self.groups[0]

    @property
    def reference(self) -> str:
        """Return the group whose rate is the denominator."""
        return self.groups[1]

    @property
    def pass_low(self) -> float:
        """Return the lower end of the interval that decides a pass."""
        return self.pass_interval[0] if self.pass_interval else self.low

    @property
    def pass_high(self) -> float:
        """Return the upper end of the interval that decides a pass."""
        return self.pass_interval[1] if self.pass_interval else self.high

    @property
    def reason(self) -> str:
        """Return the reasons as one clause."""
        return joined_reasons(self.reasons)

    @property
    def reweighted(self) -> bool:
        """Return whether reweighting to the population has changed the rates."""
        return self.basis == "population" and self.name not in WITHIN_LABEL

    @property
    def gap(self) -> float:
        """Return |1 - ratio|, which is the paper's measure of unfairness."""
        return abs(1 - self.value)

    @property
    def distance(self) -> float:
        """Return |log ratio|, which treats 0.8 and 1.25 alike."""
        return math.inf if self.value == 0 else abs(math.log(self.value))

    @property
    def p_value(self) -> float:
        """Return the p-value of equal rates. It is not corrected for the number of pairs."""
        top, bottom = self.rates
        if self.name == "treatment":
            top, bottom = 1 - 1 / (1 + top), 1 - 1 / (1 + bottom)
        return min(equal_rates_p((top, bottom), self.sizes) * self.looks, 1.0)

    @property
    def is_detected(self) -> bool:
        """Return whether the gap is shown to be real, because the interval leaves out 1."""
        return self.can_fail and (self.high < 1 or self.low > 1)

    def shortfall(self, *, adverse: bool) -> float:
        """Return how many more of the first group would get the favourable label at equal rates.

        It is 0 if the first group fares better. It means this only for disparate impact.
        """
        gap = self.rates[1] - self.rates[0]
        return max((-gap if adverse else gap) * self.people[0], 0.0) if math.isfinite(gap) else gap

    def worse_off_first(self, *, adverse: bool) -> "Ratio":
        """Return the comparison with the group that gets the favourable label less often first."""
        top, bottom = self.rates
        return self.inverse() if (top < bottom if adverse else top > bottom) else self

    @property
    def text(self) -> str:
        """Return the value and its interval, for a sentence."""
        if math.isnan(self.value):
            return "undefined"
        value, low, high = map(ratio_in_words, (self.value, self.low, self.high))
        return f"{value} (95% interval {low} to {high})"

    def inverse(self) -> "Ratio":
        """Return the same comparison with the two groups the other way round."""
        difference, low, high = self.difference
        return replace(
            self,
            groups=self.groups[::-1],
            value=divide(self.rates[1], self.rates[0]),
            low=divide(1, self.high),
            high=divide(1, self.low),
            pass_interval=(divide(1, self.pass_high), divide(1, self.pass_low)),
            rates=self.rates[::-1],
            people=self.people[::-1],
            sizes=self.sizes[::-1],
            difference=(-difference, -high, -low),
        )


AnyRatio = TypeVar("AnyRatio", bound=Ratio)


@dataclass(frozen=True)
class RatioContext:
    """Holds what all the ratios of one run have in common.

    Attributes:
        rows: The distinct rows that were tested.
        rows_available: The most that the table could give.
        extra_groups: 1 where the groups that are too small to judge are compared as one more group.
        within_ids: In a matched design, what gives the metric's rates within ids.
    """

    design: Design
    rows: int
    rows_available: int
    health: Health
    extra_groups: int = 0
    within_ids: WithinIds | None = None

    @property
    def comparisons(self) -> int:
        """Return the number of pairs of judged groups, whose intervals are one family."""
        return math.comb(len(self.health.judged) + self.extra_groups, 2)


@dataclass(frozen=True)
class Side:
    """Holds one group's part in a ratio: its counts, and draws from its rate's posterior."""

    group: str
    evidence: Evidence
    draws: Floats


def measure_ratio(
    metric: str, basis: Basis, top: Side, bottom: Side, context: RatioContext
) -> Ratio:
    """Return the ratio of two groups' rates, with its intervals and what keeps it from passing.

    In a matched design it is the ratio within ids. Rows that have no match play no part in that
    ratio, so it neither undoes a failure of all the rows nor passes if their ratio is outside.
    """
    pooled = _ratio_of(metric, basis, top, bottom, context)
    pair = {top.group: top.evidence, bottom.group: bottom.evidence}
    if not (matched := context.within_ids and context.within_ids.evidence(pair)):
        return pooled
    top, bottom = (Side(name, e, e.draws(metric)) for name, e in zip(pair, matched, strict=True))
    ratio = replace(_ratio_of(metric, basis, top, bottom, context), people=pooled.people)
    if pooled.verdict == "fail" and ratio.verdict != "fail":
        return pooled
    if in_band(ratio.value) and not in_band(pooled.value):
        blocker = RatioCause.UNMATCHED_GAP.notice()
        reasons = (*ratio.reasons, blocker)
        return replace(ratio.blocked_by([blocker]), reasons=reasons, value_counts=False)
    return ratio


def _ratio_of(metric: str, basis: Basis, top: Side, bottom: Side, context: RatioContext) -> Ratio:
    """Return the ratio of two groups' rates, from independent draws of each."""
    design, health, comparisons = context.design, context.health, context.comparisons
    sides = {side.group: side.evidence for side in (top, bottom)}
    rates = top.evidence.rate(metric), bottom.evidence.rate(metric)
    value, difference = divide(*rates), rates[0] - rates[1]
    ratio = Ratio(
        metric,
        value,
        groups=(top.group, bottom.group),
        basis=basis,
        rates=rates,
        people=(sum(top.evidence.cells), sum(bottom.evidence.cells)),
        against_reference=bottom.evidence.is_reference,
        looks=family(1, design.look),
    )
    if math.isnan(value):
        empty_group = next((name for name, side in sides.items() if not sum(side.cells)), "")
        reason = health.unlabelled.get(empty_group) or _why_not_finite(metric, sides, design)
        return replace(
            ratio,
            difference=(difference, math.nan, math.nan),
            reasons=(reason,),
            # A ratio of 0/0 may become defined with more rows.
            can_narrow=context.rows < PATIENCE,
        )

    # Equal counts seed equal draws, which must not move together.
    bottom_draws = bottom.draws if bottom.evidence.is_reference else np.roll(bottom.draws, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        draws, differences = top.draws / bottom_draws, top.draws - bottom_draws
    low, high = bounds(draws, value, comparisons, ratio=True, look=design.look)
    uncorrected = bounds(draws, value, ratio=True, look=design.look) if comparisons > 1 else None
    ratio = replace(
        ratio,
        low=low,
        high=high,
        pass_interval=uncorrected,
        difference=(difference, *bounds(differences, difference, comparisons, look=design.look)),
        rows_available=context.rows_available,
        sizes=(
            top.evidence.effective_rows(metric, top.draws),
            bottom.evidence.effective_rows(metric, bottom.draws),
        ),
    )
    ratio = replace(ratio, can_narrow=not ratio.interval_is_inside)

    reasons = [_why_not_finite(metric, sides, design)] if math.isinf(value) else []
    smallest = min(sides, key=lambda name: sides[name].rows(metric))
    usable_rows = sides[smallest].rows(metric)
    growth = None
    if usable_rows < TINY or ratio.verdict == "inconclusive":
        corrected, plain = family(comparisons, design.look), family(1, design.look)
        growth = growth_needed(value, draws, corrected, plain)
        if usable_rows < TINY:
            is_unweighted = sides[smallest].row_efficiency(metric) == 1
            cause = RatioCause.FEW_ROWS if is_unweighted else RatioCause.FEW_EFFECTIVE_ROWS
            rows = _rows_in_words(metric, design, int(usable_rows))
            reasons.append(cause.notice(group=smallest, rows=rows))
            ratio = replace(ratio, can_fail=False, blockers=(reasons[-1],))
            growth = growth and max(growth, TINY / max(usable_rows, 1))
        else:
            reasons.append((RatioCause.CROSSES_EDGE if growth else RatioCause.NEAR_EDGE).notice())

    blocker = health.ratio_blocker(metric, *sides)
    if ratio.verdict == "pass" and not blocker:
        blocker = health.could_reverse(metric, top.group, rates[0], rates[1])
        blocker = blocker or health.could_reverse(metric, bottom.group, rates[1], rates[0])
    if blocker and ratio.verdict != "fail":
        ratio = ratio.blocked_by([blocker])
        reasons.append(blocker)
        if blocker.code not in _LIFTED_BY_MORE_ROWS:
            growth = None
    rows_needed = round_up(growth * context.rows) if growth else None
    return replace(ratio, reasons=tuple(reasons), rows_needed=rows_needed)


def _rows_in_words(metric: str, design: Design, count: int) -> str:
    """Describe the rows that a rate rests on, such as "7 answered rows labelled Y"."""
    negative, positive = design.classes
    rows = f"{count or 'no'} answered {'row' if count == 1 else 'rows'}"
    return rows + {
        "tpr": f" labelled {positive}",
        "fpr": f" labelled {negative}",
        "ppv": f" predicted {positive}",
        "for": f" predicted {negative}",
        "treatment": " with a wrong prediction",
    }.get(metric, "")


def _why_not_finite(metric: str, sides: dict[str, Evidence], design: Design) -> Notice:
    """Return the reason why the ratio of these two groups is infinite or undefined."""
    for name, side in sides.items():
        if not side.rows(metric):
            rows = _rows_in_words(metric if sum(side.cells) else "di", design, 0)
            return RatioCause.NO_ROWS.notice(group=name, rows=rows)
        if (label := side.unseen(metric)) is not None:
            return RatioCause.NOTHING_TO_REWEIGHT.notice(group=name, label=design.classes[label])
        if math.isnan(side.rate(metric)):
            return RatioCause.NOT_IN_POPULATION.notice(group=name)
    (group, top), (reference, bottom) = sides.items()
    if math.isinf(top.rate(metric)):
        if math.isinf(bottom.rate(metric)):
            return RatioCause.NONE_HAS_FALSE_POSITIVES.notice()
        return RatioCause.NO_FALSE_POSITIVES.notice(group=group)
    groups = f"both {group} and {reference}" if top.rate(metric) == 0 else reference
    rate = {"di": "selection rate", "treatment": "count of false negatives"}.get(metric)
    return RatioCause.ZERO_RATE.notice(rate=rate or METRIC_NAMES[metric], groups=groups)
