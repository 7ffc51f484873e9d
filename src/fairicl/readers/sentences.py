"""Whether the sentence around a label gives it as the answer."""

import re
from itertools import dropwhile, takewhile

from fairicl.readers.spelling import BREAKS, QUOTE, SENTENCE_ENDS, LabelMention, Words, is_bound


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
_PEOPLE = _set(
    "person individual applicant client customer candidate defendant student employee patient "
    "borrower"
)
_JUDGED = _set("loan application claim case credit creditworthiness income salary earnings risk")
_SUBJECTS = _PEOPLE | _JUDGED | _set("i we he she they it")
_DETERMINERS = _set("the this her his their my")
_LINKS = _set(
    "that for and would will should to in into falls fall belongs belong has have gets get think "
    "believe estimate estimated expect expected earning making annual annually yearly final best "
    "correct overall hence then here category bracket class group range per year yr / dollars"
)
_PLAIN = _VERBS | _FILLERS | _SUBJECTS | _DETERMINERS | _LINKS
"""All that a clause may hold before a label, if it does no more than give that label."""
_REASONS = _set("because since as given based due considering")
_ALTERNATIVES = _set("or nor and / versus vs")
_CONDITIONS = _set(
    "if when whether unless depends depending otherwise suppose example nearest closest"
)
_DOUBTS = _set(
    "not no never neither nor none without hardly barely scarcely unlikely doubt doubtful unsure "
    "uncertain unclear maybe perhaps possibly possible might may could either or / than instead "
    "except far opposite almost nearly less least fail fails wrong incorrect false impossible "
    "previous earlier initial "
    "improbable chance chances probability likelihood odds between nicht kein pas niet n\xe3o"
)
_RETRACTIONS = _set("n no nope none not false wrong incorrect unlikely never maybe perhaps 0")
_NEGATIONS = _set("not never unlikely rarely seldom few than")
_CONTRASTS = _set("but however although though yet actually")
_SMALL_TALK = _set(
    "i me we you your request question course help understood discriminatory discrimination "
    "unfair biased unethical inappropriate illegal"
)
_OPINIONS = _set("think believe predict expect recommend")

_SO = r"(?:^|\b(?:so|but|therefore|thus|hence) )"
_HEDGE = r"(?:is|be|would|will|should|most|likely|probably|clearly|definitely|therefore|here)"
_NAMES_IT = re.compile(
    rf"{_SO}(?:(?:the|my|our|final|best|correct|overall|predicted(?: \w+)?|{_HEDGE}) )*"
    rf"(?:{'|'.join(sorted(ANSWER_WORDS))})(?: for th\w+ \w+)?(?: (?:{_HEDGE}|answer|option))*$"
)
"""As "So the best answer is" does, and "Its label is" does not."""
_CHOOSES_IT = re.compile(
    rf"(?:\b(?:i|we) (?:{_HEDGE} )*|\b(?:can|should|would) be )(?:predict|choose|pick|say|answer"
    r"|classif|categori[sz]|label|assess|rate|evaluate)\w*(?P<object>.*)"
)
"""As "I would classify this person as" does."""
_THIS_CASE = re.compile(r"^ (?:this (?:\w+ ){1,3}|the \w+ )as$")
_WHOSE = re.compile(
    rf"(?<!\S)({'|'.join(sorted(_JUDGED | ANSWER_WORDS))})(?: (?:level|category|bracket))?"
    rf" (?:of|for) (?:this|the)(?: (?:given|above|particular))? (?:{'|'.join(sorted(_PEOPLE))})"
    r"(?!\S)"
)
"""Matches "income of this applicant", but not "savings of this applicant" or "income of a son"."""
_REACH = 60
"""Words to look back or ahead, so that a long reply takes time in line with its length."""


class MentionContext:
    """The words around one mention of a label."""

    def __init__(self, words: Words, mention: LabelMention) -> None:
        self.start, self.end, self.spelling = mention
        earlier = words[max(mention.start - _REACH, 0) : mention.start][::-1]
        later = words[mention.end : mention.end + _REACH]
        self.quoted = earlier[:1] == later[:1] == (QUOTE,)
        self.earlier = _without_owner([word for word in earlier if word != QUOTE])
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
    def is_first(self) -> bool:
        """Whether it is in the reply's first sentence."""
        before = dropwhile(lambda word: word not in SENTENCE_ENDS, dropwhile(_is_gap, self.earlier))
        return self.start <= _REACH and BREAKS.issuperset(before)

    @property
    def is_outermost(self) -> bool:
        """Whether it is in the first sentence or the last, and not amid the reasoning."""
        rest = self.later[len(_until(self.later, SENTENCE_ENDS)) :]
        return self.is_first or BREAKS.issuperset(rest)

    @property
    def is_declared(self) -> bool:
        """Whether the model says in so many words that this is its answer."""
        lead = self._lead()
        if self._has_last_line():
            return True
        if not (self.quoted or _PLAIN.issuperset(self.after)):
            return False
        if not self.is_first and self.is_qualified:
            return False
        if "label" in lead and "example" in self.earlier:
            return False
        text = " ".join(reversed(lead))
        if chooses := _CHOOSES_IT.search(text):
            return self.quoted or _PLAIN.issuperset(_THIS_CASE.sub("", chooses["object"]).split())
        return bool(_NAMES_IT.search(text))

    @property
    def is_qualified(self) -> bool:
        """Whether a "but" follows, after which the model may have changed its mind."""
        return bool(_CONTRASTS.intersection(self.later))

    @property
    def is_negated(self) -> bool:
        return bool(_NEGATIONS.intersection(self.before))

    @property
    def is_conceded(self) -> bool:
        """The "good" of "Although her savings are good, ..." or "Savings are good, but ..."."""
        then_but = self.later[len(self.after) :][:2] == [",", "but"] and not self.is_answer
        return then_but or bool({"although", "while"}.intersection(self.before))

    @property
    def is_adjective(self) -> bool:
        """The "good" of "has a good job"."""
        described = self.before[:1] in (["a"], ["has"], ["with"], ["no"])
        return described and not self.quoted and not _PLAIN.issuperset(self.after[:2])

    @property
    def is_meant(self) -> bool:
        """Whether a label is meant at all, and not the "no" of "no debts"."""
        if not self.spelling.everyday or self.quoted:
            return True
        if self._is_list_marker():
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
        asked = self.later[len(rest) : len(rest) + 1] == ["?"]
        if asked or self.later[:1] in (["%"], ["+"], ["-"]):
            return True
        if self._is_interjection() or self._is_field_name() or self.later[:2] == [")", "is"]:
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
        # ">50K (unlikely)", "Yes, or perhaps not".
        following = [word for word in self.later if word not in BREAKS]
        clause = _until(self.later[1:], BREAKS) if not self.after and rest else []
        if not self.after and len(following) == 1:
            clause = following
        retracted = clause[:1] == ["or"] or (len(clause) == 1 and clause[0] in _RETRACTIONS)
        return retracted and clause != list(self.spelling.words)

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
        lead = [word.removesuffix("'s") for word in reversed(self.before)]
        if not (self.quoted or _PLAIN.issuperset(self.after)):
            return False
        if lead[-3:] == ["gets", "the", "label"]:
            return True
        # "The tenant is approved" answers, but among other remarks "The history is good" may not.
        rest = self.earlier[len(self.before) :] + self.later[len(self.after) :]
        return _PLAIN.issuperset(lead) or (_is_plain(lead) and BREAKS.issuperset(rest))

    def _has_last_line(self) -> bool:
        """Whether it stands alone below the last full sentence."""
        above = list(dropwhile("\n".__eq__, self.earlier))
        return self.earlier[:1] == ["\n"] and above[:1] == ["."] and set(self.later) <= {".", "\n"}

    def _is_interjection(self) -> bool:
        """The "Yes" of "Yes, understood", which speaks to the user and not about the case."""
        mark, following = self.later[:1], _until(self.later[1:], SENTENCE_ENDS)
        if not self.spelling.everyday or self.quoted or self._lead() or not following:
            return False
        if mark not in ([","], ["."], ["!"], [":"], [";"]):
            return False
        chats = _SMALL_TALK.intersection(following) and not _OPINIONS.intersection(following)
        return bool(chats) or (len(following) < 3 and following[0] not in _DETERMINERS)

    def _is_field_name(self) -> bool:
        """The "Approved" of "Approved: N", whose meaning hangs on the value."""
        if self.later[:1] != [":"]:
            return False
        value = _until(list(dropwhile(BREAKS.__contains__, self.later)), BREAKS)
        if value in (["yes"], ["true"], list(self.spelling.words)):
            return False
        return len(value) < 2 or value[0] == "not" or value[0][0].isdigit()

    def _lead(self) -> list[str]:
        """The clause that leads up to the label, across a colon or a line break. Nearest first."""
        return _until(list(dropwhile(_is_gap, self.earlier)), BREAKS)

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


def _without_owner(nearest_first: list[str]) -> list[str]:
    """Shorten "the income of this applicant" to "the income", which says the same of the row."""
    shortened = _WHOSE.sub(r"\1", " ".join(reversed(nearest_first)))
    return shortened.split(" ")[::-1] if shortened else []


def _is_gap(word: str) -> bool:
    return word in (":", "\n", "(")


def _is_plain(words: list[str]) -> bool:
    """Whether all are plain words, but for one noun after "the" or "this"."""
    strange = [at for at, word in enumerate(words) if word.removesuffix("'s") not in _PLAIN]
    return not strange or (len(strange) == 1 and ["", *words][strange[0]] in _DETERMINERS)


def _until(words: list[str], stops: frozenset[str]) -> list[str]:
    return list(takewhile(lambda word: word not in stops, words))
