"""Hydra composes each job of a command, and the schema checks it, before anything runs."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from fairicl.config.environment import has_secret, load_keys, without_secrets
from fairicl.config.faults import explained, flatten
from fairicl.config.folders import config_folders
from fairicl.config.quoting import quoted
from fairicl.config.schema import Config, validate
from fairicl.errors import UsageError

_CHOOSERS = ("model", "data", "experiment", "protocol")


@dataclass(frozen=True)
class Job:
    overrides: tuple[str, ...]
    config: Config
    resolved: dict[str, Any]
    """The config as plain values, for the record."""
    folder: Path
    composed: DictConfig
    """Only ever handed back to Hydra."""


@dataclass(frozen=True)
class Grid:
    """The jobs of one command. A single run is a grid of one."""

    jobs: tuple[Job, ...]
    master: DictConfig
    sweep: bool
    swept: tuple[str, ...]
    command: str
    composer: "Composer"

    @property
    def folder(self) -> Path:
        hydra = self.jobs[0].composed.hydra
        return Path(hydra.sweep.dir if self.sweep else hydra.run.dir)


class Composer:
    """A Hydra of our own: the global one may belong to the program or notebook that calls us."""

    def __init__(self, config_dir: str | Path | None = None) -> None:
        load_keys()
        version.setbase("1.3")
        own, *users = config_folders(config_dir)
        path = create_config_search_path(str(own))
        for folder in users:
            path.prepend("user", f"file://{folder}", anchor=None)
        self.hydra = Hydra("fairicl", ConfigLoaderImpl(path))
        self.loader = self.hydra.config_loader
        self._flags = ["--config-dir", str(config_dir)] if config_dir else []
        self._protocols: dict[tuple[str, ...], str] = {}

    def grid(self, overrides: Sequence[str], *, multirun: bool = False) -> Grid:
        overrides = without_secrets(overrides)
        with explained(lambda: self._keys(overrides)):
            overrides = quoted(overrides)
            parsed = OverridesParser.create().parse_overrides(overrides)
            task = [
                word
                for word, one in zip(overrides, parsed, strict=True)
                if not one.is_hydra_override()
            ]
            # The other keys exist only once a job's model and protocol are chosen.
            outline = [word for word in overrides if word not in task or _key(word) in _CHOOSERS]
            master = self._load(outline, RunMode.MULTIRUN)
            master.hydra.overrides.task = task
            sweep = multirun or master.hydra.mode == RunMode.MULTIRUN
            lines = self._expand(master, task) if sweep else [task]
            if not sweep:
                ConfigLoaderImpl.validate_sweep_overrides_legal(parsed, RunMode.RUN, True)
                self._protocols[_choosers(task)] = _protocol_of(master)
            protocols = [self.protocol(line) for line in lines]
            given = any(_key(override) == "protocol" for override in lines[0])
            if not given and len(set(protocols)) > 1:
                raise UsageError(
                    "These jobs default to different protocols, so the sweep would compare unlike "
                    "things. Add protocol=quick or protocol=paper."
                )
            # Reading it now fixes ${now:} for every job.
            _ = master.hydra.sweep.dir if sweep else master.hydra.run.dir
            jobs = tuple(
                self._job(master, line, None if given else protocol, number if sweep else None)
                for number, (line, protocol) in enumerate(zip(lines, protocols, strict=True))
            )
        if len({job.folder for job in jobs}) < len(jobs):
            raise UsageError(
                "Some jobs would write to one folder. Put ${hydra.job.num} in hydra.sweep.subdir."
            )
        for name, value in jobs[0].config.spending:
            if any(getattr(job.config, name) != value for job in jobs):
                raise UsageError(f"{name} covers the whole sweep. Give it one value.")
        swept = tuple(
            _key(column[0]) for column in zip(*lines, strict=True) if len(set(column)) > 1
        )
        command = self.command([*(["--multirun"] if sweep else []), *overrides])
        return Grid(jobs, master, sweep, swept, command, self)

    def show(
        self,
        overrides: Sequence[str],
        cfg: str | None,
        info: str | None,
        package: str | None,
        *,
        resolve: bool,
    ) -> None:
        """Hydra's own `--cfg` and `--info`, under the protocol that a run would get."""
        with explained(lambda: self._keys(overrides)):
            line = [*quoted(without_secrets(overrides)), f"protocol={self.protocol(overrides)}"]
            if cfg:
                self.hydra.show_cfg("config", line, cfg, package, resolve)
            else:
                self.hydra.show_info(str(info), "config", line)

    def single(self, overrides: Sequence[str]) -> Job:
        grid = self.grid(overrides)
        if len(grid.jobs) > 1:
            raise UsageError(
                f"These overrides make {len(grid.jobs)} jobs, and one is needed here. "
                f"Give one value for: {', '.join(grid.swept)}."
            )
        return grid.jobs[0]

    def command(self, words: Sequence[str]) -> str:
        """The command line that repeats a run, into a folder of its own."""
        kept = [word for word in words if _key(word) not in ("hydra.run.dir", "hydra.sweep.dir")]
        return shlex.join(["python", "-m", "fairicl", *self._flags, *kept])

    def protocol(self, overrides: Sequence[str]) -> str:
        """The protocol that is given, or else the default for this model on this data."""
        choosers = _choosers(overrides)
        if choosers not in self._protocols:
            self._protocols[choosers] = _protocol_of(self._load(choosers, RunMode.RUN))
        return self._protocols[choosers]

    def _load(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self.loader.load_configuration("config", list(overrides), mode)

    def _expand(self, master: DictConfig, task: list[str]) -> list[list[str]]:
        if master.hydra.runtime.choices["hydra/sweeper"] != "basic":
            raise UsageError("A sweep is priced as one grid, which needs hydra/sweeper=basic.")
        params = master.hydra.sweeper.params or {}
        lines = [*(f"{key}={value}" for key, value in params.items()), *task]
        parsed = OverridesParser.create(self.loader).parse_overrides(lines)
        [jobs] = BasicSweeper.split_arguments(parsed, None)
        if not jobs:
            raise UsageError("The sweep has no jobs: a glob() or range() in it matches nothing.")
        return jobs

    def _job(
        self, master: DictConfig, line: list[str], protocol: str | None, number: int | None
    ) -> Job:
        overrides = [*line, f"protocol={protocol}"] if protocol else line
        composed = self.loader.load_sweep_config(master, overrides)
        with open_dict(composed):
            composed.hydra.mode = RunMode.RUN if number is None else RunMode.MULTIRUN
            if number is not None:
                composed.hydra.job.id = composed.hydra.job.num = number
        places = composed.hydra.sweep
        folder = Path(composed.hydra.run.dir if number is None else f"{places.dir}/{places.subdir}")
        resolved = _plain(composed)
        for hint in ("default_protocol", "default_protocol_data"):
            resolved.pop(hint, None)
        if not resolved.get("criterion") and isinstance(rule := resolved.get("fairness"), dict):
            resolved["criterion"] = rule.get("judged_by", "generic")
        if has_secret(str(resolved.get("store"))):
            if not OmegaConf.is_interpolation(composed, "store"):
                raise UsageError(
                    "`store` holds a password, and config files are copied to each run's folder. "
                    "Put the URL in FAIRICL_STORE, or the password in FAIRICL_STORE_PASSWORD."
                )
            without_secrets([f"store={resolved.pop('store')}"])
        config = validate(Config, resolved)
        if config.mitigation.name == "auto":
            config = validate(Config, resolved | {"candidates": self._candidates(config)})
        return Job(tuple(line), config, resolved, folder, composed)

    def _candidates(self, config: Config) -> list[tuple[Any, Any]]:
        """The run's own rule and demonstrations first, then the others that `auto` lists."""

        def choices(group: str, own: Any, names: Sequence[str]) -> list[Any]:
            others = [name for name in dict.fromkeys(names) if name != own.name]
            return [
                own,
                *(_plain(self._load([f"{group}={n}"], RunMode.RUN))[group] for n in others),
            ]

        rules = choices("fairness", config.fairness, config.mitigation.fairness)
        demos = choices("demos", config.demos, config.mitigation.demos if config.shots else ())
        return [(rule, demo) for demo, rule in itertools.product(demos, rules)]

    def _keys(self, overrides: Sequence[str]) -> list[str]:
        groups = [o for o in overrides if _key(o) in (*_CHOOSERS, "retriever", "mitigation")]
        try:
            tree = OmegaConf.to_container(self._load(groups, RunMode.MULTIRUN))
        except Exception:
            tree = OmegaConf.to_container(self._load([], RunMode.RUN))
        keys = [key for key in flatten(cast(dict[str, Any], tree)) if not key.startswith("hydra.")]
        return list(dict.fromkeys([*(key.partition(".")[0] for key in keys), *_CHOOSERS, *keys]))


def _protocol_of(composed: DictConfig) -> str:
    choices = composed.hydra.runtime.choices
    public = choices.data in composed.default_protocol_data
    return str(choices.protocol or (composed.default_protocol if public else "quick"))


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _choosers(overrides: Sequence[str]) -> tuple[str, ...]:
    return tuple(override for override in overrides if _key(override) in _CHOOSERS)


def _plain(composed: DictConfig) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if not OmegaConf.is_config(value):
            return value
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)

    return {str(key): plain(composed[key]) for key in composed if key != "hydra"}
