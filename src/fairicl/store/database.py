"""Defines what the store needs from a database. SQLite and PostgreSQL each implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, inspect, select

from fairicl.errors import RunError, UsageError
from fairicl.store.schema import META, SCHEMA, VERSION, Record

T = TypeVar("T")


class StoreError(RunError):
    """The store cannot be read or written, so no more requests may be sent."""


class DamagedRecord(Exception):
    """A record's checksum does not match its contents."""


class Database(ABC):
    """Runs transactions and holds locks for a store. Any thread may call it.

    Attributes:
        location: The database's path or URL, with no password.
    """

    location: str

    @property
    def secrets(self) -> dict[str, str]:
        """Return the environment variables that another process needs to connect to `location`."""
        return {}

    @abstractmethod
    def run(self, transaction: Callable[[Connection], T]) -> T:
        """Call the function in one transaction, and return its result.

        It is called again after a recovery from damage or a lost connection, so it must be safe to
        repeat.
        """

    @abstractmethod
    def insert_new(self, table: Table) -> Any:
        """Return an INSERT statement for the table that skips any row whose key already exists."""

    @abstractmethod
    def lock(self, name: str, *, wait: bool) -> AbstractContextManager[bool]:
        """Take the named lock for the length of a block, and yield whether it was taken.

        With `wait`, this blocks until the lock is free. The lock is freed if its holder dies.
        """

    @abstractmethod
    def size(self) -> int:
        """Return the number of bytes that the store takes on disk."""

    @abstractmethod
    def compact(self) -> None:
        """Give the space of deleted records back to the disk."""

    @abstractmethod
    def close(self) -> None:
        """Close the connection. A later transaction opens a new one."""

    def add(self, connection: Connection, table: Table, records: Iterable[Record]) -> None:
        """Insert those of the records whose keys are not in the table yet."""
        # They go in order of key, so that two writers cannot deadlock on each other's rows.
        if rows := [record._asdict() for record in sorted(records)]:
            connection.execute(self.insert_new(table), rows)

    def is_set_up(self, connection: Connection) -> bool:
        """Return whether the store's tables exist. Raise `UsageError` if their format is newer.

        This only reads, so that a newer store is refused before anything in it changes.
        """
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
        """Create the store's tables, and record the version of their format."""
        SCHEMA.create_all(connection)
        connection.execute(self.insert_new(META), {"name": "version", "value": str(VERSION)})
        connection.commit()
