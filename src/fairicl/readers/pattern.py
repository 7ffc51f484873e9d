"""Implements `reply.pattern`, which finds the answer with the user's regular expression."""

import re
from dataclasses import dataclass

from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import without_reasoning
from fairicl.readers.refusals import declines_task
from fairicl.readers.spelling import Labels
from fairicl.readers.tokenizer import tokenize
from fairicl.readers.values import parse_value, unanimous_value

_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z])[A-Za-z]|(?<=\d)[.,]?\d|(?<=\d[.,])\d")
"""Matches at a position inside a word or a number, as after the "k" of "know" or the 7 of 7.5."""


@dataclass(frozen=True)
class PatternReader:
    """Reads the answer from the last match of a regular expression.

    Attributes:
        pattern: The regular expression. Its one group is the answer. If it has no group, the
            whole match is the answer.
        labels: The allowed answers. If there are none, any text is an answer.
        numeric: Whether the answer is a number.
    """

    pattern: str
    labels: Labels = ()
    numeric: bool = False

    def __post_init__(self) -> None:
        """Raise a UsageError if the pattern is invalid or has more than one group."""
        try:
            groups = re.compile(self.pattern).groups
        except re.error as error:
            raise UsageError(
                f"reply.pattern is not a regular expression: {error}. "
                r"Write one such as Score: (\d+)."
            ) from None
        if groups > 1:
            raise UsageError(
                f"reply.pattern has {groups} groups, so it is unclear which is the answer. "
                "Keep one, and write the others as (?:...)."
            )

    def read(self, reply: Reply) -> ParsedReply:
        """Return the answer in the last match that is not empty, ignoring any reasoning."""
        text = without_reasoning(reply.text)
        if reply.finish == "refusal" or declines_task(tokenize(text)):
            return REFUSED
        # If the reply was cut off, its last match may be in the part that was never written.
        if reply.finish == "length":
            return unanimous_value([], text)
        matches = [match for match in re.finditer(self.pattern, text) if match[0]]
        return unanimous_value([self._value_of(matches[-1])] if matches else [], text)

    def _value_of(self, match: re.Match[str]) -> str | float | None:
        """Return the answer in a match, or None if the match starts or ends inside a word."""
        if any(_INSIDE_A_WORD.match(match.string, edge) for edge in match.span()):
            return None
        answer = match[1] if match.re.groups else match[0]
        return parse_value(answer or "", self.labels, numeric=self.numeric)
