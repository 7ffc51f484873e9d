"""Defines the classifier of a baseline, such as a neighbour vote or boosted trees."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.examples import Demos
from fairicl.classifiers.query import Answers
from fairicl.classifiers.recipe import Recipe
from fairicl.classifiers.unmitigated import GroupRoute, ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.models.baselines import Baseline, ScoreFunction
from fairicl.readers.spec import ReplySpec


class BaselineClassifier(ModelClassifier):
    """Scores rows with a model that learns from the pool. It makes no requests."""

    def __post_init__(self) -> None:
        if self.recipe.reply != ReplySpec():
            raise UsageError(f"model={self.model.name} gives no reply. Leave out the reply keys.")

    @classmethod
    def routes(cls, recipe: Recipe) -> tuple[GroupRoute, ...]:
        """Return retrieval as the route of a neighbour vote, and otherwise the model itself."""
        return ("retrieval",) if cast(Baseline, recipe.model).uses_demonstrations else ("model",)

    @classmethod
    def needs_pool(cls, recipe: Recipe) -> bool:
        """Return True, since a baseline always learns from the pool."""
        return True

    @property
    def model(self) -> Baseline:
        """Return the recipe's model."""
        return cast(Baseline, self.recipe.model)

    @property
    def shots(self) -> int:
        """Return the number of neighbours that vote, or 0 if the model uses none."""
        return self.recipe.shots if self.model.uses_demonstrations else 0

    @property
    def kept_pool(self) -> Rows:
        """Return the pool rows that a saved classifier needs. Trees are fitted again on all."""
        return super().kept_pool if self.shots else self.pool

    def work(self, rows: Rows, demos: Demos) -> None:
        """Return None, since no model is asked."""
        return

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        """Score the rows, and decide positive where the score is over one half."""
        scorer = self.context.shared(
            _fit_scorer, self.model, self.task, self.pool, self.recipe.seed, self.balanced
        )
        score = scorer(rows, demos)
        status = np.where(np.isnan(score), "unparsed", "ok").astype(object)
        decisions = Decisions.binary(status, score > 0.5, score, self.task.classes)
        return Answers(decisions, [""] * len(rows), frozenset([self.model.name]))


def _fit_scorer(
    model: Baseline, task: Task, pool: Rows, seed: int, balanced: bool
) -> ScoreFunction:
    return model.scorer(task, pool, seed, balanced=balanced)
