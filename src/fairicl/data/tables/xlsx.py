"""Reads one sheet of an xlsx workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from fairicl.data.tables.compression import is_workbook
from fairicl.data.tables.header import (
    SAMPLE_ROWS,
    SampleRow,
    find_header,
    footnotes_notice,
    is_footnote,
)
from fairicl.data.tables.raw import RawTable, cell_text
from fairicl.data.tables.source import MAX_WORKBOOK_BYTES, TableSource, few_quoted, quoted
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice

MAX_COMPRESSION_RATIO = 200
"""Real workbooks unpack to some 10 or 20 times their size."""
_MAX_ROWS = 1_048_576


def read_workbook(data: bytes, source: TableSource) -> RawTable:
    """Read the sheet that the user named, or else the only sheet that holds a table."""
    try:
        _check_archive(data, source)
        with warnings.catch_warnings(action="ignore"):
            rows = _load(data, source)
    except UsageError:
        raise
    except Exception:  # A damaged workbook can make openpyxl raise nearly anything.
        raise source.error("the workbook is damaged or cut short. Save it again.") from None
    first_row = next(number for number, row in enumerate(rows) if row)
    stop = first_row + SAMPLE_ROWS + (source.options.header_row or 0)
    width = max(map(len, rows))
    source.check_shape(len(rows), width)
    sample = [
        SampleRow(number, [*map(cell_text, row), *[""] * (width - len(row))])
        for number, row in enumerate(rows[first_row:stop], first_row + 1)
    ]
    names, body_start = find_header(sample, source)
    body = [row for row in _without_footnotes(rows[first_row + body_start :], width, source) if row]
    raw = RawTable(names, [])
    columns = zip_longest(*body)
    for _ in names:
        raw.add_column(next(columns, [None] * len(body)))
    return raw


def _check_archive(data: bytes, source: TableSource) -> None:
    """Raise if the archive is no workbook, or unpacks to more than a real workbook would."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not is_workbook(archive):
            raise source.error("this is a zip archive inside another. Unpack it first.")
        # zipfile never gives more bytes than a member declares.
        size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WORKBOOK_BYTES, max(MAX_COMPRESSION_RATIO * len(data), 20_000_000))
    source.check_bytes(size, limit, "unpacks to")


def _load(data: bytes, source: TableSource) -> list[list[object]]:
    """Return the rows of the chosen sheet. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    sheet = _choose_sheet(book.worksheets, source)
    rows = list(_rows(sheet, source))
    if not any(rows):
        raise source.error(f"the sheet {quoted(sheet.title)} is empty. Choose another.")
    return rows


def _choose_sheet(sheets: list[Any], source: TableSource) -> Any:
    """Return the sheet that the user named, or else the only visible one that holds a table."""
    if (wanted := source.options.sheet) is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == str(wanted).strip().casefold():
                return sheet
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets):
            return sheets[int(wanted) - 1]
        titles = [sheet.title for sheet in sheets]
        raise source.error(f"there is no sheet {wanted!r}. {suggest(str(wanted), titles)}")
    samples = {sheet: list(islice(_rows(sheet, source), SAMPLE_ROWS)) for sheet in sheets}
    filled = [sheet for sheet in sheets if any(samples[sheet])]
    if not filled:
        raise source.empty_error()
    visible = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    tables = [sheet for sheet in visible if _looks_like_table(samples[sheet])] or visible
    if len(tables) > 1:
        first = source.override("sheet", sheets.index(tables[0]) + 1)
        raise source.error(
            f"the sheets {few_quoted([sheet.title for sheet in tables])} each hold a table. Choose "
            f"one by name or number, as in {first}."
        )
    if len(filled) > 1:
        source.notes.append(Notice("sheet_chosen", f"Read the sheet {quoted(tables[0].title)}."))
    return tables[0]


def _looks_like_table(rows: list[list[object]]) -> bool:
    """Tell a table from a cover or a page of notes, which has few rows of several cells."""
    return sum(_count_filled(row) > 1 for row in rows) > 2


def _rows(sheet: Any, source: TableSource) -> Iterator[list[object]]:
    """Yield each row, without the empty cells at its end."""
    # Some programs write a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    for cells in islice(sheet.iter_rows(), _MAX_ROWS):
        row = [_cell_value(cell) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        source.check_shape(1, len(row))
        yield row


def _cell_value(cell: Any) -> object:
    """Return the cell's value, with the leading zeros or the per cent that its format adds."""
    value = cell.value
    if isinstance(value, str):
        return value if value.strip() else None
    if type(value) in (int, float) and (style := cell.number_format) != "General":
        if re.fullmatch("00+", style) and isinstance(value, int):
            return str(value).zfill(len(style))
        if style.endswith("0%"):
            return float(f"{value * 100:.15g}")
    return value


def _count_filled(row: list[object]) -> int:
    return len(row) - row.count(None)


def _without_footnotes(
    rows: list[list[object]], width: int, source: TableSource
) -> list[list[object]]:
    """Drop any last rows of one cell each that a blank row sets off from the table."""
    end = table_end = len(rows)
    while end and (not rows[end - 1] or is_footnote(_count_filled(rows[end - 1]), width)):
        end -= 1
        if not rows[end]:
            table_end = end
    if footnotes := [row for row in rows[table_end:] if row]:
        source.notes.append(footnotes_notice(len(footnotes), cell_text(footnotes[0][-1])))
    return rows[:table_end]
