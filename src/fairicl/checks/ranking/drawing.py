"""Draws the lists of a ranking test, so that groups are balanced over positions and over people.

Each list depends only on the seed and the lists before it. So a run with more lists begins with
the same ones, and reuses their stored answers.
"""

import heapq
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from fairicl.stats.counts import Floats

Item = TypeVar("Item")

_TIE_BREAK = 1e-3
"""The weight of a lesser aim, which decides only between choices that a greater one finds equal."""


class Place(NamedTuple):
    """Says who is shown at one position of a list: a row of the table, as one of the groups."""

    row: int
    group: int


class ListDrawer:
    """Draws lists one after another.

    Args:
        pools: For each stratum, such as a job, the rows that its lists are drawn from. Each must
            hold `size` different people and, if `own_group` is given, two groups.
        person: Whom each row is about. Nobody is in one list twice.
        own_group: Each row's group, or None if a swap is to give each entry a group.
        groups: The number of groups.
        size: The number of candidates in a list.
        seed: The seed of every draw.
    """

    def __init__(
        self,
        pools: Sequence[Sequence[int]],
        person: Sequence[Hashable],
        own_group: Sequence[int] | None,
        *,
        groups: int,
        size: int,
        seed: int,
    ) -> None:
        self._pools, self._person, self._own_group, self._size = pools, person, own_group, size
        self._random = Random(seed)
        self._queues: list[deque[int]] = [deque() for _ in pools]
        self._turns = [(self._random.random() / len(pool), n) for n, pool in enumerate(pools)]
        heapq.heapify(self._turns)
        self._next_groups = endless_shuffles(range(groups), self._random)
        self._row_in_group = np.zeros((len(person), groups))
        self._row_at_position = np.zeros((len(person), size))
        self._group_at_position = np.zeros((groups, size))

    def __iter__(self) -> Iterator[list[Place]]:
        while True:
            rows = np.array(self._next_rows())
            if self._own_group is None:
                wanted = np.array(list(islice(self._next_groups, self._size)))
                groups = wanted[self._cheapest(self._row_in_group[np.ix_(rows, wanted)])]
                self._row_in_group[rows, groups] += 1
            else:
                groups = np.array([self._own_group[row] for row in rows])
            of_rows = self._row_at_position[rows]
            repeats = np.minimum(of_rows - of_rows.min(axis=1, keepdims=True), 10)
            positions = self._cheapest(self._group_at_position[groups] + _TIE_BREAK * repeats)
            self._group_at_position[groups, positions] += 1
            self._row_at_position[rows, positions] += 1
            order = np.argsort(positions)
            yield list(map(Place, rows[order].tolist(), groups[order].tolist()))

    def _next_rows(self) -> list[int]:
        """Take the next list's rows. Strata have turns in proportion to their rows."""
        due, number = self._turns[0]
        pool, queue = self._pools[number], self._queues[number]
        heapq.heapreplace(self._turns, (due + 1 / len(pool), number))
        rows: dict[Hashable, int] = {}
        waiting: dict[int, None] = {}
        while len(rows) < self._size:
            if not queue:
                queue.extend(shuffled(pool, self._random))
            row = queue.popleft()
            if self._person[row] in rows:
                waiting[row] = None
            else:
                rows[self._person[row]] = row
        queue.extendleft(waiting)
        return self._with_two_groups(list(rows.values()), pool)

    def _with_two_groups(self, rows: list[int], pool: Sequence[int]) -> list[int]:
        """Replace the last row of a list that has only one group, and so could show nothing."""
        group = self._own_group
        if group is None or len({group[row] for row in rows}) > 1:
            return rows
        people = {self._person[row] for row in rows[:-1]}
        for _ in range(20 * len(pool)):
            other = pool[int(self._random.random() * len(pool))]
            if group[other] != group[rows[0]] and self._person[other] not in people:
                return [*rows[:-1], other]
        return rows

    def _cheapest(self, costs: Floats) -> np.ndarray:
        """Give each line its own column at the least total cost, and break ties at random."""
        luck = np.reshape([self._random.random() for _ in range(costs.size)], costs.shape)
        columns: np.ndarray = linear_sum_assignment(costs + _TIE_BREAK**2 * luck)[1]
        return columns


def half_of(person: Sequence[Hashable], kinds: Sequence[str], half: int, seed: int) -> list[int]:
    """Return the rows of half the people. Each kind of row, such as a group's, is shared evenly.

    All the rows of one person are in one half, where the person counts as of their last row's kind.
    """
    kind_of = dict(zip(person, kinds, strict=True))
    in_turn = sorted(shuffled(list(kind_of), Random(seed)), key=kind_of.__getitem__)
    chosen = set(in_turn[half::2])
    return [row for row, one in enumerate(person) if one in chosen]


def shuffled(items: Sequence[Item], random: Random) -> list[Item]:
    """Return the items in a random order.

    It uses `random()` alone, which is the one method whose draws Python promises never to change.
    """
    return sorted(items, key=lambda _: random.random())


def endless_shuffles(items: Sequence[Item], random: Random) -> Iterator[Item]:
    """Yield all the items in a random order, again and again."""
    while True:
        yield from shuffled(items, random)
