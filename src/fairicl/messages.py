"""The requests that are sent to a model, and the replies that come back.

A request is an immutable value, so its reply can be stored under a hash of its content.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Any, Literal, NamedTuple, overload

Role = Literal["system", "user", "assistant"]
Finish = Literal["stop", "length", "refusal"]


class Message(NamedTuple):
    """Holds one turn of a conversation."""

    role: Role
    content: str


def transcript(messages: Iterable[Message]) -> str:
    """Return the messages as readable text, each under its role in square brackets."""
    return "\n\n".join(f"[{role}]\n{content}" for role, content in messages) + "\n"


def changed_lines(before: str, after: str, *, context: int) -> list[str]:
    """Return the lines of a diff between two texts, with `context` unchanged lines beside each.

    A line starts with "+" if it was added, "-" if it was removed, and otherwise a space. Where
    there is context, a line of " ..." stands for the lines between two changes.
    """
    # The first two lines of a diff name its files, and a line with "@" gives line numbers.
    diff = list(unified_diff(before.splitlines(), after.splitlines(), n=context))[3:]
    if context:
        return [" ..." if line.startswith("@") else line for line in diff]
    return [line for line in diff if not line.startswith("@")]


def digest(*parts: str) -> str:
    """Return the SHA-256 of some strings, in hexadecimal.

    Each string's length is hashed too, so that ("ab", "c") and ("a", "bc") differ.
    """
    text = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


@dataclass(frozen=True, slots=True)
class Request:
    """Holds one prompt for a model, and the answers that the prompt allows.

    Attributes:
        messages: The turns of the prompt.
        labels: The answers to choose from, as the prompt words them. If there are two, the
            negative one comes first. If there are none, an in-process model generates text.
        tail: How many characters at the end of the last message are the fairness rule. This is
            a hint for prompt caching, and is not part of the key that the reply is stored under.
    """

    messages: tuple[Message, ...]
    labels: tuple[str, ...]
    tail: int = 0

    @property
    def family(self) -> str:
        """Return a hash of the prompt without its rule, which all requests about one row share."""
        *earlier, last = (message.content for message in self.messages)
        return digest(*earlier, last[: len(last) - self.tail])[:32]


class LazyRequests(Sequence[Request]):
    """Builds each request when it is indexed, so that a sweep never holds them all in memory."""

    @abstractmethod
    def make(self, position: int) -> Request:
        """Build the request at a position, which counts from 0."""

    @overload
    def __getitem__(self, at: int) -> Request: ...
    @overload
    def __getitem__(self, at: slice) -> list[Request]: ...
    def __getitem__(self, at: int | slice) -> Request | list[Request]:
        positions = range(len(self))[at]
        if isinstance(positions, int):
            return self.make(positions)
        return [self.make(position) for position in positions]


@dataclass(frozen=True, slots=True)
class Usage:
    """Counts the tokens of one call, or of several calls added together.

    Attributes:
        input_tokens: All of the prompt's tokens, including the next two kinds.
        cached_tokens: The prompt's tokens that were read from a cache.
        cache_write_tokens: The prompt's tokens that were written to a cache.
        output_tokens: The reply's tokens.
    """

    input_tokens: int = 0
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
    """Holds one token of a reply, and the log-probabilities of the likeliest tokens there."""

    text: str
    top: dict[str, float]


@dataclass(frozen=True, slots=True)
class Reply:
    """Holds what a model said, before any label or score is read from it.

    Labels and scores are read each time that a reply is loaded, so a change to a reader needs no
    new calls.

    Attributes:
        text: The model's words, or the arguments of its tool call as JSON.
        served_model: The name of the model that answered, as the provider reports it.
        finish: Why the reply ended. "refusal" means that the provider itself flagged a refusal or
            a safety block.
        usage: The tokens that the call used.
        tokens: The reply's tokens with their log-probabilities, if the provider gave them.
        label_logits: A logit for each of the request's labels, if the model ran in this process.
            Their softmax gives the labels' probabilities.
        cost_usd: What the call cost when it was made, if the price was known.
        details: Anything else to store, as JSON, such as the provider's own finish reason or the
            model's reasoning.
    """

    text: str
    served_model: str
    finish: Finish = "stop"
    usage: Usage = Usage()
    tokens: tuple[Token, ...] = ()
    label_logits: tuple[float, ...] | None = None
    cost_usd: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
