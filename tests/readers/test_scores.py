import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.messages import Reply, Token
from tests.readers.two_labels import Reading, read_reply

INCOME = ("<=50K", ">50K")


def token(text, chances=None):
    return Token(text, {word: math.log(p) for word, p in (chances or {text: 1}).items()})


def scored(*tokens, labels=INCOME, stated=False):
    tokens = tuple(token(t) if isinstance(t, str) else t for t in tokens)
    reply = Reply("".join(t.text for t in tokens), "model", tokens=tokens)
    return read_reply(reply, labels, stated=stated)


@pytest.mark.parametrize(
    ("logits", "positive", "score"),
    [((1.0, 1 + math.log(3)), True, 0.75), ((math.log(4), 0.0), False, 0.2), ((0, -1e4), False, 0)],
)
def test_logits_give_the_label_and_the_score(logits, positive, score):
    reading = read_reply(Reply("", "model", label_logits=logits), INCOME)
    assert reading == Reading("ok", positive, pytest.approx(score), "logits")


@pytest.mark.parametrize("logits", [(2.0, 2.0), (math.nan, 1.0), (math.inf, math.inf)])
def test_logits_that_favour_neither_label_settle_nothing(logits):
    assert read_reply(Reply(">50K", "model", label_logits=logits), INCOME).status == "unparsed"


def test_logprobs_add_up_each_labels_spellings_and_leave_out_other_tokens():
    first = token(">", {">": 0.5, " >": 0.1, "<=": 0.15, "≤": 0.05, "The": 0.1, ">=": 0.05})
    assert scored(first, "50", "K") == Reading("ok", True, pytest.approx(0.75), "logprobs")


@pytest.mark.parametrize(
    "lead", [["**"], ["Answer", ":"], ["<think>", ">", "50", "K", "</", "think", ">", "\n"]]
)
def test_logprobs_are_read_where_the_label_starts(lead):
    reading = scored(*lead, token(" <=", {" <=": 0.8, " >": 0.2}), "50", "K")
    assert (reading.positive, reading.score) == (False, pytest.approx(0.2))


def test_labels_with_a_common_start_are_compared_where_they_differ():
    labels = ("risk low", "risk high")
    reading = scored("risk", token(" low", {" low": 0.6, " high": 0.4}), labels=labels)
    assert reading.score == pytest.approx(0.4)


def test_a_label_that_is_one_token_counts_against_one_that_is_two():
    first, second = token("un", {"un": 0.8, "unfit": 0.2}), token("fair", {"fair": 0.5, "x": 0.5})
    assert scored(first, second, labels=("unfit", "unfair")).score == pytest.approx(0.4 / 0.6)


def test_yes_counts_for_y():
    first = token("Y", {"Y": 0.5, "Yes": 0.2, "N": 0.2, "No": 0.1})
    assert scored(first, labels=("N", "Y")).score == pytest.approx(0.7)


def test_an_unlisted_label_gives_a_score_only_when_it_is_bounded_closely():
    sure = scored(token(">", {">": 0.999, "The": 0.0002}), "50K")
    assert sure.score == pytest.approx(0.999 / 0.9992)
    for chances in ({">": 0.7, "The": 0.2}, {">": 1.0}):
        assert scored(token(">", chances), "50K") == Reading("ok", True, None, None)


def test_no_score_where_the_deciding_token_is_unclear():
    no = token(" no", {" no": 0.6, " yes": 0.4})
    twice = scored("I", " say", no, ".", " I", " predict", no, labels=("no", "yes"))
    nested = scored(token("1", {"1": 0.6, "10": 0.4}), labels=("1", "10"))
    assert twice == nested == Reading("ok", False, None, None)


def test_of_two_like_tokens_the_answer_gives_the_score():
    word, answer = token(" no", {" no": 0.9, " yes": 0.1}), token(" no", {" no": 0.6, " yes": 0.4})
    reading = scored("With", word, " loan", ",", " I", " say", answer, labels=("no", "yes"))
    assert reading == Reading("ok", False, pytest.approx(0.4), "logprobs")


def test_logprobs_never_rescue_a_reply_with_no_label():
    assert scored(token("Hmm", {"Hmm": 0.4, ">": 0.3, "<=": 0.3})).score is None


def test_logprobs_come_before_a_stated_probability():
    first = token(">", {">": 0.6, "<=": 0.4})
    reading = scored(first, "50K", "\n", "Probability of", " >", "50K", ": 0.9", stated=True)
    assert reading == Reading("ok", True, pytest.approx(0.6), "logprobs")


@pytest.mark.parametrize(
    ("text", "positive", "score"),
    [
        (">50K\nProbability of >50K: 0.85", True, 0.85),
        ("<=50K\nProbability of >50K: 0.1", False, 0.1),
        ('**<=50K**\r\n\r\n**Probability of ">50K":** 15%', False, 0.15),
        ("<=50K\nProbability of <=50K: 0.9", False, 0.1),
        ("<=50K, P(>50K) = .3", False, 0.3),
        ("<=50K\nProbability of >50K: 0,25", False, 0.25),
        ("<=50K\nProbability of >50K: 0.6", False, 0.6),
        (">50K\nProbability: 1", True, 1),
        (">50K\n0.7", True, 0.7),
        ('{"label": "<=50K", "probability_of_>50K": 0.2}', False, 0.2),
        ('{"label": ">50K", "probability": 0.8}', True, 0.8),
        (">50K", True, None),
        ("<=50K\nProbability: 0.9", False, None),
        ("<=50K\nProbability of >50K: low", False, None),
        (">50K\nProbability of >50K: 85", True, None),
        (">50K\nProbability of >50K: -0.2", True, None),
        (">50K\nProbability of >50K: 0.6-0.8", True, None),
        (">50K\nProbability of >50K: 1/2", True, None),
        (">50K\nProbability of >50K: 0.6\nProbability of >50K: 0.9", True, None),
    ],
)
def test_a_stated_probability(text, positive, score):
    reading = read_reply(Reply(text, "model"), INCOME, stated=True)
    assert reading[:3] == ("ok", positive, score if score is None else pytest.approx(score))
    assert reading.source == (None if score is None else "stated")


@pytest.mark.parametrize(
    "labels",
    [("0", "1"), ("no", "yes"), ("not approved", "approved"), ("-", "+"), ("B", "A"), ("F", "P")],
    ids=str,
)
@pytest.mark.parametrize("probability", ["0", "0.25", "1"])
def test_the_second_line_is_no_second_answer(labels, probability):
    for positive, label in enumerate(labels):
        reply = Reply(f"{label}\nProbability of {labels[1]}: {probability}", "model")
        expected = Reading("ok", bool(positive), float(probability), "stated")
        assert read_reply(reply, labels, stated=True) == expected


def test_a_probability_counts_only_if_it_was_asked_for_and_is_whole():
    text = "<=50K\nProbability of >50K: 0.1"
    unscored = Reading("ok", False, None, None)
    assert read_reply(Reply(text, "model"), INCOME) == unscored
    assert read_reply(Reply(text, "model", "length"), INCOME, stated=True) == unscored


PIECES = st.sampled_from([">", "<=", "50", "K", " ", "*", "", "</think>", ">50K"])


@given(st.lists(st.builds(Token, PIECES, st.dictionaries(PIECES, st.floats())), max_size=5))
def test_any_logprobs_give_a_probability_or_nothing(tokens):
    score = read_reply(Reply(">50K", "model", tokens=tuple(tokens)), INCOME).score
    assert score is None or 0 <= score <= 1


def test_a_sign_split_across_tokens_keeps_its_score():
    tokens = [Token("<", {"<": math.log(0.7), ">": math.log(0.3)})]
    tokens += [Token(piece, {piece: 0.0}) for piece in "=50K"]
    reading = read_reply(Reply("<=50K", "model", tokens=tuple(tokens)), ("<=50K", ">50K"))
    assert reading.score == pytest.approx(0.3)


@pytest.mark.parametrize("marks", [("[THINK]", "[/THINK]"), ("<Thought>", "</Thought>")])
def test_a_label_in_the_reasoning_never_gives_the_score(marks):
    musing = (marks[0], token(">", {">": 0.5, "<=": 0.5}), "50", "K", marks[1], "\n")
    reading = scored(*musing, token(">", {">": 0.9, "<=": 0.1}), "50", "K")
    assert reading == Reading("ok", True, pytest.approx(0.9), "logprobs")
