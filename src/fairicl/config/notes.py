"""Collects the user's own keys, such as `+note=hello`. They are recorded, and change nothing."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from fairicl.config.environment import has_secret
from fairicl.config.faults import flatten
from fairicl.config.schema import Config
from fairicl.errors import UsageError

_SECRET_NAME = re.compile(r"(^|[\W_]|api)(key|token|password|passwd|secret)$", re.IGNORECASE)


def notes_of(values: Mapping[str, Any], known_keys: Callable[[], list[str]]) -> dict[str, Any]:
    """Return the config's values that are not settings, by dotted key.

    Raises:
        UsageError: If a key resembles one of `known_keys()`, since a mistyped setting must not be
            ignored, or if a note looks like a secret.
    """
    extras = {key: value for key, value in values.items() if key not in Config.model_fields}
    for key in extras.keys() - {"notes"}:
        if similar := _similar_settings(key, known_keys()):
            raise UsageError(
                f"{key} is not a setting here. Did you mean {' or '.join(map(repr, similar))}? "
                f"To keep it as a note, write +notes.{key}=..."
            )
    notes = {key.removeprefix("notes."): value for key, value in flatten(extras).items()}
    for key, value in notes.items():
        if _SECRET_NAME.search(key) or has_secret(str(value)):
            raise UsageError(
                f"{key} is not a setting, and a note is written to the run's files. Put a key in "
                "an environment variable, and name that with model.api_key_env=NAME."
            )
    return notes


def _similar_settings(key: str, settings: list[str]) -> list[str]:
    """Return up to three settings that are spelt like `key`, or else that end in `.key`."""
    close = get_close_matches(key, settings, n=3, cutoff=0.7)
    if close or key in ("name", "id"):
        return close
    return [setting for setting in settings if setting.endswith(f".{key}")][:3]
