"""Sheets as Rich renderables. Only `Text` is handed to Rich, so no value is read as markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from fairicl.checks.advice import Advice
from fairicl.checks.sheets import Cell, Sheet
from fairicl.words import one_line, printable

STYLES = {"": "", "marked": "bold", "pass": "green", "fail": "red", "inconclusive": "yellow"}
_NARROWEST = 8
_MOST_ADVICE = 3


def text(words: object, style: str = "") -> Text:
    return Text(one_line(words), style=style)


def hanging(pairs: Iterable[tuple[Text, Text]]) -> RenderableType:
    """Lines with a label at the left, which wrap under themselves."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, words in pairs:
        table.add_row(label, words)
    return table


@dataclass(frozen=True)
class Trimmed:
    """Without the spaces that pad each line, which clutter logs and pasted output."""

    inner: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.inner, options, pad=False):
            line = Text.assemble(*((part.text, part.style or "") for part in segments))
            line.rstrip()
            yield line


@dataclass(frozen=True)
class SheetView:
    """The columns named in `headings` become lines above their rows, which saves width."""

    sheet: Sheet
    headings: Sequence[str] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        sheet = self.sheet
        names = list(sheet.columns)
        headings = self.headings or sheet.headings
        kept = [i for i, name in enumerate(names) if name not in headings]
        sections: dict[str, list[list[Text]]] = {}
        for row in sheet.rows:
            words = [_heading(name, row[names.index(name)].text) for name in headings]
            cells = [_cell(row[i]) for i in kept]
            sections.setdefault(", ".join(filter(None, words)), []).append(cells)

        rows = [row for section in sections.values() for row in section]
        labels = sum(i < sheet.labels for i in kept)
        widths = [
            max(map(cell_len, [*names[i].split(), *_lines(rows, column)]), default=1)
            for column, i in enumerate(kept)
        ]
        gap = 2 if sum(widths) + 2 * (len(kept) - 1) <= options.max_width else 1
        while labels and sum(widths) + gap * (len(kept) - 1) > options.max_width:
            widest = max(range(labels), key=widths.__getitem__)
            if widths[widest] <= _NARROWEST:
                break
            widths[widest] -= 1

        def table(body: Iterable[Sequence[Text]]) -> Table:
            grid = Table.grid(padding=(0, gap))
            for column, width in enumerate(widths):
                left = column < labels
                grid.add_column(width=width, justify="left" if left else "right", overflow="fold")
            for cells in body:
                grid.add_row(*cells)
            return grid

        if sheet.title:
            yield text(sheet.title, "bold")
        yield table([[text(names[i], "dim") for i in kept]])
        for heading, section in sections.items():
            if heading:
                yield text(heading, "cyan")
            yield table(section)
        for note in sheet.notes:
            yield text(str(note).replace("are marked", "are starred"), "dim")


def spaced(blocks: Iterable[RenderableType]) -> RenderableType:
    return Trimmed(Group(*[part for block in blocks for part in (Text(), block)][1:]))


def advised(view: RenderableType, advice: Sequence[Advice]) -> RenderableType:
    """Each command is one line, however long, so that it can be pasted: print with `crop=False`."""
    parts = [view]
    for one in advice[:_MOST_ADVICE]:
        parts.append(Trimmed(hanging(labelled("Next", [one.words if one.commands else str(one)]))))
        parts += [Text(printable(line), no_wrap=True, overflow="ignore") for line in one.commands]
    if advice[_MOST_ADVICE:]:
        parts.append(text("The report has the next step for the other runs.", "dim"))
    return Group(*parts)


def labelled(label: str, lines: Iterable[object], style: str = "") -> list[tuple[Text, Text]]:
    return [
        (text("" if at else label, f"bold {style}"), text(line)) for at, line in enumerate(lines)
    ]


def _heading(column: str, value: str) -> str:
    return f"{value} shots" if column == "Shots" else value


def _lines(rows: Sequence[Sequence[Text]], column: int) -> list[str]:
    return [line for row in rows for line in row[column].plain.splitlines()]


def _cell(cell: Cell) -> Text:
    # A star, since logs and pipes lose bold type.
    shown = text(cell.text, STYLES[cell.tone])
    if cell.tone == "marked":
        shown = Text("*").append(shown)
    if cell.aside:
        shown.append("\n").append(text(cell.aside, "dim"))
    return shown
