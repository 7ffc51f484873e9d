"""Telling a file's format from its bytes, and reading it."""

import os
import re
from pathlib import Path

import pandas as pd

from fairicl.data.tables.cells import Raw
from fairicl.data.tables.clean import Table, clean
from fairicl.data.tables.context import MAX_BYTES, Context
from fairicl.data.tables.delimited import read_delimited
from fairicl.data.tables.encoding import to_utf8
from fairicl.data.tables.options import ReadOptions
from fairicl.data.tables.typed import read_json, read_parquet
from fairicl.data.tables.workbook import read_workbook
from fairicl.errors import suggest

_DEFAULTS = ReadOptions()
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, so unpack it first",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"SQLite format 3": "a SQLite database",
}


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _DEFAULTS,
    *,
    key_format: str = "data.{}={}",
    written: bool = False,
) -> Table:
    """Read a file, which is never changed. `key_format` words the settings that messages name."""
    context = Context(str(path), options, key_format)
    raw = _parse(Path(os.path.expanduser(path)), context)  # noqa: PTH111
    return clean(raw, context, trim=True, written=written)


def tidy(frame: pd.DataFrame, options: ReadOptions = _DEFAULTS) -> Table:
    """Clean a frame as a file would be cleaned, but keep every row and column."""
    context = Context("The table", options)
    context.check_shape(*frame.shape)
    raw = Raw([str(name) for name in frame.columns], [])
    for _, column in frame.items():
        raw.add(column)
    return clean(raw, context, trim=False)


def _parse(path: Path, context: Context) -> Raw:
    data = _load(path, context)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:4096]):
        return read_parquet(data, context)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return read_workbook(data, context)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, data):
            raise context.error(
                f"this is a binary file ({kind}). Tables are read from CSV, xlsx, Parquet or "
                "JSON Lines."
            )
    data = to_utf8(data, context)
    if re.match(rb'\s*(?:\[\s*)?\{\s*["}]', data) or path.suffix.lower() in (".jsonl", ".ndjson"):
        return read_json(data, context)
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table\b)", data):
        raise context.error("this is a web page or XML, not a table. Save it as CSV or xlsx.")
    return read_delimited(data, context)


def _load(path: Path, context: Context) -> bytes:
    try:
        size = path.stat().st_size
        context.check_bytes(size, MAX_BYTES)
        with path.open("rb") as file:
            # A pipe has no size until it has been read.
            data = file.read() if size else file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        beside = sorted(other.name for other in path.parent.glob("*.*"))
        near = suggest(path.name, beside)
        hint = near if near.startswith("Did") else f"Looked in {path.parent.absolute()}."
        raise context.error(f"there is no such file. {hint}") from None
    except IsADirectoryError:
        raise context.error("this is a folder. Name the file that holds the table.") from None
    except OSError as fault:
        raise context.error(f"the file cannot be read ({fault.strerror}).") from None
    context.check_bytes(len(data), MAX_BYTES)
    return data
