"""CSV and its kin. Arrow reads regular files; Python's reader mends or explains the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fairicl.data.tables.aligned import aligned_records, space_fit
from fairicl.data.tables.cells import TEXT, Raw
from fairicl.data.tables.context import MAX_CELL_LENGTH, Context, quoted
from fairicl.data.tables.header import SAMPLE_ROWS, Record, find_header, is_footnote
from fairicl.data.tables.options import SEPARATORS
from fairicl.words import counted

_END = "\0"
_NAMES = {mark: name for name, mark in SEPARATORS.items()}


def read_delimited(data: bytes, context: Context) -> Raw:
    """`data` is UTF-8, with plain line ends and no NUL."""
    declared = None
    if hint := re.match(rb'"?sep=([ -!#-~\t])"?[,;\t]*(?=\n)', data, re.IGNORECASE):
        declared, data = hint[1].decode(), data[hint.end() :]
    separator = context.options.separator or declared or _find_separator(data, context)
    context.separator = separator
    if separator == " ":
        records = aligned_records(data.decode(), context)
    else:
        records = _records(data, separator, context)
    head = list(islice(records, SAMPLE_ROWS + (context.options.header_row or 0)))
    while not any(record.filled for record in head) and (
        more := list(islice(records, SAMPLE_ROWS))
    ):
        head = more
    context.check_shape(1, max((len(record.filled) for record in head), default=0))
    names, body = find_header(head, context)
    while names and not names[-1].strip() and all(len(r.cells) < len(names) for r in head[body:]):
        names = names[:-1]
    context.check_shape(data.count(b"\n"), len(names))
    if body < len(head) and separator != " ":
        columns = _with_arrow(data, separator, head[body], len(names))
        if columns is not None:
            return Raw(names, columns)
    rows = _regular((record for part in (head[body:], records) for record in part), names, context)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    while block := list(islice(rows, 20_000)):
        for chunk, cells in zip(chunks, zip(*block, strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()).dictionary_encode())
    return Raw(names, [pa.chunked_array(chunk, TEXT) for chunk in chunks])


def _find_separator(data: bytes, context: Context) -> str:
    lines = list(islice(filter(str.strip, _lines(data)), SAMPLE_ROWS))
    lines = list(dropwhile(lambda line: line.startswith("# "), lines)) or lines
    fits: dict[str, tuple[float, int]] = {}
    for mark in "\t;,|":
        try:
            rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
        except csv.Error:
            rows = [line.split(mark) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths and widths.total() >= min(len(rows) / 2, 10):
            width, count = max(widths.items(), key=lambda item: item[::-1])
            fits[mark] = (count / len(rows), width)
    # Spaces are in all kinds of text, so they have to fit better than any real separator.
    share, width = space_fit(lines)
    if width > 1 and (not fits or (share > max(fits.values())[0] and _only_in_cells(lines, fits))):
        return " "
    if not fits:
        return next((mark for mark in "\t;,|" if lines and mark in lines[0]), ",")
    best = max(fits, key=lambda mark: fits[mark])
    rivals = [mark for mark in fits if fits[mark] == fits[best]]
    if len(rivals) > 1 and "\t" not in rivals:
        choices = " or ".join(context.override("separator", _NAMES[mark]) for mark in rivals)
        raise context.error(f"more than one separator fits every line. Set {choices}.")
    if best == "\t" and all(line.count("\t") == line.count(",\t") for line in lines):
        return ","
    # Commas are common inside cells, so another mark that fits as many lines is the likelier.
    return next((mark for mark in "\t;" if mark in fits and fits[mark][0] == fits[best][0]), best)


def _only_in_cells(lines: list[str], marks: Iterable[str]) -> bool:
    """Whether the first line of several words has none of these marks."""
    header = next((line for line in lines if "  " in line.strip()), lines[0])
    return not any(mark in header for mark in marks) and any("  " in line for line in lines[1:])


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")


def _records(data: bytes, separator: str, context: Context) -> Iterator[Record]:
    # The reader takes an open quote for a cell that runs to the end: a last line shows it up.
    lines = (line for part in (_lines(data), ["\n", _END]) for line in part)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if reader.line_num > line and any(_swallows(cell, separator, cells) for cell in cells):
                raise context.error(
                    f"line {line:,} opens a quote that is not closed on that row. Close it, or "
                    'double it ("") inside a quoted cell.'
                )
            yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise context.too_long(f"line {line:,}") from None


def _swallows(cell: str, separator: str, cells: list[str]) -> bool:
    """Whether a quoted cell has run to the end of the file, or over whole rows."""
    inner = cell.split("\n")[1:-1]
    return cell.endswith(_END) or (
        len(cells) > 2
        and bool(inner)
        and all(row.count(separator) == len(cells) - 1 for row in inner)
    )


def _with_arrow(data: bytes, separator: str, first: Record, width: int) -> list[pa.Array] | None:
    """The columns, or None if the file needs a closer look."""
    start = 0
    for _ in range(first.line - 1):
        start = data.find(b"\n", start) + 1
    mark = re.escape(separator.encode())
    # Arrow keeps the quotes of a cell that starts with a space, and knows nothing of footnotes.
    if b' "' in data and re.search(rb"[\n" + mark + rb'] +"', data):
        return None
    if re.search(
        rb"\n[ " + mark + rb"]*\n.*[^\s" + mark + rb"]", data[max(start, len(data) - 2000) :]
    ):
        return None
    # Nor does it mind a file that ends inside a quote.
    if data.count(b'"', data.rfind(b"\n") + 1) % 2:
        return None
    spare = len(first.cells) - width if max(first.filled, default=0) < width else 0
    names = [str(place) for place in range(width + max(spare, 0))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 23),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        return None
    for place, column in enumerate(table.columns):
        for words in (chunk.dictionary for chunk in column.chunks):
            longest = pc.max(pc.binary_length(words)).as_py() or 0
            if longest > (MAX_CELL_LENGTH if place < width else 0):
                return None
            if pc.any(pc.match_substring(words, "\n")).as_py():
                return None
    return list(table.columns[:width])


def _regular(records: Iterable[Record], names: list[str], context: Context) -> Iterator[list[str]]:
    """Each row with one cell for each name."""
    width = len(names)
    after_blank = False
    footnotes: list[Record] = []
    for record in records:
        cells = record.cells
        if not "".join(cells).strip():
            after_blank = True
        elif after_blank and is_footnote(len(record.filled), width):
            footnotes.append(record)
        else:
            # They were not the end after all.
            for earlier in footnotes:
                yield _fitted(earlier, width, context)
            after_blank, footnotes = False, []
            yield cells if len(cells) == width else _fitted(record, width, context)
    if footnotes:
        context.notes.append(
            f"Skipped {counted(len(footnotes), 'line')} under the table: "
            f"{quoted(''.join(footnotes[0].cells).strip())}."
        )


def _fitted(record: Record, width: int, context: Context) -> list[str]:
    if len(record.cells) >= width and max(record.filled) < width:
        return record.cells[:width]
    separator = context.separator or ","
    fix = (
        "Quote any cell that holds the separator" if len(record.cells) > width else "Mend that line"
    )
    raise context.error(
        f"the rows are ragged: line {record.line:,} has {counted(len(record.cells), 'cell')} and "
        f"the header has {width:,}, split at each {_NAMES.get(separator, repr(separator))}. {fix}, "
        f"or, if the table was misread, set {context.override('separator', 'NAME')} or "
        f"{context.override('header_row', 'LINE')}."
    )
