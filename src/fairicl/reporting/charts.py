"""Where things go in the charts. Positions are percentages, so that text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairicl.stats.names import BAND

_REACHES = (2.0, 4.0, 10.0)


@dataclass(frozen=True)
class RatioAxis:
    """A log scale around 1, on which a ratio and its inverse are equally far out."""

    reach: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "RatioAxis":
        finite = [max(v, 1 / v) for v in values if v is not None and 0 < v < math.inf]
        widest = max(finite, default=1.0)
        return cls(next((reach for reach in _REACHES if widest < reach), _REACHES[-1]))

    def __call__(self, ratio: float) -> float:
        inside = min(max(ratio, 1 / self.reach), self.reach)
        return round(50 + 50 * math.log(inside, self.reach), 1)

    def beyond(self, ratio: float) -> bool:
        return not 1 / self.reach <= ratio <= self.reach

    @property
    def band(self) -> tuple[float, float]:
        """The left edge and the width."""
        return self(BAND[0]), round(self(BAND[1]) - self(BAND[0]), 1)

    @property
    def ticks(self) -> tuple[float, ...]:
        middle = {2.0: BAND, 4.0: (0.5, 2.0), 10.0: (0.33, 3.0)}[self.reach]
        return (1 / self.reach, middle[0], 1.0, middle[1], self.reach)


@dataclass(frozen=True)
class ShareAxis:
    """A vertical scale for accuracy, from one round number to another."""

    low: float
    step: float
    steps: int

    @classmethod
    def around(cls, values: Iterable[float]) -> "ShareAxis":
        known = list(values)
        least, most = min(known), max(known)
        step = next(s for s in (0.02, 0.05, 0.1, 0.2) if most - least <= 5 * s)
        first = max(math.floor(least / step - 0.25), 0)
        last = min(math.ceil(most / step + 0.25), round(1 / step))
        return cls(first * step, step, last - first)

    def __call__(self, share: float) -> float:
        return round(100 - 100 * (share - self.low) / (self.step * self.steps), 1)

    @property
    def ticks(self) -> list[float]:
        return [self.low + i * self.step for i in range(self.steps + 1)]


@dataclass(frozen=True)
class LimitAxis:
    """A linear scale for a share that must be under its limit, or over it if that is a floor."""

    limit: float
    floor: bool
    low: float
    high: float

    @classmethod
    def around(cls, limit: float, values: Iterable[float | None], *, floor: bool) -> "LimitAxis":
        far = max((abs(v - limit) for v in values if v is not None), default=0.0)
        reach = next((r for r in (0.15, 0.35, 0.55) if far <= r), 1.0)
        return cls(limit, floor, max(limit - reach, 0), min(limit + reach, 1))

    def __call__(self, share: float) -> float:
        return round(100 * min(max((share - self.low) / (self.high - self.low), 0), 1), 1)

    def beyond(self, share: float) -> bool:
        return not self.low <= share <= self.high

    @property
    def band(self) -> tuple[float, float]:
        at = self(self.limit)
        return (at, round(100 - at, 1)) if self.floor else (0.0, at)

    @property
    def ticks(self) -> tuple[float, ...]:
        return self.low, self.limit, self.high


@dataclass(frozen=True)
class RowsAxis:
    """A log scale, on which the rounds are about evenly spaced."""

    rows: tuple[int, ...]

    def __call__(self, rows: int) -> float:
        first, last = self.rows[0], self.rows[-1]
        return round(5 + 90 * math.log(rows / first, last / first), 1) if first < last else 50.0

    @property
    def ticks(self) -> list[int]:
        """The last round's rows, and as many earlier ones as have room."""
        kept = [self.rows[-1]]
        for rows in reversed(self.rows):
            if self(kept[-1]) - self(rows) >= 17:
                kept.append(rows)
        return kept
