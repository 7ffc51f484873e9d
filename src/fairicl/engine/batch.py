"""Providers' batch services: half the price, and safe to leave and come back to."""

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
from fairicl.engine.plan import Item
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
SUBMISSIONS = 3
"""How often one run sends a line that fails or expires."""
_LISTING_LAG = 10.0
_LOOKS = 3
"""How often a job that is not found is looked for."""


class Halted(Exception):
    """The run is being stopped."""


class Batches:
    """A job is stored before it is submitted, and dropped after its answers are stored."""

    def __init__(self, run: ModelRun, model: HostedModel, poll_seconds: float) -> None:
        self._run, self._model, self._poll_seconds = run, model, poll_seconds
        self._held: dict[str, Reservation] = {}
        self._states: dict[str, str] = {}
        self._failed: Counter[str] = Counter()
        self._missed: Counter[str] = Counter()
        self._out: dict[str, int] = {}
        self._most_out: int | None = None
        self._told_of_budget = False

    @cached_property
    def _service(self) -> BatchService:
        service = self._model.batch_service()
        if service is None:
            raise RunError(f"{self._model.id} has a batch job open, but no batch service to ask.")
        return service

    @property
    def waiting(self) -> bool:
        return bool(self._held)

    def close(self) -> None:
        """Jobs that are still open will be billed."""
        for reservation in self._held.values():
            reservation.settle(0.0, doubtful=reservation.usd)

    def submit(self, claims: Claims) -> None:
        run = self._run
        room = None if self._most_out is None else self._most_out - sum(self._out.values())
        parcels = claims.parcels(run.families(), 5000, run.finish)
        items = (item for parcel in parcels for family in parcel for item in family)
        with closing(self._fill(items, room)) as files:
            for lines, usd in files:
                try:
                    self._send(BatchJob(f"fairicl-{uuid.uuid4().hex}", list(lines), usd), lines)
                except QueueFull as error:
                    self._send_fewer(len(lines), error)
                    return

    def _send_fewer(self, refused: int, error: QueueFull) -> None:
        """The cap is on all of an account's jobs together, so the rest wait for those in it."""
        out = sum(self._out.values())
        if not out and refused == 1:
            raise ModelUnavailable(
                f"{self._model.id}'s batch service is throttling: it takes not even one request. "
                f"{error} Run again when the account's other jobs have ended, or use batch=false."
            )
        self._most_out = max(out, (out + refused) // 2)
        self._run.progress.note(
            f"{self._model.id}'s batch queue has no room for {refused:,} more requests, so they "
            f"go in rounds of {self._most_out:,}."
        )

    def _fill(
        self, items: Iterator[Item], room: int | None
    ) -> Generator[tuple[dict[str, bytes], float]]:
        """Files within the service's limits, each with the most that it can cost."""
        lines: dict[str, bytes] = {}
        size, usd = 0, 0.0
        with ExitStack() as pledges:
            for count, item in enumerate(items):
                if self._run.halt.is_set():
                    raise Halted
                if room is not None and count >= room:
                    break
                line = self._service.line(item.key, item.render())
                if len(line) > self._service.max_bytes:
                    self._run.fail(item.key, "The request is too large for a batch job.")
                    continue
                full = len(lines) >= self._service.max_requests
                if full or size + len(line) > self._service.max_bytes:
                    yield lines, usd
                    pledges.close()
                    lines, size, usd = {}, 0, 0.0
                pledge = self._run.budget.try_reserve(most_usd(self._model, item.size, batch=True))
                if pledge is None:
                    self._tell_of_budget()
                    break
                pledges.callback(pledge.settle, 0.0)
                lines[item.key] = line
                size, usd = size + len(line), usd + pledge.usd
            if lines:
                yield lines, usd

    def _tell_of_budget(self) -> None:
        if not self._told_of_budget:
            self._told_of_budget = True
            self._run.progress.note(
                f"The most that {self._model.id}'s batch jobs could cost is over the budget, so "
                "they go in rounds. A larger budget_usd lets more go at once."
            )

    def _send(self, job: BatchJob, lines: dict[str, bytes]) -> None:
        run, tried = self._run, False

        def submit_once() -> str:
            nonlocal tried
            if tried and (found := self._look_for(job.label)):
                return found
            try:
                tried = True
                return self._service.submit(b"".join(lines.values()), job.label)
            except (RequestRejected, ModelUnavailable, QueueFull):
                run.jobs.drop(job.label)
                raise

        with run.store.try_lock(lock_name(job.label)):
            run.jobs.save(job)
            job = replace(job, id=self._patiently(submit_once))
            run.jobs.save(job)
        self._watch(job)
        run.progress.note(
            f"Submitted {len(lines):,} requests to {self._model.id} as batch job {job.id}. It may "
            "take a day. You can stop now: the same command collects it later."
        )

    def _watch(self, job: BatchJob) -> None:
        if job.label not in self._held:
            self._held[job.label] = self._run.budget.hold(job.most_usd)
            self._out[job.label] = len(job.keys)

    def collect(self) -> None:
        """Look once at each open job that has a request of ours, whoever submitted it."""
        run = self._run
        open_jobs = run.jobs.keys()
        for label in self._held.keys() - open_jobs.keys():
            self._forget(label)
        for label, keys in open_jobs.items():
            if label in self._held or not keys.isdisjoint(run.left):
                with run.store.try_lock(lock_name(label)) as ours:
                    if ours and (job := run.jobs.get(label)):
                        self._check(job)

    def _forget(self, label: str, spent: float = 0.0) -> None:
        self._held.pop(label).settle(spent)
        del self._out[label]

    def _check(self, job: BatchJob) -> None:
        run = self._run
        if job.label not in self._held:
            run.progress.note(
                f"{len(job.keys):,} requests to {self._model.id} are in a batch job from another "
                "run. Waiting for it, so as not to pay twice."
            )
        self._watch(job)
        job_id = job.id or self._patiently(lambda: self._look_for(job.label))
        if job_id is None:
            run.jobs.drop(job.label)
            self._forget(job.label)
            return
        if job.id is None:
            run.jobs.save(replace(job, id=job_id))
        try:
            result = self._patiently(lambda: self._service.poll(job_id))
        except RequestRejected as error:
            result = BatchResult(False, str(error).rstrip("."), 0, {}, {}, lost=True)
        if result.lost:
            self._miss(job_id, result.state)
        elif result.finished:
            self._finish(job, result)
        elif self._states.get(job.label, "") != (state := _stage(job, result)):
            self._states[job.label] = state
            run.progress.note(f"Batch job {job_id}: {state}.")

    def _miss(self, job_id: str, why: str) -> None:
        """Only the user can know that its answers are gone for good, and must be bought again."""
        self._missed[job_id] += 1
        if self._missed[job_id] >= _LOOKS:
            raise ModelUnavailable(
                f"The results of batch job {job_id} cannot be fetched ({why}), and may have been "
                "paid for. Run again with a key of the account that ordered it. If the provider "
                f"has deleted them, `fairicl store forget {shlex.quote(job_id)}` lets them be "
                "bought again."
            )

    def _finish(self, job: BatchJob, result: BatchResult) -> None:
        run = self._run
        replies = {
            key: run.priced(result.replies[key], batch=True)
            for key in job.keys
            if key in result.replies
        }
        run.save(replies)
        run.jobs.drop(job.label)
        out = sum(self._out.values())
        billed = [*replies.values(), *(run.priced(reply, batch=True) for reply in result.empty)]
        self._forget(job.label, sum(reply.cost_usd or 0.0 for reply in billed))
        said = " ".join([result.state, *list(result.errors.values())[:1]]).lower()
        if not replies and out > 1 and ("enqueued" in said or "token_limit" in said):
            # The account's queue is full, which says nothing against these lines.
            self._most_out = out // 2
            return
        if result.fault and not run.left.isdisjoint(job.keys):
            raise result.fault
        for key in job.keys:
            if key in run.left:
                self._failed[key] += 1
                if self._failed[key] >= SUBMISSIONS:
                    ended = f"Its batch job ended as {result.state!r} without running it."
                    run.fail(key, result.errors.get(key, ended))
                    run.outcome.rejected |= result.rejected & {key}

    def _look_for(self, label: str) -> str | None:
        """Twice, since a job that was being created a moment ago may not be listed yet."""
        if found := self._service.find(label):
            return found
        self._sleep(min(self._poll_seconds, _LISTING_LAG))
        return self._service.find(label)

    def _patiently(self, call: Callable[[], T]) -> T:
        try:
            return retrying(self._model.tries, self._model.backoff).copy(sleep=self._sleep)(call)
        except TransientError as error:
            state = "throttling every call" if error.throttled else "not answering"
            raise ModelUnavailable(
                f"{self._model.id}'s batch service is {state}. {error} Run again later: "
                "jobs already submitted are remembered."
            ) from None

    def _sleep(self, seconds: float) -> None:
        if self._run.halt.wait(seconds):
            raise Halted


def _stage(job: BatchJob, result: BatchResult) -> str:
    """In tenths, so that a day of polling prints only a few lines."""
    return f"{result.state}, {10 * result.done // len(job.keys) * 10}% done"
