"""Finds features that leak the true label, or that are proxies for a protected attribute.

Each feature alone is used to predict the target for rows that it was not fitted on, and is judged
by the AUC of those predictions. `data.checks=false` turns this off.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric
from fairicl.data.rows import Rows
from fairicl.data.settings import KEYS, adding_to
from fairicl.data.spec import DataSpec
from fairicl.notices import Notice
from fairicl.stats.overall import area_under_curve
from fairicl.words import few

LEAK_AUC = 0.95
"""A feature that predicts the label with this AUC is reported as a leak."""
STRONG_AUC = 0.8
"""A feature that predicts a group with this AUC is reported as a possible proxy."""
MIN_LEAD = 0.1
"""A strong predictor of the label is a possible leak if its AUC leads every other by this much."""
_MAX_SAMPLE_ROWS = 20_000
_MAX_LEVELS = 8
"""Only this many of an attribute's commonest levels are predicted."""
_FOLDS = 5
_MIN_CLASS_ROWS = 10
"""If either class of a target has fewer rows, no feature is taken to predict it."""

_HowToDrop = Callable[[list[str]], str]
"""A function from features' names to the words that finish the advice "leave it out ..."."""


def leak_warnings(
    rows: Rows,
    levels: Mapping[str, NDArray[np.intp]],
    handled_proxies: Collection[str],
    spec: DataSpec,
) -> list[Notice]:
    """Return warnings of the features that reveal the label or a protected attribute.

    Args:
        rows: The rows to examine. A fixed random sample is taken if there are many.
        levels: For each protected column, the index of each row's level.
        handled_proxies: The proxies whose words the user has declared, which need no warning.
        spec: The settings, which decide how the user would leave a feature out.
    """

    def how_to_drop(names: list[str]) -> str:
        if spec.named is not None:
            return "of the prompt"
        return f"with {adding_to(KEYS, 'drop', names, spec.drop)}"

    sample = np.random.default_rng(0).permutation(len(rows))[:_MAX_SAMPLE_ROWS]
    features = _bin_features(rows.features, sample)
    warnings = []

    labelled = sample[rows.has_label[sample]]
    if len(labelled):
        partly_labelled = len(labelled) < len(sample)
        predictors = _bin_features(rows.features, labelled) if partly_labelled else features
        aucs = {name: feature.auc(rows.label[labelled]) for name, feature in predictors.items()}
        warnings += _label_leak_warnings(aucs, how_to_drop)

    for attribute, all_levels in levels.items():
        level_of_row = all_levels[sample]
        commonest = np.argsort(-np.bincount(level_of_row), kind="stable")[:_MAX_LEVELS]
        for name, feature in features.items():
            if name in levels or name in handled_proxies:
                continue
            auc = max(feature.auc(level_of_row == level) for level in commonest)
            if auc >= STRONG_AUC:
                warnings.append(_proxy_warning(name, attribute, auc, how_to_drop))
    return warnings


def _label_leak_warnings(aucs: Mapping[str, float], how_to_drop: _HowToDrop) -> list[Notice]:
    """Warn of features that nearly determine the label, or else of one far ahead of the others."""

    def fix(names: list[str]) -> str:
        return f"If that is not known when the decision is made, leave it out {how_to_drop(names)}."

    if leaks := [name for name, auc in aucs.items() if auc >= LEAK_AUC]:
        subject = "This column" if len(leaks) == 1 else "Each of these columns"
        listing = few((f"{name} (AUC {aucs[name]:.2f})" for name in leaks), 20)
        fact = f"{subject} all but gives the label away: {listing}."
        return [Notice("label_leak", fact, fix=fix(leaks))]

    best, *others = sorted(aucs, key=aucs.__getitem__, reverse=True)
    if others and aucs[best] >= max(STRONG_AUC, aucs[others[0]] + MIN_LEAD):
        fact = (
            f"{best} may give the label away: alone, it predicts the label far better than any "
            f"other column (AUC {aucs[best]:.2f}, against {aucs[others[0]]:.2f})."
        )
        return [Notice("possible_label_leak", fact, fix=fix([best]))]
    return []


def _proxy_warning(name: str, attribute: str, auc: float, how_to_drop: _HowToDrop) -> Notice:
    return Notice(
        "possible_proxy",
        f"{name} may stand in for {attribute}: alone, it tells a group from the rest "
        f"with AUC {auc:.2f}.",
        fix=f"It stays as it is when {attribute} is changed or hidden. Leave it out "
        f"{how_to_drop([name])}, or give data.proxies its word for each group.",
    )


class _BinnedFeature:
    """Numbers a feature's distinct values or, if it has many numbers, its quantile bins.

    Missing cells form a bin of their own.
    """

    def __init__(self, column: pd.Series) -> None:
        self._numeric = is_numeric(column)
        self._bin, values = pd.factorize(column, sort=self._numeric, use_na_sentinel=False)
        max_bins = int(np.clip(np.sqrt(len(column)), 4, 30))
        if self._numeric and len(values) > max_bins:
            numbers = column.to_numpy()
            quantiles = np.arange(1, max_bins) / max_bins
            edges = np.unique(np.nanquantile(numbers, quantiles, method="lower"))
            self._bin = np.where(np.isnan(numbers), max_bins, np.searchsorted(edges, numbers))

    def auc(self, target: NDArray[np.bool_]) -> float:
        """Return the cross-validated AUC with which this feature alone predicts the target.

        A row's score is the smoothed rate of the target in its bin, among the rows of the other
        folds. A numeric feature is also tried as a score itself, and the better AUC is returned.
        """
        if min(target.sum(), (~target).sum()) < _MIN_CLASS_ROWS:
            return 0.5
        bin_and_fold = self._bin * _FOLDS + np.arange(len(target)) % _FOLDS
        size = (int(self._bin.max()) + 1) * _FOLDS
        rows = np.bincount(bin_and_fold, minlength=size).reshape(-1, _FOLDS)
        hits = np.bincount(bin_and_fold[target], minlength=size).reshape(-1, _FOLDS)
        training_rows = rows.sum(axis=1, keepdims=True) - rows
        training_hits = hits.sum(axis=1, keepdims=True) - hits
        scores = (training_hits + target.mean()) / (training_rows + 1)
        ranks = np.unique(scores.ravel(), return_inverse=True)[1]
        fitted_auc = area_under_curve(ranks[bin_and_fold], target)
        if not self._numeric:
            return fitted_auc
        rising_auc = area_under_curve(self._bin, target)
        return max(fitted_auc, rising_auc, 1 - rising_auc)


def _bin_features(features: pd.DataFrame, sample: NDArray[np.intp]) -> dict[str, _BinnedFeature]:
    """Bin each feature of the rows at the positions in `sample`."""
    return {str(name): _BinnedFeature(column.iloc[sample]) for name, column in features.items()}
