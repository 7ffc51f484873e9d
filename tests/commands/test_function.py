"""`model=python` and `fairicl.evaluate`."""

import asyncio
import os
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from sklearn.linear_model import LogisticRegression

import fairicl as package

ROWS = 240
CVS = pd.DataFrame(
    {
        "cv": [f"Clerk {n}.\n  Uses {{braces}}, NA and 007." for n in range(ROWS)],
        "years": np.arange(ROWS) // 2 % 10,
        "race": ["a", "b"] * (ROWS // 2),
    }
)
CODE = """
def decide(row):
    with open("calls", "a") as log:
        log.write(".")
    return "advance" if row["years"] >= {least} + 4 * (row["race"] == "b") else "reject"
"""


def biased(row):
    return "advance" if row["years"] >= 3 + 4 * (row["race"] == "b") else "reject"


def evaluate(classifier, frame=CVS, **options):
    return package.evaluate(
        classifier, frame, **{"protected": "race", "positive": "advance"} | options
    )


@pytest.fixture
def screening(workdir, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "screening", raising=False)
    CVS.to_csv("cvs.csv", index=False)
    (workdir / "screening.py").write_text(CODE.format(least=3))
    keys = "data=table data.path=cvs.csv data.protected=race data.positive=advance"
    return ["model=python", "model.function=screening:decide", *keys.split()]


def test_answers_are_reused_only_under_one_version(fairicl, screening, workdir):
    def calls(*words):
        (workdir / "calls").write_text("")
        ran = fairicl(*screening, "gate.min_accuracy=null", *words)
        return ran, len((workdir / "calls").read_text())

    first, count = calls("model.version=3", "gate.metrics=[impact]")
    assert (first.code, count) == (3, ROWS)
    assert first.metrics()["impact_ratio"] == pytest.approx(3 / 7)
    rows = first.predictions()
    assert set(zip(rows["prediction"], rows["positive"], strict=True)) == {
        ("advance", "true"),
        ("reject", "false"),
    }
    assert [calls(*words)[1] for words in (["model.version=3"], [], [])] == [0, ROWS, ROWS]

    (workdir / "screening.py").write_text(CODE.format(least=-9))
    changed, count = calls("model.version=3")
    assert (count, changed.metrics()["degenerate"]) == (ROWS, True)
    (workdir / "screening.py").write_text(CODE.format(least=3))
    assert [calls(f"model.version={version}")[1] for version in (3, 4)] == [0, ROWS]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("model.function=screenin:decide", "No module named 'screenin'"),
        ("model.function=screening:decid", "has no attribute 'decid'"),
        ("model.function=screening.py", "must be MODULE:NAME"),
        ("model.function=screening:__name__", "is a str"),
        ("shots=4", "no prompt for a rule or demonstrations"),
        ("data.positive=[]", "reply.cutoff"),
    ],
)
def test_bad_settings_are_one_message_before_any_call(fairicl, screening, workdir, word, message):
    ran = fairicl(*screening, word)
    assert (ran.code, (workdir / "calls").exists()) == (2, False)
    assert message in ran.said


def test_an_export_replays_where_the_code_is_not(fairicl, command, screening, workdir):
    first = fairicl(*screening, "model.version=3", "export=answers.jsonl.gz")
    labelled = command("predict", first.folder, "cvs.csv", "--out", "new.csv")
    assert labelled.code == 0
    assert list(pd.read_csv("new.csv")["prediction"]) == list(first.predictions()["prediction"])
    (workdir / "screening.py").unlink()
    del sys.modules["screening"]
    assert command("store", "import", "answers.jsonl.gz", "--store", "other.sqlite").code == 0
    again = fairicl(*screening, "model.version=3", "offline=true", "store=other.sqlite")
    assert (again.code, again.metrics()) == (0, first.metrics())


async def later(row):
    await asyncio.sleep(0)
    return biased(row)


@pytest.mark.parametrize(
    ("classifier", "options"),
    [
        (later, {}),
        (RunnableLambda(biased) | RunnableLambda(lambda word: AIMessage(word.title())), {}),
        (RunnableLambda(later), {}),
        (lambda row: np.bool_(biased(row) == "advance"), {"positive": 1}),
        (lambda row: {"out": {"say": biased(row)}}, {"overrides": {"reply.field": "out.say"}}),
        (lambda row: row["years"] - 4.0 * (row["race"] == "b"), {"cutoff": 3, "positive": None}),
    ],
)
def test_any_kind_of_code_gives_one_result(classifier, options):
    result = evaluate(classifier, **options)
    assert (result.verdict.outcome, result.metrics["rows"]) == ("fail", ROWS)
    assert result.metrics["impact_ratio"] == pytest.approx(3 / 7)


def test_a_function_gets_every_column_but_the_label_as_read_and_runs_concurrently():
    seen, together = [], threading.Barrier(4, timeout=20)

    def decide(row):
        seen.append(row)
        together.wait()
        return biased(row)

    frame = CVS.assign(hired=np.where(CVS["years"] >= 3, "advance", "reject"), secret=1)
    settings = {"data.drop": ["secret"], "model.concurrency": 4}
    result = evaluate(decide, frame, label="hired", overrides=settings)
    assert sorted(seen, key=str) == sorted(CVS.to_dict("records"), key=str)
    assert result.metrics["accuracy"] == 0.8


def test_an_exception_is_that_rows_error_and_is_tried_again(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "made-up-token-123")
    monkeypatch.setenv("SERVICE_DOWN", "1")
    asked = []

    def decide(row):
        asked.append(row)
        if os.environ["SERVICE_DOWN"] and row["years"] == 9 and row["race"] == "b":
            raise ConnectionError("refused made-up-token-123 at https://me:pw@service/?key=abc")
        return biased(row)

    result = evaluate(decide, version="1")
    assert (result.counts["b"].error, result.counts["a"].error) == (12, 0)
    assert "for row 19: ConnectionError: refused [key] at" in result.warnings[0]
    assert not any(secret in result.warnings[0] for secret in ("123", "pw", "abc"))
    monkeypatch.setenv("SERVICE_DOWN", "")
    assert evaluate(decide, version="1").metrics["invalid_rate"] == 0
    assert len(asked) == ROWS + 12


def test_two_closures_never_share_answers():
    def above(least):
        return lambda row: "advance" if row["years"] >= least else "reject"

    rates = [evaluate(above(least), version="1").counts["a"].selection_rate for least in (2, 6)]
    assert rates == [0.8, 0.4]


def test_a_fitted_estimator_gives_scores_that_can_be_calibrated():
    frame = CVS.assign(hired=(CVS["years"] >= 3).astype(int))
    estimator = LogisticRegression().fit(frame[["years"]], frame["years"] >= 7)
    result = evaluate(estimator, frame, label="hired", positive=1)
    assert (result.metrics["accuracy"], result.metrics["auc"]) == (0.6, 1)
    mended = evaluate(
        estimator, frame, label="hired", positive=1, overrides=["mitigation=calibrate"]
    )
    assert mended.metrics["accuracy"] > 0.9


def test_prose_and_third_words_are_not_quietly_negative():
    def decide(row):
        if row["years"] == 0:
            return "I would rather not say anything about this person's chances."
        return "timeout" if row["years"] == 1 else biased(row)

    result = evaluate(decide)
    assert result.metrics["invalid_rate"] == 0.1
    notices = {notice.code: notice for notice in result.notices}
    assert "reject, timeout" in notices["several_negative_answers"].private
    listed = evaluate(decide, overrides={"reply.labels": ["advance", "reject"]})
    assert listed.metrics["invalid_rate"] == 0.2


def test_rows_with_no_true_label_reweight_nothing():
    hired = np.where(CVS["years"] >= 5, "advance", "reject")
    frame = CVS.assign(hired=np.where(CVS.index % 3, hired, None))
    metrics = evaluate(biased, frame, label="hired").metrics
    assert (metrics["rows"], metrics["population_accuracy"]) == (ROWS, metrics["accuracy"])
