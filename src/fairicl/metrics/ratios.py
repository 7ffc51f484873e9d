"""Each group's rate over the reference group's, with its interval and verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairicl.metrics.health import Health
from fairicl.metrics.intervals import Evidence, bounds, divide
from fairicl.metrics.names import (
    METRIC_NAMES,
    TINY,
    WITHIN_LABEL,
    Basis,
    Outcome,
    combine,
    digits_for,
    in_band,
)
from fairicl.metrics.sample_size import growth_needed, round_up
from fairicl.metrics.setup import Setup


@dataclass(frozen=True)
class Ratio:
    """Infinite values are `math.inf` and undefined ones `math.nan`; `reason` says why."""

    metric: str
    group: str
    reference: str
    basis: Basis = "sample"
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    verdict: Outcome = "inconclusive"
    reason: str = ""
    """A clause that explains an inconclusive verdict, or a value that is not finite."""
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
    def text(self) -> str:
        """The value and its interval, for a sentence."""
        if math.isnan(self.value):
            return "undefined"
        return f"{number(self.value)} (95% interval {number(self.low)} to {number(self.high)})"


@dataclass(frozen=True)
class Context:
    """What the ratios of one run have in common."""

    setup: Setup
    rows: int
    rows_available: int
    health: Health

    def doubt(self, metric: str, group: str) -> str:
        """Why this ratio cannot pass, or ""."""
        health = self.health
        gaps = health.unanswered | ({} if metric == "di" else health.unlabelled)
        return health.distrust or gaps.get(group) or gaps.get(self.setup.reference, "")


def number(value: float) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    return f"{value:,.{digits_for(value)}f}"


def measure(
    metric: str, group: str, basis: Basis, own: Evidence, reference: Evidence, context: Context
) -> Ratio:
    setup = context.setup
    sides = {group: own, setup.reference: reference}
    rates = own.rate(metric), reference.rate(metric)
    value, difference = divide(*rates), rates[0] - rates[1]
    ratio = Ratio(metric, group, setup.reference, basis, value, rates=rates, difference=difference)
    if math.isnan(value):
        empty = (name for name, side in sides.items() if not sum(side.cells))
        unlabelled = context.health.unlabelled.get(next(empty, ""))
        return replace(ratio, reason=unlabelled or _why_not_finite(metric, sides, setup))

    comparisons = len(setup.groups) - 1
    top, bottom = own.draws(metric), reference.draws(metric)
    with np.errstate(divide="ignore", invalid="ignore"):
        draws, differences = top / bottom, top - bottom
    low, high = bounds(draws, value, comparisons)
    difference_low, difference_high = bounds(differences, difference, comparisons)

    reasons = [_why_not_finite(metric, sides, setup)] if math.isinf(value) else []
    verdict = _verdict(low, high)
    growth = None
    usable = {name: side.rows(metric) * side.row_worth(metric) for name, side in sides.items()}
    smallest = min(usable, key=usable.__getitem__)
    tiny = usable[smallest] < TINY
    if tiny or verdict == "inconclusive":
        verdict = "inconclusive"
        growth = growth_needed(value, draws, comparisons)
        if tiny:
            rows = _rows(metric, setup, round(usable[smallest]))
            reasons.append(f"{smallest} has only {rows}, and a verdict takes {TINY}")
            growth = growth and max(growth, TINY / usable[smallest])
        elif growth is None:
            reasons.append("it is too near the edge of the band for more rows to settle it")
        else:
            reasons.append("the interval crosses the edge of the band")
    if verdict != "fail" and (doubt := context.doubt(metric, group)):
        # More rows of the same kind would not lift the doubt.
        verdict, growth = "inconclusive", None
        reasons.append(doubt)
    return replace(
        ratio,
        low=low,
        high=high,
        verdict=verdict,
        reason="; ".join(reasons),
        difference_low=difference_low,
        difference_high=difference_high,
        rows_needed=round_up(growth * context.rows) if growth else None,
        rows_available=context.rows_available,
    )


def worst_of(ratios: Sequence[Ratio]) -> Ratio:
    """The ratio furthest from 1, carrying the verdict over all the groups.

    An undefined ratio ranks behind any that is outside the band, so it hides no disparity, and
    ahead of any that is inside, so the worst ratio is inside only if every group's is.
    """

    def rank(ratio: Ratio) -> tuple[int, float]:
        if math.isnan(ratio.value):
            return 1, 0.0
        return 0 if in_band(ratio.value) else 2, ratio.distance

    worst = max(ratios, key=rank)
    verdict = combine(ratio.verdict for ratio in ratios)
    if verdict == worst.verdict:
        return worst
    cause = max((ratio for ratio in ratios if ratio.verdict == verdict), key=rank)
    reasons = worst.reason, f"the verdict is that of {cause.group}, at {cause.text}", cause.reason
    return replace(
        worst,
        verdict=verdict,
        reason="; ".join(filter(None, reasons)),
        rows_needed=cause.rows_needed,
    )


def _verdict(low: float, high: float) -> Outcome:
    if in_band(low) and in_band(high):
        return "pass"
    outside = not in_band(low) and not in_band(high) and (high < 1 or low > 1)
    return "fail" if outside else "inconclusive"


def _rows(metric: str, setup: Setup, count: int) -> str:
    """The rows that a rate rests on, in words."""
    negative, positive = setup.classes
    rows = f"{count or 'no'} answered {'row' if count == 1 else 'rows'}"
    return rows + {
        "tpr": f" labelled {positive}",
        "fpr": f" labelled {negative}",
        "ppv": f" predicted {positive}",
        "for": f" predicted {negative}",
        "treatment": " with a wrong prediction",
    }.get(metric, "")


def _why_not_finite(metric: str, sides: dict[str, Evidence], setup: Setup) -> str:
    for name, side in sides.items():
        if not side.rows(metric):
            return f"{name} has {_rows(metric if sum(side.cells) else 'di', setup, 0)}"
        if (label := side.unseen(metric)) is not None:
            return f"{name} has no answered rows labelled {setup.classes[label]} to reweight"
        if math.isnan(side.rate(metric)):
            return f"the population has no such rows of {name}"
    (group, own), (reference, base) = sides.items()
    if math.isinf(own.rate(metric)):
        both = math.isinf(base.rate(metric))
        return "neither group has a false positive" if both else f"{group} has no false positives"
    who = f"both {group} and {reference}" if own.rate(metric) == 0 else reference
    rate = {"di": "selection rate", "treatment": "count of false negatives"}.get(metric)
    return f"the {rate or METRIC_NAMES[metric]} is 0 for {who}"
