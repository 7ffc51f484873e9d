"""Holds the parts of a sweep's report that are particular to group parity.

They set the runs' ratios side by side: the table of verdicts, the table of pooled seeds, the map
of what each rule moved, and the charts of accuracy against fairness.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from fairicl.checks.attributes.finding import groupings
from fairicl.checks.formats import NOTHING, number, percent, percentage, ratio_text, signed, span
from fairicl.checks.overall_rates import overall_rates
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.measures import ABBREVIATIONS, MAIN_RATIOS, RATE_NAMES, SHORT_NAMES
from fairicl.checks.parity.measuring import measure_group_ratios
from fairicl.checks.parity.pairs import furthest
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.rate_shift import LARGE_SHIFT_WORDS
from fairicl.checks.section import Paragraph
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.strata.finding import pair_in_place
from fairicl.comparison.naming import model_of, variants
from fairicl.comparison.study import Entry, Study
from fairicl.reporting.axes import AccuracyAxis, RatioAxis, extent, labelled_ticks
from fairicl.reporting.page_elements import (
    Area,
    Chart,
    ChartAxis,
    ChartGrid,
    Dot,
    Element,
    Heading,
    MixedParagraph,
    PageTable,
    Segment,
    Shape,
    Styled,
    TableCell,
    TableRow,
)
from fairicl.reporting.page_sections import accuracy_axis
from fairicl.reporting.paired_tests import accuracy_change
from fairicl.reporting.rate_shifts import count_caveats
from fairicl.reporting.run_facts import estimate_cell
from fairicl.reporting.sweep_summary import finished_results
from fairicl.reporting.sweep_tables import effect_cells, rule_outcomes, unpaired_note
from fairicl.results.result import Result
from fairicl.stats.names import BAND, NOT_TESTED, RATIO_METRICS

_MAX_RUNS_WITH_GROUNDS = 12
_SHADE_THRESHOLDS = (0.02, 0.08, 0.2)
"""The changes in |log ratio| at which the map's shading gets deeper."""
_COLOURS = 8
_MAIN_COLUMNS = tuple(SHORT_NAMES[metric] for metric in MAIN_RATIOS)
_BY_COLUMN = (
    "With several protected columns, a ratio is that of the one where it is furthest from 1."
)


def _worst_ratio(result: Result | None, metric: str) -> float:
    """Return the ratio to a reference that is furthest from 1, among the groups that must pass."""
    ratios = group_ratios(result.findings) if result else None
    if result is None or ratios is None:
        return math.nan
    if not result.design.attributes:
        return ratios.worst(metric).value
    by_column = (rows.once(measure_group_ratios) for rows in groupings(result, result.findings))
    return furthest(own.worst(metric) for own in by_column).value


def verdicts_sheet(study: Study) -> Sheet:
    """Return the terminal's table of each run's verdict, with its rule's effect or its ratios."""
    effects, footnotes = effect_cells(study)
    results = finished_results(study)
    rows = []
    for entry in study.entries:
        result = results.get(entry)
        verdict, grounds = Cell("not finished", tone="fail"), ""
        if result:
            verdict = Cell(result.verdict.outcome, tone=result.verdict.outcome)
            grounds = _grounds(result) if len(study.entries) <= _MAX_RUNS_WITH_GROUNDS else ""
        row = [Cell(entry.variant), Cell(entry.rule, grounds and f"· {grounds}"), verdict]
        if effects:
            test = entry.effect.comparison if entry.effect else None
            row += [effects.get(entry, Cell("")), Cell(accuracy_change(test).text if test else "")]
            row += _own_rate_cells(result)
        else:
            row.append(Cell(number(result.metrics["accuracy"] if result else None, 3)))
            row += [Cell(ratio_text(_worst_ratio(result, metric))) for metric in MAIN_RATIOS]
        rows.append(row)
    if effects:
        title, labels = "Is it fair, and did the rule help?", 4
        figures = ["Against no rule", "Acc.", "Rate", "Prec."]
        legend = (
            "Each rule is compared with no rule on the same rows, by the metric that it aims at, "
            "with Holm's correction. Acc. is the change in accuracy, in points. Rate is each run's "
            "overall positive rate, and Prec. its precision, in percent."
        )
        notes = [legend, *footnotes]
    else:
        title, labels = "Is it fair?", 3
        figures = ["Accuracy", *_MAIN_COLUMNS]
        notes = [note] if (note := unpaired_note(study)) else []
        if any(result.design.attributes for result in results.values()):
            notes.append(_BY_COLUMN)
        # Rows that were drawn in rounds are weighted back in every figure.
        if any(
            run.verdict.basis == "population" and not run.design.look for run in results.values()
        ):
            figures[1:] = [f"Sample {name}" for name in _MAIN_COLUMNS]
            notes.append(
                "The columns give the test rows as sampled. The verdicts rest on ratios that are "
                "reweighted to the population's mix, which can be very different."
            )
    columns = ["Model", "Rule", "Verdict", *figures]
    return Sheet(title, columns, rows, labels, notes, headings=("Model",))


def _own_rate_cells(result: Result | None) -> list[Cell]:
    """Return cells with a run's overall positive rate and precision, on its verdict's mix."""
    rates = result.once(overall_rates).get(result.design.basis) if result else None
    if rates is None:
        return [Cell(NOTHING), Cell(NOTHING)]
    return [Cell(percentage(rates.positive_rate.value)), Cell(percentage(rates.precision))]


def _grounds(result: Result) -> str:
    """Return the figure behind a verdict, which for a balanced test set is in no other table."""
    estimate = result.verdict.leading
    if estimate is None:
        return ""
    name = result.measures[estimate.name].short_title
    if isinstance(estimate, Ratio) and estimate.reweighted:
        name = f"Population {name}"
    compared = pair_in_place(estimate)
    is_ambiguous = len(result.design.groups) > 2 or compared != estimate.pair
    pair = f", {compared}" if estimate.groups and is_ambiguous else ""
    return f"{name} {estimate_cell(estimate).inline().text}{pair}"


def seeds_sheet(study: Study, *, explain_asides: bool = True) -> Sheet | None:
    """Return a table of the runs that differ only in their seed, pooled, if there are any."""
    if not study.seed_families:
        return None
    rows = []
    for family in study.seed_families:
        summary, effects = family.summary, family.effects
        pooled, accuracy = summary.pooled, summary.spread["accuracy"]
        alone = ", ".join(f"{count} {word}" for word, count in Counter(summary.alone).items())
        moved = count_caveats(rule_outcomes(family.entries))
        caveat = f"in {moved}, the positive rate moved {LARGE_SHIFT_WORDS}" if moved else ""
        rows.append(
            [
                Cell(family.variant),
                Cell(family.rule),
                Cell(str(summary.seeds)),
                Cell(number(pooled.metrics["accuracy"], 3), span(accuracy.least, accuracy.most)),
                *(estimate_cell(pooled.leading(metric, "sample")) for metric in MAIN_RATIOS),
                estimate_cell(pooled.leading("di", "population")),
                Cell(summary.outcome, f"alone: {alone}", tone=summary.outcome),
                Cell(f"{effects['better']} / {effects['worse']}" if effects else NOTHING, caveat),
            ]
        )
    notes = []
    if explain_asides:
        notes.append(
            "All seeds' answers are pooled. Under accuracy is its range over the seeds; under each "
            "ratio is its 95% interval."
        )
    notes.append(
        "A pooled verdict is about the seeds' classifiers on average, in which opposite gaps "
        "cancel. It is never a pass if one of them fails."
    )
    if any(family.summary.pooled.design.look for family in study.seed_families):
        notes.append(
            "The figures of runs that could stop early are all reweighted to the population's mix."
        )
    else:
        notes.append(
            "Pop. DI is reweighted to the population's mix; the other figures are as sampled."
        )
    designs = [family.summary.pooled.design for family in study.seed_families]
    if any(design.attributes or design.factors.adjustment for design in designs):
        notes.append(
            "Each ratio is the one with the worst verdict. It may be that of one protected column, "
            "intersection or stratum, or be adjusted."
        )
    notes += dict.fromkeys(family.summary.note for family in study.seed_families)
    figures = ["Seeds", "Accuracy", *_MAIN_COLUMNS, "Pop. DI", "Verdict", "Better / worse"]
    sheet = Sheet("Across seeds", ["Model", "Rule", *figures], rows, labels=2, notes=notes)
    is_any_tested = any(set(family.effects) - {NOT_TESTED} for family in study.seed_families)
    return sheet if is_any_tested else sheet.without("Better / worse")


def change_map(study: Study) -> dict[Entry, list[TableCell]]:
    """Return, for each rule, a cell with every ratio's change in |log ratio| from the baseline.

    A change below 0 is toward 1. The cell is shaded by it, and outlined if the rule aims at it.
    """
    lines: dict[Entry, list[TableCell]] = {}
    for entry in study.entries:
        effect, new = entry.effect, entry.record.result
        old = effect.baseline.result if effect and effect.baseline else None
        if not (effect and old and new):
            continue
        old_ratios, new_ratios = group_ratios(old.findings), group_ratios(new.findings)
        if not (old_ratios and new_ratios):
            continue
        lines[entry] = []
        for metric in RATIO_METRICS:
            before, after = old_ratios.tested(metric), new_ratios.tested(metric)
            change = after.distance - before.distance
            # One label for everyone moves ratios to 1, which must not be painted as a gain.
            style = "" if old.degenerate or new.degenerate else _shade(change)
            if metric in effect.metrics:
                style = f"{style} aimed".lstrip()
            tooltip = f"{ratio_text(before.value)} to {ratio_text(after.value)}"
            lines[entry].append(TableCell(signed(change), style=style, tooltip=tooltip))
    return lines


def _shade(change: float) -> str:
    """Return the style that shades a change by its direction and size, or "" if it is small."""
    depth = sum(abs(change) >= edge for edge in _SHADE_THRESHOLDS) if math.isfinite(change) else 0
    return f"{'closer' if change < 0 else 'further'}{depth}" if depth else ""


def change_map_elements(study: Study, *, name_variants: bool) -> Iterator[Element]:
    """Yield the map of what each rule did to every ratio, with its heading and its key."""
    rows, last_variant = [], None
    for entry, cells in change_map(study).items():
        flags = ", ".join(entry.record.flags)
        label = TableCell(f"{entry.rule} ({flags})" if flags else entry.rule, is_label=True)
        heading = entry.variant if name_variants and entry.variant != last_variant else ""
        rows.append(TableRow([label, *cells], heading))
        last_variant = entry.variant
    yield Heading("What else each rule moved", level=3)
    yield MixedParagraph(
        [
            "Each figure is the change in a ratio's distance from 1. The ratio moved",
            Styled("nearer", "key closer2"),
            "to 1 or",
            Styled("further", "key further2"),
            "from it. Only the outlined ratios, which the rule aims at, were tested. The rest may "
            "be noise.",
        ],
        "lead",
    )
    header = [TableCell(SHORT_NAMES[metric]) for metric in RATIO_METRICS]
    yield PageTable([TableCell("Rule", is_label=True), *header], rows, "map")
    yield Paragraph(ABBREVIATIONS, "note")


def trade_off_elements(study: Study) -> Iterator[Element]:
    """Yield a chart of the runs' accuracy against each main ratio, if any run has both."""
    results = {
        entry: result
        for entry, result in finished_results(study).items()
        if result.metrics["accuracy"] is not None and result.design.has_groups
    }
    accuracies = [
        result.metrics["accuracy"]
        for result in results.values()
        if any(_worst_ratio(result, metric) >= 0 for metric in MAIN_RATIOS)
    ]
    if not accuracies:
        return
    lead = (
        "There is one dot for each run, as sampled unless it could stop early. Higher is more "
        "accurate, and the shaded band counts as fair."
    )
    if any(result.design.attributes for result in results.values()):
        lead += f" {_BY_COLUMN}"
    figure_legend = [("band", "Range that passes")]
    if any(entry.rule for entry in study.entries):
        lead += " Hollow dots have no rule."
        figure_legend.append(("plain hollow", "Hollow: no rule"))
    names, colours = _series(list(results))
    y_of = AccuracyAxis.around(accuracies)
    charts = [_trade_off_chart(metric, results, colours, y_of) for metric in MAIN_RATIOS]
    yield Heading("Accuracy against fairness", anchor="tradeoff")
    yield Paragraph(lead, "lead")
    legend = [(f"series{colour}", name) for colour, name in enumerate(names)]
    yield ChartGrid(charts, legend=legend, figure_legend=figure_legend)


def _series(entries: list[Entry]) -> tuple[list[str], dict[Entry, int]]:
    """Return the name of each colour, and each run's colour.

    Seeds share a colour. If the colours are too few, a model's runs share one, and the last colour
    stands for all further models.
    """
    infos = [entry.record.info for entry in entries]
    run_names = variants(infos, shown_elsewhere=("seed",))
    if len(set(run_names)) > _COLOURS:
        run_names = [model_of(info) for info in infos]
    names = list(dict.fromkeys(run_names))
    colours = {
        entry: min(names.index(name), _COLOURS - 1)
        for entry, name in zip(entries, run_names, strict=True)
    }
    if len(names) > _COLOURS:
        names[_COLOURS - 1 :] = ["other models"]
    return names, colours


def _trade_off_chart(
    metric: str, results: Mapping[Entry, Result], colours: Mapping[Entry, int], y_of: AccuracyAxis
) -> Chart:
    """Return a chart with a dot for each run in which one ratio has a value."""
    ratios = {entry: _worst_ratio(result, metric) for entry, result in results.items()}
    x_of = RatioAxis.around(ratios.values())
    left, width = extent(x_of, BAND)
    shapes: list[Shape] = [Area("band", x=left, width=width), Segment("parity", 50, 0, 50, 100)]
    # The first runs are drawn last, so that they lie on top.
    for entry, ratio in reversed(ratios.items()):
        if math.isnan(ratio):
            continue
        accuracy, style = results[entry].metrics["accuracy"], f"series{colours[entry]}"
        if entry.record.info.settings.get("fairness") == "none":
            style += " hollow"
        tooltip = f"{entry.name}: accuracy {percent(accuracy)}, ratio {ratio_text(ratio)}"
        shapes.append(Dot(style, x_of(ratio), y_of(accuracy), tooltip=tooltip))
    description = f"Accuracy against the {SHORT_NAMES[metric]} ratio"
    x_axis = ChartAxis("Ratio (log scale)", labelled_ticks(x_of, "ratio", ratios.values()))
    return Chart(f"{RATE_NAMES[metric]} ratio", description, shapes, x_axis, accuracy_axis(y_of))
