"""Keeps the store in one SQLite file, which the processes of one machine can share.

If the file proves to be damaged, it is set aside, and its intact records are copied to a new file.
"""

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

_STORE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_BUSY_SECONDS = 300
"""How long a transaction waits for another program's lock on the file."""
_MAX_TRANSACTION_TRIES = 4
_DATABASE_ERRORS = (DBAPIError, sqlite3.Error, DamagedRecord, UnicodeDecodeError, OSError)
_SIGNS_OF_DAMAGE = (
    "Could not decode to UTF-8",
    "no such table",
    "no such column",
    "unsupported file",
)


class SQLite(Database):
    """A store's tables in a SQLite file, which is created if it does not exist.

    Args:
        path: The file.
        progress: Is warned when a damaged file has been recovered.
        read_only: Whether to open the file without changing it or creating any other file.
    """

    def __init__(self, path: Path, progress: Progress, *, read_only: bool = False) -> None:
        self.path = path.resolve()
        self.location = str(self.path)
        self._progress = progress
        self._read_only = read_only
        self._lock_folder = _with_ending(self.path, ".locks")
        self._recovery_path = _with_ending(self.path, ".rescuing")
        """The name that a damaged file has while its records are being recovered."""
        if read_only:
            url = _read_only_url(self.path)
        else:
            url = URL.create("sqlite", database=self.location)
        self._engine = create_engine(
            url,
            poolclass=NullPool,
            hide_parameters=True,
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
        )
        self._mutex = threading.RLock()
        self._connection: Connection | None = None
        self._inode: int | None = None
        """Identifies the file that was last opened, which another process may have renamed."""
        self._refuse_other_files()
        self.run(lambda connection: None)

    def run(self, transaction: Callable[[Connection], T]) -> T:
        """Call the function in one transaction. If the file is damaged, recover and try again."""
        with self._mutex:
            damaged_inode = None
            for _ in range(_MAX_TRANSACTION_TRIES):
                try:
                    connection = self._connection or self._connect(damaged_inode)
                    with connection.begin():
                        result = transaction(connection)
                except _DATABASE_ERRORS as error:
                    self.close()
                    if not _is_damage(error):
                        raise self._explain(error) from error
                    if self._read_only:
                        raise StoreError(
                            f"The answer store at {self.location} is damaged, or changed while it "
                            "was read, and is read-only. Copy it to a folder that you can write, "
                            "and name the copy with store=PATH: what is intact is then recovered."
                        ) from error
                    damaged_inode = self._inode
                    continue
                except BaseException:
                    self.close()
                    raise
                # If another process has set the file aside, this transaction went to the old file.
                if self._inode == _inode_of(self.path):
                    return result
                self.close()
            raise StoreError(
                f"The answer store at {self.location} keeps getting damaged. Check its disk. "
                "SQLite is unsafe on a network disk: there, use store=postgresql://HOST/DATABASE."
            )

    def insert_new(self, table: Table) -> Any:
        """Return an INSERT statement for the table that skips any row whose key already exists."""
        return _insert_new(table)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Lock a file beside the store for the length of the block, and yield whether it is locked.

        A read-only store cannot create the file, and has no writes to guard, so it yields True.
        """
        if self._read_only:
            yield True
            return
        lock = FileLock(self._lock_folder / digest(name)[:32], thread_local=False)
        try:
            self._lock_folder.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout):
                lock.acquire(blocking=wait)
        except OSError as error:
            raise self._explain(error) from error
        try:
            yield lock.is_locked
        finally:
            # Each run and each job has a lock of its own, so their files would pile up. It is safe
            # to delete one, since nobody waits for such a lock.
            if lock.is_locked and not wait:
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
            lock.release()

    def size(self) -> int:
        """Return the bytes that the file and its write-ahead log take on disk."""
        files = (self.path, _with_ending(self.path, "-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def compact(self) -> None:
        """Rewrite the file without the space of deleted records, and empty the write-ahead log."""
        self._execute("VACUUM")
        self._execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close the connection. A later transaction opens a new one."""
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def _execute(self, sql: str) -> None:
        self.run(lambda connection: connection.exec_driver_sql(sql).close())

    def _refuse_other_files(self) -> None:
        """Raise `UsageError` if the path is a folder, or a file that is plainly not a store.

        Otherwise a mistyped `store=` would get one of the user's files renamed as a damaged store.
        """
        if self.path.is_dir():
            raise UsageError(
                f"The answer store is a file, and {self.path} is a folder. "
                f"Use {override('store', str(self.path / 'answers.sqlite'))}."
            )
        if self._read_only or self.path.suffix in _STORE_SUFFIXES or not self.path.exists():
            return
        try:
            with self._engine.connect() as connection:
                self.is_set_up(connection)
        except DBAPIError as error:
            if _error_code(error) == sqlite3.SQLITE_NOTADB:
                raise UsageError(
                    f"{self.path} is not an answer store. Name a new file or an existing store, "
                    "as in store=answers.sqlite."
                ) from None

    def _connect(self, damaged_inode: int | None) -> Connection:
        """Open the file, creating the tables if need be, and finish any recovery.

        If the file at the path still has `damaged_inode`, it is set aside first.
        """
        if self._read_only:
            return self._connect_to_read()
        with self.lock("open", wait=True):
            if damaged_inode is not None and damaged_inode == _inode_of(self.path):
                self._archive_damaged_file()  # An unfinished recovery may have left one.
                _rename_database(self.path, self._recovery_path)
            # SQLite gives the -wal and -shm files the same permissions as this one.
            create_private(self.path)
            self._connection = connection = self._engine.connect()
            self._inode = _inode_of(self.path)
            is_set_up = self.is_set_up(connection)
            # With a write-ahead log, a commit outlives its process without waiting for the disk.
            for pragma in (f"page_size={PAGE_SIZE}", "journal_mode=WAL", "synchronous=NORMAL"):
                connection.exec_driver_sql(f"PRAGMA {pragma}").close()
            connection.commit()
            if not is_set_up:
                self.set_up(connection)
            if self._recovery_path.exists():
                self._recover(connection)
        return connection

    def _connect_to_read(self) -> Connection:
        """Open the file without writing to it, and check the version of its format."""
        self._connection = connection = self._engine.connect()
        if "vfs" in self._engine.url.query:
            connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE").close()
        self.is_set_up(connection)
        connection.commit()
        self._inode = _inode_of(self.path)
        return connection

    def _recover(self, connection: Connection) -> None:
        """Copy the damaged file's intact records into the new file, and warn the user.

        The damaged file keeps its recovery name until the end, so a killed recovery is done again.
        """
        answer_keys: set[str] = set()
        with connection.begin():
            log = _with_ending(self._recovery_path, "-wal")
            for table, records in intact_records(self._recovery_path, log):
                self.add(connection, table, records)
                if table is REPLIES:
                    answer_keys.update(record.key for record in records)
        archived = self._archive_damaged_file()
        self._progress.warn(
            f"The answer store was damaged. It is set aside as {archived}, and the "
            f"{len(answer_keys):,} answers that were intact are in a new store. "
            "Any others will be asked for again."
        )

    def _archive_damaged_file(self) -> Path:
        """Give the file at the recovery path, if there is one, a dated name. Return that name."""
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (_with_ending(self.path, f".damaged-{stamp}-{number}") for number in count(1))
        unused_name = next(name for name in names if not name.exists())
        _rename_database(self._recovery_path, unused_name)
        return unused_name

    def _explain(self, error: Exception) -> FairiclError:
        """Turn an error of SQLite or of the file system into a message for the user."""
        code = _error_code(error)
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(
                f"Another program has kept the answer store at {self.location} locked for "
                f"{_BUSY_SECONDS} s. Close that program and run again."
            )
        out_of_space = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if code == sqlite3.SQLITE_FULL or out_of_space:
            return self._cannot_write("its disk is full")
        if code == sqlite3.SQLITE_IOERR:
            return self._cannot_write("its disk is full, over quota or failing")
        message = (
            f"The answer store at {self.location} cannot be used: {getattr(error, 'orig', error)}. "
            "Check the folder and its permissions, or name another place with store=PATH or "
            "FAIRICL_CACHE_DIR."
        )
        if not self._read_only and is_read_only(self.path):
            message += " To use only the answers in it, add offline=true."
        never_opened = self._inode is None
        return UsageError(message) if never_opened else StoreError(message)

    def _cannot_write(self, cause: str) -> StoreError:
        return StoreError(
            f"The answer store at {self.location} cannot be written: {cause}. Free some space "
            "and run again; the answers saved so far are kept."
        )


def is_read_only(path: Path) -> bool:
    """Return whether a store exists but this user cannot write it, its folder or its side files."""
    path = path.resolve()
    files = [_with_ending(path, ending) for ending in ("", "-wal", "-shm", ".locks")]
    effective_ids = os.access in os.supports_effective_ids
    return path.is_file() and any(
        needed.exists() and not os.access(needed, os.W_OK, effective_ids=effective_ids)
        for needed in (path.parent, *files)
    )


@cache
def _insert_new(table: Table) -> Any:
    return insert(table).on_conflict_do_nothing()


def _read_only_url(path: Path) -> URL:
    """Return a URL that opens the store without creating any file.

    It still reads the write-ahead log, which holds the latest answers.
    """
    options = {"uri": "true", "mode": "ro"}
    if not _with_ending(path, "-wal").exists():
        options["immutable"] = "1"
    elif not _with_ending(path, "-shm").exists():
        # With no locks, and so in exclusive mode, SQLite keeps the log's index in memory.
        options["vfs"] = "win32-none" if os.name == "nt" else "unix-none"
    return URL.create("sqlite", database=path.as_uri(), query=options)


def _with_ending(path: Path, ending: str) -> Path:
    """Return the path with `ending` added after its whole name, suffix included."""
    return path.with_name(path.name + ending)


def _rename_database(source: Path, target: Path) -> None:
    """Rename a SQLite file and its side files, where they exist, and make them private."""
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            make_private(_with_ending(source, ending).rename(_with_ending(target, ending)))


def _inode_of(path: Path) -> int | None:
    """Return the number that identifies the file now at this path, or None if there is none."""
    try:
        return os.stat(path).st_ino  # noqa: PTH116
    except OSError:
        return None


def _error_code(error: Exception) -> int:
    """Return SQLite's primary result code for the error, or 0 if it did not come from SQLite."""
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


def _is_damage(error: Exception) -> bool:
    """Return whether the error shows that the file's contents are damaged."""
    return (
        isinstance(error, DamagedRecord | UnicodeDecodeError)
        or _error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or any(sign in str(getattr(error, "orig", "")) for sign in _SIGNS_OF_DAMAGE)
    )
