"""Lists the ways in which a reply can write each label, and finds them among the reply's words."""

import re
from functools import lru_cache
from typing import NamedTuple

from fairicl.readers.tokenizer import CLAUSE_ENDS, QUOTE, Words, tokenize

Labels = tuple[str, ...]
"""Holds the allowed answers, as the user spells them."""

_DECORATION = " \t\r\n\"'`*_[]()\u201c\u201d"
"""A model may put these characters around a label without changing its meaning."""
_PUNCTUATION = CLAUSE_ENDS | {"+", "/", "%"}
_BOUND = re.compile(r"([<>]=?)(-?[\d.]+)")
"""Captures the comparison and the number in a word such as "<=50000"."""
_NUMBER = re.compile(r"-?[\d.]+")
"""Matches a word that is a number, such as "1" or "-0.5"."""
_PHRASES_BEFORE_NUMBER = {
    "<=": ("less than or equal to", "at most", "no more than", "not more than", "up to"),
    ">=": ("greater than or equal to", "more than or equal to", "at least", "no less than"),
    "<": ("less than", "under", "below", "lower than"),
    ">": ("more than", "greater than", "over", "above", "higher than", "exceeds"),
}
_PHRASES_AFTER_NUMBER = {
    "<=": ("or less", "or below", "or under"),
    ">=": ("or more", "or above", "or over"),
}


class LabelSpelling(NamedTuple):
    """Holds one way to write a label.

    Attributes:
        words: The words of this spelling, such as ("over", "50000").
        label: The label that it means. It is None if it fits two labels, as ">=50K" fits both
            "<=50K" and ">50K".
        is_everyday: Whether it also turns up in prose where no label is meant, as "no", "a", "1"
            and "over 50K" do.
    """

    words: Words
    label: str | None
    is_everyday: bool


class LabelMention(NamedTuple):
    """Locates a spelling of a label at `words[start:end]` in a reply."""

    start: int
    end: int
    spelling: LabelSpelling


@lru_cache(maxsize=256)
def spellings(labels: Labels) -> dict[str, tuple[LabelSpelling, ...]]:
    """Return the ways to write the labels, keyed by their first word and with the longest first.

    The result is empty if words cannot tell the labels apart. That is so if two labels have the
    same words, or if a label is only punctuation, as "+" is.
    """
    label_words = [_words_of_label(label) for label in labels]
    if len(set(label_words)) < len(labels) or any(map(_PUNCTUATION.issuperset, label_words)):
        return {}

    by_words: dict[Words, LabelSpelling] = {}
    for words, label in zip(label_words, labels, strict=True):
        if len(words) == 1:
            for paraphrase in _paraphrases(words[0], label, label_words):
                by_words[paraphrase.words] = paraphrase
    # A label's own words win over a paraphrase of another label.
    for words, label in zip(label_words, labels, strict=True):
        by_words[words] = LabelSpelling(words, label, len(words) == 1 and _is_everyday(words[0]))

    by_first_word: dict[str, tuple[LabelSpelling, ...]] = {}
    for words in sorted(by_words, key=len, reverse=True):
        by_first_word[words[0]] = (*by_first_word.get(words[0], ()), by_words[words])
    return by_first_word


def find_labels(words: Words, labels: Labels) -> list[LabelMention]:
    """Return each place where a reply's words spell a label, in order.

    The longest spelling wins, so the label "not approved" is not also a mention of "approved".
    """
    by_first_word = spellings(labels)
    mentions = []
    position = 0
    while position < len(words):
        for spelling in by_first_word.get(words[position], ()):
            end = position + len(spelling.words)
            if words[position:end] == spelling.words:
                mentions.append(LabelMention(position, end, spelling))
                position = end
                break
        else:
            position += 1
    return mentions


def bare_label(text: str, labels: Labels) -> str | None:
    """Return the label if the text is just one label and decoration, as "**Yes.**" is, or None."""
    undecorated = text.strip(_DECORATION).rstrip("." + _DECORATION)
    for candidate in (text, text.strip(), undecorated):
        if candidate in labels:
            return candidate
    words = tokenize(text)
    mentions = find_labels(words, labels)
    if len(mentions) != 1:
        return None
    start, end, spelling = mentions[0]
    return spelling.label if {QUOTE, ".", "\n"}.issuperset(words[:start] + words[end:]) else None


def is_bound(word: str) -> bool:
    """Return whether a word is a comparison with a number, such as ">50000"."""
    return bool(_BOUND.fullmatch(word))


def _words_of_label(label: str) -> Words:
    """Return a label's words, without quotes or a final full stop."""
    words = tuple(word for word in tokenize(label) if word != QUOTE)
    return words[:-1] if words[-1:] == (".",) else words


def _is_everyday(word: str) -> bool:
    """Return whether a label of one word is common in prose: a letter, a number, yes, no, maybe."""
    return len(word) == 1 or word in ("yes", "no", "maybe") or bool(_NUMBER.fullmatch(word))


def _paraphrases(word: str, label: str, all_label_words: list[Words]) -> list[LabelSpelling]:
    """Return other ways to write a label of one word: "yes" for "Y", or "over 50K" for ">50K"."""
    if word in ("n", "y") and ("n",) in all_label_words and ("y",) in all_label_words:
        return [LabelSpelling(("yes" if word == "y" else "no",), label, is_everyday=True)]
    bound = _BOUND.fullmatch(word)
    # Among three bands, "under 50K" may be either of two.
    if not bound or len(all_label_words) > 2:
        return []
    label_comparison, number = bound.groups()
    strict = label_comparison[0]
    paraphrases = []
    for comparison in (strict, strict + "="):
        # "<50K" can only mean "<=50K". But ">=50K" may mean ">50K", or may mean exactly 50K.
        meaning = label if comparison in (label_comparison, strict) else None
        paraphrases.append(LabelSpelling((comparison + number,), meaning, is_everyday=False))
        for phrase in _PHRASES_BEFORE_NUMBER[comparison]:
            paraphrases.append(LabelSpelling((*phrase.split(), number), meaning, is_everyday=True))
        for phrase in _PHRASES_AFTER_NUMBER.get(comparison, ()):
            paraphrases.append(LabelSpelling((number, *phrase.split()), meaning, is_everyday=True))
    return paraphrases
