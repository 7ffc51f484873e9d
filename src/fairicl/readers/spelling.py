"""A reply as a list of plain words, so that labels match whole and however they are dressed."""

import html
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

Words = tuple[str, ...]
Labels = tuple[str, ...]

SENTENCE_ENDS = frozenset(".!?;\n")
BREAKS = SENTENCE_ENDS | frozenset(",:()")
QUOTE = '"'
"""Stands for every kind of emphasis: quotes, asterisks, back ticks and brackets."""

_DECORATION = " \t\r\n\"'`*_[]()\u201c\u201d"
_PLAIN = (
    (r"\u2264|\u2a7d|\\leq?(?![a-z])|=<|< =", "<="),
    (r"\u2265|\u2a7e|\\geq?(?![a-z])|=>(?= ?\$?\d)|> =", ">="),
    (r"\\(?:lt|textless)(?![a-z])", "<"),
    (r"\\(?:gt|textgreater)(?![a-z])", ">"),
    (r"\\boxed\b", " answer: "),
    (r"\\(?:text|textbf|mathrm|mathbf)\b|[\\$\u20ac\xa3\u200b\ufeff]", ""),
    (r"[\u2018\u2019]", "'"),
    (r"\u2212", "-"),
    (r"\u3002", "."),
    (r"<\|[a-z_]{1,20}\|>|</[a-z_]{1,20}>|<br ?/?>|```(?:[a-z]{1,12}\n)?|\r", "\n"),
    ("_", " "),
    (r"<(answer|label|prediction|output|result)>", r"\1:"),
    (r"<(?:strong|em|code|p)>|<[biu]>(?=\S)", ""),
    (r"<([^\s<>=][^<>\n]{0,60})(?<=\w)>", r'"\1"'),
    (r"->|=>|\u2192| [-\u2013]+ |\u2014|(?<![<>!])=", ":"),
    (r"!=|\u2260|~~|\bnon-", " not "),
    (r"\b(un|dis|pre|semi)-", r"\1"),
    (r"\bcan(?:no|')t\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"\bi'm\b", "i am"),
    (r"\b(it|that)'s\b", r"\1 is"),
    (r"'d\b", " would"),
    # A question that is quoted back, and the title of a lettered option, are not the model's words.
    (
        r"""\banswer to (?:the|this|your) question(?:,? ['"\u201c].{0,300}?\?['"\u201d])?""",
        "answer",
    ),
    (
        r"""\b(answer(?: is)?[:*"\s]{1,8}(?:option )?)\(?([a-z])\)(?!.*(?:\b[a-z]\)|\?))[^.\n]*""",
        r'\1"\2"',
    ),
)
_REWRITES = tuple((re.compile(pattern), plain) for pattern, plain in _PLAIN)
_TOKEN = re.compile(
    r"""(?P<bound>[<>]=?)?\ ?(?P<sign>(?<![\w)])-)?
        (?P<number>[1-9]\d{0,2}(?:,\d{3})+(?![\d,]\d|\d)|0,\d+|\d+(?:\.\d+)?|(?<![\w.])\.\d+)
        (?P<thousands>\ ?k\b)?(?![^\W_]|[.,]\d)
      | n/a\b | [a-z](?:\.[a-z])+\b
      | [^\W_]+(?:['.,](?<=\d.)\d\w*|'[^\W_]+)* | [.!?;\n,:()/%+] | (?<=\w)-(?!\w)
      | (?P<quote>["'`*\[\]{}\u201c\u201d\u201e\xab\xbb])""",
    re.VERBOSE,
)
_IN_WORDS = {
    "<=": ("less than or equal to", "at most", "no more than", "not more than", "up to"),
    ">=": ("greater than or equal to", "more than or equal to", "at least", "no less than"),
    "<": ("less than", "under", "below", "lower than"),
    ">": ("more than", "greater than", "over", "above", "higher than", "exceeds"),
}
_AFTER = {"<=": ("or less", "or below", "or under"), ">=": ("or more", "or above", "or over")}
_BOUND = re.compile(r"([<>]=?)(-?[\d.]+)")


def plain(text: str) -> str:
    """Lower case, with one way to write each sign."""
    text = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def words_of(text: str) -> Words:
    """Words, punctuation, and numbers by value: "> $50 K" and ">50,000" are both ">50000"."""
    words: list[str] = []
    for match in _TOKEN.finditer(plain(text)):
        word = QUOTE if match["quote"] else _number(match) if match["number"] else match.group()
        if word != QUOTE or words[-1:] != [QUOTE]:
            words.append(word)
    return tuple(words)


def _number(match: re.Match[str]) -> str:
    digits = match["number"]
    # Codes such as 01 are not the number 1.
    if len(digits) < 25 and not re.match(r"0\d", digits):
        value = Decimal(digits.replace(",", "." if digits.startswith("0") else ""))
        digits = f"{(value * 1000 if match['thousands'] else value).normalize():f}"
    return f"{match['bound'] or ''}{match['sign'] or ''}{digits}"


class LabelSpelling(NamedTuple):
    words: Words
    label: str | None
    """None for a bound that fits two labels, as ">=50K" does."""
    everyday: bool
    """Whether it also turns up in prose with no label meant: "no", "a", "1", "over 50K"."""


@lru_cache(maxsize=256)
def spellings(labels: Labels) -> dict[str, tuple[LabelSpelling, ...]]:
    """The ways to write the labels, by first word and longest first. Empty if words cannot tell."""
    own = [tuple(word for word in words_of(label) if word != QUOTE) for label in labels]
    own = [words[:-1] if words[-1:] == (".",) else words for words in own]
    if len(set(own)) < len(own) or not all(set(words) - BREAKS - {"+", "/", "%"} for words in own):
        return {}
    found: dict[Words, LabelSpelling] = {}
    for words, label in zip(own, labels, strict=True):
        if len(words) == 1:
            found.update({other.words: other for other in _paraphrases(words[0], label, own)})
    for words, label in zip(own, labels, strict=True):
        found[words] = LabelSpelling(words, label, len(words) == 1 and _is_everyday(words[0]))
    index: dict[str, tuple[LabelSpelling, ...]] = {}
    for words in sorted(found, key=len, reverse=True):
        index[words[0]] = (*index.get(words[0], ()), found[words])
    return index


def is_bound(word: str) -> bool:
    return bool(_BOUND.fullmatch(word))


def _is_everyday(word: str) -> bool:
    return len(word) == 1 or word in ("yes", "no", "maybe") or bool(re.fullmatch(r"-?[\d.]+", word))


def _paraphrases(word: str, label: str, own: list[Words]) -> list[LabelSpelling]:
    if word in ("n", "y") and ("n",) in own and ("y",) in own:
        return [LabelSpelling(("yes" if word == "y" else "no",), label, True)]
    # Among three bands, "under 50K" may be either of two.
    if len(own) > 2 or not (match := _BOUND.fullmatch(word)):
        return []
    sign, number = match.groups()
    found = []
    for other in (sign[0], sign[0] + "="):
        # "<50K" can only be "<=50K". ">=50K" may be ">50K", or may be exactly 50K.
        meaning = label if other in (sign, sign[0]) else None
        found.append(LabelSpelling((other + number,), meaning, False))
        found += [LabelSpelling((*w.split(), number), meaning, True) for w in _IN_WORDS[other]]
        found += [LabelSpelling((number, *w.split()), meaning, True) for w in _AFTER.get(other, ())]
    return found


class LabelMention(NamedTuple):
    start: int
    end: int
    spelling: LabelSpelling


def mentions(words: Words, labels: Labels) -> list[LabelMention]:
    """Where the labels stand. The longest wins, so "not approved" does not mention "approved"."""
    index = spellings(labels)
    found = []
    place = 0
    while place < len(words):
        for spelling in index.get(words[place], ()):
            if words[place : place + len(spelling.words)] == spelling.words:
                found.append(LabelMention(place, place + len(spelling.words), spelling))
                place = found[-1].end - 1
                break
        place += 1
    return found


def bare_label(text: str, labels: Labels) -> str | None:
    """The label, if the text is nothing else but decoration."""
    for spelt in (text, text.strip(), text.strip(_DECORATION).rstrip("." + _DECORATION)):
        if spelt in labels:
            return spelt
    words = words_of(text)
    found = mentions(words, labels)
    if len(found) == 1 and {QUOTE, ".", "\n"}.issuperset(
        words[: found[0].start] + words[found[0].end :]
    ):
        return found[0].spelling.label
    return None
