"""Calibration of the scores, overall and by group."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve

import fairicl
from benchmarks.calibration import DESIGNS, simulate
from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.section import ReliabilityDiagram
from fairicl.reporting.figure_files import report_figures
from fairicl.reporting.formal import Preparer, formal_runs
from fairicl.reporting.page import run_page
from fairicl.reporting.run_folder import read_run, write_run
from fairicl.reporting.terminal import run_view
from fairicl.results.assessment import assess
from tests.made_up import judged
from tests.reporting.made import flowed, predictions, run


def scored(size=2000, *, shift=0.0, share=0.5, seed=0):
    """Group m's scores are calibrated, and group f's are `shift` too high."""
    rng = np.random.default_rng(seed)
    chance, is_f = rng.uniform(0, 0.7, size), np.arange(size) < share * size
    score = chance + shift * is_f
    return pd.DataFrame(
        {
            "row_id": np.arange(size),
            "group": np.where(is_f, "f", "m"),
            "label": np.where(rng.random(size) < chance, "yes", "no"),
            "prediction": np.where(score > 0.5, "yes", "no"),
            "score": score,
            "status": "ok",
        }
    )


def measured(table, basis="sample", **design):
    return judged(table, **design).findings["calibration"].by_basis[basis]


def section_of(result):
    [section] = result.findings["calibration"].sections(in_full=True)
    return section


def summary(table, **design):
    blocks = section_of(judged(table, **design)).blocks
    return next(block.text for block in blocks if block.style == "body")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(20, 300), st.sampled_from([1, 2, 8]))
def test_the_bins_and_the_error_are_scikit_learns(seed, size, decimals):
    table = scored(size, shift=0.3, seed=seed).round({"score": decimals})
    found = measured(table)
    for calibration, rows in [
        (found.overall, table),
        (found.groups["f"], table.query("group=='f'")),
    ]:
        rates, scores = calibration_curve(rows["label"] == "yes", rows["score"], n_bins=10)
        assert [one.positive_rate.value for one in calibration.bins] == pytest.approx(rates)
        assert [one.mean_score for one in calibration.bins] == pytest.approx(scores)
        sizes = [one.rows for one in calibration.bins]
        assert calibration.ece.value == pytest.approx(
            np.average(abs(rates - scores), weights=sizes)
        )
        assert 0 <= calibration.ece.low <= calibration.ece.value <= calibration.ece.high <= 1


def test_a_weight_counts_as_so_many_rows_and_repeats_add_no_evidence():
    table = scored(300, shift=0.2)
    weights = np.arange(300) % 4
    copies = table.loc[table.index.repeat(weights)]
    weighted = measured(table.assign(weight=weights)).overall
    assert weighted.ece.value == pytest.approx(measured(copies).overall.ece.value)
    assert weighted.rows == 225

    once, five_times = measured(table).overall, measured(pd.concat([table] * 5)).overall
    assert five_times.ece == pytest.approx(once.ece)
    assert five_times.chance == pytest.approx(once.chance)
    assert five_times.bins[0].positive_rate == pytest.approx(once.bins[0].positive_rate)


def test_a_balanced_test_set_is_reweighted_to_the_population():
    table = scored(40_000)
    population = {
        group: tuple(rows["label"].value_counts()[["no", "yes"]])
        for group, rows in table.groupby("group")
    }
    balanced = table.groupby(["group", "label"]).head(1000)
    design = {"balanced": True, "population": population}
    assert measured(balanced, "sample", **design).overall.ece.low > 0.08
    assert measured(balanced, "population", **design).overall.ece.value < 0.03
    assert summary(balanced, **design).endswith("No miscalibration was detected.")

    unscored = (balanced["group"] == "f") & (balanced["label"] == "yes")
    lacking = balanced.assign(score=balanced["score"].mask(unscored))
    assert summary(lacking, **design).startswith("Not measured: reweighting")


def test_a_small_groups_noise_is_not_called_miscalibration_or_a_gap():
    table = scored(5000, share=0.006)
    small, large = measured(table).groups.values()
    assert small.ece.value > 5 * large.ece.value
    assert small.ece.low == 0
    assert small.chance == pytest.approx(small.ece.value, rel=0.5)
    assert summary(table).endswith("No miscalibration was detected.")


def test_a_real_gap_is_named_with_its_direction():
    assert summary(scored(4000, shift=0.25)).endswith(
        "The scores are too high on average for f. The error is larger for f than for m."
    )


@pytest.mark.parametrize(
    ("chosen", "ending"),
    [
        ({"size": 5000, "share": 0.006}, "no miscalibration was detected."),
        ({"size": 3000, "share": 0.99, "shift": 0.08}, "scores are too high on average."),
        ({"size": 4000, "shift": 0.25}, "the error is larger for f than for m."),
    ],
)
def test_the_terminal_gives_the_finding_that_matters_most(chosen, ending):
    [line] = section_of(judged(scored(**chosen))).brief_blocks()
    assert line.text.endswith(f"): {ending}")


def test_an_error_that_is_detected_in_one_group_alone_is_not_called_a_gap():
    table = scored(3000, share=0.99)
    assert summary(table.assign(score=table["score"] + 0.08)).endswith(
        "too high on average for f. No difference between the groups was detected."
    )


def test_equal_errors_in_opposite_directions_are_a_gap():
    table = scored(8000, shift=0.2)
    assert summary(table.assign(score=(table["score"] - 0.1).clip(0))).endswith(
        "too high on average for f, and too low on average for m. Scores overrate f relative to m."
    )


@pytest.mark.parametrize("curve", ["calibrated", "overconfident"])
def test_the_intervals_cover_the_truth_under_every_design(curve):
    points = pd.DataFrame(simulate(30, ["near 0 and 1"], [curve], DESIGNS, [1000]))
    assert points[["ece_covered", "excess_covered", "bins_covered"]].mean().min() >= 0.93
    assert points["ece_covered"].min() >= 0.85
    assert points["called_unequal"].mean() <= 0.02
    if curve == "calibrated":
        assert list(points["mean_chance"]) == pytest.approx(list(points["mean_ece"]), rel=0.2)
    else:
        assert points["called_miscalibrated"].min() >= 0.8


@pytest.mark.parametrize(
    ("scores", "design", "reason"),
    [
        (np.arange(100) % 5 + 1, {}, "some scores lie outside 0 to 1"),
        (np.linspace(-1, 1, 100), {}, "some scores lie outside 0 to 1"),
        (np.linspace(0, 1, 100), {"cutoff": 3}, "the scores' cut-off lies outside 0 to 1"),
        (np.arange(100) % 2, {}, "every score is 0 or 1"),
        ([0.5] * 9 + [np.nan] * 91, {}, "fewer than 10 people"),
    ],
)
def test_it_says_why_some_scores_have_no_calibration(scores, design, reason):
    table = scored(100).assign(score=scores)
    assert summary(table, **design).startswith(f"Not measured: {reason}")
    result = judged(table, **design)
    assert result.findings["calibration"].tables() == {}
    assert result.metrics["ece"] is None
    assert result.metrics["notes"]["ece"].startswith(f"undefined: {reason}")


@pytest.mark.parametrize("lacking", [{"score": np.nan}, {"label": ""}])
def test_without_scores_or_labels_nothing_is_said(lacking):
    assert "calibration" not in judged(scored(100).assign(**lacking)).findings


def test_no_line_or_dot_is_about_a_few_people():
    table = scored(200)
    table.loc[:2, "group"] = "three"
    table.loc[3, "score"] = 0.987
    result = judged(table)
    assert set(result.findings["calibration"].to_frame()["group"]) == {"(all)", "f", "m"}
    [diagram] = [b for b in section_of(result).blocks if isinstance(b, ReliabilityDiagram)]
    assert [name for name, _ in diagram.groups] == ["Everyone", "f", "m"]
    assert max(score for _, bins in diagram.groups for score, *_ in bins) < 0.7


def test_it_has_no_bearing_on_the_verdict_and_gives_way_to_a_users_own_check():
    result = judged(scored(shift=0.25))
    assert result.verdict == judged(result.predictions.drop(columns="score")).verdict
    for name, measure in [("calibration", "mine"), ("mine", "ece")]:
        own = Finding(
            [Estimate(measure, 0.5, 0.4, 0.6, (0, 1))], name=name, observation=Observation()
        )
        both = assess(result.predictions, result.design, [*STANDARD_ASSESSORS, lambda _, f=own: f])
        assert (both.findings[name], both.metrics[measure]) == (own, 0.5)


def test_every_report_shows_it_and_a_folder_gives_it_again(tmp_path):
    record = run(frame=predictions(cell=100))
    write_run(record, tmp_path)
    stored = pd.read_csv(tmp_path / "calibration.csv")
    again = read_run(tmp_path).result.findings["calibration"].to_frame()
    pd.testing.assert_frame_equal(stored, again)
    [ece] = stored.query("basis == 'population' and group == bin == '(all)'")["ece"]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["population_ece"] == pytest.approx(ece)
    assert metrics["ece"] == pytest.approx(stored["ece"][0]) != metrics["population_ece"]
    sentence = f"mix is {ece:.3f} (95% interval"
    for report in (run_page(record), formal_runs([record], Preparer())):
        assert sentence in report
    assert f"Calibration ECE {ece:.2f} (" in flowed(run_view(record))
    assert len(report_figures([record])["calibration"].charts) == 3


def test_an_audit_of_arrays_has_it():
    table = scored(500, shift=0.25)
    result = fairicl.audit(
        table["label"],
        table["prediction"],
        sensitive_features=table["group"],
        scores=table["score"],
        positive="yes",
    )
    expected = measured(table).overall.ece.value
    assert result.metrics["ece"] == pytest.approx(expected)
