"""Calls every hosted model in the same way, through LangChain's public chat-model interface."""

from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

from fairicl.messages import Reply, Request
from fairicl.models.base import Ask, RequestDeclined
from fairicl.models.openai_replies import read_completion, read_response
from fairicl.models.provider import ProviderModel
from fairicl.models.replies import reply_of, require_answer
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel
    from langchain_core.language_models import LanguageModelInput
    from langchain_core.messages import AIMessage, BaseMessage
    from langchain_core.runnables import Runnable

    Chat = Runnable[LanguageModelInput, AIMessage]


@dataclass(slots=True)
class _Pool:
    """Holds a chat model that has an HTTP connection pool of its own."""

    chat: "Chat"
    free_connections: int
    """This is negative while calls are waiting for a connection."""


class ChatModelAdapter(ProviderModel, frozen=True):
    """Sends requests through a LangChain chat model, and turns the results into replies.

    A provider's subclass says how its LangChain class is built, in `make_chat`.
    """

    breakpoint_mark: ClassVar[dict[str, Any]] = {}
    """The fields that mark a block of text as the end of a prefix for the provider to cache."""

    @abstractmethod
    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """Build LangChain's chat model on our HTTP client, with our settings and no retries."""

    def bind(self, chat: "BaseChatModel") -> "Chat":
        """Attach the tools and the response format, which LangChain takes with each call."""
        options = {"response_format": self.response_format} if self.response_format else {}
        if self.tools:
            return chat.bind_tools(self.openai_tools, tool_choice=self.forced_tool, **options)
        return chat.bind(**options) if options else chat

    @property
    def openai_tools(self) -> list[dict[str, Any]]:
        """Return the tools in the form that OpenAI's chat completions take."""
        return [
            {"type": "function", "function": tool.get("function", tool)}
            for tool in self.tools or ()
        ]

    def headers(self, service: Service) -> dict[str, str | None]:
        """Return the headers to set after the SDK has written its own. None removes a header."""
        return {}

    def cache_options(self, request: Request) -> tuple[bool, dict[str, Any]]:
        """Return how to have the provider cache a prefix that several requests share.

        Returns:
            Whether to mark the end of the prefix in the prompt, and the options for the call.
        """
        return False, {}

    @property
    def may_truncate(self) -> bool:
        """Return whether the server might cut a long prompt, and answer anyway."""
        return False

    def read(
        self,
        result: "BaseMessage | Exception",
        response: "httpx2.Response | None",
        service: Service,
    ) -> Reply:
        """Turn the result of a call into a reply, or raise the error that the call ended with.

        Args:
            result: The message that LangChain returned, or the exception that it raised.
            response: The last HTTP response of the call, if there was one.
            service: The model and the address that were called.
        """
        if not isinstance(result, Exception):
            return reply_of(result)
        if response is None or not response.is_success or not response.is_closed:
            raise result
        from fairicl.models.transport import body_of

        # LangChain raises on some of OpenAI's replies that are paid for, or that name an error.
        if response.url.path.endswith("/responses"):
            return read_response(body_of(response), service)
        if response.url.path.endswith("/chat/completions"):
            return read_completion(body_of(response), service)
        raise result

    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        """Return this model as a LangChain chat model. A hosted model ignores `labels`."""
        from fairicl.models import transport

        service = self.service()
        chat = self.make_chat(service, transport.async_client(service, self.headers(service)))
        return cast("BaseChatModel", self.bind(chat))

    @property
    def pool_sizes(self) -> list[int | None]:
        """Return the most connections in each of a session's HTTP pools. None means no limit.

        A model with a lookahead gets `concurrency` connections, split into one small pool for
        each call that may wait. The HTTP library scans a whole pool twice on every call, so one
        large pool would cost much more processor time.
        """
        count = self.lookahead
        if not count:
            return [None]
        return [len(range(first, self.concurrency, count)) for first in range(count)]

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Ask]:
        """Open connections for one event loop, and yield a function that tries a request once."""
        from fairicl.models import transport
        from fairicl.models.errors import guard
        from fairicl.models.truncation import TruncationCheck

        service = self.service()
        async with AsyncExitStack() as clients:
            pools = []
            for size in self.pool_sizes:
                http = transport.async_client(service, self.headers(service), size)
                await clients.enter_async_context(http)
                chat = self.make_chat(service, http)
                # The store is the cache, and a stream would lose the log-probabilities and usage.
                chat.cache, chat.disable_streaming = False, True
                pools.append(_Pool(self.bind(chat), free_connections=size or 0))
            truncation = TruncationCheck(self, service, http)

            async def ask(request: Request, shares_prefix: bool) -> Reply:
                mark_prefix, options = self.cache_options(request) if shares_prefix else (False, {})
                messages = self._to_messages(request, mark_prefix)
                with transport.record_responses() as responses:
                    result = await _invoke(pools, messages, options)
                try:
                    with guard(service, responses):
                        reply = self.read(result, responses[-1] if responses else None, service)
                except RequestDeclined as declined:
                    return declined.reply
                if self.may_truncate:
                    await truncation.check(request, reply)
                if not reply.served_model:
                    reply = replace(reply, served_model=self.id)
                return require_answer(reply, service)

            yield ask

    def _to_messages(self, request: Request, mark_prefix: bool) -> "list[BaseMessage]":
        """Return a request's messages in LangChain's form.

        With `mark_prefix`, the last message is split before its rule, and the first part is
        marked for the provider to cache.
        """
        from fairicl.prompts.chat import to_langchain

        messages = to_langchain(request.messages)
        text = request.messages[-1].content
        rule_start = len(text) - request.tail
        if not mark_prefix or not rule_start:
            return messages
        prefix, rule = text[:rule_start], text[rule_start:]
        if rule.strip():
            messages[-1].content = [
                {"type": "text", "text": prefix, **self.breakpoint_mark},
                {"type": "text", "text": rule},
            ]
        else:
            # Providers refuse a blank block.
            messages[-1].content = [{"type": "text", "text": text, **self.breakpoint_mark}]
        return messages


async def _invoke(
    pools: list[_Pool], messages: "list[BaseMessage]", options: dict[str, Any]
) -> "BaseMessage | Exception":
    """Call the pool with the most free connections, and return its message or its exception."""
    pool = max(pools, key=lambda pool: pool.free_connections)
    pool.free_connections -= 1
    try:
        return await pool.chat.ainvoke(messages, **options)
    except Exception as error:
        return error
    finally:
        pool.free_connections += 1
