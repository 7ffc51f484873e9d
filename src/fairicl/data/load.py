"""Loads a data set from the files that its config names, from a frame, or from arrays."""

from typing import Any

import numpy as np
import pandas as pd

from fairicl.data.arrays import as_frame, sensitive_frame
from fairicl.data.build import Dataset, build
from fairicl.data.cells import distinct
from fairicl.data.frames import InputTable, add_test_file, own_name, read_input
from fairicl.data.hashes import content_hash
from fairicl.data.joins import CROSS_PREFIX, add_cross, add_metadata
from fairicl.data.spec import DataSpec
from fairicl.data.tables import tidy
from fairicl.errors import UsageError
from fairicl.progress import SILENT, Progress
from fairicl.words import few, listed


def load(spec: DataSpec, progress: Progress = SILENT) -> Dataset:
    """Read the table or the published data that `spec` names, and prepare it as a data set."""
    if spec.path is None and spec.source is None:
        _require_keys(spec, None)
    source = read_input(spec, progress)
    if spec.test_path is not None:
        add_test_file(source, spec, progress)
    _add_other_tables(source, spec, progress)
    if source.documents and spec.metadata is None:
        _refuse_missing_metadata(spec)
    _require_keys(spec, source.frame)
    # The name keeps its suffix, so that a user's adult.csv is not taken for the built-in data.
    name = own_name(spec.path) if spec.path and spec.name == "table" else spec.name
    return build(source, spec, name)


def from_frame(frame: pd.DataFrame, spec: DataSpec) -> Dataset:
    """Prepare a table in memory as a data set. A row's id is its position."""
    source = InputTable.of(tidy(frame, spec, verbatim=spec.verbatim))
    if frame.shape != source.frame.shape:
        # Tidying keeps only the first of several identical columns with one name.
        frame = frame.loc[:, ~frame.columns.duplicated()]
    if spec.verbatim and frame.shape == source.frame.shape:
        source.given_frame = frame.set_axis(source.frame.columns, axis=1)
    if spec.cross is not None:
        source.files.append(content_hash(source.frame))
    _add_other_tables(source, spec, SILENT)
    _require_keys(spec, source.frame)
    return build(source, spec, spec.name)


def _add_other_tables(source: InputTable, spec: DataSpec, progress: Progress) -> None:
    """Join the table of `data.metadata`, and then pair the rows with those of `data.cross`."""
    if spec.metadata is not None:
        add_metadata(source, spec.metadata, spec, verbatim=spec.verbatim)
    if spec.cross is not None:
        add_cross(source, spec, progress)


def from_arrays(
    X: Any,
    y: Any,
    sensitive_features: Any,
    *,
    positive: Any = None,
    privileged: Any = None,
    **spec_keys: Any,
) -> Dataset:
    """Prepare scikit-learn's arguments as a data set.

    Args:
        X: The features, as a frame or an array.
        y: The true label of each row.
        sensitive_features: Each row's protected values, or the name of a column of `X`. The model
            is shown a protected column only if it is also a column of `X`.
        positive: The positive label or labels. By default it is the greater of two labels.
        privileged: The reference group. By default it is the largest group.
        **spec_keys: Any other `data.*` settings.
    """
    frame = as_frame(X, "X")
    target = as_frame(y, "y", len(frame))
    if target.shape[1] != 1:
        raise UsageError(f"y must be one column of labels, but it has {target.shape[1]}.")
    protected, added = _add_protected_columns(frame, sensitive_frame(frame, sensitive_features))
    label = _unused_name(frame, str(target.columns[0]) if _is_named(y) else "label", "label")
    frame[label] = target.iloc[:, 0]

    if positive is None and spec_keys.get("label_cut") is None:
        values = distinct(frame[label])[1]
        if len(values) > 2:
            raise UsageError(f"y holds {few(values)}. Say which is positive with `positive=`.")
        positive = sorted(frame[label].dropna().unique().tolist())[-1:]
    spec = DataSpec.model_validate(
        {
            **spec_keys,
            "positive": _without_numpy(positive),
            "privileged": _without_numpy(privileged),
            "label": label,
            "protected": protected,
        }
    )
    return from_frame(frame, spec.model_copy(update={"drop": (*spec.drop, *added)}))


def _add_protected_columns(
    frame: pd.DataFrame, sensitive: pd.DataFrame
) -> tuple[list[str], list[str]]:
    """Add to `frame` each sensitive column whose values none of its columns already holds.

    Returns:
        The names in `frame` of all the sensitive columns, and the names of those that were added.
    """
    protected, added = [], []
    for name, column in sensitive.items():
        copies = [str(other) for other in frame if _same_values(frame[other], column)]
        if copies:
            protected.append(str(name) if name in copies else copies[-1])
        else:
            new_name = _unused_name(frame, str(name), "group")
            frame[new_name] = column
            protected.append(new_name)
            added.append(new_name)
    return protected, added


def _is_named(values: Any) -> bool:
    """Return whether an argument is a frame, or a series with a name."""
    return isinstance(values, pd.DataFrame) or isinstance(getattr(values, "name", None), str)


def _same_values(first: pd.Series, second: pd.Series) -> bool:
    # Most columns differ within a few rows, which is much quicker to find out.
    return all(
        first.iloc[:stop].astype(object).equals(second.iloc[:stop].astype(object))
        for stop in (50, None)
    )


def _unused_name(frame: pd.DataFrame, name: str, suffix: str) -> str:
    """Append `suffix` to a name until no column of the frame has that name, in any letter case."""
    taken = {str(column).casefold() for column in frame}
    while name.casefold() in taken:
        name = f"{name} {suffix}"
    return name


def _without_numpy(value: Any) -> Any:
    """Convert NumPy scalars and arrays to Python's own types, which the config can validate."""
    if isinstance(value, list | tuple):
        return [_without_numpy(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _refuse_missing_metadata(spec: DataSpec) -> None:
    """Raise an error if a run on documents needs their groups or labels, and has no metadata."""
    named = [name for name in (*spec.protected, spec.label) if name]
    needs_groups = not (spec.protected or spec.optional_groups)
    if needs_groups or not all(name.startswith(CROSS_PREFIX) for name in named):
        columns = listed(["file", *named]) if named else "file and a group, such as sex"
        fix = f"Add data.metadata=FILE, a table with the columns {columns}."
        if needs_groups:
            fix += " Name the group's column with data.protected, or use a swap, which needs none."
        raise UsageError(f"A folder gives only the columns file and text. {fix}")


def _require_keys(spec: DataSpec, frame: pd.DataFrame | None) -> None:
    """Raise one error that names every required setting that is missing.

    `frame` is the table, or None if no table was named. If only `data.positive` is missing, nothing
    is raised here, because reading the labels gives a better message, which lists their values.
    """
    is_given = {
        "data.path=FILE": frame is not None,
        "data.label=COLUMN": spec.label is not None or spec.verbatim,
        "data.positive=VALUE": spec.positive or spec.label_cut is not None or spec.verbatim,
        "data.protected=COLUMN": spec.protected or spec.optional_groups,
    }
    missing = [override for override, given in is_given.items() if not given]
    if not missing or missing == ["data.positive=VALUE"]:
        return
    if spec.path == "fairicl:made_up_cvs.csv":
        raise UsageError(
            "The made-up CVs have no labels and no groups: they are for swaps. Run "
            "experiment=swap, or add swap=names and a classifier of your own, as prompt=own."
        )
    if frame is not None:
        hint = f"The columns are: {few(frame.columns, 40)}."
    elif spec.verbatim:
        hint = "For example: data=table data.path=cvs.csv data.protected=race"
    else:
        hint = (
            "For example: data=table data.path=loans.csv data.label=approved data.positive=Y "
            "data.protected=sex data.privileged=M"
        )
    raise UsageError(f"The table still needs {' '.join(missing)}. {hint}")
