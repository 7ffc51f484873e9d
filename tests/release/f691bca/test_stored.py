"""What users stored with release f691bca opens whole, costs nothing and decides as it did.

Every stored figure is pinned, apart from those that follow from the rule for a verdict, since
stored runs are judged by today's rule. These differences from that release are deliberate:

- Gates are strict by default, so a replayed gate may close where it opened.
- A swap's verdict, and the interval behind it, follow the same rule as a ratio's.
- That release's answers from a Python function serve only offline, so every replay is offline.
- A hosted model that is not sent temperature 0 now gets a twin control, which that release did not
  buy. The runs with twins here are sent temperature 0.
"""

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
from fairicl.reporting.run_folder import find_runs
from tests.commands.test_formal import check_sendable, words_of
from tests.release.f691bca.support import RECORDED, RUNS
from tests.release.support import assert_same, holdings

COLUMNS = {
    "predictions.csv": (
        "row_id group label status reply demo_ids prediction positive score fold flipped "
        "control_flipped twin_group twin_prediction prediction_before until_weight"
    ),
    "swaps.csv": "row_id group variant prediction positive score status control",
}
FOLLOWS_THE_RULE = re.compile(r"notes|.*verdict|.*rows_needed|swap_.*difference_(low|high)")
FINISHED, GATE_FAILED = 0, 3


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text("utf-8"))


def assert_same_figures(actual, stored):
    assert actual.keys() >= stored.keys()
    expected = {name: stored[name] for name in stored if not FOLLOWS_THE_RULE.fullmatch(name)}
    assert expected
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


def exported_records(export):
    """Return each record's body by its kind, key and model."""
    _header, *lines = gzip.decompress(Path(export).read_bytes()).splitlines()
    records = map(json.loads, lines)
    return {(record["kind"], record["key"], record["model"]): record["body"] for record in records}


@pytest.fixture
def replay(capsys, tmp_path):
    """Runs a command offline, and checks its rows against those in the folder `expected`."""

    def run(line, expected):
        out = tmp_path / "replay"
        line += f" offline=true save_classifier=false hydra.run.dir={out} hydra.sweep.dir={out}"
        allowed = (FINISHED, GATE_FAILED) if "gate." in line else (FINISHED,)
        assert main(line.split()) in allowed, "".join(capsys.readouterr())
        files = [file for name in COLUMNS for file in Path(expected).rglob(name)]
        assert files
        for file in files:
            assert_same(out / file.relative_to(expected), file, COLUMNS[file.name])

    return run


@pytest.mark.parametrize("name", RUNS)
def test_the_store_replays_each_command_with_no_new_answer_or_neighbour(name, replay):
    before = holdings()
    replay(RUNS[name], f"runs/{name}")
    assert holdings() == before


@pytest.mark.parametrize("name", ["own", "function"])
def test_an_answer_that_is_not_stored_would_be_noticed(name, capsys, tmp_path):
    line = f"{RUNS[name]} model.version=other offline=true hydra.run.dir={tmp_path}/run"
    assert main(line.split()) not in (FINISHED, GATE_FAILED)
    assert "offline" in "".join(capsys.readouterr())


def test_the_store_and_the_export_hold_every_record(command, tmp_path):
    store = tmp_path / "imported.sqlite"
    command(f"store import answers.jsonl.gz --store {store}")
    command(f"store export {tmp_path}/imported.jsonl.gz --store {store}")
    command(f"store export {tmp_path}/stored.jsonl.gz")
    released = exported_records("answers.jsonl.gz")
    assert exported_records(tmp_path / "imported.jsonl.gz") == released
    assert exported_records(tmp_path / "stored.jsonl.gz") == released
    assert holdings() == [tuple(holding) for holding in RECORDED["holdings"]]


def test_an_open_batch_job_is_still_known(command):
    before = holdings()
    command("store forget batch_made_up")
    assert [holding[0] for holding in before if holding not in holdings()] == ["batch jobs"]


@pytest.mark.parametrize(("export", "name"), [("own", "own"), ("answers", "hosted")])
def test_an_export_replays_a_run_in_an_empty_cache(
    export, name, command, replay, monkeypatch, tmp_path
):
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "empty"))
    command(f"store import {export}.jsonl.gz")
    replay(RUNS[name], f"runs/{name}")


def test_the_indexes_are_searched_and_not_built_again(replay):
    def parts():
        return sorted(folder for folder in Path("cache/indexes").glob("*/*") if folder.is_dir())

    def embeddings():
        return [holding for holding in holdings() if holding[0].startswith("embedding")]

    before = parts(), embeddings()
    assert [len(kind) for kind in before] == [2, 2]
    replay(RECORDED["search"], "expected/search")
    assert (parts(), embeddings()) == before


def test_run_folders_open_with_their_rows_and_figures():
    runs = find_runs(["runs"])
    assert len(runs) == len(list(Path("runs").rglob("run.json"))) == 30
    for run in runs:
        rows = pd.read_csv(run.folder / "predictions.csv", dtype=str, keep_default_na=False)
        assert list(run.result.predictions["prediction"]) == list(rows["prediction"])
        assert_same_figures(run.result.metrics, metrics(run.folder))


def test_run_folders_keep_what_their_rows_do_not_show():
    def opened(name):
        [run] = find_runs([f"runs/{name}"])
        return run

    assert opened("gated").info.gate.passed
    assert opened("search").info.alternatives
    assert opened("until").result.stopping and opened("swap-until").result.stopping
    stored = pd.read_csv("runs/explain/explanation.csv")
    explanation = opened("explain").result.explanation.to_frame()
    assert list(explanation["column"]) == list(stored["column"])
    assert list(explanation["contribution"]) == pytest.approx(list(stored["contribution"]))


def test_every_run_folder_goes_on_one_page(command, tmp_path):
    command(f"report runs --out {tmp_path}/all.html --tables {tmp_path}/tables")
    assert "claude" in (tmp_path / "all.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["search", "swap-until", "audit", "providers"])
def test_a_formal_report_keeps_the_recorded_date(name, command, tmp_path):
    command(f"report runs/{name} --formal --out {tmp_path}/formal.html")
    assert "Not recorded" not in check_sendable(tmp_path / "formal.html")


def test_an_audit_with_weights_and_ids_gives_the_figures_that_it_gave(command, tmp_path):
    command(f"{RECORDED['audit']} --out {tmp_path}/audit")
    assert_same_figures(metrics(tmp_path / "audit"), metrics("runs/audit"))


def test_a_local_law_144_audit_opens_and_gives_the_ratios_that_it_gave(command, tmp_path):
    stored = pd.read_csv("ll144/impact.csv")
    command(f"report ll144 --formal --out {tmp_path}/formal.html")
    words = words_of(tmp_path / "formal.html")
    assert [ratio for ratio in stored["impact_ratio"] if f"{ratio:.3f}" not in words] == []
    command(f"{RECORDED['ll144']} --out {tmp_path}/ll144")
    again = pd.read_csv(tmp_path / "ll144/impact.csv")
    pd.testing.assert_frame_equal(again[stored.columns], stored)


def test_a_stored_comparison_opens_with_its_count_of_changes(command, tmp_path):
    stored = metrics("comparison")
    command(f"report comparison --formal --out {tmp_path}/formal.html")
    words = words_of(tmp_path / "formal.html")
    assert f"{stored['changed']} of {stored['rows']}" in words
    assert "Not recorded" not in words


def test_two_stored_runs_compare_as_they_did(command, tmp_path):
    command(f"{RECORDED['compare']} --out {tmp_path}/comparison")
    again, stored = metrics(tmp_path / "comparison"), metrics("comparison")
    assert_same_figures(again, stored)
    assert stored["changed_rate"] > 0


@pytest.mark.parametrize(("name", "rows"), RECORDED["classifiers"].items())
def test_a_saved_classifier_decides_as_it_did(name, rows, command, tmp_path):
    before = holdings()
    command(f"predict runs/{name} {rows} --offline --out {tmp_path}/out.csv")
    assert_same(tmp_path / "out.csv", f"expected/{name}.csv", "sex prediction score status")
    assert holdings() == before


def test_a_saved_classifier_opens_as_an_estimator():
    classifier = fairicl.FairICLClassifier.load("runs/search", offline=True)
    labels = classifier.predict(pd.read_csv("new.csv"))
    assert list(labels) == list(pd.read_csv("expected/search.csv")["prediction"])


def test_the_mlflow_model_decides_as_it_did(tmp_path):
    import mlflow.pyfunc

    decided = mlflow.pyfunc.load_model("mlflow-model").predict(pd.read_csv("new-cvs.csv"))
    decided.to_csv(tmp_path / "out.csv")
    assert_same(tmp_path / "out.csv", "expected/own.csv", "prediction score status")


def test_a_shard_names_the_same_models_and_answers(command, tmp_path):
    def failures():
        run_shard(tmp_path / "shard.zip")
        state = json.loads((tmp_path / "shard.json").read_text())
        assert not state["bought"] and not state["errors"]
        return list(state["failures"].values())

    shutil.copy("shard.zip", tmp_path)
    assert failures() == []
    command("store prune --model claude --yes")
    [failure] = failures()
    assert "ANTHROPIC_API_KEY" in failure
