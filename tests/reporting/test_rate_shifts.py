"""No change is called better without a word on how far it moved the overall positive rate."""

import numpy as np
import pytest

from fairicl.checks.rate_shift import RateShift
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.study import study_of
from fairicl.comparison.unpaired import unpaired_changes
from fairicl.reporting.changes import changes_view
from fairicl.reporting.console import SheetView
from fairicl.reporting.formal import Preparer, formal_runs
from fairicl.reporting.page import run_page
from fairicl.reporting.summary_csv import summary_lines
from fairicl.reporting.sweep_contrasts import contrasts_frame, contrasts_sheet, tally_sheet
from fairicl.reporting.sweep_ratios import seeds_sheet
from fairicl.reporting.sweep_tables import effects_sheet, mitigations_sheet
from fairicl.reporting.sweep_terminal import sweep_view
from fairicl.reporting.terminal import run_view
from fairicl.results.record import RunRecord
from tests.made_up import swap_effects, swap_scores, with_swap
from tests.reporting.made import flowed, notices, predictions, run, shown

LENIENT = {"Female": (0.96, 0.6), "Male": (0.96, 0.6)}
STEADY = {"Female": (0.8, 0.2), "Male": (0.68, 0.12)}
# The population has 9,000 negative rows of each group, and 1,200 and 3,600 positive ones. Of 250
# negative rows in `UNFAIR`, 12 women and 62 men get the positive label, and of the positive ones
# 125 and 212.
BEFORE = (9000 * (12 + 62) + 1200 * 125 + 3600 * 212) / 250 / 22_800
AFTER = (18_000 * 0.6 + 4800 * 0.96) / 22_800
ROSE = "but the overall rate of >50K rose from 27.7% to 67.6% on the population's mix"


def mitigated_to(rates, **chosen):
    frame = predictions(rates).assign(prediction_before=predictions()["prediction"])
    blind = np.where(frame["prediction_before"] == ">50K", "true", "false")
    info = {"mitigation": notices("It fitted a threshold.")}
    return run(frame=frame.assign(positive_blind=blind), mitigation="search", info=info, **chosen)


def lines_of(view):
    return [" ".join(line.split()) for line in shown(view).splitlines()]


@pytest.mark.parametrize(
    ("before", "after", "is_large"), [(0.3, 0.4, False), (0.3, 0.401, True), (0.9, 0.7, True)]
)
def test_a_move_is_large_beyond_ten_points_either_way(before, after, is_large):
    assert RateShift(before, after, "yes").is_large == is_large


def test_the_table_of_a_mitigation_has_the_rates_in_every_report():
    record = mitigated_to(LENIENT)
    lines = lines_of(run_view(record))
    for start in ("Positive rate 41.1% (", "Positive rate, population 27.7% ("):
        assert any(line.startswith(start) for line in lines)
    assert "Precision 82.0% 61.5%" in lines
    assert any(line.startswith("Blind agreement 100.0% (") for line in lines)
    for page in (run_page(record), formal_runs([record], Preparer())):
        for words in ("Positive rate, population", "67.6%", "61.5%", "Blind agreement"):
            assert words in page


def test_a_fairer_mitigation_says_in_the_same_sentence_that_it_moved_the_rate():
    words = flowed(run_view(mitigated_to(LENIENT)))
    assert f"made the decisions fairer, going by DI as sampled (p<0.001), {ROSE}." in words
    steady = flowed(run_view(mitigated_to(STEADY)))
    assert "made the decisions fairer" in steady
    assert "but the overall rate" not in steady


def test_a_sweeps_table_of_mitigations_has_the_rates_and_says_how_it_tests():
    records = [mitigated_to(LENIENT, criterion="generic"), mitigated_to(STEADY, shots=4)]
    sheet = mitigations_sheet(study_of(records))
    lenient, steady = ([cell.text for cell in row] for row in sheet.rows)
    assert (lenient[2], *lenient[-2:]) == ("better, but rate +40", "27.7 → 67.6", "57.8 → 29.9")
    assert steady[2] == "better"
    notes = " ".join(sheet.notes)
    assert "the mean of the gaps in DI, TPR and FPR" in notes
    assert "The test is as sampled, as the fit was, and the verdict is on the population's" in notes


def test_a_rule_that_accepts_many_more_is_never_just_said_to_help():
    records = [run(fairness="none"), run(LENIENT)]
    words, study = flowed(sweep_view(records)), study_of(records)
    assert f"The rule helped, {ROSE}." in words
    assert f"Fairer than with no rule: demographic parity, abstract, {ROSE}." in words
    assert "better, but rate +40 -8.3 67.6 29.9" in words
    assert [cell.text for cell in effects_sheet(study).rows[0][-2:]] == [
        "27.7 → 67.6",
        "57.8 → 29.9",
    ]
    line = summary_lines(study)[1]
    rates = line["effect_population_positive_rate_before"], line["population_positive_rate"]
    assert rates == pytest.approx((BEFORE, AFTER))


def test_a_count_of_rules_that_helped_counts_those_that_moved_the_rate():
    records = [run(fairness="none", seed=seed) for seed in (0, 1)]
    records += [run(LENIENT, seed=0), run(STEADY, seed=1)]
    words = flowed(sweep_view(records))
    assert "helped in 2, but in 1 of those the overall positive rate moved" in words
    tally = seeds_sheet(study_of(records)).rows[1][-1]
    assert (tally.text, tally.aside[:31]) == ("2 / 0", "in 1, the positive rate moved b")


def swapped(scores, **chosen):
    record = run(fairness="none", **chosen)
    return RunRecord(record.info, with_swap(record.result, swap_effects(scores)))


def masking_sweep():
    """Return two runs in which masking closes a swap's gap, and accepts far more variants."""
    lenient = swap_scores(400)
    lenient[:360] = 1
    return [swapped(swap_scores(400, penalised=80)), swapped(lenient, mitigation="redact")]


def test_a_swaps_table_has_the_rate_over_all_the_variants():
    records = masking_sweep()
    words = flowed(sweep_view(records))
    assert "but the overall rate of yes rose from 40.0% to 90.0% over all the variants." in words
    assert "fail 40.0% 20.0" in words
    assert "better, but rate +50" in words
    line = summary_lines(study_of(records))[1]
    rates = line["swap_effect_positive_rate_before"], line["swap_positive_rate"]
    assert rates == pytest.approx((0.4, 0.9))


def test_a_wide_table_breaks_no_word_or_number():
    cells = ["keywords:decide, mitigation=redact", "", "inconclusive", "54.5%", "42.0"]
    cells += ["Hispanic & female", "Hispanic & male", "24.0% / 0.0%", "better, but rate -21"]
    columns = ["Model", "Rule", "Verdict", "Rate", "Gap", "Lowest", "Highest", "Flips", "Change"]
    sheet = Sheet("", columns, [list(map(Cell, cells))], labels=3, headings=("Model",))
    words = shown(SheetView(sheet)).split()
    assert set(" ".join(cells).split()) <= set(words)


def test_a_masked_run_gives_its_own_rate_and_how_to_get_the_other():
    record = run(LENIENT, mitigation="redact", info={"mitigation": notices("Names were masked.")})
    words = flowed(run_view(record))
    assert "With the mitigation 67.6% of the rows get >50K" in words
    assert "--multirun mitigation=none,redact" in words
    formal = formal_runs([record], Preparer())
    assert "With the mitigation 67.6%" in formal
    assert "--multirun" not in formal
    assert "With the mitigation" not in flowed(run_view(run()))


def test_what_a_setting_changed_includes_the_rate():
    study = study_of([run(shots=0), run(LENIENT, shots=4), run(STEADY, shots=8)])
    lenient, steady = ([cell.text for cell in row] for row in contrasts_sheet(study).rows)
    assert (lenient[2], *lenient[-2:]) == ("better, but rate +40", "27.7 → 67.6", "57.8 → 29.9")
    assert steady[2] == "better"
    assert tally_sheet(study).rows[0][-1].text == "+40"
    line = contrasts_frame(study).iloc[0]
    rates = line["population_positive_rate_before"], line["population_positive_rate"]
    assert rates == pytest.approx((BEFORE, AFTER))
    assert (line["positive_rate"], line["precision"]) == pytest.approx((0.78, 0.96 / 1.56))


def test_an_outcome_that_one_ratio_makes_worse_names_that_ratio():
    old = run({"Female": (0.85, 0.05), "Male": (0.85, 0.3)}, shots=0, criterion="generic")
    new = run({"Female": (0.99, 0.3), "Male": (0.85, 0.3)}, shots=4, criterion="generic")
    sheet = contrasts_sheet(study_of([old, new]))
    assert sheet.rows[0][2].text == "worse in TPR"
    assert "Fairness is tested on the population's mix wherever the verdicts are." in sheet.notes


def test_a_swaps_line_in_comparisons_csv_has_the_variants_rates():
    study = study_of(masking_sweep())
    lines = contrasts_frame(study).set_index("metric")[["positive_rate_before", "positive_rate"]]
    assert lines.loc["swap"].tolist() == pytest.approx([0.4, 0.9])
    assert lines.loc["di"].tolist() == pytest.approx([0.411, 0.411])
    # The rows' own rate did not move, and must not hide that the variants' did.
    assert contrasts_sheet(study).rows[0][2].text == "better, but rate +50"


@pytest.mark.parametrize("compare", [changes_between, unpaired_changes])
def test_a_comparison_of_two_runs_gives_the_rates(compare):
    old, lenient, steady = run(), run(LENIENT), run(STEADY)
    changes = compare(old.result, lenient.result)
    gate = gate_changes(changes, fairness=True, max_changed=None)
    words = flowed(changes_view(changes, old, lenient, gate))
    assert f"Fairness got better: the gap in disparate impact shrank, {ROSE}." in words
    assert f"Fairness got better, {ROSE}." in words
    assert "The precision went from 57.8% to 29.9% on the population's mix." in words
    assert "better, but rate +40" in words
    found = changes.metrics
    rates = found["population_positive_rate_before"], found["population_positive_rate"]
    assert rates == pytest.approx((BEFORE, AFTER))
    words = flowed(changes_view(compare(old.result, steady.result), old, steady, None))
    assert "shrank. " in words
    assert "The overall rate of >50K went from 27.7% to 27.6% on the population's mix." in words
