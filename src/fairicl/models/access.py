"""Addresses and keys. A key is read from the environment when it is needed, and never kept."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote, urlsplit

from fairicl.errors import UsageError

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEY_START = ("r8_", "hf_", "gsk_", "AIza")
_KEY_SHAPE = re.compile(r"\b(sk-|r8_|AIza)[\w*-]{8,}")
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Not every "key" or "token": prompt_cache_key and eos_token are settings.
_SECRET_SETTING = re.compile(
    r"(api|access|secret|subscription)[-_]?key|(secret|password|authorization|credentials)$"
    r"|(api|access|auth|session|bearer|_ad|hf)[-_]token$",
    re.IGNORECASE,
)
_ORDINARY_WORD = 7


def check_address(url: object, node: str, variable: str | None = None) -> str:
    """The address in one spelling. No message repeats it, since it may hold a secret."""
    source = variable or f"{node}.base_url"
    try:
        parts = urlsplit(str(url).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(
            f"{source} is not a web address. Give one such as {source}=http://localhost:8000/v1."
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(
            f"{source} holds a user name, a password or a query, and the address is saved "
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


def check_settings(settings: object, path: str) -> None:
    """Settings are saved with every run, even those that `${oc.env:NAME}` filled in."""
    for name, value in settings.items() if isinstance(settings, Mapping) else ():
        if value and _SECRET_SETTING.search(str(name)):
            raise UsageError(
                f"{path}.{name} holds a secret, and settings are saved with every run. Leave it "
                "out, and put it in the environment variable that the provider's package reads, "
                "or in one that you name with model.api_key_env=NAME."
            )
        check_settings(value, f"{path}.{name}")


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


def basic(credentials: str) -> str:
    """`user:password` as HTTP's basic scheme sends it."""
    return base64.b64encode(credentials.encode("utf-8", "replace")).decode()


def redact(text: str, key: str | None) -> str:
    """The text without this key, any other in the environment, or a proxy's password."""
    for secret in sorted({*filter(None, (key, *_secrets()))}, key=len, reverse=True):
        for form in (secret, quote(secret, safe="", errors="replace"), basic(secret)):
            # A short stand-in key, such as "none", must not eat parts of ordinary words.
            alone = len(form) <= _ORDINARY_WORD
            text = re.sub(
                rf"(?<!\w){re.escape(form)}(?!\w)" if alone else re.escape(form), "[key]", text
            )
    return _KEY_SHAPE.sub("[key]", _USER_IN_URL.sub("", text))


def _secrets() -> Iterator[str]:
    for name in os.environ:
        if name.lower().endswith("_proxy"):
            login = unquote(os.environ[name].rpartition("@")[0].split("://")[-1])
            yield from (login, login.partition(":")[2])
        # A LangChain integration finds its own key, so we do not know which this is.
        elif _SECRET_NAME.search(name) and len(value := os.environ[name].strip()) > _ORDINARY_WORD:
            yield value
