"""Columns as they come from a file or a frame: text, or numbers that were stored as numbers."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairicl.data.rows import show

TEXT = pa.dictionary(pa.int32(), pa.string())
MAX_DIGITS = 15
"""A float holds every whole number of this many digits."""
_ARROW_CATEGORIES = ("string", "integer", "floating", "boolean", "timedelta64")


@dataclass
class RawTable:
    names: list[str]
    columns: list[pa.ChunkedArray]
    """Each is `TEXT` or float64."""
    pointed: set[int] = field(default_factory=set)
    """Columns whose text holds fractions that we wrote out, so their decimal mark is known."""

    def add(self, values: "pa.ChunkedArray | pd.Series[Any] | Sequence[object]") -> None:
        if isinstance(values, pd.Series):
            values = _from_series(values)
        if isinstance(values, pa.ChunkedArray):
            if (column := _from_arrow(values)) is not None:
                self.columns.append(column)
                return
            values = values.to_pylist()
        self._add_objects(list(values))

    def same_cells(self, first: int, second: int) -> bool:
        one, other = (self.columns[place].cast(pa.string()) for place in (first, second))
        return bool(one.equals(other))

    def _add_objects(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        naive_times = kinds == {datetime} and not any(v and v.tzinfo for v in values)
        if kinds <= {str} or kinds <= {int, float} or naive_times:
            try:
                self.add(pa.chunked_array([pa.array(values)]))
                return
            except (pa.ArrowException, OverflowError, UnicodeError):
                pass
        if any(
            isinstance(v, float | np.floating | Decimal) and "." in cell_text(v) for v in values
        ):
            self.pointed.add(len(self.columns))
        words = pa.array([cell_text(value) for value in values], pa.string())
        self.columns.append(pa.chunked_array([words.dictionary_encode()]))


def cell_text(value: object) -> str:
    """One typed cell, as the CSV of the same table would hold it."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if value != value else show(float(str(value)))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # Half of a surrogate pair can be written in JSON, but not in UTF-8.
    return re.sub("[\ud800-\udfff]", "\ufffd", str(value))


def _from_series(series: "pd.Series[Any]") -> pa.ChunkedArray | list[Any]:
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.dtype.categories
        if categories.inferred_type not in _ARROW_CATEGORIES:
            # Arrow cannot unpack most other categories, such as the intervals of `pandas.cut`.
            # The code -1 stands for a missing value, so it picks the None at the end.
            values = [*categories, None]
            return [values[code] for code in series.cat.codes]
    # Arrow would turn an interval into a record, and a period into a count.
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype | pd.PeriodDtype):
        with suppress(pa.ArrowException, ValueError, TypeError):
            return pa.table({"": series})[0]
    return series.tolist()


def _from_arrow(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        if types.is_string(kind.value_type) or types.is_large_string(kind.value_type):
            return column.cast(TEXT)
        return _from_arrow(column.cast(kind.value_type))
    if types.is_float64(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_float32(kind):
        # By way of its digits, so that 0.1 does not become 0.10000000149.
        return column.cast(pa.string()).cast(pa.float64())
    if types.is_integer(kind):
        if all(abs(end.as_py() or 0) < 10**MAX_DIGITS for end in pc.min_max(column).values()):
            return column.cast(pa.float64())
    elif types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    elif types.is_timestamp(kind) and kind.tz is None:
        midnight = pc.all(pc.equal(column, pc.floor_temporal(column, unit="day"))).as_py()
        column = column.cast(pa.date32() if midnight else kind).cast(pa.string())
        column = pc.replace_substring_regex(column, r"\.0+$", "")
    elif kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.date32()):
        return None
    return column.cast(pa.string()).dictionary_encode()
