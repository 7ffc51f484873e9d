import pytest

from fairicl.store.connect import open_store


@pytest.fixture
def store():
    opened = open_store()
    yield opened
    opened.close()
