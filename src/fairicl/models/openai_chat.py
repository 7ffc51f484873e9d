"""Calls to a chat completions server. LangChain writes each request and reads each reply."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

from langchain_core.messages import BaseMessage
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from fairicl.messages import Reply, Request, Usage
from fairicl.models.base import Ask
from fairicl.models.endings import FINISHES, tokens_of
from fairicl.models.openai import Caching, ChatCompletionsModel, CompatibleModel
from fairicl.models.service import Service
from fairicl.models.transport import connect
from fairicl.models.truncation import TruncationWatch
from fairicl.prompts.chat import to_langchain

_FIELDS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed"),
    *("logprobs", "top_logprobs", "reasoning_effort"),
)


class Chat(ChatOpenAI):
    """`ChatOpenAI`, with its two halves open to a faster transport and to batch files."""

    @classmethod
    def of(cls, model: ChatCompletionsModel, service: Service | None = None) -> Self:
        """Without a service it writes and reads, and opens no client of its own."""
        extra = model.sent
        fields = {name: extra.pop(name, None) for name in _FIELDS}
        fields["max_tokens"] = extra.pop("max_completion_tokens", None)
        if model.caching == "breakpoint":
            # Left to itself the provider writes every whole prompt to its cache, at a premium.
            extra["prompt_cache_options"] = {"mode": "explicit"}
        clients: dict[str, Any] = {"client": True, "async_client": True}
        if service is not None:
            clients = {"default_headers": model.headers(service)}
        chat = cls(
            model=model.id,
            base_url=model.endpoint,
            # With no key given, LangChain would send OPENAI_API_KEY to whatever server this is.
            api_key=SecretStr((service and service.key) or "none"),
            timeout=model.timeout,
            max_retries=0,
            use_responses_api=False,
            extra_body=extra or None,
            **clients,
        )
        # Set afterwards, since the constructor drops or adds a temperature for some ids.
        return chat.model_copy(update=fields)

    def write(self, messages: Sequence[BaseMessage], **hints: Any) -> dict[str, Any]:
        body = self._get_request_payload(messages, **hints)
        body.update(body.pop("extra_body", {}))
        return body

    def read(self, body: dict[str, Any], service: Service) -> Reply:
        if error := body.get("error"):
            # Some gateways report an upstream failure inside a reply with status 200.
            code = error.get("code") if isinstance(error, dict) else None
            raise service.refusal(code if isinstance(code, int) and code >= 400 else 502, body)
        try:
            return self._reply(body, service)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise service.unreadable(body) from None

    def _reply(self, body: dict[str, Any], service: Service) -> Reply:
        generation = self._create_chat_result(body).generations[0]
        info, said = generation.generation_info or {}, body["choices"][0]["message"]
        reason, text = info.get("finish_reason"), generation.text or said.get("refusal") or ""
        if reason in ("error", "abort") or not (reason or text):
            raise service.unreadable(body)
        details = {
            "finish_reason": reason,
            "system_fingerprint": body.get("system_fingerprint"),
            "reasoning": said.get("reasoning_content") or said.get("reasoning"),
        }
        return Reply(
            text=str(text),
            served_model=str(body.get("model") or self.model_name),
            finish="refusal" if said.get("refusal") else FINISHES.get(str(reason).lower(), "stop"),
            usage=_usage(body.get("usage") or {}),
            tokens=tokens_of(info.get("logprobs")),
            details={name: value for name, value in details.items() if value},
        )


def _usage(usage: dict[str, Any]) -> Usage:
    details, total = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
    cached = min(details.get("cached_tokens") or 0, total)
    written = min(details.get("cache_write_tokens") or 0, total - cached)
    return Usage(total, cached, written, usage.get("completion_tokens") or 0)


def body_of(chat: Chat, request: Request, caching: Caching) -> dict[str, Any]:
    messages = to_langchain(request.messages)
    if caching == "none":
        return chat.write(messages)
    text = request.messages[-1].content
    if caching == "breakpoint" and (cut := len(text) - request.tail):
        shared = {
            "type": "text",
            "text": text[:cut],
            "prompt_cache_breakpoint": {"mode": "explicit"},
        }
        rule = [{"type": "text", "text": text[cut:]}] if request.tail else []
        messages[-1].content = [shared, *rule]
    return chat.write(messages, prompt_cache_key=request.family)


@asynccontextmanager
async def session(model: ChatCompletionsModel) -> AsyncIterator[Ask]:
    service, chat = model.service(), Chat.of(model)
    url, caching = f"{model.endpoint}/chat/completions", model.caching
    async with connect(service, model.headers(service), model.timeout) as connection:
        watch = TruncationWatch(model, connection) if isinstance(model, CompatibleModel) else None

        async def ask(request: Request, shared: bool) -> Reply:
            body = body_of(chat, request, caching if shared else "none")
            reply = chat.read(await connection.call("POST", url, body), service)
            if watch is not None:
                await watch.check(request, reply)
            return reply

        yield ask
