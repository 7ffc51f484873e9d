"""Each row of docs/mitigation.md's table: change a new row's group, and then leave it out."""

import pandas as pd
import pytest

from fairicl import FairICLClassifier, UsageError
from fairicl.data.tables import read_csv
from fairicl.experiment.saved import SavedClassifier
from fairicl.notices import codes
from fairicl.serving import _load_pyfunc
from tests.commands.judges import scoring
from tests.mitigation.runs import evaluate, fit
from tests.samples import people

HIDDEN = "data.hide_protected=true"
BLIND = "mitigation.methods=[calibrate] mitigation.demos=[]"


@pytest.mark.parametrize(
    ("words", "routes"),
    [
        ("model=knn", ("retrieval",)),
        (f"model=knn {HIDDEN}", ()),
        ("shots=0 mitigation=calibrate split.calibration_size=40", ("prompt",)),
        ("model=boosting mitigation=calibrate", ("model",)),
        (f"model=knn mitigation=calibrate {HIDDEN}", ()),
        ("model=knn mitigation=thresholds", ("threshold", "retrieval")),
        (f"model=knn mitigation=thresholds mitigation.tolerance=0.02 {HIDDEN}", ("threshold",)),
        ("model=knn mitigation=counterfactual", ()),
        ("shots=2 mitigation=counterfactual split.calibration_size=20", ()),
        (f"model=knn mitigation=auto {BLIND}", ("retrieval",)),
    ],
)
def test_the_group_is_asked_for_just_where_it_can_change_a_label(
    command, loans, gpt4, stub, workdir, words, routes
):
    stub.answer = scoring(bias=2.0)
    fitted = fit(*loans, *([] if "model=" in words else gpt4), *words.split())
    folder = workdir / "saved"
    SavedClassifier.of(fitted).save(folder)
    assert SavedClassifier.load(folder).group_routes == routes
    if "calibrate" in words:
        assert ("group_still_read" in codes(fitted.notes)) == bool(routes)

    new = people(200 if "model=" in words else 20, seed=3).drop(columns="approved")
    estimator, served = FairICLClassifier.load(folder), _load_pyfunc(str(folder))
    female, male = (estimator.predict(new.assign(sex=sex)).tolist() for sex in ("Female", "Male"))
    assert (female != male) == bool(routes)

    without = new.drop(columns="sex")
    without.to_csv("new.csv", index=False)
    stub.reset()
    predicted = command("predict", folder, "new.csv")
    if routes:
        assert predicted.code == 2 and "group can change its label through" in predicted.said
        for way in (estimator, served):
            with pytest.raises(UsageError, match="no column 'sex'"):
                way.predict(without)
    else:
        assert read_csv("new-predicted.csv")["prediction"].tolist() == female
        assert served.predict(without)["prediction"].tolist() == female
        for rows in (without, new.assign(sex=None), new.assign(sex="never seen")):
            assert estimator.predict(rows).tolist() == female
    assert stub.received == 0


def test_a_mean_over_bands_needs_no_number_for_them():
    table = people(300)
    X, y = table.drop(columns=["approved", "sex"]), table["approved"]
    settings = {
        "mitigation": "counterfactual",
        "overrides": ["data.cuts=[40]", "data.checks=false"],
    }
    fitted = FairICLClassifier("knn", **settings).fit(X, y, sensitive_features="age")
    pd.testing.assert_frame_equal(fitted.decisions(X), fitted.decisions(X.drop(columns="age")))


def test_a_run_fits_its_thresholds_by_the_sampling_weights(loans, workdir):
    table = people(3000)
    heavy = (table["sex"] == "Female") & (table["income"] < 45_000)
    table.assign(w=1 + 4 * heavy).to_csv(workdir / "loans.csv", index=False)
    words = ["model=knn", "data.weight=w", "mitigation=thresholds", "mitigation.tolerance=0.05"]
    metrics = evaluate(*loans, *words, "split.test_size=1000").result.metrics
    assert 0.8 <= metrics["di_ratio"] <= 1.25
    before = evaluate(*loans, *words[:2], "split.test_size=1000").result.metrics
    assert before["di_ratio"] < 0.6
