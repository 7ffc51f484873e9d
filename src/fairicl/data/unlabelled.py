"""New, unlabelled rows, prepared exactly as the task's own rows were."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.arrays import as_frame, sensitive_frame
from fairicl.data.cells import as_numbers, respeller, reword
from fairicl.data.groups import JOIN, levels_of, one_group
from fairicl.data.rows import UNKNOWN, Rows, show
from fairicl.data.tables import ReadOptions, find_column, read_table, tidy
from fairicl.data.tables.guesses import Guesses
from fairicl.data.task import Column, Task
from fairicl.data.verbatim import as_written
from fairicl.errors import UsageError, suggest
from fairicl.progress import SILENT, Progress
from fairicl.words import counted, few

_MOST_KNOWN = 50
"""A column with more different values than this is expected to get new ones."""


@dataclass(frozen=True)
class GroupUse:
    """What a classifier asks of new rows' groups."""

    required: bool = True
    """Whether every row must have one. If not, a row without one is in the group "unknown"."""
    matters: bool = True
    """Whether it can change a decision. If not, its columns may be absent or hold new values."""
    why: str = ""
    """A clause for the message that asks for it."""


def new_rows(
    task: Task, frame: Any, sensitive_features: Any = None, *, need_group: bool | GroupUse = True
) -> Rows:
    """The frame's rows in order, with their positions as ids. Other columns are ignored.

    With `need_group=False` a row may lack its protected value, and is in the group "unknown".
    """
    task, frame = task.recipe(), as_frame(frame, "X")
    given = None if sensitive_features is None else sensitive_frame(frame, sensitive_features)
    sources = {name for column in task.columns if (name := _find(frame, column))}
    options = _options(task, ReadOptions())
    own, written = frame.copy(deep=False), frame
    if sources:
        table = tidy(frame[sorted(sources)], options, verbatim=task.verbatim)
        frame[sorted(sources)] = table.frame
        if table.written is not None:
            written = table.written.set_axis(sorted(sources), axis=1)
    rows = _rows(task, frame, None if given is None else tidy(given, options).frame, need_group)
    return _as_written(task, rows, frame, written, own)


def read_new(
    task: Task,
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    need_group: bool | GroupUse = True,
    progress: Progress = SILENT,
    check: Callable[[Rows, Guesses], None] = lambda rows, guesses: None,
) -> tuple[pd.DataFrame, Rows]:
    """A file's cells as they are written, and its rows.

    `check` may refuse rows whose decimal mark or encoding had to be guessed.
    """
    options = _options(task, options or ReadOptions())
    table = read_table(path, options, key_format="--{} {}", written=True, verbatim=task.verbatim)
    assert table.written is not None
    progress.note(f"Read {counted(len(table.frame))} from {table.origin}.")
    for warning in table.warnings:
        progress.warn(str(warning))
    task = task.recipe()
    sources = {c.name: name for c in task.columns if (name := _find(table.frame, c))}
    guesses = table.guesses.renamed(sources)
    if need_group.matters if isinstance(need_group, GroupUse) else need_group:
        for attribute in task.protected:
            if attribute.cuts and attribute.column in sources:
                column = table.frame[sources[attribute.column]].rename(attribute.column)
                bands = partial(np.searchsorted, attribute.cuts)
                guesses.check_numbers(column, bands, "changes the groups")
    rows = _rows(task, table.frame, None, need_group)
    check(rows, guesses)
    for warning in _unfamiliar_values(task, rows):
        progress.warn(warning)
    return table.written, _as_written(task, rows, table.frame, table.written)


def _unfamiliar_values(task: Task, rows: Rows) -> Iterator[str]:
    """Name the categories that the run never had, since a file may code them differently.

    A user's own classifier did not learn from the run's table, so it may well know them.
    """
    for column in task.columns:
        known = list(dict.fromkeys(shown for _, shown in column.words))
        if task.verbatim or column.name not in rows.features or not 0 < len(known) <= _MOST_KNOWN:
            continue
        cells = rows.features[column.name].dropna()
        if len(new := cells[~cells.isin(known)]):
            yield (
                f"Column {column.source!r} holds {few(map(repr, new.unique()), 3)} in "
                f"{counted(len(new))}, where the run's table had only {few(map(repr, known))}. "
                "If those mean the same, use the run's words and predict again."
            )


def _as_written(
    task: Task,
    rows: Rows,
    frame: pd.DataFrame,
    written: pd.DataFrame,
    own: pd.DataFrame | None = None,
) -> Rows:
    if not task.verbatim:
        return rows
    names = {c.name: name for c in task.columns if (name := _find(frame, c))}
    return as_written(rows, task.columns, frame, written, own, names)


def _options(task: Task, options: ReadOptions) -> ReadOptions:
    """Missing values and numbers are spelled as when the task was made, unless told otherwise."""
    missing = (*task.missing, *options.missing)
    not_missing = (*task.not_missing, *options.not_missing)
    return options.model_copy(
        update={
            "missing": missing,
            "not_missing": not_missing,
            "decimal": options.decimal or task.decimal,
        }
    )


def _rows(
    task: Task, frame: pd.DataFrame, given: pd.DataFrame | None, need_group: bool | GroupUse
) -> Rows:
    use = need_group if isinstance(need_group, GroupUse) else GroupUse(required=need_group)
    recipes = {column.name: column for column in task.columns}
    found = {c.name: frame[name] for c in task.columns if (name := _find(frame, c))}
    protected = {a.column: found[a.column] for a in task.protected if a.column in found}
    if given is not None:
        if given.shape[1] != len(task.protected):
            raise UsageError(
                f"sensitive_features has {counted(given.shape[1], 'column')}, but the groups are "
                f"by {task.attribute}."
            )
        protected = _by_name(task, given, recipes)
    found = protected | found
    attributes = {attribute.column for attribute in task.protected}
    empty = pd.Series(np.nan, index=frame.index)
    if not use.matters:
        found = dict.fromkeys(attributes, empty) | found
    if lacking := [n for n in (recipes if use.required else task.features) if n not in found]:
        absent = [recipes[name].source for name in lacking]
        unused = set(map(str, frame)) - {str(column.name) for column in found.values()}
        near = suggest(absent[0], sorted(unused))
        why = f": {use.why}" if use.why and attributes.issuperset(lacking) else ""
        raise UsageError(
            f"The new rows have no column {few(map(repr, absent), 20)}, which the classifier "
            f"needs{why}.{' ' + near if near.startswith('Did') else ''}"
        )
    features = pd.DataFrame({name: _prepare(found[name], recipes[name]) for name in task.features})
    if not task.protected:
        return Rows(features, one_group(len(frame)).values, np.empty(0, dtype=bool))
    columns = [
        _prepare(protected[a.column], recipes[a.column]) if a.column in protected else empty
        for a in task.protected
    ]
    return Rows(features, _groups(task, columns, use), np.empty(0, dtype=bool))


def _by_name(task: Task, given: pd.DataFrame, recipes: dict[str, Column]) -> dict[str, pd.Series]:
    """Columns with an attribute's name go to that attribute, and the others in their order."""
    names = {a.column: _find(given, recipes[a.column]) for a in task.protected}
    others = (name for name in given if name not in names.values())
    return {attribute: given[name or next(others)] for attribute, name in names.items()}


def _find(frame: pd.DataFrame, column: Column) -> str | None:
    for name in (column.source, column.name):
        with suppress(UsageError):
            return find_column(frame, name, "column")
    return None


def _prepare(values: pd.Series, column: Column) -> pd.Series:
    if column.numeric:
        return as_numbers(values, "the new rows")
    return reword(values, respeller(column.words))


def _groups(task: Task, columns: list[pd.Series], use: GroupUse) -> NDArray[np.object_]:
    levels = [levels_of(a, column) for a, column in zip(task.protected, columns, strict=True)]
    known = pd.MultiIndex.from_tuples(task.members)
    index = known.get_indexer(pd.MultiIndex.from_arrays(levels))
    empty = np.any([column.isna().to_numpy() for column in columns], axis=0)
    if use.required and empty.any():
        raise UsageError(
            f"Among the new rows, {task.attribute} is missing for {counted(int(empty.sum()))}, "
            f"first in row {int(empty.argmax()) + 1}. Fill it in, or take those rows out."
        )
    if use.matters and (unseen := (index < 0) & ~empty).any():
        row = int(unseen.argmax())
        name = JOIN.join(
            a.levels[level[row]] if level[row] >= 0 else show(column.iloc[row])
            for a, level, column in zip(task.protected, levels, columns, strict=True)
        )
        raise UsageError(
            f"Row {row + 1} of the new rows has {task.attribute} {name!r}, a group that the "
            f"classifier has never seen. {suggest(name, task.groups)}"
        )
    return np.array([*task.groups, UNKNOWN], dtype=object)[index]
