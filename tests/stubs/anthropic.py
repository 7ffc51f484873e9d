"""Anthropic's messages."""

import json

from aiohttp import web

from fairicl.messages import Message, Usage
from tests.stubs.answers import count_tokens
from tests.stubs.state import Call, Refused, State, reply

KINDS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}
PARAMETERS = {
    *("model", "messages", "system", "max_tokens", "temperature", "top_p", "top_k", "thinking"),
    *("tools", "tool_choice", "output_config", "stop_sequences", "stream"),
}
SMALLEST_CACHED = 4096


def blocks_of(content) -> list[dict]:
    return [{"text": content}] if isinstance(content, str) else content


class Anthropic:
    name = "anthropic"

    def __init__(self, state: State):
        self.state = state
        self.cached: set[str] = set()

    def routes(self):
        return [("POST", "/v1/messages", "chat", self.chat)]

    def key_of(self, request: web.Request) -> str:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return request.headers.get("x-api-key", bearer)

    def bad_key(self, key: str) -> Refused:
        return Refused(401, f"invalid x-api-key: {key}")

    def spent_quota(self) -> Refused:
        return Refused(400, "Your credit balance is too low to access the API.")

    def error(self, error: Refused, wait: float | None) -> web.Response:
        about = {"type": KINDS.get(error.status, "api_error"), "message": error.message}
        headers = {} if wait is None else {"retry-after": f"{wait:g}"}
        return reply({"type": "error", "error": about}, error.status, headers)

    def check(self, body: dict) -> None:
        if body["model"] in self.state.retired:
            raise Refused(404, f"model: {body['model']}")
        for name in body.keys() - PARAMETERS:
            raise Refused(400, f"{name}: Extra inputs are not permitted")
        if "temperature" in body and "top_p" in body:
            raise Refused(400, "`temperature` and `top_p` cannot both be specified for this model.")

    async def chat(self, request: web.Request, call: Call) -> web.Response:
        self.check(body := call.body)
        system = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages, text, prefix = [], "", ""
        for turn in [*system, *body["messages"]]:
            blocks = blocks_of(turn["content"])
            messages.append(Message(turn["role"], "".join(block["text"] for block in blocks)))
            for block in blocks:
                text += block["text"]
                prefix = text if "cache_control" in block else prefix
        call.messages, tokens = tuple(messages), count_tokens(text)
        if tokens > (window := self.state.window_of(body["model"])):
            raise Refused(400, f"prompt is too long: {tokens} tokens > {window} maximum")
        marked = size if (size := count_tokens(prefix)) >= SMALLEST_CACHED else 0
        read, written = (marked, 0) if prefix in self.cached else (0, marked)
        await self.state.work(call)
        self.cached.add(prefix)
        answer = self.state.say(call.messages)
        call.usage = Usage(tokens, read, written, count_tokens(answer.text))
        self.state.bill.charge(body["model"], call.usage)
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        reason = {"stop": "end_turn", "length": "max_tokens"}.get(answer.finish, "refusal")
        if name := body.get("tool_choice", {}).get("name"):
            use = {"type": "tool_use", "id": "toolu_1", "name": name}
            content, reason = [{**use, "input": json.loads(answer.text)}], "tool_use"
        if answer.finish in ("schema_enforcement_failed", "pause_turn"):
            reason = answer.finish
        usage = {
            "input_tokens": tokens - marked,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written,
                "ephemeral_1h_input_tokens": 0,
            },
            "output_tokens": call.usage.output_tokens,
        }
        about = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        return reply({**about, "content": content, "stop_reason": reason, "usage": usage})
