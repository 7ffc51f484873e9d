import os

import pytest

from fairicl.config.compose import Composer
from fairicl.config.folders import config_folders, options

GROUPS = [
    "model",
    "data",
    "fairness",
    "rule",
    "prompt",
    "retriever",
    "demos",
    "protocol",
    "mitigation",
]
NEEDS = {
    "model=hf": ["model.id=some/model"],
    "model=openai_compatible": ["model.id=served", "model.base_url=http://127.0.0.1:1/v1"],
}


def config(*overrides, folder=None):
    return Composer(folder).single(overrides).config


@pytest.mark.parametrize(
    ("group", "name"),
    [(group, name) for group in GROUPS for name in options(group, config_folders())],
)
def test_every_option_builds(group, name):
    chosen = getattr(config(f"{group}={name}", *NEEDS.get(f"{group}={name}", [])), group)
    assert getattr(chosen, "name", chosen) == name


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("", "quick turns features balanced 8 200"),
        ("model=gpt4", "paper paper openai nearest 20 1000"),
        ("model=gemini data=german", "quick turns features balanced 8 200"),
        ("model=llama2 data=table", "quick turns features balanced 8 200"),
        ("model=gpt4 protocol=quick", "quick turns features balanced 8 200"),
        ("model=gpt4 retriever=random shots=3", "paper paper random nearest 3 1000"),
        ("model=gpt4 experiment=fair", "quick turns learned balanced 8 1000"),
    ],
)
def test_the_default_protocol_follows_model_and_data(overrides, expected):
    c = config(*overrides.split())
    found = [
        c.protocol,
        c.prompt.name,
        c.retriever.name,
        c.demos.name,
        c.shots,
        c.split.target_size,
    ]
    assert " ".join(map(str, found)) == expected


def test_the_criterion_defaults_to_the_rule():
    assert config("fairness=equalized_odds").criterion == "equalized_odds"
    assert config("fairness=none").criterion == "generic"
    assert config("fairness=none", "criterion=equal_opportunity").criterion == "equal_opportunity"


def test_the_papers_grid_sweeps_without_the_flag():
    grid = Composer().grid(["experiment=paper", "model=llama2", "shots=20"])
    assert grid.sweep
    assert set(grid.swept) == {"rule", "fairness"}
    assert len(grid.jobs) == 18
    assert len({job.config.fairness.rule(job.config.rule) for job in grid.jobs}) == 17
    assert grid.master.hydra.sweeper.params.model == "gpt4,gemini,llama2"


def test_users_add_rules_and_models_in_a_folder_of_their_own(tmp_path):
    for group in ("fairness", "model"):
        (tmp_path / group).mkdir()
    (tmp_path / "fairness" / "house.yaml").write_text(
        "name: house\nabstract: Ignore {attribute}.\n"
    )
    (tmp_path / "model" / "mini.yaml").write_text(
        "# @package _global_\ndefaults: [gpt4, _self_]\nmodel: {name: mini, id: gpt-4.1-mini}\n"
    )
    found = config("fairness=house", "model=mini", folder=tmp_path)
    assert (found.fairness.abstract, found.criterion) == ("Ignore {attribute}.", "generic")
    assert (found.model.id, found.protocol) == ("gpt-4.1-mini", "paper")


@pytest.mark.parametrize("value", ["{url}", "${{oc.env:PG}}"])
def test_a_stores_password_stays_out_of_the_config(monkeypatch, value):
    url = "postgresql://me:hunter2@127.0.0.1/answers"
    monkeypatch.setenv("PG", url)
    grid = Composer().grid([f"store={value.format(url=url)}"])
    assert os.environ["FAIRICL_STORE"] == url
    assert "hunter2" not in f"{grid.command} {grid.master} {grid.jobs}"


@pytest.mark.parametrize("path", ["Données (1).csv", "贷款.csv", "it's >50K.csv", "C:\\é\\a.csv"])
def test_a_value_needs_no_quotes_of_hydras(path):
    assert config("data=table", f"data.path={path}").data.path == path
