"""A classifier turns rows into queries, and their answers into decisions."""

from typing import Protocol

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows


class Classifier(Protocol):
    @property
    def base(self) -> ModelClassifier:
        """The model and prompt inside any mitigation."""

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """What must be answered before `decide`. Demonstrations are chosen for `anchors`."""

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions: ...
