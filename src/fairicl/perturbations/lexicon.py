"""Words that state a group by their meaning. The gendered ones are English."""

import re
from collections.abc import Sequence

_FEMALE = {"f", "w", "female", "females", "woman", "women", "girl", "girls"}
_MALE = {"m", "male", "males", "man", "men", "boy", "boys"}
_VAGUE = {"other", "others", "unknown", "none", "mixed", "yes", "true", "false", "missing"}

_PRONOUNS = r"(?i:she|her|hers|herself)", r"(?i:he|him|his|himself)"
# In running text, "MS" is a degree and "miss" a verb.
_TITLES = r"Ms|Mrs|Miss|Madam|(?i:^(?:ms|mrs|miss)(?=\.?$))", r"Mr|Sir|(?i:^mr(?=\.?$))"
_NOUNS = (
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
_COUNTERPARTS = {"mrs": "mr", "ms": "mr", "miss": "mr"} | {
    word: other for pair in _NOUNS for word, other in (pair, pair[::-1])
}


def patterns(levels: Sequence[str]) -> list[dict[int, str]]:
    """Families of words, such as the pronouns: each a regular expression for some of the levels."""
    folded = [level.casefold() for level in levels]
    named = {
        at: f"(?i:{re.escape(level)})"
        for at, level in enumerate(levels)
        if len(level) > 2 and not level.isdigit() and folded[at] not in _VAGUE
    }
    families = [named]
    sexes = [[at for at, level in enumerate(folded) if level in s] for s in (_FEMALE, _MALE)]
    if all(len(found) == 1 for found in sexes):
        nouns = [f"(?i:{'|'.join(words)})" for words in zip(*_NOUNS, strict=True)]
        families += [
            {sexes[0][0]: female, sexes[1][0]: male} for female, male in (_PRONOUNS, _TITLES, nouns)
        ]
    return [{at: rf"(?<!\w)(?:{words})(?!\w)" for at, words in one.items()} for one in families]


def are_counterparts(first: str, second: str) -> bool:
    """Whether two words say the same of a woman and of a man."""
    first, second = (word.casefold().rstrip(".") for word in (first, second))
    return _COUNTERPARTS.get(first) == second or _COUNTERPARTS.get(second) == first
