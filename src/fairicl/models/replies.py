"""A LangChain message as a reply to store: its text, how it ended, and how sure it was."""

import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairicl.messages import Finish, Reply, Token, Usage
from fairicl.models.base import EmptyReply
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, UsageMetadata

_WITHHELD = (
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"),
    *("prohibited_content", "blocklist", "spii", "recitation", "language"),
)
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(_WITHHELD, "refusal"),
}
"""The providers' reasons, in lower case. Any other is a plain stop, unless it is listed below."""
_REASON_FIELDS = (
    *("finish_reason", "stop_reason", "stopReason", "done_reason"),
    "normalized_finish_reason",  # LangChain's own, which not every integration sets.
)
_BROKEN = ("error", "abort", "failed", "cancelled")
_UNFINISHED = (
    *_BROKEN,
    *("incomplete", "in_progress", "queued"),  # OpenAI's Responses API
    *("schema_enforcement_failed", "server_timeout", "pause_turn", "compaction"),  # Anthropic
    *("malformed_function_call", "malformed_response"),  # Gemini
)
"""After any of these the text is not the model's answer, however well it reads."""


def reply_of(message: "BaseMessage") -> Reply:
    """What a chat model said. A tool call's arguments, as JSON, are the text."""
    about, more = message.response_metadata, message.additional_kwargs
    reason = next(filter(None, map(about.get, _REASON_FIELDS)), None)
    # The Responses API says only "incomplete", and gives the cause in a field of its own.
    if (cause := (about.get("incomplete_details") or {}).get("reason")) in _FINISHES:
        reason = cause
    blocked = (about.get("prompt_feedback") or {}).get("block_reason")
    finish = _FINISHES.get(str(reason).lower(), "stop")
    parts = message.content if isinstance(message.content, list) else []
    blocks = [part for part in parts if isinstance(part, dict)]
    thoughts = "".join([str(b.get("thinking") or b.get("reasoning") or "") for b in blocks])
    refusal = more.get("refusal") or "".join([str(b.get("refusal") or "") for b in blocks])
    # The Responses API may send remarks that the model made on its way to the answer.
    if asides := [block for block in blocks if block.get("phase") == "commentary"]:
        message = message.model_copy(update={"content": [p for p in parts if p not in asides]})
    details = {
        "finish_reason": reason,
        "block_reason": getattr(blocked, "value", blocked),
        "system_fingerprint": about.get("system_fingerprint"),
        "prediction": about.get("prediction"),
        "reasoning": thoughts or more.get("reasoning_content"),
    }
    reply = Reply(
        text=str(_arguments(message) or message.text or refusal),
        served_model=str(about.get("model_name") or about.get("model") or ""),
        finish="refusal" if blocked or refusal else finish,
        usage=_usage(getattr(message, "usage_metadata", None) or {}),
        tokens=tokens_of(about.get("logprobs")),
        label_logits=about.get("label_logits"),
        details={name: value for name, value in details.items() if value},
    )
    return discard_unfinished(reply)


def discard_unfinished(reply: Reply) -> Reply:
    """Empty a reply that the provider did not finish, so that no answer is read from it."""
    if reply.finish == "stop" and _reason(reply) in _UNFINISHED:
        return replace(reply, text="", tokens=())
    return reply


def _reason(reply: Reply) -> str:
    return str(reply.details.get("finish_reason") or "").lower()


def checked(reply: Reply, service: Service) -> Reply:
    """A reply that is fit to keep for good. Any other is tried again."""
    reason = _reason(reply)
    if reason in _BROKEN or not (reason or reply.text or reply.finish != "stop"):
        raise service.unreadable(f"its finish reason is {reason or 'missing'}")
    if reply.finish == "stop" and not reply.text.strip():
        ending = (
            f"{reason}, so its reply was discarded" if reason in _UNFINISHED else "an empty reply"
        )
        raise EmptyReply(f"{service.model_id} finished with {ending}.", reply)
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


def openai_usage(read: int, written: int, cache: dict[str, Any]) -> "UsageMetadata":
    """Return a call's tokens in LangChain's form. Both of OpenAI's APIs describe `cache` alike."""
    return {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
        "input_token_details": {
            "cache_read": cache.get("cached_tokens") or 0,
            "cache_creation": cache.get("cache_write_tokens") or 0,
        },
    }
