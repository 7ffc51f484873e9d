"""Accuracy, macro-F1 and AUC over all groups, as sampled or reweighted."""

import math

import numpy as np
import pandas as pd

from fairicl.metrics.counts import Coded, Codes, Floats
from fairicl.metrics.intervals import DRAWS, bounds, divide, jeffreys


def cell_weights(sizes: Codes, population: Codes) -> Floats | None:
    """What each counted row stands for, by cell. None if a cell of the population has no row."""
    if ((sizes == 0) & (population > 0)).any():
        return None
    return (population / np.maximum(sizes, 1)).ravel()


def share(
    hits: Codes, sizes: Codes, worth: Floats, population: Codes | None = None
) -> tuple[float, float, float]:
    """The share of rows that are hits, and its interval. The arrays are by group and label."""
    weights = cell_weights(sizes, sizes if population is None else population)
    if weights is None or not (total := float(weights @ sizes.ravel())):
        return math.nan, math.nan, math.nan
    value = min(float(weights @ hits.ravel()) / total, 1.0)
    # Kish's effective size: the plain rows that would be as precise as these weighted ones.
    rows = total**2 / float(weights**2 @ (sizes / worth).ravel())
    top, rest = jeffreys(value * rows, (1 - value) * rows, DRAWS)
    return value, *bounds(top / (top + rest), value)


def macro_f1(coded: Coded, weights: Floats) -> float:
    """The mean F1 of the labels that occur as truth or as prediction."""
    rows = coded.answered
    kind = coded.label[rows] * 2 + coded.prediction[rows]
    tn, fp, fn, tp = np.bincount(kind, weights[coded.cell[rows]], 4).tolist()
    scores = [2 * right / (2 * right + fp + fn) for right in (tn, tp) if right + fp + fn]
    return divide(sum(scores), len(scores))


class Ranking:
    """The answered rows that have a score, ranked once for any weighting."""

    def __init__(self, predictions: pd.DataFrame, coded: Coded) -> None:
        scores = np.full(len(predictions), np.nan)
        if "score" in predictions:
            scores = pd.to_numeric(predictions["score"], errors="coerce").to_numpy(np.float64)
        rows = coded.answered & ~np.isnan(scores)
        self.sizes = coded.cell_sizes(rows)
        self._cell = coded.cell[rows]
        levels, rank = np.unique(scores[rows], return_inverse=True)
        self._slot, self._levels = rank * 2 + coded.label[rows], len(levels)

    def auc(self, weights: Floats) -> float:
        """The chance that a positive row outscores a negative one, ties counting half."""
        mass = np.bincount(self._slot, weights[self._cell], 2 * self._levels)
        negatives, positives = mass[0::2], mass[1::2]
        wins = (positives * (np.cumsum(negatives) - negatives / 2)).sum()
        return divide(float(wins), float(positives.sum() * negatives.sum()))
