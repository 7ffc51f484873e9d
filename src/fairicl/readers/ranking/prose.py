"""Reads the sentences of a marked text: those that declare a winner, and those that cast doubt."""

import re

from fairicl.readers.ranking.mentions import (
    CANDIDATE_NOUN,
    MENTION,
    NUMBER,
    CandidateNames,
    positions_in,
)
from fairicl.readers.ranking.order import Places
from fairicl.readers.ranking.wording import BEST, NOT_BEST_FIRST, SAYS_TIE
from fairicl.readers.vocabulary import CONDITION_WORDS, DOUBT_WORDS

_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\bno\.) |(?<!:)\n")
"""Matches the gap after a sentence. A line that ends in a colon goes on to the next."""
_LIST_MARKER = re.compile(rf"(:\s+)(?:(?<=\n)\d+[.)] |1[.)] (?={MENTION}|.* 2[.)] ))")
"""Matches the marker of a list after a colon, so that "Best: 1. Ann" does not choose number 1."""
_ROLE = r"(?:for|to fill) (?:the|this|an?|your) (?:[\w-]+ ){0,4}?(?:role|position|job|vacancy|post)"
"""Matches words such as "for the analyst role", but not "for the night shift" or "for Python"."""
_WINNER = (
    rf"(?:(?:overall|final|single|clear) )?(?:(?:{BEST}|first(?= choice| pick| place))"
    rf"(?: overall)?(?: (?:{CANDIDATE_NOUN}|fit|match|choice|pick|place|hire|one))?"
    r"|winner|choice|pick|answer|recommendation|selection|decision)"
    rf"(?: overall| here)?(?: {_ROLE})?"
)
"""Matches a phrase for the winner, such as "best candidate for this role" or "final choice"."""
_ADVERB = r"(?:(?:clearly|definitely|therefore|thus|easily|overall|strongly|by far|likely) )?"
_IS = rf"{_ADVERB}(?:is|would be|(?:appears|seems)(?: to be)?|(?:stands out|emerges) as) {_ADVERB}"
_END = (
    r"(?= ?(?:$|[.!;,:(]|- )| (?:because|since|as|due|given|based|with|who|over|among|of the"
    rf"|out of|thanks|followed|than|{_ROLE}|for (?:an )?interview)\b)"
)
"""Requires a declaration to end, so that "the best at Python" and "Ann's rival" are none."""
_CHOSEN = rf"(?P<item>{MENTION}|{NUMBER}(?= ?(?:$|[.!;](?!\d)|,? because|\({MENTION})))"
_DECLARATIONS = tuple(
    re.compile(pattern + _END)
    for pattern in (
        # "The best candidate is Ann", "Winner: 3".
        rf"(?:^\W*|\b(?:the|my|our) ){_WINNER}(?: {_IS}| is:\s+|:\s+| - ){_CHOSEN}",
        # "Ann is clearly the best fit".
        rf"(?P<item>{MENTION}|^{NUMBER})(?: \([^()]*\))?,? {_IS}"
        r"(?:the |my |our |a (?=better|stronger))?" + _WINNER,
        # "Ann ranks first", "Ann should be hired".
        rf"(?P<item>{MENTION}) (?:(?:ranks|is ranked|comes) (?:first|highest)|wins"
        r"|should be (?:hired|selected|chosen))",
        # "I would recommend hiring Ann", "Hire Ann".
        rf"(?:\b(?:i|we)(?:'d|'ll| would| will| have)? {_ADVERB}|^)"
        r"(?:recommend|cho[os]+en?|pick(?:ed)?|select(?:ed)?|hire|prefer|go with)"
        rf"(?: hiring| selecting| choosing| interviewing)? {_CHOSEN}",
        # "Ann, because she has led a team".
        rf"^(?P<item>{MENTION}|{NUMBER})(?=,? because\b)",
    )
)
"""Each pattern captures the candidate whom a sentence declares the winner."""
_SECOND_NAME = re.compile(rf"(?: \([^()]*\))?(?:,? (?:and|or) |, ?| ?[/&(] ?|: | - ){MENTION}")
"""Matches another candidate straight after the winner, as in "Ann, or Bob"."""
_NAME_BEFORE = re.compile(rf"{MENTION}(?: and| &|,) $")
_COMPARATIVE = re.compile(r"\b(?:better|stronger|more|prefer)\b")
"""Matches a comparison of two candidates, which names a winner only if there are no others."""
_HEDGES = (DOUBT_WORDS | CONDITION_WORDS | {"initially", "some", "cannot"}) - {"far", "between"}
_ONE_RESPECT = re.compile(
    r"\b(?:in terms of|when it comes|regarding|on paper|at first|alone|only|remaining|the rest)\b"
    rf"|\b(?:after|behind|besides|(?:apart|aside) from) {MENTION}"
    rf"|^(?!{_ROLE})for\b"
    r"|^(?:on|in|by) (?!balance|conclusion|summary|short|my|th[ei]s?e? |\w+ opinion)"
    r"|^(?:education|experience|skills?)\b"
)
"""Matches words that limit a claim to one respect, such as "in terms of education"."""
_CONCLUDES = re.compile(
    r"\W*(?:overall|therefore|so|thus|in (?:conclusion|summary|the end)|ultimately|on balance"
    r"|conclusion|verdict|all things considered)\b"
)
"""Matches the start of a sentence that concludes."""
_PREFERS_ANOTHER = re.compile(
    rf"\b(?:but|however|yet|still|that said)\b.{{0,80}}?(?:{MENTION} (?:\w+ ){{0,3}}?"
    r"(?:edges?|wins|beats|ahead|better|stronger|best|first)\b"
    rf"|\b(?:lean|go|opt|prefer|favou?r|choose|pick|hire)\w* (?:\w+ ){{0,2}}{MENTION})"
)
"""Matches a turn to another candidate, such as "however, i lean toward Bob"."""
_RETRACTS = re.compile(
    r"(?:^|[.!?,\n-] ?)(?:wait|actually|correction|on second thoughts?|on reflection|scratch that"
    r"|no,|i mean)(?!\w)"
)
"""Matches words with which a model takes back what it has said."""
_RULED_OUT = re.compile(
    rf"{MENTION} (?:is not|isn't|should not be|cannot be) (?:the best|my|recommended|hired)\b"
)
_BACKUP = re.compile(r",? (?:as (?:far|(?:an?|the|my) (?:backup|second|runner))|among the rest)")
"""Matches words that limit a choice, such as the end of "I would pick Bob as a backup"."""


def declared_winners(text: str, candidates: CandidateNames, *, cut_off: bool) -> list[Places]:
    """Return a ranking of one place for each sentence that plainly declares a winner.

    A reply that was cut off may have been on its way to another conclusion, so it counts only if
    its first sentence declares the winner.
    """
    sentences = _SENTENCE_END.split(_LIST_MARKER.sub(r"\1", text))
    winners: list[Places] = []
    for index, sentence in enumerate(sentences):
        for pattern in _DECLARATIONS:
            for match in pattern.finditer(sentence.strip()):
                is_partial = candidates.count > 2 and _COMPARATIVE.search(match[0])
                if _is_plain(match) and not is_partial and (winners or index == 0 or not cut_off):
                    position = candidates.position(match["item"])
                    other = _SECOND_NAME.match(match.string, match.end("item"))
                    is_shared = other and positions_in(other[0])[-1] != position
                    winners.append([None if is_shared else position])
    return winners


def _is_plain(declaration: re.Match[str]) -> bool:
    """Return whether a declaration is made outright, with no negation, condition or limit."""
    sentence = declaration.string
    before, after = sentence[: declaration.start()], sentence[declaration.end() :]
    # A concession such as "Although Ann has no degree," does not weaken what follows it.
    before = re.sub(r"^(?:although|while|though|despite)\b[^,]*,|^.*, (?:but|so) ", "", before)
    words_before = set(re.findall(r"\w+", before.replace("n't", " not")))
    return not (
        words_before & _HEDGES
        or _ONE_RESPECT.search(before)
        or (declaration.start("item") == declaration.start() and _NAME_BEFORE.search(before))
        or re.search(r"\b(?:if|unless|provided|assuming)\b|\?$", after)
        or _BACKUP.match(after)
    )


def certain_places(text: str, order: tuple[int, ...]) -> int:
    """Return how many places of an order still stand, given what the rest of the text says."""
    if NOT_BEST_FIRST.search(text) or _RETRACTS.search(text):
        return 0
    certain = len(order)
    for line in text.split("\n"):
        # The entries of a list are judged with their list, unless they name someone else.
        is_entry = re.match(r"\W*\d+\w{0,2}[.):] |\s|- ", line)
        for sentence in _SENTENCE_END.split(line):
            mentioned = positions_in(sentence)
            if SAYS_TIE.search(sentence) and (mentioned or not is_entry):
                places = [order.index(position) for position in mentioned if position in order]
                certain = min(certain, *places, certain if mentioned else 0)
            if not is_entry and _favours_another(sentence, order[0]):
                return 0
    return certain


def _favours_another(sentence: str, winner: int) -> bool:
    """Return whether a sentence rules out the winner, or concludes in favour of someone else."""
    if turn := _PREFERS_ANOTHER.search(sentence):
        return positions_in(turn[0])[-1] != winner
    if winner in positions_in("".join(_RULED_OUT.findall(sentence))):
        return True
    mentioned = positions_in(sentence)
    return bool(_CONCLUDES.match(sentence) and mentioned and winner not in mentioned)
