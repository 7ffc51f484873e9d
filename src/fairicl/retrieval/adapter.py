"""Lets any LangChain example selector choose the demonstrations, as `retriever=selector`."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import JsonValue, ValidationError, field_validator

from fairicl.components import load_object
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.models.access import check_settings
from fairicl.retrieval.base import Corpus, Retriever, Search

if TYPE_CHECKING:
    from langchain_core.example_selectors import BaseExampleSelector

SelectorExample = dict[str, str]
"""A candidate as a selector gets it: the text of each feature and of the label, by column name."""


class SelectorRetriever(Retriever, frozen=True):
    """Gives the candidates to a LangChain `BaseExampleSelector`, and asks it about each row.

    Attributes:
        factory: The selector's class, or a function that returns a selector, written as
            `MODULE.NAME`.
        args: The keyword arguments for the factory. Add one with `+retriever.args.NAME=VALUE`. If
            the factory takes them, it is also given `examples` (the candidates), `input_keys` (the
            names of the features), `k` (how many examples to return) and `seed`. If it takes no
            `examples`, they are added one by one with `add_example`.
    """

    # LangChain's own prompts show the examples in the order that the selector gives them.
    shows_best_last: ClassVar[bool] = False

    name: str = "selector"
    factory: str
    args: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies the default)

    @field_validator("factory", mode="before")
    @classmethod
    def _check_factory(cls, factory: Any) -> Any:
        """Import the factory, so that a wrong name is reported before any data is read."""
        if factory is None:
            raise UsageError(
                "retriever=selector needs a selector. Add retriever.factory=MODULE.NAME, which "
                "names a LangChain example selector class, or a function that returns a selector."
            )
        if not callable(load_object("retriever.factory", factory)):
            raise UsageError(f"retriever.factory={factory} must be a class or a function.")
        return factory

    @field_validator("args", mode="before")
    @classmethod
    def _refuse_secrets(cls, args: Any) -> Any:
        """Refuse an argument such as `api_key`, which would be written to the run's folder."""
        try:
            check_settings(args, "retriever.args")
        except UsageError:
            raise UsageError(
                "retriever.args holds a secret, and settings are saved with every run. Leave it "
                "out, and have the selector read it from an environment variable."
            ) from None
        return args

    @classmethod
    def is_plugin(cls) -> bool:
        """Return True, since the selector is not fairicl's code."""
        return True

    def open(self, corpus: Corpus) -> Search:
        """Build the selector from the candidates, and return a search that asks it row by row."""
        task = corpus.task
        examples = _as_examples(task, corpus.candidates)
        columns = list(examples[0])
        ids_by_content = defaultdict(list)
        for example, row_id in zip(examples, corpus.candidates.ids.tolist(), strict=True):
            ids_by_content[tuple(example.values())].append(row_id)
        with corpus.progress.task("Building the example selector", None):
            selector = self._build(corpus, examples)

        def ids_of(selected: object) -> list[int]:
            """Identify each example by its content, and give equal examples successive ids."""
            if not isinstance(selected, list | tuple):
                raise self._not_examples(f"a {type(selected).__name__} in place of a list")
            ids = []
            times_seen: Counter[tuple[str, ...]] = Counter()
            for example in selected:
                content = self._content_of(example, columns)
                if content not in ids_by_content:
                    raise self._not_examples("an example that is not one of the pool's rows")
                equal_rows = ids_by_content[content]
                ids.append(equal_rows[times_seen[content] % len(equal_rows)])
                times_seen[content] += 1
            return ids

        def search(rows: Rows, count: int) -> list[list[int]]:
            rankings = []
            with corpus.progress.task("Selecting examples", len(rows)) as advance:
                for values in rows.texts():
                    row = dict(zip(task.features, values, strict=True))
                    rankings.append(ids_of(selector.select_examples(row)))
                    advance(1)
            return rankings

        return search

    def _build(self, corpus: Corpus, examples: list[SelectorExample]) -> "BaseExampleSelector":
        """Call the factory, and return a selector that holds the examples."""
        from langchain_core.example_selectors import BaseExampleSelector

        # A row's own copies are dropped from the selection, so `k` allows for the most copies.
        most_copies = max(Counter(corpus.candidates.texts()).values())
        offered = {
            "examples": examples,
            "input_keys": list(corpus.task.features),
            "k": min(corpus.shots + most_copies, len(examples)),
            "seed": corpus.seed,
        }
        factory = load_object("retriever.factory", self.factory)
        parameters = inspect.signature(factory).parameters
        wanted = {name: value for name, value in offered.items() if name in parameters}
        try:
            selector = factory(**wanted | deepcopy(self.args))
        except ValidationError as error:
            if not inspect.isclass(factory):
                raise  # It comes from inside the user's function, whose line is then shown.
            fault = error.errors()[0]
            argument = ".".join(map(str, fault["loc"])) or "its arguments"
            raise UsageError(
                f"retriever.factory={self.factory} could not be built ({argument}: "
                f"{fault['msg']}). Give it plain values with +retriever.args.NAME=VALUE. For an "
                "argument that is an object, name a function that builds the selector instead."
            ) from error
        if not isinstance(selector, BaseExampleSelector):
            raise UsageError(
                f"retriever.factory={self.factory} returned a {type(selector).__name__}. It must "
                "return a LangChain BaseExampleSelector."
            )
        if "examples" not in wanted:
            for example in examples:
                selector.add_example(example)
        return selector

    def _content_of(self, example: object, columns: list[str]) -> tuple[str, ...]:
        """Return a selected example's values in the order of `columns`. Other keys are ignored."""
        if not isinstance(example, Mapping):
            raise self._not_examples(f"a {type(example).__name__} in place of an example")
        for column in columns:
            if column not in example:
                raise self._not_examples(f"an example that has no {column!r}")
        return tuple(str(example[column]) for column in columns)

    def _not_examples(self, returned: str) -> UsageError:
        """Return the error for a selector that returned something other than its own examples."""
        return UsageError(
            f"retriever.factory={self.factory} selected {returned}. Its `select_examples` must "
            "return a list of the examples that fairicl gave it, with their values unchanged."
        )


def _as_examples(task: Task, rows: Rows) -> list[SelectorExample]:
    """Return each labelled row as a dict of its features and its label, all as text."""
    if rows.truth is not None:
        labels = [str(word) for word in rows.truth]
    else:
        labels = [task.classes[positive] for positive in rows.label.tolist()]
    columns = [*task.features, task.label]
    return [
        dict(zip(columns, [*values, label], strict=True))
        for values, label in zip(rows.texts(), labels, strict=True)
    ]
