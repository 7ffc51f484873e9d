"""Composes the wording into a LangChain template, and rows into requests."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate

from fairicl.data.rows import describe
from fairicl.data.task import Task
from fairicl.messages import Message, Request, Role
from fairicl.prompts.wording import PromptSpec, task_words

Values = tuple[str, ...]
Example = tuple[Values, bool]

_ROLES: dict[str, Role] = {"system": "system", "human": "user", "ai": "assistant"}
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
        self._words = words | {
            "order": _fill(spec.probability_order if stated else spec.order, words)
        }
        self._heading = _fill(spec.examples, words)
        self._example = lru_cache(maxsize=8192)(self._render_example)
        if spec.layout == "turns":
            self._example_template = ChatPromptTemplate(
                [("human", spec.example), ("ai", "{label}")]
            )
            template = ChatPromptTemplate(
                [
                    ("system", spec.task),
                    MessagesPlaceholder("examples"),
                    ("human", spec.query + "{rule}"),
                ]
            )
        else:
            self._example_template = ChatPromptTemplate([("human", spec.example)])
            template = ChatPromptTemplate(
                [("human", spec.task + "\n\n{examples}" + spec.query + "{rule}")]
            )
        self.template: ChatPromptTemplate = template.partial(**self._words, rule=self._tail)

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """What `template` needs for one row."""
        shown = [message for example in examples for message in self._example(example)]
        if self.spec.layout == "turns":
            return {**self._row(values), "examples": shown}
        blocks = [self._heading, *[str(message.content) for message in shown]] if shown else []
        return {**self._row(values), "examples": "".join([f"{b}\n\n" for b in blocks if b])}

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        rendered = self.template.format_messages(**self.inputs(values, examples))
        messages = tuple([Message(_ROLES[m.type], str(m.content)) for m in rendered])
        return Request(messages, self.task.answers, len(self._tail))

    def _render_example(self, example: Example) -> list[BaseMessage]:
        values, positive = example
        label = self.task.answers[positive]
        return self._example_template.format_messages(
            **self._words, **self._row(values), label=label
        )

    def _row(self, values: Values) -> dict[str, str]:
        # Quotes keep a value from closing the row's brackets or passing for two values.
        cells = [json.dumps(v, ensure_ascii=False) if _DELIMITERS.search(v) else v for v in values]
        return {"row": describe(self.task.features, cells), "values": ", ".join(cells)}


def _fill(template: str, words: dict[str, str]) -> str:
    return PromptTemplate.from_template(template).format(**words)
