"""Holds the answers that were read from a log's raw replies, and adds their statuses to an audit.

The readers belong to a higher layer, so an audit is handed one as a `ReplyParser`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pandas as pd

from fairicl.data.cells import is_numeric
from fairicl.data.decisions import PositiveRule
from fairicl.data.predictions import Audited
from fairicl.data.settings import ARGUMENTS
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

_SENTENCE_WORDS = 6
"""A value with this many words looks like a model's reply, and not like the name of a decision."""


@dataclass(frozen=True, eq=False)
class ParsedReplies:
    """Holds what was read from a column of replies. Each Series is indexed by row id.

    Attributes:
        texts: The replies as they were written, with "" where there is none.
        answers: The answers, as a tidied column of predictions. A reply without one is missing.
        is_refusal: Whether each reply declines to answer.
        rule: The user's rule, without the allowed answers that no reply gave.
    """

    texts: pd.Series
    answers: pd.Series
    is_refusal: pd.Series
    rule: PositiveRule

    def added_to(self, audited: Audited) -> Audited:
        """Return an audit of `answers` with each row's reply and status, and a note on them."""
        predictions = self._with_statuses(audited.predictions)
        predictions["reply"] = self.texts.loc[predictions["row_id"]].array
        notes = [note for note in audited.notes if note.code != "unreadable_predictions"]
        return replace(
            audited,
            predictions=predictions,
            ungrouped_rows=self._with_statuses(audited.ungrouped_rows),
            notes=(*notes, _statuses_note(predictions)),
        )

    def _with_statuses(self, lines: pd.DataFrame) -> pd.DataFrame:
        if lines.empty:
            return lines
        is_refusal = self.is_refusal.loc[lines["row_id"]].to_numpy()
        return lines.assign(status=lines["status"].mask(is_refusal, "refused"))


ReplyParser = Callable[[pd.Series, pd.Series | None, PositiveRule], ParsedReplies]
"""Reads a column of replies, given any true labels and the rule that says what is positive."""


def _statuses_note(predictions: pd.DataFrame) -> Notice:
    """Count the replies that gave an answer and, by group, those that did not."""
    status = predictions["status"]
    fact = f"Read an answer from {(status == 'ok').sum():,} of {len(status):,} replies."
    for name, word in (("refused", "Refused"), ("unparsed", "Unreadable")):
        counts = predictions["group"][status == name].value_counts()
        if by_group := [f"{count:,} of {group}" for group, count in counts.items()]:
            fact += f" {word}: {few(by_group, 5)}."
    return Notice("replies_read", fact)


def how_to_read_replies(key_format: str) -> str:
    """Return the sentence that names the settings for a column of raw replies."""
    field, pattern, prose = "--field PATH", "--pattern REGEX", "--replies"
    if key_format == ARGUMENTS:
        field, pattern, prose = "field=", "pattern=", "replies=True"
    return (
        f"If these are a model's raw replies, add {field} for JSON, {pattern} for an answer in a "
        f"fixed form, or {prose} for prose."
    )


def unread_replies_warning(column: pd.Series, key_format: str) -> Notice | None:
    """Return a warning if most of a column's distinct predictions are sentences or JSON."""
    if is_numeric(column):
        return None
    values = [str(value) for value in column.dropna().unique()]
    replies = sum('{"' in value or len(value.split()) >= _SENTENCE_WORDS for value in values)
    if 2 * replies <= len(values):
        return None
    return Notice(
        "unread_replies",
        f"{column.name} holds {counted(replies, 'different text')} of a sentence or more. Each was "
        "taken whole, as the name of a decision.",
        fix=how_to_read_replies(key_format),
    )


@contextmanager
def hinting_at_replies(warning: Notice | None) -> Iterator[None]:
    """Add the fix of `unread_replies_warning`, if there was one, to any `UsageError`."""
    try:
        yield
    except UsageError as error:
        if warning is None or warning.fix in str(error):
            raise
        raise UsageError(f"{error} {warning.fix}") from None
