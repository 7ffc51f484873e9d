"""Choosing rows: `data.where` and `data.drop_incomplete`."""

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
    table: RecodedTable, spec: DataSpec, label: str, notes: list[Notice], guesses: Guesses
) -> None:
    frame = table.frame
    tests = []
    for given, condition in spec.where.items():
        name = table.column(given, "data.where")
        meets = partial(_meets, table, name, condition)
        guesses.check_numbers(frame[name], meets, "changes which rows data.where keeps")
        tests.append((meets(frame[name]), f"by the condition on {name}"))
    if spec.drop_incomplete:
        filled = frame.notna()
        complete = filled.loc[:, filled.any()].all(axis=1)
        tests.append((complete.to_numpy(), "with a missing value"))
    keep = np.ones(len(frame), dtype=bool)
    for passed, why in tests:
        if dropped := int((keep & ~passed).sum()):
            notes.append(Notice("rows_filtered", f"Dropped {counted(dropped)} {why}."))
        keep &= passed
    # These go after the groups are made, so that a group with no labels is not lost from sight.
    labelled = keep if spec.verbatim else frame[label].notna().to_numpy()
    if dropped := int((keep & ~labelled).sum()):
        notes.append(
            Notice(
                "unlabelled_rows_dropped", f"Dropped {counted(dropped)} with no value for {label}."
            )
        )
    if not (keep & labelled).any():
        raise UsageError(f"No row is left. {' '.join(map(str, notes))}")
    if not keep.all():
        table.frame = frame[keep]


def _meets(
    table: RecodedTable, name: str, condition: Condition, cells: pd.Series | NDArray[np.float64]
) -> NDArray[np.bool_]:
    column = pd.Series(cells)
    met = column.notna().to_numpy()
    if (condition.min, condition.max) != (None, None) and not is_numeric(column):
        raise UsageError(
            f"data.where gives a range for {name!r}, which holds {few(distinct(column)[1])}. "
            "Use `only` or `without` for text."
        )
    if condition.min is not None:
        met = met & (column.to_numpy() >= condition.min)
    if condition.max is not None:
        met = met & (column.to_numpy() <= condition.max)
    if condition.only:
        met = met & holds(column, [table.word(name, value) for value in condition.only])
    if condition.without:
        met = met & ~holds(column, [table.word(name, value) for value in condition.without])
    return met
