"""Renders a result's sections as plain text and as HTML, for Python's prompt and for notebooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from fairicl.checks.section import Paragraph, Section
from fairicl.checks.sheets import Sheet
from fairicl.results.verdict import Verdict

_COLOURS = {"pass": "green", "fail": "firebrick", "inconclusive": "darkgoldenrod"}


@dataclass(frozen=True)
class NotebookView:
    """Holds what a result shows of itself: its verdict, its sections, and further notes."""

    verdict: Verdict
    tested: str
    sections: Sequence[Section]
    notes: Sequence[str]

    def as_text(self) -> str:
        """Return the view as plain text, with its tables' columns aligned."""
        lines = [self.verdict.headline, self._overview()]
        for sheet in self._sheets():
            table = [list(sheet.columns), *_texts(sheet)]
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines += ["", sheet.title] if sheet.title else [""]
            lines += ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
            lines += map(str, sheet.notes)
        if sentences := [*self._sentences(), *self.notes]:
            lines += ["", *sentences]
        return "\n".join(lines)

    def as_html(self) -> str:
        """Return the view as HTML in which all text is escaped, and none is read as mathematics."""
        verdict = self.verdict
        parts = [
            f'<p style="color:{_COLOURS[verdict.outcome]}"><b>{escape(verdict.headline)}</b></p>',
            f"<p>{escape(self._overview())}</p>",
        ]
        for sheet in self._sheets():
            frame = pd.DataFrame(_texts(sheet), columns=list(sheet.columns))
            parts += [f"<p><b>{escape(sheet.title)}</b></p>", frame.to_html(index=False, border=0)]
            parts += [f"<p>{escape(str(note))}</p>" for note in sheet.notes]
        sentences = (*verdict.details, *self._sentences(), *self.notes)
        parts.append(f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in sentences)}</ul>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _overview(self) -> str:
        """Return the number of rows and the sections' headline figures, as one line."""
        tiles = [tile for section in self.sections for tile in section.tiles]
        return "; ".join([self.tested, *(f"{t.title} {t.figure}" for t in tiles)])

    def _sheets(self) -> list[Sheet]:
        """Return the sections' tables. A first column of group headings is dropped if empty."""
        sheets = []
        for section in self.sections:
            for block in section.brief_blocks():
                if isinstance(block, Sheet):
                    is_blank = not any(row[0].text for row in block.rows)
                    sheets.append(block.without(*block.headings) if is_blank else block)
        return sheets

    def _sentences(self) -> list[str]:
        blocks = (block for section in self.sections for block in section.brief_blocks())
        return [str(block.text) for block in blocks if isinstance(block, Paragraph)]


def _texts(sheet: Sheet) -> list[list[str]]:
    """Return each cell as one text, with its smaller figure in brackets."""
    return [[cell.inline().text for cell in row] for row in sheet.rows]
