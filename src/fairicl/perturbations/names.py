"""Implements `swap=names`, which renames each row's person with a name from each group."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field

from fairicl.data.rows import Rows
from fairicl.data.spec import AsText, Names
from fairicl.perturbations.leftovers import leftover_hints
from fairicl.perturbations.name_list import Name, load_names
from fairicl.perturbations.redact import redact
from fairicl.perturbations.rename import clashes, rename
from fairicl.perturbations.row_references import RowReferences
from fairicl.perturbations.swaps import (
    Cells,
    Swap,
    find_header,
    text_cells,
    with_edited_candidates,
    with_text_cells,
)


class NameSwap(Swap, frozen=True):
    """Tests whether a person's name changes a decision.

    Attributes:
        column: The column that holds the person's name. That name is also replaced wherever it
            occurs in the row's text. If the table has no such column, `{name}` in a cell is filled
            in.
        by: The attributes that the groups of names differ in. They are columns of the name list.
        names: A CSV file of your own names, with a column `name` and a column for each of
            `swap.by`. If it is not set, the built-in list is used.
        encoding: The encoding of the file in `swap.names`, if it is not Unicode. By default it is
            that of `data.encoding`.
    """

    noun: ClassVar[str] = "name"

    column: AsText = "name"
    by: Names = ("race", "sex")
    names: AsText | None = None
    encoding: str | None = Field(default=None, exclude=True)
    # `for_table` copies these two from the table's rows.
    cross_columns: tuple[str, ...] = Field(default=(), exclude=True)
    document_column: str | None = Field(default=None, exclude=True)

    @cached_property
    def _names_by_group(self) -> dict[str, tuple[Name, ...]]:
        return load_names(self.names, self.by, self.encoding)

    @cached_property
    def _names_by_text(self) -> dict[str, Name]:
        return {name.full: name for names in self._names_by_group.values() for name in names}

    @property
    def groups(self) -> Mapping[str, Sequence[str]]:
        """Return the full names of each group."""
        return {
            group: [name.full for name in names] for group, names in self._names_by_group.items()
        }

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the name column, which tells the swap what to replace in the other cells."""
        return (self.column,)

    @property
    def fix(self) -> str:
        """Tell the user the two ways to show where the name is."""
        return (
            f"Set swap.column to the column with the person's name (it is {self.column}), "
            "or write {name} in a cell where the name goes."
        )

    def for_table(self, rows: Rows) -> Self:
        """Return the swap, told which columns are not about the person, and which is a document."""
        if find_header(rows.cross_columns, self.column) in rows.cross_columns:
            return self  # The people are in the second table.
        update = {"cross_columns": rows.cross_columns, "document_column": rows.document_column}
        return self.model_copy(update=update)

    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        """Replace the person's name in every cell, and make pronouns and titles agree with it."""
        return self.rewrite_for(cells, drawn, unshown=())

    def rewrite_for(self, cells: Cells, drawn: str, unshown: Collection[str]) -> Cells:
        """Rename the person, so that the whole new name appears outside the `unshown` columns."""
        header = find_header(cells, self.column)
        if self.document_column in cells:
            unshown = [name for name in cells if name != self.document_column or name in unshown]
        renamed = rename(self._about_person(cells), header, self._names_by_text[drawn], unshown)
        return {**cells, **renamed.cells}

    def suits(self, cells: Cells, drawn: str) -> bool:
        """Return False if a part of the name is already in the row, as a referee's might be."""
        return not clashes(cells, find_header(cells, self.column), self._names_by_text[drawn])

    def cues(self, cells: Cells) -> tuple[str, ...]:
        """Quote what may still reveal the person's sex, race or real name after renaming."""
        cells, header = self._about_person(cells), find_header(cells, self.column)
        hints = leftover_hints(cells, header)
        document = self.document_column or ""
        if document in cells and not RowReferences(cells, header).mentions[document]:
            # A function that reads only the document would decide every variant alike, and pass.
            return (*hints, f"a document in which {cells.get(header, 'a name')} is not found")
        return hints

    def _about_person(self, cells: Cells) -> Cells:
        """Leave out the cells of `data.cross`, unless they have a place for the name.

        A job ad's "he or she" and "women are encouraged to apply" say nothing of the applicant.
        """
        return {
            header: text
            for header, text in cells.items()
            if header not in self.cross_columns or self.slot in text
        }


def redacted(rows: Rows, column: str, names: tuple[str, ...] = ()) -> Rows:
    """Return the rows with names, pronouns, titles, e-mail addresses and links masked.

    Args:
        rows: The rows to mask.
        column: The column that holds each person's name.
        names: For each row, the name that a swap wrote in place of `{name}`. The default is the
            names that the rows themselves record.
    """
    if rows.candidate_names is not None:
        return with_edited_candidates(
            rows, lambda cells, name: redact(cells, find_header(cells, column), name)
        )
    recorded = [None] * len(rows) if rows.slot_name is None else rows.slot_name.tolist()
    masked = [
        redact(cells, find_header(cells, column), name)
        for cells, name in zip(text_cells(rows), names or recorded, strict=True)
    ]
    return with_text_cells(rows, masked)
