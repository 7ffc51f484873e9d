"""Each job's output folder, made by Hydra and filled by us."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import yaml
from hydra.core.utils import run_job
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.folded import FoldedClassifier
from fairicl.config.compose import Grid, Job
from fairicl.config.overrides import literal, written
from fairicl.errors import RunError, UsageError
from fairicl.experiment import Evaluation
from fairicl.messages import transcript
from fairicl.pipeline.saved import FOLDER, SavedClassifier
from fairicl.reporting import RunRecord, write_run
from fairicl.store.export import check_export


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
    """A command that wrote no results leaves no empty folder, and an earlier run's config whole."""
    made = [] if grid.folder.exists() else [grid.folder]
    subdir = None if grid.sweep else grid.master.hydra.output_subdir
    names = ("config.yaml", "hydra.yaml", "overrides.yaml") if subdir else ()
    files = [grid.folder / str(subdir) / name for name in names]
    earlier = {file: file.read_bytes() if file.is_file() else None for file in files}
    result = grid.folder / "run.json"
    stamp = result.exists() and result.stat().st_mtime_ns
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if stamp == (result.exists() and result.stat().st_mtime_ns):
                for file, content in earlier.items():
                    file.write_bytes(content) if content else file.unlink(missing_ok=True)
                for folder in filter(Path.exists, [*{file.parent for file in files}, *made]):
                    folder.rmdir()
        raise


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


def write_job(grid: Grid, job: Job, record: RunRecord, evaluation: Evaluation | None) -> RunRecord:
    """A single run is inside Hydra's job already. Each job of a sweep becomes one here."""
    folder = Path(job.composed.hydra.runtime.output_dir)
    placed = replace(record, folder=folder)
    if not grid.sweep:
        _fill(folder, job, record, evaluation)
        return placed
    faults: list[Exception] = []

    def task(_: DictConfig) -> RunRecord:
        try:
            _fill(folder, job, record, evaluation)
        except Exception as error:
            faults.append(error)
            raise
        if not record.finished:
            raise RunError(record.info.error)  # So that callbacks see a failed job.
        return placed

    run_job(task, job.composed, "hydra.sweep.dir", "hydra.sweep.subdir", hydra_context(grid))
    if faults:
        raise faults[0]
    return placed


def _fill(folder: Path, job: Job, record: RunRecord, evaluation: Evaluation | None) -> None:
    write_run(record, folder)
    config = yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True)
    (folder / "config.yaml").write_text(config, "utf-8")
    # An earlier run's prompt and classifier must not pass for this one's.
    (folder / "prompt.txt").unlink(missing_ok=True)
    if record.info.example_prompt:
        (folder / "prompt.txt").write_text(transcript(record.info.example_prompt), "utf-8")
    if (folder / FOLDER / "classifier.json").exists():
        shutil.rmtree(folder / FOLDER)
    one_fit = evaluation and not isinstance(evaluation.fitted.base, FoldedClassifier)
    wanted = one_fit and record.finished and job.config.save_classifier
    if evaluation and wanted and not evaluation.fitted.refused:
        SavedClassifier.of(evaluation.fitted).save(folder / FOLDER)
