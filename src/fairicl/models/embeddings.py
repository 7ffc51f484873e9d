"""A LangChain embedding client, held to the provider's limits and to the engine's errors."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from langchain.embeddings import Embeddings

from fairicl.models.errors import guard
from fairicl.models.service import Service
from fairicl.models.transport import recorded


class EmbeddingLimits(Protocol):
    @property
    def window(self) -> int | None: ...

    def count_tokens(self, text: str) -> int: ...

    def batches(self, texts: Sequence[str]) -> Iterator[list[str]]: ...


class GuardedEmbeddings(Embeddings):
    def __init__(self, embedder: EmbeddingLimits, service: Service, client: Embeddings) -> None:
        self._embedder = embedder
        self._service = service
        self._client = client
        # When a call takes several requests and one fails, the next try starts from these.
        self._bought: dict[tuple[str, ...], list[list[float]]] = {}

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        self._check_lengths(texts)
        # Providers refuse an empty text, which is what a row with no values gives.
        batches = list(map(tuple, self._embedder.batches([text or " " for text in texts])))
        vectors: list[list[float]] = []
        for batch in batches:
            bought = self._bought[batch] = self._bought.get(batch) or self._buy(list(batch))
            vectors += bought
        for batch in batches:
            self._bought.pop(batch, None)
        return vectors

    def embed_query(self, text: str) -> list[float]:
        # Rows are compared with rows, so a query is embedded as any other text is.
        return self.embed_documents([text])[0]

    def _check_lengths(self, texts: list[str]) -> None:
        """Gemini would cut a long text and say nothing."""
        if window := self._embedder.window:
            for text in texts:
                if 4 * len(text) > window and (size := self._embedder.count_tokens(text)) > window:
                    raise self._service.too_long(
                        f"A row has about {size:,} tokens, and the model reads {window:,}."
                    )

    def _buy(self, texts: list[str]) -> list[list[float]]:
        with recorded() as responses, guard(self._service, responses):
            vectors = self._client.embed_documents(texts)
            widths = set(map(len, vectors))
            if len(vectors) != len(texts) or len(widths) != 1 or 0 in widths:
                raise self._service.unreadable(f"{len(vectors)} vectors for {len(texts)} texts")
            if not math.isfinite(sum(map(sum, vectors))):
                raise self._service.unreadable("a vector that is not finite")
        return vectors
