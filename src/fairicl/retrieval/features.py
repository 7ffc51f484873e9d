"""Finds neighbours by the table's own columns: standardised numbers, categories and words."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.features import free_text_columns, is_id_like
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.models.columns import numbers, vocabulary, word_codes, words
from fairicl.retrieval.base import Corpus, Retriever, Search
from fairicl.retrieval.exact import Points, nearest
from fairicl.retrieval.pool import signatures
from fairicl.retrieval.prose import ProseEncoder

MAX_ONE_HOT_COLUMNS = 64
"""The most columns that one category column gets in a dense matrix. Searches have no such limit."""


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns rows into points whose Euclidean distance says how alike the rows are.

    Attributes:
        task: Names the features.
        scales: The mean and the standard deviation of each numeric column that varies.
        columns_with_gaps: The numeric columns that have missing values. A missing value is placed
            at the column's mean, and being missing also counts as a category.
        vocabularies: The values of each category column, commonest first.
        prose: The encoder of each free-text column.
    """

    task: Task
    scales: dict[str, tuple[float, float]]
    columns_with_gaps: tuple[str, ...]
    vocabularies: dict[str, pd.Index]
    prose: dict[str, ProseEncoder] = field(default_factory=dict)

    def __call__(self, rows: Rows) -> NDArray[np.float64]:
        """Return the rows as a dense matrix. Only the commonest categories get a one-hot column."""
        points = self.points(rows)
        widths = [min(len(values), MAX_ONE_HOT_COLUMNS) for values in self.vocabularies.values()]
        widths += [2] * len(self.columns_with_gaps)
        one_hot = [
            codes[:, None] == np.arange(width)
            for codes, width in zip(points.codes, widths, strict=True)
        ]
        return np.hstack([points.numbers, *one_hot])

    def points(self, rows: Rows) -> Points:
        """Return the rows as points for a search, with each category as one integer code."""
        scaled = np.empty((len(rows), len(self.scales)))
        for column, (name, (mean, deviation)) in enumerate(self.scales.items()):
            values = (numbers(rows, name) - mean) / deviation
            scaled[:, column] = np.where(np.isfinite(values), values, 0.0)
        for name, encoder in self.prose.items():
            text_of_row, distinct_texts = words(rows, name)
            scaled = np.hstack([scaled, encoder(distinct_texts.tolist())[text_of_row]])

        # The codes take the smallest signed type that fits, since an unknown category is -1.
        largest_vocabulary = max([2, *map(len, self.vocabularies.values())])
        shape = (len(self.vocabularies) + len(self.columns_with_gaps), len(rows))
        codes = np.empty(shape, dtype=np.min_scalar_type(-largest_vocabulary))
        for column, (name, categories) in enumerate(self.vocabularies.items()):
            codes[column] = word_codes(rows, name, categories)
        for column, name in enumerate(self.columns_with_gaps, len(self.vocabularies)):
            codes[column] = ~np.isfinite(numbers(rows, name))
        return Points(scaled, codes, signatures(self.task, rows))


def encode(task: Task, fit_on: Rows) -> FeatureEncoder:
    """Return an encoder whose scales and vocabularies are learned from the rows `fit_on`.

    For the user's own prompt or function, free text counts by its words, and id columns are left
    out. For a built-in prompt both stay categories: other neighbours would make other prompts, and
    answers that are already stored would have to be paid for again.
    """
    scales, columns_with_gaps, vocabularies = {}, [], {}
    free_text = free_text_columns(fit_on.features) if task.verbatim else []
    prose = {name: ProseEncoder(words(fit_on, name)[1].tolist()) for name in free_text}
    for name in task.features:
        if name in prose or (task.verbatim and is_id_like(fit_on.features[name], name)):
            continue
        if name not in task.numeric:
            vocabularies[name] = vocabulary(fit_on, name)
            continue
        values = numbers(fit_on, name)
        present = values[np.isfinite(values)]
        if len(present) < len(values):
            columns_with_gaps.append(name)
        if len(present) and present.min() < present.max():
            scales[name] = (float(present.mean()), float(present.std()))
    return FeatureEncoder(task, scales, tuple(columns_with_gaps), vocabularies, prose)


def exact_search(corpus: Corpus, to_points: Callable[[Rows], Points]) -> Search:
    """Return a search for the candidates that are nearest to a row once `to_points` places both."""
    candidate_points, ids = to_points(corpus.candidates), corpus.candidates.ids

    def search(rows: Rows, count: int) -> list[list[int]]:
        rankings = nearest(candidate_points, to_points(rows), count, corpus.progress)
        return [ids[positions].tolist() for positions in rankings]

    return search


class FeatureRetriever(Retriever, frozen=True):
    """Ranks candidates by Euclidean distance, on standardised numbers and one-hot categories."""

    name: str = "features"

    def search_key(self, seed: int) -> list[Any]:
        """Return only this retriever's kind, since it has no settings and uses no chance."""
        return ["features"]

    def open(self, corpus: Corpus) -> Search:
        """Learn each column's scale from the candidates, and return an exact search among them."""
        return exact_search(corpus, encode(corpus.task, corpus.candidates).points)
