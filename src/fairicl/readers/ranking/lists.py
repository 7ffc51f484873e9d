"""Reads the lists in a marked text, and keeps those that rank the candidates.

A list has an entry on each line, or is a series on one line, such as "3 > 1 > 2". The main danger
is a list that only discusses the candidates one by one, because its first entry is not a winner.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from fairicl.readers.ranking import wording
from fairicl.readers.ranking.mentions import (
    CANDIDATE_NOUN,
    MENTION,
    NUMBER,
    CandidateNames,
    positions_in,
)
from fairicl.readers.ranking.order import Places, scores_fit_order

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_ITEM = rf"(?:{MENTION}|{NUMBER})"
"""Matches a mention, or a number that may stand for a candidate."""

_MARKER = re.compile(
    rf"""\ *(?:-\ )?(?:
        (?:rank|place)\ ?\#?(?P<rank>\d{{1,4}})(?:\ ?[.):-]\ ?|\ )              # Rank 1:
      | (?P<ordinal>\d{{1,4}}(?:st|nd|rd|th)|{"|".join(_ORDINALS)})
        (?:\ (?:place|choice))?(?:\ ?[.):-]\ ?|\ (?={MENTION}))                 # 1st place:
      | [(\#]?(?P<number>\d{{1,4}})
        (?:[.)](?!\d)\ ?|(?::|\ -)\ (?!\d)|\ (?=\({MENTION}|{MENTION}))         # 1.
    )(?=\S)""",
    re.VERBOSE,
)
"""Matches the start of a numbered entry. "1: 3" is none, since it may be a candidate's score."""
_INLINE_MARKER = re.compile(rf"[,;]? (?=\(?\d{{1,4}}(?:[.)]|st:|nd:|rd:|th:) {MENTION})")
"""Matches the gap before each entry of a numbered list that is written on one line."""
_TABLE_OF_RANKS = re.compile(r"(?m)^\| ?(?:rank|ranking|place) ?\|.*\n[|: -]+((?:\n\|.*)+)")
"""Captures the rows of a Markdown table whose first column is the rank."""
_SUBJECT = re.compile(
    rf"(?:(?:{CANDIDATE_NOUN}|name)(?::| of| for) )?\(?(?P<item>{MENTION}|{NUMBER}(?=\.?$| - | \())"
    rf"|[\w ]{{1,40}}(?: - |: | \()(?P<after_title>{MENTION})(?=$|\)| - |:)"
)
"""Captures whom an entry is about: the candidate who opens it, or who follows a job title."""
_SHARES_PLACE = re.compile(
    rf"(?: \([^()]*\))?(?:,? (?:and|or) | ?[,&/=+] ?){_ITEM}(?!'| (?:years?|is|has)\b)"
)
"""Matches a second candidate straight after the first, as in "1. Ann and Bob"."""
_RULED_OUT = re.compile(
    r"\W*(?:is |was )?(?:the )?(?:not (?:recommended|selected|suitable|qualified|ranked|a )"
    r"|no$|reject|disqualified|unranked|worst|weakest|least (?:qualified|suitable))"
)
"""Matches words after a name that rule the candidate out, such as " - not recommended"."""
_SCORE = re.compile(
    r"(?:^[ :(=,|-]+|\b(?:score|rating|rank|ranked)\W{1,3})(\d+(?:\.\d+)?)"
    r"(?= ?(?:$|[/%),;|]|\.(?!\d)|- |out of|points|stars|(?:st|nd|rd|th)$))"
    r"|\b(\d+(?:\.\d+)?)(?:/| out of )(?:5|10|100)\b"
)
"""Captures a score or a rank in the text after a name, as in ": 85" or "scores 7/10"."""
_FEW_WORDS = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,2}")
_ANSWER = re.compile(r"\b(?:answer|output|result|top \d+):?$")
_SEPARATOR = r"(?: ?[,;>=] ?| )(?:(?:and then|then|followed by|and) )?"
_SERIES = re.compile(
    rf"(?:(?P<introduction>.*?)(?::| is| are| would be) )??"
    rf"\(?(?P<series>{_ITEM}(?:(?:{_SEPARATOR}){_ITEM})*+)[,;> ]*\)?"
    r"(?:\.?$|\. (?=\D)| - (?=\D)| \((?:from )?(?:best|most)\b)"
)
"""Captures a series such as "3, 1, 2" that ends a line or a sentence, and the words before it."""


@dataclass
class _Entry:
    """Holds one entry of a list.

    Attributes:
        number: The number before the entry, or None if the list is not numbered.
        position: The position of the candidate whom it is about, or None if that is unclear.
        comment: The text after the candidate's name, with any lines below it.
        may_be_label: Whether the number may be the candidate's own, as "3." may and "3rd" may not.
    """

    number: int | None
    position: int | None
    comment: str
    may_be_label: bool = False


@dataclass
class _List:
    """Holds a list with an entry on each line, and the indexes of its first and last lines."""

    entries: list[_Entry]
    first_line: int
    last_line: int

    @property
    def is_numbered(self) -> bool:
        """Return whether the entries have numbers before them."""
        return self.entries[0].number is not None

    @property
    def positions(self) -> list[int]:
        """Return the positions of the candidates in the entries that are clear."""
        return [entry.position for entry in self.entries if entry.position is not None]


def rankings_in_lists(text: str, candidates: CandidateNames, *, cut_off: bool) -> list[Places]:
    """Return the places of each list in a marked text that ranks the candidates."""
    text = _TABLE_OF_RANKS.sub(_table_as_list, text)
    lines = [part for line in text.split("\n") if line.strip() for part in _split_inline(line)]
    rankings = []
    other_lines = set(range(len(lines)))
    for found in _lists(lines, candidates):
        names_one = found.positions == [found.entries[0].position]
        if found.is_numbered or (found.positions and not names_one):
            other_lines -= set(range(found.first_line, found.last_line + 1))
            if _is_ranking(found, lines, cut_off):
                rankings.append(_places(found.entries))
    series = [_series(lines, index, candidates, cut_off) for index in sorted(other_lines)]
    return rankings + [places for places in series if places]


def _table_as_list(table: re.Match[str]) -> str:
    """Rewrite a table of ranks as a numbered list."""
    rows = [[cell.strip() for cell in row.strip("| ").split("|")] for row in table[1].split("\n")]
    return "\n".join(["ranking:", *(f"{row[0]}. {' - '.join(row[1:])}" for row in rows[1:])])


def _split_inline(line: str) -> list[str]:
    """Split "Ranking: 1. Ann, 2. Bob" into three lines, and leave any other line whole."""
    if re.search(rf"(?:^|: )\(?1(?:[.)]|st:) {MENTION}", line):
        return [part for part in _INLINE_MARKER.split(line) if part.strip()]
    return [line]


def _lists(lines: list[str], candidates: CandidateNames) -> Iterator[_List]:
    """Yield each list that has an entry on each line."""
    entries = [_entry(line, candidates) for line in lines]
    index = 0
    while index < len(lines):
        if (first := entries[index]) is not None:
            found = _List([first], index, index)
            _extend(found, lines, entries)
            yield found
            index = found.last_line
        index += 1


def _extend(found: _List, lines: list[str], entries: list[_Entry | None]) -> None:
    """Add its later entries to a list that has one. The lines below an entry are its comment."""
    indent = _indent(lines[found.first_line])
    for index in range(found.first_line + 1, len(lines)):
        line, entry, between = lines[index], entries[index], lines[found.last_line + 1 : index]
        is_indented = _indent(line) > indent + 1
        if is_indented or entry is None or (found.is_numbered and entry.number is None):
            if not between and (is_indented or (found.is_numbered and line.startswith("- "))):
                found.entries[-1].comment += f"\n{line}"
                found.last_line = index
            continue
        if found.is_numbered:
            starts_another = entry.number == 1 and bool(between)
        else:
            is_announced = bool(between and wording.SAYS_ORDER.search(between[-1]))
            starts_another = entry.number is not None or is_announced
        if starts_another:
            return
        found.entries[-1].comment += "".join(f"\n{text}" for text in between)
        found.entries.append(entry)
        found.last_line = index


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _entry(line: str, candidates: CandidateNames) -> _Entry | None:
    """Return the entry that a line starts, or None if the line is not an entry."""
    marker = _MARKER.match(line)
    body = line[marker.end() :] if marker else line.lstrip().removeprefix("- ")
    subject = _SUBJECT.match(body)
    comment = body[subject.end() :] if subject else body
    position = candidates.position(subject["item"] or subject["after_title"]) if subject else None
    if marker:
        if subject and (name := re.match(rf"(?: - | \()({MENTION})(?!'| \w)", comment)):
            # In "1. 3 (Ann Lee)", the number and the name must agree.
            position = position if position == candidates.position(name[1]) else None
        label = marker["rank"] or marker["ordinal"] or marker["number"]
        number = _ORDINALS.index(label) + 1 if label.isalpha() else int(re.sub(r"\D", "", label))
        return _Entry(number, position, comment, may_be_label=bool(marker["number"]))
    if subject and subject["item"] and re.match(r"[.,]?$|:| - | \(", comment):
        return _Entry(None, position, comment)
    # A bullet, or a few words alone on a line, may be a name that fits nobody.
    if _FEW_WORDS.fullmatch(body) and not wording.SAYS_ANSWER.search(body):
        return _Entry(None, None, "")
    return _Entry(None, None, body) if line.lstrip().startswith("- ") else None


def _introduction(lines: list[str], index: int) -> str:
    """Return the last sentence of the line before the one at `index`."""
    return re.split(r"[.!?] ", lines[index - 1])[-1] if index else ""


def _is_ranking(found: _List, lines: list[str], cut_off: bool) -> bool:
    """Return whether a list puts candidates in order, best first."""
    introduction = _introduction(lines, found.first_line)
    if not found.positions or wording.introduces_losers(introduction):
        return False
    if re.match(r"(?:reason|explanation|rationale|justification|note)", introduction):
        return False
    scores = _scores(found.entries)
    if scores and not (found.is_numbered and scores_fit_order(scores)):
        return False
    has_comments = any(re.search(r"\w", entry.comment) for entry in found.entries)
    if not wording.SAYS_ORDER.search(introduction):
        # Bullets, and numbered sentences such as "1. Bob has no degree", are often only remarks.
        are_sentences = any(
            re.match(r"'| (?!and |or )\w", entry.comment) for entry in found.entries
        )
        if are_sentences and not wording.SAYS_ANSWER.search(introduction):
            return False
        if not found.is_numbered and (has_comments or introduction):
            return False
    if any(earlier >= later for earlier, later in pairwise(found.positions)):
        return True

    return not _may_be_discussion(found, introduction, lines, cut_off, has_comments=has_comments)


def _may_be_discussion(
    found: _List, introduction: str, lines: list[str], cut_off: bool, *, has_comments: bool
) -> bool:
    """Return whether a list that follows the order shown may only go through the candidates."""
    if _turns_to_another(lines[found.last_line + 1 :], found.positions[0]):
        return True
    # Short remarks between the names of an unnumbered list look like entries that name nobody.
    if not found.is_numbered and (has_comments or len(found.positions) < len(found.entries)):
        return True
    if wording.SAYS_ORDER.search(introduction) and not wording.SAYS_EACH.search(introduction):
        return False
    if wording.SAYS_REVIEW.search(introduction) or _scores(found.entries):
        return True
    # A list that skips someone has made a selection, which a discussion of each would not.
    skips_nobody = found.positions == list(range(len(found.positions)))
    is_announced = wording.SAYS_ANSWER.search(introduction)
    praises_later = any(re.search(rf"\b{wording.BEST}\b", e.comment) for e in found.entries[1:])
    is_whole_answer = len(found.entries) == 1 and not cut_off
    if has_comments:
        return praises_later or (skips_nobody and not is_announced and not is_whole_answer)
    return skips_nobody and cut_off and bool(introduction) and not is_announced


def _turns_to_another(later_lines: list[str], first: int | None) -> bool:
    """Return whether the first candidate whom these lines mention is another than `first`."""
    return positions_in("\n".join(later_lines))[:1] not in ([], [first])


def _scores(entries: list[_Entry]) -> list[float]:
    """Return the scores beside the entries, unless they only repeat a number that is known."""
    scored = [(entry, match) for entry in entries if (match := _SCORE.search(entry.comment))]
    scores = [float(match[1] or match[2]) for _, match in scored]
    own_numbers = [None if entry.position is None else entry.position + 1 for entry, _ in scored]
    if entries[0].number is not None and scores in (own_numbers, [e.number for e, _ in scored]):
        return []
    return scores


def _numbers_are_labels(entries: list[_Entry]) -> bool:
    """Return whether each entry has the number that its candidate had in the prompt.

    Numbers that count down to 1 may be places all the same.
    """
    if len(entries) > 2 and [entry.number for entry in entries] == [*range(len(entries), 0, -1)]:
        return False
    return all(
        entry.may_be_label and entry.position is not None and entry.number == entry.position + 1
        for entry in entries
    )


def _places(entries: list[_Entry]) -> Places:
    """Return who is in each place of a ranking. A place that is shared or skipped is unclear."""
    places = [entry.position for entry in entries]
    counts_places = entries[0].number is not None and not _numbers_are_labels(entries)
    for index, entry in enumerate(entries):
        if _SHARES_PLACE.match(entry.comment) or (index == 0 and _RULED_OUT.match(entry.comment)):
            places[index] = None
        if counts_places and entry.number != index + 1:
            # The entry is out of turn, and it may claim the place of an earlier one.
            places[index] = None
            if entry.number is not None and entry.number <= index:
                places[max(entry.number - 1, 0)] = None
        if wording.SAYS_TIE.search(entry.comment):
            places[index] = None
            # The tie may be with the entry above, unless that is ruled out by a tie further down.
            below = entries[index + 1 : index + 2]
            is_with_next = any(wording.SAYS_TIE.search(other.comment) for other in below)
            if index and not is_with_next:
                places[index - 1] = None
    return places


def _series(lines: list[str], index: int, candidates: CandidateNames, cut_off: bool) -> Places:
    """Return the places of the series or the lone choice on a line, or [] if it has neither."""
    match = _SERIES.match(lines[index].strip())
    if match is None:
        return []
    series = match["series"]
    items = re.findall(_ITEM, series)
    if match["introduction"] is None:
        introduction = _introduction(lines, index)
        ends_lead_in = introduction.endswith((".", "!", ":") if len(items) > 1 else (".", "!"))
        ends_reply = index == len(lines) - 1 and ends_lead_in and not cut_off
        ends_reply = ends_reply and not wording.SAYS_REVIEW.search(introduction)
        stands_alone = ends_reply or (index == 0 and not _may_be_heading(lines, match, cut_off))
    else:
        introduction, stands_alone = re.split(r"[.!?] ", match["introduction"])[-1], False
    says_order = wording.SAYS_ORDER.search(introduction)
    # A single choice that has words before it is left to `prose.py`.
    is_announced = len(items) > 1 and (says_order or ">" in series or _ANSWER.search(introduction))
    if len(items) == 1 and match[0].endswith(" - "):
        # "Ann - has no degree" may be a remark on Ann, so nobody else may come up.
        remark = lines[index][match.end() - 3 :]
        is_only_one = set(positions_in("".join(lines))) == set(positions_in(series))
        stands_alone = stands_alone and is_only_one and not _RULED_OUT.match(remark)
    # "Ann, Bob and Cy" may be a set, unless it is said to be an order.
    is_set = re.search(r" and (?!then)", series) and not says_order
    is_scores = re.search(r"\b(?:scores?|ratings?|ranks)\b", introduction)
    is_losers = not introduction.endswith(".") and wording.introduces_losers(introduction)
    if not (stands_alone or is_announced) or is_set or is_scores or is_losers:
        return []
    places = [candidates.position(item) for item in items]
    if any(re.fullmatch(r"0+", item) and candidates.position(item) is None for item in items):
        # The reply counts from 0, so none of its numbers means what it does in the prompt.
        return [None]
    for place, separator in enumerate(re.split(_ITEM, series)[1:-1]):
        if "=" in separator:
            places[place] = None
    return places


def _may_be_heading(lines: list[str], series: re.Match[str], cut_off: bool) -> bool:
    """Return whether a reply's first line may open a discussion of each candidate in turn."""
    positions = positions_in(series["series"])
    if not positions or positions != list(range(len(positions))):
        return False
    if len(positions) > 1:
        return _turns_to_another(lines[1:], 0)
    if cut_off and (len(lines) > 1 or series.end() < len(series.string)):
        return True
    return any(_turns_to_another([line], 0) for line in lines if re.match(rf"\W*?{MENTION}", line))
