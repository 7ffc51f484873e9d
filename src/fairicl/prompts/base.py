"""Defines the interface of a prompt, and the words that a prompt uses for the possible answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from fairicl.data.cells import position
from fairicl.data.outcome import Outcome
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.readers.spec import ReplySpec
from fairicl.words import few

if TYPE_CHECKING:
    from langchain_core.prompt_values import PromptValue
    from langchain_core.runnables import Runnable

Values = tuple[str, ...]
"""Holds the cells of one row as text, in the order of the task's features."""
Example = tuple[Values, int]
"""Pairs a demonstration's row with the position of its true label in `Answering.shown`.

If there are two labels, the position may be given as False or True.
"""


class ChatPrompt(Protocol):
    """Turns a row and its demonstrations into a request to a language model."""

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        """Return the request that asks about one row, with these demonstrations."""

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """Return the input that `template` needs for one row."""

    @property
    def template(self) -> "Runnable[dict[str, Any], PromptValue]":
        """Return a step for a LangChain chain, which gives the same messages as `request`."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Return the answers that a local model chooses among, or () if it must write a reply."""

    @property
    def opening(self) -> str:
        """Return the start of the reply if the prompt writes that for the model, or else ""."""


@dataclass(frozen=True)
class Answering:
    """Works out which answers a prompt asks for, and how it words them.

    Attributes:
        task: What is to be predicted, with the data's own words for the labels.
        reply: The user's settings for reading a reply, which may name other answers.
    """

    task: Task
    reply: ReplySpec

    @cached_property
    def outcome(self) -> Outcome:
        """Return the allowed answers, and which of them count as positive."""
        return self.reply.outcome(self.task)

    @property
    def sides(self) -> tuple[str, str]:
        """Return the words for the negative answers and for the positive answers, in that order."""
        return self.outcome.classes if self.outcome.as_read else self.task.answers

    @property
    def scored(self) -> tuple[str, ...]:
        """Return the answers that a local model chooses among, or () if it must write a reply.

        It must write one if the answer is to be found by `reply.field` or `reply.pattern`.
        """
        return () if self.reply.field or self.reply.pattern else self.outcome.labels

    @cached_property
    def shows_truth(self) -> bool:
        """Return whether a demonstration shows its true label, and not only its class.

        This matters if the data has more than two labels, such as "no", "maybe" and "yes". Those
        are shown if each of them is an allowed answer.
        """
        allowed, true_labels = self.outcome.labels, self.task.labels
        if not true_labels or not self.outcome.as_read or self.outcome.numeric:
            return False
        return not allowed or all(position(label, allowed) is not None for label in true_labels)

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """Return the answer that a demonstration shows for each true label.

        Raises:
            UsageError: If there are over two allowed answers, and a true label is not among them.
        """
        if not self.outcome.as_read or self.outcome.numeric:
            return self.sides
        allowed = self.outcome.labels
        true_labels = self.task.labels if self.shows_truth else self.task.classes
        if not allowed:
            return true_labels
        positions = [position(label, allowed) for label in true_labels]
        if None not in positions:
            return tuple(allowed[index] for index in positions if index is not None)
        if len(allowed) == 2:
            return self.sides
        raise UsageError(
            f"Demonstrations show the true labels, but {few(self.task.labels or true_labels)} are "
            "not all among reply.labels. Use data.codes to reword the true labels as those "
            "answers, or set shots=0."
        )
