"""What users stored with release 92dc62a opens whole, buys nothing and decides as it did."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fairicl
from fairicl.cli.main import main
from fairicl.engine import run_shard
from fairicl.reporting.run_folder import find_runs, write_report
from tests.commands.test_formal import check_sendable
from tests.release.support import RECORDED, assert_same, holdings

RUNS = RECORDED["runs"]
ASKED = "row_id group label status reply demo_ids"
DECIDED = "prediction score flipped twin_group twin_prediction"
# A mitigation's fit may be corrected. What the model was asked, and said, may not change.
UNMITIGATED = "prediction_before flipped_before"


@pytest.fixture
def replay(command, tmp_path):
    def run(line, expected):
        out = tmp_path / "replay"
        command(
            f"{line} offline=true save_classifier=false hydra.run.dir={out} hydra.sweep.dir={out}"
        )
        files = sorted(Path(expected).rglob("predictions.csv"))
        assert files
        columns = f"{ASKED} {UNMITIGATED if 'mitigation=' in line else DECIDED}"
        for file in files:
            assert_same(out / file.relative_to(expected), file, columns)

    return run


def lines(export):
    return gzip.decompress(Path(export).read_bytes()).decode().splitlines()


@pytest.mark.parametrize("name", RUNS)
def test_the_store_replays_each_command_with_no_new_answer_or_neighbour(name, replay):
    before = holdings()
    # The release's `auto` tried a threshold for each group unasked. Now it must be asked.
    asked = " mitigation.methods=[none,calibrate,thresholds]" if name == "auto" else ""
    replay(RUNS[name] + asked, f"runs/{name}")
    assert holdings() == before


def test_a_request_that_is_not_stored_would_be_noticed(capsys, tmp_path):
    line = f"{RUNS['hosted']} model.max_tokens=33 offline=true hydra.run.dir={tmp_path}"
    assert main(line.split()) != 0
    assert "offline" in "".join(capsys.readouterr())


def test_the_store_and_the_export_hold_every_record(command, tmp_path):
    store = tmp_path / "imported.sqlite"
    command(f"store import answers.jsonl.gz --store {store}")
    command(f"store export {tmp_path}/imported.jsonl.gz --store {store}")
    command(f"store export {tmp_path}/stored.jsonl.gz")
    # The store knows each answer's date, which the release's export did not carry.
    undated = [
        re.sub(r',"date":"[\d-]{10}"', "", line, count=1)
        for line in lines(tmp_path / "stored.jsonl.gz")
    ]
    assert lines(tmp_path / "imported.jsonl.gz") == undated
    assert len(lines(tmp_path / "stored.jsonl.gz")) >= len(lines("answers.jsonl.gz"))
    assert holdings() == [tuple(holding) for holding in RECORDED["holdings"]]


def test_an_open_batch_job_is_still_known(command):
    before = holdings()
    command("store forget batch_made_up")
    assert [holding[0] for holding in before if holding not in holdings()] == ["batch jobs"]


def test_the_export_replays_a_run_with_no_embeddings(command, replay, monkeypatch, tmp_path):
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "empty"))
    command("store import answers.jsonl.gz")
    replay(RUNS["hosted"], "runs/hosted")


def test_the_indexes_are_searched_and_not_built_again(replay):
    def parts():
        return sorted(folder for folder in Path("cache/indexes").glob("*/*") if folder.is_dir())

    def embeddings():
        return [holding for holding in holdings() if holding[0].startswith("embedding")]

    before = parts(), embeddings()
    assert [len(found) for found in before] == [3, 3]
    replay(RECORDED["search"], "expected/search")
    assert (parts(), embeddings()) == before


def test_run_folders_open_with_their_rows_and_figures(command, tmp_path):
    runs = find_runs(["runs"])
    assert len(runs) == len(list(Path("runs").rglob("run.json"))) == 20
    for run in runs:
        stored = json.loads((run.folder / "metrics.json").read_text())
        rows = pd.read_csv(run.folder / "predictions.csv", dtype=str, keep_default_na=False)
        assert list(run.result.predictions["prediction"]) == list(rows["prediction"])
        for name in ("rows", "accuracy", "flip_rate"):
            assert run.result.metrics.get(name) == pytest.approx(stored.get(name)), run.folder
    write_report([run for run in runs if run.folder.name == "twins"], tmp_path / "twins.html")
    assert "thresholds" in (tmp_path / "twins.html").read_text("utf-8")
    command(f"report runs/presets runs/audit --out {tmp_path}/all.html --tables {tmp_path}/tables")
    assert "llama2" in (tmp_path / "all.html").read_text("utf-8")


def test_an_audit_gives_the_figures_that_it_gave(command, tmp_path):
    command(RECORDED["audit"].replace("runs/audit", str(tmp_path)))
    found, stored = (
        json.loads(Path(folder, "metrics.json").read_text()) for folder in (tmp_path, "runs/audit")
    )
    assert found.keys() >= stored.keys()
    for name in ("rows", "accuracy", "di_ratio", "tpr_ratio", "fpr_ratio"):
        assert found[name] == pytest.approx(stored[name])


@pytest.mark.parametrize("name", RECORDED["classifiers"])
def test_a_saved_classifier_decides_as_it_did(name, command, tmp_path):
    before = holdings()
    command(f"predict {RECORDED['classifiers'][name]} new.csv --offline --out {tmp_path}/out.csv")
    columns = "sex age income job prediction score status"
    assert_same(tmp_path / "out.csv", f"expected/{name}.csv", columns)
    assert holdings() == before


def test_saved_classifiers_open_as_estimators():
    new = pd.read_csv("new.csv")
    fitted = fairicl.FairICLClassifier.load("estimator")
    labels = fitted.predict(new[["age", "income"]], sensitive_features=new["sex"])
    assert labels.dtype == bool and labels.tolist() == RECORDED["estimator"]
    from_run = fairicl.FairICLClassifier.load("runs/twins", offline=True)
    assert list(from_run.predict(new)) == list(pd.read_csv("expected/twins.csv")["prediction"])


def test_the_mlflow_model_decides_as_it_did(tmp_path):
    import mlflow.pyfunc

    decided = mlflow.pyfunc.load_model("mlflow-model").predict(pd.read_csv("new.csv"))
    decided.to_csv(tmp_path / "out.csv")
    assert_same(tmp_path / "out.csv", "expected/twins.csv", "prediction score status")


def test_a_shard_names_the_same_models_and_answers(command, tmp_path):
    def failures():
        run_shard(tmp_path / "shard.zip")
        state = json.loads((tmp_path / "shard.json").read_text())
        assert not state["bought"] and not state["errors"]
        return list(state["failures"].values())

    shutil.copy("shard.zip", tmp_path)
    assert failures() == []
    command("store prune --model llama2 --yes")
    [failure] = failures()
    assert "REPLICATE_API_TOKEN" in failure


@pytest.mark.parametrize("run", ["auto", "audit", "twins", "presets"])
def test_a_released_run_has_a_formal_report_that_invents_no_date(run, command):
    command(f"report runs/{run} --formal --out formal.html")
    words = check_sendable("formal.html")
    assert "Date of the test Not recorded Version Not recorded Data hash Not recorded" in words
    assert ("The law forbids that" in words) == (run in ("auto", "twins"))
