"""docs/configuration.md is what its generator writes, and the generator leaves out no key."""

import re
import shutil

import pytest
import yaml

from fairicl.config.compose import Composer
from fairicl.config.faults import flatten
from fairicl.config.schema import Config
from scripts.config_reference import PAGE, ROOT, SECTIONS, Undocumented, describe, render


@pytest.fixture
def conf(tmp_path):
    return shutil.copytree(ROOT / "conf", tmp_path / "conf")


def replace_in(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def entry(page, key):
    return page.partition(f"### `{key}`\n")[2].partition("\n#")[0]


def test_the_page_is_up_to_date():
    is_current = PAGE.read_text("utf-8") == render()
    assert is_current, "docs/configuration.md is stale. Run: python -m scripts.config_reference"


@pytest.mark.parametrize(
    "overrides", [["model=smollm"], ["model=gpt4", "mitigation=search"], ["experiment=swap"]]
)
def test_every_key_that_hydra_composes_is_on_the_page(overrides):
    keys = re.findall(r"^### `([\w.]+)`", PAGE.read_text("utf-8"), re.M)
    composed = flatten(Composer().single(overrides).resolved)
    sections = {key for key in composed if "." not in key} & set(SECTIONS)
    missing = [
        key
        for key in composed.keys() - sections
        if not re.fullmatch(r"\w+\.(name|_target_)", key)
        # The user chooses the names inside a mapping such as `model.sampling`.
        and not any(f"{key}.".startswith(f"{known}.") for known in keys)
    ]
    assert len(composed) > 50
    assert missing == []


def test_the_page_shows_the_type_and_the_default_of_each_option(conf):
    replace_in(conf / "model/claude.yaml", "tries: 12", "tries: 77")
    tries = entry(render(conf), "model.tries")
    assert "- Type: whole number, above 0\n" in tries
    assert "- Default for `claude`: `77`" in tries


def test_a_field_without_a_description_is_refused():
    class Extended(Config, frozen=True):
        novel: int = 0

    assert "demonstrations" in describe(Extended, "shots")
    with pytest.raises(Undocumented, match=r"Extended\.novel has no description"):
        describe(Extended, "novel")


def test_an_option_without_a_description_is_refused(conf):
    (conf / "demos/novel.yaml").write_text("name: nearest\n")
    with pytest.raises(Undocumented, match="demos=novel has no description"):
        render(conf)


@pytest.mark.parametrize("key", ["seed", "gate.strict"])
def test_a_field_that_the_config_file_lacks_is_refused(conf, key):
    primary = yaml.safe_load((conf / "config.yaml").read_text())
    section, _, name = key.rpartition(".")
    del (primary[section] if section else primary)[name]
    (conf / "config.yaml").write_text(yaml.safe_dump(primary))
    with pytest.raises(Undocumented, match=key):
        render(conf)
