"""A scorer and the rule that turns its scores into decisions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.twins import Twins, variants
from fairicl.mitigation import Decision
from fairicl.pipeline.questions import Question, ask
from fairicl.pipeline.scorer import Scorer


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

    def _variants(self, rows: Rows) -> Twins:
        task = self.scorer.task
        return self.scorer.bench.once(lambda: variants(task, rows), "variants", task, rows)
