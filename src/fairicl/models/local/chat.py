"""Presents an in-process model as a LangChain chat model."""

from typing import Any

from langchain.chat_models import BaseChatModel
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from fairicl.messages import Request
from fairicl.models.base import InProcessModel, RequestRejected
from fairicl.progress import SILENT
from fairicl.prompts.chat import from_langchain


class LocalChat(BaseChatModel):
    """Answers with the likeliest of `labels`, or generates text if there are no labels."""

    local: InProcessModel
    labels: tuple[str, ...]

    @property
    def _llm_type(self) -> str:
        return "fairicl-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        # An empty request's key covers the settings that only generation has.
        generation = {} if self.labels else {"generation": self.local.key(Request((), ()))}
        return {**self.local.identity(), "labels": self.labels, **generation}

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        """Answer one prompt. The labels' logits are in the message's `response_metadata`."""
        request = Request(from_langchain(messages), self.labels)
        (replies,) = self.local.answer([{"": request}], SILENT)
        reply = replies[""]
        if isinstance(reply, RequestRejected):
            raise reply
        message = AIMessage(
            reply.text,
            response_metadata={
                "model_name": reply.served_model,
                "finish_reason": reply.finish,
                "label_logits": reply.label_logits,
            },
            usage_metadata={
                "input_tokens": reply.usage.input_tokens,
                "output_tokens": reply.usage.output_tokens,
                "total_tokens": reply.usage.input_tokens + reply.usage.output_tokens,
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
