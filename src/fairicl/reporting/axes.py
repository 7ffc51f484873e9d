"""Axes place values in a chart. Calling an axis gives a position from 0 to 100."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairicl.checks.estimate import NO_LIMITS, Limits, Scale
from fairicl.checks.section import Plot
from fairicl.stats.names import BAND

_INNER_TICKS = {2.0: BAND, 4.0: (0.5, 2.0), 10.0: (0.33, 3.0)}
"""Each reach that an axis of ratios may have, with the ticks between its ends and 1."""
_ROUND_REACHES = (0.05, 0.1, 0.2, 0.4, 0.6, 1.0, 2.0, 4.0)
_MIN_TICK_SPACING = 17


@dataclass(frozen=True)
class RatioAxis:
    """Places ratios on a log scale from 1 / `reach` to `reach`, so that 1 is in the middle."""

    reach: float

    @classmethod
    def around(cls, ratios: Iterable[float | None]) -> "RatioAxis":
        """Return the narrowest axis that holds these ratios, or else the widest there is."""
        finite = [ratio for ratio in ratios if ratio is not None and 0 < ratio < math.inf]
        furthest = max((max(ratio, 1 / ratio) for ratio in finite), default=1.0)
        return cls(next((reach for reach in _INNER_TICKS if furthest < reach), max(_INNER_TICKS)))

    def __call__(self, ratio: float) -> float:
        clamped = min(max(ratio, 1 / self.reach), self.reach)
        return round(50 + 50 * math.log(clamped, self.reach), 1)

    def is_off_scale(self, ratio: float) -> bool:
        """Return whether a ratio lies beyond either end of the axis."""
        return not 1 / self.reach <= ratio <= self.reach

    @property
    def ticks(self) -> tuple[float, ...]:
        """Return the ratios that get a label."""
        below, above = _INNER_TICKS[self.reach]
        return (1 / self.reach, below, 1.0, above, self.reach)


@dataclass(frozen=True)
class LinearAxis:
    """Places values on a linear scale from `low` to `high`."""

    low: float
    high: float
    ticks: tuple[float, ...]

    @classmethod
    def around_zero(cls, values: Iterable[float], most: float = 1) -> "LinearAxis":
        """Return a scale for differences, with 0 in the middle and a round reach up to `most`."""
        widest = max((abs(value) for value in values if not math.isnan(value)), default=0)
        reach = next(reach for reach in _ROUND_REACHES if min(widest, most) <= reach)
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

    def is_off_scale(self, value: float) -> bool:
        """Return whether a value lies beyond either end of the axis."""
        return not self.low <= value <= self.high


ValueAxis = RatioAxis | LinearAxis


@dataclass(frozen=True)
class AccuracyAxis:
    """Places accuracies on a vertical scale of equal steps. Position 0 is the top."""

    low: float
    step: float
    steps: int

    @classmethod
    def around(cls, accuracies: Iterable[float]) -> "AccuracyAxis":
        """Return an axis from one round number to another that holds these accuracies."""
        values = list(accuracies)
        least, most = min(values), max(values)
        step = next(step for step in (0.02, 0.05, 0.1, 0.2) if most - least <= 5 * step)
        first = max(math.floor(least / step - 0.25), 0)
        last = min(math.ceil(most / step + 0.25), round(1 / step))
        return cls(first * step, step, last - first)

    def __call__(self, accuracy: float) -> float:
        return round(100 - 100 * (accuracy - self.low) / (self.step * self.steps), 1)

    @property
    def ticks(self) -> list[float]:
        """Return the accuracies that get a grid line and a label."""
        return [self.low + number * self.step for number in range(self.steps + 1)]


@dataclass(frozen=True)
class RowsAxis:
    """Places the sizes of a run's rounds on a log scale, where they are about evenly spaced."""

    sizes: tuple[int, ...]

    def __call__(self, size: int) -> float:
        first, last = self.sizes[0], self.sizes[-1]
        return round(5 + 90 * math.log(size / first, last / first), 1) if first < last else 50.0

    @property
    def ticks(self) -> list[int]:
        """Return the last round's size, and as many earlier sizes as have room for a label."""
        ticks = [self.sizes[-1]]
        for size in reversed(self.sizes):
            if self(ticks[-1]) - self(size) >= _MIN_TICK_SPACING:
                ticks.append(size)
        return ticks


def extent(axis: ValueAxis, limits: Limits) -> tuple[float, float]:
    """Return where a range starts on an axis, and its length."""
    start = axis(limits[0])
    return start, round(axis(limits[1]) - start, 1)


def tick_text(tick: float, scale: str) -> str:
    """Return the label of a tick on a scale of ratios, percentage points, shares or numbers."""
    if scale == "points":
        return f"{100 * tick:+g}" if tick else "0"
    return f"{100 * tick:.3g}%" if scale == "share" else f"{tick:.3g}"


def labelled_ticks(
    axis: ValueAxis, scale: str, values: Iterable[float | None]
) -> list[tuple[float, str]]:
    """Return the position and the label of each of an axis's ticks.

    A value beyond the axis is drawn at its end. So if one of `values` is, that end's label says so.
    """
    labels = {tick: tick_text(tick, scale) for tick in axis.ticks}
    first, last = min(labels), max(labels)
    known = [value for value in values if value is not None]
    if any(value < first for value in known):
        labels[first] = f"≤{labels[first]}"
    if any(value > last for value in known):
        labels[last] = f"≥{labels[last]}"
    return [(axis(tick), label) for tick, label in labels.items()]


def plot_axis(plot: Plot) -> ValueAxis:
    """Return an axis that has room for a plot's values."""
    if plot.axis == "ratio":
        return RatioAxis.around(row.value for row in plot.rows)
    if plot.axis == "points" or plot.axis == "change":
        return LinearAxis.around_zero(plot.extremes, most=1 if plot.axis == "points" else 4)
    return LinearAxis.around_limits(plot.band or NO_LIMITS, plot.extremes, plot.axis)
