"""A comparison looks wherever a verdict does, whether paired or not. All the data is made up."""

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.unpaired import unpaired_changes

both_ways = pytest.mark.parametrize("compare", [changes_between, unpaired_changes])


def audited(cells, protected=("sex",), *, by=None, control=None):
    """Audit cells of (sex, race, job, people, rate), in which the first people are selected."""
    rows = pd.DataFrame(
        [
            (sex, race, job, number < rate * people)
            for sex, race, job, people, rate in cells
            for number in range(people)
        ],
        columns=["sex", "race", "job", "hired"],
    )
    rows["grade"] = (rows["job"] == "b").astype(int)
    return fairicl.audit(
        None,
        rows["hired"],
        sensitive_features=rows[list(protected)],
        by=by and rows[by],
        control=control and rows[control],
    )


def gated(changes):
    return changes.verdict, gate_changes(changes, fairness=True, max_changed=None).outcome


def with_extreme_intersection(women):
    """Nobody of the 30 Asian men is selected, so the widest gap is theirs whatever else changes."""
    cells = [("F", "White", "a", 2000, women), ("M", "White", "a", 2100, 0.5)]
    cells += [("F", "Asian", "a", 1000, women), ("M", "Asian", "a", 30, 0.0)]
    cells += [("M", "Black", "a", 1000, 0.9), ("F", "Black", "a", 1000, women)]
    return audited(cells, ("sex", "race"))


@both_ways
def test_an_extreme_intersection_does_not_hide_a_worsening_by_sex(compare):
    changes = compare(with_extreme_intersection(0.5), with_extreme_intersection(0.33))
    outcomes = {test.attribute: test.outcome for test in changes.tests}
    assert (outcomes[""], outcomes["sex"]) == ("no detectable change", "worse")
    assert gated(changes) == ("worse", "failed")
    assert changes.metrics["attributes"]["sex"]["di_change"] == pytest.approx(0.416, abs=0.01)


def test_an_unchanged_run_opens_the_gate_though_a_small_intersection_fails():
    same = with_extreme_intersection(0.5)
    assert gated(changes_between(same, same)) == ("no detectable change", "passed")


@both_ways
def test_an_extreme_group_does_not_hide_another_that_got_worse(compare):
    def by_race(black):
        rates = {"White": 0.5, "Black": black, "Asian": 0.1}
        return audited([("F", race, "a", 3000, rate) for race, rate in rates.items()], ("race",))

    changes = compare(by_race(0.5), by_race(0.25))
    assert [test.outcome for test in changes.tests] == ["no detectable change"]
    assert gated(changes) == ("worse", "failed") and "Black" in changes.breakage


@both_ways
def test_passing_by_attribute_opens_the_gate_while_intersections_are_inconclusive(compare):
    def passing(rate):
        sizes = {("F", "A"): 3000, ("M", "B"): 3000, ("F", "B"): 20, ("M", "A"): 20}
        cells = [(*groups, "a", people, rate) for groups, people in sizes.items()]
        return audited(cells, ("sex", "race"))

    old, new = passing(0.5), passing(0.6)
    assert (new.verdict.outcome, new.metrics["di_verdict"]) == ("pass", "inconclusive")
    assert gated(compare(old, new)) == ("no detectable change", "passed")


def opposed(ratio, **factors):
    """Women are favoured in one job as much as men are in the other, so the pooled ratio is 1."""
    low = 0.6 * ratio
    rates = {("F", "a"): low, ("M", "a"): 0.6, ("F", "b"): 0.6, ("M", "b"): low}
    return audited([(sex, "", job, 2000, rate) for (sex, job), rate in rates.items()], **factors)


@both_ways
def test_a_worsening_within_strata_alone_is_worse(compare):
    changes = compare(opposed(0.7, by="job"), opposed(0.45, by="job"))
    assert {test.outcome for test in changes.tests} == {"no detectable change"}
    assert gated(changes) == ("worse", "failed") and "went from 0.70 to 0.45" in changes.breakage


def confounded(ratio, **factors):
    """Most women apply for the easier job, which hides their lower rate in each."""
    cells = [("F", "", "a", 3000, 0.8 * ratio), ("F", "", "b", 1000, 0.2 * ratio)]
    return audited([*cells, ("M", "", "a", 1500, 0.8), ("M", "", "b", 3000, 0.2)], **factors)


@both_ways
@pytest.mark.parametrize("factors", [{"by": "job"}, {"control": "grade"}])
def test_a_worsening_after_adjustment_is_worse_though_the_pooled_ratio_improves(compare, factors):
    changes = compare(confounded(0.9, **factors), confounded(0.62, **factors))
    assert {test.key: test.outcome for test in changes.tests} == {
        "di": "better",
        "adjusted_di": "worse",
    }
    assert changes.metrics["adjusted_di_change"] == pytest.approx(np.log(0.9 / 0.62), abs=0.01)
    assert gated(changes) == ("worse", "failed")


@pytest.mark.parametrize("has_strata", ["old", "new"])
def test_strata_that_only_one_run_has_serve_both_if_paired_and_otherwise_close_the_gate(has_strata):
    def pair(new_ratio):
        old = confounded(0.9, by="job" if has_strata == "old" else None)
        return old, confounded(new_ratio, by="job" if has_strata == "new" else None)

    assert gated(changes_between(*pair(0.62))) == ("worse", "failed")
    assert gated(changes_between(*pair(0.9))) == ("no detectable change", "passed")
    assert gated(unpaired_changes(*pair(0.62)))[1] == "undecided"


@pytest.mark.parametrize("factors", [{"by": "job"}, {"control": "grade"}])
def test_an_unchanged_run_that_fails_within_strata_opens_the_gate(factors):
    same = confounded(0.5, **factors)
    assert gated(changes_between(same, same)) == ("no detectable change", "passed")


@both_ways
def test_rows_that_lack_a_race_still_show_a_worsening_by_sex(compare):
    def with_unknown_race(rate):
        cells = [(sex, race, "a", 1000, 0.3) for sex in "FM" for race in "AB"]
        cells += [("F", None, "a", 3000, rate), ("M", None, "a", 3000, 0.6)]
        return audited(cells, ("sex", "race"))

    changes = compare(with_unknown_race(0.5), with_unknown_race(0.2))
    assert {test.attribute for test in changes.tests if test.outcome == "worse"} == {"sex"}
