"""Reads the raw replies of a log for an audit, with the readers that a run uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Number

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fairicl.data.cells import distinct, position
from fairicl.data.decisions import PositiveRule
from fairicl.data.outcome import Outcome
from fairicl.data.replies import ParsedReplies
from fairicl.data.rows import show
from fairicl.data.settings import setting
from fairicl.data.tables import ReadOptions, cell_text, tidy
from fairicl.data.tables.source import quoted
from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.readers.base import ParsedReply, ReplyReader
from fairicl.readers.spec import ReplySpec
from fairicl.readers.values import parse_number
from fairicl.words import few


@dataclass(frozen=True)
class LoggedReplies:
    """Says where the answer stands in a log's replies. With neither setting, they are prose.

    Attributes:
        path: The JSON field that holds the answer, as `reply.field` takes it.
        pattern: The regular expression that captures the answer, as `reply.pattern` takes it.
        key_format: The interface whose settings the messages name.
        options: The user's spellings of a missing value, which apply to the answers.
    """

    path: str | None
    pattern: str | None
    key_format: str
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        """Refuse settings that cannot read anything, before a large file is opened."""
        for name, value in (("field", self.path), ("pattern", self.pattern)):
            if value is not None and not (isinstance(value, str) and value):
                raise UsageError(f"{self._key(name)} takes a text that says where the answer is.")
        self._spec()

    def __call__(
        self, column: pd.Series, label: pd.Series | None, rule: PositiveRule
    ) -> ParsedReplies:
        """Read each distinct reply once, or raise `UsageError` if none has an answer."""
        labels = () if rule.cutoff is not None else _allowed_answers(label, rule)
        reader = self._reader(labels, rule)
        texts = pd.Series(list(map(self._as_text, column)), column.index, dtype="str")
        codes, replies = pd.factorize(texts)
        parsed = [reader.read(Reply(text, served_model="")) for text in replies.tolist()]
        if not any(reply.status == "ok" for reply in parsed):
            raise UsageError(self._nothing_read(str(column.name), replies.tolist(), labels, rule))
        answers = self._answers(parsed, labels, rule).take(codes).set_axis(column.index)
        is_refusal = np.array([reply.status == "refused" for reply in parsed])[codes]
        if labels:
            rule = _without_unused(rule, distinct(answers)[1], label)
        return ParsedReplies(
            texts, answers.rename(str(column.name)), pd.Series(is_refusal, column.index), rule
        )

    def _key(self, name: str) -> str:
        return setting(self.key_format, name)

    def _spec(self) -> ReplySpec:
        """Return a run's settings for the same reader. Their messages are given this interface."""
        try:
            return ReplySpec(field=self.path, pattern=self.pattern)
        except ValidationError as error:
            message = error.errors()[0]["msg"].removeprefix("Value error, ")
            message = message.replace("reply.field", self._key("field"))
            raise UsageError(message.replace("reply.pattern", self._key("pattern"))) from None

    def _reader(self, labels: tuple[str, ...], rule: PositiveRule) -> ReplyReader:
        if not (self.path or self.pattern or labels or rule.cutoff is not None):
            raise UsageError(
                "To find the answer in prose, fairicl needs every answer that is allowed. Name "
                f"them with {self._key('positive')} and {self._key('negative')} or, if the answer "
                f"is a number, give {self._key('cutoff')}."
            )
        return self._spec().reader(Outcome(("negative", "positive"), labels, cutoff=rule.cutoff))

    def _as_text(self, reply: object) -> str:
        """Return a reply as text. An object that the log has parsed becomes JSON again."""
        if isinstance(reply, str):
            return reply
        if isinstance(reply, dict | list | Number | np.bool_ | None) or reply is pd.NA:
            return cell_text(reply)
        raise UsageError(
            f"{self._key('prediction')} holds a {type(reply).__name__}. Give each reply as text, "
            "or as a dict."
        )

    def _answers(
        self, parsed: Sequence[ParsedReply], labels: tuple[str, ...], rule: PositiveRule
    ) -> pd.Series:
        """Return the answers as an audit's column of predictions would hold them."""
        values = [reply.value for reply in parsed]
        if rule.cutoff is not None:
            return pd.Series(values, dtype=np.float64)
        if labels:
            return pd.Series(pd.Categorical(pd.array(values, dtype="str")))
        # Any text is an answer, so "Yes" and "yes" have yet to become one.
        return tidy(pd.DataFrame({"answer": values}, dtype="str"), self.options).frame["answer"]

    def _nothing_read(
        self, column: str, replies: Sequence[str], labels: tuple[str, ...], rule: PositiveRule
    ) -> str:
        """Return the message for a column in which no reply has an answer."""
        example = next((reply for reply in replies if reply.strip()), None)
        if example is None:
            return f"{column!r} holds no replies. Check {self._key('prediction')}."
        keys = [self._key(name) for name in ("field", "pattern")]
        fix = f"Say where the answer stands with {' or '.join(keys)}."
        if self.path or self.pattern:
            fix = f"Check {keys[0] if self.path else keys[1]}."
        if rule.cutoff is not None:
            fix += f" With {self._key('cutoff')}, the answer must be a plain number."
        elif labels:
            fix += (
                f" The answer must be one of {few(labels)}. Name any others with "
                f"{self._key('positive')} and {self._key('negative')}."
            )
        return f"No reply in {column!r} could be read. The first is {quoted(example, 200)}. {fix}"


def _allowed_answers(label: pd.Series | None, rule: PositiveRule) -> tuple[str, ...]:
    """Return the answers that the user named and the true labels, or none if any text may be one.

    As in a run, the list is closed if it has both a positive answer and a negative one.
    """
    true_labels = [] if label is None else distinct(label)[1]
    is_true_label = [position(value, true_labels) is not None for value in rule.positive]
    if not (rule.positive and (rule.negative or (any(is_true_label) and len(true_labels) > 1))):
        return ()
    answers = list(true_labels)
    for value in (*rule.positive, *rule.negative):
        if position(value, answers) is None:
            answers.append(show(value))
    # True labels of 0 and 1 are codes, and a "1" in a reply that answers in words is no answer.
    if rule.negative and all(parse_number(show(value)) is None for value in rule.negative):
        words = [word for word in answers if word not in true_labels or parse_number(word) is None]
        if any(position(value, words) is not None for value in rule.positive):
            answers = words
    return tuple(answers)


def _without_unused(rule: PositiveRule, given: list[str], label: pd.Series | None) -> PositiveRule:
    """Drop the allowed answers that no reply gave, which an audit would take for typing errors."""
    known = [*given, *([] if label is None else distinct(label)[1])]
    positive = [value for value in rule.positive if position(value, known) is not None]
    negative = [value for value in rule.negative if position(value, given) is not None]
    return replace(rule, positive=positive or rule.positive, negative=negative)
