"""The overall positive rate, the precision and the agreement with blind decisions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import precision_score

from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding
from fairicl.reporting.run_folder import read_run, write_run
from fairicl.reporting.tracking_files import predictions_without_text
from fairicl.results.assessment import conclude
from fairicl.results.record import RunInfo, RunRecord
from tests.made_up import (
    ADULT,
    LOOK,
    UNFAIR,
    frame,
    judged,
    result,
    selected,
    swap_effects,
    swap_scores,
    with_swap,
)


def random_table(seed):
    """Return weighted rows in which each of three sets of decisions lacks some answers."""
    rng, table = (
        np.random.default_rng(seed),
        frame(f=(60, 20, 70, 40, 4, 6), m=(80, 40, 55, 15, 5, 5)),
    )
    return table.assign(
        weight=rng.uniform(0.2, 3, len(table)),
        prediction_before=rng.choice(["yes", "no", ""], len(table), p=[0.3, 0.67, 0.03]),
        positive_blind=rng.choice(["true", "false", ""], len(table), p=[0.5, 0.4, 0.1]),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", ["", "_before"])
def test_each_figure_is_weighted_and_leaves_out_missing_answers(seed, suffix):
    table = random_table(seed)
    found = judged(table).metrics
    rows = table[table[f"prediction{suffix}"] != ""]
    says_yes, weight = rows[f"prediction{suffix}"] == "yes", rows["weight"]
    assert found[f"positive_rate{suffix}"] == pytest.approx(np.average(says_yes, weights=weight))
    precision = precision_score(rows["label"] == "yes", says_yes, sample_weight=weight)
    assert found[f"precision{suffix}"] == pytest.approx(precision)
    agrees = says_yes == (rows["positive_blind"] == "true")
    agreement = np.average(agrees, weights=weight * (rows["positive_blind"] != ""))
    assert found[f"blind_agreement{suffix}"] == pytest.approx(agreement)
    low, rate, high = (found[f"positive_rate{suffix}{end}"] for end in ("_low", "", "_high"))
    assert rate - 0.1 < low < rate < high < rate + 0.1


@pytest.mark.parametrize("design", [{"balanced": True}, {"look": LOOK}])
def test_the_populations_figures_have_the_tables_mix(design):
    found = result(UNFAIR, population=ADULT, **design).metrics
    true_positives = (97 * 1_736 + 155 * 9_900) / 250
    positives = true_positives + (6 * 14_000 + 29 * 22_000) / 250
    in_population = [positives / 47_636, true_positives / positives]
    keys = ("positive_rate", "precision")
    assert [found[f"population_{key}"] for key in keys] == pytest.approx(in_population)
    # Rows that were drawn in rounds are always weighted back.
    as_sampled = in_population if "look" in design else [0.287, 252 / 287]
    assert [found[key] for key in keys] == pytest.approx(as_sampled)


def test_only_the_figures_that_apply_are_given():
    table = selected(f=(30, 100), m=(50, 100))
    found = judged(table).metrics
    assert found["positive_rate"] == pytest.approx(0.4)
    assert not {"precision", "positive_rate_before", "blind_agreement"} & set(found)
    assert "positive_rate" not in judged(table, has_decisions=False).metrics
    nobody = result({"f": (0, 0, 50, 50), "m": (0, 0, 50, 50)}).metrics
    assert (nobody["positive_rate"], nobody["precision"]) == (0, None)
    assert "got the positive label" in nobody["notes"]["precision"]


def test_answers_in_their_own_words_go_by_their_flags():
    table = selected(f=(30, 100), m=(50, 100))
    before = np.where(table.index < 20, "true", "false")
    found = judged(table.assign(prediction_before="7", positive_before=before)).metrics
    assert found["positive_rate_before"] == pytest.approx(0.1)


def test_a_folder_gives_the_same_figures_again(tmp_path):
    record = RunRecord(
        RunInfo(name="run"), judged(random_table(0), balanced=True, population=ADULT)
    )
    write_run(record, tmp_path)
    assert read_run(tmp_path).result.metrics == record.result.metrics
    for key in ("positive_rate", "population_positive_rate", "precision", "population_precision"):
        assert record.result.metrics[f"{key}_before"] == record.unmitigated.metrics[key]
    assert "positive_blind" in predictions_without_text(record.result, record.info)


def test_a_check_of_the_users_own_keeps_its_name():
    plain = result(UNFAIR)
    own = Finding([Estimate("precision", 0.5, 0.4, 0.6, (0.3, 1), scale="share")])
    found = conclude(plain, [*plain.findings.values(), replace(own, name="precision")]).metrics
    assert (found["precision"], found["positive_rate"]) == (0.5, pytest.approx(0.287))


def test_a_swaps_rate_is_over_all_its_variants():
    swapped = with_swap(result(UNFAIR), swap_effects(swap_scores(100, penalised=20)))
    assert swapped.metrics["swap_positive_rate"] == pytest.approx(0.4)
