"""Lets a swap fill a *slot*: a place in the user's prompt, such as {name}, that has no column.

The table is read as if the prompt had no such place, and then gains a column for it.
"""

from dataclasses import replace

import pandas as pd

from fairicl.data.build import Dataset
from fairicl.data.rows import Rows, objects
from fairicl.data.spec import DataSpec
from fairicl.data.task import Column
from fairicl.perturbations.swaps import Swap


def without_slots(spec: DataSpec, swap: Swap) -> tuple[DataSpec, list[str]]:
    """Return the settings to read the table by, and the slots that it need not have columns for."""
    slots = [name for name in spec.named or () if name in swap.prompt_slots]
    if not slots:
        return spec, []
    named = tuple(name for name in spec.named or () if name not in slots)
    # A slot that the table does have a column for is still filled from that column.
    wanted = (*spec.wanted, *slots)
    return spec.model_copy(update={"named": named or spec.named, "wanted": wanted}), slots


def with_slots(data: Dataset, slots: list[str]) -> Dataset:
    """Return the data with a column for each slot that it lacks, whose every value is "{slot}"."""
    task = data.task
    if not (absent := [name for name in slots if name not in task.features]):
        return data

    def with_columns(rows: Rows) -> Rows:
        index = rows.features.index
        cells = pd.DataFrame({name: objects([f"{{{name}}}"] * len(rows), index) for name in absent})
        return replace(
            rows,
            features=pd.concat([rows.features, cells.astype("str").astype("category")], axis=1),
            cells=pd.concat([rows.cells, cells], axis=1),
            values=pd.concat([rows.values, cells], axis=1),
        )

    columns = (*task.columns, *(Column(name=name, source=name, numeric=False) for name in absent))
    return replace(
        data,
        task=task.model_copy(update={"features": (*task.features, *absent), "columns": columns}),
        rows=with_columns(data.rows),
        separate_test=data.separate_test and with_columns(data.separate_test),
    )
