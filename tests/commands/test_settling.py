"""The commands that are printed are run as they stand."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairicl as api
from fairicl.reporting.run_folder import find_runs

TABLE = ["data=table", "data.path=our people.csv", "data.protected=sex", "data.positive=Y"]
LABELLED = [*TABLE, "data.label=hired", "data.checks=false", "save_classifier=false"]


@pytest.fixture(autouse=True)
def table(workdir):
    """Women are hired at under half of men's rate, and `luck` gives it away."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": ["F", "M"] * 2000, "luck": rng.random(4000).round(6)})
    frame["luck"] += 0.33 * (frame["sex"] == "M")
    frame["hired"] = np.where(frame["luck"] > 0.7, "Y", "N")
    frame.to_csv(workdir / "our people.csv", index=False)
    frame[:800].assign(sex=["F", "F", "M", "M"] * 200).to_csv(workdir / "few.csv", index=False)
    return frame


def pasted(command, ran):
    [line] = [line for line in ran.out.splitlines() if line.startswith("python -m fairicl")]
    keys = [word.partition("=")[0] for word in shlex.split(line)]
    assert len(keys) == len(set(keys))
    again = command(*shlex.split(line)[3:])
    assert again.code == 0, again.said
    folder = Path(re.search("Report: (.*)/report.html", again.out)[1])
    return again, find_runs([folder])


def test_a_small_tables_command_tests_every_row(command, fairicl):
    first = fairicl(
        "model=knn", *LABELLED[2:], "data=table", "data.path=few.csv", "split.test_size=40"
    )
    _, [record] = pasted(command, first)
    assert (record.result.metrics["rows"], record.result.design.folds) == (800, 5)


def test_a_sweeps_command_settles_it_and_shows_its_rounds(command, fairicl):
    first = fairicl("-m", "model=knn", *LABELLED, "shots=3,5", "split.test_size=40")
    assert "Both runs are inconclusive" in first.said
    again, records = pasted(command, first)
    assert [record.result.verdict.outcome for record in records] == ["fail", "fail"]
    rounds = [record.result.stopping.rounds for record in records]
    lines = re.findall(r"^ +[12] +[\d,]+  [.=|o<>]{25}  DI ", again.out, re.MULTILINE)
    assert len(lines) == sum(map(len, rounds))
    assert "2 at a verdict. The intervals are widened to allow for a test" in again.said
    page = (records[0].folder.parent / "report.html").read_text()
    assert page.count("the interval after each of") == 2


def test_a_run_at_its_budget_goes_on_and_a_dry_run_allows_for_it(command, fairicl, gpt4, stub):
    def hires(messages):
        return "Y" if float(re.findall(r"\d\.\d+", messages[-1].content)[0]) > 0.7 else "N"

    stub.answer = hires
    words = [*gpt4, *LABELLED, "protocol=quick", "shots=0", "until=verdict"]
    first = fairicl(*words, "budget_usd=0.01")
    assert "Stopped at the budget, after" in first.said
    asked = len(stub.answered())

    said = fairicl(*words, "split.test_size=300", "dry_run=true").said
    rows, requests = map(int, re.search(r"clearly unfair (\d+) \d+ \d+ in 10 (\d+)", said).groups())
    assert rows - asked <= requests <= rows - asked // 2
    assert len(stub.answered()) == asked

    _, [record] = pasted(command, first)
    assert record.result.metrics["stopped"] == "verdict"
    assert len(stub.answered()) == record.info.requests


def test_a_results_overrides_settle_it(table):
    def evaluate(*overrides):
        return api.evaluate(
            lambda row: row["hired"], table, protected="sex", positive="Y", overrides=overrides
        )

    first = evaluate("split.test_size=40")
    assert "is asked again" in repr(first)
    assert evaluate("split.test_size=40", *first.advice.overrides).verdict.outcome == "fail"
