"""Neighbours that are alike in what matters to the label, as learned from the pool."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fairicl.data.rows import Rows
from fairicl.models.trees import Trees
from fairicl.retrieval.base import Corpus, Retriever, Search
from fairicl.retrieval.exact import Points
from fairicl.retrieval.features import encode, exact_search


class LearnedRetriever(Retriever, frozen=True):
    """The `features` space with one more axis: the log-odds that boosted trees give the row."""

    name: str = "learned"
    weight: Annotated[float, Field(gt=0, le=100)] = 2.0
    """How many standard deviations of a column one unit of log-odds counts as."""

    def search_key(self, seed: int) -> list[Any]:
        return ["learned", self.weight, seed]

    def open(self, corpus: Corpus) -> Search:
        # Thinning changes the odds among the candidates, and the trees must predict those odds.
        thinned = len(corpus.candidates) < len(corpus.pool)
        with corpus.progress.task("Learning a distance", None):
            trees = Trees(corpus.task, corpus.pool, corpus.seed, balanced=thinned)
        encoder = encode(corpus.task, corpus.candidates)

        def place(rows: Rows) -> Points:
            probability = trees.probabilities(rows).clip(1e-6, 1 - 1e-6)
            axis = self.weight * np.log(probability / (1 - probability))
            points = encoder.points(rows)
            return replace(points, numbers=np.column_stack([points.numbers, axis]))

        return exact_search(corpus, place)
