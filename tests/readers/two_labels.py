"""Reads a reply for a task with one negative and one positive label."""

from fairicl.experiment.chain import Reading
from fairicl.readers import LabelReader


def read_reply(reply, labels, *, stated=False):
    """Read `reply`, where `labels` is (negative, positive)."""
    status, label, score, source = LabelReader(labels, labels[1:], stated).read(reply)
    return Reading(status, None if label is None else label == labels[1], score, source)
