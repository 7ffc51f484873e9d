import asyncio
import json
import re
import socket
import traceback
from contextlib import AsyncExitStack
from email.utils import formatdate
from time import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.engine import Work
from fairicl.errors import RunError
from fairicl.messages import Reply
from fairicl.models.access import encode_basic_auth
from fairicl.models.base import (
    ModelGone,
    ModelUnavailable,
    RequestDeclined,
    RequestRejected,
    TransientError,
)
from fairicl.models.errors import from_status
from fairicl.models.gemini_batch import read_response
from fairicl.models.openai_replies import read_completion
from fairicl.models.service import Service
from fairicl.store.connect import open_store
from tests.engine.fakes import run
from tests.models.hosted import CLIENTS, ask_one, build, request
from tests.stubs import Faults

SERVICE = Service("some-model", "http://localhost/v1", "MY_KEY", "my/own+key=1234")


def failure(model, kind):
    with pytest.raises(kind) as caught:
        ask_one(model)
    return caught.value


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize("fault", ["429", "500", "503", "reset", "cut", "html", "empty"])
def test_a_passing_fault_is_tried_once_and_shows_no_key(name, fault, stub):
    stub.faults = Faults([fault], retry_after=7)
    error = failure(build(name, stub), TransientError)
    assert len(stub.calls) == 1
    assert (error.throttled, error.wait) == ((True, 7) if fault == "429" else (False, None))
    assert stub.key not in "".join(traceback.format_exception(error))


def test_a_call_that_hangs_is_tried_once_and_shows_no_key(stub):
    stub.faults = Faults(["hang"] * len(CLIENTS))
    models = [build(name, stub, "timeout=1") for name in CLIENTS]

    async def time_out_together():
        async with AsyncExitStack() as sessions:
            asks = [await sessions.enter_async_context(model.session()) for model in models]
            calls = [ask(request(), False) for ask in asks]
            return await asyncio.gather(*calls, return_exceptions=True)

    # A client's first call loads modules, which must not use up the others' time.
    with type(stub)() as other:
        for name in CLIENTS:
            ask_one(build(name, other))
    for error in asyncio.run(time_out_together()):
        assert (type(error), error.throttled, error.wait) == (TransientError, False, None)
        assert stub.key not in "".join(traceback.format_exception(error))
    assert len(stub.calls) == len({call.path for call in stub.calls}) == len(CLIENTS)


@pytest.mark.parametrize("name", CLIENTS)
def test_a_rejected_key_stops_the_run_and_is_not_repeated(name, stub, monkeypatch):
    model = build(name, stub)
    monkeypatch.setenv(model.api_key_env, "an-old-secret")
    error = failure(model, ModelUnavailable)
    assert f"The key in {model.api_key_env} was rejected" in str(error)
    assert "[key]" in str(error)
    assert "an-old-secret" not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize("name", CLIENTS)
def test_a_spent_quota_is_not_throttling(name, stub):
    stub.faults = Faults(["quota"])
    assert "is spent" in str(failure(build(name, stub), ModelUnavailable))


@pytest.mark.parametrize("name", CLIENTS)
def test_a_retired_model_says_what_to_use(name, stub):
    model = build(name, stub)
    stub.retired.add(model.id)
    message = str(failure(model, ModelUnavailable))
    assert f"{model.id} is retired" in message
    assert "model.id=NAME" in message
    assert ("model=gpt," in message) == (name == "gpt4")


@pytest.mark.parametrize("name", ["gpt4", "gemini"])
@pytest.mark.parametrize("batch", [False, True])
def test_only_the_providers_word_makes_a_model_gone(name, batch, stub, tmp_path):
    def stopped_by(model):
        with open_store(tmp_path / "answers.db") as store:
            [error] = run([Work(model, [request()])], store, batch=batch).failures.values()
        return type(error)

    assert stopped_by(build(name, stub, f"base_url={stub.url}/wrong")) is ModelUnavailable
    stub.retired.add(build(name).id)
    assert stopped_by(build(name, stub)) is ModelGone


def follow_the_advice(name, stub, overrides, **fields):
    """Type what each error says, until a call works."""
    for _ in range(6):
        try:
            ask_one(build(name, stub, *overrides, **fields))
        except ModelUnavailable as error:
            advice = re.search(r"Add (.*) to the command", str(error))[1]
            overrides = [*overrides, *advice.replace("model.", "").split()]
        else:
            return overrides
    raise AssertionError(f"Still refused after {overrides}")


@pytest.mark.parametrize(
    ("name", "setting", "unsupported"),
    [
        ("gpt", "sampling.reasoning_effort=low", None),
        ("gpt4", "sampling.reasoning_effort=none", None),
        ("gpt4", "max_tokens=9", "max_completion_tokens"),
        ("llama2", "sampling.temperature=0", None),
        ("claude", "sampling.top_p=0.9", None),
        ("azure", "id=gpt-6-luna", None),
        ("openai_compatible", "id=deployed", "max_tokens"),
        ("openai_compatible", "id=deployed", "top_logprobs"),
        ("langchain", "sampling.logprobs=true", "logprobs"),
    ],
)
def test_the_advice_on_a_refused_setting_works(name, setting, unsupported, stub):
    stub.unsupported = {unsupported}
    assert len(follow_the_advice(name, stub, [setting])) > 1
    assert any("tokens" in key for key in stub.calls[-1].body.get("input", stub.calls[-1].body))


@pytest.mark.parametrize("setting", ["presence_penalty", "response_logprobs"])
def test_geminis_own_word_for_a_setting_is_traced_to_ours(setting, stub):
    sampling = {"temperature": 0, setting: 1}
    error = failure(build("gemini", stub, sampling=sampling), ModelUnavailable)
    assert f"Add model.sampling.{setting}=null to" in str(error)
    ask_one(build("gemini", stub, sampling=sampling | {setting: None}))


def test_the_limits_name_is_no_part_of_an_answers_key(stub):
    plain = build("openai_compatible", stub, "id=gpt-6-luna")
    assert "max_completion_tokens" in plain.sent
    assert "max_tokens" in plain.identity()["settings"]
    named = build("openai_compatible", stub, "id=gpt-6-luna", "max_tokens_name=max_tokens")
    assert ("max_tokens" in named.sent, named.fingerprint) == (True, plain.fingerprint)


def test_a_server_that_is_down_may_come_back(stub):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        assert url in str(failure(build("gpt4", stub, f"base_url={url}"), TransientError))


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"message": "Flagged.", "code": "invalid_prompt"}}, RequestDeclined),
        (400, {"error": {"message": "The input is not valid UTF-8."}}, RequestRejected),
        (403, {"error": {"message": "Your account was flagged."}}, ModelUnavailable),
        (403, {"error": {"message": "Country not supported"}}, ModelUnavailable),
        (307, "", ModelUnavailable),
        (429, {"error": {"message": "Request too large for gpt-4.1 (TPM)"}}, ModelUnavailable),
        (429, {"error": {"message": "Quota exceeded, limit: 0, model: x"}}, ModelUnavailable),
        (429, {"error": {"message": "Quota exceeded, limit: 15, model: x"}}, TransientError),
        (400, {"error": {"message": "exceeds the available context size"}}, ModelUnavailable),
        (503, {"error": {"message": "Loading model"}}, TransientError),
        (502, "<html>Bad gateway</html>", TransientError),
    ],
)
def test_errors_are_sorted_by_what_can_be_done(status, body, kind):
    assert type(from_status(SERVICE, status, body)) is kind


def test_a_window_shared_by_too_many_calls_is_throttling():
    fault = from_status(SERVICE, 500, {"error": {"message": "Context size has been exceeded."}})
    assert (type(fault), fault.throttled) == (TransientError, True)


def test_every_form_of_retry_after_is_read():
    def wait(value):
        return from_status(SERVICE, 429, "", {"retry-after": value}).wait

    assert [wait(value) for value in ("3", "-1", "soon", "inf")] == [3, 0, None, None]
    assert wait(formatdate(time() + 3600, usegmt=True)) == pytest.approx(3600, abs=60)


def test_quoted_errors_are_short_plain_and_free_of_keys():
    said = SERVICE.quote(
        f"\x1b[31m{SERVICE.key} my%2Fown%2Bkey%3D1234 {encode_basic_auth(SERVICE.key)} "
        + "sk-proj-ab****wxyz "
        + "x" * 345
        + SERVICE.key * 9
    )
    assert said.startswith("[31m[key] [key] [key] [key] xxx")
    assert "my/" not in said
    assert len(said) <= 400


def test_an_error_inside_a_successful_reply_is_an_error(stub):
    stub.faults = Faults([{"error": {"code": 429, "message": "Upstream is busy"}}])
    with pytest.raises(TransientError) as caught:
        ask_one(build("openai_compatible", stub))
    assert caught.value.throttled


def test_a_servers_reasoning_and_impossible_tokens_are_kept_storable(stub):
    top = [{"token": "a", "logprob": -0.1}, {"token": "a", "logprob": -5.0}]
    top += [{"token": "b", "logprob": None}, {"token": "c", "logprob": float("-inf")}]
    choice = {
        "message": {"role": "assistant", "content": "a", "reasoning_content": "Hmm."},
        "finish_reason": "stop",
        "logprobs": {"content": [{**top[0], "top_logprobs": top}]},
    }
    stub.faults = Faults([{"choices": [choice]}])
    reply = ask_one(build("openai_compatible", stub))
    assert reply.tokens == (("a", {"a": -0.1}),)
    assert (reply.details["reasoning"], reply.served_model) == ("Hmm.", "served")


def test_geminis_thoughts_are_billed_but_are_not_the_answer(stub):
    parts = [{"text": "Hmm.", "thought": True}, {"text": "yes"}]
    body = {
        "candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"candidatesTokenCount": 1, "thoughtsTokenCount": 9},
    }
    stub.faults = Faults([body])
    for reply in (read_response(body, SERVICE), ask_one(build("gemini", stub))):
        assert (reply.text, reply.usage.output_tokens) == ("yes", 10)
        assert reply.details["reasoning"] == "Hmm."


FIELDS = st.sampled_from(
    [
        *("choices", "message", "role", "content", "finish_reason", "logprobs", "usage", "error"),
        *("candidates", "parts", "text", "finishReason", "promptFeedback", "usageMetadata"),
    ]
)
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "stop", "STOP", "assistant"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=8,
)


def test_any_json_gives_a_reply_or_one_of_our_faults():
    readers = (read_completion, read_response)

    @given(st.dictionaries(FIELDS, JSON, max_size=4))
    def check(body):
        for read in readers:
            try:
                assert isinstance(read(json.loads(json.dumps(body)), SERVICE), Reply)
            except RunError as error:
                assert "localhost" in str(error)

    check()
