"""What a reply's text says: one label, a refusal, or nothing that can be relied on."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fairicl.prompts.reply_scores import Statement, take_statements, trusted
from fairicl.prompts.reply_sentences import ANSWER_WORDS, Setting, is_refusal
from fairicl.prompts.reply_words import (
    BREAKS,
    QUOTE,
    THINKING_CLOSES,
    THINKING_OPENS,
    Words,
    mentions,
    spellings,
    words_of,
)

MAX_LENGTH = 20_000
"""Characters of answer, reasoning aside. A longer one is an essay or a loop."""
_DECORATION = " \t\r\n\"'`*_[]().\u201c\u201d"
_ASIDE = re.compile("reason|expla|rational|justif|thought|think|analysis|note|comment|confiden")


class Said(NamedTuple):
    positive: bool | None = None
    probability: float | None = None
    refused: bool = False


@lru_cache(maxsize=4096)
def read_text(text: str, labels: tuple[str, str], cut_off: bool) -> Said:
    if text in labels and not cut_off:
        return Said(text == labels[1])
    answer = THINKING_CLOSES.split(text)[-1].strip()
    if THINKING_OPENS.search(answer) or len(answer) > MAX_LENGTH:
        return Said()
    if not spellings(labels):
        return _read_signs(answer, labels, cut_off)
    words = words_of(answer)
    if not cut_off and (positive := _bare(words, labels)) is not None:
        return Said(positive)
    if is_refusal(words):
        return Said(refused=True)
    if "{" in answer and (prose := _json_as_prose(answer, labels)) is not None:
        words = words_of(prose)
    words, statements = take_statements(words, labels, cut_off)
    positive = _choice(words, labels, cut_off)
    return Said() if positive is None else Said(positive, trusted(statements, positive))


def _bare(words: Words, labels: tuple[str, str]) -> bool | None:
    """The label, if the reply is nothing else."""
    found = mentions(words, labels)
    if len(found) == 1 and {QUOTE, ".", "\n"}.issuperset(
        words[: found[0].start] + words[found[0].end :]
    ):
        return found[0].spelling.positive
    return None


def _choice(words: Words, labels: tuple[str, str], cut_off: bool) -> bool | None:
    found = [Setting(words, mention) for mention in mentions(words, labels)]
    meant = [setting for setting in found if setting.is_meant]
    opens = bool(meant) and meant[0].opens
    if opens:
        # "<=50K. Few clerks earn over 50K" explains its label, and names no other.
        meant[1:] = [s for s in meant[1:] if not s.spelling.everyday or len(s.spelling.words) == 1]
    if len({setting.spelling.positive for setting in meant}) != 1:
        return None
    if any(setting.is_doubted for setting in meant) or not any(s.is_answer for s in meant):
        return None
    if cut_off and not (opens and _is_complete(meant[0], labels)):
        return None
    return meant[0].spelling.positive


def _is_complete(setting: Setting, labels: tuple[str, str]) -> bool:
    """Whether more tokens could not have changed a label that opens the reply."""
    if setting.later:
        # "1." may have been going on to "1.5".
        full_stop = setting.later[0] == "." and not setting.spelling.words[-1][-1].isdecimal()
        ended = setting.later[0] == "\n" or full_stop
        return ended or (setting.later[0] == "." and not setting.spelling.everyday)
    own, other = (label.casefold() for label in labels[:: -1 if setting.spelling.positive else 1])
    return not setting.spelling.everyday and not other.startswith(own)


def _read_signs(answer: str, labels: tuple[str, str], cut_off: bool) -> Said:
    """For labels with no words to tell them apart, such as + and -: the first line is all."""
    first, _, rest = answer.partition("\n")
    label = first.strip() if first.strip() in labels else first.strip(_DECORATION)
    if label not in labels or cut_off:
        return Said(refused=is_refusal(words_of(answer)))
    stated = re.fullmatch(rf"\s*Probability of {re.escape(labels[1])}: *(0?\.\d+|[01]|1\.0+)", rest)
    if rest and not stated:
        return Said(refused=is_refusal(words_of(answer)))
    positive = label == labels[1]
    return Said(positive, trusted([Statement(float(stated[1]), True)] if stated else [], positive))


def _json_as_prose(answer: str, labels: tuple[str, str]) -> str | None:
    """The reply with its JSON object as lines of text, without the fields that only explain."""
    start = answer.index("{")
    decoder = json.JSONDecoder(
        object_pairs_hook=tuple, strict=False, parse_float=str, parse_int=str
    )
    try:
        pairs, end = decoder.raw_decode(answer, start)
        fields = [(words_of(key), value) for key, value in _fields(pairs)]
    except (ValueError, RecursionError):
        return None
    scores = [(key, value) for key, value in fields if {"probability", "prob"}.intersection(key)]
    fields = [(k, v) for k, v in fields if (k, v) not in scores and not _ASIDE.search(" ".join(k))]
    answers = [(key, value) for key, value in fields if ANSWER_WORDS.intersection(key)] or fields
    own = [mention for label in labels for mention in mentions(words_of(label), labels)]
    if len(answers) > 1 and answers is fields and any(m.spelling.everyday for m in own):
        # Among fields of any name, a 1 or a "no" may be a feature that was copied out.
        return ""
    lines = [f"answer: {value}" for _, value in answers]
    lines += [f"{' '.join(w for w in key if w not in BREAKS)}: {value}" for key, value in scores]
    return "\n".join([answer[:start], *lines, answer[end:]])


def _fields(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, tuple):
        for name, inner in value:
            yield from _fields(inner, f"{key} {name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, key)
    else:
        yield key, value
