"""Each job's output folder, made by Hydra and filled by us."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import yaml
from hydra.core.utils import run_job
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Grid, Job
from fairicl.config.faults import flatten
from fairicl.data.outputs import DraftPath, Outputs, hidden_sibling
from fairicl.data.settings import literal, written
from fairicl.errors import RunError, UsageError
from fairicl.experiment.run import Evaluation
from fairicl.experiment.saved import FOLDER, SavedClassifier, classifier_files
from fairicl.messages import transcript
from fairicl.mitigation.folded import FoldedClassifier
from fairicl.reporting import RunRecord
from fairicl.reporting.record import draft_run, draft_sweep, run_files, sweep_files
from fairicl.store.export import check_export

HydraFiles = dict[Path, bytes]
"""The config files that Hydra saved as a job started, held until the job has its results."""
_INPUT_KEYS = ("data.path", "data.test_path", "prompt.file", "swap.names", "store", "export")


def hydra_context(grid: Grid) -> HydraContext:
    """Hydra gives only a sweep a context. A single run's workers get one with no callbacks."""
    return grid.context or HydraContext(grid.composer.loader, cast(Any, Callback()))


def folder_override(grid: Grid) -> str:
    """Names the grid's folder to Hydra, which would otherwise read the clock again."""
    return f"{_folder_key(grid)}={written(literal(str(grid.folder)))}"


def _folder_key(grid: Grid) -> str:
    return "hydra.sweep.dir" if grid.sweep else "hydra.run.dir"


@contextmanager
def undone_on_failure(grid: Grid) -> Iterator[None]:
    """A command that wrote no results leaves no empty folder."""
    is_new = not grid.folder.exists()
    try:
        yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                grid.folder.rmdir()
        raise


@contextmanager
def holding_back_hydra_files(job: Job) -> Iterator[HydraFiles]:
    """Let Hydra start a job without replacing an earlier run's config.

    Hydra saves a job's config before the job runs, over whatever is there. So the earlier files
    are moved aside for this block. When it ends they are back, and the dict holds the new ones.
    """
    files = _hydra_files(job, _absolute_folder(job))
    new: HydraFiles = {}
    with ExitStack() as restoring:
        if files and not files[0].parent.exists():
            restoring.callback(_remove_if_empty, files[0].parent)
        for file in filter(Path.exists, files):
            restoring.callback(file.rename(hidden_sibling(file)).replace, file)
        try:
            yield new
        finally:
            for file in filter(Path.exists, files):
                new[file] = file.read_bytes()
                file.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _absolute_folder(job: Job) -> Path:
    return Path(job.composed.hydra.runtime.output_dir)


def _hydra_files(job: Job, folder: Path) -> list[Path]:
    subdir = job.composed.hydra.output_subdir
    names = ("config.yaml", "hydra.yaml", "overrides.yaml")
    return [] if subdir is None else [folder / str(subdir) / name for name in names]


def _job_files(job: Job, folder: Path) -> list[Path]:
    own = [folder / "config.yaml", folder / "prompt.txt", *classifier_files(folder / FOLDER)]
    return [*run_files(folder), *own, *_hydra_files(job, folder)]


def _sweep_files(grid: Grid) -> list[Path]:
    return [*sweep_files(grid.folder), grid.folder / "multirun.yaml"] if grid.sweep else []


def _elsewhere(grid: Grid) -> str:
    return f"set {_folder_key(grid)} to another folder"


def check_outputs(grid: Grid) -> None:
    """Refuse, before Hydra writes anything, if a result could land on a file that must be kept."""
    files = [file for job in grid.jobs for file in _job_files(job, job.folder)]
    Outputs([*files, *_sweep_files(grid)], _elsewhere(grid), _inputs(grid)).check()


def _inputs(grid: Grid) -> set[Path]:
    """Return the files that the settings name, and the config file that they start from."""
    primary = f"{grid.composer.name.removesuffix('.yaml')}.yaml"
    files = {folder / primary for folder in grid.composer.folders if (folder / primary).is_file()}
    for job in grid.jobs:
        settings = flatten(job.resolved)
        files |= {Path(value) for key in _INPUT_KEYS if isinstance(value := settings.get(key), str)}
    return files


@contextmanager
def _replacing(grid: Grid, files: list[Path]) -> Iterator[DraftPath]:
    """By now answers may have been paid for, so a refusal is no longer a case of bad input."""
    try:
        with Outputs(files, _elsewhere(grid)).replacing() as draft:
            yield draft
    except UsageError as error:
        raise RunError(f"{error} Then run the command again: the answers are stored.") from None


def check_writable(grid: Grid) -> None:
    _check_writable(grid.folder, _folder_key(grid))


def check_destinations(grid: Grid, context: RunContext) -> None:
    """Found out now, and not after hours of calls."""
    if export := context.spending.export:
        check_export(context.store, export)
        _check_writable(export.parent, "export")
    ours = {job.folder for job in grid.jobs}
    earlier = [run for run in grid.folder.glob("*/run.json") if run.parent not in ours]
    if grid.sweep and earlier:
        context.progress.warn(
            f"{grid.folder} holds earlier runs, such as {earlier[0].parent}. They are no part of "
            "this sweep, but `fairicl report` on that folder would take them in."
        )


def _check_writable(folder: Path, key: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(
            f"Cannot write to the folder {folder}: {error.strerror}. Set {key} to another place."
        ) from None


def write_job(
    grid: Grid, job: Job, record: RunRecord, evaluation: Evaluation | None, started: HydraFiles
) -> RunRecord:
    """A single run is inside Hydra's job already. Each job of a sweep becomes one here.

    `started` holds what Hydra saved when it started a single run.
    """
    placed = replace(record, folder=_absolute_folder(job))
    if not grid.sweep:
        _fill(grid, job, record, evaluation, started)
        return placed
    faults: list[Exception] = []

    def task(_: DictConfig) -> RunRecord:
        try:
            starting.close()
            _fill(grid, job, record, evaluation, hydra_files)
        except Exception as error:
            faults.append(error)
            raise
        if not record.finished:
            raise RunError(record.info.error)  # So that callbacks see a failed job.
        return placed

    with ExitStack() as starting:
        hydra_files = starting.enter_context(holding_back_hydra_files(job))
        run_job(task, job.composed, "hydra.sweep.dir", "hydra.sweep.subdir", hydra_context(grid))
    if faults:
        raise faults[0]
    return placed


def _fill(
    grid: Grid, job: Job, record: RunRecord, evaluation: Evaluation | None, hydra_files: HydraFiles
) -> None:
    folder = _absolute_folder(job)
    with _replacing(grid, _job_files(job, folder)) as draft:
        for file, content in hydra_files.items():
            draft(file).write_bytes(content)
        draft_run(record, folder, draft)
        config = yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True)
        draft(folder / "config.yaml").write_text(config, "utf-8")
        if record.info.example_prompt:
            draft(folder / "prompt.txt").write_text(transcript(record.info.example_prompt), "utf-8")
        one_fit = evaluation and not isinstance(evaluation.fitted.base, FoldedClassifier)
        wanted = one_fit and record.finished and job.config.save_classifier
        if evaluation and wanted and not evaluation.fitted.refused:
            SavedClassifier.of(evaluation.fitted).draft(folder / FOLDER, draft)


def write_summary(grid: Grid, records: list[RunRecord]) -> None:
    """Write the files of a sweep's own folder."""
    with _replacing(grid, _sweep_files(grid)) as draft:
        OmegaConf.save(grid.master, draft(grid.folder / "multirun.yaml"))
        draft_sweep(records, grid.folder, grid.command, draft)
