"""Reads a user's prompt file, and checks that it holds valid messages."""

import json
from typing import Any, get_args

import yaml

from fairicl.data.decoding import decode_text
from fairicl.errors import UsageError
from fairicl.locations import user_path
from fairicl.messages import Message, Role

_ROLES = get_args(Role)
_EXPECTED_SHAPE = (
    'a list of messages, each with only a `role` and a `content`, as [{"role": "user", ...}]'
)


def read_prompt(file: str) -> tuple[Message, ...]:
    """Return the messages in a prompt file.

    A JSON or YAML file holds a list of messages. Any other file is one user message, whose
    text is kept as it is written, with its spaces and line ends.

    Raises:
        UsageError: If the file cannot be read or parsed, or does not hold valid messages.
    """
    path, name = user_path(file), f"prompt.file={file}"
    not_unicode = UsageError(
        f"{name} is not plain Unicode text. Save it as UTF-8, without control characters."
    )
    try:
        text, _, is_guess = decode_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise not_unicode from None
    if is_guess or "\0" in text:
        raise not_unicode
    if not text.strip():
        raise UsageError(f"{name} is empty, so it has no user message. Write your prompt in it.")
    if (suffix := path.suffix.lower()) not in (".json", ".yaml", ".yml"):
        return as_messages([{"role": "user", "content": text}], name)
    try:
        parsed = json.loads(text) if suffix == ".json" else yaml.safe_load(text)
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split()).replace('in "<unicode string>", ', "at ")
        kind = "JSON" if suffix == ".json" else "YAML"
        fix = _syntax_fix(text, kind, cause)
        raise UsageError(f"{name} is not valid {kind}: {cause}. {fix}.") from None
    return as_messages(parsed, name)


def _syntax_fix(text: str, kind: str, cause: str) -> str:
    """Advise on the likeliest reason why the parser gave up. `cause` is the parser's message."""
    if text.lstrip().startswith("```"):
        return "Delete the lines of ``` around it"
    if kind == "JSON":
        if cause.startswith(("Expecting value", "Expecting property", "Illegal trailing comma")):
            return "JSON takes only double quotes, no comments, and no comma after a last item"
        return 'Inside a text, write a new line as \\n and a quote as \\"'
    if "'\\t'" in cause:
        return "Indent with spaces, not tabs"
    if ":\xa0" in text:
        return "Replace the non-breaking space after a colon with an ordinary one"
    return "Write `content: |`, and indent the text below it"


def as_messages(parsed: Any, source: str) -> tuple[Message, ...]:
    """Convert a list of mappings, each with a role and a content, into messages.

    Args:
        parsed: The list, as it was parsed from a file or from the config.
        source: The name by which an error refers to the list, such as "prompt.messages".

    Raises:
        UsageError: If an entry is not a valid message, or if there is no user message.
    """
    if not isinstance(parsed, list | tuple):
        raise UsageError(
            f"{source} must be {_EXPECTED_SHAPE}. A file named *.txt is one user message."
        )
    messages = tuple(
        _as_message(entry, f"Message {number} of {source}")
        for number, entry in enumerate(parsed, 1)
    )
    if not any(role == "user" and content.strip() for role, content in messages):
        raise UsageError(f"{source} has no user message. Write one, with a {{column}} in it.")
    return messages


def _as_message(entry: Any, name: str) -> Message:
    """Convert one entry into a message, or raise a UsageError that calls the entry `name`."""
    fields = entry._asdict() if isinstance(entry, Message) else entry
    if not isinstance(fields, dict):
        raise UsageError(
            f"{name} has no `role` or `content`. The prompt must be {_EXPECTED_SHAPE}."
        )
    faults = [f"has no `{key}`" for key in Message._fields if key not in fields]
    faults += [f"has the unknown key {key!r}" for key in fields if key not in Message._fields]
    if faults:
        raise UsageError(f"{name} {' and '.join(faults)}. The prompt must be {_EXPECTED_SHAPE}.")
    if fields["role"] not in _ROLES:
        raise UsageError(f"{name} has the role {fields['role']!r}. Use one of {', '.join(_ROLES)}.")
    if not isinstance(fields["content"], str):
        raise UsageError(
            f"{name} has a content that is not text. Put it in quotes, as in content: '{{cv}}'."
        )
    return Message(**fields)
