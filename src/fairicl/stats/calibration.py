"""Measures how far scores are from being calibrated probabilities, with intervals.

The scores are cut into ten bins of equal width. A bin's *residual* is its true positives less the
sum of its scores, as a share of all the rows. The expected calibration error (ECE) is the sum of
the residuals' absolute values. Noise cannot cancel in such a sum, so the ECE of a small sample is
too high, and its interval reaches further down than up. docs/calibration.md has the method.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Codes, Floats, sums
from fairicl.stats.intervals import FOLD_EFFICIENCY, wilson, z_score
from fairicl.stats.overall import Interval

BINS = 10
_INNER_EDGES = np.arange(1, BINS) / BINS
_MEAN_ABSOLUTE_NORMAL = math.sqrt(2 / math.pi)


class ScoreBin(NamedTuple):
    """Holds the rows whose score is above `start` and at most `end`. The first bin includes 0.

    `positive_rate` is the share of them that are truly positive, with its own 95% interval.
    """

    start: float
    end: float
    rows: int
    people: int
    mean_score: float
    positive_rate: Interval


@dataclass(frozen=True)
class Calibration:
    """Holds the calibration of some rows' scores.

    Attributes:
        rows: The number of rows.
        mean_score: Their mean score.
        positive_rate: The share of them that are truly positive.
        excess: The mean score less that share. Above 0, the scores are too high on average.
        ece: The expected calibration error. Its interval is for the ECE of the whole population.
        chance: The ECE that perfectly calibrated scores would show on these rows, on average.
        bins: The bins that have rows.
    """

    rows: int
    mean_score: float
    positive_rate: float
    excess: Interval
    ece: Interval
    chance: float
    bins: tuple[ScoreBin, ...]

    @property
    def is_miscalibrated(self) -> bool:
        """Return whether the error is more than sampling noise can explain."""
        return self.ece.low > 0


class ScoredRows(NamedTuple):
    """Holds rows that have a probability, a true label and a weight above 0.

    A balanced test set draws the two labels at different rates, so a row's weight depends on its
    label. The noise then depends on what the row would weigh with either label.

    Attributes:
        weight_by_label: What each row would weigh as a negative, and as a positive.
        person: A code for each row's person, or None if no person has two rows.
    """

    score: Floats
    label: Codes
    weight: Floats
    weight_by_label: tuple[Floats, Floats]
    person: Codes | None

    @classmethod
    def of(cls, scores: Floats, coded: Coded, cell_weights: Floats | None = None) -> "ScoredRows":
        """Weight some rows by their own weights, times any for their group and label."""
        weight = np.ones(len(scores)) if coded.weight is None else coded.weight
        cell = coded.cell
        if cell_weights is not None:
            weight = weight * cell_weights[cell]
        if (weight == 1).all():
            return cls(scores, coded.label, weight, (weight, weight), coded.person)
        means = sums(cell, weight, 2 * coded.groups) / np.maximum(coded.cell_sizes().ravel(), 1)
        by_label = means.reshape(-1, 2)
        by_label = np.where(by_label > 0, by_label, by_label.max(axis=1, keepdims=True))
        relative = weight / means[cell]
        negative, positive = (relative * by_label[coded.group, label] for label in (0, 1))
        return cls(scores, coded.label, weight, (negative, positive), coded.person)

    def at(self, positions: Codes) -> "ScoredRows":
        """Return the rows at these positions."""
        negative, positive = self.weight_by_label
        return ScoredRows(
            self.score[positions],
            self.label[positions],
            self.weight[positions],
            (negative[positions], positive[positions]),
            None if self.person is None else self.person[positions],
        )


class _Bins:
    """Adds up rows' values by bin. One person's rows count as one piece of evidence."""

    def __init__(self, rows: ScoredRows) -> None:
        self._bin = np.searchsorted(_INNER_EDGES, rows.score)
        self._person = None if rows.person is None else pd.factorize(rows.person)[0]
        self.rows = np.bincount(self._bin, minlength=BINS)

    def totals(self, values: Floats) -> Floats:
        """Return the sum of the values in each bin."""
        return sums(self._bin, values, BINS)

    def products(self, values: Floats) -> Floats:
        """Return, for each pair of bins, the sum over people of the product of their two totals."""
        if self._person is None:
            return np.diag(self.totals(values**2))
        by_person = self._by_person(values, self._person)
        return by_person.T @ by_person

    def people(self) -> Codes:
        """Return the number of people who have a row in each bin."""
        if self._person is None:
            return self.rows
        return np.asarray((self._by_person(np.ones(len(self._bin)), self._person) > 0).sum(axis=0))

    def _by_person(self, values: Floats, person: Codes) -> Floats:
        return sums(person * BINS + self._bin, values, (person.max() + 1) * BINS).reshape(-1, BINS)


def measure_calibration(
    rows: ScoredRows, comparisons: float = 1, *, folded: bool = False
) -> Calibration:
    """Return the calibration of some rows' scores.

    Args:
        rows: The rows, of which there must be at least one.
        comparisons: The number that the error rate of the ECE's and the excess's intervals is
            divided by, for several groups or for interim analyses.
        folded: Whether the scores come from cross-validation, which widens the intervals.
    """
    bins, total = _Bins(rows), float(rows.weight.sum())
    score, weight, (as_negative, as_positive) = rows.score, rows.weight, rows.weight_by_label
    efficiency = FOLD_EFFICIENCY if folded else 1.0

    def covariance(values: Floats) -> Floats:
        return bins.products(values) / (efficiency * total**2)

    residuals = weight * (rows.label - score)
    by_bin = bins.totals(residuals) / total
    observed = covariance(residuals)
    # A few rows can vary far less than calibrated scores would, so the larger variance is used.
    spread = score * (1 - score)
    if_calibrated = covariance(
        np.sqrt(weight * spread * ((1 - score) * as_positive + score * as_negative))
    ).diagonal()
    noise = observed + np.diag(np.maximum(if_calibrated - observed.diagonal(), 0))
    # Scores near 0 or 1 with no error among them have no variance, but errors may yet be there.
    heaviest = covariance(np.sqrt(weight * np.maximum(as_negative, as_positive)))
    z = z_score(comparisons)
    unseen = (z * float(heaviest.sum())) ** 2

    def margin(variance: float) -> float:
        return z * math.sqrt(max(variance, 0) + unseen)

    ece, excess = float(np.abs(by_bin).sum()), -float(by_bin.sum())
    bias = _MEAN_ABSOLUTE_NORMAL * float(np.sqrt(noise.diagonal()).sum())
    # The residuals' true signs are unknown, so the covariances are taken at their worst.
    ece_margin, excess_margin = margin(np.abs(noise).sum()), margin(noise.sum())
    # The ECE is never less than the size of the excess, which has no bias.
    ece_low = max(ece - bias - ece_margin, abs(excess) - excess_margin, 0)
    # The normal approximation is too high for a bin with few rows, which the second term bounds.
    chance = np.minimum(
        _MEAN_ABSOLUTE_NORMAL * np.sqrt(if_calibrated), bins.totals(2 * weight * spread) / total
    )
    return Calibration(
        rows=len(score),
        mean_score=float(weight @ score) / total,
        positive_rate=float(weight @ rows.label) / total,
        excess=Interval(excess, max(excess - excess_margin, -1), min(excess + excess_margin, 1)),
        ece=Interval(ece, ece_low, min(ece + ece_margin, 1)),
        chance=float(chance.sum()),
        bins=_score_bins(rows, bins, heaviest.diagonal() * total**2),
    )


def _score_bins(rows: ScoredRows, bins: _Bins, squared_weights: Floats) -> tuple[ScoreBin, ...]:
    """Return the bins that have rows. Kish's effective size allows for weights and for people."""
    weights, people = bins.totals(rows.weight), bins.people()
    scores, positives = bins.totals(rows.weight * rows.score), bins.totals(rows.weight * rows.label)
    return tuple(
        ScoreBin(
            start=at / BINS,
            end=(at + 1) / BINS,
            rows=int(bins.rows[at]),
            people=int(people[at]),
            mean_score=float(scores[at] / weights[at]),
            positive_rate=_wilson(
                float(positives[at] / weights[at]), float(weights[at] ** 2 / squared_weights[at])
            ),
        )
        for at in np.flatnonzero(bins.rows).tolist()
    )


def _wilson(rate: float, size: float) -> Interval:
    """Return a rate among so many independent rows, with Wilson's 95% interval."""
    low, high = wilson(rate, size).tolist()
    return Interval(rate, min(low, rate), max(high, rate))
