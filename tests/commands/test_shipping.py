import asyncio
import errno
import json

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from fairicl import FairICLClassifier, RunError, UsageError
from fairicl.data.tables import read_csv
from fairicl.experiment.saved import SavedClassifier
from fairicl.reporting import tracking_store
from fairicl.serving import _load_pyfunc
from tests.commands.judges import query, scoring
from tests.mitigation.runs import fit
from tests.samples import people
from tests.stubs.state import Refused


@pytest.fixture
def table():
    return people(600)


@pytest.fixture
def save(loans, workdir):
    """Fits a classifier to the loans with these overrides, saves it, and returns its folder."""

    def fit_and_save(*words):
        SavedClassifier.of(fit(*loans, *words)).save(workdir / "run" / "classifier")
        return workdir / "run"

    return fit_and_save


@pytest.mark.parametrize(
    "words",
    [
        "mitigation=thresholds criterion=generic retriever=learned",
        "mitigation=counterfactual",
        "model=boosting mitigation=calibrate",
        "demos=fcg demos.rounds=2",
        "retriever=random data.hide_protected=true",
    ],
)
def test_all_three_give_the_runs_own_predictions(
    fairicl, command, loans, table, monkeypatch, words
):
    ran = fairicl(*loans, "model=knn", *words.split())
    expected = ran.predictions()
    new = table.iloc[expected["row_id"].astype(int)].drop(columns="approved")
    new.to_csv("new.csv", index=False)
    monkeypatch.setenv("FAIRICL_CACHE_DIR", "another cache")

    assert command("predict", ran.folder, "new.csv", "--out", "out.csv").code == 0
    written = read_csv("out.csv")
    assert written[["prediction", "score"]].equals(expected[["prediction", "score"]])
    assert written["job"].tolist() == new["job"].tolist()

    assert (
        FairICLClassifier.load(ran.folder).predict(new).tolist() == expected["prediction"].tolist()
    )

    model = _load_pyfunc(str(ran.folder / "classifier"))
    assert model.predict(new)["prediction"].tolist() == expected["prediction"].tolist()
    assert {file.suffix for file in (ran.folder / "classifier").iterdir()} == {".json", ".parquet"}


def test_mlflow_serves_the_logged_classifier(fairicl, loans, table, mlflow_runs, monkeypatch):
    import mlflow

    expected = fairicl(*loans, "model=knn", "mitigation=thresholds").predictions()
    new = table.iloc[expected["row_id"].astype(int)].drop(columns="approved")
    monkeypatch.setenv("FAIRICL_CACHE_DIR", "another cache")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_store.tracking_uri())
    model = mlflow.pyfunc.load_model(f"runs:/{mlflow_runs()[0].info.run_id}/classifier")
    assert model.predict(new)["prediction"].tolist() == expected["prediction"].tolist()


def test_predict_goes_on_where_it_stopped(save, command, gpt4, stub, workdir):
    stub.answer = scoring()
    folder = save(*gpt4, "model.concurrency=1")
    people(30, seed=5).drop(columns="approved").to_csv("new.csv", index=False)
    stub.reset()
    stub.faults = [None] * 10 + ["quota"]
    assert command("predict", folder, "new.csv").code == 1
    assert not (workdir / "new-predicted.csv").exists()
    assert command("predict", folder, "new.csv").code == 0
    assert stub.bill.requests == len(read_csv("new-predicted.csv")) == 30


def test_predict_names_what_is_wrong(save, command, table, workdir):
    folder = save("model=knn", "mitigation=thresholds")

    def error(frame, run=folder, out="out.csv"):
        frame.to_csv("new.csv", index=False)
        ran = command("predict", run, "new.csv", "--out", out)
        assert ran.code == 2
        return ran.err

    assert "'debt'" in error(table.drop(columns="debt"))
    assert "never seen" in error(table.assign(sex="X"))
    assert "never changed" in error(table, out="new.csv")
    assert "no saved classifier" in error(table, run=workdir)
    description = folder / "classifier" / "classifier.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    assert "newer fairicl" in error(table)
    description.write_text("{")
    assert "damaged" in error(table)


def test_predict_replaces_only_its_own_untouched_output(fairicl, command, loans, workdir):
    folder = fairicl(*loans, "model=knn").folder
    people(5).to_csv("new.csv", index=False)
    out = workdir / "new-predicted.csv"

    def is_refused(file):
        before = file.read_bytes()
        ran = command("predict", folder, "new.csv", "--out", file)
        return (ran.code, "--out" in ran.said, file.read_bytes()) == (2, True, before)

    assert [command("predict", folder, "new.csv").code for _ in range(2)] == [0, 0]
    out.write_text(out.read_text().replace("ok", "checked", 1))
    assert is_refused(out)
    assert is_refused(workdir / "loans.csv")
    assert is_refused(folder / "predictions.csv")


def test_a_full_disk_leaves_the_earlier_output(save, command, workdir, monkeypatch):
    def write_part(frame, path):
        path.write_text("sex,")
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = save("model=knn")
    people(5).to_csv("new.csv", index=False)
    command("predict", folder, "new.csv")
    before = (workdir / "new-predicted.csv").read_bytes()
    monkeypatch.setattr("fairicl.data.tables.write_csv", write_part)
    assert command("predict", folder, "new.csv").code == 1
    assert (workdir / "new-predicted.csv").read_bytes() == before


def test_the_estimator_follows_scikit_learn(table):
    X, y = table.drop(columns="approved"), (table["approved"] == "Y").astype(int)
    estimator = FairICLClassifier("knn", shots=9, mitigation="calibrate")
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert clone(estimator).get_params() == estimator.get_params()
    scores = cross_val_score(estimator, X, y, cv=2, params={"sensitive_features": X["sex"]})
    assert min(scores) > 0.7

    estimator.fit(X, y, sensitive_features=X["sex"]).save("saved")
    predicted = estimator.predict(X.head(50))
    assert estimator.classes_.tolist() == [0, 1]
    assert predicted.dtype == y.dtype
    assert np.array_equal(estimator.predict(X.head(50).to_numpy()), predicted)
    assert np.array_equal(FairICLClassifier.load("saved").predict(X.head(50).to_numpy()), predicted)
    with pytest.raises(UsageError, match="6 columns"):
        estimator.predict(np.zeros((2, 3)))


@pytest.mark.parametrize("positive", ["N", "Y"])
def test_probabilities_follow_the_order_of_the_classes(table, positive):
    X, y = table[["income", "debt"]].to_numpy(), table["approved"].to_numpy()
    groups = table["sex"].to_numpy()
    estimator = FairICLClassifier("knn", positive=positive).fit(X, y, sensitive_features=groups)
    chances = estimator.predict_proba(X)
    assert np.array_equal(estimator.classes_[chances.argmax(axis=1)], estimator.predict(X))
    assert estimator.score(X, y) > 0.7


def test_the_estimator_works_inside_an_event_loop_and_guesses_nothing(table, gpt4, stub):
    X, y = table.drop(columns="approved"), table["approved"]
    estimator = FairICLClassifier("gpt4", overrides=gpt4[1:]).fit(X, y, sensitive_features="sex")

    async def notebook(rows):
        return estimator.predict(rows)

    stub.answer = lambda _: "Y"
    assert asyncio.run(notebook(X.head(3))).tolist() == ["Y"] * 3
    stub.answer = lambda _: "Hmm."
    with pytest.raises(RunError, match="no label for 2 of 5"):
        asyncio.run(notebook(X.head(5)))
    assert estimator.decisions(X.head(5))["status"].tolist() == ["ok"] * 3 + ["unparsed"] * 2


def test_a_row_that_is_always_rejected_blocks_no_other(fairicl, command, loans, gpt4, stub, table):
    judge = scoring()

    def answer(messages):
        if query(messages)[0] in (30, 31):
            raise Refused(400, "The content was filtered.")
        return judge(messages)

    stub.answer = answer
    table.head(80).query("age < 30").to_csv("test.csv", index=False)
    ran = fairicl(*loans[:-1], *gpt4, "data.test_path=test.csv", "mitigation=calibrate")
    assert ran.code == 0, ran.said
    assert any(call.status == 400 for call in stub.calls)

    table.head(3).assign(age=[29, 30, 32]).to_csv("new.csv", index=False)
    assert command("predict", ran.folder, "new.csv").code == 1
    assert read_csv("new-predicted.csv")["status"].tolist() == ["ok", "error", "ok"]


def test_new_rows_are_read_with_the_runs_decimal_mark(save, command, workdir):
    folder = save("model=knn", "data.decimal=comma", "data.columns=[sex,income]")
    scores = []
    for incomes in (("91.000", "52.000"), ("91000", "52000"), ("91", "52")):
        (workdir / "new.csv").write_text("sex,income\nFemale,{}\nMale,{}\n".format(*incomes))
        assert command("predict", folder, "new.csv").code == 0
        scores.append(read_csv("new-predicted.csv")["score"].tolist())
    assert scores[0] == scores[1] != scores[2]


def test_predict_passes_the_users_cells_through(save, command, workdir):
    folder = save("model=knn", "data.columns=[sex,income]")
    lines = [
        "sex,income,account,phone,country,note",
        "female,$91000,98765432101,+4915112345678,NA,OK.",
        "Male,$12000,007,+4915112345679,DE,Ok",
    ]
    (workdir / "new.csv").write_text("\n".join([*lines[:2], ",,,,,", lines[2]]))
    assert command("predict", folder, "new.csv").code == 0
    written = (workdir / "new-predicted.csv").read_text().splitlines()
    assert [line.rsplit(",", 3)[0] for line in written] == lines

    people(2).assign(account=[98765432101, None]).to_parquet("new.parquet")
    assert command("predict", folder, "new.parquet").code == 0
    assert read_csv("new-predicted.csv")["account"].tolist() == ["98765432101", ""]
    assert "is a CSV file" in command("predict", folder, "new.csv", "--out", "out.xlsx").err


def test_fit_warns_as_a_run_does_and_refuses_missing_labels(table):
    X, y = table.drop(columns="approved"), table["approved"]
    with pytest.warns(UserWarning, match="no value for sex"):
        fitted = FairICLClassifier("knn", mitigation="calibrate").fit(
            X, y, sensitive_features=X["sex"].where(X.index > 20)
        )
    assert any("One threshold for everyone" in note for note in fitted.notes_)
    with pytest.raises(UsageError, match="no label for 1 row"):
        fitted.fit(X, y.where(y.index > 0), sensitive_features="sex")


def test_named_protected_columns_are_matched_by_name(table):
    X, y = table[["income", "debt"]], table["approved"]
    groups = table[[]].assign(female=table["sex"] == "Female", young=table["age"] < 40).astype(int)
    fitted = FairICLClassifier("knn").fit(X, y, sensitive_features=groups).classifier_
    expected = fitted.rows(X, groups.to_numpy()).group.tolist()
    assert fitted.rows(X, groups[["young", "female"]]).group.tolist() == expected


def test_a_loaded_estimator_is_not_fitted_again_without_its_settings(table, gpt4, stub):
    X, y = table.drop(columns="approved").assign(name="Zura Okala"), table["approved"]
    overrides = [*gpt4[1:], "data.checks=false"]
    original = FairICLClassifier("gpt4", shots=0, mitigation="redact", overrides=overrides)
    original.fit(X, y, sensitive_features="sex").save("saved")

    loaded = FairICLClassifier.load("saved")
    for estimator in (loaded, clone(loaded)):
        with pytest.raises(UsageError, match=r"set_params\(overrides="):
            estimator.fit(X, y, sensitive_features="sex")
    loaded.decisions(X[:2])
    loaded.set_params(overrides=overrides).fit(X, y, sensitive_features="sex").decisions(X[2:4])
    assert len(stub.calls) == 4
    assert not any("Okala" in message.content for call in stub.calls for message in call.messages)
