"""OpenAI's Responses API, and other replies that must not be read as answers."""

import json

import pytest

from fairicl.engine import Work
from fairicl.models.base import EmptyReply, ModelUnavailable, RequestRejected, TransientError
from fairicl.models.errors import from_exception, from_status
from fairicl.models.replies import reply_of
from fairicl.store.connect import open_store
from tests.engine.fakes import run
from tests.models.hosted import LABELS, ask, ask_one, build, request
from tests.stubs.answers import Answer

SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}}
TOOL = {"tools": [{"name": "rate", "parameters": SCHEMA}], "tool_choice": "rate"}
SCORE = '{"score": 4}'


def by_responses(name, stub):
    if name == "langchain":
        return build(name, stub, sampling={"use_responses_api": True})
    return build(name, stub, "responses_api=true")


def in_a_batch(model, stub):
    stub.batches.polls, service = 0, model.batch_service()
    return service.poll(service.submit(service.line("key", request()), "label"))


@pytest.mark.parametrize("name", ["langchain", "gpt4"])
@pytest.mark.parametrize(
    ("ending", "finish"),
    [
        *[("stop", "stop"), ("length", "length"), ("blocked", "refusal")],
        *[("refusal", "refusal"), ("invalid", "refusal")],
    ],
)
def test_a_response_is_read_as_it_ended(name, ending, finish, stub):
    stub.answer = lambda _: Answer(">50K", ending)
    model = by_responses(name, stub)
    reply = ask_one(model)
    assert (stub.calls[0].path, stub.calls[0].body["store"]) == ("/v1/responses", False)
    assert reply.finish == finish
    if name == "gpt4":
        batched = in_a_batch(model, stub).replies["key"]
        assert (batched.text, batched.finish, batched.usage) == (reply.text, finish, reply.usage)


@pytest.mark.parametrize("name", ["langchain", "gpt4"])
@pytest.mark.parametrize("ending", ["failed", "cancelled", "late"])
def test_an_unfinished_response_is_no_answer(name, ending, stub):
    stub.answer = lambda _: Answer(">50K", ending)
    model = by_responses(name, stub)
    with pytest.raises(TransientError):
        ask_one(model)
    if name == "gpt4":
        result = in_a_batch(model, stub)
        assert (result.replies, list(result.errors)) == ({}, ["key"])


def test_commentary_is_no_part_of_the_answer(stub):
    stub.answer = lambda _: Answer(">50K", "commented")
    model = by_responses("gpt4", stub)
    assert ask_one(model).text == in_a_batch(model, stub).replies["key"].text == ">50K"


def test_a_users_chain_reads_nothing_from_an_unfinished_response(stub):
    stub.answer = lambda _: Answer(">50K", "late")
    message = by_responses("langchain", stub).chat_model(LABELS).invoke("Well?")
    assert (message.text, reply_of(message).text) == (">50K", "")


@pytest.mark.parametrize(
    ("name", "overrides", "path"),
    [
        ("gpt4", [], "/v1/chat/completions"),
        ("gpt", [], "/v1/chat/completions"),
        ("gpt", ["sampling.reasoning_effort=low"], "/v1/responses"),
        ("gpt", ["id=gpt-6-astra"], "/v1/responses"),
        ("gpt4", ["id=gpt-5.6-terra"], "/v1/responses"),
        ("azure", ["id=gpt-6-astra"], "/openai/v1/responses"),
        ("langchain", ["id=openai:gpt-5.6-terra"], "/v1/responses"),
    ],
)
def test_tools_go_to_the_api_that_takes_them(name, overrides, path, stub):
    stub.answer = lambda _: SCORE
    model = build(name, stub, *overrides, **TOOL)
    assert ask_one(model).text == SCORE
    assert stub.calls[0].path == path


def test_a_compatible_server_is_moved_only_when_asked():
    served = ["id=gpt-6-astra", "base_url=http://localhost:8000/v1"]
    assert not build("openai_compatible", None, *served, **TOOL).uses_responses_api
    assert build("openai_compatible", None, *served, "responses_api=true").uses_responses_api


def test_tools_work_in_a_batch_and_with_a_cached_prefix(stub):
    stub.answer = lambda _: SCORE
    model = build("gpt", stub, "id=gpt-6-astra", **TOOL)
    replies = ask(model, *(request(0, rule, shots=60) for rule in (" A.", " B.")), shared=True)
    assert replies[1].usage.cached_tokens > 0
    assert in_a_batch(model, stub).replies["key"].text == SCORE


def test_the_choice_of_api_is_no_part_of_the_key():
    models = [build("gpt", None, f"responses_api={on}", **TOOL) for on in ("true", "false")]
    assert models[0].key(request()) == models[1].key(request())


def test_a_reply_format_is_translated(stub):
    shape = {"type": "json_schema", "json_schema": {"name": "rating", "schema": SCHEMA}}
    ask_one(build("gpt4", stub, "responses_api=true", response_format=shape))
    sent = stub.calls[0].body["text"]
    assert sent == {"format": {"type": "json_schema", "name": "rating", "schema": SCHEMA}}


def test_a_deployment_with_a_name_of_its_own_is_told_the_fix(stub):
    stub.answer = lambda _: SCORE
    with pytest.raises(ModelUnavailable, match=r"Add model\.responses_api=true"):
        ask_one(build("azure", stub, "id=reasoner", **TOOL))
    assert ask_one(build("azure", stub, "id=reasoner", "responses_api=true", **TOOL)).text == SCORE


@pytest.mark.parametrize("ending", ["schema_enforcement_failed", "pause_turn"])
def test_a_reply_that_anthropic_says_to_discard_is_billed_and_asked_again(ending, stub, tmp_path):
    model = build("claude", stub, **TOOL)
    stub.answer = lambda _: Answer('{"score": 1}', ending)
    with pytest.raises(EmptyReply, match=ending) as caught:
        ask_one(model)
    assert model.price.of(caught.value.reply.usage) == pytest.approx(stub.bill.usd)

    answers = iter([Answer('{"score": 1}', ending), Answer(SCORE)])
    stub.answer = lambda _: next(answers)
    with open_store(str(tmp_path / "store.db")) as store:
        run([Work(model, [request()])], store)
        assert [reply.text for reply in store.replies([model.key(request())]).values()] == [SCORE]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "You have reached your specified API usage limits."}),
        (400, {"message": "You have reached your specified workspace API usage limits."}),
        (429, {"message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (429, {"message": "No.", "code": "project_spend_limit_exceeded"}),
    ],
)
def test_a_spending_limit_stops_the_run(status, error, stub):
    fault = from_status(build("claude", stub).service(), status, json.dumps({"error": error}))
    assert isinstance(fault, ModelUnavailable)
    assert "quota" in str(fault)


def test_a_request_that_the_client_refuses_is_not_an_outage(stub):
    model = build("claude", stub, "id=claude-sonnet-5-5", "sampling.thinking={type: disabled}")
    with pytest.raises(ModelUnavailable, match=r"Its client says.*model\.sampling\.thinking=null"):
        ask_one(model)
    assert not stub.calls


@pytest.mark.parametrize(
    ("error", "unanswered", "fault"),
    [
        (ValueError("The message has no content"), True, RequestRejected),
        (ValueError("The reply has no choices"), False, TransientError),
        (json.JSONDecodeError("Expecting value", "", 0), True, TransientError),
    ],
)
def test_a_value_error_is_tried_again_only_if_a_reply_caused_it(error, unanswered, fault, stub):
    service = build("gpt4", stub).service()
    assert type(from_exception(service, error, unanswered=unanswered)) is fault
