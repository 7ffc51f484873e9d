"""Warnings for a column that gives the label away, or stands in for the protected attribute.

Each column alone predicts the target for rows that it was not fitted on, and is judged by its AUC.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric, listed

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
    levels: dict[str, NDArray[np.intp]],
    declared: Collection[str],
) -> list[str]:
    """`levels` holds each protected column's levels; `declared` are the known proxies."""
    sample = np.random.default_rng(0).permutation(len(features))[:_SAMPLE]
    bins = {str(name): _bins(column.iloc[sample]) for name, column in features.items()}
    found = _leaks({name: _auc(codes, label[sample]) for name, codes in bins.items()})
    for attribute, all_levels in levels.items():
        level = all_levels[sample]
        commonest = np.argsort(-np.bincount(level), kind="stable")[:8]
        strength = {
            name: max(_auc(codes, level == one) for one in commonest)
            for name, codes in bins.items()
            if name not in levels and name not in declared
        }
        found += [
            f"{name} may stand in for {attribute}: alone, it tells a group from the rest with "
            f"AUC {auc:.2f}. Leave it out with {_override('drop', name)}, or declare it with "
            f"{_override('proxies', name)} so that data.hide_protected hides it."
            for name, auc in strength.items()
            if auc >= STRONG
        ]
    return found


def _leaks(strength: dict[str, float]) -> list[str]:
    def advice(*names: str) -> str:
        return (
            "If that is not known when the decision is made, "
            f"leave it out with {_override('drop', *names)}."
        )

    if leaks := [name for name, auc in strength.items() if auc >= GIVES_AWAY]:
        named = listed((f"{name} (AUC {strength[name]:.2f})" for name in leaks), 20)
        return [f"One column alone all but gives the label away: {named}. {advice(*leaks)}"]
    best, *rest = sorted(strength, key=strength.__getitem__, reverse=True)
    if rest and strength[best] >= max(STRONG, strength[rest[0]] + LEAD):
        return [
            f"{best} may give the label away: alone, it predicts it far better than any other "
            f"column (AUC {strength[best]:.2f}, against {strength[rest[0]]:.2f}). {advice(best)}"
        ]
    return []


def _override(key: str, *names: str) -> str:
    plain = [name if name.isidentifier() and name.isascii() else f'"{name}"' for name in names]
    return f"data.{key}='[{','.join(plain)}]'"


def _bins(column: pd.Series) -> NDArray[np.intp]:
    """Small numbers for a column's values, or for its quantiles. Missing is a value too."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    most = int(np.clip(np.sqrt(len(column)), 4, 30))
    if not is_numeric(column) or len(values) <= most:
        return codes
    numbers = column.to_numpy()
    edges = np.unique(np.nanquantile(numbers, np.arange(1, most) / most, method="lower"))
    return np.where(np.isnan(numbers), most, np.searchsorted(edges, numbers))


def _auc(bins: NDArray[np.intp], target: NDArray[np.bool_]) -> float:
    """Score each fold's rows by their bin's rate in the other folds."""
    positives = int(target.sum())
    negatives = len(target) - positives
    if min(positives, negatives) < _FEWEST:
        return 0.5
    cell = bins * _FOLDS + np.arange(len(bins)) % _FOLDS
    shape = (int(bins.max()) + 1, _FOLDS)
    rows = np.bincount(cell, minlength=shape[0] * _FOLDS).reshape(shape)
    hits = np.bincount(cell[target], minlength=shape[0] * _FOLDS).reshape(shape)
    other_rows = rows.sum(axis=1, keepdims=True) - rows
    other_hits = hits.sum(axis=1, keepdims=True) - hits
    score = (other_hits + positives / len(target)) / (other_rows + 1)
    rank = np.unique(score.ravel(), return_inverse=True)[1]
    up = np.bincount(rank, weights=hits.ravel())
    down = np.bincount(rank, weights=(rows - hits).ravel())
    return float(up @ (np.cumsum(down) - down / 2) / (positives * negatives))
