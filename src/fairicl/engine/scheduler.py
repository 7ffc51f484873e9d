"""The order of calls that makes a provider's prefix cache hit."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from fairicl.engine.cost import can_cache
from fairicl.engine.plan import Family, Item
from fairicl.messages import Request
from fairicl.models.base import HostedModel

WARM_SECONDS = 240.0
"""Providers keep an unused prefix for about five minutes."""


@dataclass(slots=True)
class PrefixGroup:
    """Requests that share a prefix: one row, under each rule."""

    number: int
    waiting: deque[Item]
    cacheable: bool | None = None
    warm_until: float = 0.0


@dataclass(slots=True)
class Scheduled:
    item: Item
    request: Request
    group: PrefixGroup
    leads: bool
    """Its siblings wait for its reply."""


class Scheduler:
    """Siblings whose prefix is cached go first, so few groups are open and none goes cold."""

    def __init__(self, model: HostedModel, parcels: Iterator[list[Family]]) -> None:
        self._model = model
        self._parcels = parcels
        self._fresh: deque[PrefixGroup] = deque()
        self._open: deque[PrefixGroup] = deque()
        self._numbers = count()

    def has_next(self) -> bool:
        if not self._fresh:
            parcel = next(self._parcels, [])
            self._fresh.extend(PrefixGroup(next(self._numbers), deque(family)) for family in parcel)
        return bool(self._open or self._fresh)

    def take(self, *, new_group: bool = False) -> Scheduled:
        group = (
            self._fresh if self._fresh and (new_group or not self._open) else self._open
        ).popleft()
        item = group.waiting.popleft()
        request = item.render()
        if group.cacheable is None:
            group.cacheable = bool(group.waiting) and can_cache(
                self._model, self._model.count_tokens(request) * item.shared
            )
        leads = group.cacheable and time.monotonic() >= group.warm_until
        if group.waiting and not leads:
            self._open.appendleft(group)
        return Scheduled(item, request, group, leads)

    def ended(self, scheduled: Scheduled, *, answered: bool) -> None:
        """If a leader failed, the next of its siblings leads."""
        if answered:
            scheduled.group.warm_until = time.monotonic() + WARM_SECONDS
        if scheduled.leads and scheduled.group.waiting:
            self._open.append(scheduled.group)
