"""An example selector as a LangChain retriever, for a user's own chains."""

from collections.abc import Mapping
from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.retrievers import BaseRetriever

from fairicl.data.rows import describe
from fairicl.data.task import Task
from fairicl.errors import UsageError


class DemonstrationRetriever(BaseRetriever):
    """From a row to documents, nearest first as retrievers go.

    The query is `{feature: value}`, or text in the documents' own form: "age: 39, job: nurse".
    """

    selector: BaseExampleSelector
    task: Task

    def _get_relevant_documents(
        self, query: str | Mapping[str, Any], *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        task = self.task
        values = _parse(task, query) if isinstance(query, str) else dict(query)
        return [
            Document(
                describe(task.features, example["values"]),
                id=str(example["row_id"]),
                metadata={"row_id": example["row_id"], "label": task.classes[example["positive"]]},
            )
            for example in reversed(self.selector.select_examples(values))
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
