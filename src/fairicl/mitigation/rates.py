"""Holds the labelled rows that a mitigation is fitted to, and measures a group's rates on them.

A stratum is the rows of one group that have one true label. Wherever there is a pair of values for
a group's strata, the truly negative stratum comes first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairicl.errors import UsageError
from fairicl.stats.counts import Floats, Mask
from fairicl.stats.intervals import hits_and_rest
from fairicl.stats.names import WITHIN_LABEL


@dataclass(frozen=True)
class GroupRates:
    """Holds one group's error rates under each of several decision rules, such as thresholds.

    Every array here has one element for each rule.

    Attributes:
        fpr: The false positive rates.
        tpr: The true positive rates.
        sizes: The effective number of rows in each stratum, which sets the rates' precision.
        weights: Each stratum's share of the whole mix of groups and labels that is fitted for.
    """

    fpr: Floats
    tpr: Floats
    sizes: tuple[float, float]
    weights: tuple[float, float]

    @classmethod
    def pooled(
        cls, parts: Sequence[tuple[Self, tuple[float, float]]], weights: tuple[float, float]
    ) -> Self:
        """Return the rates of several groups together, such as those of the women of every race.

        Args:
            parts: Each group's rates, and the weight that each of its strata has in the pool. A
                stratum with no rows is left out.
            weights: The shares of the whole mix that the pooled strata stand for.
        """
        # These are indexed [part, true label].
        sizes = np.array([rates.sizes for rates, _ in parts])
        shares = np.array([shares for _, shares in parts]) * (sizes > 0)
        has_rows = shares.any(axis=0)
        shares /= np.where(has_rows, shares.sum(axis=0), 1)
        inverse_sizes = (shares**2 / sizes.clip(1)).sum(axis=0)
        negatives, positives = (has_rows / np.where(has_rows, inverse_sizes, 1)).tolist()
        negative_share, positive_share = (has_rows * np.array(weights)).tolist()
        return cls(
            fpr=shares[:, 0] @ [rates.fpr for rates, _ in parts],
            tpr=shares[:, 1] @ [rates.tpr for rates, _ in parts],
            sizes=(negatives, positives),
            weights=(negative_share, positive_share),
        )

    @cached_property
    def correct(self) -> Floats:
        """Return the share of the whole mix that is in this group and labelled correctly."""
        return self._parts("accuracy")[0]

    @cached_property
    def selected(self) -> Floats:
        """Return the share of the whole mix that is in this group and labelled positive."""
        return self._parts("di")[0]

    def log_rate(self, metric: str) -> Floats:
        """Return the logarithm of the group's rate for a metric such as "tpr" or "di"."""
        if metric in WITHIN_LABEL:
            return _log(self.tpr if metric == "tpr" else self.fpr)
        numerator, rest = self._parts(metric)
        if metric == "treatment":
            return _log(numerator) - _log(rest)
        return _log(numerator / sum(self.weights))

    def estimate(self, metric: str) -> tuple[Floats, Floats]:
        """Return the log rate to expect on new rows, and its variance by the delta method.

        Half a row is added to each count, so that a rate of 0 or 1 still has a variance.
        """
        negatives, positives = self.sizes
        fpr = (self.fpr * negatives + 0.5) / (negatives + 1)
        tpr = (self.tpr * positives + 0.5) / (positives + 1)
        shrunk = replace(self, fpr=fpr, tpr=tpr)
        negative_share, positive_share = self.weights
        # The size of the log rate's derivative with respect to the FPR, and to the TPR.
        slopes: dict[str, tuple[Floats | float, Floats | float]] = {
            "fpr": (1 / fpr, 0.0),
            "tpr": (0.0, 1 / tpr),
            "treatment": (1 / fpr, 1 / (1 - tpr)),
            "di": (negative_share / shrunk.selected, positive_share / shrunk.selected),
            "accuracy": (negative_share / shrunk.correct, positive_share / shrunk.correct),
        }
        fpr_slope, tpr_slope = slopes[metric]
        variance = fpr_slope**2 * fpr * (1 - fpr) / (negatives + 1)
        variance += tpr_slope**2 * tpr * (1 - tpr) / (positives + 1)
        return shrunk.log_rate(metric), variance

    def _parts(self, metric: str) -> tuple[Floats, Floats]:
        """Return the share of the mix in a metric's numerator, and the rest that it looks at.

        The audit's own definition of the metric is applied to the group's confusion matrix.
        """
        negative_share, positive_share = self.weights
        return hits_and_rest(
            metric,
            tp=positive_share * self.tpr,
            fp=negative_share * self.fpr,
            tn=negative_share * (1 - self.fpr),
            fn=positive_share * (1 - self.tpr),
        )


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Holds what is known about each row apart from its features.

    Attributes:
        labels: True where the true label is positive.
        groups: Each row's group.
        weights: Sampling weights, which are 1 if the table has none.
        people: Who each row is about, numbered from 0. One person's rows count as one piece of
            evidence.
    """

    labels: Mask
    groups: NDArray[np.object_]
    weights: Floats
    people: NDArray[np.intp]

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        groups: ArrayLike,
        weights: ArrayLike | None = None,
        people: ArrayLike | None = None,
    ) -> Self:
        """Build the rows from arrays. By default each row weighs 1 and is a different person."""
        labels = np.asarray(labels, dtype=np.bool_)
        weights = np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=np.float64)
        if weights.shape != labels.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise UsageError("Give each row one weight, which is a number that is not negative.")
        person_ids = np.arange(len(labels)) if people is None else np.asarray(people).astype(str)
        person_numbers = np.unique(person_ids, return_inverse=True)[1]
        return cls(labels, np.asarray(groups, dtype=object), weights, person_numbers)

    def strata(self, group: str, values: Floats | None = None) -> tuple[Mask, Mask]:
        """Return masks of a group's truly negative rows and of its truly positive rows.

        Rows that weigh 0 are left out, and so are rows where `values` is NaN.
        """
        in_group = (self.groups == group) & (self.weights > 0)
        if values is not None:
            in_group &= ~np.isnan(values)
        return in_group & ~self.labels, in_group & self.labels

    def mean(self, values: Floats, mask: Mask) -> float:
        """Return the weighted mean of `values` over the masked rows, or 0 if there are none."""
        return float(np.average(values[mask], weights=self.weights[mask])) if mask.any() else 0.0

    def effective_size(self, mask: Mask) -> float:
        """Return how many unweighted, independent rows would be as precise as the masked rows.

        This is Kish's effective sample size, with each person's weights added together.
        """
        if not mask.any():
            return 0.0
        person_weights = np.bincount(self.people[mask], self.weights[mask])
        return float(person_weights.sum() ** 2 / (person_weights @ person_weights))

    def rates(self, group: str, positive: Floats, shares: tuple[float, float]) -> GroupRates:
        """Measure a group's rates under one decision rule.

        Args:
            group: The group's name.
            positive: Each row's probability of the positive label, or NaN if it has no answer.
            shares: The share of the whole mix that each of the group's strata stands for. A
                stratum with no answered row is given no share.
        """
        negatives, positives = self.strata(group, positive)
        return GroupRates(
            fpr=np.array([self.mean(positive, negatives)]),
            tpr=np.array([self.mean(positive, positives)]),
            sizes=(self.effective_size(negatives), self.effective_size(positives)),
            weights=(shares[0] if negatives.any() else 0.0, shares[1] if positives.any() else 0.0),
        )


def _log(rate: Floats) -> Floats:
    """Return the logarithm, but a fixed finite value at zero, so that two zero rates are equal."""
    return np.log(np.where(rate > 1e-12, rate, 1e-30))
