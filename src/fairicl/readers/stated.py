"""Reads a probability that a model states in its text, as in "Probability of approved: 0.8"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairicl.readers.spelling import LabelMention, Labels, find_labels
from fairicl.readers.tokenizer import QUOTE, Words

_PROBABILITY_WORDS = frozenset({"probability", "prob", "p", "likelihood", "chance"})
_CONNECTIVES = frozenset(
    {QUOTE, "of", "for", "(", ")", ":", "is", "about", "approximately", "being"}
)
"""These words may stand between "probability", a label and the number."""
_NUMBER_CONTINUATIONS = frozenset({"/", "to", "in", "out", "or"})
"""After a number, these words make it a part of a range or a fraction, as in "1 in 5"."""
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
"""Matches a word that is a number, such as "0.8" or "80"."""


class Statement(NamedTuple):
    """Holds one probability that a reply states.

    Attributes:
        probability: The probability. It is None if it is out of range, unclear or cut off.
        label: The label that the reply says it is the probability of, if the reply names one.
        in_prose_at: The statement's position among the reply's remaining words. It is None if the
            statement starts a line.
    """

    probability: float | None
    label: str | None = None
    in_prose_at: int | None = None


def extract_statements(
    words: Words, labels: Labels, *, cut_off: bool
) -> tuple[Words, list[Statement]]:
    """Return a reply's words without its statements of probability, and those statements.

    A statement such as "Probability of approved: 0.8" names a label without giving it as the
    answer, so a line break takes its place. `cut_off` says that the reply hit its token limit.
    """
    label_at = {mention.start: mention for mention in find_labels(words, labels)}
    remaining: list[str] = []
    statements = []
    position = 0
    while position < len(words):
        if parsed := _statement_at(words, position, label_at, cut_off):
            statement, position = parsed
            starts_line = remaining[-1:] in ([], ["\n"]) or remaining[-2:] == ["\n", QUOTE]
            if not starts_line:
                statement = statement._replace(in_prose_at=len(remaining))
            statements.append(statement)
            remaining.append("\n")
        else:
            remaining.append(words[position])
            position += 1
    return tuple(remaining), statements


def stated_score(
    statements: Sequence[Statement], answer: str, labels: Labels, positive: Labels
) -> float | None:
    """Return the probability of a positive label, or None unless all the statements agree on it.

    Args:
        statements: The probabilities that a reply states.
        answer: The label that the reply gives as its answer.
        labels: All the allowed answers.
        positive: The answers that count as positive.
    """
    negative = tuple(label for label in labels if label not in positive)
    scores = []
    for probability, label, _ in statements:
        if probability is None:
            return None
        # One label's probability settles the score only if that label is alone in its class.
        if negative == (label,):
            scores.append(1 - probability)
        elif positive == (label,) or (label is None and len(labels) == 2):
            scores.append(probability)
        else:
            return None
    if not scores or max(scores) - min(scores) > 1e-9:
        return None
    # Beside a negative answer, a bare 0.9 may be the model's confidence in that answer.
    names_no_label = all(statement.label is None for statement in statements)
    if answer in negative and scores[0] > 0.5 and names_no_label:
        return None
    return scores[0]


def _statement_at(
    words: Words, position: int, label_at: dict[int, LabelMention], cut_off: bool
) -> tuple[Statement, int] | None:
    """Return the statement that starts at `position` and the position after it, or None.

    A statement is a word such as "probability", perhaps a label, and a number. A number that is
    alone on the last line is a statement too. `label_at` has each label by where it starts.
    """
    if position in label_at:
        return None
    starts_later_line = position > 0 and words[position - 1] == "\n"
    label, label_is_ambiguous = None, False
    if words[position] in _PROBABILITY_WORDS:
        position = _skip_connectives(words, position + 1)
        # In "Probability: 1", the 1 is not a label, whatever the labels are.
        if position in label_at and words[position - 1] != ":":
            label = label_at[position].spelling.label
            label_is_ambiguous = label is None
            position = _skip_connectives(words, label_at[position].end)
        if starts_later_line and _number_at(words, position) is None:
            # A short line such as "Probability: high" is a statement with no usable value.
            line_end = (*words, "\n").index("\n", position)
            return (Statement(None), line_end) if line_end - position < 4 else None
    elif not starts_later_line or words[position + 1 : position + 3] not in ((), ("%",)):
        return None

    value = _number_at(words, position)
    if value is None:
        return None
    end = position + 2 if _is_percentage(words, position) else position + 1
    following = words[end : end + 2]
    # "0.2-0.3", "1/3" and "1 in 5" are not the number that they start with.
    continues = bool(following) and following[0] in _NUMBER_CONTINUATIONS
    is_partial = continues or _number_at(words, end) is not None
    may_be_truncated = cut_off and following in ((), (".",))
    if label_is_ambiguous or is_partial or may_be_truncated or not 0 <= value <= 1:
        return Statement(None), end
    return Statement(value, label), end


def _skip_connectives(words: Words, position: int) -> int:
    """Return the first position from `position` on whose word is not one such as "of" or ":"."""
    while position < len(words) and words[position] in _CONNECTIVES:
        position += 1
    return position


def _number_at(words: Words, position: int) -> float | None:
    """Return the number at `position`, with "80 %" read as 0.8, or None if no number is there."""
    if position >= len(words) or not _NUMBER.fullmatch(words[position]):
        return None
    number = float(words[position])
    return number / 100 if _is_percentage(words, position) else number


def _is_percentage(words: Words, position: int) -> bool:
    """Return whether a per cent sign follows the word at `position`."""
    return words[position + 1 : position + 2] == ("%",)
