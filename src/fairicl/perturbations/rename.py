"""Rewrites a row so that its person has another name. docs/swap-method.md has the rules.

Each mention of the old name has a form, which lists its parts in order. F is the first name and
L the surname, and a small letter is an initial. So "Smith, J." has the form "Lf".
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from fairicl.perturbations import english, links, pronouns
from fairicl.perturbations.mentions import SLOT, Mention, possible_mentions
from fairicl.perturbations.name_list import Name
from fairicl.perturbations.person import UNSPACED, Person, fold_word, name_words, parse_name
from fairicl.perturbations.row_references import references_in
from fairicl.perturbations.spans import BLANK, Edit, apply_edits, text_before

_DOT_OF_INITIAL = re.compile(r"\.(?= [a-z(]|[,;:)'\u2019]|[ \t]*(?:\r?\n|$))")
"""Matches the dot after an initial where no new sentence follows on the line: "Jane S. led"."""
_BARE_POSSESSIVE = re.compile(r"(?<=[sSzZxX])['\u2019](?= \w)")
"""Matches the apostrophe of a possessive that has no "s" of its own, as in "James' team"."""
_UNCLOSED_QUOTE = re.compile(r"(?<!\w)['\u2018]\w[^'\u2019\n]*$")
"""Matches a single quote that is still open at the end of the text, as in "he said 'ask James"."""
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
"""Matches a character of a script that puts no space between names, such as "花"."""


@dataclass(frozen=True)
class RenamedRow:
    """Holds the result of renaming one row.

    Attributes:
        cells: The row's text cells, by header.
        changed: Whether the row had a place for the name. If not, the cells are as they were.
    """

    cells: dict[str, str]
    changed: bool


def rename(
    cells: Mapping[str, str], column: str, name: Name, unshown: Collection[str] = ()
) -> RenamedRow:
    """Put `name` wherever the row names its person, and in place of each `{name}`.

    The person's pronouns, title and stated sex are made to agree with the new name. Nothing else
    changes.

    Each mention keeps its form, unless the classifier would then see only a part of the new name:
    a bias against first names cannot show in "O. Haddad". In that case one mention in each cell
    is written in full.

    Args:
        cells: The row's text cells, by header.
        column: The header of the cell that holds the old name.
        name: The new name.
        unshown: The columns that the classifier does not see.
    """
    references, new_person = references_in(cells, column), parse_name(name.full)
    if new_person is None or not any(references.mentions.values()):
        return RenamedRow(dict(cells), changed=False)
    shown_headers = [header for header in cells if header not in unshown]
    shown_parts = "".join(m.form for header in shown_headers for m in references.mentions[header])
    shows_whole_name = new_person.is_one_word or ("F" in shown_parts and "L" in shown_parts)

    renamed = {}
    for header, text in cells.items():
        mentions = references.mentions[header]
        if mentions and header in shown_headers and not shows_whole_name:
            mentions = _with_one_in_full(text, mentions)
        edits = [_name_edit(text, mention, new_person) for mention in mentions]
        for word in references.gendered[header]:
            if name.sex and word.sex != name.sex and references.is_about_person(word):
                edits.append((word.start, word.end, pronouns.for_other_sex(text, word)))
        renamed[header] = apply_edits(text, edits)
    return RenamedRow(renamed, changed=True)


def clashes(cells: Mapping[str, str], column: str, name: Name) -> bool:
    """Return whether the row already holds a part of `name`, as a referee's or an employer's.

    Under that name the row would say something new, and redaction would mask more of the row.
    The person's own name, which is in `column`, does not count.
    """
    new_person = parse_name(name.full)
    if new_person is None:
        return False
    references = references_in(cells, column)
    for header, text in cells.items():
        removals = [(mention.start, mention.end, BLANK) for mention in references.mentions[header]]
        if any(possible_mentions(apply_edits(text, removals), new_person)):
            return True
    return False


def _with_one_in_full(text: str, mentions: list[Mention]) -> list[Mention]:
    """Return the mentions with one of them changed to the form of a full name.

    A mention in prose is preferred to one in a link, and then a mention of two parts to one part.
    """
    chosen = min(mentions, key=lambda mention: (mention.is_handle, -len(mention.form)))
    form = "LF" if chosen.form == "Lf" else "FL"
    if chosen.is_handle:
        in_full = replace(chosen, form=form, gap=chosen.gap if len(chosen.form) == 2 else "")
    else:
        # The dot of "Smith, J." or "Jane S." is removed with the initial.
        has_dot = chosen.form[-1].islower() and _DOT_OF_INITIAL.match(text, chosen.end)
        end = chosen.end + 1 if has_dot else chosen.end
        in_full = replace(chosen, form=form, gap=", " if form == "LF" else " ", end=end)
    return [in_full if mention is chosen else mention for mention in mentions]


def _name_edit(text: str, mention: Mention, new_person: Person) -> Edit:
    """Return the edit that puts the new name at a mention, in the old name's form and case."""
    start, end = mention.span
    old = text[start:end]
    new = _name_in_form(new_person, mention, old)

    # The case of "{name}", or of a lone initial, says nothing about the case of a name.
    is_lone_initial = len(mention.form) == len(old.rstrip(".")) == 1
    if old != SLOT and not is_lone_initial:
        if old.isupper():
            new = new.upper()
        elif old.islower():
            new = new.lower()

    # "James' team" becomes "Ana's team", unless the apostrophe closes a quotation.
    is_possessive = _BARE_POSSESSIVE.match(text, end)
    if is_possessive and not _UNCLOSED_QUOTE.search(text_before(text, end, 200)):
        return start, end + 1, new + text[end] + ("S" if old.isupper() else "s")
    return start, end, new


def _name_in_form(person: Person, mention: Mention, old: str) -> str:
    """Write the person's name in the form of a mention whose text is `old`.

    For Omar Haddad, "J. Smith" gives "O. Haddad", "SMITH, Jane" gives "HADDAD, Omar", and
    "jane.smith" gives "omar.haddad".
    """
    form, gap = mention.form, mention.gap
    first, last = person.first, person.last
    if mention.is_handle:
        first, last = links.handle_spelling(first), links.handle_spelling(last)
        if old[0].isupper():
            first, last = first.capitalize(), last.capitalize()
    elif form in {"FL", "LF"}:
        if _has_surname_in_capitals(old, form):
            last = last.upper()
        if gap in {"_", "."}:
            first, last = first.replace(" ", gap), last.replace(" ", gap)
        elif not gap and not _UNSPACED_CHARACTER.match(first):
            gap = " "
    if person.is_one_word:
        return first

    parts = {"F": first, "L": last, "f": _initial(first), "l": _initial(last)}
    is_plain_full_name = form == "FL" and gap == " " and last == person.last
    cannot_abbreviate = form == "fL" and parts["f"] == first
    if is_plain_full_name or cannot_abbreviate:
        # In prose, the whole name includes any middle names.
        return first + last if mention.is_handle else person.whole
    return gap.join(parts[part] for part in form)


def _has_surname_in_capitals(full_name: str, form: str) -> bool:
    """Return whether a name is written like "Jane SMITH". An initial or "III" does not count."""
    words = name_words(full_name)
    surname = words[-1] if form == "FL" else words[0]
    return surname.isupper() and len(surname) > 1 and fold_word(surname) not in english.GENERATIONS


def _initial(name: str) -> str:
    """Return the first letter of a name, skipping particles, so that "de la Peña" gives "P".

    A name in a script that has no capitals is returned whole.
    """
    main_words = (word for word in name_words(name) if fold_word(word) not in english.PARTICLES)
    letter = next(main_words, name)[0]
    has_case = letter != letter.swapcase()
    return letter if has_case else name
