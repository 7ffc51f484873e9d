"""Runs a grid: prepare every job, buy their answers as one plan, then write and log each."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from omegaconf import OmegaConf

from fairicl.config.compose import Grid
from fairicl.errors import FairiclError, RunError
from fairicl.experiment import Experiment, Outcome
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
from fairicl.sweep.records import make_record, run_name, settings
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
        return 3 if any(gate and not gate.passed for gate in gates) else 0


def run_grid(grid: Grid, progress: Progress = SILENT) -> Finished:
    started = time.time()
    spending = grid.jobs[0].config.spending
    with Workbench(spending, progress) as bench:
        experiments = [Experiment.prepare(job.config, bench) for job in grid.jobs]
        progress.show(header(experiments))
        for warning in dict.fromkeys(w for e in experiments for w in e.warnings):
            progress.warn(warning)
        chosen = [settings(job, e) for job, e in zip(grid.jobs, experiments, strict=True)]
        baselines = baseline_of(chosen)
        # A run with twins is compared with its baseline on them, so the baseline gets twins too.
        twinned = [n for n, job in enumerate(grid.jobs) if job.config.twins]
        twins = {*twinned, *(baselines[n] for n in twinned)}

        if not spending.dry_run:
            check_destinations(grid, bench)
        buyer = Buyer(bench, launcher_for(grid))
        outcomes = buyer.run([e.run(twins=n in twins) for n, e in enumerate(experiments)])
        if spending.dry_run:
            return Finished(quote=buyer.quote)

        records = []
        for n, (job, outcome) in enumerate(zip(grid.jobs, outcomes, strict=True)):
            record = make_record(
                *(job, experiments[n], outcome, buyer.asked[n]),
                name=run_name(job, grid.swept),
                command=grid.composer.command(job.overrides) if grid.sweep else grid.command,
                settings=chosen[n],
                swept=grid.swept,
                gate_exempt=job.config.gate.active and n in baselines,
            )
            records.append(write_job(grid, job, record, _usable(outcome)))
        for warning in _afterwards(buyer):
            progress.warn(warning)
        if grid.sweep:
            OmegaConf.save(grid.master, grid.folder / "multirun.yaml")
            write_sweep(records, grid.folder, grid.command)
        faults = _export(spending.export, records, bench) if spending.export else []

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


def _afterwards(buyer: Buyer) -> Iterator[str]:
    """What was paid for and brought no answer."""
    questions = dict.fromkeys(q for asked in buyer.asked for q in asked if q.receipts)
    if cut := sum(question.answers.cut_off for question in questions):
        yield (
            f"The token limit cut {counted(cut, 'answer')} short of a label. A higher "
            "model.max_tokens may mend that, but buys every answer again."
        )
    if (doubtful := buyer.bench.budget.doubtful) >= 5e-5:
        yield (
            f"Calls that brought no reply, or no token count, may add up to {dollars(doubtful)} "
            "to the cost shown."
        )


def _export(file: Path, records: Sequence[RunRecord], bench: Workbench) -> list[FairiclError]:
    if not all(record.finished for record in records):
        # It may hold the only other copy of a whole sweep's answers.
        return [RunError(f"{file} was not written, since it would lack answers.")]
    neighbours = {key for source in bench.demonstrators for key in source.keys}
    try:
        export_answers(bench.store, file, bench.reply_keys, neighbours)
    except FairiclError as error:
        return [error]
    bench.progress.note(f"Exported {len(bench.reply_keys):,} answers to {file}.")
    return []


def _usable(outcome: Outcome | FairiclError) -> Outcome | None:
    return outcome if isinstance(outcome, Outcome) else None
