"""Each job's output folder, made by Hydra and filled by us."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import yaml
from hydra._internal.callbacks import Callbacks
from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig

from fairicl.config.compose import Grid, Job
from fairicl.engine.archive import check_export
from fairicl.errors import UsageError
from fairicl.experiment import Outcome
from fairicl.messages import transcript
from fairicl.pipeline.saved import FOLDER, SavedClassifier
from fairicl.pipeline.workbench import Workbench
from fairicl.reporting import RunRecord, write_run


def hydra_context(grid: Grid) -> HydraContext:
    return HydraContext(grid.composer.loader, Callbacks(grid.master))


def check_destinations(grid: Grid, bench: Workbench) -> None:
    """Found out now, and not after hours of calls."""
    key = "hydra.sweep.dir" if grid.sweep else "hydra.run.dir"
    _check_writable(grid.folder, key)
    if export := bench.spending.export:
        check_export(bench.store, export)
        _check_writable(export.parent, "export")
    ours = {job.folder for job in grid.jobs}
    earlier = [run for run in grid.folder.glob("*/run.json") if run.parent not in ours]
    if grid.sweep and earlier:
        bench.progress.warn(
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


def write_job(grid: Grid, job: Job, record: RunRecord, outcome: Outcome | None) -> RunRecord:
    def fill(_: DictConfig) -> RunRecord:
        folder = Path(job.composed.hydra.runtime.output_dir)
        write_run(record, folder)
        config = yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True)
        (folder / "config.yaml").write_text(config, "utf-8")
        # An earlier run's prompt and classifier must not pass for this one's.
        (folder / "prompt.txt").unlink(missing_ok=True)
        if record.info.example_prompt:
            (folder / "prompt.txt").write_text(transcript(record.info.example_prompt), "utf-8")
        if (folder / FOLDER / "classifier.json").exists():
            shutil.rmtree(folder / FOLDER)
        if outcome and record.finished and job.config.save_classifier:
            SavedClassifier.of(outcome.fitted.classifier).save(folder / FOLDER)
        return replace(record, folder=folder)

    place, part = (
        ("hydra.sweep.dir", "hydra.sweep.subdir") if grid.sweep else ("hydra.run.dir", None)
    )
    done = run_job(fill, job.composed, place, part, hydra_context(grid), configure_logging=False)
    written: RunRecord = done.return_value
    return written
