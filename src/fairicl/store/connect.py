"""Finds and opens the store that a path or a URL names."""

import os
from pathlib import Path

from fairicl.errors import UsageError
from fairicl.locations import cache_dir, standard_cache_dir
from fairicl.progress import SILENT, Progress
from fairicl.store.database import Database
from fairicl.store.privacy import is_shared, make_private
from fairicl.store.read_only import ReadOnlyStore
from fairicl.store.store import Store

_DEFAULT_NAME = "answers.sqlite"


def store_location(url: str | Path | None = None) -> str | Path:
    """A PostgreSQL URL, or the path of a SQLite file."""
    text = str(url or os.environ.get("FAIRICL_STORE", ""))
    if not text:
        return cache_dir() / _DEFAULT_NAME
    scheme, separator, rest = text.partition("://")
    # A mistyped URL must not become a file with a password in its name.
    if not separator and not text.startswith(("postgres:", "postgresql:", "postgresql+")):
        return Path(text).expanduser()
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return Path(rest[1:]).expanduser()
    if separator and scheme.partition("+")[0] in ("postgresql", "postgres"):
        return text
    raise UsageError(
        "The store is not a URL that can be used. Write store=PATH, store=sqlite:///PATH or "
        "store=postgresql://USER@HOST/DATABASE."
    )


def open_store(
    url: str | Path | None = None, progress: Progress = SILENT, *, must_write: bool = True
) -> Store:
    """`progress` is warned if the store proves damaged, now or later.

    Unless `must_write`, a store that this user can only read is opened too, and left untouched.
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
    if not read_only:
        _make_cache_private()
    return ReadOnlyStore(database) if read_only else Store(database)


def _make_cache_private() -> None:
    """Close what earlier versions left open in the cache, unless a team shares it on purpose."""
    folder = cache_dir()
    if is_shared(folder / _DEFAULT_NAME):
        return
    # The pattern takes in the store's log and any damaged copies that were set aside.
    for path in (*folder.glob(f"{_DEFAULT_NAME}*"), folder / "indexes"):
        make_private(path)
    if folder == standard_cache_dir():
        make_private(folder)
