"""Finds the row of a metadata table that describes each document.

A row names its document in the column `file`, as the folder spells it or a little otherwise: in
another case or Unicode form, with backslashes, without the extension or the subfolder, or with the
path that leads to the folder. A name that could mean two files is refused, and never guessed.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

_Parts = tuple[str, ...]


def match_rows(
    paths: Sequence[str], cells: Sequence[str], table: str
) -> tuple[NDArray[np.intp], list[Notice]]:
    """Return the position of each document's row, or -1, and warnings of what was not matched.

    Args:
        paths: Each document's path, which starts with the name of the folder that was read.
        cells: The `file` cell of each row of the metadata.
        table: The metadata's path, for messages.

    Raises:
        UsageError: If a row could mean two files, two rows mean one, or no row means any.
    """
    finder, files = _Finder(paths), [path.partition("/")[2] for path in paths]
    rows = np.full(len(paths), -1, dtype=np.intp)
    unmatched = []
    for row, cell in enumerate(cells):
        found = finder.find(cell)
        if len(found) > 1:
            choices = few((repr(paths[document]) for document in found), 3)
            raise UsageError(
                f"{table}: the file {cell!r} could be any of {choices}. Write it as one of those."
            )
        if not found:
            unmatched.append(cell)
        elif rows[found[0]] >= 0:
            raise UsageError(
                f"{table}: rows {rows[found[0]] + 1:,} and {row + 1:,} are both about "
                f"{files[found[0]]!r}. Keep one row for each file."
            )
        else:
            rows[found[0]] = row
    if len(unmatched) == len(cells):
        raise UsageError(
            f"{table}: no row names a file of the folder. The column 'file' holds "
            f"{few(map(repr, cells), 3)}, and the folder holds {few(map(repr, files), 3)}. Write "
            "each file's path within the folder."
        )
    return rows, list(_warnings([files[at] for at in np.flatnonzero(rows < 0)], unmatched))


class _Finder:
    """Looks up the documents that a cell may name, by their positions."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._whole: dict[_Parts, list[int]] = defaultdict(list)
        self._endings: dict[_Parts, list[int]] = defaultdict(list)
        for document, path in enumerate(paths):
            self._exact[path.partition("/")[2]].append(document)
            *folders, name = _parts(path)
            for parts in ((*folders, name), (*folders, PurePosixPath(name).stem)):
                self._whole[parts].append(document)
                for start in range(len(parts)):
                    self._endings[parts[start:]].append(document)
        self._roots = sorted({parts[0] for parts in self._whole})

    def find(self, cell: str) -> list[int]:
        """Return the documents that fit the cell by the strictest rule that any document fits."""
        parts = _parts(cell)
        within_folder = [at for root in self._roots for at in self._whole.get((root, *parts), ())]
        # A path such as C:\Users\me\cvs\a.pdf is matched from the folder's own name onward.
        from_outside = (self._whole.get(parts[start:]) for start in range(len(parts)))
        return (
            self._exact.get(cell)
            or within_folder
            or self._endings.get(parts)
            or next(filter(None, from_outside), [])
        )


def _parts(path: str) -> _Parts:
    """Split a path at its slashes and backslashes, ignoring its case, spacing and Unicode form."""
    folded = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/")
    parts = (" ".join(part.split()) for part in folded.split("/"))
    return tuple(part for part in parts if part not in ("", "."))


def _warnings(files_without_row: list[str], cells_without_file: list[str]) -> Iterator[Notice]:
    """Warn of the files that no row describes, and of the rows that describe no file."""
    if files_without_row:
        yield Notice(
            "files_without_metadata",
            f"The metadata has no row for {counted(len(files_without_row), 'file')}, whose other "
            "columns are left empty.",
            private=f"See {few(map(repr, files_without_row))}.",
            fix="Add the rows, or move the files out of the folder.",
        )
    if cells_without_file:
        yield Notice(
            "metadata_without_files",
            f"The folder has no file for {counted(len(cells_without_file))} of the metadata. The "
            "results say nothing of them.",
            private=f"See {few(map(repr, cells_without_file))}.",
        )
