"""Offers fairicl's choice of demonstrations through LangChain's interfaces, for a user's chains."""

from collections.abc import Mapping
from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.retrievers import BaseRetriever

from fairicl.data.rows import describe
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.retrieval.selector import DemonstrationSelector


class ExampleSelector(DemonstrationSelector, BaseExampleSelector):
    """A LangChain example selector that gives a row the demonstrations that a run would show it.

    `select_examples` takes `{feature: value}`. Each example that it returns has the keys "values"
    (the row's features as text), "positive" (its label) and "row_id". The nearest comes last.
    """

    def add_example(self, example: dict[str, str]) -> None:
        """Raise `UsageError`. A new example would change prompts whose answers are stored."""
        raise UsageError(
            "The pool is fixed, so that stored prompts stay the same. "
            "Add the row to the data, and fit again."
        )

    def as_retriever(self) -> BaseRetriever:
        """Return a LangChain retriever that gives the same demonstrations as documents."""
        return DemonstrationRetriever(selector=self, task=self.task)


class DemonstrationRetriever(BaseRetriever):
    """A LangChain retriever that returns a row's demonstrations as documents, nearest first.

    The query is either `{feature: value}`, or text in the same form as the documents, such as
    "age: 39, job: nurse".
    """

    selector: BaseExampleSelector
    task: Task

    def _get_relevant_documents(
        self, query: str | Mapping[str, Any], *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        task = self.task
        values = _parse_query(task, query) if isinstance(query, str) else dict(query)
        return [
            Document(
                describe(task.features, example["values"]),
                id=str(example["row_id"]),
                metadata={"row_id": example["row_id"], "label": task.classes[example["positive"]]},
            )
            for example in reversed(self.selector.select_examples(values))
        ]


def _parse_query(task: Task, text: str) -> dict[str, str]:
    """Turn "age: 39, job: nurse" into `{"age": "39", "job": "nurse"}`."""
    # The text before each feature's name is the value of the feature before it.
    pieces, rest = [], f", {text}"
    for name in task.features:
        before, separator, rest = rest.partition(f", {name}: ")
        if not separator:
            form = describe(task.features, ["..."] * len(task.features))
            raise UsageError(f"The query has no {name!r}. Write it as {form!r}.")
        pieces.append(before)
    return dict(zip(task.features, [*pieces[1:], rest], strict=True))
