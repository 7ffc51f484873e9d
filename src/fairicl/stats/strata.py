"""Compares two groups' rates within strata, and combines the strata into one adjusted ratio.

A *stratum* is a set of rows that are alike: those of one job, of one id in a matched design, or of
nearly the same credit score. Both groups' rates are averaged over the strata with the same weights,
which are Mantel and Haenszel's. Each average is then treated as a plain proportion, of as many
independent rows as would be equally precise. docs/statistics.md has the method.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Codes, Floats, Mask, sums
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import hits_and_rest, z_score
from fairicl.stats.names import ALPHA

_UNSEEN_DISAGREEMENTS = 1.5
"""The disagreements in each direction that are added to the variance. Without them, groups that
happen to agree in every stratum would get an interval of no width."""
_MOST_VALUES_AT_ONCE = 1_000_000
"""Pairs of groups are compared in batches, so that no array holds many more values than this."""


class RateRows(NamedTuple):
    """Says which rows a rate is taken over, and which of those count toward it."""

    hits: Mask
    rows: Mask

    @classmethod
    def of(cls, metric: str, coded: Coded) -> "RateRows":
        """Return the rows behind a metric. For "treatment", it is the errors that are misses."""
        known = coded.answered if metric == "di" else coded.answered & coded.has_label
        yes, no = known & (coded.prediction == 1), known & (coded.prediction == 0)
        truly = coded.label == 1
        hits, rest = hits_and_rest(metric, yes & truly, yes & ~truly, no & ~truly, no & truly)
        return cls(hits, hits | rest)


class StandardisedRates(NamedTuple):
    """Holds two groups' rates, each averaged over the same mix of strata.

    Every array has a line for each set of strata that was combined, and a column for each pair of
    groups. A rate is NaN if no stratum of the set holds both groups.

    Attributes:
        top: The first group's rate.
        bottom: The second group's rate.
        top_size: The independent rows that would give the first rate as precisely.
        bottom_size: The same for the second rate.
        people: The independent people, or the ids of a matched design, behind the comparison.
    """

    top: Floats
    bottom: Floats
    top_size: Floats
    bottom_size: Floats
    people: Floats

    def at(self, index: object) -> "StandardisedRates":
        """Return the same part of every array."""
        return StandardisedRates(*(values[index] for values in self))  # type: ignore[call-overload]

    @property
    def ratio(self) -> Floats:
        """Return the first rate over the second. It is infinite for x / 0, and NaN for 0 / 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.top / self.bottom

    def bounds(self, tests: float = 1) -> tuple[Floats, Floats]:
        """Return the ends of each ratio's 95% interval, widened for a family of this many tests.

        The two rates' Jeffreys intervals are combined on the log scale, by Zou and Donner's MOVER.
        """
        top_low, top, top_high = _log_quantiles(self.top, self.top_size, tests)
        bottom_low, bottom, bottom_high = _log_quantiles(self.bottom, self.bottom_size, tests)
        low = np.exp(top - bottom - np.hypot(top - top_low, bottom_high - bottom))
        high = np.exp(top - bottom + np.hypot(top_high - top, bottom - bottom_low))
        return np.minimum(low, self.ratio), np.maximum(high, self.ratio)


@dataclass(frozen=True, eq=False)
class StrataTable:
    """Holds one rate in every stratum and group. Each array is indexed [stratum, group].

    Attributes:
        weight: The summed weights of the rows.
        rate: The share of that weight that counts toward the rate, or 0 if there are no rows.
        size: The independent rows that the rate rests on.
        person: In a matched design, the id that each stratum belongs to. Otherwise it is None.
    """

    weight: Floats
    rate: Floats
    size: Floats
    person: Codes | None = None

    @classmethod
    def of(cls, coded: Coded, stratum: Codes, rate: RateRows, *, combined: bool) -> "StrataTable":
        """Count rows by stratum and group, allowing for weights and for people with several rows.

        If the strata will be `combined`, a person counts once over all of them. If not, a person
        counts once in each.
        """
        shape = int(stratum.max(initial=0)) + 1, coded.groups
        cell, weight = stratum * coded.groups + coded.group, _weights(coded, rate.rows)
        total, share = _totals(cell, weight, rate.hits, shape)
        if coded.independent:
            return cls(total, share, total)

        def squares(codes: Codes) -> Floats:
            """Return each row's weight times that of all its person's rows with the same code."""
            if coded.person is None:
                return weight * weight
            cluster = pd.factorize(coded.person * (int(codes.max()) + 1) + codes)[0]
            return np.asarray(weight * sums(cluster, weight)[cluster])

        in_group = squares(coded.group)
        kish = _divide(total.sum(axis=0), sums(coded.group, in_group, coded.groups))
        # Weights that go with the answer cost more than Kish's formula allows for.
        further_loss = _divide(DesignEffect(coded).efficiency(rate.hits, rate.rows), kish)
        in_cell = sums(cell, in_group if combined else squares(cell), total.size).reshape(shape)
        return cls(total, share, _divide(total**2, in_cell) * np.minimum(further_loss, 1))

    @classmethod
    def of_ids(cls, coded: Coded, stratum: Codes, rate: RateRows) -> "tuple[StrataTable, Codes]":
        """Count the rows of a matched design, in which each id is a stratum of its own.

        Returns:
            The table, which has a line for each id in each of the given strata, and the given
            stratum of each line.
        """
        assert coded.person is not None
        people = int(coded.person.max()) + 1
        line, keys = pd.factorize(stratum * people + coded.person)
        shape = len(keys), coded.groups
        cell, weight = line * coded.groups + coded.group, _weights(coded, rate.rows)
        total, share = _totals(cell, weight, rate.hits, shape)
        size = _divide(total**2, sums(cell, weight**2, total.size).reshape(shape))
        return cls(total, share, size, np.asarray(keys) % people), np.asarray(keys) // people

    def standardise(
        self, top: Codes, bottom: Codes, sets: Codes | None = None, tests: float = 1
    ) -> StandardisedRates:
        """Average the rates of each pair of groups over the strata that hold both groups.

        Args:
            top: The first group of each pair.
            bottom: The second group of each pair.
            sets: The set that each stratum is combined in. By default they are all one set.
            tests: The family of tests that the intervals will be widened for. It matters only to a
                matched design, in which few ids widen a far tail more than a near one.
        """
        sets = np.zeros(len(self.weight), dtype=np.intp) if sets is None else sets
        batches = [
            self._standardise(top[batch], bottom[batch], sets, tests)
            for batch in _batches(len(top), _MOST_VALUES_AT_ONCE // len(self.weight))
        ]
        return StandardisedRates(*(np.hstack(arrays) for arrays in zip(*batches, strict=True)))

    def _standardise(
        self, top: Codes, bottom: Codes, sets: Codes, tests: float
    ) -> StandardisedRates:
        first, second = self.rate[:, top], self.rate[:, bottom]
        first_weight, second_weight = self.weight[:, top], self.weight[:, bottom]
        weight = _divide(first_weight * second_weight, first_weight + second_weight)
        first_row, second_row = _divide(1, self.size[:, top]), _divide(1, self.size[:, bottom])
        with np.errstate(divide="ignore", invalid="ignore"):
            share = weight / _add_up(sets, weight)[sets]
            top_rate, bottom_rate = _add_up(sets, share * first), _add_up(sets, share * second)
            top_rate, bottom_rate = np.minimum(top_rate, 1), np.minimum(bottom_rate, 1)
            top_size = 1 / _add_up(sets, share**2 * first_row)
            bottom_size = 1 / _add_up(sets, share**2 * second_row)
            people = np.minimum(top_size, bottom_size)

            # These are Greenland and Robins's variance, and what it would be with a single stratum.
            disagreement = first * (1 - second) * second_row + second * (1 - first) * first_row
            variance = _add_up(sets, share**2 * disagreement)
            unstratified = top_rate * (1 - bottom_rate) / bottom_size
            unstratified += bottom_rate * (1 - top_rate) / top_size

            # One unseen disagreement moves a stratum's rate by one row, or by as many as agree.
            least_step = 0.0 if self.person is None else self._agreement_within_ids()
            steps = np.maximum(first_row, least_step) ** 2 + np.maximum(second_row, least_step) ** 2
            unseen = _UNSEEN_DISAGREEMENTS * _add_up(sets, share**3 * steps)
            if self.person is None:
                gain = (unstratified + unseen) / (variance + unseen)
                sizes = top_size * gain, bottom_size * gain
                return StandardisedRates(top_rate, bottom_rate, *sizes, np.nan_to_num(people))

            # The gap may differ from one id to the next, so its spread over the ids counts too.
            cluster, keys = pd.factorize(sets * (int(self.person.max()) + 1) + self.person)
            set_of_id = np.asarray(keys) // (int(self.person.max()) + 1)
            gaps = _add_up(cluster, share * (first * bottom_rate[sets] - second * top_rate[sets]))
            ids = 1 / _add_up(set_of_id, _add_up(cluster, share) ** 2)
            spread = _add_up(set_of_id, gaps**2) / (top_rate * bottom_rate) * ids / (ids - 1)
            variance = np.fmax(variance, np.where(np.isfinite(spread), spread, 0))
            gain = unstratified / (variance + unseen) * _few_ids_loss(ids, tests)
            # A rate of 0 or 1 shows no spread, so it rests on the ids and not on their rows.
            most = ids / max(least_step, 1e-12)
            top_size, bottom_size = (
                np.where((rate < 1e-12) | (rate > 1 - 1e-12), np.minimum(size, most), size * gain)
                for rate, size in ((top_rate, top_size), (bottom_rate, bottom_size))
            )
            people = _add_up(set_of_id, np.sign(_add_up(cluster, weight)))
        return StandardisedRates(top_rate, bottom_rate, top_size, bottom_size, people)

    def _agreement_within_ids(self) -> float:
        """Return the correlation of one id's answers within one group: 1 if they never differ."""
        overall = _divide((self.weight * self.rate).sum(axis=0), self.weight.sum(axis=0))
        within = (self.size * self.rate * (1 - self.rate)).sum()
        if_independent = (np.maximum(self.size - 1, 0) * overall * (1 - overall)).sum()
        return float(np.clip(1 - within / if_independent, 0, 1)) if if_independent > 1e-9 else 1.0


def t_score(freedom: Floats | float, tests: float = 1) -> Floats:
    """Return Student's quantile at the end of a 95% interval, with Bonferroni's correction."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.maximum(freedom, 1), 1 - ALPHA / 2 / tests))


def _few_ids_loss(ids: Floats, tests: float) -> Floats:
    """Return Korn and Graubard's factor on a size whose variance was estimated from few ids."""
    return np.asarray((z_score(tests) / t_score(ids - 1, tests)) ** 2)


def _log_quantiles(rate: Floats, size: Floats, tests: float) -> Floats:
    """Return the logarithms of the lower end, the median and the upper end of Jeffreys' posterior.

    With no hits, or with no other rows, the far end is the exact one of Clopper and Pearson.
    """
    from scipy.special import betaincinv

    # Small strata repeat the same few counts, and each quantile is slow to find.
    pairs, index = np.unique((rate * size + 1j * (1 - rate) * size).ravel(), return_inverse=True)
    hits, rest, tail = pairs.real, pairs.imag, ALPHA / 2 / tests
    low = betaincinv(hits + 0.5, np.maximum(rest + 0.5, 1), tail)
    median = betaincinv(hits + 0.5, rest + 0.5, 0.5)
    high = betaincinv(np.maximum(hits + 0.5, 1), rest + 0.5, 1 - tail)
    return np.asarray(np.log([low, median, high])[:, index].reshape(3, *rate.shape))


def _weights(coded: Coded, rows: Mask) -> Floats:
    return np.where(rows, 1.0 if coded.weight is None else coded.weight, 0.0)


def _totals(
    cell: Codes, weight: Floats, hits: Mask, shape: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Return the summed weight of each stratum and group, and the share of it that is hits."""
    total = sums(cell, weight, shape[0] * shape[1]).reshape(shape)
    return total, _divide(sums(cell, weight * hits, total.size).reshape(shape), total)


def _add_up(codes: Codes, values: Floats) -> Floats:
    """Add up the lines of an array that have the same code."""
    lines, columns = int(codes.max()) + 1, values.shape[1]
    flat = (codes[:, None] * columns + np.arange(columns)).ravel()
    return sums(flat, values.ravel(), lines * columns).reshape(lines, columns)


def _divide(top: Floats | float, bottom: Floats) -> Floats:
    """Divide, giving 0 where there is nothing to divide by."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0))


def _batches(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))
