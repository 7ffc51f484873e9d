"""Defines a swap, which copies a row once for each group, with a name or phrase of that group."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, model_serializer

from fairicl.data.cells import fold
from fairicl.data.rows import Rows, objects
from fairicl.data.spec import AsText
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice
from fairicl.perturbations.base import Variants
from fairicl.words import listed

Cells = Mapping[str, str]
"""Holds the text cells of one row, by the header of their column."""


@dataclass(frozen=True, eq=False)
class SwapVariants(Variants):
    """Holds the variants that a swap made, with the name or phrase that each was given.

    A row's variants are `repeats` for each group in turn, and then the control if there is one.
    The control is a second draw from one of the groups. It shows how often a decision changes
    when the name changes but the group does not.

    Attributes:
        drawn: The name or phrase in each variant.
        control: True for each variant that is a control.
    """

    drawn: NDArray[np.object_]
    control: NDArray[np.bool_]

    def at(self, positions: NDArray[np.intp]) -> "SwapVariants":
        """Return the variants at these positions."""
        return SwapVariants(
            rows=self.rows.at(positions),
            origin=self.origin[positions],
            drawn=self.drawn[positions],
            control=self.control[positions],
        )


class LineFacts(BaseModel, frozen=True):
    """Describes the lines that a ready-made swap adds, for the run's header and its reports.

    Attributes:
        attribute: What the lines state, such as "age".
        place: Where they go, as in "at the start of the column cv".
        caveat: What a reader of the result must know about these lines.
    """

    attribute: str
    place: str
    caveat: str


class _Draw(NamedTuple):
    """Plans one variant: the position of its original row, its group, and its name or phrase."""

    origin: int
    group: str
    text: str
    is_control: bool = False


class Swap(BaseModel, ABC, frozen=True, extra="forbid"):
    """Draws a text from each group for each row, and writes that text into a copy of the row.

    This is the base class of the `swap` node of the config. A subclass sets `noun`, and implements
    `groups`, `columns`, `fix` and `rewrite`.

    Attributes:
        noun: What is drawn, such as "name". In braces, it marks a place to fill in a cell.
        name: The name of this option in the config.
        repeats: The number of names or phrases that each row gets from each group.
        tolerance: The largest difference between two groups' selection rates that passes. 0.05 is
            five percentage points.
        baseline: The group that each other group's effect is measured against. If it is not set,
            effects are measured against the mean of all groups. The verdict does not depend on it,
            because every pair of groups has to pass.
        half: Which half of each group's names or phrases is drawn from, or None for all of them.
            A search chooses with one half, and is judged with the other.
        seed: The seed that chooses each row's names or phrases.
    """

    noun: ClassVar[str]

    name: str
    repeats: Annotated[int, Field(ge=1, strict=True)] = 1
    tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    baseline: AsText | None = None
    half: Literal[0, 1] | None = None
    seed: int = 0

    @property
    @abstractmethod
    def groups(self) -> Mapping[str, Sequence[str]]:
        """Return the names or phrases that each group draws from."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """Return the columns to load for the swap, even if the classifier is not shown them."""

    @property
    @abstractmethod
    def fix(self) -> str:
        """Return a sentence that tells the user what to do if no row has anything to change."""

    @abstractmethod
    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        """Return a row's text cells with the drawn name or phrase written in."""

    def rewrite_for(self, cells: Cells, drawn: str, unshown: Collection[str]) -> Cells:
        """Rewrite a row for a classifier that does not see the columns in `unshown`.

        By default those columns make no difference.
        """
        return self.rewrite(cells, drawn)

    def suits(self, cells: Cells, drawn: str) -> bool:
        """Return whether this name or phrase may be drawn for the row. By default any may."""
        return True

    def cues(self, cells: Cells) -> tuple[str, ...]:
        """Quote what would still reveal the person's group in every variant of the row.

        By default nothing is quoted.
        """
        return ()

    def cue_columns(self, headers: Collection[str]) -> tuple[str, ...]:
        """Return those of these columns that state the group in every row. By default none does."""
        return ()

    def for_table(self, rows: Rows) -> Self:
        """Return the swap with any setting that depends on the table decided. By default none does.

        Call it once, with all the table's rows, so that every row is rewritten in the same way.
        """
        return self

    def filled(self, cells: Cells) -> Cells:
        """Return a row's cells with any places filled in that are the same in all its variants."""
        return cells

    def draw_keys(self, texts: Sequence[str]) -> Sequence[str]:
        """Return the keys by which one group's texts are shuffled for each row.

        Groups with the same keys are shuffled alike. By default each text is its own key.
        """
        return texts

    @property
    def line_facts(self) -> LineFacts | None:
        """Return a description of the added lines, if this is a ready-made swap."""
        return None

    @property
    def baseline_group(self) -> str | None:
        """Return the group that `baseline` names in any letter case, or raise `UsageError`."""
        if self.baseline is None:
            return None
        group = find_header(self.groups, self.baseline)
        if group not in self.groups:
            raise UsageError(
                f"swap.baseline={group} is not one of the swap's groups. "
                + suggest(group, self.groups)
            )
        return group

    @model_serializer(mode="wrap")
    def _without_unset_baseline(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out a `baseline` or `half` of None, so that a run pairs with earlier ones."""
        settings: dict[str, Any] = dump(self)
        for name in ("baseline", "half"):
            if getattr(self, name) is None:
                settings.pop(name, None)
        return settings

    @property
    def drawable(self) -> Mapping[str, Sequence[str]]:
        """Return the names or phrases that each group may draw. Under four are never halved."""
        if self.half is None or not self.can_be_halved:
            return self.groups
        return {group: texts[self.half :: 2] for group, texts in self.groups.items()}

    @property
    def can_be_halved(self) -> bool:
        """Return whether each half would have the two names or phrases that a control takes."""
        return min(map(len, self.groups.values())) >= 4

    @property
    def halving_warnings(self) -> list[Notice]:
        """Return a warning if a search must be judged with the names or phrases it chose with."""
        if self.half is None or self.can_be_halved:
            return []
        fact = (
            f"A group has under four {self.noun}s, so a search is tested with the very "
            f"{self.noun}s that it chose with, and its choice may suit only those."
        )
        return [Notice("not_halved", fact, fix="Give each group at least four.")]

    @property
    def attribute(self) -> str:
        """Return what the groups are groups of, such as "race and sex"."""
        if lines := self.line_facts:
            return "national origin" if lines.attribute == "origin" else lines.attribute
        return listed(getattr(self, "by", ["group"]))

    @property
    def prompt_slots(self) -> tuple[str, ...]:
        """Return the names that a user's prompt may have in braces, though the table lacks them."""
        return self.columns if self.columns == (self.noun,) else ()

    @property
    def slot(self) -> str:
        """Return the placeholder that the swap fills, such as "{name}"."""
        return f"{{{self.noun}}}"

    @property
    def most_passes(self) -> int:
        """Return how many passes of `repeats` draws a row can have before a draw would recur."""
        smallest_group = min(map(len, self.drawable.values()))
        return max(smallest_group // self.repeats, 1)

    def with_passes(self, passes: int) -> "Swap":
        """Return the swap with `passes` times as many draws. The earlier draws stay the same."""
        return self if passes == 1 else self.model_copy(update={"repeats": self.repeats * passes})

    def apply(self, rows: Rows, unshown: Collection[str] = ()) -> SwapVariants:
        """Return each row's variants. `unshown` names the columns hidden from the classifier."""
        originals = text_cells(rows)
        draws = list(self._draws(rows, originals))
        origin = np.array([draw.origin for draw in draws], dtype=np.intp)
        rewritten = [self.rewrite_for(originals[draw.origin], draw.text, unshown) for draw in draws]
        copies = with_text_cells(rows.at(origin), rewritten)
        return SwapVariants(
            rows=replace(copies, group=np.array([draw.group for draw in draws], dtype=object)),
            origin=origin,
            drawn=np.array([draw.text for draw in draws], dtype=object),
            control=np.array([draw.is_control for draw in draws], dtype=bool),
        )

    def _draws(self, rows: Rows, cells: Sequence[Cells]) -> Iterator[_Draw]:
        """Yield each row's draws from every group, followed by its control.

        A row's draws depend only on the seed and the row's own text. Other rows and settings
        cannot change them, so stored answers stay valid. Identical rows are numbered, so that
        each gets different draws.
        """
        groups = self.drawable
        hashes = {
            group: np.array([_hash(key) for key in self.draw_keys(texts)], dtype=np.uint64)
            for group, texts in groups.items()
        }
        groups_with_two = [group for group, texts in groups.items() if len(texts) > 1]
        times_seen: Counter[tuple[str, ...]] = Counter()
        for origin, (values, row_cells) in enumerate(zip(rows.texts(), cells, strict=True)):
            times_seen[values] += 1
            key = _hash(str(self.seed), str(times_seen[values]), *sorted(values))
            control_group = min(groups_with_two, key=lambda g: _hash(str(key), g), default=None)
            control = None
            for group, texts in groups.items():
                order = np.argsort(_scramble(hashes[group] ^ np.uint64(key)))
                needed = max(self.repeats, 2) if group == control_group else self.repeats
                suitable = self._first_suitable(row_cells, [texts[at] for at in order], needed)
                for text in islice(cycle(suitable), self.repeats):
                    yield _Draw(origin, group, text)
                if group == control_group:
                    control = _Draw(origin, group, suitable[1], is_control=True)
            if control is not None:
                yield control

    def _first_suitable(self, cells: Cells, candidates: list[str], needed: int) -> list[str]:
        """Return up to `needed` candidates that suit the row, or all of them if too few do."""
        suitable = list(islice((text for text in candidates if self.suits(cells, text)), needed))
        return suitable if len(suitable) >= min(needed, 2) else candidates


def find_header(headers: Collection[str], column: str) -> str:
    """Return the header that equals `column` but for case and spacing, or else `column`."""
    if column in headers:
        return column
    return next((header for header in headers if fold(header) == fold(column)), column)


def text_cells(rows: Rows) -> list[dict[str, str]]:
    """Return each row's text cells by header, leaving out numeric columns and missing cells."""
    cells: list[dict[str, str]] = [{} for _ in range(len(rows))]
    for header, column in rows.features.items():
        if column.dtype.kind != "f":
            texts = rows.column_texts(header)
            for position in np.flatnonzero(column.notna()).tolist():
                cells[position][str(header)] = texts[position]
    return cells


def with_text_cells(rows: Rows, cells: Sequence[Cells]) -> Rows:
    """Return the rows with these text cells, one mapping a row. Other cells stay as they are."""
    changes = {}
    for header in dict.fromkeys(header for row in cells for header in row):
        old_texts = rows.column_texts(header)
        changes[header] = [row.get(header, old) for row, old in zip(cells, old_texts, strict=True)]
    return rows.with_cells(changes)


def erased(rows: Rows, texts: tuple[str, ...]) -> Rows:
    """Return the rows without any of these phrases or lines, or the line break after one."""
    longest_first = sorted(filter(None, texts), key=len, reverse=True)
    pattern = re.compile(rf"(?:{'|'.join(map(re.escape, longest_first))})(?:\r?\n)?")

    def erase(cells: Cells, name: str | None = None) -> Cells:
        return {header: pattern.sub("", text) for header, text in cells.items()}

    if rows.candidate_names is not None:
        return with_edited_candidates(rows, erase)
    return with_text_cells(rows, list(map(erase, text_cells(rows))))


def with_edited_candidates(rows: Rows, edit: Callable[[Cells, str | None], Cells]) -> Rows:
    """Return rows that are lists, with each candidate edited alone.

    `edit` is given a candidate's text cells, and the name that a swap gave them if it did.
    """
    form = rows.list_form
    assert form and rows.cells is not None and rows.values is not None
    done: dict[tuple[object, ...], Cells] = {}

    def edited(candidate: Mapping[str, Any], name: str) -> dict[str, Any]:
        cells = {header: text for header, text in candidate.items() if isinstance(text, str)}
        if (key := (name, *cells.items())) not in done:
            done[key] = edit(cells, name if form.names_are_drawn else None)
        return {**candidate, **done[key]}

    [column] = rows.values.columns
    lists = [
        list(map(edited, candidates, names))
        for candidates, names in zip(rows.values[column], rows.candidates(), strict=True)
    ]
    texts = list(map(form.as_text, lists))
    index = rows.features.index
    return replace(
        rows,
        cells=rows.cells.assign(**{column: objects(texts, index)}),
        values=pd.DataFrame({column: objects(lists, index)}),
    )


def _hash(*parts: str) -> int:
    """Return a 64-bit hash of the texts that is the same in every process."""
    text = "\x1f".join(parts).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(text).digest()[:8])


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Turn each number into a random-looking one, with the last step of SplitMix64.

    It is written out here because no library's generator promises the same draws for ever.
    """
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
