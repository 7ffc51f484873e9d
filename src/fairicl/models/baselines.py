"""Classifiers that use no language model, as baselines to compare a language model with."""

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
"""Scores rows, given the ids of each row's demonstrations. Above 0.5 is positive; NaN is none."""

_MAX_TIE_BREAKERS = 24
"""Only this many of the nearest neighbours get a share of the tie-breaking vote."""


class Baseline(Model, ABC, frozen=True):
    """Scores rows from the labelled pool alone."""

    classifier: ClassVar[str] = "fairicl.classifiers.baseline:BaselineClassifier"
    uses_demonstrations: ClassVar[bool]
    description: ClassVar[str] = "a baseline"
    """What the model is, in a few words for the header."""

    @abstractmethod
    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        """Learn from the pool, and return a function that scores other rows.

        With `balanced`, each combination of a group and a label has the same total weight.
        """

    def check_shots(self, shots: int) -> None:
        """Raise `UsageError` if this baseline needs demonstrations and `shots` is 0."""
        if self.uses_demonstrations and not shots:
            raise UsageError(
                f"model={self.name} is a vote of the demonstrations, and shots=0 gives it none. "
                "Use shots=1 or more, or model=boosting, which needs none."
            )


class NeighbourVote(Baseline, frozen=True):
    """Decides each row by a vote of the same demonstrations that its prompt would hold."""

    name: str = "knn"
    id: str = "neighbour-vote"
    uses_demonstrations: ClassVar[bool] = True
    description: ClassVar[str] = "a vote of the most similar labelled rows"

    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        """Return a function that scores each row by the labels of its demonstrations."""

        def score(rows: Rows, demos: Sequence[tuple[int, ...]]) -> NDArray[np.float64]:
            if not demos:
                return np.empty(0)
            all_labels = pool.with_ids([row_id for ids in demos for row_id in ids]).label
            ends = np.cumsum([len(ids) for ids in demos])
            return np.array([vote(labels) for labels in np.split(all_labels, ends[:-1])])

        return score


def vote(labels: NDArray[np.bool_]) -> float:
    """Return the share of positive votes among k neighbours' labels, given nearest last.

    One extra vote is split by nearness: half of it goes with the nearest neighbour, a quarter with
    the next, and so on. The extra vote can settle a tie but never overturn a majority, and it
    gives a threshold 2**k steps in place of k. With no neighbours, the result is NaN.
    """
    if not len(labels):  # This happens in the first round of demos=fcg.
        return np.nan
    nearest = labels[::-1][:_MAX_TIE_BREAKERS]
    shares = 0.5 ** np.arange(1, len(nearest) + 1)
    return float((labels.sum() + shares @ nearest + shares[-1] / 2) / (len(labels) + 1))


class Boosting(Baseline, frozen=True):
    """Decides rows with boosted trees that are trained on the whole pool."""

    name: str = "boosting"
    id: str = "hist-gradient-boosting"
    uses_demonstrations: ClassVar[bool] = False
    description: ClassVar[str] = "gradient-boosted trees"

    def scorer(self, task: Task, pool: Rows, seed: int, *, balanced: bool) -> ScoreFunction:
        """Train the trees, and return a function that gives their probability for each row."""
        trees = Trees(task, pool, seed, balanced=balanced)
        return lambda rows, demos: trees.probabilities(rows)
