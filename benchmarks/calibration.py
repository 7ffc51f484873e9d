"""Coverage of the calibration intervals, and how often calibrated scores are called miscalibrated.

Each sample has two groups of made-up people, of whom one is a fifth. Its scores come from a beta
distribution, and its labels from a known curve of the score. So the true ECE is known, to the
precision of a population of a million.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fairicl.checks.calibration.finding import assess_calibration
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.calibration import BINS
from fairicl.stats.design import Design
from fairicl.stats.looks import Look

SAMPLES, SEED, POPULATION = 100, 0, 1_000_000
SHAPES = {"even": (1, 1), "mostly low": (1, 5), "near 0 and 1": (0.1, 0.2)}
CURVES = {
    "calibrated": lambda score: score,
    "too high": lambda score: expit(logit(score) - 0.5),
    "overconfident": lambda score: expit(logit(score) / 3),
}
DESIGNS = ("plain", "weights", "repeated people", "balanced", "in rounds")
SIZES = (60, 400, 3000)
GROUPS = ("large", "small")


class Outcome(NamedTuple):
    """The shares of the samples at one point, in each of which all the groups count together."""

    shape: str
    curve: str
    design: str
    size: int
    ece_covered: float
    excess_covered: float
    bins_covered: float
    called_miscalibrated: float
    called_unequal: float
    mean_ece: float
    mean_chance: float


class Population:
    """Both groups have the same scores and the same curve, and so the same true figures."""

    def __init__(self, shape, curve, rng):
        self.score = rng.beta(*SHAPES[shape], POPULATION).clip(1e-12, 1 - 1e-12)
        self.chance = CURVES[curve](self.score)
        bins = np.minimum((self.score * BINS).astype(int), BINS - 1)
        self.ece = np.abs(np.bincount(bins, self.chance - self.score)).sum() / POPULATION
        self.excess = (self.score - self.chance).mean()
        self.bin_rates = np.bincount(bins, self.chance, BINS) / np.bincount(bins).clip(1)
        self.label = rng.random(POPULATION) < self.chance
        self.by_label = [np.flatnonzero(self.label == label) for label in (0, 1)]

    def sample(self, design, size, rng) -> PredictionSet:
        """Draw test rows under one design."""
        settings, columns = {}, {}
        if design in ("balanced", "in rounds"):
            # Rounds draw unevenly by group and label. Here the shares are fixed, at one look.
            shares = (0.25,) * 4 if design == "balanced" else (0.2, 0.4, 0.1, 0.3)
            cells = np.repeat(range(4), [round(share * size) for share in shares])
            drawn = np.array([rng.choice(self.by_label[label], len(cells)) for label in (0, 1)])
            at, group = drawn[cells % 2, np.arange(len(cells))], cells // 2
            no, yes = map(len, self.by_label)
            settings = {"population": {"large": (4 * no, 4 * yes), "small": (no, yes)}}
            if design == "balanced":
                settings["balanced"] = True
            else:
                settings["look"] = Look(number=1, rows=size, shrink=1, last=True)
        else:
            at, group = rng.integers(POPULATION, size=size), (np.arange(size) % 5 == 0).astype(int)
        if design == "weights":
            columns["weight"] = rng.lognormal(0, 1, size)
        if design == "repeated people":
            person = np.repeat(np.arange(size), rng.integers(1, 6, size))
            at, group, columns["person"] = at[person], group[person], person
        frame = pd.DataFrame(
            {
                "row_id": np.arange(len(at)),
                "group": np.array(GROUPS)[group],
                "label": np.where(self.label[at], "yes", "no"),
                "prediction": np.where(self.score[at] > 0.5, "yes", "no"),
                "score": self.score[at],
                "status": "ok",
                **columns,
            }
        )
        classes = ("no", "yes")
        return PredictionSet.of(
            frame, Design(classes=classes, groups=GROUPS, reference="large", **settings)
        )


def simulate(
    samples=SAMPLES, shapes=SHAPES, curves=CURVES, designs=DESIGNS, sizes=SIZES
) -> Iterator[Outcome]:
    """Yield the outcome at each combination of a shape, a curve, a design and a size."""
    rng = np.random.default_rng(SEED)
    for shape, curve in product(shapes, curves):
        truth = Population(shape, curve, rng)
        for design, size in product(designs, sizes):
            lines = [_outcomes(truth, truth.sample(design, size, rng)) for _ in range(samples)]
            yield Outcome(shape, curve, design, size, *np.mean(lines, axis=0))


def _outcomes(truth, rows):
    found = assess_calibration(rows).by_basis[rows.design.basis]
    groups = list(found.groups.values())
    everything = [found.overall, *groups]
    rates = [
        (one.positive_rate, truth.bin_rates[round(one.start * BINS)]) for one in groups[0].bins
    ]
    return (
        all(one.ece.low <= truth.ece <= one.ece.high for one in everything),
        all(one.excess.low <= truth.excess <= one.excess.high for one in everything),
        np.mean([rate.low <= true_rate <= rate.high for rate, true_rate in rates]),
        any(one.is_miscalibrated for one in everything),
        max(one.ece.low for one in groups) > min(one.ece.high for one in groups)
        or max(one.excess.low for one in groups) > min(one.excess.high for one in groups),
        groups[-1].ece.value,
        groups[-1].chance,
    )


if __name__ == "__main__":
    table = pd.DataFrame(simulate())
    print(f"{len(table)} points, {SAMPLES} samples each.\n")
    covered = ["ece_covered", "excess_covered", "bins_covered"]
    print(table.groupby("design")[covered].mean().round(3))
    print("Lowest at one point:", table[covered].min().round(3).to_dict(), end="\n\n")
    print(f"Groups called unequal, at most: {table['called_unequal'].max():.1%}\n")
    called = table.groupby(["curve", "size"])["called_miscalibrated"].agg(["mean", "min", "max"])
    print("Called miscalibrated:", called.round(3), sep="\n", end="\n\n")
    calibrated = table[table["curve"] == "calibrated"].groupby(["design", "size"])
    print("The small group's ECE where the truth is 0:")
    print(calibrated[["mean_ece", "mean_chance"]].mean().round(3))
