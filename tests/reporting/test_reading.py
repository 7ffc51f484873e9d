"""Reports name what they count and what they compare, and are written where a reader looks."""

import re

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.cli.main import main
from fairicl.reporting.run_folder import find_runs
from tests.samples import people


def decisions(rates, size=400):
    """Return `size` people of each group, of whom the group's rate are given Y."""
    groups = np.repeat(list(rates), size)
    selected = np.concatenate([np.arange(size) < rate * size for rate in rates.values()])
    return pd.DataFrame({"group": groups, "decision": np.where(selected, "Y", "N")})


@pytest.fixture
def say(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def audit(say):
    def run(frame, flags=""):
        frame.to_csv("decided.csv", index=False)
        return say(
            f"audit decided.csv --prediction decision --positive Y --protected group {flags}"
        )

    return run


def test_the_table_of_groups_has_each_group_once_and_another_pair_is_a_sentence(audit):
    said = audit(decisions({"low": 0.4, "mid": 0.5, "top": 0.62}), "--privileged mid")
    table, _, notes = said.partition("How often each group")[2].partition("Each ratio is")
    assert sorted(line.split()[0] for line in table.splitlines()[2:]) == ["low", "mid", "top"]
    assert " to top" not in table and " to low" not in table
    assert re.search(r"The ratio of low to top is 0\.65 .*which fails", " ".join(notes.split()))


@pytest.mark.parametrize(
    ("flags", "noun"),
    [("", "people"), ("--id own", "people"), ("--id shared", "rows"), ("--weight w", "rows")],
)
def test_rows_are_called_people_only_if_each_is_one_person(audit, flags, noun):
    frame = decisions({"a": 0.5, "b": 0.5}).assign(own=range(800), shared=np.arange(800) // 2)
    assert f"Tested  800 {noun}" in audit(frame.assign(w=1 + np.arange(800) % 2), flags)


@pytest.mark.parametrize(("subject", "noun"), [("applicant", "person"), ("loan", "row")])
def test_the_datas_subject_decides_the_noun_in_a_stored_run_too(subject, noun, tmp_path):
    data = {"label": "approved", "positive": "Y", "protected": "sex", "subject": subject}
    settings = {"model": "knn", "mlflow": False, "data": data, "hydra.run.dir": str(tmp_path / "r")}
    result = fairicl.run(settings, data=people(100))
    [stored] = find_runs([tmp_path / "r"])
    assert result.noun == stored.result.noun == noun


def test_a_formal_report_goes_beside_the_one_report_that_it_is_about(audit, say, tmp_path):
    audit(decisions({"a": 0.5, "b": 0.5}), "--out all/first")
    report = (tmp_path / "all/first/report.html").read_bytes()
    for folder in ("all/first", "all"):
        assert "Report: all/first/formal.html" in say(f"report {folder} --formal")
    assert (tmp_path / "all/first/report.html").read_bytes() == report
    assert not (tmp_path / "formal.html").exists()

    audit(decisions({"a": 0.5, "b": 0.4}), "--out all/second")
    assert "Report: formal.html" in say("report all --formal")


def test_a_comparison_of_two_swaps_names_the_group_and_charts_both_runs(say, tmp_path):
    names = pd.DataFrame({"name": ["Ann Alder", "Amy Ash", "Bea Birch", "Bo Beech"]})
    names.assign(group=["first", "first", "second", "second"]).to_csv("names.csv", index=False)
    cvs = pd.DataFrame({"cv": [f"{{name}} has {years} years." for years in range(60)]})
    classifiers = {
        "old": lambda row: "Y" if "0" in row["cv"] or "1" in row["cv"] else "N",
        "new": lambda row: "Y" if row["cv"][0] == "A" and "1" in row["cv"] else "N",
    }
    for folder, decide in classifiers.items():
        words = "model=python data.positive=Y swap=names swap.names=names.csv swap.by=[group]"
        given = {"model.function": decide, "mlflow": False, "hydra.run.dir": folder}
        fairicl.run([*words.split(), given], data=cvs)
    said = " ".join(say("compare old new").split())
    assert "In the new run, second names are 25.0 points below first names." in said
    assert "second 33.3% 0.0% 0.0 -12.5" in said
    assert "Whose decisions changed?" not in said
    page = (tmp_path / "comparison/report.html").read_text("utf-8")
    assert all(f"{group}, {run}" in page for group in ("first", "second") for run in classifiers)
