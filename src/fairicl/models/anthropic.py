"""Anthropic's Claude models."""

from typing import TYPE_CHECKING, Any, ClassVar

from fairicl.messages import Request
from fairicl.models import hosts, tokens
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel


class AnthropicModel(ChatModelAdapter, frozen=True):
    """Calls a Claude model through Anthropic's Messages API."""

    protocol: ClassVar[str] = "anthropic"
    host: ClassVar[hosts.Host] = hosts.ANTHROPIC
    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY
    breakpoint_mark: ClassVar[dict[str, Any]] = {"cache_control": {"type": "ephemeral"}}

    api_key_env: str | None = "ANTHROPIC_API_KEY"

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """Build LangChain's `ChatAnthropic` on our HTTP client, with no retries."""
        from langchain_anthropic import ChatAnthropic

        from fairicl.models import transport

        # A setting that the class has no field for is passed on in `model_kwargs`.
        settings = self.sent_sampling
        fields = {name: settings.pop(name) for name in settings.keys() & ChatAnthropic.model_fields}
        key_field = "auth_token" if service.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
        fields[key_field] = service.key or "none"
        return ChatAnthropic(
            model_name=self.id,
            base_url=self.endpoint,
            timeout=self.timeout,
            max_retries=0,
            http_client=transport.client(service),
            http_async_client=http,
            anthropic_proxy=None,
            model_kwargs=settings,
            **fields,
        )

    def cache_options(self, request: Request) -> tuple[bool, dict[str, Any]]:
        """Ask for a shared prefix to be marked in the prompt. The call needs no other option."""
        return True, {}
