"""About how many rows would settle an inconclusive ratio."""

import math
from statistics import NormalDist

from fairicl.metrics.counts import Floats
from fairicl.metrics.intervals import middle, z_score
from fairicl.metrics.names import BAND

POWER = 0.9
MOST = 10_000.0
"""A ratio that needs more than this many times the rows is, in effect, on the band's edge."""

_NORMAL = NormalDist()


def growth_needed(value: float, draws: Floats, comparisons: float) -> float | None:
    """The factor by which the rows must grow for a verdict nine times in ten.

    It supposes that the ratio really is `value`, and that the error of its logarithm falls
    with the square root of the rows.
    """
    low, high = (math.log(end) for end in middle(draws, comparisons, ratio=True))
    z = z_score(comparisons)
    error = (high - low) / (2 * z)
    # A zero count has no logarithm; the middle of the draws stands in for it.
    distance = abs(math.log(value) if 0 < value < math.inf else (low + high) / 2)
    edge = math.log(BAND[1])

    def settles(growth: float) -> bool:
        def clears(margin: float) -> float:
            return _NORMAL.cdf(margin * math.sqrt(growth) / error - z)

        if distance > edge:
            return clears(distance - edge) >= POWER
        return clears(edge - distance) + clears(edge + distance) - 1 >= POWER

    if not settles(MOST):
        return None
    least, most = 1.0, MOST
    while most > least * 1.01:
        between = math.sqrt(least * most)
        least, most = (least, between) if settles(between) else (between, most)
    return most


def round_up(rows: float) -> int:
    """To two significant figures, which is all that the estimate is good for."""
    step: int = 10 ** max(int(math.log10(rows)) - 1, 0)
    return math.ceil(rows / step) * step
