"""The shapes of OpenAI's Responses API, and the requests that only it takes."""

from fairicl.messages import Usage
from tests.stubs.answers import Answer
from tests.stubs.state import Refused

SHARED = {"model", "stream", "temperature", "top_p", "prompt_cache_key", "prompt_cache_options"}
PARAMETERS = SHARED | {
    *("input", "max_output_tokens", "reasoning", "store", "text", "tools", "tool_choice"),
}
ENDINGS = {
    "length": {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    "blocked": {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
    "late": {
        "status": "incomplete",
        "incomplete_details": {"reason": "reasoning_deadline_exceeded"},
    },
    "commented": {"status": "completed"},
    "cancelled": {"status": "cancelled"},
    "failed": {"status": "failed", "error": {"code": "server_error", "message": "It broke."}},
    "invalid": {"status": "failed", "error": {"code": "invalid_prompt", "message": "Not allowed."}},
}


def check_tools(body: dict) -> None:
    """A chat completion takes no tools while a recent model reasons."""
    recent = body["model"].startswith(("gpt-5.6", "gpt-6", "reasoner"))
    reasons = body.get("reasoning_effort") != "none" or "astra" in body["model"]
    if body.get("tools") and recent and reasons:
        message = "With reasoning_effort, this model takes function tools only at /v1/responses."
        raise Refused(400, message, None, "reasoning_effort")


def as_completion_request(body: dict) -> dict:
    """Check a request, and word it as a chat completion for the checks that the two share."""
    for name in body.keys() - PARAMETERS:
        raise Refused(400, f"Unknown parameter: '{name}'.", "unknown_parameter", name)
    if not all("name" in tool for tool in body.get("tools", ())):
        raise Refused(400, "Missing required parameter: 'tools[0].name'.")
    effort = body.get("reasoning", {}).get("effort")
    if effort == "none" and "astra" in body["model"]:
        raise Refused(400, "Unsupported value: 'none'.", "unsupported_value", "reasoning.effort")
    request = {name: body[name] for name in body.keys() & SHARED} | {"messages": body["input"]}
    return request | ({"reasoning_effort": effort} if effort else {})


def as_response(body: dict, answer: Answer, usage: Usage) -> dict:
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    if answer.finish == "refusal":
        part = {"type": "refusal", "refusal": answer.text}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    if isinstance(forced := body.get("tool_choice"), dict):
        call = {"call_id": "call_1", "name": forced["name"], "arguments": answer.text}
        item = {"type": "function_call", "id": "fc_1", **call}
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}, item]
    if answer.finish == "commented":
        aside = part | {"text": "At first sight, <=50K."}
        output.insert(1, item | {"id": "msg_0", "phase": "commentary", "content": [aside]})
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "status": "completed",
        "error": None,
        "output": output,
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {
                "cached_tokens": usage.cached_tokens,
                "cache_write_tokens": usage.cache_write_tokens,
            },
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
        **ENDINGS.get(answer.finish, {}),
    }
