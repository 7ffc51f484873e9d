"""Keeps files readable by their owner alone, since stored replies can quote people's rows."""

import stat
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o600


def create_private(path: Path) -> None:
    """Create an empty file that only its owner can read, unless the file exists."""
    # An existing file is never opened: closing it would drop this process's SQLite locks on it.
    with suppress(FileExistsError):
        path.touch(OWNER_ONLY, exist_ok=False)


def make_private(path: Path) -> None:
    """Take all access to a file or a folder away from everyone but its owner, if possible."""
    # The path may be gone, belong to another user, or be on a disk that has no permissions.
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & ~stat.S_IRWXU:
            path.chmod(mode & stat.S_IRWXU)


def is_shared(path: Path) -> bool:
    """Return whether other users may write a store's file.

    SQLite never allows that by itself, so it shows that someone chose to share the store.
    """
    try:
        return bool(path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH))
    except OSError:
        return False
