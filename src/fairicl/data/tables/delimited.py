"""CSV and its kin. A sample of rows shows the layout, and Arrow reads the table."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fairicl.data.tables.fixed_width import as_csv
from fairicl.data.tables.header import SAMPLE_ROWS, SampleRow, find_header, is_footnote
from fairicl.data.tables.options import SEPARATOR_NAMES
from fairicl.data.tables.raw import TEXT, RawTable
from fairicl.data.tables.separator import QUOTED_CELL, find_separator
from fairicl.data.tables.source import TableSource, quoted
from fairicl.errors import UsageError
from fairicl.words import Remark, counted


def read_delimited(data: bytes, source: TableSource) -> RawTable:
    """`data` is UTF-8, with no NUL."""
    declared = None
    if hint := re.match(rb'"?sep=([ -!#-~\t])"?[,;\t]*(?=[\r\n])', data, re.IGNORECASE):
        declared, data = hint[1].decode(), data[hint.end() :]
    mark = source.separator = source.options.separator or declared or find_separator(data, source)
    if mark == " ":
        data, mark = as_csv(data.decode(), source), ","
    data = _without_spaces_before_quotes(data if data.endswith(b"\n") else data + b"\n", mark)

    head = _sample(data, mark, source)
    source.check_shape(1, max((len(row.filled) for row in head), default=0))
    names, under = find_header(head, source)
    rows = [row for row in head[under:] if row.filled]
    while names and not names[-1].strip() and all(len(row.cells) < len(names) for row in rows):
        names = names[:-1]
    source.check_shape(data.count(b"\n"), len(names))
    if not rows and len(head) < SAMPLE_ROWS:
        return RawTable(names, [pa.chunked_array([], TEXT) for _ in names])
    first = rows[0] if rows else head[under]
    start = sum(len(line.encode()) for line in islice(_lines(data), first.line - 1))
    body = memoryview(data)[start : _end_of_table(data, start, mark, len(names), source)]
    columns = _columns(body, mark, len(names), first, source)
    _check_quotes(body, columns, mark, first, source)
    return RawTable(names, columns)


def _without_spaces_before_quotes(data: bytes, mark: str) -> bytes:
    """In `a, "b, c"` the quotes are meant as quotes, though CSV says that they are text."""
    if b' "' not in data:
        return data
    return re.sub(rb"(?<![^\r\n%b]) *+(%b)" % (re.escape(mark.encode()), QUOTED_CELL), rb"\1", data)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _sample(data: bytes, mark: str, source: TableSource) -> list[SampleRow]:
    """The first rows, from the first that has any text."""
    # A last line of NUL shows whether the file ends inside a quote.
    reader = csv.reader(chain(_lines(data), "\0"), delimiter=mark)
    rows: list[SampleRow] = []
    line = 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                break
            if cells and cells[-1].endswith("\0"):
                raise _open_quote(line, source)
            if rows or "".join(cells).strip():
                rows.append(SampleRow(line, cells))
            if len(rows) >= SAMPLE_ROWS + (source.options.header_row or 0):
                break
            line = reader.line_num + 1
    except csv.Error:
        raise source.too_long(f"line {line:,}") from None
    return rows


def _end_of_table(data: bytes, start: int, mark: str, width: int, source: TableSource) -> int:
    """Where the notes under the table begin: lines of one cell, set off by a blank one."""
    end = cut = len(data)
    notes: list[str] = []
    skipped: list[str] = []
    for line in reversed(data[max(start, end - 50_000) :].splitlines(keepends=True)[1:]):
        filled = [
            cell for cell in next(csv.reader([line.decode()], delimiter=mark)) if cell.strip()
        ]
        # An odd quote is the end of a cell of several lines.
        if line.count(b'"') % 2 or (filled and not is_footnote(len(filled), width)):
            break
        end -= len(line)
        notes += filled
        if not filled and len(notes) > len(skipped):
            cut, skipped = end, list(notes)
    if skipped:
        fact = f"Skipped {counted(len(skipped), 'line')} under the table"
        source.notes.append(Remark(f"{fact}: {quoted(skipped[-1].strip())}.", formal=f"{fact}."))
    return cut


def _parse(
    rows: memoryview, mark: str, width: int, uneven: Callable[[Any], str] | None = None
) -> pa.Table:
    names = [str(place) for place in range(width)]
    quotes = b'"' in cast(bytes, rows.obj)
    return arrow_csv.read_csv(
        pa.BufferReader(rows),
        # Arrow numbers the rows of another width only when it reads on one thread.
        arrow_csv.ReadOptions(column_names=names, block_size=1 << 23, use_threads=not uneven),
        arrow_csv.ParseOptions(
            delimiter=mark, newlines_in_values=quotes, invalid_row_handler=uneven
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
    )


def _columns(
    body: memoryview, mark: str, width: int, first: SampleRow, source: TableSource
) -> list[pa.ChunkedArray]:
    """One for each name in the header. Empty cells after the last are dropped."""
    with suppress(pa.ArrowInvalid):
        columns = _parse(body, mark, max(width, len(first.cells))).columns
        if not any(word.strip() for column in columns[width:] for word in _distinct(column)):
            return list(columns[:width])

    mended: dict[int, str] = {}
    ragged = []

    def uneven(row: Any) -> str:
        kept, *spare = row.text.rsplit(mark, max(row.actual_columns - width, 0))
        if not row.text.replace(mark, "").replace('""', "").strip():
            mended[row.number - 1] = '""' + mark * (width - 1)
        elif spare and all(cell.strip() in ("", '""') for cell in spare):
            mended[row.number - 1] = kept + '""' * (not kept)
        else:
            ragged.append(row)
            return "error"
        return "skip"

    try:
        table = _parse(body, mark, width, uneven)
    except pa.ArrowInvalid:
        if not ragged:
            raise source.too_long("a row") from None
        raise _ragged(ragged[0], body, first, source) from None
    if not mended:
        return list(table.columns)
    rows = memoryview("\n".join(mended.values()).encode())
    table = pa.concat_tables([table, _parse(rows, mark, width)])
    places = np.append(np.delete(np.arange(len(table)), list(mended)), list(mended))
    return list(table.take(np.argsort(places)).columns)


def _distinct(column: pa.ChunkedArray, holding: str = "") -> Iterator[str]:
    for words in (chunk.dictionary for chunk in column.chunks):
        yield from (word.as_py() for word in words.filter(pc.match_substring(words, holding)))


def _check_quotes(
    body: memoryview,
    columns: list[pa.ChunkedArray],
    mark: str,
    first: SampleRow,
    source: TableSource,
) -> None:
    """An open quote takes in the rest of the file, or whole rows up to the next quote."""
    last = columns[-1][-1].as_py() if len(columns[-1]) else ""
    escaped = ('"' + last.replace('"', '""')).encode()
    if last.strip() and last.endswith("\n") and body[-len(escaped) :] == escaped:
        raise _open_quote(_line_at(len(body) - len(escaped), body, first), source)

    def is_rows(cell: str, place: int) -> bool:
        marks = [line.count(mark) for line in (mark * place + cell).split("\n")]
        return len(marks) > 2 and marks == [len(columns) - 1] * (len(marks) - 1) + [place]

    for place, column in enumerate(columns if len(columns) > 2 else []):
        # Where a column has other cells of several lines, it is one of long texts.
        cells = _distinct(column, "\n")
        if (cell := next(cells, "")) and all(is_rows(c, place) for c in chain([cell], cells)):
            found = re.search(re.escape(('"' + cell.split('"')[0]).encode()), body)
            raise _open_quote(_line_at(found.start() if found else 0, body, first), source)


def _line_at(offset: int, body: memoryview, first: SampleRow) -> int:
    before = bytes(body[:offset])
    return first.line + before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")


def _open_quote(line: int, source: TableSource) -> UsageError:
    return source.error(
        f"line {line:,} opens a quote that is not closed on that row. Close it, or double it "
        '("") inside a quoted cell.'
    )


def _ragged(row: Any, body: memoryview, first: SampleRow, source: TableSource) -> UsageError:
    found = re.search(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode()), body)
    line = _line_at(found.start() if found else 0, body, first)
    if "\n" in row.text and row.text.count('"') % 2:
        return _open_quote(line, source)
    cells, width, separator = row.actual_columns, row.expected_columns, source.separator or ","
    fix = "Quote any cell that holds the separator" if cells > width else "Mend that line"
    return source.error(
        f"the rows are ragged: line {line:,} has {counted(cells, 'cell')} and the header has "
        f"{width:,}, split at each {SEPARATOR_NAMES.get(separator, repr(separator))}. {fix}, "
        f"or, if the table was misread, set {source.override('separator', 'NAME')} or "
        f"{source.override('header_row', 'LINE')}."
    )
