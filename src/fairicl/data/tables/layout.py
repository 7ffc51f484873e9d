"""The rows and columns that belong to a file's layout, and not to its data."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables.numbers import as_numbers
from fairicl.data.tables.source import TableSource
from fairicl.data.tables.text_column import TextColumn
from fairicl.words import Remark, counted

TextOrNumbers = TextColumn | NDArray[np.float64]
_TOTAL = r"(?i)^(?:grand )?(?:totals?|sum|summe|gesamt):?$"


def data_rows(
    names: list[str], columns: list[TextOrNumbers], source: TableSource
) -> NDArray[np.bool_]:
    """All but empty rows, copies of the header, and a last row of totals."""
    if not columns:
        raise source.empty()
    filled = [c.codes >= 0 if isinstance(c, TextColumn) else ~np.isnan(c) for c in columns]
    keep = np.logical_or.reduce(filled)
    if empty := int((~keep).sum()):
        source.notes.append(f"Skipped {counted(empty, 'empty row')}.")
    header = keep & (len(columns) > 1)
    for name, column in zip(names, columns, strict=True):
        if name and not isinstance(column, TextColumn):
            header[:] = False
        elif name and isinstance(column, TextColumn) and header.any():
            header &= column.spread(np.asarray(pc.equal(column.words, name)), False)
    if any(names) and header.any():
        source.notes.append(f"Skipped {counted(int(header.sum()), 'repeat')} of the header.")
        keep &= ~header
    if not keep.any():
        raise source.error("the table is empty: it has a header but no rows.")
    last = int(np.flatnonzero(keep)[-1])
    if keep.sum() > 2 and _is_total(columns, last):
        source.notes.append(Remark("Skipped the last row, which holds totals."))
        keep[last] = False
    return np.asarray(keep)


def _is_total(columns: list[TextOrNumbers], row: int) -> bool:
    """Whether the row's only word is "Total", which no other row has in that column."""
    cells = [
        (c, int(c.codes[row])) for c in columns if isinstance(c, TextColumn) and c.codes[row] >= 0
    ]
    words = [(c, code) for c, code in cells if not as_numbers("", c.words[code : code + 1])]
    if len(words) != 1:
        return False
    column, code = words[0]
    return bool(re.match(_TOTAL, column.words[code].as_py()) and column.counts()[code] == 1)


def is_layout(name: str, values: pd.Categorical | NDArray[np.float64], source: TableSource) -> bool:
    """Whether a column has no name, and is empty or only counts the rows."""
    if name not in ("", "Unnamed: 0") or isinstance(values, pd.Categorical):
        return False
    if len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        source.notes.append("Skipped a column of row numbers.")
        return True
    return bool(np.isnan(values).all())
