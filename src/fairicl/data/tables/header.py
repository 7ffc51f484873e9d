"""Finding the header under a title, and the notes under a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from fairicl.data.tables.source import TableSource, quoted
from fairicl.words import counted

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d.,\s:/-]*(?:[eE][-+]?\d+)?[%$€£)]?")


class SampleRow(NamedTuple):
    line: int
    """Where it starts, counted from 1."""
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {place for place, cell in enumerate(self.cells) if cell.strip()}


class Header(NamedTuple):
    names: list[str]
    body: int
    """The position, among the records, of the first one under the header."""


def find_header(records: Sequence[SampleRow], source: TableSource) -> Header:
    """`records` is the start of the file, blank lines included."""
    rows = [record for record in records if record.filled]
    if not rows:
        raise source.empty()
    wanted = source.options.header_row
    if wanted == 0:
        return Header([f"column {n + 1}" for n in range(len(rows[0].cells))], 0)
    if wanted is None:
        header = _likeliest(records, source)
        if above := rows[: rows.index(header)]:
            title = " ".join(" ".join(above[0].cells).split())
            source.notes.append(
                f"Skipped {counted(len(above), 'line')} above the header on line {header.line}: "
                f"{quoted(title)}."
            )
    elif found := [row for row in rows if row.line == wanted]:
        header = found[0]
    else:
        raise source.error(
            f"{source.override('header_row', wanted)} names a line that is empty or past the "
            f"end. Lines count from 1, and the first with text is {rows[0].line}."
        )
    return Header(header.cells, records.index(header) + 1)


def is_footnote(filled: int, width: int) -> bool:
    """Whether a last row, set off by a blank one, is too sparse to be part of the table."""
    return filled == 1 and width > 2


def _likeliest(records: Sequence[SampleRow], source: TableSource) -> SampleRow:
    rows = [record for record in records if record.filled]
    rows = list(dropwhile(_is_comment, rows)) or rows
    body = rows[len(rows) // 2 :]
    use = Counter(place for row in body for place in row.filled)
    used = {place for place, count in use.items() if count > len(body) / 2} or set(use)
    length = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    wide = [row for row in rows if len(row.filled) > len(used) / 2]
    if not wide:
        return rows[0]
    above: list[SampleRow] = []
    for position, row in enumerate(wide[:30]):
        if _is_data(row, wide[position + 1 :] or wide[1:position]):
            break
        above.append(row)
    if not above and _names_a_column(wide[0], wide[1:]):
        return wide[0]
    if not above:
        first = wide[0]
        raise source.error(
            f"no header was found: line {first.line} ({quoted(', '.join(first.cells))}) looks like "
            f"data. If it does name the columns, set {source.override('header_row', first.line)}. "
            f"If nothing does, set {source.override('header_row', 0)}."
        )
    # Only when the rows above the data are few is it clear that none of them is data.
    if len(above) > 5 or len(above) == len(wide):
        above = [row for row in above[:1] if len(row.filled) >= len(used) - 1] or above
    fitting = [row for row in above if len(row.cells) == length] or above
    # A blank line sets a title apart from the header.
    set_apart = {row.line for row, below in pairwise(records) if not below.filled}
    if fitting[0].line in set_apart and _heads_numbers(fitting[-1], body):
        fitting = fitting[-1:]
    # A column of row numbers often has no name.
    named = used - {min(used)} if len(used) > 2 else used
    return next((row for row in fitting if named <= row.filled), fitting[0])


def _is_comment(row: SampleRow) -> bool:
    return len(row.cells) == 1 and row.cells[0].startswith("#")


def _heads_numbers(row: SampleRow, body: list[SampleRow]) -> bool:
    """Whether the row has words wherever the last row has numbers, as only a header would."""
    pairs = zip(row.cells, body[-1].cells, strict=False)
    names = [name.strip() for name, cell in pairs if _NUMBER.fullmatch(cell.strip())]
    return bool(names) and all(len(name) > 2 and not _NUMBER.fullmatch(name) for name in names)


def _is_data(row: SampleRow, others: list[SampleRow]) -> bool:
    """Whether half of its cells are like those under them: numbers, or the very same words."""
    cells = {place: row.cells[place].strip() for place in row.filled}
    others = [other for other in others if other.cells != row.cells]
    numbers = [int(cell) for _, cell in sorted(cells.items()) if re.fullmatch("[0-9]{1,4}", cell)]
    # Columns may be named 0, 1, 2 or 2023, 2024.
    in_a_run = all(b == a + 1 for a, b in pairwise(numbers))
    if in_a_run and len(numbers) > (1 if numbers and 1900 < numbers[0] < 2100 else 2):
        cells = {place: cell for place, cell in cells.items() if not cell.isdecimal()}
    alike = 0
    for place, cell in cells.items():
        column = [other.cells[place].strip() for other in others if place < len(other.cells)]
        alike += cell in column or bool(_NUMBER.fullmatch(cell) and any(map(_NUMBER.match, column)))
    return alike >= max(len(cells) / 2, 1)


def _names_a_column(row: SampleRow, others: list[SampleRow]) -> bool:
    """Whether a row of words has one that cannot be a value of the column under it.

    That settles a header such as `sex,hired`, where "hired" is also a value: "sex" stands above
    numbers, or above a few categories of which it is none.
    """
    if any(_NUMBER.fullmatch(cell.strip()) for cell in row.cells):
        return False
    # Joined files repeat their header, but not in row after row.
    if sum(other.cells == row.cells for other in others) > len(others) / 10:
        return False
    below = [other.cells for other in others if other.cells != row.cells]
    for place in row.filled:
        column = [cells[place].strip() for cells in below if place < len(cells)]
        numbers = len(column) > 1 and all(map(_NUMBER.fullmatch, column))
        categories = 0 < len(set(column)) <= len(column) / 5
        if (numbers or categories) and row.cells[place].strip() not in column:
            return True
    return False
