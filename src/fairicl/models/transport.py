"""Builds the HTTP clients that the providers' SDKs send their requests through.

They are `httpx2` clients, as the SDKs' own are, and read the proxy variables and the system's
certificates. We build them ourselves so that they follow no redirect, which could take the rows and
the key to an address that nobody named, and are never shared between event loops.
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

_Client = TypeVar("_Client", httpx2.Client, httpx2.AsyncClient)
Headers = Mapping[str, str | None]
"""Headers to set on every request, where LangChain's traces cannot see them. None removes one."""

_responses: ContextVar[list[httpx2.Response] | None] = ContextVar("responses", default=None)


@contextmanager
def record_responses() -> Iterator[list[httpx2.Response]]:
    """Collect the HTTP responses that this task gets, for the few fields that LangChain drops."""
    responses: list[httpx2.Response] = []
    token = _responses.set(responses)
    try:
        yield responses
    finally:
        _responses.reset(token)


def client(
    service: Service, headers: Headers | None = None, *, downloads: bool = False
) -> httpx2.Client:
    """Build a blocking HTTP client for a service.

    Args:
        service: The timeout and the proxy to use.
        headers: The headers to set or remove on every request.
        downloads: Whether to follow redirects. A batch job's results may be kept at another
            address.
    """
    hooks = {
        "request": [lambda request: _apply_headers(request, headers or {})],
        "response": [_record],
    }
    http = _make_client(httpx2.Client, service, hooks)
    http.follow_redirects = downloads
    return http


def async_client(
    service: Service, headers: Headers | None = None, connections: int | None = None
) -> httpx2.AsyncClient:
    """Build an asynchronous HTTP client for a service.

    Args:
        service: The timeout and the proxy to use.
        headers: The headers to set or remove on every request.
        connections: The most connections to open. By default there is no limit.
    """

    async def before(request: httpx2.Request) -> None:
        _apply_headers(request, headers or {})

    async def after(response: httpx2.Response) -> None:
        _record(response)

    return _make_client(
        httpx2.AsyncClient, service, {"request": [before], "response": [after]}, connections
    )


def _record(response: httpx2.Response) -> None:
    """Add a response to the list of `record_responses`, if this task is recording."""
    if (responses := _responses.get()) is not None:
        responses.append(response)


def _apply_headers(request: httpx2.Request, headers: Headers) -> None:
    """Set the headers on a request, and remove those whose value is None."""
    for name, value in headers.items():
        if value is None:
            request.headers.pop(name, None)
        else:
            request.headers[name] = value


def _make_client(
    client_class: type[_Client],
    service: Service,
    hooks: Mapping[str, list[Any]],
    connections: int | None = None,
) -> _Client:
    """Build a client, and raise `UsageError` if a proxy or certificate variable is unusable."""
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=None)
    try:
        return client_class(
            timeout=service.timeout,
            limits=limits,
            proxy=service.proxy,
            verify=_ssl_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            event_hooks=hooks,
        )
    except OSError as error:
        raise UsageError(
            f"The certificates in SSL_CERT_FILE cannot be read: {error.strerror}. "
            "Point it at a PEM file, or unset it to use the system's."
        ) from None
    except (ValueError, httpx2.InvalidURL):
        # The library's own message would repeat a part of the address, which may be the password.
        raise UsageError(
            "A proxy variable (HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY) cannot be read. "
            "Write a proxy as http://USER:PASSWORD@HOST:PORT or socks5://HOST:PORT, with marks "
            "in the password escaped, as in %23 for #."
        ) from None


@lru_cache(maxsize=1)
def _ssl_context(*variables: str | None) -> ssl.SSLContext:
    """Load the trusted certificates.

    That is slow, so the result is cached under the values of the variables that name them.
    """
    return httpx2.create_ssl_context()


async def call_json(
    http: httpx2.AsyncClient, service: Service, method: str, url: str, **options: Any
) -> dict[str, Any]:
    """Try a JSON call once, for an API that has no SDK, and return the response's object.

    This raises only fairicl's own errors. `options` are passed to `httpx2`.
    """
    with guard(service):
        response = await http.request(method, url, **options)
    body = body_of(response)
    if response.status_code >= 300:
        raise from_status(service, response.status_code, body, response.headers)
    if not isinstance(body, dict):
        raise service.unreadable(body)
    return body


def body_of(response: httpx2.Response) -> Any:
    """Return a response's body as parsed JSON, or as text if it is not JSON."""
    try:
        return response.json()
    except ValueError:
        return response.text
