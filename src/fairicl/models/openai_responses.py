"""Decides when a request must go to OpenAI's Responses API, and translates its settings."""

import re
from collections.abc import Mapping
from typing import Any

_NO_CHAT_COMPLETIONS = re.compile(r"^(gpt-[\d.]+|o\d)-(pro|codex)\b")
_ALWAYS_REASONS = re.compile(r"^gpt-(6(\.\d+)?-astra|6\.\d+-sol)\b")
_NOT_TAKEN = ("frequency_penalty", "presence_penalty", "seed", "stop", "logprobs", "top_logprobs")
_NOT_TAKEN_WHILE_REASONING = ("temperature", "top_p")


def gpt_version(model_id: str) -> tuple[int, int]:
    """Return (5, 6) for `gpt-5.6-luna`, and (0, 0) for a model of another family."""
    version = re.search(r"\bgpt-(\d)(?!\d)(?:\.(\d+))?", model_id)
    return (int(version[1]), int(version[2] or 0)) if version else (0, 0)


def needs_responses_api(model_id: str, settings: Mapping[str, Any]) -> bool:
    """Return whether OpenAI would refuse this request as a chat completion.

    From GPT-5.4 on, a chat completion takes tools only while the model does not reason. From
    GPT-5.6 on, models reason unless they are told not to.
    """
    if _NO_CHAT_COMPLETIONS.match(model_id):
        return True
    if not settings.get("tools"):
        return False
    if _ALWAYS_REASONS.match(model_id):
        return True
    effort = settings.get("reasoning_effort")
    return effort != "none" and gpt_version(model_id) >= ((5, 4) if effort else (5, 6))


def not_taken_by_responses(model_id: str, settings: Mapping[str, Any]) -> set[str]:
    """Return the names of the chat completion settings that this request cannot be sent."""
    if _ALWAYS_REASONS.match(model_id) and settings.get("reasoning_effort") == "none":
        return {*_NOT_TAKEN, *_NOT_TAKEN_WHILE_REASONING, "reasoning_effort"}
    if needs_responses_api(model_id, settings):
        return {*_NOT_TAKEN, *_NOT_TAKEN_WHILE_REASONING}
    return set(_NOT_TAKEN)


def responses_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Translate a chat completion's settings into those of the Responses API."""
    # Unlike a chat completion, a response is kept by the provider unless it is told otherwise.
    translated: dict[str, Any] = {"store": False}
    for name, value in settings.items():
        if name in ("max_tokens", "max_completion_tokens"):
            translated["max_output_tokens"] = value
        elif name == "reasoning_effort":
            translated["reasoning"] = {"effort": value}
        elif name == "tools":
            # This API makes a tool strict by default, which turns optional fields into required.
            translated[name] = [{"strict": False, **_unwrapped(tool)} for tool in value]
        elif name == "tool_choice" and isinstance(value, dict):
            translated[name] = _unwrapped(value)
        elif name == "response_format":
            translated.setdefault("text", {})["format"] = _unwrapped(value)
        elif name == "verbosity":
            translated.setdefault("text", {})[name] = value
        else:
            translated[name] = value
    return translated


def _unwrapped(wrapped: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `{"type": "function", "function": {"name": ...}}` into `{"type": ..., "name": ...}`."""
    return {"type": wrapped["type"], **wrapped.get(wrapped["type"], {})}
