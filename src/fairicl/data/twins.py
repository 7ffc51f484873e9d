"""Counterfactual rows: the same person in another group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task


@dataclass(frozen=True, eq=False)
class Twins:
    rows: Rows
    """Each keeps its original's id and label. One original's rows are side by side."""
    origin: NDArray[np.intp]
    """The position of each one's original."""


def twins(task: Task, rows: Rows) -> Twins:
    """Each row in each other group. Protected columns that the two groups share are untouched."""
    origin, target = _every_group(task, rows)
    other = np.array(task.groups, dtype=object)[target] != rows.group[origin]
    return _moved(task.recipe(), rows, origin[other], target[other], keep_shared=True)


def variants(task: Task, rows: Rows) -> Twins:
    """Each row in every group, in the task's order. A row and its twins have the same variants."""
    return _moved(task.recipe(), rows, *_every_group(task, rows), keep_shared=False)


def _every_group(task: Task, rows: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return np.divmod(np.arange(len(rows) * len(task.groups), dtype=np.intp), len(task.groups))


def _moved(
    task: Task, rows: Rows, origin: NDArray[np.intp], target: NDArray[np.intp], *, keep_shared: bool
) -> Twins:
    copies = rows.at(origin)
    features = copies.features.copy()
    members = np.array(task.members)
    own = pd.Index(task.groups).get_indexer(pd.Index(copies.group))
    for index, attribute in enumerate(task.protected):
        level = members[target, index]
        moves = (level != members[own, index]) | (own < 0) | (not keep_shared)
        if attribute.column in task.numeric:
            typical = np.array(attribute.typical or attribute.levels, dtype=np.float64)
            features[attribute.column] = np.where(moves, typical[level], features[attribute.column])
        elif attribute.column in features:
            _set(features, attribute.column, moves, attribute.levels, level)
        for swap in attribute.swaps:
            if swap.column in features:
                marked = features[swap.column].isin([*swap.words, *swap.also]).to_numpy()
                _set(features, swap.column, moves & marked, swap.words, level)
    groups = np.array(task.groups, dtype=object)[target]
    return Twins(Rows(features, groups, copies.label), origin)


def _set(
    features: pd.DataFrame,
    name: str,
    where: NDArray[np.bool_],
    words: tuple[str, ...],
    level: NDArray[np.intp],
) -> None:
    column = features[name].astype("category")
    column = column.cat.add_categories(sorted(set(words) - set(column.cat.categories)))
    categories = column.cat.categories
    codes = np.where(where, categories.get_indexer(pd.Index(words))[level], column.cat.codes)
    features[name] = pd.Categorical.from_codes(codes, categories=categories)
