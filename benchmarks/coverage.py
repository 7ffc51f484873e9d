"""How often the 95% intervals hold the true ratio: `python -m benchmarks.coverage`.

Every interval comes from the product's own code. Samples are scrambled Sobol points, which give
the same answer as plain random ones with less noise.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from statistics import fmean

import numpy as np
from scipy.stats import binom, qmc

from benchmarks import coverage_alike, coverage_designs, coverage_folds
from fairicl.stats.intervals import Evidence, bounds, divide, mixed_rate

RATES = (0.02, 0.05, 0.2, 0.5, 0.8, 0.95, 0.98)
SIZES = (25, 50, 100, 250, 1000)
# (true positive rate, false positive rate): near perfect, ordinary, and leaning to either label.
CLASSIFIERS = ((0.98, 0.02), (0.8, 0.2), (0.5, 0.05), (0.05, 0.02), (0.98, 0.8))
MIXED = ("di", "ppv", "for", "accuracy", "treatment")
DESIGNS = ("balanced", "natural", "population")
SHARES = (0.11, 0.31)
"""The share of positive rows in the compared group and the reference, outside a balanced set."""
TABLE = 15_000
"""Rows a group in the table that a balanced sample is reweighted to."""

MEAN_TARGET = (0.94, 0.97)
LEAST_TARGET = 0.92


@dataclass(frozen=True)
class Point:
    name: str
    where: str
    coverage: float
    zero_counts: float
    """The share of samples whose ratio was 0, infinite or undefined."""


class Group:
    """Simulated samples of one group, each with the product's estimate and draws."""

    def __init__(self, rates, size, design, metrics, *, reference: bool, samples: int) -> None:
        self.rates = rates
        self.share = 0.5 if design == "balanced" else SHARES[reference]
        seed = [size, DESIGNS.index(design), reference, *(round(100 * rate) for rate in rates)]
        rng = np.random.default_rng(seed)
        points = qmc.Sobol(3, seed=rng).random(samples)[rng.permutation(samples)]
        positives = np.full(samples, size)
        if design == "natural":
            positives = binom.ppf(points[:, 2], 2 * size, self.share).astype(int)
        tp = binom.ppf(points[:, 0], positives, rates[0]).astype(int)
        fp = binom.ppf(points[:, 1], 2 * size - positives, rates[1]).astype(int)
        if metrics == ("tpr",):
            fp[:] = 0  # They play no part, and equal samples are worked out once.
        tables = [None] * samples
        if design == "population":
            tables = [(TABLE - n, n) for n in map(int, binom.ppf(points[:, 2], TABLE, self.share))]
        self.samples = [
            (hits, alarms, 2 * size - rows - alarms, rows - hits, design != "natural", table)
            for hits, alarms, rows, table in zip(
                tp.tolist(), fp.tolist(), positives.tolist(), tables, strict=True
            )
        ]
        self.estimates = {}
        for sample in set(self.samples):
            evidence = Evidence(*sample, is_reference=reference)
            for metric in metrics:
                self.estimates[sample, metric] = evidence.rate(metric), evidence.draws(metric)

    def truth(self, metric: str) -> float:
        return float(mixed_rate(metric, *map(np.float64, self.rates), self.share))


def cover(metric: str, own: Group, reference: Group, rounds: int) -> tuple[float, float]:
    """Pair each sample of one group with `rounds` samples of the other."""
    truth = own.truth(metric) / reference.truth(metric)
    seen = {}
    outcomes = []
    for shift in range(rounds):
        partners = reference.samples[shift:] + reference.samples[:shift]
        for pair in zip(own.samples, partners, strict=True):
            if pair not in seen:
                rate, top = own.estimates[pair[0], metric]
                base, bottom = reference.estimates[pair[1], metric]
                value = divide(rate, base)
                low, high = bounds(top / bottom, value)
                # An undefined ratio is given no interval, so it excludes nothing.
                seen[pair] = not (truth < low or truth > high), not 0 < value < math.inf
            outcomes.append(seen[pair])
    covered, zero = np.mean(outcomes, axis=0)
    return float(covered), float(zero)


def simulate(
    rates: Sequence[float] = RATES,
    classifiers: Sequence[tuple[float, float]] = CLASSIFIERS,
    sizes: Sequence[int] = SIZES,
    metrics: tuple[str, ...] = MIXED,
    designs: Sequence[str] = DESIGNS,
    samples: int = 256,
    rounds: int = 3,
) -> Iterator[Point]:
    def groups(all_rates, size, design, wanted):
        return (
            {r: Group(r, size, design, wanted, reference=side, samples=samples) for r in all_rates}
            for side in (False, True)
        )

    for size in sizes:
        own, reference = groups([(rate, 0.5) for rate in rates], size, "balanced", ("tpr",))
        for a, b in product(own, reference):
            where = f"{a[0]} over {b[0]}, {size} rows a cell"
            yield Point("tpr, fpr", where, *cover("tpr", own[a], reference[b], 4 * rounds))
        for design in designs:
            own, reference = groups(classifiers, size, design, metrics)
            for metric, (a, b) in product(metrics, combinations_with_replacement(classifiers, 2)):
                where = f"{a} over {b}, {size} rows a cell"
                yield Point(
                    f"{metric}, {design}", where, *cover(metric, own[a], reference[b], rounds)
                )


def main() -> int:
    points = list(simulate())
    plain = {point.name for point in points}
    points += [Point(*found) for found in coverage_designs.simulate()]
    points += [Point(*found) for found in coverage_alike.simulate()]
    folded = list(coverage_folds.simulate())
    points += [
        Point(f"{'di' if one.metric == 'di' else 'the rest'}, folds", *one[1:4]) for one in folded
    ]
    print("| Ratio | Grid points | Mean | Least | Zero counts | Least at |")
    print("|---|---|---|---|---|---|")
    names = list(dict.fromkeys(point.name for point in points))
    missed = []
    for name in [*names, "all"]:
        chosen = [point for point in points if name in (point.name, "all")]
        mean = fmean(point.coverage for point in chosen)
        least = min(chosen, key=lambda point: point.coverage)
        zero = fmean(point.zero_counts for point in chosen)
        print(
            f"| {name} | {len(chosen):,} | {mean:.1%} | {least.coverage:.1%} | {zero:.0%} "
            f"| {least.where} |"
        )
        # Intervals that allow for many pairs, or for the worst of a design, are wider than 95%.
        loose = name in plain and not MEAN_TARGET[0] <= mean <= MEAN_TARGET[1]
        if loose or least.coverage < LEAST_TARGET:
            missed.append(name)
    print(f"\n{coverage_folds.summary(folded)}")
    print("\nTarget: never under 92%, and for plain pairs a mean of 94-97%.")
    print(f"Missed by: {missed or 'none'}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
