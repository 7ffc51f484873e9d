"""With a Hydra launcher, the plan is divided by row among its workers. Jobs are scored here."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from hydra.core.plugins import Plugins
from omegaconf import DictConfig

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.function import FunctionModel
from fairicl.config.compose import Grid
from fairicl.engine import Execution, Plan, estimate, gather, run_shard, write_shards
from fairicl.engine.cost import least_to_start
from fairicl.errors import UsageError
from fairicl.experiment.runner import Launch, in_this_process
from fairicl.models.base import HostedModel
from fairicl.reporting.tracking_store import warming_up
from fairicl.store.database import StoreError
from fairicl.sweep.folders import folder_override, hydra_context

SHARDS = 4
_WATCH_SECONDS = 5.0


def launcher_for(grid: Grid) -> Launch:
    basic = grid.master.hydra.runtime.choices["hydra/launcher"] == "basic"
    return _here if basic else partial(_launch, grid)


def _here(plan: Plan, context: RunContext) -> Execution:
    waiting = all(isinstance(part.model, HostedModel) for part in plan.models if part.pending)
    # Beside direct calls, loading MLflow would take the processor from them.
    with warming_up() if waiting and context.spending.batch else nullcontext():
        return in_this_process(plan, context)


def _launch(grid: Grid, plan: Plan, context: RunContext) -> Execution:
    models = [part.model for part in plan.models if part.pending]
    if any(isinstance(model, FunctionModel) and not model.is_portable for model in models):
        context.progress.note("Workers cannot be sent this code or its dtypes, so it runs here.")
        return in_this_process(plan, context)
    spending, settings = context.spending, grid.master.hydra.launcher
    if "Slurm" in settings["_target_"] and "://" not in context.store.location:
        risk = (
            "Workers on several machines would share a SQLite store, which network disks can "
            "corrupt. Use store=postgresql://USER@HOST/DATABASE."
        )
        # The default store holds every answer that this user has ever bought.
        if not (spending.store or os.environ.get("FAIRICL_STORE")):
            raise UsageError(f"{risk} If they all run on this machine, name the file: store=PATH.")
        context.progress.warn(risk)
    workers = settings.get("n_jobs")
    count = spending.shards or (
        SHARDS if workers is None else workers if workers > 0 else os.cpu_count() or 1
    )
    in_rounds = any(job.config.until for job in grid.jobs)
    if in_rounds and context.budget.left is not None and (call := least_to_start(plan)):
        # A last round uses up the budget, and each worker needs room for a call of its own.
        spare = context.budget.left - (estimate(plan, batch=spending.batch).usd or 0.0)
        count = max(min(count, int(spare / (2 * call))), 1)
    folder = Path(tempfile.mkdtemp(prefix="shards-", dir=grid.folder)).absolute()
    try:
        return _share_out(grid, plan, context, folder, count)
    finally:
        # After Ctrl-C, this is also what stops the workers.
        shutil.rmtree(folder, ignore_errors=True)


def _share_out(grid: Grid, plan: Plan, context: RunContext, folder: Path, count: int) -> Execution:
    spending = context.spending
    paths = write_shards(
        plan, folder, count, context.budget, batch=spending.batch, batch_poll=spending.batch_poll
    )
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context(grid), partial(_work, paths), grid.master
    )
    # The workers' own Hydra folders must not take the jobs' numbers.
    place = folder_override(grid).replace("hydra.run.", "hydra.sweep.", 1)
    jobs = [
        [f"+shard={n}", place, f"hydra.sweep.subdir={folder.name}/{n}"] for n in range(len(paths))
    ]
    with _watching(plan, context):
        try:
            for job in launcher.launch(jobs, initial_job_idx=0):
                _ = job.return_value
        except Exception as error:
            context.progress.warn(f"A worker failed: {' '.join(str(error).split())[:300]}")
    return gather(paths, context.store, context.budget)


def _work(paths: Sequence[Path], config: DictConfig) -> None:
    run_shard(paths[config.shard])


@contextmanager
def _watching(plan: Plan, context: RunContext) -> Iterator[None]:
    """One bar for all the workers, read from the store."""
    left = {item.key for part in plan.models for item in part.items()}
    ended = threading.Event()
    with context.progress.task("Asking", len(left), "requests") as advance:

        def watch() -> None:
            while not ended.wait(_WATCH_SECONDS):
                with suppress(StoreError):
                    stored = context.store.stored(left)
                    left.difference_update(stored)
                    advance(len(stored))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
