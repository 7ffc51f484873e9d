"""Wraps a LangChain embedding client, to keep to the provider's limits and raise our errors."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from langchain.embeddings import Embeddings

from fairicl.models.errors import guard
from fairicl.models.service import Service
from fairicl.models.transport import record_responses


class EmbeddingLimits(Protocol):
    """Describes how much an embedding model takes at once."""

    @property
    def window(self) -> int | None:
        """Return the most tokens in one text, if that is known."""

    def count_tokens(self, text: str) -> int:
        """Estimate the number of tokens in a text."""

    def batches(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Yield the texts in order, in lists that each fit in one request."""


class GuardedEmbeddings(Embeddings):
    """Embeds texts in requests of an allowed size, and checks the vectors that come back."""

    def __init__(self, embedder: EmbeddingLimits, service: Service, client: Embeddings) -> None:
        self._embedder = embedder
        self._service = service
        self._client = client
        # When a call takes several requests and one fails, the next try starts from these.
        self._finished_batches: dict[tuple[str, ...], list[list[float]]] = {}

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a vector for each text, in order. A retry pays only for the missing batches."""
        self._check_lengths(texts)
        # Providers refuse an empty text, which is what a row with no values gives.
        texts = [text or " " for text in texts]
        batches = [tuple(batch) for batch in self._embedder.batches(texts)]
        vectors: list[list[float]] = []
        for batch in batches:
            batch_vectors = self._finished_batches.get(batch) or self._request(list(batch))
            self._finished_batches[batch] = batch_vectors
            vectors += batch_vectors
        for batch in batches:
            self._finished_batches.pop(batch, None)
        return vectors

    def embed_query(self, text: str) -> list[float]:
        """Return a text's vector. Rows are compared with rows, so a query is like any text."""
        return self.embed_documents([text])[0]

    def _check_lengths(self, texts: list[str]) -> None:
        """Raise `ModelUnavailable` if a text is too long, since Gemini would cut it silently."""
        window = self._embedder.window
        if not window:
            return
        for text in texts:
            # No character takes more than four tokens, so a short text needs no count.
            if 4 * len(text) > window and (size := self._embedder.count_tokens(text)) > window:
                raise self._service.too_long(
                    f"A row has about {size:,} tokens, and the model reads {window:,}."
                )

    def _request(self, texts: list[str]) -> list[list[float]]:
        """Make one request, and check that it brings one finite vector for each text."""
        with record_responses() as responses, guard(self._service, responses):
            vectors = self._client.embed_documents(texts)
            widths = set(map(len, vectors))
            if len(vectors) != len(texts) or len(widths) != 1 or 0 in widths:
                raise self._service.unreadable(f"{len(vectors)} vectors for {len(texts)} texts")
            if not math.isfinite(sum(map(sum, vectors))):
                raise self._service.unreadable("a vector that is not finite")
        return vectors
