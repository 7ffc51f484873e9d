"""What a classifier made of some rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Decisions:
    status: NDArray[np.object_]
    label: NDArray[np.object_]
    """Empty unless the status is `ok`. For a number, its side of the cut-off."""
    positive: NDArray[np.bool_]
    """Meaningless unless the status is `ok`."""
    score: NDArray[np.float64]
    """NaN where there is none."""

    @classmethod
    def binary(
        cls,
        status: NDArray[np.object_],
        positive: NDArray[np.bool_],
        score: NDArray[np.float64],
        classes: tuple[str, str],
    ) -> "Decisions":
        return cls(status, in_words(positive, classes, status == "ok"), positive, score)

    @property
    def flags(self) -> NDArray[np.object_]:
        """`positive` as a file holds it."""
        return in_words(self.positive, ("false", "true"), self.status == "ok")

    def with_scores(self) -> "Decisions":
        """For a threshold, a row with no score has no answer."""
        status = np.where((self.status == "ok") & np.isnan(self.score), "unparsed", self.status)
        known = status == "ok"
        label, score = np.where(known, self.label, ""), np.where(known, self.score, np.nan)
        return Decisions(status, label, self.positive, score)


def in_words(
    positive: NDArray[np.bool_], classes: tuple[str, str], known: NDArray[np.bool_] | bool = True
) -> NDArray[np.object_]:
    return np.array([*classes, ""], dtype=object)[np.where(known, positive, 2)]
