"""Describes a run's data set to MLflow, and builds the table that compares runs row by row."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from fairicl.data.build import Dataset
from fairicl.data.rows import describe
from fairicl.data.spec import DataSpec
from fairicl.messages import digest
from fairicl.reporting.tracking_files import predictions_without_text
from fairicl.results.record import RunInfo
from fairicl.results.result import Result
from fairicl.words import clip

TABLE_FILE = "predictions_table.json"
MOST_TABLE_ROWS = 1000
"""A browser loads the table of every run that it compares, so each table has to be small."""
_LONGEST_CELL = 1000
_TABLE_COLUMNS = ("prediction", "score", "status", "group", "label", "prediction_before", "reply")


def dataset_input(data: Dataset, spec: DataSpec) -> Any:
    """Return MLflow's record of a data set: its columns' names and types, its size and its source.

    The record holds no cell and no id, so any store may get it.
    """
    from mlflow.entities import Dataset as LoggedDataset
    from mlflow.entities import DatasetInput, InputTag

    task = data.task
    names = dict.fromkeys(filter(None, (*task.features, task.label)))
    columns = [
        {"name": name, "type": "double" if name in task.numeric else "string", "required": False}
        for name in names
    ]
    schema = json.dumps({"mlflow_colspec": columns})
    groups = Counter(data.rows.group.tolist())
    groups.update(data.separate_test.group.tolist() if data.separate_test else ())
    profile = {
        "num_rows": groups.total(),
        "num_elements": groups.total() * len(columns),
        "rows_by_group": groups,
    }
    source_type, source = _source(spec, task.name)
    dataset = LoggedDataset(
        task.name[:500],
        # MLflow keeps one schema for a digest, and the same rows can be shown with other columns.
        digest(data.digest, schema)[:32],
        source_type,
        json.dumps(source),
        schema,
        json.dumps(profile),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "eval")])


def _source(spec: DataSpec, name: str) -> tuple[str, dict[str, Any]]:
    """Return MLflow's type for the place that the data came from, and the fields of that type."""
    if spec.path:
        return "local", {"uri": spec.path}
    if spec.source:
        return "http", {"url": spec.source.url}
    return "code", {"tags": {"name": name}}


def predictions_table(
    result: Result, info: RunInfo, data: Dataset | None, *, with_rows: bool
) -> pd.DataFrame:
    """Return the predictions as a table for MLflow's evaluation view.

    That view matches runs on the first column and shows the second, and it can search only text.
    A large run gives the rows with the lowest ids, so runs on the same rows give the same ones.
    """
    rows = result.predictions if with_rows else predictions_without_text(result, info)
    rows = rows.sort_values("row_id").head(MOST_TABLE_ROWS)
    table = {"row": [_row_title(*cells) for cells in rows[["row_id", "group", "label"]].to_numpy()]}
    table |= {name: list(map(_cell, rows[name])) for name in _TABLE_COLUMNS if name in rows}
    if with_rows and data and not result.design.of_lists:
        texts = data.all_rows.with_ids(rows["row_id"].tolist()).texts()
        table["input"] = [_cell(describe(data.task.features, values)) for values in texts]
    return pd.DataFrame(table, dtype="str")


def _row_title(row_id: int, group: str, label: str) -> str:
    """Return a title such as "17: Female, truly >50K"."""
    return f"{row_id}: {group}, truly {label}" if label else f"{row_id}: {group}"


def _cell(value: object) -> str:
    """Return a value as short text, which is empty for a missing score."""
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.4g}"
    return clip(value, _LONGEST_CELL).encode(errors="replace").decode()
