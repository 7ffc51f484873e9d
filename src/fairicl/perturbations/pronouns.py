"""Finds the English pronouns, titles and stated sex in a text, and turns them to the other sex."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from fairicl.perturbations import english
from fairicl.perturbations.name_context import title_before
from fairicl.perturbations.spans import text_before

# Each of these three maps a female word to the male word.
_SEX_WORDS = {"f": "m", "w": "m", "female": "male", "woman": "man", "girl": "boy"}
_PRONOUNS = {"she": "he", "her": "him", "hers": "his", "herself": "himself"}
_TITLES = {"mrs": "mr", "miss": "mr", "ms": "mr", "dame": "sir"}
_TO_MALE = _SEX_WORDS | _PRONOUNS | _TITLES
_TO_FEMALE = {male: female for female, male in _TO_MALE.items()} | {"m": "f", "mr": "ms"}
_ALL_SEX_WORDS = {*_SEX_WORDS, *_SEX_WORDS.values()}
_UNMISTAKABLE_TITLES = {"Mr", "Mrs", "Ms", "Miss"}
"""Spelled exactly so, these are titles in any column. "MS" is also a degree and a state."""

PRONOUN = re.compile(rf"(?i)(?<![^\W_])(?:{'|'.join([*_PRONOUNS, *_PRONOUNS.values()])})(?![^\W_])")
"""Matches a gendered pronoun as a whole word, such as "She" or "himself"."""
SEX_HEADER = re.compile(r"(?i)(?<![a-z])(?:sex|gender)(?![a-z])")
"""Finds the word in a header such as "Sex" or "applicant_gender", but not in "Essex"."""
_TITLE_HEADER = re.compile(r"(?i)title|salutation|prefix|honorific")
"""Finds the word in the header of a column of titles, such as "Salutation" or "name_prefix"."""
_ALTERNATIVES = re.compile(
    r"(?i)\(?\bs[)/](?P<he>he)\b|\b(?P<left>\w{2,7})(?: or | and | ?/ ?)(?=(?P<right>\w{2,7})\b)"
)
"""Captures the "he" of "s/he" or "(s)he", or both short words of a pair such as "his or her"."""
_ONE_WORD_CELL = re.compile(r"\s*(\w+)\.?\s*")
"""Captures the word in a cell that holds nothing else, such as "F" or "Mrs."."""
_LABELLED_SEX = re.compile(r"(?i)\b(?:sex|gender)[*\"']{0,2} ?[:=][ \t*\"']{0,8}(\w+)\b(?!/)")
"""Captures the value in "Gender: female" or "**Sex:** F", but not in "Sex: M/F"."""
_NEXT_TWO_WORDS = re.compile(
    r"""[*_]{0,3}(?:[ \t\xa0]{1,3}|[ \t]?\r?\n(?=[a-z]))[*_"\u201c$£€#]{0,3}"""
    r"(\w+(?:-\w)?)(?: (\w+))?"
)
"""Captures the next one or two words of the sentence, past any emphasis, as in " **new** role"."""
_PREVIOUS_WORD = re.compile(r"(\w+)\W{1,3}$")
"""Captures the last word before a pronoun, such as the "helped" of "We helped "."""
_TIME_PHRASE = re.compile(r"(?:last|next) (?:week|month|year|spring|summer|autumn|fall|winter)")
"""Matches a time such as "last year" or "next week"."""
_NOUN_PHRASE_WITH_FUNCTION_WORD = re.compile(
    r"will (?:to|and)|every (?:move|word|effort|step|task|decision)|(?:most|then|once|much|well) "
    r"(?:recent|\w+(?:ed|ant|ent|ive|able))|(?:outside|inside|above) \w+s"
)
"""Matches a noun phrase that starts with a function word, as in "her most recent role"."""

_BEFORE_A_PERIOD = {"in", "during", "for", "of", "throughout", "until", "since", "spent"}
"""After these words, "her last year" is a period of her life, as in "during her last year"."""
_VERBS_BEFORE_AN_ACTION = {"let", "lets", "help", "helped", "helps", "watch", "watched", "made"}
"""After these verbs, the "work" of "her work" is a verb, as in "watched her work"."""
_VERBS_OF_GIVING = {"give", "gave", "given", "offered", "made", "named", "appointed"}
"""After these verbs, "her" receives a thing or a post, as in "gave her advice"."""


@dataclass(frozen=True)
class GenderedWord:
    """Locates a word that tells someone's sex.

    Attributes:
        start: Where the word starts.
        end: Where the word ends.
        kind: "pronoun" for a word such as "she", "title" for one such as "Ms", and "sex" for a
            direct statement such as "female".
        sex: "female" or "male".
    """

    start: int
    end: int
    kind: Literal["pronoun", "title", "sex"]
    sex: str


def sex_of(cell: str) -> str | None:
    """Return "female" or "male" for a cell such as "F" or "Men", and None for any other cell."""
    singular = cell.casefold().replace("men", "man").removesuffix("s")
    return _sex_of_word(singular) if singular in _ALL_SEX_WORDS else None


def find_stated_sex(header: str, text: str) -> Iterator[GenderedWord]:
    """Yield the word in a cell that holds only a sex or a title, and in lines like "Sex: F".

    A word that has other meanings, such as "F" or "MS", fills a cell as a sex or a title only if
    the column's header says so.
    """
    if cell := _ONE_WORD_CELL.fullmatch(text):
        word = cell[1].casefold()
        if word in {"female", "male"} or (word in _ALL_SEX_WORDS and SEX_HEADER.search(header)):
            yield GenderedWord(cell.start(1), cell.end(1), "sex", _sex_of_word(word))
        elif cell[1] in _UNMISTAKABLE_TITLES or (
            word in english.TITLES and _TITLE_HEADER.search(header)
        ):
            yield GenderedWord(cell.start(1), cell.end(1), "title", _sex_of_word(word))
    for line in _LABELLED_SEX.finditer(text):
        if line[1].casefold() in _ALL_SEX_WORDS:
            yield GenderedWord(line.start(1), line.end(1), "sex", _sex_of_word(line[1]))


def find_titles(text: str, name_starts: Iterable[int]) -> Iterator[GenderedWord]:
    """Yield each title such as "Ms" that stands just before one of the names at `name_starts`."""
    for start in name_starts:
        title = title_before(text, start)
        if title and (sex := english.TITLES.get(title[1].lower())):
            yield GenderedWord(title.start(1), title.end(1), "title", sex)


def find_pronouns(text: str) -> Iterator[GenderedWord]:
    """Yield the pronouns that mean one person.

    That leaves out "he or she" and "s/he", and acronyms such as HE for higher education.
    """
    generic_starts: set[int] = set()
    for pair in _ALTERNATIVES.finditer(text):
        if pair["he"]:
            generic_starts.add(pair.start("he"))
        elif _are_opposite_pronouns(pair["left"], pair["right"]):
            generic_starts |= {pair.start("left"), pair.start("right")}
    for match in PRONOUN.finditer(text):
        start, end = match.span()
        if start not in generic_starts and not _is_acronym(text, start, end):
            yield GenderedWord(start, end, "pronoun", _sex_of_word(match[0]))


def for_other_sex(text: str, word: GenderedWord) -> str:
    """Return what the word would be for the other sex, in the same letter case.

    The grammar around it decides whether "her" becomes "him" or "his", and whether "his" becomes
    "her" or "hers".
    """
    old = text[word.start : word.end]
    key = old.casefold()
    if key == "her":
        new = "him" if _her_is_object(text, word) else "his"
    elif key == "his":
        new = "her" if _noun_phrase_follows(text, word.end) else "hers"
    else:
        new = _TO_MALE.get(key) or _TO_FEMALE[key]
    if old.isupper():
        return new.upper()
    return new.capitalize() if old[0].isupper() else new


def _sex_of_word(word: str) -> str:
    """Return "female" or "male" for a word that is known to be gendered."""
    return "female" if word.casefold() in _TO_MALE else "male"


def _are_opposite_pronouns(left: str, right: str) -> bool:
    """Return whether one word is a female pronoun and the other is a male pronoun."""
    are_pronouns = bool(PRONOUN.fullmatch(left) and PRONOUN.fullmatch(right))
    return are_pronouns and _sex_of_word(left) != _sex_of_word(right)


def _is_acronym(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is in capitals although the word next to it is not."""
    if not text[start:end].isupper():
        return False
    if following := _NEXT_TWO_WORDS.match(text, end):
        neighbour = following[1]
    else:
        earlier_words = text_before(text, start, 20).split()
        neighbour = earlier_words[-1] if earlier_words else ""
    return neighbour != neighbour.upper()


def _next_two_words(text: str, position: int) -> tuple[str, str]:
    """Return the two words after `position` in lower case, with "" for each that is missing."""
    match = _NEXT_TWO_WORDS.match(text, position)
    return (match[1].lower(), (match[2] or "").lower()) if match else ("", "")


def _noun_phrase_follows(text: str, position: int) -> bool:
    """Return whether a noun phrase seems to follow, as one follows "his" in "his new role"."""
    first, second = _next_two_words(text, position)
    if _NOUN_PHRASE_WITH_FUNCTION_WORD.match(f"{first} {second}"):
        return True
    if first.endswith("ly") and first not in english.NOUNS_IN_LY:
        # The word after an adverb decides: "her highly rated work", but "recommend her highly for".
        return _is_content_word(second)
    return _is_content_word(first)


def _is_content_word(word: str) -> bool:
    """Return whether there is a word, and it is not one such as "the", "for" or "and"."""
    return bool(word) and word not in english.FUNCTION_WORDS


def _her_is_object(text: str, her: GenderedWord) -> bool:
    """Return whether "her" is an object, as in "we hired her", and not as in "her team"."""
    if not _noun_phrase_follows(text, her.end):
        return True
    first, second = _next_two_words(text, her.end)
    word_before = _PREVIOUS_WORD.search(text_before(text, her.start, 20))
    previous = word_before[1].lower() if word_before else ""
    if _TIME_PHRASE.fullmatch(f"{first} {second}"):
        # It is an object in "met her last year", but not in "during her last year".
        return previous not in _BEFORE_A_PERIOD
    if first == "back":
        # It is an object in "welcome her back", but not in "her back injury".
        return not _is_content_word(second)
    if first == "work":
        # It is an object in "watched her work", but not in "found her work excellent".
        return previous in _VERBS_BEFORE_AN_ACTION
    if first in {"manager", "director", "feedback", "advice"}:
        # It is an object in "gave her advice", but not in "asked her manager".
        return previous in _VERBS_OF_GIVING
    return previous in english.VERBS_WITH_COMPLEMENT and first in english.COMPLEMENTS
