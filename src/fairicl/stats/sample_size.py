"""Estimates how many rows would settle an inconclusive figure."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import NormalDist

from fairicl.stats.counts import Floats
from fairicl.stats.intervals import central_interval, z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND

POWER = 0.9
"""The chance of a verdict that the advised number of rows should give."""
MAX_GROWTH = 10_000.0
"""A ratio that needs more than this many times the rows is, in effect, on the band's edge."""
LOG_BAND = math.log(BAND[0]), math.log(BAND[1])


@dataclass(frozen=True)
class NormalApproximation:
    """Describes a figure on a scale where its error is about normal and falls with the rows' root.

    Attributes:
        value: The figure.
        error: Its standard error.
        z: The number of standard errors on each side of its interval.
        inside: The figure passes if its whole interval is between these limits.
        outside: It fails if its whole interval is beyond these limits.
        step: For a share, Wilson's term, which keeps the interval wide where nothing was seen.
        least: The factor by which the rows must grow before there can be any verdict.
        z_to_pass: The `z` of the narrower interval that decides a pass, if there is one.
    """

    value: float
    error: float
    z: float
    inside: tuple[float, float] = LOG_BAND
    outside: tuple[float, float] = LOG_BAND
    step: float = 0.0
    least: float = 0.0
    z_to_pass: float | None = None

    def chances(self, growth: float, *, as_measured: bool = True) -> tuple[float, float]:
        """Return the chance of a pass and the chance of a fail, with `growth` times the rows.

        If `as_measured`, the true figure is taken to be the measured one. If not, it may be
        anything that the rows so far leave plausible.
        """
        error, step = self.error / math.sqrt(growth), self.step / growth
        spread = error if as_measured else self.error * math.sqrt(max(1 - 1 / growth, 0))
        if growth < self.least or not spread:
            return 0.0, 0.0
        below = NormalDist(self.value, spread).cdf
        z_to_pass = self.z_to_pass or self.z
        pass_step = step * (z_to_pass / self.z) ** 2
        pass_margin = pass_step + math.hypot(z_to_pass * error, pass_step)
        fail_margin = step + math.hypot(self.z * error, step)
        passes = below(self.inside[1] - pass_margin) - below(self.inside[0] + pass_margin)
        fails = below(self.outside[0] - fail_margin) + 1 - below(self.outside[1] + fail_margin)
        return max(passes, 0.0), fails


@dataclass(frozen=True)
class UndecidedFigure:
    """Holds an inconclusive estimate, with what it takes to say how many rows would settle it.

    Attributes:
        figure: The estimate's normal approximation.
        table_growth: The factor by which testing the whole table would raise its precision.
        comparisons: The number of comparisons that its interval is corrected for.
        variance_shares: If it compares two groups, each group's share of the variance that would
            be left once the whole table was tested.
    """

    figure: NormalApproximation
    table_growth: float
    comparisons: int = 1
    variance_shares: dict[str, float] = field(default_factory=dict)

    def at(self, look: Look | None) -> "UndecidedFigure":
        """Return the figure with the intervals of this interim analysis, or of a fixed size."""
        z = z_score(family(self.comparisons, look))
        step = self.figure.step * (z / self.figure.z) ** 2
        z_to_pass = self.figure.z_to_pass and z_score(family(1, look))
        return replace(self, figure=replace(self.figure, z=z, step=step, z_to_pass=z_to_pass))


def least_growth(enough: Callable[[float], bool]) -> float | None:
    """Return the least factor on the rows that is enough, to within 1%, or None if none is."""
    if not enough(MAX_GROWTH):
        return None
    least, most = 1.0, MAX_GROWTH
    while most > least * 1.01:
        between = math.sqrt(least * most)
        least, most = (least, between) if enough(between) else (between, most)
    return most


def growth_needed(
    value: float, draws: Floats, comparisons: float, comparisons_to_pass: float
) -> float | None:
    """Return the factor by which the rows must grow for a verdict nine times in ten.

    The error rate is divided by `comparisons` for a fail, and by `comparisons_to_pass` for a pass.
    """
    low, high = (math.log(end) for end in central_interval(draws, comparisons, ratio=True))
    z = z_score(comparisons)
    # A zero count has no logarithm; the middle of the draws stands in for it.
    centre = math.log(value) if 0 < value < math.inf else (low + high) / 2
    figure = NormalApproximation(
        centre, (high - low) / (2 * z), z, z_to_pass=z_score(comparisons_to_pass)
    )
    return least_growth(lambda growth: max(figure.chances(growth)) >= POWER)


def round_up(rows: float) -> int:
    """Round a number of rows up to two significant figures, which is all that it is good for."""
    step: int = 10 ** max(int(math.log10(rows)) - 1, 0)
    return math.ceil(rows / step) * step
