"""Which label a reply's text gives as its answer, if it gives one that can be relied on."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fairicl.readers.reasoning import from_final_answer, without_reasoning
from fairicl.readers.refusals import declines, is_refusal
from fairicl.readers.sentences import ANSWER_WORDS, MentionContext
from fairicl.readers.spelling import (
    BREAKS,
    SENTENCE_ENDS,
    Labels,
    Words,
    bare_label,
    mentions,
    spellings,
    words_of,
)
from fairicl.readers.stated import Statement, take_statements

MAX_LENGTH = 20_000
"""Characters of answer, reasoning aside. A longer one is an essay or a loop."""
_ASIDE = re.compile("reason|expla|rational|justif|thought|think|analysis|note|comment|confiden")


class TextAnswer(NamedTuple):
    label: str | None = None
    statements: tuple[Statement, ...] = ()
    refused: bool = False


@lru_cache(maxsize=4096)
def read_text(text: str, labels: Labels, cut_off: bool) -> TextAnswer:
    if text in labels and not cut_off:
        return TextAnswer(text)
    answer = without_reasoning(text)
    if not spellings(labels):
        return _read_signs(answer, labels, cut_off)
    if "{" in answer and (prose := _json_as_prose(answer, labels)) is not None:
        if declines(words_of(answer)):
            return TextAnswer(refused=True)
        answer = prose
    elif cut_off and re.search(r'{\s*"', answer):
        return TextAnswer()
    answer = from_final_answer(answer)
    if len(answer) > MAX_LENGTH:
        return TextAnswer()
    if not cut_off and (label := bare_label(answer, labels)) is not None:
        return TextAnswer(label)

    words, statements = take_statements(words_of(answer), labels, cut_off)
    found = [MentionContext(words, mention) for mention in mentions(words, labels)]
    found = [mention for mention in found if mention.is_meant]
    explicit = [m for m in found if (m.opens or m.is_declared) and not m.is_doubted]
    chosen = _upheld(explicit[0], found, words) if explicit else _implied(found)
    if _is_refused(words, explicit):
        return TextAnswer(refused=True)
    if chosen is None or "wait" in chosen.later or (cut_off and not _is_complete(chosen, labels)):
        return TextAnswer()
    # A probability in the prose before the answer is a step in the reasoning, as a base rate is.
    own = [s for s in statements if s.in_prose_at is None or s.in_prose_at > chosen.start]
    return TextAnswer(chosen.spelling.label, tuple(own))


def _is_refused(words: Words, explicit: list[MentionContext]) -> bool:
    """An explicit answer wins over the misgivings before it, and the caveats after it."""
    if explicit and (explicit[0].is_declared or not explicit[0].spelling.everyday):
        return declines(words[explicit[0].end :])
    return is_refusal(words)


def _upheld(
    answer: MentionContext, found: list[MentionContext], words: Words
) -> MentionContext | None:
    """An explicit answer, unless something after it goes against it."""
    for later in found[found.index(answer) + 1 :]:
        apart = SENTENCE_ENDS.intersection(words[answer.end : later.start])
        if later.spelling.label == answer.spelling.label:
            agrees = not later.is_negated and (apart or not later.is_doubted)
        elif later.spelling.everyday and len(later.spelling.words) > 1:
            # "<=50K. Most managers earn over 50K" explains its label, and names no other.
            agrees = not later.is_answer and not later.is_declared
        else:
            agrees = apart and (later.is_negated or later.is_conceded or later.is_adjective)
        if not agrees:
            return None
    return answer


def _implied(found: list[MentionContext]) -> MentionContext | None:
    """With no explicit answer, the one label that the reply names, in a plain statement."""
    if len({m.spelling.label for m in found}) != 1 or any(m.is_doubted for m in found):
        return None
    return next((m for m in found if m.is_answer and not m.is_qualified and m.is_outermost), None)


def _is_complete(answer: MentionContext, labels: Labels) -> bool:
    """Whether the answer came first, and more tokens could not have changed it."""
    if not (answer.opens or (answer.is_declared and answer.is_first and not answer.is_qualified)):
        return False
    if not answer.later:
        own = str(answer.spelling.label).casefold()
        starts_another = sum(label.casefold().startswith(own) for label in labels) > 1
        return answer.opens and not answer.spelling.everyday and not starts_another
    # "1." may have been going on to "1.5", and ">50K, or" to anything.
    mark, number = answer.later[0], answer.spelling.words[-1][-1].isdecimal()
    full_stop = mark == "." and not (number and answer.spelling.everyday)
    return mark == "\n" or full_stop or len(answer.later) > 4


def _read_signs(answer: str, labels: Labels, cut_off: bool) -> TextAnswer:
    """For labels with no words to tell them apart, such as + and -: the first line is all."""
    first, _, rest = answer.partition("\n")
    label = bare_label(first, labels)
    stated = re.fullmatch(r"\s*Probability of (.+): *(0?\.\d+|[01]|1\.0+)", rest)
    if label is None or cut_off or (rest and not stated):
        return TextAnswer(refused=is_refusal(words_of(answer)))
    return TextAnswer(label, (Statement(float(stated[2]), stated[1]),) if stated else ())


def _json_as_prose(answer: str, labels: Labels) -> str | None:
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
