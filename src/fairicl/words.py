"""Counts and lists of names, as a sentence words them."""

from collections.abc import Iterable


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
