"""Counterfactual rows: the same person in another group."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import is_numeric
from fairicl.data.rows import Rows, show
from fairicl.data.task import Task
from fairicl.perturbations.base import Disclosure, Variants
from fairicl.perturbations.cues import examples, find_cues

_MOST_ROWS = 50_000
_MOST_WORDS, _LONGEST_WORD = 8, 30
"""More or longer values than these are not worth a mapping."""


@dataclass(frozen=True)
class ColumnTwins:
    """Changes the protected columns, and the declared words of their proxies."""

    task: Task

    def apply(self, rows: Rows) -> Variants:
        return twins(self.task, rows)

    def left(self, rows: Rows) -> tuple[Disclosure, ...]:
        task = self.task.recipe()
        if not task.protected:
            return ()
        if len(rows) > _MOST_ROWS:
            rows = rows.at(np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS])
        protected = {attribute.column for attribute in task.protected}
        found = [_disclosure(task, rows, name) for name in task.features if name not in protected]
        return tuple(sorted(filter(None, found), key=lambda one: -one.share))


def twins(task: Task, rows: Rows) -> Variants:
    """Each row in each other group. Protected columns that the two groups share are untouched."""
    origin, target = _every_group(task, rows)
    other = np.array(task.groups, dtype=object)[target] != rows.group[origin]
    return _moved(task.recipe(), rows, origin[other], target[other], keep_shared=True)


def variants(task: Task, rows: Rows) -> Variants:
    """Each row in every group, in the task's order. A row and its twins have the same variants."""
    return _moved(task.recipe(), rows, *_every_group(task, rows), keep_shared=False)


def _every_group(task: Task, rows: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return np.divmod(np.arange(len(rows) * len(task.groups), dtype=np.intp), len(task.groups))


def _moved(
    task: Task, rows: Rows, origin: NDArray[np.intp], target: NDArray[np.intp], *, keep_shared: bool
) -> Variants:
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
            copies = _respelled(task, copies, attribute.column, moves, typical.tolist(), level)
        elif attribute.column in features:
            _set(features, attribute.column, moves, attribute.levels, level)
            copies = _respelled(task, copies, attribute.column, moves, attribute.levels, level)
        for swap in attribute.swaps:
            if swap.column in features:
                marked = features[swap.column].isin([*swap.words, *swap.also]).to_numpy()
                _set(features, swap.column, moves & marked, swap.words, level)
                copies = _respelled(task, copies, swap.column, moves & marked, swap.words, level)
    groups = np.array(task.groups, dtype=object)[target]
    return Variants(replace(copies, features=features, group=groups), origin)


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


def _respelled(
    task: Task,
    rows: Rows,
    name: str,
    where: NDArray[np.bool_],
    words: Sequence[str | float],
    level: NDArray[np.intp],
) -> Rows:
    """The same change to a verbatim task's cells, as the table would write it."""
    if not task.verbatim:
        return rows
    spellings = [one for column in task.columns if column.name == name for one in column.spellings]
    known = {one.word: (one.cell, json.loads(one.value)) for one in spellings}
    new = np.array([known.get(show(word), (show(word), word)) for word in words], dtype=object)
    return rows.rewritten(name, where, new[level, 0], new[level, 1])


def _disclosure(task: Task, rows: Rows, name: str) -> Disclosure | None:
    if rows.person is not None:
        # What one person repeats is one piece of evidence.
        said = pd.DataFrame({"person": rows.person, "value": rows.features[name].to_numpy()})
        rows = rows.at(np.flatnonzero(~said.duplicated()))
    column, levels = rows.features[name], _levels(task, rows)
    kept = _kept(task, rows, name)
    found = {
        index: cues
        for index, attribute in enumerate(task.protected)
        if (cues := find_cues(column, levels[:, index], attribute.levels, kept[:, index]))
    }
    if not found:
        return None
    every = [cue for cues in found.values() for cue in cues]
    given_away = np.any([cue.rows for cue in every], axis=0)
    level_of = {}
    if len(found) == 1 and not is_numeric(column):
        [index] = found
        names = np.array(task.protected[index].levels, dtype=object)
        level_of = _level_of(column, given_away, names[levels[:, index]])
    return Disclosure(
        column=name,
        attributes=tuple(task.protected[index].column for index in found),
        share=float(given_away.mean()),
        examples=tuple(level_of)[:4] or examples(column, every),
        level_of=level_of,
    )


def _levels(task: Task, rows: Rows) -> NDArray[np.intp]:
    """Each row's level of each protected column."""
    group = pd.Index(task.groups).get_indexer(pd.Index(rows.group))
    return np.array(task.members, dtype=np.intp)[group]


def _kept(task: Task, rows: Rows, name: str) -> NDArray[np.bool_]:
    """For each row and protected column: does a twin of another level keep the row's cell?

    It is read off real twins, since a mapping may miss a value, or have it the wrong way round.
    """
    if not any(swap.column == name for a in task.protected for swap in a.swaps):
        return np.ones((len(rows), len(task.protected)), dtype=bool)
    pairs = pd.DataFrame({"group": rows.group, "value": pd.factorize(rows.features[name])[0]})
    kind = pairs.groupby(["group", "value"]).ngroup().to_numpy()
    distinct = rows.at(np.unique(kind, return_index=True)[1])
    made = twins(task, distinct)
    moved = _levels(task, made.rows) != _levels(task, distinct)[made.origin]
    same = ~made.changed(distinct)[name].to_numpy()
    kept = (moved & same[:, None]).reshape(len(distinct), -1, len(task.protected)).any(axis=1)
    return np.asarray(kept[kind], dtype=bool)


def _level_of(
    column: pd.Series, given_away: NDArray[np.bool_], level: NDArray[np.object_]
) -> dict[str, str]:
    counts = column[given_away].astype(object).value_counts(dropna=False)
    if (
        len(counts) > _MOST_WORDS
        or counts.index.hasnans
        or ((counts == 1).all() and len(counts) > 2)
    ):
        return {}
    level_of = {}
    for value in map(str, counts.index):
        shares = pd.Series(level[(column == value).to_numpy()]).value_counts(normalize=True)
        if len(value) > _LONGEST_WORD or shares.iloc[0] <= 0.5:
            return {}
        level_of[value] = str(shares.index[0])
    return level_of
