import shutil

import mlflow
import pytest

from fairicl.reporting import tracking_store
from tests.samples import people

pytestmark = pytest.mark.usefixtures("mlflow_store")


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_artifacts_follow_the_project(command, loans, workdir, mlflow_runs, monkeypatch, carry):
    assert command(*loans, "model=knn").code == 0
    client = tracking_store.open_client()
    [model] = client.search_logged_models([mlflow_runs()[0].info.experiment_id])
    client.create_registered_model("screen")
    client.create_model_version("screen", model.artifact_location)

    new = workdir.with_name("moved 100%_")
    carry(workdir, new)
    left = files(workdir)
    monkeypatch.chdir(new)
    assert command(*loans, "model=knn", "+note=moved").code == 0
    assert files(workdir) == left
    assert len(list(new.glob("mlruns/**/pool.parquet"))) == 2

    shutil.rmtree(workdir, ignore_errors=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_store.tracking_uri())
    client, runs = tracking_store.open_client(), [run.info.run_id for run in mlflow_runs()]
    assert len(runs) == len({run.info.run_name for run in mlflow_runs()}) == 2
    for run in runs:
        assert "predictions.csv" in {file.path for file in client.list_artifacts(run)}
    for uri in ("models:/screen/1", *(f"runs:/{run}/classifier" for run in runs)):
        assert len(mlflow.pyfunc.load_model(uri).predict(people(3))) == 3


def test_a_database_copied_alone_writes_here_and_reads_its_old_runs_there(workdir, monkeypatch):
    client = tracking_store.open_client()
    ours, unused = client.create_experiment("fairicl"), client.create_experiment("unused")
    chosen = {"safe": str(workdir / "vault"), "other": str(workdir / "disk" / "mlruns" / "4")}
    theirs = [client.create_experiment(name, place) for name, place in chosen.items()]
    run = client.create_run(ours).info.run_id
    client.log_text(run, "kept", "note.txt")

    (workdir / "copy").mkdir()
    shutil.copy("mlflow.db", "copy")
    monkeypatch.chdir("copy")
    client = tracking_store.open_client(["fairicl", "safe"])
    for experiment in (ours, unused):
        assert client.create_run(experiment).info.artifact_uri.startswith(str(workdir / "copy"))
    assert [file.path for file in client.list_artifacts(run)] == ["note.txt"]
    assert [client.get_experiment(one).artifact_location for one in theirs] == [*chosen.values()]


def test_a_database_shared_from_elsewhere_is_left_alone(workdir, monkeypatch):
    made = tracking_store.open_client().create_experiment("fairicl")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_store.tracking_uri())
    (workdir / "other").mkdir()
    monkeypatch.chdir("other")
    found = tracking_store.open_client(["fairicl"]).get_experiment(made)
    assert found.artifact_location == str(workdir / "mlruns" / made)
