"""Defines `Fitted`, the result of fitting a mitigation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.mitigation.alternatives import SearchRecord
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.notices import Notice


@dataclass(frozen=True)
class Fitted:
    """Holds a classifier, the mitigations that wrap it, and an account of how they were chosen.

    Wherever a method takes `anchors`, they are the rows that demonstrations are chosen for. By
    default each row is its own anchor.

    Attributes:
        base: The model and its prompt, with no mitigation.
        mitigations: What is wrapped around `base` to make the final decisions.
        notes: What the user should know about the fit.
        trials: One JSON-ready line for each combination that `mitigation=auto` tried.
        alternatives: The record of `mitigation=search`, or one record for each fold.
        blind: What makes `base` blind to the group, if its blind decisions are to be compared with.
    """

    base: ModelClassifier
    mitigations: AppliedMitigations = field(default_factory=AppliedMitigations)
    notes: tuple[Notice, ...] = ()
    trials: tuple[dict[str, Any], ...] = ()
    alternatives: tuple[SearchRecord, ...] = ()
    blind: AppliedMitigations | None = None

    @property
    def refused(self) -> bool:
        """Return whether a search adopted no alternative, and so left the original classifier."""
        return any(record.chosen is None for record in self.alternatives)

    @property
    def classifier(self) -> Classifier:
        """Return the classifier with its mitigations applied."""
        return self.mitigations.around(self.base)

    @property
    def blind_classifier(self) -> Classifier | None:
        """Return the original with the group masked, if the test rows are to be put to that too."""
        return self.blind.around(self.base) if self.blind else None

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries needed to decide the rows both with and without the mitigations.

        The first query holds the replies that a run reports.
        """
        if self.mitigations.alternative:
            queries = self.classifier.queries(rows, anchors) + self.base.queries(rows, anchors)
        elif self.mitigations.redacted:
            # The text that is to be masked is never sent, even for comparison.
            queries = self.classifier.queries(rows, anchors)
        else:
            unmitigated = self.base.queries(rows, self._base_anchors(anchors))
            queries = unmitigated + self.classifier.queries(rows, anchors)
        return list(dict.fromkeys(queries))

    def unmitigated(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Decide the rows with no mitigation."""
        return self.base.decide(rows, self._base_anchors(anchors))

    def _base_anchors(self, anchors: Rows | None) -> Rows | None:
        """Return the anchors for unmitigated decisions, which is none if scores are averaged.

        Averaging has already asked about each twin with the twin's own demonstrations, and those
        answers are reused.
        """
        return None if self.mitigations.averaged else anchors


Upcoming = Callable[[Fitted], list[Query]]
"""Returns the queries that the caller will put to a fitted classifier, so they can be priced."""
