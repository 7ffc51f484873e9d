"""Where a text names a person.

Each word becomes two letters, for its part in the name and for the gap after it, so that the forms
of a name are short patterns over those letters and the work is linear in the text.

Words: F first name, L last, B both, M other, p particle, G run together, J "Jr", C any other in
title case, x the rest. Single capitals: f and l are the person's initials, b both, i any other.
Gaps: space, - hyphen or none, . a dot that joins, : one that does not, comma, n line break,
( and ) around a nickname, | the rest.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from fairicl.perturbations import english, links
from fairicl.perturbations.person import UNSPACED, WORD, Person, fold, pieces

SLOT = "{name}"
NAME_HEADER = re.compile(
    r"(?i)(?:(?:applicant|candidate|first|given|fore|middle|last|family|sur|maiden|full|nick"
    r"|preferred)[\W_]*)*name"
)

_GAPS = re.compile(
    r"(?P<s>[ \t\xa0\u3000]{1,3})|(?P<h>[-\u2010\u2011_\u30fb·]?)|(?P<d>\.[ \xa0]?)|(?P<c>, ?)"
    r"""|(?P<n> ?\r?\n)|(?P<o> ["(\u201c'])|(?P<e>[")\u201d'] )"""
)
_GAP_CODES = dict(zip("shdcnoe", " -.,n()", strict=True))

_FIRST = r"[FB](?:[ -]F)?"
_LAST = r"(?:[Mp][ .-]){0,4}[LB](?:[ -]L){0,2}"
_MIDDLE = r"(?:[ibfl][ .]|[MC] ){0,3}?"
_JUNIOR = r"(?:[ ,]J)?"
_FORMS = re.compile(
    rf"(?P<FL>{_FIRST}(?:[ n.-]|\([FMC]\)){_MIDDLE}{_LAST}{_JUNIOR}|{_FIRST} M(?! L))"
    rf"|(?P<LF>{_LAST}[ ,-]{_FIRST}(?: M| [ibfl](?=[.:]))?(?!(?:[ -]|\([FMC]\))(?:[Mp].)*L))"
    rf"|(?P<fL>[fb][ .](?:[ibfl][ .]|M ){{0,2}}{_LAST}{_JUNIOR})"
    rf"|(?P<Lf>{_LAST}[ ,][fb](?:\.[ibfl](?!\.L))?(?=[.:,]))"
    rf"|(?P<Fl>{_FIRST} [lb](?=[.:]))"
    rf"|(?P<Fi>{_FIRST} [lb](?!-))|(?P<Li>{_LAST},[fb](?=[n|]))"
    rf"|(?P<L>{_LAST}(?: J)?)|(?P<F>{_FIRST})|(?P<M>M)|(?P<G>G)"
)
_PART = "[FLBMG]"
_ANY_FORM = re.compile(
    rf"(?:[ibflp][ .-]){{0,6}}{_PART}"
    rf"(?:(?:[ ,n.-]|\([FMC]\))(?:[ibflpC][ .-]){{0,4}}{_PART})*"
    rf"(?:[ ,][ibfl](?=[.:,])(?:\.[ibfl])?)?{_JUNIOR}"
)

_TITLE = re.compile(
    rf"(?i)(?<!\w)({'|'.join([*english.TITLES, *english.NEUTRAL_TITLES])})\.?[ \xa0]{{0,2}}$"
)
_INTRODUCED = re.compile(
    r"(?i)\b(?:dear|hi|hello|i am|i'm|name is|(?:name|signed)\W{0,2}:\W{0,2}"
    r"|(?:regards|sincerely|thanks|thank you|best|yours|cheers),)\s{1,4}$"
)
_VERB = re.compile(
    r"['\u2019]s\b| (?:(?:also|always|never|often|then|now|\w+ly) )?(?:\w{2,}ed|is|was|has|had|does"
    r"|did|can|could|will|would|should|led|built|ran|won|took|made|wrote|taught|grew|began|spent"
    r"|left|came|went|got|met|gave|holds|works|leads|brings|knows|shows|manages|speaks|lives)\b"
)
_DESCRIBED = re.compile(r", (?:a|an|who|our) | (?:\w+ly )?[a-z]{3,}[^\Wsu]s [a-z]")
_ONE_LETTER_WORD = re.compile(r"[AI] ")
_NICKNAMED = re.compile(r"(?i)\b(?:known as|go(?:es)? by|call me|a\.?k\.?a\.?|nickname:?) \W?$")
_WORD_BEFORE = re.compile(r"(?<![\w-])([^\W\d_]+)\.? $")
_WORD_AFTER = re.compile(r"[ -]([^\W\d_]+)")
_NOT_A_PERSON = re.compile(
    r"(?i:\b(?:university|college|state|city|bank|port) of|\b(?:saint|fort|lake|mount|san))\.? $"
    r"|\bSt\.? $"
)
_STATE = re.compile(r",? D\.?C\b|, (?!M[DAS]|PA|RN|JD|BA|BS)[A-Z]{2}\b(?! [A-Z]{2})")
_DATE_AFTER = re.compile(r"\.?,?[ /-]?['\u2019]?\d|\s?[-\u2013]\s?[A-Z]")
_DATE_BEFORE = re.compile(r"\d(?:st|nd|rd|th)?(?: of)?[ /-]$")
_OF_THINGS = frozenset({"in", "at", "the", "a", "an", "using", "since", "until", "during", "near"})
_OF_TIMES_AND_PLACES = frozenset(
    {"from", "to", "of", "by", "last", "next", "this", "and", "through", "early", "late", "across"}
)


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    form: str
    """The parts in their order: FL, LF, F or L, with an initial in lower case."""
    gap: str = " "
    """What stands between the two parts."""
    handle: bool = False
    """It is written as in an e-mail address."""


def title_before(text: str, start: int) -> re.Match[str] | None:
    title = _TITLE.search(text, max(start - 14, 0), start)
    # "They will miss Ana", and "an MS Ana earned".
    if title and title[1] in {"miss", "sir", "dame", "ms", "MS"}:
        line = text[max(title.start() - 2, 0) : start + 2]
        return title if line.isupper() and title[1] == "MS" else None
    return title


def mentions(text: str, person: Person | None, header: str = "") -> list[Mention]:
    """Where the text means the person, as far as rules can tell, and each `{name}`. In order."""
    found = []
    slots = [match.span() for match in re.finditer(re.escape(SLOT), text)]
    within = list(links.LINK.finditer(text))
    prose = _without(text, [link.span() for link in within])
    for start, end in slots:
        in_link = prose[start] != "{"
        found.append(Mention(start, end, "FL", "." if in_link else " ", handle=in_link))
    if person:
        for link in within:
            if SLOT not in link[0]:
                found += [Mention(*parts, handle=True) for parts in links.in_link(link, person)]
        found += _in_prose(_without(prose, slots), person, bool(NAME_HEADER.fullmatch(header)))
    return sorted(found, key=lambda mention: mention.start)


def possible_mentions(text: str, person: Person) -> Iterator[tuple[int, int]]:
    """Whatever may be the name, outside links: all but plain words, dates and institutions."""
    text = _without(text, [link.span() for link in links.LINK.finditer(text)])
    words, codes = _read(text, person)
    lower = text.islower()
    for match in _ANY_FORM.finditer(codes):
        some = words[match.start() // 2 : (match.end() + 1) // 2]
        start, end = some[0].start(), some[-1].end()
        if len(some) == 1 and match[0] != "G" and not title_before(text, start):
            word = some[0][0]
            if _is_other_thing(text, start, end) or (
                word.islower() and not lower and fold(word) in english.ORDINARY
            ):
                continue
        yield start, _past_dot(text, end, match[0], initial=False)


def reads_as_person(
    text: str, start: int, end: int, person: Person, *, could_be_a_word: bool
) -> bool:
    """Whether a word that may be the person's nickname stands where a first name would."""
    before = text[max(start - 30, 0) : start]
    if _NICKNAMED.search(before) or _INTRODUCED.search(before):
        return True
    if could_be_a_word and not _VERB.match(text, end):
        return False
    return _is_person(text, start, end, "F", person, lower=False)


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    kept, at = [], 0
    for start, end in spans:
        kept += [text[at:start], "\0" * (end - start)]
        at = end
    return "".join([*kept, text[at:]])


@lru_cache(maxsize=1024)
def _word_pattern(person: Person) -> re.Pattern[str]:
    unspaced = sorted((w for w in person.roles if re.match(f"[{UNSPACED}]", w)), key=len)
    return re.compile("|".join([*map(re.escape, unspaced[::-1]), WORD]))


def _read(text: str, person: Person) -> tuple[list[re.Match[str]], str]:
    words = list(_word_pattern(person).finditer(text))
    first, last = links.plain(person.first), links.plain(person.last)
    together = () if person.single else (first + last, last + first)
    codes = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        written, key = word[0], fold(word[0])
        if key in person.roles:
            code = person.roles[key]
        elif len(key) == 1 and written.isupper():
            code = "iflb"[(key == first[0]) + 2 * (key == last[0])]
        elif key.rstrip("0123456789") in together:
            code = "G"
        elif key in english.GENERATIONS and not written.islower():
            code = "J"
        else:
            code = "C" if written[0].isupper() and not written.isupper() else "x"
        gap = _GAPS.fullmatch(text, word.end(), following.start()) if following else None
        if gap is None:
            mark = ":" if text.startswith(".", word.end()) else "|"
        elif gap[0] == ". " and code not in "ibfl" and key != "st":
            mark = ":"
        else:
            mark = _GAP_CODES[str(gap.lastgroup)]
        codes.append(code + mark)
    return words, "".join(codes)


def _in_prose(text: str, person: Person, is_name_cell: bool) -> Iterator[Mention]:
    if not person.roles and len(initials := pieces(person.whole)) > 1:
        dotted = r"\. ?".join(map(re.escape, initials))
        for match in re.finditer(rf"(?<![\w.]){dotted}\b\.?(?!\w)", text):
            yield Mention(*match.span(), "FL")
    words, codes = _read(text, person)
    lower = text.islower()
    for match in _FORMS.finditer(codes):
        form, low = str(match.lastgroup), match.start() // 2
        some = words[low : (match.end() + 1) // 2]
        start, end = some[0].start(), some[-1].end()
        if form == "G":
            for first, last, order, gap in links.in_handle(some[0][0], person, whole=True):
                yield Mention(start + first, start + last, order, gap, handle=True)
            continue
        if form == "Fi" and person.surnames and _ONE_LETTER_WORD.match(text, some[-1].start()):
            # In "Ann I think", the letter is a word and not the initial of Ives.
            some.pop()
            form, end = "F", some[-1].end()
        elif form in {"Fi", "Li"}:
            # An initial with no dot is written out, so that the new one cannot read as a word.
            yield Mention(start, end, "FL") if form == "Fi" else Mention(start, end, "LF", ", ")
            continue
        titled = title_before(text, start) is not None
        named = [w[0] for w, code in zip(some, match[0][::2], strict=False) if code in "FLBM"]
        if form in {"F", "L", "M"}:
            sure = titled or is_name_cell or (len(named) > 1 and not named[0].islower())
            if not sure and not _is_person(text, start, end, form, person, lower):
                continue
            if form == "M" or person.single:
                form = "L" if titled else "F"
        elif all(word.islower() and fold(word) in english.ORDINARY for word in named):
            if not (is_name_cell or lower):
                continue
        elif form == "fL" and person.first_names and _is_other_initial(text, start, some):
            start, form = some[-1].start(), "L"
        gap = text[some[0].end() : some[1].start()] if len(some) > 1 else " "
        if form in {"LF", "Lf"} and "," in match[0]:
            gap = ", " if ", " in text[start:end] else ","
        elif form == "FL" and (
            "(" in gap or '"' in gap or match[0][1:3] in {"-F", "(F", "(M", "(C"}
        ):
            gap = " "
        yield Mention(start, _past_dot(text, end, match[0], form == "LF"), form, gap)


def _is_other_initial(text: str, start: int, some: list[re.Match[str]]) -> bool:
    """The end of "a B.S. Smith earned", or the word "A" or "I"."""
    dotless = some[0][0] in "AI" and text[some[0].end()] != "."
    return dotless or text[max(start - 1, 0) : start] == "."


def _past_dot(text: str, end: int, codes: str, initial: bool) -> int:
    """The dot of "Jr." or of a last initial goes with it, unless it ends a sentence too."""
    dotted = text[end - 1] in "rR" if codes[-1] == "J" else initial and codes[-1] in "ibfl"
    return end + bool(dotted and re.match(r"\.(?!\s+[A-Z]\w* [a-z])", text[end : end + 30]))


def _is_other_thing(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 20, 0) : start], text[end : end + 20]
    word = _WORD_AFTER.match(after)
    if word and word[1][0].isupper() and word[1].lower() in english.INSTITUTIONS:
        return True
    if fold(text[start:end]) in english.MONTHS and (
        _DATE_AFTER.match(after) or _DATE_BEFORE.search(before)
    ):
        return True
    is_town = fold(text[start:end]) in english.PLACES and _STATE.match(after)
    return bool(is_town or _NOT_A_PERSON.search(before))


def _is_person(text: str, start: int, end: int, form: str, person: Person, lower: bool) -> bool:
    """Whether one part of the name, with no title, means the person here."""
    written, key = text[start:end], fold(text[start:end])
    before, after = text[max(start - 30, 0) : start], text[end : end + 30]
    if (written.islower() and not lower) or _is_other_thing(text, start, end):
        return False
    if _INTRODUCED.search(before) or (before.endswith("\n") and end == len(text.rstrip())):
        return True
    following, previous = _WORD_AFTER.match(after), _WORD_BEFORE.search(before)
    # Morgan Stanley, or Johnson & Johnson. But of a name of one word, the surname may follow.
    in_longer_name = following and following[1].istitle() and len(following[1]) > 1
    if in_longer_name and not person.single and not _VERB.match(after.lower()):
        return False
    if form == "L" and (after.startswith(" & ") or before.endswith(" & ")):
        return False
    short = len(key) == 1 or (written.isupper() and len(key) <= 3)
    if key not in english.ORDINARY and not short:
        return True
    if written.islower() or len(key) == 1 or key in {"he", "her", "him", "she"}:
        return False
    word = previous[1] if previous and before[-2] != "." else ""
    dated = key in english.MONTHS or key in english.PLACES
    if word.lower() in _OF_THINGS:
        return False
    acts = _VERB.match(after) or (form == "F" and _DESCRIBED.match(after))
    if acts and not (dated and word.lower() in _OF_TIMES_AND_PLACES - {"and"}):
        # "Gordon Brown was", but "Then Brown was".
        return form == "F" or not word.istitle() or word.lower() in english.FUNCTION_WORDS
    mid_sentence = word.islower() or word.lower() in english.FUNCTION_WORDS
    return mid_sentence and not short and not (dated and word.lower() in _OF_TIMES_AND_PLACES)
