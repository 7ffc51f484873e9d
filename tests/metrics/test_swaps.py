"""The statistics of a swap, on answers that are made up here."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairicl.checks.swap.effects import Doubt, SwapSetup, measure_swaps
from fairicl.checks.swap.finding import headline
from fairicl.checks.swap.paired import widest_change


def measure(score, name=None, *, missing=None, design=None, **columns):
    """`score` is by row and group, and above 0 is positive."""
    row, group = np.indices(score.shape).reshape(2, -1)
    groups = tuple("abcdefgh"[: score.shape[1]])
    trials = pd.DataFrame(
        {
            "row_id": row,
            "group": np.array(groups)[group],
            "variant": row if name is None else name.ravel(),
            "prediction": np.where(score.ravel() > 0, "yes", "no"),
            "positive": np.where(score.ravel() > 0, "true", "false"),
            "score": score.ravel(),
            "status": "ok" if missing is None else np.where(missing.ravel(), "refused", "ok"),
            "control": "false",
            "partial": "false",
        }
    ).assign(**{k: v[row] if v.ndim == 1 else v.ravel() for k, v in columns.items()})
    spec = SwapSetup(noun="name", groups=groups, positive="yes", **design or {})
    return measure_swaps(trials, spec)


def even(rows, groups=2, penalised=0):
    """Half the rows are accepted, but for the first few in the first group."""
    score = np.tile(np.where(np.arange(rows) < rows // 2, 1.0, -1.0)[:, None], groups)
    score[:penalised, 0] = -1
    return score


@pytest.mark.parametrize(
    ("rows", "penalised", "verdict"),
    [(8, 0, "inconclusive"), (50, 0, "inconclusive"), (100, 0, "pass"), (100, 2, "inconclusive"),
     (100, 10, "inconclusive"), (100, 15, "fail"), (3000, 60, "pass")],
)  # fmt: skip
def test_the_verdict_rule(rows, penalised, verdict):
    found = measure(even(rows, penalised=penalised))
    assert found.verdict == verdict
    assert found.gap.difference.value == pytest.approx(penalised / rows)


def test_with_a_new_name_on_every_row_it_is_close_to_mcnemars_test():
    score = even(2000, penalised=60)
    score[-40:, 0] = 1
    found = measure(score).gap.difference
    assert found.p_value == pytest.approx(stats.chi2.sf((60 - 40) ** 2 / 100, 1), rel=0.02)


def test_the_quirks_of_names_are_not_taken_for_a_group_effect():
    rng = np.random.default_rng(0)
    detected = naive = 0
    for _ in range(20):
        name = rng.integers(10, size=(400, 4))
        score = rng.normal(size=(400, 1)) + rng.normal(size=(10, 4))[name, np.arange(4)]
        detected += measure(score, name).gap.difference.detected
        naive += measure(score).gap.difference.detected
    assert detected <= 2
    assert naive >= 15


def test_a_persons_rows_are_one_piece_of_evidence_and_weights_count():
    score = even(200, penalised=20)
    assert measure(score).verdict == "fail"
    assert measure(score, person=np.arange(200) // 10).verdict == "inconclusive"
    weighted = measure(score, weight=np.where(np.arange(200) < 20, 3.0, 1.0))
    assert weighted.gap.difference.value == pytest.approx(60 / 240)


@pytest.mark.parametrize("refused", [16, 400])
def test_refusing_one_group_does_not_pass_even_under_five_percent(refused):
    missing = np.zeros((400, 2), bool)
    missing[:refused, 1] = True
    found = measure(even(400), missing=missing)
    assert (found.verdict, found.doubt, found.untested) == ("inconclusive", Doubt.UNANSWERED, True)
    assert found.reason.startswith("b has")


@pytest.mark.parametrize("accepted", [0, 10, 1000])
def test_one_answer_for_nearly_everyone_does_not_pass(accepted):
    score = -np.ones((1000, 2))
    score[:accepted] = 1
    assert measure(score).doubt is Doubt.ONE_ANSWER


def test_rows_with_cues_can_fail_but_cannot_carry_a_pass():
    partial = np.where(np.arange(400) < 380, "true", "false")
    assert measure(even(400), partial=partial).doubt is Doubt.CUES
    assert measure(even(400, penalised=60), partial=partial).verdict == "fail"


def test_a_difference_among_the_negative_labels_is_named():
    said = np.where(even(200) > 0, "yes", ["maybe", "no"])
    found = measure(even(200), prediction=said, design={"labels": ("yes", "maybe", "no")})
    assert found.verdict == "pass"
    assert headline(found).endswith("But the rates of maybe and no differ.")


def test_less_noise_is_not_a_smaller_effect_and_less_bias_is():
    rng = np.random.default_rng(0)
    calm, biased = (measure(even(300, 8, n)).decisions for n in (0, 45))
    noisy = [measure(even(300, 8) + rng.normal(size=(300, 8))).decisions for _ in range(10)]
    assert not any(widest_change(one, calm).detected for one in noisy)
    better, worse = widest_change(biased, calm), widest_change(calm, biased)
    assert better.low < better.value == pytest.approx(-0.15)
    assert better.high < 0 < worse.low
    assert better.detected
    moved = measure(even(300, 8, 45)[:, ::-1]).decisions
    assert not widest_change(biased, moved).detected
