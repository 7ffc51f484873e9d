"""Google's Gemini models."""

from typing import TYPE_CHECKING, Any, ClassVar

from fairicl.models import hosts, tokens
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.base import BatchService
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel

    from fairicl.models.adapter import Chat


class GeminiModel(ChatModelAdapter, frozen=True):
    """Calls a Gemini model through Google's Developer API."""

    protocol: ClassVar[str] = "gemini"
    host: ClassVar[hosts.Host] = hosts.GEMINI
    weights: ClassVar[tokens.Weights] = tokens.SINGLE_DIGITS
    limit_name: ClassVar[str] = "max_output_tokens"

    api_key_env: str | None = "GOOGLE_API_KEY"

    @property
    def generation_config(self) -> dict[str, Any]:
        """Return the sampling settings and the response format, under Gemini's names for them."""
        settings = self.sent_sampling
        response_format = self.response_format or {}
        if response_format.get("type") in ("json_object", "json_schema"):
            settings["response_mime_type"] = "application/json"
        if schema := response_format.get("json_schema", {}).get("schema"):
            settings["response_json_schema"] = schema
        return settings

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """Build LangChain's chat model for Gemini on our HTTP client, with no retries."""
        from fairicl.models.gemini_client import make_chat

        return make_chat(service, self.generation_config, http)

    def bind(self, chat: "BaseChatModel") -> "Chat":
        """Attach the tools, and the settings that LangChain's class has no field for."""
        from fairicl.models.gemini_client import call_options

        options = call_options(self.generation_config, self.tools or [], self.forced_tool)
        return chat.bind(**options) if options else chat

    def batch_service(self) -> BatchService:
        """Return Gemini's batch service, which sends the same settings as a direct call."""
        from fairicl.models.gemini_batch import GeminiBatches
        from fairicl.models.gemini_client import request_settings

        settings = request_settings(self.generation_config, self.tools or [], self.forced_tool)
        return GeminiBatches(settings, self.service)
