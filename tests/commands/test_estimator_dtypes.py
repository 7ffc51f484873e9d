"""An estimator gets the column names and the dtypes that it was fitted on."""

import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import fairicl as package
from fairicl import UsageError

ROWS = 600  # More than one batch, and the first has no "sales".
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "years  worked": RANDOM.integers(0, 10, ROWS),
        "children": RANDOM.integers(1, 4, ROWS),
        "pay grade": pd.Categorical(RANDOM.choice([3, 1, 2], ROWS), [3, 1, 2], ordered=True),
        "sex": pd.Categorical(RANDOM.choice(["M", "F"], ROWS), ["M", "F"]),
        "job": pd.Categorical(["clerk", "?", None] * 100 + ["sales", "clerk"] * 150),
        "zip": pd.Categorical(RANDOM.choice([30, 10, 20], ROWS)),
    }
)
MERIT = X["years  worked"] + 3 * (X["sex"] == "M") + 3 * (X["job"] == "?") + X["zip"].cat.codes
Y = (MERIT + 2 * X["pay grade"].cat.codes > 9).astype(int)
MODELS = {
    "lightgbm": lambda: LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1),
    "xgboost": lambda: XGBClassifier(n_estimators=30, n_jobs=1, enable_categorical=True),
}


@pytest.fixture(params=MODELS)
def unfitted(request):
    return MODELS[request.param]()


def evaluate(estimator, frame=X, **options):
    return package.evaluate(estimator, frame, protected="sex", positive=1, **options)


def assert_own_scores(predictions, estimator, frame=X):
    rows = frame.iloc[predictions["row_id"].astype(int)]
    assert len(rows) == len(frame)
    assert list(predictions["score"].astype(float)) == pytest.approx(
        list(estimator.predict_proba(rows)[:, 1])
    )


def assert_own_twins(predictions, estimator):
    other = X.assign(sex=X["sex"].map({"M": "F", "F": "M"}).astype(X["sex"].dtype).astype(str))
    other = other.astype({"sex": X["sex"].dtype}).iloc[predictions["row_id"].astype(int)]
    assert list(predictions["twin_prediction"].astype(int)) == list(estimator.predict(other))


@pytest.mark.parametrize("frame", [X, X.astype({"sex": str, "zip": int, "children": "category"})])
def test_a_dataframe_and_its_twins_get_the_models_own_predictions(unfitted, frame):
    estimator = unfitted.fit(X, Y)
    predictions = evaluate(estimator, frame, overrides=["counterfactual=true"]).predictions
    assert_own_scores(predictions, estimator)
    assert_own_twins(predictions, estimator)


def test_a_file_its_twins_and_predict_get_them_too(
    unfitted, fairicl, command, workdir, monkeypatch
):
    monkeypatch.delitem(sys.modules, "fitted", raising=False)
    estimator = unfitted.fit(X, Y)
    joblib.dump(estimator, "model.joblib")
    (workdir / "fitted.py").write_text("import joblib\nmodel = joblib.load('model.joblib')\n")
    X.to_csv("people.csv", index=False)
    keys = "data=table data.path=people.csv data.protected=sex data.positive=1 counterfactual=true"
    ran = fairicl("model=python", "model.function=fitted:model", *keys.split())
    assert ran.code == 0, ran.said
    assert_own_scores(ran.predictions(), estimator)
    assert_own_twins(ran.predictions(), estimator)

    X.tail(5).to_csv("new.csv", index=False)
    assert command("predict", ran.folder, "new.csv").code == 0
    scores = pd.read_csv("new-predicted.csv")["score"]
    assert list(scores) == pytest.approx(list(estimator.predict_proba(X.tail(5))[:, 1]))


def test_a_wrapped_model_gets_its_categories(unfitted):
    frame = X[["children", "sex", "job"]]
    scaling = make_column_transformer((StandardScaler(), ["children"]), remainder="passthrough")
    pipeline = make_pipeline(scaling.set_output(transform="pandas"), unfitted)
    for wrapped in (GridSearchCV(unfitted, {"max_depth": [3]}, cv=2), pipeline):
        estimator = wrapped.fit(frame, Y)
        as_text = frame.astype({"sex": str, "job": str})
        assert_own_scores(evaluate(estimator, as_text).predictions, estimator, frame)


def test_a_model_that_was_fitted_on_numbers_gets_numbers(unfitted):
    numbers = X[["children", "zip"]].astype(int)
    for estimator in (unfitted, make_pipeline(FunctionTransformer(abs), unfitted)):
        predictions = evaluate(estimator.fit(numbers, Y)).predictions
        assert_own_scores(predictions, estimator, numbers)


def test_a_swap_reaches_a_column_of_categories(unfitted):
    frame = X.assign(age=pd.Categorical(RANDOM.choice(["twenty", "sixty"], ROWS)))
    frame = frame.rename(columns={"age": "phrase"})
    estimator = unfitted.fit(frame, frame["phrase"] == "twenty")
    phrases = ["swap=phrases", "swap.phrases={young:[twenty],old:[sixty]}"]
    result = package.evaluate(estimator, frame, positive=1, overrides=phrases)
    assert (result.findings["swap"].verdict, result.metrics["swap_difference"]) == ("fail", 1)


def test_any_estimator_gets_the_dtypes_of_the_callers_frame():
    frame = X[:40].assign(
        band=pd.cut(X["children"][:40], [0, 1, 3]),
        hired_on=pd.date_range("2020-01-01", periods=40, tz="Europe/Paris"),
        born_on=pd.date_range("1990-01-01", periods=40, freq="36h"),
        height=np.linspace(1.5, 2, 40, dtype="float32"),
        awards=pd.array([1, None] * 20, dtype="Int64"),
        veteran=[True, False] * 20,
    )
    frame = frame.rename(columns={"years  worked": "years worked"})
    seen = []

    class Recorder:
        def predict(self, table):
            seen.append(table)
            return table["children"] % 2

    evaluate(Recorder(), frame)
    pd.testing.assert_frame_equal(seen[0], frame)


def test_a_column_that_the_estimator_lacks_is_named_before_any_call(unfitted):
    with pytest.raises(UsageError, match="fitted on a column named 'zip'"):
        evaluate(unfitted.fit(X, Y), X.drop(columns="zip"))
