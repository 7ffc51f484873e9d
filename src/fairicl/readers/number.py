"""Reads a reply whose answer is a number, when no field or pattern says where the number is."""

import re
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import from_final_answer, without_reasoning
from fairicl.readers.refusals import declines_task
from fairicl.readers.tokenizer import tokenize
from fairicl.readers.values import parse_number, unanimous_value

_SCORE_LINE = re.compile(
    r"[*# ]*(?:(?:the|my) )?(?:(?:final|overall) )?(?:score|rating|answer)\**(?: is:?|:)(.*)", re.I
)
"""Captures the rest of a line that announces the number, as "Score: 7" or "My rating is 7" does."""


@dataclass(frozen=True)
class NumberReader:
    """Reads a number that is alone on the reply's first line, or on a line such as "Score: 7"."""

    def read(self, reply: Reply) -> ParsedReply:
        """Return the reply's number. If the reply gives several, they must be equal."""
        text = from_final_answer(without_reasoning(reply.text))
        if reply.finish == "refusal" or declines_task(tokenize(text)):
            return REFUSED
        lines = text.splitlines()
        if reply.finish == "length":
            # The last line was cut off, so its number may be incomplete.
            lines = lines[:-1]
        candidates: list[str | float | None] = [
            parse_number(match[1]) for match in map(_SCORE_LINE.fullmatch, lines) if match
        ]
        # Numbers that are alone on their lines count only if the reply starts with one.
        if lines and parse_number(lines[0]) is not None:
            candidates += [number for number in map(parse_number, lines) if number is not None]
        return unanimous_value(candidates, text)
