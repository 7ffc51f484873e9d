"""From raw columns to a tidy table, by the same steps for every format."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables import missing
from fairicl.data.tables.cells import Raw, text
from fairicl.data.tables.context import MAX_CELL_LENGTH, Context, few_quoted, quoted
from fairicl.data.tables.numbers import Numbers, are_numbers, as_numbers, choose_style, matches
from fairicl.data.tables.words import Words, tidy_text
from fairicl.words import counted

_Column = Words | NDArray[np.float64]
_TOTAL = r"(?i)^(?:grand )?(?:totals?|sum|summe|gesamt):?$"


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    """float64 where a column is numeric, else categories of tidy text; NaN where missing."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    written: pd.DataFrame | None = None
    """If asked for: the same rows and columns, with each cell as the file has it."""
    missing_spellings: dict[str, dict[str, int]] = field(default_factory=dict)
    """By column, how many cells of each spelling were read as missing. Empty ones do not count."""


def clean(raw: Raw, context: Context, *, trim: bool, written: bool = False) -> Table:
    """`trim` drops the rows and columns that belong to a file's layout and not to its data."""
    names = tidy_text(pa.array(map(text, raw.names), pa.string())).to_pylist()
    _check_names(names, context)
    spellings: dict[str, dict[str, int]] = {}
    columns = [
        _without_missing(name, column, spellings, context)
        for name, column in zip(names, raw.columns, strict=True)
    ]
    keep = _data_rows(names, columns, context) if trim else None
    if keep is not None and not keep.all():
        columns = [c.rows(keep) if isinstance(c, Words) else c[keep] for c in columns]
    numbers = {
        place: found
        for place, column in enumerate(columns)
        if isinstance(column, Words) and (found := _numbers(names[place], column, context))
    }
    table = [found for _, found in numbers.values()]
    frame: dict[str, pd.Categorical | NDArray[np.float64]] = {}
    cells: dict[str, pa.ChunkedArray] = {}
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        if place in numbers:
            words, parsed = numbers[place]
            known = place in raw.pointed and "point" in parsed.styles
            if style := "point" if known else choose_style(parsed, table, context):
                column = _converted(words, parsed, style, context)
        if isinstance(column, Words):
            values: pd.Categorical | NDArray[np.float64] = _text(name, column, context)
        else:
            values = _finite(name, column, context)
        if not (trim and _is_layout(name, values, context)):
            header = name or _unused(f"column {place + 1}", names)
            frame[header], cells[header] = values, raw.columns[place]
    if trim and not frame:
        raise context.empty()
    if gone := dict.fromkeys(word for words in spellings.values() for word in words):
        context.notes.append(f"Read as missing: {few_quoted(gone)}.")
    said = tuple(context.notes), tuple(context.warnings)
    verbatim = _written(cells, keep) if written else None
    return Table(pd.DataFrame(frame, copy=False), *said, verbatim, spellings)


def _written(cells: dict[str, pa.ChunkedArray], keep: NDArray[np.bool_] | None) -> pd.DataFrame:
    table = pa.table(cells) if keep is None else pa.table(cells).filter(keep)
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _check_names(names: list[str], context: Context) -> None:
    if any(len(name) > MAX_CELL_LENGTH for name in names):
        raise context.too_long("the header")
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        places = [str(place) for place, name in enumerate(names, 1) if name == twice[0]]
        raise context.error(
            f"duplicate headers: {few_quoted(twice)} (columns {' and '.join(places[:2])}). Give "
            "each column its own name."
        )


def _unused(name: str, names: list[str]) -> str:
    return _unused(name + "_", names) if name in names else name


def _without_missing(
    name: str, column: pa.ChunkedArray, spellings: dict[str, dict[str, int]], context: Context
) -> _Column:
    if pa.types.is_floating(column.type):
        return np.asarray(column, dtype=np.float64)
    found = Words.of(column)
    if (pc.max(pc.utf8_length(found.words)).as_py() or 0) > MAX_CELL_LENGTH:
        raise context.too_long(f"column {quoted(name)}")
    used = found.counts() > 0
    absent = missing.are_missing(found.words, context.options)
    gone = [word for word in found.words.filter(absent & used).to_pylist() if word]
    for word, count in zip(
        found.words.filter(absent).to_pylist(), found.counts()[absent], strict=True
    ):
        if word and count:
            counts = spellings.setdefault(name, {})
            counts[word] = counts.get(word, 0) + int(count)
    found = found.keeping(used & ~absent)
    if "NA" in gone and len(found.words) > 1 and matches(found.words, "^[A-Z]{2}$").all():
        context.warnings.append(
            f"Read 'NA' as missing in column {quoted(name)}. If it is a code like the others, "
            f"set {context.override('not_missing', 'NA')}."
        )
    return found


def _data_rows(names: list[str], columns: list[_Column], context: Context) -> NDArray[np.bool_]:
    """All but empty rows, copies of the header, and a last row of totals."""
    if not columns:
        raise context.empty()
    filled = [c.codes >= 0 if isinstance(c, Words) else ~np.isnan(c) for c in columns]
    keep = np.logical_or.reduce(filled)
    if empty := int((~keep).sum()):
        context.notes.append(f"Skipped {counted(empty, 'empty row')}.")
    header = keep & (len(columns) > 1)
    for name, column in zip(names, columns, strict=True):
        if name and not isinstance(column, Words):
            header[:] = False
        elif name and isinstance(column, Words) and header.any():
            header &= column.spread(np.asarray(pc.equal(column.words, name)), False)
    if any(names) and header.any():
        context.notes.append(f"Skipped {counted(int(header.sum()), 'repeat')} of the header.")
        keep &= ~header
    if not keep.any():
        raise context.error("the table is empty: it has a header but no rows.")
    last = int(np.flatnonzero(keep)[-1])
    if keep.sum() > 2 and _is_total(columns, last):
        context.notes.append("Skipped the last row, which holds totals.")
        keep[last] = False
    return np.asarray(keep)


def _is_total(columns: list[_Column], row: int) -> bool:
    """Whether the row's only word is "Total", which no other row has in that column."""
    cells = [(c, int(c.codes[row])) for c in columns if isinstance(c, Words) and c.codes[row] >= 0]
    words = [(c, code) for c, code in cells if not as_numbers("", c.words[code : code + 1])]
    if len(words) != 1:
        return False
    column, code = words[0]
    return bool(re.match(_TOTAL, column.words[code].as_py()) and column.counts()[code] == 1)


def _numbers(name: str, column: Words, context: Context) -> tuple[Words, Numbers] | None:
    absent = missing.among(column.words, missing.AMONG_NUMBERS + missing.INFINITE)
    absent &= ~missing.among(column.words, context.options.not_missing)
    if len(absent) and absent.all():
        return None
    kept = column.keeping(~absent)
    found = as_numbers(name, kept.words)
    if found and absent.any():
        gone = few_quoted(column.words.filter(absent).to_pylist())
        context.notes.append(f"Read as missing among the numbers of {quoted(name)}: {gone}.")
    return (kept, found) if found else None


def _converted(column: Words, found: Numbers, style: str, context: Context) -> NDArray[np.float64]:
    if found.unit:
        context.notes.append(f"Read {quoted(found.name)} as numbers, without {found.unit!r}.")
    if style == "comma" and (note := "Read numbers with a decimal comma.") not in context.notes:
        context.notes.append(note)
    return column.spread(found.values(style), np.nan)


def _finite(name: str, values: NDArray[np.float64], context: Context) -> NDArray[np.float64]:
    infinite = np.isinf(values)
    if infinite.any():
        context.notes.append(f"Read as missing among the numbers of {quoted(name)}: 'inf'.")
    absent = infinite | np.isin(values, missing.missing_numbers(context.options))
    return np.where(absent, np.nan, values)


def _text(name: str, column: Words, context: Context) -> pd.Categorical:
    _warn_of_strays(name, column, context)
    values, merged = column.categories()
    if merged:
        context.notes.append(
            f"In {quoted(name)}, merged spellings that differ only in case or punctuation, "
            f"such as {quoted(merged[0])}."
        )
    return values


def _warn_of_strays(name: str, column: Words, context: Context) -> None:
    """A few words among many numbers are likelier to be slips than categories."""
    numeric = are_numbers(column.words)
    if numeric.sum() < 5:
        return
    strays = np.flatnonzero(~numeric & ~matches(column.words, r"^\d+$"))
    if 0 < column.counts()[strays].sum() <= max(len(column.codes) / 20, 1):
        row = int(np.argmax(column.codes == strays[0])) + 1
        context.warnings.append(
            f"Column {quoted(name)} is read as text because of "
            f"{few_quoted(column.words.take(strays[:3]).to_pylist())} (row {row:,}). If that "
            f"stands for no value, set {context.override('missing', 'WORD')}."
        )


def _is_layout(name: str, values: pd.Categorical | NDArray[np.float64], context: Context) -> bool:
    """Whether a column has no name, and is empty or only counts the rows."""
    if name not in ("", "Unnamed: 0") or isinstance(values, pd.Categorical):
        return False
    if len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        context.notes.append("Skipped a column of row numbers.")
        return True
    return bool(np.isnan(values).all())
