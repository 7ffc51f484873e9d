"""The SDKs' own HTTP client, which reads the proxy variables and the system's certificates.

We make it, and do not leave that to them, so that it follows no redirect (which could take the
rows and the key to an address that nobody named) and is never shared between event loops.
"""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

import httpx2

from fairicl.errors import UsageError
from fairicl.models.errors import from_status, guard
from fairicl.models.service import Service

C = TypeVar("C", httpx2.Client, httpx2.AsyncClient)
Headers = Mapping[str, str | None]
"""Set on every request, out of sight of LangChain's traces. None takes a header off."""

_responses: ContextVar[list[httpx2.Response] | None] = ContextVar("responses", default=None)


@contextmanager
def recorded() -> Iterator[list[httpx2.Response]]:
    """The responses that this task gets, for the few fields that LangChain drops."""
    responses: list[httpx2.Response] = []
    token = _responses.set(responses)
    try:
        yield responses
    finally:
        _responses.reset(token)


def client(
    service: Service, headers: Headers | None = None, *, downloads: bool = False
) -> httpx2.Client:
    hooks = {"request": [lambda sent: _set(sent, headers or {})], "response": [_record]}
    made = _make(httpx2.Client, service, hooks)
    # A batch job's results may be handed on to where the file is.
    made.follow_redirects = downloads
    return made


def async_client(
    service: Service, headers: Headers | None = None, connections: int | None = None
) -> httpx2.AsyncClient:
    async def before(request: httpx2.Request) -> None:
        _set(request, headers or {})

    async def after(response: httpx2.Response) -> None:
        _record(response)

    return _make(
        httpx2.AsyncClient, service, {"request": [before], "response": [after]}, connections
    )


def _record(response: httpx2.Response) -> None:
    if (responses := _responses.get()) is not None:
        responses.append(response)


def _set(request: httpx2.Request, headers: Headers) -> None:
    for name, value in headers.items():
        if value is None:
            request.headers.pop(name, None)
        else:
            request.headers[name] = value


def _make(
    kind: type[C], service: Service, hooks: Mapping[str, list[Any]], connections: int | None = None
) -> C:
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=None)
    try:
        return kind(
            timeout=service.timeout,
            limits=limits,
            proxy=service.proxy,
            verify=_certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            event_hooks=hooks,
        )
    except OSError as error:
        raise UsageError(
            f"The certificates in SSL_CERT_FILE cannot be read: {error.strerror}. "
            "Point it at a PEM file, or unset it to use the system's."
        ) from None
    except (ValueError, httpx2.InvalidURL):
        # The library's own words would repeat a part of the address, which may be the password.
        raise UsageError(
            "A proxy variable (HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY) cannot be read. "
            "Write a proxy as http://USER:PASSWORD@HOST:PORT or socks5://HOST:PORT, with marks "
            "in the password escaped, as in %23 for #."
        ) from None


@lru_cache(maxsize=1)
def _certificates(*variables: str | None) -> ssl.SSLContext:
    """Loading them is slow, so it is done again only if the variables that name them change."""
    return httpx2.create_ssl_context()


async def call(
    http: httpx2.AsyncClient, service: Service, method: str, url: str, **parts: Any
) -> dict[str, Any]:
    """One try at a JSON call, for which there is no SDK. Raises only the engine's errors."""
    with guard(service):
        response = await http.request(method, url, **parts)
    body = body_of(response)
    if response.status_code >= 300:
        raise from_status(service, response.status_code, body, response.headers)
    if not isinstance(body, dict):
        raise service.unreadable(body)
    return body


def body_of(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return response.text
