"""Advises on replies that could not be read, by trying other settings on a sample of them."""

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

_SAMPLE_SIZE = 32
_MAX_FIELDS_TRIED = 20
_MAX_PATTERNS_TRIED = 4
# Values are suggested as labels only if there are few of them, and each is short.
_MAX_SUGGESTED_LABELS = 6
_MAX_WORDS_IN_A_LABEL = 3

_NUMBER = r"-?\d+(?:\.\d+)?"
"""Matches a number, such as "4" or "-0.5"."""
_WORD_THAT_NAMES_ANSWER = r"(?i)\b([a-z]+)\W{0,2}[:=>]\W{0,3}"
"""Captures a word that introduces a value, such as the "Suitability" of "Suitability: 4/5"."""


def advice(spec: ReplySpec, outcome: Outcome, unread: Sequence[Reply]) -> str:
    """Return sentences that quote up to three unreadable replies, and say how to read them.

    Args:
        spec: The settings with which the replies could not be read.
        outcome: The allowed answers under those settings.
        unread: The replies that could not be read.
    """
    sample = unread[:_SAMPLE_SIZE]
    different_texts = list(dict.fromkeys(reply.text for reply in sample))
    quotes = "; ".join(f"«{clip(text, 160)}»" for text in different_texts[:3])
    return f"For example: {quotes}. {_suggest_settings(spec, outcome, sample)}"


def _suggest_settings(spec: ReplySpec, outcome: Outcome, replies: Sequence[Reply]) -> str:
    """Return a sentence with settings that read most of the replies, or else general advice."""
    if 2 * sum(reply.finish == "length" for reply in replies) > len(replies):
        return "Most were cut off: raise model.max_tokens."
    # Each of these settings is a guess at where in a reply the answer stands.
    located = [ReplySpec(field=path) for path in _common_json_paths(replies)]
    located += [ReplySpec(pattern=pattern) for pattern in _likely_patterns(replies, outcome)]
    whole_reply = ReplySpec()

    # The replies may hold the expected answers, in another place.
    for location in located:
        if _values_if_most_are_read(location, outcome, replies):
            return f"To read them, add {' '.join(_overrides(spec, location))}"

    # They may hold numbers where labels were expected.
    if not outcome.numeric:
        any_number = Outcome(outcome.classes, cutoff=0)
        for location in [whole_reply, *located]:
            if _values_if_most_are_read(location, any_number, replies):
                overrides = _overrides(spec, location)
                if spec.labels:
                    overrides.append(override("reply.labels", []))
                if spec.positive:
                    overrides.append(override("reply.positive", []))
                settings = " ".join([*overrides, "reply.cutoff=N"])
                return f"They hold a number. Add {settings}, where N or more is positive."

    # They may hold other labels than those that were expected.
    any_text = Outcome(outcome.classes)
    for location in [whole_reply, *located]:
        values = sorted(set(map(str, _values_if_most_are_read(location, any_text, replies))))
        are_short = all(len(value.split()) <= _MAX_WORDS_IN_A_LABEL for value in values)
        if 0 < len(values) <= _MAX_SUGGESTED_LABELS and are_short:
            by_lower_case = {label.casefold(): label for label in (*values, *outcome.labels)}
            overrides = _overrides(spec, location, labels=list(by_lower_case.values()))
            if outcome.numeric:
                overrides.append("reply.cutoff=null")
            return (
                f"They use other words. Add {' '.join(overrides)} and name the positive with "
                "reply.positive."
            )
    return (
        "Say where the answer stands with reply.pattern or reply.field, or have the prompt ask "
        'for a last line that starts "Final answer:".'
    )


def _values_if_most_are_read(
    location: ReplySpec, outcome: Outcome, replies: Sequence[Reply]
) -> list[str | float]:
    """Return the values that these settings read, or [] unless they read over half the replies."""
    values: list[str | float | None]
    if location.field or location.pattern or outcome.labels or outcome.numeric:
        reader = location.reader(outcome)
        values = [reader.read(reply).value for reply in replies]
    else:
        values = [reply.text.strip() for reply in replies]
    readable = [value for value in values if value is not None and value != ""]
    return readable if 2 * len(readable) > len(replies) else []


def _overrides(current: ReplySpec, new: ReplySpec, labels: Sequence[str] = ()) -> list[str]:
    """Return the overrides that change the current field and pattern to the new ones.

    If `labels` are given, the overrides also set them.
    """
    overrides = []
    if new.field:
        overrides.append(override("reply.field", new.field))
    if new.pattern:
        overrides.append(override("reply.pattern", new.pattern))
    if labels:
        overrides.append(override("reply.labels", labels))
    if current.field and not new.field:
        overrides.append("reply.field=null")
    if current.pattern and not new.pattern:
        overrides.append("reply.pattern=null")
    return overrides


def _common_json_paths(replies: Sequence[Reply]) -> list[str]:
    """Return the commonest dotted paths, such as "fit.score", in the replies' JSON objects."""
    counts: Counter[str] = Counter()
    for reply in replies:
        for source in objects_in(reply.text):
            with suppress(ValueError, RecursionError):
                counts.update(_leaf_paths(json.loads(source, strict=False)))
    return [path for path, _ in counts.most_common(_MAX_FIELDS_TRIED) if path]


def _leaf_paths(node: object, keys: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the dotted path to each value in parsed JSON that is not itself an object."""
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _leaf_paths(child, (*keys, key))
    else:
        yield ".".join(keys)


def _likely_patterns(replies: Sequence[Reply], outcome: Outcome) -> list[str]:
    """Return patterns for the words that most often introduce a label or a number in the replies.

    Examples of such words are in "Suitability: 4/5" and "<call>yes</call>".
    """
    any_label = "|".join(map(re.escape, sorted(outcome.labels, key=len, reverse=True)))
    counts: Counter[str] = Counter()
    for answer in filter(None, (any_label, _NUMBER)):
        for reply in replies:
            words = re.findall(rf"{_WORD_THAT_NAMES_ANSWER}(?:{answer})\b", reply.text)
            counts.update(rf"(?i){word}\W+?({answer})\b" for word in words)
    return [pattern for pattern, _ in counts.most_common(_MAX_PATTERNS_TRIED)]
