"""Checks a command's output folders before anything is spent, and fills them afterwards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import yaml
from omegaconf import OmegaConf

from fairicl.checks.built_in import FILE_SETTINGS
from fairicl.classifiers.context import RunContext
from fairicl.config.callbacks import Callbacks
from fairicl.config.compose import Grid, Job
from fairicl.config.faults import flatten
from fairicl.data.outputs import DraftPath, Outputs
from fairicl.errors import RunError, UsageError
from fairicl.experiment.run import Evaluation
from fairicl.experiment.saved import FOLDER, SavedClassifier, classifier_files
from fairicl.messages import transcript
from fairicl.mitigation.folded import FoldedClassifier
from fairicl.mitigation.search import AlternativeSearch
from fairicl.reporting.run_folder import draft_run, draft_sweep, run_files, sweep_files
from fairicl.results.record import RunRecord
from fairicl.store.export import check_export
from fairicl.sweep.hydra_jobs import HydraFiles, absolute_folder, hydra_files_in, run_as_hydra_job

_INPUT_KEYS = (
    *("data.path", "data.test_path", "data.metadata", "data.cross"),
    *("prompt.file", *FILE_SETTINGS, "store", "export"),
)
"""The settings that name a file which results must never replace."""


@contextmanager
def undone_on_failure(grid: Grid) -> Iterator[None]:
    """Remove the command's folder if the block made it, left it empty, and raised."""
    is_new = not grid.folder.exists()
    try:
        yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                grid.folder.rmdir()
        raise


def check_writable(grid: Grid) -> None:
    """Make the command's folder, and raise a `UsageError` if a file cannot be written there."""
    _check_writable(grid.folder, _folder_key(grid))


def check_outputs(grid: Grid) -> None:
    """Raise a `UsageError` if a result could replace an input or another file of the user's."""
    files = [file for job in grid.jobs for file in _job_files(job, job.folder)]
    Outputs([*files, *_sweep_files(grid)], _other_folder_fix(grid), _input_files(grid)).check()


def check_destinations(grid: Grid, context: RunContext) -> None:
    """Check that the export can be written, and warn of earlier runs in a sweep's folder.

    This comes before any request, so that a fault does not show only after hours of calls.
    """
    if export := context.spending.export:
        check_export(context.store, export)
        _check_writable(export.parent, "export")
    if not grid.sweep:
        return
    job_folders = {job.folder for job in grid.jobs}
    run_folders = [file.parent for file in grid.folder.glob("*/run.json")]
    if earlier := [folder for folder in run_folders if folder not in job_folders]:
        context.progress.warn(
            f"{grid.folder} holds earlier runs, such as {earlier[0]}. They are not part of this "
            "sweep, but `fairicl report` on that folder would include them."
        )


def write_job(
    grid: Grid, job: Job, record: RunRecord, evaluation: Evaluation | None, hydra_files: HydraFiles
) -> RunRecord:
    """Write all of a job's files at once, and return its record with its folder set.

    Args:
        grid: The command that the job belongs to.
        job: The job to write.
        record: The job's results, or its error.
        evaluation: What the job computed, whose classifier is saved. A failed job has none.
        hydra_files: The files that Hydra saved when it started the job.
    """
    folder = absolute_folder(job)
    with _replacing(grid, _job_files(job, folder)) as draft:
        for file, content in hydra_files.items():
            draft(file).write_bytes(content)
        draft_run(record, folder, draft)
        config = yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True)
        draft(folder / "config.yaml").write_text(config, "utf-8")
        if record.info.example_prompt:
            draft(folder / "prompt.txt").write_text(transcript(record.info.example_prompt), "utf-8")
        # A ranker decides nothing about a single row, so there is no classifier to save.
        if evaluation and record.finished and job.config.save_classifier and not job.config.rank:
            fitted = evaluation.fitted
            # With folds there is a classifier for each fold, and none for new rows.
            if not fitted.refused and not isinstance(fitted.base, FoldedClassifier):
                SavedClassifier.of(fitted).draft(folder / FOLDER, draft)
    return replace(record, folder=folder)


def write_sweep_job(
    grid: Grid, job: Job, record: RunRecord, evaluation: Evaluation | None, callbacks: Callbacks
) -> RunRecord:
    """Call `write_job` inside a Hydra job, so that callbacks hear of each job of a sweep."""
    written: RunRecord | None = None

    def task(hydra_files: HydraFiles) -> RunRecord:
        nonlocal written
        written = write_job(grid, job, record, evaluation, hydra_files)
        if not record.finished:
            raise RunError(record.info.error)  # Callbacks then see a failed job.
        return written

    _, error = run_as_hydra_job(grid, job, callbacks, task)
    if written is None:
        assert error is not None
        raise error
    return written


def write_summary(grid: Grid, records: list[RunRecord]) -> None:
    """Write the files of a sweep's own folder: `multirun.yaml`, its report, tables and figures."""
    with _replacing(grid, _sweep_files(grid, records)) as draft:
        OmegaConf.save(grid.master, draft(grid.folder / "multirun.yaml"))
        draft_sweep(records, grid.folder, grid.command, draft)


@contextmanager
def _replacing(grid: Grid, files: list[Path]) -> Iterator[DraftPath]:
    """Yield a function that gives each file a draft path, and then put the drafts in place.

    A refusal becomes a `RunError`: answers may have been paid for, so it is no longer bad input.
    """
    try:
        with Outputs(files, _other_folder_fix(grid)).replacing() as draft:
            yield draft
    except UsageError as error:
        raise RunError(f"{error} Then run the command again: the answers are stored.") from None


def _job_files(job: Job, folder: Path) -> list[Path]:
    """Return every file that a job may write in `folder`."""
    config = job.config
    searches = isinstance(config.mitigation, AlternativeSearch) and config.sends_prompts
    return [
        *run_files(folder, config.checks, searches=searches),
        folder / "config.yaml",
        folder / "prompt.txt",
        *classifier_files(folder / FOLDER),
        *hydra_files_in(job, folder),
    ]


def _sweep_files(grid: Grid, records: Sequence[RunRecord] = ()) -> list[Path]:
    """Return every file that a sweep writes in its own folder. A single run writes none."""
    if not grid.sweep:
        return []
    return [*sweep_files(grid.folder, records), grid.folder / "multirun.yaml"]


def _input_files(grid: Grid) -> set[Path]:
    """Return the files that the settings name, and the config file that they start from."""
    config_files = grid.composer.files
    primary = f"{config_files.name.removesuffix('.yaml')}.yaml"
    files = {folder / primary for folder in config_files.folders if (folder / primary).is_file()}
    for job in grid.jobs:
        settings = flatten(job.resolved)
        files |= {Path(value) for key in _INPUT_KEYS if isinstance(value := settings.get(key), str)}
    return files


def _folder_key(grid: Grid) -> str:
    return "hydra.sweep.dir" if grid.sweep else "hydra.run.dir"


def _other_folder_fix(grid: Grid) -> str:
    return f"set {_folder_key(grid)} to another folder"


def _check_writable(folder: Path, key: str) -> None:
    """Make a folder and try a file in it. `key` is the setting that the error message names."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(
            f"Cannot write to the folder {folder}: {error.strerror}. Set {key} to another place."
        ) from None
