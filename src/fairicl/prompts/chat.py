"""Converts between fairicl's messages and LangChain's."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage

from fairicl.errors import UsageError
from fairicl.messages import Message, Role

_CLASS_OF_ROLE = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_ROLE_OF_TYPE: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "user": "user",
    "ai": "assistant",
    "assistant": "assistant",
    "AIMessageChunk": "assistant",
}


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    """Return the messages as LangChain's system, human and AI messages."""
    return [_CLASS_OF_ROLE[role](content=content) for role, content in messages]


def from_langchain(messages: Iterable[BaseMessage]) -> tuple[Message, ...]:
    """Return the role and the text of each LangChain message.

    Raises:
        UsageError: If a message is not from the system, the user or the assistant.
    """
    converted = []
    for message in messages:
        kind = message.role if isinstance(message, ChatMessage) else message.type
        if kind not in _ROLE_OF_TYPE:
            raise UsageError(f"This model takes system, user and assistant messages, not {kind}.")
        text = message.content if isinstance(message.content, str) else str(message.text)
        converted.append(Message(_ROLE_OF_TYPE[kind], text))
    return tuple(converted)
