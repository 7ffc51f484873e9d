"""Where things go in the charts. Positions are percentages, so that text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairicl.metrics import BAND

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
