"""Batch jobs that are with a provider, remembered until their answers are stored."""

import json
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select

from fairicl.errors import UsageError, suggest
from fairicl.store import Store
from fairicl.store.schema import JOBS, Record, make_record, to_json


@dataclass(frozen=True)
class BatchJob:
    label: str
    keys: list[str]
    most_usd: float
    id: str | None = None
    """None while we do not know whether the submission arrived."""


def lock_name(label: str) -> str:
    """Held while a job is submitted or looked at."""
    return f"job {label}"


class BatchJobs:
    """One model's open jobs."""

    def __init__(self, store: Store, fingerprint: str) -> None:
        self._store = store
        self._fingerprint = fingerprint
        self._keys: dict[str, frozenset[str]] = {}

    def keys(self) -> dict[str, frozenset[str]]:
        """The requests of each job, by label."""
        query = select(JOBS.c.key).where(JOBS.c.model == self._fingerprint).order_by(JOBS.c.saved)
        labels = self._store.database.run(lambda connection: connection.scalars(query).all())
        for label in labels:
            if label not in self._keys and (job := self.get(label)):
                self._keys[label] = frozenset(job.keys)
        return {label: self._keys[label] for label in labels if label in self._keys}

    def get(self, label: str) -> BatchJob | None:
        for record in self._store.read(JOBS, [label]):
            return _decode(record)
        return None

    def save(self, job: BatchJob) -> None:
        body = to_json({"keys": job.keys, "most_usd": job.most_usd, "id": job.id})
        record = make_record(JOBS, job.label, self._fingerprint, int(time.time()), body)

        def replace(connection: Connection) -> None:
            connection.execute(delete(JOBS).where(JOBS.c.key == job.label))
            self._store.database.add(connection, JOBS, [record])

        self._store.database.run(replace)

    def drop(self, label: str) -> None:
        statement = delete(JOBS).where(JOBS.c.key == label)
        self._store.database.run(lambda connection: connection.execute(statement).close())


def forget_job(store: Store, job_id: str) -> int:
    """Drop the record of an open job, and say how many requests it held."""
    records = {_decode(record).id: record for page in store.scan(JOBS) for record in page}
    if (record := records.get(job_id)) is None:
        known = list(filter(None, records))
        hint = suggest(job_id, known) if known else "It has none open."
        raise UsageError(f"The store has no batch job {job_id!r}. {hint}")
    BatchJobs(store, record.model).drop(record.key)
    return len(_decode(record).keys)


def _decode(record: Record) -> BatchJob:
    return BatchJob(record.key, **json.loads(record.body))
