"""LangChain's classes for a chat completions server, and that protocol's replies as JSON."""

from collections.abc import Mapping
from typing import Any

import httpx2
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import SecretStr

from fairicl.messages import Reply
from fairicl.models import transport
from fairicl.models.errors import from_status
from fairicl.models.replies import openai_usage, reply_of
from fairicl.models.service import Service

_FIELDS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed"),
    *("logprobs", "top_logprobs", "reasoning_effort"),
)


def chat(
    service: Service,
    settings: Mapping[str, Any],
    headers: transport.Headers,
    http: httpx2.AsyncClient,
    azure_version: str | None = None,
    *,
    responses_api: bool = False,
) -> BaseChatOpenAI:
    extra = dict(settings)
    fields = {name: extra.pop(name, None) for name in _FIELDS}
    if azure_version is None:
        fields["max_tokens"] = extra.pop("max_completion_tokens", None)
    common: dict[str, Any] = {
        "model": service.model_id,
        # With no key given, LangChain would send OPENAI_API_KEY to whatever server this is.
        "api_key": SecretStr(service.key or "none"),
        "timeout": service.timeout,
        "max_retries": 0,
        "use_responses_api": responses_api,
        "extra_body": extra or None,
        "http_client": transport.client(service, headers),
        "http_async_client": http,
        "http_socket_options": (),
        "openai_proxy": None,
    }
    made: BaseChatOpenAI
    if azure_version is None:
        made = ChatOpenAI(base_url=service.endpoint, **common)
    else:
        made = AzureChatOpenAI(
            azure_endpoint=service.endpoint.removesuffix("/openai"),
            azure_deployment=service.model_id,
            api_version=azure_version,
            **common,
        )
    # Set afterwards, since the constructor drops or adds a temperature for some ids.
    return made.model_copy(update=fields)


def read_completion(body: Any, service: Service) -> Reply:
    """For a batch job's line, which no chat model sees, and a reply that one could not read."""
    if isinstance(body, dict) and (error := body.get("error")):
        # Some gateways report an upstream failure inside a reply with status 200.
        code = error.get("code") if isinstance(error, dict) else None
        raise from_status(service, code if isinstance(code, int) and code >= 400 else 502, body)
    try:
        return reply_of(_message(body, service))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise service.unreadable(body) from None


def _message(body: dict[str, Any], service: Service) -> AIMessage:
    choice, usage = body["choices"][0], body.get("usage") or {}
    said, cache = choice["message"], usage.get("prompt_tokens_details") or {}
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    calls, invalid = default_tool_parser(said.get("tool_calls") or [])
    return AIMessage(
        said.get("content") or "",
        tool_calls=calls,
        invalid_tool_calls=invalid,
        additional_kwargs={
            "refusal": said.get("refusal"),
            "reasoning_content": said.get("reasoning_content") or said.get("reasoning"),
        },
        response_metadata={
            "model_name": body.get("model") or service.model_id,
            "system_fingerprint": body.get("system_fingerprint"),
            "finish_reason": choice.get("finish_reason"),
            "logprobs": choice.get("logprobs"),
        },
        usage_metadata=openai_usage(read, written, cache),
    )
