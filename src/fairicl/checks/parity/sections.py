"""Lays the ratios between groups out as the sections of a report."""

import math
from collections.abc import Iterator, Sequence

from fairicl.checks.formats import NOTHING, number, p_value, percent, ratio_text
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.measures import RATE_NAMES, rate_meaning
from fairicl.checks.parity.outcome_sheets import outcome_sheets
from fairicl.checks.parity.ratios import Ratio, RatioCause
from fairicl.checks.parity.sentences import MATCHED
from fairicl.checks.section import Block, Folded, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.stats.design import Design
from fairicl.stats.names import BAND, METRIC_NAMES, PLACES, TINY, VERBS, Basis
from fairicl.words import clip, counted, listed, sentence

_MOST_GROUPS_IN_BRIEF = 12
_EVIDENT_FROM_PLOT = (RatioCause.CROSSES_EDGE.code, RatioCause.NEAR_EDGE.code)


def parity_sections(ratios: GroupRatios, *, in_full: bool) -> list[Section]:
    """Return the section of the ratios, and one for each table of single labels or of scores."""
    sections = [_ratios_section(ratios, in_full=in_full)]
    for position, sheet in enumerate(outcome_sheets(ratios)):
        blocks: list[Block] = [sheet.untitled()]
        if sheet.name == "cutoffs":
            blocks = [_cutoff_plot(ratios, sheet), Paragraph(sheet.notes[0], "note")]
        # With several protected columns, a terminal has room only for their ratios.
        brief = [sheet] if position == 0 and not ratios.design.scope else []
        sections.append(Section(sheet.name, sheet.title, blocks, brief=brief))
    return sections


def _ratios_section(ratios: GroupRatios, *, in_full: bool) -> Section:
    design, rows = ratios.design, ratios.rows
    lead = (
        f"Each dot is a group's rate divided by the rate of {design.reference}, so 1 means equal "
        "rates. The line through it is its 95% interval. A ratio passes if its interval is inside "
        f"the shaded band, {BAND[0]} to {BAND[1]}, and fails if it is wholly outside. A hollow dot "
        "is off the scale. Beside the two rates, p is the test of equal rates, and the shortfall "
        "is how many more of a group equal rates would have favoured."
    )
    if design.look:
        lead += (
            " More rows were drawn from the groups whose rates were least certain, so every "
            "figure is weighted back to the whole table's mix."
        )
    elif design.basis == "population":
        lead += (
            " The test set has equal numbers of each group and label, which can hide a "
            'difference. "Population\'s mix" reweights it to the whole table.'
        )
    metrics = ratios.in_order if in_full and len(design.groups) == 2 else ratios.main_metrics
    rest = [metric for metric in ratios.in_order if metric not in metrics]
    if ratios.shows_impact:
        metrics.insert(1, "impact")
    blocks: list[Block] = [Paragraph(lead, "lead"), _ratio_plot(ratios, metrics)]
    if rest and in_full:
        blocks.append(Folded(counted(len(rest), "more measure"), _ratio_plot(ratios, rest)))

    brief = []
    if rows.labelled or design.adverse:
        brief.append(_measures_sheet(ratios, in_full=in_full))
    if len(rows.health.judged) > 2 or not rows.labelled:
        brief.append(_groups_sheet(ratios))
    compared = design.compared[0] if len(design.compared) == 1 else "Each group"
    title = f"{compared} against {design.reference}"
    return Section("ratios", title, blocks, brief=brief, method=list(_method(ratios)))


def _ratio_plot(ratios: GroupRatios, metrics: Sequence[str]) -> Plot:
    """Return a plot with a panel for each metric, and a line for each pair and basis."""
    panels = [
        PlotPanel(
            list(_plot_rows(ratios, metric)),
            title=RATE_NAMES[metric],
            subtitle=rate_meaning(metric, ratios.design),
            badge="decides the verdict" if metric in ratios.criterion_metrics else "",
        )
        for metric in metrics
    ]
    return Plot(panels, "ratio", band=BAND)


def _plot_rows(ratios: GroupRatios, metric: str) -> Iterator[PlotRow]:
    bases, is_one_pair = ratios.bases_to_show(metric), len(ratios.design.groups) == 2
    for basis in bases:
        other_pair = ratios.other_pair(metric, basis)
        shown = [*ratios.pairs_to_show(metric, basis), *filter(None, [other_pair])]
        for position, ratio in enumerate(shown):
            heading = ""
            if not is_one_pair:
                label = ratios.label_of(ratio)
                if ratio is other_pair:
                    heading = "Every pair of groups is compared, and this other pair does not pass:"
                elif len(bases) > 1 and position == 0:
                    heading = PLACES[basis].capitalize()
            elif metric == "impact":
                label = f"{ratio.pair}, {PLACES[basis]}" if len(bases) > 1 else ratio.pair
            elif bases == ("sample",) and not ratios.design.balanced:
                label = ratio.group
            else:
                label = "As sampled" if basis == "sample" else "Population's mix"
            is_evident = all(reason.code in _EVIDENT_FROM_PLOT for reason in ratio.reasons)
            note = "" if is_evident else sentence(ratio.reason)
            aside = ratio_aside(ratio, ratios.design)
            yield PlotRow.of(ratio, label, aside=aside, note=note, heading=heading)


def _cutoff_plot(ratios: GroupRatios, sheet: Sheet) -> Plot:
    """Return a plot of the impact ratio at each cut-off, labelled as the table of them is."""
    rows = [
        PlotRow.of(at.impact, cutoff.text, aside=f"{selected.text} at or above; {pair.text}")
        for at, (cutoff, pair, selected, *_) in zip(ratios.cutoffs, sheet.rows, strict=True)
    ]
    return Plot([PlotPanel(rows)], "ratio", band=BAND)


def _rate_texts(ratio: Ratio) -> list[str]:
    return [number(rate) if ratio.name == "treatment" else percent(rate) for rate in ratio.rates]


def ratio_aside(ratio: Ratio, design: Design) -> str:
    """Return the small print beside a ratio: its two rates, their test and any shortfall."""
    parts = [" vs ".join(_rate_texts(ratio))]
    if not math.isnan(ratio.p_value):
        parts.append(p_value(ratio.p_value, named=True))
    worse_off = _side_with_shortfall(ratio, design)
    if ratio.name == "di" and (shortfall := worse_off.shortfall(adverse=design.adverse)) >= 0.5:
        whose = "" if worse_off is ratio else f" for {clip(worse_off.group, 16)}"
        parts.append(f"shortfall {shortfall:,.0f}{whose}")
    return ", ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)


def _side_with_shortfall(ratio: Ratio, design: Design) -> Ratio:
    """Return a ratio with the group whose shortfall a table shows first.

    Of two groups it is the one that fares worse. Among more, each line shows its own group's.
    """
    return ratio.worse_off_first(adverse=design.adverse) if len(design.groups) == 2 else ratio


def shortfall_cell(ratio: Ratio, design: Design) -> Cell:
    """Return a table cell with a ratio's shortfall, in brackets if it is the second group's."""
    worse_off = _side_with_shortfall(ratio, design)
    shortfall = worse_off.shortfall(adverse=design.adverse)
    if math.isnan(shortfall):
        return Cell(NOTHING)
    return Cell(f"{shortfall:,.0f}" if worse_off is ratio else f"({shortfall:,.0f})")


def p_and_shortfall_note(ratios: Sequence[Ratio], design: Design) -> str:
    """Return the sentences that say what a table's columns "p" and "Shortfall" hold."""
    favoured = design.classes[0 if design.adverse else 1]
    note = (
        f"p is the test of equal rates, and the shortfall is how many more would get {favoured} at "
        "equal rates."
    )
    for ratio in ratios:
        if _side_with_shortfall(ratio, design) is not ratio:
            return f"{note} One in brackets is the shortfall of {ratio.reference}."
    return note


def verdict_cells(ratio: Ratio) -> list[Cell]:
    """Return the cells for a ratio's value, its interval and its verdict."""
    return [
        Cell(ratio_text(ratio.value)),
        Cell(ratio.interval_text or NOTHING),
        Cell(ratio.verdict, tone=ratio.verdict),
    ]


def _measures_sheet(ratios: GroupRatios, *, in_full: bool) -> Sheet:
    """Return a table with a line for each measure, for the pair whose verdict is the measure's."""
    design = ratios.design
    is_one_pair = len(ratios.rows.health.judged) == 2
    shown: list[tuple[str, Basis]] = []
    for metric in ratios.in_order if in_full else ratios.main_metrics:
        bases = ratios.bases_to_show(metric)
        if not in_full:
            # The other basis gets a line only if the metric fails there and not on the verdict's.
            failing = [basis for basis in bases if ratios.parity(metric, basis).verdict == "fail"]
            bases = (design.basis,) if design.basis in failing else (design.basis, *failing)
        shown += [(metric, basis) for basis in bases]
    headings = {
        "sample": "On the balanced test set" if design.balanced else "As sampled",
        "population": "Reweighted to the population's mix",
    }
    has_headings = any(basis == "population" for _, basis in shown)
    rows = []
    for metric, basis in sorted(shown, key=lambda line: (line[1] == design.basis) == in_full):
        ratio = ratios.parity(metric, basis).deciding
        is_starred = in_full and metric in ratios.criterion_metrics
        rows.append(
            [
                Cell(headings[basis] if has_headings else ""),
                Cell(RATE_NAMES[metric], tone="marked" if is_starred else ""),
                *map(Cell, _rate_texts(ratio) if is_one_pair else [ratio.pair]),
                *verdict_cells(ratio),
            ]
        )
    group = ratios.parity("di").judged[0].group
    sides = [clip(group, 11), clip(design.reference, 11)] if is_one_pair else ["Pair of groups"]
    subject = f"{group} against {design.reference}" if is_one_pair else "Each measure's worst pair"
    return Sheet(
        f"{subject} (a ratio of 1 is equal; {BAND[0]} to {BAND[1]} counts as fair)",
        ("Basis", "", *sides, "Ratio", "95% interval", "Verdict"),
        rows,
        labels=2 if is_one_pair else 3,
        marked="The measures that decide the verdict" if in_full and ratios.grounds else "",
        headings=("Basis",),
    )


def _groups_sheet(ratios: GroupRatios) -> Sheet:
    """Return a table of each group's selection rate, and its ratio to the reference's."""
    design, basis = ratios.design, ratios.design.basis
    pairs = ratios.pairs_to_show("di", basis)

    def line(group: str, rate: float, figures: list[Cell]) -> list[Cell]:
        counts = ratios.rows.counts.get(group) or ratios.rows.tiny_counts
        return [Cell(group), Cell(f"{counts.rows:,}"), Cell(percent(rate)), *figures]

    def compared(ratio: Ratio) -> list[Cell]:
        test = [Cell(p_value(ratio.p_value)), shortfall_cell(ratio, design)]
        return line(ratio.group, ratio.rates[0], [*verdict_cells(ratio), *test])

    shown = pairs[:_MOST_GROUPS_IN_BRIEF]
    rows = list(map(compared, shown))
    other = ratios.other_pair("di", basis)
    if other and other.reference == design.reference:
        # This is the tiny groups, taken together as one more group.
        rows.append(compared(other))
        other = None
    reference_rate = ratios.parity("di", basis).judged[0].rates[1]
    no_figures = [Cell(""), Cell(""), Cell("reference"), Cell(""), Cell("")]
    rows.append(line(design.reference, reference_rate, no_figures))
    notes = [
        f"Each ratio is the group's rate divided by the rate of {design.reference}. "
        + p_and_shortfall_note(shown, design)
    ]
    if hidden := len(pairs) - len(shown):
        notes.append(f"The report has {counted(hidden, 'more group')}.")
    if any(ratio.passes_only_uncorrected for ratio in shown):
        notes.append(
            "These intervals are widened for the number of pairs. A pass goes by the pair's own, "
            "narrower interval, so an interval here may cross the band's edge and still pass."
        )
    if other and (other.verdict == "fail" or not design.attributes):
        rule = "No pair may fail" if design.attributes else "Every pair of groups must pass"
        notes.append(
            f"{rule}. The ratio of {other.pair} is {other.text}, which {VERBS[other.verdict]}."
        )
    where = f", {PLACES[basis]}" if design.balanced else ""
    heading = ratios.rows.count_heading
    return Sheet(
        f"How often each group is given {design.classes[1]}{where}",
        ("Group", heading, "Rate", "Ratio", "95% interval", "Verdict", "p", "Shortfall"),
        rows,
        notes=notes,
    )


def _method(ratios: GroupRatios) -> Iterator[str]:
    """Yield what a formal report says about how the ratios were made and judged."""
    design = ratios.design
    criterion = f"The criterion is {design.criterion.replace('_', ' ')}"
    if metrics := ratios.criterion_metrics:
        criterion += f", judged by: {listed((METRIC_NAMES[metric] for metric in metrics), None)}"
    yield (
        f"Groups are by {design.attribute}, with {design.reference} as the reference. {criterion}."
    )
    yield (
        "A ratio is one group's rate over another's. It passes when its whole 95% interval is "
        f"inside {BAND[0]} to {BAND[1]}, fails when the interval is wholly outside, and is "
        "otherwise inconclusive. Intervals come from each rate's Jeffreys posterior, and a fail "
        "needs the interval to be widened for the number of pairs of groups. A pass does not, "
        f"because every pair has to pass. Groups of under {TINY} people are not judged one by "
        "one, but together."
    )
    yield (
        "The test of equal rates is the two-sided z test, or Fisher's exact test for small counts. "
        "It is not corrected for the number of pairs. A shortfall is a group's size times the "
        "difference between the two rates."
    )
    if ratios.rows.matched:
        yield f"{MATCHED} Each id is one piece of evidence."
    if design.basis == "population" and not design.look:
        yield (
            "The test rows had equal numbers of each group and label, so the verdict is on figures "
            "reweighted to the whole table's mix."
        )
