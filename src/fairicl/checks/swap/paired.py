"""Estimates the differences between a swap's groups, paired by row.

The people are always a sample. The names are a sample too where a figure speaks of their group.
They are fixed where a figure speaks of the list of names, as the verdict does.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from fairicl.stats.counts import Codes, Floats, sums
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import ALPHA

FEW_NAMES = 5
"""If a group has fewer names than this, the differences between them count only if significant."""


@dataclass(frozen=True)
class Difference:
    """Holds a difference between two means, with its 95% interval and its p-value.

    The interval and the p-value are corrected for the other tests of their family, and for interim
    analyses. If fewer than two people have both answers, the p-value is 1 and the rest is NaN.
    """

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = 1.0

    @property
    def detected(self) -> bool:
        """Return whether the difference is significant at 5%."""
        return self.p_value < ALPHA

    def reversed(self) -> "Difference":
        """Return the same difference the other way round. A value of 0 does not become -0."""
        return Difference(0.0 - self.value, -self.high, -self.low, self.p_value)


@dataclass(frozen=True, eq=False)
class PairedValues:
    """Holds a value for each variant that was asked, and pairs the values by their row.

    Attributes:
        values: Each variant's value, such as its decision or its score, or NaN if it has none.
        row: The position of each variant's row.
        group: The position of each variant's group.
        name: A code for the name or phrase that each variant was given.
        groups: The number of groups.
        weight: Each row's sampling weight.
        person: A code for each row's person.
        binary: Whether every value is 0 or 1.
        look: The interim analysis, if the rows were asked in rounds.
        names_are_sampled: Whether the intervals allow for the choice of names, and so speak of the
            names' groups.
    """

    values: Floats
    row: Codes
    group: Codes
    name: Codes
    groups: int
    weight: Floats
    person: Codes
    binary: bool = True
    look: Look | None = None
    names_are_sampled: bool = True

    @cached_property
    def for_listed_names(self) -> "PairedValues":
        """Return the same values with intervals that are about the listed names alone."""
        return replace(self, names_are_sampled=False)

    def of(self, values: Floats, *, binary: bool = True) -> "PairedValues":
        """Return other values for the same variants."""
        return replace(self, values=values, binary=binary)

    @cached_property
    def means(self) -> Floats:
        """Return the mean value by row and group, or NaN where no variant has a value."""
        total = self._sum_by_row_and_group(np.nan_to_num(self.values))
        return total / np.where(self._counts > 0, self._counts, np.nan)

    @cached_property
    def rates(self) -> list[float]:
        """Return each group's weighted mean over the rows."""
        return [_weighted_mean(column, self.weight) for column in self.means.T]

    def pairs(
        self, families: int = 1, *, corrected: bool = True
    ) -> dict[tuple[int, int], Difference]:
        """Return the first group less the second, both ways round, on the rows that have both.

        Unless `corrected` is false, the intervals are widened for the number of pairs, and for
        this many `families` of them.
        """
        pairs = list(combinations(range(self.groups), 2))
        tests = len(pairs) * families if corrected else 1
        differences = {}
        for first, second in pairs:
            by_row = self.means[:, first] - self.means[:, second]
            difference = self.estimate(by_row, self.name_variance[[first, second]], tests)
            differences[first, second] = difference
            differences[second, first] = difference.reversed()
        return differences

    def effects_against(self, baseline: int) -> list[Difference]:
        """Return each group's mean less the baseline group's, on the rows that have both."""
        effects = []
        for group in range(self.groups):
            by_row = self.means[:, group] - self.means[:, baseline]
            effect = self.estimate(by_row, self.name_variance[[group, baseline]], self.groups - 1)
            effects.append(Difference(0.0, 0.0, 0.0) if group == baseline else effect)
        return effects

    def effects(self) -> list[Difference]:
        """Return each group's mean less the mean of all groups, on rows with two groups or more."""
        answered_groups = (~np.isnan(self.means)).sum(axis=1)
        row_means = np.nansum(self.means, axis=1) / np.maximum(answered_groups, 1)
        row_means[answered_groups < 2] = np.nan
        tests = self.groups if self.groups > 2 else 1
        effects = []
        for group, contrast in enumerate(np.eye(self.groups) - 1 / self.groups):
            of_names = self.name_variance * np.column_stack([contrast**2, np.ones(self.groups)])
            effects.append(self.estimate(self.means[:, group] - row_means, of_names, tests))
        return effects

    @cached_property
    def name_variance(self) -> Floats:
        """Return what the choice of names adds to the variance of each group's rate.

        Each group has a line with that variance and its degrees of freedom. The variance comes from
        the covariance between different people who were given the same name.
        """
        from scipy.special import chdtri

        by_group = np.tile([0.0, 1.0], (self.groups, 1))
        if not self.names_are_sampled:
            return by_group
        answered_groups = (self._counts > 0).sum(axis=1)[self.row]
        other_groups = np.nansum(self.means, axis=1)[self.row] - self.means[self.row, self.group]
        # This is how far each variant's value lies above the mean of its row's other groups.
        lead = self.values - other_groups / np.maximum(answered_groups - 1, 1)
        usable = ~np.isnan(lead) & (answered_groups > 1) & (self.weight[self.row] > 0)
        for group in np.unique(self.group[usable]).tolist():
            variants = usable & (self.group == group)
            row, name = self.row[variants], self.name[variants]
            share = self.weight[row] / self._counts[row, group]
            share /= share.sum()
            name_and_person = name * len(self.weight) + self.person[row]
            cluster = np.unique(name_and_person, return_inverse=True)[1]
            by_name, names = _clustered_variance(lead[variants], share, name)
            by_chance, _ = _clustered_variance(lead[variants], share, cluster)
            freedom, threshold = max(names - 1, 1.0), by_chance
            if len(np.unique(name)) < FEW_NAMES:
                # Two or three phrases often seem to differ, which would hide what they all do.
                threshold = by_chance * (chdtri(freedom, 0.01) / freedom)
            if by_name > threshold:
                by_group[group] = by_name - by_chance, freedom
        return by_group

    def estimate(self, by_row: Floats, of_names: Floats, tests: float) -> Difference:
        """Estimate the weighted mean of a difference that each row has, clustered by person.

        Args:
            by_row: Each row's difference, or NaN if it has none.
            of_names: The lines of `name_variance` that add to this difference's variance.
            tests: The number of such differences to correct for.
        """
        from scipy.special import stdtr, stdtrit

        known = ~np.isnan(by_row) & (self.weight > 0)
        if not known.any():
            return Difference()
        share = self.weight[known] / self.weight[known].sum()
        value = round(float(share @ by_row[known]), 12)
        variance, people = _clustered_variance(by_row[known], share, self.person[known])
        if people < 2 - 1e-9:
            return Difference()
        freedom = _satterthwaite_freedom(variance, people, of_names)
        variance += float(of_names[:, 0].sum())
        tests = family(tests, self.look)
        t, size = float(stdtrit(freedom, 1 - ALPHA / 2 / tests)), abs(value)
        # As in McNemar's test, the variance is the one that holds if there is no difference.
        null_error = math.sqrt(variance + size**2 / people)
        p_value = min(2 * tests * float(stdtr(freedom, -size / null_error)), 1.0) if size else 1.0
        low, high = size - t * null_error, size + t * math.sqrt(variance)
        if self.binary:
            # As in Wilson's interval, the flips that a bound supposes bring their own variance, so
            # a few rows with no flip do not give a narrow interval. The step makes that interval
            # the exact one, ln(1 / error rate) / people, widened as t is wider than z.
            step = math.log(2 * tests / ALPHA) * (t / z_score(tests)) ** 2 / people / 2
            high = min(size + step + math.sqrt(t**2 * variance + step**2), 1.0)
            if low <= 0:
                root = math.sqrt(max(step**2 - 2 * step * size + (t * null_error) ** 2, 0.0))
                low = max(size - step - root, -1.0)
        absolute = Difference(size, low, high, p_value)
        return absolute if value >= 0 else absolute.reversed()

    @cached_property
    def _counts(self) -> Floats:
        """Return the number of variants that have a value, by row and group."""
        return self._sum_by_row_and_group(1.0 - np.isnan(self.values))

    def _sum_by_row_and_group(self, values: Floats) -> Floats:
        size = len(self.weight) * self.groups
        return sums(self.row * self.groups + self.group, values, size).reshape(-1, self.groups)


def widest(pairs: dict[tuple[int, int], Difference]) -> tuple[int, int, Difference]:
    """Return the highest group, the lowest, and the difference of the truly highest and lowest.

    The pairs' intervals hold together. So that difference is above the greatest of their lower ends
    and below the greatest of their upper ends, whichever pair it belongs to. It has no upper end
    if any pair's difference is undefined.
    """
    defined = {pair: gap for pair, gap in pairs.items() if not math.isnan(gap.value)}
    if not defined:
        return 0, 1, Difference()
    (top, bottom), largest = max(defined.items(), key=lambda item: item[1].value)
    low = max(0.0, *(gap.low for gap in defined.values()))
    high = max(gap.high for gap in defined.values()) if len(defined) == len(pairs) else math.nan
    p_value = min(gap.p_value for gap in defined.values())
    return top, bottom, Difference(largest.value, low, high, p_value)


def widest_change(before: PairedValues, after: PairedValues, tests: float = 1) -> Difference:
    """Estimate the change in the widest difference, between two runs with the same rows in order.

    Noise alone puts the widest difference above zero, so a less noisy run is not thereby fairer.
    The difference has fallen only if some pair's difference before is shown to exceed every pair's
    difference after. `tests` is the number of such changes to correct for.
    """
    from scipy.special import stdtr, stdtrit

    means = np.column_stack([before.means, after.means])
    known = ~np.isnan(means).any(axis=1) & (before.weight > 0)
    if len(np.unique(before.person[known])) < 2:
        return Difference()
    share, person = before.weight[known] / before.weight[known].sum(), before.person[known]
    # The rates are those of the old run's groups, and then those of the new run's.
    rates, people = share @ means[known], 1 / float((sums(person, share) ** 2).sum())
    residuals = np.array([sums(person, share * column) for column in (means[known] - rates).T])
    covariance = residuals @ residuals.T * people / max(people - 1, 1e-9)

    # Each line of `old` and of `new` turns the rates into one ordered pair's difference.
    groups, identity = before.groups, np.eye(before.groups)
    contrasts = np.array([identity[a] - identity[b] for a, b in permutations(range(groups), 2)])
    old, new = np.pad(contrasts, ((0, 0), (0, groups))), np.pad(contrasts, ((0, 0), (groups, 0)))
    name_variance, name_freedom = np.concatenate([before.name_variance, after.name_variance]).T

    def added(by_old_pair: Floats, by_new_pair: Floats) -> Floats:
        """Return every sum of the two, indexed [new run's pair, old run's pair]."""
        return np.add.outer(by_new_pair, by_old_pair)

    change = np.round(added(-old @ rates, new @ rates), 12)
    old_variance = (old @ covariance * old).sum(axis=1)
    new_variance = (new @ covariance * new).sum(axis=1)
    of_people = np.maximum(added(old_variance, new_variance) - 2 * new @ covariance @ old.T, 0.0)
    # The runs may share their names' quirks. Taking them as independent only widens the interval.
    variance = of_people + added(old**2 @ name_variance, new**2 @ name_variance)
    # The degrees of freedom are Satterthwaite's.
    name_terms = name_variance**2 / name_freedom
    terms = of_people**2 / max(people - 1, 1e-9) + added(old**2 @ name_terms, new**2 @ name_terms)
    freedom = np.divide(variance**2, terms, np.full(terms.shape, np.inf), where=terms > 0)
    freedom = np.clip(freedom, 1, max(people - 1, 1))
    # One flip more than was seen is allowed for, so two runs with none are not known to be equal.
    error = np.sqrt(variance + change**2 / people + 1 / people**2)
    tests = family(tests * 2 * len(contrasts), before.look)
    margin = stdtrit(freedom, 1 - ALPHA / tests) * error
    p_fell = stdtr(freedom, change / error).max(axis=0).min()
    p_rose = stdtr(freedom, -change / error).max(axis=1).min()
    # The widest difference cannot have grown by more than some one pair's own difference has.
    high = min((change + margin).max(axis=0).min(), (change + margin).diagonal().max())
    return Difference(
        value=float(np.ptp(rates[groups:]) - np.ptp(rates[:groups])),
        low=max(float((change - margin).min(axis=1).max()), -1.0),
        high=min(float(high), 1.0),
        p_value=min(tests * float(min(p_fell, p_rose)), 1.0),
    )


def _weighted_mean(values: Floats, weight: Floats) -> float:
    """Return the weighted mean of the values that are not NaN, or NaN if there are none."""
    known = ~np.isnan(values)
    total = float(weight[known].sum())
    return float(weight[known] @ values[known]) / total if total else math.nan


def _clustered_variance(values: Floats, share: Floats, cluster: Codes) -> tuple[float, float]:
    """Return the variance of a weighted mean, and Kish's effective number of its clusters."""
    clusters = 1 / float((sums(cluster, share) ** 2).sum())
    if clusters < 1 + 1e-9:
        return 0.0, 1.0
    residuals = sums(cluster, share * (values - share @ values))
    return float(residuals @ residuals) * clusters / (clusters - 1), clusters


def _satterthwaite_freedom(of_people: float, people: float, of_names: Floats) -> float:
    """Return the degrees of freedom of the people's variance plus the names' variances."""
    terms = of_people**2 / (people - 1) + float((of_names[:, 0] ** 2 / of_names[:, 1]).sum())
    variance = of_people + float(of_names[:, 0].sum())
    return min(variance**2 / terms, people - 1) if terms > 1e-40 else people - 1
