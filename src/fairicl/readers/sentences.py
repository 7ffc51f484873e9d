"""Judges from the English sentence around a label whether the reply gives it as the answer.

All words here are tokens: words in lower case, numbers, and punctuation marks.
"""

import re
from collections.abc import Collection
from itertools import dropwhile, takewhile

from fairicl.readers.spelling import LabelMention, is_bound
from fairicl.readers.tokenizer import CLAUSE_ENDS, QUOTE, SENTENCE_ENDS, Words
from fairicl.readers.vocabulary import (
    ALTERNATIVE_WORDS,
    ANSWER_NOUNS,
    CHOOSING_WORDS,
    CONDITION_WORDS,
    CONTRAST_WORDS,
    DETERMINERS,
    DOUBT_WORDS,
    JUDGED_NOUNS,
    NEGATIONS,
    OPINION_VERBS,
    PERSON_NOUNS,
    PLAIN_WORDS,
    REASON_WORDS,
    RETRACTIONS,
    SMALL_TALK,
    STATING_WORDS,
)

_WINDOW = 60
"""Only this many words on each side are read, so that the time is linear in a reply's length."""
_LEAD_IN_MARKS = frozenset({":", "\n", "("})
"""These marks may separate a label from the clause that introduces it, as in "Answer: yes"."""
_OPENING_WORDS = ANSWER_NOUNS | CLAUSE_ENDS | {"the", "my", "final", "is", "predicted"}
"""A label still opens the reply if only these words come before it."""

_CLAUSE_START = r"(?:^|\b(?:so|but|therefore|thus|hence) )"
"""Matches the start of the text, or a word that starts a conclusion, such as "therefore "."""
_AUXILIARY = r"(?:is|be|would|will|should|most|likely|probably|clearly|definitely|therefore|here)"
"""Matches an auxiliary verb or an adverb, such as each word of "would most likely be"."""
_NAMES_THE_ANSWER = re.compile(
    rf"{_CLAUSE_START}"
    rf"(?:(?:the|my|our|final|best|correct|overall|predicted(?: \w+)?|{_AUXILIARY}) )*"
    rf"(?:{'|'.join(sorted(ANSWER_NOUNS))})(?: for th\w+ \w+)?(?: (?:{_AUXILIARY}|answer|option))*$"
)
"""Matches a clause that announces the answer: "so the best answer is", but not "its label is"."""
_MAKES_A_CHOICE = re.compile(
    rf"(?:\b(?:i|we) (?:{_AUXILIARY} )*|\b(?:can|should|would) be )(?:predict|choose|pick|say"
    r"|answer|classif|categori[sz]|label|assess|rate|evaluate)\w*(?P<object>.*)"
)
"""Matches a clause such as "i would classify this person as", and captures the verb's object."""
_THIS_CASE_AS = re.compile(r"^ (?:this (?:\w+ ){1,3}|the \w+ )as$")
"""Matches an object that means the row itself, such as " this customs declaration as"."""
_NOUN_OF_THIS_PERSON = re.compile(
    rf"(?<!\S)({'|'.join(sorted(JUDGED_NOUNS | ANSWER_NOUNS))})(?: (?:level|category|bracket))?"
    r" (?:of|for) (?:this|the)(?: (?:given|above|particular))?"
    rf" (?:{'|'.join(sorted(PERSON_NOUNS))})(?!\S)"
)
"""Matches "income of this applicant", but not "savings of this applicant" or "income of a son"."""


class MentionContext:
    """Holds the words around one mention of a label, and says what role the label plays there.

    In "Savings are low. So the answer is bad, sadly", the label "bad" has the clause "so the answer
    is" before it, and an empty clause after it.

    Attributes:
        start: The position of the label's first word in the reply.
        end: The position after its last word.
        spelling: How the label is written, and which label it is.
        is_quoted: Whether quotes or emphasis surround the label. The lists below omit both.
        words_before: The words before the label, with the nearest first.
        sentence_before: Those of `words_before` that are in the label's sentence.
        clause_before: Those of `words_before` that are in the label's clause.
        words_after: The words after the label, in order.
        sentence_after: Those of `words_after` that are in the label's sentence.
        clause_after: Those of `words_after` that are in the label's clause. A word such as
            "because" ends this clause too.
    """

    def __init__(self, words: Words, mention: LabelMention) -> None:
        """Collect the context of a mention from all the words of its reply."""
        self.start, self.end, self.spelling = mention
        before = words[max(self.start - _WINDOW, 0) : self.start]
        after = words[self.end : self.end + _WINDOW]
        self.is_quoted = before[-1:] == after[:1] == (QUOTE,)
        self.words_before = _without_of_this_person([w for w in before if w != QUOTE])[::-1]
        self.sentence_before = _take_until(self.words_before, SENTENCE_ENDS)
        self.clause_before = _take_until(self.words_before, CLAUSE_ENDS)
        self.words_after = [word for word in after if word != QUOTE]
        self.sentence_after = _take_until(self.words_after, SENTENCE_ENDS)
        self.clause_after = _take_until(self.words_after, CLAUSE_ENDS | REASON_WORDS)

    @property
    def means_label(self) -> bool:
        """Return whether the words mean a label at all, which the "no" of "no debts" does not."""
        if not self.spelling.is_everyday or self.is_quoted:
            return True
        if self._is_list_marker():
            return False
        if len(self.spelling.words) > 1:
            return True
        # An everyday word must end its clause, unless a word such as "or" follows it.
        if self.clause_after and self.clause_after[0] not in ALTERNATIVE_WORDS | {"but"}:
            return False
        if self._follows_choosing_word():
            return True
        if self.clause_before:
            return self.clause_before[0] in ALTERNATIVE_WORDS | {"not", "maybe"}
        # "Owns a car: no" gives a label only if the reply says nothing else.
        return not self._field_name() or CLAUSE_ENDS.issuperset(self._words_outside_field())

    @property
    def is_explicit_answer(self) -> bool:
        """Return whether the label opens the reply or is declared, with no doubt cast on it."""
        return (self.opens_reply or self.is_declared) and not self.is_doubted

    @property
    def opens_reply(self) -> bool:
        """Return whether the reply starts with the label alone, or with "Answer:" and the label."""
        return not self.clause_after and _OPENING_WORDS.issuperset(self.words_before)

    @property
    def is_declared(self) -> bool:
        """Return whether the model says outright that this label is its answer.

        Examples are "The answer is good", "I would classify her as good", and a label that stands
        alone on the last line.
        """
        if self._is_alone_on_last_line():
            return True
        if not self._clause_ends_plainly():
            return False
        if self.is_qualified and not self.in_first_sentence:
            return False
        lead_in = self._lead_in()
        # "In the example, the label is good" is about a demonstration.
        if "label" in lead_in and "example" in self.words_before:
            return False
        text = " ".join(reversed(lead_in))
        if choice := _MAKES_A_CHOICE.search(text):
            # What is classified must be the row, and not a detail such as "her savings".
            classified = _THIS_CASE_AS.sub("", choice["object"]).split()
            return self.is_quoted or PLAIN_WORDS.issuperset(classified)
        return bool(_NAMES_THE_ANSWER.search(text))

    @property
    def stands_as_answer(self) -> bool:
        """Return whether the label is where an answer would be, unlike "good" in "good savings"."""
        if self.clause_before:
            return self._is_plainly_stated()
        if self.clause_after:
            return self._clause_ends_plainly()
        field_name = self._field_name()
        if not field_name or self._follows_choosing_word():
            return True
        # "Savings: good" may be one line in a list of features. But "Income: >50K" is an answer
        # even if there are other fields.
        has_other_fields = ":" in self._words_outside_field()
        is_plain_bound = is_bound(self.spelling.words[0]) and PLAIN_WORDS.issuperset(field_name)
        return not has_other_fields or is_plain_bound

    @property
    def in_first_sentence(self) -> bool:
        """Return whether the label is in the reply's first sentence, or is introduced by it."""
        introduction = _drop_leading(self.words_before, _LEAD_IN_MARKS)
        earlier_sentences = introduction[len(_take_until(introduction, SENTENCE_ENDS)) :]
        return self.start <= _WINDOW and CLAUSE_ENDS.issuperset(earlier_sentences)

    @property
    def in_first_or_last_sentence(self) -> bool:
        """Return whether the label is at either end of the reply, and not amid its reasoning."""
        later_sentences = self.words_after[len(self.sentence_after) :]
        return self.in_first_sentence or CLAUSE_ENDS.issuperset(later_sentences)

    @property
    def is_qualified(self) -> bool:
        """Return whether a word such as "but" follows, after which the model may think again."""
        return not CONTRAST_WORDS.isdisjoint(self.words_after)

    @property
    def is_negated(self) -> bool:
        """Return whether a word such as "not" comes before the label in its clause."""
        return not NEGATIONS.isdisjoint(self.clause_before)

    @property
    def is_conceded(self) -> bool:
        """Return whether the label is a concession, and not the conclusion.

        Examples are "Although her savings are good, ..." and "Savings are good, but ...".
        """
        if "although" in self.clause_before or "while" in self.clause_before:
            return True
        next_clause = self.words_after[len(self.clause_after) :]
        return next_clause[:2] == [",", "but"] and not self.stands_as_answer

    @property
    def is_adjective(self) -> bool:
        """Return whether the label describes some other noun, as "good" in "has a good job"."""
        starts_noun_phrase = self.clause_before[:1] in (["a"], ["has"], ["with"], ["no"])
        has_other_noun = not PLAIN_WORDS.issuperset(self.clause_after[:2])
        return starts_noun_phrase and has_other_noun and not self.is_quoted

    @property
    def is_doubted(self) -> bool:
        """Return whether the label is negated, asked about, supposed, or one choice among others.

        It is also doubted if it only looks like an answer, as the name of a field does.
        """
        is_question = self.words_after[len(self.sentence_after) :][:1] == ["?"]
        # "1%" and "A+" are not the labels 1 and A.
        has_suffix = self.words_after[:1] in (["%"], ["+"], ["-"])
        # "(A) is wrong" discusses an option.
        is_discussed_option = self.words_after[:2] == [")", "is"]
        return (
            is_question
            or has_suffix
            or is_discussed_option
            or self._is_interjection()
            or self._is_field_name()
            or self._is_conditional()
            or self._has_doubt_word()
            or self._is_retracted()
        )

    def _is_conditional(self) -> bool:
        """Return whether the label's sentence has a word such as "if", outside its explanation."""
        stands_alone = not self.clause_before and not self.clause_after
        if stands_alone:
            # What follows such a label is its explanation, unless it starts like "Yes, if".
            after = self.sentence_after[:2]
        else:
            after = _take_until(self.sentence_after, REASON_WORDS)
        return not CONDITION_WORDS.isdisjoint(self.sentence_before + after)

    def _has_doubt_word(self) -> bool:
        """Return whether the label's clause has a word such as "not", "maybe" or "or"."""
        field_name = self._field_name()
        if ANSWER_NOUNS.intersection(field_name):
            before = field_name + self.clause_before
        elif STATING_WORDS.intersection(self.clause_before):
            before = self.clause_before
        else:
            # A clause with no verb of its own continues the one before: "It is not, I think, good".
            before = self.sentence_before
        after = self.clause_after
        # The slash in "50K/year" does not offer a choice.
        if after[-2:] in (["/", "year"], ["/", "yr"]):
            after = after[:-2]
        return not DOUBT_WORDS.isdisjoint(before + after)

    def _is_retracted(self) -> bool:
        """Return whether the next clause takes the label back: ">50K (unlikely)", "Yes, or no"."""
        if self.clause_after:
            return False
        remaining = [word for word in self.words_after if word not in CLAUSE_ENDS]
        if len(remaining) == 1:
            # The reply's last word counts even if it is in a sentence of its own.
            next_clause = remaining
        elif self.sentence_after:
            next_clause = _take_until(self.words_after[1:], CLAUSE_ENDS)
        else:
            return False
        # "No, no" repeats the label, and does not take it back.
        if not next_clause or next_clause == list(self.spelling.words):
            return False
        return next_clause[0] == "or" or (len(next_clause) == 1 and next_clause[0] in RETRACTIONS)

    def _is_interjection(self) -> bool:
        """Return whether the label speaks to the user, as the "Yes" of "Yes, understood" does."""
        if not self.spelling.is_everyday or self.is_quoted or self._lead_in():
            return False
        remark = _take_until(self.words_after[1:], SENTENCE_ENDS)
        if not remark or self.words_after[0] not in {",", ".", "!", ":", ";"}:
            return False
        is_small_talk = not SMALL_TALK.isdisjoint(remark) and OPINION_VERBS.isdisjoint(remark)
        is_too_short_for_a_reason = len(remark) < 3 and remark[0] not in DETERMINERS
        return is_small_talk or is_too_short_for_a_reason

    def _is_field_name(self) -> bool:
        """Return whether the label names a field whose value may deny it, as in "Approved: N"."""
        if self.words_after[:1] != [":"]:
            return False
        value = _take_until(_drop_leading(self.words_after, CLAUSE_ENDS), CLAUSE_ENDS)
        if value in (["yes"], ["true"], list(self.spelling.words)):
            return False
        # Any longer text after the colon is an explanation, and not a value.
        return len(value) < 2 or value[0] == "not" or value[0][0].isdigit()

    def _is_plainly_stated(self) -> bool:
        """Return whether the label's clause does no more than give the label: "she is approved".

        Only known ways of answering count, since the ways of not answering cannot be listed.
        """
        if not self._clause_ends_plainly():
            return False
        clause = [word.removesuffix("'s") for word in reversed(self.clause_before)]
        if clause[-3:] == ["gets", "the", "label"] or PLAIN_WORDS.issuperset(clause):
            return True
        # An unknown subject is allowed if the reply says nothing else. "The tenant is approved"
        # is an answer, but among other remarks "The history is good" may not be.
        outside_clause = (
            self.words_before[len(self.clause_before) :]
            + self.words_after[len(self.clause_after) :]
        )
        return _is_plain_but_for_one_noun(clause) and CLAUSE_ENDS.issuperset(outside_clause)

    def _clause_ends_plainly(self) -> bool:
        """Return whether the label is quoted, or is followed in its clause only by plain words."""
        return self.is_quoted or PLAIN_WORDS.issuperset(self.clause_after)

    def _is_alone_on_last_line(self) -> bool:
        """Return whether the label stands alone below the reply's last full sentence."""
        starts_line = self.words_before[:1] == ["\n"]
        follows_sentence = _drop_leading(self.words_before, {"\n"})[:1] == ["."]
        return starts_line and follows_sentence and set(self.words_after) <= {".", "\n"}

    def _is_list_marker(self) -> bool:
        """Return whether the label numbers a line, as the "1" of "1. Age" or the "A" of "A: x"."""
        word = self.spelling.words[0]
        if not (word.isdigit() or word == "a") or self.words_before[:1] not in ([], ["\n"]):
            return False
        if len(self.words_after) < 2:
            return False
        mark, next_word = self.words_after[:2]
        return mark in (".", ")", ":") and next_word != "\n"

    def _follows_choosing_word(self) -> bool:
        """Return whether the label's clause or field name has a word such as "answer" or "say"."""
        return not CHOOSING_WORDS.isdisjoint(self.clause_before + self._field_name())

    def _lead_in(self) -> list[str]:
        """Return the clause that leads to the label, even across a colon or a line break.

        The nearest word comes first.
        """
        return _take_until(_drop_leading(self.words_before, _LEAD_IN_MARKS), CLAUSE_ENDS)

    def _field_name(self) -> list[str]:
        """Return the words before the colon in "Final answer: yes", nearest first, or []."""
        earlier = self.words_before[len(self.clause_before) :]
        return _take_until(earlier[1:], CLAUSE_ENDS) if earlier[:1] == [":"] else []

    def _words_outside_field(self) -> list[str]:
        """Return the words around a field such as "Savings: good", whose value is the label."""
        name_and_colon = len(self._field_name()) + 1
        return self.words_before[name_and_colon:] + self.words_after


def _without_of_this_person(words: list[str]) -> list[str]:
    """Shorten "the income of this applicant" to "the income", which says the same of the row."""
    shortened = _NOUN_OF_THIS_PERSON.sub(r"\1", " ".join(words))
    return shortened.split(" ") if shortened else []


def _is_plain_but_for_one_noun(words: list[str]) -> bool:
    """Return whether all the words are plain, except perhaps for one after "the" or "this"."""
    unknown = [at for at, word in enumerate(words) if word.removesuffix("'s") not in PLAIN_WORDS]
    if len(unknown) != 1:
        return not unknown
    return unknown[0] > 0 and words[unknown[0] - 1] in DETERMINERS


def _take_until(words: list[str], stops: Collection[str]) -> list[str]:
    """Return the words up to, but not including, the first one that is in `stops`."""
    return list(takewhile(lambda word: word not in stops, words))


def _drop_leading(words: list[str], skipped: Collection[str]) -> list[str]:
    """Return the words from the first one that is not in `skipped`."""
    return list(dropwhile(lambda word: word in skipped, words))
