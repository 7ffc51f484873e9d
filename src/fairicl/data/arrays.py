"""Arrays, lists and frames from Python callers, as tables."""

from typing import Any

import pandas as pd

from fairicl.data.tables import find_column
from fairicl.errors import UsageError
from fairicl.words import counted


def as_frame(values: Any, name: str, rows: int | None = None) -> pd.DataFrame:
    """A copy whose rows go by position, and whose unnamed columns are x0, x1 and so on."""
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
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UsageError(f"{name} has two columns named {twice!r}. Rename one.")
    return frame


def sensitive_frame(frame: pd.DataFrame, sensitive_features: Any) -> pd.DataFrame:
    """The protected columns, given as values or as the name of a column of the frame."""
    if sensitive_features is None:
        raise UsageError("Give sensitive_features: each row's group, or the name of a column of X.")
    if isinstance(sensitive_features, str):
        return frame[[find_column(frame, sensitive_features, "sensitive_features")]]
    found = as_frame(sensitive_features, "sensitive_features", len(frame))
    if list(found) == [f"x{index}" for index in range(found.shape[1])]:
        names = [f"group {index + 1}" for index in range(found.shape[1])]
        found.columns = pd.Index(names if len(names) > 1 else ["group"])
    return found
