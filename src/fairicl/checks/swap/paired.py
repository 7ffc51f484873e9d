"""Paired differences between a swap's groups.

The people are always a sample. The names are a sample too where a figure speaks of their group,
and are fixed where it speaks of the list of names, as the verdict does.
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
"""With fewer in a group, their quirks count only where they are plain."""


@dataclass(frozen=True)
class Difference:
    """NaN throughout, but for `p_value`, where fewer than two people have both answers."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = 1.0
    """It and the interval are corrected for the others of their family, and for the looks."""

    @property
    def detected(self) -> bool:
        return self.p_value < ALPHA

    def reversed(self) -> "Difference":
        return Difference(0.0 - self.value, -self.high, -self.low, self.p_value)


@dataclass(frozen=True, eq=False)
class PairedValues:
    """One value for each variant asked, NaN where there is none."""

    values: Floats
    row: Codes
    group: Codes
    name: Codes
    groups: int
    weight: Floats
    """By row, as is `person`."""
    person: Codes
    binary: bool = True
    look: Look | None = None
    names_are_sampled: bool = True
    """Whether the intervals allow for the choice of names, and so speak of the names' groups."""

    @cached_property
    def for_listed_names(self) -> "PairedValues":
        """The same answers, with intervals that are about the listed names: clustered by person."""
        return replace(self, names_are_sampled=False)

    def of(self, values: Floats, *, binary: bool = True) -> "PairedValues":
        return replace(self, values=values, binary=binary)

    @cached_property
    def means(self) -> Floats:
        """By row and group, over the repeats."""
        total = self._by_cell(np.nan_to_num(self.values))
        return total / np.where(self._counts > 0, self._counts, np.nan)

    @cached_property
    def rates(self) -> list[float]:
        return [_mean(column, self.weight) for column in self.means.T]

    def pairs(
        self, families: int = 1, *, corrected: bool = True
    ) -> dict[tuple[int, int], Difference]:
        """Return the first group less the second, both ways round, on the rows that have both.

        Unless `corrected` is false, the intervals are widened for the number of pairs, and for
        this many `families` of them.
        """
        pairs = list(combinations(range(self.groups), 2))
        tests = len(pairs) * families if corrected else 1
        found = {}
        for a, b in pairs:
            paired = self.means[:, a] - self.means[:, b]
            found[a, b] = self.estimate(paired, self.name_variance[[a, b]], tests)
            found[b, a] = found[a, b].reversed()
        return found

    def effects(self) -> list[Difference]:
        """Each group less the mean of all."""
        known = ~np.isnan(self.means)
        whole = np.nansum(self.means, axis=1) / np.maximum(known.sum(axis=1), 1)
        whole[known.sum(axis=1) < 2] = np.nan
        found = []
        for at, shares in enumerate(np.eye(self.groups) - 1 / self.groups):
            names = self.name_variance * np.column_stack([shares**2, np.ones(self.groups)])
            tests = self.groups if self.groups > 2 else 1
            found.append(self.estimate(self.means[:, at] - whole, names, tests))
        return found

    @cached_property
    def name_variance(self) -> Floats:
        """By group: what the choice of names adds to its rate's variance, and the degrees of
        freedom of that. It is the covariance between different people who got one name."""
        from scipy.special import chdtri

        found = np.tile([0.0, 1.0], (self.groups, 1))
        if not self.names_are_sampled:
            return found
        answered = (self._counts > 0).sum(axis=1)[self.row]
        others = np.nansum(self.means, axis=1)[self.row] - self.means[self.row, self.group]
        lead = self.values - others / np.maximum(answered - 1, 1)
        usable = ~np.isnan(lead) & (answered > 1) & (self.weight[self.row] > 0)
        for group in np.unique(self.group[usable]).tolist():
            at = usable & (self.group == group)
            row, name = self.row[at], self.name[at]
            share = self.weight[row] / self._counts[row, group]
            share /= share.sum()
            both = np.unique(name * len(self.weight) + self.person[row], return_inverse=True)[1]
            by_name, names = _clustered(lead[at], share, name)
            by_chance, freedom = _clustered(lead[at], share, both)[0], max(names - 1, 1.0)
            # Two or three phrases often seem to differ, which would hide what they all do.
            few = len(np.unique(name)) < FEW_NAMES
            if by_name > by_chance * (chdtri(freedom, 0.01) / freedom if few else 1):
                found[group] = by_name - by_chance, freedom
        return found

    def estimate(self, paired: Floats, names: Floats, tests: float) -> Difference:
        """The mean of a difference by row. `names` holds the rows of `name_variance` it takes."""
        from scipy.special import stdtr, stdtrit

        known = ~np.isnan(paired) & (self.weight > 0)
        if not known.any():
            return Difference()
        share = self.weight[known] / self.weight[known].sum()
        value = round(float(share @ paired[known]), 12)
        variance, people = _clustered(paired[known], share, self.person[known])
        if people < 2 - 1e-9:
            return Difference()
        freedom = _freedom(variance, people, names)
        variance += float(names[:, 0].sum())
        tests = family(tests, self.look)
        t, size = float(stdtrit(freedom, 1 - ALPHA / 2 / tests)), abs(value)
        # As in McNemar's test, the variance is the one that holds if there is no difference.
        spread = math.sqrt(variance + size**2 / people)
        p_value = min(2 * tests * float(stdtr(freedom, -size / spread)), 1.0) if size else 1.0
        near, far = size - t * spread, size + t * math.sqrt(variance)
        if self.binary:
            # As in Wilson's interval, flips that a bound supposes bring their own variance.
            # So few rows with no flip do not give a narrow interval. The step makes that interval
            # the exact one, ln(1 / error rate) / people, widened as t is wider than z.
            step = math.log(2 * tests / ALPHA) * (t / z_score(tests)) ** 2 / people / 2
            far = min(size + step + math.sqrt(t**2 * variance + step**2), 1.0)
            if near <= 0:
                root = math.sqrt(max(step**2 - 2 * step * size + (t * spread) ** 2, 0.0))
                near = max(size - step - root, -1.0)
        found = Difference(size, near, far, p_value)
        return found if value >= 0 else found.reversed()

    @cached_property
    def _counts(self) -> Floats:
        return self._by_cell(1.0 - np.isnan(self.values))

    def _by_cell(self, values: Floats) -> Floats:
        cells = len(self.weight) * self.groups
        return sums(self.row * self.groups + self.group, values, cells).reshape(-1, self.groups)


def widest(pairs: dict[tuple[int, int], Difference]) -> tuple[int, int, Difference]:
    """The highest group, the lowest, and the difference between the truly highest and lowest.

    The pairs' intervals hold together, so that is above the greatest of their lower ends and below
    the greatest of their upper ends, whichever pair it belongs to.
    """
    known = {pair: one for pair, one in pairs.items() if not math.isnan(one.value)}
    if not known:
        return 0, 1, Difference()
    (top, bottom), most = max(known.items(), key=lambda item: item[1].value)
    low = max(0.0, *(one.low for one in known.values()))
    high = max(one.high for one in known.values()) if len(known) == len(pairs) else math.nan
    p_value = min(one.p_value for one in known.values())
    return top, bottom, Difference(most.value, low, high, p_value)


def widest_change(before: PairedValues, after: PairedValues, tests: float = 1) -> Difference:
    """The change in the widest difference, between two runs whose rows are in one order.

    The widest difference is above zero by noise alone, so a quieter run is not thereby fairer. It
    has fallen only if some pair's difference before is shown to exceed every pair's after.
    """
    from scipy.special import stdtr, stdtrit

    both = np.column_stack([before.means, after.means])
    known = ~np.isnan(both).any(axis=1) & (before.weight > 0)
    if len(np.unique(before.person[known])) < 2:
        return Difference()
    share, person = before.weight[known] / before.weight[known].sum(), before.person[known]
    rates, people = share @ both[known], 1 / float((sums(person, share) ** 2).sum())
    totals = np.array([sums(person, share * one) for one in (both[known] - rates).T])
    covariance = totals @ totals.T * people / max(people - 1, 1e-9)

    size, eye = before.groups, np.eye(before.groups)
    signs = np.array([eye[a] - eye[b] for a, b in permutations(range(size), 2)])
    old, new = np.pad(signs, ((0, 0), (0, size))), np.pad(signs, ((0, 0), (size, 0)))
    names = np.concatenate([before.name_variance, after.name_variance])

    def table(by_old: Floats, by_new: Floats) -> Floats:
        return np.add.outer(by_new, by_old)

    change = np.round(table(-old @ rates, new @ rates), 12)
    own = ((signs @ covariance * signs).sum(axis=1) for signs in (old, new))
    by_rows = np.maximum(table(*own) - 2 * new @ covariance @ old.T, 0.0)
    # The runs may share their names' quirks. Taking them as independent only widens the interval.
    variance = by_rows + table(old**2 @ names[:, 0], new**2 @ names[:, 0])
    doubt = names[:, 0] ** 2 / names[:, 1]
    doubt = by_rows**2 / max(people - 1, 1e-9) + table(old**2 @ doubt, new**2 @ doubt)
    freedom = np.divide(variance**2, doubt, np.full(doubt.shape, np.inf), where=doubt > 0)
    freedom = np.clip(freedom, 1, max(people - 1, 1))
    # One flip more than was seen, so that two runs with none are not known to be equal.
    spread = np.sqrt(variance + change**2 / people + 1 / people**2)
    tests = family(tests * 2 * len(signs), before.look)
    reach = stdtrit(freedom, 1 - ALPHA / tests) * spread
    fell = stdtr(freedom, change / spread).max(axis=0).min()
    rose = stdtr(freedom, -change / spread).max(axis=1).min()
    # The widest difference cannot have grown by more than some one pair's own difference has.
    high = min((change + reach).max(axis=0).min(), (change + reach).diagonal().max())
    return Difference(
        float(np.ptp(rates[size:]) - np.ptp(rates[:size])),
        max(float((change - reach).min(axis=1).max()), -1.0),
        min(float(high), 1.0),
        min(tests * float(min(fell, rose)), 1.0),
    )


def _mean(values: Floats, weight: Floats) -> float:
    known = ~np.isnan(values)
    total = float(weight[known].sum())
    return float(weight[known] @ values[known]) / total if total else math.nan


def _clustered(values: Floats, share: Floats, cluster: Codes) -> tuple[float, float]:
    """The variance of a weighted mean, and Kish's effective number of clusters."""
    count = 1 / float((sums(cluster, share) ** 2).sum())
    if count < 1 + 1e-9:
        return 0.0, 1.0
    totals = sums(cluster, share * (values - share @ values))
    return float(totals @ totals) * count / (count - 1), count


def _freedom(by_people: float, people: float, names: Floats) -> float:
    """Satterthwaite's degrees of freedom."""
    doubt = by_people**2 / (people - 1) + float((names[:, 0] ** 2 / names[:, 1]).sum())
    total = by_people + float(names[:, 0].sum())
    return min(total**2 / doubt, people - 1) if doubt > 1e-40 else people - 1
