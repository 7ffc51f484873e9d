"""Each job's output folder, made by Hydra and filled by us."""

import shutil
from dataclasses import replace
from pathlib import Path

import yaml
from hydra._internal.callbacks import Callbacks
from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig

from fairicl.config.compose import Grid, Job
from fairicl.errors import UsageError
from fairicl.experiment import Outcome
from fairicl.messages import transcript
from fairicl.pipeline.saved import FOLDER, SavedClassifier
from fairicl.reporting import RunRecord, write_run


def hydra_context(grid: Grid) -> HydraContext:
    return HydraContext(grid.composer.loader, Callbacks(grid.master))


def check_writable(folder: Path) -> None:
    """Found out now, and not after hours of calls."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make the output folder {folder}: {error.strerror}. Run from another folder, "
            "or set hydra.run.dir (hydra.sweep.dir for a sweep)."
        ) from None


def write_job(grid: Grid, job: Job, record: RunRecord, outcome: Outcome | None) -> RunRecord:
    def fill(_: DictConfig) -> RunRecord:
        folder = Path(job.composed.hydra.runtime.output_dir)
        write_run(record, folder)
        config = yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True)
        (folder / "config.yaml").write_text(config, "utf-8")
        if record.info.example_prompt:
            (folder / "prompt.txt").write_text(transcript(record.info.example_prompt), "utf-8")
        # An earlier run's classifier must not pass for this one's.
        if (folder / FOLDER / "classifier.json").exists():
            shutil.rmtree(folder / FOLDER)
        if outcome and record.finished and job.config.save_classifier:
            SavedClassifier.of(outcome.fitted.classifier).save(folder / FOLDER)
        return replace(record, folder=folder)

    keys = ("hydra.sweep.dir", "hydra.sweep.subdir") if grid.sweep else ("hydra.run.dir", None)
    done = run_job(fill, job.composed, *keys, hydra_context(grid), configure_logging=False)
    written: RunRecord = done.return_value
    return written
