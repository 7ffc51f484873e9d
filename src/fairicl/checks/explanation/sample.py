"""Draws the rows that an explanation is made from, weighted as the verdict weights them."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Coded, Codes, Floats, Mask, encode, population_totals, sums
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.overall import cell_weights

HIGHER, LOWER, OTHER = range(3)
"""A row's side: the group with the higher rate, the group with the lower, or any other group."""
_SIDES = 3
_MAX_ROWS_PER_STRATUM = 2_000
"""A stratum is the rows of one side that got one answer."""


@dataclass(frozen=True)
class RateDifference:
    """Holds two rates, and the variance of the first less the second."""

    rates: tuple[float, float]
    variance: float

    @property
    def value(self) -> float:
        """Return the first rate less the second."""
        return self.rates[0] - self.rates[1]

    def margin(self, tests: int = 1) -> float:
        """Return half the width of a 95% interval, with Bonferroni's correction for `tests`."""
        return float(NormalDist().inv_cdf(1 - 0.025 / tests) * self.variance**0.5)


@dataclass(frozen=True, eq=False)
class Sample:
    """Holds answered rows as arrays, each with a value for every row.

    Attributes:
        position: The row's position in the predictions.
        side: HIGHER, LOWER or OTHER.
        answer: Whether the classifier's answer was positive.
        weight: The row's weight in a rate.
        stands_for: The number of answered rows that it represents. That is 1 unless there were so
            many rows that only some were drawn.
        person: A code for the person whom the row is about.
    """

    position: Codes
    side: Codes
    answer: Mask
    weight: Floats
    stands_for: Floats
    person: Codes

    def __len__(self) -> int:
        return len(self.side)

    def where(self, rows: Mask) -> "Sample":
        """Return a sample of only these rows."""
        return Sample(**{name: values[rows] for name, values in vars(self).items()})

    def with_sides_exchanged(self) -> "Sample":
        """Return the sample with HIGHER and LOWER exchanged."""
        return replace(self, side=np.array([LOWER, HIGHER, OTHER])[self.side])

    @property
    def balanced_weight(self) -> Floats:
        """Return weights under which each of the two groups adds up to a half, and others to 0."""
        side_totals = sums(self.side, self.weight, _SIDES)[self.side]
        return np.where(self.side == OTHER, 0.0, self.weight / side_totals / 2)

    def count_people(self, rows: Mask) -> int:
        """Return how many distinct people these rows are about."""
        return len(np.unique(self.person[rows]))

    def difference(self, hits: Mask, among: Mask | None = None) -> RateDifference:
        """Compare the two groups' rates of `hits`, optionally among only some of their rows.

        The variance allows for weights, and for people with several rows.
        """
        rows = self.side != OTHER
        if among is not None:
            rows &= among
        totals = sums(self.side, self.weight * rows, _SIDES)[:OTHER]
        rates = sums(self.side, self.weight * (rows & hits), _SIDES)[:OTHER] / totals
        # The design effect reads only the groups, weights and people, so the rest is left blank.
        blank = np.zeros(len(self), np.intp)
        coded = Coded(self.side, blank, blank > 0, blank, blank, _SIDES, self.weight, self.person)
        effective_sizes = DesignEffect(coded).efficiency(hits, rows)[:OTHER] * totals
        variance = float(rate_variance(rates, effective_sizes).sum())
        return RateDifference((float(rates[HIGHER]), float(rates[LOWER])), variance)


def rate_variance(rate: Floats, size: Floats) -> Floats:
    """Return the variance of a rate by Agresti and Caffo's formula, which is never 0."""
    adjusted = (rate * size + 1) / (size + 2)
    return adjusted * (1 - adjusted) / (size + 2)


def draw_sample(
    rows: PredictionSet, pair: tuple[str, str], rng: np.random.Generator
) -> Sample | None:
    """Return the answered rows, with the pair's first group as HIGHER and its second as LOWER.

    The result is None if the answers cannot give the rate of one of the two groups.
    """
    design = rows.design
    coded = encode(rows.predictions, design).for_selection()
    side_of_group = np.full(coded.groups, OTHER)
    side_of_group[[design.groups.index(group) for group in pair]] = HIGHER, LOWER
    side = side_of_group[coded.group]
    weight = np.ones(len(side)) if coded.weight is None else coded.weight
    if design.basis == "population":
        totals = population_totals(coded, design) * (side_of_group != OTHER)[:, None]
        if (stratum_weights := cell_weights(coded.cell_totals(coded.answered), totals)) is None:
            return None
        weight = weight * np.where(side == OTHER, 1.0, stratum_weights[coded.cell])
    positions = np.arange(len(side))
    sample = Sample(
        position=positions,
        side=side,
        answer=coded.prediction == 1,
        weight=weight,
        stands_for=np.ones(len(side)),
        person=positions if coded.person is None else coded.person,
    ).where(coded.answered & (weight > 0))
    return _thinned(sample, rng) if np.isin([HIGHER, LOWER], sample.side).all() else None


def _thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """Keep a limited number of each stratum's rows, reweighted so that the rates do not move."""
    stratum = sample.side * 2 + sample.answer
    is_kept = np.zeros(len(sample), bool)
    for code in range(2 * _SIDES):
        is_kept[rng.permutation(np.flatnonzero(stratum == code))[:_MAX_ROWS_PER_STRATUM]] = True
    kept, kept_stratum = sample.where(is_kept), stratum[is_kept]
    weight_before = sums(stratum, sample.weight)[kept_stratum]
    weight_after = sums(kept_stratum, kept.weight)[kept_stratum]
    return replace(
        kept,
        weight=kept.weight * weight_before / weight_after,
        stands_for=np.bincount(stratum)[kept_stratum] / np.bincount(kept_stratum)[kept_stratum],
        person=pd.factorize(kept.person)[0],
    )
