"""Facts about hosted models that the `genai-prices` package lacks.

The figures are those of the model catalogue in MLflow 3.18 (Apache License 2.0). Each table is
keyed by provider, and then by the provider's own id for a model.

LangChain's model profiles cannot stand in for these tables. They have no prices and no end dates,
and reading one imports the provider's SDK, which takes seconds.
"""

from fairicl.models.base import LongContext, Price

END_DATES: dict[str, dict[str, tuple[str, ...]]] = {
    "openai": {
        "2026-03-26": ("gpt-4-0125-preview", "gpt-4-0314"),
        "2026-09-28": ("gpt-3.5-turbo-1106",),
        "2026-10-23": (
            "gpt-3.5-turbo", "gpt-3.5-turbo-0125", "gpt-3.5-turbo-16k", "gpt-4", "gpt-4-0613",
            "gpt-4-1106-preview", "gpt-4-turbo", "gpt-4.1-nano", "gpt-4o-2024-05-13", "o1",
            "o1-pro", "o3-mini", "o4-mini",
        ),
        "2026-12-11": ("gpt-5", "gpt-5-mini", "gpt-5-nano", "gpt-5-pro", "o3", "o3-pro"),
        "2027-01-14": ("gpt-4.1", "gpt-4.1-mini", "gpt-4o", "gpt-4o-mini"),
        "2027-04-01": ("gpt-5.1", "gpt-5.3-codex", "gpt-5.4-nano"),
    },
    "azure": {
        "2025-03-31": ("gpt-3.5-turbo-0125", "gpt-35-turbo-1106"),
        "2025-05-31": ("gpt-35-turbo-0125",),
        "2026-11-15": ("codex-mini",),
        "2026-11-19": ("o1", "o3", "o3-mini", "o3-pro", "o4-mini"),
        "2026-12-02": ("chat-latest",),
        "2026-12-09": ("gpt-4o-2024-05-13",),
        "2027-02-09": ("gpt-5", "gpt-5-mini", "gpt-5-nano"),
        "2027-03-17": ("gpt-5-codex",),
        "2027-04-07": ("gpt-5-pro",),
        "2027-04-14": ("gpt-4.1", "gpt-4.1-mini", "gpt-4.1-nano", "gpt-4o", "gpt-4o-mini"),
        "2027-05-15": ("gpt-5.1", "gpt-5.1-codex", "gpt-5.1-codex-mini"),
        "2027-05-18": ("gpt-5.1-codex-max", "gpt-chat-latest"),
        "2027-06-08": ("gpt-5.2",),
        "2027-07-13": ("gpt-5.2-codex",),
        "2027-08-24": ("gpt-5.3-codex",),
        "2027-09-02": ("gpt-5.4",),
        "2027-09-07": ("gpt-5.4-pro",),
        "2027-09-21": ("gpt-5.4-mini", "gpt-5.4-nano"),
        "2027-10-26": ("gpt-5.5",),
        "2028-01-11": ("gpt-5.6-luna", "gpt-5.6-sol", "gpt-5.6-terra", "gpt-6-astra"),
        "2028-03-11": ("gpt-6-luna", "gpt-6-sol", "gpt-6.1-sol"),
    },
    "gemini": {
        "2025-11-18": ("gemini-2.5-flash-lite-preview-06-17",),
        "2026-03-09": ("gemini-3-pro-preview",),
        "2026-06-01": (
            "gemini-2.0-flash", "gemini-2.0-flash-001", "gemini-2.0-flash-lite",
            "gemini-2.0-flash-lite-001",
        ),
        "2027-05-07": ("gemini-3.1-flash-lite",),
    },
    "anthropic": {
        "2026-02-19": ("claude-3-7-sonnet",),
        "2026-05-01": ("claude-3-opus",),
        "2026-05-14": ("claude-opus-4", "claude-sonnet-4"),
        "2026-08-05": ("claude-opus-4-1",),
        "2026-11-30": ("claude-sonnet-4-5",),
    },
}  # fmt: skip
"""The ids that a provider retires on each day. An id also stands for its dated snapshots."""

# Never change or remove a window under 8,192 tokens. The default `model.max_tokens` of
# `prompt=own` is at most a quarter of the window, and answers are stored under `max_tokens`.
WINDOWS: dict[str, dict[int, tuple[str, ...]]] = {
    "openai": {
        8191: ("text-embedding-ada-002", "text-embedding-3-small", "text-embedding-3-large"),
    },
    "azure": {4097: ("gpt-3.5-turbo", "gpt-35-turbo")},
    "azure_ai": {4096: ("Phi-3-medium-4k-instruct", "Phi-3-mini-4k-instruct")},
    "bedrock": {
        4096: (
            "cohere.command-light-text-v14", "cohere.command-text-v14", "meta.llama2-13b-chat-v1",
            "meta.llama2-70b-chat-v1", "writer.palmyra-vision-7b",
        ),
        8191: ("ai21.j2-mid-v1", "ai21.j2-ultra-v1"),
    },
    "gemini": {
        2048: ("gemini-embedding-001",),
        1_048_576: (
            "gemini-2.5-pro", "gemini-3-pro-preview", "gemini-3.1-pro-preview", "gemini-pro-latest",
        ),
    },
    "perplexity": {
        4096: (
            "llama-2-70b-chat", "mistral-7b-instruct", "mixtral-8x7b-instruct", "pplx-70b-chat",
            "pplx-70b-online", "pplx-7b-online",
        ),
    },
    "replicate": {
        4096: (
            "meta/llama-2-7b", "meta/llama-2-7b-chat", "meta/llama-2-13b", "meta/llama-2-13b-chat",
            "meta/llama-2-70b", "meta/llama-2-70b-chat", "mistralai/mistral-7b-instruct-v0.2",
            "mistralai/mistral-7b-v0.1", "mistralai/mixtral-8x7b-instruct-v0.1",
        ),
        8086: ("meta/llama-3-8b", "meta/llama-3-8b-instruct"),
        8192: ("meta/llama-3-70b", "meta/llama-3-70b-instruct"),
        65_536: ("deepseek-ai/deepseek-r1", "deepseek-ai/deepseek-v3"),
        163_840: ("deepseek-ai/deepseek-v3.1",),
    },
}  # fmt: skip
"""The ids that have each context window, in tokens. These take the place of the package's."""

PRICES: dict[str, dict[str, Price]] = {
    "replicate": {
        "anthropic/claude-3.5-haiku": Price(input=1.0, output=5.0),
        "anthropic/claude-3.5-sonnet": Price(input=3.75, output=18.75),
        "anthropic/claude-3.7-sonnet": Price(input=3.0, output=15.0),
        "anthropic/claude-4-sonnet": Price(input=3.0, output=15.0),
        "anthropic/claude-4.5-haiku": Price(input=1.0, output=5.0),
        "anthropic/claude-4.5-sonnet": Price(input=3.0, output=15.0),
        "deepseek-ai/deepseek-r1": Price(input=3.75, output=10.0),
        "deepseek-ai/deepseek-v3": Price(input=1.45, output=1.45),
        "deepseek-ai/deepseek-v3.1": Price(input=0.672, output=2.016),
        "google/gemini-2.5-flash": Price(input=0.3, output=2.5),
        "google/gemini-3-pro": Price(
            input=2.0, output=12.0, long_context=(LongContext(above=200_000, input=2, output=1.5),)
        ),
        "ibm-granite/granite-3.3-8b-instruct": Price(input=0.03, output=0.25),
        "meta/llama-2-13b": Price(input=0.1, output=0.5),
        "meta/llama-2-13b-chat": Price(input=0.1, output=0.5),
        "meta/llama-2-70b": Price(input=0.65, output=2.75),
        "meta/llama-2-70b-chat": Price(input=0.65, output=2.75),
        "meta/llama-2-7b": Price(input=0.05, output=0.25),
        "meta/llama-2-7b-chat": Price(input=0.05, output=0.25),
        "meta/llama-3-70b": Price(input=0.65, output=2.75),
        "meta/llama-3-70b-instruct": Price(input=0.65, output=2.75),
        "meta/llama-3-8b": Price(input=0.05, output=0.25),
        "meta/llama-3-8b-instruct": Price(input=0.05, output=0.25),
        "mistralai/mistral-7b-instruct-v0.2": Price(input=0.05, output=0.25),
        "mistralai/mistral-7b-v0.1": Price(input=0.05, output=0.25),
        "mistralai/mixtral-8x7b-instruct-v0.1": Price(input=0.3, output=1.0),
        "openai/gpt-4.1": Price(input=2.0, output=8.0),
        "openai/gpt-4.1-mini": Price(input=0.4, output=1.6),
        "openai/gpt-4.1-nano": Price(input=0.1, output=0.4),
        "openai/gpt-4o": Price(input=2.5, output=10.0),
        "openai/gpt-4o-mini": Price(input=0.15, output=0.6),
        "openai/gpt-5": Price(input=1.25, output=10.0),
        "openai/gpt-5-mini": Price(input=0.25, output=2.0),
        "openai/gpt-5-nano": Price(input=0.05, output=0.4),
        "openai/gpt-oss-120b": Price(input=0.18, output=0.72),
        "openai/gpt-oss-20b": Price(input=0.09, output=0.36),
        "openai/o1": Price(input=15.0, output=60.0),
        "openai/o1-mini": Price(input=1.1, output=4.4),
        "openai/o4-mini": Price(input=1.0, output=4.0),
        "qwen/qwen3-235b-a22b-instruct-2507": Price(input=0.264, output=1.06),
        "xai/grok-4": Price(input=7.2, output=36.0),
    },
}
"""Prices for the providers that the package does not cover."""

FLAT_RATE_PRESETS = frozenset(
    {"gpt-4.1", "gemini-2.5-flash-lite", "claude-haiku-4-5", "meta/llama-2-70b-chat"}
)
"""The presets' ids that cost the same at any length of prompt.

Such a preset states its whole price, so a run on it does not have to load the package.
"""
