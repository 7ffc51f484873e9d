"""Neighbours in the table's own columns: standardised numbers, one-hot categories and words."""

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

WIDEST = 64
"""The most one-hot columns that a matrix gives one category column. Searches have no limit."""


@dataclass(frozen=True)
class FeatureEncoder:
    task: Task
    scales: dict[str, tuple[float, float]]
    """The mean and the standard deviation of each numeric column that varies."""
    gappy: tuple[str, ...]
    """Numeric columns with missing values. Those sit at the mean, and count as a category."""
    vocabularies: dict[str, pd.Index]
    prose: dict[str, ProseEncoder] = field(default_factory=dict)

    def __call__(self, rows: Rows) -> NDArray[np.float64]:
        """The rows as a dense matrix. Only a column's commonest values get a one-hot column."""
        points = self.points(rows)
        widths = [min(len(known), WIDEST) for known in self.vocabularies.values()]
        widths += [2] * len(self.gappy)
        hot = [c[:, None] == np.arange(w) for c, w in zip(points.codes, widths, strict=True)]
        return np.hstack([points.numbers, *hot])

    def points(self, rows: Rows) -> Points:
        scaled = np.empty((len(rows), len(self.scales)))
        for column, (name, (mean, spread)) in enumerate(self.scales.items()):
            values = (numbers(rows, name) - mean) / spread
            scaled[:, column] = np.where(np.isfinite(values), values, 0.0)
        for name, encoder in self.prose.items():
            places, texts = words(rows, name)
            scaled = np.hstack([scaled, encoder(texts.tolist())[places]])
        widest = max([2, *map(len, self.vocabularies.values())])
        shape = (len(self.vocabularies) + len(self.gappy), len(rows))
        codes = np.empty(shape, dtype=np.min_scalar_type(-widest))
        for column, (name, known) in enumerate(self.vocabularies.items()):
            codes[column] = word_codes(rows, name, known)
        for column, name in enumerate(self.gappy, len(self.vocabularies)):
            codes[column] = ~np.isfinite(numbers(rows, name))
        return Points(scaled, codes, signatures(self.task, rows))


def encode(task: Task, fit_on: Rows) -> FeatureEncoder:
    scales, gappy, vocabularies = {}, [], {}
    # With a built-in prompt free text stays a category: new neighbours would mean new prompts,
    # and so buying stored answers again.
    free = free_text_columns(fit_on.features) if task.verbatim else []
    prose = {name: ProseEncoder(words(fit_on, name)[1].tolist()) for name in free}
    for name in task.features:
        if name in prose or (task.verbatim and is_id_like(fit_on.features[name], name)):
            continue
        if name not in task.numeric:
            vocabularies[name] = vocabulary(fit_on, name)
            continue
        values = numbers(fit_on, name)
        known = values[np.isfinite(values)]
        if len(known) < len(values):
            gappy.append(name)
        if len(known) and known.min() < known.max():
            scales[name] = (float(known.mean()), float(known.std()))
    return FeatureEncoder(task, scales, tuple(gappy), vocabularies, prose)


def exact_search(corpus: Corpus, place: Callable[[Rows], Points]) -> Search:
    """Search the candidates in whatever space `place` puts rows in."""
    points, ids = place(corpus.candidates), corpus.candidates.ids

    def search(rows: Rows, k: int) -> list[list[int]]:
        return [ids[found].tolist() for found in nearest(points, place(rows), k, corpus.progress)]

    return search


class FeatureRetriever(Retriever, frozen=True):
    name: str = "features"

    def search_key(self, seed: int) -> list[Any]:
        return ["features"]

    def open(self, corpus: Corpus) -> Search:
        return exact_search(corpus, encode(corpus.task, corpus.candidates).points)
