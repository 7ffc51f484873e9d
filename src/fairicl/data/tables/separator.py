"""Which mark parts a text file's cells: the one that splits most rows alike, titles aside."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile, islice

from fairicl.data.tables.fixed_width import space_fit
from fairicl.data.tables.header import SAMPLE_ROWS
from fairicl.data.tables.options import SEPARATOR_NAMES
from fairicl.data.tables.source import TableSource

QUOTED_CELL = rb'"[^"]*+(?:""[^"]*+)*+"'
# A line break inside quotes ends no row, whichever the separator turns out to be.
_CELL = rb"(?<![^\s,;|])%b(?![^\s,;|])" % QUOTED_CELL
_ROW = re.compile(rb'(?:[^"\r\n]++|%b|")++' % _CELL)


def find_separator(data: bytes, source: TableSource) -> str:
    lines = list(islice(filter(str.strip, map(_one_line, _ROW.finditer(data))), SAMPLE_ROWS))
    lines = list(dropwhile(lambda line: line.startswith("# "), lines)) or lines
    fits: dict[str, tuple[float, int]] = {}
    for mark in "\t;,|":
        try:
            rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
        except csv.Error:
            rows = [line.split(mark) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths and widths.total() >= min(len(rows) / 2, 10):
            width, count = max(widths.items(), key=lambda item: item[::-1])
            fits[mark] = (count / len(rows), width)
    # Spaces are in all kinds of text, so they have to fit better than any real separator.
    share, width = space_fit(lines)
    if width > 1 and (not fits or (share > max(fits.values())[0] and _only_in_cells(lines, fits))):
        return " "
    if not fits:
        return next((mark for mark in "\t;,|" if lines and mark in lines[0]), ",")
    best = max(fits, key=lambda mark: fits[mark])
    rivals = [mark for mark in fits if fits[mark] == fits[best]]
    if len(rivals) > 1 and "\t" not in rivals:
        choices = " or ".join(
            source.override("separator", SEPARATOR_NAMES[mark]) for mark in rivals
        )
        raise source.error(f"more than one separator fits every line. Set {choices}.")
    if best == "\t" and all(line.count("\t") == line.count(",\t") for line in lines):
        return ","
    # Commas are common inside cells, so another mark that fits as many lines is the likelier.
    return next((mark for mark in "\t;" if mark in fits and fits[mark][0] == fits[best][0]), best)


def _one_line(row: re.Match[bytes]) -> str:
    """The row without its cells of several lines, whose text says nothing about the table."""
    short = re.sub(_CELL, lambda m: b"x" if len(m[0].splitlines()) > 1 else m[0], row[0])
    return short.decode()


def _only_in_cells(lines: list[str], marks: Iterable[str]) -> bool:
    """Whether the first line of several words has none of these marks."""
    header = next((line for line in lines if "  " in line.strip()), lines[0])
    return not any(mark in header for mark in marks) and any("  " in line for line in lines[1:])
