"""Defines what a retriever is: the part that ranks pool rows as demonstrations for a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, PositiveInt, model_validator

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.retrieval.vectors import Vectors

Search = Callable[[Rows, int], Sequence[Sequence[int]]]
"""A function `search(rows, count)` that returns, for each row, the ids of its `count` best
candidates, best first.

fairicl's own searches leave out any candidate whose features equal the row's. A plug-in's search
need not: it is asked for enough extra candidates, and the copies are dropped afterwards.
"""

_BUILT_IN_NAMES = ("features", "learned", "random", "openai", "gemini", "minilm")


class DemosSpec(BaseModel, frozen=True, extra="forbid"):
    """The `demos` option, which says which pool rows may be demonstrations.

    Attributes:
        name: "nearest" allows the whole pool. "balanced" thins it to equal numbers of each group
            and label, and "unprivileged" also drops the reference group. "fcg" searches for one
            set of demonstrations to show with every row. The other fields apply to "fcg" alone.
        clusters: The number of clusters that the rows of each group and label are divided into.
        per_cluster: The number of typical rows that are taken from each cluster.
        rounds: The number of sets of demonstrations that are drawn and tried with the model.
        held_out: The number of pool rows that each set is scored on.
    """

    name: Literal["nearest", "balanced", "unprivileged", "fcg"]
    clusters: PositiveInt = 8
    per_cluster: PositiveInt = 5
    rounds: PositiveInt = 10
    held_out: PositiveInt = 60


@dataclass(frozen=True)
class Corpus:
    """The labelled rows, and the settings, that a retriever builds its search from.

    Attributes:
        task: What is predicted. `task.features` names the columns.
        pool: All the labelled rows outside the test set. A distance may be learned from them.
        candidates: The pool rows that the search may return, in order of id. `features` is a
            DataFrame indexed by row id, and `label` and `group` are arrays in the same order.
        shots: The number of demonstrations that each row will be shown.
        seed: The run's seed.
        progress: Shows the user a slow step.
        vectors: The embeddings of rows' texts, for a retriever that is also an `Embedder`.
    """

    task: Task
    pool: Rows
    candidates: Rows
    shots: int
    seed: int
    progress: Progress
    vectors: "Vectors | None" = None


class Retriever(BaseModel, ABC, frozen=True, extra="forbid"):
    """Ranks the candidates for each row. A subclass's fields are its `retriever.*` config keys.

    To write one, define `open`, and name the class with `retriever._target_`. An example is in
    docs/own-retriever.md.

    Attributes:
        name: What reports call the retriever. A plug-in is named after its class by default.
    """

    shows_best_last: ClassVar[bool] = True
    """Whether a prompt reverses the search's order, which puts the best demonstration nearest to
    the row."""

    name: str

    @abstractmethod
    def open(self, corpus: Corpus) -> Search:
        """Do the work that all rows share, such as building an index, and return the search."""

    @property
    def endpoint(self) -> str | None:
        """Return the address that rows are sent to, or None. A run shows it before it starts."""
        return None

    @classmethod
    def is_plugin(cls) -> bool:
        """Return whether the user's code makes the choice, which fairicl then has to check."""
        return not cls.__module__.startswith("fairicl.")

    def search_key(self, seed: int) -> list[Any]:
        """Return, as JSON values, every setting that can change the search's results.

        A built-in retriever's choices are stored under this key and reused. A plug-in's never are,
        so a plug-in need not define it. It must work without an API key.
        """
        return [type(self).__module__, type(self).__qualname__, self.model_dump(mode="json"), seed]

    @model_validator(mode="before")
    @classmethod
    def _name_a_plugin(cls, fields: Any) -> Any:
        """Name a plug-in after its class if it has no name, or has a built-in retriever's.

        `retriever._target_=...` alone keeps the name "features", which would mislead in a report.
        """
        if not (cls.is_plugin() and isinstance(fields, Mapping)):
            return fields
        default = cls.model_fields["name"].default
        for name in (fields.get("name"), default):
            if isinstance(name, str) and name not in _BUILT_IN_NAMES:
                return {**fields, "name": name}
        return {**fields, "name": cls.__name__}
