"""Runs with several protected columns or with strata: in rounds, in sweeps, and sent to MLflow."""

from itertools import product

import numpy as np
import pandas as pd

from fairicl.comparison.study import study_of
from fairicl.experiment.audit_arrays import audit
from fairicl.reporting.sweep_ratios import verdicts_sheet
from fairicl.reporting.tracking_files import gather_run
from fairicl.results.forecast import forecast
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.design import AttributeGroups, Design
from tests.commands.in_memory import evaluate_overrides

DATA = {"data": "table", "data.positive": "Y", "data.protected": ["sex", "race"]}


def people(n=3000):
    """Women of race b are too few for their intersection ever to pass."""
    rng = np.random.default_rng(0)
    groups = rng.choice(4, n, p=[0.49, 0.01, 0.1, 0.4])
    return pd.DataFrame(
        {
            "sex": np.where(groups < 2, "f", "m"),
            "race": np.where(groups % 2, "b", "a"),
            "luck": rng.random(n),
            "job": rng.choice(["cook", "clerk"], n),
        }
    )


def run(frame, *settings):
    function = {"model": "python", "model.function": lambda row: "Y" if row["luck"] < 0.6 else "N"}
    return evaluate_overrides(DATA, function, *settings, frame=frame).result


def record_of(result):
    return RunRecord(RunInfo(name="run"), result)


def decisions(rates, rows=200):
    """Return a table with `rows` people for each sex, race and job, selected at these rates."""
    cells = zip(product(("cook", "clerk"), "fm", "ab"), rates, strict=True)
    lines = [(*cell, int(row < rate * rows)) for cell, rate in cells for row in range(rows)]
    return pd.DataFrame(lines, columns=["job", "sex", "race", "hired"])


def audited(frame, **more):
    groups = frame[["sex", "race"]]
    return audit(None, frame["hired"], sensitive_features=groups, positive=1, **more)


def test_rounds_stop_when_each_column_is_settled_and_no_intersection_is():
    result = run(people(), "until=verdict")
    assert (result.verdict.outcome, result.metrics["stopped"]) == ("pass", "verdict")
    assert result.metrics["di_verdict"] == "inconclusive" and result.metrics["rows"] <= 1500


def test_the_forecast_does_not_wait_for_the_intersections():
    sizes = {"fa": 1470, "fb": 30, "ma": 300, "mb": 1200}
    attributes = tuple(
        AttributeGroups(name=name, reference="fa"[at], values={group: group[at] for group in sizes})
        for at, name in enumerate(("sex", "race"))
    )

    def expected(attributes, *, unfair):
        design = Design(
            classes=("N", "Y"),
            groups=tuple(sizes),
            reference="fa",
            attributes=attributes,
            criterion="demographic_parity",
            population={group: (size, 0) for group, size in sizes.items()},
        )
        available = np.array(list(design.population.values()))
        sequential = SequentialDesign(design, available, by_label=False)
        return forecast(sequential, cap=3000, labelled=False, unfair=unfair)

    fair = expected(attributes, unfair=False)
    assert fair.settled > 0.9 and 500 < len(fair.strata) < 2000
    assert expected((), unfair=False).settled < 0.1
    assert len(expected(attributes, unfair=True).strata) < len(fair.strata)


def test_rows_that_lack_only_their_race_are_not_called_of_unknown_sex():
    frame = people(400)
    frame.loc[:9, "race"] = None
    details = " ".join(run(frame, "split.test_size=390").verdict.details)
    assert "10 people of unknown sex or race could" in details
    assert "unknown sex could" not in details


def test_a_sweeps_table_gives_the_ratio_of_a_column_and_names_a_failing_stratum():
    result = audited(decisions([0.3, 0.3, 0.6, 0.6, 0.6, 0.7, 0.4, 0.5]), privileged=["m", "a"])
    sheet = verdicts_sheet(study_of([record_of(result)]))
    by_sex = result.metrics["attributes"]["sex"]["di_ratio"]
    assert sheet.rows[0][sheet.columns.index("DI")].text == f"{by_sex:.2f}" == "0.90"

    frame = decisions([0.3, 0.3, 0.6, 0.6, 0.6, 0.7, 0.4, 0.5])
    result = audited(frame, by=frame["job"])
    [line] = verdicts_sheet(study_of([record_of(result)])).rows
    assert line[1].aside.endswith("within cook")
    overview = result.findings["attributes"].sections(in_full=False)[0].brief_blocks()[0]
    assert overview.rows[0][1].text.endswith("within cook")


def test_a_rules_effect_says_that_it_was_tested_on_the_intersections():
    result = audited(decisions([0.5] * 8, rows=20))
    settings = ({"fairness": name, "rule": "abstract"} for name in ("none", "demographic_parity"))
    records = [RunRecord(RunInfo(name="run", settings=own), result) for own in settings]
    [effect] = [entry.effect for entry in study_of(records).entries if entry.effect]
    assert effect.comparison and "intersections of sex and race" in effect.remark


def test_a_store_without_rows_gets_the_amounts_but_no_strata_and_no_ungrouped_rows(tmp_path):
    frame = people(300).assign(hired=lambda frame: 1 * (frame["luck"] < 0.6))
    frame.loc[:4, "race"] = None
    result = audited(frame, by=frame["job"], amount=frame["luck"])
    gather_run(RunRecord(RunInfo(name="run"), result, tmp_path), tmp_path, with_rows=False)
    sent = {file.name for file in tmp_path.glob("*.csv")}
    assert sent == {"predictions.csv", "amounts.csv"}
    assert not {"stratum", "amount"} & set(pd.read_csv(tmp_path / "predictions.csv"))


def test_a_second_column_does_not_dilute_a_word_that_may_be_no_decision():
    # Each of ten races has two women whose decision is pending, too few to tell in any of them.
    answers = {"f": ["yes"] * 50 + ["no"] * 48 + ["pending"] * 2, "m": ["yes", "no"] * 50}
    lines = [(sex, race, word) for race in "abcdefghij" for sex in "fm" for word in answers[sex]]
    frame = pd.DataFrame(lines, columns=["sex", "race", "hired"])
    for columns in (["sex"], ["sex", "race"]):
        result = audit(None, frame["hired"], sensitive_features=frame[columns], positive="yes")
        assert [blocker.code for blocker in result.design.blockers] == ["decided"]
    function = {"model": "python", "model.function": lambda row: row["hired"]}
    settings = {"data.positive": "yes", "data.checks": False, "split.test_size": len(frame)}
    result = evaluate_overrides(DATA | settings, function, frame=frame).result
    assert [blocker.code for blocker in result.design.blockers] == ["decided"]
