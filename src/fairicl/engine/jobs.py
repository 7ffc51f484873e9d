"""Records the batch jobs that a provider is working on, until their answers are stored."""

import json
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select

from fairicl.errors import UsageError, suggest
from fairicl.store import Store
from fairicl.store.schema import JOBS, Record, make_record, to_json


@dataclass(frozen=True)
class BatchJob:
    """A batch job that has been, or is about to be, submitted to a provider.

    Attributes:
        label: Our own name for the job. The job can be found by it if its id never reached us.
        keys: The keys of the requests in the job.
        most_usd: The most that the job can cost.
        id: The provider's id for the job, or None while we do not know that the job arrived.
    """

    label: str
    keys: list[str]
    most_usd: float
    id: str | None = None


def lock_name(label: str) -> str:
    """Return the name of the store's lock that is held while a job is submitted or polled."""
    return f"job {label}"


class BatchJobs:
    """Reads and writes the store's records of one model's unfinished batch jobs."""

    def __init__(self, store: Store, fingerprint: str) -> None:
        self._store = store
        self._fingerprint = fingerprint
        self._cached_keys: dict[str, frozenset[str]] = {}

    def keys_by_label(self) -> dict[str, frozenset[str]]:
        """Return the request keys of each unfinished job, by its label, oldest job first."""
        query = select(JOBS.c.key).where(JOBS.c.model == self._fingerprint).order_by(JOBS.c.saved)
        labels = self._store.database.run(lambda connection: connection.scalars(query).all())
        for label in labels:
            if label not in self._cached_keys and (job := self.get(label)):
                self._cached_keys[label] = frozenset(job.keys)
        return {label: self._cached_keys[label] for label in labels if label in self._cached_keys}

    def submitted_keys(self) -> frozenset[str]:
        """Return the keys of all the requests that are in any unfinished job."""
        return frozenset().union(*self.keys_by_label().values())

    def get(self, label: str) -> BatchJob | None:
        """Return the job with this label, or None if the store has no record of it."""
        for record in self._store.read(JOBS, [label]):
            return _decode(record)
        return None

    def save(self, job: BatchJob) -> None:
        """Record the job, replacing any earlier record with the same label."""
        body = to_json({"keys": job.keys, "most_usd": job.most_usd, "id": job.id})
        record = make_record(JOBS, job.label, self._fingerprint, int(time.time()), body)

        def replace_record(connection: Connection) -> None:
            connection.execute(delete(JOBS).where(JOBS.c.key == job.label))
            self._store.database.add(connection, JOBS, [record])

        self._store.database.run(replace_record)

    def drop(self, label: str) -> None:
        """Delete the record of the job with this label."""
        statement = delete(JOBS).where(JOBS.c.key == label)
        self._store.database.run(lambda connection: connection.execute(statement).close())


def forget_job(store: Store, job_id: str) -> int:
    """Delete the record of the job with this provider's id, and return its number of requests."""
    records = {_decode(record).id: record for page in store.scan(JOBS) for record in page}
    if (record := records.get(job_id)) is None:
        known_ids = list(filter(None, records))
        hint = suggest(job_id, known_ids) if known_ids else "It has no unfinished jobs."
        raise UsageError(f"The store has no batch job {job_id!r}. {hint}")
    BatchJobs(store, record.model).drop(record.key)
    return len(_decode(record).keys)


def _decode(record: Record) -> BatchJob:
    return BatchJob(label=record.key, **json.loads(record.body))
