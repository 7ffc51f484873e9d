"""Chooses where a plan's requests are made: in this process, or by a Hydra launcher's workers.

Workers get shards of the plan, divided by row. Jobs are always scored in this process.
"""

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
from fairicl.config.callbacks import Callbacks
from fairicl.config.compose import Grid
from fairicl.data.settings import literal, written
from fairicl.engine import Execution, Plan, estimate, gather, run_shard, write_shards
from fairicl.engine.cost import least_to_start
from fairicl.errors import UsageError
from fairicl.experiment.runner import Launch, in_this_process
from fairicl.models.base import HostedModel
from fairicl.reporting.tracking_store import warming_up
from fairicl.store.database import StoreError
from fairicl.sweep.hydra_jobs import hydra_context

DEFAULT_SHARDS = 4
_WATCH_SECONDS = 5.0


def launcher_for(grid: Grid, callbacks: Callbacks) -> Launch:
    """Return the function that answers a plan, as the command's `hydra/launcher` asks."""
    if grid.master.hydra.runtime.choices["hydra/launcher"] != "basic":
        return partial(_answer_by_workers, grid, callbacks)
    return _answer_while_loading_mlflow if grid.jobs[0].config.mlflow else in_this_process


def _answer_while_loading_mlflow(plan: Plan, context: RunContext) -> Execution:
    """Answer a plan in this process, and load MLflow meanwhile if that only waits for a batch."""
    all_hosted = all(isinstance(part.model, HostedModel) for part in plan.models if part.pending)
    # Beside direct calls, loading MLflow would take the processor from them.
    with warming_up() if all_hosted and context.spending.batch else nullcontext():
        return in_this_process(plan, context)


def _answer_by_workers(
    grid: Grid, callbacks: Callbacks, plan: Plan, context: RunContext
) -> Execution:
    """Write a plan as shards in a temporary folder, and have the launcher's workers answer them."""
    models = [part.model for part in plan.models if part.pending]
    if any(isinstance(model, FunctionModel) and not model.is_portable for model in models):
        context.progress.note("Workers cannot be sent this code or its dtypes, so it runs here.")
        return in_this_process(plan, context)
    _check_store_can_be_shared(grid, context)
    count, spending = _shard_count(grid, plan, context), context.spending
    folder = Path(tempfile.mkdtemp(prefix="shards-", dir=grid.folder)).absolute()
    try:
        shards = write_shards(
            plan,
            folder,
            count,
            context.budget,
            batch=spending.batch,
            batch_poll=spending.batch_poll,
        )
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context(grid, callbacks), partial(_run_worker, shards), grid.master
        )
        overrides = [_worker_overrides(grid, folder, number) for number in range(len(shards))]
        with _showing_workers_progress(plan, context):
            try:
                for job in launcher.launch(overrides, initial_job_idx=0):
                    _ = job.return_value  # Reading it raises a failed worker's exception.
            except Exception as error:
                context.progress.warn(f"A worker failed: {' '.join(str(error).split())[:300]}")
        return gather(shards, context.store, context.budget)
    finally:
        # After Ctrl-C, this is also what stops the workers.
        shutil.rmtree(folder, ignore_errors=True)


def _check_store_can_be_shared(grid: Grid, context: RunContext) -> None:
    """Warn of a SQLite store under Slurm, or refuse it if it is the user's default store."""
    if "Slurm" not in grid.master.hydra.launcher["_target_"] or "://" in context.store.location:
        return
    risk = (
        "Workers on several machines would share a SQLite store, which network disks can "
        "corrupt. Use store=postgresql://USER@HOST/DATABASE."
    )
    # The default store holds every answer that this user has ever paid for.
    if not (context.spending.store or os.environ.get("FAIRICL_STORE")):
        raise UsageError(f"{risk} If they all run on this machine, name the file: store=PATH.")
    context.progress.warn(risk)


def _shard_count(grid: Grid, plan: Plan, context: RunContext) -> int:
    """Return `shards`, or else the launcher's `n_jobs`, reduced if the budget is nearly used."""
    workers = grid.master.hydra.launcher.get("n_jobs")
    if context.spending.shards:
        count = context.spending.shards
    elif workers is None:
        count = DEFAULT_SHARDS
    else:  # To joblib, a negative number means every processor.
        count = workers if workers > 0 else os.cpu_count() or 1
    in_rounds = any(job.config.until for job in grid.jobs)
    if in_rounds and context.budget.left is not None and (call_usd := least_to_start(plan)):
        # A last round uses up the budget, and each worker needs room for a call of its own.
        spare_usd = context.budget.left - (estimate(plan, batch=context.spending.batch).usd or 0.0)
        count = max(min(count, int(spare_usd / (2 * call_usd))), 1)
    return count


def _worker_overrides(grid: Grid, shard_folder: Path, number: int) -> list[str]:
    """Return one worker's overrides. Its Hydra folder is inside the shards', not a job's."""
    return [
        f"+shard={number}",
        f"hydra.sweep.dir={written(literal(str(grid.folder)))}",
        f"hydra.sweep.subdir={shard_folder.name}/{number}",
    ]


def _run_worker(shards: Sequence[Path], config: DictConfig) -> None:
    run_shard(shards[config.shard])


@contextmanager
def _showing_workers_progress(plan: Plan, context: RunContext) -> Iterator[None]:
    """Show one progress bar for all the workers, by counting their answers in the store."""
    unanswered = {item.key for part in plan.models for item in part.items()}
    ended = threading.Event()
    with context.progress.task("Asking", len(unanswered), "requests") as advance:

        def watch() -> None:
            while not ended.wait(_WATCH_SECONDS):
                with suppress(StoreError):
                    stored = context.store.stored(unanswered)
                    unanswered.difference_update(stored)
                    advance(len(stored))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
