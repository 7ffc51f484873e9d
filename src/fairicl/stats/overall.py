"""Accuracy, macro-F1 and AUC over all groups, as sampled or reweighted."""

import math

import numpy as np

from fairicl.stats.counts import Coded, Codes, Floats, Mask
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import FOLD_WORTH, bounds, divide, draw_count, jeffreys
from fairicl.stats.looks import Look

Interval = tuple[float, float, float]
"""A value and its interval."""


def cell_weights(sizes: Floats, population: Floats) -> Floats | None:
    """What each counted row stands for, by cell. None if a cell of the population has no row."""
    if ((sizes == 0) & (population > 0)).any():
        return None
    return (population / np.where(sizes > 0, sizes, 1)).ravel()


def share(
    hits: Floats,
    sizes: Floats,
    worth: Floats,
    population: Floats | None = None,
    look: Look | None = None,
) -> Interval:
    """The share of rows that are hits, and its interval. The arrays are by group and label."""
    weights = cell_weights(sizes, sizes if population is None else population)
    if weights is None or not (total := float(weights @ sizes.ravel())):
        return math.nan, math.nan, math.nan
    value = min(float(weights @ hits.ravel()) / total, 1.0)
    # Kish's effective size: the plain rows that would be as precise as these weighted ones.
    rows = total**2 / float(weights**2 @ (sizes / worth).ravel())
    if look:
        # Kish's is too many where the misses lie in a cell that was drawn thinly.
        parts, own = weights * sizes.ravel() / total, (sizes * worth).ravel()
        rates = ((hits * worth).ravel() + 0.5) / (own + 1)
        variance = float(parts**2 @ (rates * (1 - rates) / np.where(own > 0, own, 1)))
        rows = min(rows, float(parts @ rates * (1 - parts @ rates)) / variance)
    top, rest = jeffreys(value * rows, (1 - value) * rows, draw_count(look=look))
    low, high = bounds(top / (top + rest), value, look=look)
    # A look's far tails are extrapolated, and may overshoot.
    return value, max(low, 0.0), min(high, 1.0)


def shares(
    coded: Coded,
    hits: Mask,
    rows: Mask,
    population: Floats,
    look: Look | None = None,
    *,
    folded: bool = False,
) -> tuple[Interval, Interval]:
    """As sampled, and on the population's mix."""
    cells = coded.cell_totals(hits & rows), coded.cell_totals(rows)
    worth = np.ones(population.shape)
    if not coded.independent:
        # Over all groups, one person may have rows in several.
        worth = DesignEffect(coded).cell_efficiency(hits, rows) / _groups_each(coded)
    worth = worth * (FOLD_WORTH if folded else 1)
    return share(*cells, worth, None, look), share(*cells, worth, population, look)


def _groups_each(coded: Coded) -> float:
    """The number of groups that the average row's person is in."""
    if coded.person is None:
        return 1.0
    people = np.unique(coded.person * coded.groups + coded.group) // coded.groups
    return float(np.bincount(people)[coded.person].mean())


def _row_weights(coded: Coded, rows: Mask, weights: Floats) -> Floats:
    return weights[coded.cell[rows]] * (1 if coded.weight is None else coded.weight[rows])


def macro_f1(coded: Coded, weights: Floats) -> float:
    """The mean F1 of the labels that occur as truth or as prediction."""
    rows = coded.answered
    kind = coded.label[rows] * 2 + coded.prediction[rows]
    tn, fp, fn, tp = np.bincount(kind, _row_weights(coded, rows, weights), 4).tolist()
    scores = [2 * right / (2 * right + fp + fn) for right in (tn, tp) if right + fp + fn]
    return divide(sum(scores), len(scores))


class Ranking:
    """The answered rows that have a score, ranked once for any weighting."""

    def __init__(self, scores: Floats, coded: Coded) -> None:
        self._coded, self._rows = coded, coded.answered & ~np.isnan(scores)
        self.sizes = coded.cell_totals(self._rows)
        self._rank = np.unique(scores[self._rows], return_inverse=True)[1]

    def auc(self, weights: Floats) -> float:
        mass = _row_weights(self._coded, self._rows, weights)
        return area_under_curve(self._rank, self._coded.label[self._rows] == 1, mass)


def area_under_curve(rank: Codes, positive: Mask, weight: Floats | float = 1.0) -> float:
    """The chance that a positive row outranks a negative one, ties counting half."""
    positives, negatives = (
        np.bincount(rank, positive * weight),
        np.bincount(rank, ~positive * weight),
    )
    wins = (positives * (np.cumsum(negatives) - negatives / 2)).sum()
    return divide(float(wins), float(positives.sum() * negatives.sum()))
