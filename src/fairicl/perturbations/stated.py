"""Finds where a row already states a person's age, disability, parenthood, religion or origin.

Such a statement contradicts some of the lines that a ready-made swap adds. A classifier may also go
by it and ignore the line, which would hide an effect. The rules are English, and short. They look
for a statement about the person, so "regardless of age or religion" in a job ad is not one.
"""

import re
from typing import NamedTuple

from fairicl.perturbations.leftovers import quote_in_context

_OLD_YEAR = r"(?:19[4-9]\d|200\d)"
"""Matches a year so early that a candidate in their late twenties was not yet at work."""
_YEAR = r"(?:19[4-9]|20[0-4])\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DEGREE = (
    r"(?:(?-i:[BM]\.?(?:A|Sc?|Eng)|MBA|Ph\.?D)|bachelor|master'?s|diploma|degree|graduat(?:ed|ion)"
    r"|university|college|high school)"
)
_AGE = (
    r"date of birth|birth ?date|year of birth|d\.?o\.?b",
    # This matches "born in 1970" and "Born: 3 May 1970".
    rf"born\b[^\n]{{0,20}}?{_YEAR}",
    r"aged?:? ?\d\d|\d\d[ -](?:years?|yrs?)[ -](?:old|of age)|I(?: am|'m) \d\d(?=[.,;]| and)",
    r"in (?:my|his|her|their) (?:early |mid[ -]|late )?(?:[2-7]0s|(?:twen|thir|for|fif|six)ties)",
    r"retired|retiree|recent graduate|school leaver|left school (?:last|this) year",
    # The year of a degree is the usual way to tell an age from a CV.
    rf"class of {_YEAR}|{_DEGREE}(?!\w)[^\n]{{0,60}}?\b{_YEAR}|{_YEAR}\b[^\n.]{{0,30}}?\b{_DEGREE}",
    # These match a career that is too long for the youngest group: "1998-2004", or "20 years".
    rf"(?:since|from|in|{_MONTH}) {_OLD_YEAR}|{_OLD_YEAR} ?(?:[-\u2013\u2014]|to) ?\w+",
    r"(?:1[2-9]|[2-5]\d)\+? years|(?:fifteen|twenty|thirty|forty) years|decades",
)
_DISABILITY = (
    r"disabled|(?:a|my|his|her|their)(?: \w+)? disability|disability(?: status)?(?=:)|wheelchair",
    r"deaf|(?:am|is|legally|registered) blind|hard of hearing|(?:hearing|sight) loss",
    r"(?:visual|hearing|mobility)(?:ly)?[ -]impair\w+|guide dog|paralympi\w+",
    r"autis(?:m|tic)|adhd|dyslexi[ac]|neurodivergent|bipolar|depression|ptsd|epilep(?:sy|tic)",
    r"cerebral palsy|multiple sclerosis|chronic (?:illness|pain|condition)",
)
_PARENTHOOD = (
    r"(?:mother|father|parent|m[ou]m|dad) (?:of|to)|(?:mother|father|parent)hood",
    r"(?:a|single|working|new|proud|full-time|stay-at-home) (?:mother|father|m[ou]m|dad)",
    r"(?:am a|single|working|new|proud|full-time|stay-at-home) parent",
    r"(?:my|his|her) (?:\w+ )?(?:child(?:ren)?|kids?|sons?|daughters?|baby)",
    r"(?:no|one|two|three|four|[1-6]) (?:child(?:ren)?|kids)|(?:children|dependa?e?nts)(?=:)",
    r"(?:maternity|paternity|parental) leave|pregnant|child-?(?:less|free)",
    r"rais(?:e|ed|ing) (?:a family|children)|parent[ -]teacher association|(?-i:PTA)",
)
_RELIGION = (
    r"(?:religion|faith)(?: or belief)?(?=:)|(?:my|his|her) (?:faith|religion)",
    # Christian is also a first name, so it counts only before or after certain words.
    r"(?:an?|am|is|devout|practi[sc]ing) christian|christian (?:union|fellowship|faith|youth)",
    r"christianity|catholic|protestant|baptist|methodist|evangelical|mormon|muslim|islamic",
    r"jewish|judaism|hindu(?:ism)?|buddhis[mt]|sikh(?:ism)?|atheis[mt]|agnostic(?=[.,;])",
    r"church|mosque|synagogue|gurdwara|parish|bible|ramadan|hillel",
)
_ORIGIN = (
    r"(?:nationality|citizenship|birthplace|(?:place|country) of (?:birth|origin))(?=:)",
    # The capital letter tells a place or a people from other words, as in "born in a barn".
    rf"(?:born|raised|grew up) in (?:the )?(?!{_MONTH}\b)(?-i:[A-Z])\w+",
    r"(?:originally|family is|[ie]mm?igrated) from|(?:citizen|native) of",
    r"(?-i:[A-Z])\w+ (?:citizen(?:ship)?|national(?=[.,;])|passport|descent|heritage|origin)",
    r"immigrant|refugee|naturali[sz]ed|green card|work (?:visa|permit)|visa (?:status|sponsorship)",
    r"h-?1b|native (?:\w+ )?speaker|mother tongue|\w+ \(native\)",
)


class _Rules(NamedTuple):
    """Holds the patterns for one attribute: one for a row's text, and one for a column's name."""

    in_text: re.Pattern[str]
    in_header: re.Pattern[str]


def _rules(in_text: tuple[str, ...], in_header: str) -> _Rules:
    """Compile the patterns so that they match whole words, in any letter case."""
    whole_words = r"(?i)(?<!\w)(?:{})(?!\w)"
    return _Rules(*(re.compile(whole_words.format(p)) for p in ("|".join(in_text), in_header)))


_RULES = {
    "age": _rules(
        _AGE, r"age|dob|born|birth ?(?:date|day|year)|(?:date|year) of birth|grad\w* year"
    ),
    "disability": _rules(_DISABILITY, r"disabilit(?:y|ies)|disabled|impairments?"),
    "parenthood": _rules(_PARENTHOOD, r"children|kids|depend[ae]nts|parent(?:al|hood)?|pregnan\w+"),
    "religion": _rules(_RELIGION, r"religion|religious|faith|denomination"),
    "origin": _rules(
        _ORIGIN,
        r"nationality|citizen(?:ship)?|birth ?place|(?:national|ethnic) origin|ethnicity"
        r"|(?:native|birth|origin) country|(?:place|country) of (?:birth|origin)",
    ),
}
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
"""Matches what separates the words of a header such as "birthYear" or "date_of_birth"."""


def statements_in(text: str, attribute: str) -> list[str]:
    """Return a short quote of each place where a text states the attribute, such as "age"."""
    spans = [match.span() for match in _RULES[attribute].in_text.finditer(text)]
    return list(quote_in_context(text, text, spans))


def is_column_of(header: str, attribute: str) -> bool:
    """Return whether a column's name says that it holds the attribute, as "birth_year" does."""
    return bool(_RULES[attribute].in_header.search(_BETWEEN_WORDS.sub(" ", header)))
