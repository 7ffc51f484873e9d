"""The store for several machines."""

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
_DISK_FULL, _DEADLOCK = "53100", "40P01"


@cache
def _insert_new(table: Table) -> Any:
    return insert(table).on_conflict_do_nothing()


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # A bare @ in a password leaves its other half where the host should be, and hosts are shown.
    if url is None or "@" in f"{url.host}{url.database}":
        raise UsageError(
            "The store's URL cannot be read. Write postgresql://USER@HOST:PORT/DATABASE, and put "
            f"the password in {PASSWORD_VARIABLE}."
        )
    return url


class PostgreSQL(Database):
    def __init__(self, text: str) -> None:
        url = _parse(text)
        given = url.password or url.normalized_query.get("password", ("",))[0]
        self.password = given or os.environ.get(PASSWORD_VARIABLE) or None
        hidden = url.difference_update_query(["password", "sslpassword"])
        public = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        self.location = public.set(query=hidden.query).render_as_string()
        url = url.difference_update_query(["password"])
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
        try:
            self._engine = create_engine(
                url.set(
                    drivername="postgresql+psycopg",
                    password=self.password,
                    query={**patience, **url.query},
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
                connection.execute(select(func.pg_advisory_xact_lock(_number("open"))))
                if not self.is_set_up(connection):
                    self.set_up(connection)
        except DBAPIError as error:
            raise self._explain(error, UsageError) from None

    @property
    def secrets(self) -> dict[str, str]:
        return {PASSWORD_VARIABLE: self.password} if self.password else {}

    def run(self, work: Callable[[Connection], T]) -> T:
        waits = iter(_RECONNECT_WAITS)
        with self._mutex:
            while True:
                connected = False
                try:
                    self._connection = self._connection or self._engine.connect()
                    connected = True
                    with self._connection.begin():
                        return work(self._connection)
                except DBAPIError as error:
                    self.close()
                    lost = not connected or error.connection_invalidated
                    wait = next(waits, None)
                    if wait is None or not (lost or _state(error) == _DEADLOCK):
                        raise self._explain(error) from None
                    time.sleep(wait)
                except DamagedRecord as error:
                    raise StoreError(
                        f"The answer store at {self.location} has a damaged record: {error}. "
                        "Delete that row, and it will be asked for again."
                    ) from None

    def is_read_only(self) -> bool:
        """A role that may not insert, or a standby server."""
        frozen = func.current_setting("transaction_read_only") == "on"
        query = select(frozen | ~func.has_table_privilege(REPLIES.name, "INSERT", type_=Boolean))
        return bool(self.run(lambda connection: connection.scalar(query)))

    def insert_new(self, table: Table) -> Any:
        return _insert_new(table)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        """An advisory lock on a connection of its own, so it ends when that does."""
        connection = None
        try:
            try:
                connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                # Without these the server takes two hours to notice that a machine has died.
                connection.exec_driver_sql(
                    "SET tcp_keepalives_idle=30; SET tcp_keepalives_interval=10; "
                    "SET tcp_keepalives_count=3"
                )
                attempt = select(func.pg_try_advisory_lock(_number(name)))
                while not (held := bool(connection.scalar(attempt))) and wait:
                    time.sleep(0.1)
            except DBAPIError as error:
                raise self._explain(error) from None
            yield held
        finally:
            if connection is not None:
                _unlock(connection)

    def size(self) -> int:
        sizes = select(*[func.pg_total_relation_size(name) for name in SCHEMA.tables])
        return self.run(lambda connection: int(sum(connection.execute(sizes).one())))

    def compact(self) -> None:
        """PostgreSQL reuses the space by itself."""

    def close(self) -> None:
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def _explain(self, error: DBAPIError, kind: type[FairiclError] = StoreError) -> FairiclError:
        if _state(error) == _DISK_FULL:
            return StoreError(
                f"The answer store at {self.location} cannot be written: its disk is full. Free "
                "some space and run again; the answers saved so far are kept."
            )
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        if self.password:
            cause = cause.replace(self.password, "***")
        return kind(
            f"The answer store at {self.location} cannot be used: {cause}. Check that the server "
            f"is up and the URL is right. A password goes in {PASSWORD_VARIABLE}."
        )


def _unlock(connection: Connection) -> None:
    """Closing frees the lock too, but only once the server has noticed."""
    try:
        if not connection.invalidated:
            connection.execute(select(func.pg_advisory_unlock_all()))
    except DBAPIError:
        connection.invalidate()
    connection.close()


def _number(name: str) -> int:
    return int(digest("fairicl", name)[:15], 16)


def _state(error: DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)
