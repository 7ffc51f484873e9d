"""A reader turns a reply into a value, or says why it cannot. It never guesses."""

from typing import Literal, NamedTuple, Protocol

from fairicl.messages import Reply

ReplyStatus = Literal["ok", "refused", "unparsed"]
ScoreSource = Literal["logits", "logprobs", "stated"]


class ParsedReply(NamedTuple):
    status: ReplyStatus
    value: str | float | None = None
    """A label as the user spells it, or a number. None unless the status is `ok`."""
    score: float | None = None
    """The probability of a positive label."""
    source: ScoreSource | None = None


REFUSED = ParsedReply("refused")
UNPARSED = ParsedReply("unparsed")


class ReplyReader(Protocol):
    def read(self, reply: Reply) -> ParsedReply: ...
