"""A section is what a check shows, as values that any report can lay out.

The terminal, the HTML report, the formal report and a notebook each render the same sections, so
a check never writes markup. All text is shown as text.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from fairicl.checks.estimate import Estimate, Limits, format_on_scale
from fairicl.checks.sheets import Cell, Sheet, Tone
from fairicl.notices import Notice


@dataclass(frozen=True)
class Paragraph:
    """Holds a few sentences. A formal report shows only the fact of a notice.

    A "lead" introduces what follows, a "note" is small print, and a "caution" stands out.
    """

    text: str | Notice
    style: Literal["body", "lead", "note", "caution"] = "body"


@dataclass(frozen=True)
class PlotRow:
    """Holds one line of a plot: a dot, its interval, and the words on either side of them.

    Attributes:
        label: What the line is about.
        aside: Smaller words after the label.
        figure: The value and the interval as they are printed. Its tone colours the dot.
        remark: The last column, such as the verdict. With a tone it is drawn as a badge.
        note: A sentence under the line.
        heading: A heading above the line.
        noise: A grey range for this line alone, if the lines cannot share the plot's.
    """

    label: str
    value: float
    low: float
    high: float
    _: KW_ONLY
    figure: Cell
    aside: str = ""
    remark: Cell | None = None
    note: str = ""
    heading: str = ""
    noise: Limits | None = None

    @classmethod
    def of(
        cls, estimate: Estimate, label: str, *, aside: str = "", note: str = "", heading: str = ""
    ) -> "PlotRow":
        """Return the line that shows an estimate and its verdict."""
        value = format_on_scale(estimate.value, estimate.scale)
        if math.isnan(estimate.value):
            value = "undefined"
        return cls(
            label,
            estimate.value,
            estimate.low,
            estimate.high,
            figure=Cell(value, estimate.interval_text, estimate.verdict),
            aside=aside,
            remark=Cell(estimate.verdict, tone=estimate.verdict),
            note=note,
            heading=heading,
        )


@dataclass(frozen=True)
class PlotPanel:
    """Holds the lines of a plot that belong under one title."""

    rows: Sequence[PlotRow]
    title: str = ""
    subtitle: str = ""
    badge: str = ""


@dataclass(frozen=True)
class Plot:
    """Holds a plot of intervals on one horizontal axis.

    Attributes:
        panels: The lines, under their titles.
        axis: "ratio" is a log scale around 1, and "points" is a difference of shares around 0.
            "change" is any other difference around 0. "share" and "number" are linear, and reach
            as far as the lines do.
        band: The range that passes, which is shaded green.
        noise: The range that chance alone would give, which is shaded grey.
        axis_title: What the axis measures. A page says that in the paragraph above the plot, but a
            figure in a file of its own needs the title. The default names only the unit.
        band_label: What a figure's legend calls the band.
        noise_label: What a figure's legend calls the grey range.
    """

    panels: Sequence[PlotPanel]
    axis: Literal["ratio", "points", "change", "share", "number"]
    band: Limits | None = None
    noise: Limits | None = None
    _: KW_ONLY
    axis_title: str = ""
    band_label: str = "Range that passes"
    noise_label: str = "Range of noise"

    @property
    def rows(self) -> list[PlotRow]:
        """Return the lines of all the panels."""
        return [row for panel in self.panels for row in panel.rows]

    @property
    def extremes(self) -> list[float]:
        """Return all that a linear axis needs room for: the dots, intervals and grey ranges."""
        ends = [x for row in self.rows for x in (row.value, row.low, row.high, *(row.noise or ()))]
        return [*ends, *(self.noise or ())]

    def as_sheet(self, title: str) -> Sheet:
        """Return the plot's figures as a table, for a report that cannot draw."""
        rows = [
            [
                Cell(", ".join(filter(None, [panel.title, row.label]))),
                Cell(row.figure.text),
                Cell(row.figure.aside),
                row.remark or Cell(""),
            ]
            for panel in self.panels
            for row in panel.rows
        ]
        return Sheet(title, ("", "Estimate", "95% interval", ""), rows)


@dataclass(frozen=True)
class ExampleSide:
    """Holds one version of a row, and the decision that it got.

    `text` is in pieces, each with whether it differs from the other version and so is marked.
    """

    caption: str
    decision: str
    text: Sequence[tuple[str, bool]]


@dataclass(frozen=True)
class Examples:
    """Holds a few people's rows, each in versions side by side. No formal report shows them."""

    examples: Sequence[Sequence[ExampleSide]]
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Folded:
    """Holds a plot that a page shows only when its summary is clicked."""

    summary: str
    plot: Plot


@dataclass(frozen=True)
class ReliabilityDiagram:
    """Holds, for each group, the share that is truly positive in each bin of scores.

    Attributes:
        groups: Each group's name and bins. A bin is its mean score, its share of positives, and
            the two ends of that share's interval.
    """

    groups: Sequence[tuple[str, Sequence[tuple[float, float, float, float]]]]


Block = Paragraph | Sheet | Plot | Examples | Folded | ReliabilityDiagram


@dataclass(frozen=True)
class Tile:
    """Holds one headline figure for the top of a page."""

    title: str
    figure: str
    aside: str = ""


@dataclass(frozen=True)
class Section:
    """Holds all that a report shows under one heading.

    Attributes:
        name: The heading's anchor on a page.
        title: The heading.
        blocks: What a page shows under the heading. With none, the page has no such heading.
        brief: What the terminal and a notebook show, if that is not `blocks`.
        label: The word that the terminal prints beside the paragraphs of `brief`.
        tiles: Figures for the top of a page.
        method: Sentences for a formal report on how the figures were made.
        limits: Sentences for a formal report on what the figures cannot show.
    """

    name: str
    title: str
    blocks: Sequence[Block] = ()
    _: KW_ONLY
    brief: Sequence[Paragraph | Sheet] | None = None
    label: str = ""
    tiles: Sequence[Tile] = ()
    method: Sequence[str] = ()
    limits: Sequence[str] = ()

    def prefixed(self, words: str) -> "Section":
        """Return the section with some words before its title, and before its tables' titles."""
        brief = [
            replace(block, title=f"{words}: {block.title}") if isinstance(block, Sheet) else block
            for block in self.brief_blocks()
        ]
        return replace(self, title=f"{words}: {self.title}", brief=brief)

    def brief_blocks(self) -> Iterable[Paragraph | Sheet]:
        """Return what a report in plain text shows: no examples, and tables in place of plots."""
        if self.brief is not None:
            return self.brief
        blocks: list[Paragraph | Sheet] = []
        for block in self.blocks:
            if isinstance(block, Plot):
                blocks.append(block.as_sheet(self.title))
            elif isinstance(block, Paragraph | Sheet):
                blocks.append(block)
        return blocks


def change_tone(outcome: str) -> Tone:
    """Return the colour for the outcome of a comparison, such as "better"."""
    tones: dict[str, Tone] = {"better": "pass", "worse": "fail"}
    return tones.get(outcome, "")
