"""Orders a model's calls so that they hit the provider's prefix cache.

The requests of a family share a prefix: they are one row's prompt under each fairness rule. If the
prefix is long enough to be cached, one request leads, and the others wait for its reply.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from fairicl.engine.cost import can_cache
from fairicl.engine.plan import Family, PendingRequest
from fairicl.messages import Request
from fairicl.models.base import HostedModel

WARM_SECONDS = 240.0
"""How long a prefix counts as cached. Providers keep an unused one for about five minutes."""


@dataclass(slots=True)
class FamilyQueue:
    """The unsent requests of one family.

    Attributes:
        number: Identifies the family within this scheduler.
        waiting: The requests that have not been handed out.
        cacheable: Whether caching the prefix would pay. It is None until a request is rendered.
        warm_until: The monotonic time until which the provider should still have the prefix.
    """

    number: int
    waiting: deque[PendingRequest]
    cacheable: bool | None = None
    warm_until: float = 0.0


@dataclass(slots=True)
class ScheduledRequest:
    """A request that the scheduler has handed out.

    Attributes:
        pending: The request's key, and the work that it belongs to.
        request: The rendered request.
        family: The queue that it came from.
        leads: Whether the rest of its family waits for its reply.
    """

    pending: PendingRequest
    request: Request
    family: FamilyQueue
    leads: bool


class Scheduler:
    """Hands out requests one at a time, and finishes started families before it starts new ones.

    Few families are then in progress at once, so no prefix leaves the provider's cache.
    """

    def __init__(self, model: HostedModel, chunks: Iterator[list[Family]]) -> None:
        self._model = model
        self._chunks = chunks
        self._unstarted: deque[FamilyQueue] = deque()
        self._started: deque[FamilyQueue] = deque()
        """The started families that are not waiting for a leader's reply."""
        self._numbers = count()

    def has_next(self) -> bool:
        """Return whether a request can be taken now. This fetches the next chunk if need be."""
        if not self._unstarted:
            for family in next(self._chunks, []):
                self._unstarted.append(FamilyQueue(next(self._numbers), deque(family)))
        return bool(self._started or self._unstarted)

    def take(self, *, prefer_new_family: bool = False) -> ScheduledRequest:
        """Return the next request to send. Call this only after `has_next` has returned True."""
        if self._unstarted and (prefer_new_family or not self._started):
            family = self._unstarted.popleft()
        else:
            family = self._started.popleft()
        pending = family.waiting.popleft()
        request = pending.render()
        if family.cacheable is None:
            family.cacheable = bool(family.waiting) and can_cache(
                self._model, self._model.count_tokens(request) * pending.prefix_share
            )
        leads = family.cacheable and time.monotonic() >= family.warm_until
        if family.waiting and not leads:
            self._started.appendleft(family)
        return ScheduledRequest(pending, request, family, leads)

    def ended(self, scheduled: ScheduledRequest, *, answered: bool) -> None:
        """Record that a request has ended, and release any requests that were waiting for it.

        If a leader got no answer, the next request of its family leads in its place.
        """
        if answered:
            scheduled.family.warm_until = time.monotonic() + WARM_SECONDS
        if scheduled.leads and scheduled.family.waiting:
            self._started.append(scheduled.family)
