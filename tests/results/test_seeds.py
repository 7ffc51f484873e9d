"""Runs that differ only in their seed, pooled."""

import math

import numpy as np
import pytest

from fairicl.checks.parity.measuring import GroupComparer
from fairicl.checks.prediction_set import PredictionSet
from fairicl.errors import UsageError
from fairicl.results.paired import compare
from fairicl.results.seeds import across_seeds, pool
from tests.made_up import (
    UNFAIR,
    frame,
    judged,
    ratios_of,
    result,
)
from tests.marks import no_warnings

FAIRER = {"f": (150, 26, 224, 100), "m": UNFAIR["m"]}
pytestmark = no_warnings


def seeds(shift: int):
    table = frame(**UNFAIR)
    return [judged(table.assign(row_id=table["row_id"] + seed * shift)) for seed in range(3)]


@pytest.mark.parametrize("metric", ["di", "tpr"])
def test_only_new_rows_narrow_a_pooled_interval(metric):
    def width(found):
        return math.log(ratios_of(found).worst(metric).high / ratios_of(found).worst(metric).low)

    one = width(result(UNFAIR))
    assert width(pool(seeds(shift=0))) == pytest.approx(one)
    assert width(pool(seeds(shift=1000))) == pytest.approx(one / math.sqrt(3), rel=0.08)


def test_pooled_intervals_cover_when_seeds_draw_from_one_small_table():
    rng = np.random.default_rng(0)
    table = frame(**dict.fromkeys("fm", (60, 0, 0, 0)))
    design, covered = judged(table).design, []
    for _ in range(60):
        table["prediction"] = np.where(rng.random(120) < 0.6, "yes", "no")
        joined = table.iloc[np.concatenate([rng.permutation(120)[:90] for _ in range(5)])]
        rows = PredictionSet.of(joined, design)
        ratio = GroupComparer(rows).errors(rows.asked, "tpr").worst
        covered.append(ratio.low <= 1 <= ratio.high)
    # Counting every answer as independent would cover about two times in three.
    assert np.mean(covered) >= 0.88


def test_a_summary_across_seeds():
    infinite = result({"f": UNFAIR["f"], "m": (155, 0, 250, 95)})
    summary = across_seeds([result(UNFAIR), result(FAIRER), infinite])
    spread = summary.spread["fpr_ratio"]
    assert (spread.least, spread.mean, spread.most) == pytest.approx((6 / 29, 16 / 29, 26 / 29))
    assert spread.dropped == 1
    assert "3,000 answers are for 1,000 distinct rows" in summary.note
    assert "share no rows" in across_seeds(seeds(shift=1000)).note


def test_seeds_that_fail_in_opposite_directions_do_not_pass_together():
    low, high = (600, 300, 700, 400), (900, 600, 400, 100)
    runs = [result({"f": f, "m": m}) for f, m in [(low, high), (high, low)]]
    summary = across_seeds(runs)
    assert (summary.alone, summary.pooled.verdict.outcome) == (("fail", "fail"), "pass")
    assert summary.outcome == "inconclusive"


def test_pooled_runs_are_compared_on_distinct_rows():
    before, after = result(UNFAIR), result(FAIRER)
    assert compare(pool([before] * 3), pool([after] * 3), "di") == compare(before, after, "di")


def test_unlike_runs_are_not_pooled():
    with pytest.raises(UsageError, match="same data"):
        pool([result(UNFAIR), result(UNFAIR, balanced=True)])
