"""Our messages as LangChain's."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from fairicl.messages import Message

_CLASSES = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}


def to_langchain(messages: Iterable[Message]) -> list[BaseMessage]:
    return [_CLASSES[role](content=content) for role, content in messages]
