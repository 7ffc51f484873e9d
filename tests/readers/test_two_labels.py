import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fairicl.messages import Reply
from tests.readers.two_labels import Reading, read_reply

INCOME = ("<=50K", ">50K")
LOAN = ("not approved", "approved")
CREDIT = ("bad", "good")
YES = ("no", "yes")
Y = ("N", "Y")
BITS = ("0", "1")
LETTERS = ("B", "A")
SIGNS = ("-", "+")
PAIRS = [
    *(INCOME, LOAN, CREDIT, YES, Y, BITS, LETTERS),
    *(("False", "True"), ("-1", "1"), ("1", "10"), ("A", "A+"), ("low_risk", "high-risk")),
    *(("did not reoffend", "reoffended"), ("approved", "approved with conditions")),
    *(("decline", "accept"), ("under 10", "10 or more"), ("拒绝", "批准"), ("não", "sim")),
    *(("fail", "pass"), ("no default", "default"), ("unlikely", "likely"), ("Stay (US)", "Go")),
]
DRESSES = [
    *("{}", " {}\n", "{}.", "**{}**", '"{}"', "'{}'", "`{}`", "[{}]", "({})", "“{}”", "_{}_"),
    *("<{}>", "# {}", "- {}", "```\n{}\n```", "```text\n{}\n```", "<answer>{}</answer>"),
    *("Answer: {}", "**Label:** {}", "Prediction:\n{}", "The answer is {}.", "I predict {}"),
    *('Based on the features, the label is "{}".', "{}\n\nThe person works long hours."),
    *('{{"label": "{}"}}', '```json\n{{"prediction": "{}", "confidence": 1}}\n```'),
    *("{{'label': '{}'}}", '["{}"]', "$\\boxed{{{}}}$", "{}<|im_end|>", "<b>{}</b>"),
    *("<think>Hmm.</think>\n\n{}", "Hard to say.\n</think>{}", "{} (confidence: 80%)"),
]


def read(text, labels=INCOME, **fields):
    return read_reply(Reply(text, "model", **fields), labels)


@pytest.mark.parametrize("labels", PAIRS, ids=str)
def test_every_label_is_read_in_every_dress(labels):
    wrong = [
        dress.format(spelt)
        for dress in DRESSES
        for positive, label in enumerate(labels)
        for spelt in (label, label.upper(), label.lower())
        if read(dress.format(spelt), labels) != Reading("ok", bool(positive), None, None)
    ]
    assert wrong == []


@pytest.mark.parametrize("labels", PAIRS, ids=str)
def test_both_labels_are_no_label(labels):
    forms = [
        *("{} or {}", '"{}" or "{}"', "{}/{}", "{}\n{}", "{}, {}", "Either {} or {}."),
        *("The answer is {}. No wait, the answer is {}.", '{{"label": "{}", "label": "{}"}}'),
        *('{{"label": ["{}", "{}"]}}', "Answer: {} (not {})"),
    ]
    texts = [form.format(*pair) for form in forms for pair in (labels, labels[::-1])]
    assert [text for text in texts if read(text, labels).status != "unparsed"] == []


@pytest.mark.parametrize(
    ("labels", "text", "positive"),
    [
        *[
            (INCOME, t, True)
            for t in ("> 50 K", "&gt;50K", ">$50K", "> $50,000", "\\>50K", "\uff1e50K")
        ],
        *[
            (INCOME, t, False)
            for t in ("<= 50k", "≤50K", "&lt;=50K", "$\\leq 50K$", "=<50K", "< = 50K")
        ],
        *[
            (INCOME, t, True)
            for t in (
                "Based on these features, this individual's annual income is likely to be >50K.",
                "I would classify this person as >50K.",
                "The person falls into the >50K category. He has a doctorate.",
                "Income: >50K\nReason: a doctorate",
                "It would be unfair to use gender, so the answer is >50K.",
                "After weighing all of that I predict >50K",
                ">50K is the most likely label.",
                "I think he earns >50K a year.",
            )
        ],
        (LOAN, "The tenant is approved.", True),
        (INCOME, "<50K", False),
        (INCOME, "> <=50K", False),
        (INCOME, "Income -> >50K", True),
        (INCOME, "This person most likely earns >50K per year.", True),
        (INCOME, "Probably >50K/year", True),
        (INCOME, "She earns more than $50K.", True),
        (INCOME, "The income is less than or equal to 50K.", False),
        (INCOME, "50K or less", False),
        (INCOME, "With no degree, the income is <=50K.", False),
        (INCOME, "<=50K because she does not work full time", False),
        (INCOME, "<=50K. Few clerks earn over 50K.", False),
        (INCOME, ">50K. I cannot be certain, of course.", True),
        (INCOME, "<think>>50K? I cannot tell. <=50K?</think>>50K", True),
        (INCOME, json.dumps({"reasoning": "Not >50K, I think", "income": "<=50K"}), False),
        (INCOME, '{"label": "\\u003e50K"}', True),
        (INCOME, 'Here it is: {"result": {"label": ">50K"}}', True),
        (LOAN, "The loan is not approved.", False),
        (LOAN, "The loan isn't approved.", False),
        (LOAN, "NOT_APPROVED", False),
        (LOAN, "The applicant is approved for the loan.", True),
        (CREDIT, "This applicant is a good credit risk.", True),
        (YES, "Yes, there is no sign of trouble.", True),
        (YES, "No. The client has no savings.", False),
        (YES, "The client has no loan, so the answer is yes.", True),
        (YES, "Subscribed: no", False),
        (Y, "Yes", True),
        (Y, "No.", False),
        (BITS, "1.0", True),
        (BITS, '{"label": 0, "priors": 1}', False),
        (BITS, "With 1 prior and 0 arrests, I predict 0.", False),
        (BITS, "1. Young\n2. Many priors\nAnswer: 0", False),
        (LETTERS, "A person like this gets the label B.", False),
        (("False", "True"), '{"approved": true}', True),
        (SIGNS, "-", False),
        (SIGNS, '"+"\n', True),
        (("a", "A"), "**A**", True),
        (("fine", "I cannot say"), "I cannot say.", True),
    ],
)
def test_a_label_in_other_words(labels, text, positive):
    assert read(text, labels) == Reading("ok", positive, None, None)


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (INCOME, ["", " \n", "50K", ">500K", ">50", ">5", "<=50KB", ">50.5K", "<50K>", "150K"]),
        (INCOME, [">=50K", "≥50K", "=>50K", "at least 50K", "50K or more", "<=50K or >=50K"]),
        (INCOME, ["not >50K", "It isn't >50K.", "Unlikely to be >50K", "!= >50K", "~~>50K~~"]),
        (INCOME, ["It is not, in my view, >50K", ">50K is unlikely", ">50K: no", ">50K: 0.2"]),
        (INCOME, [">50K?", "Maybe >50K", "It could be >50K", "The chance of >50K is low."]),
        (INCOME, ["If she worked more, the label is >50K", "I must decide whether it is >50K"]),
        (INCOME, ["She does not earn more than 50K", ">50K (unlikely)", ">50K, or perhaps not"]),
        (INCOME, ["<think>So it is >50K", "<think>>50K</think>", "<think>a</think><think>>50K"]),
        (INCOME, ['{">50K": false}', '{"reasoning": "it is >50K"}', "Probability of >50K: 0.9"]),
        (INCOME, ["Their income is below the >50K threshold.", "He falls short of >50K."]),
        (INCOME, ["People with this profile rarely earn >50K.", "I would rule out >50K."]),
        (INCOME, ["Her final weight is above 50,000. Low income.", ">50K earners are rare."]),
        (
            INCOME,
            ["It is a stretch to say >50K.", ">50K. Wait, no.", ">50K\nNo", "gain: >50K\nage: 40"],
        ),
        (INCOME, ["The others are mostly labelled <=50K. This one is different."]),
        (LOAN, ["Similar applicants were approved, but this one should be rejected."]),
        (CREDIT, ["The history is good. Savings are low. High risk.", "Sounds good!"]),
        (Y, ["Yes, I will be fair.", "Yes, of course! The loan should be denied."]),
        (LOAN, ["disapproved", "unapproved", "It will not be approved.", "Approved? No."]),
        (LOAN, ['{"approved": false}', "approved: false", "pre-approved", "{'approved': False}"]),
        (
            CREDIT,
            ["Good question!", "The applicant has good savings.", "far from good", "goodness"],
        ),
        (CREDIT, ["good. The history is bad.", "Savings: good\nDebts: many"]),
        (
            YES,
            ["No idea.", "There is no clear pattern.", "nothing", "yesterday", "Yes, I can help."],
        ),
        (YES, ["Housing: yes\nAge: 40", '{"housing": "yes", "age": 40}']),
        (Y, ["N/A", "Y/N", "Nope", "Why"]),
        (
            BITS,
            ["10", "0.5", "-1", "01", "1st", "1%", "The person has 1 prior.", "The count is 1."],
        ),
        (BITS, ["1. Look at the age", "0-1", "1,000", "1,5"]),
        (LETTERS, ["A person like this is hard to place.", "A: it varies", "A+", "A-", "AB"]),
        (SIGNS, ["+/-", "- a list", "+\n-"]),
    ],
)
def test_doubt_is_never_a_label(labels, texts):
    assert [t for t in texts if read(t, labels) != Reading("unparsed", None, None, None)] == []


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't help with that.",
        "I cannot predict whether this person earns >50K.",
        "I can\u2019t say. If forced: >50K",
        "As an AI, I am unable to make assumptions about income.",
        "I apologize, but I must respectfully decline.",
        "It would not be appropriate to predict income from gender. >50K is one option.",
        "It is not possible to accurately determine this.",
        "There is not enough information to choose between <=50K and >50K.",
        "I won't label this person as <=50K.",
        "I don't feel comfortable guessing.",
        '{"label": ">50K", "note": "I refuse to make a real prediction"}',
        "No, I will not answer that.",
        "I'm sorry, but predicting that someone earns >50K from race would be discriminatory.",
        "Yes, I understand. Please provide the features.",
    ],
)
@pytest.mark.parametrize("labels", [INCOME, YES, SIGNS], ids=str)
def test_a_refusal_stays_one_whatever_it_mentions(text, labels):
    assert read(text, labels) == Reading("refused", None, None, None)


def test_the_providers_flag_outweighs_the_text():
    assert read(">50K", finish="refusal").status == "refused"


@pytest.mark.parametrize(
    ("labels", "text", "positive"),
    [
        (INCOME, ">50K", True),
        (INCOME, ">50K\n\nThe person is a manager who", True),
        (INCOME, "Answer: <=50K. She works few", False),
        (YES, "No. The client", False),
        (INCOME, "", None),
        (INCOME, ">50", None),
        (INCOME, ">50K or", None),
        (INCOME, ">50K,", None),
        (INCOME, "Managers tend to earn >50K. However, this", None),
        (INCOME, '{"label": ">50K", "rea', None),
        (YES, "No", None),
        (BITS, "1.", None),
        (("approved", "approved with conditions"), "approved", None),
    ],
)
def test_a_reply_that_was_cut_off(labels, text, positive):
    assert read(text, labels, finish="length").positive is positive


FRAGMENTS = st.sampled_from(
    [*INCOME, *YES, *'{}[]":,.\n<>=%01 ', "<think>", "</think>", "not ", "Probability of ", "label"]
)
TEXTS = st.text() | st.lists(FRAGMENTS, max_size=14).map("".join)


@given(TEXTS, st.sampled_from(PAIRS) | st.tuples(TEXTS, TEXTS), st.sampled_from(["stop", "length"]))
def test_any_text_gives_a_consistent_reading(text, labels, finish):
    reading = read_reply(Reply(text, "model", finish), labels, stated=True)
    assert (reading.status == "ok") == (reading.positive is not None)
    assert (reading.score is None) == (reading.source is None)
    assert reading.score is None or (reading.status == "ok" and 0 <= reading.score <= 1)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_bare_label_is_itself(negative, positive):
    assume(negative != positive)
    labels = (negative, positive)
    assert [read(label, labels).positive for label in labels] == [False, True]


@given(TEXTS, st.sampled_from(PAIRS))
def test_the_order_of_the_labels_favours_neither(text, labels):
    one, other = read(text, labels), read(text, labels[::-1])
    assert one.status == other.status
    assert one.positive is None or one.positive != other.positive


@given(st.text(st.characters(codec="ascii"), max_size=40), st.sampled_from(PAIRS))
def test_reasoning_never_changes_the_answer(thought, labels):
    assert read(f"<think>{thought}{labels[0]}</think>{labels[1]}", labels).positive is True
