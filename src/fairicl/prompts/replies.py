"""From what a model said to a label and a score. When in doubt, there is neither."""

import math
from typing import Literal, NamedTuple

from fairicl.messages import Reply
from fairicl.prompts.reply_scores import from_logits, from_logprobs
from fairicl.prompts.reply_text import read_text


class Reading(NamedTuple):
    status: Literal["ok", "refused", "unparsed"]
    positive: bool | None = None
    score: float | None = None
    """The probability of the positive label."""
    source: Literal["logits", "logprobs", "stated"] | None = None


_REFUSED = Reading("refused")
_UNPARSED = Reading("unparsed")


def read_reply(reply: Reply, labels: tuple[str, str], *, stated: bool = False) -> Reading:
    """`labels` is (negative, positive). `stated` says that the prompt asked for a probability."""
    if reply.finish == "refusal":
        return _REFUSED
    if reply.label_logits is not None:
        margin = reply.label_logits[1] - reply.label_logits[0]
        if margin == 0 or math.isnan(margin):
            return _UNPARSED
        return Reading("ok", margin > 0, from_logits(margin), "logits")
    said = read_text(reply.text, labels, reply.finish == "length")
    if said.positive is None:
        return _REFUSED if said.refused else _UNPARSED
    if reply.tokens and (score := from_logprobs(reply.tokens, labels, said.positive)) is not None:
        return Reading("ok", said.positive, score, "logprobs")
    if stated and said.probability is not None:
        return Reading("ok", said.positive, said.probability, "stated")
    return Reading("ok", said.positive)


def is_cut_off(reply: Reply, labels: tuple[str, str]) -> bool:
    """Whether the token limit came before a label."""
    return reply.finish == "length" and read_reply(reply, labels).status == "unparsed"
