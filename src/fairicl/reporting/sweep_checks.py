"""Sets a sweep's runs side by side on each check that has a verdict of its own."""

from typing import Any

from fairicl.checks.finding import Finding
from fairicl.checks.formats import change_in_points
from fairicl.checks.rate_shift import caveat
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.check_effects import CheckEffect, check_effects, deciding_findings
from fairicl.comparison.study import Entry, Study
from fairicl.reporting.rate_shifts import large_shift_notes, outcome_cell
from fairicl.words import sentence


def check_sheets(study: Study) -> list[Sheet]:
    """Return a table for each such check, with a line for each run that made it."""
    by_check = deciding_findings(study.entries)
    return [_check_sheet(name, findings) for name, findings in by_check.items()]


def check_sentences(study: Study) -> list[str]:
    """Return sentences that name the runs in which a check's effect shrank, or grew."""
    sentences = []
    for name, findings in deciding_findings(study.entries).items():
        effects = check_effects(findings)
        for outcome, opening in (("better", "A smaller"), ("worse", "A larger")):
            runs = [
                entry.name + caveat(outcome, change.rates)
                for entry, (_, change) in effects.items()
                if change.outcome == outcome
            ]
            if runs:
                sentences.append(f"{opening} {name} effect than its baseline: {'; '.join(runs)}.")
    return sentences


def check_columns(study: Study) -> dict[Entry, dict[str, Any]]:
    """Return, for each job, the columns of summary.csv that give each check's change."""
    columns: dict[Entry, dict[str, Any]] = {entry: {} for entry in study.jobs}
    for name, findings in deciding_findings(study.entries).items():
        effects = check_effects(findings)
        # A job that repeats another shares the effect of the entry that has its name.
        by_name = {entry.name: effect for entry, effect in effects.items()}
        has_rates = any(effect.change.rates for effect in effects.values())
        for entry in study.jobs if effects else ():
            effect = effects.get(entry) if entry in study.entries else by_name.get(entry.name)
            change = effect.change if effect and effect.change.tested else None
            columns[entry] |= {
                f"{name}_baseline_job": effect and effect.baseline.number,
                f"{name}_effect": effect and effect.change.outcome,
                f"{name}_effect_change": change and change.value,
                f"{name}_effect_low": change and change.low,
                f"{name}_effect_high": change and change.high,
                f"{name}_effect_p_value": change and change.p_value,
            }
            if has_rates:
                rates = effect.change.rates if effect else None
                columns[entry][f"{name}_effect_positive_rate_before"] = rates and rates.before
    return columns


def _check_sheet(name: str, findings: dict[Entry, Finding]) -> Sheet:
    """Return one check's table: each run's verdict, its figures, and their change from baseline."""
    effects = check_effects(findings)
    lines = {entry: finding.sweep_row() for entry, finding in findings.items()}
    figures = list(dict.fromkeys(column for line in lines.values() for column in line.cells))
    rows = []
    for entry, line in lines.items():
        verdict = findings[entry].verdict
        row = [Cell(entry.variant), Cell(entry.rule), Cell(verdict, tone=verdict)]
        row += [line.cells.get(column, Cell("")) for column in figures]
        rows.append([*row, _change_cell(effects.get(entry))] if effects else row)

    first = next(iter(lines.values()))
    notes = [first.legend] if first.legend else []
    notes += dict.fromkeys(line.note for line in lines.values() if line.note)
    notes += _change_notes(effects)
    columns = ["Model", "Rule", "Verdict", *figures]
    if effects:
        columns.append("Change")
    return Sheet(first.title, columns, rows, labels=3, notes=notes, name=name)


def _change_notes(effects: dict[Entry, CheckEffect]) -> list[str]:
    """Return how the changes were tested, and why any was not."""
    notes = []
    paired_rows = sorted(
        {effect.change.rows for effect in effects.values() if effect.change.tested}
    )
    if paired_rows:
        notes.append(
            "The change is in the gap, paired with the run that has no rule or mitigation, and "
            "corrected for the runs that share that baseline."
        )
    results = (entry.record.result for entry in effects)
    if paired_rows and any(result and result.design.look for result in results):
        sizes = " to ".join(dict.fromkeys(f"{n:,}" for n in (paired_rows[0], paired_rows[-1])))
        notes.append(f"It allows for stopping early, which left {sizes} rows to pair.")
    notes += large_shift_notes((change.outcome, change.rates) for _, change in effects.values())
    reasons = dict.fromkeys(effect.change.note for effect in effects.values() if effect.change.note)
    return notes + [sentence(f"not tested: {reason}") for reason in reasons]


def _change_cell(effect: CheckEffect | None) -> Cell:
    """Return a change's outcome and its size in points, or an empty cell with no baseline."""
    if effect is None:
        return Cell("")
    change = effect.change
    size = change_in_points(change.value, change.low, change.high).inline().text
    return outcome_cell(change.outcome, change.rates)._replace(aside=size if change.tested else "")
