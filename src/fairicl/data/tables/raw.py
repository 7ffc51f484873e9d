"""Holds columns as they come from a file or a frame: as text, or as numbers if stored so."""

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
    """Holds a table that has been parsed, but not yet cleaned."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    """Each column has the type `TEXT` or float64."""
    decimal_point_columns: set[int] = field(default_factory=set)
    """The positions of the columns in which typed fractions became text, with a decimal point."""

    def add_column(self, values: "pa.ChunkedArray | pd.Series[Any] | Sequence[object]") -> None:
        """Append a column of any type, converted to text or to float64."""
        if isinstance(values, pd.Series):
            values = _from_series(values)
        if isinstance(values, pa.ChunkedArray):
            if (column := _from_arrow(values)) is not None:
                self.columns.append(column)
                return
            values = values.to_pylist()
        self._add_objects(list(values))

    def same_cells(self, first: int, second: int) -> bool:
        """Say whether the columns at two positions hold the same text in every row."""
        first_texts = self.columns[first].cast(pa.string())
        return bool(first_texts.equals(self.columns[second].cast(pa.string())))

    def _add_objects(self, values: list[Any]) -> None:
        """Append Python values: through Arrow if they share a type, and otherwise as text."""
        kinds = set(map(type, values)) - {type(None)}
        naive_times = kinds == {datetime} and not any(v and v.tzinfo for v in values)
        if kinds <= {str} or kinds <= {int, float} or naive_times:
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                self.add_column(pa.chunked_array([pa.array(values)]))
                return
        reals = (value for value in values if isinstance(value, float | np.floating | Decimal))
        if any("." in cell_text(value) for value in reals):
            self.decimal_point_columns.add(len(self.columns))
        words = pa.array([cell_text(value) for value in values], pa.string())
        self.columns.append(pa.chunked_array([words.dictionary_encode()]))


def cell_text(value: object) -> str:
    """Return a typed cell as the text that a CSV file of the same table would hold."""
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
    """Convert a Series to Arrow where that keeps its meaning, and otherwise to Python values."""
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
    """Convert a column to `TEXT` or float64, or return None if Python has to spell its cells."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        if types.is_string(kind.value_type) or types.is_large_string(kind.value_type):
            return column.cast(TEXT)
        return _from_arrow(column.cast(kind.value_type))
    if types.is_float64(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_float32(kind):
        # It goes by way of its digits, so that 0.1 does not become 0.10000000149.
        return column.cast(pa.string()).cast(pa.float64())
    if types.is_integer(kind):
        if all(abs(end.as_py() or 0) < 10**MAX_DIGITS for end in pc.min_max(column).values()):
            return column.cast(pa.float64())
    elif types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    elif types.is_timestamp(kind) and kind.tz is None:
        all_at_midnight = pc.all(pc.equal(column, pc.floor_temporal(column, unit="day"))).as_py()
        column = column.cast(pa.date32() if all_at_midnight else kind).cast(pa.string())
        column = pc.replace_substring_regex(column, r"\.0+$", "")
    elif kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.date32()):
        return None
    return column.cast(pa.string()).dictionary_encode()
