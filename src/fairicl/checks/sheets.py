"""A table of text, and its Markdown, CSV and LaTeX forms. In each, users' text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import pandas as pd

from fairicl.notices import Notice
from fairicl.words import one_line

Tone = Literal["", "marked", "pass", "fail", "inconclusive"]


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """A second, smaller figure: a change or an interval."""
    tone: Tone = ""

    def inline(self) -> "Cell":
        """Return the cell with its aside in brackets after its text, so that it takes one line."""
        return Cell(f"{self.text} ({self.aside})" if self.aside else self.text, tone=self.tone)


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    """How many leading columns name the row. The rest hold figures."""
    notes: Sequence[str | Notice] = ()
    aside: str = "detail"
    """What the cells' asides are, for the extra columns of a CSV file."""
    name: str = ""
    """The stem of its files."""
    headings: Sequence[str] = ()
    """The columns that the terminal prints as lines above their rows, to save width."""

    def untitled(self) -> "Sheet":
        """Return the table without its title, for a place that has a heading already."""
        return replace(self, title="")

    def without(self, *names: str) -> "Sheet":
        kept = [position for position, name in enumerate(self.columns) if name not in names]
        return replace(
            self,
            columns=[self.columns[position] for position in kept],
            rows=[[row[position] for position in kept] for row in self.rows],
            labels=sum(position < self.labels for position in kept),
        )


def markdown_text(text: str) -> str:
    """Backslashes disarm Markdown and HTML; entities keep GitHub from linking or notifying."""
    escaped = re.sub(r"([\\`*_\[\]<>|~#!$&])", r"\\\1", one_line(text))
    escaped = re.sub(r"(?i)(?<=www)\.|:(?=//)|@", lambda m: f"&#{ord(m[0])};", escaped)
    return re.sub(r"^(\d*)([-+.)])(?![\d.]*\d)", r"\1\\\2", escaped)


def to_markdown(sheet: Sheet) -> str:
    def show(cell: Cell) -> str:
        text = markdown_text(cell.text)
        text = f"**{text}**" if cell.tone in ("marked", "fail") and text else text
        return f"{text} ({markdown_text(cell.aside)})" if cell.aside else text

    grid = [
        [markdown_text(name) for name in sheet.columns],
        ["---" if i < sheet.labels else "---:" for i in range(len(sheet.columns))],
        *([show(cell) for cell in row] for row in sheet.rows),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    notes = [markdown_text(str(note)) for note in sheet.notes]
    return "\n\n".join([f"### {markdown_text(sheet.title)}", table, *notes]) + "\n"


_LATEX = {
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
}


def latex_text(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def to_latex(sheet: Sheet) -> str:
    def show(cell: Cell) -> str:
        text = latex_text(cell.text)
        text = rf"\textbf{{{text}}}" if cell.tone == "marked" else text
        return rf"{text} {{\scriptsize({latex_text(cell.aside)})}}" if cell.aside else text

    layout = "l" * sheet.labels + "r" * (len(sheet.columns) - sheet.labels)
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox} and \usepackage[T1]{fontenc}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(sheet.title)}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule",
        " & ".join(map(latex_text, sheet.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(map(show, row)) + r" \\" for row in sheet.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        *(rf"\par{{\footnotesize {latex_text(str(note))}}}" for note in sheet.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_frame(sheet: Sheet) -> pd.DataFrame:
    """One value a cell: asides get columns of their own."""
    columns = {}
    for position, name in enumerate(sheet.columns):
        cells = [row[position] for row in sheet.rows]
        columns[name] = [cell.text for cell in cells]
        if any(cell.aside for cell in cells):
            columns[f"{name} {sheet.aside}"] = [cell.aside for cell in cells]
    return pd.DataFrame(columns)
