"""Tests whether a figure changed between two runs, from counts of their answers for the same rows.

A *paired table* is indexed [group, true label, first run's answer, second run's answer].
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from fairicl.stats.counts import Coded, Codes, Floats, Mask, sums, weight_back
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import DRAWS, bounds, draw_count, mixed_rate
from fairicl.stats.looks import Look, family
from fairicl.stats.overlap import as_one_cell

_DRAW_COUNTS = (DRAWS, 40_000)
"""The numbers of draws that a test tries in turn, until its p-value is precise enough."""
_MIN_EXTREME_DRAWS = 40
"""A p-value is precise enough once this many draws lie beyond the observed value."""
_DRAW_COUNTS_WITH_LOOKS = (*_DRAW_COUNTS, 200_000)
"""The correction for interim analyses multiplies the least p-value that the draws can give."""
_DECISIVE_P_VALUE = 0.001
"""A p-value under this survives Holm's correction of a large sweep, so it needs no more draws."""
_ONE_RISE = np.array([[0, 1], [0, 0]])
"""A table [first run, second run] of one row, which is 0 in the first run and 1 in the second."""

Rates = tuple[Floats, Floats]
"""Two runs' rates of positive answers in one group, each indexed [true label, draw]."""


class Change(NamedTuple):
    """Holds a figure in two runs, the 95% interval of `after - before`, and the test's p-value.

    `gate_high` is a more cautious upper end, for ruling out a rise. When few answers changed, the
    interval is too narrow for that. So one more row is supposed to have changed for the worse, as
    in Clopper and Pearson's exact bound for a share.
    """

    before: float
    after: float
    low: float
    high: float
    p_value: float
    gate_high: float = math.nan


@dataclass(frozen=True)
class Disparity:
    """Measures unfairness as the mean, over some metrics, of the widest |log ratio| of two groups.

    Attributes:
        groups: For each metric, the positions of the groups to compare.
        shares: Each group's share of truly positive rows.
    """

    groups: dict[str, Sequence[int]]
    shares: Floats

    def of(self, rates_of: Callable[[int], Rates]) -> Floats:
        """Return the disparity, indexed [run, draw], given a function from a group to its rates.

        The function is called once for each group, so that one group's draws are held at a time.
        """
        least: dict[str, Floats] = {}
        most: dict[str, Floats] = {}
        for group in dict.fromkeys(group for groups in self.groups.values() for group in groups):
            for metric, logs in self._log_rates(group, rates_of(group)).items():
                least[metric] = np.minimum(least.get(metric, logs), logs)
                most[metric] = np.maximum(most.get(metric, logs), logs)
        mean: Floats = np.mean([most[metric] - least[metric] for metric in most], axis=0)
        return mean

    def _log_rates(self, group: int, rates: Rates) -> dict[str, Floats]:
        """Return a group's log rate, indexed [run, draw], for each metric that compares it."""
        both_runs = np.stack(rates)
        tpr, fpr = both_runs[:, 1], both_runs[:, 0]
        logs = {}
        for metric, groups in self.groups.items():
            if group not in groups:
                continue
            if metric in ("tpr", "fpr"):
                logs[metric] = np.log(tpr if metric == "tpr" else fpr)
            else:
                logs[metric] = np.log(mixed_rate(metric, tpr, fpr, self.shares[group]))
        return logs


def paired_table(coded: Coded, first: Codes, second: Codes, rows: Mask) -> Codes:
    """Count these rows by group, true label and both answers, as effective independent rows."""
    kind = (coded.cell * 4 + first * 2 + second)[rows]
    weight = np.ones(len(kind)) if coded.weight is None else coded.weight[rows]
    table = sums(kind, weight, 8 * coded.groups).reshape(-1, 2, 2, 2)
    efficiency = DesignEffect(coded).cell_efficiency(first != second, rows)
    return np.rint(table * efficiency[..., None, None]).astype(np.intp)


def disparity_change(
    table: Codes,
    disparity: Disparity,
    unpaired: Codes | None = None,
    look: Look | None = None,
    *,
    for_gate: bool = False,
) -> Change:
    """Test whether the disparity changed between two runs, by the larger of two p-values.

    One comes from exchanging the two answers within rows. That test is exact, at any count, when
    the second run differs from the first by noise alone. But it can be fooled by a run that does
    change the answers and leaves the disparity as large, as from 0.7 to 1 / 0.7. The other p-value
    comes from draws of the joint posterior, which are not fooled by that.

    Args:
        table: The paired table of the rows that both runs answered.
        disparity: What to measure.
        unpaired: The rows that only one run came to, indexed [group, true label, run, answer].
        look: The interim analysis, if either run could stop early.
        for_gate: Whether to work out `gate_high`, whose cost grows with the square of the groups.
    """
    rates = _RateSampler(table, unpaired)
    before, after = disparity.of(rates.observed)[:, 0].tolist()
    change = after - before
    for size in _DRAW_COUNTS_WITH_LOOKS if look else _DRAW_COUNTS:
        by_chance = np.diff(disparity.of(partial(rates.permuted, size=size)), axis=0)[0]
        posterior = np.diff(disparity.of(partial(rates.posterior, size=size)), axis=0)[0]
        as_large = int((np.abs(by_chance) >= abs(change) - 1e-12).sum())
        opposite = int((posterior * change <= 0).sum())
        p_value = min(family(1, look) * max(as_large + 1, 2 * (opposite + 1)) / (size + 1), 1.0)
        if max(as_large, opposite) >= _MIN_EXTREME_DRAWS or (look and p_value < _DECISIVE_P_VALUE):
            break
    low, high = bounds(posterior, change, look=look)
    if not for_gate:
        return Change(before, after, low, high, p_value)
    worse = _with_worst_extra_row(table, disparity, unpaired)
    draws = np.diff(disparity.of(partial(worse.posterior, size=draw_count(1, look))), axis=0)[0]
    return Change(before, after, low, high, p_value, bounds(draws, high, look=look)[1])


def _with_worst_extra_row(
    table: Codes, disparity: Disparity, unpaired: Codes | None
) -> "_RateSampler":
    """Return the rates with one more changed answer, wherever that widens the disparity most."""
    compared = dict.fromkeys(group for groups in disparity.groups.values() for group in groups)
    candidates = []
    for group, label, first_answer in product(compared, (0, 1), (0, 1)):
        extended = table.copy()
        extended[group, label, first_answer, 1 - first_answer] += 1
        candidates.append(_RateSampler(extended, unpaired))
    return max(candidates, key=lambda rates: np.diff(disparity.of(rates.observed)[:, 0]).item())


class _RateSampler:
    """Gives two runs' rates in one group: as observed, as chance would give them, or as plausible.

    The paired table seeds the draws, so that the same rows always give the same p-value.
    """

    def __init__(self, table: Codes, unpaired: Codes | None) -> None:
        self._table, self._unpaired = table, unpaired
        self._rng = np.random.default_rng(table.ravel().tolist())
        # These are indexed [group, true label, draw], with one draw.
        self._sizes = table.sum(axis=(2, 3))[..., None]
        self._neither, self._both = table[..., 0, 0, None], table[..., 1, 1, None]
        self._first_only = table[..., 1, 0, None]
        self._discordant = self._first_only + table[..., 0, 1, None]

    def observed(self, group: int) -> Rates:
        """Return the rates that were seen, as a single draw."""
        unpaired = None if self._unpaired is None else self._unpaired[group, ..., None]
        return self._smoothed(group, self._first_only[group], unpaired)

    def permuted(self, group: int, size: int) -> Rates:
        """Return draws of the rates in which each row's two answers are exchanged at random."""
        first_only = self._rng.binomial(self._discordant[group], 0.5, (2, size))
        if self._unpaired is None:
            return self._smoothed(group, first_only, None)
        # If the runs differ by noise alone, their unpaired rows have the rate that both runs share.
        joint = _joint_draws(self._table[group], size, self._rng)
        rate = np.minimum(joint[:, 1, 1] + (joint[:, 0, 1] + joint[:, 1, 0]) / 2, 1.0)
        rows = self._unpaired[group].sum(axis=2)[..., None]
        positives = self._rng.binomial(rows, rate[:, None])
        return self._smoothed(group, first_only, np.stack([rows - positives, positives], axis=2))

    def posterior(self, group: int, size: int) -> Rates:
        """Return draws of the rates from their joint posterior."""
        if self._unpaired is None:
            joint = _joint_draws(self._table[group], size, self._rng)
            return joint[:, 1].sum(axis=1), joint[:, :, 1].sum(axis=1)
        shape = (2, 2, 2, size)
        paired = self._rng.standard_gamma(self._table[group, ..., None] + 0.25, shape)
        unpaired = self._rng.standard_gamma(self._unpaired[group, ..., None], shape)
        return _rates_with_unpaired(paired, unpaired)

    def _smoothed(self, group: int, first_only: Codes, unpaired: Codes | None) -> Rates:
        """Return the rates if this many rows are positive in the first run alone.

        Half a row is added to each answer, which keeps the logarithm finite at zero counts.
        """
        second_only, both = self._discordant[group] - first_only, self._both[group]
        if unpaired is None:
            rows = self._sizes[group] + 1
            return (both + first_only + 0.5) / rows, (both + second_only + 0.5) / rows
        kinds = np.broadcast_arrays(self._neither[group], second_only, first_only, both)
        return _rates_with_unpaired(np.stack(kinds, axis=1).reshape(2, 2, 2, -1) + 0.25, unpaired)


def share_change(table: Codes, look: Look | None = None, comparisons: int = 1) -> Change:
    """Test the change in a share by McNemar's exact test, from a table [first run, second run].

    The interval, but not the p-value, is corrected for this many `comparisons`.
    """
    rows = int(table.sum())
    if not rows:
        return Change(math.nan, math.nan, math.nan, math.nan, 1.0)
    before, after = int(table[1].sum()) / rows, int(table[:, 1].sum()) / rows
    rng = np.random.default_rng(table.ravel().tolist())
    joint = _joint_draws(table, draw_count(comparisons, look), rng)
    low, high = bounds(joint[0, 1] - joint[1, 0], after - before, comparisons, look=look)
    p_value = min(family(1, look) * sign_test(int(table[0, 1]), int(table[1, 0])), 1.0)
    worse = _joint_draws(table + _ONE_RISE, draw_count(comparisons, look), rng)
    _, gate_high = bounds(worse[0, 1] - worse[1, 0], high, comparisons, look=look)
    return Change(before, after, low, high, p_value, gate_high)


def weighted_share_change(
    coded: Coded, design: Design, rows: Mask, before: Codes, after: Codes
) -> Change:
    """Test the change in the share of these rows that are 1, between two runs.

    If the rows were drawn in rounds, they are weighted back to the population.
    """
    if design.look is None:
        return share_change(paired_table(coded, before, after, rows).sum(axis=(0, 1)))
    pooled = as_one_cell(weight_back(coded, design))
    change = share_change(paired_table(pooled, before, after, rows)[0, 0], design.look)
    if not rows.any():
        return change
    # The table is rounded to whole rows, and the figures should not be.
    total = pooled.cell_totals(rows).sum()
    old_share = float(pooled.cell_totals(rows & (before == 1)).sum() / total)
    new_share = float(pooled.cell_totals(rows & (after == 1)).sum() / total)
    low, high = min(change.low, new_share - old_share), max(change.high, new_share - old_share)
    return Change(old_share, new_share, low, high, change.p_value, max(change.gate_high, high))


def sign_test(up: int, down: int) -> float:
    """Return the two-sided chance that a fair coin gives a split as uneven as this one."""
    steps = np.arange(1, min(up, down) + 1)
    log_ways = np.concatenate([[0.0], np.cumsum(np.log((up + down + 1 - steps) / steps))])
    return min(2 * float(np.exp(log_ways - (up + down) * math.log(2)).sum()), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values of one family of tests with Holm's correction, in the same order."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min((len(p_values) - rank) * p_values[position], 1.0))
        adjusted[position] = floor
    return adjusted


def _joint_draws(table: Codes, size: int, rng: np.random.Generator) -> Floats:
    """Return draws of the shares of the four pairs of answers, which are the last two axes.

    The draws are a further axis. Each run's own share then has its Jeffreys posterior.
    """
    mass = rng.standard_gamma(table[..., None] + 0.25, (*table.shape, size))
    shares: Floats = mass / mass.sum(axis=(-3, -2), keepdims=True)
    return shares


def _rates_with_unpaired(paired: Floats, unpaired: Floats | Codes) -> Rates:
    """Return both runs' rates from their paired rows and the rows that only one of them answered.

    `paired` is indexed [label, first answer, second answer, draw], and `unpaired` is indexed
    [label, run, answer, draw]. An unpaired row is split as the paired rows with its answer are.
    """
    joint = paired * (1 + unpaired[:, 0] / paired.sum(axis=2))[:, :, None]
    joint = joint * (1 + unpaired[:, 1] / joint.sum(axis=1))[:, None]
    total = joint.sum(axis=(1, 2))
    return joint[:, 1].sum(axis=1) / total, joint[:, :, 1].sum(axis=1) / total
