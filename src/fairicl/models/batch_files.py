"""What the batch services share: files of JSON lines, and jobs that are no longer there."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fairicl.errors import RunError
from fairicl.messages import Reply
from fairicl.models.base import (
    BatchResult,
    EmptyReply,
    ModelUnavailable,
    RequestDeclined,
    RequestRejected,
)


def to_line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def from_lines(content: bytes) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in io.BytesIO(content) if line.strip())


def gone() -> BatchResult:
    """Providers delete results after some weeks, and hide them from other accounts."""
    return BatchResult(False, "not found", 0, {}, {}, lost=True)


def ended(
    state: str,
    lines: Iterable[dict[str, Any]],
    key: str,
    read: Callable[[dict[str, Any]], Reply | None],
    cause: RunError | None = None,
) -> BatchResult:
    """`read` raises for a failed line, and is None for an unrun one. `cause` is the job's own."""
    replies: dict[str, Reply] = {}
    errors: dict[str, RunError] = {}
    for line in lines:
        name = line[key]
        try:
            if (reply := read(line)) is not None:
                replies[name] = reply
        except RequestDeclined as declined:
            replies[name] = declined.reply
        except RunError as error:
            errors[name] = error
    lasting = (one for one in (cause, *errors.values()) if isinstance(one, ModelUnavailable))
    return BatchResult(
        finished=True,
        state=state,
        done=len(replies) + len(errors),
        replies=replies,
        errors={name: str(error) for name, error in errors.items()},
        rejected=frozenset(n for n, error in errors.items() if isinstance(error, RequestRejected)),
        empty=tuple(error.reply for error in errors.values() if isinstance(error, EmptyReply)),
        fault=next(lasting, None),
    )
