"""What MLflow's pages are given: figures, tables, data sets, prompts and traces.

The rows are made up. test_destinations.py covers what a server gets.
"""

import json
import shutil
from pathlib import Path

import pytest

from fairicl.reporting import tracking_data, tracking_store
from tests.commands.processes import free_port

pytestmark = pytest.mark.usefixtures("mlflow_store")

TRACED = "mlflow_traces=true"
QUESTION = "Income {income}, job {job}. Approve? Y or N."


@pytest.fixture
def client():
    return tracking_store.open_client()


@pytest.fixture
def asking(loans, gpt4):
    return [*loans, *gpt4, "split.test_size=8"]


def linked_prompt(run):
    [link] = json.loads(run.data.tags["mlflow.linkedPrompts"])
    return link["name"], int(link["version"])


def jobs(runs):
    return sorted(
        (run for run in runs if "mlflow.parentRunId" in run.data.tags),
        key=lambda run: run.info.end_time,
    )


def test_a_sweep_leads_with_its_verdicts_and_logs_its_tables_and_charts(
    fairicl, loans, client, mlflow_runs, monkeypatch
):
    monkeypatch.setattr(tracking_data, "MOST_TABLE_ROWS", 30)
    earlier = client.create_experiment(
        "fairicl", tags={"mlflow.experimentKind": "no_inferred_type"}
    )
    ran = fairicl("-m", *loans, "model=knn", "shots=2,4", "criterion=equal_opportunity")
    assert f"#/experiments/{earlier}/runs?workflowType=machine_learning" in ran.out
    tags = client.get_experiment(earlier).tags
    assert tags["mlflow.experimentKind"] == "custom_model_development"
    view = json.loads(json.loads(tags["mlflow.sharedViewState.fairicl"])["state"])
    assert view["selectedColumns"][:3] == [
        "tags.`verdict`",
        "metrics.`tpr_ratio`",
        "metrics.`accuracy`",
    ]

    for number, run in enumerate(jobs(mlflow_runs())):
        metrics = client.get_run(run.info.run_id).data.metrics
        assert list(metrics)[:4] == ["tpr_ratio", "tpr_ratio_low", "tpr_ratio_high", "accuracy"]
        assert metrics["summary/accuracy"] == ran.metrics(number)["accuracy"]

        table = client.load_table(earlier, tracking_data.TABLE_FILE, [run.info.run_id])
        rows = ran.predictions(number).astype({"row_id": int}).sort_values("row_id").head(30)
        assert list(table)[:2] == ["row", "prediction"]
        assert table["prediction"].tolist() == rows["prediction"].tolist()
        assert table["row"].str.extract(r"(\d+):")[0].astype(int).tolist() == list(rows["row_id"])
        for group, text in zip(table["group"], table["input"], strict=True):
            assert f"sex: {group}" in text

    [parent] = [run for run in mlflow_runs() if "mlflow.parentRunId" not in run.data.tags]
    charts = {file.path for file in client.list_artifacts(parent.info.run_id, "figures")}
    assert charts >= {"figures/verdicts.svg", "figures/verdicts.pdf"}


def test_an_experiment_keeps_the_kind_and_the_description_that_its_user_chose(
    fairicl, loans, client
):
    chosen = {"mlflow.experimentKind": "genai_development", "mlflow.note.content": "Ours."}
    experiment = client.create_experiment("fairicl", tags=chosen)
    fairicl(*loans, "model=knn")
    assert client.get_experiment(experiment).tags.items() >= chosen.items()


def test_a_data_set_has_the_schema_of_the_columns_that_its_run_used(fairicl, loans, mlflow_runs):
    import mlflow.data
    from mlflow.types import Schema

    fairicl("-m", *loans, "model=knn", "data.drop=[],[age]")
    whole, without_age = (run.inputs.dataset_inputs[0].dataset for run in jobs(mlflow_runs()))

    def types(dataset):
        schema = Schema.from_json(json.dumps(json.loads(dataset.schema)["mlflow_colspec"]))
        return {column.name: column.type.name for column in schema}

    assert types(whole).items() >= {"age": "double", "approved": "string"}.items()
    assert set(types(whole)) - set(types(without_age)) == {"age"}
    assert json.loads(whole.profile)["num_rows"] == 600
    assert mlflow.data.get_source(whole).uri == "loans.csv"


def test_a_built_in_prompt_gets_a_version_for_each_rule_and_none_for_a_rerun(
    fairicl, asking, client, mlflow_runs
):
    for _ in range(2):
        fairicl("-m", *asking, "fairness=none,generic", "shots=0,2")
    assert [linked_prompt(run)[1] for run in jobs(mlflow_runs())] == [1, 1, 2, 2] * 2
    [name] = {linked_prompt(run)[0] for run in jobs(mlflow_runs())}
    assert len(client.search_prompt_versions(name)) == 2
    assert client.get_prompt_version(name, 1).variables >= {"age", "income"}

    # Read back, it is the user's own prompt, which has no place for demonstrations.
    own = [*asking, "prompt=own", f"prompt.file=prompts:/{name}/2"]
    assert fairicl(*own).code == 0
    assert "has no place for demonstrations" in fairicl(*own, "shots=2").said


def test_an_own_prompt_is_read_back_with_no_new_request(
    fairicl, command, asking, stub, client, mlflow_runs, workdir
):
    messages = [
        {"role": "system", "content": 'Be fair. {rule} {"a": {"b": 1}} {% raw %} Zoë\r\n'},
        {"role": "user", "content": f"{{examples}}\n{QUESTION}"},
    ]
    Path("ask.json").write_text(json.dumps(messages))
    own = [*asking, "prompt=own", "fairness=generic", "shots=2"]
    first = fairicl(*own, "prompt.file=ask.json")
    requests = stub.received
    assert linked_prompt(mlflow_runs()[0]) == ("fairicl-ask", 1)
    variables = client.get_prompt_version("fairicl-ask", 1).variables
    assert variables == {"rule", "examples", "income", "job"}

    client.set_prompt_alias("fairicl-ask", "champion", 1)
    again = fairicl(*own, "prompt.file=prompts:/fairicl-ask@champion")
    assert "which is version 1" in again.said
    assert (again.predictions().equals(first.predictions()), stub.received) == (True, requests)
    latest = mlflow_runs()[0]
    assert latest.data.params["prompt.file.version"] == "1"
    assert linked_prompt(latest) == ("fairicl-ask", 1)
    assert len(client.search_prompt_versions("fairicl-ask")) == 1

    (workdir / "elsewhere").mkdir()
    shutil.move("mlflow.db", "elsewhere")
    Path("new.csv").write_text("".join(Path("loans.csv").read_text().splitlines(True)[:3]))
    assert command("predict", again.folder, "new.csv", "--out", "labelled.csv").code == 0


def test_a_text_prompt_that_someone_registered_is_filled(fairicl, asking, stub, client):
    client.register_prompt("theirs", "Job: {{ job }}. Y or N?")
    assert fairicl(*asking, "prompt=own", "prompt.file=prompts:/theirs/1").code == 0
    jobs_asked = {call.body["messages"][0]["content"] for call in stub.calls}
    with Path("loans.csv").open() as table:
        cells = {cell for line in table for cell in line.strip().split(",")}
    assert jobs_asked and jobs_asked <= {f"Job: {cell}. Y or N?" for cell in cells}


@pytest.mark.parametrize(
    ("uri", "store", "cause"),
    [
        ("prompts:/theirs", "", "does not name one version"),
        ("prompts:/absent/1", "", "has no prompt 'absent' with the version 1"),
        ("prompts:/theirs/9", "", "has no prompt 'theirs' with the version 9"),
        ("prompts:/theirs@best", "", "has no prompt 'theirs' with the alias best"),
        ("prompts:/theirs/1", "", "has a Jinja statement"),
        ("prompts:/theirs/1", "sqlite:///absent.db", "there is no MLflow at sqlite:///absent.db"),
        ("prompts:/theirs/1", "http://me:hunter2@127.0.0.1:{port}", "the server does not answer"),
    ],
)
def test_a_prompt_that_cannot_be_read_stops_the_run_with_its_cause(
    fairicl, asking, stub, client, monkeypatch, uri, store, cause
):
    client.register_prompt("theirs", "{% if job %}{{job}}{% endif %}")
    if store:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", store.format(port=free_port()))
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    ran = fairicl(*asking, "prompt=own", f"prompt.file={uri}")
    assert (ran.code, stub.received) == (2, 0)
    assert cause in ran.said
    assert "hunter2" not in ran.said and not Path("absent.db").exists()


def test_a_registry_that_refuses_a_prompt_still_gets_the_run(fairicl, asking, client, mlflow_runs):
    client.create_registered_model("fairicl-ask")  # A prompt cannot have a model's name.
    Path("ask.txt").write_text(QUESTION)
    ran = fairicl(*asking, "prompt=own", "prompt.file=ask.txt")
    assert (ran.code, "could not be put in MLflow's prompt registry" in ran.said) == (0, True)
    assert [run.info.status for run in mlflow_runs()] == ["FINISHED"]


def test_each_answer_is_traced_under_its_run_and_paid_for_once(
    fairicl, asking, stub, client, mlflow_runs
):
    # The two jobs make the same requests.
    ran = fairicl("-m", *asking, "criterion=generic,demographic_parity", "shots=0", TRACED)
    first, second = (
        client.search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id)
        for run in jobs(mlflow_runs())
    )
    assert [trace.info.tags["answer"] for trace in first] == ["new"] * 8
    assert [trace.info.tags["answer"] for trace in second] == ["stored"] * 8
    assert sum(trace.info.cost["total_cost"] for trace in first) == pytest.approx(stub.bill.usd)
    assert not any(trace.info.cost for trace in second)

    spans = {trace.info.tags["row_id"]: trace.data.spans[0] for trace in second}
    replies = {row: s.outputs["choices"][0]["message"]["content"] for row, s in spans.items()}
    assert replies == ran.predictions(1).set_index("row_id")["reply"].to_dict()
    traced = {span.inputs["messages"][-1]["content"] for span in spans.values()}
    assert traced == {call.body["messages"][-1]["content"] for call in stub.calls}


def test_a_failure_to_trace_loses_no_answer_and_no_run(
    fairicl, asking, stub, client, mlflow_runs, monkeypatch
):
    def refuse(*_):
        raise OSError("The disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("mlflow.tracing.client.TracingClient.log_spans", refuse)
        ran = fairicl(*asking, TRACED)
    assert (ran.code, "The disk is full" in ran.said) == (1, True)
    [run] = mlflow_runs()
    assert run.info.status == "FINISHED"
    assert fairicl(*asking).code == 0
    assert not client.search_traces(locations=[run.info.experiment_id])
    assert (fairicl(*asking, TRACED).code, stub.received) == (0, 8)
    assert len(client.search_traces(locations=[run.info.experiment_id])) == 8


@pytest.mark.parametrize("way", [["batch=true", "batch_poll=0.01"], ["counterfactual=true"]])
def test_every_request_is_traced_however_it_was_made(fairicl, asking, client, mlflow_runs, way):
    assert fairicl(*asking, *way, TRACED).code == 0
    [run] = mlflow_runs()
    traces = client.search_traces(
        locations=[run.info.experiment_id], run_id=run.info.run_id, include_spans=False
    )
    assert len(traces) == run.data.metrics["requests"] >= 8
