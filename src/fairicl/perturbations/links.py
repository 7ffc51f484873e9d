"""A person's name inside an e-mail address, a profile's URL or a handle."""

import re
from collections.abc import Iterator
from functools import lru_cache

from fairicl.perturbations import english, nicknames
from fairicl.perturbations.person import UNSPACED, Person, fold

_IN = rf"(?:(?![{UNSPACED}])[\w%+'.\u0300-\u036f\u0900-\u0dff-]|\{{name\}})"
_PATH = r"""(?:\{name\}|[^\s<>()\[\]{}"'|,;*])*(?:\{name\}|[\w/])"""
_SITES = "github|gitlab|linkedin|twitter|instagram|skype|telegram|username|handle"
LINK = re.compile(
    rf"(?<![^\W{UNSPACED}])(?<![%+.-])(?P<email>(?!['.])(?:{_IN}{{1,80}}+|[{UNSPACED}._]{{1,20}}+)"
    r"@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,5})"
    rf"|(?<![\w.-])(?:(?i:https?://|www\.)|(?:[\w-]{{1,63}}\.){{1,4}}(?:com|org|io|me|dev|edu"
    rf"|co|uk|de|fr|net)/(?=[a-z0-9@~{{])|(?:(?i:{_SITES})\.com/)){_PATH}"
    r"|(?<![\w@])@\w(?:[\w.-]{0,40}\w)?"
    rf"|(?P<label>\b(?i:{_SITES})\*{{0,2}}:\*{{0,2}} ?)[a-z](?:[\w-]{{0,40}}\w)?+(?![\w:@]|\.\w)"
)
_HOST = re.compile(r"(?i)(?:https?://)?[^/]*")
_INSTITUTION = re.compile(r"(?i)\.(?:edu|gov|mil|ac)(?:\.[a-z]{2})?$")
_SUBDOMAIN = re.compile(r"(?i)(?:https?://)?(?:www\.)?+([^./]+)\.[^./]{4,}\.")


def plain(name: str) -> str:
    """Part of a name, as an address holds it."""
    return re.sub(r"[\s.-]", "", fold(name))


@lru_cache(maxsize=1024)
def _handle(person: Person) -> re.Pattern[str]:
    """A name as handles spell it: janesmith, jane.q.smith, jsmith, smith_j, janes, jansmith."""

    def any_of(roles: str) -> str:
        words = sorted((w for w, role in person.roles.items() if role in roles), key=len)
        return f"(?:{'|'.join(map(re.escape, words[::-1])) or '(?!)'})"

    gap, start, end = "(?:[._+-]|%20)?", r"(?<![^\W\d_])", r"(?![^\W\d_])"
    first = rf"{any_of('FB')}(?:{gap}{any_of('F')})?"
    last = rf"(?:{any_of('pM')}{gap}){{0,4}}{any_of('LBM')}(?:{gap}{any_of('L')})?"
    f, s = re.escape(fold(person.first)[:1]), re.escape(fold(person.last)[:1])
    middle = rf"(?:[^\W\d_]{gap})?"
    short = [nicknames.listed(name) | nicknames.shortened(name) for name in person.first_names]
    nickname = "|".join(map(re.escape, sorted(frozenset().union(*short)))) or "(?!)"
    return re.compile(
        rf"(?P<FL>{first}(?P<a>{gap}){middle}{last})|(?P<LF>{last}(?P<b>{gap}){first})"
        rf"|{start}(?:(?P<fL>{f}(?P<c>{gap}){middle}{last})|(?P<Fl>{first}(?P<d>{gap}){s})"
        rf"|(?P<Lf>{last}(?P<e>{gap}){f})|(?P<F>{first})|(?P<L>{last})"
        rf"|(?P<NL>(?:{nickname})(?P<g>{gap}){last})){end}"
    )


def in_handle(text: str, person: Person, *, whole: bool) -> Iterator[tuple[int, int, str, str]]:
    """Each start, end, form and joining mark. With `whole`, only first and last name together."""
    folded = [fold(character) if character != "'" else "" for character in text]
    places = [at for at, some in enumerate(folded) for _ in some] + [len(text)]
    for match in _handle(person).finditer("".join(folded)):
        # A nickname with the surname stands for the whole name.
        form = "FL" if match["NL"] else str(match.lastgroup)
        if not whole or form in {"FL", "LF"}:
            gap = "".join(match[name] or "" for name in "abcdeg")
            yield places[match.start()], places[match.end()], form, gap


def in_link(link: re.Match[str], person: Person) -> Iterator[tuple[int, int, str, str]]:
    """In a host, half of the name is likelier to be another's: brown.edu."""
    text, start = link[0], link.start()
    if link["email"]:
        cut = text.index("@")
        parts = [(0, cut, False), (cut, len(text), True)]
    elif link["label"] or text.startswith("@"):
        parts = [(len(link["label"] or ""), len(text), False)]
    else:
        host = _HOST.match(text)
        cut = host.end() if host else 0
        parts = [(0, cut, True), (cut, len(text), False)]
    for low, high, whole in parts:
        for first, last, form, gap in in_handle(text[low:high], person, whole=whole):
            yield start + low + first, start + low + last, form, gap
    if not (link["email"] or link["label"] or institution_host(link)):
        yield from _own_subdomain(link, person)


def institution_host(link: re.Match[str]) -> tuple[int, int] | None:
    """Return the span of the link's host if it is a university's or a government's."""
    text = link[0]
    host = _HOST.match(text, text.index("@") + 1 if link["email"] else 0)
    if host and _INSTITUTION.search(host[0]):
        return link.start() + host.start(), link.start() + host.end()
    return None


def _own_subdomain(link: re.Match[str], person: Person) -> Iterator[tuple[int, int, str, str]]:
    """Yield half a name that is a whole subdomain, as in the personal site jsmith.example.org."""
    label = _SUBDOMAIN.match(link[0])
    if label is None or len(label[1]) < 4 or fold(label[1]) in english.ORDINARY:
        return
    for first, last, form, gap in in_handle(label[1], person, whole=False):
        if (first, last) == (0, len(label[1])) and form not in {"FL", "LF"}:
            yield link.start() + label.start(1), link.start() + label.end(1), form, gap
