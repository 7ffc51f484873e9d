"""Addresses and keys. A key is read from the environment when it is needed, and never kept."""

import os
import re
from urllib.parse import urlsplit

from fairicl.errors import UsageError

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEY_START = ("r8_", "hf_", "gsk_", "AIza")


def check_address(url: object, node: str) -> str:
    """The address in one spelling. No message repeats it, since it may hold a secret."""
    try:
        parts = urlsplit(str(url).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(
            f"{node}.base_url is not a web address. "
            f"Give one such as {node}.base_url=http://localhost:8000/v1."
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(
            f"{node}.base_url holds a user name, a password or a query, and the config is saved "
            "with every run. Take that part out, put the secret in an environment variable, and "
            f"name it with {node}.api_key_env=NAME."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def check_variable(name: object, node: str) -> None:
    if name is not None and _looks_like_a_key(str(name)):
        raise UsageError(
            f"{node}.api_key_env takes the name of an environment variable, not the key itself. "
            f"Put the key in a variable, then pass its name, as in {node}.api_key_env=MY_KEY."
        )


def _looks_like_a_key(name: str) -> bool:
    if not _VARIABLE.fullmatch(name) or name.startswith(_KEY_START):
        return True
    # Names have words between underscores, and keys a long run of letters and digits.
    return name not in os.environ and max(map(len, name.split("_"))) >= 20


def read_key(variable: str | None, model_id: str, node: str) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UsageError(
            f"{model_id} needs a key, and {variable} is not set. Set it in the environment or "
            f"in a .env file, or name another variable with {node}.api_key_env=NAME."
        )
    # HTTP libraries refuse such a header, and quote it as they do.
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or a character that no key has. Reset it.")
    return key
