"""Tables that compare runs, for the terminal and the page."""

import math
from collections import Counter
from typing import NamedTuple

from fairicl.checks.formats import NOTHING, number, p_value, ratio_text, signed, span
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.measures import MAIN_RATIOS, SHORT_NAMES
from fairicl.checks.section import change_tone
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Entry, Study
from fairicl.notices import Notice
from fairicl.reporting.paired_notes import paired_notes
from fairicl.reporting.run_parts import accuracy_change, estimate_cell
from fairicl.results.paired import Comparison
from fairicl.results.result import Result
from fairicl.stats.names import NOT_TESTED, RATIO_METRICS, Basis
from fairicl.words import counted, sentence

PAIRED = ("Change", "p", "Accuracy, points")
_SHADES = (0.02, 0.08, 0.2)


def effect_cells(study: Study) -> tuple[dict[Entry, Cell], list[str]]:
    """Each rule's effect in a word, and the footnotes. Empty where no run has a baseline."""
    ruled = {entry: entry.effect for entry in study.entries if entry.effect}
    if not any(effect.comparison for effect in ruled.values()):
        return {}, []
    remarks = dict.fromkeys(effect.remark for effect in ruled.values() if effect.remark)
    marks = {remark: f" [{n}]" for n, remark in enumerate(remarks, 1)}
    cells = {
        entry: Cell(
            effect.outcome + marks.get(effect.remark, ""),
            counted(test.rows, "paired row") if (test := effect.comparison) and test.look else "",
            change_tone(effect.outcome),
        )
        for entry, effect in ruled.items()
    }
    tests = [
        (effect.comparison, entry.record.result.design)
        for entry, effect in ruled.items()
        if effect.comparison and entry.record.result
    ]
    footnotes = [f"{mark} {sentence(remark)}".strip() for remark, mark in marks.items()]
    return cells, [*footnotes, *paired_notes(tests)]


def effects_sheet(study: Study) -> Sheet | None:
    cells, notes = effect_cells(study)
    rows = []
    for entry, cell in cells.items():
        assert entry.effect
        base = entry.effect.baseline.result if entry.effect.baseline else None
        figures = paired_cells(entry.effect.comparison, base, entry.record.result)
        rows.append([Cell(entry.variant), Cell(entry.rule), cell, *figures])
    columns = ("Model", "Rule", "Effect", "No rule → rule", *PAIRED)
    return Sheet("Did the rule help?", columns, rows, 3, notes) if rows else None


def against_first_sheet(study: Study) -> Sheet | None:
    rows = []
    for entry, (first, changes) in study.against_first.items():
        figures, basis = changes.metrics, changes.matched.design.basis
        ranked = sorted(changes.tests, key=lambda t: (t.label != changes.verdict, t.p_adjusted))
        test = ranked[0] if ranked else None
        rows.append(
            [
                Cell(f"{entry.variant} against {first.variant}"),
                Cell(entry.rule),
                Cell(changes.verdict, tone=change_tone(changes.verdict)),
                Cell(f"{len(changes.changed):,} of {changes.rows:,}"),
                Cell(f"+{figures['to_positive']:,} -{figures['to_negative']:,}"),
                *paired_cells(test, changes.old, changes.new, basis),
            ]
        )
    columns = ("Model", "Rule", "Fairness", "Changed", "Positives", "First → this", *PAIRED)
    note = Notice(
        "paired_by_row",
        "Paired by row, with Holm's correction.",
        fix="`fairicl compare` on two jobs gives each group.",
    )
    notes = paired_notes(
        (test, changes.matched.design)
        for _, changes in study.against_first.values()
        for test in changes.tests
        if changes.verdict == test.label
    )
    return Sheet("Against the first job", columns, rows, 3, (note, *notes)) if rows else None


def mitigations_sheet(study: Study) -> Sheet | None:
    rows = []
    for entry in study.entries:
        record = entry.record
        if record.finished and (paired := record.mitigated):
            effect = Cell(paired.label, tone=change_tone(paired.label))
            figures = paired_cells(paired, record.before, record.result, record.fitted_on)
            rows.append([Cell(entry.variant), Cell(entry.rule), effect, *figures])
    columns = ("Model", "Rule", "Effect", "Before → after", *PAIRED)
    return Sheet("Did the mitigation help?", columns, rows, 3) if rows else None


def paired_cells(
    paired: Comparison | None, before: Result | None, after: Result | None, basis: Basis = "sample"
) -> list[Cell]:
    if paired is None or before is None or after is None:
        return [Cell(NOTHING)] * (len(PAIRED) + 1)
    moves = []
    for name in paired.metrics:
        if after.finding_for(name):
            findings = before.finding_for(name), after.finding_for(name)
            old, new = (one.tested_figure(name, basis) if one else NOTHING for one in findings)
            moves.append(f"{after.measures[name].short_title} {old} → {new}")
    interval = f"{signed(paired.low)} to {signed(paired.high)}" if paired.tested else ""
    return [
        Cell("\n".join(moves) or NOTHING),
        Cell(signed(paired.change), interval),
        Cell(p_value(paired.p_adjusted)),
        accuracy_change(paired),
    ]


def unpaired_note(study: Study) -> str:
    """Why no run could be compared with a baseline."""
    reasons = dict.fromkeys(entry.effect.remark for entry in study.entries if entry.effect)
    return f"No rule was tested: {'; '.join(reasons)}." if reasons else ""


class Shift(NamedTuple):
    """One cell of the rule-by-metric map."""

    text: str
    detail: str
    shade: str
    aimed: bool


def change_map(study: Study) -> list[tuple[Entry, list[Shift]]]:
    """Each ratio's change in |log ratio| from the baseline. Below 0 is nearer to 1."""
    rows = []
    for entry in study.entries:
        effect, own = entry.effect, entry.record.result
        if not (effect and own and effect.baseline and (base := effect.baseline.result)):
            continue
        old_ratios, new_ratios = group_ratios(base.findings), group_ratios(own.findings)
        if not (old_ratios and new_ratios):
            continue
        cells = []
        for metric in RATIO_METRICS:
            before, after = old_ratios.tested(metric), new_ratios.tested(metric)
            change = after.distance - before.distance
            depth = sum(abs(change) >= edge for edge in _SHADES) if math.isfinite(change) else 0
            # One label for everyone moves ratios to 1, which must not be painted as a gain.
            depth *= not (own.degenerate or base.degenerate)
            shade = f"{'closer' if change < 0 else 'further'}{depth}" if depth else ""
            detail = f"{ratio_text(before.value)} to {ratio_text(after.value)}"
            cells.append(Shift(signed(change), detail, shade, metric in effect.metrics))
        rows.append((entry, cells))
    return rows


def seeds_sheet(study: Study) -> Sheet | None:
    if not study.seeded:
        return None
    rows = []
    for seeded in study.seeded:
        pooled, accuracy = seeded.summary.pooled, seeded.summary.spread["accuracy"]
        outcome, effects = seeded.summary.outcome, seeded.effects
        alone = ", ".join(f"{n} {word}" for word, n in Counter(seeded.summary.alone).items())
        rows.append(
            [
                Cell(seeded.variant),
                Cell(seeded.rule),
                Cell(str(seeded.summary.seeds)),
                Cell(number(pooled.metrics["accuracy"], 3), span(accuracy.least, accuracy.most)),
                *(estimate_cell(pooled.leading(metric, "sample")) for metric in MAIN_RATIOS),
                estimate_cell(pooled.leading("di", "population")),
                Cell(outcome, f"alone: {alone}", tone=outcome),
                Cell(f"{effects['better']} / {effects['worse']}" if effects else NOTHING),
            ]
        )
    columns = (
        "Model",
        "Rule",
        "Seeds",
        "Accuracy",
        *(SHORT_NAMES[m] for m in MAIN_RATIOS),
        "Pop. DI",
    )
    notes = [
        "All seeds' answers are pooled. Under accuracy is its range over the seeds; under each "
        "ratio is its 95% interval.",
        "A pooled verdict is about the seeds' classifiers on average, in which opposite gaps "
        "cancel. It is never a pass if one of them fails.",
        "The figures of runs that could stop early are all reweighted to the population's mix."
        if any(seeded.summary.pooled.design.look for seeded in study.seeded)
        else "Pop. DI is reweighted to the population's mix; the other figures are as sampled.",
        *dict.fromkeys(seeded.summary.note for seeded in study.seeded),
    ]
    sheet = Sheet("Across seeds", (*columns, "Verdict", "Better / worse"), rows, 2, notes)
    tested = any(set(seeded.effects) - {NOT_TESTED} for seeded in study.seeded)
    return sheet if tested else sheet.without("Better / worse")
