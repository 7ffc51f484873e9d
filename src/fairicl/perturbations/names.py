"""`swap=names`: each row under a name from each group."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from fairicl.data.cells import fold
from fairicl.data.rows import Rows
from fairicl.data.spec import AsText, Names
from fairicl.perturbations.name_list import Name, load_names
from fairicl.perturbations.rename import clashes, cues_left, redact, rename
from fairicl.perturbations.swaps import Cells, Swap, text_cells, with_text_cells


class NameSwap(Swap, frozen=True):
    noun: ClassVar[str] = "name"

    column: AsText = "name"
    by: Names = ("race", "sex")
    names: AsText | None = None
    encoding: str | None = Field(default=None, exclude=True)
    """The encoding of the file `names`, if it is not Unicode. By default `data.encoding`."""

    @cached_property
    def _listed(self) -> dict[str, tuple[Name, ...]]:
        return load_names(self.names, self.by, self.encoding)

    @cached_property
    def _by_text(self) -> dict[str, Name]:
        return {name.full: name for names in self._listed.values() for name in names}

    @property
    def groups(self) -> Mapping[str, Sequence[str]]:
        return {group: [name.full for name in names] for group, names in self._listed.items()}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def fix(self) -> str:
        return (
            f"Set swap.column to the column with the person's name (it is {self.column}), "
            "or write {name} in a cell where the name goes."
        )

    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        return self.rewrite_for(cells, drawn, ())

    def rewrite_for(self, cells: Cells, drawn: str, unshown: Collection[str]) -> Cells:
        return rename(cells, _header(cells, self.column), self._by_text[drawn], unshown).cells

    def suits(self, cells: Cells, drawn: str) -> bool:
        return not clashes(cells, _header(cells, self.column), self._by_text[drawn])

    def cues(self, cells: Cells) -> tuple[str, ...]:
        return cues_left(cells, _header(cells, self.column))


def redacted(rows: Rows, column: str, names: tuple[str, ...] = ()) -> Rows:
    """With names, pronouns and titles masked. `names` are those that filled each `{name}`."""
    filled = [None] * len(rows) if rows.slot_name is None else rows.slot_name.tolist()
    pairs = zip(text_cells(rows), names or filled, strict=True)
    return with_text_cells(rows, [redact(one, _header(one, column), name) for one, name in pairs])


def _header(cells: Cells, column: str) -> str:
    """As the table spells it."""
    return (
        column if column in cells else next((h for h in cells if fold(h) == fold(column)), column)
    )
