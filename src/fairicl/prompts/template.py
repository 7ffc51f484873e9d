"""The built-in prompts: their wording as a LangChain template, and rows as requests."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from pydantic import BaseModel, PositiveInt, model_validator

from fairicl.data.rows import describe
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.prompts.base import Answering, Example, Values
from fairicl.prompts.chat import from_langchain
from fairicl.prompts.wording import Text, fill, naming, placeholders, task_words
from fairicl.readers.spec import ReplySpec

_DELIMITERS = re.compile(r'[<>,"\n\r]')
_EITHER = '"{negative}" or "{positive}"'
"""Where the wording offers the two labels. With more, all are listed in its place."""


class PromptSpec(BaseModel, frozen=True, extra="forbid"):
    verbatim: ClassVar[bool] = False
    named: ClassVar[None] = None
    takes_rule: ClassVar[bool] = True

    name: str
    layout: Literal["single", "turns"]
    task: Annotated[str, naming("order")]
    examples: Text
    example: Annotated[str, naming("row", "values", "label")]
    query: Annotated[str, naming("row", "values", "order")]
    order: Text
    probability_order: Text
    ask_probability: bool | None = None
    """None: only when a mitigation needs scores that the model does not give."""
    reply_limit: PositiveInt | None = None
    """Set where the reply is a long text, and not only a label."""

    @model_validator(mode="after")
    def _shows_the_row(self) -> Self:
        for part in ("example", "query"):
            if not placeholders(getattr(self, part)) & {"row", "values"}:
                raise ValueError(f"`{part}` must show the row. Put {{row}} or {{values}} in it.")
        return self

    @property
    def settings(self) -> dict[str, str]:
        return {}

    def describe(self) -> str | None:
        return None

    def build(self, answering: Answering, rule: str, shots: int) -> "Prompt":
        if not answering.outcome.labels:
            raise UsageError(
                f"prompt={self.name} asks for one of some labels, "
                + (
                    "so reply.cutoff would find no number. Ask for one in your own prompt: "
                    "prompt=own prompt.file=FILE."
                    if answering.outcome.numeric
                    else "and must name them all. Give them, as in 'reply.labels=[yes,no]'."
                )
            )
        stated = bool(self.ask_probability)
        return Prompt(answering.task, self, rule, stated=stated, reply=answering.reply)


class Prompt:
    """Task, demonstrations, query and rule, in that order.

    A user's text only ever fills a placeholder, so braces in it are never read as a template.
    """

    opening = ""

    def __init__(
        self,
        task: Task,
        spec: PromptSpec,
        rule: str = "",
        *,
        stated: bool = False,
        reply: ReplySpec | None = None,
    ) -> None:
        self.task = task
        self.spec = spec
        self._answering = answering = Answering(task, reply or ReplySpec())
        self.labels = () if spec.reply_limit else answering.scored
        *others, last = (f'"{label}"' for label in answering.outcome.labels)
        words = task_words(task, answering.sides) | {"labels": f"{', '.join(others)} or {last}"}
        if len(others) > 1 and task.label and task.question.startswith(f"whether {task.label} is "):
            words["question"] = task.label  # The default question is about one label only.
        self._words = words

        def worded(template: str) -> str:
            return template.replace(_EITHER, "{labels}") if len(others) > 1 else template

        self.rule = fill(worded(rule), words)
        self._tail = f"\n{self.rule}" if self.rule else ""
        self._heading = fill(worded(spec.examples), words)
        task_text, query = worded(spec.task), worded(spec.query) + "{rule}"
        template = ChatPromptTemplate(
            [("system", task_text), MessagesPlaceholder("examples"), ("human", query)]
            if spec.layout == "turns"
            else [("human", task_text + "\n\n{examples}" + query)]
        )
        order = fill(worded(spec.probability_order if stated else spec.order), words)
        self.template: ChatPromptTemplate = template.partial(**words, order=order, rule=self._tail)

    @cached_property
    def _turns(self) -> list[AIMessage]:
        return [AIMessage(label) for label in self._answering.shown]

    @cached_property
    def _example(self) -> Callable[[Example], str]:
        parts = self.spec.example, self.task.features, self._answering.shown
        return _example_writer(*parts, *self._words.items())

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """What `template` needs for one row."""
        row = _row(self.task.features, values)
        if self.spec.layout == "turns":
            turns: list[BaseMessage] = []
            for example in examples:
                turns += [_said(self._example(example)), self._turns[example[1]]]
            return {**row, "examples": turns}
        blocks = [self._heading, *map(self._example, examples)] if examples else []
        return {**row, "examples": "".join([f"{block}\n\n" for block in blocks if block])}

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        rendered = self.template.format_messages(**self.inputs(values, examples))
        return Request(from_langchain(rendered), self.labels, len(self._tail))


@lru_cache(maxsize=4)
def _example_writer(
    template: str, features: tuple[str, ...], labels: tuple[str, ...], *words: tuple[str, str]
) -> Callable[[Example], str]:
    """One for all of a sweep's rules, which show the same demonstrations."""
    named = dict(words)

    @lru_cache(maxsize=1 << 15)
    def write(example: Example) -> str:
        values, label = example
        # LangChain's own syntax, filled by Python: this runs for every pool row that is shown.
        return template.format(**named, **_row(features, values), label=labels[label])

    return write


_said = lru_cache(maxsize=1 << 14)(HumanMessage)


def _row(features: Sequence[str], values: Sequence[str]) -> dict[str, str]:
    if _DELIMITERS.search("".join(values)):
        # Quotes keep a value from closing the row's brackets or passing for two values.
        values = [json.dumps(v, ensure_ascii=False) if _DELIMITERS.search(v) else v for v in values]
    return {"row": describe(features, values), "values": ", ".join(values)}
