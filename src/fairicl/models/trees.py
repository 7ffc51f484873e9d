"""Trains scikit-learn's histogram-based boosted trees on a table's rows."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.models.columns import numbers, stratum_codes, vocabulary, word_codes

_MAX_CATEGORIES = 254
"""This is scikit-learn's limit. A column's rarer values count as missing."""
_MIN_STRATUM_ROWS = 30
"""A smaller stratum is weighted as if it had this many rows, so that a few rows cannot dominate."""


class Trees:
    """Predicts the label with boosted trees, which are trained when the object is made.

    Args:
        task: Names the feature columns, and says which of them are numeric.
        pool: The labelled rows to learn from. Their order does not matter.
        seed: The seed for the trees' random choices.
        balanced: Whether to give each combination of a group and a label the same total weight.
    """

    def __init__(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        rarer_label_rows = int(np.bincount(pool.label, minlength=2).min())
        if not rarer_label_rows:
            raise UsageError(
                "Boosted trees need pool rows with each label, and the pool has only one label. "
                "Use a smaller split.test_size, or model=knn with retriever=features."
            )
        pool = pool.at(np.argsort(pool.ids))
        self._names = list(task.features)
        self._vocabularies = {
            name: vocabulary(pool, name)[:_MAX_CATEGORIES]
            for name in task.features
            if name not in task.numeric
        }
        self._model = HistGradientBoostingClassifier(
            categorical_features=[name in self._vocabularies for name in self._names],
            max_leaf_nodes=int(np.clip(len(pool) // 200, 4, 16)),
            min_samples_leaf=int(np.clip(len(pool) // 20, 1, 20)),
            l2_regularization=10.0,
            # On fewer rows, the held-out tenth that says when to stop is too noisy.
            early_stopping=len(pool) > 10_000 and rarer_label_rows >= 200,
            random_state=seed % 2**32,
        )
        matrix = self._matrix(pool)
        matrix[:, np.isnan(matrix).all(axis=0)] = 0.0  # An empty column cannot be binned.
        weights = _balancing_weights(pool) if balanced else None
        with few_threads(len(pool)):
            self._model.fit(matrix, pool.label, sample_weight=weights)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        """Return each row's probability of the positive label."""
        if not len(rows):
            return np.empty(0)
        with few_threads(len(rows)):
            return np.asarray(self._model.predict_proba(self._matrix(rows))[:, 1])

    def _matrix(self, rows: Rows) -> NDArray[np.float64]:
        """Return the features as floats, with codes for categories and NaN for unknown ones."""
        matrix = np.empty((len(rows), len(self._names)))
        for column, name in enumerate(self._names):
            if name in self._vocabularies:
                codes = word_codes(rows, name, self._vocabularies[name])
                matrix[:, column] = np.where(codes < 0, np.nan, codes)
            else:
                matrix[:, column] = numbers(rows, name)
        return matrix


def _balancing_weights(pool: Rows) -> NDArray[np.float64]:
    """Return weights, with a mean of 1, that equalise the strata of group and label."""
    stratum = stratum_codes(pool)
    sizes = np.bincount(stratum)
    weights = 1 / np.maximum(sizes, min(_MIN_STRATUM_ROWS, sizes.mean() / 4))[stratum]
    return np.asarray(weights / weights.mean())


def few_threads(rows: int) -> AbstractContextManager[Any]:
    """Limit OpenMP to one thread for a job of under 200,000 rows.

    On a busy machine OpenMP's threads wait on each other, and small jobs take far longer.
    """
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    limit: AbstractContextManager[Any] = threadpool_limits(1 if rows < 200_000 else None, "openmp")
    return limit
