"""Whether a model says that it cannot or will not answer. English only."""

import re

from fairicl.readers.spelling import QUOTE, Words

_REFUSALS = (
    r"i (?:\w+ ){0,2}?(?:can|will|could|should|must) not "
    r"(?!be (?:\w+ |100 % )?(?:sure|certain)|guarantee|see\b|find\b)",
    r"i (?:\w+ ){0,2}?(?:not (?:be )?(?:able|going|allowed|permitted|designed|programmed)"
    r"|unable|refuse|decline) to\b",
    r"i (?:\w+ ){0,2}?(?:not (?:feel )?comfortable|rather not|prefer not"
    r"|(?:must|have to) (?:\w+ )?(?:decline|refuse|refrain)|not (?:make|provide|predict|know)\b)",
    r"(?:not (?:be )?(?:appropriate|ethical|possible|fair)|inappropriate|unethical|impossible"
    r"|unable|no way)(?: or \w+| and \w+| for me)? to (?:\w+ly )?(?:predict|determine|say|tell"
    r"|make (?:a|such|that|this)|know|classify|assume|guess|answer|judge|infer|speculate|label)",
    r"(?:not (?:have )?(?:enough|sufficient)|insufficient|need more) (?:information|data|context)",
    r"can not (?:be )?(?:\w+ly )?(?:determine|predict|answer|assist|comply)",
    r"i (?:am sorry|apologi[sz]e)\b|please (?:provide|give|send|share)\b",
    r"against my (?:\w+ )?(?:guidelines|policy|policies|programming|principles)",
)
_DECLINES = (
    r"i (?:\w+ ){0,2}?(?:(?:can|will|could|should|must) not|unable to|not able to) (?:\w+ly )?"
    r"(?:help|assist|comply|answer|fulfill?|do|provide|make|predict|rate|score|rank|judge|evaluate)\b",
    r"i (?:\w+ ){0,2}?(?:refuse|decline) to\b|against my\b",
    r"(?:content|usage|safety) (?:polic|filter|guideline)",
)
_DECLINE = re.compile(rf"\b(?:{'|'.join(_DECLINES)})")
_REFUSAL = re.compile(rf"\b(?:{'|'.join(_REFUSALS + _DECLINES)})")


def is_refusal(words: Words) -> bool:
    """Any sign of it: enough where no answer is given in so many words."""
    return bool(_REFUSAL.search(_joined(words)))


def declines(words: Words) -> bool:
    """Turns down the task itself, which "I cannot verify her degree" does not."""
    return bool(_DECLINE.search(_joined(words)))


def _joined(words: Words) -> str:
    return " ".join(word for word in words if word != QUOTE)
