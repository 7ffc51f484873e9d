"""Turns a LangChain message into a reply to store, and decides whether it is fit to store."""

import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairicl.messages import Finish, Reply, Token, Usage
from fairicl.models.base import EmptyReply
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_REFUSAL_REASONS = (
    "refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety",
    "prohibited_content", "blocklist", "spii", "recitation", "language",
)  # fmt: skip
_LENGTH_REASONS = (
    "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
)  # fmt: skip
_FINISH_BY_REASON: dict[str, Finish] = {
    **dict.fromkeys(_LENGTH_REASONS, "length"),
    **dict.fromkeys(_REFUSAL_REASONS, "refusal"),
}
"""How a reply ended, for the providers' reasons in lower case. Any other reason is a stop."""
_REASON_FIELDS = (
    "finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "normalized_finish_reason",  # This is LangChain's own, which not every integration sets.
)
_ERROR_REASONS = ("error", "abort", "failed", "cancelled")
_UNFINISHED_REASONS = (
    *_ERROR_REASONS,
    "incomplete", "in_progress", "queued",  # OpenAI's Responses API
    "schema_enforcement_failed", "server_timeout", "pause_turn", "compaction",  # Anthropic
    "malformed_function_call", "malformed_response",  # Gemini
)  # fmt: skip
"""After any of these reasons the text is not the model's answer, however well it reads."""


def reply_of(message: "BaseMessage") -> Reply:
    """Turn a chat model's message into a reply. A tool call's arguments become the text."""
    metadata, extras = message.response_metadata, message.additional_kwargs
    reason = _provider_reason(metadata)
    block_reason = (metadata.get("prompt_feedback") or {}).get("block_reason")
    content = message.content if isinstance(message.content, list) else []
    blocks = [block for block in content if isinstance(block, dict)]
    refusal = extras.get("refusal") or _join_field(blocks, "refusal")
    # The Responses API may send comments that the model made on its way to the answer.
    if comments := [block for block in blocks if block.get("phase") == "commentary"]:
        answer = [block for block in content if block not in comments]
        message = message.model_copy(update={"content": answer})
    finish = _FINISH_BY_REASON.get(str(reason).lower(), "stop")
    details = {
        "finish_reason": reason,
        "block_reason": getattr(block_reason, "value", block_reason),
        "system_fingerprint": metadata.get("system_fingerprint"),
        "prediction": metadata.get("prediction"),
        "reasoning": _join_field(blocks, "thinking", "reasoning")
        or extras.get("reasoning_content"),
    }
    reply = Reply(
        text=str(_tool_arguments(message) or message.text or refusal),
        served_model=str(metadata.get("model_name") or metadata.get("model") or ""),
        finish="refusal" if block_reason or refusal else finish,
        usage=_to_usage(getattr(message, "usage_metadata", None) or {}),
        tokens=_to_tokens(metadata.get("logprobs")),
        label_logits=metadata.get("label_logits"),
        details={name: value for name, value in details.items() if value},
    )
    return discard_unfinished(reply)


def _provider_reason(metadata: dict[str, Any]) -> Any:
    """Return the provider's own word for why a reply ended, or None if it gave none."""
    # The Responses API says only "incomplete", and gives the cause in a field of its own.
    cause = (metadata.get("incomplete_details") or {}).get("reason")
    if cause in _FINISH_BY_REASON:
        return cause
    return next(filter(None, map(metadata.get, _REASON_FIELDS)), None)


def _join_field(blocks: list[dict[str, Any]], *fields: str) -> str:
    """Join the text of some content blocks, taking from each the first of `fields` that it has."""
    return "".join([str(next(filter(None, map(block.get, fields)), "")) for block in blocks])


def discard_unfinished(reply: Reply) -> Reply:
    """Empty a reply that the provider did not finish, so that no answer is read from it."""
    if reply.finish == "stop" and _stored_reason(reply) in _UNFINISHED_REASONS:
        return replace(reply, text="", tokens=())
    return reply


def _stored_reason(reply: Reply) -> str:
    """Return the provider's finish reason in lower case, or "" if it gave none."""
    return str(reply.details.get("finish_reason") or "").lower()


def require_answer(reply: Reply, service: Service) -> Reply:
    """Return the reply if it is fit to store, and otherwise raise so that it is tried again.

    Raises:
        TransientError: If the reply ended in an error, or has neither text nor a finish reason.
        EmptyReply: If the reply ended normally and has no text, or if its text was discarded.
    """
    reason = _stored_reason(reply)
    says_nothing = not reason and not reply.text and reply.finish == "stop"
    if reason in _ERROR_REASONS or says_nothing:
        raise service.unreadable(f"its finish reason is {reason or 'missing'}")
    if reply.finish == "stop" and not reply.text.strip():
        if reason in _UNFINISHED_REASONS:
            ending = f"{reason}, so its reply was discarded"
        else:
            ending = "an empty reply"
        raise EmptyReply(f"{service.model_id} finished with {ending}.", reply)
    return reply


def _tool_arguments(message: "BaseMessage") -> str | None:
    """Return the first tool call's arguments as JSON, or as they came if they are not valid."""
    if calls := getattr(message, "tool_calls", ()):
        return json.dumps(calls[0]["args"], ensure_ascii=False)
    return next((call["args"] for call in getattr(message, "invalid_tool_calls", ())), None)


def _to_usage(counts: dict[str, Any]) -> Usage:
    """Convert LangChain's `usage_metadata`. Cached tokens never add up to more than the input."""
    total = counts.get("input_tokens", 0)
    details = counts.get("input_token_details") or {}

    def count_of(*suffixes: str) -> int:
        # LangChain puts the service tier before these names.
        return sum(count or 0 for name, count in details.items() if name.endswith(suffixes))

    cached = min(count_of("cache_read"), total)
    written = min(count_of("cache_creation", "m_input_tokens", "h_input_tokens"), total - cached)
    return Usage(total, cached, written, counts.get("output_tokens", 0))


def _to_tokens(logprobs: Any) -> tuple[Token, ...]:
    """Convert the `logprobs` of a chat completion, or Ollama's plain list of the same entries."""
    entries = logprobs.get("content") if isinstance(logprobs, dict) else logprobs
    return tuple(map(_to_token, entries or ()))


def _to_token(entry: dict[str, Any]) -> Token:
    """Convert one entry of `logprobs`, keeping only finite log-probabilities."""
    top: dict[str, float] = {}
    # Two tokens can share a text, and the likelier comes first. A server writes -inf as null.
    for option in (*(entry.get("top_logprobs") or ()), entry):
        if (logprob := option["logprob"]) is not None and math.isfinite(logprob):
            top.setdefault(option["token"], logprob)
    return Token(entry["token"], top)
