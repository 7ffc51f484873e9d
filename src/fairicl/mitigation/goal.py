"""The constraint, and how rates that were measured on few rows stand against it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fairicl.metrics import BAND, JUDGED_BY, Setup
from fairicl.metrics.counts import Floats
from fairicl.metrics.names import DEGENERATE_FROM
from fairicl.mitigation.decision import Standing
from fairicl.mitigation.spec import MitigationSpec

FAR = 20.0
"""Stands for the log ratio of a rate to zero."""


@dataclass(frozen=True)
class Rates:
    """One group's rates under each of several rules."""

    fpr: Floats
    tpr: Floats
    sizes: tuple[int, int]
    """The negative and the positive rows that they were measured on."""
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


@dataclass(frozen=True)
class Goal:
    metrics: tuple[str, ...]
    tolerance: float
    reference: str
    weights: dict[str, tuple[float, float]]
    """Each group's negative and positive share of the mix. They sum to 1."""

    @classmethod
    def of(
        cls,
        spec: MitigationSpec,
        setup: Setup,
        labels: NDArray[np.bool_],
        groups: NDArray[np.object_],
    ) -> "Goal":
        # Calibration rows are balanced under either design, so their own mix is a last resort.
        counts = {g: np.bincount(labels[groups == g], minlength=2) for g in setup.groups}
        if setup.population:
            counts = {g: np.array(setup.population.get(g, (0, 0))) for g in setup.groups}
        if setup.balanced and spec.basis == "sample":
            counts = {g: np.sign(count) for g, count in counts.items()}
        total = max(sum(int(count.sum()) for count in counts.values()), 1)
        weights = {g: (float(c[0] / total), float(c[1] / total)) for g, c in counts.items()}
        metrics = tuple(m for m in JUDGED_BY[setup.criterion] if m != "flip_rate")
        return cls(metrics, spec.tolerance, setup.reference, weights)

    @property
    def base_rate(self) -> float:
        return sum(positive for _, positive in self.weights.values())

    def excess(self, reference: Rates, other: Rates) -> Floats:
        """How far the worst log ratio is past the tolerance, for each pair of rules."""
        worst = np.zeros((len(reference.tpr), len(other.tpr)))
        for metric in self.metrics:
            gap = np.abs(other.log_rate(metric) - reference.log_rate(metric)[:, None])
            np.maximum(worst, gap, out=worst)
        return np.asarray(np.clip(worst + np.log1p(-self.tolerance) - 1e-9, 0, FAR))

    def chance(self, reference: Rates, other: Rates) -> Floats:
        """For each pair of rules, the chance that as many new rows have every ratio in the band.

        Ratios count as independent, and the noise counts twice: in these rows and in the new.
        """
        from scipy.special import ndtr

        result = np.ones((len(reference.tpr), len(other.tpr)))
        for metric in self.metrics:
            ours, theirs = other.estimate(metric), reference.estimate(metric)
            gap = ours[0] - theirs[0][:, None]
            spread = np.sqrt(2 * (ours[1] + theirs[1][:, None]))
            result *= ndtr((np.log(BAND[1]) - gap) / spread) - ndtr(
                (np.log(BAND[0]) - gap) / spread
            )
        return result

    def degenerate(self, selected: Floats) -> NDArray[np.bool_]:
        """Whether each overall share of positive labels is one label for nearly every row."""
        most = DEGENERATE_FROM
        high = selected >= (most if self.base_rate < most else 1 - 1e-9)
        low = selected <= (1 - most if self.base_rate > 1 - most else 1e-9)
        return np.asarray(high | low)

    def standing(
        self, chances: Floats, labels: NDArray[np.bool_], groups: NDArray[np.object_]
    ) -> Standing:
        """Judge each row's chance of the positive label. NaN is a row with no answer."""
        rates, answered = {}, ~np.isnan(chances)
        for group, weights in self.weights.items():
            own = answered & (groups == group)
            low, high = chances[own & ~labels], chances[own & labels]
            fpr, tpr = (np.array([cell.sum() / max(len(cell), 1)]) for cell in (low, high))
            shares = (weights[0] * bool(len(low)), weights[1] * bool(len(high)))
            rates[group] = Rates(fpr, tpr, (len(low), len(high)), shares)
        covered = sum(sum(r.weights) for r in rates.values())
        ratios = {metric: self._worst(metric, rates) for metric in self.metrics}
        known = {g for g in rates if all(self._measured(m, g, rates[g]) for m in self.metrics)}
        reference, others = rates[self.reference], [g for g in rates if g != self.reference]
        excess, chances_held = dict.fromkeys(others, 1.0), []
        for group in others:
            if {group, self.reference} <= known:
                excess[group] = min(self.excess(reference, rates[group]).item(), 1.0)
                chances_held.append(self.chance(reference, rates[group]).item())
        sizes = [sum(self.weights[group]) + 1e-12 for group in others]
        standing = Standing(
            rows=int(answered.sum()),
            accuracy=None,
            ratios=ratios,
            missed=tuple(group for group in others if excess[group]),
            shortfall=float(np.average(list(excess.values()), weights=sizes)),
            chance=float(np.prod(chances_held)) if chances_held and self.metrics else None,
        )
        if not covered:
            return standing
        accuracy = float(sum(r.correct[0] for r in rates.values()) / covered)
        selected = np.array([sum(r.selected[0] for r in rates.values()) / covered])
        return standing.model_copy(
            update={
                "accuracy": accuracy,
                "degenerate": bool(self.degenerate(selected)[0]),
                "trivial": accuracy <= max(self.base_rate, 1 - self.base_rate),
            }
        )

    def _measured(self, metric: str, group: str, rates: Rates) -> bool:
        """Whether the cells that a group's rate is made from all have rows."""
        cells = {"fpr": [0], "tpr": [1], "treatment": [0, 1]}.get(metric)
        cells = cells or [cell for cell in (0, 1) if self.weights[group][cell]]
        return bool(cells) and all(rates.weights[cell] for cell in cells)

    def _worst(self, metric: str, rates: dict[str, Rates]) -> float | None:
        if not all(self._measured(metric, group, rates[group]) for group in rates):
            return None
        logs = {group: r.log_rate(metric)[0] for group, r in rates.items()}
        base = logs.pop(self.reference)
        worst = max((value - base for value in logs.values()), key=abs)
        return None if worst > FAR or abs(base) > FAR else round(float(np.exp(worst)), 9)


def _log(rate: Floats) -> Floats:
    """Finite at zero, so that two rates of zero count as equal."""
    return np.log(np.where(rate > 1e-12, rate, 1e-30))
