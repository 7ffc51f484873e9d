"""Gemini's batch service: half the price, and a job expires after 48 hours."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google import genai
from google.genai import errors, types

from fairicl.messages import Reply, Request
from fairicl.models.base import BatchResult
from fairicl.models.batch_files import ended, from_lines, gone, to_line
from fairicl.models.gemini import GeminiModel
from fairicl.models.gemini_chat import Writer, client, read
from fairicl.models.service import Service

_ENDED = ("succeeded", "partially_succeeded", "failed", "expired", "cancelled")
_INVALID_ARGUMENT = 3


class GeminiBatches:
    # The provider takes 2 GB and any number of lines, but a job's files are held in memory.
    max_requests = 50_000
    max_bytes = 200_000_000

    def __init__(self, model: GeminiModel) -> None:
        self._model = model
        self._writer = Writer(model)

    def line(self, key: str, request: Request) -> bytes:
        return to_line({"key": key, "request": self._writer.body(request)})

    def submit(self, lines: bytes, label: str) -> str:
        with self._client() as (sdk, service):
            upload = types.UploadFileConfig(display_name=label, mime_type="jsonl")
            file = sdk.files.upload(file=io.BytesIO(lines), config=upload)
            job = sdk.batches.create(
                model=self._model.id, src=file.name or "", config={"display_name": label}
            )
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
            cause = service.refusal(400, job.error.message) if job.error else None
            return ended(state, from_lines(content), "key", lambda x: _read(x, service), cause)

    @contextmanager
    def _client(self) -> Iterator[tuple[genai.Client, Service]]:
        service = self._model.service()
        with service.guard(), client(service, self._model.timeout) as sdk:
            yield sdk, service


def _read(line: dict[str, Any], service: Service) -> Reply:
    if error := line.get("error") or line.get("status"):
        invalid = isinstance(error, dict) and error.get("code") in (_INVALID_ARGUMENT, 400)
        raise service.refusal(400 if invalid else 500, error)
    return read(line.get("response") or {}, service)
