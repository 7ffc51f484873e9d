"""Where a classifier's demonstrations come from."""

from dataclasses import dataclass, field
from typing import Protocol

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.retrieval.selector import DemonstrationSelector, without_copies

Demos = list[tuple[int, ...]]
"""Pool ids for each row, nearest last."""


class Examples(Protocol):
    def choose(self, rows: Rows) -> Demos:
        """May build an index and buy embeddings."""

    def is_free(self, rows: Rows) -> bool:
        """Whether `choose` would embed nothing."""

    def stand_ins(self, rows: Rows) -> Demos:
        """As many as `choose` would give, for pricing. Costs nothing."""


@dataclass(frozen=True, eq=False)
class FixedExamples:
    """The same for every row, which may be none."""

    task: Task
    pool: Rows
    ids: tuple[int, ...]

    def choose(self, rows: Rows) -> Demos:
        if not self.ids:
            return [()] * len(rows)
        return without_copies(self.task, self.pool, self.ids, rows)

    def is_free(self, rows: Rows) -> bool:
        return True

    def stand_ins(self, rows: Rows) -> Demos:
        return self.choose(rows)


@dataclass(eq=False)
class RetrievedExamples:
    """A selector's choices, kept for all the rules of a sweep."""

    selector: DemonstrationSelector
    _chosen: dict[Rows, Demos] = field(default_factory=dict)
    _free: dict[Rows, bool] = field(default_factory=dict)
    _stand_ins: dict[Rows, Demos] = field(default_factory=dict)
    _billed: float = 0.0

    def choose(self, rows: Rows) -> Demos:
        if rows not in self._chosen:
            self._chosen[rows] = self.selector.choose(rows)
            self._free[rows] = True
        return self._chosen[rows]

    def is_free(self, rows: Rows) -> bool:
        if rows not in self._free:
            self._free[rows] = self.selector.is_free(rows)
        return self._free[rows]

    def stand_ins(self, rows: Rows) -> Demos:
        if rows not in self._stand_ins:
            self._stand_ins[rows] = self.selector.stand_ins(rows)
        return self._stand_ins[rows]

    def bill(self) -> float:
        """What embeddings have cost since the last bill."""
        before, self._billed = self._billed, self.selector.spent_usd
        return self._billed - before
