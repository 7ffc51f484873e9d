"""Translates providers' and connections' failures into fairicl's errors, with no secret in them.

The exception's type and the HTTP status decide first. The wording of an error decides only between
causes that share a status: a 400 can be a bad key, a bad setting or one flagged row.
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
    """Compile a pattern that matches any of some regular expressions, in any case."""
    return re.compile("|".join(phrases), re.IGNORECASE)


# Gemini words throttling and a spent quota alike, so only the quota's id tells them apart.
_QUOTA_SPENT = _any_of(
    "insufficient_quota",
    "billing_(hard_limit|not_active)",
    r'"quotaId": "[^"]*PerDay',
    r"limit: 0\b",
    "credits are depleted|credit balance is too low",
    "spend(ing)?[ _](cap|limit)",
    r"specified[\w ]* usage limits|usage_limit_exceeded",
)
_BAD_KEY = _any_of("API_KEY_INVALID", "invalid_api_key", "API key (not valid|expired)")
_UNKNOWN_MODEL = _any_of(
    "model_not_found", "model_decommissioned", "invalid model", "not a valid model"
)
_MODEL_GONE = _any_of(
    r"\bmodels?\b.{0,120}(not found|does not exist|no longer available|deprecated|retired)",
    '"model: ',
)
_CONTENT_FLAGGED = _any_of(
    "content_filter|content_policy_violation|ResponsibleAIPolicyViolation|invalid_prompt",
    r"flagged_input|(input|prompt|content|request|message)( \w+){0,2} flagged",
    "blocked by content filtering",
    "bio_policy|misalignment_policy_violation",
)
_OUTPUT_LIMIT = _any_of("output limit was reached")
# llama.cpp says this when prompts that each fit in its window do not fit in it together.
_SHARED_WINDOW_FULL = _any_of("Context size has been exceeded")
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
_RETRY_DELAY = re.compile(r'"(?:retryDelay|retry_after)": "?(\d+(?:\.\d+)?)')
_STATUS_BY_EXCEPTION: dict[type[Exception], int] = {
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
    """Replace any library's exception in the block with one of fairicl's own errors.

    The original exception is dropped, since it may hold a secret.

    Args:
        service: The model and the address that are being called.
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
    """Return our error for an exception from LangChain, an SDK or an HTTP library.

    Args:
        service: The model and the address that were called.
        error: The exception. Its whole chain of causes is searched.
        unanswered: Whether no response came, so that the exception cannot be about a garbled one.
    """
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    message = service.quote(str(error))
    for cause in causes:
        if response := _response_in(cause):
            status, body, headers = response
            return from_status(service, status, body, headers)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelUnavailable(
                f"The certificate of {service.endpoint} is not trusted: "
                f"{getattr(cause, 'verify_message', message)}. "
                "Point SSL_CERT_FILE at a file that holds its issuer."
            )
        if isinstance(cause, httpx2.ProxyError):
            return _proxy_error(service, service.quote(str(cause)))
        if isinstance(cause, TimeoutError | httpx2.TimeoutException | typed.ModelTimeoutError):
            return service.timed_out()
    for exception_type, status in _STATUS_BY_EXCEPTION.items():
        if isinstance(error, exception_type):
            return from_status(service, status, str(error))
    client_refused = unanswered and all(map(_is_about_arguments, causes))
    if (client_refused or isinstance(error, TypeError)) and _BAD_SETTING.search(message):
        return _refused_setting(service, f"Its client says: {message}.", message)
    if client_refused:
        return RequestRejected(
            f"The client of {service.model_id} refused the request: {type(error).__name__}: "
            f"{message}. Check the {service.node}'s settings."
        )
    return TransientError(
        f"The call to {service.endpoint} failed: {type(error).__name__}: {message}."
    )


def _is_about_arguments(error: BaseException) -> bool:
    """Return whether a client raises this error for what it was given, and would on every try."""
    # An integration with an HTTP client of its own may have had a response that we did not see.
    garbled = isinstance(error, json.JSONDecodeError | UnicodeDecodeError | OSError)
    return not garbled and isinstance(error, ValueError | TypeError | NotImplementedError)


def _response_in(error: BaseException) -> tuple[int, Any, Mapping[str, str] | None] | None:
    """Return the status, body and headers of the failed response in an exception, if any.

    Each SDK keeps them in a place of its own.
    """
    response: Any = getattr(error, "response", None)
    if isinstance(response, dict):  # This is botocore's form.
        status, headers = response.get("ResponseMetadata", {}).get("HTTPStatusCode"), None
    else:
        status = getattr(response, "status_code", None) or getattr(response, "status", None)
        status = status or getattr(error, "status_code", None)
        headers = getattr(response, "headers", None)
    if not isinstance(status, int) or status < 300:
        return None
    body = getattr(error, "body", None) or getattr(error, "details", None)
    return status, body or str(error), headers


def _proxy_error(service: Service, message: str) -> RunError:
    """Return the error for a proxy that did not connect. Only a refused login is permanent."""
    refused = f"The proxy did not connect to {service.endpoint}: {message}."
    if re.search(r"^40[137]\b|username|authentication", message, re.IGNORECASE):
        return ModelUnavailable(
            f"{refused} Check the user name and password in HTTPS_PROXY or ALL_PROXY "
            "(SCHEME://USER:PASSWORD@HOST:PORT), or go round the proxy with NO_PROXY=HOST."
        )
    return TransientError(refused)


def from_status(
    service: Service, status: int, body: Any, headers: Mapping[str, str] | None = None
) -> RunError:
    """Return our error for an HTTP error response. The error's type says what can be done next.

    The result is a `TransientError` if the call may work later, a `RequestRejected` if only this
    request is at fault, and a `ModelUnavailable` if no call can work.
    """
    body_text = body if isinstance(body, str) else json.dumps(body, default=str)
    message = f"{service.endpoint} answered {status}: {service.quote(body)}."
    node = service.node
    if status in (400, 403) and _CONTENT_FLAGGED.search(body_text):
        return _declined_reply(service, message, "refusal")
    if status == 400 and _OUTPUT_LIMIT.search(body_text):
        return _declined_reply(service, message, "length")
    if access_error := _access_error(service, status, body_text, message):
        return access_error
    if status == 500 and _SHARED_WINDOW_FULL.search(body_text):
        return TransientError(
            f"{message} Its requests share one window: lower {node}.concurrency, or start the "
            "server with a larger context.",
            throttled=True,
        )
    if status == 413 or (status in (400, 422, 429, 500) and _TOO_LONG.search(body_text)):
        return service.too_long(message)
    if status in (408, 409, 425, 429) or status >= 500:
        wait = _requested_wait(headers or {}, body_text)
        return TransientError(message, throttled=status == 429, wait=wait, reached=True)
    if service.use_responses_api and "v1/responses" in body_text:
        return ModelUnavailable(f"{message} Add {service.use_responses_api} to the command.")
    if node == "model" and _BAD_SETTING.search(body_text):
        return _refused_setting(service, message, body_text)
    return RequestRejected(message)


def _declined_reply(service: Service, message: str, finish: Finish) -> RequestDeclined:
    """Return an error that holds an empty reply, to be stored as the request's answer."""
    return RequestDeclined(message, Reply("", service.model_id, finish, details={"error": message}))


def _access_error(
    service: Service, status: int, body_text: str, message: str
) -> ModelUnavailable | None:
    """Return the error for a spent quota, a bad key, a missing model or a bad address, if any."""
    model, node, variable = service.model_id, service.node, service.key_variable
    if status == 402 or (status in (400, 403, 429) and _QUOTA_SPENT.search(body_text)):
        return ModelUnavailable(
            f"The quota for {model} is spent. {message} Add credit or wait for the quota to "
            "renew, then rerun: the answers so far are kept."
        )
    if status == 401 or (status == 400 and _BAD_KEY.search(body_text)):
        if variable is None:
            return ModelUnavailable(
                f"The server wants a key that it knows. {message} Put one in an environment "
                f"variable, and name that with {node}.api_key_env=NAME."
            )
        return ModelUnavailable(
            f"The key in {variable} was rejected. {message} Set a valid key and rerun."
        )
    if status in (404, 410) or (status in (400, 403) and _UNKNOWN_MODEL.search(body_text)):
        instead = f"Use {service.successor}, or name" if service.successor else "Name"
        # A wrong path is a 404 too, and a 403 is about the key.
        gone = status != 403 and (_UNKNOWN_MODEL.search(body_text) or _MODEL_GONE.search(body_text))
        return (ModelGone if gone else ModelUnavailable)(
            f"{model} is retired, or is not served here. {message} {instead} another model with "
            f"{node}.id=NAME, or check {node}.base_url."
        )
    if status == 403:
        return ModelUnavailable(
            f"Access to {model} was denied. {message} Check what the key in "
            f"{variable or f'{node}.api_key_env'} is allowed to use."
        )
    if status == 407:
        return ModelUnavailable(f"{message} Check the user name and password in HTTP_PROXY.")
    if status in (405, 501) or 300 <= status < 400:
        return ModelUnavailable(f"{message} Check {node}.base_url, and any proxy settings.")
    return None


def _refused_setting(service: Service, message: str, body_text: str) -> ModelUnavailable:
    """Return the error for a refused setting, with the override that stops it being sent."""

    def is_mentioned(name: str) -> bool:
        pattern = rf"(?<![a-z_]){name.replace('_', '_?')}\b"
        return bool(re.search(pattern, body_text, re.IGNORECASE))

    overrides = service.overrides
    blamed = [name for name in overrides if is_mentioned(name)]
    if not blamed:
        # Gemini says "Penalty" for either penalty, and "Logprobs" for response_logprobs.
        candidates = [name for name in overrides if "tokens" not in name]
        blamed = [name for name in candidates if is_mentioned(name.rpartition("_")[2])]
    name_is_unknown = re.search("unsupported|unknown|unrecog|extra", body_text, re.IGNORECASE)
    if not blamed:
        fix = f"It was sent {', '.join(overrides)}. Leave one out with model.sampling.NAME=null"
    elif "tokens" in blamed[0] and not name_is_unknown:
        fix = "Change model.max_tokens"
    else:
        fix = f"Add {' '.join(overrides[name] for name in blamed)} to the command"
    return ModelUnavailable(f"{service.model_id} does not take these settings. {message} {fix}.")


def _requested_wait(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the provider asked us to wait, in a header or in the body."""
    delay_in_body = _RETRY_DELAY.search(body)
    for text, seconds_per_unit in (
        (headers.get("retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1.0),
        (delay_in_body and delay_in_body[1], 1.0),
    ):
        if not text:
            continue
        try:
            seconds = float(text) * seconds_per_unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except ValueError:
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
