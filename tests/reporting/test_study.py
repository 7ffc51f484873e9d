import pytest

from fairicl.comparison.pairing import baseline_of
from fairicl.comparison.study import study_of
from fairicl.reporting.formal import Preparer, formal_runs
from fairicl.reporting.sweep_ratios import change_map
from fairicl.reporting.sweep_summary import summarise
from fairicl.reporting.sweep_tables import mitigations_sheet
from fairicl.results.paired import compare
from tests.reporting.made import FAIR, UNFAIR, mitigated, predictions, run, with_flips

WORSE = {"Female": (0.3, 0.02), "Male": (0.85, 0.25)}
SLIGHT = {"Female": (0.53, 0.05), "Male": (0.85, 0.25)}


def effects(*records):
    return [entry.effect for entry in study_of(records).jobs]


def test_a_baseline_has_no_rule_and_otherwise_equal_settings():
    settings = [
        {"fairness": "none", "rule": "abstract", "shots": 0},
        {"fairness": "none", "rule": "detailed", "shots": 0},
        {"fairness": "generic", "fairness.abstract": "Be fair.", "rule": "detailed", "shots": 0},
        {"fairness": "none", "rule": "abstract", "shots": 8},
        {"fairness": "generic", "rule": "detailed", "shots": 8},
        {"fairness": "generic", "rule": "detailed", "shots": 4},
        {},
    ]
    assert baseline_of(settings) == [None, None, 1, None, 3, None, None]


@pytest.mark.parametrize(
    ("rates", "outcome"), [(FAIR, "better"), (WORSE, "worse"), (UNFAIR, "no detectable change")]
)
def test_a_rule_is_better_worse_or_neither(rates, outcome):
    plain, ruled = effects(run(fairness="none"), run(rates))
    assert plain is None
    assert ruled.outcome == outcome


def test_the_metric_is_the_rules_aim_and_not_the_criterion():
    own = run(fairness="mine", info={"config": {"fairness": {"judged_by": "equalized_odds"}}})
    judged_otherwise = run(fairness="equal_opportunity", criterion="demographic_parity")
    _, first, second = effects(run(fairness="none"), judged_otherwise, own)
    assert first.comparison.metrics == ("tpr",)
    assert second.comparison.metrics == ("tpr", "fpr")


def test_holm_corrects_within_each_model_and_counts_a_repeat_once():
    rules = ("demographic_parity", "equal_opportunity", "generic")
    other = {"model": "gemini", "model.id": "gemini-2.5"}
    records = [run(fairness="none"), *(run(SLIGHT, fairness=rule) for rule in rules)]
    records += [run(SLIGHT, fairness=rules[0]), run(fairness="none", **other), run(SLIGHT, **other)]
    found = [effect.comparison for effect in effects(*records) if effect]
    smallest = min(found[:3], key=lambda one: one.p_value)
    assert smallest.p_adjusted == pytest.approx(3 * smallest.p_value)
    assert found[3] is found[0]
    alone = compare(records[-2].result, records[-1].result, "di")
    assert found[4].p_adjusted == alone.p_value


@pytest.mark.parametrize(
    ("baseline", "why"),
    [
        ({"frame": predictions(seed=1)}, "different rows"),
        ({"seed": 1}, "differs in seed"),
        ({"info": {"data_digest": "other"}}, "differs in the data's rows"),
        ({"failed": True}, "its baseline did not finish"),
    ],
)
def test_unlike_runs_are_never_paired(baseline, why):
    _, effect = effects(run(fairness="none", **baseline), run(FAIR))
    assert (effect.comparison, effect.outcome) == (None, "not tested")
    assert why in effect.remark


def test_a_finished_baseline_is_preferred_to_an_earlier_failure():
    good = run(fairness="none")
    assert effects(run(fairness="none", failed=True), good, run(FAIR))[2].baseline is good


def test_another_served_model_is_marked():
    newer = run(FAIR, info={"served_models": ("gpt-4.1-2026-01-01",)})
    assert "the model version that answered" in effects(run(fairness="none"), newer)[1].remark


def test_settings_that_differ_without_being_swept_are_marked():
    swept = {"info": {"swept": ("model", "fairness")}}
    gemini = {"model": "gemini", "model.id": "gemini-2.5"}
    assert study_of([run(fairness="none", **swept), run(**gemini, **swept)]).unswept == ()
    study = study_of([run(**swept), run(**gemini, prompt="turns", **swept)])
    assert "also differ in prompt" in summarise(study).cautions[0].fact


def test_flip_rules_need_twins_in_both_runs():
    ruled = run(frame=with_flips(predictions(), 50), fairness="unawareness")
    assert "counterfactual=true" in effects(run(fairness="none"), ruled)[1].remark
    formal = formal_runs([run(fairness="none"), ruled], Preparer())
    assert "flip rate was not measured" in formal
    assert "counterfactual" not in formal
    twinned = run(frame=with_flips(predictions(), 5), fairness="none")
    assert effects(twinned, ruled)[1].outcome == "better"


def test_seeds_are_paired_apart_and_summarised_together():
    records = [
        run(rates, fairness=fairness, seed=seed)
        for fairness, rates in (("none", UNFAIR), ("generic", FAIR))
        for seed in range(3)
    ]
    study = study_of(records)
    assert [entry.effect.baseline for entry in study.jobs[3:]] == records[:3]
    plain, ruled = study.seed_families
    assert (plain.rule, plain.summary.seeds, plain.summary.rows) == ("no rule", 3, 3000)
    assert ruled.effects == {"better": 3}


def test_a_degenerate_run_is_not_painted_or_called_fairer():
    study = study_of([run(fairness="none"), run({"Female": (0.02, 0.02), "Male": (0.02, 0.02)})])
    [cells] = change_map(study).values()
    assert {cell.style for cell in cells} == {"", "aimed"}
    assert "helped" not in summarise(study).headline
    assert summarise(study).cautions[0].code == "degenerate"


def test_the_map_outlines_the_aim_and_shades_by_direction():
    study = study_of([run(fairness="none"), run(FAIR, fairness="equalized_odds"), run(WORSE)])
    fairer, less_fair = change_map(study).values()
    assert ["aimed" in cell.style for cell in fairer[:4]] == [False, True, True, False]
    assert (fairer[1].style, less_fair[1].style) == ("closer3 aimed", "further3")


def test_mitigations_are_compared_with_their_own_runs_before():
    (row,) = mitigations_sheet(study_of([run(), mitigated()])).rows
    assert [cell.text for cell in row[2:4]] == ["better", "DI 0.50 → 1.00"]


def test_a_mitigated_run_is_always_named_as_one():
    study = study_of([run(), mitigated(prompt="turns")])
    assert "mitigation=thresholds" in study.jobs[1].name


def test_thresholds_fitted_to_another_criterion_are_not_the_rules_doing():
    fitted = {"mitigation": "thresholds", "info": {"fitted_to_criterion": True}}
    plain = run(fairness="none", criterion="generic", **fitted)
    ruled = [run(FAIR, criterion=c, **fitted) for c in ("equal_opportunity", "generic")]
    assert [effects(plain, one)[1].outcome for one in ruled] == ["not tested", "better"]
