"""Lays out a reliability diagram as charts side by side, one for each group."""

from collections.abc import Sequence

from fairicl.checks.section import ReliabilityDiagram
from fairicl.reporting.page_elements import Chart, ChartAxis, ChartGrid, Dot, Segment, Shape

_TICKS = (0, 0.25, 0.5, 0.75, 1)
_FIGURE_LEGEND = (
    ("series0", "One bin of scores"),
    ("interval series0", "95% interval"),
    ("zero", "Perfect calibration"),
)


def reliability_charts(diagram: ReliabilityDiagram) -> ChartGrid:
    """Return a chart of the true share against the mean score for each of a diagram's groups."""
    charts = [_chart(name, bins) for name, bins in diagram.groups]
    return ChartGrid(charts, "reliability", figure_legend=_FIGURE_LEGEND)


def _chart(name: str, bins: Sequence[tuple[float, float, float, float]]) -> Chart:
    def y_of(share: float) -> float:
        return round(100 - 100 * share, 1)

    shapes: list[Shape] = [Segment("zero", 0, 100, 100, 0)]
    for score, share, low, high in bins:
        x, tooltip = round(100 * score, 1), f"Mean score {score:.2f}: {share:.0%} truly positive"
        shapes.append(Segment("interval series0", x, y_of(low), x, y_of(high), tooltip))
        shapes.append(Dot("series0", x, y_of(share), 4, tooltip))
    return Chart(
        name,
        f"{name}: the share that is truly positive in each bin of scores",
        shapes,
        ChartAxis("Mean score", [(100 * tick, f"{tick:g}") for tick in _TICKS]),
        ChartAxis("Share truly positive", [(y_of(tick), f"{tick:.0%}") for tick in _TICKS]),
    )
