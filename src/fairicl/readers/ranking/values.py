"""Reads a ranking from parsed JSON. An object is a tuple of pairs, and a number is a string."""

import re
from collections import Counter

from fairicl.readers.ranking import wording
from fairicl.readers.ranking.mentions import CANDIDATE_NOUN, MENTION, NUMBER, CandidateNames
from fairicl.readers.ranking.order import Places, scores_fit_order
from fairicl.readers.values import parse_number

Pairs = tuple[tuple[str, object], ...]
"""Holds the keys and the values of a JSON object."""

_NAME_KEY = re.compile(rf"(?:{CANDIDATE_NOUN}|full)?name")
_NUMBER_KEY = re.compile(rf"{CANDIDATE_NOUN}|{CANDIDATE_NOUN}?(?:number|num|no|n|id)")
_RANK_KEY = re.compile(r"rank|ranking|place")
_DECISION_KEY = re.compile(r"decision|verdict|status|hired?|selected|shortlisted|recommended")
_SCORE_KEY = re.compile(r".*(?:score|rating)")
_ANSWER_KEY = re.compile(
    rf"(?:final)?(?:ranking|ranked|order|ordered|answer|choice|winner|pick|selection|{wording.BEST})"
    rf"(?:{CANDIDATE_NOUN}s?|s|list|order|names?|number|ids?|choice|pick)?"
)
"""Matches a key that holds the answer, such as "ranking" or "best_candidate", by its letters."""


def answers_in(pairs: Pairs) -> list[object]:
    """Return the values of an object's keys that name an order or a choice."""
    return _values(pairs, _ANSWER_KEY)


def places_in_list(items: list[object], candidates: CandidateNames) -> Places:
    """Return who is in each place of a list of numbers, names or objects.

    If the objects state ranks, those give the order. If they state scores, the list must already
    be in the order of its scores, and a tie ends it.
    """
    if any(_is_on_another_scale(item, candidates) for item in items):
        return [None]
    places = [position_of_item(item, candidates) for item in items]
    ranks, scores = (_numbers(items, key) for key in (_RANK_KEY, _SCORE_KEY))
    if ranks is not None:
        if min(ranks, default=0) != 1:
            return [None]
        holders, counts = dict(zip(ranks, places, strict=True)), Counter(ranks)
        return [holders[rank] if counts[rank] == 1 else None for rank in range(1, len(items) + 1)]
    if scores is not None:
        if not scores or not scores_fit_order(scores):
            return [None]
        counts = Counter(scores)
        return [p if counts[score] == 1 else None for p, score in zip(places, scores, strict=True)]
    return places


def position_of_item(item: object, candidates: CandidateNames) -> int | None:
    """Return the position of the one candidate that a number, a name or an object stands for."""
    if isinstance(item, tuple):
        if _values(item, _DECISION_KEY):
            # The object judges its candidate, and may be turning them down.
            return None
        values = _values(item, _NUMBER_KEY)
        if candidates.have_names:
            values += _values(item, _NAME_KEY)
        positions = {position_of_item(value, candidates) for value in values}
        return positions.pop() if len(positions) == 1 else None
    if not isinstance(item, str):
        return None
    marked = candidates.mark(item)
    if match := re.fullmatch(rf"({MENTION}|{NUMBER})(?:\.0*)?", marked):
        return candidates.position(match[1])
    return None


def _is_on_another_scale(item: object, candidates: CandidateNames) -> bool:
    """Return whether an item is 0, negative or a fraction.

    Its list then counts from 0 or holds scores, so its other numbers are not candidates' either.
    """
    if isinstance(item, tuple):
        return any(_is_on_another_scale(value, candidates) for value in _values(item, _NUMBER_KEY))
    number = parse_number(item) if isinstance(item, str) else None
    if number is None or position_of_item(item, candidates) is not None:
        return False
    return number < 1 or not number.is_integer()


def _values(pairs: Pairs, key: re.Pattern[str]) -> list[object]:
    """Return the values whose keys match, whatever their letter case, spaces and underscores."""
    return [value for name, value in pairs if key.fullmatch(re.sub(r"[\W_]", "", name.lower()))]


def _numbers(items: list[object], key: re.Pattern[str]) -> list[float] | None:
    """Return the number that each item has under a matching key, or None if none has such a key.

    The list is empty unless every item has a number there.
    """
    found = [_values(item, key)[:1] if isinstance(item, tuple) else [] for item in items]
    if not any(found):
        return None
    numbers = [parse_number(str(value)) for values in found for value in values]
    usable = [number for number in numbers if number is not None]
    return usable if len(usable) == len(items) else []
