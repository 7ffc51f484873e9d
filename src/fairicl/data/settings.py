"""Writes a setting as its user would type it: as a config override, a flag or a Python argument.

Every hint that holds a name or a value is made here. The text may come from a user's table, so it
is quoted for each program that will read it: the shell, Hydra's override grammar, and OmegaConf.
This module does not import Hydra, because an audit of a file has no need to load it.

A `key_format` argument is one of `KEYS`, `FLAGS` and `ARGUMENTS`. It says through which interface
the user gave their settings.
"""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

KEYS = "data.{}={}"
"""The format of config overrides, such as `data.weight=w`."""
FLAGS = "--{} {}"
"""The format of command-line flags, such as `--weight w`."""
ARGUMENTS = "{}={}"
"""The format of Python keyword arguments, such as `sample_weight=w`."""

_PYTHON_NAMES = {
    "label": "y_true",
    "prediction": "y_pred",
    "protected": "sensitive_features",
    "score": "scores",
    "weight": "sample_weight",
    "id": "ids",
}
_NEEDS_NO_QUOTES = re.compile(
    r"(?!(true|false|null|inf|nan)$)[a-z_][\w\-./:]*", re.ASCII | re.IGNORECASE
)
"""Matches text that Hydra reads as that same text when it is not quoted."""


def setting(key_format: str, name: str) -> str:
    """Return a setting's name in one interface: `data.weight`, `--weight` or `sample_weight`."""
    if key_format == ARGUMENTS:
        return _PYTHON_NAMES.get(name, name)
    if key_format == FLAGS:
        name = name.replace("_", "-")
    # The last character is the "=" or the space that would come before a value.
    return key_format.format(name, "")[:-1]


def setting_to(key_format: str, name: str, value: object) -> str:
    """Return a setting with its value, or list of values, quoted so that it can be pasted."""
    key = setting(key_format, name)
    values = list(value) if isinstance(value, list | tuple) else [value]
    if key_format == ARGUMENTS:
        return f"{key}={values[0] if len(values) == 1 else values!r}"
    if key_format == FLAGS:
        return " ".join(flag(key, item) for item in values)
    return override(key, value)


def adding_to(key_format: str, name: str, new: Iterable[str], earlier: Iterable[str]) -> str:
    """Return the setting that adds values to a list, and keeps those that the user gave earlier.

    A repeated flag adds to its list. An override or an argument replaces the list, so it has to
    repeat the earlier values.
    """
    repeated = () if key_format == FLAGS else earlier
    return setting_to(key_format, name, list(dict.fromkeys([*repeated, *new])))


def override(key: str, value: object) -> str:
    """Return `key=value` as one word for a shell, which sets the key to exactly that value."""
    return shlex.quote(f"{key}={written(literal(value))}")


def flag(name: str, value: object) -> str:
    """Return `--name value` for a shell. A value that looks like a flag is joined on with `=`."""
    text = str(value)
    separator = "=" if text.startswith("-") else " "
    return f"{name}{separator}{shlex.quote(text)}"


def literal(value: Any) -> Any:
    """Escape each `${` in a value's texts, which OmegaConf would take for a reference."""
    if isinstance(value, Mapping):
        return {name: literal(item) for name, item in value.items()}
    if _is_list(value):
        return [literal(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def written(value: Any) -> str:
    """Write a scalar, a list or a mapping in Hydra's override grammar."""
    if isinstance(value, Mapping):
        pairs = [f"{_escaped_key(name)}:{written(item)}" for name, item in value.items()]
        return "{" + ",".join(pairs) + "}"
    if _is_list(value):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, str):
        return value if _NEEDS_NO_QUOTES.fullmatch(value) else in_quotes(value)
    return "null" if value is None else str(value).lower()


def in_quotes(text: str) -> str:
    """Quote text for Hydra, with double quotes, which need no escape in a shell's single quotes."""
    # A backslash is an escape only before a quote, and that includes the closing quote.
    escaped = re.sub(r'\\+(?="|\Z)', r"\g<0>\g<0>", text).replace('"', '\\"')
    return f'"{escaped}"'


def _escaped_key(name: object) -> str:
    """Escape the special characters in a mapping's key, which Hydra's grammar cannot quote."""
    return re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", str(name))


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
