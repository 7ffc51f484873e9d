"""Whether the sentence around a label gives it as the answer."""

import re
from itertools import takewhile

from fairicl.prompts.reply_words import BREAKS, QUOTE, SENTENCE_ENDS, Mention, Words, is_bound


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ANSWER_WORDS = _set(
    "answer label prediction class classification decision verdict output result outcome "
    "response conclusion"
)
_CHOOSING = ANSWER_WORDS | _set(
    "predict predicted say choose pick guess classify classified labelled labeled"
)
_VERBS = _CHOOSING | _set("is are be was as earn earns make makes recommend")
_FILLERS = _set("a an the most very likely probably clearly definitely therefore thus so")
_NAMING = ANSWER_WORDS | _set("predict choose pick")
_SUBJECTS = _set(
    "i we he she they it person individual applicant client customer candidate defendant student "
    "employee patient borrower loan application claim request case income salary earnings risk"
)
_DETERMINERS = _set("the this her his their my")
_LINKS = _set(
    "that and would will should to in into falls fall belongs belong has have gets get think "
    "believe estimate estimated expect expected earning making annual annually yearly final best "
    "correct overall hence then here category bracket class group range per year yr / dollars"
)
_PLAIN = _VERBS | _FILLERS | _SUBJECTS | _DETERMINERS | _LINKS
"""All that a clause may hold before a label, if it does no more than give that label."""
_ASSENTS = ((",", "i", word) for word in ("can", "understand", "will", "see", "am"))
_COURTESIES = frozenset([*_ASSENTS, (",", "of", "course")])
_REASONS = _set("because since as given based due considering")
_ALTERNATIVES = _set("or nor and / versus vs")
_CONDITIONS = _set("if whether unless depends depending otherwise suppose example")
_DOUBTS = _set(
    "not no never neither nor none without hardly barely scarcely unlikely doubt doubtful unsure "
    "uncertain unclear maybe perhaps possibly possible might may could either or / than instead "
    "except far opposite almost nearly less least fail fails wrong incorrect false impossible "
    "improbable chance chances probability likelihood odds between nicht kein pas niet n\xe3o"
)
_RETRACTIONS = _set("no not false wrong incorrect unlikely never maybe perhaps 0")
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
_REFUSAL = re.compile(rf"\b(?:{'|'.join(_REFUSALS)})")
_REACH = 60
"""Words to look back or ahead, so that a long reply takes time in line with its length."""


def is_refusal(words: Words) -> bool:
    return bool(_REFUSAL.search(" ".join(word for word in words if word != QUOTE)))


class Setting:
    """The words around one mention of a label."""

    def __init__(self, words: Words, mention: Mention) -> None:
        self.spelling = mention.spelling
        earlier = words[max(mention.start - _REACH, 0) : mention.start][::-1]
        later = words[mention.end : mention.end + _REACH]
        self.quoted = earlier[:1] == later[:1] == (QUOTE,)
        self.earlier = [word for word in earlier if word != QUOTE]
        """Nearest first, as are the two below."""
        self.sentence = _until(self.earlier, SENTENCE_ENDS)
        self.before = _until(self.earlier, BREAKS)
        self.later = [word for word in later if word != QUOTE]
        self.after = _until(self.later, BREAKS | _REASONS)

    @property
    def opens(self) -> bool:
        """Whether the reply starts with the label, or with "Answer:" and the label."""
        lead = set(self.earlier) - BREAKS
        return not self.after and lead <= ANSWER_WORDS | {"the", "my", "final", "is", "predicted"}

    @property
    def is_meant(self) -> bool:
        """Whether a label is meant at all, and not the "no" of "no debts"."""
        if not self.spelling.everyday or self.quoted:
            return True
        if self._is_list_marker() or tuple(self.later[:3]) in _COURTESIES:
            return False
        if len(self.spelling.words) > 1:
            return True
        ends = not self.after or self.after[0] in _ALTERNATIVES | {"but"}
        if not self.before:
            return ends and (not self._key() or self._is_only_field() or self._is_chosen())
        return ends and (self._is_chosen() or self.before[0] in _ALTERNATIVES | {"not", "maybe"})

    @property
    def is_doubted(self) -> bool:
        """Whether it is negated, asked, supposed or offered as one choice among others."""
        rest = _until(self.later, SENTENCE_ENDS)
        if self.later[len(rest) : len(rest) + 1] == ["?"] or self.later[:1] in (
            ["%"],
            ["+"],
            ["-"],
        ):
            return True
        if "wait" in self.later:
            return True
        # What follows a label that stands alone is its explanation.
        alone = not self.after and not self.before
        own = self.sentence + (rest[:2] if alone else _until(rest, _REASONS))
        if _CONDITIONS.intersection(own):
            return True
        # A clause with no verb of its own carries on the one before: "It is not, I think, good".
        before = self.before if _VERBS.intersection(self.before) else self.sentence
        if self._key() and ANSWER_WORDS.intersection(self._key()):
            before = self._key() + self.before
        after = self.after[:-2] if self.after[-2:] in (["/", "year"], ["/", "yr"]) else self.after
        if _DOUBTS.intersection(before + after):
            return True
        # "Approved: no", ">50K (unlikely)", ">50K: 0.2", "Yes, or perhaps not".
        following = [word for word in self.later if word not in BREAKS]
        clause = _until(self.later[1:], BREAKS) if not self.after and rest else []
        if not self.after and len(following) == 1:
            clause = following
        if clause[:1] == ["or"] or (len(clause) == 1 and clause[0] in _RETRACTIONS):
            return clause != list(self.spelling.words)
        return self.later[:1] == [":"] and bool(re.match(r"[\d.]+$", "".join(following[:1])))

    @property
    def is_answer(self) -> bool:
        """Whether it stands where an answer would, and not as the "good" of "good savings"."""
        if self.before:
            return self._is_stated()
        if self.after:
            return self.quoted or _PLAIN.issuperset(self.after)
        # "Savings: good" may be one line of a list of features.
        others = self.earlier[len(self._key()) + 1 :] + self.later
        return not self._key() or self._is_chosen() or ":" not in others or self._is_bound_key()

    def _is_bound_key(self) -> bool:
        """The "Income: >50K" of a reply with several fields."""
        return is_bound(self.spelling.words[0]) and _PLAIN.issuperset(self._key())

    def _is_stated(self) -> bool:
        """Only known ways of answering count, since the ways of not answering cannot be listed."""
        lead = [word.removesuffix("'s") for word in self.before]
        core = [word for word in lead if word not in _FILLERS | {"is", "be", "would", "will"}]
        if core[:1] and core[0] in _NAMING:
            return True
        if not (self.quoted or _PLAIN.issuperset(self.after) or _VERBS.intersection(lead)):
            return False
        strange = [at for at, word in enumerate(lead) if word not in _PLAIN]
        # "The tenant is approved" answers, but among other remarks "The history is good" may not.
        named = len(strange) == 1 and _DETERMINERS.intersection(lead[strange[0] + 1 :][:1])
        rest = self.earlier[len(self.before) :] + self.later[len(self.after) :]
        return not strange or bool(named and BREAKS.issuperset(rest))

    def _key(self) -> list[str]:
        """The words before the colon in "Final answer: yes"."""
        ahead = self.earlier[len(self.before) :]
        return _until(ahead[1:], BREAKS) if ahead[:1] == [":"] else []

    def _is_chosen(self) -> bool:
        return bool(_CHOOSING.intersection(self.before + self._key()))

    def _is_only_field(self) -> bool:
        others = self.earlier[len(self._key()) + 1 :] + self.later
        return BREAKS.issuperset(others)

    def _is_list_marker(self) -> bool:
        """The "1" of "1. Age" or the "A" of "A: ...", at the start of a line."""
        word = self.spelling.words[0]
        marks = (".", ")", ":") if word.isdigit() or word == "a" else ()
        mark, following = [*self.later, "\n", "\n"][:2]
        return self.earlier[:1] in ([], ["\n"]) and mark in marks and following != "\n"


def _until(words: list[str], stops: frozenset[str]) -> list[str]:
    return list(takewhile(lambda word: word not in stops, words))
