"""Runs a grid: prepare every job, buy their answers as one plan, then write and log each."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from omegaconf import OmegaConf

from fairicl.config.compose import Grid
from fairicl.errors import FairiclError, RunError
from fairicl.experiment import Experiment, Outcome
from fairicl.models.presets import end_warning
from fairicl.pipeline.buying import Buyer
from fairicl.pipeline.workbench import Workbench
from fairicl.progress import SILENT, Progress
from fairicl.reporting import RunRecord, write_sweep
from fairicl.reporting.pairing import baseline_of
from fairicl.reporting.quote import Quote
from fairicl.reporting.tracking import log_runs
from fairicl.store import export_answers
from fairicl.sweep.folders import check_destinations, write_job
from fairicl.sweep.header import header
from fairicl.sweep.launch import launcher_for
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


def run_grid(grid: Grid, progress: Progress = SILENT) -> Finished:
    started = time.time()
    spending = grid.jobs[0].config.spending
    with Workbench(spending, progress) as bench:
        runs = [JobRun(job, Experiment.prepare(job.config, bench)) for job in grid.jobs]
        # A run with twins is compared with its baseline on them, so the baseline gets twins too.
        for run, baseline in zip(runs, baseline_of(list(map(settings, runs))), strict=True):
            if run.job.config.twins:
                run.twins = True
                if baseline is not None:
                    runs[baseline].twins = True
        skip_retired(runs, bench)
        progress.show(header([run.experiment for run in runs]))
        for warning in dict.fromkeys(_beforehand(runs)):
            progress.warn(warning)

        if not spending.dry_run:
            check_destinations(grid, bench)
        buyer = Buyer(bench, launcher_for(grid))
        waiting = runs
        while waiting:
            outcomes = buyer.run([run.experiment.run(twins=run.twins) for run in waiting])
            if spending.dry_run:
                return Finished(quote=buyer.quote)
            for run, outcome, asked in zip(waiting, outcomes, buyer.asked, strict=True):
                run.outcome, run.asked = outcome, asked
            waiting = replace_gone(waiting, buyer)

        for warning in _afterwards(runs, bench):
            progress.warn(warning)
        records = list(_write(grid, runs))
        if grid.sweep:
            OmegaConf.save(grid.master, grid.folder / "multirun.yaml")
            write_sweep(records, grid.folder, grid.command)
        faults = _export(spending.export, runs, records, bench) if spending.export else []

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
    return Finished(records, logged=True, faults=faults)


def _write(grid: Grid, runs: Sequence[JobRun]) -> Iterator[RunRecord]:
    chosen = list(map(settings, runs))
    baselines = baseline_of(chosen)
    for n, run in enumerate(runs):
        record = make_record(
            run,
            name=run_name(run, grid.swept),
            command=grid.composer.command(run.job.overrides) if grid.sweep else grid.command,
            settings=chosen[n],
            swept=grid.swept,
            gate_exempt=run.job.config.gate.active and n in baselines,
        )
        outcome = run.outcome if isinstance(run.outcome, Outcome) else None
        yield write_job(grid, run.job, record, outcome)


def _beforehand(runs: Sequence[JobRun]) -> Iterator[str]:
    for run in runs:
        yield from run.experiment.warnings
        if warning := end_warning(run.job.config.model):
            yield warning


def _afterwards(runs: Sequence[JobRun], bench: Workbench) -> Iterator[str]:
    """Doubts about the answers, and what was paid for and brought none."""
    yield from dict.fromkeys(warning for run in runs for warning in run.model_warnings)
    unused = {key for run in runs for question in run.unused for key in question.receipts}
    if bought := len(unused & bench.unclaimed):
        yield (
            f"The cost includes {counted(bought, 'answer')} that the earlier model gave before it "
            "was gone. They are stored, and not used."
        )
    questions = dict.fromkeys(q for run in runs for q in run.asked if q.receipts)
    if empty := sum(question.answers.empty for question in questions):
        yield (
            f"The store holds an empty reply for {counted(empty, 'request')}. After "
            "`fairicl store prune --empty --yes`, the next run asks again."
        )
    if cut := sum(question.answers.cut_off for question in questions):
        yield (
            f"The token limit cut {counted(cut, 'answer')} short of a label. A higher "
            "model.max_tokens may mend that, but buys every answer again."
        )
    if (doubtful := bench.budget.doubtful) >= 5e-5:
        yield (
            f"Calls that brought no reply, or no token count, may add up to {dollars(doubtful)} "
            "to the cost shown."
        )


def _export(
    file: Path, runs: Sequence[JobRun], records: Sequence[RunRecord], bench: Workbench
) -> list[FairiclError]:
    if not all(record.finished for record in records):
        # It may hold the only other copy of a whole sweep's answers.
        return [RunError(f"{file} was not written, since it would lack answers.")]
    replies = {key for run in runs for question in run.asked for key in question.receipts}
    neighbours = {key for source in bench.demonstrators for key in source.keys}
    try:
        export_answers(bench.store, file, replies, neighbours)
    except FairiclError as error:
        return [error]
    bench.progress.note(f"Exported {len(replies):,} answers to {file}.")
    return []
