"""Telling a file's format from its bytes, and reading it."""

import hashlib
import os
import re
from pathlib import Path

import pandas as pd

from fairicl.data.tables.clean import Table, clean
from fairicl.data.tables.compression import ZIP, unpack
from fairicl.data.tables.delimited import read_delimited
from fairicl.data.tables.encoding import to_utf8
from fairicl.data.tables.json_lines import read_json
from fairicl.data.tables.options import ReadOptions
from fairicl.data.tables.parquet import read_parquet
from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import MAX_BYTES, TableSource
from fairicl.data.tables.xlsx import read_workbook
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
    verbatim: bool = False,
) -> Table:
    """Read a file, which is never changed.

    Args:
        path: CSV or similar text, xlsx, Parquet or JSON Lines, as it is or in a .gz or .zip.
        options: Settings for what the file leaves open.
        key_format: How messages word a setting: `"--{} {}"` for a command's flags.
        written: Also keep each cell untouched, in `Table.written`.
        verbatim: The same, and leave long texts untidied in `Table.frame` too.
    """
    source = TableSource(str(path), options, key_format)
    raw = _parse(Path(os.path.expanduser(path)), source)  # noqa: PTH111
    return clean(raw, source, trim=True, written=written, verbatim=verbatim)


def tidy(
    frame: pd.DataFrame,
    options: ReadOptions = _DEFAULTS,
    *,
    written: bool = False,
    verbatim: bool = False,
) -> Table:
    """Clean a frame as a file would be cleaned, but keep every row and every distinct column.

    Args:
        frame: The table, which is never changed.
        options: Spellings of missing values, and the decimal mark.
        written: Also keep each cell untouched, in `Table.written`.
        verbatim: The same, and leave long texts untidied in `Table.frame` too.
    """
    source = TableSource("The table", options)
    source.check_shape(*frame.shape)
    raw = RawTable([str(name) for name in frame.columns], [])
    for _, column in frame.items():
        raw.add(column)
    return clean(raw, source, trim=False, written=written, verbatim=verbatim)


def _parse(path: Path, source: TableSource) -> RawTable:
    data, name = unpack(_load(path, source), path.name, source)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:4096]):
        return read_parquet(data, source)
    if data.startswith(ZIP):
        return read_workbook(data, source)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, data):
            raise source.error(
                f"this is a binary file ({kind}). Tables are read from CSV, xlsx, Parquet or "
                "JSON Lines, which may be in a .gz or a .zip."
            )
    data = to_utf8(data, source)
    if re.match(rb'\s*(?:\[\s*)?\{\s*["}]', data) or name.lower().endswith((".jsonl", ".ndjson")):
        return read_json(data, source)
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table\b)", data):
        raise source.error("this is a web page or XML, not a table. Save it as CSV or xlsx.")
    return read_delimited(data, source)


def _load(path: Path, source: TableSource) -> bytes:
    try:
        size = path.stat().st_size
        source.check_bytes(size, MAX_BYTES)
        with path.open("rb") as file:
            # A pipe has no size until it has been read.
            data = file.read() if size else file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        beside = sorted(other.name for other in path.parent.glob("*.*"))
        near = suggest(path.name, beside)
        hint = near if near.startswith("Did") else f"Looked in {path.parent.absolute()}."
        raise source.error(f"there is no such file. {hint}") from None
    except IsADirectoryError:
        raise source.error("this is a folder. Name the file that holds the table.") from None
    except OSError as fault:
        raise source.error(f"the file cannot be read ({fault.strerror}).") from None
    source.check_bytes(len(data), MAX_BYTES)
    source.sha256 = hashlib.sha256(data).hexdigest()
    return data
