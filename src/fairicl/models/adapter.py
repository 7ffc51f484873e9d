"""The one way that a hosted model is called: through LangChain's public chat-model interface."""

from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

from fairicl.messages import Reply, Request
from fairicl.models.base import Ask, RequestDeclined
from fairicl.models.openai_responses import read_response
from fairicl.models.provider import ProviderModel
from fairicl.models.replies import checked, reply_of
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel
    from langchain_core.language_models import LanguageModelInput
    from langchain_core.messages import AIMessage, BaseMessage
    from langchain_core.runnables import Runnable

    Chat = Runnable[LanguageModelInput, AIMessage]


class ChatModelAdapter(ProviderModel, frozen=True):
    """A provider says how its LangChain class is built. The calling is the same for all."""

    breakpoint_mark: ClassVar[dict[str, Any]] = {}
    """What marks the end of a prefix that the provider should cache."""

    @abstractmethod
    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """LangChain's class with our settings, making one try a call."""

    def bind(self, chat: "BaseChatModel") -> "Chat":
        """Add what the class takes with each call, and not when it is built."""
        bound = {"response_format": self.response_format} if self.response_format else {}
        if self.tools:
            return chat.bind_tools(self.openai_tools, tool_choice=self.forced_tool, **bound)
        return chat.bind(**bound) if bound else chat

    @property
    def openai_tools(self) -> list[dict[str, Any]]:
        return [{"type": "function", "function": t.get("function", t)} for t in self.tools or ()]

    def headers(self, service: Service) -> dict[str, str | None]:
        """Headers to set, or with None to take off, after the SDK has written its own."""
        return {}

    def cache_options(self, request: Request) -> tuple[bool, dict[str, Any]]:
        """For a prefix that is worth caching: whether to mark its end, and the call's options."""
        return False, {}

    @property
    def may_truncate(self) -> bool:
        """Whether the server might cut a long prompt, and answer anyway."""
        return False

    def read(
        self, said: "BaseMessage | Exception", response: "httpx2.Response | None", service: Service
    ) -> Reply:
        """`said` is what LangChain returned or raised."""
        if not isinstance(said, Exception):
            return reply_of(said)
        if response is None or not response.is_success or not response.is_closed:
            raise said
        from fairicl.models.transport import body_of

        # LangChain raises on some of OpenAI's replies that are paid for, or that name an error.
        if response.url.path.endswith("/responses"):
            return read_response(body_of(response), service)
        if response.url.path.endswith("/chat/completions"):
            from fairicl.models.openai_client import read_completion

            return read_completion(body_of(response), service)
        raise said

    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        from fairicl.models import transport

        service = self.service()
        chat = self.make_chat(service, transport.async_client(service, self.headers(service)))
        return cast("BaseChatModel", self.bind(chat))

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Ask]:
        from fairicl.models import transport
        from fairicl.models.errors import guard
        from fairicl.models.truncation import TruncationCheck

        service = self.service()
        connections = self.concurrency if self.lookahead else None
        async with transport.async_client(service, self.headers(service), connections) as http:
            model = self.make_chat(service, http)
            # The store is the cache, and a stream would lose the log-probabilities and the usage.
            model.cache, model.disable_streaming = False, True
            chat, truncation = self.bind(model), TruncationCheck(self, service, http)

            async def ask(request: Request, shared: bool) -> Reply:
                mark, options = self.cache_options(request) if shared else (False, {})
                messages = self._messages(request, mark)
                said: BaseMessage | Exception
                with transport.recorded() as responses:
                    try:
                        said = await chat.ainvoke(messages, **options)
                    except Exception as error:
                        said = error
                try:
                    with guard(service, responses):
                        reply = self.read(said, responses[-1] if responses else None, service)
                except RequestDeclined as declined:
                    return declined.reply
                if self.may_truncate:
                    await truncation.check(request, reply)
                return checked(
                    reply if reply.served_model else replace(reply, served_model=self.id), service
                )

            yield ask

    def _messages(self, request: Request, mark: bool) -> "list[BaseMessage]":
        from fairicl.prompts.chat import to_langchain

        messages, text = to_langchain(request.messages), request.messages[-1].content
        if mark and (cut := len(text) - request.tail):
            cut = cut if text[cut:].strip() else len(text)  # A blank block is refused.
            rule = [{"type": "text", "text": text[cut:]}] if text[cut:] else []
            messages[-1].content = [
                {"type": "text", "text": text[:cut], **self.breakpoint_mark},
                *rule,
            ]
        return messages
