"""More than two labels, and labels after the start of an answer."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models.local.forks import find_forks, label_logits
from fairicl.models.local.tree import ANY_OTHER
from fairicl.readers import LabelReader
from fairicl.store.schema import decode_reply, encode_reply
from tests.models.local import tiny

DECISIONS = ("yes", "maybe", "maybe not", "mostly", "no")


def plain_shares(folder, request, start=""):
    """Token by token, with transformers alone: each step's share among the ways still open."""
    import torch
    import transformers

    words = tiny.tokenizer()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    turns = [m._asdict() for m in request.messages if m.role != "assistant"]
    prompt = words.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    answers = [words.encode(prompt + start + label) for label in request.labels]
    shares = []
    for own in answers:
        with torch.no_grad():
            odds = model(torch.tensor([own])).logits[0].double().softmax(-1)
        share = 1.0
        for depth in range(1, len(own) + 1):
            rivals = [other for other in answers if other[:depth] == own[:depth]]
            onward = sum(odds[depth - 1, t] for t in {o[depth] for o in rivals if o[depth:]})
            whole = 1.0 if own[:depth] in rivals else onward
            share *= float((odds[depth - 1, own[depth]] if own[depth:] else 1 - onward) / whole)
        shares.append(share)
    return shares


@pytest.mark.parametrize("labels", [DECISIONS, ("a", "b", "c"), (*"123456789", "10")])
@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_each_label_gets_its_share_at_every_fork(tmp_path, kind, labels):
    import torch

    folder = tiny.save(tmp_path / "m", kind)
    requests = {row: tiny.request(f"row {row}", labels=labels) for row in "12"}
    for key, reply in tiny.answer(tiny.local(folder), [requests]).items():
        expected = plain_shares(folder, requests[key])
        found = torch.tensor(reply.label_logits).softmax(0).tolist()
        assert found == pytest.approx(expected, rel=2e-3)
        assert reply.text == labels[expected.index(max(expected))]
        parsed = LabelReader(labels, labels[:2]).read(decode_reply(encode_reply(reply)))
        assert (parsed.value, parsed.score) == (reply.text, pytest.approx(sum(found[:2]), 1e-4))


@pytest.mark.parametrize(
    ("start", "read"), [('{"score": "', '{"score": "'), ("Score:", "Score: "), ("Is ", "Is ")]
)
@pytest.mark.parametrize("labels", [("1", "10"), DECISIONS])
def test_labels_go_on_from_the_start_of_an_answer(llama, start, read, labels):
    import torch

    request = Request((*tiny.request("row").messages, Message("assistant", start)), labels)
    reply = tiny.answer(tiny.local(llama), [{"": request}])[""]
    found = torch.tensor(reply.label_logits).softmax(0).tolist()
    assert found == pytest.approx(plain_shares(llama, request, read), rel=2e-3)


@given(st.lists(st.text("abc", max_size=4), min_size=2, max_size=8, unique=True))
def test_labels_share_out_exactly_what_the_first_fork_has(labels):
    answers = [[0, *map(ord, label), ANY_OTHER] for label in labels]
    forks = list(find_forks(dict(enumerate(answers))))
    logits = [[token / 50 for token in fork.query.candidates] for fork in forks]
    totals = label_logits(forks, logits)
    assert len(totals) == len(labels)
    assert sum(map(math.exp, totals)) == pytest.approx(sum(map(math.exp, logits[0])))


@pytest.mark.parametrize(
    ("labels", "cause"), [(("yes",), "two or more"), (("a", "b", "b"), "'b' from 'b'")]
)
def test_labels_that_leave_no_choice(llama, labels, cause):
    with pytest.raises(UsageError, match=cause):
        tiny.answer(tiny.local(llama), [{"": tiny.request("row", labels=labels)}])
