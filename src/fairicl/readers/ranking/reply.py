"""Reads the order from a whole reply, or from the value that a user's function returned."""

import json
import re
from collections.abc import Sequence

from fairicl.messages import Reply
from fairicl.readers.json_field import nodes_at, parse_json, split_objects
from fairicl.readers.pattern import PatternReader
from fairicl.readers.prose import MAX_ANSWER_LENGTH
from fairicl.readers.ranking.lists import rankings_in_lists
from fairicl.readers.ranking.mentions import MENTION, CandidateNames
from fairicl.readers.ranking.order import Places, ReadOrder, agreed_order
from fairicl.readers.ranking.prose import certain_places, declared_winners
from fairicl.readers.ranking.values import answers_in, places_in_list, position_of_item
from fairicl.readers.ranking.wording import NOT_BEST_FIRST
from fairicl.readers.reasoning import from_final_answer
from fairicl.readers.refusals import declines_task, shows_refusal
from fairicl.readers.tokenizer import tokenize

_REFUSED = ReadOrder("refused")
_UNPARSED = ReadOrder("unparsed")

_FINAL_RANKING = re.compile(r"(?im)^\W*(?:(?:my|the) )?final (?:ranking|order|choice)\b[^.\n]*?:")
"""Matches a heading such as "Final ranking:", which overrides everything before it."""
_ARRAY = re.compile(r"\[[^\[\],]*,[^\[\]]*\]")
"""Matches an array such as "[3, 1]", which may be spread over several lines."""
_UNFINISHED_END = re.compile(rf"(?:{MENTION}[ -]?[^\W\d]*|#?\d+\.?|\b\w+)\Z")
"""Matches the end of a cut-off text that may have gone on, as "1" may have gone on to "12"."""


def read_order(
    text: str,
    names: Sequence[str],
    *,
    field: str | None = None,
    pattern: str | None = None,
    cut_off: bool = False,
) -> ReadOrder:
    """Return the order in which a reply ranks the candidates, as far as it is certain.

    Args:
        text: The reply. It may give an order or a single choice, by number or by name.
        names: The name of each candidate in the order shown, with "" for one who has none.
            The candidates' numbers count from 1 in this order.
        field: The dotted path of the JSON field that holds the answer.
        pattern: A regular expression whose last match, or that match's group, holds the answer.
        cut_off: Whether the reply hit its token limit, so that its end may be incomplete.
    """
    candidates = CandidateNames(names)
    if pattern is not None:
        reply = Reply(text, served_model="", finish="length" if cut_off else "stop")
        found = PatternReader(pattern).read(reply)
        if found.status != "ok":
            return ReadOrder(found.status)
        return _read_text(str(found.value), candidates)

    text, sources, prose = split_objects(text)
    if declines_task(tokenize(prose)):
        return _REFUSED
    if field is None:
        order = _read_text(text, candidates, cut_off=cut_off)
    else:
        objects = [parse_json(source) for source in sources]
        nodes = [node for parsed in objects for node in nodes_at(parsed, field)]
        # A broken or unfinished object may hold a different answer, so it spoils the reply.
        order = _UNPARSED if None in objects else _read_nodes(nodes, candidates)
    return _REFUSED if order.status != "ok" and shows_refusal(tokenize(text)) else order


def read_order_value(value: object, names: Sequence[str]) -> ReadOrder:
    """Return the order that a Python value gives, as far as it is certain.

    Args:
        value: A candidate's number from 1, a name, a dict that holds one of those, or a list of
            any of them with the best first. Other text is read as a reply is.
        names: The name of each candidate in the order shown, with "" for one who has none.
    """
    if isinstance(value, str):
        return read_order(value, names)
    try:
        # NumPy's and pandas's values have `tolist`. A set has no order, and so it stays an error.
        source = json.dumps(value, default=lambda other: other.tolist())
    except (AttributeError, TypeError, ValueError, RecursionError):
        return _UNPARSED
    return _read_nodes([parse_json(source)], CandidateNames(names))


def _read_nodes(nodes: Sequence[object], candidates: CandidateNames) -> ReadOrder:
    """Return the order on which some values of parsed JSON agree."""
    return agreed_order([places for node in nodes for places in _rankings(node, candidates)])


def _rankings(node: object, candidates: CandidateNames) -> list[Places]:
    """Return the rankings in a value of parsed JSON."""
    if isinstance(node, tuple) and (answers := answers_in(node)):
        return [places for answer in answers for places in _rankings(answer, candidates)]
    if isinstance(node, str) and position_of_item(node, candidates) is None:
        return _rankings_in_prose(node, candidates, cut_off=False) or [[None]]
    return [places_in_list(node if isinstance(node, list) else [node], candidates)]


def _read_text(text: str, candidates: CandidateNames, *, cut_off: bool = False) -> ReadOrder:
    """Return the order in a text that has no reasoning, whether it is JSON or prose."""
    _, sources, prose = split_objects(text)
    if not sources and isinstance(array := parse_json(text), list):
        return _read_nodes([array], candidates)
    if not sources:
        return agreed_order(_rankings_in_prose(text, candidates, cut_off))
    if NOT_BEST_FIRST.search(prose.lower()):
        return _UNPARSED
    if re.search(r"\[\s*\n", prose):
        # The objects are the items of one array.
        sources = [text[text.find("[") : text.rfind("]") + 1]]
    rankings = [places for item in sources for places in _rankings(parse_json(item), candidates)]
    winners = declared_winners(candidates.mark(prose), candidates, cut_off=False)
    return agreed_order(rankings + winners)


def _rankings_in_prose(text: str, candidates: CandidateNames, cut_off: bool) -> list[Places]:
    """Return the rankings that the lists and the sentences of a text give."""
    text = from_final_answer(text)
    text = text[max((match.start() for match in _FINAL_RANKING.finditer(text)), default=0) :]
    if len(text) > MAX_ANSWER_LENGTH:
        return []
    marked = candidates.mark(_ARRAY.sub(lambda array: " ".join(array[0].split()), text))
    if cut_off:
        marked = _UNFINISHED_END.sub("", marked).strip()
    rankings = rankings_in_lists(marked, candidates, cut_off=cut_off)
    rankings += declared_winners(marked, candidates, cut_off=cut_off)
    if order := agreed_order(rankings).order:
        certain = certain_places(marked, order)
        if certain < len(order):
            rankings.append([*order[:certain], None])
    return rankings
