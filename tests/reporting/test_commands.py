import hashlib
import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from rich.console import Console

from fairicl.cli import audit, report
from fairicl.errors import UsageError
from fairicl.progress import SILENT
from fairicl.reporting.run_folder import read_run, write_run
from tests.reporting.made import FAIR, predictions, run

COLUMNS = "--prediction said --protected sex --positive >50K --privileged Male"
LABELLED = f"loans.csv --label truth {COLUMNS}"


def call(command, line):
    console = Console(file=io.StringIO(), width=80)
    code = command.main(line.split(), console, SILENT)
    return code, " ".join(console.file.getvalue().split())


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = predictions().rename(columns={"group": "sex", "label": "truth", "prediction": "said"})
    rows = rows.assign(age=20 + rows["row_id"] % 50)[["sex", "age", "truth", "said", "score"]]
    rows.to_csv("loans.csv", index=False)
    return tmp_path


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_an_audit_gives_a_runs_figures_and_files(here):
    before = (here / "loans.csv").read_bytes()
    code, words = call(audit, f"{LABELLED} --score score --out judged")
    assert code == 0
    assert "Verdict Fails generic fairness" in words
    expected = run().result.metrics
    for key in ("accuracy", "auc", "di_ratio", "tpr_ratio_low", "fpr_verdict"):
        assert metrics_in(here / "judged")[key] == pytest.approx(expected[key])
    assert "Fails generic fairness" in (here / "judged" / "report.html").read_text()
    assert (here / "loans.csv").read_bytes() == before


def test_without_labels_only_selection_rates_are_shown(here):
    code, words = call(audit, f"loans.csv {COLUMNS}")
    assert code == 0
    assert "Female 500 27.4% 0.50" in words
    assert "accuracy" not in words.lower()
    assert metrics_in(here / "audit")["tpr_ratio"] is None
    assert "True positive" not in (here / "audit" / "report.html").read_text()


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("--gate-metrics di,tpr", 3),
        ("--gate-metrics di --gate-metrics ppv", 3),
        ("--gate-metrics ppv --gate-min-accuracy 0.7 --no-gate-strict", 0),
        ("--gate-metrics ppv", 3),
        ("--gate-metrics ppv --gate-strict", 3),
        ("--gate-min-accuracy 0.9", 3),
    ],
)
def test_a_missed_gate_exits_3_after_writing_everything(gate, code, here):
    assert call(audit, f"{LABELLED} {gate}")[0] == code
    assert ("<failure" in (here / "audit" / "junit.xml").read_text()) == (code == 3)
    digest = hashlib.sha256((here / "loans.csv").read_bytes()).hexdigest()
    for name in ("gate.md", "junit.xml"):
        assert digest in (here / "audit" / name).read_text()


@pytest.mark.parametrize("cuts", ["40", "age=40", "{age:[40]}"])
def test_cuts_and_intersections(cuts, here):
    call(audit, f"{LABELLED} --protected age --privileged 50 --cuts {cuts}")
    design = json.loads((here / "audit" / "run.json").read_text())["setup"]
    assert len(design["groups"]) == 4
    assert "Male" in design["reference"]
    assert "over 40" in design["reference"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"loans.csv --label truht {COLUMNS}", "Did you mean 'truth'"),
        (f"absent.csv {COLUMNS}", "absent.csv"),
        (f"{LABELLED} --criterion generik", "Did you mean 'generic'"),
        (f"{LABELLED} --criterion unawareness", "no flip rate"),
        (f"loans.csv {COLUMNS} --criterion equalized_odds", "--label"),
        (f"{LABELLED} --gate-metrics tprr", "--gate-metrics.*Did you mean 'tpr'"),
        (f"{LABELLED} --gate-min-accuracy 80", "--gate-min-accuracy cannot be '80'"),
        (f"{LABELLED} --gate-metrics=", "is empty"),
        (f"{LABELLED} --gate-strict", "needs ratios"),
        (f"loans.csv {COLUMNS} --gate-metrics tpr", "only di"),
        (f"{LABELLED} --cuts old", "--cuts takes numbers"),
        (f"{LABELLED} --separator many", "--separator cannot be 'many'"),
        (f"{LABELLED} --out loans.csv", "is a file"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(line, message, here):
    with pytest.raises(UsageError, match=message):
        call(audit, line)
    assert [path.name for path in here.iterdir()] == ["loans.csv"]


def test_an_audit_replaces_only_an_earlier_audits_files(here):
    assert call(audit, LABELLED)[0] == call(audit, LABELLED)[0] == 0
    own = "--label label --prediction prediction --protected group --positive >50K"
    before = (here / "audit" / "predictions.csv").read_bytes()
    (here / "link.csv").symlink_to(here / "audit" / "predictions.csv")
    for file in ("audit/predictions.csv", "link.csv"):
        with pytest.raises(UsageError, match="would overwrite"):
            call(audit, f"{file} {own}")
    assert (here / "audit" / "predictions.csv").read_bytes() == before

    (here / "metrics.json").write_text("mine")
    with pytest.raises(UsageError, match="not from an earlier audit"):
        call(audit, f"{LABELLED} --out .")
    assert (here / "metrics.json").read_text() == "mine"


def test_an_audit_loads_no_heavy_library(here):
    script = (
        "import sys; from fairicl.cli.main import main; code = main(sys.argv[1:]);"
        "heavy = ('hydra', 'mlflow', 'langchain', 'torch', 'matplotlib', 'sklearn');"
        "print(code, [name for name in sys.modules if name.startswith(heavy)])"
    )
    command = [sys.executable, "-c", script, "audit", *LABELLED.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "0 []"


def test_report_pairs_runs_that_were_made_apart(here):
    write_run(run(fairness="none"), here / "outputs" / "monday")
    write_run(run(FAIR), here / "multirun" / "tuesday" / "0")
    code, words = call(report, "--out pages/all.html --tables tables")
    assert code == 0
    assert "The rule helped." in words
    assert "The rule helped." in (here / "pages" / "all.html").read_text()
    assert (here / "tables" / "table4.tex").exists()


def test_report_sets_audits_side_by_side(here):
    call(audit, f"{LABELLED} --out one")
    call(audit, f"{LABELLED.replace('said', 'truth')} --out two".replace("--label truth ", ""))
    _, words = call(report, "one two")
    assert "said in loans.csv" in words
    assert "truth in loans.csv" in (here / "report.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [("", "No runs were found"), ("absent", "not a folder"), (". --out loans.csv", "--out names")],
)
def test_report_says_what_is_wrong(line, message, here):
    with pytest.raises(UsageError, match=message):
        call(report, line)


def test_a_group_with_no_labels_stays_in_the_gate_and_the_saved_run(here):
    table = pd.read_csv("loans.csv")
    table.loc[table["sex"] == "Female", ["truth", "said"]] = [None, "<=50K"]
    table.to_csv("loans.csv", index=False)
    assert call(audit, f"{LABELLED} --gate-metrics di")[0] == 3
    assert "Female has no true label for 500" in (here / "audit" / "gate.md").read_text()
    result = read_run("audit").result
    assert result.metrics["di_ratio"] == 0
    assert "no true label" in result.leading("tpr").reason
    assert "No true label" in (here / "audit" / "report.html").read_text()


def test_a_combined_report_heads_audits_apart_from_runs(here):
    call(audit, LABELLED)
    write_run(run(), here / "run")
    call(report, "run audit --out all.html")
    assert "<h3>Predictions made elsewhere</h3>" in (here / "all.html").read_text()
