"""Settings as their user would type them: a config override, a flag or a Python argument.

Every hint that holds a name or a value is made here. The text may come from a user's table, so it
is quoted for each program that will read it: the shell, Hydra's override grammar, and OmegaConf.
This module does not import Hydra, since an audit need not load it.
"""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

KEYS = "data.{}={}"
FLAGS = "--{} {}"
ARGUMENTS = "{}={}"

_IN_PYTHON = {
    "label": "y_true",
    "prediction": "y_pred",
    "protected": "sensitive_features",
    "score": "scores",
    "weight": "sample_weight",
    "id": "ids",
}
_BARE = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_][\w\-./:]*", re.ASCII | re.IGNORECASE)
"""Text that Hydra reads as itself without quotes."""


def setting(key_format: str, name: str) -> str:
    """`data.weight`, `--weight` or `sample_weight`."""
    if key_format == ARGUMENTS:
        return _IN_PYTHON.get(name, name)
    return key_format.format(name.replace("_", "-") if key_format == FLAGS else name, "")[:-1]


def setting_to(key_format: str, name: str, value: object) -> str:
    """Return a setting with its value, or list of values, quoted so that it can be pasted."""
    key = setting(key_format, name)
    values = list(value) if isinstance(value, list | tuple) else [value]
    if key_format == ARGUMENTS:
        return f"{key}={values[0] if len(values) == 1 else values!r}"
    if key_format == FLAGS:
        return " ".join(flag(key, one) for one in values)
    return override(key, value)


def adding_to(key_format: str, name: str, new: Iterable[str], earlier: Iterable[str]) -> str:
    """Return the setting that adds values to a list, and keeps those that the user gave earlier.

    A repeated flag adds to its list. An override or an argument replaces the list, so it has to
    repeat the earlier values.
    """
    kept = () if key_format == FLAGS else earlier
    return setting_to(key_format, name, list(dict.fromkeys([*kept, *new])))


def override(key: str, value: object) -> str:
    """Return `key=value` as one word for a shell, which sets the key to exactly that value."""
    return shlex.quote(f"{key}={written(literal(value))}")


def flag(name: str, value: object) -> str:
    """Return `--name value` for a shell. A value that looks like a flag is joined on with `=`."""
    text = str(value)
    return f"{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def literal(value: Any) -> Any:
    """The value for OmegaConf, which would take `${...}` in a user's text for a reference."""
    if isinstance(value, Mapping):
        return {name: literal(one) for name, one in value.items()}
    if _is_list(value):
        return [literal(one) for one in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def written(value: Any) -> str:
    """A plain value in Hydra's override grammar."""
    if isinstance(value, Mapping):
        # The grammar has no quotes for a map's keys, only escapes.
        names = [re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", str(name)) for name in value]
        pairs = zip(names, map(written, value.values()), strict=True)
        return "{" + ",".join(f"{name}:{one}" for name, one in pairs) + "}"
    if _is_list(value):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, str):
        return value if _BARE.fullmatch(value) else in_quotes(value)
    return "null" if value is None else str(value).lower()


def in_quotes(text: str) -> str:
    """Quote text for Hydra. Double quotes need no escape inside a shell's single quotes."""
    # A backslash is an escape only before a quote, and that includes the closing quote.
    escaped = re.sub(r'\\+(?="|\Z)', r"\g<0>\g<0>", text).replace('"', '\\"')
    return f'"{escaped}"'


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
