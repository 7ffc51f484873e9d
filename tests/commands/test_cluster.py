"""Real launchers, a real PostgreSQL and real MLflow servers, all on loopback."""

import json
import os
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.commands.processes import finish, mlflow_serving, start
from tests.samples import people

RULES = ["-m", "fairness=none,demographic_parity,generic"]


@pytest.fixture
def tracking_server(monkeypatch):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    with mlflow_serving(
        "server", "--backend-store-uri", "sqlite:///mlflow.db", probe="/health"
    ) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        yield url


def test_launchers_share_one_plan(
    fairicl, loans, gpt4, stub, postgres_url, tracking_server, mlflow_runs
):
    line = [*loans, *gpt4, f"store={postgres_url}", "budget_usd=5", "shards=2", *RULES]
    for seed, launcher in enumerate(["joblib", "submitit_local"]):
        stub.reset()
        words = [*line, f"seed={seed}", f"hydra/launcher={launcher}", f"hydra.sweep.dir={launcher}"]
        code, output = finish(start(*words))
        assert code == 0, output
        asked = [call.messages for call in stub.calls]
        assert len(asked) == len(set(asked)) == 120
        [parent] = [
            run
            for run in mlflow_runs()
            if launcher in run.data.tags["fairicl.command"] and "jobs" in run.data.metrics
        ]
        assert parent.data.metrics["cost_usd"] == pytest.approx(stub.bill.usd)

        stub.reset()
        here = fairicl(*line, f"seed={seed}")
        assert stub.received == 0
        for job in range(3):
            assert (here.folder / f"{job}/predictions.csv").read_text() == Path(
                launcher, f"{job}/predictions.csv"
            ).read_text()
    assert {run.info.status for run in mlflow_runs()} == {"FINISHED"}


def test_the_logged_model_serves(fairicl, loans, mlflow_runs, monkeypatch):
    expected = fairicl(*loans, "model=knn", "mitigation=thresholds").predictions()
    rows = people(600).iloc[expected["row_id"].astype(int)].drop(columns="approved")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    model = f"runs:/{mlflow_runs()[0].info.run_id}/classifier"
    with mlflow_serving(
        "models", "serve", "-m", model, "--env-manager", "local", probe="/ping"
    ) as url:
        body = json.dumps({"dataframe_records": rows.to_dict("records")}).encode()
        request = urllib.request.Request(
            f"{url}/invocations", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as reply:
            served = json.load(reply)["predictions"]
    assert [row["prediction"] for row in served] == expected["prediction"].tolist()
