"""Finds the character that separates the cells of a text file, with `csv.Sniffer`."""

import csv
import re
from itertools import dropwhile, islice

from fairicl.data.tables.fixed_width import share_split_by_spaces
from fairicl.data.tables.header import SAMPLE_ROWS
from fairicl.data.tables.options import SEPARATOR_NAMES
from fairicl.data.tables.source import TableSource

QUOTED_CELL = rb'"[^"]*+(?:""[^"]*+)*+"'
_WHOLE_QUOTED_CELL = re.compile(rb"(?<![^\s,;|])%b(?![^\s,;|])" % QUOTED_CELL)
# A line break inside quotes ends no row, whichever the separator turns out to be.
_ROW = re.compile(rb'(?:[^"\r\n]++|%b|")++' % _WHOLE_QUOTED_CELL.pattern)
_CANDIDATES = "\t;,|"
_LINES_TO_SNIFF = 5


def find_separator(data: bytes, source: TableSource) -> str:
    """Return the separator of a UTF-8 file. A space means that its columns are aligned text."""
    rows = (_WHOLE_QUOTED_CELL.sub(b"x", row[0]).decode() for row in _ROW.finditer(data))
    lines = list(islice(filter(str.strip, rows), SAMPLE_ROWS))
    lines = list(dropwhile(lambda line: line.startswith("# "), lines)) or lines
    if not lines:
        return ","
    start, separators = _sniff_under_title(lines)
    # A separator that fits only under the first line may be a comma in the cells of aligned text.
    may_be_aligned = start > 0 and any("  " in line for line in lines[1:])
    if (may_be_aligned or not separators) and _spaces_fit_best(lines):
        return " "
    if not separators:
        # The table has one column, or is ragged. Parsing it will name the ragged line.
        return next((mark for mark in _CANDIDATES if mark in lines[0]), ",")
    header = lines[start]
    if "\t" in separators:
        return "," if header.count("\t") == header.count(",\t") else "\t"
    widest = max(map(header.count, separators))
    ties = [mark for mark in separators if header.count(mark) == widest]
    if len(ties) > 1:
        settings = (source.override("separator", SEPARATOR_NAMES[mark]) for mark in ties)
        raise source.error(f"more than one separator fits the header. Set {' or '.join(settings)}.")
    # Commas are common inside cells, so a semicolon that fits too is the likelier separator.
    return ";" if ";" in separators else ties[0]


def _sniff_under_title(lines: list[str]) -> tuple[int, list[str]]:
    """Return where the first few lines that split alike begin, and the separators that fit them.

    The sniffer gives up at a title, so it is shown one later run of lines after another.
    """
    for start in range(max(len(lines) - 1, 1)):
        sample = lines[start : start + _LINES_TO_SNIFF]
        separators = [mark for mark in _CANDIDATES if mark in sample[0] and _fits(mark, sample)]
        if separators:
            return start, separators
    return 0, []


def _fits(separator: str, lines: list[str]) -> bool:
    """Ask the sniffer about one separator. Given several, it would break a tie without a word."""
    try:
        # The quotes that are left are apostrophes and inches, which would mislead it.
        csv.Sniffer().sniff(re.sub("[\"']", "", "\n".join(lines)), separator)
    except csv.Error:
        return False
    return True


def _spaces_fit_best(lines: list[str]) -> bool:
    """Say whether spaces, which are in all kinds of text, fit more lines than hold a separator."""
    lines_with_separator = max(sum(mark in line for line in lines) for mark in _CANDIDATES)
    return share_split_by_spaces(lines) > lines_with_separator / len(lines)
