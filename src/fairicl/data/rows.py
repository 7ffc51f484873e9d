"""Rows of a table, ready for prompts, retrieval and metrics."""

import json
from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.task import Task

UNKNOWN = "unknown"
LONG_TEXT = 1_000
"""In a verbatim task a longer cell is not tidied, so that it is held in memory once."""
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
    truth: NDArray[np.object_] | None = None
    """Each row's word among `Task.labels`, where the task has those; None where it has no label."""
    labelled: NDArray[np.bool_] | None = None
    """Set only for a partly labelled table, where `label` is False for the others."""
    cells: pd.DataFrame | None = None
    """For a verbatim task: `features` as the file has them, each a `str`."""
    values: pd.DataFrame | None = None
    """For a verbatim task: `features` as a user's function takes them."""
    fold: NDArray[np.intp] | None = None
    """For test rows under `split.folds`, and their variants: which fit decides each, from 1."""
    slot_name: NDArray[np.object_] | None = None
    """For test rows under a swap: the name that filled each row's `{name}`, or None."""
    given_frame: pd.DataFrame | None = None
    """For a verbatim task: the whole DataFrame that a Python caller gave, kept for its dtypes."""

    def __len__(self) -> int:
        return len(self.features)

    def __add__(self, other: "Rows") -> "Rows":
        """These rows, then others of the same table."""

        def joined(first: Any, second: Any) -> Any:
            if first is None or second is None:
                return None
            if isinstance(first, pd.DataFrame):
                return pd.concat([first, second])
            return np.concatenate([first, second])

        parts = {name: joined(part, getattr(other, name)) for name, part in self._parts().items()}
        if self.labelled is not None or other.labelled is not None:
            parts["labelled"] = joined(self.has_label, other.has_label)
        return replace(self, **parts)

    @property
    def ids(self) -> NDArray[np.int64]:
        return self.features.index.to_numpy(dtype=np.int64)

    @property
    def has_label(self) -> NDArray[np.bool_]:
        if self.labelled is not None:
            return self.labelled
        return np.full(len(self), len(self.label) > 0)

    def at(self, positions: Sequence[int] | NDArray[np.integer]) -> "Rows":
        index = np.asarray(positions, dtype=np.intp)

        def taken(part: Any) -> Any:
            return part if part is None or not len(part) else part.take(index)

        return replace(self, **{name: taken(part) for name, part in self._parts().items()})

    def with_ids(self, ids: Sequence[int] | NDArray[np.integer]) -> "Rows":
        positions = self.features.index.get_indexer(pd.Index(ids, dtype=np.int64))
        if (positions < 0).any():
            raise KeyError(np.asarray(ids)[positions < 0][:5].tolist())
        return self.at(positions)

    def without(self, names: Sequence[str]) -> "Rows":
        """The same rows, less some columns."""
        frames = {
            key: part for key, part in self._parts().items() if isinstance(part, pd.DataFrame)
        }
        kept: dict[str, Any] = {key: part.drop(columns=list(names)) for key, part in frames.items()}
        return replace(self, **kept)

    def texts(self) -> list[tuple[str, ...]]:
        """Each row's values as a person would read them or, if verbatim, as the file has them."""
        return list(zip(*map(self.column_texts, self.features), strict=True))

    def column_texts(self, name: Hashable) -> list[str]:
        """One column of `texts`."""
        return [
            show(v) for v in (self.features if self.cells is None else self.cells)[name].tolist()
        ]

    def records(self) -> list[dict[str, Any]]:
        """Each row for a user's function, which may change it. A missing value is None."""
        frame = self.features if self.values is None else self.values
        columns = [map(_own_copy, column.tolist()) for _, column in frame.items()]
        names = list(map(str, frame))
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def with_cells(self, changes: Mapping[str, Sequence[str]]) -> "Rows":
        """New texts for text columns, one for each row. A cell given its own text is untouched."""
        rows = self
        for name, given in changes.items():
            if self.features[name].dtype.kind == "f":
                raise ValueError(f"{name!r} holds numbers, so it cannot be given text.")
            texts = np.array(given, dtype=object)
            pairs = zip(self.column_texts(name), texts, strict=True)
            changed = np.array([old != new for old, new in pairs], dtype=bool)
            if not changed.any():
                continue
            tidy = np.empty(len(self), dtype=object)
            tidy[~changed] = self.features[name][~changed].tolist()
            tidy[changed] = [_tidied(text) for text in texts[changed]]
            features = rows.features.copy(deep=False)
            features[name] = categories_of(tidy.tolist())
            values = np.where(texts == "", np.array(None), texts)
            rows = replace(rows, features=features).rewritten(name, changed, texts, values)
        return rows

    def rewritten(
        self,
        name: str,
        where: NDArray[np.bool_],
        cells: NDArray[np.object_],
        values: NDArray[np.object_],
    ) -> "Rows":
        """With some of a column's verbatim cells replaced, to follow a change in `features`."""
        if self.cells is None or self.values is None:
            return self

        def put(frame: pd.DataFrame, new: NDArray[np.object_]) -> pd.DataFrame:
            frame = frame.copy(deep=False)
            frame[name] = objects(np.where(where, new, frame[name].to_numpy()), frame.index)
            return frame

        return replace(self, cells=put(self.cells, cells), values=put(self.values, values))

    def to_frame(self) -> pd.DataFrame:
        """For Parquet. Who a row is about is not kept."""
        # Columns go by position, so that no name of the user's can clash with ours.
        table = self.features.set_axis([f"f{at}" for at in range(self.features.shape[1])], axis=1)
        for name in table.select_dtypes("category"):
            table[name] = table[name].cat.remove_unused_categories()
        more: dict[str, Any] = {"id": self.ids, "group": self.group}
        for name in ("label", "weight", "truth", "labelled"):
            if (part := getattr(self, name)) is not None and len(part) == len(self):
                more[name] = part
        if self.cells is not None and self.values is not None:
            for at, column in enumerate(self.features):
                more[f"c{at}"] = cells = self.column_texts(column)
                pairs = zip(cells, self.values[column].tolist(), strict=True)
                # As JSON, since a column may mix types; nothing where it is the cell's own text.
                more[f"v{at}"] = [
                    "" if value == cell else json.dumps(value) for cell, value in pairs
                ]
        return pd.concat([table.reset_index(drop=True), pd.DataFrame(more)], axis=1)

    @classmethod
    def from_frame(cls, table: pd.DataFrame, task: Task) -> "Rows":
        """The rows that `to_frame` gave."""
        index, places = pd.Index(table["id"].to_numpy(dtype=np.int64)), range(len(task.features))
        features = table[[f"f{at}" for at in places]].set_axis(list(task.features), axis=1)
        rows = cls(features.set_axis(index), table["group"].to_numpy(object), np.empty(0, bool))
        kinds = {"label": bool, "weight": np.float64, "labelled": bool}
        parts: dict[str, Any] = {n: table[n].to_numpy(k) for n, k in kinds.items() if n in table}
        if "truth" in table:
            parts["truth"] = np.where(table["truth"].isna(), np.array(None), table["truth"])
        if "c0" in table:
            cells, values = {}, {}
            for at, name in enumerate(task.features):
                cells[name] = objects(table[f"c{at}"].tolist(), index)
                pairs = zip(cells[name], table[f"v{at}"].tolist(), strict=True)
                values[name] = objects([json.loads(v) if v else cell for cell, v in pairs], index)
            parts |= {"cells": pd.DataFrame(cells), "values": pd.DataFrame(values)}
        return replace(rows, **parts)

    def _parts(self) -> dict[str, Any]:
        """The fields that hold a value for each row."""
        names = [field.name for field in fields(self) if field.name != "given_frame"]
        return {name: getattr(self, name) for name in names}


def objects(values: Sequence[Any] | NDArray[np.object_], index: pd.Index) -> pd.Series:
    """A column that holds Python's own objects, so that copies of a row share its long texts."""
    return pd.Series(np.fromiter(values, dtype=object, count=len(values)), index, dtype=object)


def categories_of(texts: Sequence[Any]) -> pd.Categorical:
    """A text column that shares these very strings. Anything but a string is missing."""
    places: dict[str, int] = {}
    codes = [places.setdefault(t, len(places)) if isinstance(t, str) else -1 for t in texts]
    return pd.Categorical.from_codes(codes, pd.Index(list(places), dtype=object))


def _tidied(text: str) -> str | None:
    return text if len(text) > LONG_TEXT else " ".join(text.split()) or None


def _own_copy(value: Any) -> Any:
    if isinstance(value, list | dict):
        return deepcopy(value)
    return None if value != value else value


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
