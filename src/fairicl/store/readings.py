"""A reading is a reply cut down to what one reader took from it: a status, a value and a score.

A run's export holds readings, since a whole reply may quote the row. A reading is stored among the
replies, under a key of its own that names the request and the reader. No request has such a key,
so neither another reader nor an earlier version of fairicl can take it for a whole reply.
"""

from typing import Any, NamedTuple

from fairicl.messages import Reply

_SEPARATOR = ":read:"
_DETAIL = "reading"
_STATUSES = ("ok", "refused", "unparsed")


class StoredReading(NamedTuple):
    """The fields of `readers.ParsedReply`, as they are stored."""

    status: Any
    value: Any
    score: Any
    source: Any


def reading_key(request_key: str, reader_id: str) -> str:
    return f"{request_key}{_SEPARATOR}{reader_id}"


def is_reading_key(key: str) -> bool:
    return _SEPARATOR in key


def request_key_of(key: str) -> str:
    return key.partition(_SEPARATOR)[0]


def as_reading(reply: Reply, reading: StoredReading, text: str, details: dict[str, Any]) -> Reply:
    """Return the reply with only its reading, its bill, and the given text and details."""
    return Reply(
        text=text,
        served_model=reply.served_model,
        finish=reply.finish,
        usage=reply.usage,
        cost_usd=reply.cost_usd,
        details=details | {_DETAIL: list(reading)},
    )


def reading_in(reply: Reply) -> StoredReading | None:
    """Return the stored reading, or None if the reply is whole."""
    return StoredReading(*reply.details[_DETAIL]) if _DETAIL in reply.details else None


def is_sound(reading: StoredReading) -> bool:
    """Whether a reading from a file is one that a reader could have given."""
    return (
        reading.status in _STATUSES
        and isinstance(reading.value, str | float | int) == (reading.status == "ok")
        and isinstance(reading.score, float | int | None)
        and isinstance(reading.source, str | None)
    )
