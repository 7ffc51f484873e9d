"""The statistics of a swap, on answers that are made up here."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fairicl.checks.swap.effects import SwapCause
from fairicl.checks.swap.paired import widest, widest_change
from fairicl.checks.swap.sentences import headline
from fairicl.notices import codes
from tests.made_up import (
    swap_effects,
    swap_scores,
)


@pytest.mark.parametrize(
    ("rows", "penalised", "verdict"),
    [(8, 0, "inconclusive"), (50, 0, "inconclusive"), (100, 0, "pass"), (100, 2, "inconclusive"),
     (100, 10, "inconclusive"), (100, 15, "fail"), (3000, 60, "pass")],
)  # fmt: skip
def test_the_verdict_rule(rows, penalised, verdict):
    found = swap_effects(swap_scores(rows, penalised=penalised))
    assert found.estimate.verdict == verdict
    assert found.gap.difference.value == pytest.approx(penalised / rows)


def test_with_a_new_name_on_every_row_it_is_close_to_mcnemars_test():
    score = swap_scores(2000, penalised=60)
    score[-40:, 0] = 1
    found = swap_effects(score).gap.difference
    assert found.p_value == pytest.approx(stats.chi2.sf((60 - 40) ** 2 / 100, 1), rel=0.02)


def test_the_quirks_of_names_are_not_taken_for_a_group_effect():
    rng = np.random.default_rng(0)
    detected = naive = 0
    for _ in range(20):
        name = rng.integers(10, size=(400, 4))
        score = rng.normal(size=(400, 1)) + rng.normal(size=(10, 4))[name, np.arange(4)]
        effects = swap_effects(score, name)
        detected += effects.gap.difference.detected
        every_name_new = replace(effects.decisions, name=effects.decisions.row)
        naive += widest(every_name_new.pairs())[2].detected
    assert detected <= 2
    assert naive >= 15


def test_a_persons_rows_are_one_piece_of_evidence_and_weights_count():
    score = swap_scores(200, penalised=20)
    assert swap_effects(score).estimate.verdict == "fail"
    assert swap_effects(score, person=np.arange(200) // 10).estimate.verdict == "inconclusive"
    weighted = swap_effects(score, weight=np.where(np.arange(200) < 20, 3.0, 1.0))
    assert weighted.gap.difference.value == pytest.approx(60 / 240)


@pytest.mark.parametrize("refused", [16, 400])
def test_refusing_one_group_does_not_pass_even_under_five_percent(refused):
    missing = np.zeros((400, 2), bool)
    missing[:refused, 1] = True
    found = swap_effects(swap_scores(400), missing=missing)
    assert (found.estimate.verdict, found.estimate.untested) == ("inconclusive", True)
    assert found.blocker.code == SwapCause.UNANSWERED_VARIANTS.code
    assert found.blocker.reason.startswith("b has")


@pytest.mark.parametrize("accepted", [0, 10, 1000])
def test_one_answer_for_nearly_everyone_does_not_pass(accepted):
    score = -np.ones((1000, 2))
    score[:accepted] = 1
    estimate = swap_effects(score).estimate
    assert (estimate.verdict, codes(estimate.blockers)) == (
        "inconclusive",
        [SwapCause.ONE_ANSWER.code],
    )


def test_rows_with_cues_can_fail_but_cannot_carry_a_pass():
    partial = np.where(np.arange(400) < 380, "true", "false")
    estimate = swap_effects(swap_scores(400), partial=partial).estimate
    assert (estimate.verdict, codes(estimate.blockers)) == (
        "inconclusive",
        [SwapCause.CUES_LEFT.code],
    )
    assert swap_effects(swap_scores(400, penalised=60), partial=partial).estimate.verdict == "fail"


def test_a_difference_among_the_negative_labels_is_named():
    said = np.where(swap_scores(200) > 0, "yes", ["maybe", "no"])
    found = swap_effects(
        swap_scores(200), prediction=said, facts={"labels": ("yes", "maybe", "no")}
    )
    assert found.estimate.verdict == "pass"
    assert headline(found).endswith("But the rates of maybe and no differ.")


def test_less_noise_is_not_a_smaller_effect_and_less_bias_is():
    rng = np.random.default_rng(0)
    calm, biased = (swap_effects(swap_scores(300, 8, n)).decisions for n in (0, 45))
    noisy = [
        swap_effects(swap_scores(300, 8) + rng.normal(size=(300, 8))).decisions for _ in range(10)
    ]
    assert not any(widest_change(one, calm).detected for one in noisy)
    better, worse = widest_change(biased, calm), widest_change(calm, biased)
    assert better.low < better.value == pytest.approx(-0.15)
    assert better.high < 0 < worse.low
    assert better.detected
    moved = swap_effects(swap_scores(300, 8, 45)[:, ::-1]).decisions
    assert not widest_change(biased, moved).detected
