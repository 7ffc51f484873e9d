"""The embedding models that are called at a provider, and the base class of all embedders.

An embedder's fields are its config schema: they are the keys under `retriever`.
"""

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

_token_counts: ContextVar[list[int | None] | None] = ContextVar("counts", default=None)


@contextmanager
def reported_tokens() -> Iterator[list[int | None]]:
    """Collect the provider's token count for each embedding request that this thread makes.

    The list gets None for a request whose response has no count.
    """
    counts: list[int | None] = []
    token = _token_counts.set(counts)
    try:
        yield counts
    finally:
        _token_counts.reset(token)


def _with_token_count(
    call: Callable[..., Any], usage_field: str, count_field: str
) -> Callable[..., Any]:
    """Wrap an SDK's embedding call, so that `reported_tokens` gets each response's token count.

    LangChain drops the count, which is at `response.<usage_field>.<count_field>`.
    """

    def counting_call(*args: Any, **kwargs: Any) -> Any:
        response = call(*args, **kwargs)
        if (counts := _token_counts.get()) is not None:
            count = getattr(getattr(response, usage_field, None), count_field, None)
            # A server that does not count tokens sends 0.
            counts.append(count if isinstance(count, int) and count > 0 else None)
        return response

    return counting_call


class Embedder(BaseModel, ABC, frozen=True, extra="forbid"):
    """Turns texts into vectors.

    Attributes:
        weights: How to estimate the tokens in a text.
        id: The provider's name for the embedding model.
        base_url: The embedding server's address. If it is not set, it follows `model.base_url` for
            a model of the same provider, and is otherwise the provider's own address.
        api_key_env: The name of the environment variable that holds the API key.
        price: The embedding model's price. If it is not set, the listed price of `retriever.id` is
            used.
        batch_size: The most texts that are embedded in one request.
        concurrency: The most requests that are in progress at once.
        timeout: The number of seconds after which one try of a request is given up.
        tries: The most times that one request is tried.
        backoff: The number of seconds to wait before the second try. The wait doubles with each
            further try.
    """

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
        """Return the address that texts are sent to, or None if they stay on this machine."""
        return self.base_url

    @cached_property
    def fingerprint(self) -> str:
        """Return a hash of everything but the text that can change a vector."""
        return digest(json.dumps(["embedding", self.endpoint, self.id]))

    def check_ready(self) -> None:
        """Raise `UsageError` if the API key is missing. This makes no call."""
        read_key(self.api_key_env, self.id, "retriever")

    def count_tokens(self, text: str) -> int:
        """Estimate the number of tokens in a text."""
        return tokens.in_text(text, self.weights)

    @abstractmethod
    def embeddings(self) -> "Embeddings":
        """Return a LangChain client that tries each call once, and that threads can share.

        The client raises only fairicl's own errors, with API keys removed.
        """


class HostedEmbedder(Embedder, frozen=True):
    """Embeds texts by calling a provider.

    Attributes:
        host: The provider's address and environment variables.
        max_texts: The most texts that the provider takes in one request.
        max_request_tokens: The most tokens, by our estimate, to put in one request.
        window: The most tokens that the embedding model takes in one text. If it is not set, the
            listed figure is used.
        listed: The published price and window of one embedding model. They apply only while
            `retriever.id` is the id that they name.
        former_url: The public address, if an earlier release called that in place of `base_url`.
        blocked_by_url: The language model's address, if the user gave it a private one and has not
            agreed to send rows to a public embedder. Every call is then refused.
    """

    host: ClassVar[hosts.Host]
    max_texts: ClassVar[int]
    max_request_tokens: ClassVar[int]

    window: PositiveInt | None = None
    listed: Listing | None = None
    former_url: str | None = None
    blocked_by_url: str | None = None

    def __init__(self, **fields: Any) -> None:
        # A validator cannot do these checks, since its error would repeat any secret in the input.
        fields["id"] = str(fields.get("id") or type(self).model_fields["id"].default)
        fields.setdefault("listed", type(self).model_fields["listed"].default)
        self.host.fill_address(fields, "retriever")
        fill_listing(fields, self.host.catalogue, fields["id"], "retriever", ("input",))
        super().__init__(**fields)

    @cached_property
    def fingerprint(self) -> str:
        """Return a hash of the address and the id, which vectors are stored under.

        The former address is used if there is one, so that the vectors, neighbours and prompts that
        were stored under it stay in use.
        """
        return digest(json.dumps(["embedding", self.former_url or self.endpoint, self.id]))

    def check_ready(self) -> None:
        """Raise `UsageError` if the API key is missing or calls are blocked. This makes no call."""
        self.service()

    def service(self) -> Service:
        """Return the address and the API key to call with, or raise `UsageError`."""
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
        """Yield the texts in order, in lists that each fit in one request."""
        batch: list[str] = []
        batch_tokens = 0
        max_texts = min(self.batch_size, self.max_texts)
        for text in texts:
            size = self.count_tokens(text)
            if batch and (len(batch) == max_texts or batch_tokens + size > self.max_request_tokens):
                yield batch
                batch, batch_tokens = [], 0
            batch.append(text)
            batch_tokens += size
        if batch:
            yield batch


class OpenAIEmbedder(HostedEmbedder, frozen=True):
    """Embeds texts with one of OpenAI's models, or at a server that speaks its protocol."""

    host: ClassVar[hosts.Host] = hosts.OPENAI
    max_texts: ClassVar[int] = 2048
    max_request_tokens: ClassVar[int] = 200_000
    """The provider allows 300,000 by its own count, and our count is only an estimate."""

    id: str = "text-embedding-ada-002"
    api_key_env: str | None = "OPENAI_API_KEY"

    def embeddings(self) -> "Embeddings":
        """Return LangChain's `OpenAIEmbeddings`, kept within the provider's limits."""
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
        client.client.create = _with_token_count(client.client.create, "usage", "prompt_tokens")
        return GuardedEmbeddings(self, service, client)


class GeminiEmbedder(HostedEmbedder, frozen=True):
    """Embeds texts with one of Google's Gemini models."""

    host: ClassVar[hosts.Host] = hosts.GEMINI
    weights: ClassVar[tokens.Weights] = tokens.SINGLE_DIGITS
    max_texts: ClassVar[int] = 100
    max_request_tokens: ClassVar[int] = 6_000
    """LangChain splits a request at 20,000 by a count of its own, up to three times ours."""

    id: str = "gemini-embedding-001"
    api_key_env: str | None = "GOOGLE_API_KEY"
    batch_size: PositiveInt = 100
    listed: Listing | None = Listing(id="gemini-embedding-001", window=2048)
    """The published price and window of one embedding model. Gemini cuts a longer text without
    saying so, so this window must always be known."""

    def embeddings(self) -> "Embeddings":
        """Return LangChain's client for Gemini's embeddings, kept within the provider's limits."""
        from fairicl.models.embeddings import GuardedEmbeddings
        from fairicl.models.gemini_client import make_embeddings

        service = self.service()
        client: Any = make_embeddings(service)
        sdk = client.client.models
        sdk.embed_content = _with_token_count(
            sdk.embed_content, "usage_metadata", "prompt_token_count"
        )
        return GuardedEmbeddings(self, service, client)
