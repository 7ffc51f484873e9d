"""The retrievers of docs/own-retriever.md, with the settings that the page gives them."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import people

PAGE = (Path(__file__).parents[2] / "docs" / "own-retriever.md").read_text("utf-8")
FILES = re.findall(r"Save this as `(\S+)`.*?```\w+\n(.*?)```", PAGE, re.S)
COMMANDS = re.findall(r"^fairicl prompt (.*)", PAGE.replace("\\\n", " "), re.M)
# These tests bring their own table, and use the default number of demonstrations.
RETRIEVER, CLASS, FACTORY = (
    [word for word in shlex.split(line) if not word.startswith(("data=", "shots="))]
    for line in COMMANDS
)


@pytest.fixture(autouse=True)
def users_files(workdir):
    for name, text in FILES:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    yield
    for module in ("nearby", "similar"):
        sys.modules.pop(module, None)


def test_the_script_finds_a_retriever_and_a_rerun_requests_nothing(fairicl, loans, gpt4, stub):
    script = shutil.which("fairicl", path=Path(sys.executable).parent)
    # The dry run is made by the script, which does not put the working folder on Python's path.
    dry = subprocess.run(
        [script, *RETRIEVER, *loans, *gpt4, "dry_run=true"], capture_output=True, text=True
    )
    assert (dry.returncode, stub.calls) == (0, []), dry.stderr
    assert "NearestIn" in dry.stdout + dry.stderr

    for _ in range(2):
        ran = fairicl(*RETRIEVER, *loans, *gpt4, "prompt=paper")
        assert (ran.code, len(stub.calls)) == (0, 40)
        assert "chose new demonstrations" not in ran.said
    ages = re.findall(r"age\W+(\d+)", (ran.folder / "prompt.txt").read_text("utf-8"))
    *shown, own = map(int, ages)
    assert len(shown) == 8 and max(abs(age - own) for age in shown) <= 3


def test_a_selector_class_needs_no_code(command, loans, gpt4):
    ran = command("prompt", *CLASS, *loans, *gpt4)
    assert (ran.code, ran.out.count("[assistant]")) == (0, 8)


def test_a_saved_selector_needs_trust_elsewhere(fairicl, command, loans, monkeypatch):
    ran = fairicl(*FACTORY, *loans, "model=knn")
    assert ran.code == 0
    people(5, seed=5).to_csv("new.csv", index=False)
    monkeypatch.delenv("FAIRICL_TRUST", raising=False)
    monkeypatch.setenv("FAIRICL_CACHE_DIR", "another cache")
    del sys.modules["similar"]

    refused = command("predict", ran.folder, "new.csv")
    assert (refused.code, "similar" in sys.modules) == (2, False)
    assert "import and run 'similar.selector'" in refused.said
    assert command("predict", ran.folder, "new.csv", "--trust").code == 0
