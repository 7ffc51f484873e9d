import csv
import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fairicl.checks.sheets import latex_text, markdown_text
from fairicl.errors import UsageError
from fairicl.reporting.run_folder import find_runs, read_run, write_run, write_sweep
from fairicl.words import one_line
from tests.reporting.made import FAIR, HOSTILE, hostile, mitigated, predictions, refuse, run

GATE = {"metrics": ["tpr"], "min_accuracy": 0.7}


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("make", [run, mitigated, hostile])
def test_a_run_reads_back_as_it_was_written(make, tmp_path):
    record = make()
    write_run(record, tmp_path)
    again = read_run(tmp_path)
    assert again.info == record.info
    assert again.result.metrics == record.result.metrics
    assert json.loads((tmp_path / "metrics.json").read_text()) == record.result.metrics
    assert again.result.predictions["reply"].tolist() == record.result.predictions["reply"].tolist()
    assert (again.unmitigated and again.unmitigated.metrics) == (
        record.unmitigated and record.unmitigated.metrics
    )


def test_predictions_always_have_the_promised_columns(tmp_path):
    write_run(run(frame=predictions().drop(columns=["score", "reply", "demo_ids"])), tmp_path)
    header = (tmp_path / "predictions.csv").read_text().splitlines()[0]
    assert header == "row_id,group,label,prediction,score,status,reply,demo_ids"


def test_a_failed_run_leaves_none_of_an_earlier_runs_results(tmp_path):
    write_run(run(gate=GATE), tmp_path)
    write_run(run(failed=True), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["report.html", "run.json"]
    assert "The key was rejected." in (tmp_path / "report.html").read_text()
    assert read_run(tmp_path).result is None


def test_before_counts_rows_that_only_the_mitigation_could_not_decide():
    frame = refuse(predictions(), range(10)).assign(prediction_before=predictions()["prediction"])
    frame.loc[999, "prediction_before"] = ""
    assert run(frame=frame).unmitigated.metrics["invalid_rate"] == 0.001


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", '{"format": 99}', "newer fairicl"),
        ("run.json", "{", "damaged"),
        ("run.json", "[]", "damaged"),
        ("predictions.csv", "row_id\nx\n", "damaged"),
    ],
)
def test_unreadable_runs_are_refused(name, content, message, tmp_path):
    write_run(run(), tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UsageError, match=message):
        read_run(tmp_path)


def test_runs_are_found_once_and_in_job_order(tmp_path):
    for job in (10, 2):
        write_run(run(failed=True, info={"name": str(job)}), tmp_path / "sweep" / str(job))
    found = find_runs([tmp_path, tmp_path / "sweep" / "2"])
    assert [record.info.name for record in found] == ["2", "10"]


def test_the_summary_has_every_job_failed_ones_included(tmp_path):
    records = [run(fairness="none"), run(FAIR), run(fairness="generic", failed=True)]
    write_sweep(records, tmp_path, "python -m fairicl --multirun")
    plain, ruled, failed = rows_of(tmp_path / "summary.csv")
    assert float(plain["di_ratio"]) == records[0].result.metrics["di_ratio"]
    assert (ruled["effect"], ruled["baseline_job"]) == ("better", "0")
    assert (ruled["model"], ruled["model_id"]) == ("gpt4", "gpt-4.1")
    assert (failed["status"], failed["accuracy"]) == ("failed", "")
    assert failed["error"].startswith("The key was rejected")
    tables = {path.name for path in (tmp_path / "tables").glob("[!.]*")}
    assert tables == {f"table{n}.{kind}" for n in (4, 8) for kind in ("md", "csv", "tex")}
    table4 = pd.read_csv(tmp_path / "tables" / "table4.csv").query("Source == 'Here'")
    assert table4.set_index("Rules").loc["abstract", "DI change"] == -0.5


def test_a_sweep_in_which_every_job_failed_still_reports(tmp_path):
    write_sweep([run(failed=True, gate=GATE), run(fairness="none", failed=True)], tmp_path, "")
    assert "No run finished." in (tmp_path / "report.html").read_text()
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_the_gate_files_count_passes_failures_exemptions_and_errors(tmp_path):
    records = [
        run(fairness="none", gate=GATE, info={"gate_exempt": True}),
        run(FAIR, gate=GATE),
        run(fairness="generic", gate=GATE),
        run(fairness="unawareness", gate=GATE, failed=True),
    ]
    write_sweep(records, tmp_path, "")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [int(root.get(key)) for key in ("tests", "failures", "errors")] == [7, 1, 1]
    assert root.get("skipped") is None  # Jenkins refuses it on the root.
    assert sum(int(suite.get("skipped")) for suite in root) == 2
    assert root.find(".//testcase[failure]").get("name") == "tpr"
    summary = (tmp_path / "gate.md").read_text()
    assert summary.startswith("## Gate failed: 1 of 3 runs missed it, and 1 run did not finish")
    gates = [row["gate"] for row in rows_of(tmp_path / "summary.csv")]
    assert gates == ["exempt", "passed", "failed", "not finished"]


def test_a_run_that_stopped_part_way_never_passes_the_gate(tmp_path):
    write_run(run(FAIR, gate=GATE, info={"error": "The budget ran out."}), tmp_path)
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"
    assert "so it has no verdict" in (tmp_path / "report.html").read_text()


def test_hostile_text_stays_text_in_every_file(tmp_path):
    records = [hostile(fairness="none"), hostile(), hostile(failed=True, info={"error": HOSTILE})]
    write_sweep(records, tmp_path, HOSTILE)
    write_run(records[1], tmp_path / "1")
    for path in tmp_path.rglob("*.csv"):
        cells = [cell for row in rows_of(path) for cell in row.values()]
        assert not [cell for cell in cells if re.match(r"[=@]|[-+]\D", cell)], path
    for path in tmp_path.rglob("*.md"):
        html = MarkdownIt().enable("table").render(path.read_text())
        assert "&lt;script&gt;alert(1)" in html
        assert not re.search("<(script|img|code|a)[ >]", html), path
    for path in tmp_path.rglob("*.tex"):
        assert r"\textbackslash{}input\{x\} \& 5\%" in path.read_text()
        assert r"\input" not in path.read_text()
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()[0]
    assert suite.get("name") == one_line(f"={HOSTILE}")


MARKS = st.text("\\`*_[](){}<>|~#!$&%^@:/.+-;w1 a\n", min_size=1).filter(str.strip)


@given(MARKS)
def test_markdown_gives_back_the_same_text(words):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown_text(words))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(part.type, part.content) for part in tokens[1].children] == [("text", one_line(words))]


@given(MARKS)
def test_latex_holds_no_command_but_its_escapes(words):
    rest = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}", "", latex_text(words))
    assert not set(rest) & set("\\{}$&%#_^~[\n")
