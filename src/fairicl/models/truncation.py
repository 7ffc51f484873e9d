"""Some servers cut a long prompt and answer anyway. Such an answer must never be stored."""

import asyncio

from fairicl.messages import Reply, Request
from fairicl.models import tokens
from fairicl.models.base import ModelUnavailable, RequestRejected
from fairicl.models.provider import ProviderModel
from fairicl.models.transport import Connection

_SMALLEST_WINDOW = 512
_LEAST_SHARE = 0.5
"""No tokenizer reads a table in under this share of our count for the most compact ones."""


class TruncationWatch:
    def __init__(self, model: ProviderModel, connection: Connection) -> None:
        self._model = model
        self._connection = connection
        self._lock = asyncio.Lock()
        self._ollama_window: int | None = None

    async def check(self, request: Request, reply: Reply) -> None:
        service, read = self._connection.service, reply.usage.input_tokens
        if reply.details.get("system_fingerprint") == "fp_ollama" and not self._model.window:
            size, window = self._model.count_tokens(request), await self._ask_ollama()
            if window and size + self._model.max_tokens > window:
                raise service.too_long(
                    f"Ollama cuts prompts to {window:,} tokens, and one has about {size:,}. "
                    "OLLAMA_CONTEXT_LENGTH, set where the server starts, raises its window."
                )
        size = tokens.in_request(request, tokens.GROUPED_DIGITS)
        if size > _SMALLEST_WINDOW and 0 < read < size * _LEAST_SHARE:
            raise service.too_long(
                f"The server read {read:,} tokens of a prompt of about {size:,}, so it cut it."
            )

    async def _ask_ollama(self) -> int:
        """The window that the model was loaded with, or 0 if this Ollama does not say."""
        async with self._lock:
            if self._ollama_window is None:
                url = f"{self._model.endpoint.removesuffix('/v1')}/api/ps"
                try:
                    loaded = (await self._connection.call("GET", url)).get("models") or []
                except (ModelUnavailable, RequestRejected):
                    loaded = []
                names = (self._model.id, f"{self._model.id}:latest")
                sizes = (m.get("context_length") or 0 for m in loaded if m.get("name") in names)
                self._ollama_window = next(sizes, 0)
            return self._ollama_window
