"""With `model.base_url` set, no row and no key reaches the provider's public address unasked."""

import pytest

from fairicl.models import hosts
from tests.stubs import ProviderStub

SMALL = ("shots=2", "split.test_size=8")


@pytest.fixture
def public(monkeypatch):
    """A second stub, which stands in for OpenAI's public address."""
    with ProviderStub() as server:
        monkeypatch.setitem(vars(hosts.OPENAI), "url", server.openai_url)
        yield server


def test_the_pool_goes_only_where_the_user_said(fairicl, adult, hosted, stub, public):
    refused = fairicl(*adult, *hosted("gemini"), *SMALL)
    assert (refused.code, stub.received) == (2, 0)
    assert f"retriever.base_url={public.openai_url}" in refused.said

    ran = fairicl(*adult, *hosted("gpt4"), *SMALL)
    assert ran.code == 0, ran.said
    assert stub.bill.embedded_texts > 800
    assert public.openai_url not in ran.said

    # The embeddings are stored now, so the first command has nothing to send for them.
    assert fairicl(*adult, *hosted("gemini"), *SMALL).code == 0
    assert public.received == 0
