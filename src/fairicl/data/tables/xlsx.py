"""xlsx workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from fairicl.data.tables.compression import is_workbook
from fairicl.data.tables.header import SAMPLE_ROWS, SampleRow, find_header, is_footnote
from fairicl.data.tables.raw import RawTable, cell_text
from fairicl.data.tables.source import MAX_WORKBOOK_BYTES, TableSource, few_quoted, quoted
from fairicl.errors import UsageError, suggest
from fairicl.words import Remark, counted

MAX_PACKING = 200
"""Real workbooks unpack to some 10 or 20 times their size."""
_MAX_ROWS = 1_048_576


def read_workbook(data: bytes, source: TableSource) -> RawTable:
    try:
        _check_archive(data, source)
        with warnings.catch_warnings(action="ignore"):
            rows = _load(data, source)
    except UsageError:
        raise
    except Exception:  # A damaged workbook can make openpyxl raise nearly anything.
        raise source.error("the workbook is damaged or cut short. Save it again.") from None
    skip = next(number for number, row in enumerate(rows) if row)
    stop = skip + SAMPLE_ROWS + (source.options.header_row or 0)
    width = max(map(len, rows))
    source.check_shape(len(rows), width)
    head = [
        SampleRow(number, [*map(cell_text, row), *[""] * (width - len(row))])
        for number, row in enumerate(rows[skip:stop], skip + 1)
    ]
    names, start = find_header(head, source)
    body = [row for row in _without_footnotes(rows[skip + start :], width, source) if row]
    raw = RawTable(names, [])
    columns = zip_longest(*body)
    for _ in names:
        raw.add(next(columns, [None] * len(body)))
    return raw


def _check_archive(data: bytes, source: TableSource) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not is_workbook(archive):
            raise source.error("this is a zip archive inside another. Unpack it first.")
        # zipfile never gives more bytes than a member declares.
        size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WORKBOOK_BYTES, max(MAX_PACKING * len(data), 20_000_000))
    source.check_bytes(size, limit, "unpacks to")


def _load(data: bytes, source: TableSource) -> list[list[object]]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    sheet = _choose_sheet(book.worksheets, source)
    rows = list(_rows(sheet, source))
    if not any(rows):
        raise source.error(f"the sheet {quoted(sheet.title)} is empty. Choose another.")
    return rows


def _choose_sheet(sheets: list[Any], source: TableSource) -> Any:
    if (wanted := source.options.sheet) is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == str(wanted).strip().casefold():
                return sheet
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets):
            return sheets[int(wanted) - 1]
        titles = [sheet.title for sheet in sheets]
        raise source.error(f"there is no sheet {wanted!r}. {suggest(str(wanted), titles)}")
    heads = {sheet: list(islice(_rows(sheet, source), SAMPLE_ROWS)) for sheet in sheets}
    filled = [sheet for sheet in sheets if any(heads[sheet])]
    if not filled:
        raise source.empty()
    shown = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    # A cover or a page of notes has few rows of several cells.
    tables = [s for s in shown if sum(_filled(row) > 1 for row in heads[s]) > 2] or shown
    if len(tables) > 1:
        first = source.override("sheet", sheets.index(tables[0]) + 1)
        raise source.error(
            f"the sheets {few_quoted([sheet.title for sheet in tables])} each hold a table. Choose "
            f"one by name or number, as in {first}."
        )
    if len(filled) > 1:
        source.notes.append(Remark(f"Read the sheet {quoted(tables[0].title)}."))
    return tables[0]


def _rows(sheet: Any, source: TableSource) -> Iterator[list[object]]:
    """Each row, without the empty cells at its end."""
    # Some programs write a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    for cells in islice(sheet.iter_rows(), _MAX_ROWS):
        row = [_value(cell) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        source.check_shape(1, len(row))
        yield row


def _value(cell: Any) -> object:
    """The cell's value, with what its format adds to the meaning: leading zeros, per cent."""
    value = cell.value
    if isinstance(value, str):
        return value if value.strip() else None
    if type(value) in (int, float) and (style := cell.number_format) != "General":
        if re.fullmatch("00+", style) and isinstance(value, int):
            return str(value).zfill(len(style))
        if style.endswith("0%"):
            return float(f"{value * 100:.15g}")
    return value


def _filled(row: list[object]) -> int:
    return len(row) - row.count(None)


def _without_footnotes(
    rows: list[list[object]], width: int, source: TableSource
) -> list[list[object]]:
    end = cut = len(rows)
    while end and (not rows[end - 1] or is_footnote(_filled(rows[end - 1]), width)):
        end -= 1
        if not rows[end]:
            cut = end
    if footnotes := [row for row in rows[cut:] if row]:
        fact = f"Skipped {counted(len(footnotes), 'line')} under the table"
        last = quoted(cell_text(footnotes[0][-1]))
        source.notes.append(Remark(f"{fact}: {last}.", formal=f"{fact}."))
    return rows[:cut]
