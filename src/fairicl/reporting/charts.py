"""Where things go in the charts. Positions are percentages, so that text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairicl.checks.estimate import NO_LIMITS, Limits, Scale
from fairicl.checks.section import Plot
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
class LinearAxis:
    """Places values on a linear scale from `low` to `high`."""

    low: float
    high: float
    ticks: tuple[float, ...]

    @classmethod
    def around_zero(cls, values: Iterable[float]) -> "LinearAxis":
        """Return a scale for differences of shares, with 0 in the middle and a round reach."""
        widest = min(max((abs(value) for value in values if not math.isnan(value)), default=0), 1)
        reach = next(reach for reach in (0.05, 0.1, 0.2, 0.4, 0.6, 1.0) if widest <= reach)
        return cls(-reach, reach, tuple(reach * step for step in (-1, -0.5, 0, 0.5, 1)))

    @classmethod
    def around_limits(
        cls, limits: Limits, values: Iterable[float | None], scale: Scale
    ) -> "LinearAxis":
        """Return a scale that has room for the limits and the values, with a tick at each limit."""
        marks = [limit for limit in limits if math.isfinite(limit)]
        known = [value for value in values if value is not None and math.isfinite(value)]
        first, last = min(marks or known or [0.0]), max(marks or known or [0.0])
        furthest = max((max(first - value, value - last) for value in known), default=0.0)
        if scale == "share":
            reach = next((reach for reach in (0.15, 0.35, 0.55) if furthest <= reach), 1.0)
            floor = 0 if min([first, *known]) >= 0 else -1
            low, high = max(first - reach, floor), min(last + reach, 1)
        else:
            reach = 1.2 * max(furthest, (last - first) / 4) or abs(first) or 1.0
            low, high = first - reach, last + reach
        return cls(low, high, tuple(dict.fromkeys([low, *marks, high])))

    def __call__(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 1)

    def beyond(self, value: float) -> bool:
        """Return whether a value is off the scale."""
        return not self.low <= value <= self.high


def extent(axis: "RatioAxis | LinearAxis", limits: Limits) -> tuple[float, float]:
    """Return the left edge and the width of a range on an axis."""
    left = axis(limits[0])
    return left, round(axis(limits[1]) - left, 1)


def tick_text(tick: float, scale: str) -> str:
    """Return the label of a tick on a scale of ratios, percentage points, shares or numbers."""
    if scale == "points":
        return f"{100 * tick:+g}" if tick else "0"
    return f"{100 * tick:.3g}%" if scale == "share" else f"{tick:.3g}"


def plot_axis(plot: Plot) -> "RatioAxis | LinearAxis":
    """Return an axis that has room for a plot's values."""
    if plot.axis == "ratio":
        return RatioAxis.around(row.value for row in plot.rows)
    values = [value for row in plot.rows for value in (row.value, row.low, row.high)]
    if plot.axis == "points":
        return LinearAxis.around_zero([*values, *(plot.noise or ())])
    return LinearAxis.around_limits(plot.band or NO_LIMITS, values, plot.axis)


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
