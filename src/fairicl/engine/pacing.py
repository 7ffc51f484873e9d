"""Decides how many calls may be in flight, how fast they may start, and when to give up on them."""

import asyncio
import time

from fairicl.models.base import EmptyReply, HostedModel, ModelUnavailable, TransientError

_MIN_FAILING_FAMILIES = 8
"""How many different rows must be failing before the endpoint is blamed, and not the rows."""
SILENT_SECONDS = 300.0
"""How long every call may fail before the model is stopped."""
SILENT_SECONDS_AT_START = 15.0
"""The same limit for an endpoint that has never answered, which is likely a wrong address."""


class RateLimiter:
    """Hands out slots for calls, and spaces the calls' starts to keep within the rate caps.

    It starts with every slot available. Each throttled call takes one slot away, and about one
    success for each remaining slot gives one back.
    """

    def __init__(self, model: HostedModel) -> None:
        self._model = model
        self._max_slots = float(model.concurrency + model.lookahead)
        self._slots = self._max_slots
        self._slots_in_use = 0
        self._queue = asyncio.Lock()
        self._slot_freed = asyncio.Event()
        self._next_start = 0.0

    async def enter(self) -> None:
        """Wait, first come first served, for a free slot and for the next allowed start.

        Call `start` right afterwards, before awaiting anything else.
        """
        async with self._queue:
            while True:
                if self._slots_in_use >= int(self._slots):
                    self._slot_freed.clear()
                    await self._slot_freed.wait()
                elif (wait := self._next_start - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                else:
                    break
            self._slots_in_use += 1

    def start(self, tokens: int) -> None:
        """Record that a call of this many tokens starts, which delays the next start.

        Calls are spaced evenly, since providers enforce a cap for a minute over shorter spans too.
        """
        gaps = []
        if self._model.requests_per_minute:
            gaps.append(60 / self._model.requests_per_minute)
        if self._model.tokens_per_minute:
            gaps.append(60 * tokens / self._model.tokens_per_minute)
        if gaps:
            self._next_start = max(self._next_start, time.monotonic()) + max(gaps)

    def leave(self) -> None:
        """Give back the slot that `enter` took."""
        self._slots_in_use -= 1
        self._slot_freed.set()

    @property
    def is_halved(self) -> bool:
        """Return whether throttling has cut the slots to half the model's concurrency or fewer."""
        return self._slots <= self._model.concurrency / 2

    def succeeded(self) -> None:
        """Add back a fraction of a slot after a successful call."""
        self._slots = min(self._slots + 1 / self._slots, self._max_slots)

    def throttled(self) -> None:
        """Take away one slot, and any lookahead, after a throttled call. One slot always stays."""
        self._slots = max(min(self._slots, self._model.concurrency) - 1, 1)


class CircuitBreaker:
    """Tells an endpoint that is down from a few requests that always fail.

    Attributes:
        answers: The number of calls that the endpoint has answered.
    """

    def __init__(self, tries: int) -> None:
        self.answers = 0
        self._tries = tries
        self._failing_families: set[int] = set()
        self._failing_since = 0.0

    @property
    def has_failures(self) -> bool:
        """Return whether any call has failed since the last answer."""
        return bool(self._failing_families)

    def answered(self) -> None:
        """Record an answer, which shows that the endpoint is up."""
        self.answers += 1
        self._failing_families.clear()

    def trips(
        self, error: TransientError, *, family: int, failed_tries: int, answers_at_start: int
    ) -> bool:
        """Record a failed try, and return whether the endpoint should now be given up on.

        That takes failures on several different rows with no answer in between. In addition, one
        request must have used all its tries, or the failures must have lasted too long.

        Args:
            error: The error of this try.
            family: A number that identifies the request's row.
            failed_tries: How many times this request has failed.
            answers_at_start: The value of `answers` when this request was first sent.
        """
        if answers_at_start != self.answers:
            return False
        if not self._failing_families:
            self._failing_since = time.monotonic()
        self._failing_families.add(family)
        if len(self._failing_families) < _MIN_FAILING_FAMILIES:
            return False
        if failed_tries >= self._tries:
            return True
        limit = SILENT_SECONDS if self.answers else SILENT_SECONDS_AT_START
        silent_too_long = time.monotonic() - self._failing_since > limit
        return not error.throttled and failed_tries > 1 and silent_too_long


def outage_error(model: HostedModel, error: TransientError) -> ModelUnavailable:
    """Return the error for a model whose calls all fail, with advice based on the last failure."""
    if error.throttled:
        problem = "is throttling every call"
        fix = "Lower model.concurrency, set model.requests_per_minute, or raise the account's limit"
    elif isinstance(error, EmptyReply):
        problem = "gives only empty replies, or ones that must be discarded"
        fix = "Try another prompt or model"
    elif error.reached:
        problem = "fails on every call"
        fix = (
            "The service may be down, or may be failing on a setting that it does not take. It was "
            f"sent {', '.join(model.sent)}. Wait, or leave one out with model.sampling.NAME=null"
        )
    else:
        problem = "is not answering: every call fails"
        fix = "Check model.base_url and the service"
    return ModelUnavailable(
        f"{model.id} {problem}. {error} {fix}, then run again; the answers so far are kept."
    )
