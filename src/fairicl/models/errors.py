"""Sorts what a provider or a connection did into the engine's errors, with no secret in them.

The exception's type and the HTTP status come first. Words decide only between causes that share
a status: a 400 can be a bad key, a bad setting or one flagged row.
"""

import json
import math
import re
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
from langchain_core import exceptions as typed

from fairicl.errors import FairiclError, RunError
from fairicl.messages import Finish, Reply
from fairicl.models.base import (
    ModelGone,
    ModelUnavailable,
    RequestDeclined,
    RequestRejected,
    TransientError,
)
from fairicl.models.service import Service


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


# Gemini words throttling and a spent quota alike: only the quota's id tells them apart.
_SPENT = _any_of(
    "insufficient_quota",
    "billing_(hard_limit|not_active)",
    r'"quotaId": "[^"]*PerDay',
    r"limit: 0\b",
    "credits are depleted|credit balance is too low",
    "spend(ing)?[ _](cap|limit)",
    r"specified[\w ]* usage limits|usage_limit_exceeded",
)
_BAD_KEY = _any_of("API_KEY_INVALID", "invalid_api_key", "API key (not valid|expired)")
_NO_MODEL = _any_of("model_not_found", "model_decommissioned", "invalid model", "not a valid model")
_GONE = _any_of(
    r"\bmodels?\b.{0,120}(not found|does not exist|no longer available|deprecated|retired)",
    '"model: ',
)
_FLAGGED = _any_of(
    "content_filter|content_policy_violation|ResponsibleAIPolicyViolation|invalid_prompt",
    r"flagged_input|(input|prompt|content|request|message)( \w+){0,2} flagged",
    "blocked by content filtering",
    "bio_policy|misalignment_policy_violation",
)
_OUTPUT_LIMIT = _any_of("output limit was reached")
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
    "(unsupported|unknown|unrecognized|unexpected)[ _](parameter|value|name|request|field|keyword)",
    "is not (enabled|supported)",
    "does not support",
    "FAILED_PRECONDITION",
    "temperature|top_?[pk]\\b|penalty|logprobs|thinking|reasoning_effort|max_\\w*tokens",
    "response_format|tool_choice|invalid schema",
)
_DELAY = re.compile(r'"(?:retryDelay|retry_after)": "?(\d+(?:\.\d+)?)')
_STATUS_OF: dict[type[Exception], int] = {
    typed.ModelInvalidRequestError: 400,
    typed.ModelAuthenticationError: 401,
    typed.ModelPermissionDeniedError: 403,
    typed.ModelNotFoundError: 404,
    typed.ContextOverflowError: 413,
    typed.ModelRateLimitError: 429,
    typed.ModelAPIError: 500,
}


@contextmanager
def guard(service: Service, responses: Sequence[httpx2.Response] | None = None) -> Iterator[None]:
    """Let out only our own errors. The original is dropped, since it may hold a secret.

    Args:
        service: What is being called.
        responses: What the server has sent during the call, if that is being recorded.
    """
    try:
        yield
    except FairiclError:
        raise
    except Exception as error:
        unanswered = responses is not None and not responses
        raise from_exception(service, error, unanswered=unanswered) from None


def from_exception(service: Service, error: BaseException, *, unanswered: bool = False) -> RunError:
    """What an exception from LangChain, an SDK or an HTTP library means, however it was wrapped.

    `unanswered` says that no response came, so that the error is not about a garbled one.
    """
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    said = service.quote(str(error))
    for cause in causes:
        if response := _response_in(cause):
            return from_status(service, *response)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelUnavailable(
                f"The certificate of {service.endpoint} is not trusted: "
                f"{getattr(cause, 'verify_message', said)}. "
                "Point SSL_CERT_FILE at a file that holds its issuer."
            )
        if isinstance(cause, httpx2.ProxyError):
            return _from_proxy(service, service.quote(str(cause)))
        if isinstance(cause, TimeoutError | httpx2.TimeoutException | typed.ModelTimeoutError):
            return service.timed_out()
    for kind, status in _STATUS_OF.items():
        if isinstance(error, kind):
            return from_status(service, status, str(error))
    refused = unanswered and all(map(_is_about_arguments, causes))
    if (refused or isinstance(error, TypeError)) and _BAD_SETTING.search(said):
        return _refused_setting(service, f"Its client says: {said}.", said)
    if refused:
        return RequestRejected(
            f"The client of {service.model_id} refused the request: {type(error).__name__}: "
            f"{said}. Check the {service.node}'s settings."
        )
    return TransientError(f"The call to {service.endpoint} failed: {type(error).__name__}: {said}.")


def _is_about_arguments(error: BaseException) -> bool:
    """Return whether a client raises this for what it was given, and would on every try."""
    # An integration with an HTTP client of its own may have had a response that we did not see.
    garbled = isinstance(error, json.JSONDecodeError | UnicodeDecodeError | OSError)
    return not garbled and isinstance(error, ValueError | TypeError | NotImplementedError)


def _response_in(error: BaseException) -> tuple[int, Any, Mapping[str, str] | None] | None:
    """Status, body and headers. Each SDK keeps them in a place of its own."""
    response: Any = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status, headers = response.get("ResponseMetadata", {}).get("HTTPStatusCode"), None
    else:
        status = getattr(response, "status_code", None) or getattr(response, "status", None)
        status = status or getattr(error, "status_code", None)
        headers = getattr(response, "headers", None)
    if not isinstance(status, int) or status < 300:
        return None
    body = getattr(error, "body", None) or getattr(error, "details", None)
    return status, body or str(error), headers


def _from_proxy(service: Service, said: str) -> RunError:
    refused = f"The proxy did not connect to {service.endpoint}: {said}."
    if re.search(r"^40[137]\b|username|authentication", said, re.IGNORECASE):
        return ModelUnavailable(
            f"{refused} Check the user name and password in HTTPS_PROXY or ALL_PROXY "
            "(SCHEME://USER:PASSWORD@HOST:PORT), or go round the proxy with NO_PROXY=HOST."
        )
    return TransientError(refused)


def from_status(
    service: Service, status: int, body: Any, headers: Mapping[str, str] | None = None
) -> RunError:
    """What an error reply means."""
    whole = body if isinstance(body, str) else json.dumps(body, default=str)
    said, node = f"{service.endpoint} answered {status}: {service.quote(body)}.", service.node
    if status in (400, 403) and _FLAGGED.search(whole):
        return _declined(service, said, "refusal")
    if status == 400 and _OUTPUT_LIMIT.search(whole):
        return _declined(service, said, "length")
    if lasting := _no_access(service, status, whole, said):
        return lasting
    if status == 500 and _CROWDED.search(whole):
        return TransientError(
            f"{said} Its requests share one window: lower {node}.concurrency, or start the "
            "server with a larger context.",
            throttled=True,
        )
    if status == 413 or (status in (400, 422, 429, 500) and _TOO_LONG.search(whole)):
        return service.too_long(said)
    if status in (408, 409, 425, 429) or status >= 500:
        wait = _wait(headers or {}, whole)
        return TransientError(said, throttled=status == 429, wait=wait, reached=True)
    if service.use_responses_api and "v1/responses" in whole:
        return ModelUnavailable(f"{said} Add {service.use_responses_api} to the command.")
    if node == "model" and _BAD_SETTING.search(whole):
        return _refused_setting(service, said, whole)
    return RequestRejected(said)


def _declined(service: Service, said: str, finish: Finish) -> RequestDeclined:
    return RequestDeclined(said, Reply("", service.model_id, finish, details={"error": said}))


def _no_access(service: Service, status: int, whole: str, said: str) -> ModelUnavailable | None:
    model, node, variable = service.model_id, service.node, service.key_variable
    if status == 402 or (status in (400, 403, 429) and _SPENT.search(whole)):
        return ModelUnavailable(
            f"The quota for {model} is spent. {said} Add credit or wait for the quota to renew, "
            "then rerun: the answers so far are kept."
        )
    if status == 401 or (status == 400 and _BAD_KEY.search(whole)):
        if variable is None:
            return ModelUnavailable(
                f"The server wants a key that it knows. {said} Put one in an environment variable, "
                f"and name that with {node}.api_key_env=NAME."
            )
        return ModelUnavailable(
            f"The key in {variable} was rejected. {said} Set a valid key and rerun."
        )
    if status in (404, 410) or (status in (400, 403) and _NO_MODEL.search(whole)):
        instead = f"Use {service.successor}, or name" if service.successor else "Name"
        # A wrong path is a 404 too, and a 403 is about the key.
        gone = status != 403 and (_NO_MODEL.search(whole) or _GONE.search(whole))
        return (ModelGone if gone else ModelUnavailable)(
            f"{model} is retired, or is not served here. {said} {instead} another model with "
            f"{node}.id=NAME, or check {node}.base_url."
        )
    if status == 403:
        return ModelUnavailable(
            f"Access to {model} was denied. {said} Check what the key in "
            f"{variable or f'{node}.api_key_env'} is allowed to use."
        )
    if status == 407:
        return ModelUnavailable(f"{said} Check the user name and password in HTTP_PROXY.")
    if status in (405, 501) or 300 <= status < 400:
        return ModelUnavailable(f"{said} Check {node}.base_url, and any proxy settings.")
    return None


def _refused_setting(service: Service, said: str, whole: str) -> ModelUnavailable:
    def named(name: str) -> bool:
        return bool(re.search(rf"(?<![a-z_]){name.replace('_', '_?')}\b", whole, re.IGNORECASE))

    overrides = service.overrides
    # Gemini says "Penalty" for either penalty, and "Logprobs" for response_logprobs.
    blamed = [name for name in overrides if named(name)] or [
        name for name in overrides if named(name.rpartition("_")[2]) and "tokens" not in name
    ]
    fix = f"Add {' '.join(overrides[name] for name in blamed)} to the command"
    if not blamed:
        fix = f"It was sent {', '.join(overrides)}. Leave one out with model.sampling.NAME=null"
    elif "tokens" in blamed[0] and not re.search("unsupported|unknown|unrecog|extra", whole, re.I):
        fix = "Change model.max_tokens"
    return ModelUnavailable(f"{service.model_id} does not take these settings. {said} {fix}.")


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
