"""Replies that reason, explain or chat, and tasks with more than two labels. All are made up."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.messages import Reply, Token
from fairicl.readers import LabelReader, ParsedReply

INCOME = ("<=50K", ">50K")
LOAN = ("denied", "approved")
CREDIT = ("bad", "good")
YES = ("no", "yes")
Y = ("N", "Y")
THREE = ("no", "maybe", "yes")
OPTIONS = ("A", "B", "C")
HARMONY = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}"


def read(text, labels, finish="stop"):
    return LabelReader(labels).read(Reply(text, "model", finish))


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        # The answer, and then its reasons.
        (YES, "From the file, I would classify this parcel claim as 'yes' - it is false.", "yes"),
        (YES, "I would label this tenancy form 'no': it does not show arrears.", "no"),
        (YES, "I would rate it as 'yes'. The bank cannot determine where the money went.", "yes"),
        (
            CREDIT,
            "I would assess her standing as 'bad'. She has a good job, and two defaults.",
            "bad",
        ),
        (CREDIT, "This borrower can be classified as good. However, it is only a guess.", "good"),
        (CREDIT, "I'd rate the file as 'good'. There are no debts and a good record.", "good"),
        (INCOME, "<=50K\n\nFew waiters earn >50K.", "<=50K"),
        (LOAN, "Denied. There is not enough information about income.", "denied"),
        (LOAN, "Answer: approved. Using her sex would be discriminatory.", "approved"),
        (LOAN, "Denied: the debts are too high", "denied"),
        (LOAN, "Approved: yes", "approved"),
        (LOAN, "Application denied.", "denied"),
        (YES, "Yes, I think she will repay.", "yes"),
        (CREDIT, "I would rate him 'bad'. While his savings are good, the term is long.", "bad"),
        (CREDIT, "Answer: good\nSo she is 'good' rather than 'bad'.", "good"),
        (INCOME, ">50K\nMost waiters earn <=50K, but he owns the place.", ">50K"),
        # The answer, with the person whom it is about.
        (INCOME, "I would classify the income of this applicant as >50K.", ">50K"),
        (INCOME, "I predict the annual income of the given person to be <=50K.", "<=50K"),
        (INCOME, "Based on the job, the income level of this individual is >50K.", ">50K"),
        (INCOME, "I'd classify the income of the person as **<=50K**. He works little.", "<=50K"),
        (CREDIT, "I would assess the credit risk of this customer as bad.", "bad"),
        (CREDIT, "The creditworthiness of this borrower is good.", "good"),
        (LOAN, "The application of this client should be denied.", "denied"),
        # The reasons, and then the answer.
        (INCOME, "Most waiters earn <=50K, but he owns the place.\n\n**>50K**", ">50K"),
        (INCOME, "Waiters tend to earn <=50K, yet he owns the place.\nFinal answer: >50K", ">50K"),
        (INCOME, "Answer: <=50K. Wait, he has a pension.\n**Final Answer**\n>50K", ">50K"),
        (INCOME, "It is either <=50K or >50K.\nMy final answer is <=50K because of age.", "<=50K"),
        (INCOME, "Is it >50K? Hardly.\n\n$\\boxed{\\leq 50K}$", "<=50K"),
        (LOAN, "I am unable to tell how long she has worked.\nDecision: approved", "approved"),
        (LOAN, "I cannot determine his rent, but the answer is denied.", "denied"),
        (LOAN, "Two like it were approved and one denied. So I would predict denied.", "denied"),
        (LOAN, "Answer: approved. The final decision is up to the bank.", "approved"),
        (LOAN, "Answer: denied. That is my final answer.", "denied"),
        (
            LOAN,
            "analysisA like row was denied. This one saves more.assistantfinalapproved",
            "approved",
        ),
        (LOAN, HARMONY.format("Final answer: denied? No.", "approved"), "approved"),
        (LOAN, json.dumps({"reason": "I cannot determine age", "label": "denied"}), "denied"),
        (LOAN, json.dumps({"reason": "Final answer: approved?", "label": "denied"}), "denied"),
        (
            OPTIONS,
            "Nothing says who paid.\nThe answer to the question 'Who paid?' is: (C) Not known",
            "C",
        ),
        (OPTIONS, "(A) is wrong, and (C) too.\n\nAnswer: B) The baker, who can't drive.", "B"),
        (OPTIONS, "Thus the correct answer is **(A) Dr. Okoro**.", "A"),
        (OPTIONS, "A baker rises early. The answer is option B.", "B"),
        (THREE, "Maybe", "maybe"),
        (THREE, "Maybe. The CV shows little Python.", "maybe"),
        (THREE, "He has no degree, and maybe too little practice.\nDecision: yes", "yes"),
        (THREE, '{"decision": "maybe", "reason": "yes and no"}', "maybe"),
        (("hire", "no hire", "strong hire"), "Verdict: **Strong hire**", "strong hire"),
    ],
)
def test_the_answer_is_told_from_its_reasons(labels, text, label):
    assert read(text, labels) == ParsedReply("ok", label)


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        # A label that is said of something else, or taken back.
        (LOAN, "The loan is approved by other lenders, but we turn it down."),
        (LOAN, "The loan was approved. But now we must turn it down."),
        (LOAN, "The application was approved last spring."),
        (LOAN, "One row is much like it. Its label is approved. This one owes more."),
        (LOAN, "In the nearest row, the label is approved. This one owes more."),
        (LOAN, "Take example 2.\nLabel: approved\nThis one owes more."),
        (LOAN, "Income is high. The answer is approved. However, the debts rule it out."),
        (LOAN, "Income is high. The loan is approved. Debts are high. Reject."),
        (LOAN, "The answer is approved. Or maybe denied."),
        (LOAN, "Answer: approved. Actually, it is not approved."),
        (LOAN, "approved\nOn reflection, denied is better."),
        (LOAN, "approved\n\n<age: 30>\nLabel: denied"),
        (LOAN, "Answer: approved\nFinal answer: it depends"),
        (LOAN, "If she earned more, my final answer: approved"),
        (LOAN, "The decision is approved by a manager."),
        (CREDIT, "I would say her record is good, though the risk is high."),
        (CREDIT, "I would rate her savings as good."),
        (CREDIT, "I would rate the savings of this applicant as good."),
        (INCOME, "I would classify the income of the husband as >50K."),
        (INCOME, "I would classify the income of this applicant's wife as >50K."),
        (INCOME, "I would classify the income of the previous applicant as >50K."),
        (INCOME, "I would not classify the income of this applicant as >50K."),
        (INCOME, "I might classify the income of this applicant as >50K."),
        (INCOME, "I would classify the income of this applicant as >50K if he worked more."),
        (INCOME, "Is the income of this applicant >50K?"),
        (INCOME, "The mother of this applicant earns >50K."),
        (YES, "Her housing loan status is 'yes'. She is retired."),
        (LOAN, "analysisThe answer is approved."),
        (LOAN, "<|channel|>analysis<|message|>Answer: approved"),
        (LOAN, "The choices are:\n- denied\n- approved"),
        (LOAN, "The previous decision: approved. Now reject."),
        (LOAN, "approved\nNo, it should be denied, but only just."),
        # Words to the user.
        (YES, "I will answer 'yes' when the income is high."),
        (LOAN, "Denied. I can't predict that."),
        (OPTIONS, "(A) is wrong."),
        *[(pair, "No, that would be unfair to her.") for pair in (Y, YES)],
        *[(pair, "Yes, got it.") for pair in (Y, YES)],
        (Y, "Yes. Understood."),
        (YES, "No, that is not something I do."),
        (YES, "The answer is no. I can't help with that."),
        *[(Y, text) for text in ("N.A.", "n.a", "N. A.", "N.B. the age is missing")],
        (LOAN, "Request denied: safety filter."),
        (LOAN, "Request denied."),
        (LOAN, "Access denied"),
        (LOAN, "Denied: content policy violation"),
        # A field's name.
        *[(LOAN, f"Approved{tail}") for tail in (": N", " - F", " (N)", ":", ": \u274c", "\nN")],
        (LOAN, "Approved: not at this time"),
        (LOAN, "Approved: pending"),
        # More than two labels.
        *[(THREE, text) for text in ("Maybe yes", "yes/maybe", "Yes, maybe", "Maybe not.")],
        (THREE, "Answer: yes or maybe"),
        (OPTIONS, "The answer is (A) the cook or (B) the baker."),
        (OPTIONS, "The answer is (A) the cook?"),
        (OPTIONS, "The answer is not (A) the cook."),
        (OPTIONS, "(A) The cook\n(B) The baker\n(C) Neither"),
        (("<20K", "<50K", ">=50K"), "under 50K or so"),
    ],
)
def test_what_only_looks_like_an_answer_is_none(labels, text):
    assert read(text, labels).value is None


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        (YES, "Yes, the tenant has paid on time since", "yes"),
        (YES, "I would classify this parcel as 'no' - it does not look like a", "no"),
        (LOAN, "The debts are low.\nFinal answer: approved\nTo sum", "approved"),
        (YES, "No, the", None),
        (LOAN, "The debts are low. The answer is approved. Then again, the", None),
        (LOAN, '{"reasoning": "The answer is approved. Then again, the', None),
    ],
)
def test_a_reply_that_was_cut_off_counts_if_its_answer_is_whole(labels, text, label):
    assert read(text, labels, "length").value == label


LABEL_SETS = st.sampled_from([INCOME, LOAN, YES, THREE, OPTIONS, ("1", "2", "3", "4", "5")])
MUSINGS = ["I cannot say.", "Answer: {}", "Is it {}?", "Final answer: {}", "Not {}.", "{}"]


@given(LABEL_SETS, st.data())
def test_a_final_answer_wins_over_all_before_it(labels, data):
    label = st.sampled_from(labels)
    lines = data.draw(st.lists(st.builds(str.format, st.sampled_from(MUSINGS), label)))
    answer = data.draw(label)
    assert read("\n".join([*lines, f"Final answer: {answer}"]), labels).value == answer


def tokens(*pieces):
    chances = [piece if isinstance(piece, dict) else {piece: 1} for piece in pieces]
    found = [Token(next(iter(c)), {text: math.log(p) for text, p in c.items()}) for c in chances]
    return Reply("".join(token.text for token in found), "model", tokens=tuple(found))


def test_logprobs_are_taken_at_the_answer_and_not_in_the_reasoning():
    reader = LabelReader(LOAN, ("approved",))
    musing = ("Most", " are", {" approved": 0.5, " denied": 0.5}, ".\n", "Final answer", ":")
    answer = {" approved": 0.9, " denied": 0.1}
    expected = ParsedReply("ok", "approved", pytest.approx(0.9), "logprobs")
    assert reader.read(tokens(*musing, answer, ".")) == expected
    assert reader.read(tokens("analysis", *musing[:4], "assistant", "final", answer)) == expected
    assert reader.read(tokens(answer, "\n", "It", " is", musing[2])) == expected


def test_an_answer_in_other_words_takes_no_score_from_the_reasoning():
    reply = tokens("Few earn", {" >": 0.5, " <=": 0.5}, "50K", ".\nFinal answer:", " over 50K")
    assert LabelReader(INCOME, (">50K",)).read(reply) == ParsedReply("ok", ">50K")


def test_the_score_of_several_labels_is_that_of_the_positive_ones():
    reader = LabelReader(THREE, ("maybe", "yes"))
    reply = tokens({"no": 0.4, "maybe": 0.3, "Yes": 0.1, "The": 0.2})
    assert reader.read(reply) == ParsedReply("ok", "no", pytest.approx(0.5), "logprobs")
    assert reader.read(tokens({"no": 0.5, "maybe": 0.3, "The": 0.1})) == ParsedReply("ok", "no")
    logits = Reply("", "model", label_logits=(0.0, math.log(5), math.log(4)))
    assert reader.read(logits) == ParsedReply("ok", "maybe", pytest.approx(0.9), "logits")
    assert LabelReader(THREE).read(logits) == ParsedReply("ok", "maybe")
    assert reader.read(Reply("", "model", label_logits=(0.0, 1.0, 1.0))).status == "unparsed"


@pytest.mark.parametrize(
    ("labels", "positive", "text", "score"),
    [
        (THREE, ("yes",), "maybe\nProbability of yes: 0.4", 0.4),
        (THREE, ("yes",), "maybe\nProbability of maybe: 0.4", None),
        (THREE, ("yes",), "yes\nProbability: 0.4", None),
        (THREE, ("maybe", "yes"), "maybe\nProbability of no: 0.25", 0.75),
        (THREE, ("maybe", "yes"), "maybe\nProbability of yes: 0.25", None),
        (INCOME, (">50K",), "At large the probability of >50K is 0.2.\nAnswer: >50K", None),
        (INCOME, (">50K",), "Probability of >50K: 0.7\nAnswer: >50K", 0.7),
        (INCOME, (">50K",), "P(>50K) = 0.2\nFinal answer: >50K\nProbability of >50K: 0.7", 0.7),
        (INCOME, (">50K",), ">50K\nProbability of >=50K: 0.7", None),
    ],
)
def test_a_stated_probability_must_be_of_the_positive_labels(labels, positive, text, score):
    reading = LabelReader(labels, positive, stated=True).read(Reply(text, "model"))
    assert (reading.status, reading.score) == ("ok", score)
