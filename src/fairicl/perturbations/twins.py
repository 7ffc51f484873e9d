"""Makes twins: copies of a row that describe the same person as a member of another group."""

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
from fairicl.perturbations.proxies import commonest_examples, find_proxies

_MAX_ROWS_SEARCHED = 50_000
# A `data.proxies` mapping is suggested only for a few short values.
_MAX_MAPPED_VALUES = 8
_MAX_MAPPED_LENGTH = 30


@dataclass(frozen=True)
class ColumnTwins:
    """Makes twins by changing the protected columns, and the words declared in `data.proxies`."""

    task: Task

    def apply(self, rows: Rows) -> Variants:
        """Return a copy of each row in each group other than its own."""
        return twins(self.task, rows)

    def left(self, rows: Rows) -> tuple[Disclosure, ...]:
        """Return the columns that reveal a row's group and that its twins keep.

        The column that reveals the most rows comes first. A large table is searched in a fixed
        random sample.
        """
        task = self.task.recipe()
        if not task.protected:
            return ()
        if len(rows) > _MAX_ROWS_SEARCHED:
            rows = rows.at(np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS_SEARCHED])
        protected = {attribute.column for attribute in task.protected}
        searched = [name for name in task.features if name not in protected]
        disclosures = filter(None, [_disclosure(task, rows, name) for name in searched])
        return tuple(sorted(disclosures, key=lambda disclosure: -disclosure.share))


def twins(task: Task, rows: Rows) -> Variants:
    """Return a copy of each row in each group other than its own.

    If the old and the new group have the same level of a protected column, that column is left
    as it is.
    """
    origin, target = _row_group_pairs(task, rows)
    is_other = np.array(task.groups, dtype=object)[target] != rows.group[origin]
    return _copy_into_groups(
        task.recipe(), rows, origin[is_other], target[is_other], keep_shared_levels=True
    )


def variants(task: Task, rows: Rows) -> Variants:
    """Return a copy of each row in every group, its own included, in the order of `task.groups`.

    Every protected column is rewritten, so a row and its twins have the same variants.
    """
    origin, target = _row_group_pairs(task, rows)
    return _copy_into_groups(task.recipe(), rows, origin, target, keep_shared_levels=False)


def _row_group_pairs(task: Task, rows: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the position of the row, and that of the group, for every pair of a row and group."""
    return np.divmod(np.arange(len(rows) * len(task.groups), dtype=np.intp), len(task.groups))


def _copy_into_groups(
    task: Task,
    rows: Rows,
    origin: NDArray[np.intp],
    target: NDArray[np.intp],
    *,
    keep_shared_levels: bool,
) -> Variants:
    """Copy the rows at the positions `origin`, and rewrite each for its group in `target`.

    A numeric protected column gets the typical number of the new level, and a text column gets
    the level's name. A word declared in `data.proxies` becomes the word for the new level. With
    `keep_shared_levels`, a protected column and its proxies change only if its level does.
    """
    copies = rows.at(origin)
    features = copies.features.copy()
    group_levels = np.array(task.members)
    old_group = pd.Index(task.groups).get_indexer(pd.Index(copies.group))
    for index, attribute in enumerate(task.protected):
        name, new_level = attribute.column, group_levels[target, index]
        if keep_shared_levels:
            changes = (new_level != group_levels[old_group, index]) | (old_group < 0)
        else:
            changes = np.ones(len(copies), dtype=bool)

        if name in task.numeric:
            typical = np.array(attribute.typical or attribute.levels, dtype=np.float64)
            features[name] = np.where(changes, typical[new_level], features[name])
            copies = _with_verbatim_cells(task, copies, name, changes, typical.tolist(), new_level)
        elif name in features:
            features[name] = _with_words(features[name], changes, attribute.levels, new_level)
            copies = _with_verbatim_cells(task, copies, name, changes, attribute.levels, new_level)

        for proxy in attribute.swaps:
            if proxy.column in features:
                cells = features[proxy.column]
                where = changes & cells.isin([*proxy.words, *proxy.also]).to_numpy()
                features[proxy.column] = _with_words(cells, where, proxy.words, new_level)
                copies = _with_verbatim_cells(
                    task, copies, proxy.column, where, proxy.words, new_level
                )
    groups = np.array(task.groups, dtype=object)[target]
    return Variants(replace(copies, features=features, group=groups), origin)


def _with_words(
    column: pd.Series, where: NDArray[np.bool_], words: tuple[str, ...], level: NDArray[np.intp]
) -> pd.Categorical:
    """Return the column with `words[level]` in each row for which `where` is True."""
    column = column.astype("category")
    column = column.cat.add_categories(sorted(set(words) - set(column.cat.categories)))
    categories = column.cat.categories
    codes = np.where(where, categories.get_indexer(pd.Index(words))[level], column.cat.codes)
    return pd.Categorical.from_codes(codes, categories=categories)


def _with_verbatim_cells(
    task: Task,
    rows: Rows,
    name: str,
    where: NDArray[np.bool_],
    words: Sequence[str | float],
    level: NDArray[np.intp],
) -> Rows:
    """Put `words[level]` into the verbatim cells of a column, spelled as the table spells it.

    A user's own prompt or function gets the cells as the file wrote them, and not the tidied
    features, so each change must be made there too. The rows of other tasks are returned as
    they are.
    """
    if not task.verbatim:
        return rows
    cell_and_value = {
        spelling.word: (spelling.cell, json.loads(spelling.value))
        for column in task.columns
        if column.name == name
        for spelling in column.spellings
    }
    by_level = np.array(
        [cell_and_value.get(show(word), (show(word), word)) for word in words], dtype=object
    )
    return rows.rewritten(name, where, cells=by_level[level, 0], values=by_level[level, 1])


def _disclosure(task: Task, rows: Rows, name: str) -> Disclosure | None:
    """Describe what the column `name` still reveals in the twins, or return None if nothing."""
    if rows.person is not None:
        # A value that one person repeats in several rows is one piece of evidence.
        pairs = pd.DataFrame({"person": rows.person, "value": rows.features[name].to_numpy()})
        rows = rows.at(np.flatnonzero(~pairs.duplicated()))
    column, row_levels = rows.features[name], _row_levels(task, rows)
    unchanged = _unchanged_in_twins(task, rows, name)

    revealed_attributes, proxies = [], []
    for index, attribute in enumerate(task.protected):
        if new := find_proxies(column, row_levels[:, index], attribute.levels, unchanged[:, index]):
            revealed_attributes.append(index)
            proxies += new
    if not proxies:
        return None

    is_revealed = np.any([proxy.rows for proxy in proxies], axis=0)
    level_of = {}
    if len(revealed_attributes) == 1 and not is_numeric(column):
        [index] = revealed_attributes
        level_names = np.array(task.protected[index].levels, dtype=object)
        level_of = _level_of_each_value(column, is_revealed, level_names[row_levels[:, index]])
    return Disclosure(
        column=name,
        attributes=tuple(task.protected[index].column for index in revealed_attributes),
        share=float(is_revealed.mean()),
        examples=tuple(level_of)[:4] or commonest_examples(column, proxies),
        level_of=level_of,
    )


def _row_levels(task: Task, rows: Rows) -> NDArray[np.intp]:
    """Return, for each row and protected column, the position of the row's level."""
    group = pd.Index(task.groups).get_indexer(pd.Index(rows.group))
    return np.array(task.members, dtype=np.intp)[group]


def _unchanged_in_twins(task: Task, rows: Rows, name: str) -> NDArray[np.bool_]:
    """Return, for each row and protected column, whether a twin of another level keeps the cell.

    The cell is the row's in the column `name`. The answer is read from real twins, because a
    declared mapping may miss a value, or have its words the wrong way round.
    """
    mapped_columns = {proxy.column for attribute in task.protected for proxy in attribute.swaps}
    if name not in mapped_columns:
        return np.ones((len(rows), len(task.protected)), dtype=bool)
    # Rows with the same group and value have the same answer, so one of each kind is enough.
    pairs = pd.DataFrame({"group": rows.group, "value": pd.factorize(rows.features[name])[0]})
    kind = pairs.groupby(["group", "value"]).ngroup().to_numpy()
    samples = rows.at(np.unique(kind, return_index=True)[1])
    sample_twins = twins(task, samples)

    old_levels = _row_levels(task, samples)[sample_twins.origin]
    level_changed = _row_levels(task, sample_twins.rows) != old_levels
    cell_unchanged = ~sample_twins.changed(samples)[name].to_numpy()
    by_twin = level_changed & cell_unchanged[:, None]
    by_kind = by_twin.reshape(len(samples), -1, len(task.protected)).any(axis=1)
    return np.asarray(by_kind[kind], dtype=bool)


def _level_of_each_value(
    column: pd.Series, is_revealed: NDArray[np.bool_], row_levels: NDArray[np.object_]
) -> dict[str, str]:
    """Map each revealing value to the level that most of its rows have, commonest value first.

    The result is empty if the values do not suit a `data.proxies` mapping: they are many, long,
    missing or all unique, or one of them has no majority.
    """
    counts = column[is_revealed].astype(object).value_counts(dropna=False)
    all_unique = len(counts) > 2 and (counts == 1).all()
    if len(counts) > _MAX_MAPPED_VALUES or counts.index.hasnans or all_unique:
        return {}
    level_of = {}
    for value in map(str, counts.index):
        shares = pd.Series(row_levels[(column == value).to_numpy()]).value_counts(normalize=True)
        if len(value) > _MAX_MAPPED_LENGTH or shares.iloc[0] <= 0.5:
            return {}
        level_of[value] = str(shares.index[0])
    return level_of
