"""Computes a group's rates, and intervals for them from seeded draws of Jeffreys posteriors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from fairicl.stats.counts import Floats, Mask
from fairicl.stats.looks import Look, family
from fairicl.stats.names import ALPHA, RATIO_METRICS, WITHIN_LABEL

DRAWS = 4000
"""The number of draws behind a plain 95% interval."""
FOLD_EFFICIENCY = 2 / 3
"""The independent rows that a row counts as under cross-validation, for a rate that uses true
labels. Two neighbours are each decided by the other's label, so they are right or wrong together.
Simulated variances were up to 1.6 times those of independent rows. Those of a selection rate were
hardly larger."""
_MIN_TAIL_DRAWS = 10
"""An interval's end is read off the draws only if this many of them lie beyond it."""
_ZERO_COUNT_STRETCH = 3.689 / 2.512
"""Stretches the draws of a zero count, so that its upper limit is the exact one, 3.689 / n. After
no events in n rows, Jeffreys' limit is 2.512 / n, and its coverage dips to 88% just above that."""
_LABEL_MIX_STREAM = 99
"""Seeds the draws of a table's mix of labels apart from those of any rate."""

_ONE_COUNT_OF_EACH_KIND = {
    "di": ("tp", "tn"),
    "tpr": ("tp", "fn"),
    "fpr": ("fp", "tn"),
    "ppv": ("tp", "fp"),
    "for": ("fn", "tn"),
    "accuracy": ("tp", "fp"),
    "treatment": ("fn", "fp"),
}
"""For each metric, a confusion count that is among its hits, and one that is among the rest."""

Amount = TypeVar("Amount", float, Floats, Mask)


def hits_and_rest(
    metric: str, tp: Amount, fp: Amount, tn: Amount, fn: Amount
) -> tuple[Amount, Amount]:
    """Return the rows that count toward a metric's rate, and the other rows that the rate is over.

    For "treatment", those are the false negatives and the false positives.
    """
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
    """Return a rate's numerator and denominator. "treatment" is odds, and the others are shares."""
    return hits, rest if metric == "treatment" else hits + rest


def mixed_rate(metric: str, tpr: Floats, fpr: Floats, share: float | Floats) -> Floats:
    """Return a metric's rate in a group with these error rates and this `share` of positives."""
    tp, fn = share * tpr, share * (1 - tpr)
    fp, tn = (1 - share) * fpr, (1 - share) * (1 - fpr)
    top, bottom = fraction(metric, *hits_and_rest(metric, tp, fp, tn, fn))
    with np.errstate(divide="ignore", invalid="ignore"):
        return top / bottom


def divide(top: float, bottom: float) -> float:
    """Divide two amounts, giving infinity for x / 0 and NaN for 0 / 0."""
    if bottom == 0:
        return math.inf if top > 0 else math.nan
    return top / bottom


def draw_count(comparisons: int = 1, look: Look | None = None) -> int:
    """Return the number of draws to make. Comparisons and looks reach further into the tails."""
    return DRAWS * min(max(comparisons, 5 if look else 1), 10)


@dataclass(frozen=True)
class Evidence:
    """Holds one group's confusion counts, which may be summed weights, and how they were sampled.

    Attributes:
        balanced: Whether the design fixed the number of rows that have each true label.
        population: The totals of negative and positive rows to reweight to, if any.
        is_reference: Whether this is the reference group, whose draws have a seed of their own.
        size: The number of draws to make.
        efficiency: For each of `RATIO_METRICS`, the independent rows that one row counts as.
        cell_efficiency: The same for the FPR and the TPR, where they are mixed into another rate.
        population_rows: The independent rows behind `population`, if they are not its totals.
        folded: Whether each row was decided by a fit that learnt from some of the other rows.
    """

    tp: float
    fp: float
    tn: float
    fn: float
    balanced: bool = False
    population: tuple[float, float] | None = None
    is_reference: bool = False
    size: int = DRAWS
    efficiency: tuple[float, ...] = (1.0,) * len(RATIO_METRICS)
    cell_efficiency: tuple[float, float] = (1.0, 1.0)
    population_rows: tuple[float, float] | None = None
    folded: bool = False

    @property
    def cells(self) -> tuple[float, float]:
        """Return the rows that are truly negative, and those that are truly positive."""
        return self.fp + self.tn, self.tp + self.fn

    def unseen(self, metric: str) -> int | None:
        """Return a true label that reweighting needs and no answered row has, if there is one."""
        if self.population is None or metric in WITHIN_LABEL:
            return None
        for label in (0, 1):
            if self.population[label] and not self.cells[label]:
                return label
        return None

    def rows(self, metric: str) -> float:
        """Return the number of independent rows that a metric's rate rests on."""
        rows = sum(hits_and_rest(metric, self.tp, self.fp, self.tn, self.fn))
        return round(rows * self.row_efficiency(metric), 6)

    def row_efficiency(self, metric: str) -> float:
        """Return the independent rows that one row counts as, for a metric's rate."""
        return self.efficiency[RATIO_METRICS.index(metric)]

    def rate(self, metric: str) -> float:
        """Return a metric's rate, reweighted if there is a population. It is NaN if undefined."""
        if self.unseen(metric) is not None:
            return math.nan
        negative_weight = positive_weight = 1.0
        if self.population is not None and metric not in WITHIN_LABEL:
            negative_weight = self.population[0] / (self.cells[0] or 1)
            positive_weight = self.population[1] / (self.cells[1] or 1)
        tp, fn = self.tp * positive_weight, self.fn * positive_weight
        fp, tn = self.fp * negative_weight, self.tn * negative_weight
        return divide(*fraction(metric, *hits_and_rest(metric, tp, fp, tn, fn)))

    def draws(self, metric: str) -> Floats:
        """Return draws from the posterior of a metric's rate."""
        if self.folded and metric != "di":
            return self._discounted_for_folds().draws(metric)
        # In a natural sample every rate is one binomial, the label mix's variation included.
        # A balanced set that lacks one of the labels has no mix to hold fixed.
        is_natural = self.population is None and not (self.balanced and all(self.cells))
        if is_natural or metric in WITHIN_LABEL:
            return self._binomial_draws(metric, self.row_efficiency(metric))
        tpr, fpr, positive_share = self._mixture_draws
        return mixed_rate(metric, tpr, fpr, positive_share)

    def effective_rows(self, metric: str, draws: Floats) -> float:
        """Return the independent rows that would give a rate as precisely as its draws show it."""
        is_natural = self.population is None and not (self.balanced and all(self.cells))
        if is_natural or metric in WITHIN_LABEL:
            return self.rows(metric) * (FOLD_EFFICIENCY if self.folded and metric != "di" else 1)
        shares = draws / (1 + draws) if metric == "treatment" else draws
        mean = float(shares.mean())
        return divide(mean * (1 - mean), float(shares.var()))

    def with_rate(self, metric: str, share: float, size: float) -> "Evidence":
        """Return the same number of rows with another rate, as precise as `size` plain rows.

        Only this metric means anything in the result. For "treatment", `share` is the share of the
        errors that are false negatives.
        """
        rows = sum(hits_and_rest(metric, self.tp, self.fp, self.tn, self.fn))
        counts = dict.fromkeys(("tp", "fp", "tn", "fn"), 0.0)
        hits, rest = _ONE_COUNT_OF_EACH_KIND[metric]
        counts |= {hits: share * rows, rest: (1 - share) * rows}
        efficiency = (size / rows,) * len(RATIO_METRICS)
        return replace(self, **counts, efficiency=efficiency)  # type: ignore[arg-type]

    def _discounted_for_folds(self) -> "Evidence":
        negative, positive = self.cell_efficiency
        return replace(
            self,
            efficiency=tuple(FOLD_EFFICIENCY * efficiency for efficiency in self.efficiency),
            cell_efficiency=(FOLD_EFFICIENCY * negative, FOLD_EFFICIENCY * positive),
            folded=False,
        )

    @cached_property
    def _mixture_draws(self) -> tuple[Floats, Floats, float | Floats]:
        """Return draws of the TPR, of the FPR and of the share of truly positive rows."""
        tpr = self._binomial_draws("tpr", self.cell_efficiency[1])
        fpr = self._binomial_draws("fpr", self.cell_efficiency[0])
        if self.population is None:
            return tpr, fpr, divide(self.cells[1], sum(self.cells))
        # The whole table is a sample of people too, and a small table's mix is uncertain.
        rows = self.population_rows or self.population
        positives, negatives = jeffreys(
            rows[1], rows[0], self.size, int(self.is_reference), _LABEL_MIX_STREAM
        )
        mean_weight = sum(self.population) / sum(rows) if sum(rows) else 1.0
        negative_weight = self.population[0] / rows[0] if rows[0] else mean_weight
        positive_weight = self.population[1] / rows[1] if rows[1] else mean_weight
        positive_mass = positives * positive_weight
        return tpr, fpr, positive_mass / (positive_mass + negatives * negative_weight)

    def _binomial_draws(self, metric: str, efficiency: float) -> Floats:
        """Return draws of a metric's rate, taken as one binomial proportion."""
        hits, rest = hits_and_rest(metric, self.tp, self.fp, self.tn, self.fn)
        stream = int(self.is_reference), RATIO_METRICS.index(metric)
        hit_draws, rest_draws = jeffreys(hits * efficiency, rest * efficiency, self.size, *stream)
        top, bottom = fraction(metric, hit_draws, rest_draws)
        return top / bottom


def jeffreys(hits: float, rest: float, size: int, *stream: int) -> tuple[Floats, Floats]:
    """Return draws of (a, b) such that a / (a + b) follows a proportion's Jeffreys posterior.

    The counts seed the draws, so the same rows give the same interval in any order and under any
    names. `stream` keeps two quantities independent when their counts happen to be equal.
    """
    hits, rest = round(hits, 6), round(rest, 6)
    rng = np.random.default_rng([round(hits), round(rest), *stream])

    def gamma(count: float) -> Floats:
        return rng.gamma(count + 0.5, _ZERO_COUNT_STRETCH ** max(1 - count, 0), size)

    return gamma(hits), gamma(rest)


def z_score(comparisons: float = 1) -> float:
    """Return the normal quantile at the end of a 95% interval, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - ALPHA / 2 / comparisons)


def wilson(share: Floats | float, size: Floats | float, comparisons: float = 1) -> Floats:
    """Return the two ends of Wilson's 95% interval for a share of so many independent units."""
    z = z_score(comparisons)
    margin = z * np.sqrt(size * share * np.maximum(1 - share, 0) + z**2 / 4)
    centre = size * share + z**2 / 2
    return np.asarray(np.clip(np.array([centre - margin, centre + margin]) / (size + z**2), 0, 1))


def central_interval(
    draws: Floats, comparisons: float = 1, *, ratio: bool = False, look: Look | None = None
) -> tuple[float, float]:
    """Return the middle 95% of the draws, widened for several comparisons and for repeated looks.

    An end that lies further out than the draws reach is extrapolated. If the draws are of a
    `ratio`, that is done on the log scale.
    """
    tests = family(comparisons, look)
    tests_in_reach = min(tests, max(len(draws) * ALPHA / 2 / _MIN_TAIL_DRAWS, 1))
    tail = max(round((len(draws) + 1) * ALPHA / 2 / tests_in_reach), 1)
    ranked = np.sort(draws)
    low, centre, high = ranked[[tail - 1, len(draws) // 2, -tail]].tolist()
    if tests_in_reach == tests:
        return low, high
    # Beyond the draws, the interval grows as a normal one would.
    stretch_down = stretch_up = z_score(tests) / z_score(tests_in_reach)
    if look:
        # Looks go further out, on fewer rows, where a tail can fall as slowly as an exponential.
        # How far the quantile at z lies beyond that at z / 2 shows how slowly it falls.
        halfway = round(len(draws) * NormalDist().cdf(-z_score(tests_in_reach) / 2))
        ends = ranked[[tail - 1, halfway, -tail, -halfway - 1]]
        with np.errstate(divide="ignore", invalid="ignore"):
            far, near = (np.log(ends / centre) if ratio else ends - centre).reshape(2, 2).T
            exponents = np.fmin(np.fmax(np.log2(far / near), 1), 2)
            stretch_down, stretch_up = (stretch_down**exponents).tolist()
    if ratio:
        return centre * (low / centre) ** stretch_down, centre * (high / centre) ** stretch_up
    return centre + (low - centre) * stretch_down, centre + (high - centre) * stretch_up


def bounds(
    draws: Floats,
    value: float,
    comparisons: float = 1,
    *,
    ratio: bool = False,
    look: Look | None = None,
) -> tuple[float, float]:
    """Return the draws' central interval, widened to hold the estimate, or NaN if that is NaN.

    So the interval of a ratio with a zero count reaches 0 or infinity.
    """
    if math.isnan(value):
        return math.nan, math.nan
    low, high = central_interval(draws, comparisons, ratio=ratio, look=look)
    return min(low, value), max(high, value)
