"""Edits a text at given positions."""

from collections.abc import Iterable

Span = tuple[int, int]
"""Gives the start and the end of a part of a text."""
Edit = tuple[int, int, str]
"""Gives the start and the end of a part of a text, and the text that replaces that part."""

BLANK = "\0"
"""Stands in for a character that a search should ignore."""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Return the text with the edits made.

    They are made in one pass, so that inserted text is never edited again. Where edits overlap,
    only the one that starts first is made, or the longest of those that start together.
    """
    parts, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= position:
            parts += [text[position:start], replacement]
            position = end
    return "".join([*parts, text[position:]])


def blank_out(text: str, spans: Iterable[Span]) -> str:
    """Replace each character in the spans with `BLANK`, so that all positions stay the same."""
    return apply_edits(text, [(start, end, BLANK * (end - start)) for start, end in spans])


def merge_overlapping(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with those that overlap joined into one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def stripped_span(text: str) -> Span:
    """Return the span of the text without its leading and trailing white space."""
    return len(text) - len(text.lstrip()), len(text.rstrip())


def text_before(text: str, position: int, length: int) -> str:
    """Return up to `length` characters that end at `position`."""
    return text[max(position - length, 0) : position]
