"""Keeps one column out of all tidying, so that a model's replies are read as they were written."""

import pandas as pd
import pyarrow as pa

from fairicl.data.tables.lookup import find_column
from fairicl.data.tables.raw import RawTable, cell_text


def set_aside(raw: RawTable, name: str, key: str) -> dict[str, str]:
    """Replace each distinct text of a column with a plain stand-in, which tidying leaves alone.

    Args:
        raw: The table, which is changed.
        name: The column, as the user spelled it.
        key: The setting that named the column, for messages.

    Returns:
        The text that each stand-in stands for. A blank cell stays blank.
    """
    names = [name or f"column {number}" for number, name in enumerate(raw.names, 1)]
    position = names.index(find_column(pd.DataFrame(columns=names), name, key))
    # A header that is repeated further down has to be recognised, so its cell is its own stand-in.
    stand_ins = {names[position]: names[position]}
    cells = [
        stand_ins.setdefault(text, f"text number {len(stand_ins)}") if text.strip() else None
        for text in map(cell_text, raw.columns[position].to_pylist())
    ]
    raw.columns[position] = pa.chunked_array([pa.array(cells, pa.string()).dictionary_encode()])
    return {stand_in: text for text, stand_in in stand_ins.items()}


def put_back(column: pd.Series, texts: dict[str, str]) -> pd.Series:
    """Return a tidied column of stand-ins as the texts that they stand for, with None if blank."""
    cells = [texts.get(stand_in) for stand_in in column.tolist()]
    return pd.Series(cells, index=column.index, dtype=object, name=column.name)
