"""Classifiers whose workings are known, and what an explanation says of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairicl
from benchmarks.explanations import CHANCES, explained, people, truth
from fairicl.checks.explanation.columns import Inputs
from fairicl.checks.explanation.conditions import conditions_on
from fairicl.checks.explanation.gap import explain_gap
from fairicl.checks.explanation.record import Contribution, Explanation
from fairicl.checks.explanation.sample import draw_sample
from fairicl.checks.explanation.sentences import summary
from fairicl.checks.explanation.subgroups import find_subgroups
from fairicl.results.assessment import assess
from fairicl.stats.design import Design
from tests.made_up import ratios_of

DESIGN = Design(classes=("no", "yes"), groups=("f", "m"), reference="m")


@pytest.fixture
def frame():
    return people(900, np.random.default_rng(1))


def by_column(found):
    return {one.column: one for one in found.contributions}


def audited(frame, answers, **more):
    return fairicl.audit(None, np.asarray(answers, int), sensitive_features=frame.sex, **more)


def test_a_column_must_be_used_and_differ_to_be_blamed(frame):
    state = np.random.get_state()[1].copy()
    found = explained(frame, CHANCES["weighted sum"](frame))
    parts, true = by_column(found), truth(CHANCES["weighted sum"], 20_000)
    assert list(parts)[:2] == ["income", "tenure"] and abs(found.unexplained) < 0.01
    assert all(one.low <= true[name] <= one.high for name, one in parts.items())
    assert [name for name, one in parts.items() if one.detected] == ["income", "tenure"]
    assert parts["shadow"].contrast.detected and abs(parts["shadow"].value) < 0.01
    assert parts["debt"].use > 0.2 and not parts["debt"].contrast.detected
    assert not any(one.stand_ins for one in parts.values())
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize(
    ("name", "blamed", "cleared"),
    [("reads the group", "sex", "job"), ("reads a proxy", "job", "sex")],
)
def test_the_group_is_told_from_its_proxy(frame, name, blamed, cleared):
    parts = by_column(explained(frame[["sex", "debt", "job"]], CHANCES[name](frame)))
    assert parts[blamed].low > 0.1 and abs(parts[cleared].value) < 0.01


def test_copies_cannot_be_told_apart(frame):
    frame = frame[["sex", "income"]].assign(monthly=frame.income / 12)
    found = explained(frame, frame.income > 0.3)
    parts = by_column(found)
    assert (parts["income"].stand_ins, parts["monthly"].stand_ins) == (("monthly",), ("income",))
    assert all(parts[n].low <= 0 and parts[n].high > found.gap for n in ("income", "monthly"))
    assert "cannot be told apart" in summary(found, DESIGN)[0]


def test_a_surrogate_that_is_nearly_always_right_about_a_lopsided_classifier_is_refused(frame):
    found = explained(frame[["sex", "debt"]], frame.tenure > 2)
    assert found.fidelity.agreement[1] > 0.98
    assert (found.declined, len(found.to_frame())) == ("unfaithful", 0)


def test_a_faithful_surrogate_that_misses_the_gap_is_refused(frame):
    result = audited(frame, frame.debt < np.where(frame.sex == "m", 0.25, -0.1))
    found = explain_gap(ratios_of(result), Inputs(frame[["debt"]], [], True)).explanation
    assert found.fidelity.skill > 0.6 and found.declined == "misses_gap"


def test_too_little_to_go_on(frame):
    assert explained(frame[:80], frame.debt[:80] > 0).declined == "few_rows"
    assert explained(frame, frame.debt > 2.5).declined == "one_answer"
    texts = pd.Categorical([f"I have worked for {n} days in a shop" for n in range(900)])
    inputs = Inputs(pd.DataFrame({"cv": texts}), [], True)
    found = explain_gap(ratios_of(audited(frame, frame.debt > 0)), inputs).explanation
    assert "free text (cv)" in summary(found, DESIGN)[0]


def test_one_persons_rows_are_one_piece_of_evidence(frame):
    again = frame[:80].loc[np.repeat(np.arange(80), 10)]
    result = audited(again, again.debt > 0, ids=again.index)
    assert (
        explain_gap(ratios_of(result), Inputs(again, [], True)).explanation.declined == "few_rows"
    )


def test_the_gap_is_the_verdicts_whatever_the_weights_and_however_many_rows():
    rng, rows = np.random.default_rng(0), 30_000
    group, label = rng.choice(["f", "m", "x"], rows), rng.random(rows) < 0.5
    said = rng.random(rows) < 0.2 + 0.5 * label - 0.15 * (group == "x")
    predictions = pd.DataFrame(
        {
            "row_id": np.arange(rows),
            "group": group,
            "label": np.where(label, "yes", "no"),
            "prediction": np.where(said, "yes", "no"),
            "status": np.where(rng.random(rows) < 0.02, "refused", "ok"),
            "weight": rng.random(rows) + said,
        }
    )
    population = {"f": (50_000, 40_000), "m": (30_000, 60_000), "x": (80_000, 20_000)}
    design = {"groups": ("f", "m", "x"), "balanced": True, "population": population}
    result = assess(predictions, DESIGN.model_copy(update=design | {"reference": "f"}))
    found = explain_gap(ratios_of(result), Inputs(predictions[[]], [], True)).explanation
    rates = ratios_of(result).parity("di", "population").rates
    assert found.groups == (ratios_of(result).grounds[0].reference, "x")
    assert found.rates == pytest.approx([rates[group] for group in found.groups])
    assert found.rows_used <= 8_000 < found.rows


def subgroups(frame, answers, rng):
    sample = draw_sample(audited(frame, answers), ("m", "f"), rng)
    found = {k: v for n in frame.columns[1:] for k, v in conditions_on(frame[n], sample).items()}
    return find_subgroups(found, sample, rng)[0]


def test_a_subgroup_is_found_where_there_is_one_and_nowhere_else():
    rng = np.random.default_rng(2)
    frame = people(2_000, rng)
    man, chance = frame.sex == "m", rng.random(2_000)
    [found, *_] = subgroups(frame, chance < 0.3 + 0.5 * (man & (frame.debt > 0.6)), rng)
    assert str(found).startswith("debt is over 0.") and found.low < 0.5 < found.high
    for _ in range(10):
        assert not subgroups(frame, rng.random(2_000) < 0.4, rng)
        assert not subgroups(frame, rng.random(2_000) < 0.3 + 0.2 * man, rng)


def test_no_condition_names_a_rare_value_or_one_persons_number(frame):
    sample = draw_sample(audited(frame, frame.debt > 0), ("m", "f"), np.random.default_rng(0))
    town = pd.Series(["Leeds"] * 500 + ["York"] * 390 + ["Tiny"] * 10, dtype="category")
    assert {one.value for one in conditions_on(town, sample)} == {"Leeds", "York"}
    assert not conditions_on(town, replace(sample, person=np.arange(900) // 50))
    pay = (50_000 + 9_000 * frame.income).round(2)
    assert {float(one.value) % 1000 for one in conditions_on(pay, sample)} == {0}


@pytest.mark.parametrize(
    ("income_low", "said"),
    [
        (0.05, "points: region +20.0 (uncertain: 0.0 to +28.0), income +9.0. The unexplained"),
        (-0.01, "is clear. The largest is region +20.0 (uncertain: 0.0 to +28.0)."),
    ],
)
def test_the_largest_part_is_named_even_if_it_is_uncertain(income_low, said):
    parts = [("region", 0.2, 0, 0.28), ("income", 0.09, income_low, 0.13), ("age", 0.01, -0.1, 0.1)]
    found = Explanation(
        groups=("m", "f"),
        rates=(0.6, 0.3),
        inputs_known=True,
        contributions=[
            Contribution(column=name, value=value, low=low, high=high, use=0.1, contrast=None)
            for name, value, low, high in parts
        ],
    )
    assert said in summary(found, DESIGN)[0]
