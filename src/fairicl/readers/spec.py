"""Defines the `reply` node of the config, and chooses the reader that it calls for."""

from typing import Self

from pydantic import BaseModel, FiniteFloat, model_validator

from fairicl.data.cells import fold, position
from fairicl.data.outcome import Outcome
from fairicl.data.rows import show
from fairicl.data.settings import override
from fairicl.data.spec import AsText, CellValues, Names
from fairicl.data.task import Task
from fairicl.errors import UsageError, suggest
from fairicl.readers.base import ReplyReader
from fairicl.readers.json_field import JsonFieldReader
from fairicl.readers.label import LabelReader
from fairicl.readers.number import NumberReader
from fairicl.readers.pattern import PatternReader


class ReplySpec(BaseModel, frozen=True, extra="forbid"):
    """Says where the answer stands in a reply, and which answers count as positive.

    Attributes:
        field: The JSON field that holds the answer, as a dotted path such as `result.stage`.
        pattern: A regular expression whose group captures the answer. If it matches several times,
            the last match is used.
        labels: The answers that are allowed. If none are given, they are the data's true labels.
        positive: The answers that count as positive. If none are given, they are those of
            `data.positive`.
        cutoff: The lowest number that counts as positive. Setting it says that the answer is a
            number.
    """

    field: AsText | None = None
    pattern: AsText | None = None
    labels: Names = ()
    positive: CellValues = ()
    cutoff: FiniteFloat | None = None

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        """Refuse settings that contradict each other, repeated labels, and an unusable pattern."""
        if self.field and self.pattern:
            raise UsageError("reply.field and reply.pattern both find the answer. Keep one.")
        if self.cutoff is not None and (self.labels or self.positive):
            raise UsageError(
                "reply.cutoff says that the answer is a number, but reply.labels or reply.positive "
                "says that it is a label. Leave out either those two or reply.cutoff."
            )
        different_labels = len(set(map(fold, self.labels)))
        if self.labels and (different_labels < 2 or different_labels < len(self.labels)):
            raise UsageError("reply.labels takes two or more different answers, as [yes,maybe,no].")
        if self.pattern:
            # Building the reader checks the pattern.
            PatternReader(self.pattern)
        return self

    def outcome(self, task: Task) -> Outcome:
        """Return the allowed answers for a task, and which of them are positive.

        What these settings leave out is taken from the task's true labels.

        Raises:
            UsageError: If no answer is positive, if all are, or if a positive one is not allowed.
        """
        if task.ranking:
            return Outcome(task.classes, self.labels, as_read=True)
        if self == ReplySpec() and not task.verbatim:
            return Outcome(task.classes, labels=task.answers, positive=task.answers[1:])
        if self.cutoff is not None:
            classes = f"under {show(self.cutoff)}", f"{show(self.cutoff)} or more"
            return Outcome(classes, cutoff=self.cutoff, as_read=True)

        true_labels = (task.labels or task.answers) if task.label else ()
        positive_values = self.positive or task.positives or true_labels[1:]
        if not positive_values:
            raise UsageError(
                "Say which answer is positive with data.positive=WORD or, if the answer is a "
                "number, give reply.cutoff=N."
            )
        labels = self.labels
        if not labels and all(position(v, true_labels) is not None for v in positive_values):
            labels = true_labels
        positive = tuple(_as_label(value, labels) for value in positive_values)
        negative = [label for label in labels if label not in positive]
        if labels and not negative:
            raise UsageError("Every one of reply.labels is positive. Add the other answers.")
        positive_class = " or ".join(positive)
        negative_class = " or ".join(negative) or f"not {positive_class}"
        return Outcome((negative_class, positive_class), labels, positive, as_read=True)

    def reader(self, outcome: Outcome, *, stated: bool = False) -> ReplyReader:
        """Return the reader for these settings.

        Args:
            outcome: The allowed answers, as `self.outcome` gives them.
            stated: Whether the prompt asks the model to state a probability.

        Raises:
            UsageError: If the answer may be any text, and nothing says where it stands.
        """
        if self.field:
            return JsonFieldReader(self.field, outcome.labels, outcome.numeric)
        if self.pattern:
            return PatternReader(self.pattern, outcome.labels, outcome.numeric)
        if outcome.numeric:
            return NumberReader()
        if not outcome.labels:
            raise UsageError(
                "To read a reply, fairicl needs the allowed answers, as in "
                f"{override('reply.labels', [*outcome.positive, 'OTHER'])}, or where the answer "
                "stands: reply.field or reply.pattern."
            )
        return LabelReader(outcome.labels, outcome.positive, stated)


def _as_label(positive_value: object, labels: tuple[str, ...]) -> str:
    """Return a positive answer from the config as `labels` spells it, or as text if there are none.

    The two may differ: YAML reads `yes` as True, and the label may be "Yes".
    """
    text = show(positive_value)
    if not labels:
        return text
    index = position(positive_value, labels)
    if index is None:
        raise UsageError(
            f"The positive answer, {text!r}, is none of reply.labels. Name it with "
            f"reply.positive. {suggest(text, labels)}"
        )
    return labels[index]
