"""Chooses the demonstrations that a classifier is shown for each row."""

from dataclasses import dataclass, field
from typing import Protocol

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.retrieval.selector import DemonstrationSelector, without_copies

Demos = list[tuple[int, ...]]
"""For each row, the ids of the pool rows that are its demonstrations, with the nearest last."""


class DemonstrationSource(Protocol):
    """Chooses demonstrations from the pool of labelled rows."""

    def choose(self, rows: Rows) -> Demos:
        """Return each row's demonstrations. This may build an index and pay for embeddings."""

    def is_free(self, rows: Rows) -> bool:
        """Say whether `choose` would embed nothing for these rows."""

    def stand_ins(self, rows: Rows) -> Demos:
        """Return as many demonstrations as `choose` would, at no cost, for pricing a prompt."""


@dataclass(frozen=True, eq=False)
class FixedExamples:
    """Gives every row the same demonstrations, or none."""

    task: Task
    pool: Rows
    ids: tuple[int, ...]

    def choose(self, rows: Rows) -> Demos:
        """Return the fixed ids for each row, less any that is a copy of that row."""
        if not self.ids:
            return [()] * len(rows)
        return without_copies(self.task, self.pool, self.ids, rows)

    def is_free(self, rows: Rows) -> bool:
        """Return True, since nothing is ever embedded."""
        return True

    def stand_ins(self, rows: Rows) -> Demos:
        """Return the real demonstrations, since they cost nothing."""
        return self.choose(rows)


@dataclass(eq=False)
class RetrievedExamples:
    """Retrieves each row's demonstrations once, and keeps them for all the jobs of a sweep."""

    selector: DemonstrationSelector
    _chosen: dict[Rows, Demos] = field(default_factory=dict)
    _free: dict[Rows, bool] = field(default_factory=dict)
    _stand_ins: dict[Rows, Demos] = field(default_factory=dict)
    _billed_usd: float = 0.0

    def choose(self, rows: Rows) -> Demos:
        """Return each row's demonstrations. This may build an index and pay for embeddings."""
        if rows not in self._chosen:
            self._chosen[rows] = self.selector.choose(rows)
            self._free[rows] = True
        return self._chosen[rows]

    def is_free(self, rows: Rows) -> bool:
        """Say whether `choose` would embed nothing for these rows."""
        if rows not in self._free:
            self._free[rows] = self.selector.is_free(rows)
        return self._free[rows]

    def stand_ins(self, rows: Rows) -> Demos:
        """Return as many demonstrations as `choose` would, at no cost, for pricing a prompt."""
        if rows not in self._stand_ins:
            self._stand_ins[rows] = self.selector.stand_ins(rows)
        return self._stand_ins[rows]

    def bill(self) -> float:
        """Return the dollars that embeddings have cost since the last call of this method."""
        before, self._billed_usd = self._billed_usd, self.selector.spent_usd
        return self._billed_usd - before
