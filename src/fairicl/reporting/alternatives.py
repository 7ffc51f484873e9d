"""Reports what `mitigation=search` tried: as alternatives.csv, and as a page's chart and table."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from fairicl.checks.formats import number, percent
from fairicl.checks.parity.measures import ratio_title
from fairicl.checks.section import Paragraph
from fairicl.checks.sheets import Cell, Sheet
from fairicl.mitigation.alternatives import REFUSALS, Alternative, SearchRecord
from fairicl.reporting.axes import AccuracyAxis
from fairicl.reporting.page_elements import (
    Area,
    Box,
    Bullets,
    Chart,
    ChartAxis,
    ChartGrid,
    ChartLabel,
    Dot,
    Element,
    Heading,
    MixedParagraph,
    Segment,
    Shape,
)
from fairicl.reporting.page_sections import accuracy_axis, table_elements
from fairicl.reporting.race import race_csv_line, race_elements
from fairicl.words import counted, listed

_MAX_DEPTH_BELOW_ONE_ANSWER = 0.02
"""No dot is drawn further below one answer for all, because it would flatten the rest."""
_LOW_FIDELITY = 0.5
_WHY_WITHHELD = {
    "protected": "protected",
    "declared": "a declared proxy",
    "found": "gives the group away",
}
_SOURCE_NAMES = {"original": "model", "model": "model", "surrogate": "surrogate estimate"}
_SOURCE_STYLES = {"original": "series7", "model": "series0", "surrogate": "plain estimated"}
_CHOSEN_STYLE = "series1"


class _Point(NamedTuple):
    """Places an alternative in the chart, by its worst ratio and its accuracy."""

    ratio: float
    accuracy: float
    alternative: Alternative

    @property
    def x(self) -> float:
        """Return the position on the horizontal axis, which runs from a ratio of 0 to one of 1."""
        return round(100 * self.ratio, 1)


def _name(alternative: Alternative) -> str:
    """Name an alternative by the columns that it lacks and the changes to its prompt."""
    if alternative.source == "original":
        return "The original classifier"
    columns = "Only the group withheld"
    if alternative.dropped:
        columns = f"Without {listed(alternative.dropped, None)}"
    return "; ".join([columns, *alternative.prompt_changes])


def _outcome(alternative: Alternative, search: SearchRecord) -> str:
    """Say what became of an alternative: whether it was chosen, and if not, why."""
    if alternative.source == "original":
        return "starting point"
    if alternative.source == "surrogate":
        was_asked = any(asked.dropped == alternative.dropped for asked in search.asked)
        return "shortlisted" if was_asked else "not asked"
    if alternative.refused:
        return f"refused: {REFUSALS[alternative.refused]}"
    if alternative.chosen:
        return "chosen" if alternative.met else "chosen as the nearest"
    if not (alternative.met and search.chosen):
        return "misses the criterion"
    if (alternative.accuracy or 0) < (search.chosen.accuracy or 0):
        return "less accurate than the one chosen"
    return "as accurate, but its figures were less sure to hold on new rows"


def alternatives_frame(searches: Sequence[SearchRecord]) -> pd.DataFrame:
    """Return alternatives.csv, which has a line for everything that was tried in each fold."""
    lines = []
    for fold, search in enumerate(searches, 1):
        for alternative in search.tried:
            line = _csv_line(alternative, search)
            lines.append({"fold": fold} | line if len(searches) > 1 else line)
    return pd.DataFrame(lines)


def _csv_line(alternative: Alternative, search: SearchRecord) -> dict[str, Any]:
    if search.race:
        return race_csv_line(alternative, search, search.race)
    is_original = alternative.source == "original"
    return {
        "name": _name(alternative),
        "source": _SOURCE_NAMES[alternative.source],
        "hidden": "" if is_original else "; ".join(search.hidden),
        "dropped": "; ".join(alternative.dropped),
        "redacted": str(search.redacted and not is_original).lower(),
        **alternative.model_dump(include={"fairness", "demos", "threshold", "rows", "accuracy"}),
        "positive_rate": alternative.positive_rate,
        **{f"{metric}_ratio": ratio for metric, ratio in alternative.ratios.items()},
        "worst_ratio": alternative.worst,
        **{key: str(getattr(alternative, key)).lower() for key in ("met", "clear", "chosen")},
        "outcome": _outcome(alternative, search),
    }


def search_elements(searches: Sequence[SearchRecord]) -> Iterator[Element]:
    """Yield each search's outcome, chart, table and limits. A formal report may show them all."""
    for fold, search in enumerate(searches, 1):
        if len(searches) > 1:
            yield Heading(f"Fold {fold}", level=3)
        yield MixedParagraph(search.describe(), "lead")
        if search.race:
            yield from race_elements(search, search.race)
            continue
        yield from _chart_elements(search)
        yield from table_elements(_asked_sheet(search))
        yield Box("note", [Bullets(list(_scope(search)))])


def _asked_sheet(search: SearchRecord) -> Sheet:
    """Return a table of the original and of each alternative that the model was asked about."""
    rows = []
    for alternative in search.tried:
        if alternative.source == "surrogate":
            continue
        meets = "yes, but not clearly" if alternative.met else "no"
        texts = [
            _name(alternative),
            _outcome(alternative, search),
            "its own" if alternative.threshold is None else f"{alternative.threshold:.3g}",
            number(alternative.accuracy, 3),
            percent(alternative.positive_rate),
            *map(number, alternative.ratios.values()),
            "yes" if alternative.clear else meets,
        ]
        rows.append([Cell(text, tone="marked" if alternative.chosen else "") for text in texts])
    ratios = map(ratio_title, search.tried[0].ratios)
    note = (
        f"These figures are from the {counted(search.rows, 'calibration row')} that the choice was "
        "made on, so they are optimistic and are not a verdict. Only the original and the one "
        "chosen were then tested."
    )
    figures = ["Threshold", "Accuracy", "Positive rate", *ratios]
    columns = ["Alternative", "Outcome", *figures, "Meets it"]
    return Sheet("", columns, rows, labels=2, notes=(note,))


def _scope(search: SearchRecord) -> Iterator[str]:
    """Yield sentences on what every alternative lacks, and on what was not searched."""
    if search.hidden:
        columns = (f"{column} ({_WHY_WITHHELD[why]})" for column, why in search.hidden.items())
        yield f"Withheld from every alternative: {listed(columns, None)}."
    if search.fidelity is not None:
        estimated = sum(alternative.source == "surrogate" for alternative in search.tried)
        words = (
            f"A surrogate estimated {counted(estimated, 'set')} of columns to make the shortlist. "
            f"It accounts for {max(search.fidelity, 0):.0%} of the variance in the original's "
            "answers on rows that it did not learn from."
        )
        if search.fidelity < _LOW_FIDELITY:
            words += " That is little, so better sets may have been missed."
        yield words
    yield from search.limits
    yield (
        "The columns that remain may still be related to the group. This is not every possible "
        "alternative, and it does not show that any of them is lawful."
    )


def _chart_elements(search: SearchRecord) -> Iterator[Element]:
    """Yield the chart of accuracy against fairness and its key, if anything can be drawn."""
    points = _points(search)
    if not (points and search.tried[0].ratios):
        return
    y_of = AccuracyAxis.around([*(point.accuracy for point in points), search.one_answer])
    chart = Chart(
        "Accuracy, against the worst of the criterion's ratios (the lowest group's rate over the "
        "highest's)",
        "Accuracy against fairness, for all that was tried",
        _shapes(search, points, y_of),
        ChartAxis("Worst ratio", [(x, f"{x / 100:g}") for x in range(0, 101, 20)]),
        accuracy_axis(y_of),
    )
    legend = [(_SOURCE_STYLES["original"], "The original")]
    if search.chosen:
        legend.append((_CHOSEN_STYLE, "Chosen"))
    hollow = " (hollow: refused)" if any(asked.refused for asked in search.asked) else ""
    legend.append((_SOURCE_STYLES["model"], f"Asked of the model{hollow}"))
    if search.fidelity is not None:
        legend.append((_SOURCE_STYLES["surrogate"], "Surrogate's estimate only"))
    yield ChartGrid([chart], "tall", legend, [("band", "Within the tolerance")])
    note = (
        "Higher is more accurate, and the shaded band is within the tolerance. Each alternative is "
        "at its own best threshold, and lines join those that no other beats in both accuracy "
        "and fairness. Any that are far less accurate than giving everyone the same answer are "
        "drawn just under that line."
    )
    if undrawn := len(search.tried) - len(points):
        note += f" Not drawn: {undrawn} with a ratio that has no value."
    yield Paragraph(note, "note")


def _points(search: SearchRecord) -> list[_Point]:
    """Return the alternatives that have a ratio and an accuracy, in the order to draw them."""
    layers = sorted(search.tried, key=lambda tried: (tried.source != "surrogate", tried.chosen))
    lowest = search.one_answer - _MAX_DEPTH_BELOW_ONE_ANSWER
    return [
        _Point(alternative.worst, max(alternative.accuracy, lowest), alternative)
        for alternative in layers
        if alternative.worst is not None and alternative.accuracy is not None
    ]


def _frontier(points: Sequence[_Point], source: str) -> list[_Point]:
    """Return the points of one source that no other of it beats in both fairness and accuracy."""
    usable = [p for p in points if p.alternative.source == source and not p.alternative.refused]
    frontier: list[_Point] = []
    for point in sorted(usable, key=lambda point: (point.ratio, point.accuracy), reverse=True):
        if not frontier or point.accuracy > frontier[-1].accuracy:
            frontier.append(point)
    return frontier


def _shapes(search: SearchRecord, points: Sequence[_Point], y_of: AccuracyAxis) -> list[Shape]:
    """Return the chart's shaded areas, frontiers and dots."""
    edge, floor = round(100 * (1 - search.tolerance), 1), y_of(search.one_answer)
    shapes: list[Shape] = [
        Area("band", x=edge, width=100 - edge),
        Area("floor", y=floor, height=100 - floor),
        Segment("zero", 0, floor, 100, floor),
        ChartLabel("One answer for all", 0, floor, dx=6, dy=-5, align="start"),
    ]
    for source in ("surrogate", "model"):
        style = f"frontier {_SOURCE_STYLES[source]}"
        for start, end in pairwise(_frontier(points, source)):
            shapes.append(Segment(style, start.x, y_of(start.accuracy), end.x, y_of(end.accuracy)))
    for point in points:
        alternative, y = point.alternative, y_of(point.accuracy)
        style = _CHOSEN_STYLE if alternative.chosen else _SOURCE_STYLES[alternative.source]
        if alternative.refused and alternative.source == "model":
            style += " hollow"
        tooltip = (
            f"{_name(alternative)}: accuracy {percent(alternative.accuracy)}, "
            f"ratio {number(point.ratio)}; {_outcome(alternative, search)}"
        )
        radius = 2 if alternative.source == "surrogate" else 5.5
        shapes.append(Dot(style, point.x, y, radius, tooltip))
        if alternative.chosen or alternative.source == "original":
            label = "Chosen" if alternative.chosen else "Original"
            shapes.append(ChartLabel(label, point.x, y, dy=-10))
    return shapes
