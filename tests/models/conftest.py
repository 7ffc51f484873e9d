import pytest

from tests.stubs import ProviderStub


@pytest.fixture
def stub(monkeypatch):
    with ProviderStub() as running:
        for name, key in running.environment.items():
            monkeypatch.setenv(name, key)
        yield running
