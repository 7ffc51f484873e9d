"""The rows that an explanation is drawn from, weighted as the verdict weights them."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Coded, Codes, Floats, Mask, encode, population_totals, sums
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.overall import cell_weights

HIGHER, LOWER, OTHER = range(3)
_MOST_ROWS = 2_000
"""Of each answer, for each of the two groups and for all others together."""


@dataclass(frozen=True, eq=False)
class Sample:
    position: Codes
    """In the predictions."""
    side: Codes
    """HIGHER, LOWER or OTHER."""
    answer: Mask
    weight: Floats
    """For rates."""
    stands_for: Floats
    """The answered rows that each was drawn from. It is 1 unless there were very many."""
    person: Codes

    def __len__(self) -> int:
        return len(self.side)

    def where(self, rows: Mask) -> "Sample":
        return Sample(*(values[rows] for values in vars(self).values()))

    @property
    def balanced_weight(self) -> Floats:
        """Each of the two groups weighs a half, and other rows nothing."""
        totals = sums(self.side, self.weight, 3)[self.side]
        return np.where(self.side == OTHER, 0.0, self.weight / totals / 2)

    def people(self, rows: Mask) -> int:
        return len(np.unique(self.person[rows]))

    def difference(self, hits: Mask, among: Mask | None = None) -> "RateDifference":
        """Between the two groups' rates of `hits`."""
        rows = (self.side != OTHER) & (True if among is None else among)
        blank = np.zeros(len(self), np.intp)
        coded = Coded(self.side, blank, blank > 0, blank, blank, 3, self.weight, self.person)
        total = sums(self.side, self.weight * rows, 3)[:2]
        rates = sums(self.side, self.weight * (rows & hits), 3)[:2] / total
        size = DesignEffect(coded).efficiency(hits, rows)[:2] * total
        return RateDifference(
            (float(rates[0]), float(rates[1])), float(variance(rates, size).sum())
        )


@dataclass(frozen=True)
class RateDifference:
    rates: tuple[float, float]
    variance: float

    @property
    def value(self) -> float:
        return self.rates[0] - self.rates[1]

    def margin(self, tests: int = 1) -> float:
        """Of a 95% interval that holds together with those of the other tests."""
        return float(NormalDist().inv_cdf(1 - 0.025 / tests) * self.variance**0.5)


def variance(rate: Floats, size: Floats) -> Floats:
    """Agresti and Caffo's, which is not 0 for a rate of 0."""
    middle = (rate * size + 1) / (size + 2)
    return middle * (1 - middle) / (size + 2)


def draw(result: PredictionSet, pair: tuple[str, str], rng: np.random.Generator) -> Sample | None:
    """With the pair's first group as HIGHER. None if the answers cannot give a group's rate."""
    coded = encode(result.predictions, result.design).for_selection()
    side = np.full(coded.groups, OTHER)
    side[[result.design.groups.index(group) for group in pair]] = HIGHER, LOWER
    weight = np.ones(len(coded.group)) if coded.weight is None else coded.weight
    if result.design.basis == "population":
        totals = population_totals(coded, result.design) * (side != OTHER)[:, None]
        if (by_cell := cell_weights(coded.cell_totals(coded.answered), totals)) is None:
            return None
        weight = weight * np.where(side[coded.group] == OTHER, 1.0, by_cell[coded.cell])
    every = np.arange(len(weight))
    person = every if coded.person is None else coded.person
    sample = Sample(
        every, side[coded.group], coded.prediction == 1, weight, np.ones(len(every)), person
    ).where(coded.answered & (weight > 0))
    return _thinned(sample, rng) if np.isin([HIGHER, LOWER], sample.side).all() else None


def _thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """Drawn by group and answer and weighted back, so the rates stay exactly what they were."""
    cell = sample.side * 2 + sample.answer
    kept = np.zeros(len(sample), bool)
    for one in range(6):
        kept[rng.permutation(np.flatnonzero(cell == one))[:_MOST_ROWS]] = True
    drawn, own = sample.where(kept), cell[kept]
    return replace(
        drawn,
        weight=drawn.weight * sums(cell, sample.weight)[own] / sums(own, drawn.weight)[own],
        stands_for=np.bincount(cell)[own] / np.bincount(own)[own],
        person=pd.factorize(drawn.person)[0],
    )
