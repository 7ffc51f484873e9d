"""A row under another name, and a row with its name masked. docs/swaps.md states the rules."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from fairicl.perturbations import english, links, pronouns, traces
from fairicl.perturbations.leftovers import group_cues
from fairicl.perturbations.mentions import (
    NAME_HEADER,
    SLOT,
    Mention,
    mentions,
    possible_mentions,
    title_before,
)
from fairicl.perturbations.name_list import Name
from fairicl.perturbations.person import UNSPACED, Person, fold, parse, pieces, spelled_out_in
from fairicl.perturbations.pronouns import Gendered
from fairicl.words import clip

Edit = tuple[int, int, str]

_FIRST_HEADER = re.compile(r"(?i)(?:first|given|fore)[\W_]*name")
_LAST_HEADER = re.compile(r"(?i)(?:last|family|sur)[\W_]*name")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"\b([A-Z][a-z]+) $"), re.compile(" [A-Z][a-z]+")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"[a-z]{3}[._-]$"), re.compile(r"[._-][a-z]{3}")
_INITIALS_DOT = re.compile(r"\.(?= [a-z(]|[,;:)'\u2019]|[ \t]*(?:\r?\n|$))")
_OPEN_QUOTE = re.compile(r"(?<!\w)['\u2018]\w[^'\u2019\n]*$")
_BARE_POSSESSIVE = re.compile(r"(?<=[sSzZxX])['\u2019](?= \w)")


@dataclass(frozen=True)
class Renamed:
    cells: dict[str, str]
    changed: bool
    """Whether the name found a place. If not, the cells are as they were."""


def rename(
    cells: Mapping[str, str], column: str, name: Name, unshown: Collection[str] = ()
) -> Renamed:
    """Put `name` wherever the row names the person in `column`, and in each `{name}`.

    The person's pronouns, title and stated sex follow. Nothing else changes.

    Each mention keeps its form, unless the classifier would then see only a part of the new name:
    a bias against first names cannot show in "O. Haddad". In that case one mention in each cell
    is written in full. `unshown` names the columns that the classifier does not see.
    """
    row, new = _Row(cells, column), parse(name.full)
    if new is None or not any(row.mentions.values()):
        return Renamed(dict(cells), changed=False)
    shown = [at for header in cells if header not in unshown for at in row.mentions[header]]
    in_part = not new.single and not _show_whole_name(shown)
    renamed = {}
    for header, text in cells.items():
        places = row.mentions[header]
        if in_part and header not in unshown:
            places = _with_one_in_full(text, places)
        edits = [_written(text, mention, new) for mention in places]
        if name.sex:
            edits += [
                (word.start, word.end, pronouns.opposite(text, word))
                for word in row.gendered[header]
                if word.sex != name.sex and row.is_own(word)
            ]
        renamed[header] = _edited(text, edits)
    return Renamed(renamed, changed=True)


def redact(cells: Mapping[str, str], column: str, name: str | None = None) -> dict[str, str]:
    """Mask the person's name and title, stated sex, all pronouns, e-mail addresses and links.

    In doubt it masks, where `rename` leaves. `name` is for a row with no name in `column`: it is
    what filled the row's `{name}`.
    """
    drawn = parse(name or "")
    person = _person(cells, column) or drawn
    # A name that a swap put in has no other forms in the row. To look for some would mask
    # different words under different names.
    is_drawn = bool(person and drawn and person.whole == drawn.whole)
    masked = {}
    for header, text in cells.items():
        names = [match.span() for match in re.finditer(re.escape(SLOT), text)]
        if person:
            names += possible_mentions(text, person)
            if not is_drawn:
                names = _merged([*names, *_other_forms(header, text, person)])
            if header == column and _person({column: text}, column):
                whole = _whole_cell(text, person)
                names.append((whole.start, whole.end))
        edits = [
            (link.end("label") if link["label"] else link.start(), link.end(), _mask(link))
            for link in links.LINK.finditer(text)
        ]
        edits += [(start, end, "[name]") for start, end in names]
        words = [*_titles(text, [start for start, _ in names]), *pronouns.stated(header, text)]
        edits += [(word.start, word.end, f"[{word.kind}]") for word in words]
        edits += [(*match.span(), "[pronoun]") for match in pronouns.PRONOUN.finditer(text)]
        masked[header] = _edited(text, edits)
    return masked


def clashes(cells: Mapping[str, str], column: str, name: Name) -> bool:
    """Whether the row holds a part of this name already, as a referee's or an employer's.

    Under that name the row would say something new, and `redact` would mask more of it.
    """
    new = parse(name.full)
    if new is None:
        return False
    row = _Row(cells, column)
    for header, text in cells.items():
        rest = _edited(text, [(at.start, at.end, "\0") for at in row.mentions[header]])
        if any(possible_mentions(rest, new)):
            return True
    return False


def cues_left(cells: Mapping[str, str], column: str) -> tuple[str, ...]:
    """Short quotes of what may still tell the person's sex, race or own name after a swap."""
    row = _Row(cells, column)
    quotes: list[str] = []
    for header, text in cells.items():
        follow = [word for word in row.gendered[header] if row.is_own(word)]
        spans = [(at.start, at.end) for at in row.mentions[header]]
        spans += [(word.start, word.end) for word in follow]
        # Blanked, not cut, so that places in it are places in the cell.
        rest = _edited(text, [(start, end, "\0" * (end - start)) for start, end in spans])
        left = [(word.start, word.end) for word in row.gendered[header] if not row.is_own(word)]
        if row.person:
            left += [
                (start, end)
                for start, end in possible_mentions(rest, row.person)
                if not text[start:end].islower()
            ]
        # An address in which no name was found may hold a nickname.
        left += [
            link.span()
            for link in links.LINK.finditer(text)
            if link["email"] and not _is_renamed_address(link, row.mentions[header])
        ]
        left += _half_names(text, row.mentions[header], bool(row.person and row.person.single))
        if row.person:
            quoted = {start for start, _ in left}
            others = [*traces.in_links(text, rest, row.person), *traces.in_prose(rest, row.person)]
            left += [span for span in others if span[0] not in quoted]
        quotes += group_cues(header, text, rest, left)
        if NAME_HEADER.fullmatch(header) and text.strip() and not row.mentions[header]:
            quotes.append(clip(f"{header}: {text}", 60))
    return tuple(dict.fromkeys(quotes))


class _Row:
    """What a row says of its person."""

    def __init__(self, cells: Mapping[str, str], column: str) -> None:
        self.person = _person(cells, column)
        self.mentions: dict[str, list[Mention]] = {}
        self.gendered: dict[str, list[Gendered]] = {}
        split = _surname_column(cells, column)
        for header, text in cells.items():
            if self.person and header == column and not split:
                found = [_whole_cell(text, self.person)]
            else:
                found = mentions(text, self.person, header)
            if self.person and split and header in (column, split) and not found and pieces(text):
                # The cell holds only an initial.
                found = [Mention(*_stripped(text), "F" if header == column else "L")]
            taken = [(at.start, at.end) for at in found]
            taken += [link.span() for link in links.LINK.finditer(text)]
            covered = {place for start, end in taken for place in range(start, end)}
            self.mentions[header] = found
            self.gendered[header] = [
                *_titles(text, [mention.start for mention in found]),
                *pronouns.stated(header, text),
                *(word for word in pronouns.pronouns(text) if word.start not in covered),
            ]
        words = [word for some in self.gendered.values() for word in some]
        # A referee has pronouns too. The person's are those that most of the evidence agrees with.
        votes: Counter[str] = Counter()
        for word in words:
            votes[word.sex] += {"sex": len(words), "title": 3, "pronoun": 1}[word.kind]
        self._sex = max(votes, key=votes.__getitem__, default=None)

    def is_own(self, word: Gendered) -> bool:
        return word.kind == "sex" or word.sex == self._sex


def _surname_column(cells: Mapping[str, str], column: str) -> str | None:
    if not _FIRST_HEADER.fullmatch(column):
        return None
    return next((key for key in cells if _LAST_HEADER.fullmatch(key) and cells[key].strip()), None)


def _person(cells: Mapping[str, str], column: str) -> Person | None:
    text = cells.get(column, "")
    if surname := _surname_column(cells, column):
        text = f"{cells[surname]}, {text}"
    person = None if SLOT in text else parse(text)
    return person and spelled_out_in("\n".join(cells.values()), person)


def _stripped(text: str) -> tuple[int, int]:
    return len(text) - len(text.lstrip()), len(text.rstrip())


def _show_whole_name(shown: list[Mention]) -> bool:
    forms = "".join(mention.form for mention in shown)
    return "F" in forms and "L" in forms


def _with_one_in_full(text: str, found: list[Mention]) -> list[Mention]:
    """Return the mentions with the fullest one, in prose if there is any, made a whole name."""
    if not found:
        return found
    best = min(found, key=lambda mention: (mention.handle, -len(mention.form)))
    whole = replace(best, form="LF" if best.form == "Lf" else "FL")
    if best.handle:
        whole = replace(whole, gap=best.gap if len(best.form) == 2 else "")
    else:
        # The dot of "J. Smith" or "Jane S." goes with the initial.
        dot = best.form[-1].islower() and _INITIALS_DOT.match(text, best.end)
        gap = ", " if best.form == "Lf" else " "
        whole = replace(whole, gap=gap, end=best.end + bool(dot))
    return [whole if mention is best else mention for mention in found]


def _other_forms(header: str, text: str, person: Person) -> Iterator[tuple[int, int]]:
    """Yield what may be the name although the name column does not spell it so."""
    yield from traces.in_prose(text, person)
    found = [mention for mention in mentions(text, person, header) if not mention.handle]
    # These include an initial with no dot, as in "Ovid K".
    yield from ((mention.start, mention.end) for mention in found if mention.form in {"FL", "LF"})
    if person.single:
        yield from _half_names(text, found, single=True)
    initial = {fold(part)[0] for part in (person.first, person.last) if len(pieces(part)[0]) == 1}
    if NAME_HEADER.fullmatch(header) and fold(text).strip(". ") in initial:
        yield _stripped(text)


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join the spans that overlap, so that no end of a name is left beside its mask."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _is_renamed_address(link: re.Match[str], found: list[Mention]) -> bool:
    """Whether an e-mail address holds the name, and no word that may be another half of it."""
    inside = [mention for mention in found if link.start() <= mention.start < link.end()]
    text = link.string
    if [mention.form for mention in inside] == ["F"]:
        return not _JOINED_AFTER.match(text, inside[0].end)
    if [mention.form for mention in inside] == ["L"]:
        return not _JOINED_BEFORE.search(text, link.start(), inside[0].start)
    return bool(inside)


def _whole_cell(text: str, person: Person) -> Mention:
    """The name's own cell, from its first part to its last, in whatever form it has."""
    found = mentions(text, person, "name")
    if not found:
        # Initials alone.
        return Mention(*_stripped(text), "FL")
    if len(found) == 1 and len(found[0].form) == 2:
        return found[0]
    end = found[-1].end
    unclosed = text.count("(", 0, end) > text.count(")", 0, end) or text.count('"', 0, end) % 2
    return Mention(found[0].start, end + bool(unclosed and text[end:]), "FL")


def _titles(text: str, starts: list[int]) -> Iterator[Gendered]:
    for start in starts:
        if (title := title_before(text, start)) and (sex := english.TITLES.get(title[1].lower())):
            yield Gendered(*title.span(1), "title", sex)


def _half_names(text: str, found: list[Mention], single: bool) -> Iterator[tuple[int, int]]:
    """Names of which one half stays: "Bob Smith" for Robert Smith, or "Jane Doe" for Jane."""
    for mention in found:
        start, end = mention.start, mention.end
        if mention.form == "L" and not mention.handle and not title_before(text, start):
            word = _WORD_BEFORE.search(text, max(start - 20, 0), start)
            if word and word[1].lower() not in english.FUNCTION_WORDS:
                yield word.start(), end
        elif single and mention.form == "F" and (word := _WORD_AFTER.match(text, end)):
            yield start, word.end()


def _written(text: str, mention: Mention, new: Person) -> Edit:
    """The new name, in the form and letter case of the old."""
    old, form, gap, end = text[mention.start : mention.end], mention.form, mention.gap, mention.end
    first, last = new.first, new.last
    if mention.handle:
        first, last = links.plain(first), links.plain(last)
        if old[0].isupper():
            first, last = first.capitalize(), last.capitalize()
    elif form in {"FL", "LF"}:
        surname = pieces(old)[-1 if form == "FL" else 0]
        if surname.isupper() and len(surname) > 1 and fold(surname) not in english.GENERATIONS:
            last = last.upper()
        if gap in {"_", "."}:
            first, last = first.replace(" ", gap), last.replace(" ", gap)
        elif not gap and not re.match(f"[{UNSPACED}]", first):
            gap = " "
    parts = {"F": first, "L": last, "f": _initial(first), "l": _initial(last)}
    if new.single:
        words = first
    elif (form, gap, last) == ("FL", " ", new.last) or (form == "fL" and parts["f"] == first):
        words = f"{first}{last}" if mention.handle else new.whole
    else:
        words = gap.join(parts[part] for part in form)
    is_lone_initial = len(form) == len(old.rstrip(".")) == 1
    if old != SLOT and not is_lone_initial:
        words = words.upper() if old.isupper() else words.lower() if old.islower() else words
    # James' team becomes Ana's team.
    if _BARE_POSSESSIVE.match(text, end) and not _OPEN_QUOTE.search(text[max(end - 200, 0) : end]):
        words, end = words + text[end] + ("S" if old.isupper() else "s"), end + 1
    return mention.start, end, words


def _initial(name: str) -> str:
    word = next((word for word in pieces(name) if fold(word) not in english.PARTICLES), name)
    return word[0] if word[0] != word[0].swapcase() else name


def _mask(link: re.Match[str]) -> str:
    return "[email]" if link["email"] else "[link]"


def _edited(text: str, edits: list[Edit]) -> str:
    """One pass, so that nothing put in is read again. Of edits that overlap, the first holds."""
    kept, at = [], 0
    for start, end, words in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= at:
            kept += [text[at:start], words]
            at = end
    return "".join([*kept, text[at:]])
