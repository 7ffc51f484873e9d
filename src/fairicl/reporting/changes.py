"""A comparison of two runs, for the terminal and as files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from fairicl.checks.advice import Advice
from fairicl.checks.formats import change_in_points, percent, signed
from fairicl.checks.section import change_tone
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.changes import Changes
from fairicl.comparison.worsening import rows_to_settle
from fairicl.data.files import write_text
from fairicl.data.outputs import Outputs
from fairicl.data.tables import write_csv
from fairicl.notices import Notice
from fairicl.reporting.compared import COMPARISON_FILE, Compared
from fairicl.reporting.console import STYLES, SheetView, advised, hanging, labelled, spaced, text
from fairicl.reporting.gate import TONES
from fairicl.reporting.page import render
from fairicl.reporting.paired_notes import paired_notes
from fairicl.reporting.run_parts import answers_line, model_line
from fairicl.reporting.study_advice import change_advice, gate_advice
from fairicl.reporting.study_parts import PAIRED, paired_cells
from fairicl.results.assessment import conclude
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.words import counted, listed, sentence

CHANGE_FILES = ("report.html", "changes.csv", "metrics.json", COMPARISON_FILE)
_TELLING = (
    *("model.version", "prompt.file", "fairness", "mitigation", "reply.field", "reply.cutoff"),
    *("shots", "retriever", "demos"),
)
"""What tells apart two runs of one model."""


def headline(changes: Changes) -> str:
    verdict = changes.verdict
    moved = [changes.old.measures[t.metrics[0]].title for t in changes.tests if t.label == verdict]
    moved += [check.title for check in changes.checks if check.change.outcome == verdict]
    notes = [test.note for test in changes.tests] + [check.change.note for check in changes.checks]
    notes = notes or ["there are no groups"]
    finding = {
        "worse": f"Fairness got worse: {changes.broken or f'the gap in {listed(moved)} grew'}.",
        "better": f"Fairness got better: the gap in {listed(moved)} shrank.",
        "no detectable change": "No detectable change in fairness.",
    }.get(verdict, sentence(f"fairness was not tested: {notes[0]}"))
    if changes.possible_worsenings and verdict in ("better", "no detectable change"):
        measures = listed(one.measure for one in changes.possible_worsenings)
        finding += f" But the paired rows do not rule out a materially wider gap in {measures}."
    return f"{finding} {len(changes.changed):,} of {counted(changes.rows, 'decision')} changed."


def details(changes: Changes, old: RunRecord, new: RunRecord) -> Iterator[str | Notice]:
    rate, low, high = map(percent, changes.changed_rate)
    matched, figures = changes.matched, changes.metrics
    weighted = "weight" in matched.old or matched.design.look is not None
    yield (
        f"That is {rate}{' by weight' * weighted} "
        f"(95% interval {low} to {high}): {figures['to_positive']:,} to "
        f"{matched.design.classes[1]}, and {figures['to_negative']:,} away from it."
    )
    before, after = changes.old.verdict.outcome, changes.new.verdict.outcome
    if matched.design.look and old.result and new.result:
        sides = [
            f"{result.verdict.outcome} on {counted(len(result.predictions))}"
            for result in (old.result, new.result)
        ]
        yield f"The old one's own verdict is {sides[0]}, and the new one's is {sides[1]}."
    elif matched.design.has_groups:
        yield f"On these rows the old one's verdict is {before}, and the new one's is {after}."
    for check in changes.checks:
        if (change := check.change).tested:
            points = change_in_points(change.value, change.low, change.high)
            yield sentence(
                f"{check.title}'s widest gap changed by {points.text} points (95% interval "
                f"{points.aside}): {change.outcome}"
            )
    if old.result and new.result:
        deciders = {
            finding.name: finding for finding in (*old.result.deciders, *new.result.deciders)
        }
        for name, finding in deciders.items():
            first, second = (
                run.findings[name].verdict if name in run.findings else "not made"
                for run in (old.result, new.result)
            )
            title = finding.title.removeprefix("the ")
            yield f"The old one's {title} is {first}, and the new one's is {second}."
        if (was := old.result.design.classes[1]) != (now := new.result.design.classes[1]):
            yield f"What counts as positive differs: {was}, and then {now}."
    was_set, now_set = old.info.settings, new.info.settings
    if differ := [k for k in _TELLING if was_set.get(k) != now_set.get(k)]:
        pairs = (f"{k} ({was_set.get(k, 'unset')} → {now_set.get(k, 'unset')})" for k in differ)
        yield f"They differ in {listed(pairs)}."
    left = {
        "only in the old": matched.only_old,
        "only in the new": matched.only_new,
        "with another group or label": matched.mismatched,
        "with no answer in one": figures["unanswered"],
    }
    counts = listed(f"{rows:,} {why}" for why, rows in left.items() if rows)
    unpaired = "Not paired" if matched.rest else "Left out"
    yield f"Rows are paired by {figures['paired_by']}." + f" {unpaired}: {counts}." * bool(counts)
    for check in changes.checks:
        if check.change.outcome == changes.verdict == "no detectable change":
            paired = counted(check.change.rows, "paired row")
            yield f"More than {check.title}'s {paired} would narrow that."
    yield from paired_notes(
        (t, matched.design) for t in changes.tests if t.label == changes.verdict
    )
    if not matched.by_id and old.info.data_digest != new.info.data_digest:
        yield Notice(
            "paired_by_position",
            "The two tables differ, so only the groups and labels vouch for that.",
            fix="Ids are safer.",
        )


def sheets(changes: Changes) -> list[Sheet]:
    positive = changes.matched.design.classes[1]
    groups = [
        [
            Cell(one.group),
            *(Cell(f"{count:,}") for count in (one.rows, one.gained, one.lost)),
            Cell(f"{percent(one.rate.before)} → {percent(one.rate.after)}"),
            Cell(
                signed(100 * (one.rate.after - one.rate.before), 1),
                f"{signed(100 * one.rate.low, 1)} to {signed(100 * one.rate.high, 1)}",
            ),
        ]
        for one in changes.groups
        if one.group in changes.old.health.judged
    ]
    basis = changes.matched.design.basis
    tests = [
        [
            Cell(test.label, tone=change_tone(test.label)),
            *paired_cells(test, changes.old, changes.new, basis),
        ]
        for test in changes.tests
    ]
    note = (
        "Change is in the distance from equal treatment (|log ratio|), so below 0 is fairer. Under "
        "each is its 95% interval."
    )
    columns = ("Group", "Rows", f"To {positive}", "Away", "Rate", "Points")
    return [
        Sheet("Who is decided otherwise?", columns, groups),
        *[Sheet("Is it fairer?", ("Effect", "Old → new", *PAIRED), tests, 2, (note,))]
        * bool(tests),
    ]


def changes_view(
    changes: Changes, old: RunRecord, new: RunRecord, gate: GateOutcome | None
) -> RenderableType:
    style = f"bold {STYLES[change_tone(changes.verdict)]}"
    lines = [(text("Verdict", style), text(headline(changes), style))]
    lines += labelled("", details(changes, old, new))
    for label, info in (("Old", old.info), ("New", new.info)):
        dates = answers_line([info])
        lines += labelled(label, filter(None, [model_line(info), dates and f"Answers: {dates}"]))
    if gate:
        title, colour = f"Gate {gate.outcome}", STYLES[TONES[gate.outcome]]
        lines += labelled(title, [check.detail for check in gate.checks], colour)
    view = spaced([hanging(lines), *map(SheetView, sheets(changes))])
    return advised(view, _advice(changes, old, new, gate))


def _advice(
    changes: Changes, old: RunRecord, new: RunRecord, gate: GateOutcome | None
) -> list[Advice]:
    if gate and gate.outcome == "undecided":
        rows = rows_to_settle(changes.possible_worsenings, changes.rows)
        return gate_advice([old, new], rows) if rows else []
    tests = changes.tests if changes.verdict == "no detectable change" else ()
    return change_advice([([old, new], test) for test in tests])


def changes_values(changes: Changes, old: RunRecord, new: RunRecord) -> dict[str, Any]:
    return {
        "tone": change_tone(changes.verdict),
        "headline": headline(changes),
        "details": list(details(changes, old, new)),
        "sheets": sheets(changes),
        "sides": {"Old": _side(old, changes.old), "New": _side(new, changes.new)},
        "on_own_rows": bool(changes.matched.rest),
    }


def _side(record: RunRecord, compared: Result) -> tuple[RunRecord, Result]:
    """Add, to the result on the compared rows, the run's checks that have their own verdict."""
    deciders = record.result.deciders if record.result else []
    return record, conclude(compared, [*compared.findings.values(), *deciders])


def changes_page(changes: Changes, old: RunRecord, new: RunRecord, stored: Compared) -> str:
    values = changes_values(changes, old, new)
    values["advice"] = _advice(changes, old, new, stored.gate)
    return render("changes.html", outcome=stored.gate, compared=stored.provenance, **values)


def comparison_outputs(folder: Path) -> Outputs:
    return Outputs([folder / name for name in CHANGE_FILES], "choose another folder with --out")


def write_changes(
    changes: Changes, old: RunRecord, new: RunRecord, gate: GateOutcome | None, folder: Path
) -> None:
    stored = Compared.of(old, new, gate, folder)
    metrics = json.dumps(changes.metrics, indent=2, allow_nan=False)
    with comparison_outputs(folder).replacing() as draft:
        write_text(draft(folder / COMPARISON_FILE), stored.model_dump_json(indent=2))
        write_csv(changes.changed, draft(folder / "changes.csv"))
        write_text(draft(folder / "metrics.json"), metrics)
        write_text(draft(folder / "report.html"), changes_page(changes, old, new, stored))
