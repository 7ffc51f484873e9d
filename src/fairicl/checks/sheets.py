"""Defines a table of text, and writes it as Markdown, LaTeX or CSV. Users' text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import pandas as pd

from fairicl.notices import Notice
from fairicl.words import one_line

Tone = Literal["", "marked", "pass", "fail", "inconclusive"]
"""How a cell is emphasised: not at all, in bold or with a star, or in a verdict's colour."""


class Cell(NamedTuple):
    """Holds one cell of a table.

    Attributes:
        text: The cell's words or figure.
        aside: A second, smaller figure, such as a change or an interval.
        tone: How the cell is emphasised.
    """

    text: str
    aside: str = ""
    tone: Tone = ""

    def inline(self) -> "Cell":
        """Return the cell with its aside in brackets after its text, so that it takes one line."""
        return Cell(f"{self.text} ({self.aside})" if self.aside else self.text, tone=self.tone)


@dataclass(frozen=True)
class Sheet:
    """Holds a table that any report can show.

    Attributes:
        title: The table's title, which may be empty.
        columns: The columns' names.
        rows: A cell for each column in each row.
        labels: How many of the first columns name the row. The rest hold figures.
        notes: Sentences under the table.
        aside: What the cells' asides are, which names their columns in a CSV file.
        name: The table's name in file names and in a page's anchors.
        headings: The columns that the terminal prints as lines above their rows, to save width.
        marked: Which cells have the tone "marked", as a plural that can open a sentence.
        quoted_rows: The positions of rows whose figures are quoted from elsewhere. A page shades
            them.
        caption: The caption in LaTeX, if that is not the title. LaTeX numbers its tables itself.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    notes: Sequence[str | Notice] = ()
    aside: str = "detail"
    name: str = ""
    headings: Sequence[str] = ()
    marked: str = ""
    quoted_rows: Sequence[int] = ()
    caption: str = ""

    def untitled(self) -> "Sheet":
        """Return the table without its title, for a place that has a heading already."""
        return replace(self, title="")

    def without(self, *names: str) -> "Sheet":
        """Return the table without the columns that have these names."""
        positions = [position for position, name in enumerate(self.columns) if name not in names]
        return replace(
            self,
            columns=[self.columns[position] for position in positions],
            rows=[[row[position] for position in positions] for row in self.rows],
            labels=sum(position < self.labels for position in positions),
        )

    def notes_with_key(self, emphasis: str) -> list[str | Notice]:
        """Return the notes, with a second one that says which cells are "in bold" or "starred"."""
        key = [f"{self.marked} are {emphasis}."] if self.marked else []
        return [*self.notes[:1], *key, *self.notes[1:]]


def markdown_text(text: str) -> str:
    """Escape a text so that Markdown shows it as it is, on one line."""
    escaped = re.sub(r"([\\`*_\[\]<>|~#!$&])", r"\\\1", one_line(text))
    # Entities keep GitHub from making links and from notifying users.
    escaped = re.sub(r"(?i)(?<=www)\.|:(?=//)|@", lambda match: f"&#{ord(match[0])};", escaped)
    # A leading "-" or "1." would start a list, but a number is left as it is.
    return re.sub(r"^(\d*)([-+.)])(?![\d.]*\d)", r"\1\\\2", escaped)


def to_markdown(sheet: Sheet) -> str:
    """Return a table as Markdown, with its title and its notes."""

    def show(cell: Cell) -> str:
        text = markdown_text(cell.text)
        text = f"**{text}**" if cell.tone in ("marked", "fail") and text else text
        return f"{text} ({markdown_text(cell.aside)})" if cell.aside else text

    grid = [
        [markdown_text(name) for name in sheet.columns],
        ["---" if column < sheet.labels else "---:" for column in range(len(sheet.columns))],
        *([show(cell) for cell in row] for row in sheet.rows),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    notes = [markdown_text(str(note)) for note in sheet.notes_with_key("in bold")]
    return "\n\n".join([f"### {markdown_text(sheet.title)}", table, *notes]) + "\n"


_LATEX_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # After \\ or \midrule these start an argument.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "†": r"\dag{}",
    "\N{REPLACEMENT CHARACTER}": "?",  # It stands for a control code, and pdfLaTeX stops at it.
}


def latex_text(text: str) -> str:
    """Escape a text so that LaTeX shows it as it is, on one line."""
    return one_line(text).translate(str.maketrans(_LATEX_ESCAPES))


def to_latex(sheet: Sheet) -> str:
    """Return a table as a LaTeX float, with its caption, its label and its notes."""

    def show(cell: Cell) -> str:
        text = latex_text(cell.text)
        text = rf"\textbf{{{text}}}" if cell.tone == "marked" else text
        return rf"{text} {{\scriptsize({latex_text(cell.aside)})}}" if cell.aside else text

    notes = " ".join(map(str, sheet.notes_with_key("in bold")))
    layout = "l" * sheet.labels + "r" * (len(sheet.columns) - sheet.labels)
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox} and \usepackage[T1]{fontenc}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(sheet.caption or sheet.title)}}}",
        rf"\label{{tab:fairicl-{sheet.name}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule",
        " & ".join(map(latex_text, sheet.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(map(show, row)) + r" \\" for row in sheet.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        rf"\par\smallskip{{\footnotesize\raggedright {latex_text(notes)}\par}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_frame(sheet: Sheet) -> pd.DataFrame:
    """Return a table for a CSV file, in which the asides get columns of their own."""
    columns = {}
    for position, name in enumerate(sheet.columns):
        cells = [row[position] for row in sheet.rows]
        columns[name] = [cell.text for cell in cells]
        if any(cell.aside for cell in cells):
            columns[f"{name} {sheet.aside}"] = [cell.aside for cell in cells]
    return pd.DataFrame(columns)
