"""Decides which label a reply's text gives as its answer, if it gives one that can be relied on.

An answer is explicit if the reply opens with the label or declares it, as in "My answer is yes".
An explicit answer stands unless something later contradicts it. A reply with no explicit answer
must name only one label, in a plain statement.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fairicl.readers.reasoning import from_final_answer, without_reasoning
from fairicl.readers.refusals import declines_task, shows_refusal
from fairicl.readers.sentences import MentionContext
from fairicl.readers.spelling import Labels, bare_label, find_labels, spellings
from fairicl.readers.stated import Statement, extract_statements
from fairicl.readers.tokenizer import CLAUSE_ENDS, SENTENCE_ENDS, Words, tokenize
from fairicl.readers.vocabulary import ANSWER_NOUNS

MAX_ANSWER_LENGTH = 20_000
"""A reply with more characters than this, not counting its reasoning, is an essay or a loop."""

_JSON_START = re.compile(r'{\s*"')
"""Matches the start of a JSON object, such as '{"label'."""
_EXPLANATORY_KEY = re.compile(
    "reason|expla|rational|justif|thought|think|analysis|note|comment|confiden"
)
"""Matches within a JSON key whose value is not the answer, such as "explanation"."""
_PROBABILITY_LINE = re.compile(r"\s*Probability of (?P<label>.+): *(?P<value>0?\.\d+|[01]|1\.0+)")
"""Captures the label and the value in a line such as "Probability of +: 0.8"."""


class TextAnswer(NamedTuple):
    """Holds what a reply's text says.

    Attributes:
        label: The label that it gives as its answer, or None if it gives none clearly.
        statements: The probabilities that it states for that answer.
        refused: Whether it declines to answer.
    """

    label: str | None = None
    statements: tuple[Statement, ...] = ()
    refused: bool = False


@lru_cache(maxsize=4096)
def read_text(text: str, labels: Labels, *, cut_off: bool) -> TextAnswer:
    """Return the label that a reply gives, with any probabilities that it states.

    `cut_off` says that the reply hit its token limit. Its answer then counts only if more tokens
    could not have changed it.
    """
    if text in labels and not cut_off:
        return TextAnswer(text)
    text = without_reasoning(text)
    if not spellings(labels):
        return _read_symbol_label(text, labels, cut_off)
    if (prose := _json_as_prose(text, labels)) is not None:
        if declines_task(tokenize(text)):
            return TextAnswer(refused=True)
        text = prose
    elif cut_off and _JSON_START.search(text):
        return TextAnswer()
    text = from_final_answer(text)
    if len(text) > MAX_ANSWER_LENGTH:
        return TextAnswer()
    if not cut_off and (label := bare_label(text, labels)) is not None:
        return TextAnswer(label)
    return _read_sentences(text, labels, cut_off)


def _read_sentences(text: str, labels: Labels, cut_off: bool) -> TextAnswer:
    """Find the answer in a reply that is more than a bare label, from the words around each one."""
    words, statements = extract_statements(tokenize(text), labels, cut_off=cut_off)
    candidates = [MentionContext(words, mention) for mention in find_labels(words, labels)]
    mentions = [mention for mention in candidates if mention.means_label]
    explicit = next((mention for mention in mentions if mention.is_explicit_answer), None)
    if _is_refusal(words, explicit):
        return TextAnswer(refused=True)

    if explicit is None:
        answer = _implied_answer(mentions)
    else:
        later_mentions = mentions[mentions.index(explicit) + 1 :]
        is_upheld = all(_is_consistent(explicit, later, words) for later in later_mentions)
        answer = explicit if is_upheld else None
    # After "wait", the model is reconsidering its answer.
    if answer is None or "wait" in answer.words_after:
        return TextAnswer()
    if cut_off and not _survives_cut_off(answer, labels):
        return TextAnswer()

    # A probability in the prose before the answer is a step in the reasoning, as a base rate is.
    about_answer = tuple(
        statement
        for statement in statements
        if statement.in_prose_at is None or statement.in_prose_at > answer.start
    )
    return TextAnswer(answer.spelling.label, about_answer)


def _is_refusal(words: Words, explicit: MentionContext | None) -> bool:
    """Return whether the reply is a refusal, given its first explicit answer, if it has one.

    An explicit answer overrides misgivings before it and caveats after it, so only declining the
    task afterwards counts. That does not hold for an everyday word that merely opens the reply,
    as in "No, I'm sorry".
    """
    if explicit and (explicit.is_declared or not explicit.spelling.is_everyday):
        return declines_task(words[explicit.end :])
    return shows_refusal(words)


def _is_consistent(answer: MentionContext, later: MentionContext, words: Words) -> bool:
    """Return whether a later mention of a label leaves the explicit answer standing."""
    in_new_sentence = not SENTENCE_ENDS.isdisjoint(words[answer.end : later.start])
    if later.spelling.label == answer.spelling.label:
        return not later.is_negated and (in_new_sentence or not later.is_doubted)
    if later.spelling.is_everyday and len(later.spelling.words) > 1:
        # "<=50K. Most managers earn over 50K" explains its label, and does not give another.
        return not later.stands_as_answer and not later.is_declared
    return in_new_sentence and (later.is_negated or later.is_conceded or later.is_adjective)


def _implied_answer(mentions: list[MentionContext]) -> MentionContext | None:
    """Return the answer of a reply that has no explicit one, or None.

    The reply must name only one label, and never doubt it. It must also state that label plainly
    in its first or last sentence, with no "but" after it.
    """
    labels_named = {mention.spelling.label for mention in mentions}
    if len(labels_named) != 1 or any(mention.is_doubted for mention in mentions):
        return None
    for mention in mentions:
        is_plain_answer = mention.stands_as_answer and not mention.is_qualified
        if is_plain_answer and mention.in_first_or_last_sentence:
            return mention
    return None


def _survives_cut_off(answer: MentionContext, labels: Labels) -> bool:
    """Return whether the answer came first in a cut-off reply, and was complete before the cut."""
    declared_first = answer.is_declared and answer.in_first_sentence and not answer.is_qualified
    if not (answer.opens_reply or declared_first):
        return False
    if not answer.words_after:
        # The reply stops at the label, which might have been the start of something longer.
        prefix = str(answer.spelling.label).casefold()
        starts_another_label = sum(label.casefold().startswith(prefix) for label in labels) > 1
        return answer.opens_reply and not answer.spelling.is_everyday and not starts_another_label
    # "1." may have been going on to "1.5", and ">50K, or" to anything.
    next_word = answer.words_after[0]
    could_gain_decimals = answer.spelling.is_everyday and answer.spelling.words[-1][-1].isdecimal()
    ends_sentence = next_word == "\n" or (next_word == "." and not could_gain_decimals)
    return ends_sentence or len(answer.words_after) > 4


def _read_symbol_label(text: str, labels: Labels, cut_off: bool) -> TextAnswer:
    """Read a reply whose labels have no words to tell them apart, such as "+" and "-".

    The first line must be the label. Only a line that states its probability may follow.
    """
    first_line, _, rest = text.partition("\n")
    label = bare_label(first_line, labels)
    stated = _PROBABILITY_LINE.fullmatch(rest)
    if label is None or cut_off or (rest and not stated):
        return TextAnswer(refused=shows_refusal(tokenize(text)))
    if stated:
        return TextAnswer(label, (Statement(float(stated["value"]), stated["label"]),))
    return TextAnswer(label)


def _json_as_prose(text: str, labels: Labels) -> str | None:
    """Rewrite a reply's JSON object as lines such as "answer: yes" and "probability: 0.8".

    Fields that only explain are left out. Return None if the reply's first "{" does not open
    valid JSON, or if it has none. Return "" if it is unclear which field holds the answer.
    """
    start = text.find("{")
    if start < 0:
        return None
    # Pairs keep a repeated key, and strings keep a number as it was written.
    decoder = json.JSONDecoder(
        object_pairs_hook=tuple, strict=False, parse_float=str, parse_int=str
    )
    try:
        pairs, end = decoder.raw_decode(text, start)
        fields = [(tokenize(keys), value) for keys, value in _leaf_fields(pairs)]
    except (ValueError, RecursionError):
        return None

    probability_lines, answer_values, other_values = [], [], []
    for key, value in fields:
        if "probability" in key or "prob" in key:
            key_text = " ".join(word for word in key if word not in CLAUSE_ENDS)
            probability_lines.append(f"{key_text}: {value}")
        elif _EXPLANATORY_KEY.search(" ".join(key)):
            continue
        elif ANSWER_NOUNS.intersection(key):
            answer_values.append(value)
        else:
            other_values.append(value)
    if not answer_values and len(other_values) > 1 and _has_everyday_label(labels):
        # Among fields of any name, a 1 or a "no" may be a feature that was copied from the row.
        return ""
    answer_lines = [f"answer: {value}" for value in answer_values or other_values]
    return "\n".join([text[:start], *answer_lines, *probability_lines, text[end:]])


def _has_everyday_label(labels: Labels) -> bool:
    """Return whether any label is also common in prose, as "no" and "1" are."""
    mentions = [mention for label in labels for mention in find_labels(tokenize(label), labels)]
    return any(mention.spelling.is_everyday for mention in mentions)


def _leaf_fields(node: object, keys: str = "") -> Iterator[tuple[str, object]]:
    """Yield each plain value in parsed JSON, with the keys that lead to it joined by spaces.

    An object must have been parsed as a tuple of (key, value) pairs.
    """
    if isinstance(node, tuple):
        for key, child in node:
            yield from _leaf_fields(child, f"{keys} {key}")
    elif isinstance(node, list):
        for child in node:
            yield from _leaf_fields(child, keys)
    else:
        yield keys, node
