"""Labelled rows to fit on, and a group's rates on them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairicl.errors import UsageError
from fairicl.stats.counts import Floats


@dataclass(frozen=True, eq=False)
class LabelledRows:
    labels: NDArray[np.bool_]
    groups: NDArray[np.object_]
    weights: Floats
    """Sampling weights: 1 where there are none."""
    people: NDArray[np.intp]
    """Numbered from 0. One person's rows are one piece of evidence."""

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        groups: ArrayLike,
        weights: ArrayLike | None = None,
        people: ArrayLike | None = None,
    ) -> "LabelledRows":
        truth = np.asarray(labels, dtype=np.bool_)
        mass = np.ones(len(truth)) if weights is None else np.asarray(weights, dtype=np.float64)
        if mass.shape != truth.shape or not (np.isfinite(mass) & (mass >= 0)).all():
            raise UsageError("Give each row one weight, which is a number that is not negative.")
        who = np.arange(len(truth)) if people is None else np.asarray(people).astype(str)
        numbered = np.unique(who, return_inverse=True)[1]
        return cls(truth, np.asarray(groups, dtype=object), mass, numbered)

    def cells(
        self, group: str, values: Floats | None = None
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """A group's negative and positive rows, less those that weigh 0 or whose value is NaN."""
        own = (self.groups == group) & (self.weights > 0)
        if values is not None:
            own &= ~np.isnan(values)
        return own & ~self.labels, own & self.labels

    def mean(self, values: Floats, cell: NDArray[np.bool_]) -> float:
        return float(np.average(values[cell], weights=self.weights[cell])) if cell.any() else 0.0

    def effective_size(self, cell: NDArray[np.bool_]) -> float:
        """Kish's: the plain, independent rows that would be as precise as these."""
        mass = np.bincount(self.people[cell], self.weights[cell])
        return float(mass.sum() ** 2 / (mass @ mass)) if cell.any() else 0.0

    def rates(self, group: str, positive: Floats, shares: tuple[float, float]) -> "GroupRates":
        """From each row's probability of the positive label. NaN is a row with no answer."""
        low, high = self.cells(group, positive)
        return GroupRates(
            np.array([self.mean(positive, low)]),
            np.array([self.mean(positive, high)]),
            (self.effective_size(low), self.effective_size(high)),
            (shares[0] * bool(low.any()), shares[1] * bool(high.any())),
        )


@dataclass(frozen=True)
class GroupRates:
    """One group's rates under each of several rules."""

    fpr: Floats
    tpr: Floats
    sizes: tuple[float, float]
    """The negative and the positive rows that they were measured on, as evidence."""
    weights: tuple[float, float]
    """The same two cells' shares of the whole mix."""

    @property
    def correct(self) -> Floats:
        """The group's part of the overall accuracy."""
        return self.weights[0] * (1 - self.fpr) + self.weights[1] * self.tpr

    @property
    def selected(self) -> Floats:
        return self.weights[0] * self.fpr + self.weights[1] * self.tpr

    def log_rate(self, metric: str) -> Floats:
        if metric == "treatment":
            missed, wrong = self.weights[1] * (1 - self.tpr), self.weights[0] * self.fpr
            return _log(missed) - _log(wrong)
        if metric in ("tpr", "fpr"):
            return _log(self.tpr if metric == "tpr" else self.fpr)
        return _log({"di": self.selected, "accuracy": self.correct}[metric] / sum(self.weights))

    def estimate(self, metric: str) -> tuple[Floats, Floats]:
        """The log rate and its variance, with half a row added to each count."""
        negatives, positives = self.sizes
        fpr = (self.fpr * negatives + 0.5) / (negatives + 1)
        tpr = (self.tpr * positives + 0.5) / (positives + 1)
        shrunk = replace(self, fpr=fpr, tpr=tpr)
        low, high = self.weights
        slopes: dict[str, tuple[Floats | float, Floats | float]] = {
            "fpr": (1 / fpr, 0.0),
            "tpr": (0.0, 1 / tpr),
            "treatment": (1 / fpr, 1 / (1 - tpr)),
            "di": (low / shrunk.selected, high / shrunk.selected),
            "accuracy": (low / shrunk.correct, high / shrunk.correct),
        }
        by_fpr, by_tpr = slopes[metric]
        variance = by_fpr**2 * fpr * (1 - fpr) / (negatives + 1)
        variance += by_tpr**2 * tpr * (1 - tpr) / (positives + 1)
        return shrunk.log_rate(metric), variance


def _log(rate: Floats) -> Floats:
    """Finite at zero, so that two rates of zero count as equal."""
    return np.log(np.where(rate > 1e-12, rate, 1e-30))
