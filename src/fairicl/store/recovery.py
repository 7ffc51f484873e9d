"""Read records straight from the pages of a damaged SQLite file.

SQLite reads nothing once a file's header or the root of a table is lost, and its own recovery
is not in Python's `sqlite3`. A leaf page stands alone, though, and each record has a checksum,
so whatever passes that check is good wherever it lies. The layout read here is SQLite's
documented file format.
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
_LEAF = b"\x0d"
_LOG_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}


def intact_records(database: Path, log: Path) -> Iterator[tuple[Table, list[Record]]]:
    """The records of each page that still has any. A record may come more than once."""
    with ExitStack() as stack:
        main, wal = _mapped(database, stack), _mapped(log, stack)
        places = [(at // PAGE_SIZE + 1, main, at) for at in range(0, len(main), PAGE_SIZE)]
        for at in range(_LOG_HEADER, len(wal), _FRAME_HEADER + PAGE_SIZE):
            places.append((int.from_bytes(wal[at : at + 4]), wal, at + _FRAME_HEADER))
        latest = {number: (file, at) for number, file, at in places}

        def read_page(number: int) -> bytes:
            file, at = latest[number]
            return file[at : at + PAGE_SIZE]

        for _, file, at in reversed(places):
            if file[at : at + 1] == _LEAF:
                yield from _leaf(file[at : at + PAGE_SIZE], read_page).items()


def _mapped(path: Path, stack: ExitStack) -> mmap.mmap | bytes:
    if not path.exists() or not path.stat().st_size:
        return b""
    file = stack.enter_context(path.open("rb"))
    return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _leaf(page: bytes, read_page: Callable[[int], bytes]) -> dict[Table, list[Record]]:
    found = defaultdict(list)
    cells = min(int.from_bytes(page[3:5]), PAGE_SIZE // 8)
    for pointer in range(8, 8 + 2 * cells, 2):
        try:
            payload = _payload(page, int.from_bytes(page[pointer : pointer + 2]), read_page)
            record = Record(*_columns(payload))
        except (LookupError, ValueError, TypeError):
            continue
        for table in RECORD_TABLES:
            if is_intact(table, record):
                found[table].append(record)
                break
    return found


def _payload(page: bytes, at: int, read_page: Callable[[int], bytes]) -> bytes:
    """A cell's bytes, with those that spilled into a chain of other pages."""
    size, at = _varint(page, at)
    _, at = _varint(page, at)
    most, least = PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 // 255 - 23
    if size <= most:
        return page[at : at + size]
    here = least + (size - least) % (PAGE_SIZE - 4)
    here = here if here <= most else least
    payload, seen = bytearray(page[at : at + here]), set()
    following = int.from_bytes(page[at + here : at + here + 4])
    while len(payload) < size and following not in seen:
        seen.add(following)
        spill = read_page(following)
        payload += spill[4:]
        following = int.from_bytes(spill[:4])
    return bytes(payload[:size])


def _columns(payload: bytes) -> Iterator[Any]:
    start, at = _varint(payload, 0)
    for _ in Record._fields:
        kind, at = _varint(payload, at)
        if kind in (8, 9):
            yield kind - 8
            continue
        length = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES[kind]
        raw = payload[start : start + length]
        start += length
        if kind < 12:
            yield int.from_bytes(raw, signed=True)
        else:
            yield raw.decode() if kind % 2 else raw


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    return value << 8 | data[at + 8], at + 9
