"""Writes and reads the files of JSON lines that the providers' batch services use."""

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
    """Return a value as one line of compact JSON, with its newline."""
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def from_lines(content: bytes) -> Iterator[dict[str, Any]]:
    """Parse a file of JSON lines lazily, skipping blank lines."""
    return (json.loads(line) for line in io.BytesIO(content) if line.strip())


def running_job(state: str, done: int = 0) -> BatchResult:
    """Return the result for a job that has not ended yet."""
    return BatchResult(finished=False, state=state, done=done, replies={}, errors={})


def lost_job() -> BatchResult:
    """Return the result for a job that the provider no longer shows.

    Providers delete results after some weeks, and hide them from other accounts.
    """
    return BatchResult(finished=False, state="not found", done=0, replies={}, errors={}, lost=True)


def finished_job(
    state: str,
    lines: Iterable[dict[str, Any]],
    *,
    key_field: str,
    read_line: Callable[[dict[str, Any]], Reply | None],
    job_error: RunError | None = None,
) -> BatchResult:
    """Sort the output lines of a job that has ended into replies and errors.

    Args:
        state: The provider's word for how the job ended.
        lines: The parsed lines of the job's output.
        key_field: The field of a line that holds its request's key.
        read_line: Returns a line's reply, or None if its request was never run. It raises a
            `RunError` if the request failed.
        job_error: The error of the job as a whole, if it has one.
    """
    replies: dict[str, Reply] = {}
    errors: dict[str, RunError] = {}
    for line in lines:
        key = line[key_field]
        try:
            if (reply := read_line(line)) is not None:
                replies[key] = reply
        except RequestDeclined as declined:
            replies[key] = declined.reply
        except RunError as error:
            errors[key] = error
    rejected = [key for key, error in errors.items() if isinstance(error, RequestRejected)]
    fatal = [e for e in (job_error, *errors.values()) if isinstance(e, ModelUnavailable)]
    return BatchResult(
        finished=True,
        state=state,
        done=len(replies) + len(errors),
        replies=replies,
        errors={key: str(error) for key, error in errors.items()},
        rejected=frozenset(rejected),
        empty=tuple(error.reply for error in errors.values() if isinstance(error, EmptyReply)),
        fault=fatal[0] if fatal else None,
    )
