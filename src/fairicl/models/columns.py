"""A table's columns as arrays, for the models and retrievers that read no prompt."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows, show


def numbers(rows: Rows, name: str) -> NDArray[np.float64]:
    """A numeric column, in which equal values have equal bytes: one zero and one NaN."""
    values = rows.features[name].to_numpy(dtype=np.float64)
    return np.where(np.isnan(values), np.nan, values + 0.0)


def words(rows: Rows, name: str) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    """A text column as codes, and its distinct values as a prompt shows them."""
    codes, values = pd.factorize(rows.features[name], use_na_sentinel=False)
    # A missing value and the word for it read the same, so they are the same.
    merged, shown = pd.factorize(np.array([show(v) for v in values.tolist()], dtype=object))
    return merged[codes], shown


def vocabulary(rows: Rows, name: str) -> pd.Index:
    """A text column's values, commonest first."""
    codes, values = words(rows, name)
    return pd.Index(values[np.argsort(-np.bincount(codes), kind="stable")], dtype=object)


def word_codes(rows: Rows, name: str, known: pd.Index) -> NDArray[np.intp]:
    """Each row's place in a vocabulary, or -1."""
    codes, values = words(rows, name)
    return known.get_indexer(pd.Index(values, dtype=object))[codes]


def cells(rows: Rows) -> NDArray[np.intp]:
    """Numbers the group x label cells that have rows, from 0."""
    return np.unique(pd.factorize(rows.group)[0] * 2 + rows.label, return_inverse=True)[1]
