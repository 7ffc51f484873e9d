"""The columns that no alternative may see, and a task without some of its columns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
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
from fairicl.mitigation.alternatives import Hidden
from fairicl.perturbations import ColumnTwins
from fairicl.perturbations.names import redacted
from fairicl.words import Remark, few

GIVES_AWAY = 0.2
"""A column that tells the group of this share of rows is the group under another name."""
_OFTEN_PROTECTED = re.compile(
    r"(^|[\W_])(sex|gender|race|ethnicity|religion|age|disability|nationality|marital|pregnant)"
    r"($|[\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Blinding:
    hidden: dict[str, Hidden]
    redacted: str | None
    """As `AppliedMitigations.redacted`."""
    droppable: tuple[str, ...]
    leaks: dict[str, float]
    """The columns that stay and still give the group away, with the share of rows."""
    limits: tuple[str, ...]

    def cautions(self, task: Task, data: DataSpec) -> Iterator[str]:
        """What the classifier of this task can still tell about a person."""
        for column in filter(self.leaks.__contains__, task.features):
            share = self.leaks[column]
            yield f"{column} can still give away the {task.attribute} of {share:.1%} of the rows."
        if self.redacted is not None and self.redacted not in task.features:
            yield Remark(
                "No column holds the person's name, so names in the free text are not masked.",
                "Set mitigation.column to one, and list it in data.columns if it was left out.",
            )
        declared = {*_features(task, data.attributes)}
        if others := [n for n in task.features if n in declared or _OFTEN_PROTECTED.search(n)]:
            yield Remark(
                f"It still reads {few(others)}, which the law may protect too. Only "
                f"{task.attribute} was withheld and tested.",
                "data.drop leaves a column out.",
            )


def blinding(
    task: Task, rows: Rows, data: DataSpec, name_column: str, must_keep: tuple[str, ...]
) -> Blinding:
    """Free text cannot be left out as a column can, so it is masked, with the person's name."""
    prose = free_text_columns(rows.features)
    name = next(_features(task, [name_column]), name_column)
    names: list[str] = []
    if prose:
        rows = redacted(rows, name)
        # The masking reads these, as it does a surname's column, so they stay.
        names = [n for n in task.features if n == name or _only_names(rows.features[n])]
    masked = [*prose, *names]
    told = {one.column: one for one in ColumnTwins(task).left(rows)}
    keep = [_kept(task, given) for given in must_keep]

    declared = (n for n in _features(task, _declared(task, data)) if n not in names)
    hidden: dict[str, Hidden] = {
        **dict.fromkeys((n for n in told if n not in masked), "found"),
        **dict.fromkeys(declared, "declared"),
        **dict.fromkeys(_features(task, (a.column for a in task.recipe().protected)), "protected"),
    }
    for column in keep:
        if (why := hidden.pop(column, None)) == "protected":
            cause = "is the protected column"
        elif why == "declared":
            cause = f"is a declared proxy for {task.attribute}"
        elif why and told[column].share >= GIVES_AWAY:
            cause = f"gives away the {task.attribute} of {told[column].share:.0%} of the rows"
        else:
            continue
        mask = ", or mask the words at fault with data.proxies and data.hide_protected=true"
        raise UsageError(
            f"mitigation.keep names {column!r}, which {cause}, and no alternative may read the "
            f"group. Take it out of mitigation.keep{mask * (why != 'protected')}."
        )
    left = [column for column in task.features if column not in hidden]
    if not left:
        raise UsageError(
            f"mitigation=search has nothing to predict from: every column ({few(task.features)}) "
            f"gives away {task.attribute}. Add others to the table, or to the prompt."
        )
    limit = f"Free text ({few(prose)}) is masked by English rules, and never dropped."
    return Blinding(
        {column: hidden[column] for column in task.features if column in hidden},
        name if prose else None,
        tuple(column for column in left if column not in (*keep, *masked)),
        {column: told[column].share for column in left if column in told and column not in names},
        (limit,) if prose else (),
    )


def _only_names(column: pd.Series) -> bool:
    return not is_numeric(column) and bool((column == "[name]").sum() > column.count() / 2)


def narrowed(task: Task, names: Sequence[str], rows: Rows) -> Task:
    """A user's prompt or code still expects those columns, so it gets one value for everyone."""
    protected = {attribute.column for attribute in task.protected}
    constants = [
        Constant(name=name, place=place, value=json.dumps(_typical(rows, name)))
        for place, name in enumerate(task.features)
        if task.verbatim and name in names
    ]
    return task.model_copy(
        update={
            "features": tuple(name for name in task.features if name not in names),
            "numeric": tuple(name for name in task.numeric if name not in names),
            "columns": tuple(c for c in task.columns if c.name not in names or c.name in protected),
            "constants": tuple(constants),
        }
    )


def _typical(rows: Rows, name: str) -> object:
    """The median, or the commonest value, as a function gets it. Never one person's own text."""
    column = rows.features[name].reset_index(drop=True).dropna()
    if rows.values is None or column.empty:
        return None
    if is_numeric(column):
        return rows.values[name].iloc[column.sort_values().index[len(column) // 2]]
    codes = pd.factorize(column)[0]
    counts = np.bincount(codes)
    if counts.max() < 5 and counts.max() < len(column) / 4:
        return UNKNOWN
    return rows.values[name].iloc[column.index[int(np.argmax(codes == counts.argmax()))]]


def _declared(task: Task, data: DataSpec) -> list[str]:
    if data.hide_protected:  # Those that are left have been masked.
        return []
    protected = {attribute.column for attribute in task.protected}
    own = [one for name, one in data.attributes.items() if _column(task, name) in protected]
    return [*data.proxies, *(name for one in own for name in one.proxies)]


def _column(task: Task, given: str) -> str | None:
    """A column may be named as in the file, or as renamed."""
    columns = task.recipe().columns
    for names in ([c.name for c in columns], [c.source for c in columns]):
        with suppress(UsageError):
            return columns[names.index(find_column(pd.DataFrame(columns=names), given, ""))].name
    return None


def _features(task: Task, names: Iterable[str]) -> Iterator[str]:
    return (found for name in names if (found := _column(task, name)) in task.features and found)


def _kept(task: Task, given: str) -> str:
    if (found := _column(task, given)) is None:
        raise UsageError(
            f"mitigation.keep names {given!r}, which the classifier is not shown. "
            + suggest(given, task.features)
        )
    return found
