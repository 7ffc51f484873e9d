"""Adds a second table's columns to a data set's table: by `data.metadata`, or by `data.cross`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import fold
from fairicl.data.documents.folder import (
    FILE,
    TEXT,
    documents_table,
    is_folder,
    read_folder,
)
from fairicl.data.documents.metadata import match_rows
from fairicl.data.frames import InputTable, hash_of
from fairicl.data.settings import KEYS, setting
from fairicl.data.spec import DataSpec
from fairicl.data.tables import ReadOptions, Table, cell_text, find_column, read_table
from fairicl.data.tables.guesses import Guesses
from fairicl.data.tables.long_text import row_hashes
from fairicl.data.verbatim import parsed_column
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.progress import SILENT, Progress
from fairicl.words import counted

CROSS_PREFIX = "cross_"
MAX_PAIRS = 250_000
_LAYOUT_OPTIONS = ("separator", "header_row", "sheet")
"""These describe one file's layout, so they would misread the table of `data.cross`."""


def add_metadata(
    source: InputTable, path: str, options: ReadOptions, *, verbatim: bool, key_format: str = KEYS
) -> None:
    """Give each document of `source` the other cells of its row in the table at `path`."""
    key = setting(key_format, "metadata")
    if not source.documents:
        raise UsageError(
            f"{key} describes a folder of documents, but the rows are in a table. Leave it out, "
            "and put its columns in that table."
        )
    table = read_table(
        path, options, key_format=key_format, written=True, verbatim=verbatim, unless_unicode=True
    )
    assert table.written is not None
    file_column = find_column(table.frame, FILE, key)
    columns = [str(name) for name in table.frame if name != file_column]
    if clash := next((name for name in columns if fold(name) in (FILE, TEXT)), None):
        raise UsageError(
            f"{path}: the column {clash!r} has the name of one that the documents give. Rename it "
            "in the file."
        )
    cells = [cell_text(cell) for cell in table.written[file_column].tolist()]
    rows, warnings = match_rows(source.document_paths, cells, path)
    _add_columns(source, table, {name: name for name in columns}, rows)
    source.notes.append(
        Notice(
            "metadata_read",
            f"The metadata describes {counted(int((rows >= 0).sum()), 'file')}.",
            private=f"It is in {table.origin}.",
        )
    )
    source.notes += table.notes
    source.warnings += [*table.warnings, *warnings]
    source.files.append(hash_of(path, table))


def add_cross(source: InputTable, spec: DataSpec, progress: Progress = SILENT) -> None:
    """Replace each row of `source` by its pairs with every row of `data.cross`.

    Among `m` rows of `data.cross`, the pair of the rows `i` and `j` has the id `i * m + j`.
    """
    path = str(spec.cross)
    table = _read_cross(path, spec, progress)
    rows, size = len(source.frame), len(table.frame)
    if rows * size > MAX_PAIRS:
        raise UsageError(
            f"data.cross: {counted(rows)} paired with {size:,} make {rows * size:,} pairs, and the "
            f"limit is {MAX_PAIRS:,}. Use a sample of either."
        )
    names = {f"{CROSS_PREFIX}{name}": str(name) for name in table.frame}
    taken = {fold(str(name)) for name in source.frame}
    if clash := next((name for name in names if fold(name) in taken), None):
        raise UsageError(
            f"data.cross would add the column {clash!r}, which the table has already. Rename one "
            "of the two in its file."
        )

    own, other = np.divmod(np.arange(rows * size), size)
    ids = pd.Index(source.frame.index.to_numpy()[own] * size + other)
    # Hashing each pair afresh would go through every long text once for each of its pairs.
    hashes = {
        "own": row_hashes(source.frame).to_numpy()[own],
        "other": row_hashes(table.frame).to_numpy()[other],
    }
    source.hashes = pd.util.hash_pandas_object(pd.DataFrame(hashes, ids), index=False)
    source.guesses = _guesses_at(source.guesses, source.frame.index[own], ids)
    source.frame = _rows_at(source.frame, own, ids)
    if source.written is not None:
        source.written = _rows_at(source.written, own, ids)
    if source.given_frame is not None and table.written is not None:
        values = {
            new: pd.Series(parsed_column(table.frame[old], table.written[old])).array.take(other)
            for new, old in names.items()
        }
        source.given_frame = source.given_frame.take(own).set_axis(ids).assign(**values)
    if source.first_test_id is not None:
        source.first_test_id *= size
    _add_columns(source, table, names, other)
    source.cross_size, source.cross_columns = size, tuple(names)
    source.cross_is_folder = is_folder(path)
    source.notes.append(
        Notice(
            "rows_crossed",
            f"Paired each with {counted(size)} of data.cross. All the pairs of one row count as "
            "one person.",
            private=f"They are in {table.origin}.",
        )
    )
    source.notes += [note for note in table.notes if note not in source.notes]
    source.warnings += table.warnings
    source.files.append(hash_of(path, table))


def _read_cross(path: str, spec: DataSpec, progress: Progress) -> Table:
    """Read the table or the folder of `data.cross`. Every file of a folder must be readable."""
    if is_folder(path):
        others = list(filter(None, (spec.path, spec.test_path, spec.metadata)))
        documents = read_folder(path, encoding=spec.encoding, skip=others, progress=progress)
        if unread := next((document for document in documents if document.fault), None):
            assert unread.fault
            count = sum(document.fault is not None for document in documents)
            raise UsageError(
                f"data.cross: {counted(count, 'file')} in {path} cannot be read, and no row would "
                f"be tested with such a file. {unread.file!r} is {unread.fault.description}. "
                + unread.fault.fix
            )
        return documents_table(documents, path, verbatim=spec.verbatim)
    options = spec.model_copy(update=dict.fromkeys(_LAYOUT_OPTIONS))
    try:
        return read_table(path, options, verbatim=spec.verbatim, unless_unicode=True)
    except UsageError as error:
        if not any(f"data.{option}" in str(error) for option in _LAYOUT_OPTIONS):
            raise
        raise UsageError(
            f"{error} That setting does not apply to data.cross, so save {Path(path).name} as a "
            "plain CSV file with a header."
        ) from None


def _add_columns(
    source: InputTable, table: Table, names: dict[str, str], rows: NDArray[np.intp]
) -> None:
    """Add some of a table's columns to `source`.

    Args:
        source: The table that gets the columns.
        table: The table that has them.
        names: Each column's name in `table`, by the name that it gets.
        rows: For each row of `source`, the position of its row in `table`, or -1 for none.
    """
    ids = source.frame.index

    def joined(own: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
        added = other[list(names.values())].set_axis(list(names), axis=1)
        return pd.concat([own, _rows_at(added, rows, ids)], axis=1)

    source.frame = joined(source.frame, table.frame)
    if source.written is not None and table.written is not None:
        source.written = joined(source.written, table.written)
    guesses = _guesses_at(table.guesses.renamed(names), pd.Index(rows), ids)
    source.guesses = Guesses(
        {**source.guesses.numbers, **guesses.numbers}, {**source.guesses.text, **guesses.text}
    )
    for new, old in names.items():
        if old in table.missing_spellings:
            source.missing_spellings[new] = table.missing_spellings[old]


def _rows_at(frame: pd.DataFrame, rows: NDArray[np.intp], ids: pd.Index) -> pd.DataFrame:
    """Return a frame's rows at these positions, under new ids. The position -1 gives an empty row.

    A text is held once, however many rows repeat it.
    """
    columns = {}
    for name, column in frame.reset_index(drop=True).items():
        if isinstance(column.dtype, pd.StringDtype):
            column = column.astype(object)
        column = column.reindex(rows).set_axis(ids)
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        columns[name] = column.cat.remove_unused_categories() if is_category else column
    return pd.DataFrame(columns, index=ids)


def _guesses_at(guesses: Guesses, old_ids: pd.Index, ids: pd.Index) -> Guesses:
    """Return the guesses about a table whose rows `old_ids` have become the rows `ids`."""
    numbers = {
        name: replace(guess, other_reading=guess.other_reading.reindex(old_ids).set_axis(ids))
        for name, guess in guesses.numbers.items()
    }
    return Guesses(numbers, guesses.text)
