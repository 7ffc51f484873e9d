"""OpenAI's batch service, which costs half as much and answers within 24 hours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal

import openai

from fairicl.messages import Reply, Request
from fairicl.models import transport
from fairicl.models.base import BatchResult
from fairicl.models.batch_files import finished_job, from_lines, lost_job, running_job, to_line
from fairicl.models.errors import from_status, guard
from fairicl.models.openai_replies import read_completion, read_response
from fairicl.models.replies import require_answer
from fairicl.models.service import Service

_FINAL_STATES = ("completed", "failed", "expired", "cancelled")
_NEVER_RUN_CODES = ("batch_expired", "batch_cancelled")


class OpenAIBatches:
    """Submits and polls OpenAI's batch jobs.

    Args:
        settings: All of a request but its messages.
        service: Returns the address and the API key. It is called only when a call is made, so
            lines can be written without a key.
        responses_api: Whether the lines go to the Responses API in place of chat completions.
    """

    max_requests = 50_000
    max_bytes = 200_000_000

    def __init__(
        self,
        settings: dict[str, Any],
        service: Callable[[], Service],
        *,
        responses_api: bool = False,
    ) -> None:
        self._settings = settings
        self._service = service
        self._path: Literal["/v1/responses", "/v1/chat/completions"] = (
            "/v1/responses" if responses_api else "/v1/chat/completions"
        )

    def line(self, key: str, request: Request) -> bytes:
        """Return one request as a line of a job's input file, with its newline."""
        # Lines run in no set order, so a cache hint could pay for a write that is never read.
        messages = [{"role": role, "content": text} for role, text in request.messages]
        field = "input" if self._path == "/v1/responses" else "messages"
        body = {**self._settings, field: messages, "stream": False}
        return to_line({"custom_id": key, "method": "POST", "url": self._path, "body": body})

    def submit(self, lines: bytes, label: str) -> str:
        """Upload the lines, start a job under a label of ours, and return the job's id."""
        with self._client() as (client, service):
            file = client.files.create(file=("fairicl.jsonl", lines), purpose="batch")
            if not file.id:
                raise service.unreadable("an upload with no id")
            job = client.batches.create(
                input_file_id=file.id,
                endpoint=self._path,
                completion_window="24h",
                metadata={"fairicl": label},
            )
            if not job.id:
                raise service.unreadable("a job with no id")
            return job.id

    def find(self, label: str) -> str | None:
        """Return the id of the job with this label, or None if there is no such job."""
        with self._client() as (client, service):
            for page in client.batches.list(limit=100).iter_pages():
                # Taking a broken page for an empty one would submit the job twice.
                if not isinstance(page.data, list):
                    raise service.unreadable("a page with no list of jobs")
                for job in page.data:
                    if (job.metadata or {}).get("fairicl") == label:
                        return job.id
        return None

    def poll(self, job_id: str) -> BatchResult:
        """Return a job's state, with its replies if it has ended."""
        with self._client() as (client, service):
            try:
                job = client.batches.retrieve(job_id)
            except openai.NotFoundError:
                return lost_job()
            if not job.status:
                raise service.unreadable("a job with no status")
            counts = job.request_counts
            done = counts.completed + counts.failed if counts else 0
            if job.status not in _FINAL_STATES:
                return running_job(job.status, done)
            # An expired or cancelled job still has the answers that it got to, and bills them.
            answers = _download(client, job.output_file_id)
            if answers is None:
                return lost_job()
            failures = _download(client, job.error_file_id) or b""
            state: str = job.status
            job_error = None
            if job.errors and job.errors.data:
                state += f": {service.quote(job.errors.data[0].message or '')}"
                job_error = from_status(service, 400, job.errors.data[0].model_dump())
            return finished_job(
                state,
                chain(from_lines(answers), from_lines(failures)),
                key_field="custom_id",
                read_line=lambda line: self._read_line(line, service),
                job_error=job_error,
            )

    def _read_line(self, line: dict[str, Any], service: Service) -> Reply | None:
        """Return the reply in a line of output, or None if it never ran, or raise its error."""
        error, response = line.get("error") or {}, line.get("response") or {}
        if error.get("code") in _NEVER_RUN_CODES:
            return None
        if error or response.get("status_code") != 200:
            raise from_status(
                service, response.get("status_code") or 500, error or response.get("body")
            )
        body = response.get("body") or {}
        # The job may have been submitted under another `model.responses_api`.
        read = read_response if body.get("object") == "response" else read_completion
        return require_answer(read(body, service), service)

    @contextmanager
    def _client(self) -> Iterator[tuple[openai.OpenAI, Service]]:
        """Open an SDK client, and turn any exception in the block into one of our errors."""
        service = self._service()
        with (
            guard(service),
            openai.OpenAI(
                api_key=service.key or "none",
                base_url=service.endpoint,
                timeout=service.timeout,
                max_retries=0,
                http_client=transport.client(service, downloads=True),
            ) as client,
        ):
            yield client, service


def _download(client: openai.OpenAI, file: str | None) -> bytes | None:
    """Return a file's content, which is empty if there is no id, or None if it is not found."""
    try:
        return client.files.content(file).content if file else b""
    except openai.NotFoundError:
        return None
