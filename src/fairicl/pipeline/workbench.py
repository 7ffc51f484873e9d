"""What the jobs of one command share, so that data, indexes and prompts are made once."""

from collections.abc import Callable, Hashable, Iterable
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from pydantic import BaseModel

from fairicl.config.schema import Spending
from fairicl.engine import Budget
from fairicl.progress import SILENT, Progress
from fairicl.retrieval import Demonstrator
from fairicl.store import open_store

T = TypeVar("T")


class Workbench:
    def __init__(self, spending: Spending, progress: Progress = SILENT) -> None:
        self.spending = spending
        self.progress = progress
        self.store = open_store(
            spending.store, progress, must_write=not (spending.offline or spending.dry_run)
        )
        self.budget = Budget(spending.budget_usd)
        self.unclaimed: set[str] = set()
        """Answers bought now, and not yet put on a run's bill."""
        self._billed: dict[Demonstrator, float] = {}
        self._made: dict[Hashable, Any] = {}

    def once(self, make: Callable[[], T], *key: Hashable | BaseModel) -> T:
        """`make()`, the first time that this key is asked for. Settings match by value."""
        name = tuple(k.model_dump_json() if isinstance(k, BaseModel) else k for k in key)
        if name not in self._made:
            self._made[name] = make()
        return cast(T, self._made[name])

    @property
    def demonstrators(self) -> list[Demonstrator]:
        return [made for made in self._made.values() if isinstance(made, Demonstrator)]

    def claim(self, keys: Iterable[str]) -> set[str]:
        """An answer that several jobs share is billed to the first, so that bills add up."""
        claimed = self.unclaimed.intersection(keys)
        self.unclaimed -= claimed
        return claimed

    def claim_embeddings(self, source: Demonstrator) -> float:
        billed, self._billed[source] = self._billed.get(source, 0.0), source.spent_usd
        return source.spent_usd - billed

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        at: TracebackType | None,
    ) -> None:
        self.store.close()
