"""Fitted mitigations aim at the verdict's rule: each column passes, and no intersection fails."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from fairicl import FairICLClassifier
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.operating_points import PointFinder
from fairicl.mitigation.rates import LabelledRows
from fairicl.notices import codes
from fairicl.reporting.mitigation_effects import before_after_sheet, effect_sentences
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.design import AttributeGroups, Design
from tests.mitigation.runs import evaluate
from tests.mitigation.scores import Sample, fitted

DATA = {"data": "table", "data.label": "hired", "data.positive": "Y", "data.checks": False}
BOTH = {"data.protected": ["sex", "race"], "criterion": "demographic_parity"}
GROUPS = tuple(f"{sex} & {race}" for sex, race in product("fm", "ab"))


def applicants(n=4000):
    """Past decisions favoured a club that goes with sex, and an area that goes with race."""
    rng = np.random.default_rng(0)
    male, white, skill = rng.random(n) < 0.5, rng.random(n) < 0.6, rng.normal(size=n)
    golf, north = male ^ (rng.random(n) < 0.15), white ^ (rng.random(n) < 0.15)
    merit = 2 * skill + 2 * (1 * golf + north - 1) + rng.normal(0, 0.5, n)
    return pd.DataFrame(
        {
            "sex": np.where(male, "Male", "Female"),
            "race": np.where(white, "White", "Black"),
            "skill": skill.round(1),
            "club": np.where(golf, "golf", "choir"),
            "area": np.where(north, "north", "south"),
            "job": rng.choice(["cook", "clerk"], n),
            "hired": np.where(merit > 0, "Y", "N"),
        }
    )


def design(**more) -> Design:
    attributes = tuple(
        AttributeGroups(name=name, reference=GROUPS[-1][at], values={g: g[at] for g in GROUPS})
        for name, at in (("sex", 0), ("race", -1))
    )
    settings = {"groups": GROUPS, "reference": GROUPS[-1], "attributes": attributes} | more
    return Design(classes=("N", "Y"), criterion="equal_opportunity", **settings)


def judged(sizes, tprs, **more):
    """Judge decisions with these true positive rates, given each intersection's positive rows."""
    labels = np.concatenate([np.arange(2 * n) < n for n in sizes])
    said = np.concatenate([np.arange(2 * n) < n * tpr for n, tpr in zip(sizes, tprs, strict=True)])
    rows = LabelledRows.of(labels, np.repeat(GROUPS, 2 * np.array(sizes)))
    constraint = Constraint.of(design(**more), rows, tolerance=0.2, basis="sample")
    return PointFinder(rows, constraint, 0.02, 4).of_decisions(said * 1.0)


def test_a_small_intersection_need_not_be_within_the_tolerance():
    sizes, tprs = (10, 200, 200, 200), (0.5, 0.8, 0.8, 0.8)
    point = judged(sizes, tprs)
    assert point.met and point.standing.ratios["tpr"] == pytest.approx(165 / 210 / 0.8)
    assert not judged(sizes, tprs, attributes=()).met


def test_a_column_must_be_within_the_tolerance_though_no_intersection_is_shown_to_miss_it():
    point = judged((20, 20, 20, 20), (0.6, 0.6, 0.8, 0.8))
    assert not point.met and point.standing.missed == ("sex=f",)
    assert point.standing.ratios["tpr"] == pytest.approx(0.75)


def test_an_intersection_that_fails_is_a_miss_though_it_cancels_in_both_columns():
    point = judged((200, 200, 200, 200), (0.4, 0.9, 0.9, 0.4))
    assert point.standing.ratios["tpr"] == 1
    assert not point.met and point.standing.shortfall > 0
    assert point.standing.missed and set(point.standing.missed) <= set(GROUPS)


@pytest.mark.parametrize("balanced", [False, True])
def test_a_value_has_the_tables_mix_of_the_other_column(balanced):
    population = dict(zip(GROUPS, [(100, 100), (900, 900)] * 2, strict=True))
    point = judged((50,) * 4, (0.6, 0.8, 0.8, 0.8), population=population, balanced=balanced)
    # By sex the ratio is 0.78 / 0.8. Race a is half women, so by race it is further from 1.
    assert point.standing.ratios["tpr"] == pytest.approx(0.7 / 0.8)
    point = judged((50,) * 4, (0.8, 0.6, 0.6, 0.8), population=population, balanced=balanced)
    assert point.standing.ratios["tpr"] == pytest.approx(0.62 / 0.78)


def test_thresholds_for_the_intersections_bring_both_columns_within_the_tolerance():
    rng = np.random.default_rng(0)
    group, labels = np.divmod(np.arange(1600) % 8, 2)
    scores = np.array([-2, -1, -1, 1])[group] + 2 * labels + rng.normal(size=1600)
    rows = Sample(scores, labels == 1, np.array(GROUPS, dtype=object)[group])
    assert {"sex=f", "race=a"} <= set(
        fitted(rows, method="calibrate", design=design()).standing.missed
    )
    decision = fitted(rows, design=design())
    said = pd.Series(decision.chances(rows.scores, rows.groups))[rows.labels]
    tprs = [said.groupby(by[rows.labels]).mean() for by in np.divmod(group, 2)]
    ratios = [tpr[0] / tpr[1] for tpr in tprs]
    assert decision.met and all(0.8 <= ratio <= 1.25 for ratio in ratios)
    assert decision.standing.ratios["tpr"] == pytest.approx(
        max(ratios, key=lambda r: abs(np.log(r)))
    )


def test_the_search_drops_each_columns_proxy_and_passes_where_the_original_fails():
    sizes = {"split.test_size": 1500, "split.calibration_size": 1000, "data.by": "job"}
    done = evaluate(DATA, BOTH, sizes, "model=boosting", "mitigation=search", frame=applicants())
    [search] = done.fitted.alternatives
    assert search.hidden == {"sex": "protected", "race": "protected"}
    assert {"club", "area"} <= set(search.chosen.dropped) and search.chosen.met
    assert {"fitted_by_attribute", "strata_not_fitted"} <= set(codes(done.fitted.notes))

    info = RunInfo(name="search", settings={"mitigation.basis": "population"})
    record = RunRecord(info, done.result)
    for result, verdict in ((record.unmitigated, "fail"), (record.result, "pass")):
        assert result.verdict.outcome == verdict
        assert [own["verdict"] for own in result.metrics["attributes"].values()] == [verdict] * 2

    table = {title.text: cells for title, *cells in before_after_sheet(record).rows}
    assert [title for title in table if title.endswith("together")] == [
        "DI ratio by sex and race together"
    ]
    sentences = " ".join(effect_sentences(record))
    for column, own in done.result.metrics["attributes"].items():
        before, after = table[f"DI ratio by {column}"]
        assert (before.tone, after.tone, after.text) == ("fail", "pass", f"{own['di_ratio']:.2f}")
        assert table[f"DI ratio by {column}, adjusted"][1].tone == "pass"
        assert f"made the decisions fairer, going by DI by {column}" in sentences


def test_a_saved_alternative_reads_neither_column_nor_their_copies(tmp_path):
    frame = applicants(600).drop(columns=["club", "area", "job"])
    X, y = frame.drop(columns="hired"), frame["hired"]
    X["title"] = X["sex"].map({"Male": "Mr", "Female": "Ms"})
    X["code"] = X["race"].map({"White": "k1", "Black": "k2"})
    model = FairICLClassifier("boosting", mitigation="search", overrides={"data.checks": False})
    model.fit(X, y, sensitive_features=X[["sex", "race"]])
    model.save(tmp_path / "saved")
    loaded = FairICLClassifier.load(tmp_path / "saved")
    assert loaded.classifier_.description.task.features == ("skill",)
    assert list(loaded.predict(X[["skill"]])) == list(model.predict(X))
