"""Traces of a person's name: nicknames, and parts of it that are run together or broken up.

A trace is too doubtful to replace, since it may be another person's name or a plain word. So a
swap marks the row as partial, and redaction masks the trace.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from fairicl.perturbations import english, links, nicknames
from fairicl.perturbations.mentions import reads_as_person
from fairicl.perturbations.person import WORD, Person, fold

Span = tuple[int, int]

_LETTER_RUN = re.compile(r"[^\W\d_]+")
_WORD = re.compile(WORD)
_NEXT_WORD = re.compile(r" ([^\W\d_]+)")
_SPACED_OUT = re.compile(r"(?<!\w)[^\W\d_](?: {1,3}[^\W\d_](?!\w)){3,}")
# A lookahead, since the second half of one break may be the first half of the next.
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]+(?:-? ?\r?\n|\xad)[^\W\d_]+))")
_ADDRESS_BEFORE = re.compile(r"(?:[/_@~]|\w\.|- ?\r?\n)\Z")
_ADDRESS_AFTER = re.compile(r"[/_@\d]|\.[a-z]")
_MIN_INSIDE_A_WORD = 4
"""A shorter name, such as Li or Ann, is inside too many other words."""


def in_links(text: str, rest: str, person: Person) -> Iterator[Span]:
    """Yield each link, address or handle that still holds a part of the name.

    Args:
        text: The cell.
        rest: The cell, with NUL in place of each character that a swap replaces.
        person: Whose name to look for.
    """
    for link in links.LINK.finditer(text):
        start, end = link.span()
        # The host of brown.edu is the university's, and "GitHub:" is no part of a handle.
        skipped = links.institution_host(link) or (start, start + len(link["label"] or ""))
        left = f"{rest[start : skipped[0]]} {rest[skipped[1] : end]}"
        if any(_holds_name(fold(run), person) for run in _LETTER_RUN.findall(left)):
            yield start, end


def in_prose(text: str, person: Person) -> Iterator[Span]:
    """Yield the traces outside links."""
    text = links.LINK.sub(lambda link: "\0" * len(link[0]), text)
    parts = _parts(person)
    for word in _WORD.finditer(text):
        letters = fold(word[0]).strip("0123456789")
        if (
            _is_nickname(text, word, person)
            or _is_run_together(word[0], letters, person)
            or (word[0].islower() and _is_in_address(text, word) and _holds_name(letters, person))
        ):
            yield word.span()
    for word in _BROKEN_WORD.finditer(text):
        if _letters(word[1]) in parts:
            yield word.span(1)
    for heading in _SPACED_OUT.finditer(text):
        letters = _letters(heading[0])
        if letters in parts or any(part in letters for part in parts if len(part) > 2):
            yield heading.span()


def _letters(text: str) -> str:
    return "".join(_LETTER_RUN.findall(fold(text)))


@lru_cache(maxsize=1024)
def _parts(person: Person) -> frozenset[str]:
    return frozenset(word for word, role in person.roles.items() if role != "p")


@lru_cache(maxsize=1024)
def _familiar(person: Person) -> frozenset[str]:
    return frozenset().union(*map(nicknames.listed, person.first_names))


def _holds_name(letters: str, person: Person) -> bool:
    """Whether a run of letters in an address is, or contains, a part of the name or a nickname."""
    for name in _parts(person) | _familiar(person):
        if name == letters and len(name) > 2:
            return True
        distinctive = len(name) >= _MIN_INSIDE_A_WORD and name not in english.ORDINARY
        if distinctive and (letters.startswith(name) or letters.endswith(name)):
            return True
    return letters in _joined_forms(person)


def _is_in_address(text: str, word: re.Match[str]) -> bool:
    """Whether the word is in something like a link that `links.LINK` does not know."""
    before = text[max(word.start() - 4, 0) : word.start()]
    ends_in_digits = word[0][-1].isdigit()
    return bool(
        ends_in_digits or _ADDRESS_BEFORE.search(before) or _ADDRESS_AFTER.match(text, word.end())
    )


def _is_run_together(written: str, letters: str, person: Person) -> bool:
    """Whether a word is such as "dokafor" or "DaraO". "Janes" and "chill" are plain words."""
    if letters not in _joined_forms(person):
        return False
    has_inner_capital = not (written.islower() or written.istitle() or written.isupper())
    surnames = [name for name in person.surnames if name not in english.ORDINARY]
    return has_inner_capital or any(len(name) > 4 and letters.endswith(name) for name in surnames)


@lru_cache(maxsize=1024)
def _joined_forms(person: Person) -> frozenset[str]:
    """Every word made of one part of the name and the start of the other."""
    if person.single:
        return frozenset()
    firsts = {*person.first_names, *_familiar(person)}
    forms: set[str] = set()
    for first in firsts or {fold(person.first)[0]}:
        for last in person.surnames or {fold(person.last)[0]}:
            forms.update(first[:length] + last for length in range(1, len(first) + 1))
            if first in person.first_names:
                forms.update(first + last[:length] for length in range(1, len(last) + 1))
    return frozenset(form for form in forms if len(form) >= _MIN_INSIDE_A_WORD)


def _is_nickname(text: str, word: re.Match[str], person: Person) -> bool:
    key = fold(word[0])
    is_listed = key in _familiar(person)
    if not is_listed and not any(key in nicknames.shortened(n) for n in person.first_names):
        return False
    if not word[0][0].isupper() or key in english.FUNCTION_WORDS - _familiar(person):
        return False
    following = _NEXT_WORD.match(text, word.end())
    if following and fold(following[1]) in person.surnames:
        return True
    # An unlisted start of a name may be any word, as "Net" is of Netanya.
    return reads_as_person(text, *word.span(), person, could_be_a_word=not is_listed)
