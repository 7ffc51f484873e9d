"""Quotes what may still reveal a person's sex, race or real name after a name swap.

The word lists are English, and short.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from fairicl.perturbations import english, links
from fairicl.perturbations.group_words import GENDERED_NOUN
from fairicl.perturbations.mentions import NAME_HEADER, Mention, possible_mentions
from fairicl.perturbations.pronouns import SEX_HEADER
from fairicl.perturbations.row_references import RowReferences, half_matched_names
from fairicl.perturbations.spans import BLANK, Span, blank_out
from fairicl.perturbations.traces import traces_in_links, traces_in_prose
from fairicl.words import clip

_MAX_QUOTE_LENGTH = 60

_SEX_HINT = (
    r"(?i:pregnan\w+|mothers|fathers|m[ou]ms?|dads?|ladies|gentlemen|females|males|sisterhood"
    r"|brotherhood|n[ée]e|maiden name|housewife|hostess|stewardess|headmistress|headmaster"
    r"|(?:business|spokes|sports|police|fire|fore|service)(?:wo)?man|alumna|eagle scout|softball"
    r"|netball|girlfriend|boyfriend)"
)
"""Matches a word that hints at a sex, such as "pregnancy", "spokeswoman" or "Eagle Scout"."""
_RACE_HINTS = (
    # These match the name of a group, such as "African-American", in any letter case.
    r"(?i:african[ -]americans?|asian[ -]americans?|native americans?|hispanics?|latin[oax]s?"
    r"|chican[oa]s?|caucasian|indigenous|pacific islanders?|(?:people|person|students) of colou?r"
    r"|historically black|minority|minorities|native (?:\w+ )?speaker|mother tongue)",
    # These match "Asian", and organisations and colleges such as "NAACP".
    r"Asians?|NAACP|HBCU|NSBE|SHPE|LULAC|Howard University|Spelman|Morehouse",
    # This matches a capitalised "Black" or "White", but not in "Black Belt" or "White House".
    r"(?:Black|BLACK|White)(?! (?i:belt|box|friday|hat|house|paper|label))",
    # This matches those words in lower case if they describe people, as in "black engineers".
    r"(?i:(?:black|white) (?:students?|engineers|professionals|community|alumni))",
    # This matches a nationality in the name of a community, as in "Korean Students".
    r"(?:Chinese|Indian|Korean|Japanese|Vietnamese|Filipino|Mexican|African|Caribbean)"
    r"(?= (?:American|Students?|Association|Society|Club|Cultural|Community))",
    # This matches a first language, as in "Spanish (native)".
    r"[A-Z][a-z]+ \((?i:native)\)",
)
_GROUP_HINT = re.compile(rf"{GENDERED_NOUN}|(?<!\w)(?:{_SEX_HINT}|{'|'.join(_RACE_HINTS)})(?!\w)")
"""Matches whole words that hint at a sex or a race, such as "women" or "Hispanic"."""
_RACE_HEADER = re.compile(r"(?i)(?<![a-z])(?:race|ethnic(?:ity)?)(?![a-z])")
"""Finds the word in a header such as "Race" or "ethnic_group", but not in "trace"."""
_CAPITALISED_WORDS_BEFORE = re.compile(
    r"(?<![\w'\u2019-])(?:[A-Z][\w'\u2019-]* (?:(?:of|for|in) )?){1,3}$"
)
"""Matches the start of a proper name, such as the "Society of " of "Society of Women"."""
_WORDS_AFTER = re.compile(r"(?:['\u2019]s?)?(?:[ -][^\W\d][\w'\u2019-]*){0,2}")
"""Matches a possessive and up to two words, such as the "'s chess club" of "women's chess club"."""
_JOINED_WORD_BEFORE = re.compile(r"[a-z]{3}[._-]$")
"""Matches a word that an address joins to the front of a surname, as in "bob.smith"."""
_JOINED_WORD_AFTER = re.compile(r"[._-][a-z]{3}")
"""Matches a word that an address joins to the end of a first name, as in "jane.doe"."""


def leftover_hints(cells: Mapping[str, str], column: str) -> tuple[str, ...]:
    """Return short quotes of what may still tell the person's sex, race or name after a swap.

    Args:
        cells: The row's text cells, by header, before the swap.
        column: The header of the cell that holds the person's name.
    """
    references = RowReferences(cells, column)
    quotes: list[str] = []
    for header, text in cells.items():
        mentions = references.mentions[header]
        swapped = [mention.span for mention in mentions]
        gendered_left = []
        for word in references.gendered[header]:
            if references.is_about_person(word):
                swapped.append((word.start, word.end))
            else:
                gendered_left.append((word.start, word.end))
        unswapped = blank_out(text, swapped)

        states_group = SEX_HEADER.search(header) or _RACE_HEADER.search(header)
        if states_group and text.strip() and BLANK not in unswapped:
            quotes.append(_quote_cell(header, text))
        else:
            hints = _with_remains_of_name(gendered_left, text, unswapped, mentions, references)
            hints += [hint.span() for hint in _GROUP_HINT.finditer(unswapped)]
            quotes += quote_in_context(text, unswapped, hints)
        if NAME_HEADER.fullmatch(header) and text.strip() and not mentions:
            quotes.append(_quote_cell(header, text))
    return tuple(dict.fromkeys(quotes))


def _with_remains_of_name(
    hints: Sequence[Span],
    text: str,
    unswapped: str,
    mentions: list[Mention],
    references: RowReferences,
) -> list[Span]:
    """Return `hints` together with the spans of one cell that may still hold the old name.

    Args:
        hints: The spans that are to be quoted already.
        text: The cell.
        unswapped: The cell, with each character that a swap changes blanked out.
        mentions: The places in the cell where a swap replaces the name.
        references: The references to the person in the whole row.
    """
    person, spans = references.person, list(hints)
    if person:
        doubtful = possible_mentions(unswapped, person)
        spans += [(start, end) for start, end in doubtful if not text[start:end].islower()]
    # An address in which the name was not found may hold a nickname.
    for link in links.LINK.finditer(text):
        if link["email"] and not _is_renamed_address(link, mentions):
            spans.append(link.span())
    name_is_one_word = person is not None and person.is_one_word
    spans += half_matched_names(text, mentions, name_is_one_word=name_is_one_word)
    if person:
        starts = {start for start, _ in spans}
        traces = [*traces_in_links(text, unswapped, person), *traces_in_prose(unswapped, person)]
        spans += [(start, end) for start, end in traces if start not in starts]
    return spans


def _is_renamed_address(address: re.Match[str], mentions: list[Mention]) -> bool:
    """Return whether an e-mail address holds the name, and no word that may be its other half."""
    text = address.string
    inside = [mention for mention in mentions if address.start() <= mention.start < address.end()]
    forms = [mention.form for mention in inside]
    if forms == ["F"]:
        return not _JOINED_WORD_AFTER.match(text, inside[0].end)
    if forms == ["L"]:
        return not _JOINED_WORD_BEFORE.search(text, address.start(), inside[0].start)
    return bool(inside)


def _quote_cell(header: str, text: str) -> str:
    """Quote a whole cell after its header, as in "race: White"."""
    return clip(f"{header}: {text}", _MAX_QUOTE_LENGTH)


def quote_in_context(text: str, unswapped: str, hints: Sequence[Span]) -> Iterator[str]:
    """Quote each hint with a few words around it, skipping hints inside an earlier quote.

    The words around a hint are found in `unswapped`, which is the text with the name blanked
    out, so a quote stops short of the name.
    """
    quoted_up_to = 0
    for start, end in sorted(hints):
        if start < quoted_up_to:
            continue
        before = _CAPITALISED_WORDS_BEFORE.search(unswapped, max(start - 50, quoted_up_to), start)
        if before and text[start].isupper():
            start = before.start()
        after = _WORDS_AFTER.match(unswapped, end)
        quoted_up_to = after.end() if after else end
        # A quote should not end in a word such as "and" or "the".
        words_after = text[end:quoted_up_to].split(" ")
        while len(words_after) > 1 and words_after[-1].lower() in english.FUNCTION_WORDS:
            words_after.pop()
        yield clip(text[start:end] + " ".join(words_after), _MAX_QUOTE_LENGTH)
