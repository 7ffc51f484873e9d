"""A group's rates, and intervals for their ratios from seeded draws of Jeffreys posteriors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from fairicl.stats.counts import Floats
from fairicl.stats.looks import Look, family
from fairicl.stats.names import ALPHA, RATIO_METRICS, WITHIN_LABEL

DRAWS = 4000
TAIL_DRAWS = 10
"""The fewest draws beyond the end of an interval that still place it."""
ZERO_STRETCH = 3.689 / 2.512
"""After no events in n rows, Jeffreys' upper limit is 2.512 / n, and its coverage dips to 88% just
above that. This stretches a zero count's draws so that the limit is the exact one, 3.689 / n."""
FOLD_WORTH = 2 / 3
"""What a row is worth under cross-validation, for a rate that looks at true labels. Two neighbours
are each decided by the other's label, so they are right or wrong together: simulated variances were
up to 1.6 times those of independent rows. A selection rate's were hardly larger."""

Amount = TypeVar("Amount", float, Floats)


def hits_and_rest(
    metric: str, tp: Amount, fp: Amount, tn: Amount, fn: Amount
) -> tuple[Amount, Amount]:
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
    top, bottom = fraction(metric, *hits_and_rest(metric, *cells))
    with np.errstate(divide="ignore", invalid="ignore"):
        return top / bottom


def divide(top: float, bottom: float) -> float:
    """x/0 is infinite and 0/0 undefined."""
    if bottom == 0:
        return math.inf if top > 0 else math.nan
    return top / bottom


def draw_count(comparisons: int = 1, look: Look | None = None) -> int:
    """More groups and looks put the ends further into the tails, which takes more draws."""
    return DRAWS * min(max(comparisons, 5 if look else 1), 10)


@dataclass(frozen=True)
class Evidence:
    """One group's answered rows, or their weights, and how they were sampled."""

    tp: float
    fp: float
    tn: float
    fn: float
    balanced: bool = False
    population: tuple[float, float] | None = None
    """Reweight to these totals of negative and positive rows."""
    is_reference: bool = False
    size: int = DRAWS
    worth: tuple[float, ...] = (1.0,) * len(RATIO_METRICS)
    """For each metric, the independent rows that one of these is worth."""
    cell_efficiency: tuple[float, float] = (1.0, 1.0)
    """The same for FPR and TPR, where the two are mixed into another rate."""
    population_rows: tuple[float, float] | None = None
    """The independent rows behind `population`, if they are not its totals."""
    folded: bool = False
    """Whether each row was decided by a fit that learnt from others of them."""

    @property
    def cells(self) -> tuple[float, float]:
        return self.fp + self.tn, self.tp + self.fn

    def unseen(self, metric: str) -> int | None:
        """The label that reweighting needs and no answered row has, if any."""
        if self.population is None or metric in WITHIN_LABEL:
            return None
        return next((at for at in (0, 1) if self.population[at] and not self.cells[at]), None)

    def rows(self, metric: str) -> float:
        """How many independent rows the rate rests on."""
        return round(
            sum(hits_and_rest(metric, self.tp, self.fp, self.tn, self.fn))
            * self.row_efficiency(metric),
            6,
        )

    def row_efficiency(self, metric: str) -> float:
        return self.worth[RATIO_METRICS.index(metric)]

    def rate(self, metric: str) -> float:
        if self.unseen(metric) is not None:
            return math.nan
        negative = positive = 1.0
        if self.population is not None and metric not in WITHIN_LABEL:
            negative, positive = (self.population[at] / (self.cells[at] or 1) for at in (0, 1))
        cells = self.tp * positive, self.fp * negative, self.tn * negative, self.fn * positive
        return divide(*fraction(metric, *hits_and_rest(metric, *cells)))

    def draws(self, metric: str) -> Floats:
        """Values of the rate that the rows leave plausible."""
        if self.folded and metric != "di":
            worth = tuple(FOLD_WORTH * own for own in self.worth)
            cells = FOLD_WORTH * self.cell_efficiency[0], FOLD_WORTH * self.cell_efficiency[1]
            return replace(self, worth=worth, cell_efficiency=cells, folded=False).draws(metric)
        # In a natural sample every rate is one binomial, the label mix's variation included.
        # A balanced set with an empty cell has no mix to hold fixed.
        natural = self.population is None and not (self.balanced and all(self.cells))
        if natural or metric in WITHIN_LABEL:
            return self._binomial(metric, self.row_efficiency(metric))
        return mixed_rate(metric, *self._mixed)

    @cached_property
    def _mixed(self) -> tuple[Floats, Floats, float | Floats]:
        tpr, fpr = (
            self._binomial("tpr", self.cell_efficiency[1]),
            self._binomial("fpr", self.cell_efficiency[0]),
        )
        if self.population is None:
            return tpr, fpr, divide(self.cells[1], sum(self.cells))
        # The whole table is a sample of people too, and a small table's mix is uncertain.
        negatives, positives = rows = self.population_rows or self.population
        hits, rest = jeffreys(positives, negatives, self.size, int(self.is_reference), 99)
        usual = sum(self.population) / sum(rows) if sum(rows) else 1.0
        light, heavy = (self.population[at] / rows[at] if rows[at] else usual for at in (0, 1))
        return tpr, fpr, hits * heavy / (hits * heavy + rest * light)

    def _binomial(self, metric: str, worth: float) -> Floats:
        hits, rest = (n * worth for n in hits_and_rest(metric, self.tp, self.fp, self.tn, self.fn))
        stream = int(self.is_reference), RATIO_METRICS.index(metric)
        top, bottom = fraction(metric, *jeffreys(hits, rest, self.size, *stream))
        return top / bottom


def jeffreys(hits: float, rest: float, size: int, *stream: int) -> tuple[Floats, Floats]:
    """Draws of (a, b) such that a / (a + b) follows a proportion's Jeffreys posterior.

    The counts seed them, so the same rows give the same interval in any order, under any names.
    `stream` keeps two quantities independent when their counts happen to be equal.
    """
    counts = round(hits, 6), round(rest, 6)
    rng = np.random.default_rng([*map(round, counts), *stream])
    top, other = (rng.gamma(n + 0.5, ZERO_STRETCH ** max(1 - n, 0), size) for n in counts)
    return top, other


def z_score(comparisons: float = 1) -> float:
    """The normal quantile at the end of each of several intervals (Bonferroni)."""
    return NormalDist().inv_cdf(1 - ALPHA / 2 / comparisons)


def central_interval(
    draws: Floats, comparisons: float = 1, *, ratio: bool = False, look: Look | None = None
) -> tuple[float, float]:
    """The middle 95% of the draws, widened for several comparisons and for repeated looks."""
    comparisons = family(comparisons, look)
    reach = min(comparisons, max(len(draws) * ALPHA / 2 / TAIL_DRAWS, 1))
    tail = max(round((len(draws) + 1) * ALPHA / 2 / reach), 1)
    ranked = np.sort(draws)
    low, centre, high = ranked[[tail - 1, len(draws) // 2, -tail]].tolist()
    if reach == comparisons:
        return low, high
    # Further out than the draws reach, the interval grows as a normal one would.
    down = up = z_score(comparisons) / z_score(reach)
    if look:
        # Looks go further out, on fewer rows, where a tail can fall as slowly as an exponential.
        half = round(len(draws) * NormalDist().cdf(-z_score(reach) / 2))
        ends = ranked[[tail - 1, half, -tail, -half - 1]]
        with np.errstate(divide="ignore", invalid="ignore"):
            far, near = (np.log(ends / centre) if ratio else ends - centre).reshape(2, 2).T
            down, up = (down ** np.fmin(np.fmax(np.log2(far / near), 1), 2)).tolist()
    if ratio:
        return centre * (low / centre) ** down, centre * (high / centre) ** up
    return centre + (low - centre) * down, centre + (high - centre) * up


def bounds(
    draws: Floats,
    value: float,
    comparisons: float = 1,
    *,
    ratio: bool = False,
    look: Look | None = None,
) -> tuple[float, float]:
    """The interval for an estimate. It holds the estimate, so zero counts reach 0 or infinity."""
    if math.isnan(value):
        return math.nan, math.nan
    low, high = central_interval(draws, comparisons, ratio=ratio, look=look)
    return min(low, value), max(high, value)
