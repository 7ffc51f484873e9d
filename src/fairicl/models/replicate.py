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
    """Calls one of Replicate's official language models, named as `owner/name`."""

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
        """Return the prompt fields of a Replicate prediction for some messages.

        A prediction takes a single prompt, so a conversation must be written in the model's own
        chat format. Only Llama 2's format is known, and `UsageError` is raised for any other.
        """
        # A system prompt is always sent, or the server adds its own, which speaks of bias.
        system = "\n\n".join([text for role, text in messages if role == "system"])
        turns = [message for message in messages if message.role != "system"]
        if re.search(r"llama-2-\d+b-chat", self.id):
            prompt = _llama2_prompt(system, turns)
            return {"prompt": prompt, "prompt_template": "{prompt}", "system_prompt": ""}
        if len(turns) != 1:
            raise UsageError(
                f"Replicate takes a single prompt, and the chat format of {self.id} is not known "
                "here. Use prompt=paper, which has one turn."
            )
        return {"prompt": turns[0].content, "system_prompt": system}

    def check_window(self, request: Request) -> None:
        """Raise `UsageError` if the prompt is too long, or has more turns than the model takes."""
        super().check_window(request)
        self.inputs(request.messages)

    @property
    def may_truncate(self) -> bool:
        """Return True, since Replicate may cut a long prompt and answer anyway."""
        return True

    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        """Return a LangChain chat model that opens its own connection for each call."""
        return self.make_chat(self.service(), None)

    def make_chat(self, service: Service, http: "httpx2.AsyncClient | None") -> "BaseChatModel":
        """Build our own LangChain chat model for Replicate, with this model's settings."""
        from fairicl.models.replicate_chat import ChatReplicate

        return ChatReplicate(
            service=service,
            to_input=self.inputs,
            http=http,
            settings=self.sent,
            window=self.window,
            first_poll_delay=self.backoff,
        )


def _llama2_prompt(system: str, turns: Sequence[Message]) -> str:
    """Write a system prompt and some turns as one text, in Llama 2's chat format."""
    opening = f"<<SYS>>\n{system}\n<</SYS>>\n\n" if system else ""
    parts = []
    for role, text in turns:
        if role == "user":
            parts.append(f"<s>[INST] {opening}{text} [/INST]")
            opening = ""
        else:
            parts.append(f" {text} </s>")
    return "".join(parts)
