"""Gets the embeddings of rows' texts. Each is requested once, and stored as soon as it arrives."""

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

_MAX_BYTES_PER_CHARACTER = 4
"""A token has at least one byte, so this also bounds the tokens in a character."""


class Vectors:
    """One embedder's vectors in the store, and the means to request those that are missing.

    A vector is stored under a key made from the embedder and the text. Methods that take `texts`
    take a mapping from those keys to the texts.
    """

    def __init__(
        self, embedder: Embedder, store: Store, budget: Budget, progress: Progress, offline: bool
    ) -> None:
        self.embedder = embedder
        self.store = store
        self.budget = budget
        self.progress = progress
        self.offline = offline
        self.spent_usd = 0.0
        self._spent_lock = threading.Lock()

    def keyed_texts(self, task: Task, rows: Rows) -> list[tuple[str, str]]:
        """Return each row's key and the text to embed, which has its features and not its label."""
        texts = [describe(task.features, values) for values in rows.texts()]
        return [(digest(self.embedder.fingerprint, text), text) for text in texts]

    def missing(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Return the texts that have no vector in the store."""
        stored = self.store.stored_vectors(list(texts))
        return {key: text for key, text in texts.items() if key not in stored}

    def price(self, tokens: int) -> float | None:
        """Return the price in US dollars of embedding this many tokens, or None if unknown."""
        if self.embedder.endpoint is None:
            return 0.0
        return self.embedder.price.of(Usage(tokens)) if self.embedder.price else None

    def check_ready(self, texts: Mapping[str, str]) -> None:
        """Raise an error if these texts, which have no vector yet, cannot be embedded.

        The causes are `offline=true`, a budget with an unknown price, a missing API key, and a text
        that is too long. This makes no call.
        """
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
                "Give it in dollars per million tokens, as in retriever.price.input=0.1."
            )
        embedder.check_ready()
        if isinstance(embedder, HostedEmbedder) and (window := embedder.window):
            may_not_fit = [
                text for text in texts.values() if _MAX_BYTES_PER_CHARACTER * len(text) > window
            ]
            longest = max(map(embedder.count_tokens, may_not_fit), default=0)
            if longest > window:
                raise UsageError(
                    f"A row has about {longest:,} tokens, and {embedder.id} reads {window:,}. "
                    "Rows are never cut: leave out the long columns, or use retriever=features."
                )

    def ensure(self, texts: Mapping[str, str]) -> None:
        """Embed and store any of the texts that have no vector yet."""
        if not (missing := self.missing(texts)):
            return
        self.check_ready(missing)
        with self.store.lock(f"embed-{self.embedder.fingerprint}"):
            # Another process may have embedded them while this one waited for the lock.
            if missing := self.missing(missing):
                self._embed_all(missing)

    def load(self, keys: Sequence[str]) -> NDArray[np.float32]:
        """Return the stored vectors as a matrix with one row for each key."""
        vectors = self.store.vectors(keys)
        if len(vectors) < len(set(keys)):
            raise RunError(
                "Embeddings were deleted from the store during the run. Run the command again."
            )
        self.check_widths({len(vector) for vector in vectors.values()})
        return np.stack([vectors[key] for key in keys])

    def check_widths(self, widths: set[int]) -> None:
        """Raise `RunError` if this embedder's vectors have more than one length."""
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
        """Divide the texts, in order, into lists that each fit in one request."""
        if isinstance(self.embedder, HostedEmbedder):
            return self.embedder.batches(texts)
        size = self.embedder.batch_size
        return (texts[start : start + size] for start in range(0, len(texts), size))

    def _embed_batch(self, client: "Embeddings", texts: Mapping[str, str]) -> int:
        """Make one try at embedding a batch, store its vectors, and return how many there were.

        Our token count sets the reservation. The provider's count, if any, sets the cost.
        """
        tokens = sum(map(self.embedder.count_tokens, texts.values()))
        with (
            self.budget.reserve(self.price(tokens) or 0.0) as reservation,
            reported_tokens() as reported,
        ):
            matrix = np.asarray(client.embed_documents(list(texts.values())), dtype=np.float32)
            if reported and None not in reported:
                tokens = sum(filter(None, reported))
            usd = self.price(tokens) or 0.0
            reservation.settle(usd)
        with self._spent_lock:
            self.spent_usd += usd
        self.store.save_vectors(self.embedder.id, dict(zip(texts, matrix, strict=True)))
        return len(texts)

    def _embed_all(self, texts: Mapping[str, str]) -> None:
        """Embed the texts in concurrent batches, with retries. A lasting error stops them."""
        key_of = {text: key for key, text in texts.items()}
        # The longest go first, so that a row that the model cannot read stops the run at its start.
        batches = self._batches(sorted(key_of, key=len, reverse=True))
        client, stop = self._client, threading.Event()
        retry = retrying(self.embedder.tries, self.embedder.backoff)

        def try_once(batch: list[str]) -> int:
            if stop.is_set():
                return 0
            return self._embed_batch(client, {key_of[text]: text for text in batch})

        def embed_with_retries(batch: list[str]) -> int:
            try:
                return retry.copy(sleep=stop.wait)(try_once, batch)
            except BaseException:
                stop.set()
                raise

        with (
            self.progress.task(f"Embedding with {self.embedder.id}", len(key_of)) as advance,
            ThreadPoolExecutor(self.embedder.concurrency) as workers,
        ):
            try:
                futures = [workers.submit(embed_with_retries, batch) for batch in batches]
                for future in as_completed(futures):
                    advance(future.result())
            except TransientError as error:
                raise RunError(
                    f"A batch of rows could not be embedded. {error} "
                    "The rows embedded so far are kept: run the command again to go on."
                ) from None
            finally:
                # Calls in flight are paid for, so the workers still finish and store them.
                stop.set()
