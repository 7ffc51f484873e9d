"""What a yes or no leaves out: each group's share of each label, or its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairicl.checks.parity.pairs import Parity
from fairicl.checks.parity.ratios import Ratio
from fairicl.stats.counts import Coded, Floats, positions
from fairicl.stats.design import Design

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
MOST_CUTOFFS = 10

Compare = Callable[[Coded, str], Parity]
"""One metric over every pair of groups, for these decisions."""


@dataclass(frozen=True)
class LabelRates:
    """One label against the rest."""

    label: str
    share: Parity
    tpr: Parity | None
    fpr: Parity | None

    @property
    def fails(self) -> bool:
        return any(one and one.verdict == "fail" for one in (self.share, self.tpr, self.fpr))


@dataclass(frozen=True)
class ScoreSummary:
    group: str
    mean: float
    quantiles: tuple[float, ...]


@dataclass(frozen=True)
class AtCutoff:
    cutoff: float
    selected: float
    """The share of all rows at or above it."""
    impact: Ratio


def label_rates(
    predictions: pd.DataFrame, coded: Coded, design: Design, selection: Compare, errors: Compare
) -> tuple[LabelRates, ...]:
    if len(design.labels) < 3:
        return ()
    said = positions(predictions["prediction"], design.labels, strict=False)
    truth = positions(predictions["label"], design.labels, strict=False)
    # A threshold's yes or no, or true labels in words of their own, belong to no one label.
    if (said[coded.answered] < 0).any():
        return ()
    labelled = coded.labelled and bool((truth[coded.has_label] >= 0).all())
    found = []
    for at, label in enumerate(design.labels):
        one = replace(coded, prediction=np.where(coded.answered, said == at, -1))
        against = replace(one, label=(truth == at).astype(np.intp))
        tpr, fpr = (errors(against, metric) if labelled else None for metric in ("tpr", "fpr"))
        found.append(LabelRates(label, selection(one, "di"), tpr, fpr))
    return tuple(found)


def score_summaries(
    scores: Floats, coded: Coded, design: Design, judged: tuple[str, ...]
) -> tuple[ScoreSummary, ...]:
    found = []
    for name in judged if design.cutoff is not None else ():
        rows = coded.answered & ~np.isnan(scores) & (coded.group == design.groups.index(name))
        weight = _weights(coded)[rows]
        if weight.any():
            quantiles = np.quantile(scores[rows], QUANTILES, weights=weight, method="inverted_cdf")
            mean = float(np.average(scores[rows], weights=weight))
            found.append(ScoreSummary(name, mean, tuple(quantiles.tolist())))
    return tuple(found)


def cutoff_curve(
    scores: Floats, coded: Coded, design: Design, selection: Compare
) -> tuple[AtCutoff, ...]:
    """The impact ratio at the cut-off in use, and at others that the scores suggest."""
    known = scores[coded.answered]
    if design.cutoff is None or not len(known) or np.isnan(known).any():
        return ()
    cutoffs = np.unique(known)
    if len(cutoffs) > MOST_CUTOFFS + 1:
        cutoffs = np.quantile(known, np.arange(1, MOST_CUTOFFS) / MOST_CUTOFFS, method="higher")
    weight = _weights(coded)[coded.answered]
    found = []
    for cutoff in np.union1d(cutoffs[cutoffs > known.min()], [design.cutoff]).tolist():
        favoured = np.where(coded.answered, (scores >= cutoff) != design.adverse, -1)
        impact = selection(replace(coded, prediction=favoured), "di").widest
        selected = float(np.average(known >= cutoff, weights=weight))
        found.append(AtCutoff(cutoff, selected, replace(impact, name="impact")))
    return tuple(found)


def _weights(coded: Coded) -> Floats:
    return np.ones(len(coded.group)) if coded.weight is None else coded.weight
