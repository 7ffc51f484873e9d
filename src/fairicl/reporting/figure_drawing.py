"""Draws a page's plots and charts with matplotlib, as figures for a paper.

A figure is as wide as a page of text, and its type is 8 points at that size. Whatever a colour
says is also said by the shape of a dot or in words, so a figure can be printed in grey.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import blended_transform_factory

from fairicl.checks.estimate import Limits
from fairicl.checks.section import Plot, PlotRow
from fairicl.reporting.axes import tick_text
from fairicl.reporting.page_elements import Area, Chart, ChartGrid, ChartLabel, Dot, Segment, Shape
from fairicl.words import clip, one_line

_SETTINGS: dict[str, Any] = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # A label such as "$1,000 to $2,000" is text, and no formula.
    "text.parse_math": False,
    # Text stays text, and fonts are TrueType, because publishers refuse Type 3 fonts.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    # The ids in an SVG file are otherwise random.
    "svg.hashsalt": "fairicl",
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}

# Lengths are in inches.
_WIDTH = 6.5
_MIN_AXIS_WIDTH = 2.0
_GAP = 0.12
_LINE_HEIGHT = 0.135
_ROW_PADDING = 0.06
_AXIS_LABELS_HEIGHT = 0.45
_LEGEND_LINE_HEIGHT = 0.17

_LABEL_CHARACTERS = 36
_HEADING_CHARACTERS = 95
_MAX_LINES = 4
_MAX_CHARTS_ACROSS = 3
_RATIO_TICKS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)

_MARKS = {
    "pass": ("#0072b2", "o"),
    "fail": ("#d55e00", "s"),
    "inconclusive": ("#666666", "D"),
    "series0": ("#0072b2", "o"),
    "series1": ("#d55e00", "s"),
    "series2": ("#009e73", "^"),
    "series3": ("#cc79a7", "D"),
    "series4": ("#e69f00", "v"),
    "series5": ("#4a3fb5", "P"),
    "series6": ("#56b4e9", "X"),
    "series7": ("#000000", "p"),
}
"""The colour and the shape of the dots in each style. Most colours are Okabe and Ito's."""
_PLAIN_MARK = ("#333333", "o")
_FILLS: dict[str, dict[str, Any]] = {
    "band": {"facecolor": "#e1f1e9", "edgecolor": "#8fb8a3", "linestyle": ":", "linewidth": 0.6},
    "floor": {"facecolor": "#80808038", "edgecolor": "none"},
}
_GUIDE: dict[str, Any] = {"color": "#777777", "linewidth": 0.7}
_UNITS = {
    "ratio": "Ratio between the groups (log scale)",
    "points": "Difference, in percentage points",
    "change": "Change",
    "share": "Share",
    "number": "Estimate",
}


def figure_bytes(content: Plot | ChartGrid, formats: Iterable[str]) -> dict[str, bytes]:
    """Draw a figure, and return its file in each format. The same content gives the same bytes."""
    files = {}
    # The user's own matplotlib settings neither reach the figure nor are changed by it.
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = figure_of(content)
        for suffix in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, metadata=_UNDATED[suffix])
            files[suffix] = buffer.getvalue()
    return files


def figure_of(content: Plot | ChartGrid) -> Figure:
    """Draw a plot or a grid of charts, under the matplotlib settings that are in force."""
    return _plot_figure(content) if isinstance(content, Plot) else _grid_figure(content)


# What plots and charts share.


def _wrapped(text: str, characters: int) -> str:
    """Return a text in lines of at most so many characters, and cut off if it is very long."""
    return textwrap.fill(clip(text, _MAX_LINES * characters), characters)


def _text_width(texts: Iterable[str], weight: str = "normal") -> float:
    """Return the width of the widest line in some texts."""
    font = FontProperties(weight=weight)
    lines = {line for text in texts for line in text.splitlines()}
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max((width for width, _, _ in sizes), default=0) / 72


def _line_style(style: str) -> dict[str, Any]:
    """Return matplotlib's properties for a line in one of a page's styles."""
    words = style.split()
    if "parity" in words or "zero" in words:
        return _GUIDE
    return {
        "color": _dot_style(style)["color"],
        "linewidth": 1.3 if "interval" in words else 0.9,
        "linestyle": "--" if "estimated" in words else "-",
        "solid_capstyle": "butt",
    }


def _dot_style(style: str, **changes: object) -> dict[str, Any]:
    """Return matplotlib's properties for a dot in one of a page's styles."""
    words = style.split()
    colour, marker = next((_MARKS[word] for word in words if word in _MARKS), _PLAIN_MARK)
    return {
        "color": colour,
        "marker": marker,
        "markersize": 4.5,
        "markerfacecolor": "white" if "hollow" in words else colour,
        "alpha": 0.4 if "estimated" in words else 1,
        "linestyle": "none",
        "clip_on": False,
        "zorder": 3,
        **changes,
    }


def _legend_handle(style: str) -> Artist:
    if style in _FILLS:
        return Patch(**_FILLS[style])
    is_line = style.split()[0] in ("interval", "zero", "parity")
    return Line2D([], [], **(_line_style(style) if is_line else _dot_style(style)))


class _Legend(NamedTuple):
    """Holds a legend's styles and labels, which go in columns along the foot of a figure."""

    styles: Sequence[str]
    labels: Sequence[str]
    columns: int

    @classmethod
    def of(cls, entries: Sequence[tuple[str, str]]) -> "_Legend":
        labels = [_wrapped(name, _HEADING_CHARACTERS) for _, name in entries]
        handle_width = 0.5
        widths = [_text_width([label]) + handle_width for label in labels]
        columns = len(widths) if sum(widths) <= _WIDTH else int(_WIDTH // max(widths))
        return cls([style for style, _ in entries], labels, max(columns, 1))

    @property
    def height(self) -> float:
        lines = sum(label.count("\n") + 1 for label in self.labels)
        return _LEGEND_LINE_HEIGHT * math.ceil(lines / self.columns) + _GAP if lines else 0

    def draw(self, figure: Figure) -> None:
        if self.labels:
            handles = list(map(_legend_handle, self.styles))
            figure.legend(
                handles, self.labels, loc="lower center", ncols=self.columns, columnspacing=1.5
            )


# A plot of intervals.


class _PlotLine(NamedTuple):
    """Holds one line of a plot as it is printed: a heading, or a row with its three texts."""

    label: str
    figure: str = ""
    remark: str = ""
    row: PlotRow | None = None
    weight: str = "normal"

    @property
    def height(self) -> float:
        lines = 1 + max(text.count("\n") for text in (self.label, self.figure, self.remark))
        return lines * _LINE_HEIGHT + _ROW_PADDING * (1 if self.row else 1.5)


def _plot_lines(plot: Plot) -> Iterator[_PlotLine]:
    for panel in plot.panels:
        if panel.title:
            title = f"{panel.title}: {panel.subtitle}" if panel.subtitle else panel.title
            title = f"{title} ({panel.badge})" if panel.badge else title
            yield _PlotLine(_wrapped(title, _HEADING_CHARACTERS), weight="bold")
        for row in panel.rows:
            if row.heading:
                weight = "normal" if panel.title else "bold"
                yield _PlotLine(_wrapped(row.heading, _HEADING_CHARACTERS), weight=weight)
            label = f"{row.label} ({row.aside})" if row.aside else row.label
            remark = f"{row.remark.aside} {row.remark.text}" if row.remark else ""
            texts = (label, row.figure.inline().text, remark)
            label, figure, remark = (_wrapped(text, _LABEL_CHARACTERS) for text in texts)
            yield _PlotLine(label, figure, remark, row)


def _plot_figure(plot: Plot) -> Figure:
    """Return a forest plot: each row's label, its dot and interval, its figure and its remark."""
    lines = list(_plot_lines(plot))
    left = _text_width(line.label for line in lines if line.row) + 3 * _GAP
    figures_width = _text_width(line.figure for line in lines) + 2 * _GAP
    right = figures_width + _text_width(line.remark for line in lines) + 2 * _GAP
    axis_width = max(_WIDTH - left - right, _MIN_AXIS_WIDTH)
    width, axis_height = left + axis_width + right, sum(line.height for line in lines) + _GAP / 2
    entries = [("interval", "95% interval")] if any(r.low <= r.high for r in plot.rows) else []
    entries += [("band", plot.band_label)] if plot.band else []
    if plot.noise or any(row.noise for row in plot.rows):
        entries.append(("floor", plot.noise_label))
    legend = _Legend.of(entries)
    bottom = legend.height + _AXIS_LABELS_HEIGHT
    height = bottom + axis_height + _GAP / 2

    figure = Figure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, bottom / height, axis_width / width, axis_height / height)
    )
    axes.set(
        ylim=(axis_height, 0), yticks=[], xlabel=one_line(plot.axis_title or _UNITS[plot.axis])
    )
    axes.spines["left"].set_visible(False)
    ends = _set_plot_axis(axes, plot)
    # A text's horizontal position is in inches from the figure's edge.
    in_inches = blended_transform_factory(figure.dpi_scale_trans, axes.transData)
    columns = (1.5 * _GAP, left + axis_width + 1.5 * _GAP, width - right + figures_width + _GAP / 2)
    top = 0.0
    for line in lines:
        y, top = top + line.height / 2, top + line.height
        if line.row is None:
            # A heading may run across the axis, so it gets a white strip of its own.
            axes.axhspan(top - line.height, top, color="white", zorder=2.5, clip_on=False)
            axes.text(_GAP / 2, y, line.label, transform=in_inches, va="center", weight=line.weight)
            continue
        if line.row.noise:
            axes.fill_between(line.row.noise, y - _GAP / 2, y + _GAP / 2, **_FILLS["floor"])
        _draw_interval(axes, line.row, y, ends)
        for x, text in zip(columns, (line.label, line.figure, line.remark), strict=True):
            axes.text(x, y, text, transform=in_inches, va="center")
    legend.draw(figure)
    return figure


def _set_plot_axis(axes: Axes, plot: Plot) -> Limits:
    """Give a plot its horizontal axis, with its shaded ranges, and return the axis's two ends."""
    finite = [value for value in (*plot.extremes, *(plot.band or ())) if math.isfinite(value)]
    if plot.axis == "ratio":
        axes.set_xscale("log")
        axes.minorticks_off()
        neutral, ticks = 1.0, _ratio_ticks(finite, plot.band)
    else:
        is_difference = plot.axis in ("points", "change")
        neutral, ticks = 0.0, _linear_ticks([*finite, 0.0] if is_difference else finite)
    first, last = ticks[0], ticks[-1]
    axes.set_xticks(ticks, [tick_text(tick, plot.axis) for tick in ticks])
    for style, limits in (("band", plot.band), ("floor", plot.noise)):
        if limits:
            axes.axvspan(max(limits[0], first), min(limits[1], last), **_FILLS[style])
    if first <= neutral <= last and plot.axis != "share":
        axes.axvline(neutral, **_GUIDE)
    axes.set_xlim(first, last)
    return first, last


def _ratio_ticks(ratios: Sequence[float], band: Limits | None) -> list[float]:
    """Return ticks on both sides of 1 that reach as far as the ratios, but not beyond 0.1 to 10."""
    least, most = min([*ratios, 1]), max([*ratios, 1])
    first = max((tick for tick in _RATIO_TICKS if tick < least), default=_RATIO_TICKS[0])
    last = min((tick for tick in _RATIO_TICKS if tick > most), default=_RATIO_TICKS[-1])
    ticks = set(_RATIO_TICKS)
    if band and (first, last) == (0.5, 2):  # Only the shortest axis has room for these labels.
        ticks.update(band)
    return sorted(tick for tick in ticks if first <= tick <= last)


def _linear_ticks(values: Sequence[float]) -> list[float]:
    """Return round ticks, of which the first and the last enclose the values."""
    least, most = min(values, default=0), max(values, default=0)
    if least == most:
        least, most = least - 0.1, most + 0.1
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(least, most)
    return [round(tick, 12) for tick in ticks]


def _draw_interval(axes: Axes, row: PlotRow, y: float, ends: Limits) -> None:
    """Draw a row's dot and interval. An arrow marks an interval that goes beyond the axis.

    The dot is hollow if it has no interval, and is a hollow arrow if it is beyond the axis.
    """
    if math.isnan(row.value):
        return
    first, last = ends
    value, low, high = (min(max(x, first), last) for x in (row.value, row.low, row.high))
    tone, has_interval = row.figure.tone, row.low <= row.high
    if has_interval:
        axes.plot([low, high], [y, y], zorder=2.8, **_line_style(f"interval {tone}"))
        if row.low < first:
            axes.plot(first, y, **_dot_style(tone, marker="<"))
        if row.high > last:
            axes.plot(last, y, **_dot_style(tone, marker=">"))
    dot = _dot_style(tone if has_interval and value == row.value else f"{tone} hollow")
    if value != row.value:
        dot["marker"] = "<" if row.value < first else ">"
    axes.plot(value, y, **dot)


# Charts side by side.


def _grid_figure(grid: ChartGrid) -> Figure:
    """Return a figure with a panel for each chart, above one legend."""
    count = len(grid.charts)
    across = 2 if count == 4 else min(count, _MAX_CHARTS_ACROSS)
    down = math.ceil(count / across)
    cell_width = _WIDTH / across
    captions = [_wrapped(chart.caption, int(14 * (cell_width - 0.5))) for chart in grid.charts]
    caption_height = _LINE_HEIGHT * max(text.count("\n") + 1 for text in captions) + 1.5 * _GAP
    left, right = 0.68, 0.16
    axes_width = cell_width - left - right
    axes_height = min(1.1 * axes_width, 2.4)
    cell_height = caption_height + axes_height + _AXIS_LABELS_HEIGHT
    legend = _Legend.of([*grid.legend, *grid.figure_legend])
    height = down * cell_height + legend.height

    figure = Figure(figsize=(_WIDTH, height))
    for position, (chart, caption) in enumerate(zip(grid.charts, captions, strict=True)):
        row, column = divmod(position, across)
        x = column * cell_width + left
        y = height - (row + 1) * cell_height + _AXIS_LABELS_HEIGHT
        axes = figure.add_axes((x / _WIDTH, y / height, axes_width / _WIDTH, axes_height / height))
        axes.set_title(caption, y=1.02)
        _draw_chart(axes, chart)
    legend.draw(figure)
    return figure


def _draw_chart(axes: Axes, chart: Chart) -> None:
    """Draw a chart, whose positions run from 0 to 100 to the right and downward."""
    for axis, (title, ticks) in ((axes.xaxis, chart.x_axis), (axes.yaxis, chart.y_axis)):
        axis.set_label_text(one_line(title))
        axis.set_ticks([position for position, _ in ticks], [label for _, label in ticks])
    axes.set(xlim=(0, 100), ylim=(100, 0))
    axes.grid(axis="y", color="#e2e2e2", linewidth=0.5)
    for shape in chart.shapes:
        _draw_shape(axes, shape)


def _draw_shape(axes: Axes, shape: Shape) -> None:
    match shape:
        case Area(style, x, y, width, height):
            axes.add_patch(Rectangle((x, y), width, height, **_FILLS[style]))
        case Segment(style, x1, y1, x2, y2):
            axes.plot([x1, x2], [y1, y2], **_line_style(style))
        case Dot(style, x, y, radius):
            axes.plot(x, y, **_dot_style(style, markersize=radius))
        case ChartLabel(text, x, y, dx, dy, align):
            # A page's pixel is three quarters of a point, and its offsets run downward.
            axes.annotate(
                one_line(text),
                (x, y),
                (0.75 * dx, -0.75 * dy),
                textcoords="offset points",
                ha={"start": "left", "middle": "center", "end": "right"}[align],
                fontsize=7,
            )
