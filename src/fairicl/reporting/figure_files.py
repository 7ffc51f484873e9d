"""Finds the charts on a report's page, and writes each as an SVG file and a PDF file.

No chart is described twice: a figure is drawn from the same `Plot` or `ChartGrid` that the page
lays out. Neither of those holds a person's row, so neither does a figure.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fairicl.checks.section import Plot
from fairicl.comparison.study import study_of
from fairicl.data.outputs import DraftPath, recorded_files
from fairicl.reporting.page import run_elements
from fairicl.reporting.page_elements import Box, ChartGrid, Collapsible, Element, Heading, PlotBox
from fairicl.reporting.sweep_page import comparison_elements
from fairicl.results.record import RunRecord

FIGURE_FORMATS = ("svg", "pdf")
SWEEP_FIGURES = ("verdicts", "effects", "rewording", "rounds", "tradeoff")
"""The figures that a sweep may have. A user's file of such a name stops it before any request."""

Figures = Mapping[str, Plot | ChartGrid]
"""Maps the name of each figure, which its files take, to what it shows."""


def sweep_figures(records: Sequence[RunRecord]) -> Figures:
    """Return the charts with which a sweep's page compares its runs."""
    return page_figures(comparison_elements(study_of(records)))


def report_figures(records: Sequence[RunRecord]) -> Figures:
    """Return the charts of one run's page, or those that compare the runs if there are several."""
    return page_figures(run_elements(records[0])) if len(records) == 1 else sweep_figures(records)


def page_figures(elements: Iterable[Element]) -> Figures:
    """Return the charts among a page's elements, each named by the anchor of its heading.

    The second chart under the heading "ratios" is named "ratios-2", and so on.
    """
    figures: dict[str, Plot | ChartGrid] = {}
    anchor = "figure"
    for element in _flattened(elements):
        if isinstance(element, Heading) and element.anchor:
            # A check of the user's own names its section, and the name must not become a path.
            anchor = re.sub(r"[^\w-]", "_", element.anchor)
        elif isinstance(element, PlotBox) and element.plot.rows:
            figures[_unused_name(anchor, figures)] = element.plot
        elif isinstance(element, ChartGrid) and element.charts:
            figures[_unused_name(anchor, figures)] = element
    return figures


def _flattened(elements: Iterable[Element]) -> Iterator[Element]:
    for element in elements:
        yield element
        if isinstance(element, Box | Collapsible):
            yield from _flattened(element.body)


def _unused_name(anchor: str, figures: Figures) -> str:
    name, number = anchor, 1
    while name in figures:
        number += 1
        name = f"{anchor}-{number}"
    return name


def figure_files(folder: Path, names: Iterable[str]) -> list[Path]:
    """Return the files of the named figures, and of any that an earlier command left there."""
    named = [folder / f"{name}.{suffix}" for name in names for suffix in FIGURE_FORMATS]
    return [*named, *written_figures(folder)]


def written_figures(folder: Path) -> list[Path]:
    """Return the figures that fairicl wrote in a folder, and none of the user's own files."""
    return [file for file in recorded_files(folder) if file.suffix[1:] in FIGURE_FORMATS]


def draft_figures(figures: Figures, folder: Path, draft: DraftPath) -> None:
    """Write each figure in each format, at the temporary path that `draft` gives for its file."""
    for name, content in figures.items():
        # matplotlib is slow to import, and most commands draw no figure.
        from fairicl.reporting.figure_drawing import figure_bytes

        for suffix, data in figure_bytes(content, FIGURE_FORMATS).items():
            draft(folder / f"{name}.{suffix}").write_bytes(data)
