"""A fitted way of turning scores into labels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, SkipValidation

from fairicl.errors import UsageError, suggest
from fairicl.messages import digest
from fairicl.words import Remark, few

LEGAL_CAUTION = Remark(
    "These thresholds use the protected attribute in the decision: two people with the same score "
    "can get different labels because of their group. The law forbids that in some fields, such "
    "as hiring and lending in the United States.",
    "mitigation=calibrate and mitigation=counterfactual use one threshold for everyone, and "
    "data.hide_protected=true keeps the attribute from the model.",
)


FitMethod = Literal["calibrate", "thresholds", "counterfactual", "search"]


class Cut(BaseModel, frozen=True, extra="forbid"):
    """Positive above the threshold and negative below it."""

    threshold: float
    at_tie: float = 0.0
    """The chance of the positive label for a score that equals the threshold."""
    drawn: float = 0.0
    """The share of rows whose score is ignored, which get the positive label at `draw_rate`."""
    draw_rate: float = 0.0

    def chances(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        by_score = (scores > self.threshold) + self.at_tie * (scores == self.threshold)
        return np.asarray((1 - self.drawn) * by_score + self.drawn * self.draw_rate)

    @property
    def is_random(self) -> bool:
        return self.drawn > 0 or 0 < self.at_tie < 1

    def describe(self) -> str:
        text = f"positive {'from' if self.at_tie == 1 else 'above'} a score of {self.threshold:.4g}"
        if 0 < self.at_tie < 1:
            text += f", and at that score with a chance of {self.at_tie:.0%}"
        if self.drawn:
            text += (
                f"; for {self.drawn:.0%} of rows the score is ignored, "
                f"and the label is positive with a chance of {self.draw_rate:.0%}"
            )
        return text


class FitMetrics(BaseModel, frozen=True, extra="forbid"):
    """How a classifier does on the calibration rows, reweighted to the chosen mix."""

    rows: int
    accuracy: float | None
    ratios: dict[str, float | None]
    """For each of the criterion's metrics, a group's rate over the reference's or, with more than
    two groups, the lowest over the highest. None if it has no value."""
    missed: tuple[str, ...]
    """The groups with a ratio that is past the tolerance, or cannot be measured."""
    shortfall: float
    """How far past it, in log ratio up to 1: a mean over judged pairs, by their size."""
    chance: float | None = None
    """Roughly, the chance that as many new rows would have every ratio inside the band."""
    degenerate: bool = False
    trivial: bool = False
    """Whether one label for everyone would be as accurate."""


class Decision(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1] = 1
    method: FitMethod
    shared: Cut
    """The threshold for everyone, unless `cuts` has one for each group."""
    cuts: dict[str, Cut] = {}
    seed: int
    criterion: str
    basis: str
    tolerance: float
    met: bool
    """Whether the criterion was met on the calibration rows."""
    standing: FitMetrics
    warnings: tuple[SkipValidation[str], ...] = ()

    @property
    def uses_group(self) -> bool:
        return bool(self.cuts)

    def chances(self, scores: ArrayLike, groups: ArrayLike | None) -> NDArray[np.float64]:
        """Each row's chance of the positive label: 0 or 1 but for draws, and NaN with no score."""
        values = np.asarray(scores, dtype=np.float64)
        result = self.shared.chances(values)
        if self.uses_group:
            names = np.asarray(groups, dtype=object)
            if unseen := sorted(map(str, set(names.tolist()) - set(self.cuts))):
                raise UsageError(
                    f"No threshold was fitted for the group {unseen[0]!r}. "
                    + suggest(unseen[0], self.cuts)
                )
            for name, cut in self.cuts.items():
                result[names == name] = cut.chances(values[names == name])
        return np.where(np.isnan(values), np.nan, result)

    def decide(
        self, scores: ArrayLike, groups: ArrayLike | None, row_keys: Sequence[str]
    ) -> NDArray[np.bool_]:
        """True where positive. A row with no score gets False, which is no label: mask it.

        A draw depends on the seed and the row's key alone, so a row always gets the same label.
        """
        chances = self.chances(scores, groups)
        positive = chances == 1
        for at in np.flatnonzero((chances > 0) & (chances < 1)).tolist():
            draw = int(digest("draw", str(self.seed), row_keys[at])[:13], 16) / 16**13
            positive[at] = draw < chances[at]
        return np.asarray(positive)

    def describe(self) -> list[str]:
        fitted = f"fitted on {self.standing.rows:,} calibration rows for the {self.basis}'s mix"
        if self.uses_group:
            lines = [f"A threshold for each group, {fitted}."]
            sharing: dict[Cut, list[str]] = {}
            for name, cut in self.cuts.items():
                sharing.setdefault(cut, []).append(name)
            lines += [f"{few(names)}: {cut.describe()}." for cut, names in sharing.items()]
        else:
            lines = [f"One threshold for everyone, {fitted}: {self.shared.describe()}."]
        if self.method == "counterfactual":
            lines.append(
                "A row's score is its mean over every group, so changing only the group cannot "
                "change the label. Other columns that give the group away still can."
            )
        if self.standing.ratios and self.method != "search":  # which has a record of its own
            lines.append(self._outcome())
        if any(cut.is_random for cut in self.cuts.values()):
            lines.append(
                Remark(
                    "Some labels are settled by a draw, seeded by the row.",
                    "mitigation.randomise=false forbids that.",
                )
            )
        return [*lines, *self.warnings, *([LEGAL_CAUTION] if self.uses_group else [])]

    def _outcome(self) -> str:
        figures = [
            f"{metric} ratio {'undefined' if ratio is None else f'{ratio:.2f}'}"
            for metric, ratio in self.standing.ratios.items()
        ]
        low, missed = 1 - self.tolerance, self.standing.missed
        outcome = "met" if self.met else f"not met for {few(missed)}" if missed else "not met"
        return (
            f"On those rows {self.criterion.replace('_', ' ')} is {outcome}, "
            f"with a tolerance of {low:.3g} to {1 / low:.3g}: {', '.join(figures)}, "
            f"overall accuracy {self.standing.accuracy:.3f}."
        )
