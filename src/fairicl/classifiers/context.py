"""What the jobs of one command share, so that data, indexes and prompts are made once."""

from collections.abc import Callable, Hashable, Iterable
from typing import ParamSpec, Self, TypeVar, cast

from pydantic import BaseModel

from fairicl.classifiers.recipe import Spending
from fairicl.classifiers.resumption import Resumption
from fairicl.data.build import Dataset
from fairicl.engine import Budget
from fairicl.progress import SILENT, Progress
from fairicl.store import open_store

P = ParamSpec("P")
T = TypeVar("T")


class RunContext:
    def __init__(self, spending: Spending, progress: Progress = SILENT) -> None:
        self.spending = spending
        self.progress = progress
        self.store = open_store(spending.store, progress, must_write=not spending.free)
        self.budget = Budget(spending.budget_usd)
        self.resumption = Resumption(read_only=spending.free)
        self.datasets: dict[str, Dataset] = {}
        """By their settings, as JSON."""
        self.unbilled: set[str] = set()
        """Answers bought now, and not yet put on a run's bill."""
        self._results: dict[Hashable, object] = {}

    def shared(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """`functools.cache` for the length of a command. Settings match by value."""
        key = function, *map(_by_value, args), *((k, _by_value(v)) for k, v in kwargs.items())
        if key not in self._results:
            self._results[key] = function(*args, **kwargs)
        return cast(T, self._results[key])

    def bill(self, keys: Iterable[str]) -> set[str]:
        """An answer that several jobs share is billed to the first, so that bills add up."""
        billed = self.unbilled.intersection(keys)
        self.unbilled -= billed
        return billed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()


def _by_value(argument: object) -> object:
    if isinstance(argument, BaseModel):
        # Two plug-ins may have the same settings and differ only in their class.
        return type(argument), argument.model_dump_json()
    return argument
