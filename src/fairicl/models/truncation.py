"""Detects a server that cut a long prompt and answered anyway. Such an answer is never stored."""

import asyncio
import re

import httpx2

from fairicl.messages import Reply, Request
from fairicl.models import tokens, transport
from fairicl.models.base import ModelUnavailable, RequestRejected
from fairicl.models.provider import ProviderModel
from fairicl.models.service import Service

_SMALLEST_WINDOW = 512
"""No server is taken to cut a prompt of up to this many tokens."""
_MIN_SHARE_READ = 0.5
"""No tokenizer needs less than this share of our estimate for the most compact tokenizers."""
_COMPACT_WEIGHTS = tokens.GROUPED_DIGITS._replace(other=0.2)
"""The weights for that estimate. A large vocabulary has whole words of other scripts too."""
_REPEATED_MARKS = re.compile(r"([\W_])\1+")
_OLLAMA_PREFIX = "ollama:"


class TruncationCheck:
    """Looks for signs that a server cut a prompt before it answered."""

    def __init__(self, model: ProviderModel, service: Service, http: httpx2.AsyncClient) -> None:
        self._model, self._service, self._http = model, service, http
        self._lock = asyncio.Lock()
        self._ollama_window: int | None = None

    async def check(self, request: Request, reply: Reply) -> None:
        """Raise `ModelUnavailable` if the server must have cut the prompt behind this reply."""
        is_ollama = self._model.id.startswith(_OLLAMA_PREFIX)
        if is_ollama or reply.details.get("system_fingerprint") == "fp_ollama":
            await self._check_ollama_window(request)
        self._check_tokens_read(request, reply.usage.input_tokens)

    def _check_tokens_read(self, request: Request, tokens_read: int) -> None:
        """Raise if the server counted far fewer tokens than any tokenizer finds in the prompt."""
        text = " ".join([message.content for message in request.messages])
        # A line of dashes, or a gap between columns, is a token or two however long it is.
        size = tokens.in_text(_REPEATED_MARKS.sub(r"\1", text), _COMPACT_WEIGHTS)
        size += _COMPACT_WEIGHTS.message * (len(request.messages) + 1)
        if size > _SMALLEST_WINDOW and 0 < tokens_read < size * _MIN_SHARE_READ:
            raise self._service.too_long(
                f"The server read {tokens_read:,} tokens of a prompt of about {size:,}, so it "
                "cut it."
            )

    async def _check_ollama_window(self, request: Request) -> None:
        """Raise if the prompt does not fit in the window that Ollama loaded the model with.

        That window is the one that counts, whatever `model.window` says. Ollama is asked once.
        """
        async with self._lock:
            if self._ollama_window is None:
                self._ollama_window = await self._fetch_ollama_window()
        size, window = self._model.count_tokens(request), self._ollama_window
        if window and size + self._model.max_tokens > window:
            raise self._service.too_long(
                f"Ollama cuts prompts to {window:,} tokens, and one has about {size:,}. "
                "OLLAMA_CONTEXT_LENGTH, set where the server starts, raises its window."
            )

    async def _fetch_ollama_window(self) -> int:
        """Return the window that the model was loaded with, or 0 if this Ollama does not say."""
        service = self._service
        url = f"{service.endpoint.removesuffix('/v1')}/api/ps"
        headers = {"Authorization": f"Bearer {service.key}"} if service.key else {}
        try:
            listing = await transport.call_json(self._http, service, "GET", url, headers=headers)
        except (ModelUnavailable, RequestRejected):
            return 0
        name = self._model.id.removeprefix(_OLLAMA_PREFIX).removeprefix("openai:")
        for loaded in listing.get("models") or ():
            if loaded.get("name") in (name, f"{name}:latest"):
                return loaded.get("context_length") or 0
        return 0
