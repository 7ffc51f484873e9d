"""Hydra composes each job of a command, and the schema checks it, before anything runs."""

import itertools
import shlex
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import pandas as pd
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from fairicl.components import set_config_folders, validate
from fairicl.config import hydra_app
from fairicl.config.embedder_address import follow_model_address
from fairicl.config.environment import has_secret, load_keys, without_secrets
from fairicl.config.faults import explained, flatten
from fairicl.config.folders import config_folders
from fairicl.config.keys import key_of
from fairicl.config.notes import notes_of
from fairicl.config.overrides import (
    Setting,
    from_text,
    from_values,
    latest,
    sweep_of,
)
from fairicl.config.preset_defaults import changed_defaults, given_keys
from fairicl.config.schema import Config
from fairicl.config.values import put_values, values_tree, with_objects
from fairicl.data.settings import literal
from fairicl.errors import UsageError

Given = Sequence[str | Mapping[str, Any]]
"""Overrides, and dicts of values, which may be live objects. A later one wins."""

_CHOOSERS = ("model", "data", "prompt", "experiment", "protocol")
_SWEEPERS = ("one_plan", "basic")
_LOGGING = ("hydra/job_logging", "hydra/hydra_logging")


@dataclass(frozen=True)
class Job:
    overrides: tuple[str, ...]
    config: Config
    resolved: dict[str, Any]
    """The config as plain values, for the record."""
    folder: Path
    composed: DictConfig
    """Only ever handed back to Hydra."""
    defaults: tuple[Setting, ...] = ()
    """The model's defaults that this job's prompt changed."""


@dataclass(frozen=True)
class Grid:
    """The jobs of one command. A single run is a grid of one."""

    jobs: tuple[Job, ...]
    master: DictConfig
    sweep: bool
    swept: tuple[str, ...]
    command: str
    composer: "Composer"
    settings: tuple[Setting, ...]
    context: HydraContext | None = None
    """Hydra's loader and callbacks, once it has started a sweep."""

    @property
    def folder(self) -> Path:
        first = self.jobs[0]
        return Path(first.composed.hydra.sweep.dir) if self.sweep else first.folder


class Composer:
    """Takes the three flags that say where config files are, and any table held in memory."""

    def __init__(
        self,
        config_dir: str | Path | None = None,
        *,
        config_path: str | None = None,
        config_name: str | None = None,
        frame: pd.DataFrame | None = None,
    ) -> None:
        load_keys()
        self.folders = config_folders(config_dir, config_path)
        set_config_folders(self.folders[1:])
        self.name = config_name or "config"
        self.loader = hydra_app.config_loader(self.folders)
        flags = {"dir": config_dir, "path": config_path, "name": config_name}
        self._flags = [w for k, v in flags.items() if v for w in (f"--config-{k}", str(v))]
        self._frame = frame
        self._protocols: dict[tuple[str, ...], str | None] = {}

    def grid(
        self, given: Given, *, multirun: bool = False, sweep: Mapping[str, Any] | None = None
    ) -> Grid:
        """`sweep` holds the Python values to sweep over, as a list for each key."""
        settings = self._settings(given, sweep or {})
        keys = cache(lambda: self._keys(settings))
        with explained(keys):
            task = [one for one in settings if not one.of_hydra]
            # The other keys exist only once a job's model and protocol are chosen.
            outline = [one for one in settings if one.of_hydra or _chooses(one)]
            master = self._load([*self._quiet(outline), *_texts(outline)], RunMode.MULTIRUN)
            put_values(master, [one for one in settings if one.of_hydra])
            master.hydra.overrides.task = [literal(o.text) if o.direct else o.text for o in task]
            multirun = multirun or master.hydra.mode == RunMode.MULTIRUN
            lines = self._expand(master, task) if multirun else [_unswept(task)]
            if not multirun:
                self._protocols[_choosers(task)] = _protocol_of(master)
            protocols = [self._protocol(line) for line in lines]
            if len(set(protocols)) > 1:
                raise UsageError(
                    "These jobs default to different protocols, so the sweep would compare unlike "
                    "things. Add protocol=quick or protocol=paper."
                )
            if multirun:
                _ = master.hydra.sweep.dir  # Reading it now fixes ${now:} for every job.
            shared = [one for one in settings if one.of_hydra and one.direct]
            jobs = tuple(
                self._job(master, line, shared, protocols[0], n if multirun else None, keys)
                for n, line in enumerate(lines)
            )
        if len({job.folder for job in jobs}) < len(jobs):
            raise UsageError(
                "Some jobs would write to one folder. Put ${hydra.job.num} in hydra.sweep.subdir."
            )
        for name, value in jobs[0].config.spending:
            if any(getattr(job.config, name) != value for job in jobs):
                raise UsageError(f"{name} covers the whole sweep. Give it one value.")
        columns = zip(*(job.overrides for job in jobs), strict=True)
        swept = tuple(key_of(column[0]) for column in columns if len(set(column)) > 1)
        command = self.command(["--multirun"] * multirun + [one.text for one in settings])
        settings += () if multirun else jobs[0].defaults
        return Grid(jobs, master, multirun, swept, command, self, tuple(settings))

    def show(self, overrides: Sequence[str], flags: Sequence[str]) -> None:
        """Hydra's own `--cfg` and `--info`, under the protocol that a run would get."""
        settings = self._settings(overrides, {})
        with explained(lambda: self._keys(settings)):
            line = _with_protocol(_unswept(settings), self._protocol(settings))
            arguments = [*flags, f"--config-name={self.name}", *line]
            with suppress(UsageError):  # An unfinished config can be shown too.
                settings += self.single(overrides).defaults
            hydra_app.show(self.folders, arguments, values_tree(settings))

    def single(self, given: Given) -> Job:
        grid = self.grid(given)
        if len(grid.jobs) > 1:
            raise UsageError(
                f"These overrides make {len(grid.jobs)} jobs, and one is needed here. "
                f"Give one value for: {', '.join(grid.swept)}."
            )
        return grid.jobs[0]

    def command(self, words: Sequence[str]) -> str:
        """The command line that repeats a run, into a folder of its own."""
        kept = [word for word in words if key_of(word) not in ("hydra.run.dir", "hydra.sweep.dir")]
        line = shlex.join(["python", "-m", "fairicl", *self._flags, *kept])
        return line if self._frame is None else f"{line} data.path=FILE  # the DataFrame, saved"

    def _settings(self, given: Given, sweep: Mapping[str, Any]) -> list[Setting]:
        found: list[Setting] = []
        with explained(list):
            for one in given:
                if isinstance(one, Mapping):
                    found += from_values(one, self.loader)
                else:
                    found += [from_text(word, self.loader) for word in without_secrets([one])]
            found += [sweep_of(key, values, self.loader) for key, values in sweep.items()]
        return latest(found)

    def _protocol(self, line: Sequence[Setting]) -> str | None:
        """The default for this model on this data, or None where none is to be added."""
        if any(one.key == "protocol" for one in line):
            return None
        choosers = _choosers(line)
        if choosers not in self._protocols:
            self._protocols[choosers] = _protocol_of(self._load(choosers, RunMode.RUN))
        return self._protocols[choosers]

    def _quiet(self, line: Sequence[Setting]) -> list[str]:
        """A saved config leaves Hydra's logging on, which would log each request's address."""
        source = hydra_app.source_of(self.loader, self.name)
        if source is None or {"defaults", "hydra"} & set(source.load_config(self.name).config):
            return []
        keys = [one.key.replace(".", "/") for one in line]
        return [f"{group}=none" for group in _LOGGING if not any(k.startswith(group) for k in keys)]

    def _load(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self.loader.load_configuration(self.name, list(overrides), mode)

    def _expand(self, master: DictConfig, task: list[Setting]) -> list[list[Setting]]:
        if master.hydra.runtime.choices["hydra/sweeper"] not in _SWEEPERS:
            raise UsageError("A sweep is priced as one grid, which needs hydra/sweeper=one_plan.")
        params = master.hydra.sweeper.params or {}
        listed = [from_text(f"{key}={value}", self.loader) for key, value in params.items()]
        axes = {
            (one.text.partition("=")[0], one.live): (one,) if one.sweep is None else one.sweep
            for one in [*listed, *task]
        }
        if not all(axes.values()):
            raise UsageError("The sweep has no jobs: a list, glob() or range() in it is empty.")
        return [list(line) for line in itertools.product(*axes.values())]

    def _job(
        self,
        master: DictConfig,
        line: list[Setting],
        shared: list[Setting],
        protocol: str | None,
        number: int | None,
        known_keys: Callable[[], list[str]],
    ) -> Job:
        texts = _with_protocol(line, protocol)
        composed = self.loader.load_sweep_config(master, texts)
        put_values(composed, [*shared, *line])
        hydra = composed.hydra
        with open_dict(composed):
            hydra.mode = RunMode.RUN if number is None else RunMode.MULTIRUN
            if number is not None:
                hydra.job.id = hydra.job.num = number
        place = hydra.run.dir if number is None else f"{hydra.sweep.dir}/{hydra.sweep.subdir}"
        hydra.runtime.output_dir = literal(str(Path(place).absolute()))
        config, resolved = self._checked(composed, line, known_keys)
        defaults = []
        if config.prompt.reply_limit:
            given = given_keys(self.loader, self.name, texts, line)
            defaults = changed_defaults(config, resolved["model"], given)
            put_values(composed, defaults)
            config, resolved = self._checked(composed, line, known_keys)
        overrides = tuple(one.text for one in line)
        return Job(overrides, config, resolved, Path(place), composed, tuple(defaults))

    def _checked(
        self, composed: DictConfig, line: list[Setting], known_keys: Callable[[], list[str]]
    ) -> tuple[Config, dict[str, Any]]:
        with hydra_app.as_current_job(composed):
            resolved = _resolved(composed)
        notes = notes_of(resolved, known_keys)
        values = {k: v for k, v in with_objects(resolved, line).items() if k in Config.model_fields}
        if self._frame is not None:
            values["frame"] = self._frame
        config = validate(Config, values)
        asks_for_strict = config.gate.strict and any(one.key == "gate.strict" for one in line)
        if asks_for_strict and not config.gate.active:
            raise UsageError("gate.strict=true gates nothing by itself. Add 'gate.metrics=[di]'.")
        if config.mitigation.name in ("auto", "search"):
            candidates = self._candidates(config, composed.hydra.runtime.choices)
            config = validate(Config, values | {"candidates": candidates})
        if notes:
            resolved["notes"] = notes
        return follow_model_address(config, values), resolved

    def _candidates(self, config: Config, groups: Container[str]) -> list[tuple[Any, Any]]:
        """The run's own rule and demonstrations first, then those that the mitigation lists."""

        def option(group: str, name: str) -> Any:
            if group in groups:
                composed = self._load([f"{group}={name}"], RunMode.RUN)
            else:  # In a config that an earlier run saved.
                composed = self.loader.load_configuration(f"{group}/{name}", [], RunMode.RUN)
            return OmegaConf.to_container(composed[group], resolve=True)

        def choices(group: str, own: Any, names: Sequence[str]) -> list[Any]:
            return [own, *(option(group, n) for n in dict.fromkeys(names) if n != own.name)]

        names = config.mitigation.fairness
        if config.mitigation.name == "search":
            names = (names or (config.criterion, "none")) if config.takes_rule else ()
        rules = choices("fairness", config.fairness, names)
        demos = choices("demos", config.demos, config.mitigation.demos if config.shots else ())
        return [(rule, demo) for demo, rule in itertools.product(demos, rules)]

    def _keys(self, settings: Sequence[Setting]) -> list[str]:
        """The keys that a mistyped one may have meant."""
        groups = [
            one for one in settings if one.key in (*_CHOOSERS, "retriever", "mitigation", "swap")
        ]
        try:
            tree = OmegaConf.to_container(self._load(_texts(groups), RunMode.MULTIRUN))
        except Exception:
            tree = OmegaConf.to_container(self._load([], RunMode.RUN))
        keys = list(flatten(cast(dict[str, Any], tree)))
        keys = [key for key in keys if key.partition(".")[0] in Config.model_fields]
        return list(dict.fromkeys([*(key.partition(".")[0] for key in keys), *_CHOOSERS, *keys]))


def _protocol_of(composed: DictConfig) -> str | None:
    choices = composed.hydra.runtime.choices
    if "protocol" not in choices:  # A config that an earlier run saved has no groups.
        return None
    if not choices.protocol and OmegaConf.select(composed, "prompt.layout") == "own":
        return "own"
    public = choices.get("data") in composed.default_protocol_data
    return str(choices.protocol or (composed.default_protocol if public else "quick"))


def _texts(settings: Sequence[Setting]) -> list[str]:
    return [one.text for one in settings if not one.direct]


def _with_protocol(line: Sequence[Setting], protocol: str | None) -> list[str]:
    return _texts(line) + ([f"protocol={protocol}"] if protocol else [])


def _chooses(setting: Setting) -> bool:
    return setting.key in _CHOOSERS


def _choosers(line: Sequence[Setting]) -> tuple[str, ...]:
    return tuple(_texts([one for one in line if _chooses(one)]))


def _unswept(line: list[Setting]) -> list[Setting]:
    for one in line:
        if one.sweep is not None:
            values = one.text.partition("=")[2]
            as_list = shlex.quote(f"{one.key}=[{values}]")
            listed = "" if "(" in values else f", or write {as_list} for a list"
            raise UsageError(
                f"{one.text} gives several values. Add --multirun to sweep over them{listed}."
            )
    return line


def _resolved(composed: DictConfig) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if not OmegaConf.is_config(value):
            return value
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)

    hidden = ("hydra", "default_protocol", "default_protocol_data")
    resolved = {str(key): plain(composed[key]) for key in composed if key not in hidden}
    if not resolved.get("criterion") and isinstance(rule := resolved.get("fairness"), dict):
        resolved["criterion"] = rule.get("judged_by", "generic")
    if has_secret(str(resolved.get("store"))):
        if not OmegaConf.is_interpolation(composed, "store"):
            raise UsageError(
                "`store` holds a password, and config files are copied to each run's folder. "
                "Put the URL in FAIRICL_STORE, or the password in FAIRICL_STORE_PASSWORD."
            )
        without_secrets([f"store={resolved.pop('store')}"])
    return resolved
