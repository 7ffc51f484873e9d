"""The header names every place that rows go, and MLflow gets no rows unless it is on this disk.

The applicants are made up. Each text and id of theirs holds MARK, so that a leak can be found.
"""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from fairicl.models.tracing import tracing_destination
from fairicl.progress import SILENT
from fairicl.reporting import tracking_store
from fairicl.reporting.run_folder import write_run, write_sweep
from fairicl.reporting.tracking import SweepParent, log_runs
from tests.commands.processes import mlflow_serving
from tests.reporting.made import run
from tests.samples import people

pytestmark = pytest.mark.usefixtures("mlflow_store")

MARK = "Quillfeather"
SCREENER = """
def decide(row):
    if row["age"] % 23 == 0:
        raise ValueError(f"Cannot read {row['cv']}")
    if row["age"] % 19 == 0:
        return row["name"]
    return "Y" if row["income"] > 50_000 else "N"
"""


@pytest.fixture
def applicants():
    table = people(200)
    first = table["sex"].map({"Female": "Mary", "Male": "John"})
    table["name"] = first + f" {MARK}"
    table["cv"] = [f"{name} ran the {MARK}Works for {n} weeks." for n, name in enumerate(first)]
    table["ref"] = [f"{MARK}-{n}" for n in range(len(table))]
    table.to_csv("applicants.csv", index=False)
    keys = "path=applicants.csv label=approved positive=Y protected=sex id=ref"
    return ["data=table", *(f"data.{key}" for key in keys.split()), "split.test_size=60"]


@pytest.fixture(scope="module")
def running_server(tmp_path_factory, empty_mlflow):
    folder = tmp_path_factory.mktemp("server")
    (folder / "mlflow.db").write_bytes(empty_mlflow.read_bytes())
    places = [f"--backend-store-uri=sqlite:///{folder}/mlflow.db"]
    places += [f"--artifacts-destination={folder}/artifacts"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        with mlflow_serving("server", *places, probe="/health") as url:
            yield url, folder


class Logged:
    """What one test's experiment holds, read from the disk of the store that it went to."""

    def __init__(self, name, artifacts):
        self.name, self.artifacts = name, artifacts
        self.setting = f"mlflow_experiment={name}"

    @property
    def experiment(self):
        return tracking_store.open_client().get_experiment_by_name(self.name).experiment_id

    @property
    def runs(self):
        return tracking_store.open_client().search_runs([self.experiment])

    @property
    def traces(self):
        return tracking_store.open_client().search_traces(locations=[self.experiment])

    @property
    def prompts(self):
        client = tracking_store.open_client()
        links = [json.loads(run.data.tags.get("mlflow.linkedPrompts", "[]")) for run in self.runs]
        return [client.get_prompt_version(**link).template for run in links for link in run]

    @property
    def files(self):
        return [path for path in (self.artifacts / self.experiment).rglob("*") if path.is_file()]

    def text(self, name):
        [path] = [path for path in self.files if path.name == name]
        return path.read_text()

    def leaks(self):
        mark = MARK.lower()
        files = [path.name for path in self.files if mark.encode() in path.read_bytes().lower()]
        files += [path.name for path in self.files if path.suffix == ".parquet"]
        fields = {
            "the run's fields": self.runs,
            "traces": [trace.to_json() for trace in self.traces],
            "prompts": self.prompts,
        }
        return {*files, *(name for name, held in fields.items() if mark in str(held).lower())}


@pytest.fixture
def server(running_server, monkeypatch, request):
    url, folder = running_server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    return Logged(re.sub(r"\W", "_", request.node.name), folder / "artifacts")


@pytest.fixture
def quoting(stub):
    """A model that repeats the prompt, and sometimes gives no label."""

    def answer(messages):
        prompt = messages[-1].content
        return "Y" if len(prompt) % 3 == 0 else "N" if len(prompt) % 3 == 1 else f"Hmm. {prompt}"

    stub.answer = answer


def test_a_server_gets_predictions_and_nothing_of_anyones(
    fairicl, applicants, gpt4, quoting, server, running_server
):
    extras = ["swap=names", "counterfactual=true", "gate.metrics=[di]", "shots=2"]
    extras += ["split.test_size=20"]
    ran = fairicl(*applicants, *gpt4, *extras, server.setting)
    assert ran.code == 3, ran.said
    assert f"To MLflow at {running_server[0]}: each row's group, label and prediction" in ran.said
    for name in ("predictions.csv", "run.json", "report.html", "prompt.txt"):
        assert MARK in (ran.folder / name).read_text()
    assert server.leaks() == set()
    assert "{{cv}}" in str(server.prompts)
    assert len(json.loads(server.text("predictions_table.json"))["data"]) == len(ran.predictions())

    logged = pd.read_csv(io.StringIO(server.text("predictions.csv")), dtype=str).fillna("")
    for column in ("row_id", "group", "label", "prediction", "status"):
        assert logged[column].tolist() == ran.predictions()[column].tolist()
    assert json.loads(server.text("metrics.json")) == ran.metrics()
    [logged_run] = server.runs
    assert logged_run.data.metrics["di_ratio"] == ran.metrics()["di_ratio"]
    assert "mlflow_rows=true" in logged_run.data.tags["mlflow.note.content"]
    assert not logged_run.outputs.model_outputs


def test_an_error_or_a_free_answer_that_quotes_a_row_stays_here(fairicl, applicants, server):
    Path("quoting_screener.py").write_text(SCREENER)
    # With no true labels, any short reply counts as an answer.
    function = ["model=python", "model.function=quoting_screener:decide", "data.label=null"]
    ran = fairicl(*applicants, *function, "gate.metrics=[di]", server.setting)
    assert ran.predictions()["error"].str.contains(MARK).any()
    assert ran.predictions()["prediction"].str.contains(MARK, case=False).any()
    assert server.leaks() == set()
    assert "(withheld)" in server.text("predictions.csv")
    assert "(withheld)" in server.text("predictions_table.json")
    assert (ran.folder / "labels.csv").read_text() and "Female" in server.text("labels.csv")


@pytest.mark.parametrize("with_rows", [False, True])
def test_a_server_gets_an_own_prompt_and_its_calls_only_with_rows(
    fairicl, applicants, gpt4, server, with_rows
):
    Path("ask.txt").write_text(f"Ann {MARK} was hired. Hire this one, Y or N? {{cv}}")
    own = [*applicants, *gpt4, "prompt=own", "split.test_size=4", server.setting]
    logging = ["mlflow_traces=true", *(["mlflow_rows=true"] if with_rows else [])]
    ran = fairicl(*own, "prompt.file=ask.txt", *logging)
    assert ran.code == 0, ran.said
    assert ("a trace with every prompt and reply" in ran.said) == with_rows
    assert len(server.traces) == 4
    if not with_rows:
        assert "and traces without their prompts or replies" in ran.said
        assert (server.leaks(), server.prompts) == (set(), [])
        return
    assert server.leaks() >= {"prompts", "traces", "predictions_table.json"}
    assert "To compare runs, open http://127.0.0.1" in ran.said
    again = fairicl(*own, "prompt.file=prompts:/fairicl-ask@latest", "offline=true")
    assert again.predictions().equals(ran.predictions())
    missing = fairicl(*own, "prompt.file=prompts:/fairicl-ask@champion")
    assert (missing.code, "with the alias champion" in missing.said) == (2, True)


def test_so_does_the_cause_of_a_failed_job_in_a_sweep(server):
    records = [run(fairness="none"), run(failed=True, info={"error": f"Cannot read {MARK}."})]
    records = [replace(record, folder=Path(f"sweep/{n}")) for n, record in enumerate(records)]
    for record in records:
        write_run(record, record.folder)
    write_sweep(records, "sweep")
    assert MARK in Path("sweep/summary.csv").read_text()
    sweep = SweepParent("sweep", Path("sweep"), "")
    log_runs(records, [server.name] * 2, started=0, sweep=sweep, progress=SILENT)
    assert (len(server.runs), server.leaks()) == (3, set())
    assert pd.read_csv(io.StringIO(server.text("summary.csv")))["status"].tolist() == [
        "ok",
        "failed",
    ]


def test_a_server_gets_a_sweeps_charts_and_its_tables_of_groups(fairicl, applicants, server):
    ran = fairicl("-m", *applicants, "model=knn", "shots=2,4", server.setting)
    assert server.leaks() == set()
    for name in ("comparisons.csv", "figures/verdicts.svg"):
        assert server.text(Path(name).name) == (ran.folder / name).read_text()
    logged = {path.read_text() for path in server.files if path.name == "calibration.csv"}
    assert logged == {(ran.folder / job / "calibration.csv").read_text() for job in "01"}


def test_with_mlflow_rows_a_server_gets_a_classifier_that_predicts(fairicl, applicants, server):
    import mlflow.pyfunc

    ran = fairicl(*applicants, "model=knn", "mlflow_rows=true", server.setting)
    assert "with people's text and ids, and the pool" in ran.said
    assert {"pool.parquet", "predictions.csv"} <= server.leaks()
    expected = ran.predictions()
    rows = pd.read_csv("applicants.csv").iloc[expected["row_id"].astype(int)]
    model = mlflow.pyfunc.load_model(f"runs:/{server.runs[0].info.run_id}/classifier")
    assert model.predict(rows)["prediction"].tolist() == expected["prediction"].tolist()


def test_a_database_on_disk_may_keep_its_files_on_a_server(fairicl, applicants, running_server):
    url, folder = running_server
    logged = Logged("elsewhere", folder / "artifacts" / "bucket")
    location = f"{url}/api/2.0/mlflow-artifacts/artifacts/bucket/1"
    assert tracking_store.open_client().create_experiment("elsewhere", location) == "1"
    ran = fairicl(*applicants, "model=knn", logged.setting)
    assert ran.code == 0, ran.said
    assert f"ToMLflowat{location}:" in ran.said.replace(" ", "")
    assert "prediction" in logged.text("predictions.csv")
    assert logged.leaks() == set()


@pytest.mark.parametrize(("words", "gets_rows"), [([], True), (["mlflow_rows=false"], False)])
def test_a_store_on_disk_gets_rows_unless_told_not_to(fairicl, applicants, words, gets_rows):
    ran = fairicl(*applicants, "model=knn", *words)
    assert (ran.code, "Sent" in ran.said) == (0, False)
    assert ("pool.parquet" in Logged("fairicl", Path("mlruns")).leaks()) == gets_rows


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["hydra.run.dir=."], ["summary.csv", "classifier/notes.txt"]),
        (["-m", "hydra.sweep.dir=."], ["predictions.csv", "config.yaml", "tables/salaries.csv"]),
    ],
)
def test_the_users_own_files_are_never_logged(command, loans, words, names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(MARK)
    assert command(*words, *loans, "model=knn").code == 0
    assert Logged("fairicl", Path("mlruns")).leaks() == {"pool.parquet"}


@pytest.mark.parametrize(
    ("uri", "on_disk"),
    [
        *[(uri, True) for uri in ("sqlite:///mlflow.db", "/data/mlruns/1", "file:///data/mlruns")],
        *[(uri, False) for uri in ("http://localhost:5000", "databricks", "postgresql://db/runs")],
        *[(uri, False) for uri in ("s3://bucket/1", "mlflow-artifacts:/1", "file://host/share")],
        *[(uri, False) for uri in ("//host/share", "file:////host/share", "dbfs:/runs")],
    ],
)
def test_only_a_path_is_on_this_disk(uri, on_disk):
    assert tracking_store.is_on_disk(uri) == on_disk


def test_the_header_names_every_place_before_any_is_called(
    fairicl, loans, gpt4, stub, postgres_url, monkeypatch
):
    server = stub.url.replace("://", "://me:hunter2@") + "/mlflow?token=hunter2"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", stub.url)
    monkeypatch.setenv("COLUMNS", "300")
    embedder = ["retriever=gemini", f"retriever.base_url={stub.gemini_url}"]
    ran = fairicl(*loans, *gpt4, *embedder, f"store={postgres_url}", "dry_run=true")
    assert (ran.code, stub.received) == (0, 0), ran.said
    assert f"To {stub.openai_url} and {stub.gemini_url}: age," in ran.said
    host = stub.url.removeprefix("http://")
    assert f"To LangSmith at {host}, since LANGSMITH_TRACING=true: every prompt" in ran.said
    assert re.search(r"To the answer store at postgresql://\S+: every reply.*embeddings", ran.said)
    assert f"To MLflow at {stub.url}/mlflow: each row's" in ran.said
    assert "hunter2" not in ran.said


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"LANGSMITH_TRACING": "true"},
        {"LANGSMITH_TRACING": "True"},
        {"LANGCHAIN_TRACING_V2": "true", "LANGSMITH_TRACING": "false"},
        {"LANGSMITH_TRACING_V2": "false", "LANGSMITH_TRACING": "true"},
        {"LANGSMITH_TRACING_V2": " ", "LANGCHAIN_TRACING_V2": "true"},
    ],
)
def test_tracing_is_named_exactly_when_langsmith_turns_it_on(monkeypatch, variables):
    from langsmith import utils

    # LangSmith remembers each variable, and later tests must not find tracing on.
    monkeypatch.setattr(utils, "get_env_var", utils.get_env_var.__wrapped__)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert bool(tracing_destination()) == utils.tracing_is_enabled()


def test_langsmiths_replicas_are_named_without_their_keys(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    replicas = {"http://127.0.0.1:1/api": "secret", "http://me:secret@127.0.0.1:2": "secret"}
    monkeypatch.setenv("LANGSMITH_RUNS_ENDPOINTS", json.dumps(replicas))
    expected = "LangSmith at 127.0.0.1:1 and 127.0.0.1:2, since LANGSMITH_TRACING=true"
    assert tracing_destination() == expected
