"""Builds LangChain's chat models for OpenAI, Azure and the servers that speak their protocol."""

from collections.abc import Mapping
from typing import Any

import httpx2
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import SecretStr

from fairicl.models import transport
from fairicl.models.service import Service

_CHAT_FIELDS = (
    "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "logprobs",
    "top_logprobs", "reasoning_effort",
)  # fmt: skip
"""The settings that are set as fields of LangChain's chat model. The rest go in `extra_body`."""


def make_chat(
    service: Service,
    settings: Mapping[str, Any],
    headers: transport.Headers,
    http: httpx2.AsyncClient,
    *,
    azure_version: str | None = None,
    responses_api: bool = False,
) -> BaseChatOpenAI:
    """Build a chat model that tries each call once, and sends exactly the given settings.

    Args:
        service: The model, the address and the API key.
        settings: All of a request but the model and the messages.
        headers: The headers to set or remove on calls that are not asynchronous.
        http: The client for asynchronous calls, which has those headers already.
        azure_version: The API version, to call one of Azure's versioned interfaces.
        responses_api: Whether to call the Responses API in place of chat completions.
    """
    extra_body = dict(settings)
    fields = {name: extra_body.pop(name, None) for name in _CHAT_FIELDS}
    if azure_version is None:
        fields["max_tokens"] = extra_body.pop("max_completion_tokens", None)
    arguments: dict[str, Any] = {
        "model": service.model_id,
        # With no key given, LangChain would send OPENAI_API_KEY to whatever server this is.
        "api_key": SecretStr(service.key or "none"),
        "timeout": service.timeout,
        "max_retries": 0,
        "use_responses_api": responses_api,
        "extra_body": extra_body or None,
        "http_client": transport.client(service, headers),
        "http_async_client": http,
        "http_socket_options": (),
        "openai_proxy": None,
    }
    chat: BaseChatOpenAI
    if azure_version is None:
        chat = ChatOpenAI(base_url=service.endpoint, **arguments)
    else:
        chat = AzureChatOpenAI(
            azure_endpoint=service.endpoint.removesuffix("/openai"),
            azure_deployment=service.model_id,
            api_version=azure_version,
            **arguments,
        )
    # These are set afterwards, since the constructor drops or adds a temperature for some ids.
    return chat.model_copy(update=fields)
