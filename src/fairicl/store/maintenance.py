"""See what a store holds, prune it, and copy it to another."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Table, delete, func, select

from fairicl.errors import UsageError, suggest
from fairicl.messages import Reply
from fairicl.progress import SILENT, Progress
from fairicl.store.readings import is_reading_key
from fairicl.store.schema import (
    JOBS,
    MODELS,
    NEIGHBOURS,
    RECORD_TABLES,
    REPLIES,
    VECTORS,
    Record,
    decode_reply,
)
from fairicl.store.store import Store, chunks

Kind = Literal["answers", "answers as read", "embeddings", "neighbours", "batch jobs"]
_KINDS: dict[Table, Kind] = {
    REPLIES: "answers",
    VECTORS: "embeddings",
    NEIGHBOURS: "neighbours",
    JOBS: "batch jobs",
}
_SHORTEST_FINGERPRINT = 6


@dataclass(frozen=True)
class RecordGroup:
    """The records of one kind from one model."""

    kind: Kind
    name: str
    model_id: str
    fingerprint: str
    """Tells apart one id's endpoints and settings. Empty but for answers and jobs."""
    count: int
    bytes: int
    newest: int
    """Seconds since 1970."""
    usd: float | None
    """What the answers cost when bought, if any price was known."""


def contents(store: Store) -> list[RecordGroup]:
    return [group for table in _KINDS for group in _groups(store, table, [])]


def is_empty(reply: Reply) -> bool:
    """A server's hiccup, and no answer. Earlier versions stored these."""
    return reply.finish == "stop" and not reply.text.strip() and reply.label_logits is None


def prune(
    store: Store,
    *,
    model: str | None = None,
    older_than_days: float | None = None,
    embeddings: bool = False,
    empty: bool = False,
    apply: bool = False,
) -> list[RecordGroup]:
    """The answers, or the embeddings, that meet every condition. Only `apply` deletes them.

    Neighbour ids stay: they are small, and the prompts of the remaining answers hang on them.
    """
    if model is None and older_than_days is None and not embeddings and not empty:
        raise UsageError(
            "Say what to prune: --model NAME, --older-than DAYS, --embeddings or --empty."
        )
    if embeddings and empty:
        raise UsageError("Only answers can be empty. Leave out --embeddings or --empty.")
    table = VECTORS if embeddings else REPLIES
    conditions: list[ColumnElement[bool]] = []
    if model is not None and embeddings:
        known = [group.model_id for group in _groups(store, VECTORS, [])]
        if model not in known:
            raise _unknown("embeddings", model, known)
        conditions.append(table.c.model == model)
    elif model is not None:
        conditions.append(table.c.model.in_(fingerprints_of(store, model)))
    if older_than_days is not None:
        conditions.append(table.c.saved <= int(max(0, time.time() - older_than_days * 86400)))
    if empty:
        pages = store.scan(table, *conditions)
        records = [r for page in pages for r in page if is_empty(decode_reply(r.body))]
        going = _reply_groups(store, records)
        parts: list[Any] = [
            [table.c.key.in_(keys)] for keys in chunks(record.key for record in records)
        ]
    else:
        going, parts = _groups(store, table, conditions), [conditions]
    if apply and going:
        store.database.run(lambda c: [c.execute(delete(table).where(*p)).rowcount for p in parts])
        store.database.compact()
    return going


def copy(source: Store, target: Store, progress: Progress = SILENT) -> dict[Kind, int]:
    """Add to `target` what it lacks, and return how much that was. Safe to stop and repeat."""
    if source.location == target.location:
        raise UsageError(f"Both stores are {source.location}. Name another one to copy to.")
    added = dict.fromkeys(_KINDS.values(), 0)
    with progress.task("Copying", sum(_count(source, t) for t in RECORD_TABLES), "records") as done:
        for table in RECORD_TABLES:
            for page in source.scan(table):
                known = target.present(table, [record.key for record in page])
                target.add(table, [record for record in page if record.key not in known])
                if table in _KINDS:
                    added[_KINDS[table]] += len(page) - len(known)
                done(len(page))
    return added


def fingerprints_of(store: Store, model: str) -> list[str]:
    """The stored models that have this name, this id, or a fingerprint that starts so."""
    names = _names(store)
    found = [
        fingerprint
        for fingerprint, called in names.items()
        if model in called
        or (len(model) >= _SHORTEST_FINGERPRINT and fingerprint.startswith(model))
    ]
    if not found:
        raise _unknown("answers", model, [name for called in names.values() for name in called])
    return found


def _unknown(kind: Kind, model: str, known: list[str]) -> UsageError:
    hint = suggest(model, sorted(set(known))) if known else "It holds none at all."
    return UsageError(f"The store has no {kind} from {model!r}. {hint}")


def _names(store: Store) -> dict[str, tuple[str, str]]:
    found = {record.key: json.loads(record.body) for page in store.scan(MODELS) for record in page}
    return {
        key: (body["name"], body["id"]) for key, body in found.items() if "successor" not in body
    }


def _count(store: Store, table: Table) -> int:
    query = select(func.count()).select_from(table)
    return store.database.run(lambda connection: connection.scalar(query)) or 0


def _groups(store: Store, table: Table, conditions: list[ColumnElement[bool]]) -> list[RecordGroup]:
    if table is REPLIES:
        return _reply_groups(store, (r for page in store.scan(table, *conditions) for r in page))
    totals = func.count(), func.sum(func.length(table.c.body)), func.max(table.c.saved)
    query = select(table.c.model, *totals).where(*conditions).group_by(table.c.model)
    return _named(
        store, table, [(*row, None) for row in store.database.run(lambda c: c.execute(query).all())]
    )


def _reply_groups(store: Store, records: Iterable[Record]) -> list[RecordGroup]:
    """Every reply is read, which also finds damage."""
    whole: dict[str, tuple[int, int, int, float | None]] = {}
    readings: dict[str, tuple[int, int, int, float | None]] = {}
    for record in records:
        totals = readings if is_reading_key(record.key) else whole
        count, size, newest, usd = totals.get(record.model, (0, 0, 0, None))
        if (cost := json.loads(record.body)["cost_usd"]) is not None:
            usd = (usd or 0.0) + cost
        totals[record.model] = count + 1, size + len(record.body), max(newest, record.saved), usd
    groups = _named(store, REPLIES, [(model, *sums) for model, sums in whole.items()])
    in_part = _named(store, REPLIES, [(model, *sums) for model, sums in readings.items()])
    return groups + [replace(group, kind="answers as read") for group in in_part]


def _named(store: Store, table: Table, totals: list[tuple[Any, ...]]) -> list[RecordGroup]:
    names, groups = _names(store), []
    for model, *sums in totals:
        if table in (REPLIES, JOBS):
            (name, model_id), fingerprint = names.get(model, ("", "")), model
        else:
            name, model_id, fingerprint = "", model, ""
        groups.append(RecordGroup(_KINDS[table], name, model_id, fingerprint, *sums))
    return sorted(groups, key=lambda group: (group.model_id, group.fingerprint))
