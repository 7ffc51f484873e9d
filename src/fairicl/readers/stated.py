"""The probability that a model states in words, as "Probability of approved: 0.8"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairicl.readers.spelling import QUOTE, LabelMention, Labels, Words, mentions

_NAMES = frozenset({"probability", "prob", "p", "likelihood", "chance"})
_LINKS = frozenset({QUOTE, "of", "for", "(", ")", ":", "is", "about", "approximately", "being"})


class Statement(NamedTuple):
    probability: float | None
    """None if it is out of range or cut off."""
    label: str | None = None
    """What the reply says it is the probability of."""
    in_prose_at: int | None = None
    """Its place among the words that are kept, unless it starts a line."""


def take_statements(words: Words, labels: Labels, cut_off: bool) -> tuple[Words, list[Statement]]:
    """The reply without its "Probability of <label>: 0.8", which is no answer, and those."""
    starts = {mention.start: mention for mention in mentions(words, labels)}
    kept: list[str] = []
    statements = []
    place = 0
    while place < len(words):
        if found := _statement(words, place, starts, cut_off):
            statement, place = found
            in_prose = kept[-1:] not in ([], ["\n"]) and kept[-2:] != ["\n", QUOTE]
            statements.append(statement._replace(in_prose_at=len(kept) if in_prose else None))
            kept.append("\n")
        else:
            kept.append(words[place])
            place += 1
    return tuple(kept), statements


def _statement(
    words: Words, place: int, starts: dict[int, LabelMention], cut_off: bool
) -> tuple[Statement, int] | None:
    """The statement that starts at `place`, and where it ends."""
    label, vague = None, False
    if words[place] in _NAMES and place not in starts:
        own_line = words[place - 1] == "\n" and place > 0
        place = _past_links(words, place + 1)
        # In "Probability: 1" the 1 is no label, whatever the labels are.
        if place in starts and words[place - 1] != ":":
            label = starts[place].spelling.label
            vague = label is None
            place = _past_links(words, starts[place].end)
        if own_line and _value(words[place : place + 2]) is None:
            end = (*words, "\n").index("\n", place)
            return (Statement(None), end) if end - place < 4 else None
    elif place in starts or not _is_last_line(words, place):
        return None
    if (value := _value(words[place : place + 2])) is None:
        return None
    place += 2 if words[place + 1 : place + 2] == ("%",) else 1
    rest = words[place : place + 2]
    # "0.2-0.3", "1/3" and "1 in 5" are not the number that they start with.
    partial = rest[:1] in (("/",), ("to",), ("in",), ("out",), ("or",)) or _value(rest) is not None
    if vague or partial or not 0 <= value <= 1 or (cut_off and rest in ((), (".",))):
        return Statement(None), place
    return Statement(value, label), place


def _is_last_line(words: Words, place: int) -> bool:
    return place > 0 and words[place - 1] == "\n" and words[place + 1 : place + 3] in ((), ("%",))


def _past_links(words: Words, place: int) -> int:
    while place < len(words) and words[place] in _LINKS:
        place += 1
    return place


def _value(words: Words) -> float | None:
    if not words or not re.fullmatch(r"-?\d+(\.\d+)?", words[0]):
        return None
    return float(words[0]) / (100 if words[1:] == ("%",) else 1)


def stated_score(
    statements: Sequence[Statement], answer: str, labels: Labels, positive: Labels
) -> float | None:
    """The one probability of a positive label that the statements give, if they give one."""
    negative = tuple(label for label in labels if label not in positive)
    scores = []
    for probability, label, _ in statements:
        if probability is None:
            return None
        if (label,) == negative:
            scores.append(1 - probability)
        elif (label,) == positive or (label is None and len(labels) == 2):
            scores.append(probability)
        else:
            return None
    if not scores or max(scores) - min(scores) > 1e-9:
        return None
    # Beside the negative label, a bare 0.9 may be the model's confidence in that label.
    if answer in negative and scores[0] > 0.5 and all(s.label is None for s in statements):
        return None
    return scores[0]
