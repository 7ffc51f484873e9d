"""What a retriever is. Each kind's fields are its config schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, PositiveInt

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.retrieval.vectors import Vectors

Search = Callable[[Rows, int], Sequence[Sequence[int]]]
"""For each row, the ids of so many candidates, nearest first. None has the row's own features."""


class DemosSpec(BaseModel, frozen=True, extra="forbid"):
    """Which pool rows may be demonstrations. The numbers are settings of `fcg`."""

    name: Literal["nearest", "balanced", "unprivileged", "fcg"]
    clusters: PositiveInt = 8
    per_cluster: PositiveInt = 5
    rounds: PositiveInt = 10
    held_out: PositiveInt = 60


@dataclass(frozen=True)
class Corpus:
    """What a search is built from."""

    task: Task
    pool: Rows
    """All that a distance may be learned from."""
    candidates: Rows
    """The pool rows that may be returned, in order of id."""
    seed: int
    progress: Progress
    vectors: "Vectors | None" = None
    """Embeddings of row texts, for the retrievers that use them."""


class Retriever(BaseModel, ABC, frozen=True, extra="forbid"):
    name: str

    @property
    def endpoint(self) -> str | None:
        """Where rows are sent, if anywhere."""
        return None

    @abstractmethod
    def search_key(self, seed: int) -> list[Any]:
        """Everything but the rows that can change the neighbours, as JSON. Needs no key."""

    @abstractmethod
    def open(self, corpus: Corpus) -> Search:
        """Do the work that all queries share."""
