"""Judges each alternative of `mitigation=search` at its best threshold for everyone."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np

from fairicl.mitigation.alternatives import Alternative, FigureSource, RefusalReason
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.decision import Cut, FitMetrics
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.mitigation.roc import GroupScores, cuts_for
from fairicl.stats.counts import Floats, Mask
from fairicl.stats.names import UNRELIABLE_ABOVE

FAMILY_ERROR_RATE = 0.1
"""The chance that is allowed for any of the competing alternatives to clear a bar by luck."""


@dataclass(frozen=True)
class RateLimit:
    """Keeps an alternative's overall positive rate near the original classifier's.

    Without it, a search can close a gap between groups by saying yes to nearly everyone.

    Attributes:
        original: The original's positive rate, on the mix that the search fits for.
        max_change: The most that an alternative may move that rate.
        margin: How far inside the limit a threshold should stay, so that the limit usually holds
            on new rows too.
    """

    original: float
    max_change: float
    margin: float

    @classmethod
    def around(cls, groups: Collection[GroupRates], max_change: float) -> Self | None:
        """Return the limit around the original's rates, or None if it answered no row.

        The margin is one standard error of the change in the rate, supposing that a quarter of the
        decisions change. It never takes more than half of the limit.
        """
        shares = np.array([rates.weights for rates in groups])
        if not shares.any():
            return None
        sizes = np.array([rates.sizes for rates in groups]).clip(1)
        standard_error = 0.5 * float(np.sqrt((shares**2 / sizes).sum()) / shares.sum())
        rate = _total((rates.selected for rates in groups), shares.sum()).item()
        return cls(rate, max_change, margin=min(standard_error, max_change / 2))

    def room(self, rates: Floats) -> Floats:
        """Return how far inside the limit each positive rate is. Past the limit it is negative."""
        return np.asarray(self.max_change + 1e-9 - np.abs(rates - self.original))


@dataclass(frozen=True)
class OperatingPoint:
    """Describes how one classifier does at its best threshold.

    Attributes:
        cut: That threshold, or None if the classifier gives labels and no scores.
        standing: Its accuracy and ratios there.
        met: Whether it is usable and its ratios are within the tolerance.
        refused: Why it cannot be adopted, or None if it can.
        overshoot: How far past the tolerance a ratio could be, given the noise. 1 means past it by
            the tolerance's own width.
        merit: The accuracy to expect, less a penalty for ratios that are or could be past it.
        positive_rate: The share of the mix that gets the positive label, or None if no row has an
            answer.
        rate_needed: If only the limit on the positive rate keeps the ratios from being within the
            tolerance, the rate nearest to the original's at which they would be. Otherwise None.
    """

    cut: Cut | None
    standing: FitMetrics
    met: bool
    refused: RefusalReason | None
    overshoot: float
    merit: float
    positive_rate: float | None
    rate_needed: float | None

    @property
    def worst_ratio(self) -> float | None:
        """Return the lowest of the ratios and their inverses, or None if any has no value."""
        worst = 1.0
        for ratio in self.standing.ratios.values():
            if ratio is None:
                return None
            worst = min(worst, ratio, 1 / ratio) if ratio else 0.0
        return worst

    def rank(self, penalty: float = 0.0) -> tuple[bool, bool, float]:
        """Return a sort key on which usable points beat refused ones, and fair ones the rest.

        Points that tie on both are ordered by their merit, less the `penalty`.
        """
        return not self.refused, self.met, self.merit - penalty

    def record(self, source: FigureSource, **fields: Any) -> Alternative:
        """Return the point as a line of the search's record, with any further fields of it."""
        return Alternative(
            source=source,
            threshold=self.cut.threshold if self.cut else None,
            rows=self.standing.rows,
            accuracy=self.standing.accuracy,
            ratios=self.standing.ratios,
            worst=self.worst_ratio,
            met=self.met,
            clear=self.met and not self.overshoot,
            refused=self.refused,
            positive_rate=self.positive_rate,
            **fields,
        )


@dataclass(frozen=True)
class PointFinder:
    """Finds a classifier's best operating point, from its answers about some labelled rows.

    Attributes:
        rows: The labelled rows.
        constraint: The ratios that should be within the tolerance.
        caution: The accuracy to give up in order to lower a point's `overshoot` by 1.
        rivals: How many alternatives compete. The best of many looks better than it is, so the
            allowance for noise grows with their number.
        rate_limit: How far the overall positive rate may move, or None if it may move freely.
    """

    rows: LabelledRows
    constraint: Constraint
    caution: float
    rivals: int
    rate_limit: RateLimit | None = None

    def of_decisions(self, positive: Floats) -> OperatingPoint:
        """Judge labels as they are, given each row's chance of the positive label, or NaN."""
        rates = self.group_rates(positive)
        return self._best_point(rates, rates, positive, cuts=[])

    def group_rates(self, positive: Floats) -> dict[str, GroupRates]:
        """Return each group's rates, given each row's chance of the positive label, or NaN."""
        return {
            group: self.rows.rates(group, positive, shares)
            for group, shares in self.constraint.weights.items()
        }

    def of_scores(self, scores: Floats) -> OperatingPoint:
        """Find the best threshold for everyone, given each row's score, or NaN."""
        cuts = cuts_for(scores[~np.isnan(scores)])
        curves = {
            group: GroupScores(group, scores, self.rows, shares).curve(cuts)
            for group, shares in self.constraint.weights.items()
            if np.any(self.rows.strata(group, scores))
        }
        observed = {group: curve.observed for group, curve in curves.items()}
        smoothed = {group: curve.smoothed for group, curve in curves.items()}
        return self._best_point(observed, smoothed, scores, cuts)

    @property
    def _z(self) -> float:
        """Return how many standard errors to allow for noise, by Bonferroni's correction."""
        from scipy.special import ndtri

        return float(ndtri(1 - FAMILY_ERROR_RATE / self.rivals))

    def _best_point(
        self,
        observed: dict[str, GroupRates],
        smoothed: dict[str, GroupRates],
        answers: Floats,
        cuts: list[Cut],
    ) -> OperatingPoint:
        """Pick the best cut: a usable one first, then one within the tolerance, then by merit.

        A usable cut is of use as a classifier, and keeps to the limit on the positive rate. It
        keeps to that limit's margin as well, if any usable cut does.

        `observed` and `smoothed` hold each group's rates at every cut. `answers` holds the rows'
        scores. With no cuts it holds their chances of the positive label, which are judged as is.
        """
        constraint = self.constraint
        answered_share = sum(sum(rates.weights) for rates in observed.values()) or 1.0
        accuracy = _total((rates.correct for rates in smoothed.values()), answered_share)
        selected = _total((rates.selected for rates in observed.values()), answered_share)
        degenerate = constraint.degenerate(selected)
        trivial = self._no_better_than_majority(observed, answered_share)
        # Among hundreds of thresholds, some clear that bar on scores that are only noise.
        if cuts and _auc_z_score(observed.values()) <= self._z:
            trivial[:] = True

        observed_excess, smoothed_excess, possible_excess = self._excesses(
            observed, smoothed, len(accuracy)
        )
        within = (observed_excess == 0) & (smoothed_excess == 0)
        overshoot = possible_excess / constraint.width
        merit = accuracy - np.where(within, self.caution * overshoot, smoothed_excess)
        useful, limit = ~(degenerate | trivial), self.rate_limit
        room = limit.room(selected) if limit else np.ones(len(selected))
        has_margin = room >= (limit.margin if limit else 0)
        best = int(np.lexsort((merit, within, has_margin, room >= 0, useful))[-1])

        cut = cuts[best] if cuts else None
        positive = np.where(np.isnan(answers), np.nan, cut.chances(answers)) if cut else answers
        standing = constraint.assess(positive, self.rows)
        refused: RefusalReason | None = None
        # With more rows unanswered, the figures describe only the easy ones.
        if standing.rows < (1 - UNRELIABLE_ABOVE) * len(answers):
            refused = "unreliable"
        elif degenerate[best]:
            refused = "degenerate"
        elif trivial[best]:
            refused = "trivial"
        elif room[best] < 0:
            refused = "rate"
        met = bool(within[best]) and not (standing.missed or refused)

        fair, rate_needed = within & useful, None
        # If the best cut is within the tolerance and still misses, a group could not be measured.
        unmeasured = within[best] and standing.missed
        if fair.any() and not (met or unmeasured or refused == "unreliable"):
            rate_needed = float(selected[fair][room[fair].argmax()])
        return OperatingPoint(
            cut=cut,
            standing=standing,
            met=met,
            refused=refused,
            overshoot=overshoot[best],
            merit=merit[best],
            positive_rate=float(selected[best]) if standing.rows else None,
            rate_needed=rate_needed,
        )

    def _no_better_than_majority(
        self, observed: dict[str, GroupRates], answered_share: float
    ) -> Mask:
        """Return whether each cut fails to beat one label for everyone by more than noise."""
        groups = observed.values()
        accuracy = _total((rates.correct for rates in groups), answered_share)
        variances = (rates.estimate("accuracy")[1] * rates.correct**2 for rates in groups)
        standard_error = np.sqrt(_total(variances, answered_share) / answered_share)
        return np.asarray(accuracy - self._z * standard_error <= self.constraint.majority_accuracy)

    def _excesses(
        self, observed: dict[str, GroupRates], smoothed: dict[str, GroupRates], cut_count: int
    ) -> Floats:
        """Return how far the worst pair of groups is past the tolerance at each cut, in log ratio.

        The three rows of the result are as counted, as smoothed, and at the far end of the noise.
        """
        whole, z = self.constraint, self._z
        excesses = np.zeros((3, cut_count))
        for constraint in whole.attributes or [whole]:
            counted, expected = constraint.regrouped(observed), constraint.regrouped(smoothed)
            for a, b in combinations([group for group in constraint.judged if group in counted], 2):
                mean_a, variance_a = constraint.estimates(expected[a])
                mean_b, variance_b = constraint.estimates(expected[b])
                log_ratios = (
                    constraint.log_rates(counted[a]) - constraint.log_rates(counted[b]),
                    mean_a - mean_b,
                    np.abs(mean_a - mean_b) + z * np.sqrt(variance_a + variance_b),
                )
                excesses = np.maximum(excesses, [constraint.excess(ratio) for ratio in log_ratios])
        if whole.attributes:
            # An intersection need not pass, so it counts only as far as it is shown to fail.
            for rates in (observed, smoothed):
                for _, excess in whole.shown_excesses(rates):
                    excesses = np.maximum(excesses, excess)
        return excesses


def _total(by_group: Iterable[Floats], answered_share: float) -> Floats:
    """Add up the groups' parts of a figure, as a share of the part of the mix that has answers."""
    return np.asarray(np.sum(list(by_group), axis=0) / answered_share)


def _auc_z_score(curves: Iterable[GroupRates]) -> float:
    """Return how many standard errors the area under the groups' ROC curves lies above a half.

    Each group's area is weighted by the inverse of its variance under scores that are only noise.
    """
    weighted_excess = total_weight = 0.0
    for rates in curves:
        negatives, positives = rates.sizes
        weight = 12 * negatives * positives / (negatives + positives + 1)
        weighted_excess += weight * (abs(float(np.trapezoid(rates.tpr, rates.fpr))) - 0.5)
        total_weight += weight
    return weighted_excess / total_weight**0.5 if total_weight else 0.0
