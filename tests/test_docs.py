"""The manual's examples run. `make docs` checks its links and its navigation."""

import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from fairicl.cli.main import COMMANDS, main
from fairicl.config.compose import Composer
from tests.commands.conftest import empty_mlflow, mlflow_store, workdir  # noqa: F401

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text("utf-8") for name, page in PAGES.items()}
FILES = r"`(my-conf/\w+/\w+\.yaml|screen\.yaml|rate\.yaml)`(?:(?!```).)*?```yaml\n(.*?)```"


def python_blocks(name):
    return re.findall(r"^```python\n(.*?)^```", TEXTS[name], re.S | re.M)


@pytest.mark.parametrize("name", [name for name in PAGES if python_blocks(name)])
@pytest.mark.usefixtures("mlflow_store")
def test_python_examples_run(name, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    monkeypatch.syspath_prepend(Path.cwd())  # A reader's Python also imports from that folder.
    exec(compile("\n".join(python_blocks(name)), name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("name", [name for name in PAGES if "python -m fairicl" in TEXTS[name]])
def test_commands_and_config_files_compose(name):
    text = TEXTS[name].replace("\\\n", " ")
    # Any page may use the sample files, and the README's.
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    files = re.findall(FILES, TEXTS["README.md"], re.S) + re.findall(FILES, text, re.S)
    for path, content in files:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
    for line in re.findall(r"python -m fairicl([^`#\n]*)", text):
        words = shlex.split(line)
        if (words and words[0] in COMMANDS) or {"--help", "--cfg"} & set(words):
            continue
        composer = Composer("my-conf" if "my-conf" in words else None)
        # One job of each sweep shows that its keys exist, in a fraction of the time.
        overrides = [re.sub(r"=(\w+),[\w,]+$", r"=\1", word) for word in words if "=" in word]
        if {"experiment=paper", "fairness=glob(*)"} & set(words):
            overrides += ["fairness=generic", "rule=abstract"]
        assert composer.grid(overrides, multirun=True).jobs, line


def test_anchors_work_in_the_repository_too():
    # The site also accepts Sphinx's own spelling of an anchor, which a Git host does not know.
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings}

    broken = [
        f"{name}: {file}#{anchor}"
        for name, page in PAGES.items()
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", TEXTS[name])
        if anchor not in anchors(page.parent / file if file else page)
    ]
    assert broken == []


@pytest.mark.parametrize("command", ["", *COMMANDS, "store export", "store prune"])
def test_the_page_of_commands_has_every_flag(command, capsys):
    with suppress(SystemExit):
        main([*command.split(), "--help"])
    flags = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]+(?![\w-])", capsys.readouterr().out))
    documented = set(re.findall(r"--[\w-]+", TEXTS["commands.md"] + TEXTS["input-files.md"]))
    assert "--help" in flags
    assert flags - documented == set()


def test_the_home_page_lists_every_page():
    assert [name for name in PAGES if f"{name})" not in TEXTS["index.md"]] == ["index.md"]
