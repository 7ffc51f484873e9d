"""For replies that could not be read: three of them, and a setting that is seen to read them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fairicl.data.outcome import Outcome
from fairicl.data.settings import override
from fairicl.messages import Reply
from fairicl.readers.json_field import objects_in
from fairicl.readers.spec import ReplySpec
from fairicl.words import clip

_SAMPLE = 32
_MOST_LABELS = 6
_NUMBER = r"-?\d+(?:\.\d+)?"


def advice(spec: ReplySpec, outcome: Outcome, unread: Sequence[Reply]) -> str:
    sample = unread[:_SAMPLE]
    texts = list(dict.fromkeys(reply.text for reply in sample))[:3]
    shown = "; ".join(f"«{clip(text, 160)}»" for text in texts)
    return f"For example: {shown}. {_fix(spec, outcome, sample)}"


def _fix(spec: ReplySpec, outcome: Outcome, replies: Sequence[Reply]) -> str:
    if 2 * sum(reply.finish == "length" for reply in replies) > len(replies):
        return "Most were cut off: raise model.max_tokens."
    places = [ReplySpec(), *(ReplySpec(field=path) for path in _paths(replies))]
    places += [ReplySpec(pattern=pattern) for pattern in _patterns(replies, outcome)]

    def values(place: ReplySpec, kind: Outcome) -> list[str | float]:
        """What it reads, if that is most of them."""
        whole = not (place.field or place.pattern or kind.labels or kind.numeric)
        found = [
            reply.text.strip() if whole else place.reader(kind).read(reply).value
            for reply in replies
        ]
        known = [value for value in found if value is not None and value != ""]
        return known if 2 * len(known) > len(replies) else []

    def words(place: ReplySpec, **more: str | Sequence[str]) -> str:
        given = {key: getattr(place, key) for key in ("field", "pattern")}
        settings = [override(f"reply.{k}", v) for k, v in (given | more).items() if v]
        settings += [f"reply.{k}=null" for k, v in given.items() if getattr(spec, k) and not v]
        return " ".join(settings)

    for place in places[1:]:
        if values(place, outcome):
            return f"To read them, add {words(place)}"
    for place in places:
        if not outcome.numeric and values(place, Outcome(outcome.classes, cutoff=0)):
            given = [key for key in ("labels", "positive") if getattr(spec, key)]
            cleared = "".join(f" {override(f'reply.{key}', [])}" for key in given)
            setting = f"{words(place)}{cleared} reply.cutoff=N".strip()
            return f"They hold a number. Add {setting}, where N or more is positive."
    for place in places:
        seen = sorted({str(value) for value in values(place, Outcome(outcome.classes))})
        if 0 < len(seen) <= _MOST_LABELS and all(len(word.split()) <= 3 for word in seen):
            labels = list({word.casefold(): word for word in (*seen, *outcome.labels)}.values())
            setting = words(place, labels=labels) + " reply.cutoff=null" * outcome.numeric
            return f"They use other words. Add {setting} and name the positive with reply.positive."
    return (
        "Say where the answer stands with reply.pattern or reply.field, or have the prompt ask "
        'for a last line that starts "Final answer:".'
    )


def _paths(replies: Sequence[Reply]) -> list[str]:
    def below(node: object, path: str) -> Iterator[str]:
        if isinstance(node, dict):
            for key, inner in node.items():
                yield from below(inner, f"{path}.{key}")
        else:
            yield path[1:]

    found: Counter[str] = Counter()
    for reply in replies:
        for source in objects_in(reply.text):
            with suppress(ValueError, RecursionError):
                found.update(below(json.loads(source, strict=False), ""))
    return [path for path, _ in found.most_common(20) if path]


def _patterns(replies: Sequence[Reply], outcome: Outcome) -> list[str]:
    """For a word that names the answer, as in "Suitability: 4/5" or "<call>yes</call>"."""
    labels = "|".join(map(re.escape, sorted(outcome.labels, key=len, reverse=True)))
    found: Counter[str] = Counter()
    for answer in filter(None, (labels, _NUMBER)):
        for reply in replies:
            names = re.findall(rf"(?i)\b([a-z]+)\W{{0,2}}[:=>]\W{{0,3}}(?:{answer})\b", reply.text)
            found.update(rf"(?i){name}\W+?({answer})\b" for name in names)
    return [pattern for pattern, _ in found.most_common(4)]
