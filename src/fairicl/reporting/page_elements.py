"""Defines the elements that every HTML page is made of.

A page is a list of elements, built in Python. Each element holds only plain values, and
`templates/page.html` has a few lines of markup for each kind. All text is shown as text.

A `style` is a CSS class of `templates/style.css`. Positions in a drawing are percentages of its
width and height, so that its text keeps its size on any screen.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairicl.checks.section import Examples, Paragraph, Plot, Tile
from fairicl.notices import Notice

# Pieces of a line of text.


class Styled(NamedTuple):
    """Holds words in a style, such as "bold" or "small". The style "blank" is a line to fill in."""

    text: str
    style: str


class Badge(NamedTuple):
    """Holds a word or two on a background in the colour of a verdict."""

    text: str
    tone: str = ""


class Link(NamedTuple):
    """Holds a link to an anchor on the same page."""

    text: str
    anchor: str


class Digest(NamedTuple):
    """Holds a hash, with words that say what it is a hash of."""

    label: str
    value: str


Inline = str | Notice | Styled | Badge | Link | Digest
BLANK = Styled("", "blank")

# Shapes in a drawing.


class Area(NamedTuple):
    """Holds a shaded rectangle, which by default fills the drawing."""

    style: str
    x: float = 0
    y: float = 0
    width: float = 100
    height: float = 100


class Segment(NamedTuple):
    """Holds a straight line from (`x1`, `y1`) to (`x2`, `y2`)."""

    style: str
    x1: float
    y1: float
    x2: float
    y2: float
    tooltip: str = ""


class Dot(NamedTuple):
    """Holds a point, whose radius is in pixels."""

    style: str
    x: float
    y: float
    radius: float = 4.5
    tooltip: str = ""


class ChartLabel(NamedTuple):
    """Holds a few words at a position, moved from there by `dx` and `dy` pixels."""

    text: str
    x: float
    y: float
    dx: int = 0
    dy: int = 0
    align: str = "middle"


Shape = Area | Segment | Dot | ChartLabel

# Elements.


class Heading(NamedTuple):
    """Holds a heading, with any badge or small print that follows its text."""

    text: str
    level: int = 2
    anchor: str = ""
    style: str = ""
    extras: Sequence[Inline] = ()


class MixedParagraph(NamedTuple):
    """Holds a paragraph of pieces in different styles, which are joined by spaces."""

    pieces: Sequence[Inline]
    style: str = ""
    anchor: str = ""


class Bullets(NamedTuple):
    """Holds a list of sentences. An empty list is not drawn."""

    lines: Sequence[str | Notice]
    numbered: bool = False


class CodeBlock(NamedTuple):
    """Holds a command, in fixed-width type."""

    text: str


class Diff(NamedTuple):
    """Holds the lines of a diff, each of which starts with "+", "-" or a space."""

    lines: Sequence[str]


class Box(NamedTuple):
    """Holds elements that share a style."""

    style: str
    body: Sequence["Element"]


class Banner(NamedTuple):
    """Holds a report's main finding, on a background in the colour of its verdict."""

    tone: str
    headline: str
    body: Sequence["Element"] = ()
    badge: str = ""


class Callout(NamedTuple):
    """Holds a titled box that stands out, such as the warnings."""

    tone: str
    title: str
    body: Sequence["Element"]


class Collapsible(NamedTuple):
    """Holds elements that show when the summary is clicked. A formal report always shows them."""

    summary: Sequence[Inline]
    body: Sequence["Element"]
    is_open: bool = False
    style: str = ""


class Fact(NamedTuple):
    """Holds one entry in a list of facts: a title, and one or more lines beside it."""

    title: str
    lines: Sequence[Inline]


class FactList(NamedTuple):
    """Holds facts in two columns."""

    facts: Sequence[Fact]


class TileRow(NamedTuple):
    """Holds the headline figures at the top of a page."""

    tiles: Sequence[Tile]


class Transcript(NamedTuple):
    """Holds labelled texts in fixed-width type, such as a prompt's messages with their roles."""

    turns: Sequence[tuple[str, str]]


class Navigation(NamedTuple):
    """Holds links to the headings of a long page."""

    links: Sequence[Link]


class TableCell(NamedTuple):
    """Holds one cell of a table. A label is aligned left, and a figure right."""

    text: str
    aside: str = ""
    style: str = ""
    tooltip: str = ""
    is_label: bool = False


class TableRow(NamedTuple):
    """Holds one line of a table, and the heading that stands above it, if any."""

    cells: Sequence[TableCell]
    heading: str = ""
    style: str = ""


class PageTable(NamedTuple):
    """Holds a table with a line of column names."""

    header: Sequence[TableCell]
    rows: Sequence[TableRow]
    style: str = ""


class Strip(NamedTuple):
    """Holds one line of an interval plot: a label, a drawing, the figure in print and a remark."""

    label: Sequence[Inline]
    shapes: Sequence[Shape]
    figure: Sequence[Inline]
    remark: Sequence[Inline]
    note: str = ""


class StripScale(NamedTuple):
    """Holds the labels of the axis above some strips."""

    labels: Sequence[ChartLabel]


class PlotBox(NamedTuple):
    """Holds the elements that lay out a plot, and the plot itself, from which a figure is drawn."""

    plot: Plot
    body: Sequence["Element"]


class ChartAxis(NamedTuple):
    """Holds the title of one of a chart's axes, and the position and the label of each tick."""

    title: str
    ticks: Sequence[tuple[float, str]]


class Chart(NamedTuple):
    """Holds a drawing, its axes, its caption, and a description for those who cannot see it."""

    caption: str
    description: str
    shapes: Sequence[Shape]
    x_axis: ChartAxis
    y_axis: ChartAxis


class ChartGrid(NamedTuple):
    """Holds charts side by side, and a legend with a style and a name for each kind of dot.

    `figure_legend` names the further styles that a page explains in a paragraph, such as "band".
    A figure in a file of its own has no such paragraph, so its legend includes them.
    """

    charts: Sequence[Chart]
    style: str = ""
    legend: Sequence[tuple[str, str]] = ()
    figure_legend: Sequence[tuple[str, str]] = ()


Element = (
    Paragraph
    | Examples
    | Heading
    | MixedParagraph
    | Bullets
    | CodeBlock
    | Diff
    | Box
    | Banner
    | Callout
    | Collapsible
    | FactList
    | TileRow
    | Transcript
    | Navigation
    | PageTable
    | Strip
    | StripScale
    | PlotBox
    | ChartGrid
)


def callout(tone: str, title: str, lines: Iterable[str | Notice]) -> list[Element]:
    """Return a callout that lists some sentences, or nothing if there are none."""
    listed = list(lines)
    return [Callout(tone, title, [Bullets(listed)])] if listed else []


def take_care(warnings: Iterable[str | Notice]) -> list[Element]:
    """Return the callout that lists a report's warnings, or nothing if there are none."""
    return callout("inconclusive", "Warnings", warnings)


def bold_paragraph(text: str, anchor: str = "") -> MixedParagraph:
    """Return a paragraph that is all in bold."""
    return MixedParagraph([Styled(text, "bold")], anchor=anchor)
