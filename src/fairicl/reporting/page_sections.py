"""Turns the checks' sections, with their tables and plots, into a page's elements."""

import math
from collections.abc import Iterable, Iterator
from typing import assert_never

from fairicl.checks.section import (
    Block,
    Examples,
    Folded,
    Paragraph,
    Plot,
    PlotRow,
    ReliabilityDiagram,
    Section,
)
from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.axes import AccuracyAxis, ValueAxis, extent, plot_axis, tick_text
from fairicl.reporting.blank_columns import without_blank_labels
from fairicl.reporting.page_elements import (
    Area,
    Badge,
    Box,
    ChartAxis,
    ChartLabel,
    Collapsible,
    Dot,
    Element,
    Heading,
    Inline,
    PageTable,
    PlotBox,
    Segment,
    Shape,
    Strip,
    StripScale,
    Styled,
    TableCell,
    TableRow,
)
from fairicl.reporting.reliability import reliability_charts

_MAX_FIGURE_COLUMNS_ON_PAPER = 6


def section_elements(
    sections: Iterable[Section], *, nested: bool = False, formal: bool = False
) -> Iterator[Element]:
    """Yield the heading and the blocks of each section that has blocks.

    Args:
        sections: The sections to show.
        nested: Whether they stand under another heading, as in a sweep's entry for one run.
        formal: Whether to leave out the examples, and to lay the rest out for paper.
    """
    for section in sections:
        if not section.blocks:
            continue
        if nested:
            yield Heading(section.title, level=3)
        else:
            yield Heading(section.title, anchor=section.name)
        for block in section.blocks:
            yield from _block_elements(block, formal=formal)


def _block_elements(block: Block, *, formal: bool) -> Iterator[Element]:
    match block:
        case Paragraph():
            yield block
        case Examples():
            if not formal:
                yield block
        case Sheet():
            yield from _titled_table(block, formal=formal)
        case Plot():
            yield from plot_elements(block, formal=formal)
        case Folded():
            yield Collapsible([block.summary], plot_elements(block.plot, formal=formal))
        case ReliabilityDiagram():
            yield reliability_charts(block)
        case _:
            assert_never(block)


def _titled_table(sheet: Sheet, *, formal: bool) -> Iterator[Element]:
    """Yield a table under its title. Paper does not scroll, so there a wide table is cut up."""
    if sheet.title:
        yield Heading(sheet.title, level=3)
    if not sheet.rows:
        yield from (Paragraph(note, "note") for note in sheet.notes)
    elif formal and sheet.labels == 1 and len(sheet.columns) > _MAX_FIGURE_COLUMNS_ON_PAPER + 1:
        figures = list(sheet.columns[1:])
        for start in range(0, len(figures), _MAX_FIGURE_COLUMNS_ON_PAPER):
            others = figures[:start] + figures[start + _MAX_FIGURE_COLUMNS_ON_PAPER :]
            yield from table_elements(sheet.without(*others))
    else:
        yield from table_elements(sheet)


def table_elements(sheet: Sheet, *, grouped: bool = False) -> list[Element]:
    """Return a sheet's table and its notes, without its title.

    If `grouped`, the first column becomes headings above its rows, or is left out if it has only
    one value and the sheet does not name it in `headings`.
    """
    filled = without_blank_labels(sheet)
    grouped, sheet = grouped and filled is sheet, filled
    first = 1 if grouped else 0
    has_headings = grouped and (bool(sheet.headings) or len({row[0] for row in sheet.rows}) > 1)
    header = [
        TableCell(name, is_label=column < sheet.labels) for column, name in enumerate(sheet.columns)
    ]
    rows = []
    for position, row in enumerate(sheet.rows):
        cells = [
            TableCell(cell.text, cell.aside, cell.tone, is_label=column < sheet.labels)
            for column, cell in enumerate(row)
        ]
        starts_group = has_headings and (position == 0 or sheet.rows[position - 1][0] != row[0])
        rows.append(
            TableRow(
                cells[first:],
                heading=row[0].text if starts_group else "",
                style="published" if position in sheet.quoted_rows else "",
            )
        )
    notes = [Paragraph(note, "note") for note in sheet.notes_with_key("in bold")]
    return [PageTable(header[first:], rows), *notes]


def plot_elements(plot: Plot, *, formal: bool = False) -> list[Element]:
    """Return the elements that show a plot on a page, and make it one of the page's figures."""
    return [PlotBox(plot, list(_plot_body(plot, formal=formal)))]


def _plot_body(plot: Plot, *, formal: bool) -> Iterator[Element]:
    """Yield a plot's scale, and a box of strips for each of its panels."""
    axis = plot_axis(plot)
    scale = strip_scale(plot, axis)
    # On paper a plot may run over several pages, so each titled panel repeats the scale.
    repeats_scale = formal and bool(plot.panels and plot.panels[0].title)
    if not repeats_scale:
        yield scale
    for position, panel in enumerate(plot.panels):
        body: list[Element] = []
        if panel.title:
            badges = [Badge(panel.badge)] if panel.badge else []
            body.append(Heading(panel.title, 3, extras=[*badges, Styled(panel.subtitle, "small")]))
        if repeats_scale:
            body.append(scale)
        for row in panel.rows:
            if row.heading:
                body.append(Paragraph(row.heading, "note"))
            body.append(_strip(plot, axis, row))
        yield Box("metric" if panel.title or position else "", body)


def _strip(plot: Plot, axis: ValueAxis, row: PlotRow) -> Strip:
    return Strip(
        label=[row.label, Styled(row.aside, "small")] if row.aside else [row.label],
        shapes=strip_shapes(plot, axis, row),
        figure=[Styled(row.figure.text, "bold"), Styled(row.figure.aside, "small")],
        remark=_remark(row.remark) if row.remark else (),
        note=row.note,
    )


def _remark(cell: Cell) -> list[Inline]:
    """Return a strip's last column: a badge if the cell has a verdict's tone, and else its text."""
    if cell.tone in ("pass", "fail", "inconclusive"):
        return [Badge(cell.text, cell.tone)]
    text: Inline = Styled(cell.text, "bold") if cell.tone == "marked" else cell.text
    return [Styled(cell.aside, "small"), text]


def strip_scale(plot: Plot, axis: ValueAxis) -> StripScale:
    """Return the labels of a plot's axis."""
    return StripScale(
        [ChartLabel(tick_text(tick, plot.axis), axis(tick), 100, dy=-6) for tick in axis.ticks]
    )


def strip_shapes(plot: Plot, axis: ValueAxis, row: PlotRow | None) -> list[Shape]:
    """Return a plot's shaded ranges and middle line, with one row's interval and dot on them.

    The dot is hollow if it is off the scale, or has no interval.
    """
    shapes: list[Shape] = []
    for style, limits in (("band", plot.band), ("floor", (row and row.noise) or plot.noise)):
        if limits:
            left, width = extent(axis, limits)
            shapes.append(Area(style, x=left, width=width))
    if plot.axis in ("ratio", "points", "change"):
        shapes.append(Segment("parity" if plot.axis == "ratio" else "zero", 50, 0, 50, 100))
    if row is None or math.isnan(row.value):
        return shapes
    tone = row.figure.tone or "plain"
    has_interval = not (math.isnan(row.low) or math.isnan(row.high))
    if has_interval:
        shapes.append(Segment(f"interval {tone}", axis(row.low), 50, axis(row.high), 50))
    is_hollow = axis.is_off_scale(row.value) or not has_interval
    shapes.append(Dot(f"{tone} hollow" if is_hollow else tone, axis(row.value), 50))
    return shapes


def accuracy_axis(axis: AccuracyAxis) -> ChartAxis:
    """Return the title and the ticks of a chart's vertical axis of accuracy."""
    return ChartAxis("Accuracy", [(axis(tick), f"{tick:.0%}") for tick in axis.ticks])
