import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would every process that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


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
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("FAIRICL_DATA_DIR", str(tmp_path / "data"))
