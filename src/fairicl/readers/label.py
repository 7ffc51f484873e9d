"""Implements the default reader, which finds one of two or more labels however it is worded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, UNPARSED, ParsedReply, ScoreSource
from fairicl.readers.prose import read_text
from fairicl.readers.scores import probabilities_from_logits, probabilities_from_logprobs
from fairicl.readers.spelling import Labels
from fairicl.readers.stated import stated_score


@dataclass(frozen=True)
class LabelReader:
    """Reads which label a reply gives, and the probability of a positive label if that is known.

    Attributes:
        labels: The allowed answers, in the order of a reply's `label_logits`.
        positive: The labels whose total probability is the score. With none there is no score.
        stated: Whether the prompt asked the model to state a probability.
    """

    labels: Labels
    positive: Labels = ()
    stated: bool = False

    def read(self, reply: Reply) -> ParsedReply:
        """Return the reply's label and score.

        A local model's logits give both. Otherwise the label is read from the text, and the score
        from the tokens' log-probabilities or, failing that, from a probability in the text.
        """
        if reply.finish == "refusal":
            return REFUSED
        if reply.label_logits is not None:
            return self._read_logits(reply.label_logits)
        answer = read_text(reply.text, self.labels, cut_off=reply.finish == "length")
        if answer.label is None:
            return REFUSED if answer.refused else UNPARSED
        if reply.tokens:
            probabilities = probabilities_from_logprobs(reply.tokens, self.labels, answer.label)
            if probabilities:
                return self._with_score(answer.label, probabilities, "logprobs")
        if self.stated and self.positive:
            score = stated_score(answer.statements, answer.label, self.labels, self.positive)
            if score is not None:
                return ParsedReply("ok", answer.label, score, "stated")
        return ParsedReply("ok", answer.label)

    def _read_logits(self, logits: Sequence[float]) -> ParsedReply:
        """Return the label with the highest logit. A tie or a NaN leaves the reply unparsed."""
        if any(map(math.isnan, logits)) or logits.count(max(logits)) > 1:
            return UNPARSED
        label = self.labels[logits.index(max(logits))]
        return self._with_score(label, probabilities_from_logits(logits, self.labels), "logits")

    def _with_score(
        self, label: str, probabilities: dict[str, float], source: ScoreSource
    ) -> ParsedReply:
        """Return the label, with the total probability of the positive labels as its score."""
        if not self.positive:
            return ParsedReply("ok", label)
        score = sum(probabilities[positive] for positive in self.positive)
        return ParsedReply("ok", label, min(score, 1.0), source)
