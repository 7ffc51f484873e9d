"""Choosing each row's demonstrations, once."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from langchain_core.example_selectors import BaseExampleSelector

from fairicl.data.rows import UNKNOWN, Rows, show
from fairicl.data.task import Task
from fairicl.data.unlabelled import GroupUse, new_rows
from fairicl.engine import Budget
from fairicl.errors import UsageError
from fairicl.messages import digest
from fairicl.models.embedders import Embedder
from fairicl.progress import SILENT, Progress
from fairicl.retrieval.base import Corpus, DemosSpec, Retriever, Search
from fairicl.retrieval.pool import candidates, fingerprint, imbalance_warnings, signatures
from fairicl.retrieval.random import RandomRetriever
from fairicl.retrieval.vectors import Vectors
from fairicl.store.store import Store

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever

KEY_VERSION = "neighbours/1"


class ExampleSelector(BaseExampleSelector):
    """Gives rows their demonstrations: from the store where known, else from the retriever."""

    def __init__(
        self,
        task: Task,
        pool: Rows,
        retriever: Retriever,
        demos: DemosSpec,
        shots: int,
        seed: int,
        *,
        store: Store,
        budget: Budget,
        progress: Progress = SILENT,
        offline: bool = False,
    ) -> None:
        self.task, self.pool, self.retriever, self.demos = task, pool, retriever, demos
        self.shots, self.seed, self.store, self.progress = shots, seed, store, progress
        self.keys: set[str] = set()
        self.candidates = candidates(task, pool, demos.name, seed) if shots else pool
        self.vectors = None
        if isinstance(retriever, Embedder) and shots:
            self.vectors = Vectors(retriever, store, budget, progress, offline)
        if shots > len(self.candidates):
            raise self._too_few(len(self.candidates), "")

    @property
    def spent_usd(self) -> float:
        return self.vectors.spent_usd if self.vectors else 0.0

    @cached_property
    def warnings(self) -> list[str]:
        if self.demos.name == "nearest":
            return []
        return imbalance_warnings(self.task, self.pool, self.candidates, self.demos.name)

    def choose(self, rows: Rows) -> list[tuple[int, ...]]:
        """Pool ids for each row, nearest last. May build an index and buy embeddings."""
        if not self.shots:
            return [()] * len(rows)
        if self.demos.name == "fcg":
            raise ValueError("demos=fcg picks its rows with a model: see fairicl.mitigation.fcg.")
        keys, known, missing = self._look_up(rows)
        if missing:
            found = self._find(self._search, rows, missing)
            known |= self.store.save_neighbours(found)
        self.keys.update(keys)
        return [known[key] for key in keys]

    def stand_ins(self, rows: Rows) -> list[tuple[int, ...]]:
        """Stored ids where known, else random ones, for pricing. Calls and stores nothing."""
        if not self.shots:
            return self.choose(rows)
        keys, known, missing = self._look_up(rows)
        if missing:
            known |= self._find(RandomRetriever().open(self._corpus), rows, missing)
        return [known[key] for key in keys]

    def is_free(self, rows: Rows) -> bool:
        """Whether `choose` would embed nothing: in process that costs minutes, if no money."""
        return not (self.vectors and self.vectors.missing(self.texts_needed(rows)))

    def check_ready(self, rows: Rows) -> None:
        """Raise if `choose` must embed rows and cannot, as with no key. Makes no call."""
        if self.vectors:
            self.vectors.check_ready(self.vectors.missing(self.texts_needed(rows)))

    def texts_needed(self, rows: Rows) -> dict[str, str]:
        """The texts whose vectors `choose` would use, by key. None once the ids are stored."""
        if not self.vectors or not (missing := self._look_up(rows)[2]):
            return {}
        asked = self.vectors.keyed(self.task, rows.at(list(missing.values())))
        return self._pool_texts | dict(asked)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """From `{feature: value}` to the examples that the prompt would hold, nearest last."""
        shown = self.pool.with_ids(self.choose(_row(self.task, input_variables))[0])
        parts = zip(shown.texts(), shown.label.tolist(), shown.ids.tolist(), strict=True)
        return [{"values": v, "positive": label, "row_id": row_id} for v, label, row_id in parts]

    def add_example(self, example: dict[str, str]) -> None:
        raise UsageError(
            "The pool is fixed, so that stored prompts stay the same. "
            "Add the row to the data, and fit again."
        )

    def as_retriever(self) -> "BaseRetriever":
        from fairicl.retrieval.documents import DemonstrationRetriever

        return DemonstrationRetriever(selector=self, task=self.task)

    def as_example_selector(self) -> Self:
        """For programs written when the selector was a separate object."""
        return self

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus(self.task, self.pool, self.candidates, self.seed, self.progress, self.vectors)

    @cached_property
    def _pool_texts(self) -> dict[str, str]:
        return dict(self.vectors.keyed(self.task, self.candidates)) if self.vectors else {}

    @cached_property
    def _search(self) -> Search:
        return self.retriever.open(self._corpus)

    @cached_property
    def _prefix(self) -> str:
        """Everything but the row that can change its demonstrations."""
        setting = [self.retriever.search_key(self.seed), self.task.features, self.shots]
        if self.task.verbatim:
            setting.append("verbatim")
        return digest(
            KEY_VERSION,
            json.dumps(setting),
            fingerprint(self.task, self.pool),
            self.candidates.ids.astype("<i8").tobytes().hex(),
        )

    def _look_up(self, rows: Rows) -> tuple[list[str], dict[str, tuple[int, ...]], dict[str, int]]:
        """Each row's key; the stored ids; and for each other key, the position of a row."""
        keys = [digest(self._prefix, *values) for values in rows.texts()]
        known = dict(self.store.neighbours(keys))
        return keys, known, {key: at for at, key in enumerate(keys) if key not in known}

    def _find(
        self, search: Search, rows: Rows, missing: dict[str, int]
    ) -> dict[str, tuple[int, ...]]:
        found = search(rows.at(list(missing.values())), self.shots)
        if (fewest := min(map(len, found))) < self.shots:
            raise self._too_few(fewest, " that differ from one of the rows to classify")
        return {key: tuple(reversed(ids)) for key, ids in zip(missing, found, strict=True)}

    def _too_few(self, count: int, which: str) -> UsageError:
        if len(self.candidates) < len(self.pool):
            cause, other = f"demos={self.demos.name} leaves only", "demos=nearest"
        else:
            cause, other = "the pool has only", "a smaller split.test_size"
        return UsageError(
            f"shots={self.shots} is too many: {cause} {count:,} rows{which}. "
            f"Use shots={count} or fewer, or {other}."
        )


def without_copies(task: Task, pool: Rows, ids: Sequence[int], rows: Rows) -> list[tuple[int, ...]]:
    """The same demonstrations for each row, less any that has the row's own features."""
    shared, theirs = tuple(ids), signatures(task, pool.with_ids(ids))
    ours = signatures(task, rows)
    chosen = [shared] * len(rows)
    for at in np.flatnonzero(np.isin(ours, theirs)):
        chosen[at] = tuple(np.array(shared)[theirs != ours[at]].tolist())
    return chosen


def _row(task: Task, values: Mapping[str, Any]) -> Rows:
    if missing := [name for name in task.features if name not in values]:
        raise UsageError(f"The row has no {', '.join(map(repr, missing))}. Give every feature.")
    if task.verbatim:
        row = pd.DataFrame([dict(values)])
        return new_rows(task, row, need_group=GroupUse(required=False, matters=False))
    columns: dict[str, Any] = {}
    for name in task.features:
        text = show(values[name])
        if name not in task.numeric:
            columns[name] = pd.Series([text], dtype="category")
            continue
        try:
            columns[name] = pd.Series([float("nan" if text in (UNKNOWN, "") else text)])
        except ValueError:
            raise UsageError(f"{name!r} must be a number, and is {text!r}.") from None
    return Rows(pd.DataFrame(columns), np.array([""], dtype=object), np.array([], dtype=bool))
