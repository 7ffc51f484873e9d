"""Computes figures of all the groups together: shares such as accuracy, macro-F1 and AUC."""

import math
from typing import NamedTuple

import numpy as np

from fairicl.stats.counts import Coded, Codes, Floats, Mask
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import FOLD_EFFICIENCY, bounds, divide, draw_count, jeffreys
from fairicl.stats.looks import Look


class Interval(NamedTuple):
    """Holds a value and the ends of its 95% interval. What is undefined is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def cell_weights(sizes: Floats, population: Floats) -> Floats | None:
    """Return the weight that makes a row stand for the population, for each group and label.

    Both arguments are by group and label, and the result is flat. It is None if the population has
    a group and label of which there is no row.
    """
    if ((sizes == 0) & (population > 0)).any():
        return None
    return (population / np.where(sizes > 0, sizes, 1)).ravel()


def share(
    hits: Floats,
    sizes: Floats,
    efficiency: Floats,
    population: Floats | None = None,
    look: Look | None = None,
) -> Interval:
    """Estimate the share of rows that are hits, from arrays by group and label.

    Args:
        hits: The summed weights of the hits.
        sizes: The summed weights of all the rows.
        efficiency: The independent rows that a unit of weight counts as.
        population: The totals to reweight to, if any.
        look: The interim analysis, if the rows were asked in rounds.
    """
    weights = cell_weights(sizes, sizes if population is None else population)
    if weights is None or not (total := float(weights @ sizes.ravel())):
        return Interval()
    value = min(float(weights @ hits.ravel()) / total, 1.0)
    # Kish's effective size is the number of plain rows that would be as precise as these.
    rows = total**2 / float(weights**2 @ (sizes / efficiency).ravel())
    if look:
        # Kish's size is too large if the misses lie in a stratum that was drawn thinly.
        stratum_shares, stratum_rows = weights * sizes.ravel() / total, (sizes * efficiency).ravel()
        rates = ((hits * efficiency).ravel() + 0.5) / (stratum_rows + 1)
        variances = rates * (1 - rates) / np.where(stratum_rows > 0, stratum_rows, 1)
        overall_rate = stratum_shares @ rates
        variance = float(stratum_shares**2 @ variances)
        rows = min(rows, float(overall_rate * (1 - overall_rate)) / variance)
    hit_draws, rest_draws = jeffreys(value * rows, (1 - value) * rows, draw_count(look=look))
    low, high = bounds(hit_draws / (hit_draws + rest_draws), value, look=look)
    # A look's far tails are extrapolated, and may overshoot.
    return Interval(value, max(low, 0.0), min(high, 1.0))


def shares(
    coded: Coded,
    hits: Mask,
    rows: Mask,
    population: Floats,
    look: Look | None = None,
    *,
    folded: bool = False,
) -> tuple[Interval, Interval]:
    """Estimate the share of these rows that are hits: as sampled, and on the population's mix.

    `population` is by group and label. `folded` widens the intervals for cross-validation.
    """
    hit_totals, totals = coded.cell_totals(hits & rows), coded.cell_totals(rows)
    efficiency = np.ones(population.shape)
    if not coded.independent:
        # The share is over all groups, and one person may have rows in several.
        efficiency = DesignEffect(coded).cell_efficiency(hits, rows) / _groups_per_person(coded)
    if folded:
        efficiency = efficiency * FOLD_EFFICIENCY
    as_sampled = share(hit_totals, totals, efficiency, None, look)
    return as_sampled, share(hit_totals, totals, efficiency, population, look)


def macro_f1(coded: Coded, weights: Floats) -> float:
    """Return the mean F1 of the labels that occur as a truth or as a prediction.

    `weights` has a weight for each group and label, as `cell_weights` returns them.
    """
    rows = coded.answered
    kind = coded.label[rows] * 2 + coded.prediction[rows]
    tn, fp, fn, tp = np.bincount(kind, _row_weights(coded, rows, weights), 4).tolist()
    scores = [2 * right / (2 * right + fp + fn) for right in (tn, tp) if right + fp + fn]
    return divide(sum(scores), len(scores))


class Ranking:
    """Ranks the answered rows by their scores once, to give the AUC under any weights.

    Attributes:
        sizes: The summed weights of the rows that have a score, by group and label.
    """

    def __init__(self, scores: Floats, coded: Coded) -> None:
        self._coded, self._rows = coded, coded.answered & ~np.isnan(scores)
        self.sizes = coded.cell_totals(self._rows)
        self._rank = np.unique(scores[self._rows], return_inverse=True)[1]

    def auc(self, weights: Floats) -> float:
        """Return the area under the ROC curve, given a weight for each group and label."""
        row_weights = _row_weights(self._coded, self._rows, weights)
        return area_under_curve(self._rank, self._coded.label[self._rows] == 1, row_weights)


def area_under_curve(rank: Codes, positive: Mask, weight: Floats | float = 1.0) -> float:
    """Return the chance that a positive row outranks a negative one. A tie counts half."""
    positives = np.bincount(rank, positive * weight)
    negatives = np.bincount(rank, ~positive * weight)
    wins = (positives * (np.cumsum(negatives) - negatives / 2)).sum()
    return divide(float(wins), float(positives.sum() * negatives.sum()))


def _groups_per_person(coded: Coded) -> float:
    """Return the number of groups that a row's person has rows in, averaged over the rows."""
    if coded.person is None:
        return 1.0
    people = np.unique(coded.person * coded.groups + coded.group) // coded.groups
    return float(np.bincount(people)[coded.person].mean())


def _row_weights(coded: Coded, rows: Mask, weights: Floats) -> Floats:
    """Return each row's own sampling weight, times the weight of its group and label."""
    return weights[coded.cell[rows]] * (1 if coded.weight is None else coded.weight[rows])
