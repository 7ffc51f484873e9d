"""Reads a model's chat template, and finds where in it the model's answer goes."""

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
"""Renders some turns as text, with the generation prompt if the flag is set."""

# This is for base models, which have no template of their own.
PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{% if message.role == 'assistant' %}{{ 'Answer: ' + message.content + '\n\n' }}"
    "{% elif message.role == 'system' %}{{ message.content + '\n\n' }}"
    "{% else %}{{ message.content + '\n' }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}Answer:{% endif %}"
)
# A template that prints today's date would make one request a different prompt every day.
_FIXED_DATE = datetime(2025, 1, 1)
_DATE_CALL = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")
_ANSWER_PLACEHOLDER = "ANSWERMARK"
_ONE_SHOT = ("user", "assistant", "user")
_PROBE_CONVERSATIONS = (("user",), ("system", "user"), _ONE_SHOT, ("system", *_ONE_SHOT))


def processor_template(name: str, folder: Path) -> str | None:
    """Return the template in chat_template.json, or None if there is no such file.

    Models that also read images keep their template there, where the tokenizer does not look.
    """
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
    """Return the template with a fixed date in place of today's, or raise `UsageError`."""
    fixed = _DATE_CALL.sub(lambda call: repr(_FIXED_DATE.strftime(call[2])), template)
    if re.search(r"strftime_now\s*\(", fixed):
        raise UsageError(
            f"The chat template of {name} prints today's date in a way that cannot be fixed, "
            "so its answers could not be stored. Copy the model to a folder, write a date "
            "in place of strftime_now(...) in its template, and set model.id to the folder."
        )
    return fixed


def answer_template(template: str, render: Render) -> str | None:
    """Return a template that puts an answer just where generation would start, if that is needed.

    Most templates need none, since a finished turn continues their generation prompt. For those,
    the result is None. Otherwise it is the given template followed by the variable
    `fairicl_answer`, and then by the turn's end mark unless the variable `fairicl_open` is set.
    """
    cases = []
    for roles in _PROBE_CONVERSATIONS:
        turns = [{"role": role, "content": f"{role} text"} for role in roles]
        # A prompt of a shape that the template refuses is reported when it comes.
        with suppress(TemplateError):
            finished = render(
                [*turns, {"role": "assistant", "content": _ANSWER_PLACEHOLDER}], False
            )
            before, _, after = finished.rpartition(_ANSWER_PLACEHOLDER)
            cases.append((render(turns, True), before, after))
    if all(_continues(start, before, after) for start, before, after in cases):
        return None
    start, before, after = cases[0]
    lead = before.removeprefix(start) if before.startswith(start) else ""
    # Jinja drops the newline that ends a template, and would keep it in the middle of one.
    body = re.sub(r"\r?\n\Z", "", template)
    answer = f"{lead!r} ~ fairicl_answer ~ ('' if fairicl_open else {after!r})"
    return body + "{{ " + answer + " }}"


def _continues(start: str, before: str, after: str) -> bool:
    """Return whether a finished turn puts its answer where generation would start.

    Args:
        start: The rendered prompt, up to where generation starts.
        before: The text before the answer, when the answer is rendered as a finished turn.
        after: The text after that answer.
    """
    # In a block of reasoning that is not closed, a label would only be the start of a thought.
    return before.startswith(start.removesuffix(after)) or start.rstrip().endswith("<think>")


def encoding_of(folder: Path) -> int:
    """Return the version of the encoding for a model's folder, which answers are stored under.

    The version is 2 if version 1 gave this model other tokens than it gets now, and otherwise 1.
    Finding that out needs only Jinja, and not transformers.
    """
    template = tokenizer_template(folder)
    if template is None:
        return 2 if (folder / "chat_template.json").is_file() else 1
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    variables = {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "enable_thinking": False,
        "tools": None,
        "documents": None,
        "strftime_now": _FIXED_DATE.strftime,
        "raise_exception": _refuse,
    }
    try:
        # transformers' own `generation` tag only marks the text inside it.
        plain = _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if 1"), template)
        render = jinja.from_string(plain, variables).render
        moved = answer_template(
            template, lambda turns, start: render(messages=turns, add_generation_prompt=start)
        )
    except Exception:
        return 2  # It is safer to compute local answers again than to reuse wrong ones.
    return 2 if moved else 1


def tokenizer_template(folder: Path) -> str | None:
    """Return the chat template that a folder's tokenizer has, or None if it has none."""
    with suppress(OSError, ValueError):
        return (folder / "chat_template.jinja").read_text("utf-8")
    with suppress(OSError, ValueError, LookupError, TypeError):
        template = json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"]
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}["default"]
        return str(template) if template else None
    return None


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
