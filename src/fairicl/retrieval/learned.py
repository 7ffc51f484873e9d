"""Neighbours that are alike in what matters to the label, as learned from the pool."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fairicl.data.rows import Rows
from fairicl.models.trees import Trees
from fairicl.retrieval.base import Retriever, Search, Source
from fairicl.retrieval.exact import Points
from fairicl.retrieval.features import encode, exact_search


class LearnedRetriever(Retriever, frozen=True):
    """The `features` space with one more axis: the log-odds that boosted trees give the row."""

    name: str = "learned"
    weight: Annotated[float, Field(gt=0, le=100)] = 2.0
    """How many standard deviations of a column one unit of log-odds counts as."""

    def search_key(self, seed: int) -> list[Any]:
        return ["learned", self.weight, seed]

    def open(self, source: Source) -> Search:
        # Thinning changes the odds among the candidates, and the trees must predict those odds.
        thinned = len(source.candidates) < len(source.pool)
        with source.progress.task("Learning a distance", None):
            trees = Trees(source.task, source.pool, source.seed, balanced=thinned)
        encoder = encode(source.task, source.candidates)

        def place(rows: Rows) -> Points:
            chance = trees.probabilities(rows).clip(1e-6, 1 - 1e-6)
            axis = self.weight * np.log(chance / (1 - chance))
            points = encoder.points(rows)
            return replace(points, numbers=np.column_stack([points.numbers, axis]))

        return exact_search(source, place)
