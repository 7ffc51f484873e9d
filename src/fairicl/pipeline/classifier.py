"""A scorer and the rule that turns its scores into decisions."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fairicl.config.schema import Recipe
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.mitigation import Decision
from fairicl.models.baselines import Baseline
from fairicl.perturbations import Variants
from fairicl.perturbations.twins import variants
from fairicl.pipeline.questions import Question, ask
from fairicl.pipeline.scorer import Scorer
from fairicl.words import listed


@dataclass(frozen=True)
class Decided:
    status: NDArray[np.object_]
    positive: NDArray[np.bool_]
    score: NDArray[np.float64]

    def words(self, classes: tuple[str, str]) -> NDArray[np.object_]:
        """Predictions in the data's own words, and empty where there is none."""
        return in_words(self.positive, classes, self.status == "ok")


def in_words(
    positive: NDArray[np.bool_], classes: tuple[str, str], known: NDArray[np.bool_] | bool = True
) -> NDArray[np.object_]:
    return np.array([*classes, ""], dtype=object)[np.where(known, positive, 2)]


GroupRoute = Literal["threshold", "prompt", "retrieval", "model"]


def group_routes(
    recipe: Recipe, task: Task, averaged: bool, decision: Decision | None
) -> tuple[GroupRoute, ...]:
    """The ways in which a row's own group can change its decision. Proxies are not counted."""
    read = not averaged and any(a.column in task.features for a in task.recipe().protected)
    model = recipe.model
    learns = isinstance(model, Baseline) and not model.uses_demonstrations
    routes: dict[GroupRoute, bool] = {
        "threshold": decision is not None and decision.uses_group,
        "prompt": read and not isinstance(model, Baseline),
        # Even a fixed set of demonstrations leaves out a row's own copy.
        "retrieval": read and not learns and recipe.shots > 0,
        "model": read and learns,
    }
    return tuple(route for route, is_open in routes.items() if is_open)


def describe_routes(routes: tuple[GroupRoute, ...]) -> str:
    words = {
        "threshold": "its threshold",
        "prompt": "the prompt",
        "retrieval": "the choice of demonstrations",
        "model": "the model's columns",
    }
    return f"a row's group can change its label through {listed(words[r] for r in routes)}"


@dataclass(frozen=True)
class Classifier:
    scorer: Scorer
    averaged: bool = False
    """Whether a row's score is the mean over every group that it could be in."""
    decision: Decision | None = None

    def questions(self, rows: Rows, anchors: Rows | None = None) -> list[Question]:
        """What must be answered before `decide`. The first is about the rows as they are."""
        if not self.averaged:
            return [ask(self.scorer, rows, anchors)]
        return [ask(self.scorer, rows), ask(self.scorer, self._variants(rows).rows)]

    def unmitigated(self, rows: Rows, anchors: Rows | None = None) -> Decided:
        answers = self.questions(rows, anchors)[0].answers
        return Decided(answers.status, answers.positive, answers.score)

    def scored(self, rows: Rows, anchors: Rows | None = None) -> Decided:
        """Scores, before any threshold. A row with no score is not `ok`."""
        answers = self.questions(rows, anchors)[-1].answers
        status, score = answers.status, answers.score
        if self.averaged:
            order = np.argsort(self._variants(rows).origin, kind="stable").reshape(len(rows), -1)
            # An exact sum does not depend on the order, so twins get the very same mean.
            score = np.array([math.fsum(row) / len(row) for row in score[order]])
            status = np.array(
                [min(row, key=lambda s: (s == "ok", s)) for row in status[order]], object
            )
        status = np.where((status == "ok") & np.isnan(score), "unparsed", status)
        return Decided(status, score > 0.5, np.where(status == "ok", score, np.nan))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decided:
        if self.decision is None:
            return self.unmitigated(rows, anchors)
        scored = self.scored(rows, anchors)
        keys = ["\x1f".join(values) for values in self.scorer.texts(rows)]
        return Decided(
            scored.status, self.decision.decide(scored.score, rows.group, keys), scored.score
        )

    def _variants(self, rows: Rows) -> Variants:
        task = self.scorer.task
        return self.scorer.bench.once(lambda: variants(task, rows), "variants", task, rows)
