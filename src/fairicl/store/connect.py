"""Finds and opens the store that a path or a URL names."""

import os
from pathlib import Path

from fairicl.errors import UsageError
from fairicl.locations import cache_dir, standard_cache_dir, user_path
from fairicl.progress import SILENT, Progress
from fairicl.store.database import Database
from fairicl.store.privacy import is_shared, make_private
from fairicl.store.store import ReadOnlyStore, Store

_DEFAULT_NAME = "answers.sqlite"


def store_location(url: str | Path | None = None) -> str | Path:
    """Return the path of a SQLite file, or a PostgreSQL URL as a string.

    Without `url`, the store is the one that FAIRICL_STORE names, or else the cache folder's.
    """
    text = str(url or os.environ.get("FAIRICL_STORE", ""))
    if not text:
        return cache_dir() / _DEFAULT_NAME
    scheme, separator, rest = text.partition("://")
    # A mistyped URL must not become a file with a password in its name.
    if not separator and not text.startswith(("postgres:", "postgresql:", "postgresql+")):
        return user_path(text)
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return user_path(rest[1:])
    if separator and scheme.partition("+")[0] in ("postgresql", "postgres"):
        return text
    raise UsageError(
        "The store is not a URL that can be used. Write store=PATH, store=sqlite:///PATH or "
        "store=postgresql://USER@HOST/DATABASE."
    )


def open_store(
    url: str | Path | None = None, progress: Progress = SILENT, *, must_write: bool = True
) -> Store:
    """Open a store, and create it if it does not exist.

    Args:
        url: A path or a URL. By default it is FAIRICL_STORE, or else a file in the cache folder.
        progress: Is warned if the store proves to be damaged, now or later.
        must_write: If false, a store that this user can only read is opened too, and not changed.
    """
    location = store_location(url)
    database: Database
    if isinstance(location, Path):
        from fairicl.store.sqlite import SQLite, is_read_only

        read_only = not must_write and is_read_only(location)
        database = SQLite(location, progress, read_only=read_only)
    else:
        from fairicl.store.postgres import PostgreSQL

        database = PostgreSQL(location)
        read_only = not must_write and database.is_read_only()
    if read_only:
        return ReadOnlyStore(database)
    _make_cache_private()
    return Store(database)


def _make_cache_private() -> None:
    """Make the cache's store and indexes readable by their owner alone, unless a team shares them.

    Earlier versions of fairicl left them readable by other users.
    """
    folder = cache_dir()
    if is_shared(folder / _DEFAULT_NAME):
        return
    # The pattern also matches the store's log, and any damaged copies that were set aside.
    for path in (*folder.glob(f"{_DEFAULT_NAME}*"), folder / "indexes"):
        make_private(path)
    if folder == standard_cache_dir():
        make_private(folder)
