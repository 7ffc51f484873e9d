"""Keeps the store in PostgreSQL, so that several machines can share it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sqlalchemy import (
    URL,
    Boolean,
    Connection,
    NullPool,
    Table,
    create_engine,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError, DBAPIError

from fairicl.errors import FairiclError, UsageError
from fairicl.messages import digest
from fairicl.store.database import DamagedRecord, Database, StoreError, T
from fairicl.store.schema import REPLIES, SCHEMA

PASSWORD_VARIABLE = "FAIRICL_STORE_PASSWORD"
_RECONNECT_WAITS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
"""The seconds to wait before each further try of a transaction."""
_DEFAULT_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
_SQLSTATE_DISK_FULL = "53100"
_SQLSTATE_DEADLOCK = "40P01"


class PostgreSQL(Database):
    """A store's tables on a PostgreSQL server. They are created if they do not exist.

    The password comes from the URL, or else from FAIRICL_STORE_PASSWORD. It is never shown.
    """

    def __init__(self, url_text: str) -> None:
        url = _parse_url(url_text)
        password_in_url = url.password or url.normalized_query.get("password", ("",))[0]
        self.password = password_in_url or os.environ.get(PASSWORD_VARIABLE) or None
        self.location = _without_passwords(url)
        url = url.difference_update_query(["password"])
        try:
            self._engine = create_engine(
                url.set(
                    drivername="postgresql+psycopg",
                    password=self.password,
                    query={**_DEFAULT_TIMEOUTS, **url.query},
                ),
                poolclass=NullPool,
                hide_parameters=True,
            )
        except ImportError:
            raise UsageError(
                "A PostgreSQL store needs psycopg. Run: pip install 'fairicl[cluster]'"
            ) from None
        self._mutex = threading.RLock()
        self._connection: Connection | None = None
        try:
            with self._engine.connect() as connection:
                # The lock keeps two processes from creating the tables at once.
                connection.execute(select(func.pg_advisory_xact_lock(_lock_number("open"))))
                if not self.is_set_up(connection):
                    self.set_up(connection)
        except DBAPIError as error:
            raise self._explain(error, UsageError) from None

    @property
    def secrets(self) -> dict[str, str]:
        """Return the password, if there is one, as the environment variable that a worker reads."""
        return {PASSWORD_VARIABLE: self.password} if self.password else {}

    def run(self, transaction: Callable[[Connection], T]) -> T:
        """Call the function in one transaction. Try again after a lost connection or a deadlock."""
        waits = iter(_RECONNECT_WAITS)
        with self._mutex:
            while True:
                connected = False
                try:
                    self._connection = self._connection or self._engine.connect()
                    connected = True
                    with self._connection.begin():
                        return transaction(self._connection)
                except DBAPIError as error:
                    self.close()
                    lost_connection = not connected or error.connection_invalidated
                    may_pass = lost_connection or _sqlstate(error) == _SQLSTATE_DEADLOCK
                    wait = next(waits, None)
                    if wait is None or not may_pass:
                        raise self._explain(error) from None
                    time.sleep(wait)
                except DamagedRecord as error:
                    raise StoreError(
                        f"The answer store at {self.location} has a damaged record: {error}. "
                        "Delete that row, and it will be asked for again."
                    ) from None

    def is_read_only(self) -> bool:
        """Return whether this role may not insert answers, or the server takes no writes at all."""
        server_is_read_only = func.current_setting("transaction_read_only") == "on"
        may_insert = func.has_table_privilege(REPLIES.name, "INSERT", type_=Boolean)
        query = select(server_is_read_only | ~may_insert)
        return bool(self.run(lambda connection: connection.scalar(query)))

    def insert_new(self, table: Table) -> Any:
        """Return an INSERT statement for the table that skips any row whose key already exists."""
        return _insert_new(table)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Take an advisory lock for the length of the block, and yield whether it was taken.

        The lock has a connection of its own, so the server frees it if this process dies.
        """
        connection = None
        try:
            try:
                connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                # Without these, the server takes two hours to notice that a machine has died.
                connection.exec_driver_sql(
                    "SET tcp_keepalives_idle=30; SET tcp_keepalives_interval=10; "
                    "SET tcp_keepalives_count=3"
                )
                try_lock = select(func.pg_try_advisory_lock(_lock_number(name)))
                while not (is_locked := bool(connection.scalar(try_lock))) and wait:
                    time.sleep(0.1)
            except DBAPIError as error:
                raise self._explain(error) from None
            yield is_locked
        finally:
            if connection is not None:
                _unlock_and_close(connection)

    def size(self) -> int:
        """Return the bytes that the store's tables and their indexes take on the server."""
        sizes = select(*[func.pg_total_relation_size(name) for name in SCHEMA.tables])
        return self.run(lambda connection: int(sum(connection.execute(sizes).one())))

    def compact(self) -> None:
        """Do nothing, since PostgreSQL reuses the space of deleted records by itself."""

    def close(self) -> None:
        """Close the connection. A later transaction opens a new one."""
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def _explain(
        self, error: DBAPIError, error_class: type[FairiclError] = StoreError
    ) -> FairiclError:
        """Turn the driver's error into a message for the user, with the password removed."""
        if _sqlstate(error) == _SQLSTATE_DISK_FULL:
            return StoreError(
                f"The answer store at {self.location} cannot be written: its disk is full. Free "
                "some space and run again; the answers saved so far are kept."
            )
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        if self.password:
            cause = cause.replace(self.password, "***")
        return error_class(
            f"The answer store at {self.location} cannot be used: {cause}. Check that the server "
            f"is up and the URL is right. A password goes in {PASSWORD_VARIABLE}."
        )


@cache
def _insert_new(table: Table) -> Any:
    return insert(table).on_conflict_do_nothing()


def _parse_url(text: str) -> URL:
    """Parse the store's URL. The error for a bad one does not repeat it, in case of a password."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password puts the rest of the password in the host, which would be shown.
    if url is None or "@" in f"{url.host}{url.database}":
        raise UsageError(
            "The store's URL cannot be read. Write postgresql://USER@HOST:PORT/DATABASE, and put "
            f"the password in {PASSWORD_VARIABLE}."
        )
    return url


def _without_passwords(url: URL) -> str:
    """Return the URL as text that is safe to show and to save."""
    return URL.create(
        "postgresql",
        username=url.username,
        host=url.host,
        port=url.port,
        database=url.database,
        query=url.difference_update_query(["password", "sslpassword"]).query,
    ).render_as_string()


def _unlock_and_close(connection: Connection) -> None:
    """Free the connection's lock at once. Closing alone frees it only when the server notices."""
    try:
        if not connection.invalidated:
            connection.execute(select(func.pg_advisory_unlock_all()))
    except DBAPIError:
        connection.invalidate()
    connection.close()


def _lock_number(name: str) -> int:
    """Return the integer that stands for a lock's name, since advisory locks have no names."""
    return int(digest("fairicl", name)[:15], 16)


def _sqlstate(error: DBAPIError) -> str | None:
    """Return the server's five-character code for the error, if it sent one."""
    return getattr(error.orig, "sqlstate", None)
