"""Neighbours by the cosine distance between embeddings of rows' texts."""

import heapq
from collections import defaultdict
from typing import Any

from fairicl.data.rows import Rows
from fairicl.locations import cache_dir
from fairicl.messages import digest
from fairicl.models.embedders import Embedder, GeminiEmbedder, OpenAIEmbedder
from fairicl.models.minilm import MiniLMEmbedder
from fairicl.retrieval.base import Corpus, Retriever, Search

SPARE = 8
"""Neighbours fetched beyond those wanted, so that a tie for the last place goes by row id."""


class TextRetriever(Embedder, Retriever, frozen=True):
    """An embedder that is also a retriever, so that its settings are `retriever.*`."""

    def search_key(self, seed: int) -> list[Any]:
        return ["text", self.fingerprint]

    def open(self, corpus: Corpus) -> Search:
        from fairicl.retrieval.index import Index

        task, vectors = corpus.task, corpus.vectors
        assert vectors is not None
        keyed = vectors.keyed_texts(task, corpus.candidates)
        texts, holders = dict(keyed), defaultdict(list)
        for (key, _), row_id in zip(keyed, corpus.candidates.ids.tolist(), strict=True):
            holders[key].append(row_id)
        folder = cache_dir() / "indexes" / digest(self.fingerprint, *task.features)[:16]
        index = Index(folder, list(texts), vectors, corpus.progress)

        def search(rows: Rows, k: int) -> list[list[int]]:
            asked = vectors.keyed_texts(task, rows)
            vectors.ensure(texts | dict(asked))
            texts.clear()  # the pool's vectors are stored now, and need no second look
            found = []
            for start in range(0, len(asked), 2000):  # bounds the memory for many rows
                keys = [key for key, _ in asked[start : start + 2000]]
                for own, hits in zip(
                    keys, index.nearest(vectors.load(keys), k + SPARE), strict=True
                ):
                    pairs = [(d, i) for d, key in hits if key != own for i in holders[key][:k]]
                    found.append([row_id for _, row_id in heapq.nsmallest(k, pairs)])
            return found

        return search


class OpenAIRetriever(OpenAIEmbedder, TextRetriever, frozen=True):
    name: str = "openai"


class GeminiRetriever(GeminiEmbedder, TextRetriever, frozen=True):
    name: str = "gemini"


class MiniLMRetriever(MiniLMEmbedder, TextRetriever, frozen=True):
    name: str = "minilm"
