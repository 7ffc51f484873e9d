"""Runs a composed grid as a Hydra app: with Hydra's logging, callbacks and `.hydra/` files."""

import contextlib
from pathlib import Path

from hydra.core.utils import configure_log

from fairicl.config.callbacks import Callbacks
from fairicl.config.compose import Grid
from fairicl.config.faults import explained
from fairicl.progress import SILENT, Progress
from fairicl.results.record import RunRecord
from fairicl.sweep.folders import check_outputs, check_writable, undone_on_failure
from fairicl.sweep.hydra_jobs import HydraFiles, run_as_hydra_job
from fairicl.sweep.run import Finished, ShowResults, run_grid


def run_app(
    grid: Grid, progress: Progress = SILENT, show_results: ShowResults | None = None
) -> Finished:
    """Run every job of a grid, once its folders are known to be safe to write to.

    `show_results` is called with the records as soon as they are written, before they are logged.
    """
    if grid.jobs[0].config.dry_run:
        return run_grid(grid, progress)  # No job starts, and nothing is written.
    with undone_on_failure(grid):
        check_writable(grid)
        check_outputs(grid)
        with explained():
            configure_log(grid.master.hydra.hydra_logging, grid.master.hydra.verbose)
        if grid.sweep:
            return _run_sweep(grid, progress, show_results)
        return _run_single(grid, progress, show_results)


def _run_sweep(grid: Grid, progress: Progress, show_results: ShowResults | None) -> Finished:
    """Run a sweep between its callbacks. Each job becomes a Hydra job when it is written."""
    with explained():
        # Only a callback would read the sweep's whole config, which takes time to compose.
        config = grid.composer.sweep_config(grid) if grid.master.hydra.callbacks else None
        callbacks = Callbacks(config)
    name = grid.composer.files.name
    callbacks.notify("on_multirun_start", config=config, config_name=name)
    finished = run_grid(grid, progress, callbacks=callbacks, show_results=show_results)
    callbacks.notify("on_multirun_end", config=config, config_name=name)
    return finished


def _run_single(grid: Grid, progress: Progress, show_results: ShowResults | None) -> Finished:
    """Do all the work of a single run inside its Hydra job, between its callbacks."""
    [job], working_folder = grid.jobs, Path.cwd()
    finished: Finished | None = None

    def task(hydra_files: HydraFiles) -> RunRecord:
        nonlocal finished
        # Even under hydra.job.chdir, relative paths start from the folder that the user is in.
        moved = Path.cwd() != working_folder
        with contextlib.chdir(working_folder) if moved else contextlib.nullcontext():
            finished = run_grid(grid, progress, hydra_files=hydra_files, show_results=show_results)
        finished.check()  # This raises for a failed run, so that callbacks see a failed job.
        return finished.records[0]

    with explained():
        callbacks = Callbacks(job.composed)
    name = grid.composer.files.name
    callbacks.notify("on_run_start", config=job.composed, config_name=name)
    job_return, error = run_as_hydra_job(grid, job, callbacks, task)
    callbacks.notify("on_run_end", config=job.composed, config_name=name, job_return=job_return)
    if finished is None:
        assert error is not None
        raise error
    return finished
