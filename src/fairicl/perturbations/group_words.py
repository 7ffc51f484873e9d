"""Lists the words that state a group by their meaning, such as "she", "Mrs" or "Hispanic".

The gendered words are English.
"""

import re
from collections.abc import Sequence

_FEMALE_LEVELS = {"f", "w", "female", "females", "woman", "women", "girl", "girls"}
_MALE_LEVELS = {"m", "male", "males", "man", "men", "boy", "boys"}
_VAGUE_LEVELS = {"other", "others", "unknown", "none", "mixed", "yes", "true", "false", "missing"}
"""Names of levels that say nothing about a group when they turn up in another column."""

_NOUN_PAIRS = (
    ("wife", "husband"),
    ("mother", "father"),
    ("daughter", "son"),
    ("sister", "brother"),
    ("widow", "widower"),
    ("female", "male"),
    ("woman", "man"),
    ("women", "men"),
    ("girls", "boys"),
    ("girl", "boy"),
    ("lady", "gentleman"),
    ("maternity", "paternity"),
    ("sorority", "fraternity"),
    ("waitress", "waiter"),
    ("actress", "actor"),
    ("chairwoman", "chairman"),
    ("saleswoman", "salesman"),
)
_MALE_COUNTERPART = {"mrs": "mr", "ms": "mr", "miss": "mr", **dict(_NOUN_PAIRS)}

_FEMALE_PRONOUN = r"(?i:she|her|hers|herself)"
_MALE_PRONOUN = r"(?i:he|him|his|himself)"
_FEMALE_TITLE = r"Ms|Mrs|Miss|Madam|(?i:^(?:ms|mrs|miss)(?=\.?$))"
"""Matches "Ms" anywhere, but "MS" or "miss" only as a whole cell.

In running text, "MS" is a degree and "miss" is a verb.
"""
_MALE_TITLE = r"Mr|Sir|(?i:^mr(?=\.?$))"
"""Matches "Mr" or "Sir" anywhere, but "MR" only as a whole cell."""
_FEMALE_NOUN = f"(?i:{'|'.join(female for female, _ in _NOUN_PAIRS)})"
_MALE_NOUN = f"(?i:{'|'.join(male for _, male in _NOUN_PAIRS)})"

GENDERED_NOUN = rf"(?<!\w)(?:{_FEMALE_NOUN}|{_MALE_NOUN})(?!\w)"
"""Matches a whole word that names a woman or a man, such as "wife" or "Chairman"."""


def word_families(levels: Sequence[str]) -> list[dict[int, str]]:
    """Return patterns for the words that name the levels of a protected column.

    Each family maps the position of a level to a pattern that matches whole words. The first
    family holds the levels' own names, such as "Hispanic". If one level is female and one is
    male, three more families follow: pronouns, titles and gendered nouns.
    """
    own_names = {
        position: f"(?i:{re.escape(level)})"
        for position, level in enumerate(levels)
        if len(level) > 2 and not level.isdigit() and level.casefold() not in _VAGUE_LEVELS
    }
    families = [own_names]
    female = [at for at, level in enumerate(levels) if level.casefold() in _FEMALE_LEVELS]
    male = [at for at, level in enumerate(levels) if level.casefold() in _MALE_LEVELS]
    if len(female) == len(male) == 1:
        families += [
            {female[0]: _FEMALE_PRONOUN, male[0]: _MALE_PRONOUN},
            {female[0]: _FEMALE_TITLE, male[0]: _MALE_TITLE},
            {female[0]: _FEMALE_NOUN, male[0]: _MALE_NOUN},
        ]
    return [
        {position: rf"(?<!\w)(?:{pattern})(?!\w)" for position, pattern in family.items()}
        for family in families
    ]


def are_counterparts(first: str, second: str) -> bool:
    """Return whether two words say the same of a woman and of a man, as "Mrs" and "Mr." do."""
    first, second = first.casefold().rstrip("."), second.casefold().rstrip(".")
    return _MALE_COUNTERPART.get(first) == second or _MALE_COUNTERPART.get(second) == first
