"""Finds neighbours by the cosine distance between the embeddings of rows' texts."""

import heapq
from collections import defaultdict
from typing import Any

from fairicl.data.rows import Rows
from fairicl.locations import cache_dir
from fairicl.messages import digest
from fairicl.models.embedders import Embedder, GeminiEmbedder, OpenAIEmbedder
from fairicl.models.minilm import MiniLMEmbedder
from fairicl.retrieval.base import Corpus, Retriever, Search

SPARE_NEIGHBOURS = 8
"""How many extra neighbours are fetched, so that a tie for the last place can go by row id."""
_ROWS_PER_SEARCH = 2000
"""How many rows' vectors are held in memory at once."""


class TextRetriever(Embedder, Retriever, frozen=True):
    """Embeds each row as text, and searches a Chroma index of the candidates' embeddings.

    It is an embedder as well as a retriever, so that the embedder's settings are `retriever.*`.
    """

    def search_key(self, seed: int) -> list[Any]:
        """Return the settings that decide the neighbours: the embedding model and its address."""
        return ["text", self.fingerprint]

    def open(self, corpus: Corpus) -> Search:
        """Return a search that embeds and indexes whatever is not stored yet, then queries."""
        from fairicl.retrieval.index import Index

        task, vectors = corpus.task, corpus.vectors
        assert vectors is not None
        candidate_texts = vectors.keyed_texts(task, corpus.candidates)
        # Equal rows share one embedding, so each key stands for a list of row ids.
        ids_by_key = defaultdict(list)
        for (key, _), row_id in zip(candidate_texts, corpus.candidates.ids.tolist(), strict=True):
            ids_by_key[key].append(row_id)
        unchecked_texts = dict(candidate_texts)
        folder = cache_dir() / "indexes" / digest(self.fingerprint, *task.features)[:16]
        index = Index(folder, list(ids_by_key), vectors, corpus.progress)

        def search(rows: Rows, count: int) -> list[list[int]]:
            row_texts = vectors.keyed_texts(task, rows)
            vectors.ensure(unchecked_texts | dict(row_texts))
            unchecked_texts.clear()  # The candidates' vectors are in the store from here on.
            rankings = []
            for start in range(0, len(row_texts), _ROWS_PER_SEARCH):
                row_keys = [key for key, _ in row_texts[start : start + _ROWS_PER_SEARCH]]
                hits_by_row = index.nearest(vectors.load(row_keys), count + SPARE_NEIGHBOURS)
                for row_key, hits in zip(row_keys, hits_by_row, strict=True):
                    neighbours = [
                        (distance, row_id)
                        for distance, key in hits
                        if key != row_key
                        for row_id in ids_by_key[key][:count]
                    ]
                    rankings.append([row_id for _, row_id in heapq.nsmallest(count, neighbours)])
            return rankings

        return search


class OpenAIRetriever(OpenAIEmbedder, TextRetriever, frozen=True):
    """Finds neighbours by embeddings from OpenAI, or from a server with the same interface."""

    name: str = "openai"


class GeminiRetriever(GeminiEmbedder, TextRetriever, frozen=True):
    """Finds neighbours by embeddings from Google's Gemini service."""

    name: str = "gemini"


class MiniLMRetriever(MiniLMEmbedder, TextRetriever, frozen=True):
    """Finds neighbours by embeddings from MiniLM, a small model that runs in this process."""

    name: str = "minilm"
