"""`fairicl check`, and what a run says about its address and about replies that it cannot use."""

import pytest

from fairicl.engine import Plan
from fairicl.messages import Reply
from tests.stubs import Answer, Faults


@pytest.fixture
def yes(stub):
    stub.answer = lambda messages: "yes"


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("gpt4", ["Served gpt-4.1", "temperature=0", "Scores yes, from logprobs", "$2 and $8"]),
        ("gemini", ["Served gemini-2.5-flash-lite", "Scores none", "$0.1 and $0.4"]),
    ],
)
def test_each_check_is_one_live_request(command, hosted, stub, yes, name, facts):
    for count in (1, 2):
        ran = command("check", *hosted(name))
        assert (ran.code, stub.received) == (0, count), ran.said
    address = hosted(name)[1].partition("=")[2]
    assert all(fact in ran.said for fact in [f"Address {address}", "Reply 'yes'", *facts]), ran.said
    assert stub.key not in ran.said
    assert "Nothing was called" in command("check", *hosted(name), "dry_run=true").said
    assert stub.received == 2


def test_a_check_fails_as_a_run_would(command, gpt4, stub, monkeypatch):
    stub.answer = lambda messages: "Brr."
    assert "answered neither" in command("check", *gpt4).err
    stub.answer = lambda messages: Answer("Let me", finish="length")
    assert "Raise model.max_tokens" in command("check", *gpt4).err
    stub.reset()
    stub.faults = Faults(rate=1, kinds=["500"])
    ran = command("check", *gpt4)
    assert (ran.code, "500" in ran.err, stub.received) == (1, True, 3)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert command("check", *gpt4).code == command("check", "model=knn").code == 2


def test_a_check_goes_on_to_a_presets_successor(command, gpt4, stub, yes):
    stub.retired.add("gpt-4.1")
    ran = command("check", *gpt4)
    assert (ran.code, "is gone" in ran.said, "Served gpt-6-luna" in ran.said) == (0, True, True)
    assert command("check", *gpt4, "model.id=gpt-4.1").code == 1


def test_the_header_names_the_variable_behind_an_address(fairicl, loans, stub, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stub.openai_url)
    said = fairicl(*loans, "model=gpt4", "dry_run=true").said
    assert f"{stub.openai_url} (as in OPENAI_BASE_URL)" in said
    assert f"Sent To {stub.openai_url}:" in said


def test_a_run_with_no_readable_reply_does_not_exit_0(fairicl, loans, gpt4, stub):
    stub.answer = lambda messages: "Brr."
    assert fairicl(*loans, *gpt4).code == 1
    assert fairicl(*loans, *gpt4, "gate.metrics=[di]").code == 3


def test_empty_replies_from_an_earlier_version_can_be_asked_again(
    fairicl, command, loans, gpt4, stub, monkeypatch
):
    def plan_after_storing(works, store, skip):
        old = [Reply(" \n", "old"), Reply("", "old"), Reply("", "old", finish="refusal")]
        for work in works:
            store.save_replies(work.model, dict(zip(work.keys, old, strict=False)))
        return Plan(works, store, skip)

    with monkeypatch.context() as patch:
        patch.setattr("fairicl.experiment.runner.Plan", plan_after_storing)
        assert "an empty reply for 2 requests" in fairicl(*loans, *gpt4).said
    assert "would delete 2 answers" in command("store", "prune", "--empty").said
    assert "Deleted 2 answers" in command("store", "prune", "--empty", "--yes").said
    assert "empty reply" not in fairicl(*loans, *gpt4).said
    assert stub.bill.requests == 37 + 2
