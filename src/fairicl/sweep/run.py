"""Runs a grid: prepares every job, requests their answers as one plan, and writes and logs each."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fairicl.classifiers.context import RunContext
from fairicl.comparison.pairing import baseline_of
from fairicl.config.callbacks import Callbacks
from fairicl.config.compose import Grid
from fairicl.errors import FairiclError, RunError
from fairicl.experiment.quote import Quote
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.models.base import HostedModel
from fairicl.models.presets import end_warning
from fairicl.progress import SILENT, Progress
from fairicl.reporting.tracking import JobSources, SweepParent, log_runs
from fairicl.results.record import RunRecord
from fairicl.store import export_readings
from fairicl.sweep.folders import check_destinations, write_job, write_summary, write_sweep_job
from fairicl.sweep.header import header
from fairicl.sweep.hydra_jobs import HydraFiles
from fairicl.sweep.launch import launcher_for
from fairicl.sweep.outlook import with_outlooks
from fairicl.sweep.records import JobRun, make_record, run_name, settings
from fairicl.sweep.successors import replace_gone, skip_retired
from fairicl.words import counted, dollars

ShowResults = Callable[[list[RunRecord]], None]
"""Shows a command's records to the user."""

_MIN_USD_TO_MENTION = 5e-5


@dataclass(frozen=True)
class Finished:
    """Holds the outcome of a command.

    Attributes:
        records: Each job's record. A dry run has none.
        quote: What a dry run found that the command would cost.
        mlflow_page: The part of a URL that shows the runs in MLflow. None if they were not logged.
        faults: What went wrong after the results were written, in the export or in logging.
    """

    records: list[RunRecord] = field(default_factory=list)
    quote: Quote | None = None
    mlflow_page: str | None = None
    faults: Sequence[FairiclError] = ()

    def check(self) -> None:
        """Raise a `RunError` that gives every cause, if a job failed or there is a fault."""
        failed = [record.info for record in self.records if not record.finished]
        causes = list(dict.fromkeys(str(info.error) for info in failed))
        if failed and len(self.records) > 1:
            causes.insert(0, f"{len(failed)} of {len(self.records)} jobs could not finish.")
        causes += map(str, self.faults)
        if causes:
            raise RunError("\n".join(causes))

    @property
    def exit_code(self) -> int:
        """Return the exit code of a command whose jobs all finished.

        It is 3 if a gate was not passed, 1 if some job could read no reply at all, and else 0.
        """
        gates = [record.info.gate for record in self.records if not record.info.gate_exempt]
        if any(gate and not gate.passed for gate in gates):
            return 3
        results = [record.result for record in self.records if record.result]
        return 1 if any(result.metrics["invalid_rate"] == 1 for result in results) else 0


def run_grid(
    grid: Grid,
    progress: Progress = SILENT,
    *,
    callbacks: Callbacks | None = None,
    hydra_files: HydraFiles | None = None,
    show_results: ShowResults | None = None,
) -> Finished:
    """Run all of a grid's jobs, write their folders, and log them. A dry run only prices them.

    Args:
        grid: The command's jobs.
        progress: Receives the header, the warnings and the progress.
        callbacks: A sweep's Hydra callbacks, which hear of each job and each worker.
        hydra_files: The files that Hydra saved when it started a single run.
        show_results: Is called with the records before they are logged, which can take seconds.
    """
    started = time.time()
    callbacks = callbacks or Callbacks()
    spending = grid.jobs[0].config.spending
    with RunContext(spending, progress) as context:
        runs = _prepare(grid, context)
        progress.show(header([run.experiment for run in runs]))
        for warning in dict.fromkeys(_warnings_before_asking(runs)):
            progress.warn(warning)

        in_rounds = any(job.config.until for job in grid.jobs)
        show_round = partial(_show_round, runs, grid, context) if in_rounds else None
        runner = PlanRunner(context, launcher_for(grid, callbacks), show_round)
        if spending.dry_run:
            runner.run([run.steps() for run in runs])
            return Finished(quote=with_outlooks(runs, runner))
        check_destinations(grid, context)
        _evaluate(runs, runner)

        for warning in _warnings_after_asking(runs, context):
            progress.warn(warning)
        sources = _job_sources(runs, context)  # Writing the records bills the new answers.
        records = _write(grid, runs, callbacks, hydra_files or {})
        faults = _export(spending.export, runs, records, context) if spending.export else []

    mlflow_page = None
    try:
        if show_results:
            show_results(records)
    finally:  # A closed pipe, as after `| head`, must not keep the runs from being logged.
        if grid.jobs[0].config.mlflow:
            try:
                mlflow_page = _log(grid, records, sources, started, progress)
            except RunError as error:
                faults.append(error)
    if not faults and all(record.finished for record in records):
        context.resumption.finish()
    return Finished(records, mlflow_page=mlflow_page, faults=faults)


def _prepare(grid: Grid, context: RunContext) -> list[JobRun]:
    """Load and split each job's data, and move jobs off any model that is known to be gone."""
    runs = [JobRun(job, Experiment.prepare(job.config, context)) for job in grid.jobs]
    for run, position in zip(runs, _baselines(runs), strict=True):
        # A run is compared with its baseline on some of its checks, so the baseline gets those too.
        names = {check.name for check in run.experiment.checks if check.joins_baseline}
        if names and position is not None:
            baseline = runs[position]
            borrowed = baseline.experiment.borrowed_checks | names
            baseline.experiment = replace(baseline.experiment, borrowed_checks=borrowed)
    skip_retired(runs, context)
    return runs


def _baselines(runs: Sequence[JobRun]) -> list[int | None]:
    """Return, for each run, the position of the run without a rule that it is measured against."""
    return baseline_of([settings(run) for run in runs])


def _evaluate(runs: Sequence[JobRun], runner: PlanRunner) -> None:
    """Give each run its evaluation. A run whose model is gone starts again on the successor."""
    waiting = runs
    while waiting:
        evaluations = runner.run([run.steps() for run in waiting])
        for run, evaluation, queries in zip(waiting, evaluations, runner.queries, strict=True):
            run.evaluation, run.queries = evaluation, queries
        waiting = replace_gone(waiting, runner)


def _show_round(runs: Sequence[JobRun], grid: Grid, context: RunContext) -> None:
    """Show each job's rounds so far, and what has been spent if every price is known."""
    histories = {run_name(run, grid.swept): run.history for run in runs if run.history}
    models = [run.job.config.model for run in runs]
    is_priced = all(model.price for model in models if isinstance(model, HostedModel))
    if histories:
        context.progress.round(histories, context.budget.spent if is_priced else None)


def _write(
    grid: Grid, runs: Sequence[JobRun], callbacks: Callbacks, hydra_files: HydraFiles
) -> list[RunRecord]:
    """Write each job's folder, and a sweep's own folder. Return the jobs' records."""
    baselines = _baselines(runs)
    records = []
    for position, run in enumerate(runs):
        record = make_record(run, grid, is_baseline=position in baselines)
        evaluation = run.evaluation if isinstance(run.evaluation, Evaluation) else None
        if grid.sweep:
            records.append(write_sweep_job(grid, run.job, record, evaluation, callbacks))
        else:
            records.append(write_job(grid, run.job, record, evaluation, hydra_files))
    if grid.sweep:
        write_summary(grid, records)
    return records


def _job_sources(runs: Sequence[JobRun], context: RunContext) -> list[JobSources]:
    """Return what MLflow needs of each job. A shared new answer is new only for its first job."""
    sources, unclaimed = [], set(context.unbilled)
    for run in runs:
        new_keys = frozenset(unclaimed & {key for query in run.queries for key in query.receipts})
        unclaimed -= new_keys
        evaluation = run.evaluation
        answerer = evaluation.queries[0].answerer if isinstance(evaluation, Evaluation) else None
        sources.append(JobSources(run.experiment, answerer, run.queries, new_keys))
    return sources


def _log(
    grid: Grid,
    records: Sequence[RunRecord],
    sources: Sequence[JobSources],
    started: float,
    progress: Progress,
) -> str:
    """Log the records to MLflow, and return the part of a URL that shows them there."""
    name = f"sweep over {', '.join(grid.swept)}" if grid.swept else "sweep"
    return log_runs(
        records,
        [job.config.mlflow_experiment for job in grid.jobs],
        started=started,
        sweep=SweepParent(name, grid.folder, grid.command) if grid.sweep else None,
        progress=progress,
        sources=sources,
    )


def _warnings_before_asking(runs: Sequence[JobRun]) -> Iterator[str]:
    """Yield the warnings about each job's data, and about any model whose end is near."""
    for run in runs:
        yield from map(str, run.experiment.warnings)
        if warning := end_warning(run.job.config.model):
            yield str(warning)


def _warnings_after_asking(runs: Sequence[JobRun], context: RunContext) -> Iterator[str]:
    """Yield the warnings about the answers, and about calls that cost money and gave none."""
    yield from dict.fromkeys(str(warning) for run in runs for warning in run.model_warnings)
    unused_keys = {key for run in runs for query in run.unused for key in query.receipts}
    if unused := len(unused_keys & context.unbilled):
        yield (
            f"The cost includes {counted(unused, 'answer')} that the earlier model gave before it "
            "was gone. They are stored, and not used."
        )
    queries = dict.fromkeys(query for run in runs for query in run.queries if query.receipts)
    if empty := sum(query.answers.empty for query in queries):
        yield (
            f"The store holds an empty reply for {counted(empty, 'request')}. After "
            "`fairicl store prune --empty --yes`, the next run asks again."
        )
    if cut_off := sum(query.answers.cut_off for query in queries):
        yield (
            f"The token limit cut {counted(cut_off, 'answer')} short of a label. A higher "
            "model.max_tokens may fix that, but every answer is then requested again."
        )
    if (doubtful_usd := context.budget.doubtful) >= _MIN_USD_TO_MENTION:
        yield (
            f"Calls that brought no reply, or no token count, may add up to "
            f"{dollars(doubtful_usd)} to the cost shown."
        )


def _export(
    file: Path, runs: Sequence[JobRun], records: Sequence[RunRecord], context: RunContext
) -> list[FairiclError]:
    """Export the runs' answers and neighbours. Return the fault that stopped that, if any."""
    if not all(record.finished for record in records):
        # The file may hold the only other copy of a whole sweep's answers.
        return [RunError(f"{file} was not written, since it would lack answers.")]
    queries = dict.fromkeys(query for run in runs for query in run.queries)
    readings = (reading for query in queries for reading in query.readings(context.store))
    retrievals = {query.retrieval for query in queries if query.retrieval}
    neighbour_keys = {key for retrieval in retrievals for key in retrieval.selector.keys}
    try:
        exported = export_readings(context.store, file, readings, neighbour_keys)
    except FairiclError as error:
        return [error]
    context.progress.note(
        f"Exported {exported.replies:,} answers to {file}, with only the part of each that was "
        "read."
    )
    return []
