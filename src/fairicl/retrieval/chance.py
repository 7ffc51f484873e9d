"""Demonstrations drawn at random: the control for every other retriever."""

import random
from typing import Any

import numpy as np

from fairicl.data.rows import Rows
from fairicl.messages import digest
from fairicl.retrieval.base import Retriever, Search, Source
from fairicl.retrieval.pool import signatures


class RandomRetriever(Retriever, frozen=True):
    name: str = "random"

    def search_key(self, seed: int) -> list[Any]:
        return ["random", seed]

    def open(self, source: Source) -> Search:
        ids, theirs = source.candidates.ids, signatures(source.task, source.candidates)
        ordered = np.sort(theirs)

        def search(rows: Rows, k: int) -> list[list[int]]:
            ours = signatures(source.task, rows)
            copies = ordered.searchsorted(ours, "right") - ordered.searchsorted(ours, "left")
            found = []
            for values, own, spare in zip(rows.texts(), ours, copies.tolist(), strict=True):
                generator = random.Random(digest(str(source.seed), *values))
                drawn = np.array(generator.sample(range(len(ids)), min(k + spare, len(ids))))
                found.append(ids[drawn[theirs[drawn] != own][:k]].tolist())
            return found

        return search
