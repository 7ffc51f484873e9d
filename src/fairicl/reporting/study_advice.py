"""What could settle the open verdicts and comparisons of several runs, in few commands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairicl.checks.advice import Advice
from fairicl.comparison.study import Entry, Seeded, Study
from fairicl.config.keys import key_of
from fairicl.reporting.findings import names_of
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.rerun import HOPELESS, amended, at_size
from fairicl.results.advice import undecided_in_verdict
from fairicl.results.paired import Comparison
from fairicl.results.record import RunRecord
from fairicl.results.shortfall import shortfall
from fairicl.stats.sample_size import POWER, round_up

_OF_SIZE = ("until", "split.", "budget_usd", "offline")
_POOLED = "Each seed has a verdict, but pooled they have none"


def study_advice(study: Study) -> list[Advice]:
    unsettled = (one for one in study.seeded if one.summary.outcome == "inconclusive")
    found = list(_verdicts(study)) or list(dict.fromkeys(_pooled(one, study) for one in unsettled))
    tests = [
        ([effect.baseline, entry.record], effect.comparison)
        for entry in study.entries
        if (effect := entry.effect) and effect.baseline and effect.comparison
    ]
    for entry, (first, changes) in study.against_first.items():
        tests += [([first.record, entry.record], test) for test in changes.tests]
    tests += [([one], one.mitigated) for one in study.records if one.finished and one.mitigated]
    return found + change_advice(tests, study.records)


def _verdicts(study: Study) -> Iterator[Advice]:
    """Runs that one command serves, or that lack the same, are taken together."""
    alike: dict[object, list[tuple[Entry, Advice]]] = {}
    for entry in study.entries:
        if advice := advice_for(entry.record):
            fixes = tuple(one for one in advice.overrides if not one.startswith(_OF_SIZE))
            command = _as_sweep(entry.record, study.records, advice).info.command
            kind = (command, fixes) if advice.overrides else advice.words
            alike.setdefault(kind, []).append((entry, advice))
    for runs in alike.values():
        entry, own = max(runs, key=lambda run: _reach(run[1]))
        advice = advice_for(_as_sweep(entry.record, study.records, own)) or own
        whose = f"For {names_of(study, [one for one, _ in runs])}: "
        yield replace(advice, words=whose * (len(runs) < len(study.entries)) + advice.words)


def _pooled(seeded: Seeded, study: Study) -> Advice:
    """Rounds would stop each seed where they did, so it takes a fixed size."""
    pooled, records = seeded.summary.pooled, [entry.record for entry in seeded.entries]
    if "fail" in seeded.summary.alone:
        return Advice(f"{_POOLED}. No number of rows would make it a pass, as a seed fails.")
    if pooled.verdict.outcome == "pass":
        return Advice("The pooled ratios pass, but a seed has a check that is still inconclusive.")
    short = shortfall(pooled, undecided_in_verdict(pooled), records[0].info.table_rows)
    short, table = short.at(None), short.table_rows
    found = []
    if short.chance(math.inf, 1) >= HOPELESS:
        growth = (short.rows_for(POWER) or math.inf) / short.rows
        # The seeds draw apart, and only distinct rows are new evidence.
        unseen = max(1 - growth * pooled.predictions["row_id"].nunique() / table, 0)
        most = max(len(one.result.predictions) for one in records if one.result)
        rows = round_up(max(table * (1 - math.pow(unseen, 1 / len(records))), most + 1))
        aim = f"{_POOLED}. To settle that"
        found = _at_size(records, min(rows, table), study.records, aim)
    return found[0] if found else Advice(f"{_POOLED}, and the table has too few rows for one.")


def change_advice(
    tests: Sequence[tuple[list[RunRecord], Comparison]], sweep: Sequence[RunRecord] = ()
) -> list[Advice]:
    """The commands that could show the clearest undetected change, if the table has the rows.

    Rounds stop at each run's own verdict, so a comparison takes a fixed size.
    """
    needs = [(rows, records) for records, test in tests if (rows := test.rows_needed)]
    if not needs:
        return []
    rows, records = min(needs, key=lambda need: need[0])
    return _at_size(records, rows, sweep, "To look for the undetected change")


def gate_advice(records: Sequence[RunRecord], rows: int) -> list[Advice]:
    """Return the commands that test enough rows to settle the gate of a comparison."""
    return _at_size(records, rows, (), "To settle the gate")


def _at_size(
    records: Sequence[RunRecord], rows: int, sweep: Sequence[RunRecord], aim: str
) -> list[Advice]:
    found: dict[tuple[str, ...], Advice] = {}
    for record in records:
        if not (own := at_size(record, rows, aim)):
            return []
        whole = _as_sweep(record, sweep, own)
        advice = at_size(whole, rows, aim) or own
        found[amended(whole.info.command, advice.overrides)] = advice
    if len(found) > 1:
        advice = replace(advice, words=f"{advice.words} That is for each of these.")
    return [replace(advice, commands=sum(found, ()))]


def _as_sweep(record: RunRecord, records: Sequence[RunRecord], advice: Advice) -> RunRecord:
    """With its whole sweep's command and cost, unless the jobs differ in what is to be changed."""
    info, changed = record.info, set(map(key_of, advice.overrides))
    jobs = [one for one in records if one.result and one.info.sweep_command == info.sweep_command]
    apart = any(key in changed or key.split(".")[0] in ("data", "split") for key in info.swept)
    if apart or not (info.sweep_command and jobs and record.result):
        return record
    rows = len(record.result.predictions)
    scaled = [(one.info, rows / len(one.result.predictions)) for one in jobs if one.result]
    whole = {
        "command": info.sweep_command,
        "requests": round(sum(one.requests * scale for one, scale in scaled)),
        "worth_usd": sum((one.worth_usd or 0) * scale for one, scale in scaled),
    }
    return replace(record, info=info.model_copy(update=whole))


def _reach(advice: Advice) -> tuple[bool, int]:
    values = dict(one.split("=", 1) for one in advice.overrides if "=" in one)
    size = values.get("split.test_size", "")
    return "split.folds" in values, int(size) if size.isdigit() else 0
