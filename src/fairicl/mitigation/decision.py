"""Defines `Decision`, the fitted thresholds that turn scores into labels.

A saved classifier stores these models as JSON, so their field names are part of its format.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, PlainSerializer, PlainValidator

from fairicl.errors import UsageError, suggest
from fairicl.messages import digest
from fairicl.notices import Notice
from fairicl.stats.counts import Floats, Mask
from fairicl.stats.names import ratio_name
from fairicl.words import few

FitMethod = Literal["calibrate", "thresholds", "counterfactual", "search"]

LEGAL_CAUTION = Notice(
    "thresholds_use_group",
    "These thresholds use the protected attribute in the decision: two people with the same score "
    "can get different labels because of their group. The law forbids that in some fields, such "
    "as hiring and lending in the United States.",
    fix="mitigation=calibrate and mitigation=counterfactual use one threshold for everyone, and "
    "data.hide_protected=true keeps the attribute from the model.",
)
_SCORES_AVERAGED = Notice(
    "scores_averaged",
    "A row's score is its mean over every group, so changing only the group cannot change the "
    "label. Other columns that give the group away still can.",
)
_LABELS_DRAWN = Notice(
    "labels_drawn",
    "Some labels are settled by a draw, seeded by the row.",
    fix="mitigation.randomise=false forbids that.",
)


class Cut(BaseModel, frozen=True, extra="forbid"):
    """Labels a score above the threshold positive, and a score below it negative.

    Attributes:
        threshold: The score that divides the labels.
        at_tie: The chance of the positive label for a score that equals the threshold.
        drawn: The share of rows whose score is ignored, and whose label is drawn at random.
        draw_rate: The chance of the positive label for those rows.
    """

    threshold: float
    at_tie: float = 0.0
    drawn: float = 0.0
    draw_rate: float = 0.0

    def chances(self, scores: Floats) -> Floats:
        """Return the chance that each score gets the positive label."""
        by_score = (scores > self.threshold) + self.at_tie * (scores == self.threshold)
        return np.asarray((1 - self.drawn) * by_score + self.drawn * self.draw_rate)

    @property
    def is_random(self) -> bool:
        """Return whether a draw settles any label."""
        return self.drawn > 0 or 0 < self.at_tie < 1

    def describe(self) -> str:
        """Put the rule into words, such as "positive above a score of 0.4"."""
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
    """Records how a classifier does on the calibration rows, reweighted to the chosen mix.

    Attributes:
        rows: How many of the rows have an answer.
        accuracy: The overall accuracy, or None if no row has an answer.
        ratios: For each of the criterion's metrics, a group's rate over the reference's. With more
            than two groups it is the lowest rate over the highest. None if it has no value. With
            several protected columns it is the ratio of the column that is furthest from 1.
        missed: The groups with a ratio that is past the tolerance, or cannot be measured. A value
            of one of several protected columns is named as "sex=female".
        shortfall: How far the pairs of groups are past the tolerance on average, as a log ratio
            capped at 1. Pairs are weighted by their size.
        chance: Roughly the chance that as many new rows would have every ratio inside the band.
        degenerate: Whether nearly every row gets the same label.
        trivial: Whether one label for everyone would be as accurate.
    """

    rows: int
    accuracy: float | None
    ratios: dict[str, float | None]
    missed: tuple[str, ...]
    shortfall: float
    chance: float | None = None
    degenerate: bool = False
    trivial: bool = False


def _as_notice(warning: object) -> Notice:
    """Return a warning as a `Notice`. A saved classifier keeps only each warning's text."""
    return warning if isinstance(warning, Notice) else Notice("saved_warning", str(warning))


def _as_text(warning: Notice) -> str:
    return str(warning)


_StoredNotice = Annotated[Notice, PlainValidator(_as_notice), PlainSerializer(_as_text)]


class Decision(BaseModel, frozen=True, extra="forbid"):
    """Turns scores into labels, by one threshold for everyone or by one for each group.

    Attributes:
        method: The mitigation that fitted the thresholds.
        shared: The threshold for everyone. It is used only if `cuts` is empty.
        cuts: Each group's threshold, if the groups have their own.
        seed: Seeds the draws, if a cut settles any label at random.
        criterion: The definition of fairness that was fitted for.
        basis: The mix that was fitted for, "sample" or "population".
        tolerance: Each ratio and its inverse had to be at least 1 - tolerance.
        met: Whether the criterion was met on the calibration rows.
        standing: The figures on the calibration rows.
        warnings: What went less than well in the fit.
    """

    format_version: Literal[1] = 1
    method: FitMethod
    shared: Cut
    cuts: dict[str, Cut] = {}
    seed: int
    criterion: str
    basis: str
    tolerance: float
    met: bool
    standing: FitMetrics
    warnings: tuple[_StoredNotice, ...] = ()

    @property
    def uses_group(self) -> bool:
        """Return whether a row's threshold depends on its group."""
        return bool(self.cuts)

    def chances(self, scores: ArrayLike, groups: ArrayLike | None) -> Floats:
        """Return each row's chance of the positive label, or NaN if the row has no score.

        A chance is 0 or 1 unless a draw settles the label. `groups` is read only if `uses_group`.
        """
        scores = np.asarray(scores, dtype=np.float64)
        chances = self.shared.chances(scores)
        if self.uses_group:
            groups = np.asarray(groups, dtype=object)
            if unknown := sorted(map(str, set(groups.tolist()) - set(self.cuts))):
                raise UsageError(
                    f"No threshold was fitted for the group {unknown[0]!r}. "
                    + suggest(unknown[0], self.cuts)
                )
            for group, cut in self.cuts.items():
                chances[groups == group] = cut.chances(scores[groups == group])
        return np.where(np.isnan(scores), np.nan, chances)

    def decide(self, scores: ArrayLike, groups: ArrayLike | None, row_keys: Sequence[str]) -> Mask:
        """Return True for each row that gets the positive label.

        A row with no score gets False, which the caller must not take for a label. A draw depends
        only on the seed and the row's key, so a row always gets the same label.
        """
        chances = self.chances(scores, groups)
        positive = chances == 1
        for row in np.flatnonzero((chances > 0) & (chances < 1)).tolist():
            draw = int(digest("draw", str(self.seed), row_keys[row])[:13], 16) / 16**13
            positive[row] = draw < chances[row]
        return np.asarray(positive)

    def describe(self) -> list[Notice]:
        """Describe the thresholds and how they did on the calibration rows, with any warnings."""
        notices = self._describe_cuts()
        if self.method == "counterfactual":
            notices.append(_SCORES_AVERAGED)
        if self.standing.ratios and self.method != "search":  # A search has a record of its own.
            notices.append(self._describe_outcome())
        if any(cut.is_random for cut in self.cuts.values()):
            notices.append(_LABELS_DRAWN)
        notices += self.warnings
        if self.uses_group:
            notices.append(LEGAL_CAUTION)
        return notices

    def _describe_cuts(self) -> list[Notice]:
        """State each threshold. Groups that have the same threshold share a sentence."""
        fitted = f"fitted on {self.standing.rows:,} calibration rows for the {self.basis}'s mix"
        if not self.uses_group:
            fact = f"One threshold for everyone was {fitted}: {self.shared.describe()}."
            return [Notice("shared_threshold", fact)]
        groups_by_cut: dict[Cut, list[str]] = {}
        for group, cut in self.cuts.items():
            groups_by_cut.setdefault(cut, []).append(group)
        notices = [Notice("thresholds_by_group", f"A threshold for each group was {fitted}.")]
        for cut, groups in groups_by_cut.items():
            notices.append(Notice("group_threshold", f"{few(groups)}: {cut.describe()}."))
        return notices

    def _describe_outcome(self) -> Notice:
        """Say whether the criterion was met on the calibration rows, and give the figures."""
        figures = [
            f"the {ratio_name(metric)} is {'undefined' if ratio is None else f'{ratio:.2f}'}"
            for metric, ratio in self.standing.ratios.items()
        ]
        if self.met:
            outcome = "met"
        elif self.standing.missed:
            outcome = f"not met for {few(self.standing.missed)}"
        else:
            outcome = "not met"
        lowest = 1 - self.tolerance
        return Notice(
            "criterion_met_in_calibration" if self.met else "criterion_missed_in_calibration",
            f"On those rows {self.criterion.replace('_', ' ')} is {outcome}, "
            f"with ratios allowed from {lowest:.3g} to {1 / lowest:.3g}: {', '.join(figures)}, "
            f"and the overall accuracy is {self.standing.accuracy:.3f}.",
        )
