"""Says, in few commands, what could settle a sweep's inconclusive verdicts and comparisons."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairicl.checks.advice import Advice
from fairicl.comparison.study import Entry, SeedFamily, Study
from fairicl.config.keys import key_of
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.rerun import MIN_USEFUL_CHANCE, amended, fixed_size_advice
from fairicl.reporting.sweep_summary import names_of
from fairicl.results.advice import undecided_in_verdict
from fairicl.results.paired import Comparison
from fairicl.results.record import RunRecord
from fairicl.results.shortfall import shortfall
from fairicl.stats.sample_size import POWER, round_up

_SIZE_SETTINGS = ("until", "split.", "budget_usd", "offline")
"""The starts of the overrides that only make a run larger, and in which runs may differ."""
_POOLED_IS_INCONCLUSIVE = "Each seed has a verdict, but pooled they have none"


def study_advice(study: Study) -> list[Advice]:
    """Return advice on the runs' verdicts or their pooled seeds, and on undetected changes."""
    on_verdicts = list(_verdict_advice(study))
    if not on_verdicts:
        pooled = (
            family for family in study.seed_families if family.summary.outcome == "inconclusive"
        )
        on_verdicts = list(dict.fromkeys(_pooled_advice(family, study) for family in pooled))
    return on_verdicts + change_advice(list(_paired_tests(study)), study.records)


def _paired_tests(study: Study) -> Iterator[tuple[list[RunRecord], Comparison]]:
    """Yield every paired test in a sweep, with the runs that it was made from."""
    for entry in study.entries:
        if (effect := entry.effect) and effect.baseline and effect.comparison:
            yield [effect.baseline, entry.record], effect.comparison
    records = study.records
    for contrast in study.contrasts:
        for test in contrast.changes.tests if contrast.changes else ():
            yield [records[contrast.first], records[contrast.other]], test
    for record in records:
        for mitigation in record.mitigation_tests if record.finished else ():
            yield [record], mitigation.comparison


def _verdict_advice(study: Study) -> Iterator[Advice]:
    """Yield advice once for all the runs that one command serves, or that lack the same thing."""
    alike: dict[object, list[tuple[Entry, Advice]]] = {}
    for entry in study.entries:
        if advice := advice_for(entry.record):
            fixes = tuple(fix for fix in advice.overrides if not fix.startswith(_SIZE_SETTINGS))
            command = _as_sweep(entry.record, study.records, advice).info.command
            key = (command, fixes) if advice.overrides else advice.words
            alike.setdefault(key, []).append((entry, advice))
    for runs in alike.values():
        entry, largest = max(runs, key=lambda run: _size_asked(run[1]))
        advice = advice_for(_as_sweep(entry.record, study.records, largest)) or largest
        if len(runs) < len(study.entries):
            names = names_of(study, [entry for entry, _ in runs])
            advice = replace(advice, words=f"For {names}: {advice.words}")
        yield advice


def _size_asked(advice: Advice) -> tuple[bool, int]:
    """Return a key that sorts advice by the rows that it tests. Folds test the whole table."""
    values = dict(override.split("=", 1) for override in advice.overrides if "=" in override)
    size = values.get("split.test_size", "")
    return "split.folds" in values, int(size) if size.isdigit() else 0


def _pooled_advice(family: SeedFamily, study: Study) -> Advice:
    """Return advice for seeds that each have a verdict, but whose pooled verdict is inconclusive.

    It is for a test set of a fixed size, because rounds would stop each seed where they did before.
    """
    pooled, records = family.summary.pooled, [entry.record for entry in family.entries]
    if "fail" in family.summary.alone:
        return Advice(
            f"{_POOLED_IS_INCONCLUSIVE}. No number of rows would make it a pass, as a seed fails."
        )
    if pooled.verdict.criterion_outcome == "pass":
        return Advice("The pooled ratios pass, but a seed has a check that is still inconclusive.")
    short = shortfall(pooled, undecided_in_verdict(pooled), records[0].info.table_rows).at(None)
    table_rows = short.table_rows
    if short.chance(math.inf, 1) >= MIN_USEFUL_CHANCE:
        growth = (short.rows_for(POWER) or math.inf) / short.rows
        # The seeds draw their rows independently, and only distinct rows are new evidence.
        share_unseen = max(1 - growth * pooled.predictions["row_id"].nunique() / table_rows, 0)
        rows_per_seed = table_rows * (1 - math.pow(share_unseen, 1 / len(records)))
        largest = max(len(record.result.predictions) for record in records if record.result)
        rows = min(round_up(max(rows_per_seed, largest + 1)), table_rows)
        aim = f"{_POOLED_IS_INCONCLUSIVE}. To settle that"
        if advice := _commands_at_size(records, rows, study.records, aim):
            return advice[0]
    return Advice(f"{_POOLED_IS_INCONCLUSIVE}, and the table has too few rows for one.")


def change_advice(
    tests: Sequence[tuple[list[RunRecord], Comparison]], sweep: Sequence[RunRecord] = ()
) -> list[Advice]:
    """Return the commands that could detect the largest undetected change, if the table allows.

    They are for a test set of a fixed size, because rounds stop at each run's own verdict.
    """
    needs = [(test.rows_needed, records) for records, test in tests if test.rows_needed]
    if not needs:
        return []
    rows, records = min(needs, key=lambda need: need[0])
    return _commands_at_size(records, rows, sweep, "To look for the undetected change")


def gate_advice(records: Sequence[RunRecord], rows: int) -> list[Advice]:
    """Return the commands that test enough rows to settle the gate of a comparison."""
    return _commands_at_size(records, rows, (), "To settle the gate")


def _commands_at_size(
    records: Sequence[RunRecord], rows: int, sweep: Sequence[RunRecord], aim: str
) -> list[Advice]:
    """Return one piece of advice that repeats all these runs with so many rows, if each can be."""
    commands: dict[str, None] = {}
    for record in records:
        alone = fixed_size_advice(record, rows, aim)
        if alone is None:
            return []
        whole = _as_sweep(record, sweep, alone)
        advice = fixed_size_advice(whole, rows, aim) or alone
        commands |= dict.fromkeys(amended(whole.info.command, advice.overrides))
    if len(commands) > 1:
        advice = replace(advice, words=f"{advice.words} That is for each of these commands.")
    return [replace(advice, commands=tuple(commands))]


def _as_sweep(record: RunRecord, records: Sequence[RunRecord], advice: Advice) -> RunRecord:
    """Return a job with its whole sweep's command and cost, so that advice is about the sweep.

    The job is returned as it is if the sweep varies the data, or a setting that the advice changes.
    """
    info, changed = record.info, set(map(key_of, advice.overrides))
    jobs_differ = any(
        key in changed or key.split(".")[0] in ("data", "split") for key in info.swept
    )
    if jobs_differ or not (info.sweep_command and record.result):
        return record
    rows = len(record.result.predictions)
    scaled_jobs = [
        (job.info, rows / len(job.result.predictions))
        for job in records
        if job.result and job.info.sweep_command == info.sweep_command
    ]
    if not scaled_jobs:
        return record
    of_sweep = {
        "command": info.sweep_command,
        "requests": round(sum(job.requests * scale for job, scale in scaled_jobs)),
        "worth_usd": sum((job.worth_usd or 0) * scale for job, scale in scaled_jobs),
    }
    return replace(record, info=info.model_copy(update=of_sweep))
