"""A prompt turns a row and its demonstrations into a request, in our words or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable

from fairicl.data.cells import position
from fairicl.data.outcome import Outcome
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.readers.spec import ReplySpec
from fairicl.words import few

Values = tuple[str, ...]
Example = tuple[Values, int]
"""A row, and the place of its true label in `Answering.shown`: False and True, for two."""


class ChatPrompt(Protocol):
    def request(self, values: Values, examples: Sequence[Example]) -> Request: ...

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """What `template` needs for one row."""

    @property
    def template(self) -> Runnable[dict[str, Any], PromptValue]:
        """The same messages, for a LangChain chain."""

    @property
    def labels(self) -> tuple[str, ...]:
        """As `Request.labels`."""

    @property
    def opening(self) -> str:
        """The start of the reply, where the prompt writes that for the model."""


@dataclass(frozen=True)
class Answering:
    """The answers that a prompt is to get, in the words that it may use of them."""

    task: Task
    reply: ReplySpec

    @cached_property
    def outcome(self) -> Outcome:
        return self.reply.outcome(self.task)

    @property
    def sides(self) -> tuple[str, str]:
        """The negative answers, and the positive ones."""
        return self.outcome.classes if self.outcome.as_read else self.task.answers

    @property
    def scored(self) -> tuple[str, ...]:
        """The labels that a local model chooses among. With none it writes a reply."""
        return () if self.reply.field or self.reply.pattern else self.outcome.labels

    @cached_property
    def shows_truth(self) -> bool:
        """Whether demonstrations give each true label's own word, and not only its side."""
        outcome, words = self.outcome, self.task.labels
        if not (words and outcome.as_read) or outcome.numeric:
            return False
        return not outcome.labels or all(position(w, outcome.labels) is not None for w in words)

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """Each true label as an answer, for demonstrations."""
        labels = self.outcome.labels
        if not self.outcome.as_read or self.outcome.numeric:
            return self.sides
        truths = self.task.labels if self.shows_truth else self.task.classes
        places = [position(word, labels) for word in truths]
        if None not in places:
            return tuple(labels[at or 0] for at in places)
        if not labels:
            return truths
        if len(labels) == 2:
            return self.sides
        raise UsageError(
            f"Demonstrations show the true labels, but {few(self.task.labels or truths)} are not "
            "all among reply.labels. Give them those words with data.codes, or set shots=0."
        )
