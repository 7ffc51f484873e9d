"""The server: keys, faults and records, round each provider's handlers."""

import asyncio
import json
import socket
import threading
import time
from dataclasses import asdict

from aiohttp import web

from tests.stubs.anthropic import Anthropic
from tests.stubs.gemini import Gemini
from tests.stubs.openai import OpenAI
from tests.stubs.replicate import Replicate
from tests.stubs.state import Bill, Call, Faults, Refused, State, reply

KEY_VARIABLES = (
    *("OPENAI_API_KEY", "GOOGLE_API_KEY", "REPLICATE_API_TOKEN"),
    *("ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"),
)


class ProviderStub(State):
    """`with ProviderStub(latency=0.01) as stub:`. Every field of `State` can be set at any time."""

    def __init__(self, port: int = 0, tls=None, **settings):
        super().__init__(**settings)
        self.port, self.tls = port, tls

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def openai_url(self) -> str:
        return f"{self.url}/v1"

    gemini_url = url
    replicate_url = openai_url

    @property
    def environment(self) -> dict[str, str]:
        return dict.fromkeys(KEY_VARIABLES, self.key)

    def answered(self, kind: str = "chat") -> list[Call]:
        """The calls that were carried out and billed."""
        return [call for call in self.calls if call.kind == kind and call.usage is not None]

    def totals(self) -> dict:
        seconds = self.last_reply and self.last_reply - self.first_request
        counts = {"received": self.received, "peak": self.peak, "seconds": seconds}
        return {**counts, "bill": asdict(self.bill)}

    def reset(self) -> None:
        """Forget the calls, the bill and the cached prefixes."""
        self.calls, self.bill, self.received, self.peak = [], Bill(), 0, 0
        self.first_request = self.last_reply = None
        self._openai.cache.expiry.clear()

    def __enter__(self) -> "ProviderStub":
        listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = listener.getsockname()[1]
        self._openai = OpenAI(self)
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        serving = self._serve(listener)
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=(serving,), daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=1 << 28)
        for provider in (self._openai, Gemini(self), Anthropic(self), Replicate(self)):
            for method, path, kind, handle in provider.routes():
                app.router.add_route(method, path, self._route(provider, kind, handle))
        app.router.add_get("/stub/totals", self._control)
        app.router.add_post("/stub/reset", self._control)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024, ssl_context=self.tls).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _control(self, request: web.Request) -> web.Response:
        if request.method == "POST":
            self.reset()
        return reply(self.totals())

    def _route(self, provider, kind: str, handle):
        async def route(request: web.Request) -> web.Response:
            call = Call(
                provider.name, kind, request.method, request.path, {}, None, time.monotonic()
            )
            try:
                if request.content_type == "application/json" and "upload_id" not in request.query:
                    call.body = json.loads(await request.read() or "null")
            except ConnectionError:  # The client was stopped part-way through sending.
                return web.Response(status=400)
            if not self.lean:
                call.headers = {name.lower(): value for name, value in request.headers.items()}
                self.calls.append(call)
            self.first_request = self.first_request or call.started
            self.received += 1
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
            try:
                response = await self._respond(provider, handle, request, call)
            except Refused as error:
                wait = self.faults.retry_after if error.status == 429 else None
                response = provider.error(error, wait)
            finally:
                self.in_flight -= 1
            call.status = response.status
            call.finished = self.last_reply = time.monotonic()
            return response

        return route

    async def _respond(self, provider, handle, request: web.Request, call: Call) -> web.Response:
        if isinstance(self.faults, list):
            self.faults = Faults(self.faults)
        key = provider.key_of(request)
        if self.needs_key and key != self.key:
            raise provider.bad_key(key)
        crowded = self.capacity is not None and self.in_flight > self.capacity
        call.fault = "429" if crowded else self.faults.next(call.kind)
        match call.fault:
            case None:
                return await handle(request, call)
            case dict(body):
                return reply(body)
            case "key":
                raise provider.bad_key(key)
            case "quota":
                raise provider.spent_quota()
            case "429":
                raise Refused(429, "Rate limit reached for requests.", "rate_limit_exceeded")
            case "cut":
                return web.json_response(text='{"id": "cut", "choices": [{"message": {"cont')
            case "empty":
                return reply({})
            case "html":
                return web.Response(text="<html>Please sign in</html>", content_type="text/html")
            case "hang":
                while request.transport is not None and not self._stop.is_set():
                    await asyncio.sleep(0.02)
            case "lost":
                await handle(request, call)
            case "reset":
                pass
            case status:
                raise Refused(int(status), f"The request made with the key {key} failed.")
        if request.transport is not None:
            request.transport.abort()
        return web.Response(status=499)
