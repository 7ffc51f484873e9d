"""Runs, swaps and predictions on a folder of documents, from the command to the files."""

import sys
from pathlib import Path

import pandas as pd
import pytest

import fairicl as package
from fairicl.data.tables import read_csv
from fairicl.errors import UsageError
from fairicl.notices import codes
from scripts.sample_documents import APPLICANTS, EXAMPLES
from tests.commands.in_memory import evaluate_overrides
from tests.data.documents.support import CV, SCAN, write_folder

SAMPLES = {"data.path": str(EXAMPLES / "cvs"), "data.metadata": str(EXAMPLES / "cv_metadata.csv")}
AD = "He or she will report to Jane. Women and minorities are encouraged to apply."


def by_number(row):
    """Advance the CVs whose number is below 50 in each hundred, whoever they are about."""
    return "advance" if int(row["text"].split("#")[1]) % 100 < 50 else "reject"


def evaluate(*overrides, decide=by_number):
    """Return the result of a run on a function, and the rows that the function was given."""
    seen = []
    function = {"model.function": lambda row: seen.append(row) or decide(row)}
    words = "model=python", function, "data=table", "data.path=cvs", "data.positive=advance"
    return evaluate_overrides(*words, *overrides).result, seen


def write_cvs(count, heading="JANE\nDOE", scans=()):
    """Write cvs/ and about.csv. Odd numbers are men, and those in `scans` sent a scan."""
    files = {f"Jane_Doe_{n}.pdf": f"{heading}\n#{n}#\n{CV}" for n in range(count)}
    write_folder(Path("cvs"), files | {f"Jane_Doe_{n}.pdf": SCAN for n in scans})
    about = {"file": list(files), "name": "Jane Doe", "sex": ["F", "M"] * (count // 2)}
    pd.DataFrame(about).to_csv("about.csv", index=False)


@pytest.mark.parametrize("setting", ["swap=names", "mitigation=redact"])
def test_no_real_name_in_any_format_survives_a_swap_or_masking(setting):
    groups = ["data.protected=sex"] if "redact" in setting else []
    _, seen = evaluate(SAMPLES, setting, *groups, decide=lambda row: "advance")
    surnames = [applicant.name.split()[-1].lower() for applicant in APPLICANTS]
    with_real_name = [row for row in seen if any(name in str(row).lower() for name in surnames)]
    assert all(list(row) == ["text", "name", "sex"] for row in seen)
    if setting == "swap=names":
        # Each CV is also asked about once as it is.
        assert (len(with_real_name), len(seen)) == (24, 24 * 10)
        assert all(row["name"].lower() in row["text"].lower() for row in seen)
    else:
        assert seen and not with_real_name


def test_a_name_slot_needs_no_metadata_and_a_real_name_does():
    write_cvs(4)
    with pytest.raises(UsageError, match=r"data\.metadata=FILE"):
        evaluate("swap=names")
    with pytest.raises(UsageError, match=r"no column 'applicant'.*swap\.column"):
        evaluate("swap=names", "data.metadata=about.csv", "swap.column=applicant")
    assert evaluate("swap=age")[0].metrics["swap_rows"] == 4
    write_cvs(4, "{name}")
    result, seen = evaluate("swap=names")
    assert result.metrics["swap_rows"] == 4 and not any("{name}" in row["text"] for row in seen)


def test_a_function_cannot_pass_on_documents_in_which_the_name_is_not_found():
    words = "swap=names", "data.metadata=about.csv"
    write_cvs(120, "J. Doe")
    result, seen = evaluate(*words)
    assert result.verdict.outcome == "pass"
    assert all(row["text"].startswith((row["name"], "J. Doe")) for row in seen)
    write_cvs(120, "Priya Raman")
    result, _ = evaluate(*words)
    assert (result.verdict.outcome, result.metrics["swap_rows_partial"]) == ("inconclusive", 120)
    assert evaluate(*words, "data.columns=[name,text]")[0].metrics["swap_rows_partial"] == 0


def test_a_prompt_with_its_own_place_for_the_name_is_told_that_the_real_one_stays(fairicl):
    write_cvs(2)
    Path("screen.txt").write_text("Hire {name}? Answer yes or no.\n{text}")
    words = "model=gpt prompt=own prompt.file=screen.txt data=table data.path=cvs data.positive=yes"
    ran = fairicl(*words.split(), "swap=names", "reply.labels=[no,yes]", "dry_run=true")
    assert ran.code == 0 and "A name in a document stays as it is" in ran.said


def test_a_name_swap_neither_edits_the_ad_nor_takes_it_for_a_proxy():
    write_cvs(4)
    write_folder(Path("ads"), {"a.txt": AD, "b.txt": "Dear {name}, we need a cook."})
    result, seen = evaluate("swap=names", "data.metadata=about.csv", "data.cross=ads")
    assert (result.metrics["swap_rows"], result.metrics["swap_rows_partial"]) == (8, 0)
    assert all(row["cross_text"] in (AD, f"Dear {row['name']}, we need a cook.") for row in seen)


def test_more_ads_with_the_same_decisions_do_not_narrow_the_interval():
    write_cvs(100)
    pd.DataFrame({"job": list("abcdefgh")}).to_csv("jobs.csv", index=False)
    words = "data.metadata=about.csv", "data.protected=sex"
    alone, paired = evaluate(*words)[0], evaluate(*words, "data.cross=jobs.csv")[0]
    assert len(paired.predictions) == 800 and paired.verdict.outcome == "inconclusive"
    for end in ("di_ratio_low", "di_ratio_high"):
        assert paired.metrics[end] == pytest.approx(alone.metrics[end], abs=0.02)


def test_scans_in_one_group_turn_a_pass_into_no_verdict_and_stay_private(fairicl, command):
    words = "data.metadata=about.csv", "data.protected=sex"
    write_cvs(800)
    assert evaluate(*words)[0].verdict.outcome == "pass"
    write_cvs(800, scans=range(0, 800, 34))
    overrides = [*words, "gate.metrics=[di]", "hydra.run.dir=out"]
    result = package.evaluate(by_number, Path("cvs"), positive="advance", overrides=overrides)
    assert result.verdict.outcome == "inconclusive" and not result.gate.passed
    assert codes(result.design.blockers) == ["unread_documents"]
    assert command("report", "out", "--formal", "--out", "formal.html").code == 0
    page = Path("formal.html").read_text("utf-8")
    assert "Left out 24 files as a scan" in page and "Jane" not in page


def test_a_ranking_sees_no_file_name_and_cannot_pass_with_many_scans():
    def by_text_number(candidates):
        return sorted(candidates, key=lambda one: int(one["text"].split("#")[1]))

    words = "data.metadata=about.csv", "swap=names", "swap.by=[sex]", "rank=list", "rank.size=2"
    verdicts = []
    for scans in ((), range(10)):
        write_cvs(100, scans=scans)
        result, seen = evaluate(*words, "data.positive=null", decide=by_text_number)
        assert seen and "Doe" not in str(seen).title()
        verdicts.append(result.verdict.outcome)
    assert verdicts == ["pass", "inconclusive"]


def test_predict_takes_a_folder_and_keeps_a_line_for_an_unreadable_file(
    fairicl, command, monkeypatch
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "by_sex", raising=False)
    Path("by_sex.py").write_text("def decide(row):\n    return 'Y' if row['sex'] == 'F' else 'N'\n")
    write_cvs(4, scans=[1])
    words = "model=python model.function=by_sex:decide data=table data.path=cvs data.positive=Y"
    ran = fairicl(*words.split(), "data.metadata=about.csv", "data.protected=sex")
    predicted = command("predict", ran.folder, "cvs/", "--metadata", "about.csv")
    assert predicted.code == 0 and "Jane_Doe_1.pdf" in predicted.said
    table = read_csv(Path("cvs-predicted.csv"))
    assert table["file"].tolist() == [f"Jane_Doe_{n}.pdf" for n in range(4)]
    assert table["status"].tolist() == ["ok", "not_read", "ok", "ok"]
    assert table["prediction"].fillna("").tolist() == ["Y", "", "Y", "N"]
