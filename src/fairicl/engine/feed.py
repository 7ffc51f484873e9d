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
class Row:
    """A family on its way out."""

    number: int
    waiting: deque[Item]
    cacheable: bool | None = None
    warm_until: float = 0.0


@dataclass(slots=True)
class Turn:
    item: Item
    request: Request
    row: Row
    leads: bool
    """Its siblings wait for its reply."""


class Feed:
    """Siblings whose prefix is cached go first, so few rows are open and none goes cold."""

    def __init__(self, model: HostedModel, parcels: Iterator[list[Family]]) -> None:
        self._model = model
        self._parcels = parcels
        self._fresh: deque[Row] = deque()
        self._open: deque[Row] = deque()
        self._numbers = count()

    def has_turn(self) -> bool:
        if not self._fresh:
            parcel = next(self._parcels, [])
            self._fresh.extend(Row(next(self._numbers), deque(family)) for family in parcel)
        return bool(self._open or self._fresh)

    def next_turn(self, *, new_row: bool = False) -> Turn:
        row = (self._fresh if self._fresh and (new_row or not self._open) else self._open).popleft()
        item = row.waiting.popleft()
        request = item.render()
        if row.cacheable is None:
            row.cacheable = bool(row.waiting) and can_cache(
                self._model, self._model.count_tokens(request) * item.shared
            )
        leads = row.cacheable and time.monotonic() >= row.warm_until
        if row.waiting and not leads:
            self._open.appendleft(row)
        return Turn(item, request, row, leads)

    def ended(self, turn: Turn, *, answered: bool) -> None:
        """If a leader failed, the next of its siblings leads."""
        if answered:
            turn.row.warm_until = time.monotonic() + WARM_SECONDS
        if turn.leads and turn.row.waiting:
            self._open.append(turn.row)
