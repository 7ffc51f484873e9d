"""Holds what the jobs of one command share, so that data, indexes and prompts are made once."""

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
    """Holds one command's answer store, budget and cache. Leaving its `with` closes the store."""

    def __init__(self, spending: Spending, progress: Progress = SILENT) -> None:
        self.spending = spending
        self.progress = progress
        self.store = open_store(spending.store, progress, must_write=not spending.free)
        self.budget = Budget(spending.budget_usd)
        self.resumption = Resumption(read_only=spending.free)
        self.datasets: dict[str, Dataset] = {}
        """The data sets that have been loaded, keyed by their settings as JSON."""
        self.unbilled: set[str] = set()
        """The keys of the answers that this command requested, and has not yet billed to a run."""
        self._results: dict[Hashable, object] = {}

    def shared(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `function` once per command for each set of arguments, and return its result.

        Pydantic settings match by value. Any other argument must be hashable.
        """
        named = ((name, _cache_key(value)) for name, value in kwargs.items())
        key = function, *map(_cache_key, args), *named
        if key not in self._results:
            self._results[key] = function(*args, **kwargs)
        return cast(T, self._results[key])

    def bill(self, keys: Iterable[str]) -> set[str]:
        """Return those of the keys whose cost no run has been billed for yet, and mark them billed.

        An answer that several jobs share is billed to the first, so that the bills add up.
        """
        billed = self.unbilled.intersection(keys)
        self.unbilled -= billed
        return billed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()


def _cache_key(argument: object) -> object:
    if isinstance(argument, BaseModel):
        # Two plug-ins may have the same settings and differ only in their class.
        return type(argument), argument.model_dump_json()
    return argument
