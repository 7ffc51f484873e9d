"""Long texts, such as CVs, taken out while a table is cleaned: each step would copy them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.rows import LONG_TEXT, categories_of
from fairicl.data.tables.raw import TEXT, RawTable
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource, quoted
from fairicl.data.tables.text_column import tidy_text

_BLOCK = 500


def take_out(raw: RawTable, source: TableSource) -> dict[int, NDArray[np.object_]]:
    """Leave a short stand-in for each long text. Returns those columns' cells, by their place."""
    taken = {}
    for place in range(len(raw.columns)):
        if _longest(raw.columns[place]) <= LONG_TEXT:
            continue
        cells: list[str | None] = []
        for chunk in raw.columns[place].chunks:
            words = [*chunk.dictionary.to_pylist(), None]
            cells += [words[at] for at in chunk.indices.fill_null(-1).to_pylist()]
        if max(len(cell or "") for cell in cells) > MAX_CELL_LENGTH:
            raise source.too_long(f"column {quoted(str(raw.names[place]))}")
        numbers: dict[str, int] = {}
        short = [
            f"{cell[:40]} {numbers.setdefault(cell, len(numbers))}"
            if cell and _is_long(cell)
            else cell
            for cell in cells
        ]
        raw.columns[place] = pa.chunked_array([pa.array(short, pa.string()).dictionary_encode()])
        taken[place] = np.array(cells, dtype=object)
    pa.default_memory_pool().release_unused()
    return taken


def put_back(tidy: pd.Series, cells: NDArray[np.object_]) -> pd.Categorical:
    """The cleaned column, with the long texts as they were."""
    pairs = zip(tidy.tolist(), cells.tolist(), strict=True)
    return categories_of([cell if cell and _is_long(cell) else word for word, cell in pairs])


def row_hashes(frame: pd.DataFrame) -> "pd.Series[int]":
    """A number for each row, which is the same whether or not its long texts were tidied."""
    untidy = [
        name
        for name, column in frame.select_dtypes("category").items()
        if column.cat.categories.dtype == object
    ]
    if not untidy:
        return pd.util.hash_pandas_object(frame, index=False)
    parts = []
    for start in range(0, len(frame), _BLOCK):
        block = frame.iloc[start : start + _BLOCK].copy(deep=False)
        for name in untidy:
            # As bytes, or Python would keep an encoded copy beside each text.
            cells = [cell.encode() if isinstance(cell, str) else b"" for cell in block[name]]
            words = tidy_text(pa.array(cells, pa.string())).to_pylist()
            block[name] = categories_of([word or None for word in words])
        parts.append(pd.util.hash_pandas_object(block, index=False))
    return pd.concat(parts)


def _is_long(cell: str) -> bool:
    return len(cell) > LONG_TEXT and not cell.isspace()


def _longest(column: pa.ChunkedArray) -> int:
    chunks = column.chunks if column.type == TEXT else []
    return max((pc.max(pc.utf8_length(c.dictionary)).as_py() or 0 for c in chunks), default=0)
