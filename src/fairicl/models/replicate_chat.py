"""Calls to Replicate, and a LangChain chat model for it, since no maintained one exists."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

from langchain.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from fairicl.errors import RunError
from fairicl.messages import Reply, Request, Usage
from fairicl.models.base import Ask, TransientError
from fairicl.models.replicate import ReplicateModel
from fairicl.models.service import Service
from fairicl.models.transport import Connection, connect
from fairicl.models.truncation import TruncationWatch
from fairicl.prompts.chat import from_langchain

_UNFINISHED = ("starting", "processing")
_LONGEST_HOLD = 60
_LONGEST_PAUSE = 2.0


@asynccontextmanager
async def session(model: ReplicateModel) -> AsyncIterator[Ask]:
    service, url = model.service(), f"{model.endpoint}/models/{model.id}/predictions"
    # The server must let go first: a call that we give up on leaves no id to poll.
    hold = min(_LONGEST_HOLD, math.ceil(model.timeout / 2))
    headers = {"Authorization": f"Bearer {service.key}", "Prefer": f"wait={hold}"}
    async with connect(service, headers, model.timeout) as connection:
        watch = TruncationWatch(model, connection)

        async def ask(request: Request, shared: bool) -> Reply:
            # Early enough to cancel the prediction before the engine gives up on this try.
            deadline = time.monotonic() + 0.9 * model.timeout
            prediction = await connection.call(
                "POST", url, {"input": model.inputs(request.messages)}
            )
            if prediction.get("status") in _UNFINISHED and prediction.get("id"):
                prediction = await _wait(connection, prediction["id"], model.backoff, deadline)
            reply = _read(prediction, model, service)
            await watch.check(request, reply)
            return reply

        yield ask


async def _wait(connection: Connection, name: str, pause: float, deadline: float) -> dict[str, Any]:
    url = f"{connection.service.endpoint}/predictions/{name}"
    while time.monotonic() < deadline:
        await asyncio.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))
        # The prediction is bought already, so a failed poll must not start another.
        with suppress(TransientError):
            prediction = await connection.call("GET", url)
            if prediction.get("status") not in (None, *_UNFINISHED):
                return prediction
    with suppress(RunError):
        prediction = await connection.call("POST", f"{url}/cancel")
        if prediction.get("status") == "succeeded":
            return prediction
    raise connection.service.fault(TimeoutError())


def _read(prediction: dict[str, Any], model: ReplicateModel, service: Service) -> Reply:
    if prediction.get("status") == "failed":
        raise service.refusal(500, prediction.get("error") or "the prediction failed")
    # The rest of a prediction repeats the prompt, which has no place in an error.
    if prediction.get("status") != "succeeded" or prediction.get("output") is None:
        raise service.unreadable(f"a prediction with the status {prediction.get('status')}")
    metrics = prediction.get("metrics") or {}
    usage = Usage(
        input_tokens=metrics.get("input_token_count") or 0,
        output_tokens=metrics.get("output_token_count") or 0,
    )
    if model.window and usage.input_tokens + model.max_tokens >= model.window:
        raise service.too_long(
            f"A prompt filled its {model.window:,}-token window, and may have been cut."
        )
    return Reply(
        text="".join(map(str, prediction["output"])),
        served_model=prediction.get("model") or model.id,
        finish="length" if usage.output_tokens >= model.max_tokens else "stop",
        usage=usage,
        details={"prediction": prediction.get("id")},
    )


class ChatReplicate(BaseChatModel):
    settings: ReplicateModel

    @property
    def _llm_type(self) -> str:
        return "replicate"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.settings.identity()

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
        sampling = {**self.settings.sampling, **kwargs}
        if stop:
            sampling["stop_sequences"] = ",".join(stop)
        async with session(self.settings.model_copy(update={"sampling": sampling})) as ask:
            reply = await ask(Request(from_langchain(messages), ("", "")), False)
        read, written = reply.usage.input_tokens, reply.usage.output_tokens
        message = AIMessage(
            reply.text,
            response_metadata={"model_name": reply.served_model, "finish_reason": reply.finish},
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
