"""Keeps what a parser made of each PDF and DOCX file, so that no file is parsed twice.

An entry is a JSON file in `documents-v1/` in the cache folder. Its name is a hash of the document's
bytes and of the parser's version, so a renamed file is found again and an edited one is not.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from fairicl.data.documents.faults import DocumentFault, UnreadableDocument
from fairicl.data.files import write_text
from fairicl.locations import cache_dir
from fairicl.messages import digest

FOLDER_NAME = "documents-v1"
EXTRACTION_VERSION = 1
"""Raise this after any change to what `pdf.py` or `word.py` makes of a file, a limit included."""


class _Entry(BaseModel, frozen=True, extra="forbid"):
    """Holds a document's text, or else the name of its `DocumentFault`."""

    text: str
    fault: str


class TextCache:
    """Gives a document's text from the cache, or else from its parser."""

    def __init__(self) -> None:
        self._folder = cache_dir() / FOLDER_NAME

    def text(self, sha256: str, library: str, parse: Callable[[], str]) -> str:
        """Return the text of the document with this checksum. `parse` uses the package `library`.

        Raises:
            UnreadableDocument: If the parser refuses the document, now or in an earlier run.
        """
        file = self._folder / f"{digest(sha256, _parser_version(library))}.json"
        entry = _stored(file)
        if entry is None:
            try:
                entry = _Entry(text=parse(), fault="")
            except UnreadableDocument as error:
                entry = _Entry(text="", fault=error.fault.name)
            # A cache that cannot be written costs only the time to parse the file again.
            with suppress(OSError):
                # The folder is private, since it holds people's text.
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                write_text(file, entry.model_dump_json())
        if entry.fault:
            raise UnreadableDocument(DocumentFault[entry.fault])
        return entry.text


def _stored(file: Path) -> _Entry | None:
    """Return the entry in a file, or None if the file is absent or damaged."""
    try:
        entry = _Entry.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None
    return entry if entry.fault in ("", *DocumentFault.__members__) else None


@cache
def _parser_version(library: str) -> str:
    return f"{library} {version(library)} {EXTRACTION_VERSION}"
