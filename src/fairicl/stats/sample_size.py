"""About how many rows would settle an inconclusive figure."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import NormalDist

from fairicl.stats.counts import Floats
from fairicl.stats.intervals import central_interval, z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND

POWER = 0.9
MAX_GROWTH = 10_000.0
"""A ratio that needs more than this many times the rows is, in effect, on the band's edge."""
LOG_BAND = math.log(BAND[0]), math.log(BAND[1])


@dataclass(frozen=True)
class NormalApproximation:
    """A figure on a scale where its error is about normal, and falls with the root of the rows."""

    value: float
    error: float
    z: float
    inside: tuple[float, float] = LOG_BAND
    """It passes with its whole interval in here."""
    outside: tuple[float, float] = LOG_BAND
    """It fails with its whole interval beyond these."""
    step: float = 0.0
    """For a share: Wilson's term, which keeps the interval wide where nothing was seen."""
    least: float = 0.0
    """The growth under which there are too few rows for any verdict."""
    z_to_pass: float | None = None
    """The narrower interval's `z`, where a pass needs no correction for the number of pairs."""

    def chances(self, growth: float, *, as_measured: bool = True) -> tuple[float, float]:
        """Of a pass and of a fail, with `growth` times the rows.

        Unless the truth is taken to be `as_measured`, it is anything that the rows leave plausible.
        """
        error, step = self.error / math.sqrt(growth), self.step / growth
        spread = error if as_measured else self.error * math.sqrt(max(1 - 1 / growth, 0))
        if growth < self.least or not spread:
            return 0.0, 0.0
        below, reach = NormalDist(self.value, spread).cdf, step + math.hypot(self.z * error, step)
        z_to_pass = self.z_to_pass or self.z
        pass_step = step * (z_to_pass / self.z) ** 2
        pass_reach = pass_step + math.hypot(z_to_pass * error, pass_step)
        passes = below(self.inside[1] - pass_reach) - below(self.inside[0] + pass_reach)
        return max(passes, 0.0), below(self.outside[0] - reach) + 1 - below(self.outside[1] + reach)


@dataclass(frozen=True)
class UndecidedFigure:
    """An inconclusive estimate, with what is needed to say how many rows would settle it.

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
    """The least factor on the rows that is enough, to within 1%."""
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
    """To two significant figures, which is all that the estimate is good for."""
    step: int = 10 ** max(int(math.log10(rows)) - 1, 0)
    return math.ceil(rows / step) * step
