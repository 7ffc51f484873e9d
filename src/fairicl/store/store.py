"""Answers, neighbour ids and embeddings, each under a key made from its content."""

import json
import time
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
from fairicl.store.database import DamagedRecord, Database
from fairicl.store.readings import reading_key, request_key_of
from fairicl.store.schema import (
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
_NAME_SECONDS = 5


def chunks(items: Iterable[T], size: int = KEYS_PER_QUERY) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


class Store:
    """Safe for threads and processes. What is stored under a key never changes."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._name_again: dict[str, int] = {}

    @property
    def location(self) -> str:
        """The path or URL, with no password."""
        return self.database.location

    def replies(self, keys: Iterable[str]) -> dict[str, Reply]:
        return {record.key: decode_reply(record.body) for record in self.read(REPLIES, keys)}

    def stored(self, keys: Iterable[str], reader_id: str = "") -> set[str]:
        """Reads the replies, so that damage is found while a plan can still ask again."""
        return {key for key, _ in self.answers(keys, reader_id)}

    def answers(self, keys: Iterable[str], reader_id: str = "") -> Iterator[tuple[str, Record]]:
        """Yield each request's key with its whole reply or, failing that, this reader's reading."""
        for chunk in chunks(keys):
            whole = {record.key: record for record in self.read(REPLIES, chunk)}
            yield from whole.items()
            if reader_id:
                lacking = [reading_key(key, reader_id) for key in chunk if key not in whole]
                yield from ((request_key_of(r.key), r) for r in self.read(REPLIES, lacking))

    def save_replies(self, model: LanguageModel, replies: Mapping[str, Reply]) -> None:
        now, owner = int(time.time()), model.fingerprint
        records = [
            make_record(REPLIES, key, owner, now, encode_reply(reply))
            for key, reply in replies.items()
        ]
        # Now and then, not once: the file may have been replaced since.
        if records and now >= self._name_again.get(owner, 0):
            name = to_json({"name": model.name, "id": model.id})
            self.add(MODELS, [make_record(MODELS, owner, owner, now, name)])
            self._name_again[owner] = now + _NAME_SECONDS
        self.add(REPLIES, records)

    def neighbours(self, keys: Iterable[str]) -> dict[str, tuple[int, ...]]:
        return {r.key: tuple(json.loads(r.body)) for r in self.read(NEIGHBOURS, keys)}

    def save_neighbours(self, found: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
        """The first writer wins, so that prompts never change. Returns what now stands."""
        self._save(NEIGHBOURS, "", {key: to_json([*map(int, ids)]) for key, ids in found.items()})
        return self.neighbours(found)

    def vectors(self, keys: Iterable[str]) -> dict[str, NDArray[np.float32]]:
        return {r.key: np.frombuffer(r.body, "<f4") for r in self.read(VECTORS, keys)}

    def stored_vectors(self, keys: Iterable[str]) -> set[str]:
        return self.present(VECTORS, keys)

    def save_vectors(self, model_id: str, vectors: Mapping[str, ArrayLike]) -> None:
        bodies = {key: np.asarray(vector, "<f4").tobytes() for key, vector in vectors.items()}
        self._save(VECTORS, model_id, bodies)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Across threads, processes and, on PostgreSQL, machines. Freed when its holder dies."""
        with self.database.lock(name, wait=True):
            yield

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        """Like `lock`, but yields False at once if someone else holds it."""
        return self.database.lock(name, wait=False)

    def present(self, table: Table, keys: Iterable[str]) -> set[str]:
        query = _by_keys(table, whole=False)
        found: set[str] = set()
        for chunk in chunks(keys):
            found.update(
                self.database.run(lambda c, keys=chunk: c.scalars(query, {"keys": keys}).all())  # type: ignore[misc]
            )
        return found

    def read(self, table: Table, keys: Iterable[str]) -> Iterator[Record]:
        for chunk in chunks(keys):
            yield from self._checked(table, _by_keys(table, whole=True), {"keys": chunk})

    def scan(self, table: Table, *conditions: ColumnElement[bool]) -> Iterator[list[Record]]:
        """All matching records, a page at a time."""
        query = select(table).where(*conditions).order_by(table.c.key).limit(KEYS_PER_QUERY)
        last = ""
        while page := self._checked(table, query.where(table.c.key > last), {}):
            yield page
            last = page[-1].key

    def add(self, table: Table, records: Sequence[Record]) -> None:
        self.database.run(lambda connection: self.database.add(connection, table, records))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _save(self, table: Table, model: str, bodies: Mapping[str, bytes]) -> None:
        now = int(time.time())
        self.add(table, [make_record(table, key, model, now, body) for key, body in bodies.items()])

    def _checked(self, table: Table, query: Any, values: dict[str, Any]) -> list[Record]:
        def fetch(connection: Connection) -> list[Record]:
            records = [Record(*row) for row in connection.execute(query, values).all()]
            for record in records:
                if not is_intact(table, record):
                    raise DamagedRecord(f"key {record.key!r} in {table.name}")
            return records

        return self.database.run(fetch)


@cache
def _by_keys(table: Table, *, whole: bool) -> Any:
    wanted = table.c.key.in_(bindparam("keys", expanding=True))
    return select(table if whole else table.c.key).where(wanted)
