"""What the store needs from SQLite and from PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, inspect, select

from fairicl.errors import RunError, UsageError
from fairicl.store.schema import META, SCHEMA, VERSION, Record

T = TypeVar("T")


class StoreError(RunError):
    """Answers cannot be read or kept, so no more may be bought."""


class DamagedRecord(Exception):
    """A record's checksum does not match."""


class Database(ABC):
    location: str
    """The path or URL, with no password."""

    @property
    def secrets(self) -> dict[str, str]:
        """The variables that another process needs, beside `location`, to connect."""
        return {}

    @abstractmethod
    def run(self, work: Callable[[Connection], T]) -> T:
        """One transaction. It is repeated after a recovery or a lost connection."""

    @abstractmethod
    def insert_new(self, table: Table) -> Any:
        """An INSERT that leaves existing keys alone."""

    @abstractmethod
    def lock(self, name: str, *, wait: bool) -> AbstractContextManager[bool]:
        """Yield whether the lock is held. It is freed when its holder dies."""

    @abstractmethod
    def size(self) -> int:
        """Bytes on disk."""

    @abstractmethod
    def compact(self) -> None:
        """Give the space of deleted records back."""

    @abstractmethod
    def close(self) -> None: ...

    def add(self, connection: Connection, table: Table, records: Iterable[Record]) -> None:
        # In key order, so that two writers never wait for each other's rows.
        if rows := [record._asdict() for record in sorted(records)]:
            connection.execute(self.insert_new(table), rows)

    def is_set_up(self, connection: Connection) -> bool:
        """Reads only, so that a newer store is refused before anything in it changes."""
        if not inspect(connection).has_table(META.name):
            return False
        version = connection.scalar(select(META.c.value).where(META.c.name == "version"))
        if version is not None and version != str(VERSION):
            raise UsageError(
                f"The answer store at {self.location} was written by a newer fairicl (format "
                f"{version}; this one reads format {VERSION}). It is unchanged. Upgrade fairicl, "
                "or name another store with store=PATH."
            )
        return version is not None

    def set_up(self, connection: Connection) -> None:
        SCHEMA.create_all(connection)
        connection.execute(self.insert_new(META), {"name": "version", "value": str(VERSION)})
        connection.commit()
