"""OpenAI's chat completions, responses, embeddings, files and batches."""

import base64
import json
import math
import time

from aiohttp import web

from fairicl.messages import Message, Usage
from tests.stubs.answers import count_tokens, embed, labels_of, logprobs
from tests.stubs.openai_responses import as_completion_request, as_response, check_tools
from tests.stubs.prefixes import Lookup, PrefixCache
from tests.stubs.state import Call, Job, Refused, State, reply

SAMPLING = {"temperature", "top_p", "frequency_penalty", "presence_penalty", "logprobs"}
PARAMETERS = SAMPLING | {
    *("model", "messages", "stream", "n", "stop", "seed", "user", "top_logprobs"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort"),
    *("prompt_cache_key", "prompt_cache_options", "response_format", "tools", "tool_choice"),
}
ROW_ERRORS = {
    "filtered": (400, "The response was filtered due to the prompt.", "content_filter"),
    "flagged": (403, "This model requires moderation. Your input was flagged for violence."),
    "over": (400, "Could not finish the message: max_tokens or model output limit was reached."),
}
SNAPSHOTS = {"gpt-4.1": "gpt-4.1-2025-04-14"}


def is_new(model: str) -> bool:
    return model.startswith(("gpt-5.6", "gpt-6"))


class OpenAI:
    name = "openai"

    def __init__(self, state: State):
        self.state = state
        self.cache = PrefixCache(state)

    def routes(self):
        return [
            ("POST", "/v1/chat/completions", "chat", self.chat),
            ("POST", "/openai/v1/chat/completions", "chat", self.chat),
            ("POST", "/openai/deployments/{name}/chat/completions", "chat", self.azure_chat),
            ("POST", "/v1/responses", "chat", self.chat),
            ("POST", "/openai/v1/responses", "chat", self.chat),
            ("POST", "/v1/embeddings", "embeddings", self.embeddings),
            ("POST", "/v1/files", "files", self.upload),
            ("GET", "/v1/files/{name}/content", "files", self.download),
            ("POST", "/v1/batches", "batches", self.create_batch),
            ("GET", "/v1/batches", "batches", self.list_batches),
            ("GET", "/v1/batches/{name}", "poll", self.poll_batch),
            ("GET", "/api/ps", "poll", self.ollama_models),
        ]

    def key_of(self, request: web.Request) -> str:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return request.headers.get("api-key", bearer)

    def bad_key(self, key: str) -> Refused:
        return Refused(401, f"Incorrect API key provided: {key}.", "invalid_api_key")

    def spent_quota(self) -> Refused:
        return Refused(429, "You exceeded your current quota.", "insufficient_quota")

    def error_body(self, error: Refused) -> dict:
        kind = {429: "requests", 500: "server_error", 503: "server_error"}
        return {
            "error": {
                "message": error.message,
                "type": kind.get(error.status, "invalid_request_error"),
                "param": error.param,
                "code": error.code,
            }
        }

    def error(self, error: Refused, wait: float | None) -> web.Response:
        headers = {}
        if wait is not None:
            headers = {"retry-after-ms": f"{wait * 1000:g}", "retry-after": str(math.ceil(wait))}
        return reply(self.error_body(error), error.status, headers)

    async def chat(self, request: web.Request, call: Call) -> web.Response:
        call.messages, tokens, lookup = self.admit(call.body)
        await self.state.work(call)
        self.cache.keep(lookup)
        body, call.usage = self.complete(call.body, call.messages, tokens, lookup)
        self.state.bill.charge(call.body["model"], call.usage)
        return reply(body)

    async def azure_chat(self, request: web.Request, call: Call) -> web.Response:
        if "api-version" not in request.query:
            raise Refused(404, "Resource not found")
        return await self.chat(request, call)

    def check(self, body: dict) -> None:
        model = body["model"]
        if model in self.state.retired:
            raise Refused(404, f"The model `{model}` does not exist.", "model_not_found")
        if model.startswith("gpt-6") and body.get("presence_penalty"):
            raise Refused(500, "The server had an error while processing your request.")
        ours = model.startswith("gpt-")
        if not ours:
            unsupported = set()
        elif not is_new(model):
            unsupported = {"reasoning_effort", "prompt_cache_options"}
        elif body.get("reasoning_effort") == "none":
            unsupported = {"max_tokens"}
        else:
            unsupported = {"max_tokens", *SAMPLING}
        for name in body:
            if name in unsupported | self.state.unsupported or (ours and name not in PARAMETERS):
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                raise Refused(400, message, "unsupported_parameter", name)
        if (
            ours
            and "top_logprobs" in body
            and not (body.get("logprobs") and body["top_logprobs"] <= 20)
        ):
            raise Refused(400, "Invalid value for 'top_logprobs'.", None, "top_logprobs")

    def admit(self, body: dict) -> tuple[tuple[Message, ...], int, Lookup]:
        if "input" in body:
            body = as_completion_request(body)
        else:
            check_tools(body)
        self.check(body)
        model, messages, text, ends = body["model"], [], "", []
        for message in body["messages"]:
            parts = message["content"]
            parts = [{"text": parts}] if isinstance(parts, str) else parts
            text += f"\n<{message['role']}>\n"
            for part in parts:
                text += part["text"]
                if "prompt_cache_breakpoint" in part:
                    ends.append(len(text))
            messages.append(Message(message["role"], "".join([part["text"] for part in parts])))
        tokens, window = count_tokens(text), self.state.window_of(model)
        if tokens > window and not self.state.ollama:
            message = (
                f"This model's maximum context length is {window} tokens. "
                f"However, your messages resulted in {tokens} tokens."
            )
            raise Refused(400, message, "context_length_exceeded", "messages")
        scope = (model, body.get("prompt_cache_key"))
        if is_new(model):
            if body.get("prompt_cache_options", {}).get("mode") != "explicit":
                ends.append(len(text))
            lookup = self.cache.at_breakpoints(scope, text, ends)
        elif ends:
            raise Refused(400, "This model takes no prompt_cache_breakpoint.", None, "messages")
        elif model.startswith("gpt-"):
            lookup = self.cache.automatic(scope, text, tokens)
        else:
            lookup = Lookup(0, 0, [], 0)
        return tuple(messages), min(tokens, window), lookup

    def complete(self, body: dict, messages, tokens: int, lookup: Lookup) -> tuple[dict, Usage]:
        answer = self.state.say(messages)
        if answer.finish in ROW_ERRORS:
            raise Refused(*ROW_ERRORS[answer.finish])
        usage = Usage(tokens, lookup.cached, lookup.written, count_tokens(answer.text))
        if "input" in body:
            return as_response(body, answer, usage), usage
        said = answer.finish in ("stop", "length")
        choice = {
            "index": 0,
            "message": {
                "role": "assistant",
                "content": answer.text if said else None,
                "refusal": (answer.text or "Refused.") if answer.finish == "refusal" else None,
            },
            "finish_reason": {"refusal": "stop", "blocked": "content_filter"}.get(
                answer.finish, answer.finish
            ),
            "logprobs": None,
        }
        if isinstance(forced := body.get("tool_choice"), dict):
            function = {**forced["function"], "arguments": answer.text}
            use = {"id": "call_1", "type": "function", "function": function}
            choice["message"] |= {"content": None, "tool_calls": [use]}
        elif body.get("logprobs"):
            entries = logprobs(answer, labels_of(messages), body.get("top_logprobs", 0))
            choice["logprobs"] = {"content": entries if said else None, "refusal": None}
        return {
            "id": f"chatcmpl-{self.state.bill.requests}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": SNAPSHOTS.get(body["model"], body["model"]),
            "system_fingerprint": "fp_ollama" if self.state.ollama else "fp_stub",
            "choices": [choice],
            "usage": {
                "prompt_tokens": tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": tokens + usage.output_tokens,
                "prompt_tokens_details": {
                    "cached_tokens": lookup.cached,
                    "cache_write_tokens": lookup.written,
                },
            },
        }, usage

    async def ollama_models(self, request: web.Request, call: Call) -> web.Response:
        if not self.state.ollama:
            raise Refused(404, "Unknown path.")
        names = {f"{c.body['model']}:latest" for c in self.state.calls if c.kind == "chat"}
        size = self.state.window_of("")
        return reply({"models": [{"name": n, "model": n, "context_length": size} for n in names]})

    async def embeddings(self, request: web.Request, call: Call) -> web.Response:
        model, texts = call.body["model"], call.body["input"]
        self.check({"model": model})
        texts = [texts] if isinstance(texts, str) else texts
        if not 0 < len(texts) <= 2048 or not all(isinstance(t, str) and t for t in texts):
            raise Refused(400, "'$.input' is invalid.", None, "input")
        sizes = [count_tokens(text) for text in texts]
        if max(sizes) > 8191:
            raise Refused(400, "This model's maximum context length is 8192 tokens.")
        if sum(sizes) > 300_000:
            raise Refused(400, "Max 300000 tokens per request.", "max_tokens_per_request")
        vectors = [embed(text, self.state.dimensions) for text in texts]
        packed = call.body.get("encoding_format") == "base64"
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": base64.b64encode(v.tobytes()).decode() if packed else v.tolist(),
            }
            for index, v in enumerate(vectors)
        ]
        await self.state.work(call)
        call.usage = Usage(sum(sizes))
        self.state.bill.charge(model, call.usage, texts=len(texts))
        usage = {"prompt_tokens": sum(sizes), "total_tokens": sum(sizes)}
        return reply({"object": "list", "data": data, "model": model, "usage": usage})

    async def upload(self, request: web.Request, call: Call) -> web.Response:
        form = await request.post()
        with form["file"].file as file:
            content = file.read()
        if form["purpose"] != "batch" or not form["file"].filename.endswith(".jsonl"):
            raise Refused(400, "A batch's input must be a .jsonl file with the purpose 'batch'.")
        if len(content) > 200_000_000:
            raise Refused(413, "The file is over 200 MB.")
        name = f"file-{len(self.state.batches.files)}"
        self.state.batches.files[name] = content
        return reply({"id": name, "object": "file", "bytes": len(content), "purpose": "batch"})

    async def download(self, request: web.Request, call: Call) -> web.Response:
        if (name := request.match_info["name"]) not in self.state.batches.files:
            raise Refused(404, f"No such File object: {name}")
        return web.Response(body=self.state.batches.files[name])

    async def create_batch(self, request: web.Request, call: Call) -> web.Response:
        batches, body = self.state.batches, call.body
        line = json.loads(batches.files[body["input_file_id"]].splitlines()[0])
        path = "/v1/responses" if "input" in line["body"] else "/v1/chat/completions"
        if (body["endpoint"], line["url"], body["completion_window"]) != (path, path, "24h"):
            raise Refused(400, "Invalid endpoint or completion_window.")
        name = f"batch_{len(batches.jobs)}"
        job = batches.start(name, body["input_file_id"], body.get("metadata"))
        job.model = job.lines[0]["body"]["model"]
        distinct = {line["custom_id"] for line in job.lines}
        if len(distinct) < len(job.lines) or len(distinct) > 50_000:
            job.outcome = "failed"
        return reply(self.describe(job))

    async def list_batches(self, request: web.Request, call: Call) -> web.Response:
        names = [name for name in reversed(self.state.batches.jobs) if name.startswith("batch_")]
        start = names.index(request.query["after"]) + 1 if "after" in request.query else 0
        end = start + min(int(request.query.get("limit", 20)), self.state.batches.page_size)
        page = [self.describe(self.state.batches.jobs[name]) for name in names[start:end]]
        return reply({"object": "list", "data": page, "has_more": end < len(names)})

    async def poll_batch(self, request: web.Request, call: Call) -> web.Response:
        if (job := self.state.batches.jobs.get(request.match_info["name"])) is None:
            raise Refused(404, f"No batch found with id '{request.match_info['name']}'.")
        job.polled += 1
        if job.polled > self.state.batches.polls and not job.ended:
            job.ended = True
            if job.outcome != "failed" and job.model not in self.state.retired:
                self.run(job)
        return reply(self.describe(job))

    def run(self, job: Job) -> None:
        answered, failed = [], []
        for position, line in enumerate(job.lines):
            result = {"custom_id": line["custom_id"], "response": None, "error": None}
            if job.fate(position) == "unrun":
                error = {"code": f"batch_{job.outcome}", "message": "This request was not run."}
                failed.append({**result, "error": error})
                continue
            try:
                if job.fate(position) == "error":
                    raise Refused(500, "The server had an error.")
                # A job's lines run in no set order, so none can count on another's prefix.
                body, usage = self.complete(line["body"], *self.admit(line["body"]))
            except Refused as error:
                response = {"status_code": error.status, "body": self.error_body(error)}
                failed.append({**result, "response": response})
            else:
                self.state.bill.charge(job.model, usage, batch=True)
                answered.append({**result, "response": {"status_code": 200, "body": body}})
        job.done, job.failed = len(answered), len(failed)
        job.output = self.state.batches.save(f"file-{job.name}-output", answered)
        job.errors = self.state.batches.save(f"file-{job.name}-errors", failed)

    def describe(self, job: Job) -> dict:
        status, errors = "in_progress" if job.polled else "validating", None
        if job.ended:
            status = "completed" if job.outcome == "flawed" else job.outcome
            if job.model in self.state.retired:
                errors = [{"code": "model_not_found", "message": "The model is not supported."}]
            elif status == "failed":
                errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit."}]
        return {
            "id": job.name,
            "object": "batch",
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "created_at": int(time.time()),
            "input_file_id": job.source,
            "metadata": job.label,
            "status": "failed" if errors else status,
            "errors": errors and {"object": "list", "data": errors},
            "output_file_id": job.output,
            "error_file_id": job.errors,
            "request_counts": {
                "total": len(job.lines),
                "completed": job.done,
                "failed": job.failed,
            },
        }
