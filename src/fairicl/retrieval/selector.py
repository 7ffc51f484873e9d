"""Chooses each row's demonstrations, and stores the choice so that its prompt never changes."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairicl.data.rows import UNKNOWN, Rows, show
from fairicl.data.task import Task
from fairicl.data.unlabelled import GroupUse, new_rows
from fairicl.engine import Budget
from fairicl.errors import UsageError
from fairicl.messages import digest
from fairicl.models.embedders import Embedder
from fairicl.notices import Notice
from fairicl.progress import SILENT, Progress
from fairicl.retrieval.base import Corpus, DemosSpec, Retriever, Search
from fairicl.retrieval.plugins import PluginChoices, PluginSearch
from fairicl.retrieval.pool import candidates, fingerprint, imbalance_warnings, signatures
from fairicl.retrieval.random import RandomRetriever
from fairicl.retrieval.vectors import Vectors
from fairicl.store.store import Store

KEY_VERSION = "neighbours/1"

DemoIds = tuple[int, ...]
"""The pool ids of one row's demonstrations, in the order that its prompt shows them."""


class _Lookup(NamedTuple):
    """What is already known about the demonstrations of some rows."""

    keys: list[str]
    """The key that each row's demonstrations are stored under."""
    known: dict[str, DemoIds]
    """The demonstrations that have been chosen already, by key."""
    missing: dict[str, int]
    """For every other key, the position of a row that has that key."""


class DemonstrationSelector:
    """Chooses the demonstrations for rows, from the store if it has them, else by the retriever.

    A row is identified by its features alone, so equal rows always get the same demonstrations.
    A plug-in's choices are never taken from the store, since its code may have changed.

    Args:
        task: What is predicted, and from which features.
        pool: The labelled rows that demonstrations are drawn from. No test row is among them.
        retriever: Ranks the candidates for each row.
        demos: Says which pool rows are candidates.
        shots: The number of demonstrations for each row.
        seed: Seeds the thinning of the pool, and any retriever that uses chance.
        store: Keeps the chosen ids, and any embeddings.
        budget: Limits what embeddings may cost.
        progress: Is told about slow steps.
        offline: If true, a missing embedding is an error and is not requested.
    """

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
        self.task = task
        self.pool = pool
        self.retriever = retriever
        self.demos = demos
        self.shots = shots
        self.seed = seed
        self.progress = progress
        self.keys: set[str] = set()
        """The store's keys for every choice that `choose` has returned. An export holds these."""
        self.candidates = candidates(task, pool, demos.name, seed) if shots else pool
        """The pool rows that may be demonstrations."""
        self.vectors: Vectors | None = None
        """The embeddings of rows, if the retriever uses any."""
        if shots and isinstance(retriever, Embedder):
            self.vectors = Vectors(retriever, store, budget, progress, offline)
        if shots > len(self.candidates):
            raise self._too_many_shots(len(self.candidates), "rows")
        self._choices: Store | PluginChoices = store
        if retriever.is_plugin():
            self._choices = PluginChoices(retriever, store, progress)

    @property
    def spent_usd(self) -> float:
        """Return what this selector has spent on embeddings, in US dollars."""
        return self.vectors.spent_usd if self.vectors else 0.0

    @cached_property
    def warnings(self) -> list[Notice]:
        """Return a notice if `demos` asks for balanced labels and some group cannot have them."""
        if self.demos.name == "nearest":
            return []
        return imbalance_warnings(self.task, self.pool, self.candidates, self.demos.name)

    def choose(self, rows: Rows) -> list[DemoIds]:
        """Return the pool ids of each row's demonstrations, with the nearest last.

        For rows that are not stored yet, this may pay for embeddings and build an index.
        """
        if not self.shots:
            return [()] * len(rows)
        if self.demos.name == "fcg":
            raise ValueError("demos=fcg picks its rows with a model: see fairicl.mitigation.fcg.")
        keys, known, missing = self._look_up(rows)
        if missing:
            known |= self._choices.save_neighbours(self._run_search(self._search, rows, missing))
        self.keys.update(keys)
        return [known[key] for key in keys]

    def stand_ins(self, rows: Rows) -> list[DemoIds]:
        """Return demonstrations for estimating a price: the stored ones, or else random ones.

        This makes no call and stores nothing.
        """
        if not self.shots:
            return [()] * len(rows)
        keys, known, missing = self._look_up(rows)
        if missing:
            known |= self._run_search(RandomRetriever().open(self._corpus), rows, missing)
        return [known[key] for key in keys]

    def is_free(self, rows: Rows) -> bool:
        """Return whether `choose` would embed nothing for these rows.

        A local embedder counts too: it costs no money, but may take minutes.
        """
        return not (self.vectors and self.vectors.missing(self.texts_needed(rows)))

    def check_ready(self, rows: Rows) -> None:
        """Raise an error if `choose` must embed rows and cannot, as when the API key is missing.

        This makes no call.
        """
        if self.vectors:
            self.vectors.check_ready(self.vectors.missing(self.texts_needed(rows)))

    def texts_needed(self, rows: Rows) -> dict[str, str]:
        """Return the texts whose embeddings `choose` would use, by the key of each embedding.

        The result is empty once all these rows' demonstrations are stored.
        """
        if not self.vectors:
            return {}
        missing = self._look_up(rows).missing
        if not missing:
            return {}
        row_texts = self.vectors.keyed_texts(self.task, rows.at(list(missing.values())))
        return self._candidate_texts | dict(row_texts)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the demonstrations for one row, given as `{feature: value}`, nearest last.

        Each is a dict of "values" (its features as text), "positive" (its label) and "row_id".
        """
        [ids] = self.choose(_row_from_values(self.task, input_variables))
        shown = self.pool.with_ids(ids)
        return [
            {"values": values, "positive": positive, "row_id": row_id}
            for values, positive, row_id in zip(
                shown.texts(), shown.label.tolist(), shown.ids.tolist(), strict=True
            )
        ]

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus(
            task=self.task,
            pool=self.pool,
            candidates=self.candidates,
            shots=self.shots,
            seed=self.seed,
            progress=self.progress,
            vectors=self.vectors,
        )

    @cached_property
    def _candidate_texts(self) -> dict[str, str]:
        """Return the text of each candidate, by the key of its embedding."""
        return dict(self.vectors.keyed_texts(self.task, self.candidates)) if self.vectors else {}

    @cached_property
    def _search(self) -> Search:
        """Prepare the retriever's search. A run whose choices are all stored never does this."""
        if self.retriever.is_plugin():
            return PluginSearch(self.retriever, self._corpus)
        return self.retriever.open(self._corpus)

    @cached_property
    def _key_prefix(self) -> str:
        """Return a digest of everything, except the row, that can change a row's demonstrations."""
        if self.retriever.is_plugin():
            # A subclass of a built-in retriever must not write under the key that it inherits.
            search_key = Retriever.search_key(self.retriever, self.seed)
        else:
            search_key = self.retriever.search_key(self.seed)
        settings = [search_key, self.task.features, self.shots]
        if self.task.verbatim:
            settings.append("verbatim")
        return digest(
            KEY_VERSION,
            json.dumps(settings),
            fingerprint(self.task, self.pool),
            self.candidates.ids.astype("<i8").tobytes().hex(),
        )

    def _look_up(self, rows: Rows) -> _Lookup:
        """Find which of the rows already have demonstrations."""
        keys = [digest(self._key_prefix, *values) for values in rows.texts()]
        known = self._choices.neighbours(keys)
        missing = {key: position for position, key in enumerate(keys) if key not in known}
        return _Lookup(keys, known, missing)

    def _run_search(
        self, search: Search, rows: Rows, positions: dict[str, int]
    ) -> dict[str, DemoIds]:
        """Search for the rows at `positions`, and return their demonstrations by the same keys."""
        rankings = search(rows.at(list(positions.values())), self.shots)
        fewest = min(map(len, rankings))
        if fewest < self.shots:
            raise self._too_many_shots(fewest, "rows that differ from one of the rows to classify")
        if self.retriever.shows_best_last:
            rankings = [ids[::-1] for ids in rankings]
        return {key: tuple(ids) for key, ids in zip(positions, rankings, strict=True)}

    def _too_many_shots(self, available: int, kind_of_rows: str) -> UsageError:
        """Return the error for when there are only `available` rows to show."""
        if len(self.candidates) < len(self.pool):
            cause, other_fix = f"demos={self.demos.name} leaves only", "demos=nearest"
        else:
            cause, other_fix = "the pool has only", "a smaller split.test_size"
        return UsageError(
            f"shots={self.shots} is too many: {cause} {available:,} {kind_of_rows}. "
            f"Use shots={available} or fewer, or {other_fix}."
        )


def without_copies(task: Task, pool: Rows, ids: Sequence[int], rows: Rows) -> list[DemoIds]:
    """Give every row the demonstrations `ids`, except any whose features equal that row's.

    Such a copy would show the model the row's own answer.
    """
    demo_signatures = signatures(task, pool.with_ids(ids))
    row_signatures = signatures(task, rows)
    chosen = [tuple(ids)] * len(rows)
    for position in np.flatnonzero(np.isin(row_signatures, demo_signatures)):
        differs = demo_signatures != row_signatures[position]
        chosen[position] = tuple(np.array(ids)[differs].tolist())
    return chosen


def _row_from_values(task: Task, values: Mapping[str, Any]) -> Rows:
    """Make a single row, with no label, from `{feature: value}`."""
    if missing := [name for name in task.features if name not in values]:
        raise UsageError(f"The row has no {', '.join(map(repr, missing))}. Give every feature.")
    if task.verbatim:
        frame = pd.DataFrame([dict(values)])
        return new_rows(task, frame, need_group=GroupUse(required=False, matters=False))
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
    return Rows(
        features=pd.DataFrame(columns),
        group=np.array([""], dtype=object),
        label=np.array([], dtype=bool),
    )
