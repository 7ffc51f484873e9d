import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from fairicl.cli.main import main
from fairicl.data.tables import read_csv
from fairicl.reporting import tracking_store
from fairicl.reporting.tracking_view import runs_page
from tests.postgres import postgres_url  # noqa: F401
from tests.samples import people, write_fake_adult


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def said(self):
        return " ".join(f"{self.out} {self.err}".split())

    def metrics(self, job=""):
        return json.loads((self.folder / str(job) / "metrics.json").read_text())

    def predictions(self, job=""):
        return read_csv(self.folder / str(job) / "predictions.csv")


def skip_logging(monkeypatch):
    """Keeps this process's runs from logging to MLflow, and leaves their commands as they are."""
    monkeypatch.setattr("fairicl.sweep.run.log_runs", lambda *_, **__: runs_page("1"))


@pytest.fixture(scope="session")
def empty_mlflow(tmp_path_factory):
    """Making the store takes seconds, so tests copy one."""
    database = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(database.parent)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        tracking_store.open_client()
    return database


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch, request):
    """An empty working folder. Runs log to MLflow only if the test asks for `mlflow_store`."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "100")
    if "mlflow_store" in request.fixturenames:
        # The store is copied here, before any other fixture can run a command or a server on it.
        shutil.copy(request.getfixturevalue("empty_mlflow"), folder)
    else:
        skip_logging(monkeypatch)
    return folder


@pytest.fixture
def mlflow_store(workdir):
    """Lets the test's runs log to MLflow. Returns the store that `workdir` then holds."""
    return workdir / "mlflow.db"


@pytest.fixture
def command(capsys):
    def run(*words, folder=Path()):
        code = main([str(word) for word in words])
        return Ran(code, *capsys.readouterr(), folder)

    return run


@pytest.fixture
def fairicl(command, workdir):
    """A run or a sweep, each into a folder of its own."""
    folders = (workdir / f"out-{n}" for n in range(1000))

    def run(*words):
        folder = next(folders)
        places = [f"hydra.run.dir={folder.name}", f"hydra.sweep.dir={folder.name}"]
        return command(*words, *places, folder=folder)

    return run


@pytest.fixture
def loans(workdir):
    people(600).to_csv(workdir / "loans.csv", index=False)
    keys = "path=loans.csv label=approved positive=Y protected=sex privileged=Male"
    return [
        "data=table",
        *(f"data.{key}" for key in keys.split()),
        "data.checks=false",
        "split.test_size=40",
    ]


@pytest.fixture
def adult(tmp_path):
    return write_fake_adult(tmp_path / "data", n=900)


@pytest.fixture
def hosted(stub):
    def overrides(model):
        url = stub.gemini_url if model == "gemini" else stub.openai_url
        return [f"model={model}", f"model.base_url={url}", "model.backoff=0.001"]

    return overrides


@pytest.fixture
def gpt4(hosted):
    return hosted("gpt4")


@pytest.fixture
def mlflow_runs(mlflow_store):
    def runs():
        client = tracking_store.open_client()
        found = client.get_experiment_by_name("fairicl")
        return client.search_runs([found.experiment_id]) if found else []

    return runs
