"""A small model that imitates a classifier, fitted to answers that it has already given."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric
from fairicl.stats.counts import Floats, Mask

_MOST_WORDS = 100
_RAREST_WORD = 3
_BINS = 255


@dataclass(frozen=True, eq=False)
class Encoded:
    """Tidy columns as numbers. Encode a table once, and fit to any of its rows and columns."""

    names: tuple[str, ...]
    matrix: Floats
    """Standardised numbers, or codes from 0 for words. NaN for a missing value or a rare word."""
    words: tuple[int, ...]
    """How many codes each column has; 0 for numbers."""

    @classmethod
    def of(cls, features: pd.DataFrame) -> "Encoded":
        matrix, words = np.empty(features.shape), []
        for at, (_, column) in enumerate(features.items()):
            if is_numeric(column):
                values = column.where(np.isfinite(column))
                matrix[:, at] = (values - values.mean()) / (values.std(ddof=0) or 1.0)
                words.append(0)
            else:
                codes = pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
                counts = codes.value_counts()
                common = counts.index[counts >= _RAREST_WORD][:_MOST_WORDS]
                places = common.get_indexer(pd.Index(codes))
                matrix[:, at] = np.where(places < 0, np.nan, places)
                words.append(len(common))
        return cls(tuple(map(str, features)), matrix, tuple(words))

    def rows(self, which: Mask | NDArray[np.intp]) -> "Encoded":
        return replace(self, matrix=self.matrix[which])

    def columns(self, names: Sequence[str]) -> "Encoded":
        at = [self.names.index(name) for name in names]
        return Encoded(tuple(names), self.matrix[:, at], tuple(self.words[i] for i in at))


class Surrogate:
    """Boosted trees, given a sparse linear model's output beside the columns.

    Trees alone follow a weighted sum badly, and lean on unused columns that go with it.

    Args:
        table: The rows to learn from.
        answers: Booleans, whose chance is then predicted, or scores.
        weight: How often each row counts.
    """

    def __init__(self, table: Encoded, answers: Mask | Floats, weight: Floats | None = None):
        from sklearn import ensemble, linear_model

        self._binary, self._names = answers.dtype == bool, table.names
        self._constant = float(answers[0]) if (answers == answers[0]).all() else None
        if self._constant is not None:
            return
        self._empty = np.isnan(table.matrix).all(axis=0)  # which trees cannot bin
        self._starts = np.cumsum([0, *(words or 1 for words in table.words)])
        self._worded = np.array(table.words) > 0
        settings = {
            "max_iter": 50,
            "learning_rate": 0.2,
            "max_leaf_nodes": int(np.clip(len(answers) // 150, 4, 12)),
            "min_samples_leaf": 5,
            "l2_regularization": 1.0,
            "categorical_features": [*self._worded, False],
            "early_stopping": False,
            "random_state": 0,
        }
        if self._binary:
            linear = linear_model.LogisticRegression(
                l1_ratio=1, tol=1e-3, max_iter=1000, random_state=0
            )
            if linear.solver != "auto":  # scikit-learn 1.10 picks one, and deprecates liblinear.
                linear.set_params(solver="liblinear")
            self._trees = ensemble.HistGradientBoostingClassifier(**settings)
        else:
            linear = linear_model.Ridge()
            self._trees = ensemble.HistGradientBoostingRegressor(**settings)
        places, values = self._terms(table.matrix)
        design = np.zeros((len(answers), self._starts[-1]))
        np.put_along_axis(design, places, values, axis=1)
        with _one_thread():
            self._slopes = linear.fit(design, answers, sample_weight=weight).coef_.ravel()
            if self._binary:
                # Zou's adaptive lasso: a second fit clears the small slopes that were chance.
                scale = np.abs(self._slopes) / 3
                linear.fit(design * scale, answers, sample_weight=weight)
                self._slopes = linear.coef_.ravel() * scale
            inputs = np.apply_along_axis(_coarse, 0, self._inputs(table.matrix))
            self._trees.fit(inputs, answers, sample_weight=weight)

    def predict(self, table: Encoded) -> Floats:
        """For rows of the same encoding. Columns that it was not fitted to are ignored."""
        if self._constant is not None:
            return np.full(len(table.matrix), self._constant)
        inputs = self._inputs(table.columns(self._names).matrix)
        with _one_thread():
            if self._binary:
                return np.asarray(self._trees.predict_proba(inputs)[:, 1])
            return np.asarray(self._trees.predict(inputs))

    def _terms(self, matrix: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Each cell's place in the one-hot design, and its value there."""
        known = np.nan_to_num(matrix)
        places = self._starts[:-1] + (known * self._worded).astype(np.intp)
        return places, np.where(self._worded, ~np.isnan(matrix), known)

    def _inputs(self, matrix: Floats) -> Floats:
        places, values = self._terms(matrix)
        linear = (self._slopes[places] * values).sum(axis=1)
        return np.column_stack([np.where(self._empty, 0.0, matrix), linear])


def skill(answers: Mask | Floats, predicted: Floats, weight: Floats | None = None) -> float:
    """The share of the answers' variance that is accounted for. One answer for all scores 0."""
    spread = np.average((answers - np.average(answers, weights=weight)) ** 2, weights=weight)
    error = np.average((answers - predicted) ** 2, weights=weight)
    return float(1 - error / spread) if spread > 0 else 0.0


def _coarse(column: Floats) -> Floats:
    """With no more values than trees have bins, which are slow to find for weighted rows."""
    values = np.unique(column[~np.isnan(column)])
    if len(values) <= _BINS:
        return column
    values = values[np.linspace(0, len(values) - 1, _BINS).astype(np.intp)]
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, column)]
    return np.where(np.isnan(column), np.nan, nearest)


def _one_thread() -> AbstractContextManager[Any]:
    """On jobs this small, threads only wait on each other."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()
