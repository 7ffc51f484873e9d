"""Converts the arrays, lists and frames that Python callers give into tables."""

from typing import Any

import pandas as pd

from fairicl.data.tables import find_column
from fairicl.errors import UsageError
from fairicl.words import counted


def as_frame(values: Any, name: str, rows: int | None = None) -> pd.DataFrame:
    """Copy an argument into a frame indexed by position. Unnamed columns become x0, x1 and so on.

    Args:
        values: A frame, a series, an array or a list.
        name: The argument's name, for error messages.
        rows: If this is given, the number of rows of `X`, which the argument must match.
    """
    try:
        frame = pd.DataFrame(values).reset_index(drop=True).infer_objects()
    except (ValueError, TypeError):
        raise UsageError(f"{name} must be a table or an array with a row for each case.") from None
    if frame.empty and (rows or not frame.shape[1]):
        raise UsageError(f"{name} is empty.")
    if rows is not None and len(frame) != rows:
        raise UsageError(f"{name} has {counted(len(frame))}, but X has {rows:,}.")
    unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    frame.columns = pd.Index([f"x{column}" if unnamed else str(column) for column in frame])
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise UsageError(f"{name} has two columns named {repeated!r}. Rename one.")
    return frame


def sensitive_frame(frame: pd.DataFrame, sensitive_features: Any) -> pd.DataFrame:
    """Return the protected columns, which are given as values or as a column name of `frame`.

    One unnamed column is called "group", and several are "group 1", "group 2" and so on.
    """
    if sensitive_features is None:
        raise UsageError("Give sensitive_features: each row's group, or the name of a column of X.")
    if isinstance(sensitive_features, str):
        return frame[[find_column(frame, sensitive_features, "sensitive_features")]]
    protected = as_frame(sensitive_features, "sensitive_features", len(frame))
    width = protected.shape[1]
    if list(protected) == [f"x{index}" for index in range(width)]:
        names = [f"group {index + 1}" for index in range(width)] if width > 1 else ["group"]
        protected.columns = pd.Index(names)
    return protected
