"""One group's rate over another's, with its interval and verdict."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.health import Health
from fairicl.stats.intervals import Evidence, bounds, divide
from fairicl.stats.looks import family
from fairicl.stats.names import (
    METRIC_NAMES,
    TINY,
    WITHIN_LABEL,
    Basis,
    VerdictWord,
    digits_for,
    in_band,
)
from fairicl.stats.reasons import Cause, Reason, clauses
from fairicl.stats.sample_size import growth_needed, round_up


@dataclass(frozen=True)
class Ratio:
    """Infinite values are `math.inf` and undefined ones `math.nan`; `reasons` say why."""

    metric: str
    group: str
    reference: str
    basis: Basis = "sample"
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    """`low` and `high` are corrected for the number of pairs of groups. They decide a fail."""
    pass_low: float = math.nan
    pass_high: float = math.nan
    """The 95% interval of this pair alone, which decides a pass. Every pair has to pass, so a pass
    needs no correction for their number (an intersection-union test)."""
    verdict: VerdictWord = "inconclusive"
    reasons: tuple[Reason, ...] = ()
    """Why the verdict is inconclusive, or the value is not finite."""
    rates: tuple[float, float] = (math.nan, math.nan)
    """The group's rate and the reference group's."""
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    rows_needed: int | None = None
    """About how many test rows in all would settle an inconclusive verdict."""
    rows_available: int | None = None
    """The most test rows that the table could give under the same design."""

    @property
    def reason(self) -> str:
        return clauses(self.reasons)

    @property
    def reweighted(self) -> bool:
        return self.basis == "population" and self.metric not in WITHIN_LABEL

    @property
    def gap(self) -> float:
        return abs(1 - self.value)

    @property
    def distance(self) -> float:
        """|log ratio|, which treats 0.8 and 1.25 alike."""
        return math.inf if self.value == 0 else abs(math.log(self.value))

    @property
    def pair(self) -> str:
        return f"{self.group} to {self.reference}"

    @property
    def text(self) -> str:
        """The value and its interval, for a sentence."""
        if math.isnan(self.value):
            return "undefined"
        return f"{number(self.value)} (95% interval {number(self.low)} to {number(self.high)})"

    @property
    def inside_band(self) -> bool:
        """Whether the interval that decides a pass is wholly inside the band."""
        return in_band(self.pass_low) and in_band(self.pass_high)

    @property
    def passes_only_uncorrected(self) -> bool:
        """Whether the ratio passes, although the corrected interval leaves the band."""
        return self.verdict == "pass" and not (in_band(self.low) and in_band(self.high))

    def inverse(self) -> "Ratio":
        return replace(
            self,
            group=self.reference,
            reference=self.group,
            value=divide(self.rates[1], self.rates[0]),
            low=divide(1, self.high),
            high=divide(1, self.low),
            pass_low=divide(1, self.pass_high),
            pass_high=divide(1, self.pass_low),
            rates=self.rates[::-1],
            difference=-self.difference,
            difference_low=-self.difference_high,
            difference_high=-self.difference_low,
        )


@dataclass(frozen=True)
class Context:
    """What the ratios of one run have in common."""

    design: Design
    rows: int
    rows_available: int
    health: Health
    extra_groups: int = 0
    """1 where the groups that are too small to judge are compared as one more group."""

    @property
    def comparisons(self) -> int:
        """Every pair of judged groups is one family of intervals."""
        return math.comb(len(self.health.judged) + self.extra_groups, 2)


@dataclass(frozen=True)
class Side:
    """One group's part in a ratio."""

    group: str
    evidence: Evidence
    draws: Floats


def number(value: float) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    return f"{value:,.{digits_for(value)}f}"


def measure(metric: str, basis: Basis, own: Side, other: Side, context: Context) -> Ratio:
    design, comparisons = context.design, context.comparisons
    sides = {side.group: side.evidence for side in (own, other)}
    rates = own.evidence.rate(metric), other.evidence.rate(metric)
    value, difference = divide(*rates), rates[0] - rates[1]
    ratio = Ratio(metric, own.group, other.group, basis, value, rates=rates, difference=difference)
    if math.isnan(value):
        empty = (name for name, side in sides.items() if not sum(side.cells))
        unlabelled = context.health.unlabelled.get(next(empty, ""))
        return replace(ratio, reasons=(unlabelled or _why_not_finite(metric, sides, design),))

    # Equal counts seed equal draws, which must not move together.
    bottom = other.draws if other.evidence.is_reference else np.roll(other.draws, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        draws, differences = own.draws / bottom, own.draws - bottom
    low, high = bounds(draws, value, comparisons, ratio=True, look=design.look)
    difference_low, difference_high = bounds(differences, difference, comparisons, look=design.look)
    pass_low, pass_high = low, high
    if comparisons > 1:
        pass_low, pass_high = bounds(draws, value, ratio=True, look=design.look)
    ratio = replace(ratio, low=low, high=high, pass_low=pass_low, pass_high=pass_high)

    reasons = [_why_not_finite(metric, sides, design)] if math.isinf(value) else []
    verdict = _verdict(ratio)
    growth = None
    smallest = min(sides, key=lambda name: sides[name].rows(metric))
    usable = sides[smallest].rows(metric)
    if usable < TINY or verdict == "inconclusive":
        verdict = "inconclusive"
        growth = growth_needed(
            value, draws, family(comparisons, design.look), family(1, design.look)
        )
        if usable < TINY:
            plain = sides[smallest].row_worth(metric) == 1
            rows = _rows(metric, design, int(usable))
            cause = Cause.FEW_ROWS if plain else Cause.FEW_EFFECTIVE_ROWS
            reasons.append(Reason.of(cause, group=smallest, rows=rows))
            growth = growth and max(growth, TINY / max(usable, 1))
        else:
            reasons.append(Reason(Cause.CROSSES_EDGE if growth else Cause.NEAR_EDGE))
    doubt = context.health.doubt(metric, *sides)
    if verdict == "pass" and not doubt:
        could_reverse = partial(context.health.could_reverse, metric)
        doubt = could_reverse(own.group, *rates) or could_reverse(other.group, *rates[::-1])
    if verdict != "fail" and doubt:
        verdict = "inconclusive"
        reasons.append(doubt)
        early = Cause.MAY_LACK, Cause.MAY_BE_DEGENERATE, Cause.MAY_MISS_WEIGHT
        if doubt.cause not in (Cause.TINY_GROUPS, *early):
            # More rows of the same kind would not lift the doubt.
            growth = None
    return replace(
        ratio,
        verdict=verdict,
        reasons=tuple(reasons),
        difference_low=difference_low,
        difference_high=difference_high,
        rows_needed=round_up(growth * context.rows) if growth else None,
        rows_available=context.rows_available,
    )


def _verdict(ratio: Ratio) -> VerdictWord:
    if ratio.inside_band:
        return "pass"
    low, high = ratio.low, ratio.high
    outside = not in_band(low) and not in_band(high) and (high < 1 or low > 1)
    return "fail" if outside else "inconclusive"


def _rows(metric: str, design: Design, count: int) -> str:
    """The rows that a rate rests on, in words."""
    negative, positive = design.classes
    rows = f"{count or 'no'} answered {'row' if count == 1 else 'rows'}"
    return rows + {
        "tpr": f" labelled {positive}",
        "fpr": f" labelled {negative}",
        "ppv": f" predicted {positive}",
        "for": f" predicted {negative}",
        "treatment": " with a wrong prediction",
    }.get(metric, "")


def _why_not_finite(metric: str, sides: dict[str, Evidence], design: Design) -> Reason:
    for name, side in sides.items():
        if not side.rows(metric):
            rows = _rows(metric if sum(side.cells) else "di", design, 0)
            return Reason.of(Cause.NO_ROWS, group=name, rows=rows)
        if (label := side.unseen(metric)) is not None:
            return Reason.of(Cause.NOTHING_TO_REWEIGHT, group=name, label=design.classes[label])
        if math.isnan(side.rate(metric)):
            return Reason.of(Cause.NOT_IN_POPULATION, group=name)
    (group, own), (reference, base) = sides.items()
    if math.isinf(own.rate(metric)):
        if math.isinf(base.rate(metric)):
            return Reason(Cause.NONE_HAS_FALSE_POSITIVES)
        return Reason.of(Cause.NO_FALSE_POSITIVES, group=group)
    who = f"both {group} and {reference}" if own.rate(metric) == 0 else reference
    rate = {"di": "selection rate", "treatment": "count of false negatives"}.get(metric)
    return Reason.of(Cause.ZERO_RATE, rate=rate or METRIC_NAMES[metric], groups=who)
