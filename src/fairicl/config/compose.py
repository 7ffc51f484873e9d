"""Composes each job of a command with Hydra, and checks it by the schema, before anything runs."""

import itertools
import shlex
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import pandas as pd
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from fairicl.components import set_config_folders, validate
from fairicl.config import hydra_app
from fairicl.config.embedder_address import follow_model_address
from fairicl.config.environment import has_secret, load_keys, without_secrets
from fairicl.config.faults import explained, flatten
from fairicl.config.files import ConfigFiles
from fairicl.config.folders import config_folders
from fairicl.config.keys import key_of
from fairicl.config.notes import notes_of
from fairicl.config.outline import OUTLINE_GROUPS, Outline, outline_of, sweep_protocols
from fairicl.config.overrides import (
    Setting,
    from_text,
    from_values,
    sweep_of,
    texts_of,
    without_superseded,
)
from fairicl.config.preset_defaults import changed_defaults, given_keys
from fairicl.config.schema import Config
from fairicl.config.values import put_values, values_tree, with_objects
from fairicl.data.settings import literal
from fairicl.errors import UsageError

Given = Sequence[str | Mapping[str, Any]]
"""Overrides, and dicts of Python values, which may be objects. A later setting of a key wins."""
KnownKeys = Callable[[], list[str]]
"""Returns the keys to suggest for a mistyped key."""

_GRID_SWEEPERS = ("one_plan", "basic")
_LOGGING_GROUPS = ("hydra/job_logging", "hydra/hydra_logging")
_NOT_RECORDED = ("hydra", "default_protocol", "default_protocol_data")


@dataclass(frozen=True)
class Job:
    """Holds the settings of one run, in each form that is needed.

    Attributes:
        overrides: The run's settings as they are written on the command line.
        config: The checked settings.
        resolved: The config as plain values with references filled in, for the run's files.
        folder: The run's output folder, as the user or the config named it.
        composed: Hydra's config, which is only ever handed back to Hydra.
        defaults: The changes that the job's prompt made to its model's preset.
        from_sweep: The overrides that the job needs, beside its own, to run alone as it did in
            its sweep. A baseline takes the protocol of the sweep's other models.
    """

    overrides: tuple[str, ...]
    config: Config
    resolved: dict[str, Any]
    folder: Path
    composed: DictConfig
    defaults: tuple[Setting, ...] = ()
    from_sweep: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grid:
    """Holds the jobs of one command. A single run is a grid of one job.

    Attributes:
        jobs: The jobs, in the order of their numbers.
        master: Hydra's config for the whole command, which names its launcher and callbacks.
        sweep: Whether the command is a sweep, even of one job.
        swept: The keys whose values differ between the jobs.
        command: The command line that repeats the command.
        composer: The composer that made the grid.
        settings: The settings that the user gave.
    """

    jobs: tuple[Job, ...]
    master: DictConfig
    sweep: bool
    swept: tuple[str, ...]
    command: str
    composer: "Composer"
    settings: tuple[Setting, ...]

    @property
    def folder(self) -> Path:
        """Return the command's output folder: the sweep's, or the single run's."""
        first = self.jobs[0]
        return Path(first.composed.hydra.sweep.dir) if self.sweep else first.folder


class Composer:
    """Turns a command's settings into its checked jobs.

    Args:
        config_dir: A folder of the user's own config files, as for `--config-dir`.
        config_path: The folder that holds the primary config, as for `--config-path`.
        config_name: The primary config's name, as for `--config-name`. It is "config" by default.
        frame: A table in memory, which every job uses in place of `data.path`.
    """

    def __init__(
        self,
        config_dir: str | Path | None = None,
        *,
        config_path: str | None = None,
        config_name: str | None = None,
        frame: pd.DataFrame | None = None,
    ) -> None:
        load_keys()
        self.files = ConfigFiles(config_folders(config_dir, config_path), config_name or "config")
        set_config_folders(self.files.folders[1:])
        self._frame = frame
        self._flags: list[str] = []
        flags = {"dir": config_dir, "path": config_path, "name": config_name}
        for flag, value in flags.items():
            if value:
                self._flags += [f"--config-{flag}", str(value)]

    def grid(
        self, given: Given, *, multirun: bool = False, sweep: Mapping[str, Any] | None = None
    ) -> Grid:
        """Compose and check every job of a command.

        Args:
            given: The command's settings.
            multirun: Whether to sweep. A config file may also ask for that, by `hydra.mode`.
            sweep: Python values to sweep over, as a list for each key.

        Raises:
            UsageError: If any job's settings are wrong, or if the jobs cannot share a command.
        """
        settings = self._read_settings(given, sweep or {})
        known_keys = cache(lambda: self._known_keys(settings))
        task = [setting for setting in settings if not setting.is_for_hydra]
        with explained(known_keys):
            for_hydra = self._with_logging_off([s for s in settings if s.is_for_hydra])
            multirun = multirun or self._is_set_to_sweep(for_hydra, task)
            if multirun:
                master = self._compose_master(for_hydra, task)
                jobs = self._sweep_jobs(master, for_hydra, task, known_keys)
            else:
                _refuse_sweeps(task)
                protocol = self._outline(for_hydra, task).protocol
                composed = self._compose_job(for_hydra, task, protocol)
                jobs = [self._checked_job(composed, task, None, known_keys)]
                master = composed
        _check_jobs_fit_together(jobs)
        values_by_key = zip(*(job.overrides for job in jobs), strict=True)
        swept = tuple(key_of(values[0]) for values in values_by_key if len(set(values)) > 1)
        words = [setting.text for setting in settings]
        command = self.command(["--multirun", *words] if multirun else words)
        return Grid(tuple(jobs), master, multirun, swept, command, self, tuple(settings))

    def single(self, given: Given) -> Job:
        """Compose and check a command that must have exactly one job, and return that job."""
        grid = self.grid(given)
        if len(grid.jobs) > 1:
            raise UsageError(
                f"These overrides make {len(grid.jobs)} jobs, and one is needed here. "
                f"Give one value for: {', '.join(grid.swept)}."
            )
        return grid.jobs[0]

    def show(self, overrides: Sequence[str], flags: Sequence[str]) -> None:
        """Print Hydra's `--cfg` or `--info`, with the protocol and defaults that a run gets."""
        settings = self._read_settings(overrides, {})
        with explained(lambda: self._known_keys(settings)):
            _refuse_sweeps(settings)
            for_hydra = [setting for setting in settings if setting.is_for_hydra]
            texts = _with_protocol(settings, self._outline(for_hydra, settings).protocol)
            with suppress(UsageError):  # An unfinished config can be shown too.
                settings += self.single(overrides).defaults
            arguments = [*flags, f"--config-name={self.files.name}", *texts]
            hydra_app.show(self.files.folders, arguments, values_tree(settings))

    def command(self, words: Sequence[str]) -> str:
        """Return the command line that repeats a run with these words, into a new folder."""
        folder_keys = ("hydra.run.dir", "hydra.sweep.dir")
        repeated = [word for word in words if key_of(word) not in folder_keys]
        line = shlex.join(["python", "-m", "fairicl", *self._flags, *repeated])
        return line if self._frame is None else f"{line} data.path=FILE  # the DataFrame, saved"

    def sweep_config(self, grid: Grid) -> DictConfig:
        """Return the config that Hydra gives a sweep's callbacks.

        It has every setting that the jobs share, and each swept key at its default.
        """
        overrides = [*cast(list[str], OmegaConf.to_container(grid.master.hydra.overrides.hydra))]
        for setting in grid.settings:
            if setting.direct or setting.is_for_hydra:
                continue
            if "." not in setting.key or "@" in setting.key or setting.sweep:
                overrides.append(setting.text)
            elif not setting.text.startswith("~"):
                # A swept group is at its default option here, which may lack a job's key.
                overrides.append(f"++{setting.text.lstrip('+')}")
        composed = self.files.compose(overrides, RunMode.MULTIRUN)
        with open_dict(composed):
            composed.merge_with(values_tree(grid.settings))
        composed.hydra.mode = RunMode.MULTIRUN
        composed.hydra.sweep.dir = literal(str(grid.folder))
        return composed

    def _read_settings(self, given: Given, sweep: Mapping[str, Any]) -> list[Setting]:
        loader = self.files.loader
        settings: list[Setting] = []
        with explained():
            for item in given:
                if isinstance(item, Mapping):
                    settings += from_values(item, loader)
                else:
                    settings += [from_text(text, loader) for text in without_secrets([item])]
            settings += [sweep_of(key, values, loader) for key, values in sweep.items()]
        return without_superseded(settings)

    def _with_logging_off(self, for_hydra: list[Setting]) -> list[Setting]:
        """Add overrides that turn Hydra's logging off, if the primary config is a saved one.

        A saved config does not configure Hydra, whose default would log each request's address.
        """
        name = self.files.name
        source = self.files.source_of(name)
        if source is None:
            return for_hydra
        primary = self.files.read_builtin(name) or source.load_config(name).config
        if {"defaults", "hydra"} & set(primary):
            return for_hydra
        given = [setting.key.replace(".", "/") for setting in for_hydra]
        unset = [g for g in _LOGGING_GROUPS if not any(key.startswith(g) for key in given)]
        return [*(Setting(f"{group}=none") for group in unset), *for_hydra]

    def _is_set_to_sweep(self, for_hydra: list[Setting], task: list[Setting]) -> bool:
        """Return whether a config file or a setting makes `hydra.mode` MULTIRUN."""
        for setting in for_hydra:
            if setting.direct and setting.key == "hydra.mode":
                return bool(setting.value == "MULTIRUN")
        return outline_of(self.files, _outline_overrides(for_hydra, task)).sweeps

    def _outline(self, for_hydra: list[Setting], task: list[Setting]) -> Outline:
        """Return a job's outline, which has no protocol if the job's overrides name one."""
        if any(setting.key == "protocol" for setting in task):
            return Outline(protocol=None, sweeps=False)
        return outline_of(self.files, _outline_overrides(for_hydra, task))

    def _compose_master(self, for_hydra: list[Setting], task: list[Setting]) -> DictConfig:
        """Compose a sweep's own config, which has Hydra's settings and lists the overrides."""
        master = self.files.compose(_outline_overrides(for_hydra, task), RunMode.MULTIRUN)
        put_values(master, for_hydra)
        master.hydra.overrides.task = [literal(s.text) if s.direct else s.text for s in task]
        return master

    def _compose_job(
        self, for_hydra: list[Setting], task: list[Setting], protocol: str | None
    ) -> DictConfig:
        composed = self.files.compose(_with_protocol([*for_hydra, *task], protocol))
        put_values(composed, [*for_hydra, *task])
        return composed

    def _sweep_jobs(
        self,
        master: DictConfig,
        for_hydra: list[Setting],
        task: list[Setting],
        known_keys: KnownKeys,
    ) -> list[Job]:
        """Compose and check a job for every combination of the swept values."""
        combinations = self._combinations(master, task)
        outlines = [self._outline(for_hydra, combination) for combination in combinations]
        protocols = sweep_protocols(outlines)
        _ = master.hydra.sweep.dir  # Reading it caches ${now:}, so every job gets the same time.
        jobs = []
        for number, (combination, protocol) in enumerate(zip(combinations, protocols, strict=True)):
            composed = self._compose_job(for_hydra, combination, protocol)
            OmegaConf.copy_cache(from_config=master, to_config=composed)
            job = self._checked_job(composed, combination, number, known_keys)
            if protocol != outlines[number].protocol:
                job = replace(job, from_sweep=(f"protocol={protocol}",))
            jobs.append(job)
        return jobs

    def _combinations(self, master: DictConfig, task: list[Setting]) -> list[list[Setting]]:
        """Return each job's settings. The user's own replace those of `hydra.sweeper.params`."""
        if master.hydra.runtime.choices["hydra/sweeper"] not in _GRID_SWEEPERS:
            raise UsageError("A sweep is priced as one grid, which needs hydra/sweeper=one_plan.")
        params = master.hydra.sweeper.params or {}
        in_files = [from_text(f"{key}={value}", self.files.loader) for key, value in params.items()]
        axes: dict[tuple[str, bool], tuple[Setting, ...]] = {}
        for setting in [*in_files, *task]:
            # An object does not replace the text that chose its group's option.
            axis = (setting.text.partition("=")[0], setting.holds_object)
            axes[axis] = (setting,) if setting.sweep is None else setting.sweep
        if not all(axes.values()):
            raise UsageError("The sweep has no jobs: a list, glob() or range() in it is empty.")
        return [list(combination) for combination in itertools.product(*axes.values())]

    def _checked_job(
        self, composed: DictConfig, task: list[Setting], number: int | None, known_keys: KnownKeys
    ) -> Job:
        """Give a composed job its folder, and check it. A single run's `number` is None."""
        hydra = composed.hydra
        if number is None:
            hydra.mode = RunMode.RUN
            folder = Path(hydra.run.dir)
        else:
            hydra.mode = RunMode.MULTIRUN
            hydra.job.id = hydra.job.num = number
            folder = Path(f"{hydra.sweep.dir}/{hydra.sweep.subdir}")
        hydra.runtime.output_dir = literal(str(folder.absolute()))
        config, resolved = self._check(composed, task, known_keys)
        defaults = []
        if config.prompt.reply_limit:
            overrides = cast(list[str], OmegaConf.to_container(hydra.overrides.task))
            given = given_keys(self.files, overrides, task)
            defaults = changed_defaults(config, resolved["model"], given)
        if defaults:
            put_values(composed, defaults)
            config, resolved = self._check(composed, task, known_keys)
        texts = tuple(setting.text for setting in task)
        return Job(texts, config, resolved, folder, composed, tuple(defaults))

    def _check(
        self, composed: DictConfig, task: list[Setting], known_keys: KnownKeys
    ) -> tuple[Config, dict[str, Any]]:
        """Check a composed job by the schema. Return its typed config and its plain values."""
        # Only a reference can need the current job, and setting that copies Hydra's config.
        with hydra_app.as_current_job(composed if _has_references(composed) else None):
            resolved = _resolve(composed)
        notes = notes_of(resolved, known_keys)
        values = {k: v for k, v in with_objects(resolved, task).items() if k in Config.model_fields}
        if self._frame is not None:
            values["frame"] = self._frame
        config = validate(Config, values)
        sets_strict = any(setting.key == "gate.strict" for setting in task)
        if sets_strict and config.gate.strict and not config.gate.active:
            raise UsageError("gate.strict=true gates nothing by itself. Add 'gate.metrics=[di]'.")
        if candidates := self._candidates(config, composed.hydra.runtime.choices):
            config = validate(Config, values | {"candidates": candidates})
        if notes:
            resolved["notes"] = notes
        return follow_model_address(config, values), resolved

    def _candidates(self, config: Config, groups: Container[str]) -> list[tuple[Any, Any]]:
        """Return each pair of a rule and a choice of demonstrations that the mitigation tries.

        The run's own pair comes first. `groups` holds the config groups that the job has.
        """

        def choices(group: str, current: Any, names: Sequence[str]) -> list[Any]:
            others = [name for name in dict.fromkeys(names) if name != current.name]
            return [current, *(self._option(group, name, group in groups) for name in others)]

        if config.races:
            names = config.mitigation.rules_to_race if config.sends_prompts else ()
            return [(rule, config.demos) for rule in choices("fairness", config.fairness, names)]
        to_try = config.mitigation.prompts_to_try(config.criterion, takes_rule=config.takes_rule)
        if to_try is None:
            return []
        rules = choices("fairness", config.fairness, to_try.fairness)
        demos = choices("demos", config.demos, to_try.demos if config.shots else ())
        return [(rule, demo) for demo, rule in itertools.product(demos, rules)]

    def _option(self, group: str, name: str, job_has_group: bool) -> Any:
        """Return the values of one option of the group `fairness` or `demos`."""
        files = self.files
        builtin = files.read_builtin(f"{group}/{name}")
        if builtin and "defaults" not in builtin and files.read_builtin(files.name):
            return builtin
        if job_has_group:
            composed = files.compose([f"{group}={name}"])
        else:  # A config that an earlier run saved has no groups.
            composed = files.loader.load_configuration(f"{group}/{name}", [], RunMode.RUN)
        return OmegaConf.to_container(composed[group], resolve=True)

    def _known_keys(self, settings: Sequence[Setting]) -> list[str]:
        """Return the keys that a mistyped key may have meant, under the options that are chosen."""
        groups = (*OUTLINE_GROUPS, "retriever", "mitigation", "swap", "rank")
        choices = texts_of([setting for setting in settings if setting.key in groups])
        try:
            composed = self.files.compose(choices, RunMode.MULTIRUN)
        except Exception:
            composed = self.files.compose([])
        keys = flatten(cast(dict[str, Any], OmegaConf.to_container(composed)))
        dotted = [key for key in keys if key.partition(".")[0] in Config.model_fields]
        top_level = [key.partition(".")[0] for key in dotted]
        return list(dict.fromkeys([*top_level, *OUTLINE_GROUPS, *dotted]))


def _outline_overrides(for_hydra: list[Setting], task: list[Setting]) -> list[str]:
    """Return the overrides that configure Hydra, or that choose one of `OUTLINE_GROUPS`."""
    return texts_of([*for_hydra, *(setting for setting in task if setting.key in OUTLINE_GROUPS)])


def _with_protocol(settings: Sequence[Setting], protocol: str | None) -> list[str]:
    """Return the settings' overrides, followed by one for the protocol if there is a protocol."""
    overrides = texts_of(settings)
    return [*overrides, f"protocol={protocol}"] if protocol else overrides


def _refuse_sweeps(settings: Sequence[Setting]) -> None:
    """Raise a `UsageError` if a setting of a single run has several values."""
    for setting in settings:
        if setting.sweep is None:
            continue
        fix = "Add --multirun to sweep over them"
        values = setting.text.partition("=")[2]
        if "(" not in values and "." in setting.key:  # Only keys with a dot take lists.
            fix += f", or write {shlex.quote(f'{setting.key}=[{values}]')} for a list"
            if " " in values and not set(values) & set("'\"$`\\!"):
                fix += f""", or "{setting.key}='{values}'" for one text"""
        raise UsageError(f"{setting.text} gives several values. {fix}.")


def _check_jobs_fit_together(jobs: Sequence[Job]) -> None:
    """Refuse jobs that share a folder, or that differ in a setting of the whole command."""
    if len({job.folder for job in jobs}) < len(jobs):
        raise UsageError(
            "Some jobs would write to one folder. Put ${hydra.job.num} in hydra.sweep.subdir."
        )
    first = jobs[0].config
    for name, value in [*first.spending, ("mlflow", first.mlflow)]:
        if any(getattr(job.config, name) != value for job in jobs):
            raise UsageError(f"{name} covers the whole sweep. Give it one value.")


def _has_references(composed: DictConfig) -> bool:
    """Return whether a `${...}` occurs anywhere but in Hydra's own settings."""
    values = cast(dict[str, Any], OmegaConf.to_container(composed))
    return any("${" in str(value) for key, value in values.items() if key != "hydra")


def _resolve(composed: DictConfig) -> dict[str, Any]:
    """Return a job's config as plain values, with its references and its criterion filled in.

    A `store` that refers to a URL with a password is left out, and moved to FAIRICL_STORE.
    """
    resolved: dict[str, Any] = {}
    for key in composed:
        if key in _NOT_RECORDED:
            continue
        value = composed[key]
        if OmegaConf.is_config(value):
            value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        resolved[str(key)] = value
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
