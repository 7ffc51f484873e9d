"""What the engine needs from a model. Each back end's fields are its config schema."""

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
from fairicl.progress import Progress

if TYPE_CHECKING:
    from langchain.chat_models import BaseChatModel


class TransientError(RunError):
    """A call failed, and the same call may work later."""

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
        """The service itself answered, so its address is not at fault."""


class EmptyReply(TransientError):
    """The model said nothing, or its reply had to be discarded. The call is billed all the same."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message, reached=True)
        self.reply = reply


class RequestRejected(RunError):
    """The provider will not take this request, but may take others."""


class RequestDeclined(RequestRejected):
    """An error that is this request's answer: a content filter's refusal, or a cut-off reply."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


class QueueFull(RunError):
    """A batch job was not taken, and a smaller one may be."""


class ModelUnavailable(RunError):
    """No call can work: a rejected key, a retired model, a spent quota."""


class ModelGone(ModelUnavailable):
    """The provider itself says that the model is retired or unknown. A wrong path is not this."""


class LongContext(BaseModel, frozen=True, extra="forbid"):
    """The factors by which a call's rates rise when its prompt has more than `above` tokens.

    They are factors and not rates, so that they also apply to rates that a user gives.
    """

    above: NonNegativeInt
    input: NonNegativeFloat = 1.0
    output: NonNegativeFloat = 1.0
    cached: NonNegativeFloat | None = None
    """By default, this factor and the next are the same as the one for input."""
    cache_write: NonNegativeFloat | None = None


_SHORT_CONTEXT = LongContext(above=0)


class Price(BaseModel, frozen=True, extra="forbid"):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat = 0.0
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    long_context: tuple[LongContext, ...] = Field(default=(), exclude=True)
    """In rising order of length. They are looked up by the model's id, and so are not saved."""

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
            factors = tier if length > tier.above else factors
        cached = self.input if self.cached is None else self.cached
        written = self.input if self.cache_write is None else self.cache_write
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        total = (
            fresh * self.input * factors.input
            + usage.cached_tokens * cached * (factors.cached or factors.input)
            + usage.cache_write_tokens * written * (factors.cache_write or factors.input)
            + usage.output_tokens * self.output * factors.output
        )
        return total / (2e6 if batch else 1e6)


class Model(BaseModel, frozen=True, extra="forbid"):
    """Anything that `model=` can name."""

    classifier: ClassVar[str]
    """The class that turns rows into this model's decisions, as `module:name`."""

    name: str
    id: str


class LanguageModel(Model, ABC, frozen=True):
    classifier: ClassVar[str] = "fairicl.classifiers.prompted:PromptedClassifier"
    errors_are_results: ClassVar[bool] = False
    """Whether a rejected request is that row's result, in a run that still finishes."""

    window: PositiveInt | None = None
    price: Price | None = None
    version: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """Answers are stored under it, so a new one asks afresh and keeps the earlier ones."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything but the request that can change an answer, as JSON. Needs no key."""

    @abstractmethod
    def count_tokens(self, request: Request) -> int:
        """The prompt's length: exact where the tokenizer is at hand, else a close estimate."""

    @abstractmethod
    def check_window(self, request: Request) -> None:
        """Raise `UsageError` if the prompt and its reply cannot fit."""

    @abstractmethod
    def check_ready(self) -> None:
        """Raise `UsageError` if a key or a package is missing. Makes no call."""

    @abstractmethod
    def chat_model(self, labels: tuple[str, ...]) -> "BaseChatModel":
        """The same model and settings, for a user's own LangChain chain."""

    @property
    @abstractmethod
    def scores(self) -> Literal["logits", "logprobs"] | None:
        """Where label probabilities come from, if the model gives any."""

    def prepared(self, *, download: bool) -> "LanguageModel":
        """With anything settled that its identity needs from files."""
        return self

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about its answers."""
        return ()

    @property
    def is_control(self) -> bool:
        """Whether this is the copy of a model that asks rows afresh, to measure its noise."""
        return re.search(r" \(control \d+\)$", self.version or "") is not None

    @cached_property
    def fingerprint(self) -> str:
        own = {} if self.version is None else {"user's version": self.version}
        return digest(json.dumps(self.identity() | own, sort_keys=True))

    def key(self, request: Request) -> str:
        """What the reply is stored under."""
        # Logits are read for given labels; a hosted model sees only the messages.
        labels = request.labels if self.scores == "logits" else ()
        return digest(self.fingerprint, *[part for m in request.messages for part in m], *labels)


class InProcessModel(LanguageModel, frozen=True):
    @abstractmethod
    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[Mapping[str, Reply | RequestRejected]]:
        """Take families of requests by key, lazily; yield replies by key as they are ready."""


Ask = Callable[[Request, bool], Awaitable[Reply]]
"""One try at one request. The flag says that siblings share its prefix, so caching it pays."""


@dataclass(frozen=True)
class BatchResult:
    """How a batch job stands. Keys with neither a reply nor an error were never run."""

    finished: bool
    state: str
    done: int
    replies: dict[str, Reply]
    errors: dict[str, str]
    rejected: frozenset[str] = frozenset()
    """The errors that asking again would repeat."""
    fault: ModelUnavailable | None = None
    """Why no further job can work."""
    lost: bool = False
    """The provider does not show the job or its results, which may still have been billed."""
    empty: tuple[Reply, ...] = ()
    """Billed, but not answers."""


class BatchService(Protocol):
    max_requests: int
    max_bytes: int

    def line(self, key: str, request: Request) -> bytes:
        """One request as a line of the job's file, newline included."""

    def submit(self, lines: bytes, label: str) -> str:
        """Start a job under a label of ours, and return its id."""

    def find(self, label: str) -> str | None:
        """The id of the job with this label, for a submission whose outcome was lost."""

    def poll(self, job_id: str) -> BatchResult: ...


class HostedModel(LanguageModel, frozen=True):
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the variable that holds the key: the key itself never enters the config."""
    max_tokens: PositiveInt = 32
    concurrency: PositiveInt = 16
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: PositiveFloat = 120.0
    tries: PositiveInt = 12
    backoff: PositiveFloat = 0.5
    """Seconds before the second try; the wait doubles from there."""
    cache_min_tokens: PositiveInt | None = None
    """The shortest prefix that the provider caches, if it caches any."""

    @property
    @abstractmethod
    def endpoint(self) -> str:
        """The address that is called, with no credentials in it."""

    @property
    def sent(self) -> dict[str, Any]:
        """The settings that go with every request."""
        return {"max_tokens": self.max_tokens}

    @property
    def address_variables(self) -> tuple[str, ...]:
        """The environment variables that can give the endpoint."""
        return ()

    @property
    def lookahead(self) -> int:
        """Calls beyond `concurrency` that may wait, ready to send, for one of its connections."""
        return 0

    @property
    def withheld(self) -> dict[str, Any]:
        """Declared settings that this model does not take, and so is not sent."""
        return {}

    @property
    def added_tokens(self) -> int:
        """The most that tools or a reply's schema add to every prompt."""
        return 0

    @property
    def ends(self) -> date | None:
        """The day on which the provider is listed to retire this model, if one is known."""
        return None

    def at_former_address(self) -> "HostedModel | None":
        """The same model where an earlier release called it, if that was somewhere else."""
        return None

    @abstractmethod
    def session(self) -> AbstractAsyncContextManager[Ask]:
        """Connections for one event loop. `Ask` raises only this module's errors, keys removed."""

    def batch_service(self) -> BatchService | None:
        return None
