"""Implements `prompt=own`, which fills a user's messages with cells and changes no other byte."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    ModelWrapValidatorHandler,
    PositiveInt,
    PrivateAttr,
    field_serializer,
    model_validator,
)

from fairicl.data.rows import UNKNOWN
from fairicl.data.spec import AsText
from fairicl.errors import UsageError
from fairicl.messages import Message, Request, digest
from fairicl.prompts.base import Answering, Example, Values
from fairicl.prompts.braces import DoubledBraces, SlottedText, braced_names, split_at_slots
from fairicl.prompts.file import as_messages, read_prompt
from fairicl.prompts.order import ExampleOrder
from fairicl.prompts.registry import SCHEME, PromptVersion, read_registered
from fairicl.prompts.wording import fill, task_words
from fairicl.words import listed

if TYPE_CHECKING:
    from langchain_core.prompt_values import PromptValue
    from langchain_core.runnables import Runnable

RESERVED_SLOTS = frozenset({"rule", "examples"})
"""fairicl fills these slots with the fairness rule and the demonstrations, and not with cells."""
_PHRASE = "phrase"
"""A phrase swap may add this column after the task's own."""

_NOT_IN_A_COLUMN_NAME = re.compile("[\"':,|]")
"""Matches a mark that shows that braces hold JSON or a list of choices, as in "{yes|no}"."""
_DOUBLED_SLOT_START = re.compile(r"\{\{\s*\w")
"""Matches the start of a slot in doubled braces, such as "{{ cv }}"."""
_DOUBLED_JSON_START = re.compile(r"\{\{\s*[\"']")
"""Matches the start of JSON in doubled braces, such as '{{"score": 1}}'."""


class OwnPromptSpec(BaseModel, frozen=True, extra="forbid"):
    """Holds a user's own prompt. This is the `prompt` node of the config under `prompt=own`.

    Attributes:
        verbatim: True, because the classifier is the user's, and fairicl may add nothing to it.
        name: The name of this option in the config.
        layout: It is always `own`, which marks the prompt as your own.
        file: The file that holds the prompt. A YAML or JSON file is a list of messages, and any
            other file is one user message. A prompt in MLflow's registry is written as
            `prompts:/NAME/VERSION` or `prompts:/NAME@ALIAS`. The prompt is read once. A run records
            a hash of its messages as `prompt.file.digest`, and a saved classifier keeps the
            messages and not their source.
        messages: The prompt as a list of messages, each with a `role` and a `content`. Give it in
            place of `prompt.file`.
        example: The template for one demonstration in `{examples}`. It may name columns in braces,
            and `{answer}` stands for the true label. If it is not set, every column is listed.
        doubled_braces: What to do with `{{` in a prompt that also has `{column}` slots. `single`
            sends it as `{`, as Python does, and `keep` sends it as it is. If it is not set,
            `{{column}}` is itself a slot.
        ask_probability: Whether your prompt asks for "Probability of LABEL:" after the label. That
            number is then read as the score.
        reply_limit: The default of a hosted model's `model.max_tokens`. It is set for a prompt
            whose replies are long texts, and not only labels.
        example_order: The order of the demonstrations. `original` puts the nearest last, `reversed`
            puts it first, and `shuffled` takes an order at random from `seed`.
    """

    verbatim: ClassVar[bool] = True

    name: str = "own"
    layout: Literal["own"] = "own"
    file: AsText | None = Field(default=None, exclude=True)
    messages: tuple[Message, ...]
    example: str | None = None
    doubled_braces: DoubledBraces = None
    ask_probability: bool = False
    reply_limit: PositiveInt = 2048
    example_order: ExampleOrder = "original"

    _registered: PromptVersion | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _load_messages(cls, settings: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Read the messages from `file`, or check those in the config. Exactly one is needed."""
        if not isinstance(settings, Mapping):
            return validate(settings)
        file, inline = settings.get("file"), settings.get("messages")
        if file and inline:
            raise UsageError("prompt.file and prompt.messages both give the prompt. Keep one.")
        if not file and not inline:
            raise UsageError("prompt=own needs your prompt. Add prompt.file=FILE.")
        registered = None
        if not file:
            messages = as_messages(inline, "prompt.messages")
        elif str(file).startswith(SCHEME):
            messages, registered = read_registered(str(file))
        else:
            messages = read_prompt(str(file))
        spec = validate({**settings, "messages": messages})
        spec._registered = registered  # type: ignore[misc]  # Private fields are not frozen.
        return spec

    @property
    def registered(self) -> PromptVersion | None:
        """Return the version in MLflow's registry that the messages were read from, if any."""
        return self._registered

    @field_serializer("messages")
    def _messages_as_dicts(self, messages: tuple[Message, ...]) -> list[dict[str, str]]:
        return [message._asdict() for message in messages]

    @property
    def named(self) -> tuple[str, ...] | None:
        """Return the texts in braces, in the messages and in `example`, that may name columns."""
        in_example = [name for name in self._names_in(self.example or "") if name != "answer"]
        names = dict.fromkeys([*self._names_in_messages, *in_example])
        return tuple(name for name in names if name not in RESERVED_SLOTS)

    @property
    def takes_rule(self) -> bool:
        """Return whether the prompt has a `{rule}` slot for a fairness rule."""
        return "rule" in self._names_in_messages

    @property
    def settings(self) -> dict[str, str]:
        """Return what a run records of the prompt besides its config.

        That is a digest of the messages and, since an alias can move, any registered version.
        """
        roles_and_contents = [part for message in self.messages for part in message]
        version = {"file.version": str(self.registered.version)} if self.registered else {}
        return {"file.digest": digest(*roles_and_contents)[:16], **version}

    def describe(self) -> str | None:
        """Tell the user which slots were found in which message, and how braces will be sent."""
        places = []
        for number, (role, text) in enumerate(self.messages, 1):
            names = dict.fromkeys(self._names_in(text))
            slots = [f"{{{name}}}" for name in names if not _NOT_IN_A_COLUMN_NAME.search(name)]
            if slots:
                places.append(f"{listed(slots, most=None)} in message {number} ({role})")
        source = self.file or "Your own"
        if self.registered and self.registered.uri != self.file:
            source += f", which is version {self.registered.version}"
        description = f"{source}: {'; '.join(places)}."

        prompt = "\n".join(text for _, text in self.messages)
        # With neither the setting nor a doubled slot, `build` refuses doubled braces.
        allows_doubled = self.doubled_braces or _DOUBLED_SLOT_START.search(prompt)
        if allows_doubled and _DOUBLED_JSON_START.search(prompt):
            how = "doubled" if self.doubled_braces == "keep" else "as single ones"
            description += f" Doubled braces around JSON are sent {how}."
        return description

    def build(self, answering: Answering, rule: str, shots: int) -> "OwnPrompt":
        """Return the prompt for a task and its answers, with a rule and `shots` demonstrations.

        Raises:
            UsageError: If the prompt has no slot for the rule or for the demonstrations, or if
                `example` has none for the true label.
        """
        name = self.file or "Your prompt"
        if rule and not self.takes_rule:
            raise UsageError(
                f"{name} has no place for a fairness rule. Put {{rule}} where it should go, "
                "or set fairness=none."
            )
        if shots and "examples" not in self._names_in_messages:
            raise UsageError(
                f"{name} has no place for demonstrations. Put {{examples}} where they should go, "
                "or set shots=0."
            )
        if self.example is not None and "answer" not in self._names_in(self.example):
            raise UsageError("prompt.example must show the true label. Put {answer} in it.")
        return OwnPrompt(self, answering, rule)

    @property
    def _names_in_messages(self) -> list[str]:
        """Return what each pair of braces in the messages holds."""
        return [name for _, text in self.messages for name in self._names_in(text)]

    def _names_in(self, text: str) -> list[str]:
        """Return what each pair of braces in the text holds."""
        return braced_names(text, self.doubled_braces)


class OwnPrompt:
    """Fills a user's messages with a row's cells, the demonstrations and the fairness rule.

    Each message is split at its slots once, so braces in a cell are never read as a slot.

    Attributes:
        columns: The column that each of a row's values belongs to.
        labels: The answers that a local model chooses among, or () if it must write a reply.
        opening: The start of the reply, if the last message is the assistant's and has no slots.
            Otherwise it is "".
    """

    def __init__(self, spec: OwnPromptSpec, answering: Answering, rule: str) -> None:
        """Split the messages of `spec`. `rule` is the template for the fairness rule, or ""."""
        task = answering.task
        self._answering = answering
        self._features = task.features
        self.columns = tuple(dict.fromkeys((*task.features, _PHRASE)))
        self.labels = answering.scored
        words = task_words(task, answering.sides)
        self._rule = fill(rule, words) if rule else ""
        # The prompt may still name a column that a mitigation has withheld.
        self._withheld = {constant.name: UNKNOWN for constant in task.constants}

        columns = {*self._features, *self._withheld, _PHRASE} - RESERVED_SLOTS
        self._spec, self._columns = spec, columns
        roles, texts = zip(*spec.messages, strict=True)
        slotted = split_at_slots(texts, columns, RESERVED_SLOTS, spec.doubled_braces)
        self._messages = list(zip(roles, slotted, strict=True))
        self._example = None
        if spec.example:
            [self._example] = split_at_slots(
                [spec.example], columns - {"answer"}, ["answer"], spec.doubled_braces
            )

        self._last_message = last = slotted[-1]
        self._from_rule_on = _from_rule_on(last)
        self.opening = last.literals[0] if roles[-1] == "assistant" and not last.slots else ""

    def request(self, values: Values, examples: Sequence[Example]) -> Request:
        """Return the request that asks about one row, with these demonstrations."""
        shown = self._answering.shown if examples else ()
        demonstrations = [self.demonstration(cells, shown[label]) for cells, label in examples]
        return self.filled(values, "\n\n".join(demonstrations))

    def filled(self, values: Values, demonstrations: str) -> Request:
        """Return the request that asks about one row, with this text in `{examples}`."""
        texts = self._cells(values) | {"rule": self._rule, "examples": demonstrations}
        messages = tuple(
            Message(role, message.fill(texts))
            for role, message in self._messages
            if not _is_left_out(message, texts)
        )
        tail = "" if _is_left_out(self._last_message, texts) else self._from_rule_on.fill(texts)
        return Request(messages, self.labels, tail=len(tail))

    def inputs(self, values: Values, examples: Sequence[Example]) -> dict[str, Any]:
        """Return the input that `template` needs for one row and its demonstrations."""
        return {"values": values, "examples": examples}

    @property
    def template(self) -> "Runnable[dict[str, Any], PromptValue]":
        """Return a step for a LangChain chain, which gives the same messages as `request`."""
        from langchain_core.prompt_values import ChatPromptValue, PromptValue
        from langchain_core.runnables import RunnableLambda

        from fairicl.prompts.chat import to_langchain

        def render(inputs: dict[str, Any]) -> PromptValue:
            return ChatPromptValue(messages=to_langchain(self.request(**inputs).messages))

        return RunnableLambda(render)

    def with_doubled_braces(self) -> tuple[Message, ...]:
        """Return the messages with each slot written as `{{column}}`, as MLflow writes a variable.

        If those would not make the same requests, the messages are returned as the user wrote them.
        """
        slotted = [message for _, message in self._messages]
        texts = [text.fill({name: f"{{{{{name}}}}}" for name in text.slots}) for text in slotted]
        written = self._spec.messages
        if not any("{{" in text for _, text in written):
            with suppress(UsageError):
                doubled = self._spec.doubled_braces
                if split_at_slots(texts, self._columns, RESERVED_SLOTS, doubled) == slotted:
                    pairs = zip(written, texts, strict=True)
                    return tuple(Message(message.role, text) for message, text in pairs)
        return written

    def _cells(self, values: Values) -> dict[str, str]:
        """Return the text for each column's slot. `values` may end with a swap's phrase."""
        return {_PHRASE: ""} | self._withheld | dict(zip(self.columns, values, strict=False))

    def demonstration(self, values: Values, answer: str) -> str:
        """Write out one demonstration, with the user's template or else one line a column.

        The answer is stated, and not shown as a reply, since a true label is only a part of the
        reply that the prompt asks for.
        """
        cells = self._cells(values)
        if self._example is not None:
            return self._example.fill(cells | {"answer": answer})
        lines = [f"{name}: {cells[name]}" for name in self._features if name != _PHRASE]
        field_name = (self._answering.reply.field or "answer").rpartition(".")[2]
        return "\n".join(["<example>", *lines, f"Correct {field_name}: {answer}", "</example>"])


def _is_left_out(message: SlottedText, texts: Mapping[str, str]) -> bool:
    """Return whether a message holds only a rule or demonstrations, and there are none.

    Such a message is not sent, because providers refuse an empty one.
    """
    has_only_reserved_slots = bool(message.slots) and RESERVED_SLOTS.issuperset(message.slots)
    return has_only_reserved_slots and not message.fill(texts).strip()


def _from_rule_on(message: SlottedText) -> SlottedText:
    """Return the end of a message from its `{rule}` on, or an empty text.

    The text is empty if there is no rule, or if a cell comes after the rule. Otherwise, one row's
    requests under different rules share all that precedes this end, which a provider can cache.
    """
    if "rule" in message.slots:
        index = message.slots.index("rule")
        if RESERVED_SLOTS.issuperset(message.slots[index:]):
            return SlottedText(("", *message.literals[index + 1 :]), message.slots[index:])
    return SlottedText(literals=("",), slots=())
