"""The tables in the pages on prompts and replies say what the code does."""

import re
import shutil
from pathlib import Path

import pytest

from fairicl.config.compose import Composer
from fairicl.config.folders import config_folders, options
from fairicl.messages import Reply
from fairicl.prompts.wording import task_words
from fairicl.readers import LabelReader
from fairicl.stats.names import JUDGED_BY
from tests.commands.conftest import command, workdir  # noqa: F401
from tests.samples import dataset

DOCS = Path(__file__).parent.parent / "docs"


def table(page, first_heading):
    """Return the cells of each line of the first table whose first column has this heading."""
    text = (DOCS / page).read_text("utf-8")
    lines = re.search(rf"^\| {re.escape(first_heading)} \|.*\n.*\n((?:\|.*\n)+)", text, re.M)[1]
    return [line.strip("| ").split(" | ") for line in lines.splitlines()]


def test_every_built_in_rule_is_quoted_with_the_measures_that_judge_it():
    quoted = {
        name.split("`")[1]: (text, tuple(re.findall(r"`(\w+)`", measures)))
        for name, text, measures in table("prompts.md", "`fairness=`")
    }
    composer, real = Composer(None), {}
    for name in set(options("fairness", config_folders())) - {"none"}:
        rule = composer.single([f"fairness={name}"]).config.fairness
        assert rule.judged_by == name
        real[name] = (rule.abstract, JUDGED_BY[name])
    assert quoted == real


def test_every_placeholder_is_listed_with_its_value(command, workdir):  # noqa: F811
    listed = {name.strip("`{}"): value for name, _, value in table("prompts.md", "Placeholder")}
    assert listed.keys() == task_words(dataset().task).keys()

    shutil.copytree(DOCS / "examples", workdir, dirs_exist_ok=True)
    rule = "|".join(f"{{{name}}}" for name in listed)
    ran = command("prompt", "--config-dir", "my-conf", "data=loans", f"fairness.abstract='{rule}'")
    assert ran.out.splitlines()[-1].split("|") == list(listed.values())


@pytest.mark.parametrize(("reply", "read_as"), [row[:2] for row in table("replies.md", "Reply")])
def test_a_reply_is_read_as_the_page_says(reply, read_as):
    parsed = LabelReader(("<=50K", ">50K")).read(Reply(reply.strip("`"), served_model=""))
    assert (parsed.value or parsed.status) == read_as.strip("`")
