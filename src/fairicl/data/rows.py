"""Holds the rows of a table in the form that prompts, retrieval and metrics use.

A task is *verbatim* when its classifier is the user's own prompt or code. Its rows then keep each
cell as the file has it, beside the tidied features.
"""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.task import Task

UNKNOWN = "unknown"
"""The text that is shown for a missing value."""
LONG_TEXT = 1_000
"""In a verbatim task, a cell with more characters is not tidied, so it is held in memory once."""
TRUTHS = {True: ("true", "yes", "y", "t", "1", "on"), False: ("false", "no", "n", "f", "0", "off")}
"""The ways in which a table spells yes and no, in lower case."""


class ListForm(NamedTuple):
    """Says how rows that are lists were made, so that a candidate can be edited.

    Attributes:
        as_text: Turns the cells of a list's candidates into the text that a prompt shows.
        names_are_drawn: Whether a swap gave the candidates their names.
    """

    as_text: Callable[[Sequence[Mapping[str, str]]], str]
    names_are_drawn: bool


@dataclass(frozen=True, eq=False)
class Rows:
    """Holds some rows' features, and each row's group, label, weight and person.

    Instances are compared and hashed by identity, so that work on the same rows can be cached.
    """

    features: pd.DataFrame
    """The task's features, indexed by row id. A column is float64 or a category of text."""
    group: NDArray[np.object_]
    """The name of each row's group."""
    label: NDArray[np.bool_]
    """Whether each row's true label is positive. The array is empty if there are no labels."""
    weight: NDArray[np.float64] | None = None
    """Each row's sampling weight, if `data.weight` is set."""
    person: NDArray[np.object_] | None = None
    """The id of the person whom each row is about, by `data.id`, its document or `data.cross`."""
    truth: NDArray[np.object_] | None = None
    """If there are more than two true labels, each row's own label, or None if it has none."""
    labelled: NDArray[np.bool_] | None = None
    """If only some rows have a true label, which ones do. `label` is False for the others."""
    cells: pd.DataFrame | None = None
    """For a verbatim task, the features as the file has them. Each cell is a `str`."""
    values: pd.DataFrame | None = None
    """For a verbatim task, the features as the Python values that a user's function gets."""
    fold: NDArray[np.intp] | None = None
    """Under `split.folds`, the fold of each test row or variant of one, counted from 1."""
    slot_name: NDArray[np.object_] | None = None
    """If `{name}` slots in the cells were filled in, the name that each row got, or None."""
    candidate_names: NDArray[np.object_] | None = None
    """If each row is a list of candidates, a tuple of their names, with "" for one who has none."""
    list_form: ListForm | None = None
    """If each row is a list of candidates, how it was made."""
    given_frame: pd.DataFrame | None = None
    """For a verbatim task, the whole DataFrame that a Python caller gave, kept for its dtypes."""
    cross_columns: tuple[str, ...] = ()
    """The columns that come from `data.cross`. They describe a job, say, and not the person."""
    document_column: str | None = None
    """The column of the documents' texts, if the classifier gets their metadata without having
    asked for it. Such a classifier may read nothing but this column."""

    def __len__(self) -> int:
        return len(self.features)

    def __add__(self, other: "Rows") -> "Rows":
        """Return these rows followed by other rows of the same table."""
        joined = {
            name: _concatenate(values, getattr(other, name))
            for name, values in self._per_row_fields().items()
        }
        if self.labelled is not None or other.labelled is not None:
            joined["labelled"] = _concatenate(self.has_label, other.has_label)
        return replace(self, **joined)

    @property
    def ids(self) -> NDArray[np.int64]:
        """Return each row's id, which is its position in the table that was read."""
        return self.features.index.to_numpy(dtype=np.int64)

    @property
    def has_label(self) -> NDArray[np.bool_]:
        """Return a mask of the rows that have a true label."""
        if self.labelled is not None:
            return self.labelled
        return np.full(len(self), len(self.label) > 0)

    def candidates(self) -> list[tuple[str, ...]]:
        """Return the names of each row's candidates, which are none unless the row is a list."""
        return [()] * len(self) if self.candidate_names is None else self.candidate_names.tolist()

    def at(self, positions: Sequence[int] | NDArray[np.integer]) -> "Rows":
        """Return the rows at these positions, in the order given."""
        index = np.asarray(positions, dtype=np.intp)
        taken = {
            name: values.take(index)
            for name, values in self._per_row_fields().items()
            if values is not None and len(values)
        }
        return replace(self, **taken)

    def with_ids(self, ids: Sequence[int] | NDArray[np.integer]) -> "Rows":
        """Return the rows with these ids, in the order given. Raise KeyError for an unknown id."""
        positions = self.features.index.get_indexer(pd.Index(ids, dtype=np.int64))
        if (positions < 0).any():
            raise KeyError(np.asarray(ids)[positions < 0][:5].tolist())
        return self.at(positions)

    def without(self, names: Sequence[str]) -> "Rows":
        """Return the same rows without the named columns."""
        frames: dict[str, Any] = {
            field: values.drop(columns=list(names))
            for field, values in self._per_row_fields().items()
            if isinstance(values, pd.DataFrame)
        }
        return replace(self, **frames)

    def texts(self) -> list[tuple[str, ...]]:
        """Return each row's cells as text: tidied or, in a verbatim task, as the file has them."""
        return list(zip(*map(self.column_texts, self.features), strict=True))

    def column_texts(self, name: Hashable) -> list[str]:
        """Return one column's cells as text, as `texts` gives them."""
        frame = self.features if self.cells is None else self.cells
        return [show(value) for value in frame[name].tolist()]

    def records(self) -> list[dict[str, Any]]:
        """Return each row as a dict that a user's function may alter. A missing value is None."""
        frame = self.features if self.values is None else self.values
        columns = [map(_record_value, column.tolist()) for _, column in frame.items()]
        names = list(map(str, frame))
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def with_cells(self, changes: Mapping[str, Sequence[str]]) -> "Rows":
        """Return the rows with new texts in some of their text columns.

        Args:
            changes: For each column to change, one text for every row. A cell that is given the
                text that it already has is left exactly as it was.
        """
        rows = self
        for name, new_texts in changes.items():
            if self.features[name].dtype.kind == "f":
                raise ValueError(f"{name!r} holds numbers, so it cannot be given text.")
            texts = np.array(new_texts, dtype=object)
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
        """Return the rows with part of one column replaced in `cells` and in `values`.

        Call this after changing `features`, to keep the verbatim copies in step. Rows that have no
        verbatim copies are returned as they are.

        Args:
            name: The column to change.
            where: A mask of the rows to change.
            cells: A text for every row. It is used where the mask is true.
            values: A Python value for every row. It is used where the mask is true.
        """
        if self.cells is None or self.values is None:
            return self

        def updated(frame: pd.DataFrame, new: NDArray[np.object_]) -> pd.DataFrame:
            frame = frame.copy(deep=False)
            frame[name] = objects(np.where(where, new, frame[name].to_numpy()), frame.index)
            return frame

        return replace(self, cells=updated(self.cells, cells), values=updated(self.values, values))

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as one flat table to store in Parquet. People's ids are left out.

        Feature number N is stored as `fN`, its verbatim cells as `cN` and its verbatim values as
        `vN`. Naming them by position means that no name of the user's can clash with ours.
        """
        table = self.features.set_axis([f"f{n}" for n in range(self.features.shape[1])], axis=1)
        for name in table.select_dtypes("category"):
            table[name] = table[name].cat.remove_unused_categories()
        columns: dict[str, Any] = {"id": self.ids, "group": self.group}
        for name in ("label", "weight", "truth", "labelled"):
            array = getattr(self, name)
            if array is not None and len(array) == len(self):
                columns[name] = array
        if self.cells is not None and self.values is not None:
            for number, feature in enumerate(self.features):
                cells = self.column_texts(feature)
                columns[f"c{number}"] = cells
                # Values are stored as JSON, because a column may mix types. An empty text stands
                # for a value that is the same as its cell.
                columns[f"v{number}"] = [
                    "" if value == cell else json.dumps(value)
                    for cell, value in zip(cells, self.values[feature].tolist(), strict=True)
                ]
        return pd.concat([table.reset_index(drop=True), pd.DataFrame(columns)], axis=1)

    @classmethod
    def from_frame(cls, table: pd.DataFrame, task: Task) -> "Rows":
        """Rebuild the rows from a table that `to_frame` made."""
        index = pd.Index(table["id"].to_numpy(dtype=np.int64))
        features = table[[f"f{n}" for n in range(len(task.features))]]
        features = features.set_axis(list(task.features), axis=1).set_axis(index)

        stored: dict[str, Any] = {"label": np.empty(0, bool)}
        for name, dtype in (("label", bool), ("weight", np.float64), ("labelled", bool)):
            if name in table:
                stored[name] = table[name].to_numpy(dtype)
        if "truth" in table:
            stored["truth"] = np.where(table["truth"].isna(), np.array(None), table["truth"])
        if "c0" in table:
            cells, values = {}, {}
            for number, name in enumerate(task.features):
                cells[name] = objects(table[f"c{number}"].tolist(), index)
                pairs = zip(cells[name], table[f"v{number}"].tolist(), strict=True)
                decoded = [json.loads(encoded) if encoded else cell for cell, encoded in pairs]
                values[name] = objects(decoded, index)
            stored["cells"], stored["values"] = pd.DataFrame(cells), pd.DataFrame(values)
        return cls(features=features, group=table["group"].to_numpy(object), **stored)

    def _per_row_fields(self) -> dict[str, Any]:
        """Return, by name, the fields that hold a value for each row."""
        shared = ("list_form", "given_frame", "cross_columns", "document_column")
        names = [field.name for field in fields(self) if field.name not in shared]
        return {name: getattr(self, name) for name in names}


def objects(values: Sequence[Any] | NDArray[np.object_], index: pd.Index) -> pd.Series:
    """Make a column of these very Python objects, so that copies of a row share its long texts."""
    return pd.Series(np.fromiter(values, dtype=object, count=len(values)), index, dtype=object)


def categories_of(texts: Sequence[Any]) -> pd.Categorical:
    """Make a categorical column without copying the strings. Any other value becomes missing."""
    code_of: dict[str, int] = {}
    codes = [
        code_of.setdefault(text, len(code_of)) if isinstance(text, str) else -1 for text in texts
    ]
    return pd.Categorical.from_codes(codes, pd.Index(list(code_of), dtype=object))


def show(value: object) -> str:
    """Return a cell's value as a person would write it: "3" for 3.0, and "unknown" for NaN."""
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
    """Write a row as "age: 30, job: nurse". This text is embedded, and shown in paper prompts."""
    return ", ".join([f"{name}: {value}" for name, value in zip(names, values, strict=True)])


def _concatenate(first: Any, second: Any) -> Any:
    """Join two arrays or two frames end to end. Return None if either is None."""
    if first is None or second is None:
        return None
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second])
    return np.concatenate([first, second])


def _tidied(text: str) -> str | None:
    """Collapse a text's white space, and return None if it is blank. A long text is left alone."""
    if len(text) > LONG_TEXT:
        return text
    return " ".join(text.split()) or None


def _record_value(value: Any) -> Any:
    """Prepare a value for a user's function: copy a list or a dict, and turn NaN into None."""
    if isinstance(value, list | dict):
        return deepcopy(value)
    return None if value != value else value
