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

_RUNNING_STATES = ("starting", "processing")
_MAX_SERVER_WAIT_SECONDS = 60
_MAX_POLL_DELAY_SECONDS = 2.0


class ChatReplicate(BaseChatModel):
    """Runs each call as one Replicate prediction, and polls it until it ends.

    Attributes:
        service: The model, the address and the API key.
        to_input: Turns messages into the prompt fields of a prediction.
        http: The HTTP client. Without one, each call opens its own, and so works in any event loop.
        settings: The sampling settings, including `max_tokens`.
        window: The model's context window, which is used to notice a prompt that was cut.
        first_poll_delay: The seconds that the delay between polls grows from.
    """

    service: InstanceOf[Service] = Field(exclude=True)
    to_input: Callable[[Sequence[Message]], dict[str, Any]] = Field(exclude=True, repr=False)
    http: httpx2.AsyncClient | None = Field(default=None, exclude=True, repr=False)
    settings: dict[str, Any]
    window: int | None
    first_poll_delay: float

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
        """Make a call on a thread of its own, since a notebook's thread already runs a loop."""
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._agenerate(messages, stop, **kwargs)).result()

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        """Make one prediction for the messages, and return its output."""
        inputs = {**self.settings, **kwargs, **self.to_input(from_langchain(messages))}
        if stop:
            inputs["stop_sequences"] = ",".join(stop)
        if self.http is not None:
            prediction = await self._predict(self.http, inputs)
        else:
            async with transport.async_client(self.service) as http:
                prediction = await self._predict(http, inputs)
        message = self._to_message(prediction, inputs["max_tokens"])
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _predict(self, http: httpx2.AsyncClient, inputs: dict[str, Any]) -> dict[str, Any]:
        """Start a prediction and return it once it has ended. Cancel it if time runs out."""
        service = self.service
        # The server must stop waiting first, since a call that we give up on leaves no id to poll.
        server_wait = min(_MAX_SERVER_WAIT_SECONDS, math.ceil(service.timeout / 2))
        headers = {"Authorization": f"Bearer {service.key}", "Prefer": f"wait={server_wait}"}
        # This leaves time to cancel the prediction before the engine gives up on this try.
        deadline = time.monotonic() + 0.9 * service.timeout

        async def call(method: str, path: str, body: Any = None) -> dict[str, Any]:
            url = f"{service.endpoint}/{path}"
            return await transport.call_json(http, service, method, url, json=body, headers=headers)

        prediction = await call("POST", f"models/{service.model_id}/predictions", {"input": inputs})
        if prediction.get("status") not in _RUNNING_STATES or not prediction.get("id"):
            return prediction
        path, delay = f"predictions/{prediction['id']}", self.first_poll_delay
        while time.monotonic() < deadline:
            delay = min(delay * 1.5, _MAX_POLL_DELAY_SECONDS)
            await asyncio.sleep(delay)
            # The prediction is paid for already, so a failed poll must not start another.
            with suppress(TransientError):
                prediction = await call("GET", path)
                if prediction.get("status") not in (None, *_RUNNING_STATES):
                    return prediction
        with suppress(RunError):
            prediction = await call("POST", f"{path}/cancel")
            if prediction.get("status") == "succeeded":
                return prediction
        raise service.timed_out()

    def _to_message(self, prediction: dict[str, Any], max_tokens: int) -> AIMessage:
        """Turn a prediction that has ended into a message, or raise the error that it shows."""
        service = self.service
        if prediction.get("status") == "failed":
            raise from_status(service, 500, prediction.get("error") or "the prediction failed")
        # The rest of a prediction repeats the prompt, which has no place in an error.
        if prediction.get("status") != "succeeded" or prediction.get("output") is None:
            raise service.unreadable(f"a prediction with the status {prediction.get('status')}")
        metrics = prediction.get("metrics") or {}
        input_tokens = metrics.get("input_token_count") or 0
        output_tokens = metrics.get("output_token_count") or 0
        if self.window and input_tokens + max_tokens >= self.window:
            raise service.too_long(
                f"A prompt filled its {self.window:,}-token window, and may have been cut."
            )
        return AIMessage(
            "".join(map(str, prediction["output"])),
            response_metadata={
                "model_name": prediction.get("model") or service.model_id,
                "finish_reason": "length" if output_tokens >= max_tokens else "stop",
                "prediction": prediction.get("id"),
            },
            usage_metadata={
                "input_tokens": input_tokens,
                "output_tokens": output_tokens,
                "total_tokens": input_tokens + output_tokens,
            },
        )
