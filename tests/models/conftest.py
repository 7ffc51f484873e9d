import certifi
import pytest

from tests.stubs import ProviderStub


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("certificates") / "one.pem"
    path.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----\n")[:2]))
    return path


@pytest.fixture
def stub(monkeypatch, one_certificate):
    # Each SDK client loads every trusted certificate, which would be most of these tests' time.
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    with ProviderStub() as running:
        for name, key in running.environment.items():
            monkeypatch.setenv(name, key)
        yield running
