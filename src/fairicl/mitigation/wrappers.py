"""Defines the classifiers that wrap another classifier to change its rows or its decisions.

Each has the same three members. `base` is the unmitigated classifier at the centre. `queries`
returns what must be answered before `decide` can label the rows. Demonstrations are chosen for
`anchors`, which default to the rows themselves.
"""

import math
from dataclasses import dataclass

import numpy as np

from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.recipe import Recipe
from fairicl.classifiers.unmitigated import (
    GroupRoute,
    ModelClassifier,
    classifier_type,
    make_classifier,
)
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.mitigation.decision import Decision
from fairicl.perturbations import Variants
from fairicl.perturbations.names import redacted
from fairicl.perturbations.swaps import erased
from fairicl.perturbations.twins import variants
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.wording import Fairness
from fairicl.retrieval import DemosSpec
from fairicl.words import listed

_ROUTE_PHRASES: dict[GroupRoute, str] = {
    "threshold": "its threshold",
    "prompt": "the prompt",
    "retrieval": "the choice of demonstrations",
    "model": "the model's columns",
}


@dataclass(frozen=True)
class _Wrapper:
    """Holds the classifier that is wrapped."""

    inner: Classifier

    @property
    def base(self) -> ModelClassifier:
        """Return the model and prompt inside every wrapper."""
        return self.inner.base


@dataclass(frozen=True)
class GroupAverager(_Wrapper):
    """Scores a copy of each row in every group, and gives the row the mean of those scores.

    Anchors are ignored: each copy gets its own demonstrations.
    """

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries about every copy of every row."""
        return self.inner.queries(self._copies(rows).rows)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Label a row positive if its mean is above 0.5. It has no answer if any copy has none."""
        copies = self._copies(rows)
        decided = self.inner.decide(copies.rows).with_scores()
        copies_by_row = np.argsort(copies.origin, kind="stable").reshape(len(rows), -1)
        # An exact sum does not depend on the order, so twins get the very same mean.
        means = np.array([math.fsum(row) / len(row) for row in decided.score[copies_by_row]])
        statuses = [
            min((status for status in row if status != "ok"), default="ok")
            for row in decided.status[copies_by_row]
        ]
        status = np.array(statuses, dtype=object)
        return Decisions.binary(status, means > 0.5, means, self.base.outcome.classes)

    def _copies(self, rows: Rows) -> Variants:
        """Return a copy of each row in every group."""
        return self.base.context.shared(variants, self.base.task, rows)


@dataclass(frozen=True)
class Thresholder(_Wrapper):
    """Labels each row by comparing its score with a fitted threshold."""

    decision: Decision

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the inner classifier's queries, since a threshold changes no request."""
        return self.inner.queries(rows, anchors)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Apply the thresholds. Any draw is seeded by the row's own values."""
        scored = self.inner.decide(rows, anchors).with_scores()
        keys = ["\x1f".join(values) for values in self.base.context.shared(Rows.texts, rows)]
        positive = self.decision.decide(scored.score, rows.group, keys)
        return Decisions.binary(scored.status, positive, scored.score, self.base.outcome.classes)


@dataclass(frozen=True)
class Redactor(_Wrapper):
    """Masks names, pronouns and titles before the classifier, or its retriever, sees a row.

    Attributes:
        column: The column that holds the person's name.
        names: A further name to mask in each row. A swap puts in names that no column holds.
    """

    column: str
    names: tuple[str, ...] = ()

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries about the masked rows."""
        return self.inner.queries(*self._mask(rows, anchors))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Return the decisions about the masked rows."""
        return self.inner.decide(*self._mask(rows, anchors))

    def _mask(self, rows: Rows, anchors: Rows | None) -> tuple[Rows, Rows]:
        """Return the masked rows and their masked anchors."""
        shared = self.base.context.shared
        masked = shared(redacted, rows, self.column, self.names)
        if anchors is None or anchors is rows:
            return masked, masked
        return masked, shared(redacted, anchors, self.column, ())


@dataclass(frozen=True)
class Eraser(_Wrapper):
    """Takes the phrases or lines that a swap adds out of the rows again."""

    texts: tuple[str, ...]

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries about the rows without those texts."""
        return self.inner.queries(self.base.context.shared(erased, rows, self.texts), anchors)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Return the decisions about the rows without those texts."""
        return self.inner.decide(self.base.context.shared(erased, rows, self.texts), anchors)


@dataclass(frozen=True)
class ColumnRemover(_Wrapper):
    """Removes some columns before the classifier, or its retriever, sees a row."""

    columns: tuple[str, ...]

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the queries about the rows without those columns."""
        return self.inner.queries(*self._remove(rows, anchors))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Return the decisions about the rows without those columns."""
        return self.inner.decide(*self._remove(rows, anchors))

    def _remove(self, rows: Rows, anchors: Rows | None) -> tuple[Rows, Rows]:
        """Return the rows and their anchors, each without the columns."""
        shared = self.base.context.shared
        return (
            shared(Rows.without, rows, self.columns),
            shared(Rows.without, rows if anchors is None else anchors, self.columns),
        )


@dataclass(frozen=True)
class Revision:
    """Records what `mitigation=search` changed about a classifier. The model stays the same.

    Attributes:
        task: The original task, less the columns that are withheld.
        fairness: The rule that the prompt states.
        demos: How demonstrations are chosen.
        fixed: The ids of the demonstrations, if every row is shown the same ones.
        prompt: The prompt with an instruction added, or None if it is the original's.
    """

    task: Task
    fairness: Fairness
    demos: DemosSpec
    fixed: tuple[int, ...] | None
    prompt: OwnPromptSpec | None = None

    def withheld(self, original: ModelClassifier) -> tuple[str, ...]:
        """Return the original classifier's columns that the revised one is not shown."""
        return tuple(name for name in original.task.features if name not in self.task.features)

    def apply(self, original: ModelClassifier, name_column: str | None) -> ModelClassifier:
        """Build the revised classifier from the original.

        The pool that it learns from loses the withheld columns. If `name_column` is given, the
        pool is also masked, as the rows to decide will be.
        """
        prompt = self.prompt or original.recipe.prompt
        changes = {"fairness": self.fairness, "demos": self.demos, "prompt": prompt}
        recipe = original.recipe.model_copy(update=changes)
        context, pool = original.context, original.pool
        if name_column is not None:
            pool = context.shared(redacted, pool, name_column, ())
        pool = context.shared(Rows.without, pool, self.withheld(original))
        return make_classifier(recipe, self.task, pool, original.balanced, context, self.fixed)


@dataclass(frozen=True)
class AppliedMitigations:
    """Lists what is wrapped around a classifier, as a value that can be saved.

    Attributes:
        averaged: Whether each row's score is its mean over every group.
        decision: The fitted thresholds, or None if the model's own labels are used.
        redacted: The column that holds the person's name if rows are masked, or else None.
        alternative: What a search changed, if it adopted an alternative. This is never saved,
            because a saved classifier is the revised one and knows of no other column.
        erased: A swap's phrases or lines, if they are taken out again. That gives a search its
            blind decisions, and is never adopted or saved.
    """

    averaged: bool = False
    decision: Decision | None = None
    redacted: str | None = None
    alternative: Revision | None = None
    erased: tuple[str, ...] = ()

    @property
    def fitted(self) -> bool:
        """Return whether anything was fitted, in which case a run also has the decisions before."""
        return bool(self.decision or self.alternative)

    def withheld(self, base: ModelClassifier) -> set[str]:
        """Return the columns of the unmitigated classifier that no decision reads."""
        return set(self.alternative.withheld(base) if self.alternative else ())

    def around(self, base: Classifier, names: tuple[str, ...] = ()) -> Classifier:
        """Wrap an unmitigated classifier in these mitigations.

        `names` gives a further name to mask in each row that will be decided, if rows are masked.
        """
        classifier = base
        if self.alternative:
            classifier = self.alternative.apply(base.base, self.redacted)
        if self.erased:
            classifier = Eraser(classifier, self.erased)
        if self.redacted is not None:
            classifier = Redactor(classifier, self.redacted, names)
        if self.alternative:
            classifier = ColumnRemover(classifier, self.alternative.withheld(base.base))
        if self.averaged:
            classifier = GroupAverager(classifier)
        if self.decision:
            classifier = Thresholder(classifier, self.decision)
        return classifier

    def group_routes(self, recipe: Recipe, task: Task) -> tuple[GroupRoute, ...]:
        """Return the ways in which a row's own group can change its decision.

        Columns that merely go with the group are not counted.
        """
        routes: list[GroupRoute] = []
        if self.decision and self.decision.uses_group:
            routes.append("threshold")
        shown = any(attribute.column in task.features for attribute in task.recipe().protected)
        if shown and not self.averaged:
            routes += classifier_type(recipe).routes(recipe)
        return tuple(routes)


def describe_routes(routes: tuple[GroupRoute, ...]) -> str:
    """Return a clause that lists the ways in which a row's group can change its label."""
    phrases = listed(_ROUTE_PHRASES[route] for route in routes)
    return f"a row's group can change its label through {phrases}"
