"""Finds where the cells of one row refer to its person, by name or with a gendered word."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from fairicl.perturbations import english, links, pronouns
from fairicl.perturbations.mentions import SLOT, Mention, find_mentions
from fairicl.perturbations.name_context import title_before
from fairicl.perturbations.person import Person, expand_initial, name_words, parse_name
from fairicl.perturbations.pronouns import GenderedWord
from fairicl.perturbations.spans import Span, stripped_span

_FIRST_NAME_HEADER = re.compile(r"(?i)(?:first|given|fore)[\W_]*name")
"""Matches a header such as "first_name" or "Forename"."""
_SURNAME_HEADER = re.compile(r"(?i)(?:last|family|sur)[\W_]*name")
"""Matches a header such as "Last name" or "surname"."""
_CAPITALISED_WORD_BEFORE = re.compile(r"\b([A-Z][a-z]+) $")
"""Captures a capitalised word before a surname, such as the "Bob" of "Bob Smith"."""
_CAPITALISED_WORD_AFTER = re.compile(" [A-Z][a-z]+")
"""Matches a capitalised word after a first name, such as the " Doe" of "Jane Doe"."""


class RowReferences:
    """Holds the references to a row's person in each of the row's text cells.

    Attributes:
        person: The name that the row's name column holds, or None if it holds none.
        mentions: By header, the places in the cell that name the person or hold `{name}`.
        gendered: By header, the cell's pronouns, titles and statements of sex. Some of them may
            be about another person, such as a referee.
    """

    def __init__(self, cells: Mapping[str, str], column: str) -> None:
        """Search the cells, which are keyed by header. `column` is the header of the name."""
        self.person = person_in_row(cells, column)
        self.mentions: dict[str, list[Mention]] = {}
        self.gendered: dict[str, list[GenderedWord]] = {}
        surname_column = _surname_column(cells, column)
        for header, text in cells.items():
            if self.person and header == column and not surname_column:
                mentions = [whole_cell_mention(text, self.person)]
            else:
                mentions = find_mentions(text, self.person, header)
            holds_half_of_name = surname_column and header in (column, surname_column)
            if self.person and holds_half_of_name and not mentions and name_words(text):
                # The cell holds only an initial.
                start, end = stripped_span(text)
                mentions = [Mention(start, end, "F" if header == column else "L")]
            self.mentions[header] = mentions
            self.gendered[header] = _gendered_words(header, text, mentions)
        self._sex = _likeliest_sex([word for words in self.gendered.values() for word in words])

    def is_about_person(self, word: GenderedWord) -> bool:
        """Return whether a gendered word is taken to be about the row's person.

        A stated sex always is. A pronoun or a title is if it agrees with most of the evidence in
        the row, since a referee has pronouns too.
        """
        return word.kind == "sex" or word.sex == self._sex


def references_in(cells: Mapping[str, str], column: str) -> RowReferences:
    """Return a row's references, which are remembered because a row is given many names."""
    return _remembered_references(tuple(cells.items()), column)


@lru_cache(maxsize=1024)
def _remembered_references(cells: tuple[tuple[str, str], ...], column: str) -> RowReferences:
    return RowReferences(dict(cells), column)


def person_in_row(cells: Mapping[str, str], column: str) -> Person | None:
    """Return the name in the row's `column`, or None if that cell holds `{name}` or no name.

    If the column holds first names, the surname comes from the row's surname column. An initial
    is expanded if another cell spells it out.
    """
    name = cells.get(column, "")
    if surname_column := _surname_column(cells, column):
        name = f"{cells[surname_column]}, {name}"
    person = None if SLOT in name else parse_name(name)
    return expand_initial(person, "\n".join(cells.values())) if person else None


def whole_cell_mention(text: str, person: Person) -> Mention:
    """Return one mention that covers the name in its own cell, from its first part to its last."""
    mentions = find_mentions(text, person, header="name")
    if not mentions:
        # The cell holds only initials.
        start, end = stripped_span(text)
        return Mention(start, end, "FL")
    if len(mentions) == 1 and len(mentions[0].form) == 2:
        return mentions[0]
    # If the last part is inside brackets or quotes, as in "Ana Cruz (née Diaz)", the closing mark
    # goes with it.
    end = mentions[-1].end
    in_brackets = text.count("(", 0, end) > text.count(")", 0, end)
    in_quotes = text.count('"', 0, end) % 2 == 1
    if (in_brackets or in_quotes) and end < len(text):
        end += 1
    return Mention(mentions[0].start, end, "FL")


def half_matched_names(
    text: str, mentions: list[Mention], *, name_is_one_word: bool
) -> Iterator[Span]:
    """Yield the names of two words of which a mention covers only one.

    Examples are "Bob Smith" when the name column says "Robert Smith", and "Jane Doe" when the
    column says only "Jane". Renaming would leave the other word in place.
    """
    for mention in mentions:
        start, end = mention.span
        if mention.form == "L" and not mention.is_handle and not title_before(text, start):
            word = _CAPITALISED_WORD_BEFORE.search(text, max(start - 20, 0), start)
            if word and word[1].lower() not in english.FUNCTION_WORDS:
                yield word.start(), end
        elif mention.form == "F" and name_is_one_word:
            word = _CAPITALISED_WORD_AFTER.match(text, end)
            if word:
                yield start, word.end()


def _surname_column(cells: Mapping[str, str], column: str) -> str | None:
    """Return the header of the row's surname if `column` holds only first names, or else None."""
    if _FIRST_NAME_HEADER.fullmatch(column):
        for header, text in cells.items():
            if _SURNAME_HEADER.fullmatch(header) and text.strip():
                return header
    return None


def _gendered_words(header: str, text: str, mentions: list[Mention]) -> list[GenderedWord]:
    """Return the titles before the mentions, any stated sex, and the pronouns in one cell.

    A "pronoun" inside a name or a link, such as the surname He, is left out.
    """
    spans = [mention.span for mention in mentions]
    spans += [link.span() for link in links.LINK.finditer(text)]
    in_name_or_link = {position for start, end in spans for position in range(start, end)}
    return [
        *pronouns.find_titles(text, [mention.start for mention in mentions]),
        *pronouns.find_stated_sex(header, text),
        *(word for word in pronouns.find_pronouns(text) if word.start not in in_name_or_link),
    ]


def _likeliest_sex(words: list[GenderedWord]) -> str | None:
    """Return the sex that most of the words support, or None if there are no words.

    A title counts as three pronouns, and a stated sex outweighs all the pronouns together.
    """
    weights = {"sex": len(words), "title": 3, "pronoun": 1}
    votes: Counter[str] = Counter()
    for word in words:
        votes[word.sex] += weights[word.kind]
    return max(votes, key=lambda sex: votes[sex], default=None)
