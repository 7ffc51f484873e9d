"""Defines what the engine needs from a model: its interface, its price and its errors.

A model class is also its own config schema: its fields are the keys under `model`.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fairicl.errors import RunError
from fairicl.messages import Reply, Request, Usage, digest
from fairicl.notices import Notice
from fairicl.progress import Progress

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel


class TransientError(RunError):
    """Raised when a call failed, and the same call may work later.

    Attributes:
        throttled: Whether the provider is limiting the rate of calls.
        wait: How many seconds the provider asked us to wait, if it said.
        reached: Whether the service itself answered, so that its address is not at fault.
    """

    def __init__(
        self,
        message: str,
        *,
        throttled: bool = False,
        wait: float | None = None,
        reached: bool = False,
    ) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.wait = wait
        self.reached = reached


class EmptyReply(TransientError):
    """Raised when the model said nothing, or its reply had to be discarded.

    The call is billed all the same, so the error holds the reply with its usage.
    """

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message, reached=True)
        self.reply = reply


class RequestRejected(RunError):
    """Raised when the provider will not take this request, but may take others."""


class RequestDeclined(RequestRejected):
    """Raised when an error is itself the request's answer, which `reply` then holds.

    A content filter's refusal is such an error, and so is a reply cut off at the token limit.
    """

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


class QueueFull(RunError):
    """Raised when the provider did not take a batch job, and may take a smaller one."""


class ModelUnavailable(RunError):
    """Raised when no call can work, as with a rejected key, a retired model or a spent quota."""


class ModelGone(ModelUnavailable):
    """Raised when the provider itself says that the model is retired or unknown.

    A 404 from a wrong path in the address is only a `ModelUnavailable`.
    """


class LongContext(BaseModel, frozen=True, extra="forbid"):
    """Holds the factors by which a call's rates rise when its prompt has over `above` tokens.

    They are factors and not rates, so that they also apply to rates that a user gives. The
    factors `cached` and `cache_write` default to the factor for input.
    """

    above: NonNegativeInt
    input: NonNegativeFloat = 1.0
    output: NonNegativeFloat = 1.0
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


_SHORT_CONTEXT = LongContext(above=0)


class Price(BaseModel, frozen=True, extra="forbid"):
    """Holds a model's rates, in US dollars per million tokens.

    Attributes:
        input: The price of a million tokens of prompt, in US dollars.
        output: The price of a million tokens of reply, in US dollars.
        cached: The price of a million prompt tokens that are read from the provider's cache. If it
            is not set, it is the same as `input`.
        cache_write: The price of a million prompt tokens that are written to the provider's cache.
            If it is not set, it is the same as `input`.
        long_context: The higher rates for long prompts, in rising order of length. They are
            looked up by the model's id, and so are not saved.
    """

    input: NonNegativeFloat
    output: NonNegativeFloat = 0.0
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    long_context: tuple[LongContext, ...] = Field(default=(), exclude=True)

    def of(self, usage: Usage, *, batch: bool = False, prompt_tokens: int | None = None) -> float:
        """Return the cost of some usage, in US dollars.

        Args:
            usage: The tokens of one call, or the total of several calls.
            batch: Whether the calls are in a batch job, which costs half.
            prompt_tokens: The length of one prompt, which decides whether long-context rates
                apply. It is needed when `usage` is not that of one whole call.
        """
        length = usage.input_tokens if prompt_tokens is None else prompt_tokens
        factors = _SHORT_CONTEXT
        for tier in self.long_context:
            if length > tier.above:
                factors = tier
        read_rate = self.input if self.cached is None else self.cached
        write_rate = self.input if self.cache_write is None else self.cache_write
        uncached_tokens = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        total = (
            uncached_tokens * self.input * factors.input
            + usage.cached_tokens * read_rate * (factors.cached or factors.input)
            + usage.cache_write_tokens * write_rate * (factors.cache_write or factors.input)
            + usage.output_tokens * self.output * factors.output
        )
        return total / (2e6 if batch else 1e6)


class Model(BaseModel, frozen=True, extra="forbid"):
    """Is the base of everything that `model=` can name, whether a language model or not.

    Attributes:
        classifier: The class that turns rows into this model's decisions, as `module:name`.
        name: The name of the preset, such as "gpt4".
        id: The name that identifies the model to its provider or server, such as `gpt-4.1`.
    """

    classifier: ClassVar[str]

    name: str
    id: str


class LanguageModel(Model, ABC, frozen=True):
    """Answers requests, and names the key that each reply is stored under.

    Attributes:
        errors_are_results: Whether a rejected request counts as that row's result, so that the
            run still finishes.
        window: The context window, which is the most tokens in a prompt and its reply together. If
            it is not set, the model's own or listed figure is used where one is known.
        price: The model's prices. If they are not set, the listed prices of `model.id` are used.
            `budget_usd` is refused for a hosted model whose prices are unknown.
        version: A label of your own that answers are stored under. A new version asks every request
            again, and keeps the earlier answers. Use it to find out whether a provider has changed
            its model.
    """

    classifier: ClassVar[str] = "fairicl.classifiers.prompted:PromptedClassifier"
    errors_are_results: ClassVar[bool] = False

    window: PositiveInt | None = None
    price: Price | None = None
    version: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return everything but the request that can change an answer, as JSON.

        This must work without an API key.
        """

    @abstractmethod
    def count_tokens(self, request: Request) -> int:
        """Return the prompt's length: exact if the tokenizer is available, or else an estimate."""

    @abstractmethod
    def check_window(self, request: Request) -> None:
        """Raise `UsageError` if the prompt and its reply cannot fit in the context window."""

    @abstractmethod
    def check_ready(self) -> None:
        """Raise `UsageError` if an API key or a package is missing. This makes no call."""

    @abstractmethod
    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        """Return the same model with the same settings, for a user's own LangChain chain."""

    @property
    @abstractmethod
    def scores(self) -> Literal["logits", "logprobs"] | None:
        """Return where the labels' probabilities come from, or None if the model gives none."""

    def prepared(self, *, download: bool) -> "LanguageModel":
        """Return the model with any part of its identity that depends on files filled in.

        Args:
            download: Whether files that are missing may be downloaded.
        """
        return self

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Return any reasons to doubt this model's answers."""
        return ()

    @property
    def offline_advice(self) -> str | None:
        """Return what to do when an offline run lacks this model's answers, if the case is special.

        It is special for the copy of a model that asks rows again to measure noise, since an export
        that was made without that control lacks all its answers.
        """
        if not re.search(r" \(control \d+\)$", self.version or ""):
            return None
        return (
            "They are for the noise control, which asks each row again. Twins have one by default "
            "when a hosted model is not sent temperature 0. Run once without offline=true and make "
            "a new export with export=FILE, which pays only for the missing answers. Or add "
            "twin_control=false, which counts the model's noise as flips."
        )

    @cached_property
    def fingerprint(self) -> str:
        """Return a hash of the model's identity and the user's version."""
        version = {} if self.version is None else {"user's version": self.version}
        return digest(json.dumps(self.identity() | version, sort_keys=True))

    def key(self, request: Request) -> str:
        """Return the key that this model's reply to a request is stored under."""
        # Logits are read for given labels, while a hosted model sees only the messages.
        labels = request.labels if self.scores == "logits" else ()
        roles_and_texts = [part for message in request.messages for part in message]
        return digest(self.fingerprint, *roles_and_texts, *labels)


class InProcessModel(LanguageModel, frozen=True):
    """Answers requests in this process, with no call to a provider."""

    @abstractmethod
    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[Mapping[str, Reply | RequestRejected]]:
        """Answer a stream of requests, and yield the replies by key as they become ready.

        Args:
            families: Groups of requests by key. The requests of one group share a prefix. Groups
                are taken only as they are needed, since there may be very many.
            progress: Where to report downloads and notes.
        """


Ask = Callable[[Request, bool], Awaitable[Reply]]
"""Tries one request once. The flag says that other requests share its prefix, so caching pays."""


@dataclass(frozen=True)
class BatchResult:
    """Describes the state of a batch job. A key with neither a reply nor an error was never run.

    Attributes:
        finished: Whether the job has ended, well or not.
        state: The provider's word for the job's state.
        done: How many requests the provider has processed.
        replies: The replies, by key.
        errors: The messages of the requests that failed, by key.
        rejected: The keys in `errors` that would fail again if they were sent again.
        fault: The reason why no further job can work, if there is one.
        lost: Whether the provider no longer shows the job or its results. The job may still have
            been billed.
        empty: The replies that were billed and hold no answer.
    """

    finished: bool
    state: str
    done: int
    replies: dict[str, Reply]
    errors: dict[str, str]
    rejected: frozenset[str] = frozenset()
    fault: ModelUnavailable | None = None
    lost: bool = False
    empty: tuple[Reply, ...] = ()


class BatchService(Protocol):
    """Submits and polls a provider's batch jobs, each within `max_requests` and `max_bytes`."""

    max_requests: int
    max_bytes: int

    def line(self, key: str, request: Request) -> bytes:
        """Return one request as a line of a job's input file, with its newline."""

    def submit(self, lines: bytes, label: str) -> str:
        """Start a job under a label of ours, and return the job's id."""

    def find(self, label: str) -> str | None:
        """Return the id of the job with this label, for a submission whose outcome was lost."""

    def poll(self, job_id: str) -> BatchResult:
        """Return a job's state, with its replies if it has ended."""


class HostedModel(LanguageModel, frozen=True):
    """Answers requests by calling a server.

    Attributes:
        base_url: The server's address. If it is not set, it comes from the provider's environment
            variable, or else it is the provider's public address. `azure` and `openai_compatible`
            have no public address.
        api_key_env: The name of the environment variable that holds the API key. The key itself
            never enters the config.
        max_tokens: The most tokens in a reply. A prompt with long replies raises the default to its
            `prompt.reply_limit`.
        concurrency: The most calls that are in progress at once. Like the limits on rates, it
            applies to one model within one command. Jobs that differ in a sampling setting or a
            version have separate limits, and so does the control of `twin_control`.
        requests_per_minute: The most calls to make in a minute. If it is not set, there is no
            limit.
        tokens_per_minute: The most tokens to send in a minute. If it is not set, there is no limit.
        timeout: The number of seconds after which one try of a request is given up.
        tries: The most times that one request is tried.
        backoff: The number of seconds to wait before the second try. The wait doubles with each
            further try.
        cache_min_tokens: The length of the shortest prompt prefix that the provider caches, in
            tokens. If it is not set, the provider is taken to have no cache.
    """

    base_url: str | None = None
    api_key_env: str | None = None
    max_tokens: PositiveInt = 32
    concurrency: PositiveInt = 16
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: PositiveFloat = 120.0
    tries: PositiveInt = 12
    backoff: PositiveFloat = 0.5
    cache_min_tokens: PositiveInt | None = None

    @property
    @abstractmethod
    def endpoint(self) -> str:
        """Return the address that is called, with no credentials in it."""

    @property
    def sent(self) -> dict[str, Any]:
        """Return the settings that are sent with every request."""
        return {"max_tokens": self.max_tokens}

    @property
    def address_variables(self) -> tuple[str, ...]:
        """Return the names of the environment variables that can set the endpoint."""
        return ()

    @property
    def lookahead(self) -> int:
        """Return how many calls beyond `concurrency` may wait, ready to send, for a connection."""
        return 0

    @property
    def withheld(self) -> dict[str, Any]:
        """Return the settings in the config that are not sent, as the model does not take them."""
        return {}

    @property
    def added_tokens(self) -> int:
        """Return the most tokens that tools or a response format add to every prompt."""
        return 0

    @property
    def ends(self) -> date | None:
        """Return the day on which the provider is listed to retire this model, if one is known."""
        return None

    def at_former_address(self) -> "HostedModel | None":
        """Return this model at the address where an earlier release called it, if that differs.

        The earlier release stored its answers under that address.
        """
        return None

    @abstractmethod
    def session(self) -> AbstractAsyncContextManager[Ask]:
        """Open connections for one event loop, and yield a function that tries a request once.

        That function raises only the errors of this module, with API keys removed.
        """

    def batch_service(self) -> BatchService | None:
        """Return the provider's service for batch jobs, or None if it has none."""
        return None
