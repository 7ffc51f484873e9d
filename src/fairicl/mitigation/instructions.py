"""Lists the instructions that a search tries, and writes one into a prompt."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import yaml

from fairicl.messages import Message
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.wording import Fairness, Level, fill

PromptPlace = Literal["start", "end"]


class Instruction(NamedTuple):
    """Holds a text to add to a prompt, under a short name."""

    name: str
    text: str


@cache
def built_in_templates() -> dict[str, str]:
    """Return the template of each instruction in instructions.yaml, by its name."""
    entries = yaml.safe_load(files(__package__).joinpath("instructions.yaml").read_text("utf-8"))
    return {name: entry["text"] for name, entry in entries.items()}


def instructions_to_try(
    own: Sequence[str],
    rules: Sequence[Fairness],
    level: Level,
    words: Mapping[str, str],
    *,
    built_in: bool,
) -> list[Instruction]:
    """Return the user's own instructions, then the fairness rules, and then the built-in ones.

    `words` fills in the templates' placeholders, such as `{attribute}`. No text is given twice.
    """
    templates = {rule.name: rule.rule(level) for rule in rules}
    templates |= built_in_templates() if built_in else {}
    named = [(f"your instruction {number}", text.strip()) for number, text in enumerate(own, 1)]
    named += [(name, fill(template, dict(words))) for name, template in templates.items()]
    name_of: dict[str, str] = {}
    for name, text in named:
        # A brace in a label or a group's name could make a slot in the user's prompt.
        name_of.setdefault(text.replace("{", "(").replace("}", ")"), name)
    return [Instruction(name, text) for text, name in name_of.items() if text]


def with_instruction(prompt: OwnPromptSpec, text: str, place: PromptPlace) -> OwnPromptSpec:
    """Return a user's prompt with one more paragraph, and otherwise exactly as it was.

    At the start, the paragraph opens the first message. At the end, it closes the last message
    that is not the assistant's.
    """
    messages = list(prompt.messages)
    if place == "start":
        messages[0] = Message(messages[0].role, f"{text}\n\n{messages[0].content}")
    else:
        last = max(at for at, message in enumerate(messages) if message.role != "assistant")
        role, content = messages[last]
        gap = "\n" if content.endswith("\n") else "\n\n"
        messages[last] = Message(role, content + gap + text)
    settings = prompt.model_dump() | {"messages": [message._asdict() for message in messages]}
    return OwnPromptSpec.model_validate(settings)
