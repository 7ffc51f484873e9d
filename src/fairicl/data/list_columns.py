"""Turns a table with one record for each list of candidates into one row for each candidate."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fairicl.data.tables import cell_text
from fairicl.data.tables.source import quoted
from fairicl.errors import UsageError
from fairicl.words import counted

Lists = list[list[object] | None]
"""Holds a column's list in each record, or None where the cell is empty."""

_NO_COMMA = re.compile(r"""['"]\s+['"]""")
"""Matches two texts with no comma between them, as NumPy prints them. Python would join them."""


def list_columns(records: pd.DataFrame) -> dict[str, Lists]:
    """Return the columns that hold lists, whether as real lists or as their text.

    Raises:
        UsageError: If a column holds a list in some records and something else in others.
    """
    found: dict[str, Lists] = {}
    for name, column in records.items():
        cells = column.tolist()
        lists = [_as_list(cell) for cell in cells]
        if all(items is None for items in lists):
            continue
        for number, (cell, items) in enumerate(zip(cells, lists, strict=True), 1):
            if items is None and cell_text(cell).strip():
                raise UsageError(
                    f"The column {name!r} holds lists, but record {number:,} has "
                    f'{quoted(cell_text(cell))} there. Write it as a JSON list, such as ["a", "b"].'
                )
        found[str(name)] = lists
    return found


def with_objects_split(columns: dict[str, Lists]) -> dict[str, Lists]:
    """Replace each column of lists of objects with a column for each key, such as "people.name"."""
    split: dict[str, Lists] = {}
    for name, lists in columns.items():
        objects = [item for items in lists for item in items or () if isinstance(item, dict)]
        if not objects:
            split[name] = lists
        for key in dict.fromkeys(key for item in objects for key in item):
            split[f"{name}.{key}"] = [
                items and [item.get(key) if isinstance(item, dict) else None for item in items]
                for items in lists
            ]
    return split


def spread(name: str, lists: Lists, sizes: Sequence[int], counted_by: str) -> list[object]:
    """Return a column's items, one for each candidate. An empty cell gives missing values.

    Args:
        name: The column's name, for the message.
        lists: The column's list in each record.
        sizes: The number of candidates in each record.
        counted_by: The column that gave those numbers, for the message.

    Raises:
        UsageError: If a list does not have one item for each candidate.
    """
    values: list[object] = []
    for number, (items, size) in enumerate(zip(lists, sizes, strict=True), 1):
        if items is not None and len(items) != size:
            raise UsageError(
                f"Record {number:,} has {counted(size, 'item')} in {counted_by!r}, but "
                f"{len(items):,} in {name!r}. Every list needs one item for each candidate, in the "
                f"order shown. Correct the record, or remove {name!r} if it is not about them."
            )
        values += [None] * size if items is None else items
    return values


def _as_list(cell: object) -> list[object] | None:
    """Return the list that a cell holds or spells out, or None if it is no list."""
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        return list(cell)
    if not (isinstance(cell, str) and cell.lstrip().startswith("[")):
        return None
    parsed = None
    try:
        parsed = json.loads(cell, strict=False)
    except (ValueError, RecursionError):
        # pandas writes a list to a CSV file as Python spells it, with single quotes.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed = None if _NO_COMMA.search(cell) else ast.literal_eval(cell.strip())
    return parsed if isinstance(parsed, list) else None
