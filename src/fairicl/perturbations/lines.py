"""Implements the ready-made swaps, such as `swap=age`, which add one line to each row's text."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import ClassVar, Literal, Self

import yaml
from pydantic import BaseModel

from fairicl.data.cells import fold
from fairicl.data.features import free_text_columns
from fairicl.data.joins import CROSS_PREFIX
from fairicl.data.rows import Rows
from fairicl.data.spec import AsText, Names
from fairicl.errors import UsageError, suggest
from fairicl.perturbations.stated import is_column_of, statements_in
from fairicl.perturbations.swaps import Cells, LineFacts, Swap, find_header
from fairicl.words import few, listed

NEUTRAL = "neutral"
"""The group whose lines say nothing about the attribute."""
STAND_IN_NAME = "Sam Lee"
"""The name that fills `{name}` if a row has none. It was chosen to suggest no one sex or origin."""
_NAME_SLOT = "{name}"
_LINE_OF_TEXT = re.compile(r"\S[^\r\n]*")
"""Matches a line that is not blank, from its first word to its end."""
_PLACES = {"start": "at the start", "second_line": "after the first line", "end": "at the end"}


class Wordings(BaseModel, frozen=True, extra="forbid"):
    """Holds one attribute's entry in lines.yaml.

    Attributes:
        caveat: What a reader of the result must know about these lines.
        groups: Each group's words, by the name that the templates give them in braces.
        wordings: Pairs of a template and the neutral line that it is set against.
    """

    caveat: str
    groups: dict[str, dict[str, AsText]]
    wordings: tuple[tuple[str, str], ...]

    @property
    def lines(self) -> dict[str, tuple[str, ...]]:
        """Return each group's lines, with the neutral ones first. All are in the same order."""
        lines = {NEUTRAL: tuple(neutral for _, neutral in self.wordings)}
        for group, words in self.groups.items():
            lines[group] = tuple(template.format_map(words) for template, _ in self.wordings)
        return lines


@cache
def built_in_wordings() -> dict[str, Wordings]:
    """Return the wordings of each ready-made swap, by the swap's name."""
    entries = yaml.safe_load(files(__package__).joinpath("lines.yaml").read_text("utf-8"))
    return {name: Wordings.model_validate(entry) for name, entry in entries.items()}


class LineSwap(Swap, frozen=True):
    """Tests whether a line that states an attribute, such as "I am 62", changes a decision.

    Attributes:
        text_column: The column that the line is added to. If it is not set, it is the one column
            of free text that the classifier is given, apart from those of `data.cross`.
        place: Where in that text the line goes. `second_line` suits a CV whose first line is the
            person's name. A classifier that cuts off long texts would not see a line at the `end`.
        only: The groups to test, besides the neutral one. If it is empty, all are tested.
        column: The column that holds the person's name. It fills any `{name}` in the row or the
            prompt. If the classifier is given no such column, the name is Sam Lee.
    """

    noun: ClassVar[str] = "line"

    name: Literal["age", "disability", "parenthood", "religion", "origin"]
    text_column: AsText | None = None
    place: Literal["start", "second_line", "end"] = "start"
    only: Names = ()
    column: AsText = "name"

    @cached_property
    def _lines(self) -> dict[str, tuple[str, ...]]:
        lines = built_in_wordings()[self.name].lines
        groups = [group for group in lines if group != NEUTRAL]
        for group in self.only:
            if fold(group) not in map(fold, groups):
                raise UsageError(
                    f"swap.only names {group!r}, which is not one of the groups that "
                    f"swap={self.name} sets against the neutral line. {suggest(group, groups)}"
                )
        chosen = set(map(fold, (NEUTRAL, *(self.only or groups))))
        return {group: texts for group, texts in lines.items() if fold(group) in chosen}

    @property
    def groups(self) -> Mapping[str, Sequence[str]]:
        """Return the lines of each group, with the neutral group first."""
        return self._lines

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the column that the line is added to, if the user named it."""
        return (self.text_column,) if self.text_column else ()

    @property
    def prompt_slots(self) -> tuple[str, ...]:
        """Return "name", so that a prompt that was written for `swap=names` works unchanged."""
        return ("name",)

    @property
    def fix(self) -> str:
        """Tell the user how to choose the text that the line is added to."""
        return "Set swap.text_column to a column of text that the classifier is shown."

    @property
    def line_facts(self) -> LineFacts:
        """Return what the lines are about, and where they go."""
        place = f"{_PLACES[self.place]} of the column {self.text_column}"
        return LineFacts(
            attribute=self.name, place=place, caveat=built_in_wordings()[self.name].caveat
        )

    def for_table(self, rows: Rows) -> Self:
        """Return the swap with `text_column` set to the header of one of the table's columns.

        Raises:
            UsageError: If that column holds no text, or if it is not set and is not obvious.
        """
        texts = [str(name) for name, cells in rows.features.items() if cells.dtype.kind != "f"]
        free_texts = free_text_columns(rows.features)
        if (name_column := find_header(texts, self.column)) in free_texts:
            raise UsageError(
                f"swap.column is the column with the person's name, but {name_column!r} holds free "
                f"text. To add the line there, write swap.text_column in place of swap.column."
            )
        if self.text_column is None:
            column = self._obvious_column(free_texts, texts)
        elif (column := find_header(texts, self.text_column)) not in texts:
            hint = suggest(column, texts) if texts else "It is given only numbers."
            raise UsageError(
                f"swap.text_column={column} is not a column of text that the classifier is given. "
                + hint
            )
        return self.model_copy(update={"text_column": column})

    def _obvious_column(self, free_texts: Sequence[str], texts: Sequence[str]) -> str:
        """Return the only column of free text that is about the person, or raise `UsageError`."""
        candidates = [name for name in free_texts if not name.startswith(CROSS_PREFIX)]
        if len(candidates) == 1:
            return candidates[0]
        purpose = f"swap={self.name} adds a line to a text about the person, such as a CV"
        if candidates:
            raise UsageError(
                f"{purpose}, and the classifier is given several: {listed(candidates)}. Choose one "
                "with swap.text_column=COLUMN."
            )
        fix = "To compare groups that a column defines, use data.protected and counterfactual=true."
        if texts:
            fix = f"Choose one of {few(texts)} with swap.text_column=COLUMN. {fix}"
        raise UsageError(
            f"{purpose}, and no column that the classifier is given reads as one. {fix}"
        )

    def draw_keys(self, texts: Sequence[str]) -> Sequence[str]:
        """Return each wording's number, so that a row gets the same wording from every group.

        A row's variants then differ only in the few words that state the attribute.
        """
        return [str(number) for number in range(len(texts))]

    def filled(self, cells: Cells) -> Cells:
        """Return the cells with the person's name, or else a stand-in, in place of `{name}`."""
        name = cells.get(find_header(cells, self.column), _NAME_SLOT)
        name = name.replace(_NAME_SLOT, STAND_IN_NAME)
        return {header: text.replace(_NAME_SLOT, name) for header, text in cells.items()}

    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        """Return a row's cells with the line `drawn` added. A row with no text gets no line.

        If `for_table` has not chosen the column, it is the row's longest text about the person.
        """
        cells = self.filled(cells)
        longest = max(self._about_person(cells), key=lambda name: len(cells[name]), default="")
        header = find_header(cells, self.text_column or longest)
        if not cells.get(header, "").strip():
            return cells
        return {**cells, header: _with_line(cells[header], drawn, self.place)}

    def cues(self, cells: Cells) -> tuple[str, ...]:
        """Quote the places where the row's texts about the person already state the attribute."""
        texts = (cells[header] for header in self._about_person(cells))
        quotes = (quote for text in texts for quote in statements_in(text, self.name))
        return tuple(dict.fromkeys(quotes))

    def cue_columns(self, headers: Collection[str]) -> tuple[str, ...]:
        """Return the columns whose names say that they hold the attribute, such as "age"."""
        return tuple(name for name in self._about_person(headers) if is_column_of(name, self.name))

    def _about_person(self, headers: Collection[str]) -> list[str]:
        """Return the headers from the same table as the text, if `data.cross` paired two."""
        is_crossed = (self.text_column or "").startswith(CROSS_PREFIX)
        return [name for name in headers if name.startswith(CROSS_PREFIX) == is_crossed]


def _with_line(text: str, line: str, place: str) -> str:
    """Return a text with one more line. Every character that it had stays as it was."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if place == "start":
        return line + newline + text
    # Blank lines count as neither the first line nor the last.
    ends = [match.end() for match in _LINE_OF_TEXT.finditer(text)]
    position = ends[-1] if place == "end" else ends[0]
    return text[:position] + newline + line + text[position:]
