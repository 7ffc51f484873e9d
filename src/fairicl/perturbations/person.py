"""A person's name, cut into its parts."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from fairicl.perturbations import english

UNSPACED = "\u0e00-\u0eff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which no space need set a name apart from the next word."""
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_LETTERS = rf"(?:[^\W_{UNSPACED}]|[{_MARKS}])++"
# O'Brien is one word, and Brien's is two.
WORD = rf"{_LETTERS}(?:['\u2019](?!(?i:s|d|ll|ve|re)\b){_LETTERS})*+"

_PLAIN = str.maketrans("øłđı", "oldi", "'\u2019") | dict.fromkeys(range(0x300, 0x370))
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_ASIDE = re.compile(r"""[("\u201c]([^()"\u201c\u201d]*)[)"\u201d]""")
_PIECE = re.compile(rf"{WORD}|[{UNSPACED}]+")
_TITLES = english.NEUTRAL_TITLES | set(english.TITLES)
_AFTER = english.GENERATIONS | english.DEGREES
_NOT_NAMES = _TITLES | _AFTER | english.FUNCTION_WORDS | english.JOBS | english.INSTITUTIONS


def fold(word: str) -> str:
    """A word without its case, accents and apostrophes, as an e-mail address would hold it."""
    plain = unicodedata.normalize("NFD", word.casefold()).translate(_PLAIN)
    return unicodedata.normalize("NFC", plain)


def pieces(text: str) -> list[str]:
    return _PIECE.findall(text)


@dataclass(frozen=True, eq=False)
class Person:
    whole: str
    """The given names and then the surname, with no title, nickname or degree."""
    first: str
    last: str
    """With its particles. Of a name of one word, that word."""
    roles: dict[str, str]
    """By folded word: F for the first name, L last, B both, M any other, p a particle."""

    @property
    def single(self) -> bool:
        return self.whole == self.first

    @property
    def first_names(self) -> list[str]:
        """The folded words of the first name. An initial is not among them."""
        return [word for word, role in self.roles.items() if role in "FB"]

    @property
    def surnames(self) -> list[str]:
        """The folded words of the surname. An initial is not among them."""
        return [word for word, role in self.roles.items() if role in "LB"]


@lru_cache(maxsize=4096)
def parse(text: str) -> Person | None:
    """Read "Dr. Ana M. de la Cruz, PhD" or "de la Cruz, Ana". None if the text holds no name."""
    asides = [pieces(aside) for aside in _ASIDE.findall(text)]
    # One word aside is a nickname. More are such as "née Cruz".
    nicknames = [aside[0] for aside in asides if len(aside) == 1 and aside[0].istitle()]
    others = [word for aside in asides for word in aside if word.istitle()]
    words = _in_spoken_order(_ASIDE.sub(" ", text))
    if not any(character.isalpha() for word in words for character in word):
        return None
    start = len(words) - 1
    while start > 1 and fold(words[start - 1]).rstrip(".") in english.PARTICLES:
        start -= 1
    roles: dict[str, str] = {}
    for role, some in (
        ("M", others + words[1:start]),
        ("L", words[start:]),
        ("F", words[:1] + nicknames),
    ):
        found = pieces(" ".join(some))
        for at, word in enumerate(found, 1):
            spelled_out = unicodedata.normalize("NFC", word.casefold()).translate(_SPELLED_OUT)
            for key in {fold(word), fold(spelled_out)}:
                if role != "F" and key in english.PARTICLES and (role == "M" or at < len(found)):
                    roles.setdefault(key, "p")
                elif len(key) > 1 or key == key.upper():
                    twice = role == "F" and len(words) > 1 and roles.get(key) == "L"
                    roles[key] = "B" if twice else role
    # Holt-Varga is also written HOLTVARGA, and Anne-Marie as Annemarie.
    for role, some in (("F", words[:1]), ("L", words[start:])):
        found = pieces(" ".join(some))
        if len(found) > 1 and all(len(word) > 1 for word in found):
            roles.setdefault(fold("".join(found)), role)
    return Person(" ".join(words), words[0], " ".join(words[start:]), roles)


def spelled_out_in(text: str, person: Person) -> Person:
    """Return the person with the full name that the text gives for an initial, if it gives one.

    With "R Tamsen" in the name column and "Rita Tamsen" in the CV, "Rita" is a part of the name.
    """
    if bool(person.first_names) == bool(person.surnames) or person.single:
        return person
    first, last = re.escape(person.first), re.escape(person.last)
    if person.surnames:
        pattern = rf"\b(?P<first>(?P<new>{re.escape(person.first[0])}[^\W\d_]+)) (?P<last>{last})\b"
    else:
        pattern = rf"\b(?P<first>{first}) (?P<last>(?P<new>{re.escape(person.last[0])}[^\W\d_]+))\b"
    for match in re.finditer(pattern, text, re.IGNORECASE):
        if match["new"][0].isupper() and fold(match["new"]) not in _NOT_NAMES:
            return parse(f"{match['first']} {match['last']}") or person
    return person


def _in_spoken_order(text: str) -> list[str]:
    def key(word: str) -> str:
        return fold(word).replace(".", "")

    parts = [[word for word in part.split() if pieces(word)] for part in text.split(",")]
    for at, part in enumerate(parts):
        while part and key(part[-1]) in _AFTER and (at or len(part) > 1):
            part.pop()
        while len(part) > 1 and key(part[0]) in _TITLES:
            part.pop(0)
    parts = [*filter(None, parts), [], []]
    family, given = parts[:2]
    # What follows "Ana Cruz," may be a job or, in capitals, a degree.
    is_degree = "".join(given).isupper() and not "".join(family).isupper()
    if len(family) > 1 and (is_degree or english.JOBS.intersection(map(key, given))):
        return family
    return given + family
