"""The hosted embedding models. Each one's fields are its config schema."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, PositiveFloat, PositiveInt

from fairicl.data.settings import override
from fairicl.errors import UsageError
from fairicl.messages import digest
from fairicl.models import hosts, tokens
from fairicl.models.access import read_key
from fairicl.models.base import Price
from fairicl.models.catalogue import Listing, fill_listing
from fairicl.models.service import Service

if TYPE_CHECKING:
    from langchain.embeddings import Embeddings

_reports: ContextVar[list[int | None] | None] = ContextVar("reports", default=None)


@contextmanager
def reported_tokens() -> Iterator[list[int | None]]:
    """The provider's token count for each request that this thread makes; None if it gave none."""
    reports: list[int | None] = []
    token = _reports.set(reports)
    try:
        yield reports
    finally:
        _reports.reset(token)


def _metered(call: Callable[..., Any], usage: str, field: str) -> Callable[..., Any]:
    """LangChain drops the usage in a reply, so it is read from the SDK's call underneath."""

    def metered(*args: Any, **kwargs: Any) -> Any:
        response = call(*args, **kwargs)
        if (reports := _reports.get()) is not None:
            count = getattr(getattr(response, usage, None), field, None)
            # Servers that do not count send 0.
            reports.append(count if isinstance(count, int) and count > 0 else None)
        return response

    return metered


class Embedder(BaseModel, ABC, frozen=True, extra="forbid"):
    weights: ClassVar[tokens.Weights] = tokens.GROUPED_DIGITS

    id: str
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    batch_size: PositiveInt = 256
    concurrency: PositiveInt = 4
    timeout: PositiveFloat = 120.0
    tries: PositiveInt = 12
    backoff: PositiveFloat = 0.5

    @property
    def endpoint(self) -> str | None:
        """Where texts are sent, if anywhere."""
        return self.base_url

    @cached_property
    def fingerprint(self) -> str:
        """Names everything but the text that can change a vector."""
        return digest(json.dumps(["embedding", self.endpoint, self.id]))

    def check_ready(self) -> None:
        """Raise `UsageError` if the key is missing. Makes no call."""
        read_key(self.api_key_env, self.id, "retriever")

    def count_tokens(self, text: str) -> int:
        return tokens.in_text(text, self.weights)

    @abstractmethod
    def embeddings(self) -> "Embeddings":
        """One try a call, from any thread. Raises only the engine's faults, keys removed."""


class HostedEmbedder(Embedder, frozen=True):
    host: ClassVar[hosts.Host]
    max_texts: ClassVar[int]
    max_request_tokens: ClassVar[int]

    window: PositiveInt | None = None
    """The most tokens in one text."""
    listed: Listing | None = None
    former_url: str | None = None
    """The public address, where an earlier release called that in place of `base_url`."""
    blocked_by_url: str | None = None
    """The model's own address, if it has one and the user has not agreed to a public embedder."""

    def __init__(self, **fields: Any) -> None:
        # Checked here and not in a validator, whose error would repeat the input, secrets and all.
        fields["id"] = str(fields.get("id") or type(self).model_fields["id"].default)
        fields.setdefault("listed", type(self).model_fields["listed"].default)
        self.host.fill_address(fields, "retriever")
        fill_listing(fields, self.host.catalogue, fields["id"], "retriever", "input")
        super().__init__(**fields)

    @cached_property
    def fingerprint(self) -> str:
        # Vectors, neighbours and so prompts that were stored under the former address stay in use.
        return digest(json.dumps(["embedding", self.former_url or self.endpoint, self.id]))

    def check_ready(self) -> None:
        self.service()

    def service(self) -> Service:
        address = str(self.endpoint)
        if self.blocked_by_url:
            raise UsageError(
                f"model.base_url sends the prompts to {self.blocked_by_url}, but protocol=paper "
                f"would also send your rows and the key in {self.api_key_env} to {address}, to "
                f"embed them. To allow that, run with {override('retriever.base_url', address)}. "
                "Otherwise give another retriever.base_url, or retriever=minilm to embed on this "
                "machine."
            )
        return self.host.service(
            self.id, address, self.api_key_env, "retriever", timeout=self.timeout
        )

    def batches(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """The texts in order, in lists that each fit one request."""
        batch: list[str] = []
        total, most = 0, min(self.batch_size, self.max_texts)
        for text in texts:
            size = self.count_tokens(text)
            if batch and (len(batch) == most or total + size > self.max_request_tokens):
                yield batch
                batch, total = [], 0
            batch.append(text)
            total += size
        if batch:
            yield batch


class OpenAIEmbedder(HostedEmbedder, frozen=True):
    host: ClassVar[hosts.Host] = hosts.OPENAI
    max_texts: ClassVar[int] = 2048
    max_request_tokens: ClassVar[int] = 200_000
    """The provider allows 300,000, by its own count."""

    id: str = "text-embedding-ada-002"
    api_key_env: str | None = "OPENAI_API_KEY"

    def embeddings(self) -> "Embeddings":
        from langchain_openai import OpenAIEmbeddings
        from pydantic import SecretStr

        from fairicl.models import transport
        from fairicl.models.embeddings import GuardedEmbeddings

        service = self.service()
        client = OpenAIEmbeddings(
            model=self.id,
            base_url=self.endpoint,
            api_key=SecretStr(service.key or "none"),
            timeout=self.timeout,
            max_retries=0,
            http_client=transport.client(service),
            openai_proxy=None,
            chunk_size=self.max_texts,
            # Otherwise LangChain downloads a tokenizer, and sends token ids in place of text.
            check_embedding_ctx_length=False,
        )
        client.client.create = _metered(client.client.create, "usage", "prompt_tokens")
        return GuardedEmbeddings(self, service, client)


class GeminiEmbedder(HostedEmbedder, frozen=True):
    host: ClassVar[hosts.Host] = hosts.GEMINI
    weights: ClassVar[tokens.Weights] = tokens.SINGLE_DIGITS
    max_texts: ClassVar[int] = 100
    max_request_tokens: ClassVar[int] = 6_000
    """LangChain splits a request at 20,000 by a count of its own, up to three times ours."""

    id: str = "gemini-embedding-001"
    api_key_env: str | None = "GOOGLE_API_KEY"
    batch_size: PositiveInt = 100
    listed: Listing | None = Listing(id="gemini-embedding-001", window=2048)
    """Gemini cuts a longer text without saying so, so this window must always be known."""

    def embeddings(self) -> "Embeddings":
        from fairicl.models.embeddings import GuardedEmbeddings
        from fairicl.models.gemini_client import embeddings

        service = self.service()
        client: Any = embeddings(service)
        sdk = client.client.models
        sdk.embed_content = _metered(sdk.embed_content, "usage_metadata", "prompt_token_count")
        return GuardedEmbeddings(self, service, client)
