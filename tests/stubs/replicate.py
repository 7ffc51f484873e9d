"""Replicate's predictions, for its official language models."""

import math
import re

from aiohttp import web

from fairicl.messages import Message, Usage
from tests.stubs.answers import PIECE, count_tokens
from tests.stubs.state import Call, Refused, State, reply

SYSTEM = re.compile(r"<<SYS>>\n(.*?)\n<</SYS>>\n\n", re.DOTALL)
TURN = re.compile(r"\[INST\] (.*?) \[/INST\](?: (.*?) </s>)?", re.DOTALL)


def messages_of(inputs: dict) -> tuple[Message, ...]:
    """What the model reads, once the server has put its own template round the prompt."""
    prompt, system = inputs["prompt"], inputs.get("system_prompt", "You are a helpful assistant.")
    if inputs.get("prompt_template") != "{prompt}":
        return (Message("system", system), Message("user", prompt))
    messages = [Message("system", text) for text in SYSTEM.findall(prompt)]
    for turn in TURN.finditer(SYSTEM.sub("", prompt)):
        messages.append(Message("user", turn[1]))
        if turn[2] is not None:
            messages.append(Message("assistant", turn[2]))
    return tuple(messages)


class Replicate:
    name = "replicate"

    def __init__(self, state: State):
        self.state = state
        self.waiting: dict[str, tuple[dict, int]] = {}

    def routes(self):
        return [
            ("POST", "/v1/models/{owner}/{name}/predictions", "chat", self.create),
            ("GET", "/v1/predictions/{id}", "poll", self.poll),
            ("POST", "/v1/predictions/{id}/cancel", "cancel", self.cancel),
        ]

    def key_of(self, request: web.Request) -> str:
        return request.headers.get("Authorization", "").removeprefix("Bearer ")

    def bad_key(self, key: str) -> Refused:
        return Refused(401, f"You did not pass a valid authentication token: {key}")

    def spent_quota(self) -> Refused:
        return Refused(402, "You have insufficient credit to run this model.")

    def error(self, error: Refused, wait: float | None) -> web.Response:
        body = {"detail": error.message, "status": error.status}
        if wait is not None:
            body["retry_after"] = wait if wait < 1 else math.ceil(wait)
        return reply(body, error.status)

    async def create(self, request: web.Request, call: Call) -> web.Response:
        model, inputs = "{owner}/{name}".format(**request.match_info), call.body["input"]
        if model in self.state.retired:
            raise Refused(404, "The requested resource could not be found.")
        if inputs.get("temperature", 1) < 0.01:
            raise Refused(422, "- input.temperature: Must be greater than or equal to 0.01\n")
        call.messages = messages_of(inputs)
        await self.state.work(call)
        answer = self.state.say(call.messages)
        # A prompt that is too long is cut to fit, with no error.
        room = self.state.window_of(model) - inputs.get("max_tokens", 512)
        tokens = min(count_tokens(inputs["prompt"]), room)
        said = inputs["max_tokens"] if answer.finish == "length" else count_tokens(answer.text)
        call.usage = Usage(tokens, output_tokens=said)
        self.state.bill.charge(model, call.usage)
        prediction = {
            "id": f"prediction{self.state.bill.requests}",
            "model": model,
            "status": "succeeded",
            "output": PIECE.findall(f" {answer.text}"),
            "error": None,
            "metrics": {"input_token_count": tokens, "output_token_count": said},
        }
        if answer.finish == "failed":
            prediction.update(status="failed", output=None, error=answer.text, metrics={})
        if self.state.cold_polls or not request.headers.get("Prefer", "").startswith("wait"):
            self.waiting[prediction["id"]] = (prediction, self.state.cold_polls)
            return reply({**prediction, "status": "starting", "output": None, "metrics": {}}, 201)
        return reply(prediction, 201)

    async def poll(self, request: web.Request, call: Call) -> web.Response:
        prediction, left = self.waiting[request.match_info["id"]]
        self.waiting[prediction["id"]] = (prediction, left - 1)
        if left > 1:
            partial = (prediction["output"] or [])[:1]
            return reply({**prediction, "status": "processing", "output": partial, "metrics": {}})
        return reply(prediction)

    async def cancel(self, request: web.Request, call: Call) -> web.Response:
        prediction, _ = self.waiting[request.match_info["id"]]
        self.waiting[prediction["id"]] = ({**prediction, "status": "canceled", "output": None}, 0)
        return reply(self.waiting[prediction["id"]][0])
