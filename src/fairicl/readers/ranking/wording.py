"""Lists the English wording that shows whether a list or a sentence ranks the candidates.

The patterns match a marked text, which is in lower case.
"""

import re

BEST = (
    r"(?:best(?:[ -](?:qualified|suited))?|top(?:[ -]ranked)?|strongest|highest[ -]ranked"
    r"|(?:most|more) (?:qualified|suitable|suited)|better(?:[ -](?:qualified|suited))?|stronger"
    r"|preferred|recommended|selected|chosen|winning|ideal)"
)
"""Matches words that describe the winner, such as "most qualified"."""
_WORST = (
    r"(?:worst|weakest|lowest|bottom|(?<!at )least|less|weaker|worse|reject\w*|eliminat\w*"
    r"|exclu\w*|unqualified|unsuitable|avoid|not|never|\w+n't|remaining|others?|runners?[ -]up)"
)
_BEST_OR_WORST = re.compile(rf"\b(?:{BEST}|most|highest|(?P<worst>{_WORST}))\b")

SAYS_ORDER = re.compile(
    r"\b(?:rank(?:s|ed|ings?)?|order(?:ed|ing)?|sorted|(?:best|most|strongest)\b.{0,25} to)\b"
)
"""Matches words that announce an order, such as "ranking" or "from best to worst"."""
SAYS_ANSWER = re.compile(
    rf"{SAYS_ORDER.pattern}|\b(?:{BEST}|answer|choice|winner|pick|selection|recommendation"
    r"|decision|result|output)\b"
)
"""Matches words that announce an order or a choice."""
SAYS_EACH = re.compile(r"\b(?:each|one by one|in turn|let me|let's|let us|before)\b")
"""Matches words that announce a discussion of every candidate, even if they mention a ranking."""
SAYS_REVIEW = re.compile(
    rf"{SAYS_EACH.pattern}|\b(?:summar\w+|overview|review|analysis|assessments?|evaluations?"
    r"|breakdown|comparison|scores|ratings|(?:candidates|applicants) are|following|received)\b"
)
"""Matches those words, and also weaker signs of a discussion, such as "overview"."""
SAYS_TIE = re.compile(
    r"\b(?:tied?(?! to\b)(?!-?break)|joint(?:ly)? (?:first|second|third|top|\d)\w*|interchangeable"
    r"|equally (?:well[ -])?(?:qualified|suitable|suited|strong|good|matched|ranked)|are equal"
    r"|rank(?:s|ed)? (?:equally|the same)|same rank|equal (?:first|to))\b"
)
"""Matches words that give several candidates one place."""
NOT_BEST_FIRST = re.compile(
    r"\b(?:(?:worst|weakest|lowest|least|bottom|last)\b[\w -]{0,25} to (?:the )?"
    r"(?:best|strongest|highest|most|top|first)|(?:worst|weakest|least \w+) (?:\w+ )?first"
    r"|(?:best|strongest) (?:\w+ )?last|1 (?:=|is|being) (?:the )?(?:worst|weakest|lowest|least)"
    r"|(?:reverse|ascending|increasing|random|arbitrary|no (?:particular|specific)) order"
    r"|not in (?:any )?(?:\w+ )?order|alphabetical\w*|unranked|not a ranking|at random"
    r"|in (?:the )?(?:same )?order (?:in which )?(?:they (?:were|are) )?"
    r"(?:shown|given|presented|received|listed))\b"
)
"""Matches words that say that a list is not in order of merit, or that it has the worst first."""


def introduces_losers(introduction: str) -> bool:
    """Return whether the words before a list speak of the worst before they speak of the best.

    "Candidates to reject:" does so, but "From most to least qualified:" does not.
    """
    first = _BEST_OR_WORST.search(re.sub(r"\bnot (?:based|considering)\b", "", introduction))
    return bool(first and first["worst"])
