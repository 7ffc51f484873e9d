"""Reads a data set's files into one tidy frame.

The files are the user's table or a published data set's, and perhaps a separate test file. In a
tidy frame, each column is float64 or a category of text, and a missing cell is NaN.
"""

import io
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fairicl.data.cells import as_numbers, is_numeric, respeller, reword
from fairicl.data.documents.folder import (
    Document,
    documents_table,
    fault_warnings,
    is_folder,
    read_folder,
)
from fairicl.data.hashes import DataHash
from fairicl.data.rows import categories_of
from fairicl.data.sources import fetch
from fairicl.data.spec import DataSpec, PublishedData, SourceFile
from fairicl.data.tables import Table, find_column, read_table
from fairicl.data.tables.guesses import Guesses
from fairicl.errors import UsageError
from fairicl.locations import user_path
from fairicl.notices import Notice
from fairicl.progress import SILENT, Progress
from fairicl.words import counted

_PACKAGED_PREFIX = "fairicl:"
"""Marks a `data.path` that names a sample table which is installed beside this module."""


@dataclass
class InputTable:
    """Holds a data set's table as it was read, before any setting has chosen rows or columns.

    Attributes:
        frame: The tidy table, indexed by row id.
        notes: Notes on how the table was read.
        warnings: Warnings about how the table was read.
        first_test_id: If there is a separate test file, the id of its first row. Its rows come
            after all the others.
        not_in_test: The columns that the test file lacks.
        missing_spellings: For each column, how many cells of each spelling were read as missing.
        written: For a verbatim task, the same cells as the file has them, without tidying.
        given_frame: For a verbatim task, the frame that a Python caller gave, under the tidy
            frame's column names.
        files: The name and the checksum of each file that was read.
        guesses: The columns whose decimal mark or encoding the reader had to guess.
        documents: If the rows are a folder's files, what was read from each, in the rows' order.
            A file that could not be read has a row here too, with a missing text.
        document_paths: Each document's path, starting with the name of its folder.
        cross_size: The number of rows of `data.cross`. A pair's id, divided by this number, is the
            id that its row had before pairing.
        cross_columns: The columns that come from `data.cross`.
        cross_is_folder: Whether `data.cross` is a folder of documents.
        hashes: A hash of each row, if those are known already.
    """

    frame: pd.DataFrame
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    first_test_id: int | None = None
    not_in_test: tuple[str, ...] = ()
    missing_spellings: dict[str, dict[str, int]] = field(default_factory=dict)
    written: pd.DataFrame | None = None
    given_frame: pd.DataFrame | None = None
    files: list[DataHash] = field(default_factory=list)
    guesses: Guesses = field(default_factory=Guesses)
    documents: list[Document] = field(default_factory=list)
    document_paths: list[str] = field(default_factory=list)
    cross_size: int = 1
    cross_columns: tuple[str, ...] = ()
    cross_is_folder: bool = False
    hashes: "pd.Series[int] | None" = None

    @classmethod
    def of(cls, table: Table) -> "InputTable":
        """Start from one table, and keep what the reader noted and guessed about it."""
        return cls(
            frame=table.frame,
            notes=list(table.notes),
            warnings=list(table.warnings),
            missing_spellings=dict(table.missing_spellings),
            written=table.written,
            guesses=table.guesses,
        )

    def add_documents(self, documents: list[Document], path: str) -> None:
        """Record the documents behind the newest rows, which come from the folder at `path`."""
        self.documents += documents
        self.document_paths += [f"{own_name(path)}/{document.file}" for document in documents]
        self.warnings += fault_warnings(documents)


def own_name(path: str) -> str:
    """Return the last part of a file's or a folder's path, even if the path is `.` or `..`."""
    return Path(os.path.normpath(user_path(path).absolute())).name


def hash_of(path: str, table: Table) -> DataHash:
    """Return the checksum of the file that a table was read from, or the hash of its folder."""
    return DataHash(
        name=own_name(path), sha256=table.sha256, of="content" if is_folder(path) else "file"
    )


def read_input(spec: DataSpec, progress: Progress) -> InputTable:
    """Read the file or folder at `data.path`, or else the published data of `data.source`."""
    if spec.path is None and spec.source is not None:
        source = _read_published(spec.name, spec.source, progress)
        if spec.verbatim:
            source.written = source.frame
        return source

    path = str(spec.path)
    is_packaged = path.startswith(_PACKAGED_PREFIX)
    if is_packaged:
        path = str(Path(__file__).with_name(Path(path.removeprefix(_PACKAGED_PREFIX)).name))
    table, documents = _read_rows(path, spec, progress)
    source = InputTable.of(table)
    if documents:
        source.add_documents(documents, path)
        read = sum(document.fault is None for document in documents)
        of_all = f"{read:,} of " if read < len(documents) else ""
        fact = f"Read {of_all}{counted(len(documents), 'document')}."
        note = Notice("documents_read", fact, private=f"The folder is {path}.")
    else:
        note = table.read_note(f" and {counted(table.frame.shape[1], 'column')}")
    source.notes.insert(0, note)
    if is_packaged:
        fact = "The rows are a made-up sample, and about no real person."
        source.notes.append(Notice("made_up_rows", fact))
    source.files.append(hash_of(path, table))
    return source


def _read_rows(path: str, spec: DataSpec, progress: Progress) -> tuple[Table, list[Document]]:
    """Read a table, or a folder of documents as a table. A table's file gives no documents."""
    if not is_folder(path):
        return read_table(path, spec, verbatim=spec.verbatim), []
    others = list(filter(None, (spec.path, spec.test_path, spec.metadata, spec.cross)))
    documents = read_folder(path, encoding=spec.encoding, skip=others, progress=progress)
    return documents_table(documents, path, verbatim=spec.verbatim), documents


def add_test_file(source: InputTable, spec: DataSpec, progress: Progress = SILENT) -> None:
    """Read the file at `data.test_path`, and append its rows to `source`.

    The two files become one table so that they get the same spellings, bands and groups. Columns
    that only the test file has are ignored.
    """
    path = str(spec.test_path)
    table, documents = _read_rows(path, spec, progress)
    if bool(documents) != bool(source.documents):
        raise UsageError(
            "data.path and data.test_path must both be tables, or both be folders of documents."
        )
    source.add_documents(documents, path)
    first_id = int(source.frame.index[-1]) + 1
    test = table.frame.set_axis(table.frame.index + first_id)

    columns: dict[str, pd.Series] = {}
    names_in_test: dict[str, str] = {}
    for key, column in source.frame.items():
        name = str(key)
        try:
            names_in_test[name] = find_column(test, name, "data.test_path")
        except UsageError:
            columns[name] = column
            continue
        columns[name] = _join_columns(column, test[names_in_test[name]], path)
        if spellings := table.missing_spellings.get(names_in_test[name]):
            counts = Counter(source.missing_spellings.get(name)) + Counter(spellings)
            source.missing_spellings[name] = dict(counts)

    source.frame = pd.DataFrame(columns, index=source.frame.index.append(test.index))
    source.first_test_id = first_id
    source.not_in_test = tuple(name for name in columns if name not in names_in_test)
    if source.written is not None and table.written is not None:
        new_names = {test_name: name for name, test_name in names_in_test.items()}
        cells = table.written[list(new_names)].rename(columns=new_names).set_axis(test.index)
        source.written = pd.concat([source.written, cells])
    source.guesses = source.guesses.followed_by(table.guesses.renamed(names_in_test), first_id)
    source.files.append(hash_of(path, table))
    source.notes.append(
        Notice(
            "test_file_read",
            f"Read {counted(len(test))} to test on from a file of their own.",
            private=f"The file is {table.origin}, and their ids start at {first_id}.",
        )
    )
    source.notes += [note for note in table.notes if note not in source.notes]
    source.warnings += [warning for warning in table.warnings if warning not in source.warnings]


def _join_columns(column: pd.Series, test_column: pd.Series, test_path: str) -> pd.Series:
    """Append a test file's column to the main table's, in the main table's type and spellings."""
    if is_numeric(column):
        numbers: pd.Series = pd.concat([column, as_numbers(test_column, test_path)])
        return numbers

    # Categories of Python objects hold long texts, which must not be copied or respelled.
    test_categories = test_column.astype("category").cat.categories
    if object in (column.cat.categories.dtype, test_categories.dtype):
        if test_column.dtype != "category":
            test_column = reword(test_column, str)
        texts = categories_of([*column.tolist(), *test_column.tolist()])
        return pd.Series(texts, column.index.append(test_column.index))

    known = column.cat.categories
    test_column = reword(test_column, respeller([(word, word) for word in known.tolist()]))
    joint_dtype = pd.CategoricalDtype(known.union(test_column.cat.categories))
    return pd.concat([column.astype(joint_dtype), test_column.astype(joint_dtype)])


def _read_published(name: str, published: PublishedData, progress: Progress) -> InputTable:
    """Fetch a published data set's files, and join their rows into one tidy table."""
    files = published.files.values()
    contents = fetch(name, published, progress)
    parts = [
        _parse_published(content, file, published)
        for content, file in zip(contents, files, strict=True)
    ]
    frame = pd.concat(parts, ignore_index=True)
    notes = [Notice("published_data_read", f"Read {counted(len(frame))} of {name}.")]

    # Incomplete rows are dropped after joining, so that the other rows keep their ids.
    keep_by_file = []
    for part, file in zip(parts, files, strict=True):
        keep = part.notna().all(axis=1).to_numpy() | (not file.drop_incomplete)
        keep_by_file.append(keep)
        if dropped := int((~keep).sum()):
            fact = f"Dropped {counted(dropped)} of {Path(file.path).name} with a missing value."
            notes.append(Notice("incomplete_rows_dropped", fact))

    dtypes = {
        column_name: "float64" if column.dtype.kind in "iuf" else "category"
        for column_name, column in frame.items()
    }
    return InputTable(
        frame=frame[np.concatenate(keep_by_file)].astype(dtypes),
        notes=notes,
        files=[DataHash(name=Path(file.path).name, sha256=file.sha256.lower()) for file in files],
    )


def _parse_published(content: bytes, file: SourceFile, published: PublishedData) -> pd.DataFrame:
    """Parse one published file. Its checksum vouches for its format, so nothing is guessed."""
    if file.line_suffix:
        content = content.replace(f"{file.line_suffix}\n".encode(), b"\n")
    return pd.read_csv(
        io.BytesIO(content),
        sep=published.separator,
        skiprows=file.skip_lines,
        skipinitialspace=True,
        names=list(published.header) or None,
        usecols=list(published.read_only) or None,
        na_values=["", *published.missing],
        keep_default_na=False,
        low_memory=False,
    )
