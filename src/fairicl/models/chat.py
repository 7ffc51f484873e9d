"""Our messages as LangChain's, and back."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from fairicl.messages import Message, Role

_CLASSES = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_ROLES: dict[str, Role] = {"system": "system", "ai": "assistant"}


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    return [_CLASSES[role](content=content) for role, content in messages]


def from_langchain(messages: Iterable[BaseMessage]) -> tuple[Message, ...]:
    return tuple(Message(_ROLES.get(m.type, "user"), str(m.text)) for m in messages)
