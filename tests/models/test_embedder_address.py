"""Where the pool goes when the model has an address of its own."""

import os

import pytest

from fairicl.classifiers.recipe import Recipe
from fairicl.components import validate
from fairicl.config.compose import Composer
from fairicl.errors import UsageError
from fairicl.models.embedders import OpenAIEmbedder

PUBLIC = "https://api.openai.com/v1"
OWN, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def config_of(line):
    return Composer().single(line.split()).config


@pytest.fixture
def public_fingerprint():
    return OpenAIEmbedder(base_url=PUBLIC).fingerprint


def test_the_default_embedder_is_called_at_the_models_address_with_its_key(
    stub, monkeypatch, public_fingerprint
):
    key = os.environ["OPENAI_API_KEY"]
    monkeypatch.setenv("GATEWAY_KEY", key)
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-gateway")
    config = config_of(f"model=gpt4 model.base_url={stub.openai_url} model.api_key_env=GATEWAY_KEY")
    saved = validate(Recipe, config.recipe.model_dump(mode="json"))
    for embedder in (config.retriever, saved.retriever):
        service = embedder.service()
        assert (service.endpoint, service.key) == (stub.openai_url, key)
        assert embedder.fingerprint == public_fingerprint
    config.retriever.embeddings().embed_documents(["a row"])
    assert [call.path for call in stub.calls] == ["/v1/embeddings"]


@pytest.mark.parametrize(
    ("line", "address"),
    [
        (f"model=gemini model.base_url={OWN} retriever=gemini", OWN),
        (f"model=gpt4 model.base_url={OWN} retriever.base_url={OTHER}", OTHER),
        (f"model=gemini model.base_url={OWN} retriever.base_url={PUBLIC}", PUBLIC),
        (f"model=claude model.base_url={OWN} retriever=openai", PUBLIC),
        ("model=gemini", PUBLIC),
    ],
)
def test_the_embedder_goes_where_the_user_chose(line, address, stub):
    assert config_of(line).retriever.service().endpoint == address


def test_the_default_embedder_has_the_public_fingerprint(public_fingerprint):
    assert config_of("model=gpt4").retriever.fingerprint == public_fingerprint


def test_an_address_from_the_environment_is_kept(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", OTHER)
    assert config_of(f"model=gpt4 model.base_url={OWN}").retriever.endpoint == OTHER


@pytest.mark.parametrize(
    "model",
    [
        "model=gemini",
        "model=openai_compatible model.id=served protocol=paper",
        "model=gpt4 retriever.api_key_env=ANOTHER_KEY",
    ],
)
def test_a_default_embedder_that_cannot_follow_the_model_is_refused(model, public_fingerprint):
    config = config_of(f"{model} model.base_url={OWN}")
    saved = validate(Recipe, config.recipe.model_dump(mode="json"))
    for embedder in (config.retriever, saved.retriever):
        # A run takes these steps only if some row has no stored embedding.
        for step in (embedder.check_ready, embedder.embeddings):
            with pytest.raises(UsageError, match=f"run with retriever.base_url={PUBLIC}"):
                step()
        assert embedder.fingerprint == public_fingerprint
