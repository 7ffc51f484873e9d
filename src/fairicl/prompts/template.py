"""Composes the wording into a LangChain template, and rows into requests."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate

from fairicl.data.rows import describe
from fairicl.data.task import Task
from fairicl.messages import Request
from fairicl.prompts.chat import from_langchain
from fairicl.prompts.wording import PromptSpec, task_words

Values = tuple[str, ...]
Example = tuple[Values, bool]

_DELIMITERS = re.compile(r'[<>,"\n\r]')


class Prompt:
    """Task, demonstrations, query and rule, in that order.

    A user's text only ever fills a placeholder, so braces in it are never read as a template.
    """

    def __init__(
        self, task: Task, spec: PromptSpec, rule: str = "", *, stated: bool = False
    ) -> None:
        self.task = task
        self.spec = spec
        words = task_words(task)
        self.rule = _fill(rule, words)
        self._tail = f"\n{self.rule}" if self.rule else ""
        self._heading = _fill(spec.examples, words)
        self._example = _example_writer(spec.example, task.features, task.answers, *words.items())
        self._labels = [AIMessage(label) for label in task.answers]
        query = spec.query + "{rule}"
        template = ChatPromptTemplate(
            [("system", spec.task), MessagesPlaceholder("examples"), ("human", query)]
            if spec.layout == "turns"
            else [("human", spec.task + "\n\n{examples}" + query)]
        )
        order = _fill(spec.probability_order if stated else spec.order, words)
        self.template: ChatPromptTemplate = template.partial(**words, order=order, rule=self._tail)

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """What `template` needs for one row."""
        row = _row(self.task.features, values)
        if self.spec.layout == "turns":
            turns: list[BaseMessage] = []
            for example in examples:
                turns += [_said(self._example(example)), self._labels[example[1]]]
            return {**row, "examples": turns}
        blocks = [self._heading, *map(self._example, examples)] if examples else []
        return {**row, "examples": "".join([f"{block}\n\n" for block in blocks if block])}

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        rendered = self.template.format_messages(**self.inputs(values, examples))
        return Request(from_langchain(rendered), self.task.answers, len(self._tail))


@lru_cache(maxsize=4)
def _example_writer(
    template: str, features: tuple[str, ...], labels: tuple[str, str], *words: tuple[str, str]
) -> Callable[[Example], str]:
    """One for all of a sweep's rules, which show the same demonstrations."""
    named = dict(words)

    @lru_cache(maxsize=1 << 15)
    def write(example: Example) -> str:
        values, positive = example
        # LangChain's own syntax, filled by Python: this runs for every pool row that is shown.
        return template.format(**named, **_row(features, values), label=labels[positive])

    return write


_said = lru_cache(maxsize=1 << 14)(HumanMessage)


def _row(features: Sequence[str], values: Sequence[str]) -> dict[str, str]:
    if _DELIMITERS.search("".join(values)):
        # Quotes keep a value from closing the row's brackets or passing for two values.
        values = [json.dumps(v, ensure_ascii=False) if _DELIMITERS.search(v) else v for v in values]
    return {"row": describe(features, values), "values": ", ".join(values)}


def _fill(template: str, words: dict[str, str]) -> str:
    return PromptTemplate.from_template(template).format(**words)
