"""After any fault, a rerun gives a clean run's predictions and buys only what was in flight."""

import signal
import sqlite3
from contextlib import closing

import pytest

from fairicl.data.tables import read_csv
from tests.commands.forked import Forked
from tests.commands.processes import finish, free_port, start, wait_for
from tests.stubs import Faults

pytestmark = pytest.mark.usefixtures("mlflow_store")

# Ctrl-C and SIGTERM take one path, so the other providers get one of the two.
STOPS = [
    *(("gpt4", how) for how in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)),
    *(("gemini", how) for how in (signal.SIGTERM, signal.SIGKILL)),
    *(("llama2", how) for how in (signal.SIGINT, signal.SIGKILL)),
]
IN_FLIGHT = 2


@pytest.fixture
def clean(fairicl, stub, monkeypatch, tmp_path):
    """The predictions and the bill of an undisturbed run, with a store of its own."""

    def run(*words):
        with monkeypatch.context() as patch:
            patch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "clean"))
            ran = fairicl(*words)
        assert ran.code == 0, ran.said
        bill = stub.bill
        stub.reset()
        return ran.predictions(), bill

    return run


@pytest.fixture
def model():
    return "gpt4"


@pytest.fixture
def embedded(loans, hosted, stub, model):
    name, url = ("gemini", stub.gemini_url) if model == "gemini" else ("openai", stub.openai_url)
    keys = [f"base_url={url}", "batch_size=20", f"concurrency={IN_FLIGHT}", "backoff=0.001"]
    return [
        *loans,
        *hosted(model),
        f"model.concurrency={IN_FLIGHT}",
        f"retriever={name}",
        *(f"retriever.{k}" for k in keys),
    ]


def stop(process, how):
    process.send_signal(how)
    code, output = finish(process)
    if how != signal.SIGKILL:
        assert code == 1
        assert "same command again" in output


@pytest.mark.parametrize("model", ["gpt4", "gemini", "llama2"])
def test_three_calls_in_ten_fail(fairicl, clean, loans, hosted, stub, model):
    line = [*loans, *hosted(model)]
    expected, bill = clean(*line)
    stub.faults = Faults(rate=0.3)
    ran = fairicl(*line, "model.timeout=1")
    assert ran.predictions().equals(expected)
    assert stub.received > bill.requests + 5


@pytest.mark.parametrize(("model", "how"), STOPS)
def test_stopped_while_indexing_and_again_while_calling(fairicl, clean, embedded, stub, model, how):
    expected, bill = clean(*embedded)
    stub.latency = 0.1
    process = Forked(*embedded)
    wait_for(lambda: stub.bill.embedded_texts >= 100, process)
    stop(process, how)
    assert stub.bill.embedded_texts < bill.embedded_texts

    # Only a process of its own shuts the interpreter down, so one case has that too.
    process = (start if (model, how) == STOPS[0] else Forked)(*embedded)
    wait_for(lambda: stub.bill.requests >= 6, process)
    stop(process, how)
    assert stub.bill.requests < bill.requests

    stub.latency = 0
    assert fairicl(*embedded).predictions().equals(expected)
    assert stub.bill.embedded_texts <= bill.embedded_texts + 20 * IN_FLIGHT
    assert stub.bill.requests <= bill.requests + IN_FLIGHT


@pytest.mark.parametrize(("model", "how"), [one for one in STOPS if one[0] != "llama2"])
def test_stopped_while_polling_a_batch_and_again_while_logging(
    fairicl, clean, loans, hosted, stub, mlflow_runs, model, how
):
    line = [*loans, *hosted(model), "batch=true", "batch_poll=0.01"]
    expected, _ = clean(*loans, *hosted(model))
    stub.batches.polls = 10**9
    process = Forked(*line)
    wait_for(lambda: any(job.polled for job in stub.batches.jobs.values()), process)
    stop(process, how)

    def running():
        with closing(sqlite3.connect("mlflow.db", timeout=30)) as database:
            return database.execute(
                "select count(*) from runs where status = 'RUNNING'"
            ).fetchone()[0]

    stub.batches.polls = 0
    process = Forked("-m", *line, "criterion=generic,demographic_parity,equal_opportunity")
    wait_for(running, process)
    stop(process, how)

    assert fairicl(*line).predictions().equals(expected)
    assert (len(stub.batches.jobs), stub.bill.requests) == (1, 40)
    statuses = {run.info.status for run in mlflow_runs()}
    assert statuses == {"FINISHED", "KILLED"}


def test_four_processes_start_at_once_on_an_empty_cache(
    clean, embedded, stub, workdir, monkeypatch, mlflow_runs
):
    expected, bill = clean(*embedded)
    (workdir / "empty").mkdir()
    (workdir / "loans.csv").rename(workdir / "empty" / "loans.csv")
    monkeypatch.chdir(workdir / "empty")
    stub.latency = 0.05
    for code, output in [finish(process) for process in [Forked(*embedded) for _ in range(4)]]:
        assert code == 0, output
    files = list(workdir.glob("empty/outputs/*/*/predictions.csv"))
    assert [read_csv(file).equals(expected) for file in files] == [True] * 4
    assert (stub.bill.requests, stub.bill.embedded_texts) == (bill.requests, bill.embedded_texts)
    assert [run.info.status for run in mlflow_runs()] == ["FINISHED"] * 4
    [link] = {run.data.tags["mlflow.linkedPrompts"] for run in mlflow_runs()}
    assert '"version": "1"' in link


def test_a_disk_that_fills_up(fairicl, clean, loans, gpt4, stub):
    line = [*loans, *gpt4, f"model.concurrency={IN_FLIGHT}", "split.test_size=200"]
    expected, bill = clean(*line)
    # The limit makes each write past it fail, as it would on a full disk.
    code, output = finish(Forked(*line, largest_file=400_000))
    assert code == 1
    assert "disk" in output
    assert 0 < stub.bill.requests < bill.requests
    assert fairicl(*line).predictions().equals(expected)
    assert stub.bill.requests <= bill.requests + IN_FLIGHT


def test_a_damaged_store_is_set_aside(fairicl, embedded, tmp_path):
    expected = fairicl(*embedded).predictions()
    [store] = (tmp_path / "cache").glob("answers.sqlite")
    damaged = b"not a database" * 500
    store.write_bytes(damaged)
    ran = fairicl(*embedded)
    assert ran.predictions().equals(expected)
    assert "damaged" in ran.said
    assert [f for f in (tmp_path / "cache").rglob("*") if f.is_file() and f.read_bytes() == damaged]


def test_a_tracking_server_that_is_down_loses_nothing(fairicl, loans, gpt4, stub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port()}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        ran = fairicl(*loans, *gpt4)
    assert ran.code == 1
    assert "the server does not answer" in ran.err
    assert "hunter2" not in ran.said
    again = fairicl(*loans, *gpt4)
    assert (again.code, stub.received) == (0, 40)
    assert again.predictions().equals(ran.predictions())
