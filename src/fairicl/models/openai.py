"""OpenAI's chat completions, and the servers that speak the same protocol."""

import os
import re
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import StringConstraints

from fairicl.models import tokens
from fairicl.models.base import Ask, BatchService
from fairicl.models.provider import ProviderModel
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel

OPENAI_URL = "https://api.openai.com/v1"
Caching = Literal["key", "breakpoint", "none"]


def usual_url() -> str:
    """Where OpenAI's own SDK would send the user's key."""
    return os.environ.get("OPENAI_BASE_URL") or OPENAI_URL


class ChatCompletionsModel(ProviderModel, frozen=True):
    protocol: ClassVar[str] = "openai-chat"

    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "none"
    """`key` sends `prompt_cache_key`; `breakpoint` also marks where the rule starts."""

    @property
    def caching(self) -> Caching:
        if self.cache_hints != "auto":
            return self.cache_hints
        version = re.search(r"\bgpt-(\d)(?!\d)(?:\.(\d+))?", self.id)
        new = version and (int(version[1]), int(version[2] or 0)) >= (5, 6)
        return "breakpoint" if new else "key"

    @property
    def sent(self) -> dict[str, Any]:
        settings = super().sent
        if not settings.get("logprobs"):
            # Servers refuse this one alone, and one override should turn both off.
            settings.pop("top_logprobs", None)
        return settings

    @property
    def scores(self) -> Literal["logprobs"] | None:
        return "logprobs" if self.sampling.get("logprobs") else None

    def headers(self, service: Service) -> dict[str, str]:
        return {"Authorization": f"Bearer {service.key}"} if service.key else {}

    def chat_model(self, labels: tuple[str, str]) -> "BaseChatModel":
        from fairicl.models.openai_chat import Chat

        return Chat.of(self, self.service())

    def session(self) -> AbstractAsyncContextManager[Ask]:
        from fairicl.models.openai_chat import session

        return session(self)


class OpenAIModel(ChatCompletionsModel, frozen=True):
    catalogue: ClassVar[str | None] = "openai"
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS
    limit_name: ClassVar[str] = "max_completion_tokens"

    api_key_env: str | None = "OPENAI_API_KEY"
    cache_hints: Literal["auto", "key", "breakpoint", "none"] = "auto"

    @classmethod
    def _usual_url(cls) -> str:
        return usual_url()

    def headers(self, service: Service) -> dict[str, str]:
        account = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
        chosen = {name: os.environ[var] for name, var in account.items() if os.environ.get(var)}
        return {**super().headers(service), **chosen}

    def batch_service(self) -> BatchService:
        from fairicl.models.openai_batch import OpenAIBatches

        return OpenAIBatches(self)


class CompatibleModel(ChatCompletionsModel, frozen=True):
    """vLLM, llama.cpp, Ollama or a gateway. It is sent a key only if `api_key_env` names one."""

    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY

    auth: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")] = "bearer"
    """How the key is sent: `bearer`, `basic` (the key is `user:password`), or a header's name."""

    def headers(self, service: Service) -> dict[str, str]:
        if service.key is None or self.auth == "bearer":
            return super().headers(service)
        if self.auth == "basic":
            return {"Authorization": f"Basic {service.basic_key}"}
        return {self.auth: service.key}
