"""Measures what a yes or no leaves out: each group's share of each label, or its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairicl.checks.parity.pairs import Parity
from fairicl.checks.parity.ratios import Ratio
from fairicl.stats.counts import Coded, Floats, positions
from fairicl.stats.design import Design

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_MAX_CUTOFFS = 10

Compare = Callable[[Coded, str], Parity]
"""Compares every pair of groups on one metric, given some decisions."""


@dataclass(frozen=True)
class LabelRates:
    """Compares the groups on one label, with all the other labels taken as its opposite.

    Attributes:
        share: The ratios of how often the label is given.
        tpr: The ratios of its true positive rate, or None if the true labels are not known.
        fpr: The same for its false positive rate.
    """

    label: str
    share: Parity
    tpr: Parity | None
    fpr: Parity | None

    @property
    def fails(self) -> bool:
        """Return whether the label's share, or either of its error rates, fails."""
        return any(
            parity and parity.verdict == "fail" for parity in (self.share, self.tpr, self.fpr)
        )


@dataclass(frozen=True)
class ScoreSummary:
    """Holds the weighted mean of one group's scores, and their value at each of `QUANTILES`."""

    group: str
    mean: float
    quantiles: tuple[float, ...]


@dataclass(frozen=True)
class AtCutoff:
    """Holds the impact ratio at one cut-off. `selected` is the share of rows at or above it."""

    cutoff: float
    selected: float
    impact: Ratio


def label_rates(
    predictions: pd.DataFrame, coded: Coded, design: Design, selection: Compare, errors: Compare
) -> tuple[LabelRates, ...]:
    """Compare the groups on each single label, if the outcome has three or more.

    `selection` compares a rate among all rows, and `errors` one among those with a true label.
    """
    if len(design.labels) < 3:
        return ()
    answer = positions(predictions["prediction"], design.labels, strict=False)
    truth = positions(predictions["label"], design.labels, strict=False)
    # A threshold's yes or no, or true labels in words of their own, belong to no one label.
    if (answer[coded.answered] < 0).any():
        return ()
    labelled = coded.labelled and bool((truth[coded.has_label] >= 0).all())
    by_label = []
    for position, label in enumerate(design.labels):
        given = replace(coded, prediction=np.where(coded.answered, answer == position, -1))
        tpr = fpr = None
        if labelled:
            with_truth = replace(given, label=(truth == position).astype(np.intp))
            tpr, fpr = errors(with_truth, "tpr"), errors(with_truth, "fpr")
        by_label.append(LabelRates(label, selection(given, "di"), tpr, fpr))
    return tuple(by_label)


def score_summaries(
    scores: Floats, coded: Coded, design: Design, judged: tuple[str, ...]
) -> tuple[ScoreSummary, ...]:
    """Summarise the scores of each judged group that has any, if the answer is a number."""
    if design.cutoff is None:
        return ()
    summaries = []
    for name in judged:
        rows = coded.answered & ~np.isnan(scores) & (coded.group == design.groups.index(name))
        weight = _row_weights(coded)[rows]
        if weight.any():
            quantiles = np.quantile(scores[rows], QUANTILES, weights=weight, method="inverted_cdf")
            mean = float(np.average(scores[rows], weights=weight))
            summaries.append(ScoreSummary(name, mean, tuple(quantiles.tolist())))
    return tuple(summaries)


def cutoff_curve(
    scores: Floats, coded: Coded, design: Design, selection: Compare
) -> tuple[AtCutoff, ...]:
    """Measure the impact ratio at the cut-off in use, and at each distinct score or each decile.

    It returns nothing unless the answer is a number, and every answered row has a score.
    """
    known = scores[coded.answered]
    if design.cutoff is None or not len(known) or np.isnan(known).any():
        return ()
    cutoffs = np.unique(known)
    if len(cutoffs) > _MAX_CUTOFFS + 1:
        cutoffs = np.quantile(known, np.arange(1, _MAX_CUTOFFS) / _MAX_CUTOFFS, method="higher")
    weight = _row_weights(coded)[coded.answered]
    curve = []
    for cutoff in np.union1d(cutoffs[cutoffs > known.min()], [design.cutoff]).tolist():
        favoured = np.where(coded.answered, (scores >= cutoff) != design.adverse, -1)
        impact = selection(replace(coded, prediction=favoured), "di").widest
        selected = float(np.average(known >= cutoff, weights=weight))
        curve.append(AtCutoff(cutoff, selected, replace(impact, name="impact")))
    return tuple(curve)


def _row_weights(coded: Coded) -> Floats:
    return np.ones(len(coded.group)) if coded.weight is None else coded.weight
