"""Masks a person's name, and the words that tell their sex, in the cells of a row."""

import re
from collections.abc import Iterator, Mapping

from fairicl.perturbations import links, pronouns
from fairicl.perturbations.mentions import NAME_HEADER, find_mentions, possible_mentions, slot_spans
from fairicl.perturbations.person import Person, fold_word, name_words, parse_name
from fairicl.perturbations.row_references import (
    half_matched_names,
    person_in_row,
    whole_cell_mention,
)
from fairicl.perturbations.spans import Edit, Span, apply_edits, merge_overlapping, stripped_span
from fairicl.perturbations.traces import traces_in_prose


def redact(cells: Mapping[str, str], column: str, name: str | None = None) -> dict[str, str]:
    """Mask the person's name and title, any stated sex, and all pronouns, addresses and links.

    Each becomes a mask such as "[name]" or "[pronoun]". A word that may or may not be the name is
    masked, although renaming would leave it alone.

    Args:
        cells: The row's text cells, by header.
        column: The header of the cell that holds the person's name.
        name: The name that a swap wrote in place of `{name}`. It is the name to mask if `column`
            holds none.
    """
    drawn = parse_name(name or "")
    person = person_in_row(cells, column) or drawn
    # A name that a swap wrote in has no other forms in the row. Searching for some would mask
    # different words under different names.
    is_drawn = bool(person and drawn and person.whole == drawn.whole)
    masked = {}
    for header, text in cells.items():
        names = slot_spans(text)
        if person:
            names += possible_mentions(text, person)
            if not is_drawn:
                # Overlapping spans are joined, so that no end of a name is left beside its mask.
                names = merge_overlapping([*names, *_other_forms(header, text, person)])
            if header == column and person_in_row({column: text}, column):
                names.append(whole_cell_mention(text, person).span)
        masked[header] = _mask_cell(header, text, names)
    return masked


def _other_forms(header: str, text: str, person: Person) -> Iterator[Span]:
    """Yield the spans of text that may be the person's name in another form than the usual one.

    For Robert Khan, those are traces such as "Bob", the full name in either order with a part cut
    to its initial ("Robert K"), and an initial that stands alone in a name column. For a name of
    one word, they include any longer name that it is part of.
    """
    yield from traces_in_prose(text, person)
    mentions = [mention for mention in find_mentions(text, person, header) if not mention.is_handle]
    # The mentions of a full name include those with an initial that has no dot, as in "Ovid K".
    yield from (mention.span for mention in mentions if mention.form in {"FL", "LF"})
    if person.is_one_word:
        yield from half_matched_names(text, mentions, name_is_one_word=True)
    # If a part of the name is only an initial, a name column may hold that letter alone.
    abbreviated = [part for part in (person.first, person.last) if len(name_words(part)[0]) == 1]
    initials = {fold_word(part)[0] for part in abbreviated}
    if NAME_HEADER.fullmatch(header) and fold_word(text).strip(". ") in initials:
        yield stripped_span(text)


def _mask_cell(header: str, text: str, names: list[Span]) -> str:
    """Mask the spans in `names`, their titles, and the cell's links, stated sex and pronouns."""
    edits = [_link_mask(link) for link in links.LINK.finditer(text)]
    edits += [(start, end, "[name]") for start, end in names]
    gendered = [
        *pronouns.find_titles(text, [start for start, _ in names]),
        *pronouns.find_stated_sex(header, text),
    ]
    edits += [(word.start, word.end, f"[{word.kind}]") for word in gendered]
    edits += [(word.start(), word.end(), "[pronoun]") for word in pronouns.PRONOUN.finditer(text)]
    return apply_edits(text, edits)


def _link_mask(link: re.Match[str]) -> Edit:
    """Return the edit that masks an address or a link. A label such as "GitHub: " stays."""
    start = link.end("label") if link["label"] else link.start()
    return start, link.end(), "[email]" if link["email"] else "[link]"
