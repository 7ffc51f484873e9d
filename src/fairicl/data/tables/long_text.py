"""Sets long texts, such as CVs, aside while a table is cleaned, since each step would copy them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.rows import LONG_TEXT, categories_of
from fairicl.data.tables.raw import TEXT, RawTable
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource, quoted
from fairicl.data.tables.text_column import tidy_text

_ROWS_PER_BLOCK = 500


def take_out(raw: RawTable, source: TableSource) -> dict[int, NDArray[np.object_]]:
    """Replace each long text in `raw` with a short stand-in that is unique to it.

    Returns the original cells of the columns that changed, by the column's position.
    """
    originals = {}
    for position in range(len(raw.columns)):
        if _longest_text(raw.columns[position]) <= LONG_TEXT:
            continue
        cells: list[str | None] = []
        for chunk in raw.columns[position].chunks:
            texts = [*chunk.dictionary.to_pylist(), None]
            cells += [texts[code] for code in chunk.indices.fill_null(-1).to_pylist()]
        if max(len(cell or "") for cell in cells) > MAX_CELL_LENGTH:
            raise source.too_long_error(f"column {quoted(str(raw.names[position]))}")
        stand_ins = pa.array(_with_stand_ins(cells), pa.string())
        raw.columns[position] = pa.chunked_array([stand_ins.dictionary_encode()])
        originals[position] = np.array(cells, dtype=object)
    pa.default_memory_pool().release_unused()
    return originals


def put_back(cleaned: pd.Series, originals: NDArray[np.object_]) -> pd.Categorical:
    """Return the cleaned column with its long texts restored, exactly as the file has them."""
    pairs = zip(cleaned.tolist(), originals.tolist(), strict=True)
    return categories_of([cell if cell and _is_long(cell) else tidy for tidy, cell in pairs])


def row_hashes(frame: pd.DataFrame) -> "pd.Series[int]":
    """Return a hash of each row, which is the same whether or not its long texts were tidied."""
    untidy_columns = [
        name
        for name, column in frame.select_dtypes("category").items()
        if column.cat.categories.dtype == object
    ]
    if not untidy_columns:
        return pd.util.hash_pandas_object(frame, index=False)
    hashes = []
    for start in range(0, len(frame), _ROWS_PER_BLOCK):
        block = frame.iloc[start : start + _ROWS_PER_BLOCK].copy(deep=False)
        for name in untidy_columns:
            # Arrow is given bytes, or Python would keep an encoded copy beside each text.
            cells = [cell.encode() if isinstance(cell, str) else b"" for cell in block[name]]
            texts = tidy_text(pa.array(cells, pa.string())).to_pylist()
            block[name] = categories_of([text or None for text in texts])
        hashes.append(pd.util.hash_pandas_object(block, index=False))
    return pd.concat(hashes)


def _with_stand_ins(cells: list[str | None]) -> list[str | None]:
    """Shorten each long text to its start and a number, which only equal texts share."""
    numbers: dict[str, int] = {}
    return [
        f"{cell[:40]} {numbers.setdefault(cell, len(numbers))}" if cell and _is_long(cell) else cell
        for cell in cells
    ]


def _is_long(cell: str) -> bool:
    return len(cell) > LONG_TEXT and not cell.isspace()


def _longest_text(column: pa.ChunkedArray) -> int:
    """Return the length of the column's longest text, or 0 for a column of numbers."""
    if column.type != TEXT:
        return 0
    lengths = (pc.max(pc.utf8_length(chunk.dictionary)).as_py() or 0 for chunk in column.chunks)
    return max(lengths, default=0)
