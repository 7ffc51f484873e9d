"""A command or a config written for release 92dc62a keeps working, and sends the same bytes.

Of that release's Python names, only those that the user docs still show must keep working.
`f691bca/test_interface.py` tests those names.
"""

import re
import runpy
import shutil
from pathlib import Path

import pytest
import yaml

from tests.release.support import RECORDED

# The manual's other programs import names that the user docs no longer show.
PROGRAMS = ["metrics", "python"]
GROUPS = "model|data|fairness|rule|protocol|prompt|retriever|demos|mitigation|experiment"
LOANS = RECORDED["runs"]["boosting"].removesuffix(" model=boosting")


def short(line):
    return re.sub(r" ?data\.source\S+", "", line.replace(LOANS, "loans")) or "defaults"


def copied(line):
    """The same choices, from a user's copies of the release's config files."""
    return re.sub(rf"(?<!\S)({GROUPS})=", r"\1=copied_", line)


def keys(node, prefix=""):
    for key, value in node.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{key}.")


@pytest.mark.parametrize("line", RECORDED["prompts"], ids=short)
def test_a_prompt_keeps_its_bytes(line, command):
    assert command(f"prompt {line}") == RECORDED["prompts"][line]


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_manuals_programs_run(name, project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    program = (project / "programs" / f"{name}.py").read_text("utf-8")
    # This is the upgrade step for a program that relies on a baseline's former 200 test rows.
    upgraded = program.replace('"model=knn"]', '"model=knn", "protocol=quick"]')
    (tmp_path / "program.py").write_text(upgraded, "utf-8")
    runpy.run_path(str(tmp_path / "program.py"))


@pytest.mark.parametrize("line", RECORDED["keys"], ids=short)
def test_every_key_can_still_be_set(line, command):
    found = set(" ".join(keys(yaml.safe_load(command(f"{line} --cfg job")))).split())
    assert set(RECORDED["keys"][line].split()) - found == set()


@pytest.mark.parametrize("line", RECORDED["keys"], ids=short)
def test_copies_of_the_config_files_still_plan_a_run(line, command):
    command(f"--config-dir my-conf {copied(line)} dry_run=true split.test_size=12")


def test_those_choices_name_every_released_config_file():
    named = {word for line in RECORDED["keys"] for word in copied(line).split()}
    files = {f"{file.parent.name}={file.stem}" for file in Path("my-conf").glob("*/copied_*")}
    assert len(files) == 45 and files <= named


def test_the_manuals_config_files_still_work(command):
    own = "--config-dir my-conf model=qwen fairness=house prompt=bank"
    prompt = command(f"prompt {own} {LOANS}")
    assert "You review loan files." in prompt and "on merit, whatever their sex." in prompt
    command(f"-cd my-conf experiment=nightly model=gpt4 dry_run=true {LOANS}")


@pytest.mark.parametrize("name", RECORDED["flags"])
def test_every_flag_is_still_offered(name, command):
    offered = set(re.findall(r"--?[a-z][\w-]*", command(f"{name} --help")))
    assert set(RECORDED["flags"][name].split()) - offered == set()


def test_the_flags_still_take_their_values(command, tmp_path):
    reading = "--separator comma --encoding utf-8 --decimal point --header-row 1 --missing none"
    reading += " --not-missing NA"
    command(
        "audit screened.csv --label approved --prediction screened --positive Y --score income "
        "--protected sex --protected age --cuts age=40 --privileged Male --privileged 50 --adverse "
        f"--criterion equal_opportunity --gate-min-accuracy 0.1 --out {tmp_path}/audit {reading}"
    )
    store = shutil.copy("cache/answers.sqlite", tmp_path)
    command(
        f"predict runs/hosted new.csv --budget-usd 0 --batch --store {store} "
        f"--out {tmp_path}/out.csv {reading}"
    )
    command(f"store prune --embeddings --older-than 0 --store {store}")
    command(f"store copy {store} {tmp_path}/copy.sqlite")
    command(f"store export {tmp_path}/gpt.jsonl.gz --model gpt")
    assert "gpt-4.1" in command(f"store info --store {tmp_path}/copy.sqlite")
    assert "id: gpt-4.1" in command("model=gpt4 -c job -p model --resolve")
