"""`reply.field`: one field of a JSON object, which may stand in a code fence or amid prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import without_reasoning
from fairicl.readers.refusals import declines
from fairicl.readers.spelling import Labels, words_of
from fairicl.readers.values import agreed, value_of

_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.S)
_OBJECT_START = re.compile(r"""\{\s*["']""")


@dataclass(frozen=True)
class JsonFieldReader:
    field: str
    """A dotted path, in which a number picks from a list: `candidates.0.score`."""
    labels: Labels = ()
    """The allowed answers. With none, any text is an answer."""
    numeric: bool = False

    def read(self, reply: Reply) -> ParsedReply:
        if reply.finish == "refusal":
            return REFUSED
        # Inside an object, "</think>" is only text that the model quotes.
        whole = reply.text.strip()
        text = whole if list(objects_in(whole)) == [whole] else without_reasoning(whole)
        values, prose = [], text
        for source in objects_in(text):
            values += self._values(source)
            prose = prose.replace(source, "\n", 1)
        return REFUSED if declines(words_of(prose)) else agreed(values, text)

    def _values(self, source: str) -> list[str | float | None]:
        try:
            # Pairs keep a repeated key, and strings keep a number as it was written.
            parsed = json.loads(
                source, object_pairs_hook=tuple, parse_int=str, parse_float=str, strict=False
            )
        except (ValueError, RecursionError):
            # A broken or unfinished object may hold another answer.
            return [None]
        found = [json.dumps(v) if isinstance(v, bool) else v for v in _at(parsed, self.field)]
        return [
            value_of(v, self.labels, self.numeric) if isinstance(v, str) else None for v in found
        ]


def objects_in(text: str) -> Iterator[str]:
    """The outermost objects. One that never closes runs to the end."""
    end = 0
    while opening := _OBJECT_START.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                end = token.end()
                break
        yield text[opening.start() : end]


def _at(node: object, path: str) -> Iterator[object]:
    if isinstance(node, list):
        node = tuple((str(place), item) for place, item in enumerate(node))
    if isinstance(node, tuple):
        for key, inner in node:
            if path == key:
                yield inner
            elif path.startswith(f"{key}."):
                yield from _at(inner, path[len(key) + 1 :])
