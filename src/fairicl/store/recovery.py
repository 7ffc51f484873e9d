"""Reads records straight from the pages of a damaged SQLite file.

SQLite reads nothing once a file's header or the root of a table is lost, and its own recovery is
not available through Python's `sqlite3`. But a leaf page can be read by itself, and each record has
a checksum, so a record that passes that check is good wherever it lies. The layout that is read
here is SQLite's documented file format.
"""

import mmap
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sqlalchemy import Table

from fairicl.store.schema import RECORD_TABLES, Record, is_intact

PAGE_SIZE = 4096
_LEAF_PAGE_TYPE = b"\x0d"
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
"""The length of an integer, by its SQLite serial type."""

ReadPage = Callable[[int], bytes]


def intact_records(database: Path, log: Path) -> Iterator[tuple[Table, list[Record]]]:
    """Yield the intact records on each page of a database and its write-ahead log, by table.

    A record may be yielded more than once. Either file may be missing.
    """
    with ExitStack() as stack:
        database_bytes, log_bytes = _map_file(database, stack), _map_file(log, stack)
        # Each entry is a page's number, the file that holds it, and its offset in that file.
        pages = [
            (offset // PAGE_SIZE + 1, database_bytes, offset)
            for offset in range(0, len(database_bytes), PAGE_SIZE)
        ]
        for frame in range(_LOG_HEADER_BYTES, len(log_bytes), _FRAME_HEADER_BYTES + PAGE_SIZE):
            number = int.from_bytes(log_bytes[frame : frame + 4])
            pages.append((number, log_bytes, frame + _FRAME_HEADER_BYTES))
        latest_version = {number: (file, offset) for number, file, offset in pages}

        def read_page(number: int) -> bytes:
            file, offset = latest_version[number]
            return file[offset : offset + PAGE_SIZE]

        for _, file, offset in reversed(pages):
            if file[offset : offset + 1] == _LEAF_PAGE_TYPE:
                yield from _records_on_leaf(file[offset : offset + PAGE_SIZE], read_page).items()


def _map_file(path: Path, stack: ExitStack) -> mmap.mmap | bytes:
    """Map a file into memory until the stack closes. A missing file reads as empty."""
    if not path.exists() or not path.stat().st_size:
        return b""
    file = stack.enter_context(path.open("rb"))
    return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _records_on_leaf(page: bytes, read_page: ReadPage) -> dict[Table, list[Record]]:
    """Return the intact records on a leaf page, by the table that their checksums name."""
    records = defaultdict(list)
    row_count = min(int.from_bytes(page[3:5]), PAGE_SIZE // 8)
    # After the page's 8-byte header comes a 2-byte offset for each row.
    for pointer in range(8, 8 + 2 * row_count, 2):
        try:
            payload = _read_payload(page, int.from_bytes(page[pointer : pointer + 2]), read_page)
            record = Record(*_decode_columns(payload))
        except (LookupError, ValueError, TypeError):
            continue
        for table in RECORD_TABLES:
            if is_intact(table, record):
                records[table].append(record)
                break
    return records


def _read_payload(page: bytes, offset: int, read_page: ReadPage) -> bytes:
    """Return the bytes of the row at this offset, including any that overflow to other pages."""
    size, offset = _read_varint(page, offset)
    _row_id, offset = _read_varint(page, offset)
    # These are SQLite's limits on how much of a row stays on its leaf page.
    max_local, min_local = PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 // 255 - 23
    if size <= max_local:
        return page[offset : offset + size]
    local = min_local + (size - min_local) % (PAGE_SIZE - 4)
    if local > max_local:
        local = min_local
    payload, visited = bytearray(page[offset : offset + local]), set()
    next_page = int.from_bytes(page[offset + local : offset + local + 4])
    while len(payload) < size and next_page not in visited:
        visited.add(next_page)
        overflow = read_page(next_page)
        payload += overflow[4:]
        next_page = int.from_bytes(overflow[:4])
    return bytes(payload[:size])


def _decode_columns(payload: bytes) -> Iterator[Any]:
    """Yield a row's values. Its header gives each one's serial type, and the values follow it."""
    value_offset, header_offset = _read_varint(payload, 0)
    for _ in Record._fields:
        serial_type, header_offset = _read_varint(payload, header_offset)
        if serial_type in (8, 9):  # These stand for the integers 0 and 1, and take no bytes.
            yield serial_type - 8
            continue
        is_integer = serial_type < 12
        length = _INTEGER_BYTES[serial_type] if is_integer else (serial_type - 12) // 2
        raw = payload[value_offset : value_offset + length]
        value_offset += length
        if is_integer:
            yield int.from_bytes(raw, signed=True)
        else:  # An odd serial type is text, and an even one is a blob.
            yield raw.decode() if serial_type % 2 else raw


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the variable-length integer at this offset, and the offset of what follows it."""
    value = 0
    for position in range(offset, offset + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[offset + 8], offset + 9
