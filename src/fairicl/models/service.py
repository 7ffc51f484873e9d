"""Sorts what a provider or a connection did into the engine's three faults, with no key in them."""

import base64
import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from fairicl.errors import FairiclError, RunError
from fairicl.models.base import ModelGone, ModelUnavailable, RequestRejected, TransientError


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


# Gemini words throttling and a spent quota alike: only the quota's id tells them apart.
_SPENT = _any_of(
    "insufficient_quota",
    "billing_(hard_limit|not_active)",
    r'"quotaId": "[^"]*PerDay',
    r"limit: 0\b",
    "credits are depleted",
    "spend(ing)? (cap|limit)",
)
_BAD_KEY = _any_of("API_KEY_INVALID", "invalid_api_key", "API key (not valid|expired)")
_NO_MODEL = _any_of("model_not_found", "model_decommissioned", "invalid model", "not a valid model")
_GONE = _any_of(
    r"\bmodels?\b.{0,120}(not found|does not exist|no longer available|deprecated|retired)",
    '"model: ',
)
# From llama.cpp, when prompts that each fit its window do not fit it together.
_CROWDED = _any_of("Context size has been exceeded")
_TOO_LONG = _any_of(
    "context[ _](length|size|window)",
    "exceeds the maximum number of tokens",
    "(prompt|input) is too long",
    "maximum (model|input) length",
    "Request too large",
)
_BAD_SETTING = _any_of(
    "(unsupported|unknown|unrecognized|unexpected)[ _](parameter|value|name|request|field)",
    "is not (enabled|supported)",
    "does not support",
    "FAILED_PRECONDITION",
    "temperature|top_?[pk]\\b|penalty|logprobs|thinking|reasoning_effort|max_\\w*tokens",
)
_KEY_SHAPE = re.compile(r"\b(sk-|r8_|AIza)[\w*-]{8,}")
_DELAY = re.compile(r'"(?:retryDelay|retry_after)": "?(\d+(?:\.\d+)?)')


def _wait(headers: Mapping[str, str], body: str) -> float | None:
    """How long the provider asked us to wait, in any of the places that one may say it."""
    stated = _DELAY.search(body)
    for text, unit in (
        (headers.get("retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1.0),
        (stated and stated[1], 1.0),
    ):
        if not text:
            continue
        try:
            seconds = float(text) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except ValueError:
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        for name in ("error", "message", "detail"):
            if body.get(name):
                return _message(body[name])
    return body if isinstance(body, str) else json.dumps(body)


@dataclass(frozen=True)
class Service:
    """One model at one address: what a message needs in order to name the cause and the fix."""

    model_id: str
    endpoint: str
    key_variable: str | None
    key: str | None = field(repr=False)
    node: str = "model"
    successor: str | None = None

    def quote(self, body: Any) -> str:
        """A provider's or a library's own words, made short and safe to show and to store."""
        text = _message(body)
        if self.key:
            for form in (self.key, quote(self.key, safe=""), self.basic_key):
                # A short stand-in key, such as "none", must not eat parts of ordinary words.
                pattern = re.escape(form) if len(form) > 7 else rf"(?<!\w){re.escape(form)}(?!\w)"
                text = re.sub(pattern, "[key]", text)
        text = "".join(c if c.isprintable() else " " for c in _KEY_SHAPE.sub("[key]", text)[:400])
        return " ".join(text.split()).rstrip(".")

    @property
    def basic_key(self) -> str:
        return base64.b64encode((self.key or "").encode()).decode()

    def refusal(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> RunError:
        """The fault that an error reply stands for."""
        whole = body if isinstance(body, str) else json.dumps(body)
        said, node = f"{self.endpoint} answered {status}: {self.quote(body)}.", self.node
        if status == 402 or (status in (400, 403, 429) and _SPENT.search(whole)):
            return ModelUnavailable(
                f"The quota for {self.model_id} is spent. {said} Add credit or wait for the "
                "quota to renew, then rerun: the answers so far are kept."
            )
        if status == 401 or (status == 400 and _BAD_KEY.search(whole)):
            if self.key_variable is None:
                return ModelUnavailable(
                    f"The server wants a key. {said} Put it in an environment variable, and name "
                    f"that with {node}.api_key_env=NAME."
                )
            return ModelUnavailable(
                f"The key in {self.key_variable} was rejected. {said} Set a valid key and rerun."
            )
        if status in (404, 410) or (status in (400, 403) and _NO_MODEL.search(whole)):
            instead = f"Use {self.successor}, or name" if self.successor else "Name"
            # A wrong path is a 404 too, and a 403 is about the key.
            named = _NO_MODEL.search(whole) or _GONE.search(whole)
            return (ModelGone if named and status != 403 else ModelUnavailable)(
                f"{self.model_id} is retired, or is not served here. {said} {instead} another "
                f"model with {node}.id=NAME, or check {node}.base_url."
            )
        if status == 403:
            return ModelUnavailable(
                f"Access to {self.model_id} was denied. {said} Check what the key in "
                f"{self.key_variable or f'{node}.api_key_env'} is allowed to use."
            )
        if status in (405, 407, 501) or 300 <= status < 400:
            return ModelUnavailable(f"{said} Check {node}.base_url, and any proxy settings.")
        if status == 500 and _CROWDED.search(whole):
            return TransientError(
                f"{said} Its requests share one window: lower {node}.concurrency, or start the "
                "server with a larger context.",
                throttled=True,
            )
        if status == 413 or (status in (400, 422, 429, 500) and _TOO_LONG.search(whole)):
            return self.too_long(said)
        if status in (408, 409, 425, 429) or status >= 500:
            return TransientError(said, throttled=status == 429, wait=_wait(headers or {}, whole))
        if node == "model" and _BAD_SETTING.search(whole):
            return ModelUnavailable(
                f"{self.model_id} does not take these settings. {said} Change the setting, or "
                "leave it out with model.sampling.NAME=null."
            )
        return RequestRejected(said)

    def too_long(self, evidence: str) -> ModelUnavailable:
        # Going on without the long prompts would leave a biased sample of rows.
        fix = "Use fewer shots" if self.node == "model" else "Use retriever=features"
        return ModelUnavailable(
            f"The text is too long for {self.model_id}. {evidence} {fix}, fewer columns, or a "
            "model or server with a larger window."
        )

    def unreadable(self, what: Any) -> TransientError:
        return TransientError(
            f"{self.endpoint} sent a reply that holds no answer: {self.quote(what)}."
        )

    def fault(self, error: BaseException) -> RunError:
        """The fault behind an exception from an SDK or an HTTP library, however it was wrapped."""
        cause: BaseException | None = error
        while cause is not None:
            response = getattr(cause, "response", None)
            status = getattr(response, "status_code", None) or getattr(response, "status", None)
            if isinstance(status, int) and status >= 300:
                body = getattr(cause, "body", None) or getattr(cause, "details", None)
                return self.refusal(status, body or str(cause), getattr(response, "headers", None))
            if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                return ModelUnavailable(
                    f"The certificate of {self.endpoint} is not trusted. "
                    "Point SSL_CERT_FILE at a file that holds its issuer."
                )
            if isinstance(cause, TimeoutError) or "Timeout" in type(cause).__name__:
                return TransientError(
                    f"{self.endpoint} did not answer in time. "
                    f"If it is only slow, raise {self.node}.timeout."
                )
            cause = cause.__cause__
        return TransientError(
            f"The call to {self.endpoint} failed: {type(error).__name__}: {self.quote(str(error))}."
        )

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Let out only our own errors. The original is dropped, since it may hold the key."""
        try:
            yield
        except FairiclError:
            raise
        except Exception as error:
            raise self.fault(error) from None
