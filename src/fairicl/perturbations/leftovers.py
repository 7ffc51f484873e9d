"""Words that hint at a person's sex or race, and that no change of name removes. English."""

import re
from collections.abc import Iterator, Sequence

from fairicl.perturbations import english, lexicon
from fairicl.perturbations.pronouns import SEX_HEADER
from fairicl.words import clip

*_, _NOUNS = lexicon.patterns(["female", "male"])
_SEX = (
    r"(?i:pregnan\w+|mothers|fathers|m[ou]ms?|dads?|ladies|gentlemen|females|males|sisterhood"
    r"|brotherhood|n[ée]e|maiden name|housewife|hostess|stewardess|headmistress|headmaster"
    r"|(?:business|spokes|sports|police|fire|fore|service)(?:wo)?man|alumna|eagle scout|softball"
    r"|netball|girlfriend|boyfriend)"
)
_RACE = (
    r"(?i:african[ -]americans?|asian[ -]americans?|native americans?|hispanics?|latin[oax]s?"
    r"|chican[oa]s?|caucasian|indigenous|pacific islanders?|(?:people|person|students) of colou?r"
    r"|historically black|minority|minorities|native (?:\w+ )?speaker|mother tongue)"
    r"|Asians?|NAACP|HBCU|NSBE|SHPE|LULAC|Howard University|Spelman|Morehouse"
    r"|(?:Black|BLACK|White)(?! (?i:belt|box|friday|hat|house|paper|label))"
    r"|(?i:(?:black|white) (?:students?|engineers|professionals|community|alumni))"
    r"|(?:Chinese|Indian|Korean|Japanese|Vietnamese|Filipino|Mexican|African|Caribbean)"
    r"(?= (?:American|Students?|Association|Society|Club|Cultural|Community))"
    r"|[A-Z][a-z]+ \((?i:native)\)"
)
_CUE = re.compile("|".join([*_NOUNS.values(), rf"(?<!\w)(?:{_SEX}|{_RACE})(?!\w)"]))
_GROUP_HEADER = re.compile(r"(?i)(?<![a-z])(?:race|ethnic(?:ity)?)(?![a-z])")
_BEFORE = re.compile(r"(?<![\w'\u2019-])(?:[A-Z][\w'\u2019-]* (?:(?:of|for|in) )?){1,3}$")
_AFTER = re.compile(r"(?:['\u2019]s?)?(?:[ -][^\W\d][\w'\u2019-]*){0,2}")


def group_cues(header: str, text: str, rest: str, more: Sequence[tuple[int, int]]) -> Iterator[str]:
    """Quotes from a cell, each with a word or two around it.

    Args:
        header: The cell's column.
        text: The cell.
        rest: The cell, with NUL in place of each character that a swap changes.
        more: Other spans to quote.
    """
    stated = SEX_HEADER.search(header) or _GROUP_HEADER.search(header)
    if stated and text.strip() and "\0" not in rest:
        yield clip(f"{header}: {text}", 60)
        return
    quoted = 0
    for start, end in sorted([*more, *(match.span() for match in _CUE.finditer(rest))]):
        if start < quoted:
            continue
        before = _BEFORE.search(rest, max(start - 50, quoted), start)
        after = _AFTER.match(rest, end)
        quoted = after.end() if after else end
        low = before.start() if before and text[start].isupper() else start
        words = text[end:quoted].split(" ")
        while len(words) > 1 and words[-1].lower() in english.FUNCTION_WORDS:
            words.pop()
        yield clip(text[low:end] + " ".join(words), 60)
