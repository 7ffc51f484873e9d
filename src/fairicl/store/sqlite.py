"""The default store: one SQLite file, shared by the processes of one machine."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, NullPool, Table, create_engine
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from fairicl.data.settings import override
from fairicl.errors import FairiclError, UsageError
from fairicl.messages import digest
from fairicl.progress import Progress
from fairicl.store.database import DamagedRecord, Database, StoreError, T
from fairicl.store.privacy import create_private, make_private
from fairicl.store.recovery import PAGE_SIZE, intact_records
from fairicl.store.schema import REPLIES

_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_BUSY_SECONDS = 300
_FAULTS = (DBAPIError, sqlite3.Error, DamagedRecord, UnicodeDecodeError, OSError)


@cache
def _insert_new(table: Table) -> Any:
    return insert(table).on_conflict_do_nothing()


class SQLite(Database):
    def __init__(self, path: Path, progress: Progress, *, read_only: bool = False) -> None:
        self.path = path.expanduser().resolve()
        self.location = str(self.path)
        self._progress = progress
        self._read_only = read_only
        self._locks = _with_ending(self.path, ".locks")
        self._recovering = _with_ending(self.path, ".rescuing")
        self._engine = create_engine(
            _read_only_url(self.path)
            if read_only
            else URL.create("sqlite", database=self.location),
            poolclass=NullPool,
            hide_parameters=True,
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
        )
        self._mutex = threading.RLock()
        self._connection: Connection | None = None
        self._inode: int | None = None
        self._refuse_other_files()
        self.run(lambda connection: None)

    def run(self, work: Callable[[Connection], T]) -> T:
        with self._mutex:
            damaged = None
            for _ in range(4):
                try:
                    connection = self._connection or self._connect(damaged)
                    with connection.begin():
                        result = work(connection)
                except _FAULTS as error:
                    self.close()
                    if not _is_damage(error):
                        raise self._explain(error) from error
                    if self._read_only:
                        raise StoreError(
                            f"The answer store at {self.location} is damaged, or changed while it "
                            "was read, and is read-only. Copy it to a folder that you can write, "
                            "and name the copy with store=PATH: what is intact is then recovered."
                        ) from error
                    damaged = self._inode
                    continue
                except BaseException:
                    self.close()
                    raise
                # Another process may have set the file aside; then this work went with it.
                if self._inode == _inode(self.path):
                    return result
                self.close()
            raise StoreError(
                f"The answer store at {self.location} keeps getting damaged. Check its disk. "
                "SQLite is unsafe on a network disk: there, use store=postgresql://HOST/DATABASE."
            )

    def insert_new(self, table: Table) -> Any:
        return _insert_new(table)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        if self._read_only:
            yield True
            return
        lock = FileLock(self._locks / digest(name)[:32], thread_local=False)
        try:
            self._locks.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout):
                lock.acquire(blocking=wait)
        except OSError as error:
            raise self._explain(error) from error
        try:
            yield lock.is_locked
        finally:
            # Nobody queues for these, and each run and job has its own: leave no litter.
            if lock.is_locked and not wait:
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
            lock.release()

    def size(self) -> int:
        files = (self.path, _with_ending(self.path, "-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def compact(self) -> None:
        self.run(lambda connection: connection.exec_driver_sql("VACUUM").close())
        self.run(lambda c: c.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close())

    def close(self) -> None:
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def _refuse_other_files(self) -> None:
        """A mistyped `store=` must not get someone's file renamed as a damaged store."""
        if self.path.is_dir():
            raise UsageError(
                f"The answer store is a file, and {self.path} is a folder. "
                f"Use {override('store', str(self.path / 'answers.sqlite'))}."
            )
        if self._read_only or self.path.suffix in _SUFFIXES or not self.path.exists():
            return
        try:
            with self._engine.connect() as connection:
                self.is_set_up(connection)
        except DBAPIError as error:
            if _code(error) == sqlite3.SQLITE_NOTADB:
                raise UsageError(
                    f"{self.path} is not an answer store. Name a new file or an existing store, "
                    "as in store=answers.sqlite."
                ) from None

    def _connect(self, damaged: int | None) -> Connection:
        if self._read_only:
            return self._connect_to_read()
        with self.lock("open", wait=True):
            if damaged is not None and damaged == _inode(self.path):
                self._keep_damaged()
                _rename(self.path, self._recovering)
            # SQLite gives the -wal and -shm files the mode of this one.
            create_private(self.path)
            self._connection = connection = self._engine.connect()
            self._inode = _inode(self.path)
            is_set_up = self.is_set_up(connection)
            # With a write-ahead log, a commit outlives its process without waiting for the disk.
            for pragma in (f"page_size={PAGE_SIZE}", "journal_mode=WAL", "synchronous=NORMAL"):
                connection.exec_driver_sql(f"PRAGMA {pragma}").close()
            connection.commit()
            if not is_set_up:
                self.set_up(connection)
            if self._recovering.exists():
                self._recover(connection)
        return connection

    def _connect_to_read(self) -> Connection:
        self._connection = connection = self._engine.connect()
        if "vfs" in self._engine.url.query:
            connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE").close()
        self.is_set_up(connection)
        connection.commit()
        self._inode = _inode(self.path)
        return connection

    def _recover(self, connection: Connection) -> None:
        """The damaged file keeps a telling name until this ends, so a killed recovery is redone."""
        answers: set[str] = set()
        with connection.begin():
            log = _with_ending(self._recovering, "-wal")
            for table, records in intact_records(self._recovering, log):
                self.add(connection, table, records)
                if table is REPLIES:
                    answers.update(record.key for record in records)
        self._progress.warn(
            f"The answer store was damaged. It is set aside as {self._keep_damaged()}, and the "
            f"{len(answers):,} answers that were intact are in a new store. "
            "Any others will be asked for again."
        )

    def _keep_damaged(self) -> Path:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (_with_ending(self.path, f".damaged-{stamp}-{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        _rename(self._recovering, kept)
        return kept

    def _explain(self, error: Exception) -> FairiclError:
        code, cause = _code(error), getattr(error, "orig", error)
        no_room = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) in no_room:
            problem = "its disk is full"
        elif code == sqlite3.SQLITE_IOERR:
            problem = "its disk is full, over quota or failing"
        elif code == sqlite3.SQLITE_BUSY:
            return StoreError(
                f"Another program has kept the answer store at {self.location} locked for "
                f"{_BUSY_SECONDS} s. Close that program and run again."
            )
        else:
            return (UsageError if self._inode is None else StoreError)(
                f"The answer store at {self.location} cannot be used: {cause}. Check the folder "
                "and its permissions, or name another place with store=PATH or FAIRICL_CACHE_DIR."
                + " To use only the answers in it, add offline=true."
                * (not self._read_only and is_read_only(self.path))
            )
        return StoreError(
            f"The answer store at {self.location} cannot be written: {problem}. Free some space "
            "and run again; the answers saved so far are kept."
        )


def is_read_only(path: Path) -> bool:
    """Whether a store is there, but this user cannot write it or its companion files."""
    path = path.resolve()
    parts = [path.parent, *(_with_ending(path, end) for end in ("", "-wal", "-shm", ".locks"))]
    effective = os.access in os.supports_effective_ids
    return path.is_file() and any(
        part.exists() and not os.access(part, os.W_OK, effective_ids=effective) for part in parts
    )


def _read_only_url(path: Path) -> URL:
    """Reads the write-ahead log, which holds the latest answers, and creates no file."""
    options = {"uri": "true", "mode": "ro"}
    if not _with_ending(path, "-wal").exists():
        options["immutable"] = "1"
    elif not _with_ending(path, "-shm").exists():
        # With no locks, and so in exclusive mode, SQLite keeps the log's index in memory.
        options["vfs"] = "win32-none" if os.name == "nt" else "unix-none"
    return URL.create("sqlite", database=path.as_uri(), query=options)


def _with_ending(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _rename(source: Path, target: Path) -> None:
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            make_private(_with_ending(source, ending).rename(_with_ending(target, ending)))


def _inode(path: Path) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116
    except OSError:
        return None


def _code(error: Exception) -> int:
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


def _is_damage(error: Exception) -> bool:
    signs = ("Could not decode to UTF-8", "no such table", "no such column", "unsupported file")
    return (
        isinstance(error, DamagedRecord | UnicodeDecodeError)
        or _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or any(sign in str(getattr(error, "orig", "")) for sign in signs)
    )
