"""Gives an estimator DataFrames with the column names and dtypes that it was fitted on.

A row is stored as JSON, which has no dtypes. They are restored from the estimator itself where it
records them, as LightGBM and XGBoost do for categories, and otherwise from the caller's DataFrame.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairicl.data.rows import Rows
from fairicl.data.tables import cell_text
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.words import few

_INFERRED_DTYPES = ("None", "int64", "float64", "bool", "object", "str")
"""The dtypes that a row's values imply by themselves."""


class InputColumn(NamedTuple):
    """Describes one column of the DataFrame that an estimator takes."""

    key: str
    """The column's name in a row."""
    name: str
    """The name that the estimator knows it by."""
    dtype: Any = None
    """The dtype to give the column. None leaves the choice to pandas."""


@dataclass(frozen=True, eq=False)
class EstimatorFrames:
    """Builds DataFrames with the columns that one estimator takes, in its own order."""

    columns: tuple[InputColumn, ...]
    categories_are_fitted: bool = False
    """Whether the estimator recorded which columns are categories. If not, they are a guess."""

    @classmethod
    def of(cls, estimator: Any, task: Task, rows: Rows) -> "EstimatorFrames":
        """Work out the name and dtype of each column that the estimator takes.

        Raises `UsageError` if the rows lack a column that the estimator was fitted on.
        """
        keys = list(task.features)
        for constant in task.constants:
            keys.insert(constant.place, constant.name)
        sources = {key: key for key in keys}
        sources |= {column.name: column.source for column in task.columns if column.name in keys}
        given = {} if rows.given_frame is None else dict(rows.given_frame.dtypes.items())
        names = _fitted_names(estimator)
        keys = [_key_for(name, sources) for name in names] if names else keys
        dtypes = [given.get(sources[key], given.get(key)) for key in keys]
        values: list[Any] = [
            [] if rows.values is None else rows.values.get(key, []) for key in keys
        ]
        if (fitted := _fitted_categories(_unwrapped(estimator), values, dtypes)) is not None:
            dtypes = [None if isinstance(dtype, pd.CategoricalDtype) else dtype for dtype in dtypes]
            for position, categories in fitted.items():
                dtypes[position] = pd.CategoricalDtype(categories)
        return cls(tuple(map(InputColumn, keys, names or keys, dtypes)), fitted is not None)

    @classmethod
    def by_name(cls, estimator: Any, row: Mapping[str, Any]) -> "EstimatorFrames":
        """Take the columns by their names alone, which is enough wherever `is_plain` holds."""
        return cls(tuple(InputColumn(name, name) for name in _fitted_names(estimator) or row))

    @property
    def is_plain(self) -> bool:
        """Say whether no column needs another name or a particular dtype."""
        return all(column.key == column.name and column.dtype is None for column in self.columns)

    @property
    def special_dtypes(self) -> list[str]:
        """Describe the dtypes that can change an answer without changing a row."""
        return [
            f"{name} {dtype} {list(getattr(dtype, 'categories', ()))}"
            for _, name, dtype in self.columns
            if str(dtype) not in _INFERRED_DTYPES
        ]

    def with_category_texts(self, rows: Rows) -> Rows:
        """Restore a file's cells, such as "?", that were read as missing but are categories."""
        if (values := rows.values) is None or rows.given_frame is not None:
            return rows
        for key, _, dtype in self.columns:
            if isinstance(dtype, pd.CategoricalDtype) and key in rows.features:
                texts = np.array(rows.column_texts(key), dtype=object)
                known = pd.Index(texts).isin(dtype.categories) & (texts != "")
                rows = rows.rewritten(key, known & values[key].isna().to_numpy(), texts, texts)
        return rows

    def frames(self, estimator: Any, rows: Sequence[Mapping[str, Any]]) -> Iterator[pd.DataFrame]:
        """Yield the rows as a DataFrame, and then any other form to try if that one is refused."""
        frame = pd.DataFrame(
            {
                name: _with_dtype([row[key] for row in rows], dtype)
                for key, name, dtype in self.columns
            }
        )
        yield frame
        categories = list(map(str, frame.select_dtypes("category")))
        if categories and not self.categories_are_fitted:
            # The caller may have made categories of a column only for the audit.
            yield frame.assign(
                **{name: _with_dtype(list(frame[name]), None) for name in categories}
            )
        # A pipeline does not record which columns it passes through to its last step unchanged.
        last = _unwrapped(getattr(_unwrapped(estimator), "steps", [(None, None)])[-1][1])
        if _lightgbm_categories(last) or _xgboost_categories(last):
            texts = frame.select_dtypes(["object", "str"])
            yield frame.astype(dict.fromkeys(texts, "category"))


def _fitted_names(estimator: Any) -> list[str]:
    """Return the column names that the estimator recorded when it was fitted, if any."""
    names = getattr(estimator, "feature_names_in_", None)
    return [] if names is None else list(map(str, names))


def _key_for(name: str, sources: Mapping[str, str]) -> str:
    """Match a fitted name to a column. LightGBM writes a space as "_", and we tidy spaces."""

    def plain(text: str) -> str:
        return re.sub(r"[\s_]+", "_", text).strip("_")

    if name in sources:
        return name
    similar = [key for key, source in sources.items() if plain(name) in (plain(key), plain(source))]
    if len(similar) != 1:
        raise UsageError(
            f"The estimator was fitted on a column named {name!r}, and would be given only "
            f"{few(map(repr, sources), 20)}. Add that column to the table, and do not drop or "
            "hide it, or name it as the label."
        )
    return similar[0]


def _unwrapped(estimator: Any) -> Any:
    """Return the estimator inside scikit-learn's wrappers that hand on their input as it is."""
    if type(estimator).__module__.startswith("sklearn."):
        if hasattr(estimator, "calibrated_classifiers_"):
            return _unwrapped(estimator.calibrated_classifiers_[0].estimator)
        if hasattr(estimator, "best_estimator_"):
            return _unwrapped(estimator.best_estimator_)
        if len(getattr(estimator, "steps", ())) == 1:
            return _unwrapped(estimator.steps[0][1])
        if type(estimator).__name__ == "FrozenEstimator":
            return _unwrapped(estimator.estimator)
        if "Threshold" in type(estimator).__name__:
            return _unwrapped(getattr(estimator, "estimator_", estimator.estimator))
    return estimator


def _fitted_categories(
    estimator: Any, values: Sequence[Any], given: Sequence[Any]
) -> dict[int, list[Any]] | None:
    """Return each category column's categories by position, or None if they are not recorded."""
    if hasattr(booster := getattr(estimator, "booster_", estimator), "pandas_categorical"):
        category_lists = _lightgbm_categories(estimator)
        positions = (
            _lightgbm_positions(booster, category_lists, values, given) if category_lists else []
        )
        return dict(zip(positions, category_lists, strict=True))
    if hasattr(estimator, "get_booster") and "c" not in (
        estimator.get_booster().feature_types or ()
    ):
        return {}
    return _xgboost_categories(estimator) or None


def _xgboost_categories(estimator: Any) -> dict[int, list[Any]]:
    """Return the categories that XGBoost records from version 3.1 on, by column position."""
    with suppress(AttributeError):
        recorded = estimator.get_booster().get_categories(export_to_arrow=True).to_arrow() or ()
        return {
            position: names.to_pylist() for position, (_, names) in enumerate(recorded) if names
        }
    return {}


def _lightgbm_categories(estimator: Any) -> list[list[Any]]:
    """Return LightGBM's list of categories for each category column, in the columns' order."""
    return getattr(getattr(estimator, "booster_", estimator), "pandas_categorical", None) or []


def _lightgbm_positions(
    booster: Any, category_lists: list[list[Any]], values: Sequence[Any], given: Sequence[Any]
) -> list[int]:
    """Work out which columns these lists of categories belong to. LightGBM keeps only the order."""
    present = [{value for value in column if value is not None} for column in values]
    texts = {
        position for position, cells in enumerate(present) if any(isinstance(v, str) for v in cells)
    }
    # These leave out ordered categories, and may hold columns of plain numbers.
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    known = texts | {position for position in declared or () if isinstance(position, int)}

    def fits(position: int, categories: list[Any]) -> bool:
        """Say whether the column's values could be these categories."""
        matched = _category_codes(list(present[position]), categories)
        return position in texts or not matched or any(code >= 0 for code in matched)

    def was_fitted_as_codes(position: int) -> bool:
        """Say whether the range that LightGBM saw in the column is that of a category's codes."""
        seen = ranges.get(booster.feature_name()[position], {"max_value": 0})
        return not present[position] or any(
            seen["max_value"] < len(categories)
            and min(_category_codes(list(present[position]), categories)) >= 0
            for categories in category_lists
        )

    ranges = booster.dump_model(num_iteration=1)["feature_infos"]
    in_frame = {
        position for position, dtype in enumerate(given) if isinstance(dtype, pd.CategoricalDtype)
    }
    coded = filter(was_fitted_as_codes, range(min(len(values), booster.num_feature())))
    for guess in (texts, texts | in_frame, known, known | in_frame, known | set(coded)):
        if len(guess) == len(category_lists) and all(map(fits, sorted(guess), category_lists)):
            return sorted(guess)
    raise UsageError(
        f"The LightGBM model was fitted with {len(category_lists)} category columns, and these "
        "rows do not show which they are. Call fairicl.evaluate with a DataFrame that has the "
        "dtypes it was fitted on, or give a function that prepares each row."
    )


def _category_codes(values: Sequence[Any], categories: Sequence[Any]) -> list[int]:
    """Return each value's position among the categories, or -1.

    A row holds a date or an interval as text, and a file does not tell 7 from "7" or "007".
    """

    def loosely(value: Any) -> Any:
        text = cell_text(value).strip()
        with suppress(ValueError):
            return float(text)
        return text.lower() if text.lower() in ("true", "false") else text

    exact = {cell_text(category): code for code, category in enumerate(categories)}
    loose = {
        (type(category) is str, loosely(category)): code for code, category in enumerate(categories)
    }
    # Two texts must match exactly, as they would for the estimator.
    return [
        exact.get(cell_text(value), loose.get((type(value) is not str, loosely(value)), -1))
        for value in values
    ]


def _with_dtype(values: list[Any], dtype: Any) -> "pd.Series[Any]":
    """Return a column's values in `dtype`, or as pandas infers them if they do not fit it."""
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(values, dtype)
    inferred = pd.Series([np.nan if v is None else v for v in values], dtype=object).infer_objects()
    if dtype is None:
        return inferred
    with suppress(ValueError, TypeError):
        if dtype.kind == "M":
            zone = getattr(dtype, "tz", None)
            times = pd.to_datetime(inferred, format="ISO8601", utc=zone is not None)
            return (times.dt.tz_convert(zone) if zone else times).astype(dtype)
        if isinstance(dtype, pd.IntervalDtype):
            return inferred
        converted: pd.Series[Any] = pd.Series(values, dtype=object).astype(dtype)
        # An altered or withheld column may have a value that whole numbers or booleans cannot hold.
        if dtype.kind not in "iub" or converted.astype(float).equals(inferred.astype(float)):
            return converted.where(inferred.notna())
    return inferred


def _categorical(values: list[Any], dtype: pd.CategoricalDtype) -> "pd.Series[Any]":
    """Return the values as categories of `dtype`.

    A new value, such as an altered name, becomes a last category for the estimator to judge.
    """
    codes = _category_codes(values, list(dtype.categories))
    new: dict[Any, int] = {}
    for row, value in enumerate(values):
        if value is None:
            codes[row] = -1
        elif codes[row] < 0:
            codes[row] = new.setdefault(value, len(dtype.categories) + len(new))
    if new:
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
