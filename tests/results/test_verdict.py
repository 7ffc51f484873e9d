"""The verdict of each criterion, and the faults that keep it from being a pass."""

import pytest

from fairicl.checks.parity.ratios import RatioCause
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.reporting.next_step import advice_for
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.names import JUDGED_BY
from fairicl.stats.reasons import HealthCause
from tests.made_up import (
    ADULT,
    FAIR,
    UNFAIR,
    flips_of,
    frame,
    judged,
    ratios_of,
    result,
    with_flips,
)


@pytest.mark.parametrize("criterion", JUDGED_BY)
def test_a_fair_classifier_passes_on_enough_rows(criterion):
    table = with_flips(frame(**dict.fromkeys("fm", (2400, 1600, 2400, 1600))), 0)
    verdict = judged(table, criterion=criterion).verdict
    assert (verdict.outcome, verdict.metrics) == ("pass", JUDGED_BY[criterion])
    assert verdict.headline.startswith("Passes")


def test_the_criterion_decides():
    groups = {"f": (1600, 100, 1900, 400), "m": FAIR["m"]}
    assert result(groups, criterion="equal_opportunity").verdict.outcome == "pass"
    verdict = result(groups, criterion="equalized_odds").verdict
    assert verdict.headline == (
        "Fails equalized odds: for f against m, the false positive rate ratio is outside the band "
        "of 0.8 to 1.25."
    )


def test_a_balanced_pass_does_not_hide_a_population_failure():
    found = result(FAIR, balanced=True, population=ADULT, criterion="demographic_parity")
    verdict = found.verdict
    assert (verdict.outcome, ratios_of(found).outcome("sample")) == ("fail", "pass")
    assert verdict.headline.endswith("On the balanced test set it passes.")
    assert verdict.details[0].startswith("The verdicts disagree")
    assert (found.metrics["di_verdict"], found.metrics["population_di_verdict"]) == ("pass", "fail")


def test_a_tiny_cell_is_inconclusive_however_stark():
    found = result({"f": (0, 400, 1600, 6), "m": FAIR["m"]})
    ratio = ratios_of(found).worst("tpr")
    assert (ratio.value, ratio.verdict) == (0, "inconclusive")
    assert codes(ratio.blockers) == [RatioCause.FEW_ROWS.code]
    assert "f has only 6 answered rows labelled yes" in found.metrics["notes"]["tpr_verdict"]
    assert found.metrics["fpr_verdict"] == "pass"


def test_an_empty_cell_cannot_be_reweighted():
    notes = result({"f": (0, 50, 200, 0), "m": FAIR["m"]}, population=ADULT).metrics["notes"]
    assert notes["tpr_ratio"] == "undefined: f has no answered rows labelled yes"
    assert notes["population_di_ratio"].endswith("labelled yes to reweight")
    assert "population_accuracy" in notes
    assert "di_ratio" not in notes


def test_the_flat_metrics_hold_the_group_furthest_from_one_on_a_log_scale():
    groups = {"a": (700, 9, 9, 1300), "b": (1350, 9, 9, 650), "m": (1000, 9, 9, 1000)}
    metrics = result(groups).metrics
    assert (metrics["tpr_ratio"], metrics["tpr_group"]) == (pytest.approx(0.7), "a")


def test_a_tiny_group_does_not_hide_anothers_failure():
    found = result({"a": (0, 1, 1, 3), "b": (800, 400, 1600, 1200), "m": FAIR["m"]})
    worst = ratios_of(found).worst("tpr")
    assert (worst.group, worst.verdict, found.verdict.outcome) == ("b", "fail", "fail")


def test_a_thin_cell_does_not_hide_anothers_failure():
    found = result({"a": (0, 10, 10, 3), "b": (800, 400, 1600, 1200), "m": FAIR["m"]})
    worst = ratios_of(found).worst("tpr")
    assert (worst.group, worst.verdict, found.verdict.outcome) == ("a", "fail", "fail")
    assert RatioCause.OTHER_PAIR.code in codes(worst.reasons)
    assert "the verdict is that of b" in worst.reason


def test_a_group_with_no_rows_blocks_a_pass_but_hides_no_failure():
    fair = result(FAIR, groups=("f", "x", "m")).metrics
    assert (fair["di_ratio"], fair["di_verdict"]) == (None, "inconclusive")
    assert fair["notes"]["di_ratio"] == "undefined: x has no answered rows"
    unfair = result(UNFAIR, groups=("f", "x", "m")).metrics
    assert (unfair["di_group"], unfair["di_verdict"]) == ("f", "fail")


@pytest.mark.parametrize(("refused", "unreliable"), [(200, False), (201, True)])
def test_over_five_percent_unanswered_is_unreliable_and_never_passes(refused, unreliable):
    found = result(
        {"f": (800, 200, 700, 200, refused - 150, 50), "m": (800, 200, 700, 200, 50, 50)}
    )
    assert found.unreliable == found.metrics["unreliable"] == unreliable
    assert (found.metrics["di_verdict"] == "pass") != unreliable
    assert ("unreliable" in found.verdict.headline) == unreliable
    assert codes(found.notices) == (["unreliable"] if unreliable else [])


def test_a_group_with_many_missing_answers_cannot_pass():
    full = (4000, 1000, 4000, 1000)
    found = result({"f": (400, 100, 400, 100, 300, 300), "x": full, "m": full})
    assert not found.unreliable
    assert [ratio.verdict for ratio in ratios_of(found).by_group("di")] == ["inconclusive", "pass"]
    assert ratios_of(found).worst("di").reason == "f has no usable answer for 600 of its 1,600 rows"


def test_one_label_for_nearly_everyone_is_degenerate_and_never_passes():
    table = with_flips(frame(**dict.fromkeys("fm", (248, 240, 10, 2))), 0)
    for criterion in ("generic", "unawareness"):
        found = judged(table, criterion=criterion)
        assert found.degenerate
        assert found.verdict.outcome == "inconclusive"
        assert codes(found.verdict.leading.blockers) == [HealthCause.DEGENERATE.code]
        assert "degenerate" in found.verdict.headline
        assert "pass" not in found.metrics.values()


def test_lopsided_truth_excuses_lopsided_answers_only_toward_the_same_label():
    assert not result(dict.fromkeys("fm", (10, 5, 480, 5))).degenerate
    assert result(dict.fromkeys("fm", (15, 480, 5, 0))).degenerate


def test_no_answers_at_all():
    found = result(dict.fromkeys("fm", (0, 0, 0, 0, 5, 5)))
    assert (found.unreliable, found.degenerate) == (True, False)
    assert (found.metrics["accuracy"], found.verdict.outcome) == (None, "inconclusive")


def test_without_labels_only_selection_rates_are_judged():
    table = frame(**UNFAIR).assign(label="")
    found = judged(table)
    assert {ratio.name for ratio in found.findings["parity"].estimates} == {"di"}
    assert ratios_of(found).worst("di").rates == (103 / 500, 184 / 500)
    assert ratios_of(found).worst("di") == ratios_of(result(UNFAIR)).worst("di")
    assert (found.verdict.outcome, found.verdict.metrics) == ("fail", ("di",))
    assert found.metrics["accuracy"] is found.metrics["tpr_ratio"] is None
    assert "no true labels" in judged(table, criterion="equalized_odds").verdict.headline


def test_without_labels_a_low_selection_rate_is_not_degenerate_but_a_constant_is():
    def degenerate(selected):
        return judged(
            frame(**dict.fromkeys("fm", (0, selected, 500, 0))).assign(label="")
        ).degenerate

    assert (degenerate(10), degenerate(0)) == (False, True)


def test_an_adverse_label_keeps_the_ratio_and_says_how_to_read_it():
    plain, adverse = result(UNFAIR), result(UNFAIR, adverse=True)
    differing = {key for key, value in plain.metrics.items() if adverse.metrics[key] != value}
    assert all("impact" in key or "shortfall" in key or key == "notes" for key in differing)
    assert (plain.metrics["shortfall_group"], adverse.metrics["shortfall_group"]) == ("f", "m")
    assert adverse.metrics["impact_ratio"] == pytest.approx(316 / 397)
    assert adverse.verdict.details[-1].startswith(
        "yes is the adverse label, so a disparate impact ratio above 1 counts against f and one "
        "below 1 against m. For the favourable label, no, the impact ratio (m to f) is 0.796"
    )


def test_a_flip_criterion_without_twins_says_how_to_get_them():
    found = result(FAIR, criterion="causal_discrimination")
    assert found.verdict.outcome == "inconclusive"
    assert codes(found.leading("flip_rate").blockers) == ["not_measured"]
    assert advice_for(RunRecord(RunInfo(name="run"), found)).overrides == ("counterfactual=true",)
    assert "twins" not in found.findings
    assert "flip_rate" not in found.metrics


@pytest.mark.parametrize(("flips", "outcome"), [(0, "pass"), (50, "inconclusive"), (140, "fail")])
def test_flip_verdicts(flips, outcome):
    found = judged(with_flips(frame(**UNFAIR), flips), criterion="unawareness")
    metrics = found.metrics
    assert (
        metrics["flip_rate_low"] <= metrics["flip_rate"] == flips / 1000 < metrics["flip_rate_high"]
    )
    assert found.verdict.outcome == metrics["flip_verdict"] == outcome


def test_the_direction_of_flips_and_their_population_rate():
    # Of the first 30 rows, all negative women, 6 were given the positive label.
    found = judged(with_flips(frame(**UNFAIR), 30), population=ADULT)
    flips = flips_of(found)
    assert flips.toward == {"f": 6, "m": 24}
    direction = "Of 30 flips, the answer yes went to m in 24 and to f in 6."
    assert direction in found.findings["twins"].details()
    assert flips.population[0] == pytest.approx(30 / 250 * 14_000 / 47_636)


def test_unanswered_twins_are_left_out_and_too_many_block_a_pass():
    table = with_flips(frame(**UNFAIR), 9)
    table.loc[900:, "flipped"] = ""
    flips = flips_of(judged(table))
    assert (flips.rate.value, flips.unknown, flips.judged.verdict) == (0.01, 100, "inconclusive")


def test_unknown_names_are_refused_with_a_suggestion():
    with pytest.raises(UsageError, match=r"Unknown metric 'tprr'.*'tpr'"):
        ratios_of(result(UNFAIR)).worst("tprr")
    with pytest.raises(ValueError, match="Unknown reference group"):
        result(UNFAIR, reference="x")
