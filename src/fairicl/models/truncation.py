"""Some servers cut a long prompt and answer anyway. Such an answer must never be stored."""

import asyncio
import re

import httpx2

from fairicl.messages import Reply, Request
from fairicl.models import tokens, transport
from fairicl.models.base import ModelUnavailable, RequestRejected
from fairicl.models.provider import ProviderModel
from fairicl.models.service import Service

_SMALLEST_WINDOW = 512
_LEAST_SHARE = 0.5
"""No tokenizer reads a table in under this share of our count for the most compact ones."""
_COMPACT = tokens.GROUPED_DIGITS._replace(other=0.2)
"""A large vocabulary has whole words of other scripts too."""
_REPEATS = re.compile(r"([\W_])\1+")
_OLLAMA = "ollama:"


class TruncationCheck:
    def __init__(self, model: ProviderModel, service: Service, http: httpx2.AsyncClient) -> None:
        self._model, self._service, self._http = model, service, http
        self._lock = asyncio.Lock()
        self._ollama_window: int | None = None

    async def check(self, request: Request, reply: Reply) -> None:
        model, read = self._model, reply.usage.input_tokens
        # Whatever `model.window` says: what counts is the window that Ollama loaded the model with.
        if reply.details.get("system_fingerprint") == "fp_ollama" or model.id.startswith(_OLLAMA):
            size, window = model.count_tokens(request), await self._ask_ollama()
            if window and size + model.max_tokens > window:
                raise self._service.too_long(
                    f"Ollama cuts prompts to {window:,} tokens, and one has about {size:,}. "
                    "OLLAMA_CONTEXT_LENGTH, set where the server starts, raises its window."
                )
        # A line of dashes, or a gap between columns, is a token or two however long it is.
        text = _REPEATS.sub(r"\1", " ".join([message.content for message in request.messages]))
        size = tokens.in_text(text, _COMPACT) + _COMPACT.message * (len(request.messages) + 1)
        if size > _SMALLEST_WINDOW and 0 < read < size * _LEAST_SHARE:
            raise self._service.too_long(
                f"The server read {read:,} tokens of a prompt of about {size:,}, so it cut it."
            )

    async def _ask_ollama(self) -> int:
        """The window that the model was loaded with, or 0 if this Ollama does not say."""
        async with self._lock:
            if self._ollama_window is None:
                service = self._service
                url = f"{service.endpoint.removesuffix('/v1')}/api/ps"
                key = {"Authorization": f"Bearer {service.key}"} if service.key else {}
                try:
                    listing = await transport.call(self._http, service, "GET", url, headers=key)
                except (ModelUnavailable, RequestRejected):
                    listing = {}
                name = self._model.id.removeprefix(_OLLAMA).removeprefix("openai:")
                loaded = (
                    m
                    for m in listing.get("models") or ()
                    if m.get("name") in (name, f"{name}:latest")
                )
                self._ollama_window = next((m.get("context_length") or 0 for m in loaded), 0)
            return self._ollama_window
