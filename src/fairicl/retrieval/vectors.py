"""Embeddings of row texts: bought once, and saved as each batch arrives."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows, describe
from fairicl.data.task import Task
from fairicl.engine import Budget, retrying
from fairicl.errors import RunError, UsageError
from fairicl.messages import Usage, digest
from fairicl.models.base import TransientError
from fairicl.models.embedders import Embedder, HostedEmbedder, reported_tokens
from fairicl.progress import Progress
from fairicl.store.store import Store

if TYPE_CHECKING:
    from langchain.embeddings import Embeddings

Keyed = list[tuple[str, str]]
"""For each row, the key of its vector and the text that is embedded."""


class Vectors:
    def __init__(
        self, embedder: Embedder, store: Store, budget: Budget, progress: Progress, offline: bool
    ) -> None:
        self.embedder, self.store, self.budget = embedder, store, budget
        self.progress, self.offline = progress, offline
        self.spent_usd = 0.0
        self._tally = threading.Lock()

    def keyed_texts(self, task: Task, rows: Rows) -> Keyed:
        """Features alone are embedded, never the label."""
        texts = [describe(task.features, values) for values in rows.texts()]
        return [(digest(self.embedder.fingerprint, text), text) for text in texts]

    def missing(self, texts: Mapping[str, str]) -> dict[str, str]:
        stored = self.store.stored_vectors(list(texts))
        return {key: text for key, text in texts.items() if key not in stored}

    def price(self, tokens: int) -> float | None:
        if self.embedder.endpoint is None:
            return 0.0
        return self.embedder.price.of(Usage(tokens)) if self.embedder.price else None

    def check_ready(self, texts: Mapping[str, str]) -> None:
        """Raise if these texts, which have no vector yet, cannot be embedded. Makes no call."""
        if not texts:
            return
        embedder = self.embedder
        if self.offline:
            raise RunError(
                f"offline=true, and the store has neither the neighbours nor the {embedder.id} "
                f"embeddings of {len(texts):,} rows. Run once without offline=true, or import "
                "an export of such a run."
            )
        if self.budget.limit_usd is not None and self.price(0) is None:
            raise UsageError(
                f"budget_usd cannot be kept, since the price of {embedder.id} is not known. "
                "Add retriever.price.input=USD (a million tokens)."
            )
        embedder.check_ready()
        if isinstance(embedder, HostedEmbedder) and (window := embedder.window):
            long = [
                embedder.count_tokens(text) for text in texts.values() if 4 * len(text) > window
            ]
            if (longest := max(long, default=0)) > window:
                raise UsageError(
                    f"A row has about {longest:,} tokens, and {embedder.id} reads {window:,}. "
                    "Rows are never cut: leave out the long columns, or use retriever=features."
                )

    def ensure(self, texts: Mapping[str, str]) -> None:
        """See that the store has a vector for each text."""
        if not (wanted := self.missing(texts)):
            return
        self.check_ready(wanted)
        with self.store.lock(f"embed-{self.embedder.fingerprint}"):
            # Another process may have bought them while this one waited.
            if wanted := self.missing(wanted):
                self._buy_all(wanted)

    def load(self, keys: Sequence[str]) -> NDArray[np.float32]:
        found = self.store.vectors(keys)
        if len(found) < len(set(keys)):
            raise RunError("Embeddings left the store during the run. Run the command again.")
        self.check_widths({len(vector) for vector in found.values()})
        return np.stack([found[key] for key in keys])

    def check_widths(self, widths: set[int]) -> None:
        if len(widths) > 1:
            raise RunError(
                f"The vectors of {self.embedder.id} have different lengths "
                f"({', '.join(map(str, sorted(widths)))}), so the server has changed the model "
                "behind that name. Serve it under a new name, and set retriever.id to that."
            )

    @cached_property
    def _client(self) -> "Embeddings":
        with self.progress.task(f"Loading {self.embedder.id}", None):
            return self.embedder.embeddings()

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        if isinstance(self.embedder, HostedEmbedder):
            return self.embedder.batches(texts)
        size = self.embedder.batch_size
        return (texts[start : start + size] for start in range(0, len(texts), size))

    def _buy(self, client: "Embeddings", texts: Mapping[str, str]) -> int:
        """One try at one batch: reserved by our token count, and billed by the provider's."""
        tokens = sum(map(self.embedder.count_tokens, texts.values()))
        with self.budget.reserve(self.price(tokens) or 0.0) as held, reported_tokens() as reports:
            matrix = np.asarray(client.embed_documents(list(texts.values())), dtype=np.float32)
            if reports and None not in reports:
                tokens = sum(filter(None, reports))
            usd = self.price(tokens) or 0.0
            held.settle(usd)
        with self._tally:
            self.spent_usd += usd
        self.store.save_vectors(self.embedder.id, dict(zip(texts, matrix, strict=True)))
        return len(texts)

    def _buy_all(self, wanted: Mapping[str, str]) -> None:
        keys = {text: key for key, text in wanted.items()}
        # Longest first: a row that the model cannot read then stops the run at its start.
        batches = self._batches(sorted(keys, key=len, reverse=True))
        client, stop = self._client, threading.Event()
        policy = retrying(self.embedder.tries, self.embedder.backoff)

        def attempt(texts: list[str]) -> int:
            return 0 if stop.is_set() else self._buy(client, {keys[text]: text for text in texts})

        def buy(texts: list[str]) -> int:
            try:
                return policy.copy(sleep=stop.wait)(attempt, texts)
            except BaseException:
                stop.set()
                raise

        with (
            self.progress.task(f"Embedding with {self.embedder.id}", len(keys)) as advance,
            ThreadPoolExecutor(self.embedder.concurrency) as workers,
        ):
            try:
                for done in as_completed([workers.submit(buy, texts) for texts in batches]):
                    advance(done.result())
            except TransientError as fault:
                raise RunError(
                    f"A batch of rows could not be embedded. {fault} "
                    "The rows embedded so far are kept: run the command again to go on."
                ) from None
            finally:
                # Calls in flight are paid for, so the workers finish and save them.
                stop.set()
