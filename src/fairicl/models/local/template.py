"""A chat template, and where in it the model's answer goes."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from fairicl.errors import UsageError

Turns = list[dict[str, str]]
Render = Callable[[Turns, bool], str]
"""The text of some turns, with or without the generation prompt."""

# For base models, which have no template of their own.
PLAIN = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{% if message.role == 'assistant' %}{{ 'Answer: ' + message.content + '\n\n' }}"
    "{% elif message.role == 'system' %}{{ message.content + '\n\n' }}"
    "{% else %}{{ message.content + '\n' }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}Answer:{% endif %}"
)
# A template that prints today's date would make one request a different prompt every day.
_DATE = datetime(2025, 1, 1)
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")
_MARK = "ANSWERMARK"
_SHOWN = ("user", "assistant", "user")
_CONVERSATIONS = (("user",), ("system", "user"), _SHOWN, ("system", *_SHOWN))


def processor_template(name: str, folder: Path) -> str | None:
    """Models that also read images keep their template where only their processor looks."""
    file = folder / "chat_template.json"
    if not file.is_file():
        return None
    try:
        template = json.loads(file.read_bytes())["chat_template"]
    except (OSError, ValueError, LookupError, TypeError):
        template = None
    if not isinstance(template, str):
        raise UsageError(
            f"The chat_template.json of {name} holds no template. Fetch it again, or write the "
            "template to chat_template.jinja beside it."
        )
    return template


def with_fixed_date(name: str, template: str) -> str:
    fixed = _CLOCK.sub(lambda call: repr(_DATE.strftime(call[2])), template)
    if re.search(r"strftime_now\s*\(", fixed):
        raise UsageError(
            f"The chat template of {name} prints today's date in a way that cannot be fixed, "
            "so its answers could not be stored. Copy the model to a folder, write a date "
            "in place of strftime_now(...) in its template, and set model.id to the folder."
        )
    return fixed


def answering(template: str, render: Render) -> str | None:
    """The template, followed by `fairicl_answer` just where generation would start.

    The turn's end mark follows, unless `fairicl_open` is set.
    None if a finished turn already continues the generation prompt, as in most templates.
    """
    cases = []
    for roles in _CONVERSATIONS:
        turns = [{"role": role, "content": f"{role} text"} for role in roles]
        # A prompt of a shape that the template refuses is reported when it comes.
        with suppress(TemplateError):
            finished = render([*turns, {"role": "assistant", "content": _MARK}], False)
            cases.append((render(turns, True), *finished.rpartition(_MARK)[::2]))
    if all(_continues(*case) for case in cases):
        return None
    start, before, after = cases[0]
    lead = before.removeprefix(start) if before.startswith(start) else ""
    # Jinja drops the newline that ends a template, and would keep it in the middle of one.
    body = re.sub(r"\r?\n\Z", "", template)
    return body + "{{ " + f"{lead!r} ~ fairicl_answer ~ ('' if fairicl_open else {after!r})" + " }}"


def _continues(start: str, before: str, after: str) -> bool:
    """`before` and `after` are the text around the answer in a finished turn."""
    # In a block of reasoning that is left open, a label would only be the start of a thought.
    return before.startswith(start.removesuffix(after)) or start.rstrip().endswith("<think>")


def encoding_of(folder: Path) -> int:
    """Part of an answer's key: 2 if version 1 gave this model other tokens. Needs only Jinja."""
    template = tokenizer_template(folder)
    if template is None:
        return 2 if (folder / "chat_template.json").is_file() else 1
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    names = {"bos_token": "<s>", "eos_token": "</s>", "enable_thinking": False}
    known = {**names, "tools": None, "documents": None, "strftime_now": _DATE.strftime}
    try:
        # transformers' own tag only marks the text inside it.
        plain = _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if 1"), template)
        render = jinja.from_string(plain, {**known, "raise_exception": _refuse}).render
        moved = answering(
            template, lambda m, start: render(messages=m, add_generation_prompt=start)
        )
    except Exception:
        return 2  # Local answers are free to make again, and wrong ones are not.
    return 2 if moved else 1


def tokenizer_template(folder: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (folder / "chat_template.jinja").read_text("utf-8")
    with suppress(OSError, ValueError, LookupError, TypeError):
        found = json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"]
        if isinstance(found, list):
            found = {one["name"]: one["template"] for one in found}["default"]
        return str(found) if found else None
    return None


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
