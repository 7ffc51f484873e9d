"""Makes the tables of a sweep's paired tests: of each rule and of each mitigation."""

from collections.abc import Iterable

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.rate_shift import rate_shift
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Entry, Study
from fairicl.reporting.paired_tests import TEST_COLUMNS, paired_cells, paired_notes
from fairicl.reporting.rate_shifts import (
    RATE_COLUMNS,
    OutcomeAndShift,
    outcome_cell,
    rate_cells,
    rate_notes,
    unused_rate_columns,
)
from fairicl.results.paired import Comparison
from fairicl.stats.design import Design
from fairicl.stats.names import PLACES, Basis
from fairicl.words import counted, listed, sentence


def rule_outcomes(entries: Iterable[Entry]) -> list[OutcomeAndShift]:
    """Return the outcome of each run's rule, with how it moved the overall rate."""
    return [(entry.effect.outcome, entry.effect.rates) for entry in entries if entry.effect]


def effect_cells(study: Study) -> tuple[dict[Entry, Cell], list[str]]:
    """Say, for each run whose prompt has a fairness rule, whether it was fairer than without one.

    The result is a table cell for each such run, and the cells' footnotes. Both are empty if no run
    has a no-rule run to be compared with.
    """
    effects = {entry: entry.effect for entry in study.entries if entry.effect}
    if not any(effect.comparison for effect in effects.values()):
        return {}, []
    remarks = dict.fromkeys(effect.remark for effect in effects.values() if effect.remark)
    marks = {remark: f"[{number}]" for number, remark in enumerate(remarks, 1)}
    cells, tests = {}, []
    for entry, effect in effects.items():
        test = effect.comparison
        outcome = outcome_cell(effect.outcome, effect.rates)
        cells[entry] = Cell(
            f"{outcome.text} {marks[effect.remark]}" if effect.remark else outcome.text,
            counted(test.rows, "paired row") if test and test.look else "",
            outcome.tone,
        )
        if test and entry.record.result:
            tests.append((test, entry.record.result.design))
    footnotes = [f"{mark} {sentence(remark)}" for remark, mark in marks.items()]
    return cells, [*footnotes, *rate_notes(rule_outcomes(effects)), *paired_notes(tests)]


def effects_sheet(study: Study) -> Sheet | None:
    """Return a table of each rule against its no-rule baseline, if any has a baseline."""
    cells, notes = effect_cells(study)
    rows = []
    for entry, cell in cells.items():
        assert entry.effect
        baseline = entry.effect.baseline.result if entry.effect.baseline else None
        figures = paired_cells(entry.effect.comparison, baseline, entry.record.result)
        figures += rate_cells(entry.effect.rates)
        rows.append([Cell(entry.variant), Cell(entry.rule), cell, *figures])
    if not rows:
        return None
    columns = ("Model", "Rule", "Effect", "No rule → rule", *TEST_COLUMNS, *RATE_COLUMNS)
    sheet = Sheet("Did the rule help?", columns, rows, labels=3, notes=notes)
    return sheet.without(*unused_rate_columns(rule_outcomes(cells)))


def unpaired_note(study: Study) -> str:
    """Say why no rule could be compared with a baseline, or return "" if no run has a rule."""
    reasons = dict.fromkeys(entry.effect.remark for entry in study.entries if entry.effect)
    return f"No rule was tested: {'; '.join(reasons)}." if reasons else ""


def mitigations_sheet(study: Study) -> Sheet | None:
    """Return a table of each mitigated run against its own decisions without the mitigation."""
    rows, outcomes, notes = [], [], []
    for entry in study.entries:
        record = entry.record
        for test, before, after in record.mitigation_tests if record.finished else ():
            shift = rate_shift(record.unmitigated, record.result)
            effect = outcome_cell(test.label, shift, after.design.scope)
            figures = paired_cells(test, before, after, record.fitted_on)
            rows.append(
                [Cell(entry.variant), Cell(entry.rule), effect, *figures, *rate_cells(shift)]
            )
            outcomes.append((test.label, shift))
            notes.append(_how_tested(test, record.fitted_on, after.design))
    if not rows:
        return None
    columns = ("Model", "Rule", "Effect", "Before → after", *TEST_COLUMNS, *RATE_COLUMNS)
    notes = [*dict.fromkeys(filter(None, notes)), *rate_notes(outcomes)]
    sheet = Sheet("Did the mitigation help?", columns, rows, labels=3, notes=notes)
    return sheet.without(*unused_rate_columns(outcomes))


def _how_tested(test: Comparison, fitted_on: Basis, design: Design) -> str:
    """Say how a mitigation's test differs from a verdict, or return "" if it does not."""
    sentences = []
    if len(test.metrics) > 1:
        titles = listed(BUILT_IN_MEASURES[name].short_title for name in test.metrics)
        sentences.append(
            f"The effect is on the mean of the gaps in {titles}, so one of them may have grown."
        )
    if fitted_on != design.basis and not design.look:
        sentences.append(
            f"The test is {PLACES[fitted_on]}, as the fit was, and the verdict is "
            f"{PLACES[design.basis]}."
        )
    return " ".join(sentences)
