"""Implements `reply.field`, which reads one field of a JSON object in the reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairicl.messages import Reply
from fairicl.readers.base import REFUSED, ParsedReply
from fairicl.readers.reasoning import without_reasoning
from fairicl.readers.refusals import declines_task
from fairicl.readers.spelling import Labels
from fairicl.readers.tokenizer import tokenize
from fairicl.readers.values import parse_value, unanimous_value

_OBJECT_START = re.compile(r"""\{\s*["']""")
"""Matches the start of an object whose first key is quoted, such as '{ "score'."""
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.S)
"""Matches a brace, or a whole string such as '"a } b"', so that a brace in a string is skipped."""


@dataclass(frozen=True)
class JsonFieldReader:
    """Reads the answer from a field of a JSON object, which may be in a code fence or in prose.

    If the reply has the field more than once, all its values must agree.

    Attributes:
        field: A dotted path, in which a number picks from a list: `candidates.0.score`.
        labels: The allowed answers. If there are none, any text is an answer.
        numeric: Whether the answer is a number.
    """

    field: str
    labels: Labels = ()
    numeric: bool = False

    def read(self, reply: Reply) -> ParsedReply:
        """Return the field's value, unless the text outside the objects declines the task."""
        if reply.finish == "refusal":
            return REFUSED
        text, sources, prose = split_objects(reply.text)
        values = [value for source in sources for value in self._values_in(source)]
        return REFUSED if declines_task(tokenize(prose)) else unanimous_value(values, text)

    def _values_in(self, source: str) -> list[str | float | None]:
        """Return each value of the field in one object's text, with None for an unusable value."""
        parsed = parse_json(source)
        if parsed is None:
            # A broken or unfinished object may hold a different answer, so it spoils the reply.
            return [None]
        values: list[str | float | None] = []
        for node in nodes_at(parsed, self.field):
            text = json.dumps(node) if isinstance(node, bool) else node
            if isinstance(text, str):
                values.append(parse_value(text, self.labels, numeric=self.numeric))
            else:
                values.append(None)
        return values


def split_objects(reply: str) -> tuple[str, list[str], str]:
    """Return a reply without its reasoning, the text of its JSON objects, and the rest of it."""
    text = reply.strip()
    # In a reply that is just one object, "</think>" is only text that the model quotes.
    if list(objects_in(text)) != [text]:
        text = without_reasoning(text)
    sources, prose = list(objects_in(text)), text
    for source in sources:
        prose = prose.replace(source, "\n", 1)
    return text, sources, prose


def parse_json(source: str) -> object:
    """Parse JSON, or return None if it is broken.

    An object becomes a tuple of (key, value) pairs, which keeps a repeated key. A number becomes a
    string, which keeps it as it was written.
    """
    try:
        return json.loads(
            source, object_pairs_hook=tuple, parse_int=str, parse_float=str, strict=False
        )
    except (ValueError, RecursionError):
        return None


def objects_in(text: str) -> Iterator[str]:
    """Yield the text of each outermost JSON object. One that never closes runs to the end."""
    end = 0
    while opening := _OBJECT_START.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            if token[0] == "{":
                depth += 1
            elif token[0] == "}":
                depth -= 1
            if depth == 0:
                end = token.end()
                break
        yield text[opening.start() : end]


def nodes_at(node: object, path: str) -> Iterator[object]:
    """Yield every value at a dotted path, in JSON whose objects are tuples of (key, value) pairs.

    There can be several values, because a key may be repeated or may itself contain a dot.
    """
    if isinstance(node, list):
        node = tuple((str(index), item) for index, item in enumerate(node))
    if isinstance(node, tuple):
        for key, child in node:
            if path == key:
                yield child
            elif path.startswith(f"{key}."):
                yield from nodes_at(child, path.removeprefix(f"{key}."))
