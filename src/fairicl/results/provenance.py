"""When a run was made, by which fairicl, and from what data."""

from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime
from importlib.metadata import version

from pydantic import BaseModel

from fairicl.data.hashes import DataHash


class AnswerDates(BaseModel, frozen=True, extra="forbid"):
    """The days, in UTC, on which a model gave the answers that a result rests on."""

    first: date | None
    last: date | None
    some_undated: bool = False
    """Whether any came from a version 1 export, which has no dates."""

    @classmethod
    def of(cls, days: Collection[date | None]) -> "AnswerDates | None":
        """Return the range of these days, or None if there were no answers."""
        if not days:
            return None
        known = [day for day in days if day]
        return cls(
            first=min(known, default=None), last=max(known, default=None), some_undated=None in days
        )

    @classmethod
    def of_runs(cls, runs: Iterable["Provenance | None"]) -> "AnswerDates | None":
        days: set[date | None] = set()
        for dates in (run.answers for run in runs if run and run.answers):
            days.update([dates.first, dates.last])
            if dates.some_undated:
                days.add(None)
        return cls.of(days)

    @property
    def text(self) -> str:
        undated = "on an unknown date (imported from an export that has no dates)"
        if self.first is None:
            return f"Given {undated}"
        days = f"on {self.first}" if self.first == self.last else f"{self.first} to {self.last}"
        if self.some_undated:
            return f"Some given {days} UTC, and others {undated}"
        return f"Given {days} UTC"


class Provenance(BaseModel, frozen=True, extra="forbid"):
    made: datetime
    version: str
    data: tuple[DataHash, ...] = ()
    answers: AnswerDates | None = None
    """Stored answers may be much older than the run."""

    @classmethod
    def now(cls, data: Iterable[DataHash] = (), answers: AnswerDates | None = None) -> "Provenance":
        made = datetime.now(UTC).replace(microsecond=0)
        return cls(made=made, version=version("fairicl"), data=tuple(data), answers=answers)

    @property
    def date(self) -> str:
        return f"{self.made:%Y-%m-%d %H:%M} UTC"
