"""Runs a grid under Hydra's entry point, which makes a run's folder and calls the callbacks."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from hydra.types import HydraContext
from omegaconf import OmegaConf

from fairicl.config import hydra_app
from fairicl.config.compose import Grid
from fairicl.config.faults import explained
from fairicl.config.overrides import Setting
from fairicl.config.values import values_tree
from fairicl.errors import FairiclError
from fairicl.progress import SILENT, Progress
from fairicl.reporting import RunRecord
from fairicl.sweep.folders import (
    HydraFiles,
    check_outputs,
    check_writable,
    folder_override,
    holding_back_hydra_files,
    undone_on_failure,
)
from fairicl.sweep.run import Finished, run_grid


def run_app(grid: Grid, progress: Progress = SILENT) -> Finished:
    """Hydra saves the overrides before a job starts, so the grid was checked first."""
    if grid.jobs[0].config.dry_run:
        return run_grid(grid, progress)  # No job starts, and nothing is written.
    here = Path.cwd()
    finished: list[Finished] = []
    hydra_files: HydraFiles = {}

    def work(context: HydraContext | None) -> RunRecord | None:
        starting.close()
        # Under hydra.job.chdir too, the user's paths and MLflow's start from where they stand.
        with contextlib.nullcontext() if Path.cwd() == here else contextlib.chdir(here):
            finished.append(run_grid(replace(grid, context=context), progress, hydra_files))
        if grid.sweep:
            return None
        finished[0].check()  # So that callbacks see a failed job.
        return finished[0].records[0]

    with undone_on_failure(grid):
        check_writable(grid)
        check_outputs(grid)
        try:
            # Until the work begins, a fault is Hydra's: a callback that cannot be built, say.
            with contextlib.ExitStack() as starting:
                starting.enter_context(explained(list))
                if not grid.sweep:
                    hydra_files = starting.enter_context(holding_back_hydra_files(grid.jobs[0]))
                values = values_tree(grid.settings)
                hydra_app.start(grid.composer.folders, list(_arguments(grid)), work, values)
        except FairiclError:
            if not finished:
                raise
    return finished[0]


def _arguments(grid: Grid) -> Iterator[str]:
    yield f"--config-name={grid.composer.name}"
    if grid.sweep:
        yield "--multirun"
    # Unresolved: `${oc.env:NAME}` may stand for a secret, and Hydra saves what it is given.
    source = grid.jobs[0].composed.hydra.overrides
    typed = cast(dict[str, list[str]], OmegaConf.to_container(source, resolve=False))
    yield from typed["hydra"]
    yield folder_override(grid)
    if not grid.sweep:
        yield from typed["task"]
        return
    yield "hydra/sweeper=one_plan"
    yield from filter(None, map(_for_any_option, grid.settings))


def _for_any_option(setting: Setting) -> str | None:
    """Hydra composes a sweep with each swept group at its default, which may lack a job's key."""
    if setting.direct or setting.of_hydra:
        return None
    if "." not in setting.key or "@" in setting.key or setting.sweep:
        return setting.text
    return None if setting.text.startswith("~") else f"++{setting.text.lstrip('+')}"
