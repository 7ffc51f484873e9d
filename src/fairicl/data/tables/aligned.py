"""Tables whose columns are set apart by spaces, as programs print them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from fairicl.data.tables.context import MAX_CELL_LENGTH, Context
from fairicl.data.tables.header import SAMPLE_ROWS, Record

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


def aligned_records(text: str, context: Context) -> Iterator[Record]:
    lines = [
        "" if len(line) < 1000 and _RULE.fullmatch(line) else line.rstrip()
        for line in text.split("\n")
    ]
    skip = max((context.options.header_row or 1) - 1, 0)
    numbers = [n for n, line in enumerate(lines) if line and n >= skip]
    for n in numbers:
        if len(lines[n]) > 10 * MAX_CELL_LENGTH:
            raise context.too_long(f"line {n + 1:,}")
    if not numbers:
        return iter([Record(n + 1, [line]) for n, line in enumerate(lines)])
    split, start = _splitter([lines[n] for n in numbers])
    return (
        Record(n + 1, split(line) if line and n >= numbers[start] else [line])
        for n, line in enumerate(lines)
    )


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [bare or inside.replace('""', '"') for inside, bare in _WORD.findall(line)]


def _phrases(line: str) -> list[str]:
    return _GAP.split(line.strip())


def _splitter(lines: list[str]) -> tuple[_Split, int]:
    """The first way to split that fits every line, and how many lines of title come before."""
    sample = lines[:SAMPLE_ROWS]
    for start in range(min(10, max(len(lines) - 1, 1))):
        table = sample[start:]
        for split in (_words, _phrases):
            width = len(split(table[0]))
            if width > 1 and all(len(split(line)) == width for line in table):
                # Single spaces may part some columns, so wide gaps alone can miss a few.
                if split is _phrases and len(_columns(table)) > width:
                    continue
                if all(len(split(line)) == width for line in lines[start:]):
                    return split, start
        # A title that runs across the gutters hides them.
        found = len(_columns(table))
        if found > 1 and found >= len(_columns(table[1:], headed=False)) - table[0].count(
            " "
        ) / 1e9 - _slack(table):
            if len(spans := _columns(lines[start:])) > 1:
                return (lambda line: [line[a:b].strip() for a, b in spans]), start
        if len(_words(table[0])) >= Counter(map(len, map(_words, table))).most_common(1)[0][0] > 1:
            if "  " not in "".join(table):
                break
    return _words, 0


def _slack(table: list[str]) -> int:
    """A header may join words that only look like columns under it. A title joins columns."""
    return len(table[0]) if "  " in table[0].strip() else 0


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
