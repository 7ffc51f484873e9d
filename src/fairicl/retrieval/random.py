"""Demonstrations drawn at random: the control for every other retriever."""

import random
from typing import Any

import numpy as np

from fairicl.data.rows import Rows
from fairicl.messages import digest
from fairicl.retrieval.base import Corpus, Retriever, Search
from fairicl.retrieval.pool import signatures


class RandomRetriever(Retriever, frozen=True):
    name: str = "random"

    def search_key(self, seed: int) -> list[Any]:
        return ["random", seed]

    def open(self, corpus: Corpus) -> Search:
        ids, theirs = corpus.candidates.ids, signatures(corpus.task, corpus.candidates)
        ordered = np.sort(theirs)

        def search(rows: Rows, k: int) -> list[list[int]]:
            ours = signatures(corpus.task, rows)
            copies = ordered.searchsorted(ours, "right") - ordered.searchsorted(ours, "left")
            found = []
            for values, own, spare in zip(rows.texts(), ours, copies.tolist(), strict=True):
                generator = random.Random(digest(str(corpus.seed), *values))
                drawn = np.array(generator.sample(range(len(ids)), min(k + spare, len(ids))))
                found.append(ids[drawn[theirs[drawn] != own][:k]].tolist())
            return found

        return search
