"""Checks addresses and API keys, and keeps secrets out of messages and saved settings.

A key is read from the environment when it is needed, and is never put in the config.
"""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote, urlsplit

from fairicl.errors import UsageError

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEY_PREFIXES = ("r8_", "hf_", "gsk_", "AIza")
_KEY_SHAPE = re.compile(r"\b(sk-|r8_|AIza)[\w*-]{8,}")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# This does not match every "key" or "token": prompt_cache_key and eos_token are plain settings.
_SECRET_SETTING = re.compile(
    r"(api|access|secret|subscription)[-_]?key|(secret|password|authorization|credentials)$"
    r"|(api|access|auth|session|bearer|_ad|hf)[-_]token$",
    re.IGNORECASE,
)
_MAX_WORD_LENGTH = 7
"""A secret of up to this many characters could also be an ordinary word, or a part of one."""


def check_address(url: object, node: str, variable: str | None = None) -> str:
    """Return a web address with its host in lower case and no slash at its end.

    No error message repeats the address, since it may hold a secret.

    Args:
        url: The address as the user gave it.
        node: The config's key, "model" or "retriever", for error messages.
        variable: The environment variable that the address came from, if any.

    Raises:
        UsageError: If it is not an HTTP address, or if it holds a login or a query.
    """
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
    """Raise `UsageError` if `api_key_env` holds a key, and not the name of a variable."""
    if name is not None and _looks_like_a_key(str(name)):
        raise UsageError(
            f"{node}.api_key_env takes the name of an environment variable, not the key itself. "
            f"Put the key in a variable, then pass its name, as in {node}.api_key_env=MY_KEY."
        )


def check_settings(settings: object, path: str) -> None:
    """Raise `UsageError` if a setting at any depth under the config key `path` holds a secret.

    Settings are saved with every run, even those that `${oc.env:NAME}` filled in.
    """
    if not isinstance(settings, Mapping):
        return
    for name, value in settings.items():
        if value and _SECRET_SETTING.search(str(name)):
            raise UsageError(
                f"{path}.{name} holds a secret, and settings are saved with every run. Leave it "
                "out, and put it in the environment variable that the provider's package reads, "
                "or in one that you name with model.api_key_env=NAME."
            )
        check_settings(value, f"{path}.{name}")


def _looks_like_a_key(name: str) -> bool:
    if not _VARIABLE_NAME.fullmatch(name) or name.startswith(_KEY_PREFIXES):
        return True
    # A name has short words between underscores, and a key has a long run of letters and digits.
    return name not in os.environ and max(map(len, name.split("_"))) >= 20


def read_key(variable: str | None, model_id: str, node: str) -> str | None:
    """Return the API key in an environment variable, or None if no variable is named.

    Raises:
        UsageError: If the variable is empty, or holds a character that cannot go in a header.
    """
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UsageError(
            f"{model_id} needs a key, and {variable} is not set. Set it in the environment or "
            f"in a .env file, or name another variable with {node}.api_key_env=NAME."
        )
    # HTTP libraries refuse such a header, and their error would quote the key.
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{variable} holds a line break or a character that no key has. Set it to the "
            "key alone."
        )
    return key


def encode_basic_auth(credentials: str) -> str:
    """Return `user:password` in Base64, as HTTP's basic authentication sends it."""
    return base64.b64encode(credentials.encode("utf-8", "replace")).decode()


def redact(text: str, key: str | None) -> str:
    """Return the text with "[key]" in place of every secret, and with no login in any address.

    The secrets are the given key, the keys and proxy passwords in the environment, and anything
    in the shape of a provider's key. Each is also found in URL encoding and in Base64.
    """
    secrets = {secret for secret in (key, *_secrets_in_environment()) if secret}
    for secret in sorted(secrets, key=len, reverse=True):
        for form in (secret, quote(secret, safe="", errors="replace"), encode_basic_auth(secret)):
            pattern = re.escape(form)
            if len(form) <= _MAX_WORD_LENGTH:
                # A short placeholder key, such as "none", must not match inside ordinary words.
                pattern = rf"(?<!\w){pattern}(?!\w)"
            text = re.sub(pattern, "[key]", text)
    return _KEY_SHAPE.sub("[key]", _LOGIN_IN_URL.sub("", text))


def _secrets_in_environment() -> Iterator[str]:
    """Yield the logins in proxy variables, and the values of variables named like secrets."""
    for name in os.environ:
        if name.lower().endswith("_proxy"):
            login = unquote(os.environ[name].rpartition("@")[0].split("://")[-1])
            yield login
            yield login.partition(":")[2]
        elif _SECRET_VARIABLE.search(name):
            # A LangChain integration finds its own key, so any of these may be the one in use.
            value = os.environ[name].strip()
            if len(value) > _MAX_WORD_LENGTH:
                yield value
