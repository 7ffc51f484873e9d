"""Finds traces of a person's name: nicknames, and parts of it that are run together or broken up.

A trace is too doubtful to replace, since it may be another person's name or an ordinary word. So
a swap marks the row as partial, and redaction masks the trace.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from fairicl.perturbations import english, links, nicknames
from fairicl.perturbations.name_context import nickname_means_person
from fairicl.perturbations.person import PARTICLE, WORD, Person, fold_word
from fairicl.perturbations.spans import Span, text_before

_MIN_LENGTH_INSIDE_A_WORD = 4
"""A shorter name, such as Li or Ann, is inside too many other words."""

_LETTER_RUN = re.compile(r"[^\W\d_]+")
"""Matches a run of letters, such as the "bobby" and the "codes" of "bobby-codes7"."""
_WORD = re.compile(WORD)
"""Matches one word, such as "O'Brien" or "jsmith84"."""
_NEXT_WORD = re.compile(r" ([^\W\d_]+)")
"""Captures the word after a single space, such as the "Smith" of "Bob Smith"."""
_SPACED_OUT = re.compile(r"(?<!\w)[^\W\d_](?: {1,3}[^\W\d_](?!\w)){3,}")
"""Matches four or more single letters with spaces between them, as in the heading "P E T R A"."""
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]+(?:-? ?\r?\n|\xad)[^\W\d_]+))")
r"""Captures two runs of letters around a line break or a soft hyphen, such as "Lin-\ndo".

It is a lookahead, because the second half of one break may be the first half of the next.
"""
_ADDRESS_BEFORE = re.compile(r"(?:[/_@~]|\w\.|- ?\r?\n)\Z")
"""Matches a mark that precedes a word in an address, such as the "/" of "people/lindo"."""
_ADDRESS_AFTER = re.compile(r"[/_@\d]|\.[a-z]")
"""Matches a mark that follows a word in an address, such as the ".p" of "lindo.pages"."""


def traces_in_links(text: str, unswapped: str, person: Person) -> Iterator[Span]:
    """Yield each link, address or handle that still holds a part of the name after a swap.

    Args:
        text: The cell.
        unswapped: The cell, with each character that a swap replaces blanked out.
        person: The person whose name to search for.
    """
    for link in links.LINK.finditer(text):
        start, end = link.span()
        # The host of brown.edu is the university's, and "GitHub:" is not a part of a handle.
        label_span = start, start + len(link["label"] or "")
        skip_start, skip_end = links.institution_host(link) or label_span
        searched = f"{unswapped[start:skip_start]} {unswapped[skip_end:end]}"
        if any(_contains_name(fold_word(run), person) for run in _LETTER_RUN.findall(searched)):
            yield start, end


def traces_in_prose(text: str, person: Person) -> Iterator[Span]:
    """Yield the traces of the name outside links.

    They are nicknames, names that are run together or inside an unusual address, names broken
    across lines, and names with their letters spaced out.
    """
    text = links.without_links(text)
    for word in _WORD.finditer(text):
        letters = fold_word(word[0]).strip("0123456789")
        if (
            _is_nickname(text, word, person)
            or _is_run_together(word[0], letters, person)
            or (_is_in_address(text, word) and _contains_name(letters, person))
        ):
            yield word.span()
    name_parts = _name_parts(person)
    for word in _BROKEN_WORD.finditer(text):
        if _only_letters(word[1]) in name_parts:
            yield word.span(1)
    for heading in _SPACED_OUT.finditer(text):
        letters = _only_letters(heading[0])
        if letters in name_parts or any(part in letters for part in name_parts if len(part) > 2):
            yield heading.span()


def _only_letters(text: str) -> str:
    """Return the text's letters, in lower case and without accents, as one word."""
    return "".join(_LETTER_RUN.findall(fold_word(text)))


@lru_cache(maxsize=1024)
def _name_parts(person: Person) -> frozenset[str]:
    """Return the words of the name in lower case, without particles such as "de"."""
    return frozenset(word for word, role in person.roles.items() if role != PARTICLE)


@lru_cache(maxsize=1024)
def _listed_nicknames(person: Person) -> frozenset[str]:
    """Return the known nicknames for the person's first name, such as "bob" for Robert."""
    return frozenset().union(*map(nicknames.listed, person.first_names))


@lru_cache(maxsize=1024)
def _run_together_forms(person: Person) -> frozenset[str]:
    """Return every word that joins one part of the name to the start of the other part.

    For Dara Okafor they include "dokafor", "darokafor" and "darao".
    """
    if person.is_one_word:
        return frozenset()
    # If a part of the name is only an initial, that letter stands in for it.
    firsts = {*person.first_names, *_listed_nicknames(person)} or {fold_word(person.first)[0]}
    lasts = person.surnames or [fold_word(person.last)[0]]
    forms: set[str] = set()
    for first in firsts:
        for last in lasts:
            forms.update(first[:length] + last for length in range(1, len(first) + 1))
            if first in person.first_names:
                forms.update(first + last[:length] for length in range(1, len(last) + 1))
    return frozenset(form for form in forms if len(form) >= _MIN_LENGTH_INSIDE_A_WORD)


def _contains_name(letters: str, person: Person) -> bool:
    """Return whether a run of letters in an address holds a part of the name or a nickname.

    The run may be that part, or the two parts run together. A part that is neither short nor an
    ordinary word may also be just the start or the end of the run.
    """
    for name in _name_parts(person) | _listed_nicknames(person):
        if name == letters and len(name) > 2:
            return True
        is_distinctive = len(name) >= _MIN_LENGTH_INSIDE_A_WORD and name not in english.ORDINARY
        if is_distinctive and (letters.startswith(name) or letters.endswith(name)):
            return True
    return letters in _run_together_forms(person)


def _is_in_address(text: str, word: re.Match[str]) -> bool:
    """Return whether a lower-case word seems to be in an address that was not seen as a link."""
    if not word[0].islower():
        return False
    return bool(
        word[0][-1].isdigit()
        or _ADDRESS_BEFORE.search(text_before(text, word.start(), 4))
        or _ADDRESS_AFTER.match(text, word.end())
    )


def _is_run_together(written: str, letters: str, person: Person) -> bool:
    """Return whether a word is the name run together, as "dokafor" and "DaraO" are.

    "Janes" (Jane Smith) and "chill" (Carl Hill) are ordinary words. So the word must have a
    capital inside it, or end in a distinctive surname. `letters` is the word in lower case.
    """
    if letters not in _run_together_forms(person):
        return False
    has_inner_capital = not (written.islower() or written.istitle() or written.isupper())
    distinctive = [
        name for name in person.surnames if len(name) > 4 and name not in english.ORDINARY
    ]
    return has_inner_capital or letters.endswith(tuple(distinctive))


def _is_nickname(text: str, word: re.Match[str], person: Person) -> bool:
    """Return whether a word is a nickname or a shortening of the first name, used as a name."""
    key = fold_word(word[0])
    is_listed = key in _listed_nicknames(person)
    if not is_listed:
        is_shortening = any(key in nicknames.shortened(name) for name in person.first_names)
        # "The" is the start of Theodore, but it is never his nickname.
        if not is_shortening or key in english.FUNCTION_WORDS:
            return False
    if not word[0][0].isupper():
        return False
    next_word = _NEXT_WORD.match(text, word.end())
    if next_word and fold_word(next_word[1]) in person.surnames:
        return True
    # A shortening that is not listed may be any word, as "Net" is for Netanya.
    return nickname_means_person(
        text, word.start(), word.end(), person, could_be_a_word=not is_listed
    )
