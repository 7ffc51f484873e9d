"""The intervals hold the truth as often as they claim, and are as wide as the design requires."""

import math
from functools import lru_cache
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import beta

from benchmarks.coverage import MEAN_TARGET, simulate
from benchmarks.coverage_designs import DESIGNS, cover, plain
from fairicl.stats import intervals
from fairicl.stats.overall import share
from tests.made_up import (
    ADULT,
    FAIR,
    UNFAIR,
    ratios_of,
    result,
)


@pytest.fixture
def draws_made_once(monkeypatch):
    """Reuse the draws for counts that recur. The counts seed them, so no figure changes."""
    monkeypatch.setattr(intervals, "jeffreys", lru_cache(1024)(intervals.jeffreys))


@pytest.mark.usefixtures("draws_made_once")
def test_coverage_on_a_small_grid():
    points = list(
        simulate(
            rates=(0.02, 0.05, 0.5, 0.98),
            classifiers=((0.8, 0.2), (0.5, 0.05)),
            sizes=(25, 50, 1000),
            metrics=("di", "for"),
            samples=128,
            rounds=2,
        )
    )
    assert max(point.zero_counts for point in points) > 0.5
    assert min(point.coverage for point in points) >= 0.89  # With few samples
    for name in {point.name for point in points}:
        mean = fmean(point.coverage for point in points if point.name == name)
        assert MEAN_TARGET[0] <= mean <= MEAN_TARGET[1], name


@pytest.mark.parametrize(
    ("rows", "rates"),
    [
        (plain, [0.5] * 5),
        (DESIGNS["weights"]["a heavy stratum"], [0.5, 0.35]),
        (DESIGNS["ids"]["uneven repeats with weights"], [0.5, 0.35]),
    ],
)
def test_many_groups_weights_and_repeated_people_are_covered(rows, rates):
    assert cover(rows, np.array(rates), 100, samples=100)[0] >= 0.9


def test_a_reweighted_share_is_covered():
    rng = np.random.default_rng(0)
    population, sizes = np.array(list(ADULT.values())), np.full((2, 2), 100)
    rates = np.array([[0.95, 0.5], [0.8, 0.7]])
    truth = (rates * population).sum() / population.sum()
    found = [
        share(rng.binomial(sizes, rates), sizes, np.ones((2, 2)), population) for _ in range(500)
    ]
    assert 0.93 <= np.mean([low <= truth <= high for _, low, high in found]) <= 0.98


def test_accuracy_has_jeffreys_interval():
    metrics = result(UNFAIR).metrics
    expected = beta.ppf([0.025, 0.975], 717.5, 283.5)
    assert [metrics["accuracy_low"], metrics["accuracy_high"]] == pytest.approx(expected, abs=0.002)


def test_a_natural_sample_adds_the_variation_of_the_label_mix_to_di():
    def width(metric, balanced):
        ratio = ratios_of(result(FAIR, balanced=balanced)).worst(metric)
        return math.log(ratio.high / ratio.low)

    # The variance of a selection rate is 0.25 / n when labels vary, and 0.16 / n when fixed.
    assert width("di", False) / width("di", True) == pytest.approx(1.25, abs=0.05)
    assert width("tpr", False) == width("tpr", True)


def test_a_small_tables_own_mix_is_uncertain():
    def width(scale):
        population = dict.fromkeys("fm", (100 * scale, 100 * scale))
        groups = dict.fromkeys("fm", (48, 2, 48, 2))
        ratio = ratios_of(result(groups, population=population)).worst("di", "population")
        return ratio.high - ratio.low

    assert width(1) > 1.5 * width(1000)


def test_more_groups_widen_the_intervals():
    two = ratios_of(result(FAIR)).worst("fpr")
    six = ratios_of(result(FAIR | dict.fromkeys("abcd", FAIR["f"]))).worst("fpr")
    assert math.log(six.high / six.low) / math.log(two.high / two.low) == pytest.approx(
        2.935 / 1.96,  # For 15 pairs
        abs=0.06,
    )


def test_zero_counts():
    some, none = (200, 40, 210, 50), (200, 0, 250, 50)
    zero = ratios_of(result({"f": none, "m": some})).worst("fpr")
    assert (zero.value, zero.low, zero.verdict) == (0, 0, "fail")

    infinite = result({"f": some, "m": none})
    assert (ratios_of(infinite).worst("fpr").value, ratios_of(infinite).worst("fpr").high) == (
        math.inf,
        math.inf,
    )
    assert infinite.metrics["fpr_ratio_low"] > 1.25
    assert infinite.metrics["fpr_verdict"] == "fail"
    assert infinite.metrics["notes"]["fpr_gap"] == "infinite: the false positive rate is 0 for m"

    undefined = result({"f": none, "m": none}).metrics
    assert (undefined["fpr_ratio"], undefined["fpr_verdict"]) == (None, "inconclusive")
    assert undefined["notes"]["fpr_ratio"].endswith("is 0 for both f and m")
    assert undefined["notes"]["treatment_ratio"] == "undefined: neither group has a false positive"


def test_a_fair_fpr_of_a_fifth_needs_about_two_thousand_rows_a_cell():
    found = result(dict.fromkeys("fm", (200, 50, 200, 50)), balanced=True, population=ADULT)
    ratio = ratios_of(found).worst("fpr")
    assert ratio.verdict == "inconclusive"
    assert ratio.rows_needed / 4 == pytest.approx(2000, rel=0.15)
    assert ratio.rows_available == 4 * 1736


@pytest.mark.parametrize(("rate", "outcome"), [(0.54, "pass"), (0.42, "fail")])
def test_the_rows_asked_for_do_settle_it(rate, outcome):
    def run(cell, hits):
        groups = {
            g: (tp, cell // 5, cell - cell // 5, cell - tp)
            for g, tp in zip("fm", hits, strict=True)
        }
        return result(groups, balanced=True, population=ADULT, criterion="equal_opportunity")

    first = run(100, (round(100 * rate), 60))
    cell = ratios_of(first).worst("tpr").rows_needed // 4
    assert 4 * cell <= ratios_of(first).worst("tpr").rows_available
    rng = np.random.default_rng(0)
    outcomes = [run(cell, rng.binomial(cell, [rate, 0.6])).verdict.outcome for _ in range(30)]
    assert outcomes.count(outcome) >= 23
