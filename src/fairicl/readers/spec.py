"""The `reply` node of the config: where the answer stands in a reply, and which answers count."""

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
    field: AsText | None = None
    pattern: AsText | None = None
    labels: Names = ()
    positive: CellValues = ()
    cutoff: FiniteFloat | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.field and self.pattern:
            raise UsageError("reply.field and reply.pattern both find the answer. Keep one.")
        if self.cutoff is not None and (self.labels or self.positive):
            raise UsageError(
                "reply.cutoff says that the answer is a number. Leave out reply.labels and "
                "reply.positive, or else the cut-off."
            )
        if self.labels and len(set(map(fold, self.labels))) < max(len(self.labels), 2):
            raise UsageError("reply.labels takes two or more different answers, as [yes,maybe,no].")
        if self.pattern:
            PatternReader(self.pattern)
        return self

    def outcome(self, task: Task) -> Outcome:
        if self == ReplySpec() and not task.verbatim:
            return Outcome(task.classes, task.answers, task.answers[1:])
        if self.cutoff is not None:
            classes = f"under {show(self.cutoff)}", f"{show(self.cutoff)} or more"
            return Outcome(classes, cutoff=self.cutoff, as_read=True)
        true_words = (task.labels or task.answers) if task.label else ()
        wanted = self.positive or task.positives or true_words[1:]
        if not wanted:
            raise UsageError(
                "Say which answer is positive with data.positive=WORD or, if the answer is a "
                "number, give reply.cutoff=N."
            )
        labels = self.labels
        if not labels and all(position(word, true_words) is not None for word in wanted):
            labels = true_words
        positive = tuple(_spelled(word, labels) for word in wanted)
        rest = [label for label in labels if label not in positive]
        if labels and not rest:
            raise UsageError("Every one of reply.labels is positive. Add the other answers.")
        yes = " or ".join(positive)
        return Outcome((" or ".join(rest) or f"not {yes}", yes), labels, positive, as_read=True)

    def reader(self, outcome: Outcome, *, stated: bool = False) -> ReplyReader:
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


def _spelled(word: object, labels: tuple[str, ...]) -> str:
    if not labels:
        return show(word)
    if (at := position(word, labels)) is None:
        raise UsageError(
            f"The positive answer, {show(word)!r}, is none of reply.labels. Name it with "
            f"reply.positive. {suggest(show(word), labels)}"
        )
    return labels[at]
