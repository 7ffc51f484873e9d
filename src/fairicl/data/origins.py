"""Traces each row of a table back to its document, and to the row that `data.cross` paired."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.codebook import RecodedTable
from fairicl.data.documents.folder import FILE, TEXT
from fairicl.data.documents.guards import document_people, unread_blockers
from fairicl.data.frames import InputTable
from fairicl.data.joins import CROSS_PREFIX
from fairicl.errors import UsageError
from fairicl.notices import Notice


@dataclass(frozen=True)
class Origins:
    """Answers questions about the rows that remain in `table`, which was made from `source`.

    Every column is given under its name after `data.rename`.
    """

    source: InputTable
    table: RecodedTable

    @property
    def file(self) -> str | None:
        """Return the column of the documents' file names, if the rows are documents."""
        return self._renamed(FILE) if self.source.documents else None

    @property
    def text(self) -> str | None:
        """Return the column of the documents' texts, if the rows are documents."""
        return self._renamed(TEXT) if self.source.documents else None

    @property
    def cross_file(self) -> str | None:
        """Return the column of the file names of `data.cross`, if that is a folder."""
        return self._renamed(CROSS_PREFIX + FILE) if self.source.cross_is_folder else None

    @property
    def cross_columns(self) -> tuple[str, ...]:
        """Return the columns that come from `data.cross`."""
        return tuple(map(self._renamed, self.source.cross_columns))

    @property
    def not_strata(self) -> list[str]:
        """Return the documents' own columns, which are no use as strata. `cross_file` is of use."""
        cross_text = self._renamed(CROSS_PREFIX + TEXT) if self.cross_file else None
        return [name for name in (self.file, self.text, cross_text) if name]

    def unread(self) -> NDArray[np.bool_]:
        """Return a mask of the rows whose document could not be read."""
        if not self.source.documents:
            return np.zeros(len(self.table.frame), dtype=bool)
        has_fault = np.array([document.fault is not None for document in self.source.documents])
        return np.asarray(has_fault[self._ids_before_pairing()])

    def blockers(
        self,
        unread: NDArray[np.bool_],
        read: NDArray[np.bool_],
        group: NDArray[np.object_],
        weight_column: str | None,
    ) -> list[Notice]:
        """Return a blocker if many documents, or many of one group, could not be read.

        Args:
            unread: A mask of the rows that would be tested, had their documents been readable.
            read: A mask of the other rows that can be tested.
            group: Each row's group, or None.
            weight_column: The column of sampling weights, if there is one.
        """
        if not unread.any():
            return []
        if not read.any():
            raise UsageError(f"No row is left. {' '.join(map(str, self.source.warnings))}")
        files, weight = (unread | read) & self.unpaired(), None
        if weight_column:
            numbers = pd.to_numeric(self.table.frame[weight_column][files], errors="coerce")
            weight = numbers.fillna(0).to_numpy(dtype=np.float64)
        return unread_blockers(unread[files], group[files], weight)

    def unpaired(self) -> NDArray[np.bool_]:
        """Return a mask of each row's first pair. Without `data.cross`, that is every row."""
        return ~pd.Index(self._ids_before_pairing()).duplicated()

    def spread(self, values: NDArray[np.object_]) -> NDArray[np.object_]:
        """Turn a value for each row of `unpaired` into a value for each of its pairs."""
        return values.take(np.cumsum(self.unpaired()) - 1)

    def people(self) -> tuple[NDArray[np.object_] | None, list[Notice]]:
        """Return each row's person where no column of ids is named, or None for a plain table.

        A person is a document, or else a row from before pairing.
        """
        source, ids = self.source, self._ids_before_pairing()
        if not source.documents:
            is_paired = bool(source.cross_columns)
            return np.array([f"row {row}" for row in ids], dtype=object) if is_paired else None, []
        # A test folder may use the names of the main one for other people.
        names = [document.file for document in source.documents]
        if source.first_test_id is not None:
            first = source.first_test_id // source.cross_size
            names[first:] = [f"(test) {name}" for name in names[first:]]
        people, notes = document_people(source.documents, names)
        return people[ids], notes

    def _ids_before_pairing(self) -> NDArray[np.int64]:
        return self.table.frame.index.to_numpy(dtype=np.int64) // self.source.cross_size

    def _renamed(self, name: str) -> str:
        return next(new for new, old in self.table.sources.items() if old == name)
