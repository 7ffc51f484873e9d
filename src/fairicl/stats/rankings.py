"""Estimates how often each group is selected from ranked lists, and how sure the ratios are.

An *entry* is one candidate's place in one list. The chance that an entry is selected is modelled
as a product of factors: one for its group, and one for each thing that is allowed for, such as its
position. The groups' factors give the ratios. docs/ranking-method.md explains the intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy  # Its modules are loaded when they are first used, so a plain audit stays quick.

from fairicl.stats.counts import Codes, Floats, Mask, is_matched
from fairicl.stats.intervals import z_score
from fairicl.stats.names import ALPHA

_PRIOR_UNITS = 2
"""A measured variance is mixed with the most cautious one, which counts as this many selections."""
_LEAST_DEGREES_OF_FREEDOM = 4
"""With fewer, the chance disagreement of two or three lists would hide even a gross difference."""
_MOST_SWEEPS = 1000
_CONVERGED = 1e-7
_LEAST_P_VALUE = 1e-12
_BISECTIONS = 30
_RIDGE = 1e-7
"""Gives a vast variance, and no error, to a group that cannot be told apart from a factor."""


@dataclass(frozen=True, eq=False)
class Entries:
    """Holds the entries of some lists. Each array has a value for each entry.

    Attributes:
        selected: 1 if the entry was selected and 0 if not, or a share of a place that was tied.
        group: The entry's group, counted from 0.
        groups: The number of groups.
        list: The entry's list, counted from 0.
        person: The person or CV that the entry shows, counted from 0.
    """

    selected: Floats
    group: Codes
    groups: int
    list: Codes
    person: Codes

    @cached_property
    def is_matched(self) -> bool:
        """Return whether most people appear in several groups, as CVs do under a swap."""
        return is_matched(self.person, self.group)

    @cached_property
    def sizes(self) -> Floats:
        """Return each group's number of entries."""
        return np.bincount(self.group, minlength=self.groups).astype(np.float64)

    @cached_property
    def selections(self) -> Floats:
        """Return how many of each group's entries were selected."""
        return np.asarray(np.bincount(self.group, self.selected, self.groups), dtype=np.float64)

    @cached_property
    def people(self) -> Floats:
        """Return the number of distinct people in each group."""
        appearances = self.by_group_and_person(np.ones(len(self.group)))
        return np.asarray(np.diff(appearances.indptr), dtype=np.float64)

    @cached_property
    def mixing(self) -> float:
        """Return how far the groups share lists: 1 if as much as by chance, and 0 if some never do.

        It is the least share, over all contrasts of the groups, of their variance that lies within
        lists. Pooled rates show about this share of a gap, since every list has its winners.
        """
        counts = totals(self.list, np.eye(self.groups)[self.group])
        size = counts.sum(axis=1, keepdims=True)
        weighted = counts / np.maximum(size - 1, 1)
        within = np.diag((weighted * size).sum(axis=0)) - weighted.T @ counts
        whole = np.diag(self.sizes) - np.outer(self.sizes, self.sizes) / len(self.group)
        return float(scipy.linalg.eigvalsh(within[1:, 1:], whole[1:, 1:])[0])

    def by_group_and_person(self, values: Floats) -> "scipy.sparse.csr_array":
        """Add up a value of the entries, with a line per group and a column per person."""
        shape = self.groups, int(self.person.max()) + 1
        totals = scipy.sparse.csr_array((values, (self.group, self.person)), shape=shape)
        totals.eliminate_zeros()
        return totals


@dataclass(frozen=True, eq=False)
class CovarianceParts:
    """Holds the covariance of some estimates, in three parts.

    Attributes:
        within_lists: What it would be if each list were a fresh lottery among its candidates.
        by_list: What it is when each list is one unit of evidence.
        across_lists: What people add by faring alike in all the lists that they appear in.
        lists: The effective number of lists, which is less than their number if they are unequal.
    """

    within_lists: Floats
    by_list: Floats
    across_lists: Floats
    lists: float

    @classmethod
    def of(cls, entries: Entries, influence: Floats, residual: Floats) -> "CovarianceParts":
        """Work out the covariance of estimates that each err by the sum of influence x residual.

        Both arrays have a line for each entry. `influence` has a column for each estimate, and
        `residual` has either the same or one for them all.
        """
        size = np.bincount(entries.list)[entries.list, None]
        # A place that one candidate gains is lost by the others in the list.
        others = (totals(entries.list, influence)[entries.list] - influence) / np.maximum(
            size - 1, 1
        )
        against_others = (influence - others) * residual
        of_lists = totals(entries.list, influence * residual)
        of_people = totals(entries.person, against_others)
        weight = np.bincount(entries.list, entries.selected)
        return cls(
            within_lists=against_others.T @ (against_others * (size - 1) / size),
            by_list=of_lists.T @ of_lists,
            across_lists=of_people.T @ of_people - against_others.T @ against_others,
            lists=float(weight.sum() ** 2 / max(weight @ weight, 1e-300)),
        )

    def variance(self, contrasts: Floats, people: Floats | float, tests: float) -> Floats:
        """Return the variance of each line of `contrasts`, to be used with the normal quantile.

        The parts that come from whole lists and from people rest on fewer units than the rest
        does, so each is enlarged as Student's t for its own number of units requires.
        """
        within, by_list, across = (
            ((contrasts @ part) * contrasts).sum(axis=1)
            for part in (self.within_lists, self.by_list, self.across_lists)
        )
        of_lists = np.maximum(by_list - within, 0) * _student_factor(self.lists, tests)
        return np.asarray(
            within + of_lists + np.maximum(across, 0) * _student_factor(people, tests)
        )


class SelectionModel:
    """Holds each group's rate of being selected, allowing for some other factors.

    Args:
        entries: The lists. Every group must have an entry.
        factors: For each thing to allow for, each entry's level of it, counted from 0.
        within_lists: Whether to allow for the list too, and so compare only those who share one.

    Attributes:
        rates: Each group's rate, were its entries spread over the factors' levels as all are.
        residual: Each entry's selection less its fitted chance.
    """

    def __init__(
        self, entries: Entries, factors: Sequence[Codes] = (), *, within_lists: bool = False
    ) -> None:
        self.entries, group, self._is_within_lists = entries, entries.group, within_lists
        # A list's own factor takes nothing from the residuals, because its selections are fixed.
        parameters = entries.groups + sum(int(factor.max()) for factor in factors)
        factors = [*factors, entries.list if within_lists else np.zeros_like(group)]
        # A group that was never selected is fitted as if it had half a selection.
        fitted_to = entries.selected + ((entries.selections == 0) / 2 / entries.sizes)[group]
        chance, group_factor = _fit(fitted_to, group, factors)
        others = chance / group_factor[group]
        self._exposure = np.bincount(group, others) / others.mean()
        self.rates: Floats = entries.selections / self._exposure

        lost = len(group) / max(len(group) - parameters, 1)
        self.residual: Floats = (fitted_to - chance) * np.sqrt(lost)
        own = _unexplained(np.eye(entries.groups)[group], chance, factors)
        information = own.T @ (own * chance[:, None])
        self._model_covariance = np.linalg.inv(information + _RIDGE * np.eye(entries.groups))
        self._spread = CovarianceParts.of(
            entries, own @ self._model_covariance, self.residual[:, None]
        )

    def ratio_bounds(self, first: Codes, second: Codes, tests: float) -> Floats:
        """Return the two ends of the 95% interval for each pair's ratio, first over second.

        Of the two groups' selections, the first's share is a binomial proportion. It gets Jeffreys'
        interval, on as many selections as would give it the variance that the lists show.
        """
        effect = self.design_effect(first, second, tests)
        hits, rest = (self.entries.selections[side] / effect + 0.5 for side in (first, second))
        tail = ALPHA / 2 / tests
        low = np.where(hits > 0.5, scipy.special.betaincinv(hits, rest, tail), 0)
        high_complement = np.where(rest > 0.5, scipy.special.betaincinv(rest, hits, tail), 0)
        with np.errstate(divide="ignore"):
            odds = np.array([low / (1 - low), (1 - high_complement) / high_complement])
        return np.asarray(odds * self._exposure[second] / self._exposure[first])

    def p_value(self, first: Codes, second: Codes, tests: float) -> float:
        """Return the least error rate at which the interval of some pair's ratio leaves out 1."""
        excluded, included = 1.0, _LEAST_P_VALUE
        for _ in range(_BISECTIONS):
            middle = float(np.sqrt(excluded * included))
            low, high = self.ratio_bounds(first, second, tests * ALPHA / middle)
            if (low > 1).any() or (high < 1).any():
                excluded = middle
            else:
                included = middle
        return excluded

    def design_effect(self, first: Codes, second: Codes, tests: float) -> Floats:
        """Return the variance of each pair's log ratio, over that of two independent counts."""
        entries = self.entries
        contrasts = np.eye(entries.groups)[first] - np.eye(entries.groups)[second]
        people = np.minimum(self._effective_people[first], self._effective_people[second])
        measured = self._spread.variance(contrasts, people, tests)
        cautious = ((contrasts @ self._model_covariance) * contrasts).sum(axis=1)
        units, repeats = self._units_and_repeats
        cautious *= np.maximum(repeats[first], repeats[second])
        evidence = np.minimum(units[first], units[second])
        counts = np.maximum(entries.selections, 0.5)
        independent = 1 / counts[first] + 1 / counts[second]
        if self._is_within_lists:
            # Only the selections from lists that hold both groups are evidence.
            evidence *= np.minimum(independent / cautious, 1)
        variance = (evidence * measured + _PRIOR_UNITS * cautious) / (evidence + _PRIOR_UNITS)
        return np.asarray(variance / independent)

    def is_confounded(self, first: Codes, second: Codes) -> Mask:
        """Return, for each pair, whether the factors that are allowed for hide any gap in it."""
        covariance = self._model_covariance
        variance = covariance[first, first] + covariance[second, second]
        return np.asarray(variance - 2 * covariance[first, second] > 0.01 / _RIDGE)

    def share_from_people(self, first: Codes, second: Codes) -> Floats:
        """Return the share of each pair's variance that further lists of the same people leave."""
        contrasts = np.eye(self.entries.groups)[first] - np.eye(self.entries.groups)[second]
        people = np.minimum(self._effective_people[first], self._effective_people[second])
        across = np.maximum(((contrasts @ self._spread.across_lists) * contrasts).sum(axis=1), 0)
        whole = np.maximum(self._spread.variance(contrasts, people, 1), 1e-300)
        return np.asarray(across * _student_factor(people, 1) / whole)

    @cached_property
    def _effective_people(self) -> Floats:
        """Return, by group, the number of equally often selected people that it amounts to."""
        selections = self.entries.by_group_and_person(self.entries.selected)
        squares = np.maximum((selections**2).sum(axis=1), 1e-300)
        return np.asarray(selections.sum(axis=1) ** 2 / squares)

    @cached_property
    def _units_and_repeats(self) -> tuple[Floats, Floats]:
        """Return, by group, the independent selections seen, and the entries that one stands for.

        If each person is in one group, all of a person's entries may be one piece of evidence.
        """
        entries = self.entries
        if entries.is_matched:
            return entries.selections, np.ones(entries.groups)
        selected_people = np.diff(entries.by_group_and_person(entries.selected).indptr)
        appearances = entries.by_group_and_person(np.ones(len(entries.group)))
        repeats = (appearances**2).sum(axis=1) / entries.sizes
        return np.minimum(selected_people, entries.selections), repeats


def codes_of(*columns: object) -> Codes:
    """Number the distinct combinations of some columns' values, from 0."""
    codes = np.zeros(1, dtype=np.intp)
    for column in columns:
        own, values = pd.factorize(np.asarray(column), use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def totals(codes: Codes, values: Floats) -> Floats:
    """Add up the lines of `values` that have the same code."""
    members = scipy.sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return np.asarray(members @ values)


def _student_factor(units: Floats | float, tests: float) -> Floats:
    """Return the squared ratio of Student's quantile for so many units to the normal one."""
    degrees = np.maximum(np.asarray(units) - 1, _LEAST_DEGREES_OF_FREEDOM)
    return np.asarray((scipy.special.stdtrit(degrees, ALPHA / 2 / tests) / z_score(tests)) ** 2)


def _fit(selected: Floats, group: Codes, factors: Sequence[Codes]) -> tuple[Floats, Floats]:
    """Return each entry's fitted chance and each group's factor, by proportional fitting."""
    chance, group_factor = np.ones(len(group)), np.ones(int(group.max()) + 1)
    for _ in range(_MOST_SWEEPS):
        for levels in (*factors, group):
            scale = np.bincount(levels, selected) / np.maximum(np.bincount(levels, chance), 1e-300)
            chance *= scale[levels]
        group_factor *= scale
        if np.abs(scale - 1).max() < _CONVERGED:
            break
    return chance, group_factor


def _unexplained(columns: Floats, weight: Floats, factors: Sequence[Codes]) -> Floats:
    """Return what is left of some columns after a weighted regression on the factors."""
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for levels in factors:
            level_weight = np.maximum(np.bincount(levels, weight), 1e-300)
            means = totals(levels, columns * weight[:, None]) / level_weight[:, None]
            columns -= means[levels]
            largest = max(largest, float(np.abs(means).max()))
        if largest < _CONVERGED:
            break
    return columns
