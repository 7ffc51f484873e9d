"""What Hydra's own docs promise of an app."""

import json
import logging
import os
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra

import fairicl as package
from fairicl.config.compose import Composer

LISTENER = """
from pathlib import Path
from hydra.experimental.callback import Callback

heard = []

class Listener(Callback):
    def on_run_start(self, config, **_): heard.append(f"run {config.shots}")
    def on_run_end(self, config, **_): heard.append("/run")
    def on_job_start(self, config, **_): heard.append(f"job {config.shots}")
    def on_job_end(self, config, job_return, **_):
        written = Path(config.hydra.runtime.output_dir, "metrics.json").exists()
        heard.append(f"/job {job_return.status.name} {written}")
    def on_multirun_start(self, config, **_): heard.append(f"sweep {config.seed}")
    def on_multirun_end(self, config, **_):
        heard.append(f"/sweep {Path(config.hydra.sweep.dir, 'summary.csv').exists()}")
"""
LISTEN = "+hydra.callbacks.mine._target_=listener.Listener"


@pytest.fixture
def heard(workdir, monkeypatch):
    (workdir / "listener.py").write_text(LISTENER)
    monkeypatch.syspath_prepend(workdir)
    yield __import__("listener").heard
    del sys.modules["listener"]


@pytest.mark.usefixtures("mlflow_store")
def test_a_run_calls_callbacks_keeps_a_note_and_repeats_from_its_config(
    fairicl, loans, heard, workdir
):
    ran = fairicl(*loans, "model=knn", LISTEN, "+note=hello", "hydra.job.chdir=true")
    assert ran.code == 0, ran.said
    assert heard == ["run 8", "job 8", "/job COMPLETED True", "/run"]
    assert yaml.safe_load((ran.folder / "config.yaml").read_text())["note"] == "hello"
    assert not (ran.folder / "mlflow.db").exists()

    again = fairicl("--config-path", ran.folder / ".hydra", "--config-name", "config")
    assert again.code == 0, again.said
    assert again.predictions().equals(ran.predictions())


@pytest.mark.parametrize("more", [[], ["-m", "seed=1,2"]])
def test_a_saved_config_logs_no_request_unless_asked(fairicl, loans, gpt4, more):
    saved = fairicl(*loans, *gpt4).folder / ".hydra"
    handlers = list(logging.getLogger().handlers)
    again = fairicl(f"--config-path={saved}", "shots=2", *more)
    assert again.code == 0, again.said
    assert "HTTP Request" not in again.said
    assert not list(again.folder.rglob("*.log"))
    assert logging.getLogger().handlers == handlers

    asked = Composer(config_path=str(saved)).single(["hydra/job_logging=default"])
    assert asked.composed.hydra.job_logging.root.level == "INFO"


def test_a_sweep_calls_callbacks_also_when_a_job_fails(command, loans, stub, heard):
    stub.retired.add("gpt-4.1")
    models = ["model=gpt4", "model.id=gpt-4.1,gpt-4o-mini", f"model.base_url={stub.openai_url}"]
    ran = command("-m", *loans, *models, "seed=3", LISTEN)
    assert ran.code == 1
    jobs = ["job 8", "/job FAILED False", "job 8", "/job COMPLETED True"]
    assert heard == ["sweep 3", *jobs, "/sweep True"]
    assert len(list(Path("multirun").glob("*/*"))) == 1


def test_a_callback_that_raises_is_only_a_warning(loans, heard, workdir):
    (workdir / "faulty.py").write_text("class Faulty: pass")
    faulty = "+hydra.callbacks.faulty._target_=faulty.Faulty"
    with pytest.warns(UserWarning, match=r"Callback Faulty\.on_\w+ raised AttributeError"):
        package.run([*loans, "model=knn", "mlflow=false", faulty, LISTEN])
    assert heard == ["run 8", "job 8", "/job COMPLETED True", "/run"]


def test_references_resolve_and_are_saved_unresolved(fairicl, loans, monkeypatch):
    monkeypatch.setenv("WHO", "someone")
    ran = fairicl(*loans, "model=knn", "+who=${oc.env:WHO}", "+place=${hydra:runtime.output_dir}")
    assert yaml.safe_load((ran.folder / "config.yaml").read_text())["place"] == str(ran.folder)
    saved = "".join(file.read_text() for file in (ran.folder / ".hydra").iterdir())
    assert "+who=${oc.env:WHO}" in saved
    assert "someone" not in saved


def test_bad_input_leaves_no_folder_and_no_other_runs_config(command, loans, workdir):
    saved = workdir / "old" / ".hydra" / "config.yaml"
    saved.parent.mkdir(parents=True)
    saved.write_text("shots: 3\n")
    for folder in ("old", "new"):
        ran = command(*loans, "model=knn", "data.label=nothing", f"hydra.run.dir={folder}")
        assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert [file.read_text() for file in saved.parent.iterdir()] == ["shots: 3\n"]
    assert not (workdir / "new").exists()


@pytest.mark.parametrize(
    ("words", "code", "expected"),
    [
        ("--info", 0, "OnePlanSweeper"),
        ("--info defaults-tree model=gpt4", 0, "protocol: paper"),
        ("--info plugin", 2, "Did you mean 'plugins'"),
        ("--hydra-help", 0, "hydra/launcher"),
        ("-sc install=bash", 0, "hydra_bash_completion fairicl"),
        ("-sc install=cmd", 2, "No completion plugin"),
        ("--cfg job -p data data.rename={salário:pay}", 0, "salário: pay"),
        ("-cd mine -cn nightly --cfg job -p seed", 0, "77"),
        ("-cp mine -cn nightly --cfg job -p seed", 0, "77"),
        ("-cn nightly", 2, "no config named nightly"),
        ("+budget=5", 2, "Did you mean 'budget_usd'"),
        ("+test_size=5", 2, "Did you mean 'split.test_size'"),
        ("+hydra.callbacks.x._target_=nowhere.Nothing", 2, "nowhere.Nothing"),
    ],
)
def test_hydras_flags(command, workdir, words, code, expected):
    (workdir / "mine").mkdir()
    (workdir / "mine" / "nightly.yaml").write_text("defaults: [config, _self_]\nseed: 77\n")
    ran = command(*words.split())
    assert ran.code == code, ran.said
    assert expected in ran.said


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("fairness=gen", "fairness=generic"), ("split.te", "split.test_size="), ("audit --p", "")],
)
def test_tab_completes(command, monkeypatch, typed, offered):
    monkeypatch.setenv("COMP_LINE", f"fairicl {typed}")
    assert command("-sc", "query=bash").said == offered


def test_a_callers_own_hydra_is_left_as_it_was(loans, workdir, heard):
    (workdir / "theirs.yaml").write_text("answer: 42\n")
    argv = sys.argv
    with hydra.initialize_config_dir(str(workdir), version_base="1.3"):
        package.run([*loans, LISTEN, {"model": "knn", "shots": 3, "hydra.run.dir": Path("é (1)")}])
        assert hydra.compose("theirs").answer == 42
    assert heard[0] == "run 3"
    assert json.loads(Path("é (1)/run.json").read_text())
    assert sys.argv is argv
    assert "HYDRA_FULL_ERROR" not in os.environ
    assert not GlobalHydra.instance().is_initialized()


def too_much(library):
    module = pytest.importorskip(library)
    module.allocate_buffer(2**60) if library == "pyarrow" else module.empty(2**58)


@pytest.mark.parametrize("library", ["numpy", "pyarrow", "torch"])
def test_running_out_of_memory_is_a_message(command, monkeypatch, library):
    monkeypatch.setattr("fairicl.cli.report.main", lambda *_: too_much(library))
    ran = command("report")
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert "out of memory" in ran.err
