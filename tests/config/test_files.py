"""Hydra is asked to compose as seldom as possible, and the configs are still Hydra's own."""

import shutil

import pytest
from hydra.types import RunMode
from omegaconf import OmegaConf

from fairicl.config import files as files_module
from fairicl.config import hydra_app
from fairicl.config.compose import Composer
from fairicl.config.files import ConfigFiles
from fairicl.config.folders import config_folders, options
from fairicl.config.outline import compose_outline, read_outline
from fairicl.errors import UsageError


@pytest.fixture
def files():
    return ConfigFiles(config_folders(), "config")


@pytest.fixture
def compositions(monkeypatch):
    """The overrides of each config that Hydra composes, starting from an empty cache."""
    loader_class = type(hydra_app.config_loader(config_folders()))
    compose, calls = loader_class.load_configuration, []

    def counting(self, name, overrides, *args, **kwargs):
        calls.append(overrides)
        return compose(self, name, overrides, *args, **kwargs)

    monkeypatch.setattr(loader_class, "load_configuration", counting)
    monkeypatch.setattr(files_module, "_shared_configs", {})
    return calls


@pytest.mark.parametrize(
    "line",
    [
        "shots=3 model=gpt4 model.sampling={seed:4} data.drop=[a,b] hydra.run.dir=x/${seed} seed=2",
        "seed=1 +mine.a=1 mine.a=2 ~gate.basis",
        "seed=1 shots=2 store=null hydra.job.config.override_dirname.exclude_keys=[seed] "
        "hydra.job.config.override_dirname.kv_sep=-",
    ],
)
def test_a_config_equals_the_one_that_hydra_composes(files, line):
    hydras = files.loader.load_configuration("config", line.split(), RunMode.RUN)
    assert OmegaConf.to_yaml(files.compose(line.split())) == OmegaConf.to_yaml(hydras)


@pytest.mark.parametrize(
    "line",
    [
        *(f"experiment={name}" for name in options("experiment", config_folders())),
        "model=gpt4",
        "model=gpt4 data=table",
        "model=gpt4 prompt=screening",
        "model=python",
        "model=python experiment=fair",
    ],
)
def test_reading_an_outline_agrees_with_composing_it(files, line):
    assert read_outline(files, line.split()) == compose_outline(files, line.split())


@pytest.mark.parametrize("group", ["fairness", "demos"])
def test_a_mitigations_candidates_are_read_as_omegaconf_reads_them(files, group):
    for file in (files.folders[0] / group).glob("*.yaml"):
        resolved = OmegaConf.to_container(OmegaConf.load(file), resolve=True)
        assert files.read_builtin(f"{group}/{file.stem}") == resolved


def test_an_outline_is_composed_where_a_users_file_is_chosen(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "adult.yaml").write_text("defaults: [table]\n")
    files = ConfigFiles(config_folders(tmp_path), "config")
    assert read_outline(files, ["model=gpt4"]) is None
    assert read_outline(files, ["model=gpt4", "data=german"]).protocol == "quick"


def test_a_run_is_composed_once_and_a_second_run_not_at_all(compositions):
    first = Composer().single(["model=gpt4", "shots=3", "hydra.run.dir=one"])
    second = Composer().single(["model=gpt4", {"seed": 5}])
    assert compositions == [["model=gpt4", "protocol=paper"]]
    assert (first.config.shots, second.config.shots, second.config.seed) == (3, 20, 5)
    assert second.folder != Composer().single(["model=gpt4"]).folder


def test_a_sweep_is_composed_once_for_itself_and_once_for_each_choice_of_options(compositions):
    grid = Composer().grid(["seed=range(4)", "fairness=none,generic"], multirun=True)
    assert (len(grid.jobs), len(compositions)) == (8, 3)
    assert len({job.folder.parent for job in grid.jobs}) == 1


def test_an_edited_file_is_read_again(tmp_path):
    folder = shutil.copytree(config_folders()[0], tmp_path / "conf")
    assert ConfigFiles([folder], "config").compose([]).seed == 0
    primary = folder / "config.yaml"
    primary.write_text(primary.read_text().replace("seed: 0", "seed: 7"))
    assert ConfigFiles([folder], "config").compose([]).seed == 7


def test_mlflow_cannot_differ_within_a_sweep():
    with pytest.raises(UsageError, match="mlflow covers the whole sweep"):
        Composer().grid(["mlflow=true,false"], multirun=True)
