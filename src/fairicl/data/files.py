"""Writes files so that each is either whole or absent, even if the process is killed."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def hidden_sibling(path: Path) -> Path:
    """Return an unused name in the same folder, from which a rename to `path` is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft to write to, which replaces `path` if the block ends without an exception."""
    draft = hidden_sibling(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace the file with this text, in UTF-8 and with exactly one line end after it."""
    with replacing(path) as file:
        file.write(text.rstrip("\n").encode() + b"\n")
