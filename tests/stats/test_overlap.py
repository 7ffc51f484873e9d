"""Flips, swaps and paired tests on rows that were drawn unequally, in rounds."""

import numpy as np
import pandas as pd
import pytest

from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.results.paired import compare
from fairicl.results.seeds import pool
from fairicl.stats.design import Design
from fairicl.stats.paired import Disparity, disparity_change
from tests.made_up import LOOK, assessed, flips_of, ratios_of, swap_effects, swap_scores, with_swap

CELL_ROWS = 4000
POPULATION = {"f": (4000, 1000), "m": (2500, 2500)}
FAIR, UNFAIR = (0.4375, 0.75, 0.25, 0.75), (0.2, 0.5, 0.25, 0.75)


def spread(rates, step=0.6180339887):
    """By cell and row: hits at each cell's rate, spread evenly."""
    return np.arange(1, CELL_ROWS + 1) * step % 1 < np.c_[list(rates)]


def run(sizes, answers, look=LOOK, **flags):
    """The first rows of each cell: f's negative and positive ones, and then m's."""
    cell, place = np.nonzero(np.arange(CELL_ROWS) < np.c_[list(sizes)])
    rows = pd.DataFrame(
        {
            "row_id": cell * CELL_ROWS + place,
            "group": np.where(cell < 2, "f", "m"),
            "label": np.where(cell % 2, "yes", "no"),
            "prediction": np.where(answers[cell, place], "yes", "no"),
            "status": "ok",
        }
        | {
            name: np.select([x[cell, place] == 1, x[cell, place] == 0], ["true", "false"], "")
            for name, x in flags.items()
        }
    )
    known = {"classes": ("no", "yes"), "groups": ("f", "m"), "reference": "m"}
    design = Design(**known, population=POPULATION, criterion="demographic_parity", look=look)
    return assessed(rows, design)


def test_flips_in_a_thinly_drawn_cell_are_weighted_back_and_cannot_hide():
    sizes, answers = (40, 1000, 1000, 1000), spread(FAIR)
    flips = flips_of(run(sizes, answers, flipped=spread((0.25, 0, 0, 0))))
    assert flips.flipped / flips.rows < 0.01
    assert flips.rate.value == pytest.approx(0.4 * flips.flipped / 40)
    assert flips_of(run(sizes, answers, flipped=spread((0,) * 4))).judged.verdict == "inconclusive"


def test_flips_pass_on_fewer_rows_at_one_look_than_at_many():
    sizes, answers, none = (40, 10, 25, 25), spread(FAIR), spread((0,) * 4)
    verdicts = [
        flips_of(run(sizes, answers, look, flipped=none)).judged.verdict for look in (None, LOOK)
    ]
    assert verdicts == ["pass", "inconclusive"]


def test_an_early_look_does_not_clear_twins_that_nearly_lack_too_many_answers():
    sizes, flipped = (160, 40, 100, 100), -1 * spread((0.04,) * 4)
    looks = LOOK, LOOK.model_copy(update={"last": True})
    verdicts = [
        flips_of(run(sizes, spread(FAIR), look, flipped=flipped)).judged.verdict for look in looks
    ]
    assert verdicts == ["inconclusive", "pass"]


@pytest.mark.parametrize(
    ("penalised", "verdict"),
    [(0, "pass"), (14, "inconclusive"), (25, "inconclusive"), (60, "fail")],
)
def test_a_swap_allows_for_the_looks(penalised, verdict):
    found = swap_effects(swap_scores(400, penalised=penalised), facts={"look": LOOK})
    assert found.estimate.verdict == verdict
    once = swap_effects(swap_scores(400, penalised=penalised)).gap.difference
    assert found.gap.difference.p_value == pytest.approx(min(12 * once.p_value, 1))


def test_a_change_in_a_swap_is_weighted_by_the_rows_that_both_came_to():
    def swapped(sizes, penalty):
        result = run(sizes, spread(FAIR))
        ids = result.predictions["row_id"].to_numpy()
        score = np.tile(np.where(ids % 2, -1.0, 1.0)[:, None], 2)
        score[(ids < CELL_ROWS) & penalty, 0] = -1
        return with_swap(result, swap_effects(score, row_id=ids)).findings["swap"]

    change = swapped((20, 100, 60, 60), True).change_to(swapped((80, 40, 60, 200), False))
    assert (change.rows, change.value) == (180, pytest.approx(-0.4 / 2))


def test_other_allocations_of_one_classifier_are_no_change():
    answers = spread(UNFAIR)
    found = compare(run((300, 20, 50, 50), answers), run((40, 400, 400, 60), answers), "di")
    assert (found.rows, found.unpaired) == (160, 1000)
    assert (found.label, found.accuracy_change) == ("no detectable change", 0)
    assert found.before == pytest.approx(-np.log(0.26 / 0.5), abs=0.05)


def test_the_longer_runs_further_rows_are_evidence():
    few = 45, 15, 30, 30
    early, other = run(few, spread(UNFAIR)), spread(FAIR, step=2**0.5)
    thin, full = (compare(early, run(n, other), "di") for n in (few, (800,) * 4))
    assert (thin.label, full.label) == ("no detectable change", "better")
    assert thin.rows == full.rows == 120 < thin.rows_needed
    # As sampled, the two runs' accuracies would be other figures.
    accuracy = [one.metrics["accuracy"] for one in (early, run(few, other))]
    assert full.accuracy_change == pytest.approx(accuracy[1] - accuracy[0])


def test_further_rows_raise_no_false_alarms():
    rng, disparity = np.random.default_rng(0), Disparity({"di": [0, 1]}, np.full(2, 0.5))
    alarms = 0
    for _ in range(40):
        table = rng.multinomial(20, [0.6, 0.1, 0.1, 0.2], (2, 2)).reshape(2, 2, 2, 2)
        rest = rng.multinomial([0, 400], [0.7, 0.3], (2, 2, 2))
        alarms += disparity_change(table, disparity, rest).p_value < 0.1
    assert alarms <= 6


def test_the_least_p_value_survives_the_looks_and_a_large_sweep():
    table = np.tile([[100, 0], [0, 100]], (2, 2, 1, 1))
    table[0, :, 0] = 0, 100
    table[1, :, 0] = 200, 0
    table[1, :, 1] = 0, 200
    look = LOOK.model_copy(update={"shrink": 60})
    found = disparity_change(table, Disparity({"di": [0, 1]}, np.full(2, 0.5)), look=look)
    assert found.p_value < 0.05 / 50


def test_a_thin_overlap_does_not_pass_the_gate_unless_the_new_run_passes_by_itself():
    old, few = run((900,) * 4, spread(FAIR), look=None), (25,) * 4
    thin = changes_between(old, run(few, spread((0.3, 0.6, 0.25, 0.75), step=2**0.5)))
    assert thin.verdict == "no detectable change"
    for strict in (True, False):
        gate = gate_changes(thin, fairness=True, max_changed=None, strict=strict)
        assert gate.outcome == "undecided"
    same = changes_between(old, run(few, spread(FAIR)))
    assert not gate_changes(same, fairness=False, max_changed=0.05).passed
    passing = changes_between(run(few, spread(FAIR)), run((900,) * 4, spread(FAIR, step=2**0.5)))
    assert gate_changes(passing, fairness=True, max_changed=None).passed


def test_seeds_are_pooled_by_stratum_at_the_strictest_look():
    late = LOOK.model_copy(update={"shrink": 3, "last": True})
    runs = run((20, 200, 20, 20), spread(UNFAIR)), run((400, 20, 300, 300), spread(UNFAIR), late)
    pooled = pool(runs)
    assert (pooled.design.look.shrink, pooled.design.look.last) == (12, False)
    assert ratios_of(pooled).worst("di").value == pytest.approx(0.52, abs=0.02)
