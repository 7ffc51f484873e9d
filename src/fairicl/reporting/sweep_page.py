"""Builds the HTML report of a sweep, or of any several runs."""

import math
from collections.abc import Iterator
from dataclasses import replace

from fairicl.checks.section import Paragraph, Plot, PlotPanel, PlotRow
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Entry, Study
from fairicl.notices import Notice
from fairicl.reporting.axes import plot_axis
from fairicl.reporting.gate import TONES, gate_headline, gate_status
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.page import (
    advice_callout,
    before_after_elements,
    eyebrow,
    gate_callout,
    prompt_transcript,
    provenance_facts,
    verdict_details,
)
from fairicl.reporting.page_elements import (
    Badge,
    Banner,
    Box,
    Bullets,
    Callout,
    CodeBlock,
    Collapsible,
    Element,
    FactList,
    Heading,
    Inline,
    Link,
    Navigation,
    PlotBox,
    Strip,
    Styled,
    bold_paragraph,
    callout,
    take_care,
)
from fairicl.reporting.page_sections import (
    plot_elements,
    section_elements,
    strip_scale,
    strip_shapes,
    table_elements,
)
from fairicl.reporting.paper_comparison import paper_elements
from fairicl.reporting.round_charts import rounds_table, sweep_rounds_elements
from fairicl.reporting.run_facts import (
    cause_of_failure,
    cost_line,
    counts_sheet,
    estimate_cell,
    model_line,
)
from fairicl.reporting.sweep_advice import study_advice
from fairicl.reporting.sweep_checks import check_sheets
from fairicl.reporting.sweep_contrasts import MAX_CONTRASTS_LISTED, contrasts_sheet, tally_sheet
from fairicl.reporting.sweep_ratios import change_map_elements, seeds_sheet, trade_off_elements
from fairicl.reporting.sweep_rewording import REWORDING_LEAD, rewording_plot, rewording_sheet
from fairicl.reporting.sweep_summary import (
    SweepSummary,
    failures,
    finished_results,
    gate_misses,
    mitigation_sentences,
    summarise,
)
from fairicl.reporting.sweep_tables import (
    effects_sheet,
    mitigations_sheet,
    unpaired_note,
)
from fairicl.reporting.templating import render
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import BAND
from fairicl.words import counted, listed

_EFFECTS_LEAD = (
    "Each run is paired with its no-rule baseline, on the rows that both answered, as sampled "
    'unless a run could stop early. "Change" is in the distance from equal treatment (|log ratio| '
    "for a ratio), so below 0 is fairer. Under it is its 95% interval. The p-values have Holm's "
    "correction over each model's comparisons."
)
_MITIGATIONS_LEAD = (
    "These are the same rows, decided without and with the mitigation. They are judged by each "
    'run\'s criterion, on the mix that the mitigation was fitted for. "Change" is in the distance '
    "from equal treatment, so below 0 is fairer. Each p-value stands alone, with no correction."
)


def sweep_page(study: Study, command: str) -> str:
    """Return the HTML of the report on several runs, which `command` made."""
    body = list(_body(study, command))
    links = [
        Link(element.text, element.anchor)
        for element in body
        if isinstance(element, Heading) and element.anchor
    ]
    return render(counted(len(study.entries), "run"), [*_opening(study), Navigation(links), *body])


def _opening(study: Study) -> Iterator[Element]:
    """Yield the sweep's headline and all that qualifies it."""
    infos, summary = [record.info for record in study.records], summarise(study)
    data_names = dict.fromkeys(info.data_name for info in infos if info.data_name)
    yield eyebrow("Fairness report", listed(data_names), listed(study.models, 4))
    yield Banner(summary.tone, summary.headline, [Bullets(summary.details)])
    for cause, names in failures(study).items():
        yield from callout("fail", f"Did not finish: {names}", [cause])
    yield from take_care(sweep_warnings(study, summary))
    yield from mitigations_callout(study)
    if headline := gate_headline(study.records):
        yield Callout(headline.tone, headline.text, [Bullets(gate_misses(study))])
    yield from advice_callout(study_advice(study))
    yield FactList(provenance_facts(infos))


def sweep_warnings(study: Study, summary: SweepSummary) -> list[Notice]:
    """Return the summary's cautions, and each warning about the runs' data and settings once."""
    of_runs = (warning for record in study.records for warning in record.info.warnings)
    return [*summary.cautions, *dict.fromkeys(of_runs)]


def mitigations_callout(study: Study) -> list[Element]:
    """Return a callout on what the sweep's mitigations do, if it has any."""
    return callout("plain", "Some decisions were mitigated", mitigation_sentences(study))


def _body(study: Study, command: str) -> Iterator[Element]:
    """Yield the runs side by side, then each run on its own, then the cost and the command."""
    yield from comparison_elements(study)
    if study.has_groups and any(entry.rule for entry in study.entries):
        yield from paper_elements(study.records)
    yield Heading("Each run", anchor="runs")
    for entry, name in _short_names(study).items():
        summary: list[Inline] = [name, _verdict_badge(entry.record)]
        if status := gate_status(entry.record):
            summary.append(Badge(f"gate: {status}", TONES.get(status, "")))
        yield Collapsible(summary, list(_entry_elements(entry)), style="run")
    yield Heading("Cost and command", anchor="repeat")
    cost = cost_line([record.info for record in study.records])
    yield Paragraph(cost or "No language model was asked.")
    if command:
        yield CodeBlock(command)


def comparison_elements(study: Study) -> Iterator[Element]:
    """Yield all that compares the runs. Each chart and plot in it is also one of the figures."""
    yield from side_by_side_elements(study)
    yield from trade_off_elements(study)


def side_by_side_elements(study: Study) -> Iterator[Element]:
    """Yield the tables and plots that compare the runs. A formal report shows these too."""
    for sheet in check_sheets(study):
        yield from _headed_table(sheet, sheet.name)
    if study.has_groups:
        yield from _verdicts_plot(study)
    if len(study.entries) < len(study.records):
        yield Paragraph(
            f"There were {len(study.records)} jobs. Those with the same settings and outcome are "
            "shown once: with no rule, the two levels give one prompt.",
            "note",
        )
    if effects := effects_sheet(study):
        yield from _headed_table(effects, "effects", _EFFECTS_LEAD)
        yield from change_map_elements(study, name_variants=_has_several_variants(study))
    else:
        yield Paragraph(unpaired_note(study), "note")
    if rewordings := rewording_sheet(study):
        yield Heading(rewordings.title, anchor="rewording")
        yield Paragraph(REWORDING_LEAD, "lead")
        yield from plot_elements(rewording_plot(study))
        yield from table_elements(rewordings, grouped=True)
    names = {entry.record: name for entry, name in _short_names(study).items()}
    yield from sweep_rounds_elements(names)
    yield from _headed_table(mitigations_sheet(study), "mitigations", _MITIGATIONS_LEAD)
    yield from _contrasts_elements(study)
    yield from _headed_table(seeds_sheet(study), "seeds")


def _contrasts_elements(study: Study) -> Iterator[Element]:
    """Yield what each setting changed. A long list is folded away under a tally of its outcomes."""
    contrasts = contrasts_sheet(study)
    if contrasts is None:
        return
    yield Heading(contrasts.title, anchor="against")
    table = table_elements(contrasts, grouped=True)
    if len(study.contrasts) > MAX_CONTRASTS_LISTED:
        yield from table_elements(replace(tally_sheet(study), notes=()))
        yield Collapsible([f"All {len(study.contrasts)} comparisons"], table)
    else:
        yield from table


def _headed_table(sheet: Sheet | None, anchor: str, lead: str = "") -> Iterator[Element]:
    if sheet:
        yield Heading(sheet.title, anchor=anchor)
        yield Paragraph(lead, "lead")
        yield from table_elements(sheet, grouped=True)


def _has_several_variants(study: Study) -> bool:
    """Return whether the runs differ in anything but their fairness rule."""
    return len({entry.variant for entry in study.entries}) > 1


def _short_names(study: Study) -> dict[Entry, str]:
    """Return each run's name, which is its rule alone if the runs differ in nothing else."""
    differ = _has_several_variants(study)
    return {entry: entry.name if differ else entry.rule or entry.name for entry in study.entries}


def run_anchor(entry: Entry) -> str:
    """Return the anchor of the part of a page that is about one run."""
    return f"run{entry.number}"


def _verdict_badge(record: RunRecord) -> Badge:
    if record.result and record.finished:
        return Badge(record.result.verdict.outcome, record.result.verdict.outcome)
    return Badge("not finished")


def _verdicts_plot(study: Study) -> Iterator[Element]:
    """Yield a plot with a line for each run, which shows the estimate that decides its verdict."""
    lead = (
        "Each run is judged by its own criterion. The dot is the ratio that decides its verdict, "
        f"and the line its 95% interval. The shaded band, {BAND[0]} to {BAND[1]}, counts as fair."
    )
    if any(run.result and run.result.verdict.basis == "population" for run in study.records):
        lead += (
            " Test sets that are balanced, or drawn in rounds, are reweighted here to the "
            "population's mix."
        )
    results, headings = finished_results(study), list(map(_verdict_heading, study.entries))
    # A heading that every run shares says nothing.
    rows, last_heading = [], headings[0] if len(set(headings)) == 1 else None
    for entry, heading in zip(study.entries, headings, strict=True):
        new_heading = "" if heading == last_heading else heading
        rows.append(_verdict_row(entry, results.get(entry), new_heading))
        last_heading = heading
    title = "Ratio that decides the verdict (log scale)"
    plot = Plot([PlotPanel(rows)], "ratio", band=BAND, axis_title=title)
    axis = plot_axis(plot)
    lines: list[Element] = [strip_scale(plot, axis)]
    for entry, row in zip(study.entries, rows, strict=True):
        if row.heading:
            lines.append(Heading(row.heading, level=3))
        label: list[Inline] = [Link(row.label, run_anchor(entry))]
        if row.aside:
            label.append(Styled(row.aside, "small"))
        figure = _leading_figure(results[entry]) if entry in results else []
        shapes = strip_shapes(plot, axis, row)
        lines.append(Strip(label, shapes, figure, [_verdict_badge(entry.record)]))
    yield Heading("Is it fair?", anchor="verdicts")
    yield Paragraph(lead, "lead")
    yield PlotBox(plot, [Box("runs", lines)])


def _verdict_heading(entry: Entry) -> str:
    """Return the heading that a run stands under in the plot of verdicts."""
    if entry.rule:
        return entry.variant
    is_audit = "model" not in entry.record.info.settings
    return "Predictions made elsewhere" if is_audit else "Classifiers that take no fairness rule"


def _verdict_row(entry: Entry, result: Result | None, heading: str) -> PlotRow:
    """Return a run's line in the plot of verdicts. It has a dot if a ratio decides the verdict."""
    value = low = high = math.nan
    figure, verdict = Cell(""), Cell("not finished")
    if result:
        verdict = Cell(result.verdict.outcome, tone=result.verdict.outcome)
    if result and (estimate := result.verdict.leading):
        cell, title = estimate_cell(estimate), result.measures[estimate.name].short_title
        if estimate.groups and len(result.design.groups) > 2:
            title = f"{title}, {estimate.pair}:"
        figure = Cell(f"{title} {cell.text}", cell.aside, estimate.verdict)
        if estimate.scale == "ratio":
            value, low, high = estimate.value, estimate.low, estimate.high
    label, flags = entry.rule or entry.name, ", ".join(entry.record.flags) if result else ""
    return PlotRow(
        label, value, low, high, figure=figure, aside=flags, remark=verdict, heading=heading
    )


def _leading_figure(result: Result) -> list[Inline]:
    """Return the name, the value and the interval of the estimate that decides a verdict."""
    estimate = result.verdict.leading
    if estimate is None:
        return [Styled("not measured", "small")]
    cell, title = estimate_cell(estimate), result.measures[estimate.name].short_title
    pieces: list[Inline] = [title, Styled(cell.text, "bold"), Styled(cell.aside, "small")]
    if estimate.groups and len(result.design.groups) > 2:
        pieces.append(Styled(estimate.pair, "small"))
    return pieces


def _entry_elements(entry: Entry) -> Iterator[Element]:
    """Yield a shorter form of one run's own report."""
    record = entry.record
    info, result = record.info, record.result
    # The anchor is inside the collapsed part, because a link to it then opens that part.
    if result and record.finished:
        yield bold_paragraph(result.verdict.headline, run_anchor(entry))
        yield from verdict_details(result.verdict.details)
    else:
        yield bold_paragraph(cause_of_failure(info), run_anchor(entry))
    yield from take_care(result.notices if result else ())
    yield from callout("plain", "These decisions were mitigated", info.mitigation)
    yield from gate_callout(record)
    yield from advice_callout([advice_for(record)])
    if result:
        yield from section_elements(result.sections(in_full=False), nested=True)
        yield from before_after_elements(record)
        yield from table_elements(counts_sheet(result))
        if result.stopping:
            yield rounds_table(result.stopping)
    yield Paragraph(f"{model_line(info)}. {cost_line([info])}", "note")
    if info.example_prompt:
        yield Collapsible(["The prompt, for one test row"], [prompt_transcript(info)])
    if info.command:
        yield CodeBlock(info.command)
