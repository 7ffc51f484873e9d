"""What must not pass, or must not pass in silence, on too few rows or answers."""

from dataclasses import replace

import pytest

from fairicl.checks.section import Plot
from fairicl.checks.twins.flips import KeptProxy
from fairicl.reporting.next_step import next_step
from fairicl.reporting.page import run_page
from fairicl.results.record import RunInfo, RunRecord
from tests.made_up import (
    FAIR,
    frame,
    judged,
    missed_checks,
    result,
    with_flips,
)

FOUR, TWELVE, LARGE = (1, 1, 1, 1), (3, 3, 3, 3), (500, 500, 500, 500)


def record(found):
    return RunRecord(RunInfo(name="audit"), found)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ({"f": FOUR, "m": FOUR}, ["judged"]),
        ({"f": FOUR, "m": LARGE}, ["judged"]),
        ({"f": LARGE, "x": LARGE, "m": FOUR}, ["judged"]),
        ({"f": LARGE, "x": FOUR, "m": LARGE}, []),
        ({"f": TWELVE, "m": TWELVE}, []),
    ],
)
def test_no_gate_passes_on_a_comparison_with_a_tiny_group(groups, expected):
    assert missed_checks(result(groups), metrics=["di"]) == expected


@pytest.mark.parametrize(("changed", "expected"), [(9, ["max_flip_rate"]), (10, [])])
def test_a_flip_gate_needs_ten_rows_that_could_flip(changed, expected):
    table = with_flips(frame(**FAIR), 0).assign(twin_identical="false")
    table.loc[changed:, ["flipped", "twin_identical"]] = "", "true"
    assert missed_checks(judged(table), max_flip_rate=0.05) == expected


@pytest.mark.parametrize(("lacking", "verdict"), [(900, "inconclusive"), (100, "pass")])
def test_one_groups_missing_answers_stop_a_pass_that_they_could_undo(lacking, verdict):
    found = result({"f": (600, 0, 19_400, 0), "m": (600, 0, 19_400, 0, lacking, 0)})
    assert found.metrics["di_verdict"] == verdict
    assert missed_checks(found, metrics="di", strict=True) == ([] if verdict == "pass" else ["di"])
    assert ("have no usable answer" in next_step(record(found))) == (verdict != "pass")


@pytest.mark.parametrize(("lacking", "warned"), [(900, True), (100, False)])
def test_a_pass_says_when_evenly_missing_answers_could_undo_it(lacking, warned):
    found = result(dict.fromkeys("fm", (600, 0, 19_400, 0, lacking, 0)))
    assert found.metrics["di_verdict"] == "pass"
    assert any("m (900, against 600)" in text for text in found.warnings) == warned
    assert bool(found.warnings) == warned


def test_a_pass_beside_a_failing_impact_ratio_points_to_it():
    groups = {"f": (4400, 0, 1100, 0), "m": (5000, 0, 500, 0)}
    found = result(groups, adverse=True, criterion="demographic_parity")
    assert found.verdict.outcome == "pass"
    assert next_step(record(found)) == "Read the report for the measures that fail."
    blocks = [block for section in found.sections(in_full=True) for block in section.blocks]
    plots = [block for block in blocks if isinstance(block, Plot)]
    plotted = [row.value for plot in plots for panel in plot.panels for row in panel.rows]
    assert min(plotted) == pytest.approx(500 / 1100)


def test_more_rows_of_the_same_people_are_not_advised():
    table = frame(f=(50,) * 4, m=(50,) * 4)
    found = judged(table.assign(person=table["row_id"] // 10))
    assert "about new people" in next_step(record(found))
    assert "people" not in next_step(record(replace(found, predictions=table)))


def test_the_page_does_not_show_off_a_flip_rate_that_proves_nothing():
    kept = KeptProxy(column="title", share=1.0)
    page = run_page(record(judged(with_flips(frame(**FAIR), 0), proxies=(kept,))))
    assert "<small>proves nothing" in page
