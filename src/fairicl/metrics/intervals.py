"""A group's rates, and intervals for their ratios from seeded draws of Jeffreys posteriors."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from fairicl.metrics.counts import Floats
from fairicl.metrics.names import ALPHA, RATIO_METRICS, WITHIN_LABEL

DRAWS = 4000
ZERO_STRETCH = 3.689 / 2.512
"""After no events in n rows, Jeffreys' upper limit is 2.512 / n, and its coverage dips to 88% just
above that. This stretches a zero count's draws so that the limit is the exact one, 3.689 / n."""

Amount = TypeVar("Amount", float, Floats)


def parts(metric: str, tp: Amount, fp: Amount, tn: Amount, fn: Amount) -> tuple[Amount, Amount]:
    """The rows that count toward a rate, and the rest of the rows that it looks at."""
    match metric:
        case "di":
            return tp + fp, tn + fn
        case "tpr":
            return tp, fn
        case "fpr":
            return fp, tn
        case "ppv":
            return tp, fp
        case "for":
            return fn, tn
        case "accuracy":
            return tp + tn, fp + fn
        case _:
            return fn, fp


def fraction(metric: str, hits: Amount, rest: Amount) -> tuple[Amount, Amount]:
    """A rate's numerator and denominator. Treatment is odds; the others are shares."""
    return hits, rest if metric == "treatment" else hits + rest


def mixed_rate(metric: str, tpr: Floats, fpr: Floats, share: float | Floats) -> Floats:
    """The rate in a group where `share` of the rows are truly positive."""
    cells = share * tpr, (1 - share) * fpr, (1 - share) * (1 - fpr), share * (1 - tpr)
    top, bottom = fraction(metric, *parts(metric, *cells))
    with np.errstate(divide="ignore", invalid="ignore"):
        return top / bottom


def divide(top: float, bottom: float) -> float:
    """x/0 is infinite and 0/0 undefined."""
    if bottom == 0:
        return math.inf if top > 0 else math.nan
    return top / bottom


def draw_count(comparisons: int) -> int:
    """More groups put the interval's ends further into the tails, which takes more draws."""
    return DRAWS * min(comparisons, 10)


@dataclass(frozen=True)
class Evidence:
    """One group's answered rows, and how they were sampled."""

    tp: int
    fp: int
    tn: int
    fn: int
    balanced: bool = False
    population: tuple[int, int] | None = None
    """Reweight to this many negative and positive rows."""
    worth: tuple[float, float] = (1.0, 1.0)
    """What one negative and one positive row count for: less than 1 where rows repeat."""
    is_reference: bool = False
    size: int = DRAWS

    @property
    def cells(self) -> tuple[int, int]:
        return self.fp + self.tn, self.tp + self.fn

    def unseen(self, metric: str) -> int | None:
        """The label that reweighting needs and no answered row has, if any."""
        if self.population is None or metric in WITHIN_LABEL:
            return None
        return next((at for at in (0, 1) if self.population[at] and not self.cells[at]), None)

    def rows(self, metric: str) -> int:
        """How many answered rows the rate rests on."""
        return int(sum(parts(metric, self.tp, self.fp, self.tn, self.fn)))

    def row_worth(self, metric: str) -> float:
        return {"fpr": self.worth[0], "tpr": self.worth[1]}.get(metric, min(self.worth))

    def rate(self, metric: str) -> float:
        if self.unseen(metric) is not None:
            return math.nan
        negative = positive = 1.0
        if self.population is not None and metric not in WITHIN_LABEL:
            negative, positive = (self.population[at] / max(self.cells[at], 1) for at in (0, 1))
        cells = self.tp * positive, self.fp * negative, self.tn * negative, self.fn * positive
        return divide(*fraction(metric, *parts(metric, *cells)))

    def draws(self, metric: str) -> Floats:
        """Values of the rate that the rows leave plausible."""
        if metric in WITHIN_LABEL:
            return self._tpr if metric == "tpr" else self._fpr
        if self.population is None and not (self.balanced and all(self.cells)):
            # In a natural sample every rate is one binomial, the label mix's variation included.
            # A balanced set with an empty cell has no mix to hold fixed.
            return self._binomial(metric)
        return mixed_rate(metric, self._tpr, self._fpr, self._share)

    @cached_property
    def _tpr(self) -> Floats:
        return self._binomial("tpr")

    @cached_property
    def _fpr(self) -> Floats:
        return self._binomial("fpr")

    @cached_property
    def _share(self) -> float | Floats:
        if self.population is None:
            return divide(self.cells[1], sum(self.cells))
        # The whole table is a sample of people too, and a small table's mix is uncertain.
        negatives, positives = self.population
        hits, rest = jeffreys(positives, negatives, self.size, int(self.is_reference), 99)
        return hits / (hits + rest)

    def _binomial(self, metric: str) -> Floats:
        hits, rest = parts(metric, self.tp, self.fp, self.tn, self.fn)
        worth = self.row_worth(metric)
        stream = int(self.is_reference), RATIO_METRICS.index(metric)
        top, bottom = fraction(metric, *jeffreys(hits * worth, rest * worth, self.size, *stream))
        return top / bottom


def jeffreys(hits: float, rest: float, size: int, *stream: int) -> tuple[Floats, Floats]:
    """Draws of (a, b) such that a / (a + b) follows a proportion's Jeffreys posterior.

    The counts seed them, so the same rows give the same interval in any order, under any names.
    `stream` keeps two quantities independent when their counts happen to be equal.
    """
    rng = np.random.default_rng([round(hits), round(rest), *stream])
    top, other = (rng.gamma(n + 0.5, 1 if n else ZERO_STRETCH, size) for n in (hits, rest))
    return top, other


def middle(draws: Floats, comparisons: int = 1) -> tuple[float, float]:
    """The middle 95% of the draws, widened for several comparisons (Bonferroni)."""
    tail = max(round((len(draws) + 1) * ALPHA / 2 / comparisons), 1)
    ordered = np.sort(draws)
    return float(ordered[tail - 1]), float(ordered[-tail])


def bounds(draws: Floats, value: float, comparisons: int = 1) -> tuple[float, float]:
    """The interval for an estimate. It holds the estimate, so zero counts reach 0 or infinity."""
    if math.isnan(value):
        return math.nan, math.nan
    low, high = middle(draws, comparisons)
    return min(low, value), max(high, value)
