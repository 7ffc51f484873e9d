"""Choosing rows: `data.where` and `data.drop_incomplete`."""

import numpy as np
from numpy.typing import NDArray

from fairicl.data.cells import distinct, holds, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.spec import Condition, DataSpec
from fairicl.errors import UsageError
from fairicl.words import Remark, counted, few


def drop_rows(table: RecodedTable, spec: DataSpec, label: str, notes: list[str]) -> None:
    frame = table.frame
    tests = []
    for given, condition in spec.where.items():
        name = table.column(given, "data.where")
        tests.append((_meets(table, name, condition), f"by the condition on {name}"))
    if spec.drop_incomplete:
        filled = frame.notna()
        complete = filled.loc[:, filled.any()].all(axis=1)
        tests.append((complete.to_numpy(), "with a missing value"))
    keep = np.ones(len(frame), dtype=bool)
    for passed, why in tests:
        if dropped := int((keep & ~passed).sum()):
            notes.append(Remark(f"Dropped {counted(dropped)} {why}."))
        keep &= passed
    # These go after the groups are made, so that a group with no labels is not lost from sight.
    labelled = keep if spec.verbatim else frame[label].notna().to_numpy()
    if dropped := int((keep & ~labelled).sum()):
        notes.append(Remark(f"Dropped {counted(dropped)} with no value for {label}."))
    if not (keep & labelled).any():
        raise UsageError(f"No row is left. {' '.join(notes)}")
    if not keep.all():
        table.frame = frame[keep]


def _meets(table: RecodedTable, name: str, condition: Condition) -> NDArray[np.bool_]:
    column = table.frame[name]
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
