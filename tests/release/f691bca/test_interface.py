"""What follows the user docs of release f691bca keeps working, and sends the same bytes."""

import inspect
import re
import runpy
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from fairicl.config.compose import Composer
from tests.release.f691bca.support import RECORDED
from tests.release.test_interface import GROUPS, keys

PROGRAMS = ["README", "audit", "explain", "python"]


def short(line):
    return re.sub(r"(data[.=]|split\.|reply\.)\S+ ?", "", line).strip()


def copied(line):
    """The same choices, from a user's copies of the release's config files."""
    return re.sub(rf"(?<!\S)({GROUPS}|swap)=", r"\1=copied_", line)


@pytest.mark.parametrize("line", RECORDED["prompts"], ids=short)
def test_a_prompt_keeps_its_bytes(line, command):
    assert command(f"prompt {line}") == RECORDED["prompts"][line]


def test_every_documented_name_resolves_and_takes_its_arguments():
    for name, parameters in RECORDED["names"].items():
        target = resolve_name(name)
        assert callable(target), name
        if parameters:
            assert set(parameters.split()) <= set(inspect.signature(target).parameters), name


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_manuals_programs_run(name, project, monkeypatch, tmp_path):
    assert sorted(file.stem for file in Path("programs").iterdir()) == PROGRAMS
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(project / "programs" / f"{name}.py"))


def test_the_manuals_commands_compose():
    composer = Composer("my-conf")
    for words in RECORDED["commands"]:
        # One job of each sweep shows that its keys exist, in a fraction of the time.
        overrides = [re.sub(r"=(\w+),[\w,]+$", r"=\1", word) for word in words]
        if {"experiment=paper", "fairness=glob(*)"} & set(words):
            overrides += ["fairness=generic", "rule=abstract"]
        assert composer.grid(overrides, multirun=True).jobs, words


@pytest.mark.parametrize("line", RECORDED["keys"], ids=short)
def test_every_key_can_still_be_set(line, command):
    offered = set(" ".join(keys(yaml.safe_load(command(f"{line} --cfg job")))).split())
    assert set(RECORDED["keys"][line].split()) - offered == set()


@pytest.mark.parametrize("line", RECORDED["keys"], ids=short)
def test_copies_of_the_config_files_still_plan_a_run(line, command):
    command(f"--config-dir my-conf {copied(line)} dry_run=true split.test_size=12")


@pytest.mark.parametrize("name", RECORDED["flags"])
def test_every_flag_is_still_offered(name, command):
    offered = set(re.findall(r"--?[a-z][\w-]*", command(f"{name} --help")))
    assert set(RECORDED["flags"][name].split()) - offered == set()
