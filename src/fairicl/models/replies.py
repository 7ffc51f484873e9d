"""A LangChain message as a reply to store: its text, how it ended, and how sure it was."""

import json
import math
from typing import TYPE_CHECKING, Any

from fairicl.messages import Finish, Reply, Token, Usage
from fairicl.models.base import EmptyReply
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_WITHHELD = (
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"),
    *("prohibited_content", "blocklist", "spii", "recitation", "language"),
)
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(_WITHHELD, "refusal"),
}
"""The providers' reasons, in lower case. Any other is a plain stop."""
_REASON_FIELDS = (
    *("finish_reason", "stop_reason", "stopReason", "done_reason"),
    "normalized_finish_reason",  # LangChain's own, which not every integration sets.
)
_BROKEN = ("error", "abort")


def reply_of(message: "BaseMessage") -> Reply:
    """What a chat model said. A tool call's arguments, as JSON, are the text."""
    about, more = message.response_metadata, message.additional_kwargs
    reason = next(filter(None, map(about.get, _REASON_FIELDS)), None)
    blocked = (about.get("prompt_feedback") or {}).get("block_reason")
    finish = _FINISHES.get(str(reason).lower(), "stop")
    parts = message.content if isinstance(message.content, list) else []
    blocks = [part for part in parts if isinstance(part, dict)]
    thoughts = "".join([str(b.get("thinking") or b.get("reasoning") or "") for b in blocks])
    details = {
        "finish_reason": reason,
        "block_reason": getattr(blocked, "value", blocked),
        "system_fingerprint": about.get("system_fingerprint"),
        "prediction": about.get("prediction"),
        "reasoning": thoughts or more.get("reasoning_content"),
    }
    return Reply(
        text=str(_arguments(message) or message.text or more.get("refusal") or ""),
        served_model=str(about.get("model_name") or about.get("model") or ""),
        finish="refusal" if blocked or more.get("refusal") else finish,
        usage=_usage(getattr(message, "usage_metadata", None) or {}),
        tokens=tokens_of(about.get("logprobs")),
        label_logits=about.get("label_logits"),
        details={name: value for name, value in details.items() if value},
    )


def checked(reply: Reply, service: Service) -> Reply:
    """A reply that is fit to keep for good. Any other is tried again."""
    reason = reply.details.get("finish_reason")
    if reason in _BROKEN or not (reason or reply.text or reply.finish != "stop"):
        raise service.unreadable(f"its finish reason is {reason or 'missing'}")
    if reply.finish == "stop" and not reply.text.strip():
        raise EmptyReply(f"{service.model_id} finished with an empty reply.", reply)
    return reply


def _arguments(message: "BaseMessage") -> str | None:
    for call in getattr(message, "tool_calls", ()):
        return json.dumps(call["args"], ensure_ascii=False)
    return next((call["args"] for call in getattr(message, "invalid_tool_calls", ())), None)


def _usage(counts: dict[str, Any]) -> Usage:
    total, details = counts.get("input_tokens", 0), counts.get("input_token_details") or {}

    def tokens(*kinds: str) -> int:
        # LangChain puts the service tier before these names.
        return sum(count or 0 for name, count in details.items() if name.endswith(kinds))

    cached = min(tokens("cache_read"), total)
    written = min(tokens("cache_creation", "m_input_tokens", "h_input_tokens"), total - cached)
    return Usage(total, cached, written, counts.get("output_tokens", 0))


def tokens_of(logprobs: Any) -> tuple[Token, ...]:
    """From the `logprobs` of a chat completion, or Ollama's plain list of the same entries."""
    entries = logprobs.get("content") if isinstance(logprobs, dict) else logprobs
    return tuple(map(_token, entries or ()))


def _token(entry: dict[str, Any]) -> Token:
    top: dict[str, float] = {}
    # Likeliest first. Two tokens can share a text, and a server writes -inf as null.
    for option in (*(entry.get("top_logprobs") or ()), entry):
        if (logprob := option["logprob"]) is not None and math.isfinite(logprob):
            top.setdefault(option["token"], logprob)
    return Token(entry["token"], top)
