import re

import pandas as pd
import pytest

from tests.commands.judges import scoring

RULES = ["-m", "rule=abstract,detailed", "fairness=none,demographic_parity,generic"]


def test_a_sweep_is_one_plan_under_one_parent(fairicl, loans, gpt4, stub, mlflow_runs):
    stub.answer = scoring()
    ran = fairicl(*loans, *gpt4, *RULES, "model.concurrency=1")
    assert ran.code == 0, ran.said
    assert stub.bill.requests == 40 * 5
    rows_asked = [call.messages[-1].content.splitlines()[0] for call in stub.calls]
    assert rows_asked == [row for row in dict.fromkeys(rows_asked) for _ in range(5)]

    [parent] = [run for run in mlflow_runs() if "mlflow.parentRunId" not in run.data.tags]
    children = [
        r for r in mlflow_runs() if r.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    ]
    assert len(children) == len(pd.read_csv(ran.folder / "summary.csv")) == 6
    assert sum(run.data.metrics["cost_usd"] for run in children) == pytest.approx(stub.bill.usd)
    assert parent.data.metrics["cost_usd"] == pytest.approx(stub.bill.usd)
    assert (ran.folder / "5" / ".hydra" / "overrides.yaml").exists()
    assert "no detectable change" in (ran.folder / "report.html").read_text().lower()

    stub.reset()
    single = fairicl(*loans, *gpt4, "rule=detailed", "fairness=generic")
    assert stub.received == 0
    assert single.predictions().equals(ran.predictions(5))


def test_one_models_failure_leaves_the_other_running(fairicl, loans, stub, mlflow_runs):
    stub.retired.add("gpt-4.1")
    models = ["model=gpt4", "model.id=gpt-4.1,gpt-4o-mini", f"model.base_url={stub.openai_url}"]
    ran = fairicl("-m", *loans, *models)
    assert ran.code == 1
    assert "model=gpt" in ran.err
    assert set(ran.predictions(1)["status"]) == {"ok"}
    assert len(pd.read_csv(ran.folder / "summary.csv")) == 2
    assert sorted(run.info.status for run in mlflow_runs()) == ["FAILED", "FAILED", "FINISHED"]


def test_the_baseline_is_exempt_from_the_gate(fairicl, loans, gpt4, stub):
    judge = scoring()
    stub.answer = lambda m: judge(m) if "parity" in m[-1].content else "N"
    line = [*loans, *gpt4, "gate.min_accuracy=0.7"]
    assert fairicl("-m", *line, "fairness=none,demographic_parity").code == 0
    assert fairicl("-m", *line, "fairness=none,generic").code == 3
    assert fairicl(*line, "fairness=none").code == 3


def test_a_dry_run_needs_no_key_and_prices_embeddings(
    fairicl, adult, gpt4, stub, monkeypatch, mlflow_runs
):
    line = [*adult, *gpt4, *RULES, f"retriever.base_url={stub.openai_url}", "split.test_size=20"]
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        dry = fairicl(*line, "dry_run=true")
    assert (dry.code, stub.received, mlflow_runs()) == (0, 0, [])
    assert re.search(r"gpt-4.1 100 0 ", dry.said)
    assert "text-embedding-ada-002" in dry.said
    assert "stand-in rows" in dry.said

    assert fairicl(*line).code == 0
    expected = float(re.search(r"Expected cost: \$([\d.]+\d)", dry.said)[1])
    assert expected == pytest.approx(stub.bill.usd, rel=0.5)
    assert "gpt-4.1 100 100 0 $0.00" in fairicl(*line, "dry_run=true").said


def test_spending_stops_before_the_budget_when_the_estimate_was_low(fairicl, loans, gpt4, stub):
    dry = fairicl(*loans, *gpt4, "dry_run=true")
    budget = float(re.search(r"Expected cost: \$([\d.]+\d)", dry.said)[1]) * 1.02
    stub.answer = lambda _: "Y" + " and so on" * 40
    ran = fairicl(*loans, *gpt4, f"budget_usd={budget:.5f}")
    assert ran.code == 1
    assert "budget" in ran.err
    assert 0 < stub.bill.usd <= budget
    stub.answer = lambda _: "Y"
    assert fairicl(*loans, *gpt4).code == 0
    assert stub.bill.requests == 40


def test_exported_answers_replay_elsewhere_with_no_key(
    fairicl, command, adult, gpt4, stub, monkeypatch, tmp_path
):
    line = [*adult, *gpt4, f"retriever.base_url={stub.openai_url}", "split.test_size=8", "-m"]
    line.append("fairness=none,generic")
    bought = fairicl(*line, "export=answers.jsonl.gz")
    stub.reset()
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert fairicl(*line, "offline=true").code == 1
    assert command("store", "import", "answers.jsonl.gz").code == 0
    replayed = fairicl(*line, "offline=true")
    assert replayed.code == 0, replayed.said
    assert replayed.predictions(1).equals(bought.predictions(1))
    missed = fairicl(*line, "offline=true", "rule=detailed")
    assert (missed.code, stub.received) == (1, 0)
    assert "lacks 8 of 8 answers" in missed.err


def test_a_batch_costs_half(fairicl, loans, gpt4, stub, mlflow_runs):
    ran = fairicl(*loans, *gpt4, "batch=true", "batch_poll=0.01")
    assert ran.code == 0, ran.said
    assert not stub.answered("chat")
    assert mlflow_runs()[0].data.metrics["cost_usd"] == pytest.approx(stub.bill.uncached_usd / 2)


def test_earlier_runs_combine_in_one_report(fairicl, command, loans, workdir):
    folders = [fairicl(*loans, f"model={model}").folder for model in ("knn", "boosting")]
    assert command("report", *folders, "--out", "both.html").code == 0
    page = (workdir / "both.html").read_text()
    assert "knn" in page
    assert "boosting" in page


def test_a_job_that_fails_still_logs_what_it_spent(fairicl, loans, gpt4, stub, mlflow_runs):
    stub.faults = [None] * 10 + ["quota"]
    assert fairicl(*loans, *gpt4, "mitigation=calibrate", "model.concurrency=1").code == 1
    [run] = mlflow_runs()
    assert (run.info.status, run.data.metrics["requests_bought"]) == ("FAILED", 10)
    assert run.data.metrics["cost_usd"] == pytest.approx(stub.bill.usd)


def test_a_failed_run_leaves_an_earlier_export_alone(fairicl, loans, gpt4, workdir):
    fairicl(*loans, *gpt4, "export=a.gz")
    exported = (workdir / "a.gz").read_bytes()
    assert fairicl(*loans, *gpt4, "export=a.gz", "offline=true", "shots=3").code == 1
    assert (workdir / "a.gz").read_bytes() == exported


def test_a_reused_folder_keeps_nothing_of_the_earlier_run(command, loans, gpt4, workdir):
    command(*loans, *gpt4, "hydra.run.dir=same")
    command(*loans, "model=knn", "save_classifier=false", "hydra.run.dir=same")
    assert not {"prompt.txt", "classifier"} & {file.name for file in (workdir / "same").iterdir()}
