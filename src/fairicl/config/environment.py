"""Secrets live in the environment, because Hydra writes every override to disk."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from dotenv import load_dotenv

from fairicl.errors import UsageError

_PASSWORD = re.compile(r"://[^/\s]*:\S*@|[?&](password|api[-_]?key|key|token)=", re.IGNORECASE)


def load_keys() -> None:
    """Read `.env` from the current folder. A variable that is already set wins."""
    try:
        load_dotenv(Path(".env"), encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("Cannot read .env: save it as UTF-8.") from None


def has_secret(value: str) -> bool:
    return bool(_PASSWORD.search(value))


def without_secrets(overrides: Sequence[str]) -> list[str]:
    """Move a store's URL to FAIRICL_STORE if it holds a password; refuse any other secret."""
    kept = []
    for override in overrides:
        key, _, value = override.partition("=")
        if not has_secret(value):
            kept.append(override)
        elif key == "store":
            os.environ["FAIRICL_STORE"] = value.strip("'\"")
        else:
            raise UsageError(
                f"{key} holds a password or a key, which would be written to the run's files. "
                "Put it in an environment variable, and name that with model.api_key_env=NAME."
            )
    return kept
