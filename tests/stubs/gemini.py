"""The Gemini Developer API's generation, embeddings, files and batches."""

import json

from aiohttp import web

from fairicl.messages import Message, Usage
from tests.stubs.answers import count_tokens, embed
from tests.stubs.state import Call, Job, Refused, State, reply

STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
NOT_ENABLED = {
    "presencePenalty": "Penalty",
    "frequencyPenalty": "Penalty",
    "responseLogprobs": "Logprobs",
    "logprobs": "Logprobs",
}
SETTINGS = {
    *("temperature", "topP", "topK", "seed", "candidateCount", "maxOutputTokens"),
    *("stopSequences", "thinkingConfig", "responseMimeType", "responseJsonSchema", *NOT_ENABLED),
}
RPC = "type.googleapis.com/google.rpc."


def text_of(content: dict) -> str:
    return "".join(part["text"] for part in content["parts"])


class Gemini:
    name = "gemini"

    def __init__(self, state: State):
        self.state = state

    def routes(self):
        model = "/v1beta/models/{model}"
        return [
            ("POST", f"{model}:generateContent", "chat", self.chat),
            ("POST", f"{model}:batchEmbedContents", "embeddings", self.embeddings),
            ("POST", "/upload/v1beta/files", "files", self.upload),
            ("GET", "/v1beta/files/{name}:download", "files", self.download),
            ("POST", f"{model}:batchGenerateContent", "batches", self.create_batch),
            ("GET", "/v1beta/batches", "batches", self.list_batches),
            ("GET", "/v1beta/batches/{name}", "poll", self.poll_batch),
        ]

    def key_of(self, request: web.Request) -> str:
        if "upload_id" in request.query:  # An upload's address is its own credential.
            return self.state.key
        return request.headers.get("x-goog-api-key", "")

    def bad_key(self, key: str) -> Refused:
        return Refused(400, f"API key not valid: {key}.", "API_KEY_INVALID")

    def spent_quota(self) -> Refused:
        return Refused(429, "You exceeded your current quota.", "PerDay")

    def error(self, error: Refused, wait: float | None) -> web.Response:
        message, details = error.message, []
        if error.code == "API_KEY_INVALID":
            details.append({"@type": f"{RPC}ErrorInfo", "reason": error.code})
        if error.status == 429:
            # Throttling and a spent quota read alike, and differ only in the quota's id.
            message = "You exceeded your current quota, please check your plan and billing details."
            period = "PerDay" if error.code == "PerDay" else "PerMinute"
            violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel"}
            details.append({"@type": f"{RPC}QuotaFailure", "violations": [violation]})
        if wait is not None:
            details.append({"@type": f"{RPC}RetryInfo", "retryDelay": f"{wait:g}s"})
        body = {"code": error.status, "message": message, "status": STATUSES.get(error.status)}
        return reply({"error": {**body, "details": details}}, error.status)

    def model_of(self, request: web.Request) -> str:
        if (model := request.match_info["model"]) in self.state.retired:
            raise Refused(404, f"models/{model} is not found for API version v1beta.")
        return model

    async def chat(self, request: web.Request, call: Call) -> web.Response:
        model = self.model_of(request)
        call.messages = self.admit(model, call.body)
        await self.state.work(call)
        body, call.usage = self.complete(model, call.messages, call.body)
        self.state.bill.charge(model, call.usage)
        return reply(body)

    def admit(self, model: str, body: dict) -> tuple[Message, ...]:
        for name in body.get("generationConfig", {}):
            if name not in SETTINGS:
                raise Refused(400, f'Invalid JSON payload received. Unknown name "{name}".')
            if name in NOT_ENABLED and not model.startswith(("gemini-1", "gemini-2.0")):
                raise Refused(400, f"{NOT_ENABLED[name]} is not enabled for models/{model}")
        roles = {"user": "user", "model": "assistant"}
        messages = [Message(roles[turn["role"]], text_of(turn)) for turn in body["contents"]]
        if "systemInstruction" in body:
            messages.insert(0, Message("system", text_of(body["systemInstruction"])))
        tokens = sum(count_tokens(message.content) for message in messages)
        if tokens > (window := self.state.window_of(model)):
            raise Refused(
                400,
                f"The input token count ({tokens}) exceeds the maximum number of tokens "
                f"allowed ({window}).",
            )
        return tuple(messages)

    def complete(self, model: str, messages: tuple[Message, ...], body: dict) -> tuple[dict, Usage]:
        answer = self.state.say(messages)
        if answer.finish == "blocked":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, Usage()
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[answer.finish]
        candidate, text = {"finishReason": reason, "index": 0}, ""
        if answer.text and answer.finish != "refusal":
            text = answer.text
            candidate["content"] = {"role": "model", "parts": [{"text": text}]}
        if forced := body.get("toolConfig", {}).get("functionCallingConfig"):
            use = {"name": forced["allowedFunctionNames"][0], "args": json.loads(text)}
            candidate["content"]["parts"] = [{"functionCall": use}]
        tokens = sum(count_tokens(message.content) for message in messages)
        usage = Usage(tokens, output_tokens=count_tokens(text))
        counts = {
            "promptTokenCount": tokens,
            "candidatesTokenCount": usage.output_tokens,
            "totalTokenCount": tokens + usage.output_tokens,
        }
        return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": model}, usage

    async def embeddings(self, request: web.Request, call: Call) -> web.Response:
        model = self.model_of(request)
        texts = [text_of(item["content"]) for item in call.body["requests"]]
        if len(texts) > 100 or not all(texts):
            raise Refused(400, "A batch takes at most 100 requests, none of them empty.")
        await self.state.work(call)
        call.usage = Usage(sum(map(count_tokens, texts)))
        self.state.bill.charge(model, call.usage, texts=len(texts))
        vectors = [{"values": embed(text, self.state.dimensions).tolist()} for text in texts]
        return reply({"embeddings": vectors})

    async def upload(self, request: web.Request, call: Call) -> web.Response:
        files, command = self.state.batches.files, request.headers["X-Goog-Upload-Command"]
        if command == "start":
            files[name := f"files/input{len(files)}"] = b""
            address = str(request.url.with_query(upload_id=name))
            return reply({}, headers={"x-goog-upload-url": address})
        files[name := request.query["upload_id"]] += await request.read()
        if "finalize" not in command:
            return reply({}, headers={"x-goog-upload-status": "active"})
        file = {"name": name, "state": "ACTIVE", "sizeBytes": str(len(files[name]))}
        return reply({"file": file}, headers={"x-goog-upload-status": "final"})

    async def download(self, request: web.Request, call: Call) -> web.Response:
        if (name := f"files/{request.match_info['name']}") not in self.state.batches.files:
            raise Refused(403, f"You do not have permission to access {name}, or it may not exist.")
        return web.Response(body=self.state.batches.files[name])

    async def create_batch(self, request: web.Request, call: Call) -> web.Response:
        batch, name = call.body["batch"], f"batches/job{len(self.state.batches.jobs)}"
        source, model = batch["inputConfig"]["fileName"], self.model_of(request)
        batches = self.state.batches
        queued = sum(len(job.lines) for job in batches.jobs.values() if not job.ended)
        if (
            batches.queue is not None
            and queued + batches.files[source].count(b"\n") > batches.queue
        ):
            raise Refused(429, "Resource has been exhausted.")
        job = batches.start(name, source, batch.get("displayName"), model)
        return reply(self.describe(job))

    async def list_batches(self, request: web.Request, call: Call) -> web.Response:
        jobs = [job for job in self.state.batches.jobs.values() if job.name.startswith("batches/")]
        start = int(request.query.get("pageToken", 0))
        end = start + min(int(request.query.get("pageSize", 50)), self.state.batches.page_size)
        page = {"operations": [self.describe(job) for job in jobs[::-1][start:end]]} if jobs else {}
        return reply({**page, "nextPageToken": str(end)} if end < len(jobs) else page)

    async def poll_batch(self, request: web.Request, call: Call) -> web.Response:
        if (job := self.state.batches.jobs.get(f"batches/{request.match_info['name']}")) is None:
            raise Refused(404, "Requested entity was not found.")
        job.polled += 1
        if job.polled > self.state.batches.polls and not job.ended:
            job.ended = True
            # Unlike OpenAI's, a job that did not succeed leaves no results.
            if job.outcome in ("completed", "flawed"):
                self.run(job)
        return reply(self.describe(job))

    def run(self, job: Job) -> None:
        results = []
        for position, line in enumerate(job.lines):
            try:
                if job.fate(position) == "error":
                    raise Refused(500, "Internal error encountered.")
                asked = line["request"]
                body, usage = self.complete(job.model, self.admit(job.model, asked), asked)
            except Refused as error:
                status = {"code": 3 if error.status == 400 else 13, "message": error.message}
                results.append({"key": line["key"], "error": status})
                job.failed += 1
            else:
                self.state.bill.charge(job.model, usage, batch=True)
                results.append({"key": line["key"], "response": body})
                job.done += 1
        job.output = self.state.batches.save(f"files/batch-{job.name.split('/')[1]}", results)

    def describe(self, job: Job) -> dict:
        state = "RUNNING" if job.polled else "PENDING"
        if job.ended:
            state = "SUCCEEDED" if job.output else job.outcome.upper()
        metadata = {
            "model": f"models/{job.model}",
            "displayName": job.label,
            "state": f"BATCH_STATE_{state}",
            "batchStats": {
                "requestCount": str(len(job.lines)),
                "successfulRequestCount": str(job.done),
                "failedRequestCount": str(job.failed),
            },
        }
        operation = {"name": job.name, "metadata": metadata, "done": job.ended}
        if job.output:
            metadata["output"] = operation["response"] = {"responsesFile": job.output}
        if state == "FAILED":
            operation["error"] = {"code": 13, "message": "The batch could not be run."}
        return operation
