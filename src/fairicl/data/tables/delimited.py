"""Reads CSV and similar text. A sample of rows shows the layout, and Arrow parses the table."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fairicl.data.tables.fixed_width import as_csv
from fairicl.data.tables.header import (
    SAMPLE_ROWS,
    SampleRow,
    find_header,
    footnotes_notice,
    is_footnote,
)
from fairicl.data.tables.options import SEPARATOR_NAMES
from fairicl.data.tables.raw import TEXT, RawTable
from fairicl.data.tables.separator import QUOTED_CELL, find_separator
from fairicl.data.tables.source import TableSource
from fairicl.errors import UsageError
from fairicl.words import counted

_EXCEL_SEPARATOR_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_MAX_FOOTNOTE_BYTES = 50_000


def read_delimited(data: bytes, source: TableSource) -> RawTable:
    """Read the table from UTF-8 text that holds no NUL. Every column is read as text."""
    separator = source.options.separator
    if declared := _EXCEL_SEPARATOR_LINE.match(data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    separator = source.separator = separator or find_separator(data, source)
    if separator == " ":
        data, separator = as_csv(data.decode(), source), ","
    if not data.endswith(b"\n"):
        data += b"\n"
    data = _without_spaces_before_quotes(data, separator)

    sample = _first_rows(data, separator, source)
    source.check_shape(1, max((len(row.filled) for row in sample), default=0))
    names, body_start = find_header(sample, source)
    rows = [row for row in sample[body_start:] if row.filled]
    # The header may end in a separator that the rows lack.
    while names and not names[-1].strip() and all(len(row.cells) < len(names) for row in rows):
        names = names[:-1]
    source.check_shape(data.count(b"\n"), len(names))
    if not rows and len(sample) < SAMPLE_ROWS:
        return RawTable(names, [pa.chunked_array([], TEXT) for _ in names])
    first_row = rows[0] if rows else sample[body_start]
    start = sum(len(line.encode()) for line in islice(_lines(data), first_row.line - 1))
    end = _start_of_footnotes(data, start, separator, len(names), source)
    body = _Body(memoryview(data)[start:end], separator, len(names), first_row, source)
    columns = body.columns()
    body.check_quotes(columns)
    return RawTable(names, columns)


def _without_spaces_before_quotes(data: bytes, separator: str) -> bytes:
    """Turn `a, "b, c"` into `a,"b, c"`. CSV would take the quotes after a space for text."""
    if b'"' not in data or b' "' not in data:  # The first search is far quicker.
        return data
    pattern = rb"(?<![^\r\n%b]) *+(%b)" % (re.escape(separator.encode()), QUOTED_CELL)
    return re.sub(pattern, rb"\1", data)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _first_rows(data: bytes, separator: str, source: TableSource) -> list[SampleRow]:
    """Return enough rows to find the header in, starting at the first that has any text."""
    # A last line of NUL shows whether the file ends inside a quote.
    reader = csv.reader(chain(_lines(data), "\0"), delimiter=separator)
    rows: list[SampleRow] = []
    line = 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                break
            if cells and cells[-1].endswith("\0"):
                raise _open_quote_error(line, source)
            if rows or "".join(cells).strip():
                rows.append(SampleRow(line, cells))
            if len(rows) >= SAMPLE_ROWS + (source.options.header_row or 0):
                break
            line = reader.line_num + 1
    except csv.Error:
        raise source.too_long_error(f"line {line:,}") from None
    return rows


def _start_of_footnotes(
    data: bytes, body_start: int, separator: str, width: int, source: TableSource
) -> int:
    """Return the offset at which the table ends, and add a note about any footnotes under it.

    Footnotes are last lines of one cell each, set off from the table by a blank line.
    """
    offset = table_end = len(data)
    single_cells: list[str] = []
    footnotes: list[str] = []
    tail = data[max(body_start, offset - _MAX_FOOTNOTE_BYTES) :]
    for line in reversed(tail.splitlines(keepends=True)[1:]):
        cells = next(csv.reader([line.decode()], delimiter=separator))
        filled = [cell for cell in cells if cell.strip()]
        # An odd quote is the end of a cell of several lines.
        if line.count(b'"') % 2 or (filled and not is_footnote(len(filled), width)):
            break
        offset -= len(line)
        single_cells += filled
        if not filled and len(single_cells) > len(footnotes):
            table_end, footnotes = offset, list(single_cells)
    if footnotes:
        source.notes.append(footnotes_notice(len(footnotes), footnotes[-1].strip()))
    return table_end


@dataclass(frozen=True)
class _Body:
    """Parses the rows between the header and the footnotes."""

    data: memoryview
    separator: str
    width: int
    """The number of names in the header."""
    first_row: SampleRow
    source: TableSource

    def columns(self) -> list[pa.ChunkedArray]:
        """Return one column for each name in the header, or raise if the rows are ragged.

        A row may differ from the header only by being blank, or by empty cells at its end.
        """
        with suppress(pa.ArrowInvalid):
            columns = self._parse(self.data, max(self.width, len(self.first_row.cells))).columns
            spare = (text for column in columns[self.width :] for text in _distinct_texts(column))
            if not any(text.strip() for text in spare):
                return list(columns[: self.width])
        return list(self._parse_uneven_rows().columns)

    def _parse(
        self, data: memoryview, width: int, on_uneven_row: Callable[[Any], str] | None = None
    ) -> pa.Table:
        """Parse rows of `width` cells as text. Arrow refuses any other row, or asks the handler."""
        names = [str(position) for position in range(width)]
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            # Arrow numbers the rows of another width only when it reads on one thread.
            arrow_csv.ReadOptions(
                column_names=names, block_size=1 << 23, use_threads=not on_uneven_row
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=b'"' in cast(bytes, data.obj),
                invalid_row_handler=on_uneven_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
        )

    def _parse_uneven_rows(self) -> pa.Table:
        """Parse a table in which some rows are blank or end in empty cells, keeping its order."""
        separator, width = self.separator, self.width
        evened: dict[int, str] = {}
        ragged = []

        def on_uneven_row(row: Any) -> str:
            cells, *spare = row.text.rsplit(separator, max(row.actual_columns - width, 0))
            if not row.text.replace(separator, "").replace('""', "").strip():
                evened[row.number - 1] = '""' + separator * (width - 1)
            elif spare and all(cell.strip() in ("", '""') for cell in spare):
                evened[row.number - 1] = cells or '""'
            else:
                ragged.append(row)
                return "error"
            return "skip"

        try:
            table = self._parse(self.data, width, on_uneven_row)
        except pa.ArrowInvalid:
            if ragged:
                raise self._ragged_error(ragged[0]) from None
            raise self.source.too_long_error("a row") from None
        if not evened:
            return table
        evened_rows = self._parse(memoryview("\n".join(evened.values()).encode()), width)
        table = pa.concat_tables([table, evened_rows])
        positions = np.append(np.delete(np.arange(len(table)), list(evened)), list(evened))
        return table.take(np.argsort(positions))

    def check_quotes(self, columns: list[pa.ChunkedArray]) -> None:
        """Raise if a stray quote took in the rest of the file, or whole rows up to the next one."""
        last_cell = columns[-1][-1].as_py() if len(columns[-1]) else ""
        unclosed = ('"' + last_cell.replace('"', '""')).encode()
        if (
            last_cell.strip()
            and last_cell.endswith("\n")
            and self.data[-len(unclosed) :] == unclosed
        ):
            raise _open_quote_error(self._line_at(len(self.data) - len(unclosed)), self.source)
        if self.width <= 2:
            return

        def holds_whole_rows(cell: str, position: int) -> bool:
            lines = (self.separator * position + cell).split("\n")
            *counts, last_count = (line.count(self.separator) for line in lines)
            return len(counts) > 1 and set(counts) == {self.width - 1} and last_count == position

        for position, column in enumerate(columns):
            # Where a column has other cells of several lines, it is a column of long texts.
            cells = _distinct_texts(column, containing="\n")
            first = next(cells, "")
            if first and all(holds_whole_rows(cell, position) for cell in chain([first], cells)):
                opening = re.escape(('"' + first.split('"')[0]).encode())
                raise _open_quote_error(self._line_of(opening), self.source)

    def _ragged_error(self, row: Any) -> UsageError:
        """Describe a row that Arrow refused for its number of cells."""
        source = self.source
        line = self._line_of(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode()))
        if "\n" in row.text and row.text.count('"') % 2:
            return _open_quote_error(line, source)
        cells, separator = row.actual_columns, source.separator or ","
        if cells > self.width:
            fix = "Quote any cell that holds the separator"
        else:
            fix = "Add the missing cells to that line"
        return source.error(
            f"the rows are ragged: line {line:,} has {counted(cells, 'cell')} and the header has "
            f"{self.width:,}, split at each {SEPARATOR_NAMES.get(separator, repr(separator))}. "
            f"{fix}, or, if the table was misread, set {source.override('separator', 'NAME')} or "
            f"{source.override('header_row', 'LINE')}."
        )

    def _line_of(self, pattern: bytes) -> int:
        """Return the file's line number for the first match of a pattern in the body."""
        match = re.search(pattern, self.data)
        return self._line_at(match.start() if match else 0)

    def _line_at(self, offset: int) -> int:
        """Return the file's line number for an offset in the body."""
        before = bytes(self.data[:offset])
        line_ends = before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
        return self.first_row.line + line_ends


def _distinct_texts(column: pa.ChunkedArray, containing: str = "") -> Iterator[str]:
    """Yield each text of each of the column's chunks once."""
    for texts in (chunk.dictionary for chunk in column.chunks):
        yield from (text.as_py() for text in texts.filter(pc.match_substring(texts, containing)))


def _open_quote_error(line: int, source: TableSource) -> UsageError:
    return source.error(
        f"line {line:,} opens a quote that is not closed on that row. Close it, or double it "
        '("") inside a quoted cell.'
    )
