"""The Python interface: dicts and DataFrames, docstrings, and scikit-learn's conventions."""

import doctest
import inspect
import re

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fairicl as package
from fairicl import FairICLClassifier, UsageError
from tests.samples import people

COLUMNS = {"label": "approved", "positive": "Y", "protected": "sex"}
SETTINGS = {"model": "knn", "data": COLUMNS, "split.test_size": 40}


def test_a_frame_gives_what_its_file_gives(capsys, mlflow_runs):
    frame = people(300).set_axis(range(900, 600, -1))
    frame.to_csv("loans.csv", index=False)
    before = frame.copy()
    result = package.run(SETTINGS | {"hydra.run.dir": "frame"}, data=frame, progress=True)
    said = capsys.readouterr()
    assert (said.out, "Groups by sex" in said.err) == ("", True)
    assert frame.equals(before)
    test_rows = frame.iloc[result.predictions["row_id"]]
    predicted = FairICLClassifier.load("frame").predict(test_rows)
    assert predicted.tolist() == result.predictions["prediction"].tolist()

    filed = package.run(["data=table", "data.path=loans.csv", SETTINGS, "+note=file"])
    assert capsys.readouterr() == ("", "")
    assert filed.predictions.equals(result.predictions)
    second, first = mlflow_runs()
    assert second.info.run_name == f"{first.info.run_name} data.path=loans.csv note=file"


def test_a_sweep_over_values_and_a_frame():
    sweep = {"data.drop": [["age"], ["age", "debt"]]}
    jobs = package.multirun(SETTINGS, sweep=sweep, data=people(300))
    assert [job.info.config["data"]["drop"] for job in jobs] == sweep["data.drop"]
    assert "'data.drop=[age,debt]' data.path=FILE" in jobs[1].info.command


@pytest.mark.parametrize(
    ("settings", "data", "expected"),
    [
        ({"data": "adult"}, people(20), "choose data=table"),
        ({"data.test_path": "a.csv"}, people(20), "data.test_path to None"),
        ({}, [1, 2], "takes a pandas DataFrame"),
        (people(20), None, "data=frame"),
        ("model=knn", None, "as a list"),
    ],
)
def test_bad_arguments_are_named(settings, data, expected):
    with pytest.raises(UsageError, match=expected):
        package.run(settings, data=data)


def functions():
    """Results and errors are handed to users, who do not build them."""
    for name in package.__all__:
        thing = getattr(package, name)
        if inspect.isfunction(thing) or hasattr(thing, "fit"):
            yield name, thing


@pytest.mark.parametrize(("name", "thing"), list(functions()))
def test_each_argument_is_documented_beside_an_example(name, thing):
    assert ">>>" in thing.__doc__
    methods = [getattr(thing, key) for key in vars(thing) if not key.startswith(("_", "set_"))]
    for one in [thing, *filter(callable, methods)]:
        headings = re.findall(
            r"^ {0,4}\*{0,2}(\w+(?:, \w+)*)(?: ?:.*)?$", inspect.getdoc(one), re.M
        )
        documented = {"self", *", ".join(headings).split(", ")}
        assert set(inspect.signature(one).parameters) - documented == set(), one


@pytest.mark.parametrize("name", ["run", "multirun", "FairICLClassifier", "mask", "masking"])
def test_a_docstrings_example_runs(name):
    names = {"fairicl": package, "loans": people(900)}
    example = doctest.DocTestParser().get_doctest(
        getattr(package, name).__doc__, names, name, "", 0
    )
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)


def alternating(X):
    return np.arange(len(X)) % 2


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(monkeypatch):
    """Their tables have as few as ten rows, and no groups."""
    estimator = FairICLClassifier("knn", shots=3, demos="nearest", protected=alternating)
    # They vary only the seed, and composing the config for each fit would take half a minute.
    config = estimator._config()
    monkeypatch.setattr(
        FairICLClassifier,
        "_config",
        lambda self: config.model_copy(update={"seed": self.random_state}),
    )
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 50
