"""Odd rows neither open a gate nor garble a comparison of like with like. Rows are made up."""

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.reporting.tracking_files import gather_run
from fairicl.results.record import RunInfo, RunRecord
from tests.commands.test_like_with_like import (
    cell,
    crossed,
    in_python,
    run,
    scenarios,
    simpson,
    table_of,
)

LENIENT = {"gate_metrics": "di", "gate_strict": False}


def couples(offers):
    """Return 2,000 couples. In each, the woman applies for one job and the man for the other."""
    places = ("f", "a"), ("f", "b"), ("m", "b"), ("m", "a")
    table = table_of(*(cell(offers(sex, job), 1000, sex=sex, job=job) for sex, job in places))
    return table.assign(couple=np.tile(np.arange(2000), 2))


def opposite_gaps(sex, job):
    return 150 if (sex == "f") == (job == "a") else 450


def test_ids_that_span_the_strata_cannot_hide_a_failure_in_them():
    table = couples(opposite_gaps)
    searched = in_python(table, ids=table["couple"], features=table[["job"]])
    assert codes(searched.health.blockers) == ["hidden_failure"]
    named = in_python(table, ids=table["couple"], by=table["job"])
    assert (named.verdict.outcome, named.metrics["failing_strata"]) == ("fail", 2)


def test_ids_that_span_the_strata_do_not_hold_back_a_fair_classifier():
    table = couples(lambda sex, job: 400)
    assert in_python(table, ids=table["couple"], by=table["job"]).verdict.outcome == "pass"


def test_matched_rows_cannot_hide_a_failure_of_the_unmatched_ones_in_their_stratum():
    alone = couples(opposite_gaps)
    alone["case"] = 1000 + alone.index // 10
    matched = scenarios(lambda n, _: n % 2, 500, rows=1)
    table = table_of(alone, matched.assign(job=np.where(matched["case"] < 250, "a", "b")))
    result = in_python(table, ids=table["case"], by=table["job"])
    assert result.matched
    assert (result.verdict.outcome, result.metrics["failing_strata"]) == ("fail", 2)


def test_a_gate_compares_within_ids_although_an_answer_is_missing():
    counts = {("f", 1): (10, 16), ("m", 1): (7, 7), ("f", 0): (1, 4), ("m", 0): (5, 13)}
    table = table_of(*(cell(*counts[s, n % 2], sex=s, case=n) for n in range(200) for s in "fm"))
    table.loc[0, "offer"] = None
    result = fairicl.audit(
        np.where(table.index % 3, "yes", "no"),
        table["offer"],
        positive="yes",
        sensitive_features=table["sex"],
        ids=table["case"],
        criterion="demographic_parity",
        gate_metrics="di",
    )
    assert (result.verdict.outcome, result.gate.passed) == ("fail", False)


def test_a_lenient_gate_is_closed_by_many_missing_controls():
    table = crossed(lambda sex, race: 100, 200, "ab")
    score = pd.Series(table.index % 7)
    assert in_python(table, control=score, **LENIENT).gate.passed
    assert not in_python(table, control=score.where(table.index % 2 == 0), **LENIENT).gate.passed


def test_a_lenient_gate_is_closed_by_answers_that_one_protected_column_lacks():
    table = table_of(crossed(lambda sex, race: 100, 200, "ab"), pd.DataFrame({"sex": ["f"] * 30}))
    gate = in_python(table, ["sex", "race"], **LENIENT).gate
    assert [check.name for check in gate.checks if not check.passed] == ["answered"]


def test_a_lenient_gate_is_closed_by_a_gap_in_the_unmatched_rows():
    alone = table_of(cell(0, 5, sex="f"), cell(5, 5, sex="m")).assign(case=range(12, 22))
    table = table_of(scenarios(lambda n, _: n % 2, 12, rows=1), alone)
    assert not in_python(table, ids=table["case"], **LENIENT).gate.passed


def test_rounds_do_not_stop_on_a_pooled_pass_while_a_column_shows_a_gap(workdir):
    result = run(simpson(), "until=verdict")
    assert result.verdict.outcome == "inconclusive"
    assert codes(result.health.blockers) == ["hidden_failure"]
    assert run(simpson(), "until=verdict", "data.not_by=product").verdict.outcome == "pass"


def test_rounds_wait_for_a_stratum_that_shows_a_gap(workdir):
    table = couples(lambda sex, job: 680 if (sex == "f") == (job == "a") else 950)
    result = run(table.drop(columns="couple"), "until=verdict", "data.by=job")
    assert result.verdict.outcome == "fail"


def test_a_hidden_impact_ratio_has_the_worse_off_group_first():
    table = couples(lambda sex, job: 1000 - opposite_gaps(sex, job) // 3)
    result = in_python(table, features=table[["job"]], adverse=True, gate_metrics="impact")
    assert "the impact ratio of" in result.verdict.headline
    assert " is 0.33 " in result.verdict.headline


# Amounts.

PEOPLE = crossed(lambda sex, race: 20, 40, "abc").assign(
    score=lambda table: np.sin(table.index), pay=lambda table: 50 + np.cos(table.index)
)


def amounts(amount, protected="sex", **arguments):
    groups = PEOPLE[protected]
    return fairicl.audit(None, None, sensitive_features=groups, amount=amount, **arguments)


@pytest.mark.parametrize("amount", [np.full(len(PEOPLE), 0.1), 7.3 + 0.7 * PEOPLE["score"]])
def test_rounding_is_no_difference_in_an_amount(amount):
    result = amounts(pd.Series(amount, name="apr"), control=PEOPLE["score"])
    assert [result.metrics[f"amount_difference{end}"] for end in ("", "_low", "_high")] == [0] * 3
    assert "apr is the same for" in result.verdict.headline


def test_a_flat_price_for_each_group_has_no_standardised_difference():
    result = amounts(np.where(PEOPLE["sex"] == "f", 0.1, 0.3), privileged="m")
    assert result.metrics["amount_difference"] == pytest.approx(-0.2)
    assert result.metrics["amount_smd"] is None


def test_the_only_amount_in_a_group_is_not_given_away():
    pay = PEOPLE["pay"].where(PEOPLE["race"] != "c")
    pay[PEOPLE["race"].eq("c").idxmax()] = 777.25
    result = amounts(pay, "race", privileged="a")
    assert result.to_frame()["group"].tolist() == ["b"]
    assert "groups_without_amount" in codes(result.notices)


@pytest.mark.parametrize("protected", ["sex", ["sex", "race"]])
def test_amounts_of_one_group_alone_are_explained(protected):
    pay = PEOPLE["pay"].where((PEOPLE["sex"] == "f") & (PEOPLE["race"] == "a"))
    assert amounts(pay, protected).to_frame().empty
    assert "groups_without_amount" in codes(in_python(PEOPLE, protected, amount=pay).notices)


def test_mlflow_gets_each_protected_columns_amounts_without_rows(tmp_path):
    result = in_python(PEOPLE, ["sex", "race"], amount=PEOPLE["pay"])
    gather_run(RunRecord(RunInfo(name="run"), result, tmp_path), tmp_path, with_rows=False)
    attributes = set(pd.read_csv(tmp_path / "amounts.csv")["attribute"])
    assert attributes == {"sex", "race", "sex and race"}


# The arguments of `fairicl.audit`.


def test_years_are_strata_and_not_months():
    result = in_python(PEOPLE, by=2019 + PEOPLE.index % 2)
    assert set(result.predictions["stratum"]) == {"2019", "2020"}


@pytest.mark.parametrize("role", ["control", "amount"])
def test_durations_are_not_taken_for_nanoseconds(role):
    waits = pd.to_timedelta(PEOPLE["pay"].where(PEOPLE.index > 0), unit="D")
    with pytest.raises(UsageError, match="holds dates or durations"):
        in_python(PEOPLE, **{role: waits})


@pytest.mark.parametrize(
    ("controls", "names"),
    [
        ([], ()),
        ([PEOPLE["score"], PEOPLE["score"] ** 2], ("score", "control 2")),
        ([PEOPLE["score"].to_numpy(), PEOPLE["pay"].to_numpy()], ("control 1", "control 2")),
    ],
)
def test_every_control_in_a_list_is_used(controls, names):
    assert in_python(PEOPLE, control=controls).design.factors.controls == names


def test_not_by_needs_features():
    with pytest.raises(UsageError, match="not_by names columns of features"):
        in_python(PEOPLE, not_by="job")
