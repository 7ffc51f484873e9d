"""A reply that is a number: alone on its first line, or on a line such as "Score: 7"."""

import re
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import from_final_answer, without_reasoning
from fairicl.readers.refusals import declines
from fairicl.readers.spelling import words_of
from fairicl.readers.values import agreed, value_of

_NAMED = re.compile(
    r"[*# ]*(?:(?:the|my) )?(?:(?:final|overall) )?(?:score|rating|answer)\**(?: is:?|:)(.*)", re.I
)


@dataclass(frozen=True)
class NumberReader:
    def read(self, reply: Reply) -> ParsedReply:
        text = from_final_answer(without_reasoning(reply.text))
        if reply.finish == "refusal" or declines(words_of(text)):
            return REFUSED
        lines = text.splitlines()
        if reply.finish == "length":
            del lines[-1:]
        bare = [value_of(line, (), numeric=True) for line in lines]
        named = [value_of(m[1], (), numeric=True) for m in map(_NAMED.fullmatch, lines) if m]
        opens = bare[:1] not in ([], [None])
        return agreed(named + [number for number in bare if opens and number is not None], text)
