"""Formats counts, lists of names and amounts of money for a sentence, and makes text safe."""

import re
from collections.abc import Iterable, Sequence

# Terminals obey control codes, XML forbids them, and bidirectional overrides reorder their line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Return the text with each control code replaced, so that it is safe to print."""
    return _UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    """Return the text as one printable line, with each run of white space made one space."""
    return printable(" ".join(str(text).split()))


def clip(text: object, most: int) -> str:
    """Return the text as one line of at most `most` characters, ending in "…" if it was cut."""
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most - 1]}…"


def counted(count: int, noun: str = "row") -> str:
    """Return a count with its noun, such as "1 row", "1,200 rows" or "3 more people"."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """Return the plural of a noun, which must be regular or end in "person"."""
    return f"{noun.removesuffix('person')}people" if noun.endswith("person") else f"{noun}s"


def rows_between(counts: Sequence[int], noun: str = "row") -> str:
    """Return the range of some counts of rows, such as "100 to 300 rows"."""
    least, most = min(counts), max(counts)
    return f"{least:,} to {counted(most, noun)}" if least < most else counted(most, noun)


def listed(items: Iterable[str], most: int | None = 6) -> str:
    """Join names as "a, b and c", counting any beyond `most`. With None, all are named."""
    names = list(items)
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def few(items: Iterable[object], most: int = 8) -> str:
    """Return the first few of what may be very many values, as "a, b, c and 1,200 more"."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def sentence(clause: str) -> str:
    """Return a clause as a sentence, with a capital letter and a full stop."""
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}." if clause else ""


def dollars(value: float | None) -> str:
    """Format an amount in US dollars, with more decimals if it is small. None is "unknown"."""
    if value is None:
        return "unknown"
    if 0 < value < 0.0001:
        return "under $0.0001"
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"
