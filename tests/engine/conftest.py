import pytest

from fairicl.store.connect import open_store
from tests.postgres import postgres_url  # noqa: F401
from tests.stubs import ProviderStub


@pytest.fixture(autouse=True)
def no_store_variables(monkeypatch):
    # Set, so that what a test puts there is undone too.
    monkeypatch.setenv("FAIRICL_STORE", "")
    monkeypatch.setenv("FAIRICL_STORE_PASSWORD", "")


@pytest.fixture
def store():
    with open_store() as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "answers.sqlite")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def any_store(url):
    with open_store(url) as opened:
        yield opened


@pytest.fixture
def stub(monkeypatch):
    with ProviderStub() as running:
        for name, key in running.environment.items():
            monkeypatch.setenv(name, key)
        yield running
