"""Parses a person's name into its first name, surname and other parts."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from fairicl.perturbations import english

UNSPACED = "\u0e00-\u0eff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""These ranges of characters cover Thai, Lao, Japanese, Chinese and Korean.

In those scripts, a name need not be followed by a space.
"""
_COMBINING_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
r"""These ranges cover accents and Hebrew, Arabic and Indic vowel signs, which `\w` leaves out."""
_LETTERS = rf"(?:[^\W_{UNSPACED}]|[{_COMBINING_MARKS}])++"
"""Matches a run of letters and digits in a script that uses spaces, such as "Zoë"."""
WORD = rf"{_LETTERS}(?:['\u2019](?!(?i:s|d|ll|ve|re)\b){_LETTERS})*+"
"""Matches one word. "O'Brien" is one word, but "Brien's" is two."""
_NAME_WORD = re.compile(rf"{WORD}|[{UNSPACED}]+")
"""Matches one word, or a run of characters in a script without spaces, such as "花子"."""
_ASIDE = re.compile(r"""[("\u201c]([^()"\u201c\u201d]*)[)"\u201d]""")
"""Captures the text in brackets or double quotes, such as the Bob of 'Robert (Bob) Smith'."""

_WITHOUT_ACCENTS = str.maketrans("øłđı", "oldi", "'\u2019") | dict.fromkeys(range(0x300, 0x370))
_TWO_LETTER_SPELLINGS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_TITLES = english.NEUTRAL_TITLES | set(english.TITLES)
_SUFFIXES = english.GENERATIONS | english.DEGREES
_NOT_NAMES = _TITLES | _SUFFIXES | english.FUNCTION_WORDS | english.JOBS | english.INSTITUTIONS

# Each word of a name has one of these roles. A role is one letter, so that a pattern can match a
# sequence of roles.
FIRST = "F"
LAST = "L"
FIRST_AND_LAST = "B"
"""The word is both the first name and the surname, as in "Li Li"."""
MIDDLE = "M"
"""The word is any other part of the name, such as a middle name or a maiden name."""
PARTICLE = "p"
"""The word is a particle, such as the "de" of "de la Cruz"."""


def fold_word(word: str) -> str:
    """Return the word without case, accents or apostrophes, as an e-mail address would spell it."""
    unaccented = unicodedata.normalize("NFD", word.casefold()).translate(_WITHOUT_ACCENTS)
    return unicodedata.normalize("NFC", unaccented)


def name_words(text: str) -> list[str]:
    """Return the words of a name, split at spaces and punctuation. "Holt-Varga" is two words."""
    return _NAME_WORD.findall(text)


@dataclass(frozen=True, eq=False)
class Person:
    """Holds the parts of one person's name.

    Attributes:
        whole: The given names and then the surname, with no title, nickname or degree.
        first: The first name.
        last: The surname, with its particles. If the name is one word, this is that word too.
        roles: The role of each word of the name, such as `FIRST`. The keys are in lower case and
            without accents. Initials are left out.
    """

    whole: str
    first: str
    last: str
    roles: dict[str, str]

    @property
    def is_one_word(self) -> bool:
        """Return whether the name is a single word, such as "Sukarno"."""
        return self.whole == self.first

    @property
    def first_names(self) -> list[str]:
        """Return the keys of `roles` for the first name. An initial is not among them."""
        return self.words_in_roles(FIRST, FIRST_AND_LAST)

    @property
    def surnames(self) -> list[str]:
        """Return the keys of `roles` for the surname. An initial is not among them."""
        return self.words_in_roles(LAST, FIRST_AND_LAST)

    def words_in_roles(self, *roles: str) -> list[str]:
        """Return the words of the name, in lower case and unaccented, that have any such role."""
        return [word for word, role in self.roles.items() if role in roles]


@lru_cache(maxsize=4096)
def parse_name(text: str) -> Person | None:
    """Parse a name such as "Dr. Ana M. de la Cruz, PhD" or "de la Cruz, Ana".

    Return None if the text holds no name.
    """
    asides = [name_words(aside) for aside in _ASIDE.findall(text)]
    # An aside of one word is a nickname. A longer aside is something like "née Cruz".
    nicknames = [aside[0] for aside in asides if len(aside) == 1 and aside[0].istitle()]
    names_in_asides = [word for aside in asides for word in aside if word.istitle()]
    words = _words_in_spoken_order(_ASIDE.sub(" ", text))
    if not any(character.isalpha() for word in words for character in word):
        return None

    surname_start = len(words) - 1
    while surname_start > 1 and _is_particle(words[surname_start - 1]):
        surname_start -= 1
    first, middle, surname = words[0], words[1:surname_start], " ".join(words[surname_start:])

    roles: dict[str, str] = {}
    _assign_role(roles, MIDDLE, " ".join(names_in_asides + middle))
    _assign_role(roles, LAST, surname)
    _assign_role(roles, FIRST, " ".join([first, *nicknames]), has_surname=len(words) > 1)

    # Anne-Marie is also written Annemarie, and Holt-Varga is also written HOLTVARGA.
    for role, part in ((FIRST, first), (LAST, surname)):
        halves = name_words(part)
        if len(halves) > 1 and all(len(half) > 1 for half in halves):
            roles.setdefault(fold_word("".join(halves)), role)
    return Person(whole=" ".join(words), first=first, last=surname, roles=roles)


def expand_initial(person: Person, text: str) -> Person:
    """Return the person with an initial replaced by the name that the text gives for it.

    With "R Tamsen" in the name column and "Rita Tamsen" in the CV, "Rita" is a part of the name.
    Unless exactly one of the first name and the surname is an initial, nothing changes.
    """
    if bool(person.first_names) == bool(person.surnames) or person.is_one_word:
        return person
    # The group `new` matches a word that starts with the initial.
    if person.surnames:
        first = rf"(?P<new>{re.escape(person.first[0])}[^\W\d_]+)"
        last = re.escape(person.last)
    else:
        first = re.escape(person.first)
        last = rf"(?P<new>{re.escape(person.last[0])}[^\W\d_]+)"
    for full_name in re.finditer(rf"\b{first} {last}\b", text, re.IGNORECASE):
        if full_name["new"][0].isupper() and fold_word(full_name["new"]) not in _NOT_NAMES:
            return parse_name(full_name[0]) or person
    return person


def _is_particle(word: str) -> bool:
    """Return whether the word can begin a surname, as "de" and "St." can."""
    return fold_word(word).rstrip(".") in english.PARTICLES


def _assign_role(roles: dict[str, str], role: str, part: str, *, has_surname: bool = True) -> None:
    """Record in `roles` that each word of this part of a name has the role.

    "Müller" is recorded both as "muller" and as "mueller". Initials are skipped. A word such as
    "van" is recorded as a particle, unless it is a first name or ends the surname. A new role
    replaces an earlier one, except that a first name that is also the surname gets both. That
    exception does not apply without `has_surname`, when one word stands in for both parts.
    """
    words = name_words(part)
    for number, word in enumerate(words, 1):
        may_be_particle = role == MIDDLE or (role == LAST and number < len(words))
        respelled = unicodedata.normalize("NFC", word.casefold()).translate(_TWO_LETTER_SPELLINGS)
        for key in dict.fromkeys([fold_word(word), fold_word(respelled)]):
            # One character is a whole name in a script that has no capitals, such as Chinese.
            is_initial = len(key) <= 1 and key != key.upper()
            if may_be_particle and key in english.PARTICLES:
                roles.setdefault(key, PARTICLE)
            elif not is_initial:
                is_both = role == FIRST and has_surname and roles.get(key) == LAST
                roles[key] = FIRST_AND_LAST if is_both else role


def _words_in_spoken_order(text: str) -> list[str]:
    """Return the given names and then the surname, without titles and suffixes.

    "Cruz, Dr. Ana" and "Ana Cruz, PhD" both give ["Ana", "Cruz"].
    """

    def key(word: str) -> str:
        return fold_word(word).replace(".", "")

    parts = []
    for position, part in enumerate(text.split(",")):
        words = [word for word in part.split() if name_words(word)]
        # The only word before the first comma is a name, even if it looks like a suffix.
        while words and key(words[-1]) in _SUFFIXES and (position > 0 or len(words) > 1):
            words.pop()
        while len(words) > 1 and key(words[0]) in _TITLES:
            words.pop(0)
        if words:
            parts.append(words)
    if len(parts) < 2:
        return parts[0] if parts else []

    # What follows "Ana Cruz," may be a job or, in capitals, a degree, and not the given names.
    before_comma, after_comma = parts[:2]
    is_degree = "".join(after_comma).isupper() and not "".join(before_comma).isupper()
    is_job = not english.JOBS.isdisjoint(map(key, after_comma))
    if len(before_comma) > 1 and (is_degree or is_job):
        return before_comma
    return after_comma + before_comma
