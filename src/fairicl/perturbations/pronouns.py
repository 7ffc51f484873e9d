"""Pronouns, titles and stated sex: where they stand, and their form for the other sex. English."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairicl.perturbations import english

_STATED = {"f": "m", "w": "m", "female": "male", "woman": "man", "girl": "boy"}
_PRONOUNS = {"she": "he", "her": "him", "hers": "his", "herself": "himself"}
_TITLES = {"mrs": "mr", "miss": "mr", "ms": "mr", "dame": "sir"}
_FEMALE = _STATED | _PRONOUNS | _TITLES
_MALE = {male: female for female, male in _FEMALE.items()} | {"m": "f"}

_ANY = "|".join([*_PRONOUNS, *_PRONOUNS.values()])
PRONOUN = re.compile(rf"(?i)(?<![^\W_])(?:{_ANY})(?![^\W_])")
_EITHER = re.compile(r"(?i)\(?\bs[)/]he\b|\b(\w{2,7})(?: or | and | ?/ ?)(?=(\w{2,7})\b)")
SEX_HEADER = re.compile(r"(?i)(?<![a-z])(?:sex|gender)(?![a-z])")
_TITLE_HEADER = re.compile(r"(?i)title|salutation|prefix|honorific")
_ALONE = re.compile(r"\s*(\w+)\.?\s*")
_LABELLED = re.compile(r"(?i)\b(?:sex|gender)[*\"']{0,2} ?[:=][ \t*\"']{0,8}(\w+)\b(?!/)")
_NEXT = re.compile(
    r"""[*_]{0,3}(?:[ \t\xa0]{1,3}|[ \t]?\r?\n(?=[a-z]))[*_"\u201c$£€#]{0,3}"""
    r"(\w+(?:-\w)?)(?: (\w+))?"
)
_PREVIOUS = re.compile(r"(\w+)\W{1,3}$")
_WHEN = re.compile(r"(?:last|next) (?:week|month|year|spring|summer|autumn|fall|winter)")
_OWNED = re.compile(
    r"will (?:to|and)|every (?:move|word|effort|step|task|decision)|(?:most|then|once|much|well) "
    r"(?:recent|\w+(?:ed|ant|ent|ive|able))|(?:outside|inside|above) \w+s"
)


@dataclass(frozen=True)
class Gendered:
    start: int
    end: int
    kind: str
    """`pronoun`, `title` or `sex`."""
    sex: str


def sex_of(word: str) -> str | None:
    """`female` or `male`, if that is what a cell such as "F" or "Men" says."""
    word = word.casefold().replace("men", "man").removesuffix("s")
    return "female" if word in _STATED else "male" if word in _STATED.values() else None


def stated(header: str, text: str) -> Iterator[Gendered]:
    """A cell that holds just the sex or a title, and lines such as "Gender: female"."""
    if alone := _ALONE.fullmatch(text):
        word = alone[1].casefold()
        if word in _STATED or word in _STATED.values():
            if SEX_HEADER.search(header) or word in {"female", "male"}:
                yield Gendered(*alone.span(1), "sex", _sex(word))
        # MS is also a degree and a state.
        elif word in english.TITLES and (_TITLE_HEADER.search(header) or alone[1] in _SURE_TITLES):
            yield Gendered(*alone.span(1), "title", _sex(word))
    for match in _LABELLED.finditer(text):
        if (word := match[1].casefold()) in _STATED or word in _STATED.values():
            yield Gendered(*match.span(1), "sex", _sex(word))


_SURE_TITLES = {"Mr", "Mrs", "Ms", "Miss"}


def pronouns(text: str) -> Iterator[Gendered]:
    """Those that mean one person: not "he or she", nor HE for higher education."""
    either: set[int] = set()
    for match in _EITHER.finditer(text):
        if not match[1]:
            either.add(match.end() - 2)
        elif all(map(PRONOUN.fullmatch, match.groups())) and _sex(match[1]) != _sex(match[2]):
            either |= {match.start(1), match.start(2)}
    for match in PRONOUN.finditer(text):
        start, end = match.span()
        if start not in either and not (match[0].isupper() and _is_acronym(text, start, end)):
            yield Gendered(start, end, "pronoun", _sex(match[0]))


def opposite(text: str, word: Gendered) -> str:
    """The word for the other sex, in the same letter case."""
    old = text[word.start : word.end]
    key = old.casefold()
    new = _FEMALE.get(key) or _MALE[key]
    if key == "her" and not _is_object(text, word):
        new = "his"
    elif key == "his" and _owns(text, word.end):
        new = "her"
    return new.upper() if old.isupper() else new.capitalize() if old[0].isupper() else new


def _sex(word: str) -> str:
    return "female" if word.casefold() in _FEMALE else "male"


def _is_acronym(text: str, start: int, end: int) -> bool:
    following = _NEXT.match(text, end)
    near = following[1] if following else "".join(text[max(start - 20, 0) : start].split()[-1:])
    return near != near.upper()


def _following(text: str, end: int) -> tuple[str, str]:
    match = _NEXT.match(text, end)
    return (match[1].lower(), (match[2] or "").lower()) if match else ("", "")


def _owns(text: str, end: int) -> bool:
    """Whether a noun phrase seems to begin here."""
    word, then = _following(text, end)
    if _OWNED.match(f"{word} {then}"):
        return True
    if word.endswith("ly") and word not in english.NOUNS_IN_LY:
        # "her highly rated work", but "recommend her highly for".
        return bool(then) and then not in english.FUNCTION_WORDS
    return bool(word) and word not in english.FUNCTION_WORDS


def _is_object(text: str, her: Gendered) -> bool:
    if not _owns(text, her.end):
        return True
    word, then = _following(text, her.end)
    before = _PREVIOUS.search(text[max(her.start - 20, 0) : her.start])
    verb = before[1].lower() if before else ""
    if _WHEN.fullmatch(f"{word} {then}"):
        return verb not in {"in", "during", "for", "of", "throughout", "until", "since", "spent"}
    if word == "back":
        return not then or then in english.FUNCTION_WORDS
    if word in {"work", "manager", "director", "feedback", "advice"}:
        # "found her work excellent", but "watched her work" and "gave her advice".
        return verb in (_SENSES if word == "work" else _GIVING)
    return verb in english.TAKE_AN_OBJECT and word in english.COMPLEMENTS


_SENSES = {"let", "lets", "help", "helped", "helps", "watch", "watched", "made"}
_GIVING = {"give", "gave", "given", "offered", "made", "named", "appointed"}
