import asyncio
import base64
import math

import pytest
from pydantic.alias_generators import to_snake

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from fairicl.models.base import EmptyReply, ModelUnavailable, TransientError
from fairicl.prompts.chat import to_langchain
from tests.models.hosted import (
    CLIENTS,
    LABELS,
    NAMES,
    TASK,
    ask,
    ask_one,
    build,
    declared,
    request,
)
from tests.stubs import Answer, Faults

TURNS = Request(
    (
        TASK,
        Message("user", "39, {Zo\u00eb}"),
        Message("assistant", ">50K"),
        Message("user", "41, <b>\nBe fair."),
    ),
    LABELS,
    tail=9,
)
NOT_SETTINGS = {
    *("model", "messages", "stream", "prompt_cache_options", "system"),
    *("prompt", "prompt_template", "system_prompt"),
}


def settings_of(call):
    body = call.body.get("generationConfig") or call.body.get("input") or call.body
    return {to_snake(name): value for name, value in body.items() if name not in NOT_SETTINGS}


@pytest.mark.parametrize("name", NAMES)
def test_the_messages_arrive_unchanged_and_the_reply_comes_back(name, stub):
    stub.answer = lambda messages: ">50K"
    model = build(name, stub)
    reply = ask_one(model, TURNS)
    (call,) = stub.calls
    assert call.messages == TURNS.messages
    assert (reply.text.strip(), reply.finish, reply.cost_usd) == (">50K", "stop", None)
    assert reply.usage == call.usage
    assert reply.served_model == (
        "gpt-4.1-2025-04-14" if name == "gpt4" else model.id.split(":")[-1]
    )


@pytest.mark.parametrize("name", NAMES[:-1])
def test_what_is_declared_is_exactly_what_is_sent(name, stub):
    model = build(name, stub)
    ask_one(model)
    sampling = {
        key: value for key, value in declared(name)["sampling"].items() if value is not None
    }
    limit = {model.limit_name: model.max_tokens}
    assert model.declared == model.sent | model.withheld == sampling | limit
    assert settings_of(stub.calls[0]) == model.sent
    assert set(model.withheld) == (
        {"presence_penalty", "frequency_penalty"} if name == "gpt" else set()
    )
    assert sampling["temperature"] == (0.01 if name == "llama2" else 0)
    assert sampling.get("top_p") == (None if name == "claude" else 0.95)
    penalties = {"gpt4": 1, "gpt": 1, "llama2": 1, "openai_compatible": 0}
    assert sampling.get("presence_penalty") == penalties.get(name)


@pytest.mark.parametrize(
    ("name", "model_id", "sampling"),
    [
        ("openai_compatible", "gpt-oss", {"temperature": 0.2}),
        ("openai_compatible", "o1-like", {"top_k": 5, "chat_template_kwargs": {"think": False}}),
        ("gpt4", "gpt-5", {"temperature": 0}),
        ("gemini", "gemini-3.1-flash-lite", {"temperature": 0, "top_p": 0.95}),
        ("gemini", "gemini-2.0-flash", {"response_logprobs": True}),
        ("gemini", "gemini-2.5-flash-lite", {}),
    ],
)
def test_langchain_neither_drops_nor_adds_a_setting(name, model_id, sampling, stub, recwarn):
    model = build(name, stub, id=model_id, sampling=sampling)
    ask_one(model)
    assert settings_of(stub.calls[0]) == {**sampling, model.limit_name: 32}
    assert not [w for w in recwarn if issubclass(w.category, UserWarning)]


@pytest.mark.parametrize(
    ("name", "model_id"),
    [
        *[("gemini", f"gemini-{v}") for v in ("2.5-flash", "3.5-flash-lite", "3.8-flash")],
        ("claude", "claude-haiku-5-5"),
        ("langchain", "openai:gpt-5"),
    ],
)
def test_a_setting_that_a_model_ignores_is_not_logged_as_sent(name, model_id, stub, recwarn):
    model = build(name, stub, id=model_id, sampling={"temperature": 0})
    ask_one(model)
    assert "temperature" not in model.sent | settings_of(stub.calls[0])
    assert model.withheld == {"temperature": 0}
    assert model.identity()["settings"]["temperature"] == 0
    assert not [w for w in recwarn if issubclass(w.category, UserWarning)]


@pytest.mark.parametrize("name", NAMES)
def test_the_chat_model_sends_the_same_request(name, stub):
    model = build(name, stub)
    reply = ask_one(model, TURNS)
    message = model.chat_model(LABELS).invoke(to_langchain(TURNS.messages))
    ours, theirs = stub.calls
    assert (theirs.path, theirs.body) == (ours.path, ours.body)
    assert message.text == reply.text
    assert message.usage_metadata["input_tokens"] == reply.usage.input_tokens


@pytest.mark.parametrize("name", CLIENTS)
def test_the_chat_model_does_not_retry(name, stub):
    stub.faults = Faults(["503"])
    with pytest.raises(Exception, match="503"):
        build(name, stub).chat_model(LABELS).invoke("Hello")
    assert len(stub.calls) == 1


@pytest.mark.parametrize("name", CLIENTS)
def test_one_model_serves_two_event_loops(name, stub):
    model = build(name, stub)
    assert ask_one(model).text == ask_one(model).text


@pytest.mark.parametrize("concurrency", [32, 37, 64, 1000])
def test_the_small_pools_have_exactly_the_allowed_connections(concurrency):
    sizes = build("gpt4", None, f"concurrency={concurrency}").pool_sizes
    assert (sum(sizes), min(sizes) >= 8, max(sizes) <= 10) == (concurrency, True, True)


def test_calls_are_spread_over_every_connection_and_no_more(stub):
    model, rows = build("gpt4", stub, "concurrency=33"), range(37)

    async def hold_until_full(call):
        while stub.peak < model.concurrency:
            await asyncio.sleep(0.005)

    stub.work = hold_until_full
    assert len(ask(model, *map(request, rows), together=True)) == len(stub.calls) == 37
    assert stub.peak == 33


@pytest.mark.parametrize("name", ["gpt4", "gpt", "openai_compatible"])
def test_log_probabilities_are_kept(name, stub):
    stub.answer = lambda messages: Answer(">50K", probability=0.8)
    model = build(name, stub)
    tokens = ask_one(model).tokens
    assert model.scores == "logprobs"
    assert "".join(token.text for token in tokens) == ">50K"
    assert len(tokens[0].top) == model.sent["top_logprobs"]
    assert [math.exp(tokens[0].top[t]) for t in ("<=", ">")] == pytest.approx([0.2, 0.8])


def test_one_override_turns_log_probabilities_off(stub):
    model = build("gpt4", stub, "sampling.logprobs=null")
    assert (ask_one(model).tokens, model.scores) == ((), None)
    assert not {"logprobs", "top_logprobs"} & set(stub.calls[0].body)


WITH_REASONS = pytest.mark.parametrize("name", ["gpt4", "gemini", "claude", "azure"])


@WITH_REASONS
@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (Answer("", "refusal"), "refusal"),
        (Answer("", "blocked"), "refusal"),
        (Answer("", "length"), "length"),
    ],
)
def test_a_reply_with_no_text_keeps_its_reason(name, answer, finish, stub):
    stub.answer = lambda messages: answer
    assert ask_one(build(name, stub)).finish == finish


@WITH_REASONS
def test_an_empty_reply_with_a_normal_finish_is_no_answer(name, stub):
    stub.answer = lambda messages: " "
    with pytest.raises(EmptyReply):
        ask_one(build(name, stub))


def test_a_compatible_server_gets_no_key_unless_told(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    stub.needs_key = False
    model = build("openai_compatible", stub, "api_key_env=null")
    model.check_ready()
    ask(model, request(shots=50), shared=True)
    model.chat_model(LABELS).invoke("Hello")
    assert not {"authorization", "openai-organization"} & set(stub.calls[0].headers)
    assert "prompt_cache_key" not in stub.calls[0].body
    assert stub.key not in str(stub.calls)


def test_a_server_that_wants_a_key_says_how_to_give_one(stub):
    with pytest.raises(ModelUnavailable, match=r"wants a key.*model\.api_key_env=NAME"):
        ask_one(build("openai_compatible", stub, "api_key_env=null"))


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ("basic", "authorization", f"Basic {base64.b64encode(b'ann:s3cret').decode()}"),
        ("api-key", "api-key", "ann:s3cret"),
    ],
)
def test_a_gateway_can_take_its_key_in_another_form(auth, header, value, stub, monkeypatch):
    monkeypatch.setenv("GATEWAY", "ann:s3cret")
    stub.needs_key = False
    model = build("openai_compatible", stub, "api_key_env=GATEWAY", f"auth={auth}")
    ask_one(model)
    model.chat_model(LABELS).invoke("Hello")
    assert [call.headers[header] for call in stub.calls] == [value, value]


def test_calls_go_through_the_users_proxy(stub, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", stub.url)
    with type(stub)() as beyond:
        ask_one(build("gpt4", beyond))
    assert (len(stub.calls), len(beyond.calls)) == (1, 0)


@pytest.mark.parametrize("name", NAMES)
def test_a_provider_that_finds_the_prompt_too_long_stops_the_run(name, stub):
    stub.window = 600
    with pytest.raises(ModelUnavailable, match=r"too long for .*fewer shots"):
        ask_one(build(name, stub), request(shots=60))


def test_a_prompt_that_fills_replicates_window_is_not_taken_as_answered(stub):
    with pytest.raises(ModelUnavailable, match="may have been cut"):
        ask_one(build("llama2", stub), request(shots=170))


@pytest.mark.parametrize("window", ["null", "32768"])
def test_ollama_is_asked_for_its_window_once(window, stub):
    stub.ollama, stub.window = True, 2048
    with pytest.raises(ModelUnavailable, match=r"2,048 tokens.*OLLAMA_CONTEXT_LENGTH"):
        model = build("openai_compatible", stub, f"window={window}")
        ask(model, request(0), request(1), request(shots=80))
    assert [call.kind for call in stub.calls] == ["chat", "poll", "chat", "chat"]


def test_replicate_is_polled_through_faults_and_paid_once(stub):
    stub.answer = lambda messages: ">50K"
    stub.cold_polls, stub.faults = 3, Faults(["500", "cut", "429", "empty"], only="poll")
    assert ask_one(build("llama2", stub)).text == " >50K"
    assert stub.calls[0].headers["prefer"] == "wait=60"
    assert [call.kind for call in stub.calls] == ["chat", *["poll"] * 7]


def test_a_prediction_that_never_ends_is_cancelled(stub):
    stub.cold_polls = 10**6
    with pytest.raises(TransientError, match=r"model\.timeout"):
        ask_one(build("llama2", stub, "timeout=1"))
    assert stub.calls[-1].kind == "cancel"


@pytest.mark.parametrize(
    ("error", "fault"),
    [("Prediction interrupted", TransientError), ("Your input is too long", ModelUnavailable)],
)
def test_a_failed_prediction_is_no_answer(error, fault, stub):
    stub.answer = lambda messages: Answer(error, "failed")
    with pytest.raises(fault, match=error):
        ask_one(build("llama2", stub))


def test_another_replicate_model_takes_one_turn_only(stub):
    model = build("llama2", stub, "id=meta/meta-llama-3-8b-instruct")
    ask_one(model)
    assert stub.calls[0].messages == request().messages
    with pytest.raises(UsageError, match="prompt=paper"):
        model.check_window(TURNS)


def test_replicates_chat_model_works_inside_a_running_loop(stub):
    stub.answer = lambda messages: Answer("Well", "length")

    async def notebook():
        return build("llama2", stub).chat_model(LABELS).invoke("Hello", stop=["\n"])

    assert asyncio.run(notebook()).response_metadata["finish_reason"] == "length"
    assert stub.calls[0].body["input"]["stop_sequences"] == "\n"


def test_a_setting_that_gemini_lacks_is_named(stub):
    with pytest.raises(UsageError, match=r"model\.sampling\.min_p"):
        ask_one(build("gemini", stub, sampling={"min_p": 0.1}))
