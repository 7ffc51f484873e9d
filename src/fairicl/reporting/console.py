"""Lays out tables, sections and labelled lines for the terminal.

Rich is only ever handed `Text`, so it reads no value as markup.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from fairicl.checks.advice import Advice
from fairicl.checks.section import Paragraph, Section
from fairicl.checks.sheets import Cell, Sheet, Tone
from fairicl.reporting.blank_columns import without_blank_labels
from fairicl.words import one_line, printable

STYLES = {"": "", "marked": "bold", "pass": "green", "fail": "red", "inconclusive": "yellow"}
"""The Rich style for each tone of a cell or a verdict."""
_MIN_LABEL_WIDTH = 8
_MAX_ADVICE = 3

LabelledLine = tuple[Text, Text]


def text(words: object, style: str = "") -> Text:
    """Return a value as one line of text, without control codes."""
    return Text(one_line(words), style=style)


def labelled(label: str, lines: Iterable[object], style: str = "") -> list[LabelledLine]:
    """Return some lines for `hanging`, with a label beside the first. Empty lines are left out."""
    return [
        (text("" if position else label, f"bold {style}"), text(line))
        for position, line in enumerate(filter(None, lines))
    ]


def verdict_line(headline: str, tone: Tone) -> LabelledLine:
    """Return the first line of a report, in bold and in the colour of its verdict."""
    style = f"bold {STYLES[tone]}"
    return text("Verdict", style), text(headline, style)


def hanging(lines: Iterable[LabelledLine]) -> RenderableType:
    """Lay out lines that have a label at the left, and that wrap to the right of the labels."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, words in lines:
        table.add_row(label, words)
    return table


@dataclass(frozen=True)
class Trimmed:
    """Renders something without the spaces that pad each line, which clutter logs and pastes."""

    inner: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.inner, options, pad=False):
            line = Text.assemble(*((part.text, part.style or "") for part in segments))
            line.rstrip()
            yield line


@dataclass(frozen=True)
class SheetView:
    """Renders a sheet to fit the terminal. Its `headings` columns become lines above their rows."""

    sheet: Sheet

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        sheet = without_blank_labels(self.sheet)
        if self.sheet.headings and _squeezes_first_column(sheet, options.max_width):
            sheet = replace(sheet, headings=sheet.columns[:1])
        body = sheet.without(*sheet.headings)
        rows = [list(map(_cell_text, row)) for row in body.rows]
        widths, gap = _fit_columns(body, rows, options.max_width)

        def table(lines: Iterable[Sequence[Text]]) -> Table:
            grid = Table.grid(padding=(0, gap))
            for column, width in enumerate(widths):
                is_label = column < body.labels
                grid.add_column(
                    width=width, justify="left" if is_label else "right", overflow="fold"
                )
            for cells in lines:
                grid.add_row(*cells)
            return grid

        heading_columns = [sheet.columns.index(name) for name in sheet.headings]
        by_heading: dict[str, list[list[Text]]] = {}
        for whole_row, row in zip(sheet.rows, rows, strict=True):
            words = (whole_row[column].text for column in heading_columns)
            by_heading.setdefault(", ".join(filter(None, words)), []).append(row)

        if sheet.title:
            yield text(sheet.title, "bold")
        yield table([[text(name, "dim") for name in body.columns]])
        for heading, lines in by_heading.items():
            if heading:
                yield text(heading, "cyan")
            yield table(lines)
        for note in sheet.notes_with_key("starred"):
            yield text(note, "dim")


def _cell_text(cell: Cell) -> Text:
    """Return a cell with its aside under it. A marked cell gets a star, as logs lose bold type."""
    shown = text(cell.text, STYLES[cell.tone])
    if cell.tone == "marked":
        shown = Text("*").append(shown)
    if cell.aside:
        shown.append("\n").append(text(cell.aside, "dim"))
    return shown


def _longest_word(sheet: Sheet, column: int) -> int:
    """Return the width under which a column would have to break a word or a number."""
    cells = [_cell_text(row[column]).plain for row in sheet.rows]
    return max(map(cell_len, " ".join([sheet.columns[column], *cells]).split()), default=1)


def _squeezes_first_column(sheet: Sheet, room: int) -> bool:
    """Return whether the first column is squeezed to one word a line, and could be headings."""
    if sheet.headings or any(row[0].aside for row in sheet.rows):
        return False
    rows = [list(map(_cell_text, row)) for row in sheet.rows]
    widths, _ = _fit_columns(sheet, rows, room)
    return widths[0] <= _longest_word(sheet, 0) < max(len(row[0].text) for row in sheet.rows)


def _fit_columns(sheet: Sheet, rows: Sequence[Sequence[Text]], room: int) -> tuple[list[int], int]:
    """Return the columns' widths and the gap between them.

    Labels wrap so that figures need not. If that is not enough, the other cells wrap between their
    words, and only then is a word of a label broken.
    """
    widths = []
    for column, name in enumerate(sheet.columns):
        lines = [line for row in rows for line in row[column].plain.splitlines()]
        widths.append(max(map(cell_len, [*name.split(), *lines]), default=1))
    gaps = len(widths) - 1
    gap = 2 if sum(widths) + 2 * gaps <= room else 1
    words = [_longest_word(sheet, column) for column in range(len(widths))]
    whole_labels = [max(word, _MIN_LABEL_WIDTH) for word in words[: sheet.labels]]
    for floors in (whole_labels, words, [_MIN_LABEL_WIDTH] * sheet.labels):
        while sum(widths) + gap * gaps > room:
            can_shrink = [column for column, floor in enumerate(floors) if widths[column] > floor]
            if not can_shrink:
                break
            widths[max(can_shrink, key=widths.__getitem__)] -= 1
    return widths, gap


def section_views(sections: Iterable[Section]) -> Iterator[RenderableType]:
    """Yield each section's tables, and its paragraphs beside the section's label."""
    for section in sections:
        for _, run in groupby(section.brief_blocks(), key=type):
            blocks = list(run)
            yield from (SheetView(block) for block in blocks if isinstance(block, Sheet))
            if texts := [block.text for block in blocks if isinstance(block, Paragraph)]:
                yield hanging(labelled(section.label, texts))


def spaced(blocks: Iterable[RenderableType]) -> RenderableType:
    """Put some blocks one under another, with an empty line between each two."""
    parts = [part for block in blocks for part in (Text(), block)]
    return Trimmed(Group(*parts[1:]))


def followed_by_advice(view: RenderableType, all_advice: Sequence[Advice]) -> RenderableType:
    """Add the first few pieces of advice, and their commands, under a view.

    Each command stays on one line, so that it can be pasted. Print the result with `crop=False`.
    """
    parts = [view]
    for advice in all_advice[:_MAX_ADVICE]:
        words = advice.words if advice.commands else str(advice)
        parts.append(Trimmed(hanging(labelled("Next", [words]))))
        parts += [
            Text(printable(line), no_wrap=True, overflow="ignore") for line in advice.commands
        ]
    if len(all_advice) > _MAX_ADVICE:
        parts.append(text("The report has the next step for the other runs.", "dim"))
    return Group(*parts)
