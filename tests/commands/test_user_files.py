"""No command destroys a file of the user's, or an earlier result before the new one is whole."""

import errno
from pathlib import Path

import pytest

from fairicl import FairICLClassifier, UsageError
from fairicl.reporting import run_folder
from tests.samples import people

AUDIT = ("audit", "loans.csv", "--prediction", "approved", "--protected", "sex", "--positive", "Y")


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def mine(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine\n")


@pytest.mark.parametrize(
    "name", ["labels.csv", "prompt.txt", "config.yaml", ".hydra/config.yaml", "classifier"]
)
def test_a_run_in_the_users_folder_is_refused_before_any_call(command, loans, gpt4, stub, name):
    mine(name)
    before = contents()
    ran = command(*loans, *gpt4, "hydra.run.dir=.")
    assert (ran.code, stub.bill.requests) == (2, 0)
    assert name in ran.said
    assert "set hydra.run.dir to another folder" in ran.said
    assert contents() == before


@pytest.mark.parametrize(
    "name", ["summary.csv", "multirun.yaml", "tables/table9.tex", "figures/rounds.pdf", "1/gate.md"]
)
def test_so_is_a_sweep(command, loans, name):
    mine(name)
    before = contents()
    ran = command("-m", *loans, "model=knn", "seed=0,1", "hydra.sweep.dir=.")
    assert (ran.code, name in ran.said, contents()) == (2, True, before)


def test_a_rerun_keeps_added_files_and_refuses_edits_and_its_own_input(command, loans):
    line = [*loans, "model=knn", "hydra.run.dir=out"]
    assert command(*line).code == 0
    mine("out/classifier/notes.txt")
    assert command(*line, "shots=3", "save_classifier=false").code == 0
    assert contents("out/classifier")[Path("out/classifier/notes.txt")] == b"mine\n"
    assert not Path("out/classifier/pool.parquet").exists()
    assert "shots=3" in Path("out/.hydra/overrides.yaml").read_text()

    before = contents("out")
    for words in (
        [*line, "data.path=out/predictions.csv"],
        ["--config-path=out/.hydra", "hydra.run.dir=out"],
    ):
        ran = command(*words)
        assert (ran.code, "which this command uses" in ran.said) == (2, True)
    assert contents("out") == before

    mine("out/config.yaml")
    assert command(*line).code == 2


@pytest.mark.parametrize("kind", ["audit", "run", "sweep"])
def test_a_full_disk_leaves_the_earlier_results_whole(command, loans, monkeypatch, kind):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    line, change = {
        "audit": ([*AUDIT, "--out", "out"], "--adverse"),
        "run": ([*loans, "model=knn", "hydra.run.dir=out"], "shots=3"),
        "sweep": (["-m", *loans, "model=knn", "hydra.sweep.dir=out"], "shots=3"),
    }[kind]
    assert command(*line).code == 0
    before = contents("out")
    with monkeypatch.context() as patch:
        patch.setattr(run_folder, "run_page", full)
        ran = command(*line, change)
    assert (ran.code > 0, "No space left" in ran.said) == (True, True)
    assert contents("out") == before
    assert command(*line, change).code == 0
    assert contents("out") != before


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (AUDIT, "audit/report.html"),
        (AUDIT, "audit/labels.csv"),
        (("compare", "one", "one"), "comparison/changes.csv"),
        (("report", "one"), "report.html"),
        (("report", "one", "--formal"), "one/formal.html"),
        (("report", "one", "--tables", "tables"), "tables/table4.tex"),
        (("report", "one", "--figures", "figures"), "figures/ratios.svg"),
    ],
)
def test_a_command_repeats_until_the_user_takes_one_of_its_names(command, loans, words, name):
    command(*AUDIT, "--out", "one")
    assert command(*words).code == command(*words).code == 0
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("a") as file:
        file.write("mine\n")
    before = contents()
    ran = command(*words)
    assert (ran.code, name in ran.said, contents()) == (2, True, before)


def test_an_estimator_is_saved_only_over_a_saved_classifier():
    table = people(100)
    fitted = FairICLClassifier("knn", protected="sex").fit(table[["sex", "age"]], table["approved"])
    fitted.save("saved")
    fitted.save("saved")
    mine("theirs/pool.parquet")
    with pytest.raises(UsageError, match=r"pool\.parquet"):
        fitted.save("theirs")
    assert contents("theirs") == {Path("theirs/pool.parquet"): b"mine\n"}
