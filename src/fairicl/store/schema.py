"""The stored format. Every table but two holds records: a key, a body and a checksum."""

import json
import zlib
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, LargeBinary, MetaData, Table, Text

from fairicl.messages import Reply, Token, Usage

VERSION = 1
SCHEMA = MetaData()
_DAY = 86400


def _records(name: str) -> Table:
    return Table(
        f"fairicl_{name}",
        SCHEMA,
        Column("key", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("saved", BigInteger, nullable=False),
        Column("checksum", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )


MODELS = _records("models")
REPLIES = _records("replies")
NEIGHBOURS = _records("neighbours")
VECTORS = _records("vectors")
JOBS = _records("jobs")
RECORD_TABLES = (MODELS, REPLIES, NEIGHBOURS, VECTORS, JOBS)

META = Table(
    "fairicl_meta",
    SCHEMA,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
CLAIMS = Table(
    "fairicl_claims",
    SCHEMA,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)


class Record(NamedTuple):
    key: str
    model: str
    saved: int
    """Seconds since 1970. One second past midnight UTC marks a record of unknown age."""
    checksum: int
    body: bytes

    @property
    def day(self) -> date | None:
        """The day on which it was first saved, in UTC, or None if that is not known."""
        # The checksum does not cover this field, so a salvaged record may hold any number.
        if self.saved % _DAY == 1 or not 0 <= self.saved < 2**35:
            return None
        return datetime.fromtimestamp(self.saved, UTC).date()


def saved_on(day: date | None) -> int:
    """Return `Record.saved` for an imported record. With no day, it is pruned as of today."""
    midnight = datetime.combine(day or datetime.now(UTC).date(), datetime.min.time(), UTC)
    return int(midnight.timestamp()) + (day is None)


def checksum(table: Table, key: str, model: str, body: bytes) -> int:
    """Covers the table's name, so a record found loose in a damaged file says where it goes."""
    return zlib.crc32(body, zlib.crc32(f"{table.name}\n{key}\n{model}\n".encode()))


def make_record(table: Table, key: str, model: str, saved: int, body: bytes) -> Record:
    return Record(key, model, saved, checksum(table, key, model, body), body)


def is_intact(table: Table, record: Record) -> bool:
    kinds = (str, str, int, int, bytes)
    return tuple(map(type, record)) == kinds and record.checksum == checksum(
        table, record.key, record.model, record.body
    )


def to_json(value: Any) -> bytes:
    """ASCII, with `Infinity` allowed: NULs, lone surrogates and zero probabilities survive."""
    return json.dumps(value, separators=(",", ":")).encode("ascii")


def encode_reply(reply: Reply) -> bytes:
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
