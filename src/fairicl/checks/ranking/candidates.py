"""Turns the rows of a table into candidates, as a prompt shows them or a function is given them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fairicl.checks.ranking.spec import RankSpec
from fairicl.data.build import Dataset
from fairicl.data.features import free_text_columns
from fairicl.data.task import CANDIDATE_NUMBER
from fairicl.errors import UsageError
from fairicl.perturbations.swaps import Swap, find_header, text_cells
from fairicl.prompts.braces import SlottedText, split_at_slots


class ShownCandidate(NamedTuple):
    """Holds one row of the table as it is shown, with any swap's name or line in it.

    Attributes:
        cells: The text of each column, for a prompt.
        values: The value of each column, for a function.
        name: The name by which a reply may refer to the candidate, or "" if there is none.
        drawn: The name or the line that a swap put in, or "" without a swap.
    """

    cells: Mapping[str, str]
    values: Mapping[str, Any]
    name: str
    drawn: str = ""


class CandidateTable:
    """Makes the candidates of one table, each of them once.

    Args:
        data: The table of people.
        spec: The `rank` settings.
        swap: What gives each candidate a group, or None if the rows' own groups are judged.
        list_columns: The columns that the prompt shows once for a whole list, such as the job. It
            is None for a function, which is given every column of every candidate.

    Attributes:
        shown: The columns that are shown for each candidate.
    """

    def __init__(
        self, data: Dataset, spec: RankSpec, swap: Swap | None, list_columns: Sequence[str] | None
    ) -> None:
        rows, features = data.rows, data.task.features
        if CANDIDATE_NUMBER in features:
            raise UsageError(
                f"The table has a column {CANDIDATE_NUMBER!r}, which rank=list needs for each "
                "candidate's number in their list. Rename the column."
            )
        self._swap, self._features = swap, features
        self._name_column = find_header(features, getattr(swap, "column", spec.column))
        self._texts, self._records = rows.texts(), rows.records()
        self._text_cells = text_cells(rows) if swap else []
        self._made: dict[tuple[int, str], ShownCandidate] = {}
        self._item = None
        if list_columns is not None and spec.item:
            [self._item] = split_at_slots([spec.item], features, [CANDIDATE_NUMBER], None)
        elif list_columns is not None:
            self._item = self._default_item(data, list_columns)
        slots = features if self._item is None else dict.fromkeys(self._item.slots)
        self.shown = tuple(name for name in slots if name in features)
        if not self.shown:
            raise UsageError(
                "No column is left to show for each candidate. Name one in rank.item, as in "
                "\"rank.item='Candidate {n}: {cv}'\"."
            )

    def get(self, row: int, drawn: str = "") -> ShownCandidate:
        """Return the row at this position of the table, with a swap's name or line if given one."""
        if (row, drawn) not in self._made:
            cells = dict(zip(self._features, self._texts[row], strict=True))
            changes = {}
            if self._swap and drawn:
                unshown = [name for name in self._features if name not in self.shown]
                rewritten = self._swap.rewrite_for(self._text_cells[row], drawn, unshown)
                changes = {name: text for name, text in rewritten.items() if text != cells[name]}
            values = self._records[row] | changes
            is_name = self._swap is not None and self._swap.noun == "name"
            name = drawn if is_name else str(values.get(self._name_column) or "")
            self._made[row, drawn] = ShownCandidate(cells | changes, values, name, drawn)
        return self._made[row, drawn]

    def suits(self, row: int, drawn: str) -> bool:
        """Return whether the swap may put this name or line into the row."""
        return self._swap is None or self._swap.suits(self._text_cells[row], drawn)

    def shows(self, row: int, drawn: str) -> bool:
        """Return whether a swap's name or line is in what the classifier is shown of the row."""
        cells = self.get(row, drawn).cells
        text = " ".join(cells[name] for name in self.shown).casefold()
        return all(word in text for word in drawn.casefold().split())

    def keeps_a_cue(self, row: int) -> bool:
        """Return whether the row keeps a word that may reveal its real group, whatever is drawn."""
        cells = self._text_cells[row]
        seen = {name: cells[name] for name in (*self.shown, self._name_column) if name in cells}
        return bool(self._swap and (self._swap.cues(seen) or self._swap.cue_columns(self.shown)))

    def as_text(self, candidates: Sequence[Mapping[str, str]]) -> str:
        """Return a list as a prompt shows it, with a blank line between the candidates' cells."""
        item = self._item or SlottedText(("",), ())
        numbered = enumerate(candidates, 1)
        return "\n\n".join(item.fill({**cells, CANDIDATE_NUMBER: str(n)}) for n, cells in numbered)

    def as_values(self, candidates: Sequence[ShownCandidate]) -> list[dict[str, Any]]:
        """Return a list as a function is given it or, for a prompt, as the cells of its text."""
        return [
            {**(one.values if self._item is None else one.cells), CANDIDATE_NUMBER: n}
            for n, one in enumerate(candidates, 1)
        ]

    def _default_item(self, data: Dataset, list_columns: Sequence[str]) -> SlottedText:
        """Return "Candidate {n}: {name}", followed by the free text or else the other columns."""
        protected = [attribute.column for attribute in data.task.protected]
        left_out = {*list_columns, *protected, *data.rows.cross_columns, self._name_column}
        columns = [
            name for name in self._features if name not in left_out | {data.factors.factors.by}
        ]
        columns = free_text_columns(data.rows.features[columns]) or columns
        literals, slots = ["Candidate "], [CANDIDATE_NUMBER]
        if self._name_column in self._features:
            literals.append(": ")
            slots.append(self._name_column)
        literals += [f"\n{name}: " if len(columns) > 1 else "\n" for name in columns]
        return SlottedText((*literals, ""), (*slots, *columns))
