"""Where a classifier that is blind to the group stands, at its best threshold for everyone."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fairicl.mitigation.alternatives import Alternative, Origin, Refusal
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.decision import Cut, FitMetrics
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.mitigation.roc import GroupScores, cuts_for
from fairicl.stats.counts import Floats
from fairicl.stats.names import UNRELIABLE_ABOVE

LUCK = 0.1
"""The chance allowed that any of the alternatives clears a bar by luck."""


@dataclass(frozen=True)
class OperatingPoint:
    cut: Cut | None
    standing: FitMetrics
    met: bool
    refused: Refusal | None
    doubt: float
    """How far past the tolerance a ratio may be, given the noise, in tolerances."""
    merit: float
    """The accuracy to expect, less the price of ratios that are, or may be, past the tolerance."""

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return not self.refused, self.met, self.merit

    def record(self, source: Origin, **facts: Any) -> Alternative:
        ratios = list(self.standing.ratios.values())
        known = [min(ratio, 1 / ratio) if ratio else 0.0 for ratio in ratios if ratio is not None]
        return Alternative(
            source=source,
            threshold=self.cut.threshold if self.cut else None,
            rows=self.standing.rows,
            accuracy=self.standing.accuracy,
            ratios=self.standing.ratios,
            worst=min(known, default=1.0) if len(known) == len(ratios) else None,
            met=self.met,
            clear=self.met and not self.doubt,
            refused=self.refused,
            **facts,
        )


@dataclass(frozen=True)
class Frontier:
    rows: LabelledRows
    constraint: Constraint
    caution: float
    rivals: int
    """How many alternatives compete. The best of many looks better than it is."""

    def of_decisions(self, positive: Floats) -> OperatingPoint:
        """From each row's chance of the positive label, or NaN."""
        mix = self.constraint.weights
        rates = {group: self.rows.rates(group, positive, mix[group]) for group in mix}
        return self._best(rates, rates, positive, [])

    def of_scores(self, scores: Floats) -> OperatingPoint:
        cuts = cuts_for(scores[~np.isnan(scores)])
        curves = {
            group: GroupScores(group, scores, self.rows, mix).curve(cuts)
            for group, mix in self.constraint.weights.items()
            if np.any(self.rows.cells(group, scores))
        }
        seen = {group: curve.seen for group, curve in curves.items()}
        return self._best(seen, {g: curve.expected for g, curve in curves.items()}, scores, cuts)

    def _best(
        self,
        seen: dict[str, GroupRates],
        expected: dict[str, GroupRates],
        values: Floats,
        cuts: list[Cut],
    ) -> OperatingPoint:
        from scipy.special import ndtri

        constraint, errors = self.constraint, ndtri(1 - LUCK / self.rivals)
        covered = sum(sum(rates.weights) for rates in seen.values()) or 1.0

        def total(parts: list[Floats]) -> Floats:
            return np.asarray(np.sum(parts, axis=0) / covered)

        accuracy = total([rates.correct for rates in expected.values()])
        counted = total([rates.correct for rates in seen.values()])
        variance = total([r.estimate("accuracy")[1] * r.correct**2 for r in seen.values()])
        degenerate = constraint.degenerate(total([rates.selected for rates in seen.values()]))
        least = counted - errors * np.sqrt(variance / covered)
        # Among hundreds of thresholds, some clear that bar on scores that are only noise.
        noise = bool(cuts) and _signal(seen.values()) <= errors
        trivial = np.asarray((least <= constraint.one_answer) | noise)

        # How far past the tolerance the worst pair is: as counted, as smoothed, and at worst.
        past = np.zeros((3, len(accuracy)))
        for a, b in combinations([group for group in constraint.judged if group in seen], 2):
            (mean_a, noise_a), (mean_b, noise_b) = (
                constraint.estimates(expected[group]) for group in (a, b)
            )
            gaps = (
                constraint.log_rates(seen[a]) - constraint.log_rates(seen[b]),
                mean_a - mean_b,
                np.abs(mean_a - mean_b) + errors * np.sqrt(noise_a + noise_b),
            )
            past = np.maximum(past, [constraint.excess(gap) for gap in gaps])
        within = np.asarray(~past[:2].any(axis=0))
        doubt = past[2] / constraint.width
        merit = accuracy - np.where(within, self.caution * doubt, past[1])
        at = int(np.lexsort((merit, within, ~(degenerate | trivial)))[-1])

        cut = cuts[at] if cuts else None
        positive = np.where(np.isnan(values), np.nan, cut.chances(values)) if cut else values
        standing = constraint.assess(positive, self.rows)
        faults: dict[Refusal, bool] = {
            # With more rows unanswered, the figures describe only the easy ones.
            "unreliable": standing.rows < (1 - UNRELIABLE_ABOVE) * len(values),
            "degenerate": degenerate[at],
            "trivial": trivial[at],
        }
        refused = next((fault for fault, found in faults.items() if found), None)
        met = bool(within[at]) and not (standing.missed or refused)
        return OperatingPoint(cut, standing, met, refused, doubt[at], merit[at])


def _signal(curves: Iterable[GroupRates]) -> float:
    """How many standard errors the area under the groups' ROC curves lies above a half."""
    excess = precision = 0.0
    for rates in curves:
        negatives, positives = rates.sizes
        weight = 12 * negatives * positives / (negatives + positives + 1)
        excess += weight * (abs(float(np.trapezoid(rates.tpr, rates.fpr))) - 0.5)
        precision += weight
    return excess / precision**0.5 if precision else 0.0
