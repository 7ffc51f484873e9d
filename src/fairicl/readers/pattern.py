"""`reply.pattern`: a regular expression, whose group in the last match is the answer."""

import re
from dataclasses import dataclass

from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import without_reasoning
from fairicl.readers.refusals import declines
from fairicl.readers.spelling import Labels, words_of
from fairicl.readers.values import agreed, value_of

_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z])[A-Za-z]|(?<=\d)[.,]?\d|(?<=\d[.,])\d")


@dataclass(frozen=True)
class PatternReader:
    pattern: str
    """With no group, the whole match is the answer."""
    labels: Labels = ()
    """The allowed answers. With none, any text is an answer."""
    numeric: bool = False

    def __post_init__(self) -> None:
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
        text = without_reasoning(reply.text)
        if reply.finish == "refusal" or declines(words_of(text)):
            return REFUSED
        # The last match of a reply that was cut off may be one that it never wrote.
        matches = [] if reply.finish == "length" else list(re.finditer(self.pattern, text))
        return agreed([self._value(match) for match in matches if match[0]][-1:], text)

    def _value(self, match: re.Match[str]) -> str | float | None:
        # Neither the "no" of "know" nor the 7 of 7.5 is an answer.
        if any(_INSIDE_A_WORD.match(match.string, at) for at in match.span()):
            return None
        return value_of(match[match.re.groups] or "", self.labels, self.numeric)
