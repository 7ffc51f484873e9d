"""Finds the rows and columns that belong to a file's layout, and not to its data."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables.numbers import as_numbers
from fairicl.data.tables.source import TableSource
from fairicl.data.tables.text_column import TextColumn
from fairicl.notices import Notice
from fairicl.words import counted

TextOrNumbers = TextColumn | NDArray[np.float64]
_TOTAL = r"(?i)^(?:grand )?(?:totals?|sum|summe|gesamt):?$"


def data_rows(
    names: list[str], columns: list[TextOrNumbers], source: TableSource
) -> NDArray[np.bool_]:
    """Return a mask of all rows but empty ones, repeats of the header, and a last row of totals."""
    if not columns:
        raise source.empty_error()
    keep = np.logical_or.reduce([_has_value(column) for column in columns])
    if empty_rows := int((~keep).sum()):
        skipped = counted(empty_rows, "empty row")
        source.notes.append(Notice("empty_rows_skipped", f"Skipped {skipped}."))
    repeats = _repeats_of_header(names, columns, keep)
    if repeats.any():
        skipped = counted(int(repeats.sum()), "repeat")
        source.notes.append(Notice("repeated_header_skipped", f"Skipped {skipped} of the header."))
        keep &= ~repeats
    if not keep.any():
        raise source.error("the table is empty: it has a header but no rows.")
    last_row = int(np.flatnonzero(keep)[-1])
    if keep.sum() > 2 and _holds_totals(columns, last_row):
        source.notes.append(Notice("totals_skipped", "Skipped the last row, which holds totals."))
        keep[last_row] = False
    return np.asarray(keep)


def is_layout_column(
    name: str, values: pd.Categorical | NDArray[np.float64], source: TableSource
) -> bool:
    """Say whether a column has no name, and is empty or only counts the rows."""
    if name not in ("", "Unnamed: 0") or isinstance(values, pd.Categorical):
        return False
    if len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        source.notes.append(Notice("row_numbers_skipped", "Skipped a column of row numbers."))
        return True
    return bool(np.isnan(values).all())


def _has_value(column: TextOrNumbers) -> NDArray[np.bool_]:
    return column.codes >= 0 if isinstance(column, TextColumn) else ~np.isnan(column)


def _repeats_of_header(
    names: list[str], columns: list[TextOrNumbers], among: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return a mask of the rows in which every named column holds its own name."""
    repeats = among & (len(columns) > 1 and any(names))
    for name, column in zip(names, columns, strict=True):
        if not name or not repeats.any():
            continue
        if isinstance(column, TextColumn):
            repeats &= column.per_row(np.asarray(pc.equal(column.words, name)), False)
        else:
            repeats[:] = False
    return repeats


def _holds_totals(columns: list[TextOrNumbers], row: int) -> bool:
    """Say whether the row's only word is "Total", which no other row has in that column."""
    word_cells = []
    for column in columns:
        if isinstance(column, TextColumn):
            code = int(column.codes[row])
            if code >= 0 and not as_numbers("", column.words[code : code + 1]):
                word_cells.append((column, code))
    if len(word_cells) != 1:
        return False
    column, code = word_cells[0]
    return bool(re.match(_TOTAL, column.words[code].as_py()) and column.counts()[code] == 1)
