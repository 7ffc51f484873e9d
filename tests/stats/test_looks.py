"""The interim analyses spend the error rate that they are allowed, and no more."""

import math

import numpy as np
import pytest
from scipy import stats

from fairicl.stats.intervals import central_interval, draw_count, jeffreys, z_score
from fairicl.stats.looks import Look, family, next_size


def look(rows, **kind):
    return Look.at(1, rows, 100, **{"by_label": True} | kind)


def crossing_chance(top, pairs=1, last=False):
    """That a Brownian motion passes the boundary, looked at on schedule and in between."""
    step, scheduled = 0.08, [100]
    while scheduled[-1] < top:
        scheduled.append(next_size(scheduled[-1]))
    between = np.exp(np.arange(math.log(20), math.log(top), step)).astype(int).tolist()
    z = np.arange(-5, 6, 0.05)
    alive, crossed, before = stats.norm.pdf(z) * 0.05, 0.0, None
    for rows in sorted({*scheduled, *between}):
        if before:
            kept = before / rows
            move = np.exp(-((z[:, None] - math.sqrt(kept) * z) ** 2) / 2 / max(1 - kept, 1e-4))
            alive = move / move.sum(axis=0) @ alive
        bar = z_score(family(pairs, look(rows, last=last and rows == top)))
        # Siegmund's correction stands for the looks between these.
        bar -= 0 if rows in scheduled else 0.5826 * math.sqrt(step)
        over = np.clip((z + 0.025 - bar) / 0.05, 0, 1)
        crossed, alive, before = crossed + alive @ over, alive * (1 - over), rows
    return crossed * pairs


@pytest.mark.parametrize(
    ("top", "pairs", "last"),
    [(10**8, 1, False), (10**8, 15, False), (100, 1, True), (1000, 1, True), (50_000, 1, True)],
)
def test_every_cap_together_spends_most_of_the_error_rate_and_no_more(top, pairs, last):
    assert 0.018 < crossing_chance(top, pairs, last) <= 0.025


def test_a_batch_takes_some_of_the_ordinary_looks():
    sizes = [next_size(rows, batch=True) for rows in (0, 500, 1500, 5000)]
    assert sizes == [500, 1500, 5000, 15_000]
    assert [next_size(size - 1) for size in sizes] == sizes


@pytest.mark.parametrize(("hits", "rest"), [(1, 49), (3, 22), (49, 1), (200, 300)])
def test_tails_beyond_the_draws_are_those_of_the_posterior(hits, rest):
    at = look(110)
    tail, posterior = 0.025 / family(15, at), stats.beta(hits + 0.5, rest + 0.5)
    beyond = []
    for stream in range(8):
        top, other = jeffreys(hits, rest, draw_count(5, at), stream)
        low, high = central_interval(top / (top + other), 15, ratio=True, look=at)
        beyond.append((posterior.cdf(low), posterior.sf(high)))
    assert tail / 5 < np.mean(beyond, axis=0).max() < (2.5 if 1 in (hits, rest) else 1.5) * tail
