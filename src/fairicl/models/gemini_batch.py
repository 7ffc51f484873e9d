"""Gemini's batch service, which costs half as much. A job expires after 48 hours."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from google import genai
from google.genai import errors, types
from langchain_core.messages import AIMessage

from fairicl.messages import Reply, Request
from fairicl.models.base import BatchResult, QueueFull, TransientError
from fairicl.models.batch_files import finished_job, from_lines, lost_job, running_job, to_line
from fairicl.models.errors import from_status, guard
from fairicl.models.gemini_client import make_sdk_client
from fairicl.models.replies import reply_of, require_answer
from fairicl.models.service import Service

_FINAL_STATES = ("succeeded", "partially_succeeded", "failed", "expired", "cancelled")
_HTTP_STATUS = {3: 400, 5: 404, 400: 400, 404: 404}
"""The HTTP status for each code in a job's errors. Codes 3 and 5 are gRPC's."""


class GeminiBatches:
    """Submits and polls Gemini's batch jobs.

    Args:
        settings: All of a request but its messages.
        service: Returns the address and the API key. It is called only when a call is made, so
            lines can be written without a key.
    """

    # The provider takes 2 GB and any number of lines, but a job's files are held in memory.
    max_requests = 50_000
    max_bytes = 200_000_000

    def __init__(self, settings: dict[str, Any], service: Callable[[], Service]) -> None:
        self._settings = settings
        self._service = service
        self._file_by_label: dict[str, str] = {}
        self._throttled_labels: set[str] = set()

    def line(self, key: str, request: Request) -> bytes:
        """Return one request as a line of a job's input file, with its newline."""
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
        """Upload the lines once, start a job under a label of ours, and return the job's id.

        Raises:
            QueueFull: If the job would put too many tokens in the provider's queue.
        """
        if label not in self._file_by_label:
            with self._client() as (sdk, _):
                upload = types.UploadFileConfig(display_name=label, mime_type="jsonl")
                file = sdk.files.upload(file=io.BytesIO(lines), config=upload)
                self._file_by_label[label] = file.name or ""
        try:
            with self._client() as (sdk, service):
                job = sdk.batches.create(
                    model=service.model_id,
                    src=self._file_by_label[label],
                    config={"display_name": label},
                )
        except TransientError as error:
            # A job over the cap on enqueued tokens gets the same 429 as a rate limit does. It is
            # taken for a rate limit only the first time, and only if it says how long to wait.
            if error.throttled and (error.wait is None or label in self._throttled_labels):
                raise QueueFull(str(error)) from None
            if error.throttled:
                self._throttled_labels.add(label)
            raise
        if not job.name:
            raise service.unreadable("a job with no name")
        return job.name

    def find(self, label: str) -> str | None:
        """Return the id of the job with this label, or None if there is no such job."""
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
        """Return a job's state, with its replies if it has ended."""
        with self._client() as (sdk, service):
            try:
                job = sdk.batches.get(name=job_id)
                if job.state is None:
                    raise service.unreadable("a job with no state")
                state = job.state.value.removeprefix("JOB_STATE_").lower()
                if state not in _FINAL_STATES:
                    return running_job(state)
                file = job.dest.file_name if job.dest else None
                if file is None and state == "succeeded":
                    raise service.unreadable("a finished job with no results")
                content = sdk.files.download(file=file) if file else b""
            except errors.ClientError as error:
                # A deleted file is answered with 403, and words that do not blame the key.
                if error.code == 404 or (error.code == 403 and "not exist" in str(error)):
                    return lost_job()
                raise
            job_error = None
            if job.error:
                status = _HTTP_STATUS.get(job.error.code or 0, 400)
                job_error = from_status(service, status, job.error.message)
            return finished_job(
                state,
                from_lines(content),
                key_field="key",
                read_line=lambda line: _read_line(line, service),
                job_error=job_error,
            )

    @contextmanager
    def _client(self) -> Iterator[tuple[genai.Client, Service]]:
        """Open an SDK client, and turn any exception in the block into one of our errors."""
        service = self._service()
        with guard(service), make_sdk_client(service) as sdk:
            yield sdk, service


def _read_line(line: dict[str, Any], service: Service) -> Reply:
    """Return the reply in one line of a job's output, or raise the line's error."""
    if error := line.get("error") or line.get("status"):
        raise from_status(service, _http_status(error), error)
    return require_answer(read_response(line.get("response") or {}, service), service)


def _http_status(error: Any) -> int:
    """Return the HTTP status for a line's error. An unknown code counts as 500."""
    code = error.get("code") if isinstance(error, dict) else None
    return _HTTP_STATUS.get(code, 500) if isinstance(code, int) else 500


def read_response(body: Any, service: Service) -> Reply:
    """Turn the JSON of a Gemini response into a reply, or raise `TransientError` if garbled."""
    try:
        return reply_of(_to_message(body, service))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise service.unreadable(body) from None


def _to_message(body: dict[str, Any], service: Service) -> AIMessage:
    """Build the message that LangChain would have returned for a response's JSON."""
    counts = body.get("usageMetadata") or {}
    candidate = (body.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or ()
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    input_tokens = counts.get("promptTokenCount", 0)
    # Thinking is billed as output.
    output_tokens = counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0)
    answer = "".join([part.get("text", "") for part in parts if not part.get("thought")])
    thoughts = "".join([part.get("text", "") for part in parts if part.get("thought")])
    return AIMessage(
        answer,
        tool_calls=[
            {"name": call["name"], "args": call.get("args") or {}, "id": None} for call in calls
        ],
        additional_kwargs={"reasoning_content": thoughts},
        response_metadata={
            "model_name": body.get("modelVersion") or service.model_id,
            "finish_reason": candidate.get("finishReason"),
            "prompt_feedback": {
                "block_reason": (body.get("promptFeedback") or {}).get("blockReason")
            },
        },
        usage_metadata={
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
            "input_token_details": {"cache_read": counts.get("cachedContentTokenCount", 0)},
        },
    )
