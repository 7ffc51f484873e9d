"""Replicate's official language models."""

import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, ClassVar

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models import tokens
from fairicl.models.base import Ask
from fairicl.models.provider import ProviderModel

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel


class ReplicateModel(ProviderModel, frozen=True):
    protocol: ClassVar[str] = "replicate"
    default_url: ClassVar[str | None] = "https://api.replicate.com/v1"
    catalogue: ClassVar[str | None] = "replicate"
    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY

    api_key_env: str | None = "REPLICATE_API_TOKEN"

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        if not re.fullmatch(r"[\w-][\w.-]*/[\w-][\w.-]*", self.id):
            raise UsageError(
                f"model.id={self.id} does not name one of Replicate's official models. "
                "Write it as owner/name, with no version, as in meta/llama-2-70b-chat."
            )

    def inputs(self, messages: Sequence[Message]) -> dict[str, Any]:
        """A prediction takes one prompt, so a conversation needs the model's own chat format."""
        # Always given, or the server adds a system prompt of its own, which speaks of bias.
        system = "\n\n".join([text for role, text in messages if role == "system"])
        turns = [message for message in messages if message.role != "system"]
        if re.search(r"llama-2-\d+b-chat", self.id):
            prompt = {"prompt": _llama2(system, turns), "prompt_template": "{prompt}"}
            return {**self.sent, **prompt, "system_prompt": ""}
        if len(turns) != 1:
            raise UsageError(
                f"Replicate takes a single prompt, and the chat format of {self.id} is not known "
                "here. Use prompt=paper, which has one turn."
            )
        return {**self.sent, "prompt": turns[0].content, "system_prompt": system}

    def check_window(self, request: Request) -> None:
        super().check_window(request)
        self.inputs(request.messages)

    def chat_model(self, labels: tuple[str, str]) -> "BaseChatModel":
        from fairicl.models.replicate_chat import ChatReplicate

        self.check_ready()
        return ChatReplicate(settings=self)

    def session(self) -> AbstractAsyncContextManager[Ask]:
        from fairicl.models.replicate_chat import session

        return session(self)


def _llama2(system: str, turns: Sequence[Message]) -> str:
    opening = f"<<SYS>>\n{system}\n<</SYS>>\n\n" if system else ""
    parts = []
    for role, text in turns:
        if role == "user":
            parts.append(f"<s>[INST] {opening}{text} [/INST]")
            opening = ""
        else:
            parts.append(f" {text} </s>")
    return "".join(parts)
