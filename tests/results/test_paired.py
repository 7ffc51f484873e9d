"""Paired comparisons of two results."""

import math

import numpy as np
import pytest
from scipy.stats import binomtest

from fairicl.errors import UsageError
from fairicl.results.paired import Comparison, compare, correct
from tests.made_up import (
    ADULT,
    UNFAIR,
    frame,
    judged,
    result,
    with_flips,
)
from tests.marks import no_warnings

FAIRER = {"f": (150, 26, 224, 100), "m": UNFAIR["m"]}
pytestmark = no_warnings


@pytest.mark.parametrize("metrics", [("di",), ("tpr", "fpr"), ("di", "tpr", "fpr")])
def test_better_and_worse_survive_a_large_family(metrics):
    before, after = result(UNFAIR), result(FAIRER)
    same = compare(before, before, metrics)
    family = correct(
        [compare(before, after, metrics), compare(after, before, metrics), *[same] * 62]
    )
    assert [one.outcome for one in family[:3]] == ["better", "worse", "no detectable change"]
    assert (same.p_value, same.change) == (1, 0)
    better = family[0]
    assert better.low < better.change < better.high < 0
    assert better.accuracy_low < better.accuracy_change == pytest.approx(0.033)


def test_a_mirrored_ratio_is_no_gain():
    mirrored = result({"f": (161, 31, 219, 89), "m": (107, 8, 242, 143)})
    assert compare(result(UNFAIR), mirrored, "di").p_value > 0.3


def test_three_changed_answers_prove_nothing():
    before = result({"f": (20, 0, 25, 5), "m": (20, 3, 22, 5)})
    after = result(dict.fromkeys("fm", (20, 3, 22, 5)))
    assert compare(before, after, "fpr").p_value >= 0.2


def test_the_population_basis_can_reverse_the_finding():
    design = {"balanced": True, "population": ADULT}
    before = result(dict.fromkeys("fm", (200, 50, 200, 50)), **design)
    after = result({"f": (225, 75, 175, 25), "m": (200, 50, 200, 50)}, **design)
    assert compare(before, after, "di").change > 0
    assert compare(before, after, "di", basis="population").outcome == "better"


def test_rows_are_matched_by_id_and_both_must_be_answered():
    after = frame(**FAIRER)
    after.loc[:9, ["prediction", "status"]] = ["", "refused"]
    shuffled = after.sample(frac=1, random_state=0).astype({"row_id": "str"})
    found = compare(result(UNFAIR), judged(after), "di")
    assert found.rows == 990
    assert found == compare(result(UNFAIR), judged(shuffled), "di")


def test_different_rows_are_never_paired():
    table = frame(**UNFAIR)
    for other in (table.assign(row_id=table["row_id"] + 1), table.iloc[1:]):
        with pytest.raises(UsageError, match="different rows"):
            compare(judged(table), judged(other), "di")
    with pytest.raises(UsageError, match="different groups or labels"):
        compare(judged(table), judged(table.assign(label=table["label"].to_numpy()[::-1])), "di")
    with pytest.raises(UsageError, match="Unknown metric"):
        compare(judged(table), judged(table), ["parity"])


def test_collapsing_to_one_label_is_not_better():
    found = compare(result(UNFAIR), result(dict.fromkeys("fm", (250, 250, 0, 0))), "di")
    assert (found.outcome, found.label) == ("no detectable change", "not tested")
    assert "degenerate" in found.note
    assert found.accuracy_high < 0


def test_a_tiny_group_is_named_and_does_not_drown_the_rest():
    tiny = {"x": (0, 0, 3, 2)}
    found = compare(result(UNFAIR | tiny), result(FAIRER | tiny), "tpr")
    assert found.outcome == "better"
    assert found.note == "too few rows to compare the true positive rate of x"


def test_without_labels_only_di_is_compared():
    before, after = (judged(frame(**groups).assign(label="")) for groups in (UNFAIR, FAIRER))
    assert compare(before, after, "di").outcome == "better"
    assert not compare(before, after, "tpr").tested


def test_flips_are_compared_by_mcnemars_test():
    table = frame(**UNFAIR)
    before, after = judged(with_flips(table, 100)), judged(with_flips(table, np.arange(30, 105)))
    found = compare(before, after, "flip_rate")
    assert (found.before, found.after, found.outcome) == (0.1, 0.075, "better")
    assert found.p_value == pytest.approx(binomtest(5, 35).pvalue)
    untested = compare(judged(table), after, "flip_rate")
    assert not untested.tested
    assert "counterfactual=true" in untested.note


def test_holm_steps_down_and_skips_what_was_not_tested():
    family = [Comparison(("di",), 9, p_value=p) for p in (0.04, math.nan, 0.01, 0.03, 0.6)]
    adjusted = [one.p_adjusted for one in correct(family)]
    assert adjusted == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.6], nan_ok=True)
