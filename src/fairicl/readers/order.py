"""Reads a ranking as an answer of the same kind as a label, so that it can be stored as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, UNPARSED, ParsedReply
from fairicl.readers.ranking import read_order
from fairicl.words import clip

_BEFORE_REPEATS = " repeated "


@dataclass(frozen=True)
class OrderReader:
    """Reads the order of one list's candidates. The answer is their numbers, as in "3 1 2".

    Attributes:
        names: The candidates' names in the order shown, with "" for one who has none.
        field: The JSON field that holds the order, if there is one.
        pattern: The regular expression that captures it, if there is one.
        opening: The start of the reply, if the prompt writes that for the model.
        least: A reply that fills fewer places than this counts as unreadable.
    """

    names: tuple[str, ...]
    field: str | None = None
    pattern: str | None = None
    opening: str = ""
    least: int = 1

    def read(self, reply: Reply) -> ParsedReply:
        """Return the numbers of the candidates, best first, and then of any who were repeated."""
        if reply.finish == "refusal":
            return REFUSED
        # Some servers go on from the opening, and others start afresh.
        if self.opening and not reply.text.lstrip().startswith(self.opening.strip()):
            continued = replace(reply, text=self.opening + reply.text)
            if (parsed := self.read(continued)).status == "ok":
                return parsed
        cut_off = reply.finish == "length"
        read = read_order(
            reply.text, self.names, field=self.field, pattern=self.pattern, cut_off=cut_off
        )
        if read.status != "ok":
            return ParsedReply(read.status)
        if len(read.order) < self.least:
            return UNPARSED
        order, repeated = map(_numbers, (read.order, read.repeated))
        return ParsedReply("ok", order + _BEFORE_REPEATS + repeated if repeated else order)


def _numbers(positions: Sequence[int]) -> str:
    return " ".join(str(position + 1) for position in positions)


def positions_in(answer: str) -> tuple[list[int], list[int]]:
    """Return the positions, from 0, that an `OrderReader`'s answer ranks, and those it repeats."""
    order, _, repeated = answer.partition(_BEFORE_REPEATS)
    return [int(n) - 1 for n in order.split()], [int(n) - 1 for n in repeated.split()]


def order_advice(unread: Sequence[Reply], top: int) -> str:
    """Quote a reply whose order could not be read, and say what would be."""
    places = "the best candidate" if top == 1 else f"the best {top} candidates, in order,"
    advice = (
        f"One of them is {clip(unread[0].text, 200)!r}. A reply must give {places} by name or by "
        "number, counting from 1. Ask for that alone, or say where it stands with reply.field or "
        "reply.pattern."
    )
    if 2 * sum(reply.finish == "length" for reply in unread) > len(unread):
        advice += " Most of these replies were cut off, so raise model.max_tokens too."
    return advice
