"""The stratified and least-squares estimates agree with their textbook formulas."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fairicl.stats.controls import strata_of_controls
from fairicl.stats.counts import Coded
from fairicl.stats.equal_rates import equal_rates_p
from fairicl.stats.least_squares import Regression
from fairicl.stats.strata import RateRows, StrataTable

seeded = settings(derandomize=True, max_examples=40, deadline=None)
FIRST, SECOND = np.array([1]), np.array([0])


def coded(group, decided, **columns):
    zeros = np.zeros(len(group), dtype=np.intp)
    return Coded(1 * group, zeros, zeros > 0, 1 * decided, zeros, 2, **columns)


def standardised(rows, stratum):
    table = StrataTable.of(rows, stratum, RateRows.of("di", rows), combined=True)
    return table.standardise(FIRST, SECOND).at(0)


def sample(seed, rows=600, strata=5):
    rng = np.random.default_rng(seed)
    stratum = rng.integers(strata, size=rows)
    group = rng.random(rows) < np.linspace(0.2, 0.8, strata)[stratum]
    decided = rng.random(rows) < np.linspace(0.2, 0.9, strata)[stratum] * np.where(group, 0.7, 1)
    return stratum, group, decided


@seeded
@given(st.integers(1, 40), st.integers(1, 300), st.data())
def test_equal_rates_are_tested_by_z_or_for_small_counts_by_fisher(size, other_size, data):
    hits, other_hits = data.draw(st.integers(0, size)), data.draw(st.integers(0, other_size))
    table = [[hits, size - hits], [other_hits, other_size - other_hits]]
    if stats.contingency.expected_freq(table).min() < 5 - 1e-9:
        expected = stats.fisher_exact(table).pvalue
    else:
        expected = stats.chi2_contingency(table, correction=False).pvalue
    p_value = equal_rates_p((hits / size, other_hits / other_size), (size, other_size))
    assert p_value == pytest.approx(expected, rel=1e-6)


@seeded
@given(st.integers(0, 1000), st.sampled_from([2, 5, 100]))
def test_the_adjusted_ratio_has_mantel_and_haenszels_value_and_about_its_variance(seed, strata):
    stratum, group, decided = sample(seed, 2000, strata)
    a, b, n1, n0 = (
        np.bincount(stratum, rows, strata)
        for rows in (group & decided, ~group & decided, group, ~group)
    )
    n = n1 + n0
    top, bottom = (a * n0 / n).sum(), (b * n1 / n).sum()
    variance = ((n1 * n0 * (a + b) - a * b * n) / n**2).sum() / top / bottom
    rates = standardised(coded(group, decided), stratum)
    low, high = rates.bounds()
    assert rates.ratio.item() == pytest.approx(top / bottom)
    assert math.log(high.item() / low.item()) == pytest.approx(3.92 * variance**0.5, rel=0.03)


def test_copies_of_a_persons_row_add_no_evidence():
    stratum, group, decided = sample(0)
    copies = np.repeat(np.arange(len(group)), 4)
    once = standardised(coded(group, decided), stratum)
    repeated = standardised(coded(group[copies], decided[copies], person=copies), stratum[copies])
    np.testing.assert_allclose(repeated.bounds(), once.bounds())


def test_zero_counts_get_an_interval_that_reaches_zero_or_infinity():
    group, stratum = np.arange(200) < 100, np.arange(200) % 2
    low, high = standardised(coded(group, ~group), stratum).bounds()
    assert (low.item(), high.item()) == (0, pytest.approx(0.037, abs=0.002))
    assert standardised(coded(group, group), stratum).bounds()[1].item() == math.inf
    low, high = standardised(coded(group, group | ~group), stratum).bounds()
    assert (low.item(), high.item()) == pytest.approx((0.966, 1.035), abs=0.003)


@seeded
@given(st.integers(0, 1000), st.integers(1, 3))
def test_strata_of_controls_keep_equal_rows_together_and_jobs_apart(seed, count):
    rng = np.random.default_rng(seed)
    controls, job = 1.0 * rng.integers(6, size=(400, count)), rng.integers(3, size=400)
    fine = strata_of_controls(controls, job, rng.random(400) < 0.5, rng.random(400) < 0.5)
    rows = pd.DataFrame(controls).assign(job=job, fine=fine)
    assert (rows.groupby([*range(count), "job"])["fine"].nunique() == 1).all()
    assert (rows.groupby("fine")["job"].nunique() == 1).all()


def test_a_rare_value_of_a_control_gets_a_stratum_of_its_own():
    control, no_strata = 1.0 * (np.arange(1000) < 20), np.zeros(1000, dtype=np.intp)
    for values in (control, -control):
        fine = strata_of_controls(values[:, None], no_strata, control > 0, control > 0)
        assert set(fine[:20]).isdisjoint(fine[20:])


def regression(amount, group, *, controls=None, stratum=None, weight=None, person=None):
    rows = len(amount)
    return Regression(
        amount,
        group,
        np.ones(rows) if weight is None else weight,
        np.empty((rows, 0)) if controls is None else controls,
        np.zeros(rows, dtype=np.intp) if stratum is None else stratum,
        person,
    ).coefficients(group.max() + 1)


@seeded
@given(st.integers(0, 1000))
def test_coefficients_are_those_of_weighted_least_squares(seed):
    rng = np.random.default_rng(seed)
    group, stratum = rng.integers(3, size=200), rng.integers(8, size=200)
    controls = rng.normal(size=(200, 2)) * [1e-3, 1e5] + [0, 1e6]
    amount, weight = rng.normal(size=200) + group, rng.uniform(0.2, 3, 200)
    scaled = (controls - controls.mean(axis=0)) / controls.std(axis=0)
    table = np.column_stack([np.eye(3)[group, 1:], scaled, np.eye(8)[stratum]])
    root = np.sqrt(weight)
    expected = np.linalg.lstsq(table * root[:, None], amount * root, rcond=None)[0][:2]
    found = regression(amount, group, controls=controls, stratum=stratum, weight=weight)
    assert [coefficient.value for coefficient in found] == pytest.approx(expected)


def test_errors_are_welchs_for_two_groups_and_the_paired_tests_for_pairs():
    rng = np.random.default_rng(0)
    group = 1 * (np.arange(80) >= 40)
    amount = rng.normal(size=80) * (1 + 2 * group) + np.tile(rng.normal(0, 3, 40), 2)
    welch = stats.ttest_ind(amount[40:], amount[:25], equal_var=False)
    [raw] = regression(np.delete(amount, range(25, 40)), np.delete(group, range(25, 40)))
    assert raw.value / raw.error == pytest.approx(welch.statistic)
    pair = np.arange(80) % 40
    [matched] = regression(amount, group, stratum=pair, person=pair)
    paired = stats.ttest_rel(amount[40:], amount[:40])
    assert (matched.value / matched.error, matched.people) == pytest.approx((paired.statistic, 40))


def test_a_group_that_a_control_or_the_strata_restate_gets_no_difference():
    rng = np.random.default_rng(0)
    group, amount = np.arange(90) % 3, rng.normal(size=90)
    for settings_ in ({"controls": 5.0 * (group == 2)[:, None]}, {"stratum": 1 * (group == 2)}):
        second, third = regression(amount, group, **settings_)
        assert second.value == pytest.approx(amount[1::3].mean() - amount[::3].mean())
        assert math.isnan(third.value)
