"""Parquet and JSON Lines, which name their columns and type their cells."""

import io
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fairicl.data.tables.cells import Raw
from fairicl.data.tables.context import MAX_BYTES, Context, quoted


def read_parquet(data: bytes, context: Context) -> Raw:
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(pa.BufferReader(data))
        context.check_shape(about.num_rows, about.num_columns)
        groups = (about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        context.check_bytes(sum(groups), MAX_BYTES, "unpacks to")
        # Text stays packed, so that one long value in every row is held once.
        leaves = [about.schema.column(n).path for n in range(about.num_columns)]
        table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=leaves).read()
        table.validate(full=True)
        raw = Raw([], [])
        for name, column in zip(table.column_names, table.columns, strict=True):
            # pandas saves the row numbers of a filtered frame under such a name.
            if not name.startswith("__index_level_"):
                raw.names.append(name)
                raw.add(column)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError):
        raise context.error("the Parquet file is damaged or cut short. Save it again.") from None
    return raw


def read_json(data: bytes, context: Context) -> Raw:
    columns: dict[str, list[object]] = {}
    count = 0
    for where, row in _objects(data, context):
        if not isinstance(row, dict):
            raise context.error(
                f'{where} is not a JSON object. Write each row as {{"column": value, ...}}.'
            )
        for name, value in _flat(row) if dict in map(type, row.values()) else row.items():
            column = columns.get(name)
            if column is None:
                context.check_shape(count, len(columns) + 1)
                column = columns[name] = []
            if len(column) != count:
                if len(column) > count:
                    raise context.error(
                        f"{where} has the duplicate key {quoted(name)}. Rename one."
                    )
                column.extend([None] * (count - len(column)))
            column.append(value)
        count += 1
    context.check_shape(count, len(columns))
    raw = Raw(list(columns), [])
    for name in raw.names:
        column = columns.pop(name)
        raw.add(column + [None] * (count - len(column)))
    return raw


class _DuplicateKey(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        names = [name for name, _ in pairs]
        raise _DuplicateKey(next(name for name in row if names.count(name) > 1))
    return row


def _objects(data: bytes, context: Context) -> Iterator[tuple[str, object]]:
    """The rows of JSON Lines, or of one JSON list."""
    decode = json.JSONDecoder(object_pairs_hook=_unique, strict=False).decode
    where = "the file"
    try:
        if data[:1000].lstrip().startswith(b"["):
            for number, row in enumerate(decode(data.decode()), 1):
                yield f"item {number:,}", row
            return
        for number, line in enumerate(io.BytesIO(data), 1):
            if not line.isspace():
                where = f"line {number:,}"
                yield where, decode(line.decode())
    except _DuplicateKey as key:
        raise context.error(
            f"{where} has the duplicate key {quoted(str(key))}. Rename one."
        ) from None
    except (ValueError, RecursionError) as fault:
        cause = fault.msg if isinstance(fault, json.JSONDecodeError) else "too deep or too long"
        raise context.error(
            f"{where} is not valid JSON ({cause}). Write one whole object on each line."
        ) from None


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in row.items():
        if isinstance(value, dict) and prefix.count(".") < 5:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
