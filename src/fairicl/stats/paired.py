"""Paired tests on counts. A table is indexed [group, label, first answer, second answer]."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fairicl.stats.counts import Coded, Codes, Floats, Mask, sums, weight_back
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import DRAWS, bounds, draw_count, mixed_rate
from fairicl.stats.looks import Look, family
from fairicl.stats.overlap import as_one_cell

ROUNDS = (DRAWS, 40_000)
ENOUGH = 40
"""Draws beyond the observed value that fix a p-value well enough. Fewer take the next round."""
LAST_ROUND, SMALL = 200_000, 0.001
"""The looks multiply the least p-value that the draws can give. One that is not yet small enough
for Holm's correction of a large sweep takes a third round."""

Rates = tuple[Floats, Floats]
"""Two runs' rates of positive answers in one group, each indexed [label, draw]."""


class Change(NamedTuple):
    before: float
    after: float
    low: float
    high: float
    """`low` and `high` bound after - before."""
    p_value: float


@dataclass(frozen=True)
class Disparity:
    """The mean, over some metrics, of the widest |log ratio| between two groups."""

    groups: dict[str, Sequence[int]]
    """For each metric, the groups to compare."""
    shares: Floats
    """Each group's share of truly positive rows."""

    def of(self, rates: Callable[[int], Rates]) -> Floats:
        """Indexed [run, draw]. `rates` is called once a group, so one group is held at a time."""

        def logs(group: int) -> dict[str, Floats]:
            both = np.stack(rates(group))
            tpr, fpr = both[:, 1], both[:, 0]
            direct = {"tpr": tpr, "fpr": fpr}
            return {
                name: np.log(
                    direct[name]
                    if name in direct
                    else mixed_rate(name, tpr, fpr, self.shares[group])
                )
                for name, groups in self.groups.items()
                if group in groups
            }

        least: dict[str, Floats] = {}
        most: dict[str, Floats] = {}
        for group in dict.fromkeys(group for groups in self.groups.values() for group in groups):
            for name, values in logs(group).items():
                least[name] = np.minimum(least.get(name, values), values)
                most[name] = np.maximum(most.get(name, values), values)
        mean: Floats = np.mean([most[name] - least[name] for name in most], axis=0)
        return mean


def paired_table(coded: Coded, first: Codes, second: Codes, rows: Mask) -> Codes:
    """Rows by group, label and both answers: as many independent rows as they are worth."""
    kind = (coded.cell * 4 + first * 2 + second)[rows]
    weight = np.ones(len(kind)) if coded.weight is None else coded.weight[rows]
    table = sums(kind, weight, 8 * coded.groups).reshape(-1, 2, 2, 2)
    worth = DesignEffect(coded).cell_efficiency(first != second, rows)
    return np.rint(table * worth[..., None, None]).astype(np.intp)


def disparity_change(
    table: Codes, disparity: Disparity, rest: Codes | None = None, look: Look | None = None
) -> Change:
    """Test whether the disparity changed, and give the larger of two p-values.

    Swapping the two answers within rows is exact, at any count, when the second run differs from
    the first by noise alone. It can be fooled by a run that does change the answers but leaves
    the disparity as large, as from 0.7 to 1/0.7. Draws from the joint posterior are not.

    Args:
        table: The rows that both runs answered.
        disparity: What to measure.
        rest: The rows that only one run came to, indexed [group, label, run, answer].
        look: Set if either run could stop early.
    """
    rng = np.random.default_rng(table.ravel().tolist())
    sizes = table.sum(axis=(2, 3))[..., None]
    agreed, lost, gained = (table[..., a, b, None] for a, b in ((1, 1), (1, 0), (0, 1)))

    def smoothed(group: int, first_only: Codes, alone: Codes | None = None) -> Rates:
        # Half a row each way keeps the logarithm finite at zero counts.
        second_only = lost[group] + gained[group] - first_only
        if alone is not None:
            neither = table[group, :, 0, 0, None]
            cells = np.broadcast_arrays(neither, second_only, first_only, agreed[group])
            return _margins(np.stack(cells, axis=1).reshape(2, 2, 2, -1) + 0.25, alone)
        first, second = (
            (agreed[group] + only + 0.5) / (sizes[group] + 1) for only in (first_only, second_only)
        )
        return first, second

    def observed(group: int) -> Rates:
        return smoothed(group, lost[group], None if rest is None else rest[group, ..., None])

    def swapped(group: int, size: int) -> Rates:
        first_only = rng.binomial(lost[group] + gained[group], 0.5, (2, size))
        if rest is None:
            return smoothed(group, first_only)
        # If the runs differ by noise alone, the rest are drawn at the rate that they share.
        mass, rows = _joint(table[group], size, rng), rest[group].sum(axis=2)[..., None]
        rate = np.minimum(mass[:, 1, 1] + (mass[:, 0, 1] + mass[:, 1, 0]) / 2, 1.0)
        yes = rng.binomial(rows, rate[:, None])
        return smoothed(group, first_only, np.stack([rows - yes, yes], axis=2))

    def posterior(group: int, size: int) -> Rates:
        if rest is None:
            mass = _joint(table[group], size, rng)
            return mass[:, 1].sum(axis=1), mass[:, :, 1].sum(axis=1)
        counts = table[group] + 0.25, rest[group]
        return _margins(*(rng.standard_gamma(one[..., None], (2, 2, 2, size)) for one in counts))

    before, after = disparity.of(observed)[:, 0].tolist()
    change = after - before
    for size in (*ROUNDS, LAST_ROUND) if look else ROUNDS:
        chance = np.diff(disparity.of(partial(swapped, size=size)), axis=0)[0]
        draws = np.diff(disparity.of(partial(posterior, size=size)), axis=0)[0]
        as_large = int((np.abs(chance) >= abs(change) - 1e-12).sum())
        against = int((draws * change <= 0).sum())
        p_value = min(family(1, look) * max(as_large + 1, 2 * (against + 1)) / (size + 1), 1.0)
        if max(as_large, against) >= ENOUGH or (look and p_value < SMALL):
            break
    return Change(before, after, *bounds(draws, change, look=look), p_value)


def share_change(table: Codes, look: Look | None = None, comparisons: int = 1) -> Change:
    """The change in a share, from a table [first, second], with McNemar's exact test.

    The interval is widened for this many `comparisons`.
    """
    rows = int(table.sum())
    if not rows:
        return Change(math.nan, math.nan, math.nan, math.nan, 1.0)
    before, after = int(table[1].sum()) / rows, int(table[:, 1].sum()) / rows
    rng = np.random.default_rng(table.ravel().tolist())
    mass = _joint(table, draw_count(comparisons, look), rng)
    low, high = bounds(mass[0, 1] - mass[1, 0], after - before, comparisons, look=look)
    p_value = min(family(1, look) * sign_test(int(table[0, 1]), int(table[1, 0])), 1.0)
    return Change(before, after, low, high, p_value)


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
    old_share, new_share = (
        float(pooled.cell_totals(rows & (run == 1)).sum() / pooled.cell_totals(rows).sum())
        for run in (before, after)
    )
    low, high = min(change.low, new_share - old_share), max(change.high, new_share - old_share)
    return Change(old_share, new_share, low, high, change.p_value)


def sign_test(up: int, down: int) -> float:
    """The two-sided chance of a split as uneven as this from a fair coin."""
    steps = np.arange(1, min(up, down) + 1)
    log_ways = np.concatenate([[0.0], np.cumsum(np.log((up + down + 1 - steps) / steps))])
    return min(2 * float(np.exp(log_ways - (up + down) * math.log(2)).sum()), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min((len(p_values) - rank) * p_values[at], 1.0))
        adjusted[at] = floor
    return adjusted


def _joint(table: Codes, size: int, rng: np.random.Generator) -> Floats:
    """Draws of the four joint shares in the last two axes. Each run's margin is Jeffreys'."""
    mass = rng.standard_gamma(table[..., None] + 0.25, (*table.shape, size))
    shares: Floats = mass / mass.sum(axis=(-3, -2), keepdims=True)
    return shares


def _margins(joint: Floats, alone: Floats | Codes) -> Rates:
    """Both runs' rates from [label, first, second, draw] and [label, run, answer, draw].

    A row that one run alone answered is shared out as the paired rows with that answer are.
    """
    joint = joint * (1 + alone[:, 0] / joint.sum(axis=2))[:, :, None]
    joint = joint * (1 + alone[:, 1] / joint.sum(axis=1))[:, None]
    total = joint.sum(axis=(1, 2))
    return joint[:, 1].sum(axis=1) / total, joint[:, :, 1].sum(axis=1) / total
