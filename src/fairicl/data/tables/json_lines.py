"""Reads JSON Lines, or one JSON list of objects."""

import io
import json
from collections.abc import Iterator
from typing import Any

from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import TableSource, quoted


def read_json(data: bytes, source: TableSource) -> RawTable:
    """Read one row from each object. A key that an object lacks is a missing value."""
    columns: dict[str, list[object]] = {}
    row_count = 0
    for where, row in _objects(data, source):
        if not isinstance(row, dict):
            raise source.error(
                f'{where} is not a JSON object. Write each row as {{"column": value, ...}}.'
            )
        is_nested = dict in map(type, row.values())
        for name, value in _flatten(row, source.untouched) if is_nested else row.items():
            column = columns.get(name)
            if column is None:
                source.check_shape(row_count, len(columns) + 1)
                column = columns[name] = []
            if len(column) != row_count:
                if len(column) > row_count:
                    raise source.error(f"{where} has the duplicate key {quoted(name)}. Rename one.")
                column.extend([None] * (row_count - len(column)))
            column.append(value)
        row_count += 1
    source.check_shape(row_count, len(columns))
    raw = RawTable(list(columns), [])
    for name in raw.names:
        column = columns.pop(name)
        raw.add_column(column + [None] * (row_count - len(column)))
    return raw


class _DuplicateKey(Exception):
    """An object gives one key two different values."""


def _object_with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, and raise `_DuplicateKey` where `dict` would silently lose a value."""
    row = dict(pairs)
    if len(row) < len(pairs):
        for name, value in pairs:
            if value != row[name] and value is not row[name]:
                raise _DuplicateKey(name)
    return row


def _objects(data: bytes, source: TableSource) -> Iterator[tuple[str, object]]:
    """Yield each row, after the words for its place in a message, such as "line 3"."""
    decode = json.JSONDecoder(object_pairs_hook=_object_with_unique_keys, strict=False).decode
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
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long"
        raise source.error(
            f"{where} is not valid JSON ({cause}). Write one whole object on each line."
        ) from None


def _flatten(row: dict[str, Any], whole: str, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the row's values under dotted names, such as "home.town", down to six levels.

    The object that has the name `whole` is yielded as one value.
    """
    for name, value in row.items():
        is_whole = bool(whole) and (prefix + name).casefold() == whole.casefold()
        if isinstance(value, dict) and prefix.count(".") < 5 and not is_whole:
            yield from _flatten(value, whole, f"{prefix}{name}.")
        else:
            yield prefix + name, value
