"""Lets an interrupted run go on even though its function has no `model.version`.

Such a function's answers are stored under a version that fairicl makes up. A file in the cache
holds that version until the command finishes, so that only an unfinished command finds it again.
"""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairicl.data.files import write_text
from fairicl.locations import cache_dir
from fairicl.messages import digest


class Resumption:
    """Keeps the made-up version of one command until that command finishes."""

    def __init__(self, *, read_only: bool) -> None:
        self._read_only = read_only
        self._version = ""
        self._file: Path | None = None

    def version(self, command: Iterable[str]) -> str:
        """Return the version of an unfinished run of this command, or else a new one.

        `command` holds the texts that tell this command from others. Only the first call reads it.
        """
        if not self._version:
            file = cache_dir() / "unfinished" / digest(*command)[:32]
            with suppress(OSError, ValueError):
                self._version = file.read_text("ascii").strip()
            self._version = self._version or f"none given ({uuid.uuid4()})"
            if not self._read_only:
                with suppress(OSError):  # A run with its own store needs no cache folder.
                    write_text(file, self._version)
                    self._file = file
        return self._version

    def finish(self) -> None:
        """Record that the command has finished, so that the next one asks afresh."""
        if self._file:
            self._file.unlink(missing_ok=True)
