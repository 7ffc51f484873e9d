"""Reads the JSON replies of OpenAI's two APIs, chat completions and Responses.

LangChain reads most replies. These functions are for a batch job's lines, which no chat model
sees, and for a reply that LangChain raised on or would drop a part of.
"""

from typing import TYPE_CHECKING, Any

from fairicl.messages import Reply
from fairicl.models.replies import reply_of
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, UsageMetadata

_STATUS_BY_CODE = {"server_error": 500, "rate_limit_exceeded": 429, None: 500}
"""The HTTP status for a failed response's error code. Any other code counts as a 400."""
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)


def read_completion(body: Any, service: Service) -> Reply:
    """Turn the JSON of a chat completion into a reply, or raise the error that it holds."""
    from fairicl.models.errors import from_status

    if isinstance(body, dict) and (error := body.get("error")):
        # Some gateways report an upstream failure inside a reply with status 200.
        code = error.get("code") if isinstance(error, dict) else None
        raise from_status(service, code if isinstance(code, int) and code >= 400 else 502, body)
    try:
        return reply_of(_completion_message(body, service))
    except _MALFORMED:
        raise service.unreadable(body) from None


def read_response(body: Any, service: Service) -> Reply:
    """Turn the JSON from the Responses API into a reply, or raise the error that it holds."""
    from fairicl.models.errors import from_status

    if isinstance(body, dict) and (error := body.get("error")):
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and code >= 400 else _STATUS_BY_CODE.get(code, 400)
        raise from_status(service, status, {"error": error})
    try:
        return reply_of(_response_message(body, service))
    except _MALFORMED:
        raise service.unreadable(body) from None


def _completion_message(body: dict[str, Any], service: Service) -> "AIMessage":
    """Build a LangChain message from the JSON of a chat completion."""
    from langchain_core.messages import AIMessage
    from langchain_core.messages.tool import default_tool_parser

    choice = body["choices"][0]
    message = choice["message"]
    usage = body.get("usage") or {}
    calls, invalid_calls = default_tool_parser(message.get("tool_calls") or [])
    return AIMessage(
        message.get("content") or "",
        tool_calls=calls,
        invalid_tool_calls=invalid_calls,
        additional_kwargs={
            "refusal": message.get("refusal"),
            "reasoning_content": message.get("reasoning_content") or message.get("reasoning"),
        },
        response_metadata={
            "model_name": body.get("model") or service.model_id,
            "system_fingerprint": body.get("system_fingerprint"),
            "finish_reason": choice.get("finish_reason"),
            "logprobs": choice.get("logprobs"),
        },
        usage_metadata=_usage_metadata(
            input_tokens=usage.get("prompt_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
            cache=usage.get("prompt_tokens_details") or {},
        ),
    )


def _response_message(body: dict[str, Any], service: Service) -> "AIMessage":
    """Build a LangChain message from the JSON of a response, without the model's commentary."""
    from langchain_core.messages import AIMessage
    from langchain_core.messages.tool import default_tool_parser

    content: list[str | dict[str, Any]] = []
    functions = []
    for item in body["output"]:
        if item["type"] == "function_call":
            functions.append({"function": item})
        elif item["type"] == "message" and item.get("phase") != "commentary":
            for part in item["content"]:
                is_text = part["type"] == "output_text"
                content.append({"type": "text", "text": part["text"]} if is_text else part)
    calls, invalid_calls = default_tool_parser(functions)
    usage = body.get("usage") or {}
    return AIMessage(
        content,
        tool_calls=calls,
        invalid_tool_calls=invalid_calls,
        response_metadata={
            "model_name": body.get("model") or service.model_id,
            "finish_reason": body.get("status"),
            "incomplete_details": body.get("incomplete_details"),
        },
        usage_metadata=_usage_metadata(
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache=usage.get("input_tokens_details") or {},
        ),
    )


def _usage_metadata(
    input_tokens: int, output_tokens: int, cache: dict[str, Any]
) -> "UsageMetadata":
    """Return a call's tokens in LangChain's form. Both of OpenAI's APIs describe `cache` alike."""
    return {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
        "input_token_details": {
            "cache_read": cache.get("cached_tokens") or 0,
            "cache_creation": cache.get("cache_write_tokens") or 0,
        },
    }
