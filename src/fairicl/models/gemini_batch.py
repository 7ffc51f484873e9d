"""Gemini's batch service: half the price, and a job expires after 48 hours."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from google import genai
from google.genai import errors, types
from langchain_core.messages import AIMessage

from fairicl.messages import Reply, Request
from fairicl.models.base import BatchResult, QueueFull, TransientError
from fairicl.models.batch_files import ended, from_lines, gone, to_line
from fairicl.models.errors import from_status, guard
from fairicl.models.gemini_client import client
from fairicl.models.replies import checked, reply_of
from fairicl.models.service import Service

_ENDED = ("succeeded", "partially_succeeded", "failed", "expired", "cancelled")
_HTTP_STATUS = {3: 400, 5: 404, 400: 400, 404: 404}


class GeminiBatches:
    # The provider takes 2 GB and any number of lines, but a job's files are held in memory.
    max_requests = 50_000
    max_bytes = 200_000_000

    def __init__(self, settings: dict[str, Any], service: Callable[[], Service]) -> None:
        self._settings = settings
        self._service = service
        self._uploads: dict[str, str] = {}
        self._throttled: set[str] = set()

    def line(self, key: str, request: Request) -> bytes:
        turns = [
            {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
            for role, text in request.messages
            if role != "system"
        ]
        body = {"contents": turns, **self._settings}
        if system := [{"text": text} for role, text in request.messages if role == "system"]:
            body["systemInstruction"] = {"parts": system}
        return to_line({"key": key, "request": body})

    def submit(self, lines: bytes, label: str) -> str:
        if label not in self._uploads:
            with self._client() as (sdk, _):
                upload = types.UploadFileConfig(display_name=label, mime_type="jsonl")
                file = sdk.files.upload(file=io.BytesIO(lines), config=upload)
                self._uploads[label] = file.name or ""
        try:
            with self._client() as (sdk, service):
                job = sdk.batches.create(
                    model=service.model_id, src=self._uploads[label], config={"display_name": label}
                )
        except TransientError as error:
            # A job over the cap on enqueued tokens gets a plain 429. One wait, if it names one,
            # tells that from a limit on the rate of calls.
            if error.throttled and (error.wait is None or label in self._throttled):
                raise QueueFull(str(error)) from None
            if error.throttled:
                self._throttled.add(label)
            raise
        if not job.name:
            raise service.unreadable("a job with no name")
        return job.name

    def find(self, label: str) -> str | None:
        with self._client() as (sdk, _):
            pages = sdk.batches.list(config={"page_size": 100})
            while True:
                for job in pages.page:
                    if job.display_name == label:
                        return job.name
                # The SDK's own iterator fails on an empty page that is not the last.
                if not pages.config.get("page_token"):
                    return None
                pages.next_page()

    def poll(self, job_id: str) -> BatchResult:
        with self._client() as (sdk, service):
            try:
                job = sdk.batches.get(name=job_id)
                if job.state is None:
                    raise service.unreadable("a job with no state")
                state = job.state.value.removeprefix("JOB_STATE_").lower()
                if state not in _ENDED:
                    return BatchResult(False, state, 0, {}, {})
                file = job.dest.file_name if job.dest else None
                if file is None and state == "succeeded":
                    raise service.unreadable("a finished job with no results")
                content = sdk.files.download(file=file) if file else b""
            except errors.ClientError as error:
                # A deleted file is answered with 403, and words that do not blame the key.
                if error.code == 404 or (error.code == 403 and "not exist" in str(error)):
                    return gone()
                raise
            cause = None
            if job.error:
                status = _HTTP_STATUS.get(job.error.code or 0, 400)
                cause = from_status(service, status, job.error.message)
            return ended(state, from_lines(content), "key", lambda x: _read(x, service), cause)

    @contextmanager
    def _client(self) -> Iterator[tuple[genai.Client, Service]]:
        service = self._service()
        with guard(service), client(service) as sdk:
            yield sdk, service


def _read(line: dict[str, Any], service: Service) -> Reply:
    if error := line.get("error") or line.get("status"):
        raise from_status(service, _status(error), error)
    return checked(read_response(line.get("response") or {}, service), service)


def _status(error: Any) -> int:
    """A job's errors carry gRPC's codes."""
    code = error.get("code") if isinstance(error, dict) else None
    return _HTTP_STATUS.get(code, 500) if isinstance(code, int) else 500


def read_response(body: Any, service: Service) -> Reply:
    try:
        return reply_of(_message(body, service))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise service.unreadable(body) from None


def _message(body: dict[str, Any], service: Service) -> AIMessage:
    counts, candidate = body.get("usageMetadata") or {}, (body.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or ()
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    read = counts.get("promptTokenCount", 0)
    # Thinking is billed as output.
    written = counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0)
    return AIMessage(
        "".join([part.get("text", "") for part in parts if not part.get("thought")]),
        tool_calls=[{"name": c["name"], "args": c.get("args") or {}, "id": None} for c in calls],
        additional_kwargs={
            "reasoning_content": "".join([p.get("text", "") for p in parts if p.get("thought")])
        },
        response_metadata={
            "model_name": body.get("modelVersion") or service.model_id,
            "finish_reason": candidate.get("finishReason"),
            "prompt_feedback": {
                "block_reason": (body.get("promptFeedback") or {}).get("blockReason")
            },
        },
        usage_metadata={
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_token_details": {"cache_read": counts.get("cachedContentTokenCount", 0)},
        },
    )
