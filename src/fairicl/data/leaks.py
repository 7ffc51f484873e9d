"""Warnings for a column that gives the label away, or stands in for the protected attribute.

Each column alone predicts the target for rows that it was not fitted on, and is judged by its AUC.
"""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric
from fairicl.data.settings import KEYS, adding_to
from fairicl.notices import Notice
from fairicl.words import few

GIVES_AWAY = 0.95
STRONG = 0.8
LEAD = 0.1
"""A strong column is only suspect if it is this far ahead of every other."""
_SAMPLE = 20_000
_FOLDS = 5
_FEWEST = 10


def warnings(
    features: pd.DataFrame,
    label: NDArray[np.bool_],
    labelled: NDArray[np.bool_],
    levels: dict[str, NDArray[np.intp]],
    declared: Collection[str],
    *,
    named: bool = False,
    dropped: Collection[str] = (),
) -> list[Notice]:
    """`levels` holds each protected column's levels; `declared` are the proxies that twins swap.

    `named` says that the user's own prompt chooses the columns. `dropped` is `data.drop`.
    """

    def leave_out(*names: str) -> str:
        return "of the prompt" if named else f"with {adding_to(KEYS, 'drop', names, dropped)}"

    sample = np.random.default_rng(0).permutation(len(features))[:_SAMPLE]
    bins = {str(name): _Bins(column.iloc[sample]) for name, column in features.items()}
    found = []
    if len(known := sample[labelled[sample]]):
        theirs = bins
        if len(known) < len(sample):
            theirs = {str(name): _Bins(column.iloc[known]) for name, column in features.items()}
        found = _leaks(
            {name: column.auc(label[known]) for name, column in theirs.items()}, leave_out
        )
    for attribute, all_levels in levels.items():
        level = all_levels[sample]
        commonest = np.argsort(-np.bincount(level), kind="stable")[:8]
        strength = {
            name: max(column.auc(level == one) for one in commonest)
            for name, column in bins.items()
            if name not in levels and name not in declared
        }
        found += [
            Notice(
                "possible_proxy",
                f"{name} may stand in for {attribute}: alone, it tells a group from the rest "
                f"with AUC {auc:.2f}.",
                fix="Twins keep it, and data.hide_protected shows it. Leave it out "
                f"{leave_out(name)}, or give data.proxies its word for each group.",
            )
            for name, auc in strength.items()
            if auc >= STRONG
        ]
    return found


def _leaks(strength: dict[str, float], leave_out: Callable[..., str]) -> list[Notice]:
    def advice(*names: str) -> str:
        return f"If that is not known when the decision is made, leave it out {leave_out(*names)}."

    if leaks := [name for name, auc in strength.items() if auc >= GIVES_AWAY]:
        named = few((f"{name} (AUC {strength[name]:.2f})" for name in leaks), 20)
        which = "This column" if len(leaks) == 1 else "Each of these columns"
        return [
            Notice(
                "label_leak", f"{which} all but gives the label away: {named}.", fix=advice(*leaks)
            )
        ]
    best, *rest = sorted(strength, key=strength.__getitem__, reverse=True)
    if rest and strength[best] >= max(STRONG, strength[rest[0]] + LEAD):
        return [
            Notice(
                "possible_label_leak",
                f"{best} may give the label away: alone, it predicts it far better than any "
                f"other column (AUC {strength[best]:.2f}, against {strength[rest[0]]:.2f}).",
                fix=advice(best),
            )
        ]
    return []


class _Bins:
    """A column's values, or its quantiles, numbered. Missing is a value too."""

    def __init__(self, column: pd.Series) -> None:
        self.ordered = is_numeric(column)
        self.codes, values = pd.factorize(column, sort=self.ordered, use_na_sentinel=False)
        most = int(np.clip(np.sqrt(len(column)), 4, 30))
        if self.ordered and len(values) > most:
            numbers = column.to_numpy()
            edges = np.unique(np.nanquantile(numbers, np.arange(1, most) / most, method="lower"))
            self.codes = np.where(np.isnan(numbers), most, np.searchsorted(edges, numbers))

    def auc(self, target: NDArray[np.bool_]) -> float:
        """Score each fold's rows by their bin's rate in the other folds, or by the number."""
        if min(target.sum(), (~target).sum()) < _FEWEST:
            return 0.5
        cell = self.codes * _FOLDS + np.arange(len(target)) % _FOLDS
        size = (int(self.codes.max()) + 1) * _FOLDS
        rows = np.bincount(cell, minlength=size).reshape(-1, _FOLDS)
        hits = np.bincount(cell[target], minlength=size).reshape(-1, _FOLDS)
        other_rows = rows.sum(axis=1, keepdims=True) - rows
        other_hits = hits.sum(axis=1, keepdims=True) - hits
        score = (other_hits + target.mean()) / (other_rows + 1)
        fitted = _area(np.unique(score.ravel(), return_inverse=True)[1][cell], target)
        if not self.ordered:
            return fitted
        rising = _area(self.codes, target)
        return max(fitted, rising, 1 - rising)


def _area(rank: NDArray[np.intp], target: NDArray[np.bool_]) -> float:
    """AUC from ranks, which spares loading a library for it on every run."""
    up, down = np.bincount(rank, weights=target), np.bincount(rank, weights=~target)
    return float(up @ (np.cumsum(down) - down / 2) / (up.sum() * down.sum()))
