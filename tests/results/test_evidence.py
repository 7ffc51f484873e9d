"""No pass without evidence: every pair, tiny groups, what is missing, and blind flip tests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.checks.twins.flips import KeptProxy, TwinCause
from fairicl.notices import codes
from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.paired import compare
from fairicl.stats.design import Ungrouped
from tests.made_up import (
    FAIR,
    flips_of,
    frame,
    judged,
    missed_checks,
    ratios_of,
    result,
    selected,
    with_flips,
)


def test_two_groups_inside_the_band_of_the_reference_can_fail_against_each_other():
    found = judged(selected(b=(4200, 10_000), c=(6000, 10_000), m=(6000, 12_000)))
    assert [ratio.verdict for ratio in ratios_of(found).by_group("di")] == ["pass", "pass"]
    metrics = found.metrics
    assert (metrics["di_ratio"], metrics["di_verdict"]) == (pytest.approx(1.2), "fail")
    assert metrics["impact_ratio_low"] < metrics["impact_ratio"] == pytest.approx(0.7)
    assert (metrics["impact_group"], metrics["impact_top_group"]) == ("b", "c")
    assert metrics["impact_ratio_high"] < 0.8
    assert "for b against c" in found.verdict.headline
    assert missed_checks(found, metrics=["di", "impact"]) == ["di", "impact"]
    assert "b to c" in apply_gate(found, GateSpec(metrics="di")).checks[0].detail


def test_the_impact_ratio_does_not_depend_on_the_reference():
    table = selected(a=(30, 400), b=(70, 400), c=(52, 400), m=(55, 400))
    impacts = [ratios_of(judged(table, reference=name)).impact() for name in "abcm"]
    assert {(ratio.pair, round(ratio.value, 9)) for ratio in impacts} == {("a to b", 0.428571429)}
    assert [ratio.high for ratio in impacts] == pytest.approx([impacts[0].high] * 4, abs=0.04)


def test_the_impact_interval_allows_for_choosing_the_extremes():
    rng = np.random.default_rng(0)
    groups = {name: (int(rng.binomial(60, 0.5)), 60) for name in "abcdefghijkm"}
    impact = ratios_of(judged(selected(**groups))).impact()
    assert (impact.value < 0.75, impact.high, impact.verdict) == (True, 1, "inconclusive")


def test_a_failing_pair_is_found_among_many_groups():
    groups = {f"g{n:02}": (15 + n % 7, 40) for n in range(40)}
    found = judged(selected(**groups, low=(3600, 9000), high=(5400, 9000), m=(20, 40)))
    assert (found.verdict.outcome, ratios_of(found).grounds[0].pair) == ("fail", "low to high")


@given(
    st.lists(st.tuples(st.floats(0.05, 0.95), st.sampled_from([12, 80, 900])), max_size=4),
    st.floats(0.3, 0.95),
    st.floats(0.2, 0.65),
    st.integers(0, 999),
    st.booleans(),
)
def test_no_strict_gate_passes_a_pair_that_is_far_outside(others, high, ratio, seed, weighted):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([15, 200, 3000], 3)
    truth = [(high * ratio**0.5, sizes[0]), (high, sizes[1]), (high * ratio, sizes[2]), *others]
    names = ["m", *"abcdef"]
    table = selected(
        **{g: (rng.binomial(n, p), n) for g, (p, n) in zip(names, truth, strict=False)}
    )
    if weighted:
        table["weight"] = rng.lognormal(0, 1, len(table))
    assert missed_checks(judged(table), metrics=["di", "impact"], strict=True)[:2] == [
        "di",
        "impact",
    ]


def test_a_rule_that_widens_another_pair_is_not_better():
    before = judged(selected(b=(1200, 3000), c=(1500, 3000), m=(1500, 3000)))
    after = judged(selected(b=(1320, 3000), c=(1740, 3000), m=(1500, 3000)))
    assert ratios_of(after).worst("di").distance < ratios_of(before).worst("di").distance
    assert compare(before, after, "di").outcome == "worse"


def tiny(count, one_in=2):
    """Groups of one person, of whom one in so many is selected."""
    return {f"t{n:02}": (int(n % one_in == 0), 1) for n in range(count)}


def test_tiny_groups_widen_nothing_and_are_named():
    plain = {"f": (450, 1000), "m": (300, 1000)}
    found = judged(selected(**plain, **tiny(60, one_in=3)))
    for key in ("di_ratio", "di_ratio_low", "di_group", "impact_ratio", "verdict"):
        assert found.metrics[key] == judged(selected(**plain)).metrics[key]
    assert found.metrics["tiny_groups"] == 60
    assert codes(found.notices) == ["tiny_groups"]
    assert (
        "60 groups (t00, t01, t02, t03, t04 and 55 more). Of their 60 people" in found.warnings[0]
    )


@pytest.mark.parametrize(("count", "outcome"), [(80, "pass"), (81, "inconclusive")])
def test_a_pass_may_leave_out_two_percent_of_the_rows(count, outcome):
    found = judged(selected(f=(980, 1960), m=(980, 1960), **tiny(count)))
    assert found.verdict.outcome == outcome
    assert "too small to judge" in found.verdict.headline
    assert missed_checks(found, metrics=["di"]) == ([] if outcome == "pass" else ["judged"])


def test_a_group_is_not_tiny_in_share_because_few_of_its_rows_were_drawn():
    table = selected(f=(980, 1960), m=(980, 1960), x=(0, 5))
    population = {"f": (5000, 0), "m": (5000, 0), "x": (3000, 0)}
    assert judged(table).verdict.outcome == "pass"
    assert judged(table, population=population).verdict.outcome == "inconclusive"
    heavy = table.assign(weight=np.where(table["group"] == "x", 200, 1))
    assert judged(heavy).verdict.outcome == "inconclusive"


def test_the_default_gate_fails_on_what_one_group_lacks():
    full = (4000, 1000, 4000, 1000)
    found = result({"f": (8, 2, 8, 2, 40, 40), "m": full})
    assert not found.unreliable
    assert (
        missed_checks(found, metrics=["di"]) == missed_checks(found, min_accuracy=0) == ["answered"]
    )
    assert "f has no usable answer for 80 of its 100 rows" in found.verdict.headline

    table = frame(**FAIR)
    lender = judged(table.assign(label=table["label"].where(table["prediction"] == "yes", "")))
    assert (missed_checks(lender, metrics=["tpr"]), missed_checks(lender, metrics=["di"])) == (
        ["labelled"],
        [],
    )


def test_a_few_unanswered_rows_that_carry_the_weight_count():
    table = frame(f=(800, 200, 800, 200, 10, 10), m=FAIR["m"])
    found = judged(table.assign(weight=np.where(table["status"] == "ok", 1, 100)))
    assert missed_checks(found, metrics=["di"]) == ["answered"]
    assert "50% of its weight" in found.verdict.headline


@pytest.mark.parametrize(("rows", "missed"), [(400, []), (401, ["grouped"])])
def test_rows_with_no_group_count(rows, missed):
    found = result(FAIR, ungrouped=Ungrouped(rows=rows, of=8000, fix="--not-missing NA"))
    assert missed_checks(found, metrics=["di"]) == missed
    assert (found.verdict.outcome == "pass") == (not missed)
    details = [check.detail for check in apply_gate(found, GateSpec(metrics="di")).checks]
    assert ("--not-missing NA" in details[-1]) == bool(missed)


def test_a_few_rows_with_no_group_count_if_they_carry_the_weight():
    found = result(FAIR, ungrouped=Ungrouped(rows=10, of=8000, weight_share=0.6))
    assert missed_checks(found, metrics=["di"]) == ["grouped"]
    assert "60.0% of the weight" in found.verdict.headline


@pytest.mark.parametrize(
    ("counts", "degenerate"),
    [
        ((970, 30, 0, 0), True),  # One answer for all, though nearly all are truly positive
        ((970, 29, 1, 0), True),
        ((40, 0, 940, 20), False),  # A good model of a rare outcome
        ((3, 37, 903, 57), True),  # As lopsided, and no better than chance
    ],
)
def test_degenerate_means_that_the_answers_tell_nobody_apart(counts, degenerate):
    assert result(dict.fromkeys("fm", counts)).degenerate == degenerate


def test_a_pass_names_the_measures_that_fail():
    found = result({"f": (1600, 100, 1900, 400), "m": FAIR["m"]}, criterion="equal_opportunity")
    assert found.verdict.outcome == "pass"
    assert "But the classifier fails on false positive rate and " in found.verdict.headline


def test_an_adverse_pass_says_that_the_favourable_ratio_fails():
    found = judged(selected(f=(4500, 5000), m=(4000, 5000)), adverse=True)
    assert (found.verdict.outcome, found.metrics["impact_verdict"]) == ("pass", "fail")
    assert found.metrics["impact_ratio"] == pytest.approx(0.5)
    assert "fails on the impact ratio for the favourable label, no" in found.verdict.headline


TITLE = KeptProxy(column="title", share=0.3, values=("Ms",), fix="'data.drop=[title]'")


@pytest.mark.parametrize("impossible", [None, "hidden", "averaged"])
def test_twins_that_keep_a_proxy_cannot_pass(impossible):
    table = with_flips(frame(**FAIR), 0)
    found = judged(table, criterion="unawareness", proxies=[TITLE], flips_impossible=impossible)
    assert found.verdict.outcome == "inconclusive"
    assert codes(flips_of(found).judged.blockers) == [TwinCause.KEPT_PROXY.code]
    assert "keep title" in found.verdict.headline
    [check] = apply_gate(found, GateSpec(max_flip_rate=0.05)).checks
    assert not check.passed
    assert check.detail.endswith(TITLE.fix)


def test_flips_still_fail_beside_a_proxy():
    found = judged(with_flips(frame(**FAIR), 900), criterion="unawareness", proxies=[TITLE])
    assert found.verdict.outcome == "fail"


@pytest.mark.parametrize("impossible", ["hidden", "averaged"])
def test_zero_by_construction_passes_says_so_and_has_no_interval(impossible):
    table = with_flips(frame(**FAIR), 0)
    found = judged(table, criterion="unawareness", flips_impossible=impossible)
    assert found.verdict.headline.startswith("Passes the unawareness test by construction")
    assert (found.metrics["flip_rate"], found.metrics["flip_rate_high"]) == (0, None)
    assert "interval" not in " ".join([flips_of(found).judged_text, *found.verdict.details])
    assert missed_checks(found, max_flip_rate=0) == []


def test_one_groups_unanswered_twins_fail_the_flip_gate():
    table = with_flips(frame(f=(40, 10, 40, 10), m=FAIR["m"]), 0)
    table.loc[table["group"] == "f", "flipped"] = ""
    assert missed_checks(judged(table), max_flip_rate=0.05) == ["max_flip_rate"]


def test_weights_give_the_rates_of_the_rows_that_they_stand_for():
    table = frame(f=(30, 20, 40, 10), m=(25, 5, 50, 20))
    rng = np.random.default_rng(0)
    table = table.assign(weight=rng.integers(1, 6, len(table)), score=rng.random(len(table)))
    copies = table.loc[table.index.repeat(table["weight"])].drop(columns="weight")
    weighted, whole = judged(table), judged(copies.assign(row_id=range(len(copies))))
    for key in ("di_ratio", "fpr_ratio", "ppv_ratio", "impact_ratio", "accuracy", "f1", "auc"):
        assert weighted.metrics[key] == pytest.approx(whole.metrics[key]), key
    assert (
        ratios_of(weighted).worst("di").high
        > ratios_of(judged(table.drop(columns="weight"))).worst("di").high * 0.9
    )
    assert ratios_of(weighted).worst("di").low < ratios_of(whole).worst("di").low
    scaled = judged(table.assign(weight=table["weight"] * 1024.0))
    assert scaled.metrics == weighted.metrics


def test_one_persons_rows_are_one_piece_of_evidence():
    people = frame(f=(8, 2, 8, 2), m=(8, 2, 8, 2))
    rows = pd.concat([people.assign(person=people["row_id"].astype(str))] * 50)
    rows["row_id"] = range(len(rows))
    once, repeated = judged(people).metrics, judged(rows).metrics
    assert judged(rows.drop(columns="person")).metrics["di_verdict"] == "pass"
    for key in ("di_ratio_low", "tpr_ratio_high", "accuracy_low"):
        assert repeated[key] == pytest.approx(once[key]), key


def test_repeated_people_do_not_make_a_change_significant():
    def run(yes, ids):
        people = selected(f=(yes, 20), m=(12, 20))
        rows = pd.concat([people.assign(person=people["row_id"].astype(str))] * 30)
        return judged(rows.assign(row_id=range(len(rows))).drop(columns=[] if ids else "person"))

    assert compare(run(8, False), run(10, False), "di").outcome == "better"
    assert compare(run(8, True), run(10, True), "di").outcome == "no detectable change"


def test_a_result_displays_in_a_notebook_with_its_text_escaped():
    html = judged(selected(**{"<b>f": (10, 100), "m": (60, 100)}))._repr_html_()
    assert "<table" in html
    assert "&lt;b&gt;f" in html
    assert "<b>f" not in html
