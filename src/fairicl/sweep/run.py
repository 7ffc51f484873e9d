"""Runs a grid: prepare every job, buy their answers as one plan, then write and log each."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fairicl.classifiers.context import RunContext
from fairicl.comparison.pairing import baseline_of
from fairicl.config.compose import Grid
from fairicl.errors import FairiclError, RunError
from fairicl.experiment.quote import Quote
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.runner import PlanRunner
from fairicl.models.base import HostedModel
from fairicl.models.presets import end_warning
from fairicl.progress import SILENT, Progress
from fairicl.reporting import RunRecord
from fairicl.reporting.tracking import log_runs
from fairicl.store import export_readings
from fairicl.sweep.folders import HydraFiles, check_destinations, write_job, write_summary
from fairicl.sweep.header import header
from fairicl.sweep.launch import launcher_for
from fairicl.sweep.outlook import with_outlooks
from fairicl.sweep.records import JobRun, make_record, run_name, settings
from fairicl.sweep.successors import replace_gone, skip_retired
from fairicl.words import counted, dollars


@dataclass(frozen=True)
class Finished:
    records: list[RunRecord] = field(default_factory=list)
    quote: Quote | None = None
    """A dry run has this, and no records."""
    logged: bool = False
    faults: Sequence[FairiclError] = ()
    """What went wrong after the results were written."""

    def check(self) -> None:
        """Raise `RunError` unless every job finished and was logged."""
        failed = [record.info for record in self.records if not record.finished]
        causes = list(dict.fromkeys(str(info.error) for info in failed))
        if failed and len(self.records) > 1:
            causes.insert(0, f"{len(failed)} of {len(self.records)} jobs could not finish.")
        causes += map(str, self.faults)
        if causes:
            raise RunError("\n".join(causes))

    @property
    def exit_code(self) -> int:
        """Of a command whose jobs all finished."""
        gates = [record.info.gate for record in self.records if not record.info.gate_exempt]
        if any(gate and not gate.passed for gate in gates):
            return 3
        # With no reply that could be read, nothing was measured.
        return int(any(r.result and r.result.metrics["invalid_rate"] == 1 for r in self.records))


def run_grid(
    grid: Grid, progress: Progress = SILENT, hydra_files: HydraFiles | None = None
) -> Finished:
    started = time.time()
    spending = grid.jobs[0].config.spending
    with RunContext(spending, progress) as context:
        runs = [JobRun(job, Experiment.prepare(job.config, context)) for job in grid.jobs]
        # A run with twins is compared with its baseline on them, so the baseline gets twins too.
        for run, baseline in zip(runs, baseline_of(list(map(settings, runs))), strict=True):
            if run.job.config.twins:
                run.twins = True
                if baseline is not None:
                    runs[baseline].twins = True
        skip_retired(runs, context)
        progress.show(header([run.experiment for run in runs]))
        for warning in dict.fromkeys(_beforehand(runs)):
            progress.warn(warning)

        if not spending.dry_run:
            check_destinations(grid, context)
        in_rounds = any(job.config.until for job in grid.jobs)
        show = partial(_show_round, runs, grid, context) if in_rounds else None
        runner = PlanRunner(context, launcher_for(grid), show)
        waiting = runs
        while waiting:
            evaluations = runner.run([run.steps() for run in waiting])
            if spending.dry_run:
                return Finished(quote=with_outlooks(runs, runner))
            for run, evaluation, asked in zip(waiting, evaluations, runner.queries, strict=True):
                run.evaluation, run.queries = evaluation, asked
            waiting = replace_gone(waiting, runner)

        for warning in _afterwards(runs, context):
            progress.warn(warning)
        records = list(_write(grid, runs, hydra_files or {}))
        if grid.sweep:
            write_summary(grid, records)
        faults = _export(spending.export, runs, records, context) if spending.export else []

    name = f"sweep over {', '.join(grid.swept)}" if grid.swept else "sweep"
    try:
        log_runs(
            records,
            [job.config.mlflow_experiment for job in grid.jobs],
            started=started,
            sweep=(name, grid.folder, grid.command) if grid.sweep else None,
            progress=progress,
        )
    except RunError as error:
        return Finished(records, faults=[*faults, error])
    if not faults and all(record.finished for record in records):
        context.resumption.finish()
    return Finished(records, logged=True, faults=faults)


def _show_round(runs: Sequence[JobRun], grid: Grid, context: RunContext) -> None:
    histories = {run_name(run, grid.swept): run.history for run in runs if run.history}
    models = [run.job.config.model for run in runs]
    priced = all(model.price for model in models if isinstance(model, HostedModel))
    if histories:
        context.progress.round(histories, context.budget.spent if priced else None)


def _write(grid: Grid, runs: Sequence[JobRun], hydra_files: HydraFiles) -> Iterator[RunRecord]:
    chosen = list(map(settings, runs))
    baselines = baseline_of(chosen)
    for n, run in enumerate(runs):
        record = make_record(
            run,
            name=run_name(run, grid.swept),
            command=grid.composer.command(run.job.overrides) if grid.sweep else grid.command,
            sweep_command=grid.command if grid.sweep else "",
            settings=chosen[n],
            swept=grid.swept,
            gate_exempt=run.job.config.gate.active and n in baselines,
        )
        evaluation = run.evaluation if isinstance(run.evaluation, Evaluation) else None
        yield write_job(grid, run.job, record, evaluation, hydra_files)


def _beforehand(runs: Sequence[JobRun]) -> Iterator[str]:
    for run in runs:
        yield from run.experiment.warnings
        if warning := end_warning(run.job.config.model):
            yield warning


def _afterwards(runs: Sequence[JobRun], context: RunContext) -> Iterator[str]:
    """Doubts about the answers, and what was paid for and brought none."""
    yield from dict.fromkeys(warning for run in runs for warning in run.model_warnings)
    unused = {key for run in runs for query in run.unused for key in query.receipts}
    if bought := len(unused & context.unbilled):
        yield (
            f"The cost includes {counted(bought, 'answer')} that the earlier model gave before it "
            "was gone. They are stored, and not used."
        )
    queries = dict.fromkeys(q for run in runs for q in run.queries if q.receipts)
    if empty := sum(query.answers.empty for query in queries):
        yield (
            f"The store holds an empty reply for {counted(empty, 'request')}. After "
            "`fairicl store prune --empty --yes`, the next run asks again."
        )
    if cut := sum(query.answers.cut_off for query in queries):
        yield (
            f"The token limit cut {counted(cut, 'answer')} short of a label. A higher "
            "model.max_tokens may mend that, but buys every answer again."
        )
    if (doubtful := context.budget.doubtful) >= 5e-5:
        yield (
            f"Calls that brought no reply, or no token count, may add up to {dollars(doubtful)} "
            "to the cost shown."
        )


def _export(
    file: Path, runs: Sequence[JobRun], records: Sequence[RunRecord], context: RunContext
) -> list[FairiclError]:
    if not all(record.finished for record in records):
        # It may hold the only other copy of a whole sweep's answers.
        return [RunError(f"{file} was not written, since it would lack answers.")]
    queries = dict.fromkeys(query for run in runs for query in run.queries)
    readings = (record for query in queries for record in query.readings(context.store))
    retrievals = {query.retrieval for run in runs for query in run.queries}
    neighbours = {key for one in retrievals if one for key in one.selector.keys}
    try:
        written = export_readings(context.store, file, readings, neighbours)
    except FairiclError as error:
        return [error]
    context.progress.note(
        f"Exported {written.replies:,} answers to {file}, with only the part of each that was read."
    )
    return []
