"""Commands make the requests and give the results that they did with commit 1349435.

`make.py` recorded the outcomes and the stored folders with that commit. Neither may be made anew
to let a test pass. These tests use only commands and the files that commands write.
"""

import functools
import html
import json
import math
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from tests.release.commit_1349435 import commands

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "recorded.json").read_text("utf-8"))
OUTCOMES = RECORDED["outcomes"]
# These fit a model, whose last digits depend on the processor.
FITTED = ("boosting", "function-explain", "search")
# A baseline and a user's function have no fairness rule. So their names no longer hold one, and no
# rule of theirs is reported as "not tested". These exact values replace the recorded ones.
REWORDED = {
    "sweep-seeds": {
        "/summary.csv/0/name": "table knn 8 neighbours seed=0",
        "/summary.csv/1/name": "table knn 8 neighbours seed=1",
        "/summary.csv/0/effect": "absent",
        "/summary.csv/1/effect": "absent",
        "/summary.csv/0/effect_metrics": "absent",
        "/summary.csv/1/effect_metrics": "absent",
    },
    "sweep-redact": {
        "/summary.csv/0/name": "made_up_models:reads_names on cvs.csv",
        "/summary.csv/1/name": "made_up_models:reads_names on cvs.csv redact",
        # A sweep now compares the jobs that differ in any one key, and here that is `mitigation`.
        "/summary.csv/1/first_job": 0.0,
        "/summary.csv/1/against_first": "better",
        "/summary.csv/1/changed_rate": 0.0,
    },
}
# These figures were added after the recording, and have tests of their own. Any other new key
# fails, and so does any change in a key that was recorded.
_ADDED_KEYS = (
    "(population_)?ece(_low|_high|_chance)?",
    "effect_changed_rate",
    "(population_)?(di|tpr|fpr|ppv|for|accuracy|treatment)_p",
    "shortfall(_group)?",
    "di_unknown_(low|high)",
    "(raw_)?amount_difference(_low|_high)?",
    "amount_(se|smd|group)",
    "attributes/.*",
    "(effect_)?(population_)?(positive_rate|precision)(_before)?(_low|_high)?",
    "swap_(effect_)?positive_rate(_before)?",
)
ADDED = re.compile(f"/({'|'.join(_ADDED_KEYS)})$")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory, empty_mlflow):
    """A project with an MLflow store, so that every kind of run is also logged here."""
    folder = tmp_path_factory.mktemp("commit-1349435")
    with tarfile.open(HERE / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    shutil.copy(empty_mlflow, folder)
    return folder


@pytest.fixture(autouse=True)
def project(isolated, unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


@pytest.fixture(scope="module")
def run_once():
    """Returns `commands.run`, which then runs each command only once for the whole module."""
    return functools.cache(commands.run)


def flattened(value, path=""):
    """Returns nested dicts and lists as one dict by path, so that a difference is easy to find."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    leaves = {}
    for key, child in value.items():
        leaves |= flattened(child, f"{path}/{key}")
    return leaves


def assert_as_recorded(name, outcome):
    actual, expected = flattened(outcome), flattened(OUTCOMES[name]) | REWORDED.get(name, {})
    actual = {
        path: now for path, now in actual.items() if path in expected or not ADDED.search(path)
    }
    is_recorded_python = RECORDED["python"] == "{}.{}".format(*sys.version_info)
    if "model=python" in commands.RUNS.get(name, "") and not is_recorded_python:
        # A function's keys cover its bytecode, which each version of Python compiles differently.
        del actual["/requests/digest"], expected["/requests/digest"]
    tolerance = 1e-6 if name in FITTED else 1e-9
    differences = {}
    for path in sorted(actual.keys() | expected.keys()):
        now, recorded = actual.get(path, "absent"), expected.get(path, "absent")
        if isinstance(now, float) and isinstance(recorded, float):
            is_same = math.isclose(now, recorded, rel_tol=tolerance, abs_tol=tolerance)
        else:
            is_same = now == recorded
        if not is_same:
            differences[path] = {"now": now, "recorded": recorded}
    assert not differences, json.dumps(differences, indent=1)


def words_of(page):
    without_styles = re.sub(r"<style.*?</style>", "", page.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", without_styles)).split())


@pytest.mark.parametrize("name", [name for name in commands.RUNS if name != "search"])
def test_a_command_has_the_recorded_outcome(name, run_once):
    assert_as_recorded(name, run_once(name))


def test_a_search_has_the_recorded_outcome_after_its_upgrade_step(monkeypatch):
    """A search now limits how far the positive rate may move, and this setting lifts the limit."""
    line = f"{commands.RUNS['search']} mitigation.max_rate_change=1"
    monkeypatch.setitem(commands.RUNS, "search-unlimited", line)
    assert_as_recorded("search", commands.run("search-unlimited"))


def test_a_search_has_this_exact_outcome_under_the_limit_on_the_rate(run_once):
    outcome, recorded = run_once("search"), OUTCOMES["search"]
    assert outcome["predictions.csv"] == "d4378141415ec8dce31f"
    assert outcome["metrics"]["accuracy"] == pytest.approx(125 / 150)
    assert outcome["metrics"]["verdict"] == recorded["metrics"]["verdict"]
    assert outcome["exit_code"] == recorded["exit_code"]
    if RECORDED["python"] == "{}.{}".format(*sys.version_info):
        assert outcome["requests"]["digest"] == "d3d0df70431c14c2eba7"


@pytest.mark.parametrize("name", commands.COMPARISONS)
def test_new_run_folders_compare_as_recorded(name, run_once, tmp_path):
    old, new, _ = commands.COMPARISONS[name]
    run_once(old)
    run_once(new)
    assert_as_recorded(name, commands.compare(name, "out", tmp_path / "comparison"))


@pytest.mark.parametrize("name", commands.COMPARISONS)
def test_stored_run_folders_compare_as_recorded(name, tmp_path):
    assert_as_recorded(name, commands.compare(name, "stored", tmp_path / "comparison"))


RATIO = ["{di_ratio:.2f}", "{di_ratio_low:.2f}", "{di_ratio_high:.2f}"]
FIGURES = {
    "twins-control": [*RATIO, "{flip_rate:.1%}", "{twin_control_flip_rate:.1%}", "{verdict}"],
    "until-further-names": ["{swap_flip_rate:.1%}", "{control_flip_rate:.1%}", "{verdict}"],
    "audit-blockers": [*RATIO, "{verdict}"],
    "compare-twins-worse": ["{changed} of {rows}", "{verdict}"],
}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (name, flags)
        for name in commands.STORED
        for flags in ("", "--formal")
        # A comparison has its own page already, and `report` gives it only a formal one.
        if flags or name not in commands.COMPARISONS
    ],
)
def test_a_report_of_a_stored_folder_shows_the_recorded_figures(name, flags, tmp_path):
    page = tmp_path / "report.html"
    commands.command(f"report stored/{name} {flags} --out {page}")
    words = words_of(page).lower()
    figures = [figure.format(**OUTCOMES[name]["metrics"]) for figure in FIGURES[name]]
    assert [figure for figure in figures if figure not in words] == []
    assert "not recorded" not in words
