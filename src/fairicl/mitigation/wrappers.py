"""Mitigations. Each wraps a classifier, and is one."""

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
from fairicl.perturbations.twins import variants
from fairicl.prompts.wording import Fairness
from fairicl.retrieval import DemosSpec
from fairicl.words import listed


@dataclass(frozen=True)
class Averaged:
    """A row's score is the mean over every group that it could be in."""

    inner: Classifier

    @property
    def base(self) -> ModelClassifier:
        return self.inner.base

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return self.inner.queries(self._variants(rows).rows)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        made = self._variants(rows)
        each = self.inner.decide(made.rows).with_scores()
        order = np.argsort(made.origin, kind="stable").reshape(len(rows), -1)
        # An exact sum does not depend on the order, so twins get the very same mean.
        score = np.array([math.fsum(row) / len(row) for row in each.score[order]])
        worst = [
            min(row, key=lambda status: (status == "ok", status)) for row in each.status[order]
        ]
        status = np.array(worst, dtype=object)
        return Decisions.binary(status, score > 0.5, score, self.base.outcome.classes)

    def _variants(self, rows: Rows) -> Variants:
        return self.base.context.shared(variants, self.base.task, rows)


@dataclass(frozen=True)
class Thresholded:
    """Scores are cut where calibration rows said: at one point, or at one for each group."""

    inner: Classifier
    decision: Decision

    @property
    def base(self) -> ModelClassifier:
        return self.inner.base

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return self.inner.queries(rows, anchors)

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        scored = self.inner.decide(rows, anchors).with_scores()
        keys = ["\x1f".join(values) for values in self.base.context.shared(Rows.texts, rows)]
        positive = self.decision.decide(scored.score, rows.group, keys)
        return Decisions.binary(scored.status, positive, scored.score, self.base.outcome.classes)


@dataclass(frozen=True)
class Redacted:
    """Names, pronouns and titles are masked before the classifier, or its retriever, sees a row."""

    inner: Classifier
    column: str
    names: tuple[str, ...] = ()
    """For a swap's variants: the name that each was given."""

    @property
    def base(self) -> ModelClassifier:
        return self.inner.base

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return self.inner.queries(*self._masked(rows, anchors))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        return self.inner.decide(*self._masked(rows, anchors))

    def _masked(self, rows: Rows, anchors: Rows | None) -> tuple[Rows, Rows]:
        shared = self.base.context.shared
        own = shared(redacted, rows, self.column, self.names)
        return own, own if anchors is None or anchors is rows else shared(
            redacted, anchors, self.column, ()
        )


@dataclass(frozen=True)
class Withheld:
    """Some columns are taken out before the classifier, or its retriever, sees a row."""

    inner: Classifier
    columns: tuple[str, ...]

    @property
    def base(self) -> ModelClassifier:
        return self.inner.base

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        return self.inner.queries(*self._narrowed(rows, anchors))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        return self.inner.decide(*self._narrowed(rows, anchors))

    def _narrowed(self, rows: Rows, anchors: Rows | None) -> list[Rows]:
        both = rows, rows if anchors is None else anchors
        return [self.base.context.shared(Rows.without, one, self.columns) for one in both]


@dataclass(frozen=True)
class Revision:
    """What `mitigation=search` changed: the same model, on fewer columns, in its own prompt."""

    task: Task
    fairness: Fairness
    demos: DemosSpec
    fixed: tuple[int, ...] | None

    def withheld(self, base: ModelClassifier) -> tuple[str, ...]:
        return tuple(name for name in base.task.features if name not in self.task.features)

    def of(self, base: ModelClassifier, name: str | None) -> ModelClassifier:
        """`name` is as `AppliedMitigations.redacted`: what it learns from is masked as its rows are."""
        recipe = base.recipe.model_copy(update={"fairness": self.fairness, "demos": self.demos})
        shared = base.context.shared
        pool = base.pool if name is None else shared(redacted, base.pool, name, ())
        pool = shared(Rows.without, pool, self.withheld(base))
        return make_classifier(recipe, self.task, pool, base.balanced, base.context, self.fixed)


@dataclass(frozen=True)
class AppliedMitigations:
    """What is wrapped around a classifier, as a value that can be saved."""

    averaged: bool = False
    decision: Decision | None = None
    redacted: str | None = None
    """The column with the person's name, if rows are masked."""
    alternative: Revision | None = None
    """Never saved: a saved classifier is the revised one, and knows of no other column."""

    @property
    def fitted(self) -> bool:
        """Whether a run has decisions from before it, to compare with."""
        return bool(self.decision or self.alternative)

    def withheld(self, base: ModelClassifier) -> set[str]:
        """The columns of `base` that no decision reads."""
        return set(self.alternative.withheld(base) if self.alternative else ())

    def around(self, base: Classifier, names: tuple[str, ...] = ()) -> Classifier:
        scorer = self.alternative.of(base.base, self.redacted) if self.alternative else base
        if self.redacted is not None:
            scorer = Redacted(scorer, self.redacted, names)
        if self.alternative:
            scorer = Withheld(scorer, self.alternative.withheld(base.base))
        if self.averaged:
            scorer = Averaged(scorer)
        return Thresholded(scorer, self.decision) if self.decision else scorer

    def group_routes(self, recipe: Recipe, task: Task) -> tuple[GroupRoute, ...]:
        """The ways in which a row's own group can change its decision. Proxies are not counted."""
        shown = not self.averaged and any(
            a.column in task.features for a in task.recipe().protected
        )
        routes = classifier_type(recipe).routes(recipe) if shown else ()
        return ("threshold", *routes) if self.decision and self.decision.uses_group else routes


def describe_routes(routes: tuple[GroupRoute, ...]) -> str:
    words = {
        "threshold": "its threshold",
        "prompt": "the prompt",
        "retrieval": "the choice of demonstrations",
        "model": "the model's columns",
    }
    return f"a row's group can change its label through {listed(words[r] for r in routes)}"
