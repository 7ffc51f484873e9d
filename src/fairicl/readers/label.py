"""The default reader: one of two or more labels, however the model words it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, UNPARSED, ParsedReply, ScoreSource
from fairicl.readers.prose import read_text
from fairicl.readers.scores import from_logits, from_logprobs
from fairicl.readers.spelling import Labels
from fairicl.readers.stated import stated_score


@dataclass(frozen=True)
class LabelReader:
    labels: Labels
    """In the order of a reply's `label_logits`."""
    positive: Labels = ()
    """The labels whose probability is the score. With none there is no score."""
    stated: bool = False
    """Whether the prompt asked for a probability."""

    def read(self, reply: Reply) -> ParsedReply:
        if reply.finish == "refusal":
            return REFUSED
        if reply.label_logits is not None:
            return self._read_logits(reply.label_logits)
        said = read_text(reply.text, self.labels, reply.finish == "length")
        if said.label is None:
            return REFUSED if said.refused else UNPARSED
        if reply.tokens and (shares := from_logprobs(reply.tokens, self.labels, said.label)):
            return self._scored(said.label, shares, "logprobs")
        if self.stated and self.positive:
            score = stated_score(said.statements, said.label, self.labels, self.positive)
            if score is not None:
                return ParsedReply("ok", said.label, score, "stated")
        return ParsedReply("ok", said.label)

    def _read_logits(self, logits: Sequence[float]) -> ParsedReply:
        if any(map(math.isnan, logits)) or logits.count(max(logits)) > 1:
            return UNPARSED
        label = self.labels[logits.index(max(logits))]
        return self._scored(label, from_logits(logits, self.labels), "logits")

    def _scored(self, label: str, shares: dict[str, float], source: ScoreSource) -> ParsedReply:
        if not self.positive:
            return ParsedReply("ok", label)
        return ParsedReply("ok", label, min(sum(shares[p] for p in self.positive), 1.0), source)
