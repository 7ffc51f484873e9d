"""Draws, for a page, how each interval narrowed over the rounds of `until=verdict`."""

from collections.abc import Iterator, Mapping, Sequence

from fairicl.checks.section import Paragraph
from fairicl.reporting.axes import RowsAxis, extent, labelled_ticks
from fairicl.reporting.page_elements import (
    Area,
    Chart,
    ChartAxis,
    ChartGrid,
    Collapsible,
    Dot,
    Element,
    Heading,
    Segment,
    Shape,
)
from fairicl.reporting.page_sections import table_elements
from fairicl.reporting.rounds import (
    estimate_axis,
    estimate_text,
    leading_estimate,
    rounds_sheet,
    stop_line,
    stopping_of,
)
from fairicl.results.history import Stopping
from fairicl.results.record import RunRecord
from fairicl.words import counted

_FIGURE_LEGEND = (
    ("pass", "Pass"),
    ("fail", "Fail"),
    ("inconclusive", "Inconclusive"),
    ("interval plain", "95% interval"),
    ("band", "Range that passes"),
)


def rounds_elements(record: RunRecord) -> Iterator[Element]:
    """Yield a chart for each measure that a run's rounds waited for, and a table of the rounds."""
    if stopping := stopping_of(record):
        names = dict.fromkeys(figure.name for done in stopping.rounds for figure in done.figures)
        yield from _introduction([record])
        charts = [_chart(stopping, name) for name in names]
        yield ChartGrid(charts, "rounds", figure_legend=_FIGURE_LEGEND)
        yield rounds_table(stopping)


def sweep_rounds_elements(names: Mapping[RunRecord, str]) -> Iterator[Element]:
    """Yield, for each named run that had rounds, a chart of the measure that leads its verdict."""
    stoppings = {record: stopping for record in names if (stopping := stopping_of(record))}
    if not stoppings:
        return
    charts = [
        _chart(stopping, estimate.name, run_name=names[record])
        for record, stopping in stoppings.items()
        if (estimate := leading_estimate(stopping.rounds[-1]))
    ]
    yield from _introduction(list(names))
    yield ChartGrid(charts, "rounds", figure_legend=_FIGURE_LEGEND)


def rounds_table(stopping: Stopping) -> Collapsible:
    """Return the table of a run's rounds, collapsed under its title."""
    sheet = rounds_sheet(stopping)
    return Collapsible([sheet.title], table_elements(sheet))


def _introduction(records: Sequence[RunRecord]) -> list[Element]:
    lead = (
        f"Stopped {stop_line(records)} Each line is the 95% interval after a round, and the shaded "
        "band counts as fair. A run that stops at a verdict ends on an estimate that leans toward "
        "that verdict, so rely on the interval."
    )
    return [Heading("Where it stopped", anchor="rounds"), Paragraph(lead, "lead")]


def _chart(stopping: Stopping, name: str, run_name: str = "") -> Chart:
    """Return a chart of one measure's estimate and interval against the rows asked so far."""
    marks = [
        (round_.size, figure)
        for round_ in stopping.rounds
        for figure in round_.figures
        if figure.name == name
    ]
    last_size, last = marks[-1]
    unit = f"{stopping.unit}s" if stopping.rounds[-1].passes == 1 else "rows times passes"
    x_of = RowsAxis(tuple(round_.size for round_ in stopping.rounds))
    axis = estimate_axis(last, [*(figure.value for _, figure in marks), last.low, last.high])

    def y_of(value: float) -> float:
        return round(100.0 - axis(value), 1)

    _, band_height = extent(axis, last.limits)
    shapes: list[Shape] = [Area("band", y=y_of(last.limits[1]), height=band_height)]
    if last.scale == "ratio":
        shapes.append(Segment("parity", 0, y_of(1), 100, y_of(1)))
    for size, figure in marks:
        x, tone = x_of(size), figure.verdict
        tooltip = f"{size:,} {unit}: {estimate_text(figure)}, {figure.verdict}"
        if figure.interval:
            low, high = map(y_of, figure.interval)
            shapes.append(Segment(f"interval {tone}", x, low, x, high, tooltip))
        if figure.value is not None:
            style = f"{tone} hollow" if axis.is_off_scale(figure.value) else tone
            shapes.append(Dot(style, x, y_of(figure.value), tooltip=tooltip))

    has_one_pair = len({figure.pair for _, figure in marks}) == 1
    pair = last.pair if has_one_pair else "the pair that decides it"
    caption = f"{last.title}, {pair}" if pair else last.title
    if run_name:
        caption = f"{run_name}: {caption}"
    description = (
        f"{caption}: the interval after each of {counted(len(marks), 'round')}. "
        f"At {last_size:,} {unit}: {estimate_text(last)}, {last.verdict}."
    )
    drawn = [value for _, figure in marks for value in (figure.value, *(figure.interval or ()))]
    y_ticks = [(round(100 - y, 1), text) for y, text in labelled_ticks(axis, last.scale, drawn)]
    y_title = f"{last.title} (log scale)" if last.scale == "ratio" else last.title
    x_ticks = [(x_of(size), f"{size:,}") for size in x_of.ticks]
    x_axis = ChartAxis(f"{unit.capitalize()} (log scale)", x_ticks)
    return Chart(caption, description, shapes, x_axis, ChartAxis(y_title, y_ticks))
