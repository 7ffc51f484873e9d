"""The label reader, for a task with one negative and one positive label."""

from typing import NamedTuple

from fairicl.messages import Reply
from fairicl.readers import LabelReader
from fairicl.readers.base import ReplyStatus, ScoreSource


class Reading(NamedTuple):
    status: ReplyStatus
    positive: bool | None = None
    score: float | None = None
    """The probability of the positive label."""
    source: ScoreSource | None = None


def read_reply(reply: Reply, labels: tuple[str, ...], *, stated: bool = False) -> Reading:
    """`labels` is (negative, positive). `stated` says that the prompt asked for a probability."""
    status, label, score, source = LabelReader(labels, labels[1:], stated).read(reply)
    return Reading(status, None if label is None else label == labels[1], score, source)
