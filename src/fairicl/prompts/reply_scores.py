"""The probability of the positive label: from logits, from logprobs, or as the model states it."""

import math
import os.path
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from fairicl.messages import Token
from fairicl.prompts.reply_words import QUOTE, THINKING_CLOSES, Mention, Words, mentions, plain

TOLERANCE = 0.001
"""How far a score may be from the truth when the other label is not among the top tokens."""
_NAMES = frozenset({"probability", "prob", "p", "likelihood", "chance"})
_LINKS = frozenset({QUOTE, "of", "for", "(", ")", ":", "is", "about", "approximately", "being"})
_DRESS = re.compile(r"[\s\"'`*_\[\](){}.,:;!\u201c\u201d]")


def from_logits(margin: float) -> float:
    small = math.exp(-abs(margin))
    return 1 / (1 + small) if margin > 0 else small / (1 + small)


def from_logprobs(tokens: Sequence[Token], labels: tuple[str, str], positive: bool) -> float | None:
    """The positive label's share of the two labels' probability, where they first differ."""
    names = _names(labels)
    pieces = [_squeezed(token.text) for token in tokens]
    start = _start(tokens, pieces, names[positive])
    # Where one label starts the other, they differ only in whether the reply ends.
    if start is None or any(a.startswith(b) or b.startswith(a) for a in names[0] for b in names[1]):
        return None
    shared = len(os.path.commonprefix([names[0][0], names[1][0]]))  # noqa: RUF071
    mass, reach, said = [0.0, 0.0], 1.0, ""
    for token, piece in zip(tokens[start:], pieces[start:], strict=True):
        if token.text not in token.top or any(map(math.isnan, token.top.values())):
            return None
        odds = {text: math.exp(min(logprob, 0.0)) for text, logprob in token.top.items()}
        for text, chance in odds.items():
            if len(begun := said + _squeezed(text)) > shared:
                for side in (0, 1):
                    if any(name.startswith(begun) for name in names[side]):
                        mass[side] += reach * chance
        said += piece
        if len(said) > shared:
            break
        reach *= odds[token.text]
    if not mass[positive]:
        return None
    if not mass[not positive]:
        # An unlisted token is no likelier than the last listed, nor than all that is left over.
        mass[not positive] = reach * max(min(*odds.values(), 1 - sum(odds.values())), 0.0)
        if len(odds) < 2 or mass[not positive] > TOLERANCE * sum(mass):
            return None
    return mass[1] / sum(mass)


@lru_cache(maxsize=8192)
def _squeezed(text: str) -> str:
    # Alone, it is the rest of a "<=" that the tokenizer split.
    return text if text == "=" else _DRESS.sub("", plain(text))


@lru_cache(maxsize=256)
def _names(labels: tuple[str, str]) -> tuple[tuple[str, ...], ...]:
    names = [_squeezed(label) for label in labels]
    if sorted(names) == ["n", "y"]:
        return tuple((name, "yes" if name == "y" else "no") for name in names)
    return tuple((name,) for name in names)


def _start(tokens: Sequence[Token], pieces: list[str], names: tuple[str, ...]) -> int | None:
    """The token at which the answer's label starts, if that is clear."""
    offsets = [0, *accumulate(map(len, pieces))]
    text, ends = "".join(pieces), set(offsets)
    raw = "".join([token.text for token in tokens])
    first = 0
    if closings := list(THINKING_CLOSES.finditer(raw)):
        lengths = accumulate(len(token.text) for token in tokens)
        first = sum(length < closings[-1].end() for length in lengths) + 1
    places = [place for place in range(first, len(pieces)) if pieces[place]]
    found = [
        place
        for place in places
        for name in names
        if text.startswith(name, offsets[place]) and offsets[place] + len(name) in ends
    ]
    if len(found) == 1:
        return found[0]
    # Of several, only one that has the first line to itself is surely the answer.
    if found and found[0] == places[0]:
        line = "".join([token.text for token in tokens[found[0] :]]).strip().partition("\n")[0]
        return found[0] if _squeezed(line) in names else None
    return None


class Statement(NamedTuple):
    probability: float | None
    """None if it is out of range or cut off."""
    named: bool
    """Whether the reply says which label it is the probability of."""


def take_statements(
    words: Words, labels: tuple[str, str], cut_off: bool
) -> tuple[Words, list[Statement]]:
    """The reply without its "Probability of <label>: 0.8", which is no answer, and those."""
    starts = {mention.start: mention for mention in mentions(words, labels)}
    kept: list[str] = []
    statements = []
    place = 0
    while place < len(words):
        if found := _statement(words, place, starts, cut_off):
            statement, place = found
            statements.append(statement)
            kept.append("\n")
        else:
            kept.append(words[place])
            place += 1
    return tuple(kept), statements


def _statement(
    words: Words, place: int, starts: dict[int, Mention], cut_off: bool
) -> tuple[Statement, int] | None:
    """The statement that starts at `place`, and where it ends."""
    label = None
    if words[place] in _NAMES and place not in starts:
        own_line = words[place - 1] == "\n" and place > 0
        place = _past_links(words, place + 1)
        # In "Probability: 1" the 1 is no label, whatever the labels are.
        if place in starts and words[place - 1] != ":":
            label = starts[place].spelling.positive
            place = _past_links(words, starts[place].end)
        if own_line and _value(words[place : place + 2]) is None:
            end = (*words, "\n").index("\n", place)
            return (Statement(None, False), end) if end - place < 4 else None
    elif place in starts or not _is_last_line(words, place):
        return None
    if (value := _value(words[place : place + 2])) is None:
        return None
    place += 2 if words[place + 1 : place + 2] == ("%",) else 1
    rest = words[place : place + 2]
    # "0.2-0.3", "1/3" and "1 in 5" are not the number that they start with.
    partial = rest[:1] in (("/",), ("to",), ("in",), ("out",), ("or",)) or _value(rest) is not None
    if partial or not 0 <= value <= 1 or (cut_off and rest in ((), (".",))):
        return Statement(None, False), place
    return Statement(1 - value if label is False else value, label is not None), place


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


def trusted(statements: Sequence[Statement], positive: bool) -> float | None:
    """The one probability that the statements give, if they give one."""
    values = [statement.probability for statement in statements]
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values) or max(known) - min(known) > 1e-9:
        return None
    # Beside the negative label, a bare 0.9 may be the model's confidence in that label.
    if not positive and known[0] > 0.5 and not any(statement.named for statement in statements):
        return None
    return known[0]
