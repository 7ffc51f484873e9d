"""OpenAI's models, on OpenAI or Azure, and the servers that speak the same protocol."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import StringConstraints

from fairicl.messages import Reply, Request
from fairicl.models import hosts, tokens
from fairicl.models.access import encode_basic_auth
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.base import BatchService
from fairicl.models.openai_replies import read_completion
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
_REASONING_FIELD = re.compile(rb'"reasoning(_content)?": ?"')
_O_SERIES = re.compile(r"o\d(-mini|-pro)?[-\d]*")
_OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_ACCOUNT_HEADERS = ("Authorization", "OpenAI-Organization", "OpenAI-Project")


class ChatCompletionsModel(ChatModelAdapter, frozen=True):
    """Calls a model through OpenAI's chat completions protocol, or through its Responses API.

    Attributes:
        cache_hints: How to help the provider cache prompts that share a prefix. `key` sends
            `prompt_cache_key`, `breakpoint` also marks where the fairness rule starts, `auto`
            chooses by the model's id, and `none` sends no hint.
        max_tokens_name: The name that the server uses for the limit on a reply's tokens. Set it if
            the server refuses the usual name. It changes no answer.
        responses_api: Whether to call OpenAI's Responses API in place of chat completions. If it is
            not set, that API is called only where OpenAI requires it.
    """

    protocol: ClassVar[str] = "openai-chat"
    breakpoint_mark: ClassVar[dict[str, Any]] = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    use_responses_api: ClassVar[str] = "model.responses_api=true"

    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "none"
    max_tokens_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    responses_api: bool | None = None

    @property
    def uses_responses_api(self) -> bool:
        """Return whether requests go to the Responses API, by choice or by necessity."""
        if self.responses_api is None:
            return needs_responses_api(self.id, self.declared)
        return self.responses_api

    @property
    def withheld(self) -> dict[str, Any]:
        """Return the settings that are not sent, including those that the Responses API lacks."""
        declared = self.declared
        names = not_taken_by_responses(self.id, declared) if self.uses_responses_api else ()
        return super().withheld | {name: declared[name] for name in declared if name in names}

    @property
    def lookahead(self) -> int:
        """Return how many extra calls to keep ready: an eighth, from a concurrency of 32.

        When many replies arrive together, the SDK's work on them would leave connections idle.
        """
        return self.concurrency // 8 if self.concurrency >= 32 else 0

    @property
    def caching(self) -> Caching:
        """Return the kind of cache hint to send, with "auto" resolved by the model's version."""
        if self.cache_hints != "auto":
            return self.cache_hints
        return "breakpoint" if gpt_version(self.id) >= (5, 6) else "key"

    @property
    def declared(self) -> dict[str, Any]:
        """Return the settings in the config, without `top_logprobs` if `logprobs` is off."""
        settings = super().declared
        if not settings.get("logprobs"):
            # Servers refuse top_logprobs without logprobs, and one override should turn both off.
            settings.pop("top_logprobs", None)
        return settings

    @property
    def sent(self) -> dict[str, Any]:
        """Return the settings that are sent, with the token limit under the server's name."""
        settings = super().sent
        # OpenAI's newer models refuse the older name, wherever they are served.
        is_newer = gpt_version(self.id) >= (5, 0) or _O_SERIES.fullmatch(self.id)
        name = self.max_tokens_name or ("max_completion_tokens" if is_newer else self.limit_name)
        settings[name] = settings.pop(self.limit_name)
        return settings

    def _override_for(self, setting: str) -> str:
        """Return the override that stops a setting being sent, or that renames the limit."""
        if setting in _OTHER_LIMIT_NAME:
            return f"model.max_tokens_name={_OTHER_LIMIT_NAME[setting]}"
        return super()._override_for(setting)

    @property
    def scores(self) -> Literal["logprobs"] | None:
        """Return "logprobs" if they are asked for. They are not read from the Responses API."""
        return "logprobs" if self.sampling.get("logprobs") and not self.uses_responses_api else None

    @property
    def request_settings(self) -> dict[str, Any]:
        """Return all of a request but the model and the messages, for calls and batch files."""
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
        """Build LangChain's `ChatOpenAI` on our HTTP client, with no retries."""
        from fairicl.models.openai_client import make_chat

        return make_chat(
            service,
            self.request_settings,
            self.headers(service),
            http,
            responses_api=self.uses_responses_api,
        )

    def bind(self, chat: "BaseChatModel") -> "BaseChatModel":
        """Return the chat model unchanged, since `make_chat` has given it the tools already."""
        return chat

    def cache_options(self, request: Request) -> tuple[bool, dict[str, Any]]:
        """Return whether to mark the shared prefix, and a cache key that names that prefix."""
        if (caching := self.caching) == "none":
            return False, {}
        return caching == "breakpoint", {"prompt_cache_key": request.family}

    def read(
        self,
        result: "BaseMessage | Exception",
        response: "httpx2.Response | None",
        service: Service,
    ) -> Reply:
        """Turn the result of a call into a reply, keeping any reasoning that LangChain drops.

        Servers other than OpenAI's send reasoning in fields of their own, so such a response is
        read from its JSON.
        """
        from fairicl.models.transport import body_of

        if response is None or not response.is_success or not response.is_closed:
            return super().read(result, response, service)
        if _REASONING_FIELD.search(response.content) and not self.uses_responses_api:
            return read_completion(body_of(response), service)
        return super().read(result, response, service)


class OpenAIModel(ChatCompletionsModel, frozen=True):
    """Calls one of OpenAI's models, directly or in batch jobs."""

    host: ClassVar[hosts.Host] = hosts.OPENAI
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS
    limit_name: ClassVar[str] = "max_completion_tokens"

    api_key_env: str | None = "OPENAI_API_KEY"
    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "auto"

    def headers(self, service: Service) -> dict[str, str | None]:
        """Remove the Authorization header if there is no API key to send."""
        return {} if service.key else {"Authorization": None}

    def batch_service(self) -> BatchService:
        """Return OpenAI's batch service, which sends the same settings as a direct call."""
        from fairicl.models.openai_batch import OpenAIBatches

        settings = {"model": self.id, **self.request_settings}
        return OpenAIBatches(settings, self.service, responses_api=self.uses_responses_api)


class CompatibleModel(ChatCompletionsModel, frozen=True):
    """Calls a server that speaks OpenAI's protocol, such as vLLM, llama.cpp, Ollama or a gateway.

    The server is sent a key only if `api_key_env` names one.
    """

    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY

    auth: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")] = "bearer"
    """How the key is sent. `bearer` sends a bearer token, `basic` sends a key of the form
    `user:password`, and any other word is the name of a header to send it in."""

    @property
    def uses_responses_api(self) -> bool:
        """Return True only if the user asked, since a gateway may have chat completions alone."""
        return bool(self.responses_api)

    @property
    def may_truncate(self) -> bool:
        """Return True, since some of these servers cut a long prompt and answer anyway."""
        return True

    def headers(self, service: Service) -> dict[str, str | None]:
        """Remove the headers of the user's OpenAI account, and send the key as `auth` says."""
        headers: dict[str, str | None] = dict.fromkeys(_ACCOUNT_HEADERS)
        if service.key is None:
            return headers
        if self.auth == "bearer":
            return headers | {"Authorization": f"Bearer {service.key}"}
        if self.auth == "basic":
            return headers | {"Authorization": f"Basic {encode_basic_auth(service.key)}"}
        return headers | {self.auth: service.key}


class AzureModel(ChatCompletionsModel, frozen=True):
    """Calls an OpenAI model on Azure. `id` is the deployment, and `base_url` is the resource."""

    host: ClassVar[hosts.Host] = hosts.AZURE
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS
    limit_name: ClassVar[str] = "max_completion_tokens"
    required_fields: ClassVar[dict[str, str]] = {
        "id": "model.id=DEPLOYMENT",
        "base_url": "model.base_url=https://RESOURCE.openai.azure.com",
    }

    api_key_env: str | None = "AZURE_OPENAI_API_KEY"
    api_version: str | None = None
    """The version of Azure's API. If it is not set, it is `OPENAI_API_VERSION`, or else
    2024-10-21."""

    def headers(self, service: Service) -> dict[str, str | None]:
        """Remove the headers of the user's OpenAI account, and send Azure's key or token."""
        headers: dict[str, str | None] = dict.fromkeys((*_ACCOUNT_HEADERS, "api-key"))
        if service.key_variable == "AZURE_OPENAI_AD_TOKEN":
            return headers | {"Authorization": f"Bearer {service.key}"}
        return headers | {"api-key": service.key}

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """Build the chat model for Azure's v1 interface or for a versioned one, as is needed."""
        from fairicl.models.openai_client import make_chat

        if self.uses_responses_api:
            # Only Azure's v1 interface has this API under no preview version.
            resource = self.endpoint.removesuffix("/openai")
            address = resource if resource.endswith("/v1") else f"{resource}/openai/v1"
            return super().make_chat(replace(service, endpoint=address), http)
        version = self.api_version or os.environ.get("OPENAI_API_VERSION") or "2024-10-21"
        # Azure's v1 interface is OpenAI's own, and has no versions.
        return make_chat(
            service,
            self.request_settings,
            self.headers(service),
            http,
            azure_version=None if self.endpoint.endswith("/v1") else version,
        )
