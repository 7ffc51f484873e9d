"""The output that the manual quotes is what its commands print. tests/tutorials.py has the rules.

After a message is reworded, rewrite the quotes with this command, and then read the difference:

    REFRESH_DOCS=1 pytest tests/test_tutorials.py
"""

import os
import runpy
import shutil
from pathlib import Path

import pytest

from tests.commands.conftest import workdir  # noqa: F401
from tests.tutorials import follow, is_tutorial

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "docs" / "examples"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = [page for page in PAGES if is_tutorial(page.read_text("utf-8"))]


@pytest.fixture
def readers_folder(workdir, monkeypatch):  # noqa: F811
    """A copy of the sample files, and a terminal as wide as the site's code blocks."""
    shutil.copytree(EXAMPLES, workdir, dirs_exist_ok=True)
    monkeypatch.setenv("COLUMNS", "88")


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
@pytest.mark.usefixtures("readers_folder")
def test_a_page_quotes_its_real_output(page):
    text = page.read_text("utf-8")
    true_text = follow(text)
    if os.environ.get("REFRESH_DOCS"):
        page.write_text(true_text, "utf-8")
    else:
        assert text == true_text, "To refresh the page, run this test with REFRESH_DOCS=1."


def test_the_sample_tables_are_those_that_their_script_makes():
    runpy.run_path(str(EXAMPLES / "make_samples.py"), run_name="__main__")
    made = {file.name: file.read_text("utf-8") for file in Path().glob("*.csv")}
    # The metadata of the documents is written with them, by another script.
    tables = set(EXAMPLES.glob("*.csv")) - {EXAMPLES / "cv_metadata.csv"}
    assert made == {file.name: file.read_text("utf-8") for file in tables}


def page_with(command, quote):
    return f"```bash\n{command}\n```\n\n```output\n{quote}```\n"


@pytest.mark.parametrize(
    ("quote", "true_quote"),
    [
        ("on 1999-01-01\n...\nlast line\n", "on 1999-01-01\n...\nlast line\n"),
        ("the ratio is 0.9\n", "the ratio is 0.5\n"),
        ("on 2026-01-02\nlast line\n", "on 2026-01-02\n"),
        ("last line\n...\nthe ratio is 0.5\n", "last line\n...\n"),
        ("", "on 2026-01-02\nthe ratio is 0.5\nlast line\n"),
    ],
    ids=["true", "wrong figure", "unmarked gap", "wrong order", "empty"],
)
def test_only_a_true_quote_is_left_as_it_is(quote, true_quote):
    command = r"printf 'on 2026-01-02\nthe ratio is 0.5\nlast line\n'"
    assert follow(page_with(command, quote)) == page_with(command, true_quote)


def test_a_command_may_fail_only_if_the_page_shows_its_exit_code():
    page = page_with("fairicl audit absent.csv --prediction a --protected b\necho $?", "2\n")
    assert follow(page) == page
    with pytest.raises(AssertionError, match="exited 2"):
        follow(page.replace("echo $?\n", ""))


def test_a_page_saves_and_shows_files():
    page = "Save this as `a.txt`:\n\n```text\nsaved\n```\n\n" + page_with("cat a.txt", "saved\n")
    assert follow(page) == page
    with pytest.raises(AssertionError, match="Not in a"):
        follow(page + "\n<!-- from: a.txt -->\n```text\nsomething else\n```\n")
