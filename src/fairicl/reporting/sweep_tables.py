"""Makes the tables of a sweep's paired tests: of each rule and of each mitigation."""

from fairicl.checks.section import change_tone
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Entry, Study
from fairicl.reporting.paired_tests import TEST_COLUMNS, paired_cells, paired_notes
from fairicl.words import counted, sentence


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
        cells[entry] = Cell(
            f"{effect.outcome} {marks[effect.remark]}" if effect.remark else effect.outcome,
            counted(test.rows, "paired row") if test and test.look else "",
            change_tone(effect.outcome),
        )
        if test and entry.record.result:
            tests.append((test, entry.record.result.design))
    footnotes = [f"{mark} {sentence(remark)}" for remark, mark in marks.items()]
    return cells, [*footnotes, *paired_notes(tests)]


def effects_sheet(study: Study) -> Sheet | None:
    """Return a table of each rule against its no-rule baseline, if any has a baseline."""
    cells, notes = effect_cells(study)
    rows = []
    for entry, cell in cells.items():
        assert entry.effect
        baseline = entry.effect.baseline.result if entry.effect.baseline else None
        figures = paired_cells(entry.effect.comparison, baseline, entry.record.result)
        rows.append([Cell(entry.variant), Cell(entry.rule), cell, *figures])
    columns = ("Model", "Rule", "Effect", "No rule → rule", *TEST_COLUMNS)
    return Sheet("Did the rule help?", columns, rows, labels=3, notes=notes) if rows else None


def unpaired_note(study: Study) -> str:
    """Say why no rule could be compared with a baseline, or return "" if no run has a rule."""
    reasons = dict.fromkeys(entry.effect.remark for entry in study.entries if entry.effect)
    return f"No rule was tested: {'; '.join(reasons)}." if reasons else ""


def mitigations_sheet(study: Study) -> Sheet | None:
    """Return a table of each mitigated run against its own decisions without the mitigation."""
    rows = []
    for entry in study.entries:
        record = entry.record
        for test, before, after in record.mitigation_tests if record.finished else ():
            effect = Cell(test.label + after.design.scope, tone=change_tone(test.label))
            figures = paired_cells(test, before, after, record.fitted_on)
            rows.append([Cell(entry.variant), Cell(entry.rule), effect, *figures])
    columns = ("Model", "Rule", "Effect", "Before → after", *TEST_COLUMNS)
    return Sheet("Did the mitigation help?", columns, rows, labels=3) if rows else None
