"""When a run was made, by which fairicl, and from what data."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version

from pydantic import BaseModel

from fairicl.data.hashes import DataHash


class Provenance(BaseModel, frozen=True, extra="forbid"):
    made: datetime
    version: str
    data: tuple[DataHash, ...] = ()

    @classmethod
    def now(cls, data: Iterable[DataHash] = ()) -> "Provenance":
        made = datetime.now(UTC).replace(microsecond=0)
        return cls(made=made, version=version("fairicl"), data=tuple(data))

    @property
    def date(self) -> str:
        return f"{self.made:%Y-%m-%d %H:%M} UTC"
