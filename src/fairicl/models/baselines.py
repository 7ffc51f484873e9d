"""Classifiers with no language model, to stand beside every claim about one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.models.base import Model
from fairicl.models.trees import Trees

ScoreFunction = Callable[[Rows, Sequence[tuple[int, ...]]], NDArray[np.float64]]
"""Scores for rows, given each row's demonstrations. Above 0.5 is positive; NaN is no answer."""


class Baseline(Model, ABC, frozen=True):
    classifier: ClassVar[str] = "fairicl.classifiers.baseline:BaselineClassifier"
    uses_demonstrations: ClassVar[bool]

    @abstractmethod
    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        """Learn from the pool. `balanced` gives each group x label cell the same weight."""

    def check_shots(self, shots: int) -> None:
        if self.uses_demonstrations and not shots:
            raise UsageError(
                f"model={self.name} is a vote of the demonstrations, and shots=0 gives it none. "
                "Use shots=1 or more, or model=boosting, which needs none."
            )


class NeighbourVote(Baseline, frozen=True):
    """A vote of the very demonstrations that the prompt would hold."""

    name: str = "knn"
    id: str = "neighbour-vote"
    uses_demonstrations: ClassVar[bool] = True

    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        def score(rows: Rows, demos: Sequence[tuple[int, ...]]) -> NDArray[np.float64]:
            if not demos:
                return np.empty(0)
            sizes = [len(ids) for ids in demos]
            labels = pool.with_ids([row_id for ids in demos for row_id in ids]).label
            return np.array([vote(part) for part in np.split(labels, np.cumsum(sizes)[:-1])])

        return score


def vote(labels: NDArray[np.bool_]) -> float:
    """The share of positive votes, nearest last, with one more vote split by nearness.

    Half of that vote goes with the nearest neighbour, a quarter with the next, and so on. It can
    settle a tie but never overturn a majority, and it gives thresholds 2**k steps in place of k.
    """
    if not len(labels):  # as in the first round of demos=fcg
        return np.nan
    nearest = labels[::-1][:24]
    shares = 0.5 ** np.arange(1, len(nearest) + 1)
    return float((labels.sum() + shares @ nearest + shares[-1] / 2) / (len(labels) + 1))


class Boosting(Baseline, frozen=True):
    """Boosted trees, trained on the whole pool."""

    name: str = "boosting"
    id: str = "hist-gradient-boosting"
    uses_demonstrations: ClassVar[bool] = False

    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        trees = Trees(task, pool, seed, balanced=balanced)
        return lambda rows, demos: trees.probabilities(rows)
