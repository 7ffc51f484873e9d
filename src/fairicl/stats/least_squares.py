"""Estimates how an amount differs between groups, by least squares with robust errors.

The amount is regressed on the groups, on any numeric factors, and on a constant for each stratum.
Each group's coefficient is a weighted sum of the rows' amounts, and its error is found from those
weights and the residuals. So the errors need no equal variances, and allow for people with several
rows. docs/statistics.md has the method.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairicl.stats.counts import Codes, Floats, sums
from fairicl.stats.strata import t_score

_LEAST_VARIATION = 1e-9
"""A column is taken to add nothing if the other columns leave under this share of it."""
_SMALL_STRATUM = 10
"""A stratum with fewer rows than this counts as one piece of evidence."""
_MOST_KURTOSIS = 7
"""One wild amount would otherwise leave hardly any degrees of freedom."""


class Coefficient(NamedTuple):
    """Holds a group's mean amount less the reference group's. What is undefined is NaN.

    Attributes:
        value: The difference.
        error: Its standard error.
        people: The number of equally weighted people whom that error, in effect, rests on.
        skew: The skewness of the estimate, which a few very large amounts give it.
        kurtosis: The kurtosis of the residuals, which is 3 if they are normal.
    """

    value: float = math.nan
    error: float = math.nan
    people: float = 0.0
    skew: float = 0.0
    kurtosis: float = 3.0

    def bounds(self, tests: float = 1) -> tuple[float, float]:
        """Return the ends of the 95% interval, widened for a family of this many tests.

        It is Student's interval, with the end on the side of a long tail moved out by Johnson's
        correction, because a sample that misses the tail looks both lower and more precise.
        """
        # Heavy tails make the error itself less certain, which costs degrees of freedom.
        freedom = (self.people - 1) * 2 / (min(max(self.kurtosis, 3), _MOST_KURTOSIS) - 1)
        t = float(t_score(freedom, tests))
        shift = min(abs(self.skew) * (2 * t * t + 1) / 6, t)
        below, above = (t + shift, t) if self.skew < 0 else (t, t + shift)
        return self.value - below * self.error, self.value + above * self.error


@dataclass(frozen=True, eq=False)
class Regression:
    """Holds the rows of one regression. Each array has an entry, or a line, for each row.

    Attributes:
        amount: The amounts.
        group: The groups, numbered from 0, which is the reference.
        weight: The sampling weights.
        controls: The numeric factors to adjust for. There may be none.
        stratum: The strata, each of which gets a constant of its own.
        person: The people, or None if each row is another person.
    """

    amount: Floats
    group: Codes
    weight: Floats
    controls: Floats
    stratum: Codes
    person: Codes | None = None

    def coefficients(self, groups: int) -> list[Coefficient]:
        """Return the difference from the reference for each of the groups from 1 up."""
        count = groups - 1 + self.controls.shape[1]
        # The table of indicators is never built, since it could hold a million rows of 200 groups.
        units = np.eye(count)
        products = np.array(
            [self._products(self._combined(unit, groups), groups) for unit in units]
        )
        scale = np.sqrt(np.maximum(np.diag(products), 0))
        scale = np.where(scale > _LEAST_VARIATION * math.sqrt(self.weight.sum()), scale, np.inf)
        correlations = products / np.outer(scale, scale)
        inverse = np.linalg.pinv(correlations, _LEAST_VARIATION, hermitian=True)
        is_identified = np.isclose(np.diag(inverse @ correlations), 1)
        inverse /= np.outer(scale, scale)

        amount = demeaned(self.amount, self.stratum, self.weight)
        slopes = inverse @ self._products(amount, groups)
        residual = (amount - self._combined(slopes, groups)) * self._residual_correction()
        return [
            self._coefficient(slopes[i], self.weight * self._combined(inverse[i], groups), residual)
            if is_identified[i]
            else Coefficient()
            for i in range(groups - 1)
        ]

    def _combined(self, slopes: Floats, groups: int) -> Floats:
        """Return the indicators and the factors times some slopes, less each stratum's mean."""
        values = np.append(0.0, slopes[: groups - 1])[self.group]
        values = values + self.controls @ slopes[groups - 1 :]
        return demeaned(values, self.stratum, self.weight)

    def _products(self, values: Floats, groups: int) -> Floats:
        """Return the weighted sum of some values times each indicator, and times each factor."""
        weighted = self.weight * values
        return np.append(sums(self.group, weighted, groups)[1:], weighted @ self.controls)

    @cached_property
    def _cluster(self) -> Codes | None:
        """Return the sets of rows whose errors are taken together, or None if each stands alone.

        They are the people or, without those, the small strata. A small stratum's constant mixes
        its rows' errors, so a row's own residual understates a group that varies more.
        """
        in_small = np.bincount(self.stratum)[self.stratum] < _SMALL_STRATUM
        if self.person is not None or not (self.stratum.any() and in_small.any()):
            return self.person
        return pd.factorize(np.where(in_small, -1 - self.stratum, np.arange(len(in_small))))[0]

    def _residual_correction(self) -> Floats | float:
        """Return the factor that undoes the shrinking of residuals by a stratum's own constant."""
        if not self.stratum.any():
            return 1.0
        own = self.weight
        if self._cluster is not None:
            cluster = pd.factorize(self._cluster * (int(self.stratum.max()) + 1) + self.stratum)[0]
            own = sums(cluster, self.weight)[cluster]
        of_others = 1 - own / sums(self.stratum, self.weight)[self.stratum]
        return np.asarray(1 / np.sqrt(np.where(of_others > 1e-9, of_others, 1)))

    def _coefficient(self, value: float, row_weight: Floats, residual: Floats) -> Coefficient:
        """Return a coefficient that is the sum of `row_weight` times the rows' amounts."""

        def by_person(values: Floats) -> Floats:
            return values if self._cluster is None else sums(self._cluster, values)

        # A person who is a large share of one side of the difference pulls it toward themselves.
        share = np.maximum(by_person(row_weight.clip(min=0)), -by_person(row_weight.clip(max=0)))
        if share.max() > 1 - 1e-9:
            return Coefficient(float(value))
        influence = by_person(row_weight * residual) / np.sqrt(1 - share)
        error = math.sqrt(influence @ influence)
        people = float((share**2).sum() ** 2 / (share**4).sum())
        # A small group often misses its own long tail, which the other rows' residuals still show.
        net_weight = by_person(row_weight)
        if np.abs(net_weight).sum() < 1:
            # The groups are compared within the clusters, so each cluster's weights cancel.
            net_weight = row_weight
        expected = _skewness(residual) * math.sqrt(len(residual)) * _skewness(net_weight)
        skew = max(_skewness(influence), expected, key=abs)
        squares = residual**2
        kurtosis = float((squares**2).mean() / squares.mean() ** 2) if error > 0 else 3.0
        return Coefficient(float(value), error, round(people, 6), skew, kurtosis)


def _skewness(terms: Floats) -> float:
    """Return the skewness of a sum of independent terms, each with a mean of 0."""
    size = math.sqrt(terms @ terms)
    return float(((terms / size) ** 3).sum()) if size > 0 else 0.0


def demeaned(values: Floats, stratum: Codes, weight: Floats | None = None) -> Floats:
    """Return each value less the mean of its stratum."""
    weight = np.ones(len(values)) if weight is None else weight
    means = sums(stratum, weight * values) / np.maximum(sums(stratum, weight), 1e-300)
    return np.asarray(values - means[stratum])
