"""Google's Gemini, through the Developer API."""

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, ClassVar

from fairicl.models import tokens
from fairicl.models.base import Ask, BatchService
from fairicl.models.provider import ProviderModel

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel

GEMINI_URL = "https://generativelanguage.googleapis.com"


class GeminiModel(ProviderModel, frozen=True):
    protocol: ClassVar[str] = "gemini"
    default_url: ClassVar[str | None] = GEMINI_URL
    catalogue: ClassVar[str | None] = "gemini"
    weights: ClassVar[tokens.Weights] = tokens.SINGLE_DIGITS
    limit_name: ClassVar[str] = "max_output_tokens"

    api_key_env: str | None = "GOOGLE_API_KEY"

    def chat_model(self, labels: tuple[str, str]) -> "BaseChatModel":
        from fairicl.models.gemini_chat import Chat

        return Chat.of(self, self.service())

    def session(self) -> AbstractAsyncContextManager[Ask]:
        from fairicl.models.gemini_chat import session

        return session(self)

    def batch_service(self) -> BatchService:
        from fairicl.models.gemini_batch import GeminiBatches

        return GeminiBatches(self)
