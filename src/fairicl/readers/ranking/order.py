"""Defines the result of reading a ranking, and builds it from the rankings that a reply gives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.readers.base import ReplyStatus

Places = list[int | None]
"""Holds the position of the candidate in each place, best first, or None where that is unclear."""


@dataclass(frozen=True)
class ReadOrder:
    """Holds the order that one reply gives. A position is counted from 0, in the order shown.

    Attributes:
        status: "ok" if at least the first place was read, and otherwise "refused" or "unparsed".
        order: The candidates' positions, best first. It ends before the first place that is
            unclear, or that goes to someone who has a place already.
        repeated: The positions of the candidates whom the reply ranks more than once.
    """

    status: ReplyStatus
    order: tuple[int, ...] = ()
    repeated: tuple[int, ...] = ()


def agreed_order(rankings: Sequence[Places]) -> ReadOrder:
    """Return the places on which all of a reply's rankings agree, as far as they can be read.

    A short ranking, such as a single choice, agrees with a longer one that starts with it.
    """
    order: dict[int, None] = {}
    for place in range(max(map(len, rankings), default=0)):
        holder, *rivals = {places[place] for places in rankings if place < len(places)}
        if rivals or holder is None or holder in order:
            break
        order[holder] = None
    if not order:
        return ReadOrder("unparsed")
    repeated = {
        position
        for places in rankings
        for position, count in Counter(places).items()
        if position is not None and count > 1
    }
    return ReadOrder("ok", tuple(order), tuple(sorted(repeated)))


def scores_fit_order(scores: Sequence[float]) -> bool:
    """Return whether the numbers beside a list's entries allow it to be an order, best first.

    They must never rise. The numbers 3, 2, 1 do not fit either, because they may be ranks.
    """
    may_be_ranks = len(scores) > 1 and list(scores) == list(range(len(scores), 0, -1))
    return list(scores) == sorted(scores, reverse=True) and not may_be_ranks
