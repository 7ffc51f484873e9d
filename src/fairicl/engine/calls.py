"""Call a hosted model: slots kept full, each reply stored before its slot is used again."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState

from fairicl.engine.budget import BudgetExceeded, Reservation, may_be_billed
from fairicl.engine.cost import most_usd
from fairicl.engine.model_run import ModelRun
from fairicl.engine.pacing import CircuitBreaker, RateLimiter, outage
from fairicl.engine.plan import Family
from fairicl.engine.retry import is_transient, policy
from fairicl.engine.scheduler import Scheduled, Scheduler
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

_TICK = 0.05
_GRACE_SECONDS = 10.0
"""How long a model that has stopped waits for calls that are already being paid for."""
_MOST_REJECTIONS = _MOST_CUT_OFF = 32
_TRIES_BEFORE_TELLING = 3
_MOST_EMPTY = 4
"""Tries for an empty reply, each of which is billed."""


def call_all(run: ModelRun, model: HostedModel, parcels: Iterator[list[Family]]) -> None:
    """Runs its own event loop, so call it in a thread that has none."""

    async def session() -> None:
        # An integration with no async client takes a thread for each call.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(model.concurrency + 4))
        async with model.session() as ask:
            await Caller(run, model, scheduler, ask).run()

    scheduler = Scheduler(model, parcels)
    if scheduler.has_next():
        asyncio.run(session())


@dataclass(slots=True)
class _Call:
    scheduled: Scheduled
    answers_before: int
    answers_at_last_try: int
    has_slot: bool = True
    in_flight: bool = False
    """Sent and not yet stored: cancelling it would waste money."""
    failed: int = 0
    empty: int = 0
    lost: int = 0
    """Tries that brought no reply but may be billed."""


class _Stopped(Exception):
    """The model stopped while this call waited."""


class Caller:
    def __init__(self, run: ModelRun, model: HostedModel, scheduler: Scheduler, ask: Ask) -> None:
        self._run, self._model, self._scheduler, self._ask = run, model, scheduler, ask
        self._limiter, self._breaker = RateLimiter(model), CircuitBreaker(model.tries)
        self._calls: dict[asyncio.Task[None], _Call] = {}
        # Calls that back off give up their slot, so more are open than are in flight.
        self._most_open = max(2 * model.concurrency, model.concurrency + 8)
        self._call_ended = asyncio.Event()
        self._stop = asyncio.Event()
        self._failure: BaseException | None = None
        self._rejections = self._cut_off = 0
        self._told: set[str] = set()
        self._unsaved: dict[str, Reply] = {}
        self._saving = asyncio.Lock()

    async def run(self) -> None:
        dispatcher = asyncio.create_task(self._dispatch())
        stop = asyncio.create_task(self._stop.wait())
        while not (stop.done() or self._run.halt.is_set()):
            await asyncio.wait([stop], timeout=_TICK)
        for task in (dispatcher, stop):
            task.cancel()
        await self._wind_down()
        if self._failure is not None:
            raise self._failure

    async def _wind_down(self) -> None:
        for task, call in self._calls.items():
            if not call.in_flight:
                task.cancel()
        over_budget = isinstance(self._failure, BudgetExceeded)
        deadline = time.monotonic() + (self._model.timeout if over_budget else _GRACE_SECONDS)
        while self._calls and not self._run.halt.is_set() and time.monotonic() < deadline:
            await asyncio.wait(self._calls, timeout=_TICK)
        for task in self._calls:
            task.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        # Replies whose calls were cancelled while they queued for the store.
        await asyncio.get_running_loop().shutdown_default_executor()
        if self._unsaved and not isinstance(self._failure, StoreError):
            self._run.save(self._unsaved)

    def _stopped(self) -> bool:
        return self._stop.is_set() or self._run.halt.is_set()

    def _fail(self, failure: BaseException) -> None:
        if isinstance(failure, StoreError):
            self._failure = failure
            self._run.halt.set()
        self._failure = self._failure or failure
        self._stop.set()

    async def _dispatch(self) -> None:
        try:
            while (has_next := self._scheduler.has_next()) or self._calls:
                if not has_next or len(self._calls) >= self._most_open:
                    self._call_ended.clear()
                    await self._call_ended.wait()
                    continue
                # The request is chosen last, when it is known which siblings are ready.
                await self._limiter.enter()
                scheduled = self._scheduler.take(
                    new_group=self._breaker.failing and not self._is_sound()
                )
                self._start(scheduled)
                call = _Call(scheduled, self._breaker.answers, self._breaker.answers)
                task = asyncio.create_task(self._answer(call))
                self._calls[task] = call
                task.add_done_callback(self._forget)
        except Exception as error:
            self._fail(error)
        self._stop.set()

    def _is_sound(self) -> bool:
        """If not, other rows are tried, to learn whether the endpoint is at fault."""
        return (
            self._breaker.answers > 0
            and len(self._calls) <= self._model.concurrency + self._model.lookahead
        )

    def _forget(self, task: "asyncio.Task[None]") -> None:
        self._leave(self._calls.pop(task))
        self._call_ended.set()

    def _start(self, scheduled: Scheduled) -> None:
        model = self._model
        counted = model.tokens_per_minute is not None
        self._limiter.start(
            model.count_tokens(scheduled.request) + model.max_tokens if counted else 0
        )

    def _leave(self, call: _Call) -> None:
        if call.has_slot:
            call.has_slot = False
            self._limiter.leave()

    async def _answer(self, call: _Call) -> None:
        key, answered = call.scheduled.item.key, False
        try:
            try:
                reply = await self._with_tries(call)
            except (TransientError, RequestRejected) as error:
                throttled = isinstance(error, TransientError) and error.throttled
                self._run.fail(key, f"Throttled on every try. {error}" if throttled else str(error))
                if isinstance(error, RequestRejected):
                    self._run.outcome.rejected.add(key)
                self._count_rejection(error)
            else:
                answered = call.in_flight = True
                self._count_cut_off(reply, call.scheduled)
                unread = self._run.unread.add(call.scheduled.item.work, reply)
                if unread and self._scheduler.has_next():
                    self._fail(unread)
                await self._save(key, reply)
            self._scheduler.ended(call.scheduled, answered=answered)
        except _Stopped:
            pass
        except Exception as error:
            self._fail(error)

    async def _with_tries(self, call: _Call) -> Reply:
        try:
            return await self._try(call)
        except TransientError as error:
            earlier = [error]

        # Tenacity comes in only after an error: its bookkeeping costs more than all of ours.
        async def attempt() -> Reply:
            if earlier:
                raise earlier.pop()
            return await self._try(call)

        def used_up(state: RetryCallState) -> bool:
            return call.failed >= self._model.tries or call.empty >= _MOST_EMPTY

        rules = policy(self._model.tries, self._model.backoff)
        rules["stop"] = used_up
        reply: Reply = await AsyncRetrying(**rules)(attempt)
        return reply

    async def _try(self, call: _Call) -> Reply:
        model, scheduled = self._model, call.scheduled
        if not call.has_slot:
            await self._limiter.enter()
            call.has_slot = True
            self._start(scheduled)
        try:
            with await self._reserve(most_usd(model, scheduled.item.size)) as reservation:
                try:
                    reply = self._run.priced(await self._send(call))
                except EmptyReply as error:
                    call.empty += 1
                    self._settle(call, reservation, self._run.priced(error.reply))
                    raise
                self._settle(call, reservation, reply)
        except TransientError as error:
            self._note_error(call, error)
            raise
        self._limiter.succeeded()
        self._breaker.answered()
        return reply

    async def _reserve(self, usd: float) -> Reservation:
        while not self._stopped():
            if reservation := self._run.budget.try_reserve(usd):
                return reservation
            await asyncio.sleep(0.01)
        raise _Stopped

    async def _send(self, call: _Call) -> Reply:
        call.in_flight = True
        try:
            # A call that waits for a connection may wait as long again.
            async with asyncio.timeout(self._model.timeout * (2 if self._model.lookahead else 1)):
                return await self._ask(call.scheduled.request, bool(call.scheduled.group.cacheable))
        except TimeoutError:
            raise TransientError(
                f"{self._model.endpoint} did not answer in {self._model.timeout:g} s. "
                "If it is only slow, raise model.timeout."
            ) from None
        finally:
            call.in_flight = False

    def _settle(self, call: _Call, reservation: Reservation, reply: Reply) -> None:
        if not reply.usage.input_tokens:
            reservation.settle(0.0, doubtful=reservation.usd)
            return
        # Now that the prompt's true length is known, so is the most that lost tries cost.
        excess = reservation.usd - most_usd(self._model, reply.usage.input_tokens)
        reservation.settle(reply.cost_usd or 0.0, doubtful=-call.lost * excess)
        call.lost = 0

    def _note_error(self, call: _Call, error: TransientError) -> None:
        breaker = self._breaker
        call.lost += may_be_billed(error) and not isinstance(error, EmptyReply)
        # Being throttled while other calls get through is only a queue.
        call.failed += not (error.throttled and breaker.answers > call.answers_at_last_try)
        call.answers_at_last_try = breaker.answers
        if not is_transient(error):
            raise ModelUnavailable(
                f"{self._model.id} asks for a wait of {(error.wait or 0) / 60:,.0f} minutes. "
                f"{error} Run again then; the answers so far are kept."
            )
        if breaker.trips(error, call.scheduled.group.number, call.failed, call.answers_before):
            raise outage(self._model, error)
        if self._stopped():
            raise _Stopped
        if error.throttled:
            self._limiter.throttled()
            if self._limiter.narrowed:
                self._tell_once("is limiting the rate of calls, so fewer are made at once", error)
        elif call.failed >= _TRIES_BEFORE_TELLING and breaker.answers == call.answers_before:
            self._tell_once("is not answering; still trying", error)
        if error.wait:
            # The slot waits too, or the next request would go just when we were asked to stop.
            asyncio.get_running_loop().call_later(error.wait, self._limiter.leave)
            call.has_slot = False
        self._leave(call)

    def _tell_once(self, news: str, error: TransientError) -> None:
        if news not in self._told:
            self._told.add(news)
            self._run.progress.note(f"{self._model.id} {news}. {error}")

    def _count_rejection(self, error: Exception) -> None:
        self._rejections += isinstance(error, RequestRejected | EmptyReply)
        ever_answered = self._breaker.answers or self._run.part.stored
        if (
            self._rejections >= _MOST_REJECTIONS
            and not ever_answered
            and self._scheduler.has_next()
        ):
            if isinstance(error, EmptyReply):
                raise outage(self._model, error)
            raise ModelUnavailable(f"{self._model.id} rejects every request. {error}")

    def _count_cut_off(self, reply: Reply, scheduled: Scheduled) -> None:
        if reply.finish != "length":
            return
        reader = scheduled.item.work.reader or LabelReader(scheduled.request.labels)
        self._cut_off += reader.read(reply).status == "unparsed"
        if _MOST_CUT_OFF <= self._cut_off == self._breaker.answers and self._scheduler.has_next():
            message = (
                f"Every reply of {self._model.id} is cut off before a label, as happens to a model "
                f"that reasons first. Raise model.max_tokens from {self._model.max_tokens}."
            )
            self._fail(ModelUnavailable(message))

    async def _save(self, key: str, reply: Reply) -> None:
        """Replies that arrive during one commit share the next."""
        self._unsaved[key] = reply
        async with self._saving:
            if key in self._unsaved:
                group = dict(self._unsaved)
                await asyncio.to_thread(self._run.store.save_replies, self._model, group)
                self._run.outcome.bought.update(group)
                self._run.finish(group)
                for saved in group:
                    del self._unsaved[saved]
