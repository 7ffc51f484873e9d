"""A setting as its user would type it: a config key, a flag or a Python argument."""

import re
import shlex
from collections.abc import Sequence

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


def setting(key_format: str, name: str) -> str:
    """`data.weight`, `--weight` or `sample_weight`."""
    if key_format == ARGUMENTS:
        return _IN_PYTHON.get(name, name)
    return key_format.format(name.replace("_", "-") if key_format == FLAGS else name, "")[:-1]


def setting_to(key_format: str, name: str, value: str | Sequence[str]) -> str:
    """The setting with a value or a list of values, quoted so that it can be pasted."""
    key, one = setting(key_format, name), isinstance(value, str)
    values = [value] if isinstance(value, str) else list(value)
    if key_format == ARGUMENTS:
        return f"{key}={values[0] if len(values) == 1 else values!r}"
    if key_format == FLAGS:
        return " ".join(f"{key}{'=' if v[:1] == '-' else ' '}{shlex.quote(v)}" for v in values)
    words = ",".join(map(_for_hydra, values))
    return shlex.quote(f"{key}={words if one else f'[{words}]'}")


def _for_hydra(word: str) -> str:
    # Unquoted, Hydra would read these words as values of other types.
    typed = word.lower() in ("null", "nan", "inf", "true", "false")
    if re.fullmatch(r"[A-Za-z_]\w*", word, re.ASCII) and not typed:
        return word
    return '"' + word.replace('"', '\\"') + '"'
