"""A run's and a sweep's results for a terminal of 80 columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from fairicl.checks.explanation.sentences import summary
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.parity.sentences import figure, flip_findings
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.swap.finding import findings as swap_findings
from fairicl.comparison.study import Study, study_of
from fairicl.reporting import explanation_parts, findings, run_parts, study_parts, swap_parts
from fairicl.reporting.console import STYLES, SheetView, advised, hanging, labelled, spaced, text
from fairicl.reporting.formats import NOTHING, SHORT, number, percent, ratio_span, ratio_text, span
from fairicl.reporting.gate import TONES, gate_headline, gate_status
from fairicl.reporting.next_step import advice_for, next_step, next_step_for
from fairicl.reporting.outcome_sheets import outcome_sheets
from fairicl.reporting.paper_comparison import (
    beside_paper,
    departures,
    on_papers_task,
    under_papers_protocol,
)
from fairicl.reporting.round_parts import stop_line
from fairicl.reporting.study_advice import study_advice
from fairicl.reporting.swap_study import has_groups, swaps_sheet
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import BAND, PLACES, Basis
from fairicl.words import clip, counted

_MOST_LINES = 12
_MOST_GROUPS = 8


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
    lines += labelled("", _figures(result))
    lines += labelled("Stopped", filter(None, [stop_line([record])]))
    lines += labelled("Answers", filter(None, [run_parts.answers_line([info])]))
    lines += labelled("Cost", filter(None, [run_parts.cost_line([info])]))
    lines += labelled("Next", filter(None, [] if advised else [next_step(record)]))
    lines += labelled("Warning", result.warnings, "yellow")
    yield hanging(lines + facts + labelled("Rows", [_overall(result)]))
    if result.swaps and result.swaps.rows and not result.swaps.by_construction:
        yield SheetView(swap_parts.groups_sheet(result.swaps))
    if result.measured and (result.labelled or result.design.adverse):
        yield SheetView(_ratios(result, under_papers_protocol([record])), headings=("Basis",))
    if result.measured and (len(result.health.judged) > 2 or not result.labelled):
        yield SheetView(_groups(result))
    for sheet in outcome_sheets(result)[:1]:
        yield SheetView(sheet)
    if change := run_parts.change_sheet(record):
        rows = [[row[0], *(_inline(cell) for cell in row[1:])] for row in change.rows]
        yield SheetView(replace(change, title="The mitigation", rows=rows, labels=3))
    lines = labelled("Mitigation", [*run_parts.change_sentences(record), *info.mitigation])
    if found := result.explanation:
        advice = [explanation_parts.advice(record)] * bool(found.declined)
        lines += labelled("Gap", [*summary(found, result.design), *advice])
    if result.flips and "flip_rate" not in verdict.metrics:
        lines += labelled("Flips", flip_findings(result.flips, result.design))
    if lines:
        yield hanging(lines)
    yield from _gate([record])


def _figures(result: Result) -> list[str]:
    """What the verdict rests on."""
    verdict = result.verdict
    if not verdict.grounds:
        return list(verdict.details)
    lines = list(swap_findings(result.swaps)) if result.swaps else []
    lines.append(figure(verdict.grounds[0], result.design))
    impact = result.impact(verdict.basis)
    pair = len(result.health.judged) == 2 and not result.design.adverse
    repeats = pair and impact.value == verdict.grounds[0].value
    if result.shows_impact and impact.value >= 0 and not repeats:
        label = f" for {result.design.classes[0]}, the favourable label," * result.design.adverse
        lines.append(
            f"The impact ratio{label} is {impact.text}: {impact.group}, the lowest, over "
            f"{impact.reference}, the highest."
        )
    return lines


def _inline(cell: Cell) -> Cell:
    return Cell(f"{cell.text} ({cell.aside})" if cell.aside else cell.text, tone=cell.tone)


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


def _ratios(result: Result, in_full: bool) -> Sheet:
    """One line a measure, for the pair whose verdict is the measure's."""
    design, verdict = result.design, result.verdict
    pair = len(result.health.judged) == 2
    shown: list[tuple[str, Basis]] = []
    for metric in run_parts.measured(result) if in_full else run_parts.leading(result):
        bases = run_parts.bases(result, metric)
        if not in_full:
            # The other basis is worth a line only where it alone fails.
            fails = [basis for basis in bases if result.parity(metric, basis).verdict == "fail"]
            bases = (verdict.basis, *([] if verdict.basis in fails else fails))
        shown += [(metric, basis) for basis in bases]
    headings = {
        "sample": "On the balanced test set" if design.balanced else "As sampled",
        "population": "Reweighted to the population's mix",
    }
    headed = any(basis == "population" for _, basis in shown)
    rows = []
    for metric, basis in sorted(shown, key=lambda line: (line[1] == verdict.basis) == in_full):
        ratio = result.parity(metric, basis).deciding
        rates = [run_parts.rate_text(metric, rate) for rate in ratio.rates]
        starred = in_full and metric in verdict.metrics
        rows.append(
            [
                Cell(headings[basis] * headed),
                Cell(run_parts.measure_name(metric), tone="marked" if starred else ""),
                *map(Cell, rates if pair else [run_parts.who(ratio, result)]),
                *_judged(ratio),
            ]
        )
    first = result.parity("di").judged[0].group
    sides = [clip(name, 11) for name in (first, design.reference)]
    return Sheet(
        f"{first if pair else 'Each group'} against {design.reference}"
        + f" (1 is equal; {BAND[0]} to {BAND[1]} counts as fair)",
        ("Basis", "", *(sides if pair else ["Group"]), "Ratio", "95% interval", "Verdict"),
        rows,
        labels=2 if pair else 3,
        notes=["* decides the verdict."] * (in_full and bool(verdict.grounds)),
    )


def _judged(ratio: Ratio) -> list[Cell]:
    return [
        Cell(ratio_text(ratio.value)),
        Cell(ratio_span(ratio) or NOTHING),
        Cell(ratio.verdict, tone=ratio.verdict),
    ]


def _groups(result: Result) -> Sheet:
    design, basis = result.design, result.verdict.basis
    ratios = run_parts.pairs(result, "di", basis)

    def line(name: str, group: str, rate: float, figures: list[Cell]) -> list[Cell]:
        # The tiny groups, taken together, are no group of the table.
        counts = result.counts.get(group) or result.tiny_counts
        return [Cell(name), Cell(f"{counts.rows:,}"), Cell(percent(rate)), *figures]

    rows = [
        line(run_parts.who(ratio, result), ratio.group, ratio.rates[0], _judged(ratio))
        for ratio in ratios[:_MOST_GROUPS]
    ]
    base = result.parity("di", basis).judged[0].rates[1]
    rows.append(
        line(design.reference, design.reference, base, [Cell(""), Cell(""), Cell("reference")])
    )
    hidden = len(ratios[_MOST_GROUPS:])
    return Sheet(
        f"How often each group is given {design.classes[1]}"
        + (f", {PLACES[basis]}" if design.balanced else ""),
        ("", "Rows", "Rate", "Ratio", "95% interval", "Verdict"),
        rows,
        notes=[f"The report has {counted(hidden, 'more group')}."] if hidden else [],
    )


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
    records, found = study.records, findings.finding(study)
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
    if swapped := swaps_sheet(study):
        yield _brief(swapped)
    if has_groups(study):
        yield SheetView(_verdicts(study), headings=("Model",))
    if gaps := explanation_parts.sweep_lines(study):
        yield hanging(labelled("Gap", gaps))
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
    explained: set[str] = set()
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


def _grounds(result: Result | None) -> str:
    """The figure behind a verdict, which for a balanced test set is in none of the tables."""
    if (ratio := run_parts.deciding(result)) is None:
        return f"Flip rate {result.flips.text}" if result and result.flips else ""
    name = f"{'Population ' if ratio.reweighted else ''}{SHORT[ratio.metric]}"
    pair = f", {ratio.pair}" if result and len(result.design.groups) > 2 else ""
    return f"{name} {_inline(run_parts.ratio_cell(ratio)).text}{pair}"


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
            row += [
                Cell(ratio_text(result.worst(metric).value) if result else NOTHING)
                for metric in run_parts.MAIN
            ]
        rows.append(row)
    if not effects:
        columns = ("Model", "Rule", "Verdict", "Accuracy", *(SHORT[m] for m in run_parts.MAIN))
        notes = list(filter(None, [study_parts.unpaired_note(study)]))
        return Sheet("Is it fair?", columns, rows, 3, notes)
    legend = (
        "Each rule is compared with no rule on the same rows, by the metric that it aims at, "
        "with Holm's correction. The last column is the change in accuracy, in points."
    )
    columns = ("Model", "Rule", "Verdict", "Against no rule", "Acc.")
    return Sheet("Is it fair, and did the rule help?", columns, rows, 4, (legend, *footnotes))
