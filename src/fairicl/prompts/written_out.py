"""Writes a classifier's prompt out as messages that `prompt=own` reads back to the same requests.

The prompt is filled with a mark in place of each cell, and then split at those marks. The fairness
rule and each withheld column have become plain text by then. The slots that are left are written in
the kind of braces that the user wrote.
"""

import re
from collections.abc import Collection
from itertools import product
from typing import NamedTuple

from fairicl.errors import UsageError
from fairicl.messages import Message, Role
from fairicl.prompts.base import Answering
from fairicl.prompts.braces import DoubledBraces, SlottedText, braced_names, split_at_slots
from fairicl.prompts.own import RESERVED_SLOTS, OwnPromptSpec
from fairicl.prompts.template import PromptSpec

_SLOT, _EXAMPLE = "\U000f0000", "\U000f0001"
"""These private-use characters, which no wording has, surround a slot and a demonstration."""
_MARKED_SLOT = re.compile(f"{_SLOT}([0-9a-f]*){_SLOT}")


class SlottedPrompt(NamedTuple):
    """Holds a prompt's messages, and any template for a demonstration, split at their slots."""

    messages: tuple[tuple[Role, SlottedText], ...]
    example: SlottedText | None


class BraceStyle(NamedTuple):
    """Says how slots and literal braces are written.

    Attributes:
        setting: The value of `prompt.doubled_braces` that reads the result.
        doubles_slots: Whether a slot is written `{{cv}}`, and not `{cv}`.
        doubles_literals: Whether a brace that is to be sent, as in JSON, is written twice.
    """

    setting: DoubledBraces
    doubles_slots: bool
    doubles_literals: bool

    def write(self, text: SlottedText) -> str:
        """Return a text with its slots and its literal braces in this style."""
        braces = 2 if self.doubles_slots else 1
        slots = {name: "{" * braces + name + "}" * braces for name in text.slots}
        literals = text.literals
        if self.doubles_literals:
            literals = tuple(part.replace("{", "{{").replace("}", "}}") for part in literals)
        return SlottedText(literals, text.slots).fill(slots)

    def messages(self, prompt: SlottedPrompt) -> tuple[Message, ...]:
        """Return a prompt's messages in this style."""
        return tuple(Message(role, self.write(text)) for role, text in prompt.messages)


_PYTHON_STYLE = BraceStyle("single", doubles_slots=False, doubles_literals=True)
"""Any text can be written in this style, but it needs a setting to be read."""
_STYLES = (
    *(BraceStyle(None, *flags) for flags in product((False, True), repeat=2)),
    _PYTHON_STYLE,
    BraceStyle("keep", doubles_slots=False, doubles_literals=False),
)


def why_not_writable(spec: OwnPromptSpec | PromptSpec, shots: int) -> str:
    """Return a clause that says why `prompt=own` cannot express a prompt, or "" if it can."""
    if isinstance(spec, OwnPromptSpec):
        return ""
    if spec.layout == "turns" and shots:
        return f"prompt={spec.name} makes each row's demonstrations into messages of their own"
    if spec.row == "json":
        return "prompt.row=json quotes a cell or not by its value, which a slot cannot do"
    return ""


def slotted_prompt(
    spec: OwnPromptSpec | PromptSpec, answering: Answering, rule: str, shots: int
) -> SlottedPrompt:
    """Return the prompt that `spec.build` makes, with its cells and demonstrations unfilled."""
    example: str | None = None
    if isinstance(spec, OwnPromptSpec):
        prompt = spec.build(answering, rule, shots)
        values = tuple(map(_marked, prompt.columns))
        messages = prompt.filled(values, _marked("examples") if shots else "").messages
        if shots and spec.example:
            example = prompt.demonstration(values, _marked("answer"))
    else:
        template = spec.example.replace("{label}", _marked("answer"))
        marked = spec.model_copy(update={"example": f"{_EXAMPLE}{template}{_EXAMPLE}"})
        values = tuple(map(_marked, answering.task.features))
        examples = [(values, 0)] if shots else []
        messages = marked.build(answering, rule, shots).request(values, examples).messages
        if shots:
            [(role, text)] = messages
            before, example, after = text.split(_EXAMPLE)
            messages = (Message(role, before + _marked("examples") + after),)
    return SlottedPrompt(
        messages=tuple((role, _split_at_marks(text)) for role, text in messages),
        example=None if example is None else _split_at_marks(example),
    )


def brace_style(
    prompt: SlottedPrompt, original: OwnPromptSpec | PromptSpec, columns: Collection[str]
) -> BraceStyle:
    """Return the style nearest to the original's in which the prompt is read back as it is.

    `columns` are the table's columns. A text that has one of them in braces must stay a text.
    """
    usual = BraceStyle(None, doubles_slots=False, doubles_literals=False)
    if isinstance(original, OwnPromptSpec):
        written, setting = "\n".join(text for _, text in original.messages), original.doubled_braces
        in_single_braces = braced_names(written, "single")
        usual = BraceStyle(
            setting,
            doubles_slots=setting is None and set(columns).isdisjoint(in_single_braces),
            doubles_literals=setting == "single" or (setting is None and '{{"' in written),
        )
    nearest_first = sorted(
        _STYLES, key=lambda style: [own != other for own, other in zip(usual, style, strict=True)]
    )
    return next((s for s in nearest_first if _reads_back(prompt, s, columns)), _PYTHON_STYLE)


def _reads_back(prompt: SlottedPrompt, style: BraceStyle, columns: Collection[str]) -> bool:
    """Return whether `prompt=own` would find the same slots and texts in the prompt as written."""
    parts = [([text for _, text in prompt.messages], RESERVED_SLOTS)]
    if prompt.example:
        parts.append(([prompt.example], frozenset({"answer"})))
    for slotted, reserved in parts:
        names = {*columns, *(slot for text in slotted for slot in text.slots)} - reserved
        try:
            read = split_at_slots(list(map(style.write, slotted)), names, reserved, style.setting)
        except UsageError:
            return False
        if read != slotted:
            return False
    return True


def _marked(name: str) -> str:
    """Return the mark for a slot. The name is in hexadecimal, so that no wording will quote it."""
    return f"{_SLOT}{name.encode().hex()}{_SLOT}"


def _split_at_marks(text: str) -> SlottedText:
    parts = _MARKED_SLOT.split(text)
    slots = (bytes.fromhex(digits).decode() for digits in parts[1::2])
    return SlottedText(literals=tuple(parts[::2]), slots=tuple(slots))
