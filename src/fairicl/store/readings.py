"""A reading is a reply cut down to what one reader took from it: a status, a value and a score.

A run's export holds readings, since a whole reply may quote the row. A reading is stored among the
replies, under a key of its own that names the request and the reader. No request has such a key,
so neither another reader nor an earlier version of fairicl can take it for a whole reply.
"""

from typing import Any, NamedTuple

from fairicl.messages import Reply

_KEY_SEPARATOR = ":read:"
_DETAILS_FIELD = "reading"
_STATUSES = ("ok", "refused", "unparsed")


class StoredReading(NamedTuple):
    """Holds the fields of `readers.ParsedReply` as they were stored, with their types unchecked."""

    status: Any
    value: Any
    score: Any
    source: Any


def reading_key(request_key: str, reader_id: str) -> str:
    """Return the key of this reader's reading of the reply to this request."""
    return f"{request_key}{_KEY_SEPARATOR}{reader_id}"


def is_reading_key(key: str) -> bool:
    """Return whether a key names a reading, and not a whole reply."""
    return _KEY_SEPARATOR in key


def request_key_of(key: str) -> str:
    """Return the key of the request that a reading, or a whole reply, answers."""
    return key.partition(_KEY_SEPARATOR)[0]


def as_reading(reply: Reply, reading: StoredReading, text: str, details: dict[str, Any]) -> Reply:
    """Return the reply with only its reading, its bill, and the given text and details."""
    return Reply(
        text=text,
        served_model=reply.served_model,
        finish=reply.finish,
        usage=reply.usage,
        cost_usd=reply.cost_usd,
        details=details | {_DETAILS_FIELD: list(reading)},
    )


def reading_in(reply: Reply) -> StoredReading | None:
    """Return the reading that `as_reading` put in the reply, or None if the reply is whole."""
    if _DETAILS_FIELD not in reply.details:
        return None
    return StoredReading(*reply.details[_DETAILS_FIELD])


def is_valid_reading(reading: StoredReading) -> bool:
    """Return whether a reading from a file is one that a reader could have given."""
    has_value = isinstance(reading.value, str | float | int)
    return (
        reading.status in _STATUSES
        and has_value == (reading.status == "ok")
        and isinstance(reading.score, float | int | None)
        and isinstance(reading.source, str | None)
    )
