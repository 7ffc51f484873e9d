"""Turns a table's columns into arrays, for the models and retrievers that read no prompt."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows, show


def numbers(rows: Rows, name: str) -> NDArray[np.float64]:
    """Return a numeric column as floats, in which equal values have equal bytes.

    Negative zero becomes zero, and every NaN becomes the same NaN.
    """
    values = rows.features[name].to_numpy(dtype=np.float64)
    return np.where(np.isnan(values), np.nan, values + 0.0)


def words(rows: Rows, name: str) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    """Return a text column as a code for each row, and the value that each code stands for.

    The values are written as a prompt shows them.
    """
    codes, values = pd.factorize(rows.features[name], use_na_sentinel=False)
    # A missing value and the word for it look the same in a prompt, so they get the same code.
    merged, shown = pd.factorize(np.array([show(v) for v in values.tolist()], dtype=object))
    return merged[codes], shown


def vocabulary(rows: Rows, name: str) -> pd.Index:
    """Return a text column's distinct values, with the most frequent first."""
    codes, values = words(rows, name)
    return pd.Index(values[np.argsort(-np.bincount(codes), kind="stable")], dtype=object)


def word_codes(rows: Rows, name: str, known: pd.Index) -> NDArray[np.intp]:
    """Return the position of each row's value in the vocabulary `known`, or -1 if it is absent."""
    codes, values = words(rows, name)
    return known.get_indexer(pd.Index(values, dtype=object))[codes]


def stratum_codes(rows: Rows) -> NDArray[np.intp]:
    """Return each row's stratum, which is its combination of a group and a label.

    The strata that have rows are numbered from 0.
    """
    return np.unique(pd.factorize(rows.group)[0] * 2 + rows.label, return_inverse=True)[1]
