"""Whole commands against each kind of provider."""

import re

import pytest

from tests.stubs import Answer, Faults

QUICK = ("shots=0", "split.test_size=12", "save_classifier=false", "model.backoff=0.001")


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("model=claude", "ANTHROPIC_BASE_URL"),
        ("model=azure model.id=mine", "AZURE_OPENAI_ENDPOINT"),
        ("model=langchain model.id=google_genai:mine", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
def test_a_run_says_where_rows_go_and_outlasts_a_refusal(
    model, variable, fairicl, loans, stub, monkeypatch
):
    monkeypatch.setenv(variable, stub.url)
    monkeypatch.setenv("ANOTHER_BASE_URL", stub.url)
    refusals, usual = [Answer("", "filtered" if "azure" in model else "blocked")], stub.answer
    stub.answer = lambda messages: refusals.pop() if refusals else usual(messages)
    ran = fairicl(*loans, *model.split(), *QUICK)
    assert ran.code == 0 and f"{stub.url} (as in {variable})" in ran.said
    assert sorted(ran.predictions()["status"]) == ["ok"] * 11 + ["refused"]
    calls = stub.received
    assert (fairicl(*loans, *model.split(), *QUICK).code, stub.received) == (0, calls)


def test_the_advice_for_a_server_that_refuses_max_tokens_can_be_typed(fairicl, loans, stub, hosted):
    stub.needs_key, stub.unsupported = False, {"max_tokens"}
    words = [*loans, *hosted("openai_compatible"), "model.id=mine", *QUICK]
    refused = fairicl(*words)
    advice = re.search(r"Add (\S+) to the command", refused.said)[1]
    assert (refused.code, fairicl(*words, advice).code) == (1, 0)
    assert stub.calls[-1].body["max_completion_tokens"] == 32


def test_endless_429s_are_called_throttling(fairicl, loans, stub, gpt4):
    stub.faults = Faults(rate=1.0, kinds=["429"], retry_after=None)
    ran = fairicl(*loans, *gpt4, *QUICK, "model.tries=2")
    assert ran.code == 1 and "is throttling every call" in ran.said
    assert "base_url" not in ran.said
