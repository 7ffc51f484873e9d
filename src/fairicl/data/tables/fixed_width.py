"""Reads tables whose columns are set apart by spaces, as programs print them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from fairicl.data.tables.header import SAMPLE_ROWS
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource

_Splitter = Callable[[str], list[str]]
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_WIDE_GAP = re.compile(r" {2,}")
_RULED_LINE = re.compile(r"[-=+_ ]*[-=_]{3}[-=+_ ]*")
_MAX_LINE_LENGTH = 10 * MAX_CELL_LENGTH
_MAX_TITLE_LINES = 10


def share_split_by_spaces(lines: list[str]) -> float:
    """Return the share of lines that spaces split into equally many cells, or 0 if few do."""
    lines = [line.rstrip() for line in lines if len(line) < _MAX_LINE_LENGTH]
    if not lines:
        return 0.0
    split, start = _choose_splitter(lines)
    widths = Counter(len(split(line)) for line in lines[start:])
    width, count = widths.most_common(1)[0]
    return count / len(lines) if width > 1 and count > widths.total() / 2 else 0.0


def as_csv(text: str, source: TableSource) -> bytes:
    """Return the same lines with commas between their cells. Ruled lines become blank."""
    lines = [
        "" if len(line) < 1000 and _RULED_LINE.fullmatch(line) else line.rstrip()
        for line in re.split(r"\r\n?|\n", text)
    ]
    first = max((source.options.header_row or 1) - 1, 0)
    positions = [position for position, line in enumerate(lines) if line and position >= first]
    for position in positions:
        if len(lines[position]) > _MAX_LINE_LENGTH:
            raise source.too_long_error(f"line {position + 1:,}")
    rows = [[line] for line in lines]
    if positions:
        split, start = _choose_splitter([lines[position] for position in positions])
        for position in positions[start:]:
            rows[position] = split(lines[position])
    output = io.StringIO()
    csv.writer(output).writerows(rows)
    return output.getvalue().encode()


def _split_words(line: str) -> list[str]:
    """Split at every space that is not inside quotes."""
    if '"' not in line:
        return line.split()
    return [bare or inside.replace('""', '"') for inside, bare in _WORD.findall(line)]


def _split_at_wide_gaps(line: str) -> list[str]:
    return _WIDE_GAP.split(line.strip())


def _choose_splitter(lines: list[str]) -> tuple[_Splitter, int]:
    """Return the first way to split that fits every line, and the number of title lines."""
    sample = lines[:SAMPLE_ROWS]
    widths = Counter(len(_split_words(line)) for line in sample[len(sample) // 2 :])
    usual_width = widths.most_common(1)[0][0]
    for start in range(min(_MAX_TITLE_LINES, max(len(lines) - 1, 1))):
        if _splitter_that_fits(sample[start:]) and (split := _splitter_that_fits(lines[start:])):
            return split, start
        # A line as wide as the rest is no title, so the rows are ragged.
        is_title = "  " not in sample[start].strip() and any("  " in ln for ln in sample[start:])
        if len(_split_words(sample[start])) == usual_width and not is_title:
            return _split_words, start
    return _split_words, 0


def _splitter_that_fits(lines: list[str]) -> _Splitter | None:
    """Return a way to split that suits the first line as a header, and every line under it."""
    if _common_width(_split_words, lines) > 1:
        return _split_words
    spans = _column_spans(lines)
    # Single spaces may separate some columns, so wide gaps alone can miss a few.
    if _common_width(_split_at_wide_gaps, lines) >= max(len(spans), 2):
        return _split_at_wide_gaps
    # A title leaves most columns with no name, or runs across the gaps between them.
    named = sum(bool(lines[0][start:end].strip()) for start, end in spans)
    if named >= max(len(spans) - 1, 2) and named > len(_column_spans(lines[1:], headed=False)) / 2:
        return lambda line: [line[start:end].strip() for start, end in spans]
    return None


def _common_width(split: _Splitter, lines: list[str]) -> int:
    """Return how many cells every line has, or 0 if they differ."""
    width = len(split(lines[0]))
    return width if all(len(split(line)) == width for line in lines) else 0


def _column_spans(lines: list[str], *, headed: bool = True) -> list[tuple[int, int]]:
    """Return the start and end of each column, between the gaps that run down all the lines."""
    if not any("  " in line for line in lines[:SAMPLE_ROWS]):
        return []
    width = max(map(len, lines))
    if width > MAX_CELL_LENGTH:
        return []
    header, body = _occupied_positions(lines[:1], width), _occupied_positions(lines[1:], width)

    def has_name_and_values(start: int, end: int) -> bool:
        return bool(header[start:end].any() and body[start:end].any())

    edges = np.flatnonzero(np.diff(header | body, prepend=False, append=False)).tolist()
    spans: list[tuple[int, int]] = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        # One space from the last span, a nameless or empty one is more words of the same column.
        is_adjacent = headed and spans and start - spans[-1][1] == 1
        if is_adjacent and not (
            has_name_and_values(*spans[-1]) and has_name_and_values(start, end)
        ):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _occupied_positions(lines: list[str], width: int) -> np.ndarray:
    """Return, for each position in a line, whether any of the lines has a character there."""
    occupied = np.zeros(width, dtype=bool)
    step = max(2_000_000 // width, 1)
    for start in range(0, len(lines), step):
        codes = np.array(lines[start : start + step], dtype=f"U{width}").view(np.uint32)
        occupied |= (codes.reshape(-1, width) > ord(" ")).any(axis=0)
    return occupied
