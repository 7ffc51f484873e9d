"""Writes CSV files that are safe to open in a spreadsheet, and reads them back unchanged.

A cell that a spreadsheet would run as a formula is guarded by an apostrophe in front of it.
"""

import csv
import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fairicl.data.files import replacing
from fairicl.errors import UsageError

# A cell that already starts with the guard is guarded again, so that reading can undo it.
_FORMULA = r"(?s)^'*(?:[\s\p{Z}]*[=+\-@].|[\t\r])"
_NUMBER = r"^[-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?$"
# Python would leave these bare, and some spreadsheets start a new cell or row at them.
_NEEDS_QUOTES = r"[;\t\r\x{feff}]"
_ROWS_PER_BLOCK = 100_000


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the whole file or none of it. A missing value is an empty cell."""
    with replacing(Path(path)) as file:
        _write_rows([pa.array([str(name)]) for name in frame.columns], file)
        for start in range(0, len(frame), _ROWS_PER_BLOCK):
            block = frame.iloc[start : start + _ROWS_PER_BLOCK]
            _write_rows([_texts(column) for _, column in block.items()], file)


def read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a file that `write_csv` wrote, with every cell as text."""
    try:
        data = Path(path).read_bytes()
        read_options = arrow_csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24)
        # Arrow guesses the type of any column that is not named here. Spare names do no harm.
        max_columns = data.count(b",", 0, 1 << 16) + 1
        column_types = {f"f{n}": pa.string() for n in range(max_columns)}
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            read_options,
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=column_types),
        )
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}).") from None
    except pa.ArrowInvalid:
        raise UsageError(f"{path} is damaged: it is not the CSV file that was written.") from None
    columns = [_remove_guards(column) for column in table.columns]
    names = [column[0].as_py() for column in columns]
    frame: pd.DataFrame = pa.table([column[1:] for column in columns], names=names).to_pandas()
    return frame


def _texts(column: "pd.Series[Any]") -> pa.Array:
    """Return each of the column's cells as the text to write."""
    if column.dtype.kind in "iuf" or isinstance(column.dtype, pd.StringDtype):
        words = pa.table({"": column})[0].combine_chunks()
        if column.dtype.kind != "f":
            return words.cast(pa.string()).fill_null("")
        # Arrow would write a long account number as 9.8765432101e+10.
        whole = pc.and_(pc.equal(pc.floor(words), words), pc.less(pc.abs(words), 2.0**53))
        digits = pc.if_else(whole, words, 0.0).cast(pa.int64()).cast(pa.string())
        return pc.if_else(whole, digits, words.cast(pa.string())).fill_null("")
    cells = [
        "" if absent else str(cell)
        for cell, absent in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]
    try:
        return pa.array(cells, pa.string())
    except UnicodeError:
        # A reply can end on half of a surrogate pair, which UTF-8 cannot hold.
        return pa.array([cell.encode(errors="replace").decode() for cell in cells])


def _is_formula(words: pa.Array) -> pa.Array:
    return pc.and_not(
        pc.match_substring_regex(words, _FORMULA), pc.match_substring_regex(words, _NUMBER)
    )


def _write_rows(columns: list[pa.Array], file: BinaryIO) -> None:
    """Append rows to the file, with their formulas guarded."""
    cells = [column.dictionary_encode() for column in columns]
    words = [_add_guards(column.dictionary) for column in cells]
    quote_all = any(
        pc.any(pc.match_substring_regex(texts, _NEEDS_QUOTES)).as_py() for texts in words
    )
    values = [
        texts.to_numpy(zero_copy_only=False)[column.indices.to_numpy()].tolist()
        for texts, column in zip(words, cells, strict=True)
    ]
    text = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(text, lineterminator="\n", quoting=quoting).writerows(zip(*values, strict=True))
    file.write(text.getvalue().encode())


def _add_guards(words: pa.Array) -> pa.Array:
    return pc.if_else(_is_formula(words), pc.binary_join_element_wise("'", words, ""), words)


def _remove_guards(words: pa.ChunkedArray) -> pa.ChunkedArray:
    guarded = pc.starts_with(words, "'")
    if not pc.any(guarded).as_py():
        return words
    rest = pc.utf8_slice_codeunits(words, 1)
    return pc.if_else(pc.and_(guarded, _is_formula(rest)), rest, words)
