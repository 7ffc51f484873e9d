"""Our messages as LangChain's, and back."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage

from fairicl.errors import UsageError
from fairicl.messages import Message, Role

_CLASSES = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_ROLES: dict[str, Role] = {"system": "system", "human": "user", "user": "user"}
_ROLES |= dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant")


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    return [_CLASSES[role](content=content) for role, content in messages]


def from_langchain(messages: Iterable[BaseMessage]) -> tuple[Message, ...]:
    return tuple([_ours(message) for message in messages])


def _ours(message: BaseMessage) -> Message:
    kind = message.role if isinstance(message, ChatMessage) else message.type
    if kind not in _ROLES:
        raise UsageError(f"This model takes system, user and assistant messages, not {kind}.")
    content = message.content
    return Message(_ROLES[kind], content if isinstance(content, str) else str(message.text))
