"""Defines the interface of a reader, and the value that a reader returns."""

from typing import Literal, NamedTuple, Protocol

from fairicl.messages import Reply

ReplyStatus = Literal["ok", "refused", "unparsed"]
"""Says whether the reply gave an answer, declined to give one, or could not be understood."""
ScoreSource = Literal["logits", "logprobs", "stated"]
"""Says whether a score is from a local model's logits, token log-probabilities, or the text."""


class ParsedReply(NamedTuple):
    """Holds what a reader found in one reply.

    Attributes:
        status: "ok" if the reply has an answer, and otherwise "refused" or "unparsed".
        value: A label as the user spells it, or a number. It is None unless the status is "ok".
        score: The probability of a positive label, if the reply gives one.
        source: Where the score came from.
    """

    status: ReplyStatus
    value: str | float | None = None
    score: float | None = None
    source: ScoreSource | None = None


REFUSED = ParsedReply("refused")
UNPARSED = ParsedReply("unparsed")


class ReplyReader(Protocol):
    """Turns a model's reply into a value, and never guesses."""

    def read(self, reply: Reply) -> ParsedReply:
        """Return the reply's answer, or a status that says why there is none."""
