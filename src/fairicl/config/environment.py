"""Keeps secrets in environment variables, because Hydra writes every override to disk."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dotenv import load_dotenv

from fairicl.data.decoding import decode_text
from fairicl.errors import UsageError

_SECRET_IN_URL = re.compile(r"://[^/\s]*:\S*@|[?&](password|api[-_]?key|key|token)=", re.IGNORECASE)


def load_keys() -> None:
    """Set the variables in the working folder's `.env`. A variable that is already set wins."""
    path = Path(".env")
    # A virtual environment may have this name, and a password manager may serve it as a pipe.
    if not (path.is_file() or path.is_fifo()):
        return
    not_unicode = UsageError(".env is not Unicode text. Save it as UTF-8.")
    try:
        text, _, is_guess = decode_text(path.read_bytes())
    except UnicodeError:
        raise not_unicode from None
    if is_guess:
        raise not_unicode
    load_dotenv(stream=io.StringIO(text, newline=None))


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
