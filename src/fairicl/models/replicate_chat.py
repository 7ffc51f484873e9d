"""A LangChain chat model for Replicate, since no maintained one exists."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx2
from langchain.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, InstanceOf

from fairicl.errors import RunError
from fairicl.messages import Message
from fairicl.models import transport
from fairicl.models.base import TransientError
from fairicl.models.errors import from_status
from fairicl.models.service import Service
from fairicl.prompts.chat import from_langchain

_UNFINISHED = ("starting", "processing")
_LONGEST_HOLD = 60
_LONGEST_PAUSE = 2.0


class ChatReplicate(BaseChatModel):
    service: InstanceOf[Service] = Field(exclude=True)
    to_input: Callable[[Sequence[Message]], dict[str, Any]] = Field(exclude=True, repr=False)
    http: httpx2.AsyncClient | None = Field(default=None, exclude=True, repr=False)
    """With none, each call opens its own, and so works in any event loop."""
    settings: dict[str, Any]
    window: int | None
    first_pause: float

    @property
    def _llm_type(self) -> str:
        return "replicate"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.service.model_id, "endpoint": self.service.endpoint, **self.settings}

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        # On a thread of its own, since a notebook's thread already runs a loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._agenerate(messages, stop, **kwargs)).result()

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        inputs = {**self.settings, **kwargs, **self.to_input(from_langchain(messages))}
        if stop:
            inputs["stop_sequences"] = ",".join(stop)
        if self.http is not None:
            prediction = await self._predict(self.http, inputs)
        else:
            async with transport.async_client(self.service) as http:
                prediction = await self._predict(http, inputs)
        message = self._read(prediction, inputs["max_tokens"])
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _predict(self, http: httpx2.AsyncClient, inputs: dict[str, Any]) -> dict[str, Any]:
        service = self.service
        # The server must let go first: a call that we give up on leaves no id to poll.
        hold = min(_LONGEST_HOLD, math.ceil(service.timeout / 2))
        headers = {"Authorization": f"Bearer {service.key}", "Prefer": f"wait={hold}"}
        # Early enough to cancel the prediction before the engine gives up on this try.
        deadline = time.monotonic() + 0.9 * service.timeout

        async def call(method: str, path: str, body: Any = None) -> dict[str, Any]:
            url = f"{service.endpoint}/{path}"
            return await transport.call(http, service, method, url, json=body, headers=headers)

        prediction = await call("POST", f"models/{service.model_id}/predictions", {"input": inputs})
        if prediction.get("status") not in _UNFINISHED or not prediction.get("id"):
            return prediction
        path, pause = f"predictions/{prediction['id']}", self.first_pause
        while time.monotonic() < deadline:
            await asyncio.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))
            # The prediction is bought already, so a failed poll must not start another.
            with suppress(TransientError):
                prediction = await call("GET", path)
                if prediction.get("status") not in (None, *_UNFINISHED):
                    return prediction
        with suppress(RunError):
            prediction = await call("POST", f"{path}/cancel")
            if prediction.get("status") == "succeeded":
                return prediction
        raise service.timed_out()

    def _read(self, prediction: dict[str, Any], max_tokens: int) -> AIMessage:
        service = self.service
        if prediction.get("status") == "failed":
            raise from_status(service, 500, prediction.get("error") or "the prediction failed")
        # The rest of a prediction repeats the prompt, which has no place in an error.
        if prediction.get("status") != "succeeded" or prediction.get("output") is None:
            raise service.unreadable(f"a prediction with the status {prediction.get('status')}")
        metrics = prediction.get("metrics") or {}
        read = metrics.get("input_token_count") or 0
        written = metrics.get("output_token_count") or 0
        if self.window and read + max_tokens >= self.window:
            raise service.too_long(
                f"A prompt filled its {self.window:,}-token window, and may have been cut."
            )
        return AIMessage(
            "".join(map(str, prediction["output"])),
            response_metadata={
                "model_name": prediction.get("model") or service.model_id,
                "finish_reason": "length" if written >= max_tokens else "stop",
                "prediction": prediction.get("id"),
            },
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )
