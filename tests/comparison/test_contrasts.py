"""A sweep compares the jobs that differ in one setting, and sets rules beside rewordings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fairicl.cli.main import main
from fairicl.comparison.study import study_of
from fairicl.reporting.formal.copies import formal_copy
from fairicl.reporting.run_folder import write_run
from fairicl.reporting.summary_csv import summary_frame
from fairicl.reporting.sweep_contrasts import contrasts_frame
from fairicl.reporting.sweep_page import sweep_page
from fairicl.reporting.sweep_terminal import sweep_view
from fairicl.sweep.result import SweepResult
from tests.made_up import swap_effects, swap_scores, with_swap
from tests.reporting.made import FAIR, UNFAIR, flowed, predictions, run

HALFWAY = {"Female": (0.65, 0.12), "Male": (0.85, 0.25)}
ALWAYS_YES = {"Female": (1, 1), "Male": (1, 1)}
REVERSED = {"prompt.label_order": "reversed"}


def pairs(records):
    return [(one.key, one.first, one.other, one.outcome) for one in study_of(records).contrasts]


def test_each_job_is_compared_along_each_swept_key_and_never_across_two():
    records = [
        run(rates, retriever=retriever, shots=shots)
        for retriever, rates in (("features", UNFAIR), ("random", FAIR))
        for shots in (4, 8)
    ]
    assert pairs(records) == [
        ("retriever", 0, 2, "better"),
        ("retriever", 1, 3, "better"),
        ("shots", 0, 1, "no detectable change"),
        ("shots", 2, 3, "no detectable change"),
    ]
    assert "retriever=random against features" in flowed(sweep_view(records))


def test_the_tests_of_one_key_are_corrected_for_their_number():
    records = [run(UNFAIR, demos="a"), run(HALFWAY, demos="b"), run(FAIR, demos="c")]
    tests = contrasts_frame(study_of(records))
    assert list(tests["value"]) == ["b", "c"]
    assert tests["p_adjusted"].min() == pytest.approx(2 * tests["p_value"].min())


def test_a_job_that_repeats_another_is_compared_once():
    records = [
        run(rates, shots=shots, rule=rule, fairness=fairness)
        for shots, rates in ((0, UNFAIR), (4, FAIR))
        for rule in ("abstract", "detailed")
        for fairness in ("none", "generic")
    ]
    assert sorted(pair[:3] for pair in pairs(records)) == [
        ("rule", 1, 3),
        ("rule", 5, 7),
        ("shots", 0, 4),
        ("shots", 1, 5),
        ("shots", 3, 7),
    ]


def test_rules_are_compared_with_each_other_only_where_no_job_lacks_one():
    rules = [run(fairness="generic"), run(FAIR, fairness="demographic_parity")]
    assert pairs(rules) == [("fairness", 0, 1, "better")]
    assert pairs([*rules, run(fairness="none")]) == []


def test_seeds_are_not_compared_and_other_people_are_said_not_to_be():
    assert pairs([run(seed=0), run(seed=1)]) == []
    records = [run(data="adult"), run(frame=predictions(FAIR, seed=5), data="other")]
    assert pairs(records) == [("data", 0, 1, "not tested")]
    assert "differ in data were not compared" in flowed(sweep_view(records))


def test_what_else_differs_is_named():
    swept = {"swept": ("protocol",)}
    records = [run(protocol="quick", shots=8, info=swept), run(protocol="paper", info=swept)]
    assert "differ in protocol also differ in shots" in flowed(sweep_view(records))


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ({"retriever": "random", "shots": 4}, {"retriever": "features", "shots": 32}),
        ({"model": "gpt4", "fairness": "none"}, {"model": "claude", "fairness": "generic"}),
        ({"prompt.row": "json"}, {"prompt.row": "sentences", **REVERSED}),
    ],
)
def test_runs_that_differ_in_two_choices_are_not_compared(first, other):
    assert pairs([run(UNFAIR, **first), run(FAIR, **other)]) == []


def test_runs_made_apart_are_compared_only_if_one_config_group_differs():
    apart = {"info": {"swept": ()}}
    assert pairs([run(**apart), run(FAIR, model="claude", shots=4, **apart)]) == []
    assert pairs([run(**apart), run(FAIR, model="claude", **apart)]) == [("model", 0, 1, "better")]


def test_a_baseline_in_the_sweep_does_not_stop_rules_being_compared():
    records = [run(fairness="generic"), run(FAIR), run(model="knn", fairness="generic")]
    assert ("fairness", 0, 1, "better") in pairs(records)


def test_runs_with_the_same_settings_are_compared_if_their_answers_differ():
    assert pairs([run(FAIR), run(UNFAIR)]) == [("repeat", 0, 1, "worse")]
    assert pairs([run(criterion="generic"), run(criterion="equalized_odds")]) == []


def test_runs_with_the_same_settings_are_compared_if_only_their_swaps_differ():
    def swapped(penalised):
        record = run(FAIR)
        effects = swap_effects(swap_scores(200, penalised=penalised))
        return replace(record, result=with_swap(record.result, effects))

    assert pairs([swapped(0), swapped(80)]) == [("repeat", 0, 1, "worse")]
    assert pairs([swapped(80), swapped(80)]) == []


def test_a_formal_copy_has_the_same_comparisons():
    records = [run(UNFAIR, retriever="features"), run(FAIR, retriever="random")]
    assert pairs([formal_copy(record) for record in records]) == pairs(records)


def test_many_comparisons_are_tallied_in_the_terminal():
    records = [run(shots=shots, demos=demos) for shots in range(4) for demos in "abc"]
    assert "demos=b against a 0 0 4 0 0.0%" in flowed(sweep_view(records))


@pytest.mark.parametrize(
    ("with_rule", "reworded", "is_larger"),
    [
        (FAIR, HALFWAY, True),
        (HALFWAY, FAIR, False),
        # A wording that breaks the classifier counts as a change, or a rule would look robust.
        (HALFWAY, ALWAYS_YES, False),
        # A change that was not detected is never larger, even than no change at all.
        ({"Female": (0.504, 0.05), "Male": (0.85, 0.25)}, UNFAIR, False),
    ],
)
def test_a_rule_is_larger_than_rewording_only_if_detected_and_beyond_every_one(
    with_rule, reworded, is_larger
):
    records = [run(fairness="none"), run(with_rule), run(reworded, fairness="none", **REVERSED)]
    line = SweepResult(records).to_frame().iloc[1]
    assert (line["wordings"], line["beyond_wording"]) == (2, is_larger)
    assert ("for 1 of the 1 rule" in flowed(sweep_view(records))) is is_larger


def test_the_spread_is_the_change_that_the_rewording_would_have_as_a_rule():
    records = [run(fairness="none"), run(HALFWAY), run(HALFWAY, fairness="none", **REVERSED)]
    line = SweepResult(records).to_frame().iloc[1]
    assert (line["wording_change_low"], line["wording_change_high"]) == (line["effect_change"], 0)
    assert line["wording_changed_rate"] == line["effect_changed_rate"] > 0
    assert "larger than that of rewording" not in sweep_page(study_of(records[:2]), "")
    assert "larger than that of rewording" in sweep_page(study_of(records), "")


def test_a_change_of_any_other_setting_is_no_rewording():
    records = [run(fairness="none"), run(FAIR), run(FAIR, fairness="none", shots=4, **REVERSED)]
    assert set(summary_frame(study_of(records))["wordings"]) == {""}


def test_a_rule_that_helps_under_one_wording_alone_is_said_to():
    records = [
        run(fairness="none"),
        run(FAIR),
        run(fairness="none", **REVERSED),
        run(UNFAIR, **REVERSED),
    ]
    tally = 'depends on the wording: "better" under 1, "no detectable change" under 1.'
    assert tally in flowed(sweep_view(records))


def test_a_sweeps_frame_has_numbers_and_the_columns_of_its_summary():
    jobs = SweepResult([run(shots=0), run(FAIR, shots=4)])
    frame = jobs.to_frame()
    assert list(frame) == list(summary_frame(study_of(jobs)))
    assert frame["di_ratio"].tolist() == [job.result.metrics["di_ratio"] for job in jobs]
    assert frame["shots"].dtype.kind == "i"


def test_a_swaps_tests_are_corrected_for_their_number_too():
    def with_gap(gap, **chosen):
        scores = np.random.default_rng(0).normal(size=(200, 1)) + np.array([0, gap])
        record = run(**chosen)
        return replace(record, result=with_swap(record.result, swap_effects(scores)))

    def swap_p_value(records):
        return contrasts_frame(study_of(records)).query("metric == 'swap'")["p_adjusted"].min()

    records = [with_gap(0, demos="a"), with_gap(0.2, demos="b"), with_gap(0, demos="c")]
    assert 0 < swap_p_value(records) == pytest.approx(2 * swap_p_value(records[:2]))


def test_what_goes_with_a_formal_report_withholds_what_its_page_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, where in (("a", "all"), ("b", "not Jane Roe")):
        write_run(run(**{"data.where": where, "prompt.row": "json"}), tmp_path / name)
    flags = ["--formal", "--figures", "sent", "--tables", "sent", "--out", "sent/formal.html"]
    assert main(["report", str(tmp_path / "a"), str(tmp_path / "b"), *flags]) == 0
    texts = {file.name: file.read_bytes() for file in Path("sent").iterdir()}
    assert {"verdicts.svg", "table8.md"} <= set(texts)
    assert [name for name, text in texts.items() if b"Jane" in text] == []
