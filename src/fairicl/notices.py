"""A notice is a warning or a note about a run, kept as data until it is shown."""

from collections.abc import Iterable
from typing import Self

from fairicl.words import Blocks, Remark


class Notice(Remark):
    """Tells the user about something that bears on a result.

    Attributes:
        code: A short, stable name for this kind of notice, such as "repeated_people".
        fact: Sentences that say what happened. They may go into a report that is sent out, so
            they hold counts and column names, and never a cell, an id, a reply or a path.
        private: Further sentences that quote cells, ids, replies or paths.
        fix: Sentences that tell the user what to do about it.
        reason: If this is set, the notice keeps the result from passing. It is a clause that says
            why, and a gate reports it under the notice's code.
        rows_may_help: Whether a larger test set could remove that reason.
    """

    code: str
    fact: str
    private: str
    fix: str
    reason: str
    rows_may_help: bool

    def __new__(
        cls,
        code: str,
        fact: str,
        *,
        private: str = "",
        fix: str = "",
        reason: str = "",
        rows_may_help: bool = False,
    ) -> Self:
        blocks = Blocks(code, reason) if reason else None
        notice = super().__new__(cls, f"{fact} {private}".strip(), fix, formal=fact, blocks=blocks)
        notice.code, notice.fact, notice.private, notice.fix = code, fact, private, fix
        notice.reason, notice.rows_may_help = reason, rows_may_help
        return notice

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def codes(notices: Iterable[Notice]) -> list[str]:
    """Return the code of each notice, in order."""
    return [notice.code for notice in notices]
