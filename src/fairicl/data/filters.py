"""Drops the rows that `data.where` and `data.drop_incomplete` exclude."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, holds, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.spec import Condition, DataSpec
from fairicl.data.tables.guesses import Guesses
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few


def drop_rows(
    table: RecodedTable,
    spec: DataSpec,
    label: str,
    notes: list[Notice],
    guesses: Guesses,
    document_text: str | None = None,
) -> None:
    """Remove the excluded rows from `table`, and add to `notes` how many each filter removed.

    Rows that lack a required true label are counted here, but they stay in the table. The caller
    removes them after making the groups, so that a group with no labels at all is still noticed.

    Args:
        table: The table to filter, in place.
        spec: The settings that hold the filters.
        label: The column of true labels, or "" if there is none.
        notes: The notes on the table so far.
        guesses: What the reader guessed. A guessed decimal mark must not decide which rows stay.
        document_text: The column of the documents' texts, if the rows are documents. One that could
            not be read also stays, so that the caller can count it by group.

    Raises:
        UsageError: If no row is left.
    """
    frame = table.frame
    filters = []
    for given_name, condition in spec.where.items():
        name = table.column(given_name, "data.where")
        meets = partial(_meets_condition, table, name, condition)
        guesses.check_numbers(frame[name], meets, "changes which rows data.where keeps")
        filters.append((meets(frame[name]), f"by the condition on {name}"))
    if spec.drop_incomplete:
        filled = frame.drop(columns=document_text or []).notna()
        # A column that is wholly empty would otherwise drop every row.
        complete = filled.loc[:, filled.any()].all(axis=1)
        filters.append((complete.to_numpy(), "with a missing value"))

    keep = np.ones(len(frame), dtype=bool)
    for passes, description in filters:
        if dropped := int((keep & ~passes).sum()):
            notes.append(Notice("rows_filtered", f"Dropped {counted(dropped)} {description}."))
        keep &= passes

    testable = keep if spec.verbatim else frame[label].notna().to_numpy()
    if dropped := int((keep & ~testable).sum()):
        fact = f"Dropped {counted(dropped)} with no value for {label}."
        notes.append(Notice("unlabelled_rows_dropped", fact))
    if not (keep & testable).any():
        raise UsageError(f"No row is left. {' '.join(map(str, notes))}")
    if not keep.all():
        table.frame = frame[keep]


def _meets_condition(
    table: RecodedTable, name: str, condition: Condition, cells: pd.Series | NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return a mask of the `cells` of column `name` that are present and meet the condition."""
    column = pd.Series(cells)
    has_range = condition.min is not None or condition.max is not None
    if has_range and not is_numeric(column):
        raise UsageError(
            f"data.where gives a range for {name!r}, which holds {few(distinct(column)[1])}. "
            "Use `only` or `without` for text."
        )
    met = column.notna().to_numpy()
    if condition.min is not None:
        met = met & (column.to_numpy() >= condition.min)
    if condition.max is not None:
        met = met & (column.to_numpy() <= condition.max)
    if condition.only:
        met = met & holds(column, [table.word(name, value) for value in condition.only])
    if condition.without:
        met = met & ~holds(column, [table.word(name, value) for value in condition.without])
    return met
