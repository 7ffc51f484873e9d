"""Answers and neighbour ids as gzipped JSON lines. The same answers give the same bytes.

Version 2 added readings (see `readings.py`), and the day on which each answer was given.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from datetime import date
from itertools import chain, groupby
from pathlib import Path
from typing import Any, get_args

from sqlalchemy import Table

from fairicl.data.files import replacing
from fairicl.errors import UsageError
from fairicl.messages import Finish
from fairicl.store.maintenance import fingerprints_of
from fairicl.store.privacy import make_private
from fairicl.store.readings import is_reading_key, is_sound, reading_in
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

FORMAT, VERSION = "fairicl answers", 2
_TABLES = {"reply": REPLIES, "reading": REPLIES, "neighbours": NEIGHBOURS, "model": MODELS}


@dataclass
class Exported:
    replies: int = 0
    neighbours: int = 0


@dataclass
class Imported:
    replies: int = 0
    neighbours: int = 0
    known: int = 0
    """Replies that the store had already."""
    other_neighbours: int = 0
    """Rows for which the store has chosen other neighbours, so their prompts differ."""


def export_answers(
    store: Store,
    path: str | Path,
    reply_keys: Iterable[str] | None = None,
    neighbour_keys: Iterable[str] | None = None,
    *,
    model: str | None = None,
) -> Exported:
    """Write stored answers as they are, to a file that only its owner can read.

    None means all. `model` narrows all replies to one name, id or fingerprint.
    """
    if reply_keys is None:
        only = [] if model is None else [REPLIES.c.model.in_(fingerprints_of(store, model))]
        reply_keys = [record.key for page in store.scan(REPLIES, *only) for record in page]
    if neighbour_keys is None:
        neighbour_keys = [record.key for page in store.scan(NEIGHBOURS) for record in page]
    answers = _in_order(store, REPLIES, reply_keys)
    return _write(store, Path(path), answers, neighbour_keys, private=True)


def export_readings(
    store: Store, path: Path, readings: Iterable[Record], neighbour_keys: Iterable[str]
) -> Exported:
    """Write what a command's jobs read of their replies, to a file that is meant to be shared."""
    return _write(store, path, sorted(set(readings)), neighbour_keys, private=False)


def _in_order(store: Store, table: Table, keys: Iterable[str]) -> Iterator[Record]:
    return chain.from_iterable(sorted(store.read(table, c)) for c in chunks(sorted(set(keys))))


def _write(
    store: Store,
    path: Path,
    answers: Iterable[Record],
    neighbour_keys: Iterable[str],
    *,
    private: bool,
) -> Exported:
    written, models = Exported(), set()
    check_export(store, path)
    try:
        with replacing(path) as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as file:
            if private:
                make_private(Path(raw.name))
            file.write(to_json({"format": FORMAT, "version": VERSION}) + b"\n")
            for record in answers:
                kind = "reading" if is_reading_key(record.key) else "reply"
                file.write(_line(kind, record, record.day))
                models.add(record.model)
                written.replies += 1
            for record in _in_order(store, NEIGHBOURS, neighbour_keys):
                file.write(_line("neighbours", record))
                written.neighbours += 1
            file.writelines(_line("model", record) for record in _in_order(store, MODELS, models))
            file.writelines(_line("model", record) for record in retirements(store, models))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return written


def check_export(store: Store, path: Path) -> None:
    """An export replaces only an earlier export: any other file may be a store or a table."""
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


def import_answers(store: Store, path: str | Path) -> Imported:
    """What the store has is never replaced. A bad file adds nothing."""
    for _ in _records(Path(path)):
        pass
    added = Imported()
    for table, pairs in groupby(_records(Path(path)), key=lambda pair: pair[0]):
        for records in chunks(record for _, record in pairs):
            known = {old.key: old.body for old in store.read(table, [r.key for r in records])}
            new = [record for record in records if record.key not in known]
            store.add(table, new)
            if table is REPLIES:
                added.replies += len(new)
                added.known += len(known)
            elif table is NEIGHBOURS:
                added.neighbours += len(new)
                added.other_neighbours += sum(known.get(r.key, r.body) != r.body for r in records)
    return added


def _line(kind: str, record: Record, day: date | None = None) -> bytes:
    fields = {"kind": kind, "key": record.key, "model": record.model}
    head = to_json(fields | {"date": day.isoformat()} if day else fields)
    return b'%s,"body":%s}\n' % (head[:-1], record.body)


def _records(path: Path) -> Iterator[tuple[Table, Record]]:
    number = 1
    try:
        with gzip.open(path, "rb") as file:
            _check_header(path, file)
            for line in file:
                number += 1
                entry = json.loads(line)
                table, key, model = _TABLES[entry["kind"]], entry["key"], entry["model"]
                if not f"{key + model}".isprintable() or not _is_sound(table, key, entry["body"]):
                    raise ValueError
                saved = saved_on(date.fromisoformat(entry["date"]) if "date" in entry else None)
                yield table, make_record(table, key, model, saved, to_json(entry["body"]))
    except UsageError:
        raise
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        if number == 1 and not isinstance(error, EOFError | zlib.error):
            raise _foreign(path) from None
        raise UsageError(
            f"{path} is damaged or cut short near line {number:,}, so nothing was imported. "
            "Copy or export it again."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _check_header(path: Path, file: gzip.GzipFile) -> None:
    header = json.loads(file.readline(1000))
    if header["format"] != FORMAT:
        raise _foreign(path)
    if header["version"] not in range(1, VERSION + 1):
        raise UsageError(
            f"{path} was written by a newer fairicl (format {header['version']}; this one reads "
            f"format {VERSION}). Upgrade fairicl."
        )


def _foreign(path: Path) -> UsageError:
    return UsageError(
        f"{path} is not a file of answers. Make one with export=FILE or `fairicl store export "
        "FILE`; to read a store, use `fairicl store copy`."
    )


def _is_sound(table: Table, key: str, body: Any) -> bool:
    """A record that cannot be read back would spoil its key for good."""
    if table is NEIGHBOURS:
        return isinstance(body, list) and _all(body, int)
    if table is MODELS:
        return _all([body["name"], body["id"]], str)
    reply = decode_reply(to_json(body))
    reading = reading_in(reply)
    return (
        reply.finish in get_args(Finish)
        and is_reading_key(key) == (reading is not None)
        and (reading is None or is_sound(reading))
        and _all([reply.text, reply.served_model, *(token.text for token in reply.tokens)], str)
        and _all([reply.details, *(token.top for token in reply.tokens)], dict)
        and _all(astuple(reply.usage), int)
        and _all([*(reply.label_logits or ()), reply.cost_usd or 0], int, float)
        and (reply.label_logits is None or len(reply.label_logits) > 1)
        and all(_all(token.top.values(), int, float) for token in reply.tokens)
    )


def _all(values: Iterable[Any], *kinds: type) -> bool:
    return all(isinstance(value, kinds) for value in values)
