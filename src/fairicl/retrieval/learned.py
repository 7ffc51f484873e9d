"""Finds neighbours that are alike in what predicts the label, as learned from the pool."""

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
    """Searches as `features` does, with one more axis: the log-odds that boosted trees give a row.

    Attributes:
        weight: How much the boosted trees' prediction counts in the distance. One unit of log-odds
            counts as this many standard deviations of a column.
    """

    name: str = "learned"
    weight: Annotated[float, Field(gt=0, le=100)] = 2.0

    def search_key(self, seed: int) -> list[Any]:
        """Return the settings that decide the neighbours: the weight and the trees' seed."""
        return ["learned", self.weight, seed]

    def open(self, corpus: Corpus) -> Search:
        """Train the trees on the pool, and return an exact search that uses their log-odds."""
        # Thinning changes the odds among the candidates, and the trees must predict those odds.
        thinned = len(corpus.candidates) < len(corpus.pool)
        with corpus.progress.task("Learning a distance", None):
            trees = Trees(corpus.task, corpus.pool, corpus.seed, balanced=thinned)
        encoder = encode(corpus.task, corpus.candidates)

        def to_points(rows: Rows) -> Points:
            probability = trees.probabilities(rows).clip(1e-6, 1 - 1e-6)
            weighted_log_odds = self.weight * np.log(probability / (1 - probability))
            points = encoder.points(rows)
            return replace(points, numbers=np.column_stack([points.numbers, weighted_log_odds]))

        return exact_search(corpus, to_points)
