"""Runs a retriever that the user wrote, and checks what it returns.

A plug-in is asked again on every run, so that an edit to it always takes effect. Answers are stored
under their prompts, so a plug-in that repeats its choices costs no new requests. The checks here
tell the user when it does not.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fairicl.components import describe_user_error
from fairicl.data.rows import Rows
from fairicl.errors import FairiclError, UsageError
from fairicl.messages import digest
from fairicl.progress import Progress
from fairicl.retrieval.base import Corpus, Retriever
from fairicl.retrieval.pool import signatures
from fairicl.store.store import Store
from fairicl.words import counted

ROWS_ASKED_TWICE = 3
"""How many rows a plug-in is asked about a second time, to see that it repeats its choice."""


class PluginSearch:
    """A plug-in's search, held to the rules that fairicl's own searches keep.

    The plug-in sees the features of the rows to classify, and never their labels, groups or ids.
    It may return only candidates, and a candidate with the same features as the row is dropped.
    """

    def __init__(self, retriever: Retriever, corpus: Corpus) -> None:
        self._name = f"retriever={retriever.name}"
        self._task = corpus.task
        candidate_signatures = signatures(corpus.task, corpus.candidates).tolist()
        self._signature_by_id = dict(
            zip(corpus.candidates.ids.tolist(), candidate_signatures, strict=True)
        )
        self._copies_by_signature = Counter(candidate_signatures)
        self._is_repeatable = False
        private_corpus = replace(
            corpus, pool=_private_copy(corpus.pool), candidates=_private_copy(corpus.candidates)
        )
        with self._explaining_errors():
            self._search = retriever.open(private_corpus)
        if not callable(self._search):
            raise UsageError(
                f"{self._name} must return a function `search(rows, count)` from `open`, but it "
                f"returned a {type(self._search).__name__}."
            )

    def __call__(self, rows: Rows, shots: int) -> list[list[int]]:
        """Return the ids of each row's `shots` best candidates, best first."""
        chosen = self._choose(rows, shots)
        if not self._is_repeatable:
            self._check_repeatable(rows, shots, chosen)
            self._is_repeatable = True
        return chosen

    def _choose(self, rows: Rows, shots: int) -> list[list[int]]:
        """Ask the plug-in about the rows, and keep the first `shots` ids that are not copies."""
        row_signatures = signatures(self._task, rows).tolist()
        # A row is asked for one more candidate for each copy that it has. Rows are grouped by that
        # count, so that what the plug-in is asked about a row does not depend on the other rows.
        positions_by_count = defaultdict(list)
        for position, signature in enumerate(row_signatures):
            count = min(shots + self._copies_by_signature[signature], len(self._signature_by_id))
            positions_by_count[count].append(position)

        chosen: list[list[int]] = [[] for _ in row_signatures]
        for count, positions in positions_by_count.items():
            rankings = self._ask(rows.at(positions), count)
            for position, ranking in zip(positions, rankings, strict=True):
                chosen[position] = self._first_usable(ranking, row_signatures[position], shots)
        return chosen

    def _ask(self, rows: Rows, count: int) -> list[list[object]]:
        """Call the plug-in's search, and check that it gave one list for each row."""
        with self._explaining_errors():
            result = self._search(_features_only(rows), count)
            rankings = _as_list(result)
            lists = [_as_list(ranking) for ranking in rankings or ()]
        if len(lists) != len(rows) or None in lists:
            raise UsageError(
                f"{self._name} was asked about {counted(len(rows))}, and did not return that many "
                "lists. Its search must return one list of candidates' ids for each row."
            )
        return [ranking for ranking in lists if ranking is not None]

    def _first_usable(self, ranking: list[object], row_signature: int, shots: int) -> list[int]:
        """Return the first `shots` distinct ids of a ranking that are not copies of its row."""
        ids = dict.fromkeys(map(self._candidate_id, ranking))
        usable = [row_id for row_id in ids if self._signature_by_id[row_id] != row_signature]
        if len(usable) < shots:
            dropped = ""
            if len(usable) < len(ranking):
                dropped = ", after repeats and copies of that row were dropped"
            raise UsageError(
                f"{self._name} gave only {counted(len(usable), 'demonstration')} for one of the "
                f"rows{dropped}, and shots={shots}. Make it return more, or lower shots."
            )
        return usable[:shots]

    def _candidate_id(self, value: object) -> int:
        """Return the value as an id, or raise `UsageError` if it is not a candidate's id."""
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            if int(value) in self._signature_by_id:
                return int(value)
            returned = str(value)
        else:
            returned = f"a {type(value).__name__}"
        raise UsageError(
            f"{self._name} returned {returned}, which is not the id of a row that may be a "
            "demonstration. Return only values of `corpus.candidates.ids`: they are ids and not "
            "positions, and they leave out the test rows and any rows that `demos` excludes."
        )

    def _check_repeatable(self, rows: Rows, shots: int, chosen: list[list[int]]) -> None:
        """Ask about the first few rows again, and raise `UsageError` if every choice changes.

        One changed choice is let pass, since hosted embeddings vary enough to break a near tie.
        """
        again = self._choose(rows.at(range(min(ROWS_ASKED_TWICE, len(rows)))), shots)
        if all(first != second for first, second in zip(chosen, again, strict=False)):
            raise UsageError(
                f"{self._name} chose other demonstrations when it was asked about the same rows "
                "again, so every run would pay for new answers. Make its choice depend on the row "
                "alone. For example, seed a new random generator from each row's values."
            )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn an exception of the plug-in into a `UsageError` that says where it was raised."""
        try:
            yield
        except FairiclError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"{self._name} failed. {describe_user_error(error).rstrip('.')}. "
                "Set FAIRICL_DEBUG=1 to see the traceback."
            ) from error


class PluginChoices:
    """Holds a plug-in's choices for one command, in place of the store.

    The store gets a copy, which is used only to warn the user when a later run chooses differently.
    """

    def __init__(self, retriever: Retriever, store: Store, progress: Progress) -> None:
        self._retriever = retriever
        self._store = store
        self._progress = progress
        self._choices: dict[str, tuple[int, ...]] = {}
        self._has_warned = False

    def neighbours(self, keys: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """Return the choices that this command has already made for any of these keys."""
        return {key: self._choices[key] for key in keys if key in self._choices}

    def save_neighbours(self, choices: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
        """Keep the choices and return them. Warn if they replace those of an earlier run."""
        self._choices |= {key: tuple(ids) for key, ids in choices.items()}
        first_choices = self._store.save_neighbours(choices)
        # A stored record never changes, so each later choice is recorded under a key of its own.
        # The warning is then given once after an edit, but every time for an unstable plug-in.
        changed = {
            digest(key, json.dumps(ids)): ids
            for key, ids in choices.items()
            if first_choices[key] != tuple(ids)
        }
        never_seen = len(changed) - len(self._store.neighbours(changed))
        self._store.save_neighbours(changed)
        if never_seen and not self._has_warned:
            self._has_warned = True
            self._progress.warn(
                f"retriever={self._retriever.name} chose new demonstrations for "
                f"{counted(never_seen)} that it has been asked about before, so their stored "
                "answers no longer apply. That is expected if you changed it. If you did not, "
                "make it repeat its choices, or every run will pay again."
            )
        return self.neighbours(choices)


def _private_copy(rows: Rows) -> Rows:
    """Return a copy that a plug-in may change. It omits the caller's table, which has test rows."""
    return replace(rows.at(range(len(rows))), given_frame=None)


def _features_only(rows: Rows) -> Rows:
    """Return the rows numbered from 0, without their labels or anything else but their features."""
    return Rows(
        features=rows.features.reset_index(drop=True),
        group=np.full(len(rows), "", dtype=object),
        label=np.empty(0, dtype=bool),
        cells=None if rows.cells is None else rows.cells.reset_index(drop=True),
        values=None if rows.values is None else rows.values.reset_index(drop=True),
    )


def _as_list(value: object) -> list[object] | None:
    """Return the items of a list, an array or a generator, or None for any other value."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return None
