import math

import pytest

from fairicl.checks.parity.ratios import Ratio
from fairicl.reporting.run_facts import estimate_cell


@pytest.mark.parametrize(
    ("figures", "shown"),
    [
        ((0.95, 0.797, 1.252), ("0.95", "0.797 to 1.252")),
        ((0.95, 0.803, 1.247), ("0.95", "0.80 to 1.25")),
        ((0.79999, 0.7, 0.9), ("0.79999", "0.70 to 0.90")),
        ((math.inf, 3.0, math.inf), ("inf", "3.00 to inf")),
        ((math.nan,) * 3, ("-", "")),
    ],
)
def test_no_figure_is_rounded_into_the_band(figures, shown):
    assert estimate_cell(Ratio("di", *figures, groups=("a", "b")))[:2] == shown
