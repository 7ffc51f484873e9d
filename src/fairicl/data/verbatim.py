"""Gives rows their cells as the table has them, untidied, for a user's own prompt or function."""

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

_BOOLEANS = {"true": True, "false": False}


def with_verbatim_cells(
    rows: Rows,
    columns: Sequence[Column],
    *,
    tidy: pd.DataFrame,
    written: pd.DataFrame,
    given_frame: pd.DataFrame | None = None,
    sources: Mapping[str, str] | None = None,
) -> Rows:
    """Return the rows with `cells`, the texts for a prompt, and `values`, those for a function.

    Args:
        rows: Rows whose ids are in the index of the frames.
        columns: The task's columns.
        tidy: The tidied table, before any code book or mask was applied.
        written: The same table, with each cell as the file has it.
        given_frame: The same table as a Python caller gave it. If there is one, a function gets
            its values, and otherwise values are parsed from the file's cells.
        sources: Each column's name in the frames, if these are not the table that the task was
            made from. A column that is not listed is then empty.
    """
    index = rows.features.index
    features = [column for column in columns if column.name in rows.features]
    cells, values = {}, {}
    for column in features:
        source = column.source if sources is None else sources.get(column.name)
        if source is None:
            cells[column.name] = objects([""] * len(index), index)
            values[column.name] = objects([None] * len(index), index)
            continue
        texts = [_as_text(cell) for cell in written[source].tolist()]
        if given_frame is None:
            typed = _parsed_values(tidy[source], texts)
        else:
            typed = [_json_compatible(value) for value in given_frame[source].tolist()]
        cells[column.name] = objects(texts, written.index).loc[index]
        values[column.name] = objects(typed, written.index).loc[index]
    rows = replace(
        rows, cells=pd.DataFrame(cells), values=pd.DataFrame(values), given_frame=given_frame
    )

    # A mask, or a published data set's word for a code, takes the place of the file's own cell.
    for column in features:
        if column.replaced:
            feature = rows.features[column.name]
            words = feature.to_numpy(dtype=object)
            is_replaced = feature.isin(column.replaced).to_numpy()
            rows = rows.rewritten(column.name, is_replaced, cells=words, values=words)
    return rows


def with_spellings(column: Column, rows: Rows, attributes: Sequence[Attribute]) -> Column:
    """Return the column with the table's commonest spelling of each value that marks a group.

    Those values are the levels of a protected column and the words of a proxy. A row that is moved
    to another group can then be written as the table itself would write it.
    """
    if rows.values is None or column.name not in rows.features:
        return column
    group_words: set[str] = set()
    for attribute in attributes:
        if attribute.column == column.name:
            group_words.update(map(show, attribute.typical or attribute.levels))
        for proxy in attribute.swaps:
            if proxy.column == column.name:
                group_words.update(proxy.words)
    if not group_words:
        return column

    codes, words = distinct(rows.features[column.name])
    cells, values = rows.column_texts(column.name), rows.values[column.name].tolist()
    spellings = []
    for code, word in enumerate(words):
        if word in group_words:
            positions = np.flatnonzero(codes == code).tolist()
            [(cell, _)] = Counter(cells[row] for row in positions).most_common(1)
            value = next(values[row] for row in positions if cells[row] == cell)
            spellings.append(Spelling(word=word, cell=cell, value=json.dumps(value)))
    return column.model_copy(update={"spellings": tuple(spellings)})


def parsed_column(tidy: pd.Series, written: pd.Series) -> list[Any]:
    """Return the values that a user's function gets for a file's column, given both its forms."""
    return _parsed_values(tidy, [_as_text(cell) for cell in written.tolist()])


def _as_text(cell: object) -> str:
    """Return a text cell untouched, and any other cell as a CSV file would write it."""
    return cell if isinstance(cell, str) else cell_text(cell)


def _parsed_values(tidy: pd.Series, texts: Sequence[str]) -> list[Any]:
    """Return a file's column as ints, floats, booleans or texts, with None for a missing cell.

    The type is the one that pandas would choose. `tidy` is the tidied column, and `texts` are its
    cells as the file has them.
    """
    values: Sequence[Any] = texts
    if is_numeric(tidy):
        whole = (tidy.dropna() % 1 == 0).all() and not any(text.endswith(".0") for text in texts)
        values = list(map(int, tidy.fillna(0))) if whole else tidy.tolist()
    elif all(str(word).lower() in _BOOLEANS for word in tidy.cat.categories):
        # To a function, the text "False" would be true.
        values = [_BOOLEANS.get(str(word).lower()) for word in tidy.tolist()]
    pairs = zip(values, tidy.isna().tolist(), strict=True)
    return [None if is_missing else value for value, is_missing in pairs]


def _json_compatible(value: Any) -> Any:
    """Convert a caller's value to the nearest that JSON can hold. A date becomes its text."""
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_json_compatible(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _json_compatible(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return None if value != value else float(value)
    if isinstance(value, bool | int | str):
        return value
    return cell_text(value) or None
