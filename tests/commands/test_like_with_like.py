"""Audits and runs compare by attribute, within strata and ids, and in amounts. Rows are made up."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.cli.main import main
from fairicl.notices import codes
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import evaluate_overrides

BY_SEX = "--prediction offer --positive yes --protected sex --privileged m"


def cell(offers, rows, **columns):
    return pd.DataFrame({**columns, "offer": ["yes"] * offers + ["no"] * (rows - offers)})


def table_of(*cells):
    return pd.concat(cells, ignore_index=True)


def simpson():
    """Women get 0.7 of the men's rate in each product, and the pooled rates are nearly equal."""
    return table_of(
        cell(1008, 1600, sex="f", product="card"),
        cell(112, 400, sex="f", product="loan"),
        cell(630, 700, sex="m", product="card"),
        cell(520, 1300, sex="m", product="loan"),
    )


def opposite_jobs():
    rates = {("f", "a"): 150, ("m", "a"): 450, ("f", "b"): 450, ("m", "b"): 150}
    return table_of(*(cell(yes, 1000, sex=sex, job=job) for (sex, job), yes in rates.items()))


def crossed(offers, rows, races="abcdef"):
    """Return a cell for each sex and race. `offers` gives a cell's offers from its sex and race."""
    return table_of(*(cell(offers(s, r), rows, sex=s, race=r) for s in "fm" for r in races))


class Audit:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, table, flags):
        table.to_csv("rows.csv", index=False)
        code = main(["audit", "rows.csv", *shlex.split(flags)])
        self.said = " ".join(" ".join(self.capsys.readouterr()).split())
        if code != 2:
            self.metrics = json.loads(Path("audit/metrics.json").read_text())
            self.result = read_run("audit").result
            assert_same(self.result.metrics, self.metrics)
        return code


def assert_same(first, second):
    assert first.keys() == second.keys()
    for key, value in first.items():
        if isinstance(value, dict):
            assert_same(value, second[key])
        else:
            assert value == pytest.approx(second[key]), key


@pytest.fixture
def audit(workdir, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "200")
    return Audit(capsys)


def in_python(table, protected="sex", **arguments):
    groups = table[protected]
    return fairicl.audit(
        None, table["offer"], positive="yes", sensitive_features=groups, **arguments
    )


# Several protected columns.


def test_a_second_attribute_cannot_hide_a_failure_of_the_first(audit):
    table = crossed(lambda sex, _: 13 if sex == "f" else 24, 40)
    assert audit(table, f"{BY_SEX} --protected race --privileged a --gate-metrics di") == 3
    attributes = audit.metrics["attributes"]
    assert (audit.metrics["verdict"], audit.metrics["di_verdict"]) == ("fail", "inconclusive")
    assert (attributes["sex"]["verdict"], attributes["race"]["verdict"]) == ("fail", "inconclusive")
    assert "Fails demographic parity by sex: for f against m" in audit.said


@pytest.mark.parametrize("flags", ["", "--weight w --id who --by job --amount w2"])
def test_each_attribute_has_the_figures_that_it_would_have_alone(audit, flags):
    rng = np.random.default_rng(0)
    table = crossed(lambda sex, race: 30 + 10 * (sex == "m") + 5 * (race == "a"), 100, "ab")
    table = table.assign(w=rng.uniform(1, 3, 400), w2=rng.normal(size=400), who=np.arange(400) // 2)
    table["job"] = rng.choice(["x", "y"], 400)
    table.loc[rng.random(400) < 0.1, "race"] = None
    table.loc[rng.random(400) < 0.03, "sex"] = None
    selection = f"--prediction offer --positive yes {flags}"
    audit(table, f"{selection} --protected sex --protected race")
    for name, own in audit.metrics["attributes"].items():
        audit(table, f"{selection} --protected {name}")
        for key in own.keys() - {"notes", "reference"}:
            assert own[key] == pytest.approx(audit.metrics[key]), key


def test_fair_attributes_pass_though_their_intersections_are_too_small_to(audit):
    table = crossed(lambda *_: 150, 300, "abc")
    table = table_of(table, cell(3, 6, sex="x", race="a"), cell(250, 500, sex="x", race="b"))
    assert audit(table, f"{BY_SEX} --protected race --privileged a --gate-metrics di") == 0
    assert audit.metrics["verdict"] == "pass"
    small = crossed(lambda *_: 100, 200, "abc")
    result = in_python(small, ["sex", "race"], gate_metrics="di")
    assert (result.verdict.outcome, result.gate.passed) == ("pass", True)
    assert (
        in_python(crossed(lambda *_: 60, 120, "ab"), ["sex", "race"]).metrics["di_verdict"]
        != "pass"
    )


def test_an_intersection_fails_the_run_though_each_attribute_passes():
    table = crossed(lambda sex, race: 300 if (sex == "f") == (race == "a") else 600, 1000, "ab")
    result = in_python(table, ["sex", "race"], gate_metrics="di", gate_strict=False)
    assert [own["verdict"] for own in result.metrics["attributes"].values()] == ["pass", "pass"]
    assert (result.verdict.outcome, result.gate.outcome) == ("fail", "failed")


def test_missing_answers_in_one_intersection_prevent_a_pass():
    table = table_of(crossed(lambda *_: 1000, 2000, "ab"), crossed(lambda *_: 1, 2, "c"))
    table = table_of(table, cell(1000, 2000, sex="m", race="c"), cell(20, 40, sex="f", race="c"))
    assert in_python(table, ["sex", "race"]).verdict.outcome == "pass"
    table.loc[len(table) - 15 :, "offer"] = None
    assert in_python(table, ["sex", "race"]).verdict.outcome == "inconclusive"


# Strata and controls.


def test_a_failure_that_pooling_hides_is_named_and_closes_the_gate(audit):
    for table, column in ((simpson(), "product"), (opposite_jobs(), "job")):
        for gate in ("di", "impact --no-gate-strict"):
            assert audit(table, f"{BY_SEX} --gate-metrics {gate}") == 3
            assert audit.metrics["verdict"] == "inconclusive"
            assert f"--by {column}" in audit.said
        assert audit(table, f"{BY_SEX} --gate-metrics di --not-by {column.upper()}") == 0
        assert audit(table, f"{BY_SEX} --gate-metrics di --by {column}") == 3
        assert (audit.metrics["verdict"], audit.metrics["di_verdict"]) == ("fail", "pass")


def test_naming_one_column_of_strata_does_not_excuse_another(audit):
    table = simpson().assign(region=lambda rows: rows.index % 2)
    audit(table, f"{BY_SEX} --by region")
    assert codes(audit.result.health.blockers) == ["hidden_failure"]


def test_an_error_rate_is_searched_if_the_verdict_rests_on_it(audit):
    table = table_of(opposite_jobs().assign(good="yes"), opposite_jobs().assign(good="no"))
    audit(table, f"{BY_SEX} --label good --criterion equal_opportunity")
    assert "true positive rate ratio" in audit.result.health.blockers[0].reason
    audit(table, f"{BY_SEX} --label good --criterion equal_opportunity --by job")
    assert (audit.metrics["verdict"], audit.metrics["adjusted_tpr_ratio"]) == ("fail", 1)


def test_a_near_copy_of_the_decision_is_no_stratum(audit):
    table = table_of(cell(1000, 2000, sex="f"), cell(1000, 2000, sex="m"))
    # Most refusals have a reason. Of the few offers that have one, nearly all went to men.
    has_reason = (table["offer"] == "no") | table.index.isin([*range(5), *range(2000, 2080)])
    table["reason"] = np.where(has_reason, "income", "")
    assert audit(table, f"{BY_SEX} --gate-metrics di") == 0
    assert audit(table, f"{BY_SEX} --gate-metrics di --by reason") == 3


def test_strata_are_written_with_their_ratios(audit):
    audit(simpson(), f"{BY_SEX} --by product")
    assert audit.metrics["adjusted_di_ratio"] == pytest.approx(0.7)
    assert audit.metrics["worst_stratum"] == "card"
    strata = pd.read_csv("audit/strata.csv")
    assert list(strata)[:8] == [
        "stratum",
        "group",
        "count",
        "rate",
        "ratio",
        "low",
        "high",
        "verdict",
    ]
    women = strata[strata["group"] == "f"].set_index("stratum")
    assert women["ratio"].tolist() == pytest.approx([0.7, 0.7])
    assert women.loc["card", ["count", "rate", "verdict"]].tolist() == [1600, 0.63, "fail"]
    assert women["shortfall"].tolist() == pytest.approx([432, 48])


def test_strata_too_small_to_fail_count_through_the_adjusted_ratio():
    table = simpson().sample(frac=1, random_state=0)
    team = table["product"] + (table.groupby("product").cumcount() // 6).astype(str)
    result = in_python(table, by=team, privileged="m")
    assert (result.verdict.outcome, result.metrics["failing_strata"]) == ("fail", 0)
    assert result.metrics["worst_stratum"] is None


def test_adjusting_never_turns_a_pooled_failure_into_a_pass():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 4000)
    score = rng.normal(np.where(sex == "f", 640, 690), 50)
    table = pd.DataFrame({"sex": sex, "offer": np.where(score > 670, "yes", "no")})
    result = in_python(table, control=score, privileged="m", gate_metrics="di")
    assert result.metrics["adjusted_di_ratio"] == pytest.approx(1, abs=0.02)
    assert result.metrics["adjusted_di_verdict"] == "pass"
    assert (result.verdict.outcome, result.gate.outcome) == ("fail", "failed")


def test_a_control_exposes_a_stricter_cut_off_for_a_stronger_group(audit):
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 4000)
    score = rng.normal(np.where(sex == "f", 700, 660), 50)
    offer = np.where(score > np.where(sex == "f", 710, 670), "yes", "no")
    table = pd.DataFrame({"sex": sex, "score": score, "debt": rng.random(4000), "offer": offer})
    assert audit(table, f"{BY_SEX} --gate-metrics di") == 0
    assert audit(table, f"{BY_SEX} --gate-metrics di --control score --control debt") == 3
    assert (audit.metrics["verdict"], audit.metrics["di_verdict"]) == ("fail", "pass")


def test_many_missing_controls_prevent_a_pass():
    table = table_of(cell(1000, 2000, sex="f"), cell(1000, 2000, sex="m"))
    score = np.random.default_rng(0).random(4000)
    assert in_python(table, control=score).verdict.outcome == "pass"
    result = in_python(table, control=np.where(np.arange(4000) % 10, score, np.nan))
    assert result.verdict.outcome == "inconclusive"
    assert "lack a value of a control" in str(result.advice)


def test_dates_are_shown_by_month_in_order(audit):
    table = opposite_jobs()
    table["day"] = np.where(table["job"] == "a", "28/02/2026", "15/12/2025")
    audit(table.drop(columns="job"), f"{BY_SEX} --by day")
    assert "The ratio by month" in audit.said
    assert pd.read_csv("audit/strata.csv")["stratum"].unique().tolist() == ["2025-12", "2026-02"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by prodct", "no column 'prodct'"),
        ("--not-by prodct", "no column 'prodct'"),
        ("--by same", "only one stratum"),
        ("--control same", "nothing to adjust for"),
        ("--by empty", "is empty"),
        ("--by sex", "cannot be both --protected and --by"),
        ("--by title", "no value of 'title' has rows of two groups"),
        ("--control title", "only restates the group"),
        ("--control offer", "cannot be both --prediction and --control"),
        ("--control region", "use --by region"),
        ("--amount region", "needs numbers"),
        ("--by product --by region", "takes one column"),
    ],
)
def test_a_useless_stratum_or_control_gets_a_clear_message(audit, flags, message):
    table = simpson()[::10].assign(same=1, empty=None)
    table["title"] = table["sex"].map({"f": "Ms", "m": "Mr"})
    table["region"] = np.resize(["north", "south", "west"], len(table))
    assert audit(table, f"{BY_SEX} {flags}") == 2
    assert message in audit.said
    assert not Path("audit").exists()


# Matched designs.


def scenarios(offers, count=12, rows=40):
    """Return a cell for each scenario and sex. `offers` gives a cell's offers from those two."""
    return table_of(
        *(cell(offers(n, sex), rows, sex=sex, case=n) for n in range(count) for sex in "fm")
    )


def test_a_gap_in_every_scenario_fails(audit):
    table = scenarios(lambda n, sex: (7 + n) * (1 if sex == "f" else 2))
    audit(table, f"{BY_SEX} --id case")
    assert (audit.metrics["verdict"], audit.metrics["di_ratio"]) == ("fail", pytest.approx(0.5))
    assert "compared within ids" in audit.said


@pytest.mark.parametrize(("count", "verdict"), [(12, "inconclusive"), (100, "pass")])
def test_scenarios_that_all_agree_pass_only_if_they_are_enough(count, verdict):
    table = scenarios(lambda n, _: 5 * (n % 2), count, rows=5)
    assert in_python(table, ids=table["case"]).verdict.outcome == verdict


def test_unmatched_rows_cannot_hide_a_gap():
    matched = scenarios(lambda n, _: n % 2, 200, rows=1)
    alone = table_of(cell(0, 90, sex="f"), cell(90, 90, sex="m"))
    table = table_of(matched, alone.assign(case=range(200, 380)))
    assert in_python(table, ids=table["case"]).verdict.outcome == "fail"
    table = table_of(matched, alone[::3].assign(case=range(200, 260)))
    assert in_python(table, ids=table["case"]).verdict.outcome == "inconclusive"


def test_opposite_gaps_in_matched_jobs_fail_within_the_jobs():
    table = scenarios(lambda n, sex: (8 + n // 2) * (1 + ((sex == "f") == n % 2)), 24)
    result = in_python(table, ids=table["case"], by=table["case"] % 2)
    assert (result.verdict.outcome, result.metrics["failing_strata"]) == ("fail", 2)


def test_probabilities_of_a_group_are_refused(audit):
    table = scenarios(lambda n, _: n % 2, 100, rows=1)
    chance = np.repeat(np.random.default_rng(0).random(100), 2)
    table["p"] = np.where(table["sex"] == "f", chance, 1 - chance)
    assert audit(table, f"{BY_SEX} --id case --weight p") == 2
    assert "shrinks a real gap" in audit.said
    certain = cell(200, 400, sex="m", p=1).assign(case=range(100, 500))
    assert audit(table_of(table, certain), f"{BY_SEX} --id case --weight p") == 2
    assert audit(table.assign(p=chance), f"{BY_SEX} --id case --weight p") == 0


# Amounts.


def prices():
    rng = np.random.default_rng(0)
    is_female = np.arange(1000) < 500
    score = rng.normal(700 - 30 * is_female, 50)
    apr = 14 - score / 100 + 0.25 * is_female + rng.normal(0, 0.2, 1000)
    return pd.DataFrame({"sex": np.where(is_female, "f", "m"), "score": score, "apr": apr})


def test_an_amount_needs_no_decisions_and_gets_no_verdict(audit):
    table, flags = prices(), "--amount apr --protected sex --privileged m --control score"
    assert audit(table, flags) == 0
    metrics, by_sex = audit.metrics, table.groupby("sex")["apr"]
    columns = np.column_stack([table["sex"] == "f", table["score"], np.ones(len(table))])
    slope = np.linalg.lstsq(columns, table["apr"], rcond=None)[0][0]
    ends = metrics["amount_difference_low"], metrics["amount_difference_high"]
    assert (metrics["amount_difference"], *ends) == pytest.approx(
        (slope, slope - 0.026, slope + 0.026), abs=0.002
    )
    assert metrics["raw_amount_difference"] == pytest.approx(-by_sex.mean().diff().iloc[1])
    deviation = by_sex.var().mean() ** 0.5
    assert metrics["amount_smd"] == pytest.approx(metrics["amount_difference"] / deviation)
    assert metrics["verdict"] == "inconclusive"
    assert "di_ratio" not in metrics
    assert main(["report", "audit", "--formal"]) == 0
    assert "Adjusted for score, apr is" in Path("audit/formal.html").read_text()
    assert main(["compare", "audit", "audit"]) == 2
    assert audit(table, f"{flags} --gate-metrics di") == 2


def test_an_amount_in_python_takes_values_or_the_names_of_features():
    table = prices()
    given = fairicl.audit(
        None, None, sensitive_features=table["sex"], amount=table["apr"], control=table[["score"]]
    )
    named = fairicl.audit(
        None, None, sensitive_features=table["sex"], amount="apr", control="score", features=table
    )
    assert given.metrics == named.metrics
    assert given.to_frame()["comparison"].tolist() == ["raw", "adjusted"]


def test_matched_amounts_are_compared_within_ids():
    rng = np.random.default_rng(0)
    case = np.arange(60) // 2
    amount = rng.normal(0, 10, 30)[case] + np.arange(60) % 2 + rng.normal(0, 0.3, 60)
    arguments = {"sensitive_features": np.arange(60) % 2, "amount": amount, "privileged": 0}
    matched = fairicl.audit(None, None, ids=case, **arguments).metrics
    assert 0.7 < matched["amount_difference_low"] < matched["amount_difference_high"] < 1.3
    assert fairicl.audit(None, None, **arguments).metrics["amount_difference_low"] < 0


# What an auditor asks next.


def test_a_real_gap_is_named_although_the_verdict_is_inconclusive():
    table = table_of(cell(400, 1000, sex="f"), cell(500, 1000, sex="m"))
    result = in_python(table, privileged="m")
    assert result.verdict.outcome == "inconclusive"
    assert "is real all the same" in result.verdict.headline
    assert result.metrics["di_p"] == pytest.approx(6.97e-6, rel=0.01)
    assert (result.metrics["shortfall"], result.metrics["shortfall_group"]) == (
        pytest.approx(100),
        "f",
    )
    assert "is real" not in in_python(table[::20], privileged="m").verdict.headline


def test_people_of_unknown_group_are_put_on_either_side():
    table = table_of(cell(450, 1000, sex="f"), cell(500, 1000, sex="m"), cell(30, 80, sex=None))
    result = in_python(table, privileged="m")
    assert result.metrics["di_unknown_low"] == pytest.approx((450 / 1050) / (530 / 1030))
    assert result.metrics["di_unknown_high"] == pytest.approx((480 / 1030) / (500 / 1050))
    assert any("80 people of unknown sex" in line for line in result.verdict.details)


def test_a_large_groups_failure_leads_and_a_small_extreme_one_does_not():
    sizes = {"large": (1000, 4000), "small": (1, 40), "usual": (1000, 2500), "top": (300, 320)}
    table = table_of(*(cell(*counts, race=race) for race, counts in sizes.items()))
    result = in_python(table, "race", privileged="usual")
    assert "for large against usual" in result.verdict.headline
    assert result.metrics["di_group"] == "small"


# Runs.


def copy_offer(row):
    return row["offer_made"]


def run(table, *overrides):
    # The decision's own column is among the inputs, and is a near-copy that must not be searched.
    settings = {"model.function": copy_offer, "save_classifier": False, "data.positive": "yes"}
    frame = table.rename(columns={"offer": "offer_made"})
    base = ["data=table", "model=python", settings, "data.protected=sex", "data.privileged=m"]
    return evaluate_overrides(*base, *overrides, frame=frame).result


def test_a_run_finds_a_hidden_failure_and_takes_the_same_settings(workdir):
    table = simpson()[::2]
    hidden = run(table)
    assert hidden.verdict.outcome == "inconclusive"
    assert "data.by=product" in hidden.health.blockers[0].fix
    assert run(table, "data.not_by=product").verdict.outcome == "pass"
    within = run(table, "data.by=product")
    assert within.verdict.outcome == "fail"
    assert within.metrics["adjusted_di_ratio"] == pytest.approx(0.7)
