"""Counts and lists of names, as a sentence words them."""

import re
from collections.abc import Iterable, Sequence

# Terminals obey control codes, XML forbids them, and bidirectional overrides reorder their line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    return _UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return printable(" ".join(str(text).split()))


def clip(text: object, most: int) -> str:
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most - 1]}…"


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rows_between(counts: Sequence[int]) -> str:
    return f"{min(counts):,} to " * (min(counts) < max(counts)) + counted(max(counts))


def listed(items: Iterable[str], most: int | None = 6) -> str:
    """Names as prose: "a, b and c". With `most=None`, none is ever left out."""
    names = list(items)
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def few(items: Iterable[object], most: int = 8) -> str:
    """The first of what may be very many values: "a, b, c and 1,200 more"."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}." if clause else ""


def dollars(value: float | None) -> str:
    if value is None:
        return "unknown"
    if 0 < value < 0.0001:
        return "under $0.0001"
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"
