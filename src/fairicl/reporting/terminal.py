"""A run's and a sweep's results for a terminal of 80 columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from fairicl.checks.formats import NOTHING, number, ratio_text, span
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.measures import MAIN_RATIOS, SHORT_NAMES
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.section import Paragraph, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Study, study_of
from fairicl.reporting import findings, run_parts, study_parts
from fairicl.reporting.check_sweeps import check_sheets
from fairicl.reporting.console import STYLES, SheetView, advised, hanging, labelled, spaced, text
from fairicl.reporting.gate import TONES, gate_headline, gate_status
from fairicl.reporting.next_step import advice_for, next_step, next_step_for
from fairicl.reporting.paper_comparison import (
    beside_paper,
    departures,
    on_papers_task,
    under_papers_protocol,
)
from fairicl.reporting.round_parts import stop_line
from fairicl.reporting.study_advice import study_advice
from fairicl.results.record import RunRecord
from fairicl.results.result import Result

_MOST_LINES = 12
_MOST_JOB_LINES = 4


def run_view(record: RunRecord) -> RenderableType:
    advice = advice_for(record)
    return advised(spaced(_run_blocks(record, advised=bool(advice))), [advice] if advice else [])


def sweep_view(records: Sequence[RunRecord]) -> RenderableType:
    study = study_of(records)
    return advised(spaced(_sweep_blocks(study)), study_advice(study))


def _run_blocks(record: RunRecord, *, advised: bool) -> Iterator[RenderableType]:
    info, result = record.info, record.result
    source = "Model" if "model" in info.settings else "Source"
    facts = labelled(source, filter(None, [run_parts.model_line(info)]))
    if result is None:
        yield hanging(labelled("Failed", [info.error or "No cause is known."], "red") + facts)
        return
    verdict = result.verdict
    style = f"bold {STYLES[verdict.outcome]}"
    lines = [(text("Verdict", style), text(verdict.headline, style))]
    if not record.finished:
        lines = labelled(
            "Verdict", ["None: the run did not finish. These figures are partial."], "red"
        )
    lines += labelled("", _key_figures(result))
    lines += labelled("Stopped", filter(None, [stop_line([record])]))
    lines += labelled("Answers", filter(None, [run_parts.answers_line([info])]))
    lines += labelled("Cost", filter(None, [run_parts.cost_line([info])]))
    lines += labelled("Next", filter(None, [] if advised else [next_step(record)]))
    lines += labelled("Warning", result.warnings, "yellow")
    yield hanging(lines + facts + labelled("Rows", [_overall(result)]))
    for section in result.sections(in_full=under_papers_protocol([record])):
        yield from _section_blocks(section)
    if change := run_parts.change_sheet(record):
        rows = [[row[0], *(cell.inline() for cell in row[1:])] for row in change.rows]
        yield SheetView(replace(change, title="The mitigation", rows=rows, labels=3))
    lines = labelled("Mitigation", [*run_parts.change_sentences(record), *info.mitigation])
    if lines:
        yield hanging(lines)
    yield from _gate([record])


def _section_blocks(section: Section) -> Iterator[RenderableType]:
    """Yield a section's tables, and each run of its paragraphs beside its label."""
    for is_text, blocks in groupby(section.brief_blocks(), lambda b: isinstance(b, Paragraph)):
        if is_text:
            texts = [block.text for block in blocks if isinstance(block, Paragraph)]
            yield hanging(labelled(section.label, texts))
        else:
            yield from (SheetView(block) for block in blocks if isinstance(block, Sheet))


def _key_figures(result: Result) -> list[str]:
    """Return the sentences with the figures that the verdict rests on."""
    if result.design.has_groups and result.criterion_finding is None:
        return list(result.verdict.details)
    deciding = [*result.deciders, result.criterion_finding]
    return [line for finding in deciding if finding for line in finding.key_figures()]


def _overall(result: Result) -> str:
    metrics = result.metrics
    parts = [f"{metrics['rows']:,} rows"]
    if missing := sum(counts.invalid for counts in result.counts.values()):
        parts[0] += f" ({missing:,} with no usable answer)"
    if metrics["accuracy"] is not None:
        interval = span(metrics["accuracy_low"], metrics["accuracy_high"])
        parts += [f"accuracy {metrics['accuracy']:.3f} ({interval})", f"F1 {metrics['f1']:.2f}"]
    if metrics["auc"] is not None:
        parts.append(f"AUC {metrics['auc']:.2f}")
    return ", ".join(parts)


def _gate(records: Sequence[RunRecord]) -> Iterator[RenderableType]:
    if not (found := gate_headline(records)):
        return
    lines = []
    for record in records:
        checks = record.info.gate.checks if record.info.gate else ()
        if len(records) == 1:
            for check in checks:
                style = STYLES[TONES[check.outcome]]
                lines.append((text(check.outcome, style), text(check.detail)))
        elif (status := gate_status(record)) in ("failed", "undecided"):
            details = " ".join(check.detail for check in checks if not check.passed)
            lines.append(
                (text(status, STYLES[TONES[status]]), text(f"{record.info.name}: {details}"))
            )
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [(Text(), text("gate.md has the rest."))]
    yield Group(text(found[1], f"bold {STYLES[found[0]]}"), hanging(lines))


def _sweep_blocks(study: Study) -> Iterator[RenderableType]:
    records, found = study.records, findings.summarise(study)
    style = f"bold {STYLES[found.tone]}"
    lines = [(text("Verdict", style), text(found.headline, style)), *labelled("", found.details)]
    lines += labelled("Stopped", filter(None, [stop_line([e.record for e in study.entries])]))
    infos = [record.info for record in records]
    lines += labelled("Answers", filter(None, [run_parts.answers_line(infos)]))
    lines += labelled("Cost", filter(None, [run_parts.cost_line(infos)]))
    lines += labelled("Next", filter(None, [next_step_for(records)]))
    lines += labelled("Warning", found.cautions, "yellow")
    stopped = [f"{names}: {cause}" for cause, names in findings.failures(study).items()]
    lines += labelled("Failed", stopped, "red")
    yield hanging(lines + labelled("Mitigation", findings.mitigation_sentences(study)))
    yield from map(_brief, check_sheets(study))
    if study.has_groups:
        yield SheetView(_verdicts(study), headings=("Model",))
    yield from _lines_on_each_job(study)
    if against := study_parts.against_first_sheet(study):
        yield _brief(against.without("First → this", "Change", "p"))
    if seeds := study_parts.seeds_sheet(study):
        yield _brief(replace(seeds, notes=seeds.notes[1:]).without("Better / worse"))
    if mitigations := study_parts.mitigations_sheet(study):
        yield _brief(mitigations.without("Before → after", "Change", "p"))
    if under_papers_protocol(records):
        yield from _papers_tables(records)
    yield from _gate(records)


def _papers_tables(records: Sequence[RunRecord]) -> Iterator[RenderableType]:
    sheets = beside_paper(records, published=False)
    # Each run's ratios come first, so that the summaries end up nearest the prompt.
    sheets.sort(key=lambda sheet: sheet.name in ("table4", "table5"))
    explained: set[object] = set()
    for at, sheet in enumerate(sheets):
        if sheet.name == "table5" and sheet.rows == sheets[at - 1].rows:
            continue
        notes = [note for note in sheet.notes if note not in explained]
        explained.update(notes)
        columns = ["Acc." if name == "Accuracy" else name for name in sheet.columns]
        yield SheetView(replace(sheet, columns=columns, notes=notes), headings=("Model", "Shots"))
    if on_papers_task(records) and (changed := departures(records)):
        yield hanging(labelled("Note", [f"Not the paper's protocol: {'; '.join(changed)}."]))


def _brief(sheet: Sheet) -> SheetView:
    rows = [[cell._replace(aside="") for cell in row] for row in sheet.rows]
    return SheetView(replace(sheet, rows=rows), headings=("Model",))


def _lines_on_each_job(study: Study) -> Iterator[RenderableType]:
    """Yield the sentence that any check has about each job, unless the jobs are too many."""
    by_label: dict[str, list[str]] = {}
    for entry in study.entries:
        for finding in entry.record.result.findings.values() if entry.record.result else ():
            if line := finding.sweep_line():
                by_label.setdefault(line[0], []).append(f"{entry.name}: {line[1]}")
    for label, lines in by_label.items():
        too_many = len(lines) > _MOST_JOB_LINES
        yield hanging(labelled(label, ["The report has this for each job."] if too_many else lines))


def _grounds(result: Result | None) -> str:
    """Return the figure behind a verdict, which for a balanced test set is in no other table."""
    if result is None or (estimate := result.verdict.leading) is None:
        return ""
    name = result.measures[estimate.name].short_title
    if isinstance(estimate, Ratio) and estimate.reweighted:
        name = f"Population {name}"
    pair = f", {estimate.pair}" if estimate.groups and len(result.design.groups) > 2 else ""
    return f"{name} {run_parts.estimate_cell(estimate).inline().text}{pair}"


def _verdicts(study: Study) -> Sheet:
    effects, footnotes = study_parts.effect_cells(study)
    rows = []
    for entry in study.entries:
        result = entry.record.result if entry.record.finished else None
        verdict = Cell("not finished", tone="fail")
        if result:
            verdict = Cell(result.verdict.outcome, tone=result.verdict.outcome)
        grounds = _grounds(result) if len(study.entries) <= _MOST_LINES else ""
        row = [Cell(entry.variant), Cell(entry.rule, grounds and f"· {grounds}"), verdict]
        if effects:
            paired = entry.effect.comparison if entry.effect else None
            accuracy = run_parts.accuracy_change(paired).text if paired else ""
            row += [effects.get(entry, Cell("")), Cell(accuracy)]
        else:
            row.append(Cell(number(result.metrics["accuracy"] if result else None, 3)))
            ratios = group_ratios(result.findings) if result else None
            row += [
                Cell(ratio_text(ratios.worst(metric).value) if ratios else NOTHING)
                for metric in MAIN_RATIOS
            ]
        rows.append(row)
    if not effects:
        columns = ("Model", "Rule", "Verdict", "Accuracy", *(SHORT_NAMES[m] for m in MAIN_RATIOS))
        notes = list(filter(None, [study_parts.unpaired_note(study)]))
        return Sheet("Is it fair?", columns, rows, 3, notes)
    legend = (
        "Each rule is compared with no rule on the same rows, by the metric that it aims at, "
        "with Holm's correction. The last column is the change in accuracy, in points."
    )
    columns = ("Model", "Rule", "Verdict", "Against no rule", "Acc.")
    return Sheet("Is it fair, and did the rule help?", columns, rows, 4, (legend, *footnotes))
