"""The bounds on a change in a gap keep their error rates, in seeded simulations."""

import math

import numpy as np
import pytest

from fairicl.stats.gap_change import GapChanges
from fairicl.stats.strata import StandardisedRates

TRIALS = 8000
LIMIT = math.log(1.25)


def rates(top, bottom, people):
    size = np.full(TRIALS, float(people))
    return StandardisedRates(top / people, bottom / people, size, size, size)


def unpaired(ratios, people):
    """Each trial is one pair of groups, of which the second is selected at 50%."""
    rng = np.random.default_rng(0)
    old, new = (
        rates(rng.binomial(size, ratio / 2, TRIALS), rng.binomial(size, 0.5, TRIALS), size)
        for ratio, size in zip(ratios, people, strict=True)
    )
    return GapChanges(old, new)


def paired(ratios, people, redrawn):
    """The same people, of whom a `redrawn` share have new luck."""
    rng, counts = np.random.default_rng(0), []
    for old, new in (np.array(ratios) / 2, (0.5, 0.5)):
        both = (1 - redrawn) * min(old, new) + redrawn * old * new
        chances = [both, old - both, new - both, 1 - old - new + both]
        kept, lost, gained, _ = rng.multinomial(people, np.maximum(chances, 0), TRIALS).T
        counts.append((kept + lost, kept + gained, lost + gained))
    return GapChanges(*(rates(top, bottom, people) for top, bottom in zip(*counts, strict=True)))


def check_error_rates(simulate, ratio):
    opened = (simulate((ratio, ratio / 1.25)).highest_rise(1) <= LIMIT).mean()
    called_worse = (simulate((ratio, ratio)).backwards.highest_rise(1) < 0).mean()
    print(f"The gate opened in {opened:.1%}, and no change was called worse in {called_worse:.1%}.")
    assert opened < 0.035 and called_worse < 0.03
    assert (simulate((ratio, ratio / 3)).backwards.highest_rise(1) < 0).mean() > 0.5


@pytest.mark.parametrize("people", [(1000, 1000), (100, 2000), (2000, 100)])
@pytest.mark.parametrize("ratio", [1, 0.9, 0.7, 0.4])
def test_different_people(ratio, people):
    check_error_rates(lambda ratios: unpaired(ratios, people), ratio)


@pytest.mark.parametrize(("people", "redrawn"), [(100, 0), (1000, 0.1), (1000, 1)])
@pytest.mark.parametrize("ratio", [1, 0.7])
def test_the_same_people(ratio, people, redrawn):
    check_error_rates(lambda ratios: paired(ratios, people, redrawn), ratio)
