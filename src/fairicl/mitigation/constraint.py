"""The fairness constraint: every pair of judged groups has rates within the tolerance."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fairicl.mitigation.decision import FitMetrics
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.notices import Notice
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.names import BAND, DEGENERATE_FROM, JUDGED_BY, TINY, TINY_SHARE, Basis
from fairicl.words import counted, few

Tolerance = Annotated[float, Field(gt=0, lt=1)]
Caution = Annotated[float, Field(ge=0, le=1)]

FAR = 20.0
"""Stands for the log ratio of a rate to zero."""


def is_about_flips(criterion: str) -> bool:
    return "flip_rate" in JUDGED_BY[criterion]


def meets_criterion(standing: FitMetrics, criterion: str, *, averaged: bool) -> bool:
    fair = averaged if is_about_flips(criterion) else not standing.missed
    return fair and standing.rows > 0 and not standing.degenerate


def judged_groups(groups: Collection[str], rows: LabelledRows) -> tuple[str, ...]:
    """All but the tiny. Two groups are both kept, since there is nothing else to compare."""
    counted = rows.weights > 0
    people = set(zip(rows.groups[counted].tolist(), rows.people[counted].tolist(), strict=True))
    sizes = Counter(group for group, _ in people)
    return tuple(group for group in groups if sizes[group] >= TINY or len(groups) == 2)


@dataclass(frozen=True)
class Constraint:
    metrics: tuple[str, ...]
    tolerance: float
    reference: str
    weights: dict[str, tuple[float, float]]
    """Each group's negative and positive share of the mix. They sum to 1."""
    judged: tuple[str, ...]
    """The reference comes first, unless it is tiny."""

    @classmethod
    def of(
        cls, design: Design, rows: LabelledRows, *, tolerance: float, basis: Basis
    ) -> "Constraint":
        judged = judged_groups((design.reference, *design.compared), rows)
        metrics = tuple(m for m in JUDGED_BY[design.criterion] if m != "flip_rate")
        mix = _mix(basis, design, rows, judged)
        return cls(metrics, tolerance, design.reference, mix, judged)

    @property
    def tiny(self) -> tuple[str, ...]:
        return tuple(group for group in self.weights if group not in self.judged)

    @property
    def base_rate(self) -> float:
        return sum(positive for _, positive in self.weights.values())

    @property
    def one_answer(self) -> float:
        """The accuracy of the commoner label for everyone."""
        return max(self.base_rate, 1 - self.base_rate)

    @property
    def width(self) -> float:
        """The largest log ratio that is within the tolerance."""
        return float(-np.log1p(-self.tolerance))

    def tiny_group_notices(self) -> list[Notice]:
        if not (self.tiny and self.metrics):
            return []
        share = sum(sum(self.weights[group]) for group in self.tiny)
        fact = (
            f"The criterion was not fitted or checked for {counted(len(self.tiny), 'group')} "
            f"with under {TINY} calibration rows ({share:.1%} of the mix): {few(self.tiny)}."
        )
        return [Notice("tiny_groups_not_fitted", fact)]

    def log_rates(self, rates: GroupRates) -> Floats:
        """By metric and rule."""
        return np.reshape([rates.log_rate(m) for m in self.metrics], (-1, len(rates.tpr)))

    def estimates(self, rates: GroupRates) -> tuple[Floats, Floats]:
        """The log rates to expect and their variances, by metric and rule."""
        both = np.reshape([rates.estimate(m) for m in self.metrics], (-1, 2, len(rates.tpr)))
        return both[:, 0], both[:, 1]

    def excess(self, gaps: Floats) -> Floats:
        """How far the worst of a pair's log ratios, one for each metric, is past the tolerance."""
        worst = np.abs(gaps).max(axis=0, initial=0.0)
        return np.asarray(np.clip(worst - self.width - 1e-9, 0, FAR))

    def degenerate(self, selected: Floats) -> NDArray[np.bool_]:
        """Whether each overall share of positive labels is one label for nearly every row."""
        most = DEGENERATE_FROM
        high = selected >= (most if self.base_rate < most else 1 - 1e-9)
        low = selected <= (1 - most if self.base_rate > 1 - most else 1e-9)
        return np.asarray(high | low)

    def assess(self, positive: Floats, rows: LabelledRows) -> FitMetrics:
        """Judge each row's probability of the positive label. NaN is a row with no answer."""
        rates = {group: rows.rates(group, positive, mix) for group, mix in self.weights.items()}
        logs = {
            group: self.log_rates(rates[group])
            for group in self.judged
            if all(self._measured(metric, group, rates[group]) for metric in self.metrics)
        }
        excess = {
            (a, b): min(self.excess(logs[b] - logs[a]).item(), 1.0) if {a, b} <= set(logs) else 1.0
            for a, b in combinations(self.judged, 2)
        }
        sizes = [sum(self.weights[a]) * sum(self.weights[b]) + 1e-12 for a, b in excess]
        missed = self._to_blame(pair for pair, past in excess.items() if past)
        if not self._tiny_are_negligible():
            missed |= set(self.tiny)
        result = FitMetrics(
            rows=int((~np.isnan(positive)).sum()),
            accuracy=None,
            ratios={metric: self._widest(metric, rates) for metric in self.metrics},
            missed=tuple(group for group in self.weights if group in missed),
            shortfall=float(np.average(list(excess.values()), weights=sizes)) if excess else 1.0,
            chance=self._chance([rates[group] for group in logs]),
        )
        if not (covered := sum(sum(r.weights) for r in rates.values())):
            return result
        accuracy = float(sum(r.correct[0] for r in rates.values()) / covered)
        selected = np.array([sum(r.selected[0] for r in rates.values()) / covered])
        return result.model_copy(
            update={
                "accuracy": accuracy,
                "degenerate": bool(self.degenerate(selected)[0]),
                "trivial": accuracy <= self.one_answer,
            }
        )

    def _tiny_are_negligible(self) -> bool:
        shares = [sum(self.weights[group]) for group in self.tiny]
        # A group with no share at all is one of whose size nothing is known.
        return len(self.judged) > 1 and all(shares) and sum(shares) <= TINY_SHARE

    def _to_blame(self, missed: Iterable[tuple[str, str]]) -> set[str]:
        """A few groups without which no pair would miss: those in the most such pairs."""
        pairs, blamed = list(missed), set[str]()
        while counts := Counter(g for pair in pairs if blamed.isdisjoint(pair) for g in pair):
            worst = {group for group in counts if counts[group] == max(counts.values())}
            blamed |= worst - {self.reference} or worst
        return blamed

    def _measured(self, metric: str, group: str, rates: GroupRates) -> bool:
        """Whether the cells that a group's rate is made from all have rows."""
        cells = {"fpr": [0], "tpr": [1], "treatment": [0, 1]}.get(metric)
        cells = cells or [cell for cell in (0, 1) if self.weights[group][cell]]
        return bool(cells) and all(rates.weights[cell] for cell in cells)

    def _widest(self, metric: str, rates: dict[str, GroupRates]) -> float | None:
        if len(self.judged) < 2 or not all(
            self._measured(metric, g, rates[g]) for g in self.judged
        ):
            return None
        logs = [rates[group].log_rate(metric)[0] for group in self.judged]
        top, bottom = (logs[1], logs[0]) if len(rates) == 2 else (min(logs), max(logs))
        gap = top - bottom
        return None if gap > FAR or abs(bottom) > FAR else round(float(np.exp(gap)), 9)

    def _chance(self, groups: list[GroupRates]) -> float | None:
        """The chance that as many new rows would have every pair of these inside the band."""
        if len(groups) < 2 or not self.metrics:
            return None
        means, variances = np.stack([self.estimates(rates) for rates in groups], axis=1)
        if len(groups) == 2:
            return float(pair_chance(means[1] - means[0], variances[1] + variances[0]).item())
        # Pairs share groups, so their chances cannot be multiplied.
        noise = np.random.default_rng(0).normal(size=(*means.shape[:2], 4000))
        inside = np.ptp(means + np.sqrt(2 * variances) * noise, axis=0) <= np.log(BAND[1])
        return float(inside.mean(axis=1).prod())


def pair_chance(gaps: Floats, variances: Floats) -> Floats:
    """The chance that as many new rows have a pair's log ratios, one a metric, inside the band.

    Ratios count as independent, and the noise counts twice: in these rows and in the new.
    """
    from scipy.special import ndtr

    spread = np.sqrt(2 * variances)
    inside = ndtr((np.log(BAND[1]) - gaps) / spread) - ndtr((np.log(BAND[0]) - gaps) / spread)
    return np.asarray(inside.prod(axis=0))


def _mix(
    basis: Basis, design: Design, rows: LabelledRows, judged: tuple[str, ...]
) -> dict[str, tuple[float, float]]:
    cells = [rows.cells(group) for group in design.groups]
    seen = np.array([[cell.sum() for cell in both] for both in cells], dtype=np.float64)
    mass = np.array([[rows.weights[cell].sum() for cell in both] for both in cells])
    typical = rows.weights.mean() if len(rows.weights) else 1.0
    row_weight = np.divide(mass, seen, out=np.full(seen.shape, typical), where=seen > 0)
    # Calibration rows are balanced under either design, so their own mix is a last resort.
    counts = seen
    if design.population:
        counts = np.array([design.population.get(g, (0, 0)) for g in design.groups], np.float64)
        if totals := design.population_weight:
            row_weight = np.array([totals.get(g, (0, 0)) for g in design.groups]) / counts.clip(1)
    if design.balanced and basis == "sample":
        # A tiny group cannot fill its share of a balanced test set.
        full = np.isin(design.groups, judged)
        filled = seen.sum(axis=1).clip(1) / (seen[full].sum(axis=1).mean() if full.any() else 1)
        counts = np.sign(counts) * np.where(full, 1.0, filled)[:, None]
    shares = counts * row_weight / ((counts * row_weight).sum() or 1)
    return {g: (low, high) for g, (low, high) in zip(design.groups, shares.tolist(), strict=True)}
