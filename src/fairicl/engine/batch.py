"""Sends requests through a provider's batch service, which costs half and may take a day.

A job is recorded in the store before it is submitted, and its record is dropped only after its
answers are stored. So the user can stop at any moment, and a later run collects the job.
"""

import shlex
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from fairicl.engine.budget import Reservation
from fairicl.engine.claims import Claims
from fairicl.engine.cost import most_usd
from fairicl.engine.jobs import BatchJob, lock_name
from fairicl.engine.model_run import ModelRun
from fairicl.engine.plan import PendingRequest
from fairicl.engine.retry import retrying
from fairicl.errors import RunError
from fairicl.models.base import (
    BatchResult,
    BatchService,
    HostedModel,
    ModelUnavailable,
    QueueFull,
    RequestRejected,
    TransientError,
)

T = TypeVar("T")

MAX_SUBMISSIONS = 3
"""How many times one run submits a request that fails or expires."""
_MAX_FAILED_POLLS = 3
"""How many times a job that the provider does not show is polled before the run stops."""
_LISTING_LAG_SECONDS = 10.0
"""How long a provider may take to list a job that was just created."""
_REQUESTS_PER_CLAIM = 5000


class Halted(Exception):
    """The whole execution is being stopped."""


class BatchRunner:
    """Submits one model's requests as batch jobs, and collects the answers of finished jobs.

    The caller calls `collect` and `submit` in turn until no request remains, and then `close`.
    """

    def __init__(self, run: ModelRun, model: HostedModel, poll_seconds: float) -> None:
        self.poll_seconds = poll_seconds
        self._run = run
        self._model = model
        # These three are about the jobs that this run is waiting for, by label.
        self._reservations: dict[str, Reservation] = {}
        self._job_sizes: dict[str, int] = {}
        self._shown_status: dict[str, str] = {}
        self._failures_by_key: Counter[str] = Counter()
        self._failed_polls_by_id: Counter[str] = Counter()
        self._queue_limit: int | None = None
        """The most requests to have in jobs at once. It is set when the provider's queue fills."""
        self._told_of_budget = False

    @property
    def is_waiting(self) -> bool:
        """Return whether this run is waiting for any job to finish."""
        return bool(self._reservations)

    def submit(self, claims: Claims) -> None:
        """Submit the remaining requests as jobs, as far as the budget and the queue allow."""
        run = self._run
        room = None if self._queue_limit is None else self._queue_limit - self._queued_requests
        chunks = claims.claim_in_chunks(run.unsent_families(), _REQUESTS_PER_CLAIM, run.mark_done)
        requests = (request for chunk in chunks for family in chunk for request in family)
        with closing(self._pack_files(requests, room)) as files:
            for lines, max_usd in files:
                job = BatchJob(f"fairicl-{uuid.uuid4().hex}", keys=list(lines), most_usd=max_usd)
                try:
                    self._submit_job(job, lines)
                except QueueFull as error:
                    self._lower_queue_limit(len(lines), error)
                    return

    def collect(self) -> None:
        """Poll, once, each unfinished job that has a request of this run, whoever submitted it."""
        run = self._run
        unfinished = run.jobs.keys_by_label()
        for label in self._reservations.keys() - unfinished.keys():
            self._stop_waiting(label)  # Another run has collected it.
        for label, keys in unfinished.items():
            if label in self._reservations or not keys.isdisjoint(run.remaining):
                with run.store.try_lock(lock_name(label)) as is_locked:
                    if is_locked and (job := run.jobs.get(label)):
                        self._poll(job)

    def close(self) -> None:
        """Count the jobs that are still running as possibly spent, since they will be billed."""
        for reservation in self._reservations.values():
            reservation.settle(0.0, doubtful=reservation.usd)

    @cached_property
    def _service(self) -> BatchService:
        service = self._model.batch_service()
        if service is None:
            raise RunError(
                f"{self._model.id} has an unfinished batch job, but no batch service to ask."
            )
        return service

    @property
    def _queued_requests(self) -> int:
        """Return the number of requests in the jobs that this run is waiting for."""
        return sum(self._job_sizes.values())

    def _lower_queue_limit(self, refused: int, error: QueueFull) -> None:
        """Halve the number of requests to queue, after a job of `refused` requests did not fit.

        The provider's cap covers all of an account's jobs, so later jobs wait for the current ones.
        """
        queued = self._queued_requests
        if not queued and refused == 1:
            raise ModelUnavailable(
                f"{self._model.id}'s batch service is throttling, and refuses even a job of one "
                f"request. {error} Run again when the account's other jobs have ended, or use "
                "batch=false."
            )
        self._queue_limit = max(queued, (queued + refused) // 2)
        self._run.progress.note(
            f"{self._model.id}'s batch queue has no room for {refused:,} more requests, so they "
            f"go in rounds of {self._queue_limit:,}."
        )

    def _pack_files(
        self, requests: Iterator[PendingRequest], room: int | None
    ) -> Generator[tuple[dict[str, bytes], float]]:
        """Pack the requests into files that fit the service's limits.

        Yields each file's lines by key, and the most that the file can cost. Packing stops after
        `room` requests, or when the budget cannot cover one more.
        """
        lines: dict[str, bytes] = {}
        file_bytes, max_usd = 0, 0.0
        # Each line's cost stays reserved until its file has been submitted and reserved as a job.
        with ExitStack() as line_reservations:
            for count, request in enumerate(requests):
                if self._run.halt.is_set():
                    raise Halted
                if room is not None and count >= room:
                    break
                line = self._service.line(request.key, request.render())
                if len(line) > self._service.max_bytes:
                    self._run.fail(request.key, "The request is too large for a batch job.")
                    continue
                is_full = len(lines) >= self._service.max_requests
                if is_full or file_bytes + len(line) > self._service.max_bytes:
                    yield lines, max_usd
                    line_reservations.close()
                    lines, file_bytes, max_usd = {}, 0, 0.0
                line_usd = most_usd(self._model, request.token_bound, batch=True)
                reservation = self._run.budget.try_reserve(line_usd)
                if reservation is None:
                    self._tell_of_budget()
                    break
                line_reservations.callback(reservation.settle, 0.0)
                lines[request.key] = line
                file_bytes += len(line)
                max_usd += reservation.usd
            if lines:
                yield lines, max_usd

    def _tell_of_budget(self) -> None:
        """Tell the user, once, that the budget lets only some of the requests go at a time."""
        if not self._told_of_budget:
            self._told_of_budget = True
            self._run.progress.note(
                f"The most that {self._model.id}'s batch jobs could cost is over the budget, so "
                "they go in rounds. A larger budget_usd lets more go at once."
            )

    def _submit_job(self, job: BatchJob, lines: dict[str, bytes]) -> None:
        """Record the job, submit its lines, and start waiting for it."""
        run, has_tried = self._run, False

        def submit_once() -> str:
            nonlocal has_tried
            # A try that seemed to fail may have created the job all the same.
            if has_tried and (job_id := self._find_job_id(job.label)):
                return job_id
            try:
                has_tried = True
                return self._service.submit(b"".join(lines.values()), job.label)
            except (RequestRejected, ModelUnavailable, QueueFull):
                run.jobs.drop(job.label)
                raise

        with run.store.try_lock(lock_name(job.label)):
            run.jobs.save(job)
            job = replace(job, id=self._with_retries(submit_once))
            run.jobs.save(job)
        self._start_waiting(job)
        run.progress.note(
            f"Submitted {len(lines):,} requests to {self._model.id} as batch job {job.id}. It may "
            "take a day. You can stop now: the same command collects it later."
        )

    def _start_waiting(self, job: BatchJob) -> None:
        """Count the job as one that this run waits for, and reserve the most that it can cost."""
        if job.label not in self._reservations:
            self._reservations[job.label] = self._run.budget.hold(job.most_usd)
            self._job_sizes[job.label] = len(job.keys)

    def _stop_waiting(self, label: str, spent: float = 0.0) -> None:
        """Stop waiting for a job, and replace its reservation with what this run spent on it."""
        self._reservations.pop(label).settle(spent)
        del self._job_sizes[label]

    def _poll(self, job: BatchJob) -> None:
        """Ask the provider how a job stands, and store its answers if it has finished."""
        run = self._run
        if job.label not in self._reservations:
            run.progress.note(
                f"{len(job.keys):,} requests to {self._model.id} are in a batch job from another "
                "run. Waiting for it, so as not to pay twice."
            )
        self._start_waiting(job)
        job_id = job.id or self._with_retries(lambda: self._find_job_id(job.label))
        if job_id is None:  # The job was recorded, but never reached the provider.
            run.jobs.drop(job.label)
            self._stop_waiting(job.label)
            return
        if job.id is None:
            run.jobs.save(replace(job, id=job_id))
        try:
            result = self._with_retries(lambda: self._service.poll(job_id))
        except RequestRejected as error:
            self._count_failed_poll(job_id, str(error).rstrip("."))
            return
        if result.lost:
            self._count_failed_poll(job_id, result.state)
        elif result.finished:
            self._store_results(job, result)
        elif (status := _describe_status(job, result)) != self._shown_status.get(job.label, ""):
            self._shown_status[job.label] = status
            run.progress.note(f"Batch job {job_id}: {status}.")

    def _count_failed_poll(self, job_id: str, reason: str) -> None:
        """Note that a job's results could not be fetched, and stop the model if that persists.

        The job's record is kept, since only the user can know that its answers are gone for good.
        """
        self._failed_polls_by_id[job_id] += 1
        if self._failed_polls_by_id[job_id] >= _MAX_FAILED_POLLS:
            raise ModelUnavailable(
                f"The results of batch job {job_id} cannot be fetched ({reason}), and may have "
                "been paid for. Run again with a key of the account that ordered it. If the "
                f"provider has deleted them, `fairicl store forget {shlex.quote(job_id)}` lets "
                "them be requested again."
            )

    def _store_results(self, job: BatchJob, result: BatchResult) -> None:
        """Store a finished job's answers, and decide what happens to its unanswered requests.

        An unanswered request stays among the remaining ones, and so is submitted again, until it
        has failed `MAX_SUBMISSIONS` times.
        """
        run = self._run
        replies = {
            key: run.with_cost(result.replies[key], batch=True)
            for key in job.keys
            if key in result.replies
        }
        run.save(replies)
        run.jobs.drop(job.label)
        queued = self._queued_requests
        billed = [*replies.values(), *(run.with_cost(reply, batch=True) for reply in result.empty)]
        self._stop_waiting(job.label, sum(reply.cost_usd or 0.0 for reply in billed))
        if not replies and queued > 1 and _failed_on_full_queue(result):
            # That is no fault of these requests, so it does not count as their failure.
            self._queue_limit = queued // 2
            return
        if result.fault and not run.remaining.isdisjoint(job.keys):
            raise result.fault
        for key in job.keys:
            if key in run.remaining:
                self._failures_by_key[key] += 1
                if self._failures_by_key[key] >= MAX_SUBMISSIONS:
                    never_run = f"Its batch job ended as {result.state!r} without running it."
                    run.fail(key, result.errors.get(key, never_run))
                    if key in result.rejected:
                        run.outcome.rejected.add(key)

    def _find_job_id(self, label: str) -> str | None:
        """Return the provider's id for the job with this label, or None if it has no such job.

        The provider is asked twice, since a job that was just created may not be listed yet.
        """
        if job_id := self._service.find(label):
            return job_id
        self._sleep(min(self.poll_seconds, _LISTING_LAG_SECONDS))
        return self._service.find(label)

    def _with_retries(self, call: Callable[[], T]) -> T:
        """Make a call to the batch service, and stop the model if every try fails."""
        try:
            return retrying(self._model.tries, self._model.backoff).copy(sleep=self._sleep)(call)
        except TransientError as error:
            problem = "throttling every call" if error.throttled else "not answering"
            raise ModelUnavailable(
                f"{self._model.id}'s batch service is {problem}. {error} Run again later: "
                "jobs already submitted are remembered."
            ) from None

    def _sleep(self, seconds: float) -> None:
        """Wait, but raise `Halted` as soon as the execution is stopped."""
        if self._run.halt.wait(seconds):
            raise Halted


def _failed_on_full_queue(result: BatchResult) -> bool:
    """Return whether the job's state, or its first error, says that the account's queue is full."""
    first_error = next(iter(result.errors.values()), "")
    text = f"{result.state} {first_error}".lower()
    return "enqueued" in text or "token_limit" in text


def _describe_status(job: BatchJob, result: BatchResult) -> str:
    """Describe a running job. Progress is in steps of 10%, so a day of polls prints few lines."""
    return f"{result.state}, {10 * result.done // len(job.keys) * 10}% done"
