"""Writes answers and demonstrations' ids to a file of gzipped JSON lines, and reads them back.

The same answers always give the same bytes. Version 2 of the format added the day on which each
answer was given, and readings: replies cut down to the part that a run used.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

from sqlalchemy import Table

from fairicl.data.files import replacing
from fairicl.errors import UsageError
from fairicl.messages import Finish
from fairicl.store.maintenance import fingerprints_of
from fairicl.store.privacy import make_private
from fairicl.store.readings import is_reading_key, is_valid_reading, reading_in
from fairicl.store.retirements import retirements
from fairicl.store.schema import (
    MODELS,
    NEIGHBOURS,
    REPLIES,
    Record,
    decode_reply,
    make_record,
    saved_on,
    to_json,
)
from fairicl.store.store import Store, chunks

FORMAT = "fairicl answers"
VERSION = 2
_TABLE_BY_KIND = {"reply": REPLIES, "reading": REPLIES, "neighbours": NEIGHBOURS, "model": MODELS}


@dataclass
class ExportCounts:
    """Counts the answers that were written, and the rows whose demonstrations were."""

    replies: int = 0
    neighbours: int = 0


@dataclass
class ImportCounts:
    """Counts what an import did.

    Attributes:
        replies: The answers that were added.
        neighbours: The rows whose demonstrations were added.
        known_replies: The answers that the store had already.
        conflicting_neighbours: The rows for which the store had other demonstrations. It keeps
            them, so those rows' prompts differ from the ones that the file answers.
    """

    replies: int = 0
    neighbours: int = 0
    known_replies: int = 0
    conflicting_neighbours: int = 0


def export_answers(
    store: Store,
    path: str | Path,
    reply_keys: Iterable[str] | None = None,
    neighbour_keys: Iterable[str] | None = None,
    *,
    model: str | None = None,
) -> ExportCounts:
    """Write stored answers as they are, to a file that only its owner can read.

    Args:
        store: The store to read.
        path: The file to write.
        reply_keys: The keys of the answers to write. By default all are written.
        neighbour_keys: The keys of the demonstrations to write. By default all are written.
        model: Without `reply_keys`, write only the answers of this name, id or fingerprint.
    """
    if reply_keys is None:
        conditions = [] if model is None else [REPLIES.c.model.in_(fingerprints_of(store, model))]
        reply_keys = [record.key for page in store.scan(REPLIES, *conditions) for record in page]
    if neighbour_keys is None:
        neighbour_keys = [record.key for page in store.scan(NEIGHBOURS) for record in page]
    answers = _read_in_key_order(store, REPLIES, reply_keys)
    return _write_export(store, Path(path), answers, neighbour_keys, private=True)


def export_readings(
    store: Store, path: Path, readings: Iterable[Record], neighbour_keys: Iterable[str]
) -> ExportCounts:
    """Write the parts of their replies that a command's jobs used, to a file meant for sharing."""
    return _write_export(store, path, sorted(set(readings)), neighbour_keys, private=False)


def check_export(store: Store, path: Path) -> None:
    """Raise `UsageError` unless the path is new, empty or an earlier export.

    Any other file may be a store or the user's table, and must not be replaced.
    """
    if path.resolve() == Path(store.location):
        raise UsageError(f"{path} is the store itself. Export to another file.")
    if path.is_dir():
        raise UsageError(f"Cannot write {path}: it is a folder. Name a new file.")
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        with gzip.open(path, "rb") as file:
            _check_header(path, file)
    except (UsageError, OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        raise UsageError(
            f"{path} exists, and is not an export that this version wrote. Name a new file."
        ) from None


def import_answers(store: Store, path: str | Path) -> ImportCounts:
    """Add the records in an exported file to the store. Nothing in the store is replaced."""
    # The whole file is checked first, so that a damaged file adds nothing.
    for _ in _read_export(Path(path)):
        pass
    counts = ImportCounts()
    for table, entries in groupby(_read_export(Path(path)), key=lambda entry: entry[0]):
        for records in chunks(record for _, record in entries):
            keys = [record.key for record in records]
            stored_bodies = {stored.key: stored.body for stored in store.read(table, keys)}
            new_records = [record for record in records if record.key not in stored_bodies]
            store.add(table, new_records)
            if table is REPLIES:
                counts.replies += len(new_records)
                counts.known_replies += len(stored_bodies)
            elif table is NEIGHBOURS:
                counts.neighbours += len(new_records)
                counts.conflicting_neighbours += sum(
                    stored_bodies.get(record.key, record.body) != record.body for record in records
                )
    return counts


def _read_in_key_order(store: Store, table: Table, keys: Iterable[str]) -> Iterator[Record]:
    for chunk in chunks(sorted(set(keys))):
        yield from sorted(store.read(table, chunk))


def _write_export(
    store: Store,
    path: Path,
    answers: Iterable[Record],
    neighbour_keys: Iterable[str],
    *,
    private: bool,
) -> ExportCounts:
    """Write a header, the answers, the demonstrations' ids, and the records of the answers' models.

    The file replaces an earlier export only once it is complete.
    """
    counts, fingerprints = ExportCounts(), set()
    check_export(store, path)
    try:
        # With no name and no time in the gzip header, the same answers give the same bytes.
        with (
            replacing(path) as raw_file,
            gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw_file, mtime=0) as file,
        ):
            if private:
                make_private(Path(raw_file.name))
            file.write(to_json({"format": FORMAT, "version": VERSION}) + b"\n")
            for record in answers:
                kind = "reading" if is_reading_key(record.key) else "reply"
                file.write(_json_line(kind, record, record.day))
                fingerprints.add(record.model)
                counts.replies += 1
            for record in _read_in_key_order(store, NEIGHBOURS, neighbour_keys):
                file.write(_json_line("neighbours", record))
                counts.neighbours += 1
            for record in _read_in_key_order(store, MODELS, fingerprints):
                file.write(_json_line("model", record))
            for record in retirements(store, fingerprints):
                file.write(_json_line("model", record))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return counts


def _json_line(kind: str, record: Record, day: date | None = None) -> bytes:
    """Return a record as a line of the file. Its body is JSON already, and goes in unchanged."""
    fields = {"kind": kind, "key": record.key, "model": record.model}
    if day:
        fields["date"] = day.isoformat()
    return b'%s,"body":%s}\n' % (to_json(fields).removesuffix(b"}"), record.body)


def _read_export(path: Path) -> Iterator[tuple[Table, Record]]:
    """Yield each record in an exported file with its table. Raise `UsageError` at any fault."""
    line_number = 1
    try:
        with gzip.open(path, "rb") as file:
            _check_header(path, file)
            for line in file:
                line_number += 1
                entry = json.loads(line)
                table = _TABLE_BY_KIND[entry["kind"]]
                key, model, body = entry["key"], entry["model"], entry["body"]
                if not f"{key + model}".isprintable() or not _is_valid_body(table, key, body):
                    raise ValueError
                saved = saved_on(date.fromisoformat(entry["date"]) if "date" in entry else None)
                yield table, make_record(table, key, model, saved, to_json(body))
    except UsageError:
        raise
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        if line_number == 1 and not isinstance(error, EOFError | zlib.error):
            raise _not_an_export(path) from None
        raise UsageError(
            f"{path} is damaged or cut short near line {line_number:,}, so nothing was imported. "
            "Copy or export it again."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _check_header(path: Path, file: gzip.GzipFile) -> None:
    """Read the file's first line, and raise an error unless it is an export that we can read."""
    header = json.loads(file.readline(1000))
    if header["format"] != FORMAT:
        raise _not_an_export(path)
    if header["version"] not in range(1, VERSION + 1):
        raise UsageError(
            f"{path} was written by a newer fairicl (format {header['version']}; this one reads "
            f"format {VERSION}). Upgrade fairicl."
        )


def _not_an_export(path: Path) -> UsageError:
    return UsageError(
        f"{path} is not a file of answers. Make one with export=FILE or `fairicl store export "
        "FILE`; to read a store, use `fairicl store copy`."
    )


def _is_valid_body(table: Table, key: str, body: Any) -> bool:
    """Return whether every field of an imported record has the type that its table needs.

    A stored record is never replaced, so one that cannot be read back would spoil its key for good.
    """
    if table is NEIGHBOURS:
        return isinstance(body, list) and _all_are(body, int)
    if table is MODELS:
        return _all_are([body["name"], body["id"]], str)
    reply = decode_reply(to_json(body))
    reading = reading_in(reply)
    texts = [reply.text, reply.served_model, *(token.text for token in reply.tokens)]
    return (
        reply.finish in get_args(Finish)
        and is_reading_key(key) == (reading is not None)
        and (reading is None or is_valid_reading(reading))
        and _all_are(texts, str)
        and _all_are([reply.details, *(token.top for token in reply.tokens)], dict)
        and _all_are(astuple(reply.usage), int)
        and _all_are([*(reply.label_logits or ()), reply.cost_usd or 0], int, float)
        and (reply.label_logits is None or len(reply.label_logits) > 1)
        and all(_all_are(token.top.values(), int, float) for token in reply.tokens)
    )


def _all_are(values: Iterable[Any], *types: type) -> bool:
    return all(isinstance(value, types) for value in values)
