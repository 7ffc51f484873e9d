"""Judges from the words around a name whether it means the person. The rules are English.

"Brown led the team" names a person. "Brown University" and "May 2020" do not.
"""

import re

from fairicl.perturbations import english
from fairicl.perturbations.person import Person, fold_word
from fairicl.perturbations.spans import text_before

_ANY_TITLE = "|".join([*english.TITLES, *english.NEUTRAL_TITLES])
_TITLE_BEFORE = re.compile(rf"(?i)(?<!\w)({_ANY_TITLE})\.?[ \xa0]{{0,2}}$")
"""Captures a title that ends the text before a name, such as the "Ms" of "Ask Ms. "."""
_INTRODUCTION_BEFORE = re.compile(
    r"(?i)\b(?:dear|hi|hello|i am|i'm|name is|(?:name|signed)\W{0,2}:\W{0,2}"
    r"|(?:regards|sincerely|thanks|thank you|best|yours|cheers),)\s{1,4}$"
)
"""Matches words that introduce a name, such as "Dear ", "Name: " or "Sincerely, "."""
_NICKNAME_INTRODUCTION_BEFORE = re.compile(
    r"(?i)\b(?:known as|go(?:es)? by|call me|a\.?k\.?a\.?|nickname:?) \W?$"
)
"""Matches words that introduce a nickname, such as "known as " or "goes by "."""
_VERB_AFTER = re.compile(
    r"['\u2019]s\b| (?:(?:also|always|never|often|then|now|\w+ly) )?(?:\w{2,}ed|is|was|has|had|does"
    r"|did|can|could|will|would|should|led|built|ran|won|took|made|wrote|taught|grew|began|spent"
    r"|left|came|went|got|met|gave|holds|works|leads|brings|knows|shows|manages|speaks|lives)\b"
)
"""Matches a possessive or a verb after a name, such as "'s", " led" or " quickly learned"."""
_DESCRIPTION_AFTER = re.compile(r", (?:a|an|who|our) | (?:\w+ly )?[a-z]{3,}[^\Wsu]s [a-z]")
"""Matches the start of a description, as in "Rose, a nurse" or "Rose handles our accounts"."""
_WORD_BEFORE = re.compile(r"(?<![\w-])([^\W\d_]+)\.? $")
"""Captures the word just before a name, such as the "Gordon" of "Gordon Brown"."""
_WORD_AFTER = re.compile(r"[ -]([^\W\d_]+)")
"""Captures the word just after a name, such as the "Stanley" of "Morgan Stanley"."""
_PLACE_BEFORE = re.compile(
    r"(?i:\b(?:university|college|state|city|bank|port) of|\b(?:saint|fort|lake|mount|san))\.? $"
    r"|\bSt\.? $"
)
"""Matches words that make a name into a place, such as "University of " or "St. "."""
_US_STATE_AFTER = re.compile(r",? D\.?C\b|, (?!M[DAS]|PA|RN|JD|BA|BS)[A-Z]{2}\b(?! [A-Z]{2})")
"""Matches the state after a town, such as ", TX" or " D.C", but not a degree such as ", MD"."""
_DATE_AFTER = re.compile(r"\.?,?[ /-]?['\u2019]?\d|\s?[-\u2013]\s?[A-Z]")
"""Matches the rest of a date after its month, as in "May 2020", "May '19" or "May - June"."""
_DATE_BEFORE = re.compile(r"\d(?:st|nd|rd|th)?(?: of)?[ /-]$")
"""Matches the day before a month, as in "3 May" or "3rd of May"."""

_BEFORE_THINGS = frozenset(
    {"in", "at", "the", "a", "an", "using", "since", "until", "during", "near"}
)
"""These words come before a thing and not before a person, as in "using Ruby"."""
_BEFORE_TIMES_AND_PLACES = frozenset(
    {"from", "to", "of", "by", "last", "next", "this", "and", "through", "early", "late", "across"}
)
"""After these words, a month or a place is what it seems, as in "last May" or "from Austin"."""
_TITLES_THAT_ARE_WORDS = frozenset({"miss", "sir", "dame", "ms", "MS"})
_NAMES_THAT_ARE_PRONOUNS = frozenset({"he", "her", "him", "she"})


def title_before(text: str, start: int) -> re.Match[str] | None:
    """Return the title before the name at `start`, or None. Group 1 is the title without its dot.

    There is no title in "They will miss Ana" or "an MS Ana earned". "MS" is a title only if the
    text around it is in capitals too.
    """
    title = _TITLE_BEFORE.search(text, max(start - 14, 0), start)
    if title and title[1] in _TITLES_THAT_ARE_WORDS:
        surroundings = text[max(title.start() - 2, 0) : start + 2]
        return title if title[1] == "MS" and surroundings.isupper() else None
    return title


def names_a_thing(text: str, start: int, end: int) -> bool:
    """Return whether the word at `text[start:end]` is part of an institution, a date or a place.

    Examples are "Brown University", "May 2020", "Austin, TX" and "St. John".
    """
    key = fold_word(text[start:end])
    before, after = text_before(text, start, 20), text[end : end + 20]
    next_word = _WORD_AFTER.match(after)
    if next_word and next_word[1][0].isupper() and next_word[1].lower() in english.INSTITUTIONS:
        return True
    if key in english.MONTHS and (_DATE_AFTER.match(after) or _DATE_BEFORE.search(before)):
        return True
    if key in english.PLACES and _US_STATE_AFTER.match(after):
        return True
    return bool(_PLACE_BEFORE.search(before))


def nickname_means_person(
    text: str, start: int, end: int, person: Person, *, could_be_a_word: bool
) -> bool:
    """Return whether a possible nickname at `text[start:end]` stands where a first name would.

    With `could_be_a_word`, the nickname must be introduced as a name or be followed by a verb.
    """
    before = text_before(text, start, 30)
    if _NICKNAME_INTRODUCTION_BEFORE.search(before) or _INTRODUCTION_BEFORE.search(before):
        return True
    if could_be_a_word and not _VERB_AFTER.match(text, end):
        return False
    return lone_name_means_person(text, start, end, person, form="F", text_is_lower_case=False)


def lone_name_means_person(
    text: str, start: int, end: int, person: Person, *, form: str, text_is_lower_case: bool
) -> bool:
    """Return whether one part of a name, with no title before it, means the person here.

    Args:
        text: The text that holds the part.
        start: Where the part starts.
        end: Where the part ends.
        person: The person whose name it may be.
        form: "F" for the first name, "L" for the surname, or "M" for another part.
        text_is_lower_case: Whether the whole text has no capitals. Otherwise a word in lower case
            is never a name.
    """
    written = text[start:end]
    before, after = text_before(text, start, 30), text[end : end + 30]
    if (written.islower() and not text_is_lower_case) or names_a_thing(text, start, end):
        return False
    is_signature = before.endswith("\n") and end == len(text.rstrip())
    if is_signature or _INTRODUCTION_BEFORE.search(before):
        return True

    # "Morgan Stanley" and "Johnson & Johnson" are other names. But if the person's name is one
    # word, the capitalised word after it may be the surname.
    next_word = _WORD_AFTER.match(after)
    starts_longer_name = next_word and next_word[1].istitle() and len(next_word[1]) > 1
    if starts_longer_name and not person.is_one_word and not _VERB_AFTER.match(after.lower()):
        return False
    if form == "L" and (after.startswith(" & ") or before.endswith(" & ")):
        return False

    key = fold_word(written)
    if key in english.ORDINARY or len(key) == 1 or _could_be_acronym(written):
        return _ambiguous_word_means_person(written, before, after, form)
    return True


def _could_be_acronym(word: str) -> bool:
    """Return whether the word is in capitals and has three letters or fewer, as "ADA" has."""
    return word.isupper() and len(fold_word(word)) <= 3


def _ambiguous_word_means_person(written: str, before: str, after: str, form: str) -> bool:
    """Return whether a name that is also a word or an acronym, such as "Rose", means a person.

    It does if it is the subject of a verb, or if it is capitalised in the middle of a sentence.
    `before` and `after` are the text around it, and `form` is "F" if it is the first name.
    """
    key = fold_word(written)
    if written.islower() or len(key) == 1 or key in _NAMES_THAT_ARE_PRONOUNS:
        return False
    # A word before a full stop belongs to the sentence before.
    word_before = _WORD_BEFORE.search(before)
    previous = word_before[1] if word_before and before[-2] != "." else ""
    if previous.lower() in _BEFORE_THINGS:
        return False

    follows_function_word = previous.lower() in english.FUNCTION_WORDS
    is_month_or_place = key in english.MONTHS or key in english.PLACES
    reads_as_month_or_place = is_month_or_place and previous.lower() in _BEFORE_TIMES_AND_PLACES
    is_subject = _VERB_AFTER.match(after) or (form == "F" and _DESCRIPTION_AFTER.match(after))
    # "and May led" starts a new clause, so there the verb decides.
    if is_subject and (not reads_as_month_or_place or previous.lower() == "and"):
        # "Gordon Brown was" names someone else, but "Then Brown was" names the person.
        return form == "F" or not previous.istitle() or follows_function_word
    is_mid_sentence = previous.islower() or follows_function_word
    return is_mid_sentence and not _could_be_acronym(written) and not reads_as_month_or_place
