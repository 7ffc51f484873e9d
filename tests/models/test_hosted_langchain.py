"""Any LangChain model, callbacks, and structured replies."""

import json
import sys

import pytest
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.load import dumpd
from langchain_core.tracers.context import collect_runs

from fairicl.engine import Work
from fairicl.engine.cost import most_usd
from fairicl.errors import UsageError
from fairicl.models.base import ModelUnavailable, TransientError
from fairicl.store.connect import open_store
from tests.engine.fakes import run
from tests.models.hosted import CLIENTS, ask, ask_one, build, request
from tests.stubs import Faults

SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
TOOL = {"name": "rate", "description": "Rate the row.", "parameters": SCHEMA}
FORMAT = {"type": "json_schema", "json_schema": {"name": "rating", "schema": SCHEMA}}
SAID = '{"score": 4, "why": "Zo\u00eb"}'


def generic(provider, stub, **fields):
    url = stub.openai_url if provider == "openai" else stub.url
    return build("langchain", stub, id=f"{provider}:mine", base_url=url, **fields)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google_genai", "azure_openai"])
def test_an_integration_makes_one_try_in_each_of_two_event_loops(provider, stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    model = generic(provider, stub)
    model.check_ready()
    stub.faults = Faults([None, "429", "key"], retry_after=7)
    assert ask_one(model).usage == stub.calls[0].usage
    with pytest.raises(TransientError) as caught:
        ask_one(model)
    assert (caught.value.throttled, caught.value.wait, len(stub.calls)) == (True, 7, 2)
    with pytest.raises(ModelUnavailable, match=f"key in {model.api_key_env} was rejected"):
        ask_one(model)


def test_a_missing_integration_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_mistralai", None)
    model = build(
        "langchain", None, "id=mistralai:mistral-small-latest", "base_url=http://localhost:1"
    )
    assert model.price.input > 0
    with pytest.raises(UsageError, match="pip install langchain-mistralai"):
        model.check_ready()


def test_an_id_must_name_a_provider_that_langchain_knows():
    with pytest.raises(UsageError, match=r"model\.id=PROVIDER:NAME"):
        build("langchain", None, "id=gpt-4.1")
    with pytest.raises(UsageError, match=r"antropic.*anthropic"):
        build("langchain", None, "id=antropic:claude").check_ready()


@pytest.mark.parametrize("name", [*CLIENTS, "openai_compatible"])
def test_a_runs_calls_reach_langchains_callbacks_without_the_key(name, stub, tmp_path):
    model = build(name, stub, *(["auth=api-key"] if name == "openai_compatible" else []))
    with (
        open_store(tmp_path / "answers.db") as store,
        collect_runs() as traced,
        get_usage_metadata_callback() as counted,
    ):
        run([Work(model, [request(0), request(1)])], store)
    [usage] = counted.usage_metadata.values()
    assert usage["input_tokens"] == stub.bill.input_tokens
    assert len(traced.traced_runs) == 2
    assert "<row: 1>" in (trace := str([vars(one) for one in traced.traced_runs]))
    assert stub.key not in trace + str(dumpd(model.chat_model(("", ""))))


def test_claude_reads_a_marked_prefix_from_its_cache(stub):
    model = build("claude", stub)
    asked = [request(0, f"\nRule {n}.", shots=200) for n in range(2)]
    first, second = replies = ask(model, *asked, shared=True)
    assert first.usage.cache_write_tokens == second.usage.cached_tokens > 4096
    assert sum(model.price.of(reply.usage) for reply in replies) == pytest.approx(stub.bill.usd)
    assert [call.messages for call in stub.calls] == [one.messages for one in asked]


@pytest.mark.parametrize("name", ["gpt4", "gemini", "claude", "azure", "langchain"])
def test_a_forced_tool_calls_arguments_are_the_reply(name, stub):
    stub.answer = lambda messages: SAID
    model = build(name, stub, tools=[TOOL], tool_choice="rate")
    reply = ask_one(model)
    assert (json.loads(reply.text), reply.finish) == (json.loads(SAID), "stop")
    assert "score" in json.dumps(stub.calls[0].body["tools"])
    assert model.fingerprint != build(name, stub).fingerprint
    if service := model.batch_service():
        stub.batches.polls = 0
        job = service.submit(service.line("key", request()), "label")
        assert service.poll(job).replies["key"].text == reply.text


@pytest.mark.parametrize("name", ["gpt4", "gemini", "claude", "azure", "langchain"])
def test_a_response_format_is_sent(name, stub):
    stub.answer = lambda messages: SAID
    model = build(name, stub, response_format=FORMAT)
    assert ask_one(model).text == SAID
    assert '"score": {"type": "integer"}' in json.dumps(stub.calls[0].body)
    assert model.identity()["settings"]["response_format"] == FORMAT
    if service := model.batch_service():
        assert b'"score":{"type":"integer"}' in service.line("key", request())


def test_tools_count_towards_the_estimate_and_the_budget():
    plain, tooled = build("gpt4"), build("gpt4", tools=[{"type": "function", "function": TOOL}])
    assert tooled.count_tokens(request()) > plain.count_tokens(request()) + 20
    assert most_usd(tooled, 100) > most_usd(plain, 100 + len(json.dumps(TOOL)))


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("gpt4", {"tools": [TOOL], "tool_choice": "rat"}, "one of model.tools: rate"),
        ("gpt4", {"tools": [{"name": "rate"}]}, "parameters"),
        ("llama2", {"response_format": FORMAT}, "no structured output"),
    ],
)
def test_a_structure_that_cannot_be_sent_is_refused_before_any_call(name, fields, words):
    with pytest.raises(UsageError, match=words):
        build(name, **fields)
