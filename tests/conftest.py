import gc
import os
import signal
import sys

import certifi
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would every process that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# The test workers already fill the cores, so a numeric library's own threads only get in the way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# Collect garbage as seldom as the `fairicl` program does.
gc.set_threshold(100_000)


def pytest_collection_finish():
    """Keeps later garbage collections from walking all that the imported libraries hold."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, answers or tracking server."""
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "GOOGLE_API_KEY",
        "GEMINI_API_KEY",
        "REPLICATE_API_TOKEN",
        *("OPENAI_API_BASE", "OPENAI_PROXY", "GOOGLE_GEMINI_BASE_URL", "REPLICATE_BASE_URL"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
        *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_ENDPOINT"),
        *("ANTHROPIC_PROXY", "LANGSMITH_GATEWAY", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"),
        "MLFLOW_TRACKING_URI",
        "FAIRICL_STORE",
        "FAIRICL_CONFIG_DIR",
        "FAIRICL_DEBUG",
    ):
        # Set first, so that what a test puts there is undone too.
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    # A run puts its working folder on the search path, where a later test would find its modules.
    kept = [entry for entry in sys.path if not entry.startswith(str(tmp_path.parent))]
    monkeypatch.setattr(sys, "path", kept)
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("FAIRICL_DATA_DIR", str(tmp_path / "data"))
    imported_before = set(sys.modules)
    yield
    # A later test may have a module of the same name, and must import its own copy.
    for name in sys.modules.keys() - imported_before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(
            str(tmp_path)
        ):
            del sys.modules[name]


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("certificates") / "one.pem"
    path.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----\n")[:2]))
    return path


@pytest.fixture
def stub(monkeypatch, one_certificate):
    """A running loopback stub of every provider, with its keys in the environment."""
    from tests.stubs import ProviderStub

    # Each SDK client loads every trusted certificate, which would be most of a short test's time.
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    with ProviderStub() as running:
        for name, key in running.environment.items():
            monkeypatch.setenv(name, key)
        yield running
