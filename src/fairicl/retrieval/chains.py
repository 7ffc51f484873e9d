"""Demonstrations in LangChain's terms, for a user's own chains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.retrievers import BaseRetriever

from fairicl.data.rows import UNKNOWN, Rows, describe, show
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.retrieval.demonstrator import Demonstrator


class DemonstrationSelector(BaseExampleSelector):
    """From `{feature: value}` to the examples that the prompt would hold, nearest last."""

    def __init__(self, demonstrator: Demonstrator) -> None:
        self.demonstrator = demonstrator

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        source = self.demonstrator
        shown = source.pool.with_ids(source.choose(_row(source.task, input_variables))[0])
        parts = zip(shown.texts(), shown.label.tolist(), shown.ids.tolist(), strict=True)
        return [{"values": v, "positive": label, "row_id": row_id} for v, label, row_id in parts]

    def add_example(self, example: dict[str, str]) -> None:
        raise UsageError(
            "The pool is fixed, so that stored prompts stay the same. "
            "Add the row to the data, and fit again."
        )


class DemonstrationRetriever(BaseRetriever):
    """From a row to documents, nearest first as retrievers go.

    The query is `{feature: value}`, or text in the documents' own form: "age: 39, job: nurse".
    """

    demonstrator: Demonstrator

    def _get_relevant_documents(
        self, query: str | Mapping[str, Any], *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        task = self.demonstrator.task
        values = _parse(task, query) if isinstance(query, str) else query
        return [
            Document(
                describe(task.features, example["values"]),
                id=str(example["row_id"]),
                metadata={"row_id": example["row_id"], "label": task.classes[example["positive"]]},
            )
            for example in reversed(
                DemonstrationSelector(self.demonstrator).select_examples(values)
            )
        ]


def _parse(task: Task, text: str) -> dict[str, str]:
    values, rest = [], f", {text}"
    for name in task.features:
        value, found, rest = rest.partition(f", {name}: ")
        if not found:
            form = describe(task.features, ["..."] * len(task.features))
            raise UsageError(f"The query has no {name!r}. Write it as {form!r}.")
        values.append(value)
    return dict(zip(task.features, [*values[1:], rest], strict=True))


def _row(task: Task, values: Mapping[str, Any]) -> Rows:
    if missing := [name for name in task.features if name not in values]:
        raise UsageError(f"The row has no {', '.join(map(repr, missing))}. Give every feature.")
    columns: dict[str, Any] = {}
    for name in task.features:
        text = show(values[name])
        if name not in task.numeric:
            columns[name] = pd.Series([text], dtype="category")
            continue
        try:
            columns[name] = pd.Series([float("nan" if text in (UNKNOWN, "") else text)])
        except ValueError:
            raise UsageError(f"{name!r} must be a number, and is {text!r}.") from None
    return Rows(pd.DataFrame(columns), np.array([""], dtype=object), np.array([], dtype=bool))
