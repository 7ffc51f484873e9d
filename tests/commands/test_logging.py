"""When a run is logged to MLflow, and what `mlflow=false` leaves out."""

import subprocess
import sys

import pandas as pd

import fairicl as package
from fairicl.sweep import run

WATCHED = """
import sys
from fairicl.cli.main import main
code = main(sys.argv[1:])
print(code, [name for name in sys.modules if name.partition(".")[0] == "mlflow"])
"""


def test_mlflow_false_never_imports_mlflow(loans, gpt4, workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    line = [sys.executable, "-c", WATCHED, *loans, *gpt4, "mlflow=false", "hydra.run.dir=out"]
    ran = subprocess.run(line, capture_output=True, text=True, check=True)
    assert ran.stdout.endswith("0 []\n"), ran.stdout + ran.stderr
    assert "MLflow" not in ran.stdout
    assert (workdir / "out" / "metrics.json").exists()
    assert not list(workdir.glob("ml*"))


def test_a_run_that_is_not_logged_still_counts_as_finished():
    asked = []
    table = pd.DataFrame({"sex": ["F", "M"] * 10, "income": range(20)})

    def decide(row, note=asked.append):
        note(row)
        return "Y" if row["income"] > 5 else "N"

    for _ in range(2):
        package.evaluate(decide, table, protected="sex", positive="Y", overrides=["mlflow=false"])
    # Without a version, only an unfinished run's answers are used again.
    assert len(asked) == 40


def test_the_verdict_is_printed_before_the_run_is_logged(fairicl, loans, capsys, monkeypatch):
    printed = []

    def log_runs(*_, **__):
        printed.append(capsys.readouterr().out)
        return "#/runs"

    monkeypatch.setattr(run, "log_runs", log_runs)
    ran = fairicl(*loans, "model=knn")
    assert "Report: out-0/report.html" in printed[0]
    assert ran.out.startswith("To compare runs")
