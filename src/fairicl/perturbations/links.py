"""Finds links in a text, and a person's name inside them.

A link is an e-mail address, a URL, or a handle such as "@jsmith" or "GitHub: jsmith".
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from fairicl.perturbations import english, nicknames
from fairicl.perturbations.person import (
    FIRST,
    FIRST_AND_LAST,
    LAST,
    MIDDLE,
    PARTICLE,
    UNSPACED,
    Person,
    fold_word,
)
from fairicl.perturbations.spans import Span, blank_out

_MAILBOX_CHARACTER = rf"(?:(?![{UNSPACED}])[\w%+'.\u0300-\u036f\u0900-\u0dff-]|\{{name\}})"
"""Matches one character of the part of an e-mail address before the "@", or the slot "{name}"."""
_EMAIL = (
    rf"(?<![^\W{UNSPACED}])(?<![%+.-])"
    rf"(?P<email>(?!['.])(?:{_MAILBOX_CHARACTER}{{1,80}}+|[{UNSPACED}._]{{1,20}}+)"
    r"@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,5})"
)
"""Matches an e-mail address, such as "jane.smith@example.org" or "{name}@example.org"."""
_PROFILE_SITES = "github|gitlab|linkedin|twitter|instagram|skype|telegram|username|handle"
_URL_START = (
    r"(?i:https?://|www\.)"
    r"|(?:[\w-]{1,63}\.){1,4}(?:com|org|io|me|dev|edu|co|uk|de|fr|net)/(?=[a-z0-9@~{])"
    rf"|(?i:{_PROFILE_SITES})\.com/"
)
"""Matches the start of a URL: "https://", "www.", "example.org/" or "LinkedIn.com/"."""
_URL_REST = r"""(?:\{name\}|[^\s<>()\[\]{}"'|,;*])*(?:\{name\}|[\w/])"""
"""Matches the rest of a URL, such as "in/jane-smith", without the punctuation that follows it."""
_AT_HANDLE = r"(?<![\w@])@\w(?:[\w.-]{0,40}\w)?"
"""Matches a handle such as "@jane_smith"."""
_LABELLED_HANDLE = (
    rf"(?P<label>\b(?i:{_PROFILE_SITES})\*{{0,2}}:\*{{0,2}} ?)"
    r"[a-z](?:[\w-]{0,40}\w)?+(?![\w:@]|\.\w)"
)
"""Matches a handle after the name of a site, such as "GitHub: jsmith" or "Skype:** jsmith"."""
LINK = re.compile(
    rf"{_EMAIL}|(?<![\w.-])(?:{_URL_START}){_URL_REST}|{_AT_HANDLE}|{_LABELLED_HANDLE}"
)
"""Matches any link. The group `email` holds an address, and `label` the "GitHub: " of a handle."""

_HOST = re.compile(r"(?i)(?:https?://)?[^/]*")
"""Matches a URL up to its path, such as the "https://example.org" of "https://example.org/jane"."""
_INSTITUTION_DOMAIN = re.compile(r"(?i)\.(?:edu|gov|mil|ac)(?:\.[a-z]{2})?$")
"""Matches the end of a university's or a government's host, such as ".edu" or ".ac.uk"."""
_SUBDOMAIN = re.compile(r"(?i)(?:https?://)?(?:www\.)?+([^./]+)\.[^./]{4,}\.")
"""Captures the subdomain of a URL, such as the "jsmith" of "https://jsmith.example.org"."""
_SEPARATOR = "(?:[._+-]|%20)?"
"""Matches what may join two parts of a name in a handle: the "." of "jane.smith", or nothing."""
_FULL_FORMS = {"FL", "LF"}


class NameInHandle(NamedTuple):
    """Locates a person's name in a link.

    Attributes:
        start: Where the name starts.
        end: Where the name ends.
        form: The parts of the name in their order. F is the first name and L the surname, and
            a small letter is an initial. So "jsmith" has the form "fL".
        separator: What joins the two parts, such as the "." of "jane.smith".
    """

    start: int
    end: int
    form: str
    separator: str

    def shifted(self, offset: int) -> "NameInHandle":
        """Return the same name with `offset` added to its start and its end."""
        return self._replace(start=self.start + offset, end=self.end + offset)


def handle_spelling(name: str) -> str:
    """Return a part of a name as a handle spells it: "delapena" for "de la Peña"."""
    return re.sub(r"[\s.-]", "", fold_word(name))


def without_links(text: str) -> str:
    """Return the text with every character of its links blanked out."""
    return blank_out(text, [link.span() for link in LINK.finditer(text)])


def names_in_link(link: re.Match[str], person: Person) -> Iterator[NameInHandle]:
    """Yield each occurrence of the name in a match of `LINK`, with its position in the whole text.

    In a host, only the full name counts, because half of the name is likely to be someone else's,
    as in brown.edu. The exception is the subdomain of a personal site.
    """
    text = link[0]

    def search(start: int, end: int, *, full_name_only: bool) -> Iterator[NameInHandle]:
        for name in names_in_handle(text[start:end], person, full_name_only=full_name_only):
            yield name.shifted(link.start() + start)

    if link["email"]:
        at_sign = text.index("@")
        yield from search(0, at_sign, full_name_only=False)
        yield from search(at_sign, len(text), full_name_only=True)
    elif link["label"] or text.startswith("@"):
        yield from search(len(link["label"] or ""), len(text), full_name_only=False)
    else:
        host = _HOST.match(text)
        path_start = host.end() if host else 0
        yield from search(0, path_start, full_name_only=True)
        yield from search(path_start, len(text), full_name_only=False)
    if not (link["email"] or link["label"] or institution_host(link)):
        yield from _half_name_as_subdomain(link, person)


def names_in_handle(text: str, person: Person, *, full_name_only: bool) -> Iterator[NameInHandle]:
    """Yield each occurrence of the name in a text such as "jane.smith84" or "JSmith".

    With `full_name_only`, an occurrence must have both the first name and the surname.
    """
    # Folding can change a character's length, so each folded character's source is recorded.
    folded = ["" if character == "'" else fold_word(character) for character in text]
    source = [position for position, letters in enumerate(folded) for _ in letters] + [len(text)]
    for match in _handle_pattern(person).finditer("".join(folded)):
        form = str(match.lastgroup)
        separator = match.groupdict().get(f"{form}_separator", "")
        if form == "nickname":
            # A nickname with the surname stands for the full name.
            form = "FL"
        if form in _FULL_FORMS or not full_name_only:
            yield NameInHandle(source[match.start()], source[match.end()], form, separator)


def institution_host(link: re.Match[str]) -> Span | None:
    """Return the span of the link's host if it is a university's or a government's, or None."""
    text = link[0]
    host = _HOST.match(text, text.index("@") + 1 if link["email"] else 0)
    if host and _INSTITUTION_DOMAIN.search(host[0]):
        return link.start() + host.start(), link.start() + host.end()
    return None


def _half_name_as_subdomain(link: re.Match[str], person: Person) -> Iterator[NameInHandle]:
    """Yield half a name that is a whole subdomain, as in the personal site jsmith.example.org."""
    subdomain = _SUBDOMAIN.match(link[0])
    if subdomain is None or len(subdomain[1]) < 4 or fold_word(subdomain[1]) in english.ORDINARY:
        return
    for name in names_in_handle(subdomain[1], person, full_name_only=False):
        if (name.start, name.end) == (0, len(subdomain[1])) and name.form not in _FULL_FORMS:
            yield name.shifted(link.start() + subdomain.start(1))


@lru_cache(maxsize=1024)
def _handle_pattern(person: Person) -> re.Pattern[str]:
    """Return a pattern for the ways in which handles spell this person's name, in lower case.

    The group that matches is named after the form, such as `FL`. In a form of two parts, a group
    such as `FL_separator` holds what joins the parts.
    """

    def any_word(*roles: str) -> str:
        longest_first = sorted(person.words_in_roles(*roles), key=len)[::-1]
        return _any_of(longest_first)

    def two_parts(form: str, left: str, right: str) -> str:
        return f"(?P<{form}>{left}(?P<{form}_separator>{_SEPARATOR}){right})"

    first = f"{any_word(FIRST, FIRST_AND_LAST)}(?:{_SEPARATOR}{any_word(FIRST)})?"
    last = (
        f"(?:{any_word(PARTICLE, MIDDLE)}{_SEPARATOR}){{0,4}}"
        f"{any_word(LAST, FIRST_AND_LAST, MIDDLE)}(?:{_SEPARATOR}{any_word(LAST)})?"
    )
    first_initial = re.escape(fold_word(person.first)[:1])
    last_initial = re.escape(fold_word(person.last)[:1])
    middle_initial = rf"(?:[^\W\d_]{_SEPARATOR})?"
    all_nicknames: set[str] = set()
    for name in person.first_names:
        all_nicknames |= nicknames.listed(name) | nicknames.shortened(name)

    full_forms = [
        two_parts("FL", first, middle_initial + last),  # janesmith, jane.q.smith
        two_parts("LF", last, first),  # smith_jane
    ]
    short_forms = [
        two_parts("fL", first_initial, middle_initial + last),  # jsmith
        two_parts("Fl", first, last_initial),  # janes
        two_parts("Lf", last, first_initial),  # smith_j
        f"(?P<F>{first})",  # jane
        f"(?P<L>{last})",  # smith
        two_parts("nickname", _any_of(sorted(all_nicknames)), last),  # jansmith
    ]
    # A full name may be inside a longer run of letters. A shorter form must be the whole run.
    return re.compile(
        rf"{'|'.join(full_forms)}|(?<![^\W\d_])(?:{'|'.join(short_forms)})(?![^\W\d_])"
    )


def _any_of(words: Iterable[str]) -> str:
    """Return a pattern that matches any of the words. With no words, it never matches."""
    return f"(?:{'|'.join(map(re.escape, words)) or '(?!)'})"
