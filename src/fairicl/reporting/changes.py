"""Reports a comparison of two runs: in the terminal, as a page, and as files."""

import json
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from fairicl.checks.advice import Advice
from fairicl.checks.formats import change_in_points, percent
from fairicl.checks.rate_shift import caveat
from fairicl.checks.section import Paragraph, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.changes import Changes, FairnessChange
from fairicl.comparison.naming import settings_in_use
from fairicl.comparison.unpaired import UnpairedChanges
from fairicl.comparison.worsening import rows_to_settle
from fairicl.data.files import write_text
from fairicl.data.outputs import Outputs
from fairicl.data.tables import write_csv
from fairicl.notices import Notice
from fairicl.reporting.comparison_file import COMPARISON_FILE, ComparisonRecord
from fairicl.reporting.console import (
    STYLES,
    SheetView,
    followed_by_advice,
    hanging,
    labelled,
    spaced,
    verdict_line,
)
from fairicl.reporting.gate import TITLES, TONES
from fairicl.reporting.page import advice_callout, eyebrow, provenance_facts
from fairicl.reporting.page_elements import (
    Banner,
    Bullets,
    CodeBlock,
    Element,
    Fact,
    FactList,
    Heading,
    bold_paragraph,
    callout,
    take_care,
)
from fairicl.reporting.page_sections import section_elements, table_elements
from fairicl.reporting.paired_tests import TEST_COLUMNS, paired_cells, paired_notes
from fairicl.reporting.rate_shifts import (
    large_shift_notes,
    outcome_cell,
    outcome_tone,
    shift_sentences,
)
from fairicl.reporting.run_facts import answers_line, model_line
from fairicl.reporting.sweep_advice import change_advice, gate_advice
from fairicl.reporting.templating import render
from fairicl.reporting.unpaired import rates_sheet, unpaired_sentences
from fairicl.results.assessment import conclude
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import VERBS
from fairicl.words import counted, listed, plural, sentence

CHANGE_FILES = ("report.html", "changes.csv", "metrics.json", COMPARISON_FILE)
_DISTINGUISHING_SETTINGS = (
    *("model.version", "prompt.file", "fairness", "mitigation", "reply.field", "reply.cutoff"),
    *("shots", "retriever", "demos"),
)
"""The settings that tell apart two runs of one model."""


def _headline(changes: FairnessChange) -> str:
    """Say whether fairness got better or worse, and how many decisions changed."""
    verdict = changes.verdict
    measures, design = changes.old.measures, changes.design
    moved = [
        measures[test.metrics[0]].title + (test.scope or design.scope)
        for test in changes.tests
        if test.label == verdict
    ]
    moved += [check.title for check in changes.checks if check.change.outcome == verdict]
    if verdict == "worse":
        words = f"Fairness got worse: {changes.breakage or f'the gap in {listed(moved)} grew'}."
    elif verdict == "better":
        words = f"Fairness got better: the gap in {listed(moved)} shrank"
        words += f"{caveat(verdict, changes.rates)}."
    elif verdict == "no detectable change":
        words = "No detectable change in fairness."
    else:
        reasons = [test.note for test in changes.tests]
        reasons += [check.change.note for check in changes.checks]
        words = sentence(
            f"fairness was not tested: {reasons[0] if reasons else 'there are no groups'}"
        )
    if changes.possible_worsenings and verdict in ("better", "no detectable change"):
        wider = listed(worsening.measure for worsening in changes.possible_worsenings)
        rows = ("paired " if isinstance(changes, Changes) else "") + plural(design.unit)
        words += f" But the {rows} do not rule out a materially wider gap in {wider}."
    # With no groups of the rows' own, the verdict is about their variants, which this leaves out.
    if isinstance(changes, Changes) and design.has_groups:
        words += f" {_count_changed(changes)}."
    return words


def _count_changed(changes: Changes) -> str:
    return f"{len(changes.changed):,} of {counted(changes.rows, 'decision')} changed"


def _details(changes: FairnessChange, old: RunRecord, new: RunRecord) -> Iterator[str | Notice]:
    """Yield the sentences that follow the headline."""
    assert old.result and new.result
    in_headline = changes.rates if caveat(changes.verdict, changes.rates) else None
    verdicts: list[str | Notice] = [
        *shift_sentences(changes.rate_shifts, in_headline),
        *_verdict_sentences(changes, old.result, new.result),
    ]
    if isinstance(changes, UnpairedChanges):
        yield from [*verdicts, *_difference_sentences(old, new), *unpaired_sentences(changes)]
        return
    assert isinstance(changes, Changes)
    matched = changes.matched
    if matched.design.has_groups:
        yield from [_share_changed(changes), *verdicts]
    elif matched.design.of_lists:
        yield from verdicts
        rate, low, high = map(percent, changes.changed_rate)
        yield (
            f"Other candidates are selected in {len(changes.changed):,} of "
            f"{counted(changes.rows, 'list')}. That is {rate} (95% interval {low} to {high})."
        )
    else:
        yield from verdicts
        yield f"For the original rows alone, {_count_changed(changes)}. {_share_changed(changes)}"
    yield from _difference_sentences(old, new)
    yield _pairing_sentence(changes)
    for check in changes.checks:
        if check.change.outcome == changes.verdict == "no detectable change":
            paired = changes.rows_text(check.change.rows)
            yield f"The test of {check.title} has only {paired}. More would narrow its interval."
    deciding = [test for test in changes.tests if test.label == changes.verdict]
    yield from paired_notes((test, matched.design) for test in deciding)
    if not matched.by_id and old.info.data_digest != new.info.data_digest:
        yield Notice(
            "paired_by_position",
            "The two tables differ, so only the groups and labels show that the paired rows are "
            "the same people.",
            fix="Ids are safer.",
        )


def _share_changed(changes: Changes) -> str:
    """Say what share of the decisions changed, and in which direction."""
    matched, figures = changes.matched, changes.metrics
    rate, low, high = map(percent, changes.changed_rate)
    if "weight" in matched.old or matched.design.look is not None:
        rate += " by weight"
    positive = matched.design.classes[1]
    return (
        f"That is {rate} (95% interval {low} to {high}): {figures['to_positive']:,} changed to "
        f"{positive}, and {figures['to_negative']:,} changed from {positive}."
    )


def _verdict_sentences(changes: FairnessChange, old: Result, new: Result) -> Iterator[str | Notice]:
    """Yield each run's verdict, and the change in each check that has a verdict of its own."""
    design = changes.design
    if design.has_groups and (design.look or not isinstance(changes, Changes)):
        before, after = (
            f"{VERBS[result.verdict.outcome]} on its own {counted(len(result.predictions))}"
            for result in (old, new)
        )
        yield f"The old run {before}, and the new run {after}."
    elif design.has_groups:
        before, after = (VERBS[result.verdict.outcome] for result in (changes.old, changes.new))
        compared = f"On the {plural(changes.old.noun)} compared"
        yield f"{compared}, the old run {before}, and the new run {after}."
    for check in changes.checks:
        if check.section:
            yield from (b.text for b in check.section.brief_blocks() if isinstance(b, Paragraph))
        if (change := check.change).tested:
            points = change_in_points(change.value, change.low, change.high)
            yield sentence(
                f"{check.title}'s widest gap changed by {points.text} points (95% interval "
                f"{points.aside}), which counts as {change.outcome}"
                + caveat(change.outcome, change.rates)
            )
    titles = {finding.name: finding.title for finding in (*old.deciders, *new.deciders)}
    for name, title in titles.items():
        before, after = (
            VERBS[result.findings[name].verdict] if name in result.findings else "was not tested"
            for result in (old, new)
        )
        yield f"On {title}, the old run {before}, and the new run {after}."


def _difference_sentences(old: RunRecord, new: RunRecord) -> Iterator[str]:
    """Yield how the two runs differ in their positive label and in their main settings."""
    if old.result and new.result:
        was, now = old.result.design.classes[1], new.result.design.classes[1]
        if was != now:
            yield f"What counts as positive differs: {was} in the old run, and {now} in the new."
    before, after = settings_in_use(old.info), settings_in_use(new.info)
    differences = [
        f"{key} ({before.get(key, 'unset')} → {after.get(key, 'unset')})"
        for key in _DISTINGUISHING_SETTINGS
        if before.get(key) != after.get(key)
    ]
    if differences:
        yield f"They differ in {listed(differences)}."


def _pairing_sentence(changes: Changes) -> str:
    """Say how the rows were paired, and how many could not be."""
    matched, figures = changes.matched, changes.metrics
    unpaired = {
        "only in the old": matched.only_old,
        "only in the new": matched.only_new,
        "with another group or label": matched.mismatched,
        "with no answer in one": figures["unanswered"],
    }
    words = f"{plural(matched.design.unit).capitalize()} are paired by {figures['paired_by']}."
    if counts := listed(f"{rows:,} {why}" for why, rows in unpaired.items() if rows):
        words += f" {'Not paired' if matched.extra_rows else 'Left out'}: {counts}."
    return words


def _sheets(changes: FairnessChange) -> Iterator[Sheet]:
    """Yield a table of what changed for each group, and one of the tests."""
    if isinstance(changes, UnpairedChanges) and changes.groups:
        yield rates_sheet(changes)
    elif isinstance(changes, Changes) and changes.design.has_groups:
        yield _changed_decisions_sheet(changes)
    if changes.tests:
        yield _tests_sheet(changes)


def _changed_decisions_sheet(changes: Changes) -> Sheet:
    rows = []
    for group in changes.groups:
        if group.group in changes.old.health.judged:
            rate = group.rate
            rows.append(
                [
                    Cell(group.group),
                    *(Cell(f"{count:,}") for count in (group.rows, group.gained, group.lost)),
                    Cell(f"{percent(rate.before)} → {percent(rate.after)}"),
                    change_in_points(rate.after - rate.before, rate.low, rate.high),
                ]
            )
    positive = changes.design.classes[1]
    counts = (changes.old.count_heading, f"Gained {positive}", f"Lost {positive}")
    note = f"The rate is the share given {positive}. Under each change is its 95% interval."
    columns = ("Group", *counts, "Old → new rate", "Change, points")
    return Sheet("Whose decisions changed?", columns, rows, notes=(note,))


def _tests_sheet(changes: FairnessChange) -> Sheet:
    columns: tuple[str, ...] = ("Effect", "Old → new", *TEST_COLUMNS)
    if not isinstance(changes, Changes):
        columns = columns[:-1]  # Only paired rows have a test of accuracy.
    rows = [
        [
            outcome_cell(test.label, changes.rates),
            *paired_cells(test, changes.old, changes.new, changes.design.basis),
        ][: len(columns)]
        for test in changes.tests
    ]
    notes = [
        "A change below 0 is fairer. For a ratio, it is the change in the distance from 1, "
        "measured as |log ratio|. Under each change is its 95% interval."
    ]
    if any(test.attribute for test in changes.tests):
        notes.append("A line that names no protected column is about their intersections.")
    notes += large_shift_notes((test.label, changes.rates) for test in changes.tests)
    return Sheet("Is it fairer?", columns, rows, 2, notes=notes)


def _sections(changes: FairnessChange) -> list[Section]:
    """Return the sections in which the checks set the two runs side by side."""
    return [check.section for check in changes.checks if check.section]


def _run_title(info: RunInfo) -> str:
    """Return what a run tested: its model, and the user's own prompt if it has one."""
    prompt = info.settings.get("prompt.file")
    return f"{prompt} with {model_line(info)}" if prompt else model_line(info)


def _advice(
    changes: FairnessChange, old: RunRecord, new: RunRecord, gate: GateOutcome | None
) -> list[Advice]:
    """Return the commands that could settle an undecided gate, or detect an undetected change."""
    if not isinstance(changes, Changes):
        return []  # Nobody can ask for more of a past month's people.
    if gate and gate.outcome == "undecided":
        rows = rows_to_settle(changes.possible_worsenings, changes.rows)
        return gate_advice([old, new], rows) if rows else []
    tests = changes.tests if changes.verdict == "no detectable change" else ()
    return change_advice([([old, new], test) for test in tests])


def changes_view(
    changes: FairnessChange, old: RunRecord, new: RunRecord, gate: GateOutcome | None
) -> RenderableType:
    """Return the comparison as the terminal shows it."""
    lines = [verdict_line(_headline(changes), outcome_tone(changes.verdict, changes.rates))]
    lines += labelled("", _details(changes, old, new))
    for label, info in (("Old", old.info), ("New", new.info)):
        dates = answers_line([info])
        lines += labelled(label, [_run_title(info), dates and f"Answers: {dates}"])
    if gate:
        outcome = sentence(TITLES[gate.outcome].removeprefix("Gate "))
        details = [outcome, *(check.detail for check in gate.checks)]
        lines += labelled("Gate", details, STYLES[TONES[gate.outcome]])
    blocks = (block for section in _sections(changes) for block in section.brief_blocks())
    sheets = [*(block for block in blocks if isinstance(block, Sheet)), *_sheets(changes)]
    view = spaced([hanging(lines), *map(SheetView, sheets)])
    return followed_by_advice(view, _advice(changes, old, new, gate))


def changes_banner(changes: FairnessChange, old: RunRecord, new: RunRecord) -> Banner:
    """Return the comparison's headline and the sentences under it, for a page."""
    details = Bullets(list(_details(changes, old, new)))
    return Banner(outcome_tone(changes.verdict, changes.rates), _headline(changes), [details])


def changes_tables(changes: FairnessChange) -> Iterator[Element]:
    """Yield the comparison's charts and tables under their headings, for a page."""
    yield from section_elements(_sections(changes))
    for sheet in _sheets(changes):
        yield Heading(sheet.title)
        yield from table_elements(sheet)


def compared_result(record: RunRecord, on_compared_rows: Result) -> Result:
    """Add, to a run's result on the compared rows, its checks that have their own verdict."""
    deciders = record.result.deciders if record.result else []
    findings = on_compared_rows.findings | {finding.name: finding for finding in deciders}
    return conclude(on_compared_rows, findings.values())


def changes_page(
    changes: FairnessChange, old: RunRecord, new: RunRecord, stored: ComparisonRecord
) -> str:
    """Return the HTML of the comparison's report."""
    subject = f"two sets of different {plural(changes.old.noun)}"
    if isinstance(changes, Changes):
        subject = f"two classifiers on the same {plural(changes.old.noun)}"
    body: list[Element] = [
        eyebrow("Fairness report", subject),
        changes_banner(changes, old, new),
    ]
    if gate := stored.gate:
        details = [check.detail for check in gate.checks]
        body += callout(TONES[gate.outcome], TITLES[gate.outcome], details)
    body += advice_callout(_advice(changes, old, new, gate))
    body.append(FactList([Fact("Compared", [stored.made_text])]))
    body += changes_tables(changes)
    for name, record, on_rows in (("Old", old, changes.old), ("New", new, changes.new)):
        result = compared_result(record, on_rows)
        body += [
            Heading(f"{name}: {_run_title(record.info)}"),
            FactList(provenance_facts([record.info])),
            bold_paragraph(result.verdict.headline),
            *take_care(result.notices),
            *section_elements(result.sections(in_full=False), nested=True),
        ]
        if record.info.command:
            body.append(CodeBlock(record.info.command))
    return render("Comparison", body)


def comparison_outputs(folder: Path) -> Outputs:
    """Return the files that a comparison writes in a folder."""
    return Outputs([folder / name for name in CHANGE_FILES], "choose another folder with --out")


def write_changes(
    changes: FairnessChange, old: RunRecord, new: RunRecord, gate: GateOutcome | None, folder: Path
) -> None:
    """Write a comparison's files, replacing those of an earlier one only once all are made."""
    stored = ComparisonRecord.of(old, new, gate, folder, paired=isinstance(changes, Changes))
    metrics = json.dumps(changes.metrics, indent=2, allow_nan=False)
    with comparison_outputs(folder).replacing() as draft:
        write_text(draft(folder / COMPARISON_FILE), stored.model_dump_json(indent=2))
        if isinstance(changes, Changes):
            write_csv(changes.changed, draft(folder / "changes.csv"))
        write_text(draft(folder / "metrics.json"), metrics)
        write_text(draft(folder / "report.html"), changes_page(changes, old, new, stored))
