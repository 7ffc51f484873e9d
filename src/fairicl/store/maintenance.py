"""Summarises what a store holds, prunes it, and copies it to another store."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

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
    SECONDS_PER_DAY,
    VECTORS,
    Record,
    decode_reply,
)
from fairicl.store.store import Store, chunks

Kind = Literal["answers", "answers as read", "embeddings", "neighbours", "batch jobs"]
Conditions = list[ColumnElement[bool]]

_KIND_BY_TABLE: dict[Table, Kind] = {
    REPLIES: "answers",
    VECTORS: "embeddings",
    NEIGHBOURS: "neighbours",
    JOBS: "batch jobs",
}
_MIN_FINGERPRINT_PREFIX = 6


@dataclass(frozen=True)
class RecordGroup:
    """Summarises the records of one kind from one model.

    Attributes:
        kind: What the records are. "answers as read" are the cut-down replies of a run's export.
        name: The config's name for the model, if it is known.
        model_id: The provider's id for the model.
        fingerprint: Tells apart one id's addresses and settings. Only answers and jobs have it.
        count: The number of records.
        bytes: The total size of their bodies.
        newest: When the newest was saved, in seconds since 1970.
        usd: What the answers cost, or None if no price was known.
    """

    kind: Kind
    name: str
    model_id: str
    fingerprint: str
    count: int
    bytes: int
    newest: int
    usd: float | None


@dataclass
class _Totals:
    """The figures of a `RecordGroup`, while they are being added up."""

    count: int = 0
    bytes: int = 0
    newest: int = 0
    usd: float | None = None


def contents(store: Store) -> list[RecordGroup]:
    """Return a summary of everything in the store, by kind and by model."""
    return [group for table in _KIND_BY_TABLE for group in _summarise(store, table, [])]


def is_empty(reply: Reply) -> bool:
    """Return whether a reply ended normally with nothing in it.

    Such a reply is a passing fault of the server, and not an answer. Earlier versions stored them.
    """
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
    """Summarise the answers that meet all the given conditions, and optionally delete them.

    Demonstrations' ids are never deleted. They are small, and the prompts of the remaining answers
    depend on them.

    Args:
        store: The store to prune.
        model: Select only records from the model with this name, id or fingerprint.
        older_than_days: Select only records that were saved at least this long ago.
        embeddings: Select embeddings in place of answers.
        empty: Select only replies with nothing in them.
        apply: Delete the selected records. By default nothing is deleted.
    """
    if model is None and older_than_days is None and not embeddings and not empty:
        raise UsageError(
            "Say what to prune: --model NAME, --older-than DAYS, --embeddings or --empty."
        )
    if embeddings and empty:
        raise UsageError("Only answers can be empty. Leave out --embeddings or --empty.")
    table = VECTORS if embeddings else REPLIES
    conditions: Conditions = []
    if model is not None:
        conditions.append(_is_from_model(store, table, model))
    if older_than_days is not None:
        cutoff = int(max(0, time.time() - older_than_days * SECONDS_PER_DAY))
        conditions.append(table.c.saved <= cutoff)

    if empty:
        records = [
            record
            for page in store.scan(table, *conditions)
            for record in page
            if is_empty(decode_reply(record.body))
        ]
        groups = _summarise_replies(store, records)
        key_chunks = chunks(record.key for record in records)
        deletions = [delete(table).where(table.c.key.in_(keys)) for keys in key_chunks]
    else:
        groups = _summarise(store, table, conditions)
        deletions = [delete(table).where(*conditions)]

    def delete_all(connection: Connection) -> None:
        for deletion in deletions:
            connection.execute(deletion).close()

    if apply and groups:
        store.database.run(delete_all)
        store.database.compact()
    return groups


def copy(source: Store, target: Store, progress: Progress = SILENT) -> dict[Kind, int]:
    """Add to `target` the records of `source` that it lacks, and return their number by kind.

    It is safe to interrupt a copy and to run it again.
    """
    if source.location == target.location:
        raise UsageError(f"Both stores are {source.location}. Name another one to copy to.")
    added = dict.fromkeys(_KIND_BY_TABLE.values(), 0)
    total = sum(_count_records(source, table) for table in RECORD_TABLES)
    with progress.task("Copying", total, "records") as advance:
        for table in RECORD_TABLES:
            for page in source.scan(table):
                present = target.present(table, [record.key for record in page])
                target.add(table, [record for record in page if record.key not in present])
                if table in _KIND_BY_TABLE:
                    added[_KIND_BY_TABLE[table]] += len(page) - len(present)
                advance(len(page))
    return added


def fingerprints_of(store: Store, model: str) -> list[str]:
    """Return the fingerprints of the stored models that `model` names, or raise `UsageError`.

    `model` may be a name, an id, or the first six or more characters of a fingerprint.
    """
    names_by_fingerprint = _model_names(store)
    may_be_fingerprint = len(model) >= _MIN_FINGERPRINT_PREFIX
    fingerprints = [
        fingerprint
        for fingerprint, names in names_by_fingerprint.items()
        if model in names or (may_be_fingerprint and fingerprint.startswith(model))
    ]
    if not fingerprints:
        known = [name for names in names_by_fingerprint.values() for name in names]
        raise _unknown_model("answers", model, known)
    return fingerprints


def _is_from_model(store: Store, table: Table, model: str) -> ColumnElement[bool]:
    """Return the SQL condition for one model's replies, or for one embedder's vectors."""
    if table is REPLIES:
        return table.c.model.in_(fingerprints_of(store, model))
    known_ids = [group.model_id for group in _summarise(store, table, [])]
    if model not in known_ids:
        raise _unknown_model("embeddings", model, known_ids)
    return table.c.model == model


def _unknown_model(kind: Kind, model: str, known: list[str]) -> UsageError:
    hint = suggest(model, sorted(set(known))) if known else "It holds none at all."
    return UsageError(f"The store has no {kind} from {model!r}. {hint}")


def _model_names(store: Store) -> dict[str, tuple[str, str]]:
    """Return each stored model's name and id, by its fingerprint."""
    bodies = {record.key: json.loads(record.body) for page in store.scan(MODELS) for record in page}
    # A record with a successor only says that a model is retired.
    return {
        key: (body["name"], body["id"]) for key, body in bodies.items() if "successor" not in body
    }


def _count_records(store: Store, table: Table) -> int:
    query = select(func.count()).select_from(table)
    return store.database.run(lambda connection: connection.scalar(query)) or 0


def _summarise(store: Store, table: Table, conditions: Conditions) -> list[RecordGroup]:
    """Summarise, by model, the table's records that meet all the conditions."""
    if table is REPLIES:
        pages = store.scan(table, *conditions)
        return _summarise_replies(store, (record for page in pages for record in page))
    figures = func.count(), func.sum(func.length(table.c.body)), func.max(table.c.saved)
    query = select(table.c.model, *figures).where(*conditions).group_by(table.c.model)
    rows = store.database.run(lambda connection: connection.execute(query).all())
    totals = {model: _Totals(count, size, newest) for model, count, size, newest in rows}
    return _as_groups(store, _KIND_BY_TABLE[table], totals)


def _summarise_replies(store: Store, records: Iterable[Record]) -> list[RecordGroup]:
    """Summarise whole replies and then readings, by model.

    Each record is read for its cost, which also finds any damage.
    """
    whole: dict[str, _Totals] = defaultdict(_Totals)
    readings: dict[str, _Totals] = defaultdict(_Totals)
    for record in records:
        totals = (readings if is_reading_key(record.key) else whole)[record.model]
        totals.count += 1
        totals.bytes += len(record.body)
        totals.newest = max(totals.newest, record.saved)
        if (cost := json.loads(record.body)["cost_usd"]) is not None:
            totals.usd = (totals.usd or 0.0) + cost
    return _as_groups(store, "answers", whole) + _as_groups(store, "answers as read", readings)


def _as_groups(store: Store, kind: Kind, totals: Mapping[str, _Totals]) -> list[RecordGroup]:
    """Give the totals for each value of `Record.model` their model's name, and sort them by id."""
    names, groups = _model_names(store), []
    for model, figures in totals.items():
        if kind in ("embeddings", "neighbours"):
            name, model_id, fingerprint = "", model, ""
        else:
            name, model_id = names.get(model, ("", ""))
            fingerprint = model
        groups.append(RecordGroup(kind, name, model_id, fingerprint, **asdict(figures)))
    return sorted(groups, key=lambda group: (group.model_id, group.fingerprint))
