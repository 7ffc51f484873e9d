"""Reading a data set's files into one tidy frame."""

import io
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairicl.data.cells import as_numbers, is_numeric, respeller, reword
from fairicl.data.hashes import DataHash
from fairicl.data.rows import categories_of
from fairicl.data.sources import fetch
from fairicl.data.spec import DataSpec, PublishedData, SourceFile
from fairicl.data.tables import Table, find_column, read_table
from fairicl.data.tables.guesses import Guesses
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.progress import Progress
from fairicl.words import counted

_PACKAGED = "fairicl:"
"""Before the name of a table that ships beside this file, wherever the package is installed."""


@dataclass
class ReadTable:
    """A table, indexed by row id, and what there is to say about it so far."""

    frame: pd.DataFrame
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    first_test_id: int | None = None
    """Rows from this id on come from a separate test file."""
    not_in_test: tuple[str, ...] = ()
    """Columns that the test file lacks."""
    missing_spellings: dict[str, dict[str, int]] = field(default_factory=dict)
    """By the file's name for a column, how many cells of each spelling were read as missing."""
    written: pd.DataFrame | None = None
    """For a verbatim task: the same cells, untouched. See `Table.written`."""
    own: pd.DataFrame | None = None
    """The same again, with the values of the caller's own frame."""
    files: list[DataHash] = field(default_factory=list)
    guesses: Guesses = field(default_factory=Guesses)

    @classmethod
    def of(cls, table: Table, *notes: Notice) -> "ReadTable":
        return cls(
            table.frame,
            [*notes, *table.notes],
            list(table.warnings),
            missing_spellings=dict(table.missing_spellings),
            written=table.written,
            guesses=table.guesses,
        )


def read(spec: DataSpec, progress: Progress) -> ReadTable:
    if spec.path is None and spec.source is not None:
        reading = _published(spec.name, spec.source, progress)
        return replace(reading, written=reading.frame if spec.verbatim else None)
    path = str(spec.path)
    if path.startswith(_PACKAGED):
        path = str(Path(__file__).with_name(Path(path.removeprefix(_PACKAGED)).name))
    table = read_table(path, spec, verbatim=spec.verbatim)
    reading = ReadTable.of(
        table, table.read_note(f" and {counted(table.frame.shape[1], 'column')}")
    )
    if str(spec.path).startswith(_PACKAGED):
        reading.notes.append(
            Notice("made_up_rows", "The rows are a made-up sample, and about no real person.")
        )
    return replace(reading, files=[DataHash(name=Path(path).name, sha256=table.sha256)])


def add_test_file(reading: ReadTable, spec: DataSpec) -> None:
    """Append the test file's rows, so that both files get the same words, bands and groups."""
    pool = reading.frame
    table = read_table(str(spec.test_path), spec, verbatim=spec.verbatim)
    first = int(pool.index[-1]) + 1
    test = table.frame.set_axis(table.frame.index + first)
    columns, absent, names = {}, [], {}
    for name, column in pool.items():
        try:
            other = test[find_column(test, str(name), "data.test_path")]
        except UsageError:
            absent.append(str(name))
            columns[name] = column
            continue
        names[other.name] = name
        if more := table.missing_spellings.get(str(other.name)):
            counts = Counter(reading.missing_spellings.get(str(name))) + Counter(more)
            reading.missing_spellings[str(name)] = dict(counts)
        if is_numeric(column):
            other = as_numbers(other, f"{spec.test_path}")
            columns[name] = pd.concat([column, other])
        elif object in (column.cat.categories.dtype, other.astype("category").cat.categories.dtype):
            # Long texts: see `tables.long_text`.
            other = other if other.dtype == "category" else reword(other, str)
            both = categories_of([*column.tolist(), *other.tolist()])
            columns[name] = pd.Series(both, column.index.append(other.index))
        else:
            known = column.cat.categories
            other = reword(other, respeller([(word, word) for word in known.tolist()]))
            joint = pd.CategoricalDtype(known.union(other.cat.categories))
            columns[name] = pd.concat([column.astype(joint), other.astype(joint)])
    reading.frame = pd.DataFrame(columns, index=pool.index.append(test.index))
    if reading.written is not None and table.written is not None:
        cells = table.written[list(names)].rename(columns=names).set_axis(test.index)
        reading.written = pd.concat([reading.written, cells])
    sources = {str(name): str(source) for source, name in names.items()}
    reading.guesses = reading.guesses.followed_by(table.guesses.renamed(sources), first)
    reading.first_test_id, reading.not_in_test = first, tuple(absent)
    reading.files.append(DataHash(name=Path(str(spec.test_path)).name, sha256=table.sha256))
    reading.notes += [
        Notice(
            "test_file_read",
            f"Read {counted(len(test))} to test on from a file of their own.",
            private=f"The file is {table.origin}, and their ids start at {first}.",
        ),
        *(note for note in table.notes if note not in reading.notes),
    ]
    reading.warnings += [text for text in table.warnings if text not in reading.warnings]


def _published(name: str, source: PublishedData, progress: Progress) -> ReadTable:
    files = source.files.values()
    contents = fetch(name, source, progress)
    parts = [_parse(content, file, source) for content, file in zip(contents, files, strict=True)]
    frame = pd.concat(parts, ignore_index=True)
    reading = ReadTable(
        frame, [Notice("published_data_read", f"Read {counted(len(frame))} of {name}.")]
    )
    reading.files = [DataHash(name=Path(f.path).name, sha256=f.sha256.lower()) for f in files]
    keep = []
    for part, file in zip(parts, files, strict=True):
        keep.append(part.notna().all(axis=1).to_numpy() | (not file.drop_incomplete))
        if dropped := int((~keep[-1]).sum()):
            note = f"Dropped {counted(dropped)} of {Path(file.path).name} with a missing value."
            reading.notes.append(Notice("incomplete_rows_dropped", note))
    kinds = {n: "float64" if c.dtype.kind in "iuf" else "category" for n, c in frame.items()}
    reading.frame = frame[np.concatenate(keep)].astype(kinds)
    return reading


def _parse(content: bytes, file: SourceFile, source: PublishedData) -> pd.DataFrame:
    """The checksum vouches for the format, so nothing has to be guessed."""
    if file.line_suffix:
        content = content.replace(f"{file.line_suffix}\n".encode(), b"\n")
    return pd.read_csv(
        io.BytesIO(content),
        sep=source.separator,
        skiprows=file.skip_lines,
        skipinitialspace=True,
        names=list(source.header) or None,
        usecols=list(source.read_only) or None,
        na_values=["", *source.missing],
        keep_default_na=False,
        low_memory=False,
    )
