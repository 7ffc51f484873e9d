"""OpenAI's models, and the servers that speak the same protocol."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import StringConstraints

from fairicl.messages import Reply, Request
from fairicl.models import hosts, tokens
from fairicl.models.access import basic
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.base import BatchService
from fairicl.models.openai_responses import (
    gpt_version,
    needs_responses_api,
    not_taken_by_responses,
    responses_settings,
)
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel
    from langchain_core.messages import BaseMessage

Caching = Literal["key", "breakpoint", "none"]
_REASONING = re.compile(rb'"reasoning(_content)?": ?"')
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_ACCOUNT_HEADERS = ("Authorization", "OpenAI-Organization", "OpenAI-Project")


class ChatCompletionsModel(ChatModelAdapter, frozen=True):
    protocol: ClassVar[str] = "openai-chat"
    breakpoint_mark: ClassVar[dict[str, Any]] = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    use_responses_api: ClassVar[str] = "model.responses_api=true"

    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "none"
    """`key` sends `prompt_cache_key`; `breakpoint` also marks where the rule starts."""
    max_tokens_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    """What the server calls the limit. It changes no answer."""
    responses_api: bool | None = None
    """Whether to call the Responses API. By default it is called only where OpenAI requires it."""

    @property
    def uses_responses_api(self) -> bool:
        if self.responses_api is None:
            return needs_responses_api(self.id, self.declared)
        return self.responses_api

    @property
    def withheld(self) -> dict[str, Any]:
        declared = self.declared
        names = not_taken_by_responses(self.id, declared) if self.uses_responses_api else ()
        return super().withheld | {name: declared[name] for name in declared if name in names}

    @property
    def lookahead(self) -> int:
        # When many replies arrive together, the SDK's work on them would leave connections idle.
        return self.concurrency // 8 if self.concurrency >= 32 else 0

    @property
    def caching(self) -> Caching:
        if self.cache_hints != "auto":
            return self.cache_hints
        return "breakpoint" if gpt_version(self.id) >= (5, 6) else "key"

    @property
    def declared(self) -> dict[str, Any]:
        settings = super().declared
        if not settings.get("logprobs"):
            # Servers refuse this one alone, and one override should turn both off.
            settings.pop("top_logprobs", None)
        return settings

    @property
    def sent(self) -> dict[str, Any]:
        settings = super().sent
        # OpenAI's newer models refuse the older name, wherever they are served.
        newer = gpt_version(self.id) >= (5, 0) or re.fullmatch(r"o\d(-mini|-pro)?[-\d]*", self.id)
        name = self.max_tokens_name or ("max_completion_tokens" if newer else self.limit_name)
        settings[name] = settings.pop(self.limit_name)
        return settings

    def _override_for(self, setting: str) -> str:
        if setting in _LIMIT_NAMES:
            return f"model.max_tokens_name={_LIMIT_NAMES[setting == 'max_tokens']}"
        return super()._override_for(setting)

    @property
    def scores(self) -> Literal["logprobs"] | None:
        return "logprobs" if self.sampling.get("logprobs") and not self.uses_responses_api else None

    @property
    def request_settings(self) -> dict[str, Any]:
        """All of a request but the model and the messages, for calls and batch files alike."""
        settings = self.sent
        if self.tools:
            settings["tools"] = self.openai_tools
        if self.forced_tool:
            settings["tool_choice"] = {"type": "function", "function": {"name": self.forced_tool}}
        if self.caching == "breakpoint":
            # Left to itself the provider writes every whole prompt to its cache, at a premium.
            settings["prompt_cache_options"] = {"mode": "explicit"}
        return responses_settings(settings) if self.uses_responses_api else settings

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        from fairicl.models.openai_client import chat

        settings, headers = self.request_settings, self.headers(service)
        return chat(service, settings, headers, http, responses_api=self.uses_responses_api)

    def bind(self, chat: "BaseChatModel") -> "BaseChatModel":
        return chat

    def cache_options(self, request: Request) -> tuple[bool, dict[str, Any]]:
        if (caching := self.caching) == "none":
            return False, {}
        return caching == "breakpoint", {"prompt_cache_key": request.family}

    def read(
        self, said: "BaseMessage | Exception", response: "httpx2.Response | None", service: Service
    ) -> Reply:
        from fairicl.models.openai_client import read_completion
        from fairicl.models.transport import body_of

        if response is None or not response.is_success or not response.is_closed:
            return super().read(said, response, service)
        # LangChain drops other servers' reasoning.
        if _REASONING.search(response.content) and not self.uses_responses_api:
            return read_completion(body_of(response), service)
        return super().read(said, response, service)


class OpenAIModel(ChatCompletionsModel, frozen=True):
    host: ClassVar[hosts.Host] = hosts.OPENAI
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS
    limit_name: ClassVar[str] = "max_completion_tokens"

    api_key_env: str | None = "OPENAI_API_KEY"
    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "auto"

    def headers(self, service: Service) -> dict[str, str | None]:
        return {} if service.key else {"Authorization": None}

    def batch_service(self) -> BatchService:
        from fairicl.models.openai_batch import OpenAIBatches

        settings = {"model": self.id, **self.request_settings}
        return OpenAIBatches(settings, self.service, responses_api=self.uses_responses_api)


class CompatibleModel(ChatCompletionsModel, frozen=True):
    """vLLM, llama.cpp, Ollama or a gateway. It is sent a key only if `api_key_env` names one."""

    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY

    auth: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")] = "bearer"
    """How the key is sent: `bearer`, `basic` (the key is `user:password`), or a header's name."""

    @property
    def uses_responses_api(self) -> bool:
        # A gateway may serve any of OpenAI's models as chat completions, and nothing else.
        return bool(self.responses_api)

    @property
    def may_truncate(self) -> bool:
        return True

    def headers(self, service: Service) -> dict[str, str | None]:
        headers: dict[str, str | None] = dict.fromkeys(_ACCOUNT_HEADERS)
        if service.key is None:
            return headers
        schemes = {"bearer": f"Bearer {service.key}", "basic": f"Basic {basic(service.key)}"}
        if self.auth in schemes:
            return headers | {"Authorization": schemes[self.auth]}
        return headers | {self.auth: service.key}


class AzureModel(ChatCompletionsModel, frozen=True):
    """An OpenAI model on Azure. `id` is the deployment, and `base_url` the resource."""

    host: ClassVar[hosts.Host] = hosts.AZURE
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS
    limit_name: ClassVar[str] = "max_completion_tokens"
    needs: ClassVar[dict[str, str]] = {
        "id": "model.id=DEPLOYMENT",
        "base_url": "model.base_url=https://RESOURCE.openai.azure.com",
    }

    api_key_env: str | None = "AZURE_OPENAI_API_KEY"
    api_version: str | None = None

    def headers(self, service: Service) -> dict[str, str | None]:
        headers: dict[str, str | None] = dict.fromkeys((*_ACCOUNT_HEADERS, "api-key"))
        if service.key_variable == "AZURE_OPENAI_AD_TOKEN":
            return headers | {"Authorization": f"Bearer {service.key}"}
        return headers | {"api-key": service.key}

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        from fairicl.models.openai_client import chat

        if self.uses_responses_api:
            # Only Azure's v1 interface has this API under no preview version.
            resource = self.endpoint.removesuffix("/openai")
            address = resource if resource.endswith("/v1") else f"{resource}/openai/v1"
            return super().make_chat(replace(service, endpoint=address), http)
        version = self.api_version or os.environ.get("OPENAI_API_VERSION") or "2024-10-21"
        # Azure's v1 interface is OpenAI's own, and has no versions.
        azure = None if self.endpoint.endswith("/v1") else version
        return chat(service, self.request_settings, self.headers(service), http, azure)
