"""Shows a sweep's results in a terminal of 80 columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import RenderableType

from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Study, study_of
from fairicl.notices import Notice
from fairicl.reporting.console import (
    SheetView,
    followed_by_advice,
    hanging,
    labelled,
    spaced,
    verdict_line,
)
from fairicl.reporting.next_step import next_step_for
from fairicl.reporting.paper import SUMMARY_TABLES
from fairicl.reporting.paper_comparison import (
    beside_paper,
    departures,
    on_papers_task,
    under_papers_protocol,
)
from fairicl.reporting.rounds import stop_line
from fairicl.reporting.run_facts import answers_line, cost_line
from fairicl.reporting.sweep_advice import study_advice
from fairicl.reporting.sweep_checks import check_sheets
from fairicl.reporting.sweep_contrasts import MAX_CONTRASTS_LISTED, contrasts_sheet, tally_sheet
from fairicl.reporting.sweep_ratios import seeds_sheet, verdicts_sheet
from fairicl.reporting.sweep_rewording import rewording_sheet
from fairicl.reporting.sweep_summary import failures, mitigation_sentences, summarise
from fairicl.reporting.sweep_tables import mitigations_sheet
from fairicl.reporting.terminal import gate_view
from fairicl.results.record import RunRecord

_MAX_JOB_LINES = 4


def sweep_view(records: Sequence[RunRecord]) -> RenderableType:
    """Return what several runs show together, the tables that compare them, and what to do next."""
    study = study_of(records)
    return followed_by_advice(spaced(_sweep_blocks(study)), study_advice(study))


def _sweep_blocks(study: Study) -> Iterator[RenderableType]:
    records, summary = study.records, summarise(study)
    infos = [record.info for record in records]
    lines = [verdict_line(summary.headline, summary.tone), *labelled("", summary.details)]
    lines += labelled("Stopped", [stop_line([entry.record for entry in study.entries])])
    lines += labelled("Answers", [answers_line(infos)])
    lines += labelled("Cost", [cost_line(infos)])
    lines += labelled("Next", [next_step_for(records)])
    lines += labelled("Warning", summary.cautions, "yellow")
    errors = [f"{names}: {cause}" for cause, names in failures(study).items()]
    lines += labelled("Failed", errors, "red")
    yield hanging(lines + labelled("Mitigation", mitigation_sentences(study)))

    yield from map(_compact, check_sheets(study))
    if study.has_groups:
        yield SheetView(verdicts_sheet(study))
    yield from _lines_on_each_job(study)
    if rewordings := rewording_sheet(study):
        yield _compact(rewordings.without("Decisions changed by rule", "Most by rewording"))
    if len(study.contrasts) > MAX_CONTRASTS_LISTED:
        yield SheetView(tally_sheet(study))
    elif contrasts := contrasts_sheet(study):
        yield _compact(contrasts.without("Positives", "First → this", "Change", "p"))
    if seeds := seeds_sheet(study, explain_asides=False):
        yield _compact(seeds.without("Better / worse"))
    if mitigations := mitigations_sheet(study):
        yield _compact(mitigations.without("Before → after", "Change", "p"))
    if under_papers_protocol(records):
        yield from _papers_tables(records)
    yield from gate_view(records)


def _compact(sheet: Sheet) -> SheetView:
    """Return a table without its cells' asides, and with its first column as headings."""
    rows = [[cell._replace(aside="") for cell in row] for row in sheet.rows]
    return SheetView(replace(sheet, rows=rows, headings=(sheet.columns[0],)))


def _lines_on_each_job(study: Study) -> Iterator[RenderableType]:
    """Yield the sentence that any check has about each job, unless the jobs are too many."""
    by_label: dict[str, list[str]] = {}
    for entry in study.entries:
        for finding in entry.record.result.findings.values() if entry.record.result else ():
            if line := finding.sweep_line():
                label, words = line
                by_label.setdefault(label, []).append(f"{entry.name}: {words}")
    for label, lines in by_label.items():
        too_many = len(lines) > _MAX_JOB_LINES
        yield hanging(labelled(label, ["The report has this for each job."] if too_many else lines))


def _papers_tables(records: Sequence[RunRecord]) -> Iterator[RenderableType]:
    """Yield the runs in the paper's tables, giving each note once and no table twice."""
    sheets = beside_paper(records, published=False)
    # Each run's ratios come first, so that the summaries end up nearest the prompt.
    sheets.sort(key=lambda sheet: sheet.name in SUMMARY_TABLES)
    explained: set[str | Notice] = set()
    for position, sheet in enumerate(sheets):
        if sheet.name == "table5" and sheet.rows == sheets[position - 1].rows:
            continue
        notes = [note for note in sheet.notes if note not in explained]
        marked = "" if sheet.marked in explained else sheet.marked
        explained.update([*notes, marked])
        yield SheetView(_narrowed(replace(sheet, notes=notes, marked=marked)))
    if on_papers_task(records) and (changed := departures(records)):
        yield hanging(labelled("Note", [f"Not the paper's protocol: {'; '.join(changed)}."]))


def _narrowed(sheet: Sheet) -> Sheet:
    """Fit one of the paper's tables in 80 columns, with the model and shots above the rows."""
    shots = sheet.columns.index("Shots")
    rows = [
        [*row[:shots], Cell(f"{row[shots].text} shots"), *row[shots + 1 :]] for row in sheet.rows
    ]
    columns = ["Acc." if name == "Accuracy" else name for name in sheet.columns]
    return replace(sheet, columns=columns, rows=rows, headings=("Model", "Shots"))
