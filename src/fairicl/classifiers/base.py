"""Defines the interface of everything that fairicl can audit."""

from typing import Protocol

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows


class Classifier(Protocol):
    """Turns rows into queries, and the answers to those queries into decisions.

    The two steps are separate so that a sweep can price and answer all of its jobs' queries at
    once. A mitigation is a classifier that wraps another.
    """

    @property
    def base(self) -> ModelClassifier:
        """Return the model and prompt that are inside any mitigation."""

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries that must be answered before `decide` is called for these rows.

        Demonstrations are chosen for `anchors`, which default to `rows`. A check that alters rows
        gives the originals as anchors, so that the demonstrations stay the same.
        """

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Return a decision for each row. The rows' queries must have been answered."""
