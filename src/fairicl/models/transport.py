"""JSON over aiohttp, which costs a fraction of the CPU time of the SDKs' own clients."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import from_json

from fairicl.models.service import Service


@dataclass(frozen=True)
class Connection:
    service: Service
    http: aiohttp.ClientSession

    async def call(self, method: str, url: str, body: Any = None) -> dict[str, Any]:
        """One try. Raises only the engine's faults."""
        data = None if body is None else json.dumps(body).encode()
        with self.service.guard():
            # A redirect could take the rows and the key to an address that nobody named.
            async with self.http.request(method, url, data=data, allow_redirects=False) as response:
                content = await response.read()
        try:
            parsed = from_json(content)
        except ValueError:
            parsed = content.decode("utf-8", "replace")
        if response.status >= 300:
            raise self.service.refusal(response.status, parsed, response.headers)
        if not isinstance(parsed, dict):
            raise self.service.unreadable(parsed)
        return parsed


def _proxy(url: str) -> str | None:
    # Found once: aiohttp's `trust_env` looks it up in a thread for every request.
    parts, proxies = urlsplit(url), getproxies()
    if proxy_bypass(parts.netloc):
        return None
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


@asynccontextmanager
async def connect(
    service: Service, headers: Mapping[str, str], seconds: float
) -> AsyncIterator[Connection]:
    async with aiohttp.ClientSession(
        # The engine limits the calls in flight.
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=seconds),
        headers={"Content-Type": "application/json", **headers},
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=_proxy(service.endpoint),
    ) as http:
        yield Connection(service, http)
