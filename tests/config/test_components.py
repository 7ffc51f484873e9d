"""Parts chosen by `_target_`, and the user's own classes among them."""

import subprocess
import sys

import pytest

from fairicl.components import (
    component_builder,
    search_working_folder_first,
    set_config_folders,
    with_target,
)
from fairicl.config.compose import Composer
from fairicl.errors import UsageError
from fairicl.models.base import Model
from fairicl.retrieval import Retriever
from fairicl.retrieval.random import RandomRetriever

VOTE = """
from fairicl.models.baselines import NeighbourVote

class Vote(NeighbourVote):
    pass
"""


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    set_config_folders([])
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def build(target):
    return component_builder("model", Model)({"_target_": target, "name": "mine", "id": "vote"})


def test_a_class_is_not_taken_from_an_earlier_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text("raise ValueError('the wrong project')")
    search_working_folder_first()
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "my_models.py").write_text(VOTE)
    monkeypatch.chdir(tmp_path / "other")
    assert type(build("my_models.Vote")).__name__ == "Vote"


def refusal(target):
    with pytest.raises(UsageError) as raised:
        build(target)
    return str(raised.value)


@pytest.mark.parametrize("folder", [".", "my-conf"])
def test_a_class_is_found_in_the_working_folder_and_the_config_folder(tmp_path, folder):
    (tmp_path / "my-conf").mkdir()
    (tmp_path / folder / "my_vote.py").write_text(VOTE)
    model = Composer("my-conf").single(["model=knn", "model._target_=my_vote.Vote"]).config.model
    assert with_target(model)["_target_"] == "my_vote.Vote"


def test_a_users_file_does_not_hide_an_installed_module(tmp_path):
    (tmp_path / "colorsys.py").write_text("raise AssertionError('imported')")
    assert "another module is already named 'colorsys'" in refusal("colorsys.Vote")


def test_both_ways_to_start_find_a_plug_in_and_show_its_fault(tmp_path):
    (tmp_path / "my_vote.py").write_text("import colorsys\nimport absent_library\n")
    (tmp_path / "colorsys.py").write_text("raise AssertionError('imported')")
    script = tmp_path / "bin" / "start.py"
    script.parent.mkdir()
    script.write_text("from fairicl.cli.main import program\nprogram()\n")
    for start in (["-m", "fairicl"], [str(script)]):
        line = [sys.executable, *start, "model=knn", "model._target_=my_vote.Vote"]
        ran = subprocess.run(line, capture_output=True, text=True, check=False)
        assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
        assert "my_vote.py, line 2: ModuleNotFoundError: No module named 'absent_" in ran.stderr


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\nimport absent_library", "line 2: ModuleNotFoundError: No module named 'absent_lib"),
        ("from os import nothing", "line 1: ImportError: cannot import name 'nothing'"),
        ("import json\njson.loads('{')", "line 2: JSONDecodeError: Expecting"),
        ("\n\ndef (", "line 3: SyntaxError"),
        ("raise SystemExit(4)", "line 1: SystemExit: 4"),
        ("import os\nraise KeyError(os.environ['SOME_KEY'])", "line 2: KeyError: '[key]'"),
    ],
)
def test_a_fault_inside_a_plug_in_is_shown_as_itself(tmp_path, monkeypatch, source, expected):
    monkeypatch.setenv("SOME_KEY", "sk-0123456789")
    file = tmp_path / "my_package" / "vote.py"
    file.parent.mkdir()
    file.write_text(source)
    assert f"{file}, {expected}" in refusal("my_package.vote.Vote")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("my_absent.Vote", "no module named 'my_absent'"),
        ("fairicl.models.absent.Vote", "no module named 'fairicl.models.absent'"),
        ("my_vote.Vot", "no such class in my_vote. Did you mean 'Vote'?"),
        ("my_vote:Vote", "must be MODULE.CLASS"),
        ("os.getcwd", "must be a class"),
        ("pathlib.Path", "is not a subclass of Model"),
        (None, "model._target_ is not set"),
    ],
)
def test_a_target_that_names_no_model_is_told_apart(tmp_path, target, expected):
    (tmp_path / "my_vote.py").write_text(VOTE)
    assert expected in refusal(target)


def test_an_incomplete_class_is_told_what_it_lacks():
    with pytest.raises(UsageError, match=r"is incomplete\. Define open"):
        component_builder("retriever", Retriever)({"_target_": "fairicl.retrieval.Retriever"})


def test_a_class_is_found_by_the_path_that_it_had():
    node = {"_target_": "fairicl.retrieval.chance.RandomRetriever", "name": "random"}
    assert isinstance(component_builder("retriever", Retriever)(node), RandomRetriever)
