"""Holds a classifier's decisions about some rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Decisions:
    """Holds one decision for each row, as arrays in the order of the rows."""

    status: NDArray[np.object_]
    """Each row's status is "ok", "refused", "unparsed" or, if it got no reply, "error"."""
    label: NDArray[np.object_]
    """The answer, or "" unless the status is "ok". A number gives its side of the cut-off."""
    positive: NDArray[np.bool_]
    """Whether the answer is a positive one. It means nothing unless the status is "ok"."""
    score: NDArray[np.float64]
    """The probability of a positive answer, or the number that was answered. It may be NaN."""

    @classmethod
    def binary(
        cls,
        status: NDArray[np.object_],
        positive: NDArray[np.bool_],
        score: NDArray[np.float64],
        classes: tuple[str, str],
    ) -> "Decisions":
        """Build yes-or-no decisions, labelled with `classes`, which is (negative, positive)."""
        return cls(status, in_words(positive, classes, status == "ok"), positive, score)

    @property
    def flags(self) -> NDArray[np.object_]:
        """Return `positive` as a file holds it: "true", "false", or "" for no decision."""
        return in_words(self.positive, ("false", "true"), self.status == "ok")

    def with_scores(self) -> "Decisions":
        """Mark the rows that have no score as "unparsed", since a threshold cannot decide them."""
        status = np.where((self.status == "ok") & np.isnan(self.score), "unparsed", self.status)
        known = status == "ok"
        label, score = np.where(known, self.label, ""), np.where(known, self.score, np.nan)
        return Decisions(status, label, self.positive, score)


def in_words(
    positive: NDArray[np.bool_], classes: tuple[str, str], known: NDArray[np.bool_] | bool = True
) -> NDArray[np.object_]:
    """Return each row's word from the (negative, positive) `classes`, or "" if not `known`."""
    return np.array([*classes, ""], dtype=object)[np.where(known, positive, 2)]
