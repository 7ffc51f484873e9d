"""How a reply ended and how sure it was, from a provider's JSON or a LangChain message alike."""

import math
from typing import TYPE_CHECKING, Any

from fairicl.messages import Finish, Reply, Token

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_WITHHELD = (
    *("content_filter", "safety", "prohibited_content", "blocklist"),
    *("spii", "recitation", "language"),
)
FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    **dict.fromkeys(_WITHHELD, "refusal"),
}
"""OpenAI's and Gemini's reasons, in lower case. Any other is a plain stop."""


def tokens_of(logprobs: dict[str, Any] | None) -> tuple[Token, ...]:
    """From the `logprobs` of a chat completion."""
    return tuple(map(_token, (logprobs or {}).get("content") or ()))


def _token(entry: dict[str, Any]) -> Token:
    top: dict[str, float] = {}
    # Likeliest first. Two tokens can share a text, and a server writes -inf as null.
    for option in (*(entry.get("top_logprobs") or ()), entry):
        if (logprob := option["logprob"]) is not None and math.isfinite(logprob):
            top.setdefault(option["token"], logprob)
    return Token(entry["token"], top)


def reply_of(message: "BaseMessage") -> Reply:
    """What a `chat_model` said."""
    about = message.response_metadata
    blocked = (about.get("prompt_feedback") or {}).get("block_reason")
    finish = FINISHES.get(str(about.get("finish_reason")).lower(), "stop")
    return Reply(
        text=str(message.text),
        served_model=str(about.get("model_name", "")),
        finish="refusal" if blocked or message.additional_kwargs.get("refusal") else finish,
        tokens=tokens_of(about.get("logprobs")),
        label_logits=about.get("label_logits"),
    )
