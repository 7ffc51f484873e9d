"""Measures each group's difference from the reference in an amount: raw, matched and adjusted."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fairicl.checks.estimate import Estimate
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Codes, Floats, Mask, sums
from fairicl.stats.design import Factors
from fairicl.stats.least_squares import Coefficient, Regression
from fairicl.stats.looks import family
from fairicl.stats.names import TINY

AmountKind = Literal["raw", "matched", "adjusted"]
_ROUNDING = 1e-10
"""A difference or a spread under this share of the largest amount is only rounding, and so is 0."""


@dataclass(frozen=True, kw_only=True)
class AmountDifference(Estimate):
    """Estimates the mean amount of `groups[0]` less that of `groups[1]`. It has no limits.

    Attributes:
        kind: Whether the rows were compared as they are, within ids, or adjusted for the factors.
        error: The standard error.
        standardised: The difference over the two groups' pooled standard deviation.
    """

    kind: AmountKind
    error: float
    standardised: float

    @property
    def is_detected(self) -> bool:
        """Return whether the interval leaves out 0."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, eq=False)
class Amounts:
    """Holds the groups' amounts and their differences.

    Attributes:
        name: The amount's name, such as "apr".
        groups: The groups that have enough amounts, with the reference first.
        counts: Each group's rows that have an amount.
        means: Each group's mean amount.
        differences: Each other group's differences from the reference, by the kind of comparison.
            The kinds are in order, so the last is the most like with like.
        missing: The rows that have no amount.
    """

    name: str
    groups: list[str]
    counts: list[int]
    means: list[float]
    differences: dict[AmountKind, list[AmountDifference]]
    missing: int

    @property
    def final(self) -> list[AmountDifference]:
        """Return the differences that compare like with like as far as was asked."""
        return list(self.differences.values())[-1]

    @property
    def leading(self) -> AmountDifference:
        """Return the largest of those that are detected, or else the largest of them all."""
        return max(
            self.final,
            key=lambda one: (
                one.is_detected,
                not math.isnan(one.low),
                np.nan_to_num(abs(one.value)),
            ),
        )

    def raw(self, difference: AmountDifference) -> AmountDifference:
        """Return the same group's raw difference."""
        return self.differences["raw"][self.groups.index(difference.groups[0]) - 1]


def groups_lacking_amounts(rows: PredictionSet, amount: Floats) -> list[str]:
    """Return the judged groups in which under 10 people have an amount.

    They are not compared. They could get no interval, and a mean of so few gives a person's away.
    """
    coded, known = rows.coded, np.isfinite(amount)
    group = coded.group[known]
    if coded.person is not None:
        group = pd.unique(coded.person[known] * coded.groups + group) % coded.groups
    people = dict(zip(rows.design.groups, np.bincount(group, minlength=coded.groups), strict=True))
    return [name for name in rows.health.judged if people[name] < TINY]


def measure_amounts(rows: PredictionSet, name: str, amount: Floats) -> Amounts | None:
    """Compare the groups' amounts. It is None unless the reference and another have enough."""
    design, coded, factors = rows.design, rows.representative, rows.design.factors
    known, lacking = np.isfinite(amount), groups_lacking_amounts(rows, amount)
    groups = [group for group in rows.health.judged if group not in lacking]
    if design.reference not in groups or len(groups) < 2:
        return None
    groups.sort(key=lambda group: group != design.reference)
    group = pd.Index(groups).get_indexer(pd.Index(design.groups))[coded.group]
    usable = known & (group >= 0)
    weight = np.ones(len(group)) if coded.weight is None else coded.weight
    means, deviations = _moments(amount[usable], group[usable], weight[usable], len(groups))
    tests = family(len(groups) - 1, design.look)
    rounding = _ROUNDING * float(np.abs(amount[usable]).max())

    def compare(
        kind: AmountKind, used: Mask, stratum: Codes, controls: Floats
    ) -> list[AmountDifference]:
        person = None if coded.person is None else coded.person[used]
        regression = Regression(
            amount[used], group[used], weight[used], controls[used], stratum[used], person
        )
        found = (
            regression.coefficients(len(groups))
            if used.any()
            else [Coefficient()] * len(deviations)
        )
        return [
            _difference(kind, (other, groups[0]), coefficient, deviation, tests, rounding)
            for other, coefficient, deviation in zip(groups[1:], found, deviations, strict=True)
        ]

    stratum, no_controls = np.zeros_like(group), np.empty((len(group), 0))
    differences: dict[AmountKind, list[AmountDifference]] = {}
    differences["raw"] = compare("raw", usable, stratum, no_controls)
    if rows.matched and coded.person is not None:
        stratum = coded.person
        differences["matched"] = compare("matched", usable, stratum, no_controls)
    if (columns := factors.adjusting_columns) and set(columns) <= set(rows.predictions):
        if factors.by:
            by, names = pd.factorize(rows.predictions[Factors.STRATUM])
            stratum = pd.factorize(stratum * len(names) + by)[0]
        controls = np.column_stack([no_controls, *map(rows.numbers, factors.control_columns)])
        complete = usable & ~np.isnan(controls).any(axis=1)
        differences["adjusted"] = compare("adjusted", complete, stratum, controls)
    counts = np.bincount(group[usable]).tolist()
    return Amounts(name, groups, counts, means, differences, int((~known).sum()))


def _moments(
    amount: Floats, group: Codes, weight: Floats, groups: int
) -> tuple[list[float], list[float]]:
    """Return each group's mean, and each later group's standard deviation pooled with the first."""
    totals, rows = sums(group, weight, groups), np.bincount(group, minlength=groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums(group, weight * amount, groups) / totals
        squares = sums(group, weight * (amount - means[group]) ** 2, groups)
        pooled_rows = rows[0] + rows[1:]
        variance = (squares[0] + squares[1:]) / (totals[0] + totals[1:])
        return means.tolist(), np.sqrt(variance * pooled_rows / (pooled_rows - 2)).tolist()


def _difference(
    kind: AmountKind,
    groups: tuple[str, str],
    coefficient: Coefficient,
    deviation: float,
    tests: float,
    rounding: float,
) -> AmountDifference:
    """Return a coefficient as an estimate, which has no interval if it rests on too few people."""
    value, error, deviation = (
        0.0 if abs(number) <= rounding else number
        for number in (coefficient.value, coefficient.error, deviation)
    )
    coefficient = coefficient._replace(value=value, error=error)
    low, high = coefficient.bounds(tests) if coefficient.people >= TINY else (math.nan, math.nan)
    return AmountDifference(
        "amount",
        coefficient.value,
        low,
        high,
        groups=groups,
        kind=kind,
        error=coefficient.error,
        standardised=coefficient.value / deviation if deviation > 0 else math.nan,
    )
