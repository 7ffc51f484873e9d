"""Prepares new, unlabelled rows for a fitted classifier, exactly as its own rows were prepared."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from fairicl.data.documents.folder import documents_table, is_folder, read_folder
from fairicl.data.frames import InputTable
from fairicl.data.groups import JOIN, levels_of, one_group
from fairicl.data.joins import add_metadata
from fairicl.data.rows import UNKNOWN, Rows, show
from fairicl.data.settings import FLAGS
from fairicl.data.tables import ReadOptions, find_column, read_table, tidy
from fairicl.data.tables.guesses import Guesses
from fairicl.data.task import Column, Task
from fairicl.data.verbatim import with_verbatim_cells
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice
from fairicl.progress import SILENT, Progress
from fairicl.words import counted, few

_MAX_FIXED_CATEGORIES = 50
"""A column with more distinct values than this is expected to get new ones, with no warning."""


@dataclass(frozen=True)
class GroupUse:
    """Says how far a classifier depends on the groups of new rows.

    Attributes:
        required: Whether every row must have a group. If not, a row without one is put in the
            group "unknown".
        matters: Whether a row's group can change its decision. If not, the protected columns may
            be absent, or hold values that the classifier has never seen.
        why: A clause that says why the group is needed, for the error when its column is absent.
    """

    required: bool = True
    matters: bool = True
    why: str = ""


def new_rows(
    task: Task, frame: Any, sensitive_features: Any = None, *, need_group: bool | GroupUse = True
) -> Rows:
    """Prepare the rows of a frame or an array. They keep their order, and their positions as ids.

    Args:
        task: The task that the classifier was fitted for.
        frame: The new rows. Columns that the task does not use are ignored.
        sensitive_features: The rows' protected values, if they are not columns of `frame`.
        need_group: How far the classifier depends on the rows' groups. False lets a row lack its
            protected value, and puts it in the group "unknown".
    """
    task, frame = task.recipe(), as_frame(frame, "X")
    sensitive = None if sensitive_features is None else sensitive_frame(frame, sensitive_features)
    sources = _find_columns(task, frame)
    options = _read_options(task, ReadOptions())

    given_frame, written = frame.copy(deep=False), frame
    if used := sorted(set(sources.values())):
        table = tidy(frame[used], options, verbatim=task.verbatim)
        frame[used] = table.frame
        if table.written is not None:
            written = table.written.set_axis(used, axis=1)
    if sensitive is not None:
        sensitive = tidy(sensitive, options).frame
    rows = _prepare_rows(task, frame, sources, _group_use(need_group), sensitive)
    if not task.verbatim:
        return rows
    return with_verbatim_cells(
        rows, task.columns, tidy=frame, written=written, given_frame=given_frame, sources=sources
    )


def read_new(
    task: Task,
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    metadata: Path | None = None,
    need_group: bool | GroupUse = True,
    progress: Progress = SILENT,
    check: Callable[[Rows, Guesses], None] = lambda rows, guesses: None,
) -> tuple[pd.DataFrame, Rows]:
    """Read a file of new rows, or a folder of documents, and prepare them.

    Args:
        task: The task that the classifier was fitted for.
        path: The file or the folder.
        options: The file's separator, encoding and so on, where the user has stated them.
        metadata: For a folder, a table that gives each document's other columns.
        need_group: How far the classifier depends on the rows' groups. False lets a row lack its
            protected value, and puts it in the group "unknown".
        progress: Where to report what was read, and any warnings.
        check: A function that may refuse the rows, given the columns whose decimal mark or
            encoding had to be guessed.

    Returns:
        All the file's cells as they are written, and the prepared rows. A row's id is its position
        among those cells, where a document that could not be read has a place and no prepared row.
    """
    options = _read_options(task, options or ReadOptions())
    table = _read_table_or_folder(path, metadata, options, task.verbatim, progress)
    assert table.written is not None
    for warning in table.warnings:
        progress.warn(str(warning))
    all_cells = table.written
    if table.documents:
        is_read = [document.fault is None for document in table.documents]
        table.frame, table.written = table.frame[is_read], table.written[is_read]

    task, use = task.recipe(), _group_use(need_group)
    sources = _find_columns(task, table.frame)
    guesses = table.guesses.renamed(sources)
    for attribute in task.protected:
        if use.matters and attribute.cuts and attribute.column in sources:
            column = table.frame[sources[attribute.column]].rename(attribute.column)
            to_bands = partial(np.searchsorted, attribute.cuts)
            guesses.check_numbers(column, to_bands, "changes the groups")
    rows = _prepare_rows(task, table.frame, sources, use)
    check(rows, guesses)

    if task.verbatim:
        rows = with_verbatim_cells(
            rows, task.columns, tidy=table.frame, written=table.written, sources=sources
        )
    else:
        # A user's own classifier did not learn from the run's table, so it needs no such warning.
        for warning in _unfamiliar_value_warnings(task, rows):
            progress.warn(str(warning))
    return all_cells, rows


def _read_table_or_folder(
    path: str | Path,
    metadata: Path | None,
    options: ReadOptions,
    verbatim: bool,
    progress: Progress,
) -> InputTable:
    """Read the new rows with their cells as written, and join any metadata."""
    documents = []
    if is_folder(path):
        skip = [metadata] if metadata else []
        documents = read_folder(path, encoding=options.encoding, skip=skip, progress=progress)
        table = documents_table(documents, str(path), verbatim=verbatim, key_format=FLAGS)
    else:
        table = read_table(path, options, key_format=FLAGS, written=True, verbatim=verbatim)
    progress.note(f"Read {counted(len(table.frame))} from {table.origin}.")
    source = InputTable.of(table)
    source.add_documents(documents, str(path))
    if metadata:
        add_metadata(source, str(metadata), options, verbatim=verbatim, key_format=FLAGS)
    return source


def _group_use(need_group: bool | GroupUse) -> GroupUse:
    return need_group if isinstance(need_group, GroupUse) else GroupUse(required=need_group)


def _read_options(task: Task, options: ReadOptions) -> ReadOptions:
    """Add to the options the task's spellings of a missing value, and its decimal mark."""
    return options.model_copy(
        update={
            "missing": (*task.missing, *options.missing),
            "not_missing": (*task.not_missing, *options.not_missing),
            "decimal": options.decimal or task.decimal,
        }
    )


def _find_columns(task: Task, frame: pd.DataFrame) -> dict[str, str]:
    """Return the frame's name for each of the task's columns that the frame has."""
    return {column.name: name for column in task.columns if (name := _find_column(frame, column))}


def _find_column(frame: pd.DataFrame, column: Column) -> str | None:
    """Look for a column by its name in the original file, and then by its name in the task."""
    for name in (column.source, column.name):
        with suppress(UsageError):
            return find_column(frame, name, "column")
    return None


def _prepare_rows(
    task: Task,
    frame: pd.DataFrame,
    sources: Mapping[str, str],
    use: GroupUse,
    sensitive: pd.DataFrame | None = None,
) -> Rows:
    """Give a tidy frame's features the task's types and words, and find each row's group.

    Args:
        task: The task that the classifier was fitted for.
        frame: The new rows.
        sources: The frame's name for each of the task's columns that it has.
        use: How far the classifier depends on the rows' groups.
        sensitive: The rows' protected columns, if the caller gave them separately.
    """
    recipes = {column.name: column for column in task.columns}
    protected_names = [attribute.column for attribute in task.protected]
    columns = {name: frame[source] for name, source in sources.items()}
    if sensitive is None:
        protected = {name: columns[name] for name in protected_names if name in columns}
    else:
        protected = _match_to_attributes(task, sensitive, recipes)
    columns = protected | columns
    empty = pd.Series(np.nan, index=frame.index)
    if not use.matters:
        columns = dict.fromkeys(protected_names, empty) | columns

    needed = recipes if use.required else task.features
    if absent := [name for name in needed if name not in columns]:
        unused = set(map(str, frame)) - {str(column.name) for column in columns.values()}
        why = use.why if set(absent) <= set(protected_names) else ""
        raise _absent_columns_error([recipes[name].source for name in absent], unused, why)

    features = pd.DataFrame(
        {name: _prepare_column(columns[name], recipes[name]) for name in task.features}
    )
    if task.protected:
        protected_columns = [
            _prepare_column(protected[name], recipes[name]) if name in protected else empty
            for name in protected_names
        ]
        group = _find_groups(task, protected_columns, use)
    else:
        group = one_group(len(frame)).values
    return Rows(features=features, group=group, label=np.empty(0, dtype=bool))


def _absent_columns_error(absent: Sequence[str], unused: set[str], why: str) -> UsageError:
    """Make the error for columns that the new rows lack. Suggest an `unused` one that is alike."""
    message = (
        f"The new rows have no column {few(map(repr, absent), 20)}, which the classifier needs"
    )
    message += f": {why}." if why else "."
    suggestion = suggest(absent[0], sorted(unused))
    if suggestion.startswith("Did"):
        message += f" {suggestion}"
    return UsageError(message)


def _match_to_attributes(
    task: Task, sensitive: pd.DataFrame, recipes: Mapping[str, Column]
) -> dict[str, pd.Series]:
    """Return the sensitive column for each protected attribute: by its name, or else in order."""
    if sensitive.shape[1] != len(task.protected):
        raise UsageError(
            f"sensitive_features has {counted(sensitive.shape[1], 'column')}, but the groups are "
            f"by {task.attribute}."
        )
    matches = {
        attribute.column: _find_column(sensitive, recipes[attribute.column])
        for attribute in task.protected
    }
    unmatched = (name for name in sensitive if name not in matches.values())
    return {attribute: sensitive[name or next(unmatched)] for attribute, name in matches.items()}


def _prepare_column(values: pd.Series, recipe: Column) -> pd.Series:
    """Convert a new column to numbers, or to the words that the task's own column had."""
    if recipe.numeric:
        return as_numbers(values, "the new rows")
    return reword(values, respeller(recipe.words))


def _find_groups(task: Task, columns: Sequence[pd.Series], use: GroupUse) -> NDArray[np.object_]:
    """Return each row's group from its protected columns, or "unknown" where `use` allows it."""
    levels = [
        levels_of(attribute, column)
        for attribute, column in zip(task.protected, columns, strict=True)
    ]
    known_groups = pd.MultiIndex.from_tuples(task.members)
    group_index = known_groups.get_indexer(pd.MultiIndex.from_arrays(levels))
    missing = np.any([column.isna().to_numpy() for column in columns], axis=0)
    if use.required and missing.any():
        raise UsageError(
            f"Among the new rows, {task.attribute} is missing for {counted(int(missing.sum()))}, "
            f"first in row {int(missing.argmax()) + 1}. Fill it in, or take those rows out."
        )
    unseen = (group_index < 0) & ~missing
    if use.matters and unseen.any():
        row = int(unseen.argmax())
        name = JOIN.join(
            attribute.levels[level[row]] if level[row] >= 0 else show(column.iloc[row])
            for attribute, level, column in zip(task.protected, levels, columns, strict=True)
        )
        raise UsageError(
            f"Row {row + 1} of the new rows has {task.attribute} {name!r}, a group that the "
            f"classifier has never seen. {suggest(name, task.groups)}"
        )
    # A row with no known group has the index -1, which picks "unknown".
    return np.array([*task.groups, UNKNOWN], dtype=object)[group_index]


def _unfamiliar_value_warnings(task: Task, rows: Rows) -> Iterator[Notice]:
    """Warn of categories that the run's table never had, since a file may code them differently."""
    for column in task.columns:
        known = list(dict.fromkeys(shown for _, shown in column.words))
        if column.name not in rows.features or not 0 < len(known) <= _MAX_FIXED_CATEGORIES:
            continue
        cells = rows.features[column.name].dropna()
        unfamiliar = cells[~cells.isin(known)]
        if len(unfamiliar):
            yield Notice(
                "unfamiliar_values",
                f"Column {column.source!r} has a value in {counted(len(unfamiliar))} that the "
                "run's table never had.",
                private=f"It holds {few(map(repr, unfamiliar.unique()), 3)}, where the run's table "
                f"had only {few(map(repr, known))}.",
                fix="If those mean the same, use the run's words and predict again.",
            )
