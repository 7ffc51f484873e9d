"""Records when a run was made, by which version of fairicl, and from what data."""

from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime
from importlib.metadata import version

from pydantic import BaseModel

from fairicl.data.hashes import DataHash


class AnswerDates(BaseModel, frozen=True, extra="forbid"):
    """Holds the range of days, in UTC, on which a model gave the answers behind a result.

    Attributes:
        first: The earliest day. It is None if no answer has a date.
        last: The latest day.
        some_undated: Whether any answer came from a version 1 export, which has no dates.
    """

    first: date | None
    last: date | None
    some_undated: bool = False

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
        """Return the range that covers the answers of several runs, or None if they had none."""
        days: set[date | None] = set()
        for dates in (run.answers for run in runs if run and run.answers):
            days.update([dates.first, dates.last])
            if dates.some_undated:
                days.add(None)
        return cls.of(days)

    @property
    def text(self) -> str:
        """Return the range in words, such as "Given on 2026-03-01 UTC"."""
        undated = "on an unknown date (imported from an export that has no dates)"
        if self.first is None:
            return f"Given {undated}"
        days = f"on {self.first}" if self.first == self.last else f"{self.first} to {self.last}"
        if self.some_undated:
            return f"Some given {days} UTC, and others {undated}"
        return f"Given {days} UTC"


class Provenance(BaseModel, frozen=True, extra="forbid"):
    """Holds what a reader needs in order to trace a result back to its sources.

    Attributes:
        made: When the run was made.
        version: The version of fairicl that made it.
        data: The checksum of each file or table that it read.
        answers: When the model gave its answers. Stored answers may be much older than the run.
    """

    made: datetime
    version: str
    data: tuple[DataHash, ...] = ()
    answers: AnswerDates | None = None

    @classmethod
    def now(cls, data: Iterable[DataHash] = (), answers: AnswerDates | None = None) -> "Provenance":
        """Return the provenance of a run that is being made now, by this version of fairicl."""
        made = datetime.now(UTC).replace(microsecond=0)
        return cls(made=made, version=version("fairicl"), data=tuple(data), answers=answers)

    @property
    def date(self) -> str:
        """Return when the run was made, to the minute, as a report prints it."""
        return f"{self.made:%Y-%m-%d %H:%M} UTC"
