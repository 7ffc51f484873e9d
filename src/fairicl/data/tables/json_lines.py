"""JSON Lines, or one JSON list of objects."""

import io
import json
from collections.abc import Iterator
from typing import Any

from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import TableSource, quoted


def read_json(data: bytes, source: TableSource) -> RawTable:
    columns: dict[str, list[object]] = {}
    count = 0
    for where, row in _objects(data, source):
        if not isinstance(row, dict):
            raise source.error(
                f'{where} is not a JSON object. Write each row as {{"column": value, ...}}.'
            )
        for name, value in _flat(row) if dict in map(type, row.values()) else row.items():
            column = columns.get(name)
            if column is None:
                source.check_shape(count, len(columns) + 1)
                column = columns[name] = []
            if len(column) != count:
                if len(column) > count:
                    raise source.error(f"{where} has the duplicate key {quoted(name)}. Rename one.")
                column.extend([None] * (count - len(column)))
            column.append(value)
        count += 1
    source.check_shape(count, len(columns))
    raw = RawTable(list(columns), [])
    for name in raw.names:
        column = columns.pop(name)
        raw.add(column + [None] * (count - len(column)))
    return raw


class _DuplicateKey(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        for name, value in pairs:
            if value != row[name] and value is not row[name]:
                raise _DuplicateKey(name)
    return row


def _objects(data: bytes, source: TableSource) -> Iterator[tuple[str, object]]:
    """The rows of JSON Lines, or of one JSON list."""
    decode = json.JSONDecoder(object_pairs_hook=_unique, strict=False).decode
    where = "the file"
    try:
        if data[:1000].lstrip().startswith(b"["):
            for number, row in enumerate(decode(data.decode()), 1):
                yield f"item {number:,}", row
            return
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), 1):
            if not line.isspace():
                where = f"line {number:,}"
                yield where, decode(line)
    except _DuplicateKey as key:
        raise source.error(
            f"{where} has the duplicate key {quoted(str(key))}. Rename one."
        ) from None
    except (ValueError, RecursionError) as fault:
        cause = fault.msg if isinstance(fault, json.JSONDecodeError) else "too deep or too long"
        raise source.error(
            f"{where} is not valid JSON ({cause}). Write one whole object on each line."
        ) from None


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in row.items():
        if isinstance(value, dict) and prefix.count(".") < 5:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
