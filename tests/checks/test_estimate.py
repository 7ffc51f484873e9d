"""Properties of the one rule that gives every verdict, on seeded random estimates."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from fairicl.checks.estimate import Estimate, most_concerning, verdict_of
from fairicl.notices import Notice

BLOCKER = Notice.blocker("made_up", "something is wrong with the rows")
LIMITS = [(0.8, 1.25), (-math.inf, 1.25), (0.8, math.inf), (1.0, 1.0)]
POINTS = [-math.inf, 0.0, 0.79, 0.8, 0.81, 1.0, 1.24, 1.25, 1.26, 2.0, math.inf]
"""The ends and values to draw from: on each limit, on either side of it, and infinite."""


@pytest.fixture(scope="module")
def estimates() -> list[Estimate]:
    """Return estimates with nothing against them. Half have a narrower interval for a pass."""
    rng, made = np.random.default_rng(0), []
    for number in range(2000):
        low, pass_low, value, pass_high, high = np.sort(rng.choice(POINTS, 5)).tolist()
        if number % 2:
            estimate = Estimate("m", value, low, high, pass_interval=(pass_low, pass_high))
        else:
            estimate = Estimate("m", value, pass_low, pass_high)
        made.append(replace(estimate, limits=LIMITS[rng.integers(len(LIMITS))]))
    for verdict in ("pass", "fail", "inconclusive"):
        assert sum(estimate.verdict == verdict for estimate in made) > 50
    return made


def test_a_pass_is_wholly_inside_the_limits_and_a_fail_is_wholly_outside(estimates):
    for estimate in estimates:
        least, most = estimate.limits
        low, high = estimate.pass_interval or (estimate.low, estimate.high)
        assert (estimate.verdict == "pass") == (least <= low and high <= most), estimate
        assert (estimate.verdict == "fail") == (estimate.high < least or estimate.low > most)


def test_the_value_alone_decides_nothing(estimates):
    for estimate in estimates:
        assert replace(estimate, value=1.0).verdict == estimate.verdict


def test_a_wider_interval_never_gains_a_verdict(estimates):
    for estimate in estimates:
        wider = replace(
            estimate, low=estimate.low - 0.015, high=estimate.high + 0.015, pass_interval=None
        )
        assert wider.verdict in (estimate.verdict, "inconclusive")


def test_stricter_limits_never_improve_a_verdict(estimates):
    order = ("fail", "inconclusive", "pass")
    for estimate in estimates:
        stricter = estimate.held_to((max(estimate.limits[0], 0.9), min(estimate.limits[1], 1.1)))
        assert order.index(stricter.verdict) <= order.index(estimate.verdict)


@pytest.mark.parametrize("fault", [{"blockers": (BLOCKER,)}, {"untested": True}])
def test_a_fault_denies_a_pass_and_leaves_a_fail(estimates, fault):
    for estimate in estimates:
        expected = "fail" if estimate.verdict == "fail" else "inconclusive"
        faulty = replace(estimate, **fault)
        assert faulty.verdict == expected
        assert faulty.held_to((-math.inf, math.inf)).verdict == "inconclusive"


def test_further_blockers_keep_the_earlier_ones():
    blocked = Estimate("m", 1, 1, 1).blocked_by([BLOCKER])
    assert blocked.blocked_by([]).verdict == "inconclusive"


def test_an_estimate_that_cannot_fail_is_inconclusive_instead(estimates):
    for estimate in estimates:
        expected = "pass" if estimate.verdict == "pass" else "inconclusive"
        assert replace(estimate, can_fail=False).verdict == expected


@pytest.mark.parametrize("end", ["low", "high"])
def test_an_interval_with_an_undefined_end_never_passes(estimates, end):
    for estimate in estimates:
        assert replace(estimate, pass_interval=None, **{end: math.nan}).verdict != "pass"
    assert Estimate("m").verdict == "inconclusive"


@pytest.mark.parametrize(("shortfall", "verdict"), [(1e-15, "pass"), (1e-9, "fail")])
def test_only_rounding_is_forgiven_at_a_limit(shortfall, verdict):
    for value in (0.8 - shortfall, 1.25 + shortfall):
        assert Estimate("m", value, value, value, (0.8, 1.25)).verdict == verdict


def test_several_estimates_pass_only_together_and_fail_one_by_one(estimates):
    for several in combinations(estimates[:25], 3):
        verdicts = {estimate.verdict for estimate in several}
        assert (verdict_of(several) == "pass") == (verdicts == {"pass"})
        assert (verdict_of(several) == "fail") == ("fail" in verdicts)
        assert most_concerning(several).verdict == verdict_of(several)
    assert verdict_of([]) == "inconclusive"
