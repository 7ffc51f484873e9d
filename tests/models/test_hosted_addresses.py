"""The variables that send rows to a gateway, and the keys that go with them."""

import pytest

from fairicl.engine import Work
from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.models import hosts
from fairicl.models.embedders import GeminiEmbedder, OpenAIEmbedder
from fairicl.store.connect import open_store
from tests.engine.fakes import run
from tests.models.hosted import ask_one, build, request


@pytest.mark.parametrize(
    ("option", "variable", "path"),
    [
        ("gpt4", "OPENAI_BASE_URL", "/v1"),
        ("gpt4", "OPENAI_API_BASE", "/v1/"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", ""),
        ("llama2", "REPLICATE_BASE_URL", ""),
        ("claude", "ANTHROPIC_BASE_URL", ""),
        ("claude", "ANTHROPIC_API_URL", ""),
        ("azure id=mine", "AZURE_OPENAI_ENDPOINT", "/"),
        ("azure id=mine", "AZURE_OPENAI_ENDPOINT", "/openai/v1/"),
        ("langchain id=openai:mine", "OPENAI_API_BASE", "/v1"),
        ("langchain id=anthropic:mine", "ANTHROPIC_BASE_URL", ""),
        ("langchain id=google_genai:mine", "GOOGLE_GEMINI_BASE_URL", ""),
    ],
)
def test_a_gateways_variable_is_followed_and_shown(option, variable, path, stub, monkeypatch):
    name, *overrides = option.split()
    monkeypatch.setenv(variable, stub.url + path)
    model = build(name, None, *overrides)
    assert model.endpoint.startswith(stub.url)
    assert model.identity()["endpoint"] == model.endpoint
    assert ask_one(model).text
    own = build(name, None, *overrides, "base_url=http://localhost:1")
    assert (own.endpoint, own.at_former_address()) == ("http://localhost:1", None)


@pytest.mark.parametrize(
    ("kind", "variable", "path"),
    [(OpenAIEmbedder, "OPENAI_API_BASE", "/v1"), (GeminiEmbedder, "GOOGLE_GEMINI_BASE_URL", "")],
)
def test_embeddings_go_to_the_gateway_and_stored_ones_stay(kind, variable, path, stub, monkeypatch):
    released = kind().fingerprint
    monkeypatch.setenv(variable, stub.url + path)
    embedder = kind(**kind().model_dump())
    assert (embedder.endpoint, embedder.fingerprint) == (stub.url + path, released)
    assert embedder.embeddings().embed_query("a row")


def test_langsmiths_gateway_gets_its_own_key_and_nobody_else_does(stub, monkeypatch):
    monkeypatch.setenv("LANGSMITH_GATEWAY", "true")
    assert build("claude").endpoint == "https://gateway.smith.langchain.com/anthropic"
    monkeypatch.setenv("LANGSMITH_GATEWAY", stub.url)
    monkeypatch.setenv("LANGSMITH_GATEWAY_API_KEY", "the-gateways-key")
    assert build("gpt4", stub).service().key == stub.key
    model, stub.key = build("gpt4"), "the-gateways-key"
    assert model.endpoint == f"{stub.url}/openai/v1"
    assert ask_one(model).text


@pytest.mark.parametrize(
    ("name", "host", "header"),
    [
        ("gemini", hosts.GEMINI, "x-goog-api-key"),
        ("claude", hosts.ANTHROPIC, "authorization"),
        ("azure", hosts.AZURE, "authorization"),
    ],
)
def test_a_keys_other_variable_stands_in_for_the_usual_one(name, host, header, stub, monkeypatch):
    usual, other = host.key_variables
    monkeypatch.delenv(usual)
    monkeypatch.setenv(other, stub.key)
    ask_one(build(name, stub))
    assert stub.key in stub.calls[0].headers[header]
    with pytest.raises(UsageError, match="MINE is not set"):
        build(name, stub, "api_key_env=MINE").check_ready()


def test_a_secret_in_a_variables_address_is_refused_by_that_name(monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "http://ann:s3cret@localhost/v1")
    with pytest.raises(UsageError, match=r"^OPENAI_API_BASE holds") as caught:
        build("gpt4")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(("rows", "bought"), [(3, 0), (4, 4)])
def test_a_run_that_was_all_stored_under_the_public_address_keeps_to_it(
    rows, bought, stub, tmp_path, monkeypatch
):
    public = build("gpt4")
    monkeypatch.setenv("OPENAI_API_BASE", stub.openai_url)
    work = Work(build("gpt4"), [request(row) for row in range(rows)])
    assert work.model.endpoint == stub.openai_url
    with open_store(tmp_path / "answers.db") as store:
        store.save_replies(public, {public.key(request(n)): Reply("old", "") for n in range(3)})
        assert len(run([work], store).answered) == len(stub.calls) == bought
        texts = [reply.text for reply in store.replies(work.keys).values()]
    assert (len(texts), texts.count("old")) == (rows, rows - bought)
