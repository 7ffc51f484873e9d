"""A request is a value, and its reply is stored under its content."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, overload

Role = Literal["system", "user", "assistant"]
Finish = Literal["stop", "length", "refusal"]


class Message(NamedTuple):
    role: Role
    content: str


def transcript(messages: Iterable[Message]) -> str:
    return "\n\n".join(f"[{role}]\n{content}" for role, content in messages) + "\n"


def digest(*parts: str) -> str:
    """SHA-256 of the parts. Lengths go in too, so that no two lists run together alike."""
    text = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    labels: tuple[str, ...]
    """The answers to choose from, as the prompt words them; of two, the negative comes first.
    With none, an in-process model generates text."""
    tail: int = 0
    """How many characters at the very end are the rule. A cache hint: no part of the key."""

    @property
    def family(self) -> str:
        """Names the prompt without its rule, which one row's requests share."""
        *earlier, last = (message.content for message in self.messages)
        return digest(*earlier, last[: len(last) - self.tail])[:32]


class LazyRequests(Sequence[Request]):
    """Makes a request when it is asked for, so that a sweep never holds them all."""

    @abstractmethod
    def make(self, position: int) -> Request: ...

    @overload
    def __getitem__(self, at: int) -> Request: ...
    @overload
    def __getitem__(self, at: slice) -> list[Request]: ...
    def __getitem__(self, at: int | slice) -> Request | list[Request]:
        chosen = range(len(self))[at]
        return self.make(chosen) if isinstance(chosen, int) else list(map(self.make, chosen))


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """All of the prompt, the two kinds below included."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
        )


class Token(NamedTuple):
    """One token of a reply, with the log-probabilities of the likeliest tokens in its place."""

    text: str
    top: dict[str, float]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said, unread: labels and scores are worked out each time it is loaded."""

    text: str
    served_model: str
    finish: Finish = "stop"
    """`refusal` is the provider's own flag for a refusal or a safety block."""
    usage: Usage = Usage()
    tokens: tuple[Token, ...] = ()
    label_logits: tuple[float, ...] | None = None
    """In-process models: a logit for each of `Request.labels`, whose softmax is their chance."""
    cost_usd: float | None = None
    """What it cost when bought, if the price is known."""
    details: dict[str, Any] = field(default_factory=dict)
    """Anything else worth keeping, as JSON: the provider's finish reason, a reasoning block."""
