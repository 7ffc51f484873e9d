"""Keeps secrets in environment variables, because Hydra writes every override to disk."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from dotenv import load_dotenv

from fairicl.errors import UsageError

_SECRET_IN_URL = re.compile(r"://[^/\s]*:\S*@|[?&](password|api[-_]?key|key|token)=", re.IGNORECASE)


def load_keys() -> None:
    """Set the variables in the working folder's `.env`. A variable that is already set wins."""
    try:
        load_dotenv(Path(".env"), encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("Cannot read .env: save it as UTF-8.") from None


def has_secret(value: str) -> bool:
    """Return whether the text holds a URL with a password, a key or a token in it."""
    return bool(_SECRET_IN_URL.search(value))


def without_secrets(overrides: Sequence[str]) -> list[str]:
    """Return the overrides that hold no secret.

    A `store` URL with a password is moved to the variable FAIRICL_STORE.

    Raises:
        UsageError: If any other override holds a secret.
    """
    safe = []
    for override in overrides:
        key, _, value = override.partition("=")
        if not has_secret(value):
            safe.append(override)
        elif key == "store":
            os.environ["FAIRICL_STORE"] = value.strip("'\"")
        else:
            raise UsageError(
                f"{key} holds a password or a key, which would be written to the run's files. "
                "Put it in an environment variable, and name that with model.api_key_env=NAME."
            )
    return safe
