"""Tells a table's header from the title above it, and its rows from the footnotes under it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from fairicl.data.tables.source import TableSource, quoted
from fairicl.notices import Notice
from fairicl.words import counted

SAMPLE_ROWS = 200
"""How many rows at the start of a file are examined to find its layout."""
_MAX_ROWS_ABOVE_DATA = 30
_NUMBER = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d.,\s:/-]*(?:[eE][-+]?\d+)?[%$€£)]?")


class SampleRow(NamedTuple):
    """Holds one row from the start of a file."""

    line: int
    """The line on which the row starts, counted from 1."""
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        """Return the positions of the cells that are not blank."""
        return {position for position, cell in enumerate(self.cells) if cell.strip()}


class Header(NamedTuple):
    """Holds the names of a table's columns, and says where its data begins."""

    names: list[str]
    body_start: int
    """The position, in the sample, of the first row under the header."""


def find_header(sample: Sequence[SampleRow], source: TableSource) -> Header:
    """Return the header that the user named or, if none was named, the likeliest one.

    `sample` is the start of the file, blank rows included. Skipped lines get a note in `source`.
    """
    rows = [row for row in sample if row.filled]
    if not rows:
        raise source.empty_error()
    stated_line = source.options.header_row
    if stated_line == 0:
        return Header([f"column {n + 1}" for n in range(len(rows[0].cells))], 0)
    if stated_line is None:
        header = _likeliest_header(sample, source)
        if title_rows := rows[: rows.index(header)]:
            title = " ".join(" ".join(title_rows[0].cells).split())
            skipped = counted(len(title_rows), "line")
            source.notes.append(
                Notice(
                    "title_skipped",
                    f"Skipped {skipped} above the header on line {header.line}.",
                    private=f"The file starts with {quoted(title)}.",
                )
            )
    elif stated_rows := [row for row in rows if row.line == stated_line]:
        header = stated_rows[0]
    else:
        raise source.error(
            f"{source.override('header_row', stated_line)} names a line that is empty or past the "
            f"end. Lines count from 1, and the first with text is {rows[0].line}."
        )
    return Header(header.cells, sample.index(header) + 1)


def is_footnote(filled_cells: int, width: int) -> bool:
    """Say whether a last row, set off by a blank one, is too sparse to be part of the table."""
    return filled_cells == 1 and width > 2


def footnotes_notice(count: int, first_footnote: str) -> Notice:
    """Return the note that `count` lines under the table were skipped."""
    return Notice(
        "footnotes_skipped",
        f"Skipped {counted(count, 'line')} under the table.",
        private=f"That text starts with {quoted(first_footnote)}.",
    )


def _likeliest_header(sample: Sequence[SampleRow], source: TableSource) -> SampleRow:
    """Choose the header among the rows that are about as wide as the data, and come before it."""
    rows = [row for row in sample if row.filled]
    rows = list(dropwhile(_is_comment, rows)) or rows
    # The second half of the sample is taken to be data, and shows the table's shape.
    body = rows[len(rows) // 2 :]
    uses = Counter(position for row in body for position in row.filled)
    used_columns = {column for column, count in uses.items() if count > len(body) / 2} or set(uses)
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    wide_rows = [row for row in rows if len(row.filled) > len(used_columns) / 2]
    if not wide_rows:
        return rows[0]
    candidates: list[SampleRow] = []
    for position, row in enumerate(wide_rows[:_MAX_ROWS_ABOVE_DATA]):
        if _looks_like_data(row, wide_rows[position + 1 :] or wide_rows[1:position]):
            break
        candidates.append(row)
    if not candidates:
        first = wide_rows[0]
        if _names_a_column(first, wide_rows[1:]):
            return first
        raise source.error(
            f"no header was found: line {first.line} ({quoted(', '.join(first.cells))}) looks like "
            f"data. If it does name the columns, set {source.override('header_row', first.line)}. "
            f"If nothing does, set {source.override('header_row', 0)}."
        )
    # Only when the rows above the data are few is it clear that none of them is data.
    may_hold_data = len(candidates) > 5 or len(candidates) == len(wide_rows)
    if may_hold_data and len(candidates[0].filled) >= len(used_columns) - 1:
        candidates = candidates[:1]
    candidates = [row for row in candidates if len(row.cells) == width] or candidates
    # A blank line sets a title apart from the header.
    above_a_blank = {row.line for row, below in pairwise(sample) if not below.filled}
    if candidates[0].line in above_a_blank and _has_words_above_numbers(candidates[-1], body[-1]):
        candidates = candidates[-1:]
    # A first column of row numbers often has no name.
    named_columns = used_columns - {min(used_columns)} if len(used_columns) > 2 else used_columns
    return next((row for row in candidates if named_columns <= row.filled), candidates[0])


def _is_comment(row: SampleRow) -> bool:
    return len(row.cells) == 1 and row.cells[0].startswith("#")


def _has_words_above_numbers(row: SampleRow, data_row: SampleRow) -> bool:
    """Say whether `row` has words wherever `data_row` has numbers, as only a header would."""
    pairs = zip(row.cells, data_row.cells, strict=False)
    names = [name.strip() for name, cell in pairs if _NUMBER.fullmatch(cell.strip())]
    return bool(names) and all(len(name) > 2 and not _NUMBER.fullmatch(name) for name in names)


def _looks_like_data(row: SampleRow, others: list[SampleRow]) -> bool:
    """Say whether half of the row's cells are like the others': numbers, or the very same words."""
    cells = {position: row.cells[position].strip() for position in row.filled}
    others = [other for other in others if other.cells != row.cells]
    # Columns may be named 0, 1, 2 or 2023, 2024. Such a run of numbers is no sign of data.
    numbers = [int(cell) for _, cell in sorted(cells.items()) if re.fullmatch("[0-9]{1,4}", cell)]
    shortest_run = 2 if numbers and 1900 < numbers[0] < 2100 else 3
    if len(numbers) >= shortest_run and all(b == a + 1 for a, b in pairwise(numbers)):
        cells = {position: cell for position, cell in cells.items() if not cell.isdecimal()}
    alike = 0
    for position, cell in cells.items():
        column = _column(others, position)
        if cell in column or (_NUMBER.fullmatch(cell) and any(map(_NUMBER.match, column))):
            alike += 1
    return alike >= max(len(cells) / 2, 1)


def _names_a_column(row: SampleRow, others: list[SampleRow]) -> bool:
    """Say whether a row of words has one that cannot be a value of the column under it.

    That settles a header such as `sex,hired`, where "hired" is also a value: "sex" stands above
    numbers, or above a few categories of which it is none.
    """
    if any(_NUMBER.fullmatch(cell.strip()) for cell in row.cells):
        return False
    # Joined files repeat their header, but not in row after row.
    if sum(other.cells == row.cells for other in others) > len(others) / 10:
        return False
    below = [other for other in others if other.cells != row.cells]
    for position in row.filled:
        column = _column(below, position)
        holds_numbers = len(column) > 1 and all(map(_NUMBER.fullmatch, column))
        holds_categories = 0 < len(set(column)) <= len(column) / 5
        if (holds_numbers or holds_categories) and row.cells[position].strip() not in column:
            return True
    return False


def _column(rows: list[SampleRow], position: int) -> list[str]:
    """Return the cell at one position of each row that is long enough, without spaces around it."""
    return [row.cells[position].strip() for row in rows if position < len(row.cells)]
