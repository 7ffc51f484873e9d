"""How many calls may be in flight, how fast they may start, and when to stop making them."""

import asyncio
import time

from fairicl.models.base import EmptyReply, HostedModel, ModelUnavailable, TransientError

_WITNESSES = 8
SILENT_SECONDS = 300.0
SILENT_SECONDS_AT_START = 15.0
"""An endpoint that has never answered is more likely a wrong address than an outage."""


class RateLimiter:
    """Starts wide open. Each throttled call closes a slot; a round of successes opens one."""

    def __init__(self, model: HostedModel) -> None:
        self._model = model
        self._limit = self._most = float(model.concurrency + model.lookahead)
        self._busy = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._next_start = 0.0

    async def enter(self) -> None:
        """First come, first served. Call `start` next, before any other await."""
        async with self._queue:
            while True:
                if self._busy >= int(self._limit):
                    self._freed.clear()
                    await self._freed.wait()
                elif (wait := self._next_start - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                else:
                    break
            self._busy += 1

    def start(self, tokens: int) -> None:
        """Spaces calls evenly, since providers enforce a minute's cap over shorter spans too."""
        requests_cap, tokens_cap = self._model.requests_per_minute, self._model.tokens_per_minute
        gap = max(60 / requests_cap if requests_cap else 0, 60 * tokens / (tokens_cap or 1e99))
        if requests_cap or tokens_cap:
            self._next_start = max(self._next_start, time.monotonic()) + gap

    def leave(self) -> None:
        self._busy -= 1
        self._freed.set()

    @property
    def narrowed(self) -> bool:
        return self._limit <= self._model.concurrency / 2

    def succeeded(self) -> None:
        self._limit = min(self._limit + 1 / self._limit, self._most)

    def throttled(self) -> None:
        self._limit = max(min(self._limit, self._model.concurrency) - 1, 1)


class CircuitBreaker:
    """Tells a dead endpoint from a few requests that always fail."""

    def __init__(self, tries: int) -> None:
        self.answers = 0
        self._tries = tries
        self._failing: set[int] = set()
        self._since = 0.0

    @property
    def failing(self) -> bool:
        return bool(self._failing)

    def answered(self) -> None:
        self.answers += 1
        self._failing.clear()

    def trips(self, error: TransientError, row: int, failed: int, answers_before: int) -> bool:
        """Note a request's latest failed try. `answers_before` is from when it was first sent."""
        if answers_before != self.answers:
            return False
        if not self._failing:
            self._since = time.monotonic()
        self._failing.add(row)
        if len(self._failing) < _WITNESSES:
            return False
        if failed >= self._tries:
            return True
        patience = SILENT_SECONDS if self.answers else SILENT_SECONDS_AT_START
        return not error.throttled and failed > 1 and time.monotonic() - self._since > patience


def outage(model: HostedModel, error: TransientError) -> ModelUnavailable:
    """Why every call fails, as far as the last one's error tells."""
    if error.throttled:
        what = "is throttling every call"
        fix = "Lower model.concurrency, set model.requests_per_minute, or raise the account's limit"
    elif isinstance(error, EmptyReply):
        what = "gives only empty replies, or ones that must be discarded"
        fix = "Try another prompt or model"
    elif error.reached:
        what = "fails on every call"
        fix = (
            "The service may be down, or may answer so to a setting that it does not take. It was "
            f"sent {', '.join(model.sent)}. Wait, or leave one out with model.sampling.NAME=null"
        )
    else:
        what, fix = "is not answering: every call fails", "Check model.base_url and the service"
    return ModelUnavailable(
        f"{model.id} {what}. {error} {fix}, then run again; the answers so far are kept."
    )
