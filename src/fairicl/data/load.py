"""Loading a data set: from its config, from a frame, or from arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairicl.data.arrays import as_frame, sensitive_frame
from fairicl.data.build import Dataset, build
from fairicl.data.cells import distinct
from fairicl.data.frames import ReadTable, add_test_file, read
from fairicl.data.spec import DataSpec
from fairicl.data.tables import tidy
from fairicl.errors import UsageError
from fairicl.progress import SILENT, Progress
from fairicl.words import few


def load(spec: DataSpec, progress: Progress = SILENT) -> Dataset:
    if spec.path is None and spec.source is None:
        _require_keys(spec, None)
    reading = read(spec, progress)
    _require_keys(spec, reading.frame)
    if spec.test_path is not None:
        add_test_file(reading, spec)
    # With its suffix, a user's adult.csv is not taken for the built-in data.
    name = Path(spec.path).name if spec.path and spec.name == "table" else spec.name
    return build(reading, spec, name)


def from_frame(frame: pd.DataFrame, spec: DataSpec) -> Dataset:
    """A data set from a table in memory. A row's id is its position."""
    reading = ReadTable.of(tidy(frame, spec, verbatim=spec.verbatim))
    # Copies of a column are read once.
    own = frame if frame.shape == reading.frame.shape else frame.loc[:, ~frame.columns.duplicated()]
    if spec.verbatim and own.shape == reading.frame.shape:
        reading.own = own.set_axis(reading.frame.columns, axis=1)
    _require_keys(spec, reading.frame)
    return build(reading, spec, spec.name)


def from_arrays(
    X: Any,
    y: Any,
    sensitive_features: Any,
    *,
    positive: Any = None,
    privileged: Any = None,
    **spec_keys: Any,
) -> Dataset:
    """A data set from scikit-learn's arguments.

    The model is shown the protected attribute only if it is also a column of `X`. With no
    `positive`, the greater of two labels is positive.
    """
    frame = as_frame(X, "X")
    target = as_frame(y, "y", len(frame))
    if target.shape[1] != 1:
        raise UsageError(f"y must be one column of labels, but it has {target.shape[1]}.")
    outside = []
    protected = []
    for name, column in sensitive_frame(frame, sensitive_features).items():
        same = [str(other) for other in frame if _equal(frame[other], column)]
        if not same:
            outside.append(_free_name(frame, str(name), "group"))
            frame[outside[-1]] = column
        protected.append(str(name) if name in same else (same or outside)[-1])
    label = _free_name(frame, str(target.columns[0]) if _is_named(y) else "label", "label")
    frame[label] = target.iloc[:, 0]

    if positive is None and spec_keys.get("label_cut") is None:
        values = distinct(frame[label])[1]
        if len(values) > 2:
            raise UsageError(f"y holds {few(values)}. Say which is positive with `positive=`.")
        positive = sorted(frame[label].dropna().unique().tolist())[-1:]
    keys = {"positive": _plain(positive), "privileged": _plain(privileged)}
    spec = DataSpec.model_validate({**spec_keys, **keys, "label": label, "protected": protected})
    return from_frame(frame, spec.model_copy(update={"drop": (*spec.drop, *outside)}))


def _is_named(values: Any) -> bool:
    return isinstance(values, pd.DataFrame) or isinstance(getattr(values, "name", None), str)


def _equal(first: pd.Series, second: pd.Series) -> bool:
    return all(
        first.iloc[:stop].astype(object).equals(second.iloc[:stop].astype(object))
        for stop in (50, None)  # Most columns differ at once.
    )


def _free_name(frame: pd.DataFrame, name: str, suffix: str) -> str:
    while name.casefold() in {str(taken).casefold() for taken in frame}:
        name = f"{name} {suffix}"
    return name


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _require_keys(spec: DataSpec, frame: pd.DataFrame | None) -> None:
    """Ask for every missing key at once. If only the positive value is missing, `build` asks."""
    absent = [
        override
        for override, given in [
            ("data.path=FILE", frame is not None),
            ("data.label=COLUMN", spec.label is not None or spec.verbatim),
            ("data.positive=VALUE", spec.positive or spec.label_cut is not None or spec.verbatim),
            ("data.protected=COLUMN", spec.protected or spec.optional_groups),
        ]
        if not given
    ]
    if absent and absent != ["data.positive=VALUE"]:
        if spec.path == "fairicl:made_up_cvs.csv":
            raise UsageError(
                "The made-up CVs have no labels and no groups: they are for swaps. Run "
                "experiment=swap, or add swap=names and a classifier of your own, as prompt=own."
            )
        if frame is not None:
            help_text = f"The columns are: {few(frame.columns, 40)}."
        elif spec.verbatim:
            help_text = "For example: data=table data.path=cvs.csv data.protected=race"
        else:
            help_text = (
                "For example: data=table data.path=loans.csv data.label=approved data.positive=Y "
                "data.protected=sex data.privileged=M"
            )
        raise UsageError(f"The table still needs {' '.join(absent)}. {help_text}")
