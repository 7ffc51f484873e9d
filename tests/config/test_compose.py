import os

import numpy as np
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from fairicl.config.compose import Composer
from fairicl.config.folders import config_folders, options
from fairicl.config.overrides import from_text
from fairicl.data.settings import written
from fairicl.errors import UsageError
from fairicl.models.baselines import NeighbourVote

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
    "model=azure": ["model.id=deployment", "model.base_url=http://127.0.0.1:1"],
    "model=langchain": ["model.id=openai:served"],
    "model=python": ["model.function=screening:decide"],
    "prompt=own": [f"prompt.file={__file__}"],
    "model=hf": ["model.id=some/model"],
    "retriever=selector": [
        "retriever.factory=langchain_core.example_selectors.LengthBasedExampleSelector"
    ],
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


def test_names_beyond_ascii_work_in_lists_maps_keys_and_sweeps():
    line = ["data=table", "data.drop=[salário, 年龄,l'âge,'a, b']", "data.positive=[>50K,1]"]
    line += ["data.rename={性别:sex,país:nação}", "+data.where.année.min=2020"]
    grid = Composer().grid([*line, "data.cuts={âge:[25]},{âge:[40]}"], multirun=True)
    assert [job.config.data.cuts for job in grid.jobs] == [{"âge": (25,)}, {"âge": (40,)}]
    data = grid.jobs[0].config.data
    assert (data.drop, data.positive) == (("salário", "年龄", "l'âge", "a, b"), (">50K", 1))
    assert (data.rename, data.where["année"].min) == ({"性别": "sex", "país": "nação"}, 2020)


NAMES = st.text("ab é性,:[]{}'\"\\=1", min_size=1, max_size=5)


@given(st.lists(NAMES | st.integers() | st.booleans() | st.none(), max_size=3))
def test_a_recorded_command_gives_the_values_again(values):
    setting = from_text(f"key={written(values)}", None)
    assert OverridesParser.create().parse_overrides([setting.text])[0].value() == values


def test_python_values_are_taken_as_they_are():
    question = "whether ${HOME}, \\${x} or 'it' [is] 1"
    values = {"question": question, "positive": "1", "rename": {"a.b, é": "null"}}
    job = Composer().single(
        ["data=table", "shots=2", {"data": values, "shots": np.int64(3), "+note": "${seed}"}]
    )
    data = job.config.data
    assert (data.question, data.positive, data.rename) == (question, ("1",), {"a.b, é": "null"})
    assert (job.config.shots, job.resolved["notes"]) == (3, {"note": "${seed}"})


def test_a_model_may_be_an_object():
    model = NeighbourVote(name="mine", id="vote")
    job = Composer().single(["model=gpt4", {"model": model}])
    assert job.config.model is model
    assert (job.config.protocol, job.resolved["model"]["name"]) == ("paper", "mine")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"shot": 4}, "Did you mean 'shots'"),
        ({"split": {"test_sise": 4}}, "Did you mean 'split.test_size'"),
        ({"shots": "4"}, "whole number"),
        ({"model": "knn,boosting"}, "There is no model=knn,boosting"),
        ({"fairness": "house"}, "FOLDER/fairness/NAME.yaml, add --config-dir FOLDER"),
        ({"fairness.judged_by": "parity"}, "^fairness.judged_by=parity is not a definition"),
        ({"criterion": "parity"}, "^criterion=parity is not a definition"),
        ({"model": ["knn", "boosting"]}, "sweep="),
        ({"model": "gpt", "model.base_url": "http://me:pw@127.0.0.1:1"}, "holds a password"),
    ],
)
def test_a_bad_python_value_is_named(values, expected):
    with pytest.raises(UsageError, match=expected):
        config(values)
