"""Draws demonstrations at random, as a control for the other retrievers."""

import random
from typing import Any

import numpy as np

from fairicl.data.rows import Rows
from fairicl.messages import digest
from fairicl.retrieval.base import Corpus, Retriever, Search
from fairicl.retrieval.pool import signatures


class RandomRetriever(Retriever, frozen=True):
    """Draws each row's demonstrations at random, seeded by the run's seed and the row's values."""

    name: str = "random"

    def search_key(self, seed: int) -> list[Any]:
        """Return the settings that decide the draw: only the seed."""
        return ["random", seed]

    def open(self, corpus: Corpus) -> Search:
        """Return a search that draws candidates at random, leaving out copies of the row."""
        ids = corpus.candidates.ids
        candidate_signatures = signatures(corpus.task, corpus.candidates)
        ordered = np.sort(candidate_signatures)

        def search(rows: Rows, count: int) -> list[list[int]]:
            row_signatures = signatures(corpus.task, rows)
            copy_counts = ordered.searchsorted(row_signatures, "right") - ordered.searchsorted(
                row_signatures, "left"
            )
            rankings = []
            for values, signature, copies in zip(
                rows.texts(), row_signatures, copy_counts.tolist(), strict=True
            ):
                generator = random.Random(digest(str(corpus.seed), *values))
                # One extra is drawn for each copy of the row, so enough are left without them.
                drawn = np.array(generator.sample(range(len(ids)), min(count + copies, len(ids))))
                usable = drawn[candidate_signatures[drawn] != signature]
                rankings.append(ids[usable[:count]].tolist())
            return rankings

        return search
