"""Tables whose columns are set apart by spaces, as programs print them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from fairicl.data.tables.header import SAMPLE_ROWS
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource

_Split = Callable[[str], list[str]]
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_GAP = re.compile(r" {2,}")
_RULE = re.compile(r"[-=+_ ]*[-=_]{3}[-=+_ ]*")


def space_fit(lines: list[str]) -> tuple[float, int]:
    """The share of lines that spaces split alike, and into how many cells."""
    lines = [line.rstrip() for line in lines if len(line) < 10 * MAX_CELL_LENGTH]
    if not lines:
        return 0.0, 1
    split, start = _splitter(lines)
    widths = Counter(len(split(line)) for line in lines[start:])
    width, count = widths.most_common(1)[0]
    return count / len(lines), width if count > widths.total() / 2 else 1


def as_csv(text: str, source: TableSource) -> bytes:
    """The same lines, with commas between their cells."""
    lines = [
        "" if len(line) < 1000 and _RULE.fullmatch(line) else line.rstrip()
        for line in re.split(r"\r\n?|\n", text)
    ]
    skip = max((source.options.header_row or 1) - 1, 0)
    numbers = [n for n, line in enumerate(lines) if line and n >= skip]
    for n in numbers:
        if len(lines[n]) > 10 * MAX_CELL_LENGTH:
            raise source.too_long(f"line {n + 1:,}")
    rows = [[line] for line in lines]
    if numbers:
        split, start = _splitter([lines[n] for n in numbers])
        for n in numbers[start:]:
            rows[n] = split(lines[n])
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue().encode()


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [bare or inside.replace('""', '"') for inside, bare in _WORD.findall(line)]


def _phrases(line: str) -> list[str]:
    return _GAP.split(line.strip())


def _splitter(lines: list[str]) -> tuple[_Split, int]:
    """The first way to split that fits every line, and how many lines of title come before."""
    sample = lines[:SAMPLE_ROWS]
    usual = Counter(len(_words(line)) for line in sample[len(sample) // 2 :]).most_common(1)[0][0]
    for start in range(min(10, max(len(lines) - 1, 1))):
        if _fit(sample[start:]) and (split := _fit(lines[start:])):
            return split, start
        # A line as wide as the rest is no title, so the rows are ragged.
        title = "  " not in sample[start].strip() and any("  " in line for line in sample[start:])
        if len(_words(sample[start])) == usual and not title:
            return _words, start
    return _words, 0


def _fit(lines: list[str]) -> _Split | None:
    """A way to split that suits the first line as a header, and every line under it."""
    if _width(_words, lines) > 1:
        return _words
    spans = _columns(lines)
    # Single spaces may part some columns, so wide gaps alone can miss a few.
    if _width(_phrases, lines) >= max(len(spans), 2):
        return _phrases
    # A title leaves most columns with no name, or runs across their gutters.
    named = sum(bool(lines[0][start:end].strip()) for start, end in spans)
    if named >= max(len(spans) - 1, 2) and named > len(_columns(lines[1:], headed=False)) / 2:
        return lambda line: [line[start:end].strip() for start, end in spans]
    return None


def _width(split: _Split, lines: list[str]) -> int:
    """How many cells every line has, or 0 if they differ."""
    width = len(split(lines[0]))
    return width if all(len(split(line)) == width for line in lines) else 0


def _columns(lines: list[str], *, headed: bool = True) -> list[tuple[int, int]]:
    """The spans between the gutters that run down all of the lines."""
    if not any("  " in line for line in lines[:SAMPLE_ROWS]):
        return []
    width = max(map(len, lines))
    if width > MAX_CELL_LENGTH:
        return []
    head, body = _inked(lines[:1], width), _inked(lines[1:], width)
    edges = np.flatnonzero(np.diff(head | body, prepend=False, append=False)).tolist()
    spans: list[tuple[int, int]] = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        # One space from the last span, a nameless or empty one is more words of the same column.
        if headed and spans and start - spans[-1][1] == 1:
            before = slice(*spans[-1])
            if not all(
                ink[part].any() for ink in (head, body) for part in (before, slice(start, end))
            ):
                start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _inked(lines: list[str], width: int) -> np.ndarray:
    """For each position, whether any line has something there."""
    ink = np.zeros(width, dtype=bool)
    step = max(2_000_000 // width, 1)
    for start in range(0, len(lines), step):
        codes = np.array(lines[start : start + step], dtype=f"U{width}").view(np.uint32)
        ink |= (codes.reshape(-1, width) > ord(" ")).any(axis=0)
    return ink
