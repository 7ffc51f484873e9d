"""Runs a piece of work as a Hydra job, without letting Hydra replace an earlier run's files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from hydra.core.utils import JobReturn, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig

from fairicl.config.callbacks import Callbacks
from fairicl.config.compose import Grid, Job
from fairicl.config.faults import explained
from fairicl.data.files import hidden_sibling

HydraFiles = dict[Path, bytes]
"""The config files that Hydra saved as a job started, held until the job has its results."""
_HYDRA_FILE_NAMES = ("config.yaml", "hydra.yaml", "overrides.yaml")


def run_as_hydra_job(
    grid: Grid, job: Job, callbacks: Callbacks, task: Callable[[HydraFiles], object]
) -> tuple[JobReturn, Exception | None]:
    """Have Hydra make a job's folder, set up its logging, and call `task` between its callbacks.

    `task` is given the job's `.hydra/` files, and must write them along with its results.

    Returns:
        Hydra's account of the job, and the exception that `task` raised, if any. Reading a failed
        job's exception from Hydra's account would print a line to stderr.
    """
    error: Exception | None = None

    def start(_: DictConfig) -> object:
        nonlocal error
        try:
            starting.close()
            return task(hydra_files)
        except Exception as raised:
            error = raised
            raise

    with ExitStack() as starting:
        # Until the task begins, a fault is in Hydra's settings: a bad logging config, say.
        starting.enter_context(explained())
        hydra_files = starting.enter_context(_holding_back_hydra_files(job))
        job_return = run_job(
            task_function=start,
            config=job.composed,
            job_dir_key="hydra.runtime.output_dir",
            job_subdir_key=None,
            hydra_context=hydra_context(grid, callbacks),
        )
    return job_return, error


def hydra_context(grid: Grid, callbacks: Callbacks) -> HydraContext:
    """Return the loader and the callbacks, in the form that Hydra's jobs and launchers take."""
    return HydraContext(grid.composer.files.loader, cast(Any, callbacks))


def absolute_folder(job: Job) -> Path:
    """Return a job's output folder as an absolute path, which holds under `hydra.job.chdir`."""
    return Path(job.composed.hydra.runtime.output_dir)


def hydra_files_in(job: Job, folder: Path) -> list[Path]:
    """Return the paths of the config files that Hydra saves for a job in `folder`."""
    subfolder = job.composed.hydra.output_subdir
    if subfolder is None:
        return []
    return [folder / str(subfolder) / name for name in _HYDRA_FILE_NAMES]


@contextmanager
def _holding_back_hydra_files(job: Job) -> Iterator[HydraFiles]:
    """Let Hydra start a job without replacing an earlier run's config.

    Hydra saves a job's config before the job runs, over whatever is there. So the earlier files
    are moved aside for this block. When it ends they are back, and the dict holds the new ones.
    """
    files = hydra_files_in(job, absolute_folder(job))
    new_files: HydraFiles = {}
    with ExitStack() as restoring:
        if files and not files[0].parent.exists():
            restoring.callback(_remove_if_empty, files[0].parent)
        for file in filter(Path.exists, files):
            moved_aside = file.rename(hidden_sibling(file))
            restoring.callback(moved_aside.replace, file)
        try:
            yield new_files
        finally:
            for file in filter(Path.exists, files):
                new_files[file] = file.read_bytes()
                file.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
