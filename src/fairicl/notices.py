"""A notice is a warning or a note about a run, kept as data until it is shown."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from enum import Enum

from fairicl.words import sentence


@dataclass(frozen=True)
class Notice:
    """Tells the user about something that bears on a result.

    The user sees `fact`, `private` and `fix`, in that order. A formal report shows `fact` alone.

    Attributes:
        code: A short, stable name for this kind of notice, such as "repeated_people".
        fact: Sentences that say what happened. They may go into a report that is sent out, so
            they hold counts and column names, and never a cell, an id, a reply or a path.
        private: Further sentences that quote cells, ids, replies or paths.
        fix: Sentences that tell the user what to do about it.
        reason: If this is set, the notice is a blocker: it keeps the result from passing. It is a
            clause that says why, and a gate reports it under the notice's code. A verdict quotes
            it, so it is as public as the fact.
        rows_may_help: Whether a larger test set could remove the blocker.
        stored_text: What the user sees of a warning that an earlier version stored. Its fact was
            worded separately.
    """

    code: str
    fact: str
    _: KW_ONLY
    private: str = ""
    fix: str = ""
    reason: str = ""
    rows_may_help: bool = False
    stored_text: str = ""

    @classmethod
    def blocker(
        cls, code: str, reason: str, *, fix: str = "", rows_may_help: bool = False
    ) -> "Notice":
        """Return a notice that keeps a result from passing, and whose fact is its reason."""
        return cls(code, sentence(reason), fix=fix, reason=reason, rows_may_help=rows_may_help)

    def __str__(self) -> str:
        return self.stored_text or " ".join(filter(None, [self.fact, self.private, self.fix]))


class Cause(Enum):
    """The base of an enum that lists reasons. Each value is a clause with places for its facts."""

    @property
    def code(self) -> str:
        """Return the code of the notices that have this cause."""
        return self.name.lower()

    def notice(self, **facts: object) -> Notice:
        """Return a blocker whose reason is this clause with the facts filled in."""
        return Notice.blocker(self.code, self.value.format(**facts))


def codes(notices: Iterable[Notice]) -> list[str]:
    """Return the code of each notice, in order."""
    return [notice.code for notice in notices]


def blockers_in(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Return those of the notices that keep a result from passing."""
    return tuple(notice for notice in notices if notice.reason)


def joined_reasons(notices: Iterable[Notice]) -> str:
    """Join the notices' reasons with semicolons, giving each distinct reason once."""
    return "; ".join(dict.fromkeys(notice.reason for notice in notices))


def public_text(text: str | Notice) -> str:
    """Return the wording of a text for a report that is sent out: a notice's fact alone."""
    return text.fact if isinstance(text, Notice) else text
