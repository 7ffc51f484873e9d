"""Runs, sweeps and chains from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fairicl.config.compose import Composer, Grid
from fairicl.errors import UsageError
from fairicl.metrics import Result
from fairicl.reporting import RunRecord
from fairicl.sweep.run import run_grid

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

    from fairicl.prompts.replies import Reading


def run(overrides: Sequence[str] = (), *, config_dir: str | Path | None = None) -> Result:
    """One run, written and logged as on the command line. Raises `FairiclError` on a fault."""
    grid = Composer(config_dir).grid(_listed(overrides))
    if len(grid.jobs) > 1:
        raise UsageError("These overrides make a sweep. Call fairicl.multirun.")
    [record] = _records(grid)
    return cast(Result, record.result)


def multirun(overrides: Sequence[str], *, config_dir: str | Path | None = None) -> list[RunRecord]:
    """A sweep. Each record has a `.result`, a `.folder`, and its settings and gate in `.info`."""
    return _records(Composer(config_dir).grid(_listed(overrides), multirun=True))


def chain(
    overrides: Sequence[str] = (), *, config_dir: str | Path | None = None
) -> "Runnable[dict[str, Any], Reading]":
    """Retriever, prompt, model and reply reader as one LangChain runnable, for a row as a dict.

    It calls the model directly: its answers are neither stored nor mitigated.
    """
    from fairicl.experiment import Experiment
    from fairicl.pipeline.chain import build_chain
    from fairicl.pipeline.workbench import Workbench

    config = Composer(config_dir).single(_listed(overrides)).config
    return build_chain(Experiment.prepare(config, Workbench(config.spending)).scorers()[0])


def _listed(overrides: Sequence[str]) -> list[str]:
    if isinstance(overrides, str):
        raise UsageError('Give the overrides as a list, such as ["model=knn", "shots=4"].')
    return list(overrides)


def _records(grid: Grid) -> list[RunRecord]:
    if grid.jobs[0].config.dry_run:
        raise UsageError("A dry run has no result to return. Use dry_run=true on the command line.")
    finished = run_grid(grid)
    finished.check()
    return finished.records
