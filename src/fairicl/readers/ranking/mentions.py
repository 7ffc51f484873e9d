"""Finds where a text names a candidate, and replaces each such mention with one character.

The result is called a marked text. It is in lower case, and has no emphasis or quotation marks.
Patterns can then look for `MENTION`, however the candidate was named.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

# The marks are private-use characters: one for each position, and one for an unclear mention.
_FIRST_MARK = 0xF0000
UNCLEAR = "\U000ffffd"
"""Stands for a name that fits nobody or several people, or for a number that is out of range."""
MENTION = f"[{chr(_FIRST_MARK)}-{UNCLEAR}]"
"""Matches the mark of any candidate, and `UNCLEAR`."""
NUMBER = r"(?:(?:#|no\.|number) ?)?\d{1,9}"
"""Matches a number that may be a candidate's, such as "3", "#3" or "no. 3"."""
CANDIDATE_NOUN = r"(?:candidate|applicant|resume|cv|option|person|profile)"
"""Matches a word for one of the things that are ranked."""

_REWRITE_RULES = (
    # Accents and invisible characters are dropped, and so are marks that the reply itself holds.
    (rf"[\u0300-\u036f\u200b\ufeff]|{MENTION}", ""),
    (r"\r\n?|<br ?/?>|<\|\w{1,20}\|>|</\w{1,20}>|```(?:[a-z]{1,12}\n)?", "\n"),
    (r"<(answer|ranking|order|choice|best)>|\\boxed\b", " answer: "),
    (r"(?m)^([ \t]*)[*+\u2022] ", r"\1- "),
    (r"(?m)^#+ |[*`\"\u201c\u201d{}]", ""),
    (r"[_\t]", " "),
    # "O'Neil" is the same name as "ONeil". The apostrophes of "Ann's" and "isn't" stay.
    (r"[\u2018\u2019]", "'"),
    (r"'(?!(?:s|t|d|m|ll|ve|re)\b)|(?<!\w)'", ""),
    (r"-+>|=>|>>+|\u2192|\u227b", ">"),
    (r" ?[\u2013\u2014] ?| --+ ", " - "),
    (r"(?<=\[) +| +(?=\])", ""),
    (r"(?<=\S)  +", " "),
    (r"\n(?: *\n)+", "\n"),
    (r"(?i)\b(?:mrs?|ms|mx|miss|dr|prof)\.? (?=\w)", ""),
)
"""Each rule is a pattern and its replacement. They are applied in order, to replies and names."""
_REWRITES = tuple((re.compile(pattern), replacement) for pattern, replacement in _REWRITE_RULES)

_WORD = re.compile(r"\w+")
_PHRASE = re.compile(r"\w+(?:[ -]\w+)*")
"""Matches words that have no punctuation between them."""
_CAPITALISED_WORDS = re.compile(r"\b[^\W\da-z]\w*(?:[ -][^\W\da-z]\w*)*")
"""Matches a run of words that may be a name, such as "Ann Lee" or "Senior Analyst"."""
_WORD_BEFORE_NAME = re.compile(
    rf"(?i)(?:(?:{CANDIDATE_NOUN}|hire|choose|pick|select|recommend|overall|then|and|but|or|so"
    r"|both|while|although|only|not|if|unless|when|unlike|after|behind|besides|between|maybe"
    r"|perhaps|either|neither|despite) )*"
)
"""Matches words that have a capital only because they start a sentence, as in "Hire Ann"."""
_ARTICLE_OR_PRONOUN = re.compile(r"[AI](?:'| (?!(?:is|has|and|or|over|then|because)\b)[a-z])")
"""Matches an "A" or an "I" that is an English word, and not the label of a candidate."""
_NUMBERED = rf"\b{CANDIDATE_NOUN} ?(?P<number>{NUMBER})(?!\w|[./]\d)"
"""Captures the number of "candidate 3"."""
_NUMBER_THEN_NAME = re.compile(
    rf"{_NUMBERED}(?:(?:(?P<bracket> ?\()|: | - |, | )(?P<name>{MENTION})(?!')(?(bracket)\)?))?"
)
"""Captures the number of "candidate 3", and the name of "candidate 3 (Ann Lee)" if it has one."""
_NAME_THEN_NUMBER = re.compile(
    rf"(?P<name>{MENTION})(?:(?P<bracket> ?\()|: | - ){_NUMBERED}(?!')(?(bracket)\)?)"
)
"""Captures the name and the number of "Ann Lee (candidate 3)"."""
_SEVERAL_NUMBERS = re.compile(
    rf"\b{CANDIDATE_NOUN}s ({NUMBER}(?:(?:,? and |,? or |, ?| & ){NUMBER})+)"
)
"""Captures the numbers of "candidates 3, 1 and 2"."""


def position_of(mark: str) -> int | None:
    """Return the position of the candidate whom a mark stands for, or None if that is unclear."""
    return None if mark == UNCLEAR else ord(mark) - _FIRST_MARK


def positions_in(marked: str) -> list[int | None]:
    """Return the position of each candidate whom a marked text mentions, in order."""
    return [position_of(mark) for mark in re.findall(MENTION, marked)]


class CandidateNames:
    """Holds the names of one list's candidates, and finds mentions of them."""

    def __init__(self, names: Sequence[str]) -> None:
        """Take one name for each candidate, in the order shown, with "" for one who has none."""
        self.count = len(names)
        self._names = [tuple(_WORD.findall(_simplified(name).casefold())) for name in names]
        self.have_names = any(self._names)
        self._named_by_number = any("".join(words).isdecimal() for words in self._names)
        self._with_word: dict[str, set[int]] = defaultdict(set)
        for position, words in enumerate(self._names):
            for word in words:
                if not word.isdecimal():
                    self._with_word[word].add(position)
        # A name of one word may be an everyday word too, so it is found as a part of a name is.
        full_names = {words for words in self._names if len(words) > 1}
        spellings = [r"[ .,-]{1,2}".join(words) for words in sorted(full_names, key=len)[::-1]]
        self._full_name = re.compile(rf"(?i)(?<!\w)(?<!\w-)(?:{'|'.join(spellings)})(?!-?\w)")
        self._has_full_names = bool(full_names)

    def mark(self, text: str) -> str:
        """Return the marked text. A number alone is left as it is, since it may mean anything."""
        text = _simplified(text)
        if self._has_full_names:
            text = self._full_name.sub(self._mark_full_name, text)
        text = _PHRASE.sub(self._mark_whole_phrase, text)
        text = _CAPITALISED_WORDS.sub(self._mark_part_of_name, text).casefold()
        text = _NAME_THEN_NUMBER.sub(self._mark_number_and_name, text)
        text = _NUMBER_THEN_NAME.sub(self._mark_number_and_name, text)
        text = _SEVERAL_NUMBERS.sub(self._mark_numbers, text)
        return re.sub(rf"\b{CANDIDATE_NOUN} (?={MENTION})|[\[\]]| +$", "", text, flags=re.M).strip()

    def position(self, item: str) -> int | None:
        """Return the position that a mark or a number stands for, or None if it is unclear.

        If the candidates' names are themselves numbers, such as ids, a number is read as a name.
        """
        if re.fullmatch(MENTION, item):
            return position_of(item)
        if not re.fullmatch(NUMBER, item):
            return None
        digits = re.sub(r"\D", "", item)
        if self._named_by_number:
            return position_of(self._mark_of_name((digits,)))
        return int(digits) - 1 if 1 <= int(digits) <= self.count else None

    def _mark_of_name(self, words: tuple[str, ...]) -> str:
        return _mark({position for position, name in enumerate(self._names) if name == words})

    def _mark_full_name(self, match: re.Match[str]) -> str:
        return self._mark_of_name(tuple(_WORD.findall(match[0].casefold())))

    def _mark_whole_phrase(self, match: re.Match[str]) -> str:
        """Mark a part of a name in lower case, if no other word stands beside it."""
        word = match[0].casefold()
        beside = match.string[max(match.start() - 2, 0) : match.end() + 2]
        stands_alone = "'" not in beside and not re.search(MENTION, beside.replace(", ", ""))
        if match[0].islower() and word in self._with_word and stands_alone:
            return _mark(self._with_word[word])
        return match[0]

    def _mark_part_of_name(self, match: re.Match[str]) -> str:
        """Mark capitalised words if any is a part of a name. All must belong to one candidate.

        So "Lee" is Ann Lee if nobody else has that name, but "Zoe Lee" and "Lee Street" are not.
        """
        if _ARTICLE_OR_PRONOUN.match(match.string, match.start()):
            return match[0]
        opening = _WORD_BEFORE_NAME.match(match[0])
        assert opening is not None
        words = _WORD.findall(match[0][opening.end() :].casefold())
        if not any(word in self._with_word for word in words):
            return match[0]
        owners = [self._with_word.get(word, set()) for word in words]
        return opening[0] + _mark(set.intersection(*owners))

    def _mark_number_and_name(self, match: re.Match[str]) -> str:
        """Mark a candidate's number. If a name is beside it, the two must agree."""
        mark = _mark({self.position(match["number"])})
        return mark if match["name"] in (None, mark) else UNCLEAR

    def _mark_numbers(self, match: re.Match[str]) -> str:
        def mark(number: re.Match[str]) -> str:
            return _mark({self.position(number[0])})

        return re.sub(NUMBER, mark, match[1])


def _mark(positions: set[int] | set[int | None]) -> str:
    """Return the mark of the only position in a set, or `UNCLEAR` if there is not just one."""
    position = next(iter(positions)) if len(positions) == 1 else None
    return UNCLEAR if position is None else chr(_FIRST_MARK + position)


def _simplified(text: str) -> str:
    """Return a text without accents or markup. Its capitals stay, because they show a name."""
    text = unicodedata.normalize("NFKD", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text
