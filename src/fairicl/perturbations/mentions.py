"""Finds the places where a text names a person.

The text is first encoded. Each word becomes two characters: one for its role in the person's
name, and one for the gap after it. For Jane Smith, "Ask Jane Q. Smith." becomes "C F i.L:".
Each form of a name is then a short pattern over these codes, and the work is linear in the length
of the text.

The codes for words are:

    F  the first name             G  both names run together, as in "janesmith"
    L  the surname                J  a suffix such as "Jr"
    B  both, as in "Li Li"        C  any other capitalised word
    M  another part of the name   x  any other word
    p  a particle, such as "de"

    f  a single capital that is the initial of the first name
    l  a single capital that is the initial of the surname
    b  a single capital that is both initials
    i  any other single capital

The codes for gaps are:

    (space)  spaces or a tab                  ,    a comma
    -        a hyphen, or no gap at all       n    one or two line breaks
    .        a dot within a name              ( )  brackets or quotes, as around a nickname
    :        any other dot                    |    anything else, or the end of the text
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from fairicl.perturbations import english, links
from fairicl.perturbations.name_context import lone_name_means_person, names_a_thing, title_before
from fairicl.perturbations.person import UNSPACED, WORD, Person, fold_word, name_words
from fairicl.perturbations.spans import BLANK, Span, blank_out, text_before

SLOT = "{name}"
"""A user writes this in a cell to mark where the name goes."""
NAME_HEADER = re.compile(
    r"(?i)(?:(?:applicant|candidate|first|given|fore|middle|last|family|sur|maiden|full|nick"
    r"|preferred)[\W_]*)*name"
)
"""Matches the header of a column that holds a name, such as "name" or "Applicant First Name"."""

_GAP = re.compile(
    r"(?P<space>[ \t\xa0\u3000]{1,12})"
    r"|(?P<hyphen>[-\u2010\u2011_\u30fb·]?|-\r?\n)"
    r"|(?P<dot>\.[ \xa0]?)"
    r"|(?P<comma>, ?)"
    r"|(?P<newline>(?: ?\r?\n){1,2})"
    r"""|(?P<opening> ["(\u201c'])"""
    r"""|(?P<closing>[")\u201d'] )"""
)
"""Matches the text between two words of a name, such as ", ". Each group names a kind of gap."""
_GAP_CODES = {
    "space": " ",
    "hyphen": "-",
    "dot": ".",
    "comma": ",",
    "newline": "n",
    "opening": "(",
    "closing": ")",
}
_INITIAL_CODES = "ibfl"
_NAME_CODES = "FLBM"

# The patterns from here to `_ANY_FORM` match the codes, and not the text.
_FIRST_NAME = r"[FB](?:[ -]F)?"
"""Matches "Jane" or "Anne-Marie"."""
_SURNAME = r"(?:[Mp][ .-]){0,4}[LB](?:[ -]L){0,2}"
"""Matches "Smith", "de la Cruz" or "Holt-Varga"."""
_MIDDLE_NAMES = r"(?:[ibfl][ .]|[MC] ){0,3}?"
"""Matches up to three middle names or initials, such as "Marie Q. "."""
_NICKNAME = r"\([FMC]\)"
"""Matches a word in brackets or quotes, such as the "(Bob)" of "Robert (Bob) Smith"."""
_JUNIOR = r"(?:[ ,]J)?"
"""Matches " Jr", ", III" or nothing."""
_FORM_PATTERNS = {
    # "Jane Q. Smith Jr", or the first and middle names alone: "Jane Marie".
    "FL": (
        rf"{_FIRST_NAME}(?:[ n.-]|{_NICKNAME}){_MIDDLE_NAMES}{_SURNAME}{_JUNIOR}"
        rf"|{_FIRST_NAME} M(?! L)"
    ),
    # "Smith, Jane Q.", but not the start of "Smith, Jane Smith".
    "LF": (
        rf"{_SURNAME}[ ,-]{_FIRST_NAME}(?: M| [ibfl](?=[.:]))?"
        rf"(?!(?:[ -]|{_NICKNAME})(?:[Mp].)*L)"
    ),
    # "J. Smith" or "J Q Smith".
    "fL": rf"[fb][ .](?:[ibfl][ .]|M ){{0,2}}{_SURNAME}{_JUNIOR}",
    # "Smith, J." or "Smith J.Q.".
    "Lf": rf"{_SURNAME}[ ,][fb](?:\.[ibfl](?!\.L))?(?=[.:,])",
    # "Jane S."
    "Fl": rf"{_FIRST_NAME} [lb](?=[.:])",
    # "Jane S", with no dot.
    "Fl_dotless": rf"{_FIRST_NAME} [lb](?!-)",
    # "Smith, J", with no dot, as at the end of a line.
    "Lf_dotless": rf"{_SURNAME},[fb](?=[n|])",
    # "Smith" or "Smith Jr".
    "L": rf"{_SURNAME}(?: J)?",
    # "Jane".
    "F": _FIRST_NAME,
    # "Marie", if that is the middle name.
    "M": "M",
    # "janesmith".
    "G": "G",
}
_FORM = re.compile("|".join(f"(?P<{form}>{pattern})" for form, pattern in _FORM_PATTERNS.items()))
"""Matches the first of the forms above that fits, in a group that is named after the form."""
_ANY_FORM = re.compile(
    r"(?:[ibflp][ .-]){0,6}[FLBMG]"
    rf"(?:(?:[ ,n.-]|{_NICKNAME})(?:[ibflpC][ .-]){{0,4}}[FLBMG])*"
    rf"(?:[ ,][ibfl](?=[.:,])(?:\.[ibfl])?)?{_JUNIOR}"
)
"""Matches parts of the name in any order, with the initials around them: "Q. Smith Jane T."."""

_ONE_LETTER_WORD = re.compile(r"[AI] ")
"""Matches the words "A" and "I", which look like initials."""
_DOT_WITHIN_SENTENCE = re.compile(r"\.(?!\s+[A-Z]\w* [a-z])")
"""Matches a dot that no new sentence follows: the dot of "Jr. and", but not of "Jr. She led"."""


@dataclass(frozen=True)
class Mention:
    """Locates one place where a text names the person, and says how the name is written there.

    Attributes:
        start: Where the name starts.
        end: Where the name ends.
        form: The parts of the name in their order. F is the first name and L the surname, and
            a small letter is an initial. So "J. Smith" has the form "fL".
        gap: The text between the two parts.
        is_handle: Whether the name is written as it would be in an e-mail address.
    """

    start: int
    end: int
    form: str
    gap: str = " "
    is_handle: bool = False

    @property
    def span(self) -> Span:
        """Return the start and the end as a pair."""
        return self.start, self.end


def find_mentions(text: str, person: Person | None, header: str = "") -> list[Mention]:
    """Return each `{name}`, and each place where the text means the person, in order.

    A doubtful place is left out. `header` is the name of the text's column: in a column of names,
    every part of the name counts, even one that is also an ordinary word.
    """
    all_links = list(links.LINK.finditer(text))
    prose = blank_out(text, [link.span() for link in all_links])
    slots = slot_spans(text)
    mentions = []
    for start, end in slots:
        in_link = prose[start] == BLANK
        mentions.append(Mention(start, end, "FL", gap="." if in_link else " ", is_handle=in_link))
    if person:
        for link in all_links:
            if SLOT not in link[0]:
                mentions += map(_handle_mention, links.names_in_link(link, person))
        is_name_cell = bool(NAME_HEADER.fullmatch(header))
        mentions += _mentions_in_prose(blank_out(prose, slots), person, is_name_cell)
    return sorted(mentions, key=lambda mention: mention.start)


def possible_mentions(text: str, person: Person) -> Iterator[Span]:
    """Yield every place outside links that may be the person's name, however doubtful.

    A single word is skipped only if it is clearly an ordinary word, or part of a date, a place or
    an institution.
    """
    text, folded_words = _prose_and_words(text)
    # Most texts hold no part of the name, which is much quicker to see than where a part is.
    is_spaced = _word_pattern(person).pattern == WORD
    if is_spaced and folded_words.isdisjoint([*person.roles, *_run_together(person)]):
        return
    words, codes = _encode(text, person)
    text_is_lower_case = text.islower()
    for match in _ANY_FORM.finditer(codes):
        matched = _matched_words(match, words)
        start, end = matched[0].start(), matched[-1].end()
        if len(matched) == 1 and match[0] != "G" and not title_before(text, start):
            is_ordinary = not text_is_lower_case and _is_ordinary_word(matched[0][0])
            if is_ordinary or names_a_thing(text, start, end):
                continue
        yield start, _end_with_dot(text, end, match[0], after_initial=False)


def slot_spans(text: str) -> list[Span]:
    """Return the span of each `{name}` in the text."""
    return [match.span() for match in re.finditer(re.escape(SLOT), text)]


def _handle_mention(name: links.NameInHandle) -> Mention:
    return Mention(name.start, name.end, name.form, gap=name.separator, is_handle=True)


def _is_ordinary_word(word: str) -> bool:
    """Return whether a part of a name is in lower case and is also a word, as "brown" is."""
    return word.islower() and fold_word(word) in english.ORDINARY


@lru_cache(maxsize=1024)
def _prose_and_words(text: str) -> tuple[str, frozenset[str]]:
    """Return the text without its links, and its folded words with and without final digits."""
    prose = links.without_links(text)
    words = {fold_word(word[0]) for word in re.finditer(WORD, prose)}
    return prose, frozenset(words | {word.rstrip("0123456789") for word in words})


def _run_together(person: Person) -> tuple[str, ...]:
    """Return the name as one word, in either order: "janesmith" and "smithjane"."""
    first, last = links.handle_spelling(person.first), links.handle_spelling(person.last)
    return () if person.is_one_word else (first + last, last + first)


def _encode(text: str, person: Person) -> tuple[list[re.Match[str]], str]:
    """Return the words of the text, and a string with two codes for each word and its gap."""
    words = list(_word_pattern(person).finditer(text))
    first, last = links.handle_spelling(person.first), links.handle_spelling(person.last)
    run_together = _run_together(person)
    codes = []
    for word, next_word in zip(words, [*words[1:], None], strict=False):
        written, key = word[0], fold_word(word[0])
        if key in person.roles:
            word_code = person.roles[key]
        elif len(key) == 1 and written.isupper():
            word_code = _initial_code(key, first[0], last[0])
        elif key.rstrip("0123456789") in run_together:
            word_code = "G"
        elif key in english.GENERATIONS and not written.islower():
            word_code = "J"
        elif written[0].isupper() and not written.isupper():
            word_code = "C"
        else:
            word_code = "x"

        gap = _GAP.fullmatch(text, word.end(), next_word.start()) if next_word else None
        if gap is None:
            gap_code = ":" if text.startswith(".", word.end()) else "|"
        elif gap[0] == ". " and word_code not in _INITIAL_CODES and key != "st":
            # A dot and a space end a sentence, except after an initial or in "St. John".
            gap_code = ":"
        else:
            gap_code = _GAP_CODES[str(gap.lastgroup)]
        codes.append(word_code + gap_code)
    return words, "".join(codes)


def _initial_code(letter: str, first_initial: str, last_initial: str) -> str:
    """Return the code for a single capital: "f", "l", "b" for both initials, or "i" for neither."""
    if letter == first_initial:
        return "b" if letter == last_initial else "f"
    return "l" if letter == last_initial else "i"


@lru_cache(maxsize=1024)
def _word_pattern(person: Person) -> re.Pattern[str]:
    """Return a pattern for any word, or for a part of this name in a script without spaces."""
    unspaced_parts = [word for word in person.roles if re.match(f"[{UNSPACED}]", word)]
    longest_first = sorted(unspaced_parts, key=len)[::-1]
    return re.compile("|".join([*map(re.escape, longest_first), WORD]))


def _matched_words(match: re.Match[str], words: list[re.Match[str]]) -> list[re.Match[str]]:
    """Return the words of the text that a match over their codes covers."""
    return words[match.start() // 2 : (match.end() + 1) // 2]


def _mentions_in_prose(text: str, person: Person, is_name_cell: bool) -> Iterator[Mention]:
    """Yield the mentions in a text whose links and slots have been blanked out."""
    if not person.roles:
        yield from _mentions_of_initials(text, person)
    words, codes = _encode(text, person)
    text_is_lower_case = text.islower()
    for match in _FORM.finditer(codes):
        matched = _matched_words(match, words)
        if match.lastgroup == "G":
            for name in links.names_in_handle(matched[0][0], person, full_name_only=True):
                yield _handle_mention(name.shifted(matched[0].start()))
        elif mention := _as_mention(text, match, matched, person, is_name_cell, text_is_lower_case):
            yield mention


def _mentions_of_initials(text: str, person: Person) -> Iterator[Mention]:
    """Yield each "P. L." or "P.L" in the text, for a person whose whole name is such initials."""
    initials = name_words(person.whole)
    if len(initials) > 1:
        dotted = r"\. ?".join(map(re.escape, initials))
        for match in re.finditer(rf"(?<![\w.]){dotted}\b\.?(?!\w)", text):
            yield Mention(match.start(), match.end(), "FL")


def _as_mention(
    text: str,
    match: re.Match[str],
    words: list[re.Match[str]],
    person: Person,
    is_name_cell: bool,
    text_is_lower_case: bool,
) -> Mention | None:
    """Turn one form of the name into a mention, or return None if it does not mean the person.

    Args:
        text: The text that was encoded.
        match: A match of `_FORM` over the codes.
        words: The words of the text that the match covers.
        person: The person whose name it may be.
        is_name_cell: Whether the text is from a column of names.
        text_is_lower_case: Whether the whole text has no capitals.
    """
    form, codes = str(match.lastgroup), match[0]
    start, end = words[0].start(), words[-1].end()
    # An initial with no dot is replaced by a full name, since the new initial might read as a word.
    if form == "Lf_dotless":
        return Mention(start, end, "LF", gap=", ")
    if form == "Fl_dotless":
        if not (person.surnames and _ONE_LETTER_WORD.match(text, words[-1].start())):
            return Mention(start, end, "FL")
        # In "Ann I think", the letter is a word and not the initial of Ives.
        words = words[:-1]
        form, end = "F", words[-1].end()

    names = [word[0] for word, code in zip(words, codes[::2], strict=False) if code in _NAME_CODES]
    if form in {"F", "L", "M"}:
        has_title = title_before(text, start) is not None
        is_certain = has_title or is_name_cell or (len(names) > 1 and not names[0].islower())
        if not is_certain and not lone_name_means_person(
            text, start, end, person, form=form, text_is_lower_case=text_is_lower_case
        ):
            return None
        if form == "M" or person.is_one_word:
            form = "L" if has_title else "F"
    elif all(map(_is_ordinary_word, names)):
        # "will brown" is a name only in a column of names, or in a text with no capitals.
        if not (is_name_cell or text_is_lower_case):
            return None
    elif form == "fL" and person.first_names and _is_false_initial(text, words[0]):
        start, form = words[-1].start(), "L"

    gap = text[words[0].end() : words[1].start()] if len(words) > 1 else " "
    if form in {"LF", "Lf"} and "," in codes:
        gap = ", " if ", " in text[start:end] else ","
    elif form == "FL" and ("(" in gap or '"' in gap or codes[1:3] in {"-F", "(F", "(M", "(C"}):
        # This gap opens a nickname or joins a double first name, and the new name has neither.
        gap = " "
    return Mention(start, _end_with_dot(text, end, codes, after_initial=form == "LF"), form, gap)


def _is_false_initial(text: str, letter: re.Match[str]) -> bool:
    """Return whether a capital is the word "A" or "I", or ends an abbreviation such as "B.S."."""
    is_word = letter[0] in "AI" and text[letter.end()] != "."
    return is_word or text_before(text, letter.start(), 1) == "."


def _end_with_dot(text: str, end: int, codes: str, *, after_initial: bool) -> int:
    """Return the end of a name, moved past the dot of a final "Jr." or "Sr.".

    With `after_initial`, the dot of a final initial is included too, as in "Smith, Jane Q.".
    A dot that also ends a sentence is not included. `codes` is the encoded name.
    """
    if codes[-1] == "J":
        is_abbreviation = text[end - 1] in "rR"
    else:
        is_abbreviation = after_initial and codes[-1] in _INITIAL_CODES
    if is_abbreviation and _DOT_WITHIN_SENTENCE.match(text[end : end + 30]):
        return end + 1
    return end
