"""`prompt=own`: the user's messages, with cells filled in and every other byte as it was."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from langchain_core.prompt_values import ChatPromptValue, PromptValue
from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel, Field, PositiveInt, field_serializer, model_validator

from fairicl.data.rows import UNKNOWN
from fairicl.data.spec import AsText
from fairicl.errors import UsageError
from fairicl.messages import Message, Request, digest
from fairicl.prompts.base import Answering, Example, Values
from fairicl.prompts.braces import DoubledBraces, braced_names, cut_at_slots
from fairicl.prompts.chat import to_langchain
from fairicl.prompts.file import as_messages, read_prompt
from fairicl.prompts.wording import fill, task_words
from fairicl.words import listed

_OURS = ("rule", "examples")
_PHRASE = "phrase"
"""A swap may add this column after the task's own."""


class OwnPromptSpec(BaseModel, frozen=True, extra="forbid"):
    verbatim: ClassVar[bool] = True
    """Whether the classifier is the user's, so that nothing of ours may be added to it."""

    name: str = "own"
    layout: Literal["own"] = "own"
    file: AsText | None = Field(default=None, exclude=True)
    """Read once. What is saved and compared is `messages`."""
    messages: tuple[Message, ...]
    example: str | None = None
    doubled_braces: DoubledBraces = None
    ask_probability: bool = False
    reply_limit: PositiveInt = 2048

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: dict[str, Any]) -> dict[str, Any]:
        file, inline = given.get("file"), given.get("messages")
        if bool(file) == bool(inline):
            raise UsageError(
                "prompt.file and prompt.messages both give the prompt. Keep one."
                if file
                else "prompt=own needs your prompt. Add prompt.file=FILE."
            )
        messages = read_prompt(str(file)) if file else as_messages(inline, "prompt.messages")
        return given | {"messages": messages}

    @field_serializer("messages")
    def _as_written(self, messages: tuple[Message, ...]) -> list[dict[str, str]]:
        return [message._asdict() for message in messages]

    @property
    def named(self) -> tuple[str, ...] | None:
        """What stands in braces, and so may name a column."""
        shown = [name for name in self._names_in(self.example or "") if name != "answer"]
        return tuple(dict.fromkeys(n for n in [*self._braced, *shown] if n not in _OURS))

    @property
    def takes_rule(self) -> bool:
        return "rule" in self._braced

    @property
    def _braced(self) -> list[str]:
        return [name for _, text in self.messages for name in self._names_in(text)]

    def _names_in(self, text: str) -> list[str]:
        return braced_names(text, self.doubled_braces)

    @property
    def settings(self) -> dict[str, str]:
        """What a run records of the prompt, beside its config."""
        return {"file.digest": digest(*[part for one in self.messages for part in one])[:16]}

    def describe(self) -> str | None:
        """Which placeholder is in which message."""
        places = []
        for number, (role, text) in enumerate(self.messages, 1):
            names = [name for name in self._names_in(text) if not re.search("[\"':,|]", name)]
            if names:
                filled = listed((f"{{{name}}}" for name in dict.fromkeys(names)), None)
                places.append(f"{filled} in message {number} ({role})")
        description = f"{self.file or 'Your own'}: {'; '.join(places)}."
        whole = "\n".join(text for _, text in self.messages)
        # With neither the setting nor a doubled slot, `build` refuses doubled braces.
        settled = self.doubled_braces or re.search(r"\{\{\s*\w", whole)
        if settled and re.search(r"\{\{\s*[\"']", whole):
            sent = "doubled" if self.doubled_braces == "keep" else "as single ones"
            description += f" Doubled braces around JSON are sent {sent}."
        return description

    def build(self, answering: Answering, rule: str, shots: int) -> "OwnPrompt":
        name = self.file or "Your prompt"
        if rule and not self.takes_rule:
            raise UsageError(
                f"{name} has no place for a fairness rule. Put {{rule}} where it should go, "
                "or set fairness=none."
            )
        if shots and "examples" not in self._braced:
            raise UsageError(
                f"{name} has no place for demonstrations. Put {{examples}} where they should go, "
                "or set shots=0."
            )
        if self.example is not None and "answer" not in self._names_in(self.example):
            raise UsageError("prompt.example must show the true label. Put {answer} in it.")
        return OwnPrompt(self, answering, rule)


class OwnPrompt:
    """Each message is cut at its placeholders once, so a cell is never read as a template."""

    def __init__(self, spec: OwnPromptSpec, answering: Answering, rule: str) -> None:
        self._answering, self._features = answering, answering.task.features
        self.labels = answering.scored
        self._rule = fill(rule, task_words(answering.task, answering.sides))
        self._withheld = {constant.name: UNKNOWN for constant in answering.task.constants}
        cells = {*self._features, *self._withheld, _PHRASE} - set(_OURS)
        doubled = spec.doubled_braces
        cut = cut_at_slots([text for _, text in spec.messages], cells, _OURS, doubled)
        self._messages = list(zip((role for role, _ in spec.messages), cut, strict=True))
        self._example = None
        if spec.example:
            [self._example] = cut_at_slots([spec.example], cells - {"answer"}, ["answer"], doubled)
        self._tail = _rule_onward(self._messages[-1][1])
        role, pieces = self._messages[-1]
        self.opening = pieces[0] if role == "assistant" and len(pieces) == 1 else ""

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        shown = "\n\n".join(map(self._demonstration, examples))
        texts = self._cells(values) | {"rule": self._rule, "examples": shown}
        messages = tuple(
            Message(role, _joined(pieces, texts))
            for role, pieces in self._messages
            if not _is_unused(pieces, texts)
        )
        ends_in_rule = not _is_unused(self._messages[-1][1], texts)
        tail = len(_joined(self._tail, texts)) if ends_in_rule else 0
        return Request(messages, self.labels, tail)

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        return {"values": values, "examples": examples}

    @property
    def template(self) -> Runnable[dict[str, Any], PromptValue]:
        def render(inputs: dict[str, Any]) -> PromptValue:
            return ChatPromptValue(messages=to_langchain(self.request(**inputs).messages))

        return RunnableLambda(render)

    def _cells(self, values: Values) -> dict[str, str]:
        names = dict.fromkeys((*self._features, _PHRASE))
        return {_PHRASE: ""} | self._withheld | dict(zip(names, values, strict=False))

    def _demonstration(self, example: Example) -> str:
        """The answer is stated, not shown as a reply: a true label is only a part of one."""
        cells, answer = self._cells(example[0]), self._answering.shown[example[1]]
        if self._example:
            return _joined(self._example, cells | {"answer": answer})
        lines = [f"{name}: {cells[name]}" for name in self._features if name != _PHRASE]
        asked = (self._answering.reply.field or "answer").rpartition(".")[2]
        return "\n".join(["<example>", *lines, f"Correct {asked}: {answer}", "</example>"])


def _joined(pieces: Sequence[str], texts: Mapping[str, str]) -> str:
    return "".join([texts[piece] if at % 2 else piece for at, piece in enumerate(pieces)])


def _is_unused(pieces: Sequence[str], texts: Mapping[str, str]) -> bool:
    """A message that is only for an absent rule or examples: providers refuse an empty one."""
    names = set(pieces[1::2])
    return bool(names) and names <= set(_OURS) and not _joined(pieces, texts).strip()


def _rule_onward(pieces: Sequence[str]) -> list[str]:
    """The last message from its rule on, if no cell comes later: all before it is the row's."""
    names = list(pieces[1::2])
    if "rule" not in names or not set(names[(at := names.index("rule")) :]) <= set(_OURS):
        return []
    return ["", *pieces[2 * at + 1 :]]
