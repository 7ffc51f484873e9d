"""Prepares the rows of an audit that lack a protected value, which are in no group.

Their decisions show how far they could move a ratio. With several protected columns, a row that
lacks only its race still counts in the comparison by sex.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.decisions import UNREAD
from fairicl.data.groups import Groups, levels_of
from fairicl.data.rows import show


def classes_of_all(
    column: pd.Series, is_read: NDArray[np.bool_], classes: NDArray[np.intp], cutoff: float | None
) -> NDArray[np.intp]:
    """Return every row's class, given the classes of the rows that have been read.

    A value that none of those rows has is unreadable, unless it is a number and there is a cut-off.
    """
    if cutoff is not None and is_numeric(column):
        numbers = column.to_numpy()
        return np.where(np.isnan(numbers), UNREAD, numbers >= cutoff)
    codes, words = distinct(column)
    # A missing cell has the code -1, which picks the last entry.
    by_code = np.full(len(words) + 1, UNREAD, dtype=np.intp)
    by_code[codes[is_read]] = classes
    return by_code[codes]


def ungrouped_columns(
    protected: pd.DataFrame, groups: Groups, columns: Mapping[str, pd.Series]
) -> pd.DataFrame:
    """Return the weights, the ids and the known protected values of the rows that have no group.

    The frame is indexed by row id. A row whose weight is not above 0 is left out.
    """
    is_ungrouped = pd.isna(groups.values)
    rows = pd.DataFrame(index=protected.index[is_ungrouped])
    if "weight" in columns:
        weight = pd.to_numeric(columns["weight"][is_ungrouped], errors="coerce")
        rows["weight"] = weight.astype(np.float64)
    if "id" in columns:
        ids = columns["id"][is_ungrouped].items()
        rows["person"] = [f"(no id, row {row})" if pd.isna(id_) else show(id_) for row, id_ in ids]
    for own, attribute in zip(groups.attributes, groups.protected, strict=False):
        levels = levels_of(attribute, protected[attribute.column][is_ungrouped])
        rows[own.column] = pd.array([*attribute.levels, ""], dtype="str").take(levels)
    return rows[np.isfinite(rows["weight"]) & (rows["weight"] > 0)] if "weight" in rows else rows
