"""A hint can be pasted: a shell and Hydra read it back as the very names that it was made from."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from fairicl.config.compose import Composer
from fairicl.data.groups import make_groups
from fairicl.data.settings import ARGUMENTS, FLAGS, KEYS, adding_to, override
from fairicl.data.tables import ReadOptions, read_table
from fairicl.errors import UsageError
from tests.samples import people

AWKWARD = [
    *("a'`date`'b", "pay, net [k]", 'say "no" $(date)', "${oc.env:HOME}", "\\${x}", "ends\\"),
    *('a\\"b', "größe >50K!", "007", "1e3", "null", "True", "-x", "*", "{a:b}=c", "~"),
]


def as_hydra_reads(word):
    [parsed] = OverridesParser.create().parse_overrides([word])
    config = OmegaConf.create({"value": parsed.value()})
    return parsed.key_or_group, OmegaConf.to_container(config, resolve=True)["value"]


def hint_in(text, key):
    """The shell word that sets the key, without the punctuation that follows it."""
    quoted = rf"'{re.escape(key)}=(?:[^']|'\"'\"')*'(?!\"'\")"
    [word] = shlex.split(re.search(quoted, text)[0])
    return word


@pytest.mark.parametrize("name", AWKWARD)
def test_an_override_gives_back_its_value(name):
    for value in (name, [name, "b"], {"key": name}):
        [word] = shlex.split(override("data.drop", value))
        assert as_hydra_reads(word) == ("data.drop", value)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_real_shell_expands_nothing():
    hints = f"{adding_to(KEYS, 'drop', AWKWARD, [])} {adding_to(FLAGS, 'missing', AWKWARD, [])}"
    echoed = subprocess.run(
        ["bash", "-c", f"printf '%s\\n' {hints}"], capture_output=True, encoding="utf-8", check=True
    )
    assert echoed.stdout.splitlines() == shlex.split(hints)


def test_earlier_values_are_repeated_unless_the_setting_adds_to_them():
    assert adding_to(KEYS, "drop", ["c", "a"], ["a", "b"]) == "'data.drop=[a,b,c]'"
    assert adding_to(ARGUMENTS, "negative", ["c"], ["a"]) == "negative=['a', 'c']"
    assert adding_to(FLAGS, "not_missing", ["-", "n a"], ["a"]) == (
        "--not-missing=- --not-missing 'n a'"
    )


@pytest.mark.parametrize("name", AWKWARD[:4])
def test_advice_to_drop_a_column_works_and_keeps_the_earlier_ones(command, loans, name):
    table = people(300)
    table.assign(**{name: table["approved"]}).to_csv("loans.csv", index=False)
    line = ["prompt", *loans, "data.checks=true", "shots=0"]
    word = hint_in(command(*line, "data.drop=[age,debt]").said, "data.drop")
    assert as_hydra_reads(word) == ("data.drop", ["age", "debt", name])
    followed = command(*line, word)
    assert followed.code == 0 and "gives the label away" not in followed.said


def test_advice_on_missing_values_keeps_the_earlier_spellings(command, loans):
    Path("codes.csv").write_text("country,n\nZA,1\nNA,2\nBW,3\n")
    [warning] = read_table("codes.csv", ReadOptions(not_missing=("n/a",))).warnings
    assert as_hydra_reads(hint_in(warning.fix, "data.not_missing"))[1] == ["n/a", "NA"]

    weights = [*map(str, range(1, 300)), "it's, lost"]
    people(300).assign(weight=weights).to_csv("loans.csv", index=False)
    refused = command("prompt", *loans, "data.weight=weight", "data.missing=[gone]")
    assert as_hydra_reads(hint_in(refused.said, "data.missing"))[1] == ["gone", "it's, lost"]


@pytest.mark.parametrize("name", AWKWARD[:2])
def test_advice_on_cut_points_names_the_column(loans, name):
    frame = pd.DataFrame({name: [n + 0.5 for n in range(40)], "pay": [n / 3 for n in range(40)]})
    with pytest.raises(UsageError) as refused:
        make_groups(frame, [name, "pay"], cuts=[25.0])
    word = hint_in(str(refused.value), "data.cuts")
    assert Composer().single([*loans, word]).config.data.cuts == {name: (25.0,)}


def test_the_command_of_a_run_from_python_repeats_its_values(loans):
    composer = Composer()
    job = composer.single([*loans, {"data.drop": AWKWARD}])
    words = shlex.split(composer.command(job.overrides))[3:]
    assert list(composer.single(words).config.data.drop) == AWKWARD
