"""From the piece of a reply that holds the answer to a label, a number or the text itself."""

import math
import re

from fairicl.readers.base import REFUSED, UNPARSED, ParsedReply
from fairicl.readers.refusals import is_refusal
from fairicl.readers.spelling import Labels, bare_label, words_of

# "1,000" is left out: it is one in some countries and a thousand in others.
_NUMBER = re.compile(
    r"""[\s"'`*\[(]*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)[\s"'`*\]).]*"""
)


def value_of(text: str, labels: Labels, numeric: bool) -> str | float | None:
    if numeric:
        found = _NUMBER.fullmatch(text.replace("\u2212", "-"))
        return float(found[1]) if found and math.isfinite(float(found[1])) else None
    return bare_label(text, labels) if labels else text.strip() or None


def agreed(values: list[str | float | None], text: str) -> ParsedReply:
    """The one value that all the candidates in `text` give, or why there is none."""
    if len(set(values)) == 1 and values[0] is not None:
        return ParsedReply("ok", values[0])
    return REFUSED if is_refusal(words_of(text)) else UNPARSED
