"""Replicate's official language models."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models import hosts, tokens
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel


class ReplicateModel(ChatModelAdapter, frozen=True):
    protocol: ClassVar[str] = "replicate"
    host: ClassVar[hosts.Host] = hosts.REPLICATE
    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY

    api_key_env: str | None = "REPLICATE_API_TOKEN"

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        if not re.fullmatch(r"[\w-][\w.-]*/[\w-][\w.-]*", self.id):
            raise UsageError(
                f"model.id={self.id} does not name one of Replicate's official models. "
                "Write it as owner/name, with no version, as in meta/llama-2-70b-chat."
            )
        if self.response_format or self.tools:
            raise UsageError(
                "Replicate has no structured output and no tools. Leave out model.response_format "
                "and model.tools, and ask for JSON in the prompt."
            )

    def inputs(self, messages: Sequence[Message]) -> dict[str, Any]:
        """A prediction takes one prompt, so a conversation needs the model's own chat format."""
        # Always given, or the server adds a system prompt of its own, which speaks of bias.
        system = "\n\n".join([text for role, text in messages if role == "system"])
        turns = [message for message in messages if message.role != "system"]
        if re.search(r"llama-2-\d+b-chat", self.id):
            prompt = {"prompt": _llama2(system, turns), "prompt_template": "{prompt}"}
            return {**prompt, "system_prompt": ""}
        if len(turns) != 1:
            raise UsageError(
                f"Replicate takes a single prompt, and the chat format of {self.id} is not known "
                "here. Use prompt=paper, which has one turn."
            )
        return {"prompt": turns[0].content, "system_prompt": system}

    def check_window(self, request: Request) -> None:
        super().check_window(request)
        self.inputs(request.messages)

    @property
    def may_truncate(self) -> bool:
        return True

    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        return self.make_chat(self.service(), None)

    def make_chat(self, service: Service, http: "httpx2.AsyncClient | None") -> "BaseChatModel":
        from fairicl.models.replicate_chat import ChatReplicate

        return ChatReplicate(
            service=service,
            to_input=self.inputs,
            http=http,
            settings=self.sent,
            window=self.window,
            first_pause=self.backoff,
        )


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
