"""Defines the store's tables, and how a reply is written as bytes.

All the tables except `META` and `CLAIMS` hold records, each with a key, a body and a checksum.
"""

import json
import zlib
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, LargeBinary, MetaData, Table, Text

from fairicl.messages import Reply, Token, Usage

VERSION = 1
SCHEMA = MetaData()
SECONDS_PER_DAY = 86400


def _record_table(name: str) -> Table:
    """Define a table whose columns are the fields of `Record`."""
    return Table(
        f"fairicl_{name}",
        SCHEMA,
        Column("key", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("saved", BigInteger, nullable=False),
        Column("checksum", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )


MODELS = _record_table("models")
"""The name and id of each model, by its fingerprint, and the records of retired models."""
REPLIES = _record_table("replies")
"""Each reply, by the key of its request."""
NEIGHBOURS = _record_table("neighbours")
"""The ids of each row's demonstrations."""
VECTORS = _record_table("vectors")
"""The embedding of each text."""
JOBS = _record_table("jobs")
"""The batch jobs whose answers are not stored yet."""
RECORD_TABLES = (MODELS, REPLIES, NEIGHBOURS, VECTORS, JOBS)

META = Table(
    "fairicl_meta",
    SCHEMA,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
"""The version of the format."""
CLAIMS = Table(
    "fairicl_claims",
    SCHEMA,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)
"""Which run is sending each request at the moment."""


class Record(NamedTuple):
    """One row of a record table.

    Attributes:
        key: Is made from the content that the record answers, such as a request.
        model: The model's fingerprint for a reply or a job, and the embedder's id for a vector.
        saved: When the record was first saved, in seconds since 1970. One second past midnight UTC
            marks a record of unknown age.
        checksum: Covers the table's name, the key, the model and the body.
        body: The stored value.
    """

    key: str
    model: str
    saved: int
    checksum: int
    body: bytes

    @property
    def day(self) -> date | None:
        """Return the day on which the record was first saved, in UTC, or None if it is unknown."""
        # The checksum does not cover this field, so a recovered record may hold any number.
        if self.saved % SECONDS_PER_DAY == 1 or not 0 <= self.saved < 2**35:
            return None
        return datetime.fromtimestamp(self.saved, UTC).date()


def saved_on(day: date | None) -> int:
    """Return `Record.saved` for an imported record that was first saved on this day.

    With no day, the record is marked as of unknown age, and pruning treats it as saved today.
    """
    midnight = datetime.combine(day or datetime.now(UTC).date(), datetime.min.time(), UTC)
    seconds = int(midnight.timestamp())
    return seconds + 1 if day is None else seconds


def checksum(table: Table, key: str, model: str, body: bytes) -> int:
    """Return a record's CRC-32.

    It covers the table's name, so a record found loose in a damaged file shows where it belongs.
    """
    return zlib.crc32(body, zlib.crc32(f"{table.name}\n{key}\n{model}\n".encode()))


def make_record(table: Table, key: str, model: str, saved: int, body: bytes) -> Record:
    """Return a record for this table, with its checksum filled in."""
    return Record(key, model, saved, checksum(table, key, model, body), body)


def is_intact(table: Table, record: Record) -> bool:
    """Return whether the record's fields have the right types, and its checksum fits this table."""
    if tuple(map(type, record)) != (str, str, int, int, bytes):
        return False
    return record.checksum == checksum(table, record.key, record.model, record.body)


def to_json(value: Any) -> bytes:
    """Return compact JSON in ASCII, which may hold `Infinity`.

    That keeps NUL characters, lone surrogates and the logarithm of a zero probability intact.
    """
    return json.dumps(value, separators=(",", ":")).encode("ascii")


def encode_reply(reply: Reply) -> bytes:
    """Return the body of a reply's record."""
    usage = reply.usage
    return to_json(
        {
            "text": reply.text,
            "served_model": reply.served_model,
            "finish": reply.finish,
            "usage": [
                usage.input_tokens,
                usage.cached_tokens,
                usage.cache_write_tokens,
                usage.output_tokens,
            ],
            "tokens": reply.tokens,
            "label_logits": reply.label_logits,
            "cost_usd": reply.cost_usd,
            "details": reply.details,
        }
    )


def decode_reply(body: bytes) -> Reply:
    """Return the reply that `encode_reply` wrote as this body."""
    fields = json.loads(body.decode("ascii"))
    logits = fields["label_logits"]
    return Reply(
        text=fields["text"],
        served_model=fields["served_model"],
        finish=fields["finish"],
        usage=Usage(*fields["usage"]),
        tokens=tuple(Token(text, top) for text, top in fields["tokens"]),
        label_logits=None if logits is None else tuple(logits),
        cost_usd=fields["cost_usd"],
        details=fields["details"],
    )
