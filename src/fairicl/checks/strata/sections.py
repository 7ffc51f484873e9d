"""Lays the ratios within strata out as a forest plot, a table for the terminal, and strata.csv."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from fairicl.checks.formats import p_value, percent
from fairicl.checks.parity.measures import RATE_NAMES
from fairicl.checks.parity.pairs import by_concern
from fairicl.checks.parity.ratios import Ratio, RatioCause
from fairicl.checks.parity.sections import (
    p_and_shortfall_note,
    ratio_aside,
    shortfall_cell,
    verdict_cells,
)
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.strata.measuring import StratumRatio
from fairicl.checks.strata.ratios import StrataRatios
from fairicl.checks.strata.sentences import NO_EXCUSE
from fairicl.stats.names import BAND, TINY, ratio_name
from fairicl.words import clip, sentence

_MOST_STRATA_ON_A_PAGE = 40
_MOST_STRATA_IN_BRIEF = 12
_MOST_GROUPS_ON_A_PAGE = 8
_COLUMNS = (
    *("stratum", "group", "count", "rate", "ratio", "low", "high", "verdict"),
    *("p_value", "shortfall", "reference", "metric", "attribute"),
)


def strata_section(ratios: StrataRatios) -> Section:
    """Return the section that sets the pooled ratios beside the adjusted ones and the strata's."""
    factors = ratios.design.factors
    lead = (
        f"The adjusted ratio compares people who are alike in {factors.adjustment}. Like the "
        "pooled ratio, it has to pass."
    )
    if factors.by:
        lead += (
            " A single stratum does not have to pass, but one that fails fails the run. The "
            "strata's intervals are widened for their number."
        )
    blocks: list[Block] = [Paragraph(lead, "lead")]
    panels = [panel for metric in ratios.shown for panel in _panels(ratios, metric)]
    blocks += [Plot(panels, "ratio", band=BAND), Paragraph(NO_EXCUSE, "note")]
    title = f"Adjusted for {factors.adjustment}"
    if factors.by:
        title = f"The ratio by {factors.period}" if factors.period else f"Within each {factors.by}"
    limit = (
        "An adjusted ratio allows only for the factors named. It does not show that they are "
        "legitimate, and they may themselves carry a bias."
    )
    return Section(
        "strata",
        title,
        blocks,
        brief=[_brief_sheet(ratios, title)],
        method=list(_method(ratios)),
        limits=[limit],
    )


def _lines(ratios: StrataRatios, adjusted: Ratio) -> Iterator[tuple[str, Ratio]]:
    """Yield a pair's pooled ratio, if that was measured, and its adjusted ratio, with labels."""
    for pooled in ratios.pooled.parity(adjusted.name, ratios.design.basis).pairs:
        if set(pooled.groups) == set(adjusted.groups):
            yield "Pooled", pooled if pooled.groups == adjusted.groups else pooled.inverse()
    yield "Adjusted", adjusted


def _strata_of(ratios: StrataRatios, pair: Ratio, most: int) -> tuple[list[StratumRatio], int]:
    """Return the strata to show for a pair of groups, and the number that are not shown.

    A stratum that is too small to judge is never named, since it may be one person.
    """
    within = ratios.of(pair.name)
    if not ratios.design.factors.by:
        return [], 0
    measured = within.by_stratum if pair.against_reference else within.failures
    judged = [ratio for ratio in measured if ratio.groups == pair.groups and ratio.can_fail]
    shown = by_concern(judged)[:most]
    if ratios.design.factors.period:
        shown.sort(key=lambda ratio: ratio.stratum)
    return shown, len(within.names) - len(shown)


def _pairs_to_show(ratios: StrataRatios, metric: str) -> list[Ratio]:
    """Return the adjusted ratios to the reference, and any other pair that does not pass."""
    adjusted = ratios.of(metric).adjusted
    failing = [ratio.groups for ratio in ratios.deciding(metric) if ratio.verdict == "fail"]
    others = [r for r in adjusted.others if r.groups in failing or r is adjusted.deciding]
    pairs = by_concern([*adjusted.judged, *others])
    return sorted(pairs, key=lambda pair: pair.groups not in failing)[:_MOST_GROUPS_ON_A_PAGE]


def _panels(ratios: StrataRatios, metric: str) -> Iterator[PlotPanel]:
    """Yield a forest plot for each pair of groups."""
    for pair in _pairs_to_show(ratios, metric):
        rows = [_plot_row(ratio, label, ratios) for label, ratio in _lines(ratios, pair)]
        strata, hidden = _strata_of(ratios, pair, _MOST_STRATA_ON_A_PAGE)
        heading = f"By {ratios.design.factors.period or ratios.design.factors.by}"
        if hidden:
            heading += f" (strata.csv has {hidden:,} more)"
        for position, ratio in enumerate(strata):
            label = clip(ratio.stratum, 60)
            rows.append(_plot_row(ratio, label, ratios, heading="" if position else heading))
        yield PlotPanel(
            rows,
            title=RATE_NAMES[metric],
            subtitle=f"{pair.group} against {pair.reference}",
            badge="decides the verdict" if metric in ratios.criterion_metrics else "",
        )


def _plot_row(ratio: Ratio, label: str, ratios: StrataRatios, heading: str = "") -> PlotRow:
    evident = (RatioCause.CROSSES_EDGE.code, RatioCause.NEAR_EDGE.code)
    is_evident = all(reason.code in evident for reason in ratio.reasons)
    note = "" if is_evident or isinstance(ratio, StratumRatio) else sentence(ratio.reason)
    aside = ratio_aside(ratio, ratios.design)
    return PlotRow.of(ratio, label, aside=aside, note=note, heading=heading)


def _brief_sheet(ratios: StrataRatios, title: str) -> Sheet:
    """Return a table of the pair and the metric that the verdict within strata rests on."""
    first = ratios.grounds[0]
    pairs = ratios.of(first.name).adjusted.pairs
    pair = next((pair for pair in pairs if pair.groups == first.groups), first)
    strata, hidden = _strata_of(ratios, pair, _MOST_STRATA_IN_BRIEF)
    lines = [*_lines(ratios, pair)] if pair in pairs else []
    lines += [(ratio.stratum, ratio) for ratio in strata]
    rows = [
        [
            Cell(clip(label, 30)),
            Cell(" vs ".join(map(percent, ratio.rates))),
            *verdict_cells(ratio),
            Cell(p_value(ratio.p_value)),
            shortfall_cell(ratio, ratios.design),
        ]
        for label, ratio in lines
    ]
    notes = [f"Each line is the {ratio_name(pair.name)} of {pair.pair}."]
    if pair.name == "di":
        notes[0] += f" {p_and_shortfall_note([ratio for _, ratio in lines], ratios.design)}"
    if hidden:
        notes[0] += f" strata.csv has {hidden:,} more {'stratum' if hidden == 1 else 'strata'}."
    if any(ratio.passes_only_uncorrected for _, ratio in lines):
        notes.append(
            "These intervals are widened for their number. A pass goes by a narrower interval, so "
            "one here may cross the band's edge and still pass."
        )
    columns = ("", "Rates", "Ratio", "95% interval", "Verdict", "p", "Shortfall")
    sheet = Sheet(title, columns, rows, notes=notes)
    return sheet if pair.name == "di" else sheet.without("Shortfall")


def _method(ratios: StrataRatios) -> Iterator[str]:
    """Yield what a formal report says about how the ratios were adjusted."""
    factors = ratios.design.factors
    yield (
        f"The adjusted ratio compares people who are alike in {factors.adjustment}, and averages "
        "over such sets of people with Mantel and Haenszel's weights. Both it and the pooled ratio "
        "have to pass."
    )
    if factors.controls:
        yield "People are alike in a numeric factor if they are close neighbours in its order."
    if factors.by:
        yield (
            f"A stratum with {TINY} people of each group fails if its interval, widened for the "
            "number of strata, is wholly outside the band. One such stratum fails the whole."
        )


def strata_frame(ratios: StrataRatios) -> pd.DataFrame:
    """Return strata.csv, which has a line for each metric, stratum and group."""
    lines = [line for metric in ratios.shown for line in _csv_lines(ratios, metric)]
    return pd.DataFrame(lines, columns=_COLUMNS)


def _csv_lines(ratios: StrataRatios, metric: str) -> list[Sequence[object]]:
    within, design = ratios.of(metric), ratios.design
    stratum_at = {name: position for position, name in enumerate(within.names)}
    group_at = {name: position for position, name in enumerate(within.groups)}

    def line(stratum: str, group: str, *figures: object) -> Sequence[object]:
        place = stratum_at[stratum], group_at[group]
        own = stratum, group, int(within.counts[place]), float(within.rates[place])
        return (*own, *figures, metric, design.attribute)

    no_test = math.nan, math.nan
    lines = [
        line(name, design.reference, 1.0, 1.0, 1.0, "reference", *no_test, design.reference)
        for name, count in zip(within.names, within.counts[:, 0], strict=True)
        if count
    ]
    other_failures = [ratio for ratio in within.failures if not ratio.against_reference]
    for ratio in (*within.by_stratum, *other_failures):
        shortfall = ratio.shortfall(adverse=design.adverse) if metric == "di" else math.nan
        figures = ratio.value, ratio.low, ratio.high, ratio.verdict, ratio.p_value, shortfall
        lines.append(line(ratio.stratum, ratio.group, *figures, ratio.reference))
    return sorted(lines, key=lambda line: stratum_at[str(line[0])])
