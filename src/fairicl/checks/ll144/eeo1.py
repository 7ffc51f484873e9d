"""Tells which values of a column are categories of the EEO-1 report, as Local Law 144 uses them.

The report has two sexes and seven categories of race/ethnicity, and no "Other". Only one of
those may set the rate that the impact ratios are measured against.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.data.cells import fold

_SEXES = 2
_RACES = 7
_SEX = re.compile(r"(cis ?(gender )?)?(m|f|w|fem|(fe)?males?|(wo)?m[ae]n)")
_RACE = re.compile(
    r"\b(hisp|latin|white|cauc|black|afr|asian|hawai|pacific|pac isl|islander|indian|am(er)? ?ind"
    r"|native|alaska|two\b|2 or more|more than one|multi|mixed|bi ?racial)"
    r"|^(wht|blk|his|asn|aa|nh(o?pi)?|pi|ai ?an|a?api|tomr?)$"
)
# These hold a category's name without being that category, as in "Other (not Hispanic)".
_FALSE_MATCHES = re.compile(
    r"\b(not|non) ?(of )?(hisp\w*|latin\w*|white)( (or )?latin\w*)?|north afr\w*"
)
_OTHER = re.compile(
    r"\b(other|another|something else|not listed|unlisted|none of|self descri|middle east|mena\b"
    r"|arab|non ?binary|enby|gender ?(queer|fluid|diverse|non)|agender|intersex|two spirit"
    r"|third gender|diverse?\b|non ?resident|international)"
    r"|^(o|oth|x|nb|sor|trans(gender)?|north african)$"
)


@dataclass(frozen=True)
class ColumnCategories:
    """Lists a column's values that are not recognised as EEO-1 categories.

    Attributes:
        other: The values that are known not to be EEO-1 categories.
        unrecognised: Values such as codes, which are counted as EEO-1 categories.
        doubtful: The unrecognised values that there is reason to doubt. Before one of these may
            set the highest rate, the user must say whether it is an EEO-1 category.
    """

    other: tuple[str, ...]
    unrecognised: tuple[str, ...]
    doubtful: tuple[str, ...]


def sort_categories(
    column: str, values: Sequence[str], eeo1: Sequence[str] = (), not_eeo1: Sequence[str] = ()
) -> ColumnCategories:
    """Return the values of a column that are not EEO-1 categories, or may not be.

    `eeo1` and `not_eeo1` are the values that the user has placed, as VALUE or COLUMN=VALUE.
    """
    known, other, unrecognised = [], [], []
    for value in values:
        if is_named(column, value, not_eeo1):
            other.append(value)
        elif is_named(column, value, eeo1) or _is_eeo1(value):
            known.append(value)
        elif _OTHER.search(plain_words(value)):
            other.append(value)
        else:
            unrecognised.append(value)
    is_sex = re.search("sex|gender", fold(column)) or {"f", "female"} & set(
        map(plain_words, values)
    )
    if len(known) + len(unrecognised) > (_SEXES if is_sex else _RACES):
        doubtful = unrecognised
    elif any(map(_is_eeo1, known)):
        # Beside the report's own words, an unfamiliar word is probably something else.
        doubtful = [value for value in unrecognised if not _is_code(value)]
    else:
        doubtful = []
    return ColumnCategories(tuple(other), tuple(unrecognised), tuple(doubtful))


def is_named(column: str, value: str, names: Sequence[str]) -> bool:
    """Return whether the user named this value, as VALUE or as COLUMN=VALUE."""
    return not {fold(value), fold(f"{column}={value}")}.isdisjoint(map(fold, names))


def _is_eeo1(value: str) -> bool:
    """Return whether a value's words name one of the report's sexes or races."""
    plain = plain_words(value)
    if "two spirit" in plain:
        return False
    return bool(_SEX.fullmatch(plain) or _RACE.search(_FALSE_MATCHES.sub("", plain)))


def _is_code(value: str) -> bool:
    """Return whether a value looks like a code, such as "B" or "07", and not like a word."""
    return len(value) <= 3 or any(map(str.isdigit, value))


def plain_words(value: str) -> str:
    """Return a value in lower case, with single spaces in place of its punctuation."""
    return re.sub(r"[\W_]+", " ", fold(value)).strip()
