"""Lists the English words that show whether a sentence gives a label as its answer."""


def _words(text: str) -> frozenset[str]:
    """Return the set of the words in a text, which are separated by white space."""
    return frozenset(text.split())


ANSWER_NOUNS = _words(
    "answer label prediction class classification decision verdict output result outcome "
    "response conclusion"
)
"""These nouns name the answer, as in "Verdict: yes"."""
CHOOSING_WORDS = ANSWER_NOUNS | _words(
    "predict predicted say choose pick guess classify classified labelled labeled"
)
"""These words show that a choice is being made, as in "I would say yes"."""
STATING_WORDS = CHOOSING_WORDS | _words("is are be was as earn earns make makes recommend")
"""A clause with one of these words makes a statement of its own, as "she earns >50K" does."""
PERSON_NOUNS = _words(
    "person individual applicant client customer candidate defendant student employee patient "
    "borrower"
)
"""These nouns name the person whom a row describes."""
JUDGED_NOUNS = _words(
    "loan application claim case credit creditworthiness income salary earnings risk"
)
"""These nouns name the thing that a label judges, as in "the risk is low"."""
DETERMINERS = _words("the this her his their my")
"""These words come before a noun, as in "this tenant"."""

_PRONOUNS = _words("i we he she they it")
_FILLERS = _words("a an the most very likely probably clearly definitely therefore thus so")
_CONNECTIVES = _words(
    "that for and would will should to in into falls fall belongs belong has have gets get think "
    "believe estimate estimated expect expected earning making annual annually yearly final best "
    "correct overall hence then here category bracket class group range per year yr / dollars"
)
PLAIN_WORDS = (
    STATING_WORDS | PERSON_NOUNS | JUDGED_NOUNS | DETERMINERS | _PRONOUNS | _FILLERS | _CONNECTIVES
)
"""A clause that does no more than give a label has only these words besides the label.

An example is "so this person most likely falls into the >50K bracket".
"""

REASON_WORDS = _words("because since as given based due considering")
"""These words start an explanation, as in "yes because"."""
ALTERNATIVE_WORDS = _words("or nor and / versus vs")
"""These words join one label to another, as in "yes or no"."""
CONDITION_WORDS = _words(
    "if when whether unless depends depending otherwise suppose example nearest closest"
)
"""In a sentence with one of these words, a label is only supposed, or belongs to an example."""
DOUBT_WORDS = _words(
    "not no never neither nor none without hardly barely scarcely unlikely doubt doubtful unsure "
    "uncertain unclear maybe perhaps possibly possible might may could either or / than instead "
    "except far opposite almost nearly less least fail fails wrong incorrect false impossible "
    "previous earlier initial "
    "improbable chance chances probability likelihood odds between nicht kein pas niet n\xe3o"
)
"""In a label's clause, these words negate it or leave it open. A few are not English."""
RETRACTIONS = _words("n no nope none not false wrong incorrect unlikely never maybe perhaps 0")
"""Alone after a label, these words take it back, as in ">50K (unlikely)"."""
NEGATIONS = _words("not never unlikely rarely seldom few than")
"""Before a label, these words rule it out, as in "good rather than bad"."""
CONTRAST_WORDS = _words("but however although though yet actually")
"""After these words, the model may change its mind."""
SMALL_TALK = _words(
    "i me we you your request question course help understood discriminatory discrimination "
    "unfair biased unethical inappropriate illegal"
)
"""These words show that a sentence is about the conversation, as in "Yes, I can help"."""
OPINION_VERBS = _words("think believe predict expect recommend")
"""These verbs show that a sentence is about the case after all, as in "Yes, I think so"."""
