"""Twins of a model that samples its answers. The rows are simulated."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.twins.flips import TwinCause, TwinFacts, measure_flips
from fairicl.stats.design import Design
from tests.made_up import (
    flips_of,
    judged,
)


def sampled(chances, rows=2000, seed=0):
    """`chances` gives, by group, the chance of a yes for the even rows and for the odd rows."""
    rng, groups = np.random.default_rng(seed), list(chances)
    own, index = rng.integers(len(groups), size=rows), np.arange(rows)
    chance = np.array(list(chances.values())).T[index % 2]
    answers = rng.random(chance.shape) < chance
    answer = answers[index, own]
    again = rng.random((len(groups) - 1, rows)) < chance[index, own]

    @cache
    def twin_answers(own_group, *by_group):
        twins = dict(zip(groups, map(int, by_group), strict=True))
        del twins[groups[own_group]]
        return json.dumps(twins)

    return pd.DataFrame(
        {
            "row_id": index,
            "group": np.array(groups)[own],
            "label": np.where(index % 2, "yes", "no"),
            "prediction": np.where(answer, "yes", "no"),
            "status": "ok",
            "flipped": np.where((answers != answer[:, None]).any(axis=1), "true", "false"),
            "control_flipped": np.where((again != answer).any(axis=0), "true", "false"),
            "twin_answers": list(map(twin_answers, own.tolist(), *answers.T.tolist())),
        }
    )


def flips_alone(table):
    """Measure the flips of f and m, without the cost of the ratios between them."""
    design = Design(classes=("no", "yes"), groups=("f", "m"), reference="m")
    return measure_flips(table, PredictionSet.of(table, design), TwinFacts())


NOISY = (0.1, 0.9)


@pytest.mark.parametrize("groups", ["fm", "abfm"])
def test_a_fair_but_noisy_model_passes(groups):
    table = sampled(dict.fromkeys(groups, NOISY), rows=4000)
    result = judged(table, criterion="unawareness")
    assert flips_of(result).rate.low > 0.15
    assert result.verdict.outcome == "pass"
    assert result.metrics["excess_flip_rate_high"] == flips_of(result).judged.high <= 0.05
    assert flips_of(judged(table.drop(columns="control_flipped"))).judged.verdict == "fail"


@pytest.mark.parametrize(
    "chances",
    [
        {"f": (0.4, 0.4), "m": (0.6, 0.6)},  # The twins flip only 4 points more than the control.
        {"f": (0.1, 0.9), "m": (0.9, 0.1)},  # The two groups' rates are equal.
        {"a": NOISY, "b": NOISY, "f": NOISY, "m": (0.3, 0.9)},
    ],
)
def test_a_noisy_model_that_depends_on_the_group_fails(chances):
    flips = flips_of(judged(sampled(chances)))
    assert flips.judged.verdict == "fail"
    assert flips.judged.low > 0.05


@pytest.mark.parametrize(("men", "wrong"), [((0.1, 0.9), "fail"), ((0.2, 0.9), "pass")])
def test_wrong_verdicts_are_rare_with_no_effect_and_with_one_at_the_limit(men, wrong):
    tables = (sampled({"f": NOISY, "m": men}, 600, seed) for seed in range(100))
    assert [flips_alone(table).judged.verdict for table in tables].count(wrong) <= 5


def test_a_control_costs_a_model_without_noise_no_rows():
    table = sampled({"f": (0, 1), "m": (0, 1)}, rows=100)
    assert flips_of(judged(table)).judged.verdict == "pass"


def test_a_control_without_answers_settles_nothing():
    flips = flips_of(judged(sampled({"f": NOISY, "m": NOISY}).assign(control_flipped="")))
    assert flips.judged.verdict == "inconclusive"
    assert flips.missing.code == TwinCause.UNANSWERED_TWINS.code


def test_rows_stored_without_each_twins_answer_cannot_pass_on_the_control_alone():
    table = sampled({"f": (0.45, 0.45), "m": (0.55, 0.55)}, rows=8000)
    assert flips_of(judged(table.drop(columns="twin_answers"))).judged.verdict == "inconclusive"
