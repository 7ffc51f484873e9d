"""Reads and writes answers, demonstrations' ids and embeddings, by keys made from their content."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import ColumnElement, Connection, Table, bindparam, select

from fairicl.messages import Reply
from fairicl.models.base import LanguageModel
from fairicl.store.database import DamagedRecord, Database, StoreError
from fairicl.store.readings import reading_key, request_key_of
from fairicl.store.schema import (
    JOBS,
    MODELS,
    NEIGHBOURS,
    REPLIES,
    VECTORS,
    Record,
    decode_reply,
    encode_reply,
    is_intact,
    make_record,
    to_json,
)

T = TypeVar("T")
KEYS_PER_QUERY = 900
_SECONDS_BETWEEN_NAME_WRITES = 5


def chunks(items: Iterable[T], size: int = KEYS_PER_QUERY) -> Iterator[list[T]]:
    """Yield the items in lists of `size`, which by default is as many keys as one query takes."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


class Store:
    """The answer store. Several threads and processes may use one store at once.

    What is stored under a key never changes: a second write to the same key is ignored. A method
    that reads by keys leaves out any key that has no record.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._next_name_write: dict[str, int] = {}

    @property
    def location(self) -> str:
        """Return the store's path or URL, with no password."""
        return self.database.location

    def replies(self, keys: Iterable[str]) -> dict[str, Reply]:
        """Return the whole replies to the requests with these keys."""
        return {record.key: decode_reply(record.body) for record in self.read(REPLIES, keys)}

    def stored(self, keys: Iterable[str], reader_id: str = "") -> set[str]:
        """Return the keys of the requests that have a whole reply, or this reader's reading.

        The records are read in full, so that damage is found while a plan can still ask again.
        """
        return {key for key, _ in self.answers(keys, reader_id)}

    def answers(self, keys: Iterable[str], reader_id: str = "") -> Iterator[tuple[str, Record]]:
        """Yield each request's key with its whole reply or, failing that, this reader's reading.

        A reading is the part of a reply that one reader used. A run's export holds only those.
        """
        for chunk in chunks(keys):
            whole = {record.key: record for record in self.read(REPLIES, chunk)}
            yield from whole.items()
            if reader_id:
                reading_keys = [reading_key(key, reader_id) for key in chunk if key not in whole]
                for record in self.read(REPLIES, reading_keys):
                    yield request_key_of(record.key), record

    def save_replies(self, model: LanguageModel, replies: Mapping[str, Reply]) -> None:
        """Store a model's replies by their requests' keys, and record the model's name."""
        now, fingerprint = int(time.time()), model.fingerprint
        records = [
            make_record(REPLIES, key, fingerprint, now, encode_reply(reply))
            for key, reply in replies.items()
        ]
        # The name is written every few seconds, since a damaged file may have been replaced.
        if records and now >= self._next_name_write.get(fingerprint, 0):
            name = to_json({"name": model.name, "id": model.id})
            self.add(MODELS, [make_record(MODELS, fingerprint, fingerprint, now, name)])
            self._next_name_write[fingerprint] = now + _SECONDS_BETWEEN_NAME_WRITES
        self.add(REPLIES, records)

    def neighbours(self, keys: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """Return the ids of the demonstrations that are stored under these keys."""
        return {
            record.key: tuple(json.loads(record.body)) for record in self.read(NEIGHBOURS, keys)
        }

    def save_neighbours(self, choices: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
        """Store demonstrations' ids by key, and return what the store now holds under those keys.

        If another run wrote a key first, that run's ids stay, so that prompts never change.
        """
        bodies = {key: to_json(list(map(int, ids))) for key, ids in choices.items()}
        self._save(NEIGHBOURS, "", bodies)
        return self.neighbours(choices)

    def vectors(self, keys: Iterable[str]) -> dict[str, NDArray[np.float32]]:
        """Return the embeddings that are stored under these keys."""
        return {
            record.key: np.frombuffer(record.body, "<f4") for record in self.read(VECTORS, keys)
        }

    def stored_vectors(self, keys: Iterable[str]) -> set[str]:
        """Return the keys that have an embedding, without reading the embeddings."""
        return self.present(VECTORS, keys)

    def save_vectors(self, model_id: str, vectors: Mapping[str, ArrayLike]) -> None:
        """Store an embedder's vectors by key, as 32-bit floats."""
        bodies = {key: np.asarray(vector, "<f4").tobytes() for key, vector in vectors.items()}
        self._save(VECTORS, model_id, bodies)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for the named lock, and hold it for the length of the block.

        It excludes other threads and processes and, on PostgreSQL, other machines. It is freed if
        its holder dies.
        """
        with self.database.lock(name, wait=True):
            yield

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        """Take the named lock for a block if it is free, without waiting. Yield whether it was."""
        return self.database.lock(name, wait=False)

    def present(self, table: Table, keys: Iterable[str]) -> set[str]:
        """Return the keys that have a record in the table, without reading or checking records."""
        query = _select_by_keys(table, keys_only=True)

        def fetch(chunk: list[str]) -> Sequence[str]:
            return self.database.run(
                lambda connection: connection.scalars(query, {"keys": chunk}).all()
            )

        return {key for chunk in chunks(keys) for key in fetch(chunk)}

    def read(self, table: Table, keys: Iterable[str]) -> Iterator[Record]:
        """Yield the table's records that have these keys, in no particular order."""
        query = _select_by_keys(table, keys_only=False)
        for chunk in chunks(keys):
            yield from self._fetch_intact(table, query, {"keys": chunk})

    def scan(self, table: Table, *conditions: ColumnElement[bool]) -> Iterator[list[Record]]:
        """Yield the table's records that meet all the conditions, in pages, in order of key."""
        query = select(table).where(*conditions).order_by(table.c.key).limit(KEYS_PER_QUERY)
        last_key = ""
        while page := self._fetch_intact(table, query.where(table.c.key > last_key), {}):
            yield page
            last_key = page[-1].key

    def add(self, table: Table, records: Sequence[Record]) -> None:
        """Insert those of the records whose keys are not in the table yet."""
        self.database.run(lambda connection: self.database.add(connection, table, records))

    def close(self) -> None:
        """Close the connection to the database."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _save(self, table: Table, model: str, bodies: Mapping[str, bytes]) -> None:
        """Store each body under its key, dated now."""
        now = int(time.time())
        self.add(table, [make_record(table, key, model, now, body) for key, body in bodies.items()])

    def _fetch_intact(self, table: Table, query: Any, parameters: dict[str, Any]) -> list[Record]:
        """Return a query's records. A bad checksum makes the database recover or raise an error."""

        def fetch(connection: Connection) -> list[Record]:
            records = [Record(*row) for row in connection.execute(query, parameters).all()]
            for record in records:
                if not is_intact(table, record):
                    raise DamagedRecord(f"key {record.key!r} in {table.name}")
            return records

        return self.database.run(fetch)


class ReadOnlyStore(Store):
    """A store that this user cannot write, for a run that sends no requests.

    The demonstrations and embeddings that the run works out are held in memory until it ends.
    """

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._in_memory: dict[Table, dict[str, Record]] = defaultdict(dict)

    def add(self, table: Table, records: Sequence[Record]) -> None:
        """Hold new records in memory. Raise `StoreError` for replies and jobs, which cost money."""
        if table in (REPLIES, JOBS):
            raise StoreError(f"The answer store at {self.location} is read-only.")
        stored = super().present(table, [record.key for record in records])
        for record in records:
            if record.key not in stored:
                self._in_memory[table].setdefault(record.key, record)

    def present(self, table: Table, keys: Iterable[str]) -> set[str]:
        """Return the keys that have a record in the database or in memory."""
        wanted = set(keys)
        return super().present(table, wanted) | (wanted & self._in_memory[table].keys())

    def read(self, table: Table, keys: Iterable[str]) -> Iterator[Record]:
        """Yield the records that have these keys, from the database or from memory."""
        wanted, in_memory = set(keys), self._in_memory[table]
        yield from super().read(table, wanted - in_memory.keys())
        yield from (in_memory[key] for key in wanted & in_memory.keys())


@cache
def _select_by_keys(table: Table, *, keys_only: bool) -> Any:
    """Return a SELECT of the rows whose key is in the list given as the parameter "keys"."""
    has_wanted_key = table.c.key.in_(bindparam("keys", expanding=True))
    return select(table.c.key if keys_only else table).where(has_wanted_key)
