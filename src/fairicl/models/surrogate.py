"""Fits a small surrogate model that imitates a classifier, from answers that it has given."""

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

_MAX_CATEGORIES = 100
_MIN_CATEGORY_ROWS = 3
_MAX_BINS = 255


@dataclass(frozen=True, eq=False)
class Encoded:
    """Holds a table as a matrix of numbers, so that it is encoded once for many fits.

    Attributes:
        names: The columns' names.
        matrix: Standardised values for a numeric column, and codes from 0 for a categorical one. A
            missing number and a rare category are NaN.
        words: The number of categories in each column, or 0 for a numeric column.
    """

    names: tuple[str, ...]
    matrix: Floats
    words: tuple[int, ...]

    @classmethod
    def of(cls, features: pd.DataFrame) -> "Encoded":
        """Encode a table. A column keeps its 100 most frequent categories of 3 or more rows."""
        matrix, words = np.empty(features.shape), []
        for index, (_, column) in enumerate(features.items()):
            if is_numeric(column):
                values = column.where(np.isfinite(column))
                matrix[:, index] = (values - values.mean()) / (values.std(ddof=0) or 1.0)
                words.append(0)
            else:
                codes = pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
                counts = codes.value_counts()
                common = counts.index[counts >= _MIN_CATEGORY_ROWS][:_MAX_CATEGORIES]
                positions = common.get_indexer(pd.Index(codes))
                matrix[:, index] = np.where(positions < 0, np.nan, positions)
                words.append(len(common))
        return cls(tuple(map(str, features)), matrix, tuple(words))

    def rows(self, which: Mask | NDArray[np.intp]) -> "Encoded":
        """Return the rows that a mask or an array of positions selects."""
        return replace(self, matrix=self.matrix[which])

    def columns(self, names: Sequence[str]) -> "Encoded":
        """Return the named columns, in the given order."""
        indices = [self.names.index(name) for name in names]
        category_counts = tuple(self.words[index] for index in indices)
        return Encoded(tuple(names), self.matrix[:, indices], category_counts)


class Surrogate:
    """Predicts a classifier's answers with boosted trees on top of a linear model.

    The trees get the linear model's output as one more column. Alone, trees follow a weighted sum
    badly, and rely on unused columns that are correlated with it.

    Args:
        table: The rows to learn from.
        answers: The classifier's answer for each row. Booleans are predicted as a probability, and
            scores as a score.
        weight: How much each row counts.
    """

    def __init__(self, table: Encoded, answers: Mask | Floats, weight: Floats | None = None):
        from sklearn import ensemble, linear_model

        self._binary, self._names = answers.dtype == bool, table.names
        self._constant = float(answers[0]) if (answers == answers[0]).all() else None
        if self._constant is not None:
            return
        self._is_empty = np.isnan(table.matrix).all(axis=0)  # Trees cannot bin such a column.
        self._design_offsets = np.cumsum([0, *(words or 1 for words in table.words)])
        self._is_categorical = np.array(table.words) > 0
        settings = {
            "max_iter": 50,
            "learning_rate": 0.2,
            "max_leaf_nodes": int(np.clip(len(answers) // 150, 4, 12)),
            "min_samples_leaf": 5,
            "l2_regularization": 1.0,
            "categorical_features": [*self._is_categorical, False],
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
        positions, values = self._design_entries(table.matrix)
        design = np.zeros((len(answers), self._design_offsets[-1]))
        np.put_along_axis(design, positions, values, axis=1)
        with _one_thread():
            self._slopes = linear.fit(design, answers, sample_weight=weight).coef_.ravel()
            if self._binary:
                # Zou's adaptive lasso: a second fit removes small slopes that are due to chance.
                scale = np.abs(self._slopes) / 3
                linear.fit(design * scale, answers, sample_weight=weight)
                self._slopes = linear.coef_.ravel() * scale
            inputs = np.apply_along_axis(_round_to_bins, 0, self._tree_inputs(table.matrix))
            self._trees.fit(inputs, answers, sample_weight=weight)

    def predict(self, table: Encoded) -> Floats:
        """Return the predicted probability or score for each row of a table.

        The table must have the same encoding. Columns that were not in the fit are ignored.
        """
        if self._constant is not None:
            return np.full(len(table.matrix), self._constant)
        inputs = self._tree_inputs(table.columns(self._names).matrix)
        with _one_thread():
            if self._binary:
                return np.asarray(self._trees.predict_proba(inputs)[:, 1])
            return np.asarray(self._trees.predict(inputs))

    def _design_entries(self, matrix: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Return each value's column in the one-hot design matrix, and its entry there."""
        known = np.nan_to_num(matrix)
        positions = self._design_offsets[:-1] + (known * self._is_categorical).astype(np.intp)
        return positions, np.where(self._is_categorical, ~np.isnan(matrix), known)

    def _tree_inputs(self, matrix: Floats) -> Floats:
        """Return the matrix with the linear model's output added as a last column."""
        positions, values = self._design_entries(matrix)
        linear = (self._slopes[positions] * values).sum(axis=1)
        return np.column_stack([np.where(self._is_empty, 0.0, matrix), linear])


def skill(answers: Mask | Floats, predicted: Floats, weight: Floats | None = None) -> float:
    """Return R squared: the share of the answers' variance that the predictions account for.

    1 is a perfect fit, and 0 is no better than the mean. Answers that are all the same give 0.
    """
    variance = np.average((answers - np.average(answers, weights=weight)) ** 2, weights=weight)
    error = np.average((answers - predicted) ** 2, weights=weight)
    return float(1 - error / variance) if variance > 0 else 0.0


def _round_to_bins(column: Floats) -> Floats:
    """Round a column to at most 255 distinct values, which is as many as the trees have bins.

    scikit-learn is slow to find bins of its own for weighted rows.
    """
    values = np.unique(column[~np.isnan(column)])
    if len(values) <= _MAX_BINS:
        return column
    values = values[np.linspace(0, len(values) - 1, _MAX_BINS).astype(np.intp)]
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, column)]
    return np.where(np.isnan(column), np.nan, nearest)


def _one_thread() -> AbstractContextManager[Any]:
    """Limit numerical libraries to one thread, since on small fits threads only add waiting."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    """Return the controller of the libraries' thread pools, which is slow to create."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()
