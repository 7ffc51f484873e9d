"""Calls a hosted model directly, with as many calls in flight as its limits allow.

A call needs one of the rate limiter's slots. The slot is not reused until the call's reply is
stored, so a killed process loses at most one reply for each slot.
"""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState

from fairicl.engine.budget import BudgetExceeded, Reservation, may_be_billed
from fairicl.engine.cost import most_usd
from fairicl.engine.model_run import ModelRun
from fairicl.engine.pacing import CircuitBreaker, RateLimiter, outage_error
from fairicl.engine.plan import Family
from fairicl.engine.retry import is_transient, retry_settings
from fairicl.engine.scheduler import ScheduledRequest, Scheduler
from fairicl.messages import Reply
from fairicl.models.base import (
    Ask,
    EmptyReply,
    HostedModel,
    ModelUnavailable,
    RequestRejected,
    TransientError,
)
from fairicl.readers import LabelReader
from fairicl.store import StoreError

_HALT_CHECK_SECONDS = 0.05
_GRACE_SECONDS = 10.0
"""How long a model that has stopped waits for calls that are already being paid for."""
_MAX_REJECTIONS = 32
"""A model that has never answered is stopped after it rejects this many requests."""
_MAX_CUT_OFF_REPLIES = 32
"""A model is stopped if this many replies, and no others, are cut off before their label."""
_TRIES_BEFORE_TELLING = 3
_MAX_EMPTY_REPLIES = 4
"""How many empty replies one request may get. It is fewer than its tries, since each is billed."""


def call_all(run: ModelRun, model: HostedModel, chunks: Iterator[list[Family]]) -> None:
    """Send every request in the chunks to the model, and store the replies.

    This runs its own event loop, so call it from a thread that has none. It raises the error that
    stopped the model, if one did.
    """

    async def call_in_session() -> None:
        # A LangChain integration with no async client takes a thread for each call.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(model.concurrency + 4))
        async with model.session() as ask:
            await Caller(run, model, scheduler, ask).run()

    scheduler = Scheduler(model, chunks)
    if scheduler.has_next():
        asyncio.run(call_in_session())


@dataclass(slots=True)
class _Call:
    """The state of one request, over all its tries.

    Attributes:
        scheduled: The request.
        answers_at_start: How many requests the model had answered when this one was first sent.
        answers_at_last_error: How many it had answered when this one last failed.
        has_slot: Whether the call holds one of the rate limiter's slots.
        in_flight: Whether it is sent and not yet stored, so that cancelling it would waste money.
        failed_tries: The number of failed tries that count towards the model's `tries`.
        empty_replies: The number of tries that brought an empty reply.
        lost_replies: The number of tries that brought no reply but may be billed.
    """

    scheduled: ScheduledRequest
    answers_at_start: int
    answers_at_last_error: int
    has_slot: bool = True
    in_flight: bool = False
    failed_tries: int = 0
    empty_replies: int = 0
    lost_replies: int = 0


class _Stopped(Exception):
    """The model stopped while this call was waiting."""


class Caller:
    """Makes one model's calls on one event loop, with retries, rate limits and the budget."""

    def __init__(self, run: ModelRun, model: HostedModel, scheduler: Scheduler, ask: Ask) -> None:
        self._run = run
        self._model = model
        self._scheduler = scheduler
        self._ask = ask
        self._limiter = RateLimiter(model)
        self._breaker = CircuitBreaker(model.tries)
        self._calls: dict[asyncio.Task[None], _Call] = {}
        # A call that is backing off gives up its slot, so there can be more calls than slots.
        self._max_calls = max(2 * model.concurrency, model.concurrency + 8)
        self._call_ended = asyncio.Event()
        self._stop = asyncio.Event()
        self._failure: BaseException | None = None
        self._rejections = 0
        self._cut_off_replies = 0
        self._notes_shown: set[str] = set()
        self._unsaved: dict[str, Reply] = {}
        self._save_lock = asyncio.Lock()

    async def run(self) -> None:
        """Make calls until none is left or the model stops. Raise the error that stopped it."""
        dispatcher = asyncio.create_task(self._dispatch())
        stop = asyncio.create_task(self._stop.wait())
        while not (stop.done() or self._run.halt.is_set()):
            await asyncio.wait([stop], timeout=_HALT_CHECK_SECONDS)
        for task in (dispatcher, stop):
            task.cancel()
        await self._wind_down()
        if self._failure is not None:
            raise self._failure

    async def _wind_down(self) -> None:
        """Cancel the waiting calls, let those in flight finish, and store every reply received."""
        for task, call in self._calls.items():
            if not call.in_flight:
                task.cancel()
        over_budget = isinstance(self._failure, BudgetExceeded)
        deadline = time.monotonic() + (self._model.timeout if over_budget else _GRACE_SECONDS)
        while self._calls and not self._run.halt.is_set() and time.monotonic() < deadline:
            await asyncio.wait(self._calls, timeout=_HALT_CHECK_SECONDS)
        for task in self._calls:
            task.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        # A call may have been cancelled while its reply was queued for the store.
        await asyncio.get_running_loop().shutdown_default_executor()
        if self._unsaved and not isinstance(self._failure, StoreError):
            self._run.save(self._unsaved)

    def _is_stopped(self) -> bool:
        return self._stop.is_set() or self._run.halt.is_set()

    def _stop_with(self, failure: BaseException) -> None:
        """Stop this model and keep its first failure. A `StoreError` wins, and stops all models."""
        if isinstance(failure, StoreError):
            self._failure = failure
            self._run.halt.set()
        self._failure = self._failure or failure
        self._stop.set()

    async def _dispatch(self) -> None:
        """Start a task for each request as a slot becomes free, until all the calls have ended."""
        try:
            while (has_next := self._scheduler.has_next()) or self._calls:
                if not has_next or len(self._calls) >= self._max_calls:
                    self._call_ended.clear()
                    await self._call_ended.wait()
                    continue
                # The request is chosen after the wait, when it is known which prefixes are cached.
                await self._limiter.enter()
                scheduled = self._scheduler.take(prefer_new_family=self._suspects_outage())
                self._record_start(scheduled)
                answers = self._breaker.answers
                call = _Call(scheduled, answers_at_start=answers, answers_at_last_error=answers)
                task = asyncio.create_task(self._answer(call))
                self._calls[task] = call
                task.add_done_callback(self._on_call_ended)
        except Exception as error:
            self._stop_with(error)
        self._stop.set()

    def _suspects_outage(self) -> bool:
        """Return whether calls are failing, and either none has worked or retries are piling up.

        Other rows are then tried, to learn whether the fault is in the endpoint or in a few rows.
        """
        piling_up = len(self._calls) > self._model.concurrency + self._model.lookahead
        return self._breaker.has_failures and (not self._breaker.answers or piling_up)

    def _on_call_ended(self, task: "asyncio.Task[None]") -> None:
        self._free_slot(self._calls.pop(task))
        self._call_ended.set()

    def _record_start(self, scheduled: ScheduledRequest) -> None:
        """Tell the rate limiter that a call starts. Tokens are counted only if they are capped."""
        model, tokens = self._model, 0
        if model.tokens_per_minute is not None:
            tokens = model.count_tokens(scheduled.request) + model.max_tokens
        self._limiter.start(tokens)

    def _free_slot(self, call: _Call) -> None:
        if call.has_slot:
            call.has_slot = False
            self._limiter.leave()

    async def _answer(self, call: _Call) -> None:
        """Get and store one request's reply, or record why the request failed."""
        pending, answered = call.scheduled.pending, False
        try:
            try:
                reply = await self._try_with_retries(call)
            except (TransientError, RequestRejected) as error:
                reason = str(error)
                if isinstance(error, TransientError) and error.throttled:
                    reason = f"Throttled on every try. {error}"
                self._run.fail(pending.key, reason)
                if isinstance(error, RequestRejected):
                    self._run.outcome.rejected.add(pending.key)
                self._stop_if_all_rejected(error)
            else:
                answered = call.in_flight = True
                self._stop_if_all_cut_off(reply, call.scheduled)
                unread_error = self._run.unread_check.add(pending, reply)
                if unread_error and self._scheduler.has_next():
                    self._stop_with(unread_error)
                await self._save(pending.key, reply)
            self._scheduler.ended(call.scheduled, answered=answered)
        except _Stopped:
            pass
        except Exception as error:
            self._stop_with(error)

    async def _try_with_retries(self, call: _Call) -> Reply:
        """Return the reply, trying again after transient errors. Raise the last error if none."""
        # Tenacity is used only after an error, since its bookkeeping costs more than all of ours.
        try:
            return await self._try_once(call)
        except TransientError as error:
            first_error = [error]

        async def attempt() -> Reply:
            if first_error:  # Tenacity must see the first failure, to wait after it.
                raise first_error.pop()
            return await self._try_once(call)

        def is_out_of_tries(state: RetryCallState) -> bool:
            return (
                call.failed_tries >= self._model.tries or call.empty_replies >= _MAX_EMPTY_REPLIES
            )

        settings = retry_settings(self._model.tries, self._model.backoff)
        settings["stop"] = is_out_of_tries
        reply: Reply = await AsyncRetrying(**settings)(attempt)
        return reply

    async def _try_once(self, call: _Call) -> Reply:
        """Take a slot, reserve the money, send the request, and return the reply with its cost."""
        if not call.has_slot:
            await self._limiter.enter()
            call.has_slot = True
            self._record_start(call.scheduled)
        max_usd = most_usd(self._model, call.scheduled.pending.token_bound)
        try:
            with await self._reserve(max_usd) as reservation:
                try:
                    reply = self._run.with_cost(await self._send(call))
                except EmptyReply as error:
                    call.empty_replies += 1
                    self._settle(call, reservation, self._run.with_cost(error.reply))
                    raise
                self._settle(call, reservation, reply)
        except TransientError as error:
            self._handle_failed_try(call, error)
            raise
        self._limiter.succeeded()
        self._breaker.answered()
        return reply

    async def _reserve(self, usd: float) -> Reservation:
        """Reserve money for a call, waiting for other calls to settle without blocking the loop."""
        while not self._is_stopped():
            if reservation := self._run.budget.try_reserve(usd):
                return reservation
            await asyncio.sleep(0.01)
        raise _Stopped

    async def _send(self, call: _Call) -> Reply:
        """Send the request once. A timeout is raised as a `TransientError`."""
        model, scheduled = self._model, call.scheduled
        call.in_flight = True
        try:
            # With a lookahead, a call may first wait a whole timeout for a connection.
            async with asyncio.timeout(2 * model.timeout if model.lookahead else model.timeout):
                return await self._ask(scheduled.request, bool(scheduled.family.cacheable))
        except TimeoutError:
            raise TransientError(
                f"{model.endpoint} did not answer in {model.timeout:g} s. "
                "If it is only slow, raise model.timeout."
            ) from None
        finally:
            call.in_flight = False

    def _settle(self, call: _Call, reservation: Reservation, reply: Reply) -> None:
        """Charge the budget for a reply. With no token counts, its reservation is doubtful."""
        if not reply.usage.input_tokens:
            reservation.settle(0.0, doubtful=reservation.usd)
            return
        # The prompt's true length is known now, which lowers the most that lost tries can cost.
        overestimate = reservation.usd - most_usd(self._model, reply.usage.input_tokens)
        reservation.settle(reply.cost_usd or 0.0, doubtful=-call.lost_replies * overestimate)
        call.lost_replies = 0

    def _handle_failed_try(self, call: _Call, error: TransientError) -> None:
        """Count a failed try, slow down if it was throttled, and free its slot for the back-off.

        Raises `ModelUnavailable` if the error shows that no call can work for now.
        """
        breaker = self._breaker
        if may_be_billed(error) and not isinstance(error, EmptyReply):
            call.lost_replies += 1
        # To be throttled while other calls get through is only to wait in a queue.
        only_queueing = error.throttled and breaker.answers > call.answers_at_last_error
        if not only_queueing:
            call.failed_tries += 1
        call.answers_at_last_error = breaker.answers
        if not is_transient(error):
            raise ModelUnavailable(
                f"{self._model.id} asks for a wait of {(error.wait or 0) / 60:,.0f} minutes. "
                f"{error} Run again then; the answers so far are kept."
            )
        if breaker.trips(
            error,
            family=call.scheduled.family.number,
            failed_tries=call.failed_tries,
            answers_at_start=call.answers_at_start,
        ):
            raise outage_error(self._model, error)
        if self._is_stopped():
            raise _Stopped
        nothing_answered_since = breaker.answers == call.answers_at_start
        if error.throttled:
            self._limiter.throttled()
            if self._limiter.is_halved:
                self._note_once("is limiting the rate of calls, so fewer are made at once", error)
        elif call.failed_tries >= _TRIES_BEFORE_TELLING and nothing_answered_since:
            self._note_once("is not answering; still trying", error)
        if error.wait:
            # The slot waits too, or the next request would go just when we were asked to pause.
            asyncio.get_running_loop().call_later(error.wait, self._limiter.leave)
            call.has_slot = False
        self._free_slot(call)

    def _note_once(self, situation: str, error: TransientError) -> None:
        """Tell the user about the model's situation, unless they have been told already."""
        if situation not in self._notes_shown:
            self._notes_shown.add(situation)
            self._run.progress.note(f"{self._model.id} {situation}. {error}")

    def _stop_if_all_rejected(self, error: Exception) -> None:
        """Count a rejected request. Raise `ModelUnavailable` if the model only ever rejects."""
        if isinstance(error, RequestRejected | EmptyReply):
            self._rejections += 1
        ever_answered = self._breaker.answers or self._run.plan.stored
        if self._rejections >= _MAX_REJECTIONS and not ever_answered and self._scheduler.has_next():
            if isinstance(error, EmptyReply):
                raise outage_error(self._model, error)
            raise ModelUnavailable(f"{self._model.id} rejects every request. {error}")

    def _stop_if_all_cut_off(self, reply: Reply, scheduled: ScheduledRequest) -> None:
        """Count a reply that ran out of tokens before its label. Stop if all the replies do so."""
        if reply.finish != "length":
            return
        reader = scheduled.pending.reader or LabelReader(scheduled.request.labels)
        if reader.read(reply).status == "unparsed":
            self._cut_off_replies += 1
        all_cut_off = self._cut_off_replies == self._breaker.answers
        enough_seen = self._cut_off_replies >= _MAX_CUT_OFF_REPLIES
        if all_cut_off and enough_seen and self._scheduler.has_next():
            message = (
                f"Every reply of {self._model.id} is cut off before a label, as happens to a model "
                f"that reasons first. Raise model.max_tokens from {self._model.max_tokens}."
            )
            self._stop_with(ModelUnavailable(message))

    async def _save(self, key: str, reply: Reply) -> None:
        """Store a reply. The replies that arrive during one commit all go into the next one."""
        self._unsaved[key] = reply
        async with self._save_lock:
            if key in self._unsaved:
                replies = dict(self._unsaved)
                await asyncio.to_thread(self._run.store.save_replies, self._model, replies)
                self._run.outcome.answered.update(replies)
                self._run.mark_done(replies)
                for saved_key in replies:
                    del self._unsaved[saved_key]
