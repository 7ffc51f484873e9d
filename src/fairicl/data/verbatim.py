"""Cells as a user's own prompt or function gets them: as the table has them, not tidied."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.rows import Rows, objects, show
from fairicl.data.tables import cell_text
from fairicl.data.task import Attribute, Column, Spelling

_BOOLS = {"true": True, "false": False}


def as_written(
    rows: Rows,
    columns: Sequence[Column],
    tidy: pd.DataFrame,
    written: pd.DataFrame,
    own: pd.DataFrame | None = None,
    names: Mapping[str, str] | None = None,
) -> Rows:
    """The rows with their `cells` and `values`.

    Args:
        rows: Rows whose ids are in the frames' index.
        columns: The task's columns.
        tidy: The table as read, before any code book or mask.
        written: The same table, untouched.
        own: The same table as a caller gave it, whose values are then kept.
        names: Each column's name in the frames, if not its source. Any other column is empty.
    """
    index, cells, values = rows.features.index, {}, {}
    shown = [column for column in columns if column.name in rows.features]
    for column in shown:
        source = column.source if names is None else names.get(column.name)
        if source is None:
            cells[column.name] = objects([""] * len(index), index)
            values[column.name] = objects([None] * len(index), index)
            continue
        texts = objects([_text(cell) for cell in written[source].tolist()], written.index)
        if own is None:
            found = _typed(tidy[source], texts.tolist())
        else:
            found = [_plain(value) for value in own[source].tolist()]
        cells[column.name] = texts.loc[index]
        values[column.name] = objects(found, written.index).loc[index]
    rows = replace(rows, cells=pd.DataFrame(cells), values=pd.DataFrame(values), given_frame=own)
    for column in shown:
        if column.replaced:
            words = rows.features[column.name]
            new = words.to_numpy(dtype=object)
            rows = rows.rewritten(column.name, words.isin(column.replaced).to_numpy(), new, new)
    return rows


def with_spellings(column: Column, rows: Rows, attributes: Sequence[Attribute]) -> Column:
    """The column, with the table's commonest way to write each word that a twin may be given."""
    if rows.values is None or column.name not in rows.features:
        return column
    wanted: set[str] = set()
    for attribute in attributes:
        if attribute.column == column.name:
            wanted.update(map(show, attribute.typical or attribute.levels))
        wanted.update(w for s in attribute.swaps if s.column == column.name for w in s.words)
    if not wanted:
        return column
    codes, words = distinct(rows.features[column.name])
    cells, values = rows.column_texts(column.name), rows.values[column.name].tolist()
    found = []
    for code, word in enumerate(words):
        if word in wanted:
            places = np.flatnonzero(codes == code).tolist()
            [(cell, _)] = Counter(cells[at] for at in places).most_common(1)
            value = next(values[at] for at in places if cells[at] == cell)
            found.append(Spelling(word=word, cell=cell, value=json.dumps(value)))
    return column.model_copy(update={"spellings": tuple(found)})


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else cell_text(cell)


def _typed(tidy: pd.Series, texts: Sequence[str]) -> list[Any]:
    """A file's column with the types that pandas would give it."""
    missing = tidy.isna().tolist()
    found: Sequence[Any] = texts
    if is_numeric(tidy):
        whole = (tidy.dropna() % 1 == 0).all() and not any(t.endswith(".0") for t in texts)
        found = list(map(int, tidy.fillna(0))) if whole else tidy.tolist()
    elif all(str(word).lower() in _BOOLS for word in tidy.cat.categories):
        # To a function, the text "False" would be true.
        found = [_BOOLS.get(str(word).lower()) for word in tidy.tolist()]
    return [None if absent else value for value, absent in zip(found, missing, strict=True)]


def _plain(value: Any) -> Any:
    """A caller's value, as JSON can hold it."""
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return None if value != value else float(value)
    return value if isinstance(value, bool | int | str) else cell_text(value) or None
