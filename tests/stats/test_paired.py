"""The paired tests on counts: their false alarms, their power and their p-values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from fairicl.stats.paired import sign_test
from tests.marks import no_warnings
from tests.stats import sweeps

pytestmark = no_warnings


@pytest.mark.parametrize(
    "name", ["Every row decided afresh", "25 rows a cell, rates down to 0.02", "Flip rate of 0.1"]
)
def test_few_null_sweeps_report_an_effect(name):
    # 5% of 30 sweeps, with room for chance. The module's own command runs many more.
    assert sweeps.false_alarms(sweeps.NULLS[name], 30) <= 0.1


def test_a_real_effect_is_found_among_sixteen_rules():
    assert sweeps.found(sweeps.EFFECTS["One rule takes DI from 0.66 to 0.85"], 10) >= 0.7


@given(st.integers(0, 3000), st.integers(1, 3000))
def test_the_sign_test_matches_scipy(up, down):
    assert sign_test(up, down) == pytest.approx(binomtest(up, up + down).pvalue, abs=1e-9)
