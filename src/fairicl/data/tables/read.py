"""Tells a file's format from its bytes, and reads it into a tidy table."""

import codecs
import hashlib
import os
import re
from pathlib import Path

import pandas as pd

from fairicl.data.decoding import decode_text
from fairicl.data.tables import untouched
from fairicl.data.tables.clean import Table, clean
from fairicl.data.tables.compression import ZIP_SIGNATURES, unpack
from fairicl.data.tables.delimited import read_delimited
from fairicl.data.tables.guesses import non_ascii_word
from fairicl.data.tables.json_lines import read_json
from fairicl.data.tables.lookup import find_column
from fairicl.data.tables.options import ReadOptions
from fairicl.data.tables.parquet import read_parquet
from fairicl.data.tables.raw import RawTable
from fairicl.data.tables.source import MAX_BYTES, TableSource, quoted
from fairicl.data.tables.xlsx import read_workbook
from fairicl.errors import suggest
from fairicl.locations import user_path
from fairicl.notices import Notice

_DEFAULT_OPTIONS = ReadOptions()
_UNSUPPORTED_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, so unpack it first",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"SQLite format 3": "a SQLite database",
}
"""The first bytes of some files that people mistake for tables, and what a message calls them."""


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _DEFAULT_OPTIONS,
    *,
    key_format: str = "data.{}={}",
    written: bool = False,
    verbatim: bool = False,
    unless_unicode: bool = False,
) -> Table:
    """Read a file into a tidy table. The file is never changed.

    Args:
        path: CSV or similar text, xlsx, Parquet or JSON Lines, as it is or in a .gz or .zip.
        options: Settings for what the file does not show, such as its decimal mark.
        key_format: How messages spell a setting. A command with flags gives `"--{} {}"`.
        written: Whether to keep each cell untouched as well, in `Table.written`.
        verbatim: Like `written`, and long texts also stay untidied in `Table.frame`.
        unless_unicode: Whether to ignore a stated encoding if the file is Unicode. That suits a
            second table, since the encoding may have been stated for the first.
    """
    source = TableSource(str(path), options, key_format, unless_unicode=unless_unicode)
    raw = _parse(user_path(path), source)
    return clean(raw, source, trim=True, written=written, verbatim=verbatim)


def read_with_texts(
    path: str | os.PathLike[str], options: ReadOptions, column: str, key: str, key_format: str
) -> tuple[Table, pd.Series]:
    """Read a table as `read_table` does, but return one column apart, exactly as it is written.

    In the table, that column holds only stand-ins. A JSON object in it is returned as its text.
    `key` is the setting that named the column.
    """
    source = TableSource(str(path), options, key_format, untouched=column)
    raw = _parse(user_path(path), source)
    texts = untouched.set_aside(raw, column, key)
    table = clean(raw, source, trim=True)
    return table, untouched.put_back(table.frame[find_column(table.frame, column, key)], texts)


def tidy(
    frame: pd.DataFrame,
    options: ReadOptions = _DEFAULT_OPTIONS,
    *,
    written: bool = False,
    verbatim: bool = False,
) -> Table:
    """Clean a frame as a file would be cleaned, but keep every row and every distinct column.

    Args:
        frame: The table, which is never changed.
        options: The spellings of missing values, and the decimal mark.
        written: Whether to keep each cell untouched as well, in `Table.written`.
        verbatim: Like `written`, and long texts also stay untidied in `Table.frame`.
    """
    source = TableSource("The table", options)
    source.check_shape(*frame.shape)
    raw = RawTable([str(name) for name in frame.columns], [])
    for _, column in frame.items():
        raw.add_column(column)
    return clean(raw, source, trim=False, written=written, verbatim=verbatim)


def _parse(path: Path, source: TableSource) -> RawTable:
    """Load the file, and parse it with the reader of its format."""
    data, name = unpack(_load(path, source), path.name, source)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:4096]):
        return read_parquet(data, source)
    if data.startswith(ZIP_SIGNATURES):
        return read_workbook(data, source)
    for signature, description in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, data):
            raise source.error(
                f"this is a binary file ({description}). Tables are read from CSV, xlsx, Parquet "
                "or JSON Lines, which may be in a .gz or a .zip."
                + (" To read documents, name their folder." if description == "a PDF" else "")
            )
    data = _without_stray_marks(_to_utf8(data, source), source)
    if re.match(rb'\s*(?:\[\s*)?\{\s*["}]', data) or name.lower().endswith((".jsonl", ".ndjson")):
        return read_json(data, source)
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table\b)", data):
        raise source.error("this is a web page or XML, not a table. Save it as CSV or xlsx.")
    return read_delimited(data, source)


def _load(path: Path, source: TableSource) -> bytes:
    """Return the file's bytes, and record their hash in `source`."""
    try:
        size = path.stat().st_size
        source.check_bytes(size, MAX_BYTES)
        with path.open("rb") as file:
            # A pipe has no size until it has been read.
            data = file.read() if size else file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        neighbours = sorted(other.name for other in path.parent.glob("*"))
        hint = suggest(path.name, neighbours)
        if not hint.startswith("Did you mean"):
            hint = f"Looked in {path.parent.absolute()}."
        raise source.error(f"there is no such file. {hint}") from None
    except IsADirectoryError:
        raise source.error("this is a folder. Name the file that holds the table.") from None
    except OSError as error:
        raise source.error(f"the file cannot be read ({error.strerror}).") from None
    source.check_bytes(len(data), MAX_BYTES)
    source.sha256 = hashlib.sha256(data).hexdigest()
    return data


def _to_utf8(data: bytes, source: TableSource) -> bytes:
    """Return a text file's content as UTF-8, and warn if its encoding was a guess."""
    stated, setting = source.options.encoding, source.override("encoding", "NAME")
    try:
        text, encoding, is_guess = decode_text(data, stated, unless_unicode=source.unless_unicode)
        is_utf8 = encoding in ("ascii", "utf-8", "utf-8-sig")
        utf8 = data if is_utf8 else text.encode()
    except UnicodeError:
        raise source.error(
            f"the file is not {stated or 'Unicode or Windows-1252'} text: it is binary, cut short "
            f"or in another encoding. Save the table as CSV in UTF-8, or set {setting}."
        ) from None
    source.encoding, source.guessed_encoding = "utf-8" if is_utf8 else encoding, is_guess
    if is_guess:
        source.warnings.append(
            Notice(
                "encoding_guessed",
                f"The file is not Unicode, and was read as {encoding}.",
                private=f"{source.name} then holds {quoted(non_ascii_word(text) or text)}.",
                fix=f"If that is misspelt, set {setting}.",
            )
        )
    return utf8


def _without_stray_marks(data: bytes, source: TableSource) -> bytes:
    """Remove the marks that belong to no cell from UTF-8 text. Line ends stay as they are."""
    # A search for one byte is many times quicker than a longer one, so it comes first each time.
    if b"\0" in data and bytes(256) in data:
        raise source.error(
            "the file has a run of binary zeros, as a failed copy leaves in place of rows. "
            "Copy or save it again."
        )
    # DOS tools end a file with Ctrl-Z, joined files have a byte-order mark at each seam, and
    # some exports end a text with NUL.
    data = data.removesuffix(b"\x1a")
    for mark in (codecs.BOM_UTF8, b"\0"):
        if mark[:1] in data:
            data = data.replace(mark, b"")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\r\n")
    # Text copied from a chat or a README may still have its code fence.
    if fence := re.match(rb"```\w*", data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if not data or data.isspace():
        raise source.empty_error()
    return data
