"""What the batch services share: files of JSON lines, and jobs that are no longer there."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fairicl.errors import RunError
from fairicl.messages import Reply
from fairicl.models.base import BatchResult


def to_line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def from_lines(content: bytes) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in io.BytesIO(content) if line.strip())


def gone() -> BatchResult:
    """Providers delete jobs and results after some weeks. The requests must be asked again."""
    return BatchResult(True, "no longer held by the provider", 0, {}, {})


def sort_lines(
    lines: Iterable[dict[str, Any]], key: str, read: Callable[[dict[str, Any]], Reply | None]
) -> tuple[dict[str, Reply], dict[str, str]]:
    """Replies and errors by key. `read` raises for a failed line, and is None for an unrun one."""
    replies: dict[str, Reply] = {}
    errors: dict[str, str] = {}
    for line in lines:
        name = line[key]
        try:
            if (reply := read(line)) is not None:
                replies[name] = reply
        except RunError as error:
            errors[name] = str(error)
    return replies, errors
