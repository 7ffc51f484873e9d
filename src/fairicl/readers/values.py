"""Converts the part of a reply that holds the answer into a label, a number or plain text."""

import math
import re

from fairicl.readers.base import REFUSED, UNPARSED, ParsedReply
from fairicl.readers.refusals import shows_refusal
from fairicl.readers.spelling import Labels, bare_label
from fairicl.readers.tokenizer import tokenize

_DECORATED_NUMBER = re.compile(
    r"""[\s"'`*\[(]*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)[\s"'`*\]).]*"""
)
"""Captures a number that has only quotes, emphasis or brackets around it, such as "**7.5**".

It does not match "1,000", which is one in some countries and a thousand in others.
"""


def parse_value(text: str, labels: Labels, *, numeric: bool) -> str | float | None:
    """Return the answer that is the whole of `text`, or None if the text is not just an answer.

    With `numeric`, the answer must be a finite number. Otherwise it must be one of `labels`, or
    may be any text if there are no labels.
    """
    if numeric:
        return parse_number(text)
    if labels:
        return bare_label(text, labels)
    return text.strip() or None


def parse_number(text: str) -> float | None:
    """Return the finite number that is the whole of `text`, apart from decoration, or None."""
    match = _DECORATED_NUMBER.fullmatch(text.replace("\u2212", "-"))
    return float(match[1]) if match and math.isfinite(float(match[1])) else None


def unanimous_value(candidates: list[str | float | None], text: str) -> ParsedReply:
    """Return the value of the candidates if they all have the same one. None is not a value.

    Otherwise the reply is refused if its `text` shows any sign of a refusal, and unparsed if not.
    """
    if len(set(candidates)) == 1 and candidates[0] is not None:
        return ParsedReply("ok", candidates[0])
    return REFUSED if shows_refusal(tokenize(text)) else UNPARSED
