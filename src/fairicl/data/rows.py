"""Rows of a table, ready for prompts, retrieval and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

UNKNOWN = "unknown"
TRUTHS = {True: ("true", "yes", "y", "t", "1", "on"), False: ("false", "no", "n", "f", "0", "off")}
"""The ways in which a table spells yes and no."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Compared and hashed by identity, so that work on the same rows can be cached."""

    features: pd.DataFrame
    """`Task.features`, indexed by row id: float64 where numeric, else categories of text."""
    group: NDArray[np.object_]
    label: NDArray[np.bool_]
    """True where positive. Empty for rows whose labels are not known."""
    weight: NDArray[np.float64] | None = None
    """Sampling weights, from `data.weight`."""
    person: NDArray[np.object_] | None = None
    """Who each row is about, from `data.id`."""

    def __len__(self) -> int:
        return len(self.features)

    def __add__(self, other: "Rows") -> "Rows":
        """These rows, then others of the same table."""

        def joined(first: NDArray[Any] | None, second: NDArray[Any] | None) -> Any:
            return None if first is None or second is None else np.concatenate([first, second])

        return Rows(
            pd.concat([self.features, other.features]),
            joined(self.group, other.group),
            joined(self.label, other.label),
            joined(self.weight, other.weight),
            joined(self.person, other.person),
        )

    @property
    def ids(self) -> NDArray[np.int64]:
        return self.features.index.to_numpy(dtype=np.int64)

    def at(self, positions: Sequence[int] | NDArray[np.integer]) -> "Rows":
        index = np.asarray(positions, dtype=np.intp)
        label = self.label[index] if len(self.label) else self.label
        weight = None if self.weight is None else self.weight[index]
        person = None if self.person is None else self.person[index]
        return Rows(self.features.iloc[index], self.group[index], label, weight, person)

    def with_ids(self, ids: Sequence[int] | NDArray[np.integer]) -> "Rows":
        positions = self.features.index.get_indexer(pd.Index(ids, dtype=np.int64))
        if (positions < 0).any():
            raise KeyError(np.asarray(ids)[positions < 0][:5].tolist())
        return self.at(positions)

    def texts(self) -> list[tuple[str, ...]]:
        """Each row's values as a person would read them."""
        columns = [[show(v) for v in column.tolist()] for _, column in self.features.items()]
        return list(zip(*columns, strict=True))


def show(value: object) -> str:
    """A cell as text: 3 and not 3.0, "unknown" and not nan."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if value != value:
            return UNKNOWN
        if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        return np.format_float_positional(value, precision=15, fractional=False, trim="-")
    return UNKNOWN if value is None or value is pd.NA else str(value)


def describe(names: Sequence[str], values: Sequence[str]) -> str:
    """A row as named values: the text that is embedded, and that the paper's layout shows."""
    return ", ".join([f"{name}: {value}" for name, value in zip(names, values, strict=True)])
