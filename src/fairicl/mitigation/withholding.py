"""Decides which columns `mitigation=search` keeps from every alternative, and removes columns."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairicl.data.cells import is_numeric
from fairicl.data.features import free_text_columns
from fairicl.data.rows import UNKNOWN, Rows
from fairicl.data.spec import DataSpec
from fairicl.data.tables import find_column
from fairicl.data.task import Constant, Task
from fairicl.errors import UsageError, suggest
from fairicl.mitigation.alternatives import WithholdingReason
from fairicl.notices import Notice
from fairicl.perturbations import ColumnTwins
from fairicl.perturbations.base import Disclosure
from fairicl.perturbations.names import redacted
from fairicl.words import few, listed

MAX_KEPT_DISCLOSURE = 0.2
"""A column cannot be kept if it gives away the group of this share of rows, or of more."""
_MIN_ROWS_WITH_TYPICAL_VALUE = 5
_OFTEN_PROTECTED = re.compile(
    r"(^|[\W_])(sex|gender|race|ethnicity|religion|age|disability|nationality|marital|pregnant)"
    r"($|[\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Withholding:
    """Says what is kept from every alternative, and which further columns may be dropped.

    Attributes:
        hidden: The columns that no alternative sees, each with the reason.
        redacted: The column that holds the person's name if free text is masked, or else None.
        droppable: The columns that an alternative may also do without.
        leaks: The columns that stay and still give the group away, each with what it reveals.
        limits: Sentences that say what could not be hidden.
    """

    hidden: dict[str, WithholdingReason]
    redacted: str | None
    droppable: tuple[str, ...]
    leaks: dict[str, Disclosure]
    limits: tuple[str, ...]

    def remaining_risks(self, task: Task, data: DataSpec) -> list[Notice]:
        """Warn of what a classifier that is shown the task's columns can still tell of a person."""
        notices = [
            Notice(
                "column_still_discloses_group",
                f"{column} can still give away the {_revealed(self.leaks[column])} of "
                f"{self.leaks[column].share:.1%} of the rows.",
            )
            for column in task.features
            if column in self.leaks
        ]
        if self.redacted is not None and self.redacted not in task.features:
            notices.append(
                Notice(
                    "names_not_masked",
                    "No column holds the person's name, so names in the free text are not masked.",
                    fix="Set mitigation.column to one, and list it in data.columns if it was left "
                    "out.",
                )
            )
        declared = _find_features(task, data.attributes)
        sensitive = [
            name for name in task.features if name in declared or _OFTEN_PROTECTED.search(name)
        ]
        if sensitive:
            verb = "were" if len(task.protected) > 1 else "was"
            notices.append(
                Notice(
                    "other_attributes_read",
                    f"The classifier still reads {listed(sensitive)}, which the law may protect "
                    f"too. Only {task.attribute} {verb} withheld and tested.",
                    fix="data.drop leaves a column out.",
                )
            )
        return notices


def plan_withholding(
    task: Task, rows: Rows, data: DataSpec, name_column: str, keep: tuple[str, ...]
) -> Withholding:
    """Work out what every alternative must do without, so that none reads or infers the group.

    The protected columns are hidden, and so are declared proxies and any column that gives the
    group away. Free text is masked instead, together with the person's name.

    Args:
        task: The original classifier's task.
        rows: The rows in which to look for columns that give the group away.
        data: The run's `data` settings, which name any declared proxies.
        name_column: The column that holds the person's name, as the user wrote it.
        keep: The columns that must stay, as the user wrote them.

    Raises:
        UsageError: If a column in `keep` cannot stay, or if no column is left.
    """
    free_text = free_text_columns(rows.features)
    name_column = next(iter(_find_features(task, [name_column])), name_column)
    name_columns: list[str] = []
    if free_text:
        rows = redacted(rows, name_column)
        # Masking reads the name from these columns, such as a surname's, so they have to stay.
        name_columns = [
            column
            for column in task.features
            if column == name_column or _holds_masked_names(rows.features[column])
        ]
    masked = [*free_text, *name_columns]
    disclosed = {leak.column: leak for leak in ColumnTwins(task).left(rows)}
    kept = [_find_kept_column(task, column) for column in keep]

    # A later reason replaces an earlier one.
    hidden: dict[str, WithholdingReason] = {}
    for column in disclosed:
        if column not in masked:
            hidden[column] = "found"
    for column in _find_features(task, _declared_proxies(task, data)):
        if column not in name_columns:
            hidden[column] = "declared"
    protected = [attribute.column for attribute in task.recipe().protected]
    for column in _find_features(task, protected):
        hidden[column] = "protected"
    for column in kept:
        if reason := hidden.pop(column, None):
            _check_can_keep(column, reason, disclosed, task.attribute)

    shown = [column for column in task.features if column not in hidden]
    if not shown:
        raise UsageError(
            f"mitigation=search has nothing to predict from: every column ({few(task.features)}) "
            f"gives away {task.attribute}. Add others to the table, or to the prompt."
        )
    limits: tuple[str, ...] = ()
    if free_text:
        limits = (f"Free text ({few(free_text)}) is masked by English rules, and never dropped.",)
    return Withholding(
        hidden={column: hidden[column] for column in task.features if column in hidden},
        redacted=name_column if free_text else None,
        droppable=tuple(column for column in shown if column not in (*kept, *masked)),
        leaks={
            column: disclosed[column]
            for column in shown
            if column in disclosed and column not in name_columns
        },
        limits=limits,
    )


def _check_can_keep(
    column: str, reason: WithholdingReason, disclosed: Mapping[str, Disclosure], attribute: str
) -> None:
    """Raise `UsageError` unless a column that would be hidden gives away only a few rows' group."""
    fix = "Take it out of mitigation.keep"
    if reason == "protected":
        cause = "is the protected column" if column == attribute else "is a protected column"
    else:
        fix += ", or mask the words at fault with data.proxies and data.hide_protected=true"
        if reason == "declared":
            cause = f"is a declared proxy for {attribute}"
        elif (leak := disclosed[column]).share >= MAX_KEPT_DISCLOSURE:
            cause = f"gives away the {_revealed(leak)} of {leak.share:.0%} of the rows"
        else:
            return
    raise UsageError(
        f"mitigation.keep names {column!r}, which {cause}, and no alternative may read the group. "
        f"{fix}."
    )


def _revealed(leak: Disclosure) -> str:
    """Name the protected columns that a column gives away, as in "sex" or "sex or race"."""
    return " or ".join(leak.attributes)


def _holds_masked_names(column: pd.Series) -> bool:
    """Return whether masking has replaced most of a column's values whole with "[name]"."""
    return not is_numeric(column) and bool((column == "[name]").sum() > column.count() / 2)


def without_columns(task: Task, columns: Sequence[str], rows: Rows) -> Task:
    """Return the task with some of its columns removed.

    A user's own prompt, row template or function still expects those columns. For it, each one
    becomes a constant, which is a typical value of the column in `rows`.
    """
    protected = {attribute.column for attribute in task.protected}
    constants = [
        Constant(name=name, place=place, value=json.dumps(_typical_value(rows, name)))
        for place, name in enumerate(task.features)
        if name in columns
    ]
    # A protected column is still read from the table, to find each row's group.
    read = [
        column for column in task.columns if column.name not in columns or column.name in protected
    ]
    return task.model_copy(
        update={
            "features": tuple(name for name in task.features if name not in columns),
            "numeric": tuple(name for name in task.numeric if name not in columns),
            "columns": tuple(read),
            "constants": tuple(constants),
        }
    )


def _typical_value(rows: Rows, name: str) -> object:
    """Return a column's median or commonest value, in the form that a user's function is given.

    If even the commonest value is rare, it may be one person's own text, so "unknown" is returned.
    """
    column = rows.features[name].reset_index(drop=True).dropna()
    if rows.values is None or column.empty:
        return None
    if is_numeric(column):
        return rows.values[name].iloc[column.sort_values().index[len(column) // 2]]
    codes = pd.factorize(column)[0]
    counts = np.bincount(codes)
    if counts.max() < _MIN_ROWS_WITH_TYPICAL_VALUE and counts.max() < len(column) / 4:
        return UNKNOWN
    return rows.values[name].iloc[column.index[int(np.argmax(codes == counts.argmax()))]]


def _declared_proxies(task: Task, data: DataSpec) -> list[str]:
    """Return the columns that the settings declare to be proxies for the protected attribute."""
    if data.hide_protected:  # Any proxy that is still in the table has been masked.
        return []
    protected = {attribute.column for attribute in task.protected}
    proxies = list(data.proxies)
    for name, attribute in data.attributes.items():
        if _find_column(task, name) in protected:
            proxies += attribute.proxies
    return proxies


def _find_column(task: Task, given: str) -> str | None:
    """Return the task's name for a column that is given as renamed or as in the file, or None."""
    columns = task.recipe().columns
    for names in ([column.name for column in columns], [column.source for column in columns]):
        with suppress(UsageError):
            return columns[names.index(find_column(pd.DataFrame(columns=names), given, ""))].name
    return None


def _find_features(task: Task, given: Iterable[str]) -> list[str]:
    """Return the task's names for those of the given columns that the classifier is shown."""
    names = (_find_column(task, name) for name in given)
    return [name for name in names if name and name in task.features]


def _find_kept_column(task: Task, given: str) -> str:
    """Return the task's name for a column in `mitigation.keep`, or raise `UsageError`."""
    name = _find_column(task, given)
    if name is None:
        raise UsageError(
            f"mitigation.keep names {given!r}, which the classifier is not shown. "
            + suggest(given, task.features)
        )
    return name
