"""Tests whether two groups have equal rates, as auditors do beside the four-fifths rule."""

import math
from functools import lru_cache

import numpy as np

_LEAST_EXPECTED = 5
"""The z test is trusted only if equal rates would give this many rows of each kind."""


@lru_cache(maxsize=4096)
def equal_rates_p(rates: tuple[float, float], sizes: tuple[float, float]) -> float:
    """Return the two-sided p-value of equal rates, or NaN if either rate is undefined.

    It is that of the z test, or of Fisher's exact test if the counts are small.

    Args:
        rates: The two groups' rates, from 0 to 1.
        sizes: The independent rows that each rate rests on.
    """
    if not (all(map(math.isfinite, (*rates, *sizes))) and min(sizes) > 0):
        return math.nan
    hits = [rate * size for rate, size in zip(rates, sizes, strict=True)]
    overall = sum(hits) / sum(sizes)
    if min(sizes) * min(overall, 1 - overall) < _LEAST_EXPECTED:
        first, second = map(round, hits)
        return _fisher(first, round(sizes[0]) - first, second, round(sizes[1]) - second)
    error = math.sqrt(overall * (1 - overall) * (1 / sizes[0] + 1 / sizes[1]))
    return math.erfc(abs(rates[0] - rates[1]) / error / math.sqrt(2))


def _fisher(hits: int, rest: int, other_hits: int, other_rest: int) -> float:
    """Return the chance of a table with these margins that is no likelier than this one."""
    size, all_hits, other_size = hits + rest, hits + other_hits, other_hits + other_rest
    least, most = max(0, all_hits - other_size), min(size, all_hits)
    counts = np.arange(least, most, dtype=np.float64)
    # Each step is the chance of one more hit in the first group, over the chance of this many.
    steps = (all_hits - counts) * (size - counts)
    steps /= (counts + 1) * (other_size - all_hits + counts + 1)
    log_chances = np.concatenate([[0.0], np.cumsum(np.log(steps))])
    chances = np.exp(log_chances - log_chances.max())
    as_unlikely = chances <= chances[hits - least] * (1 + 1e-9)
    return float(chances[as_unlikely].sum() / chances.sum())
