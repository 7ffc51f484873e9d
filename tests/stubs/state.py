"""The stub's settings and records, which all the providers share."""

import asyncio
import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiohttp import web

from fairicl.messages import Message, Usage
from tests.stubs.answers import Answer, default_answer

PASSING = ("429", "500", "503", "reset", "hang", "cut")


class Listing(NamedTuple):
    """A model's window, and its dollars per million tokens."""

    window: int
    input: float
    output: float = 0.0
    cached: float = 0.0
    cache_write: float = 0.0


LISTINGS = {
    "gpt-4.1": Listing(1_047_576, 2.0, 8.0, 0.5),
    "gpt-6-luna": Listing(922_000, 0.1, 0.5, 0.01, 0.125),
    "gemini-2.5-flash-lite": Listing(1_048_576, 0.1, 0.4, 0.01),
    "gemini-3.5-flash-lite": Listing(1_048_576, 0.3, 2.5, 0.03),
    "claude-haiku-4-5": Listing(200_000, 1.0, 5.0, 0.1, 1.25),
    "meta/llama-2-70b-chat": Listing(4096, 0.65, 2.75),
    "text-embedding-ada-002": Listing(8191, 0.1),
    "gemini-embedding-001": Listing(2048, 0.15),
}
UNLISTED = Listing(128_000, 0.0)


class Refused(Exception):
    """An error reply, which each provider words in its own way."""

    def __init__(self, status: int, message: str, code: str | None = None, param=None):
        super().__init__(message)
        self.status, self.message, self.code, self.param = status, message, code, param


@dataclass
class Call:
    provider: str
    kind: str
    """`chat`, `embeddings`, `poll`, `cancel`, `files` or `batches`."""
    method: str
    path: str
    headers: dict[str, str]
    body: Any
    started: float
    finished: float | None = None
    status: int | None = None
    fault: str | None = None
    messages: tuple[Message, ...] = ()
    usage: Usage | None = None


@dataclass
class Faults:
    """Which calls fail: first those in `script`, in order (None passes), then a seeded share.

    Beside `PASSING` there are `quota`, `key`, `html` (a proxy's page, with status 200),
    `empty` (JSON with no answer in it) and `lost` (the work is done and billed, then a reset).
    A dict is sent as the reply, with status 200.
    """

    script: list[str | None] = field(default_factory=list)
    rate: float = 0.0
    kinds: Sequence[str] = PASSING
    seed: int = 0
    only: str | None = None
    """Fail only calls of this kind."""
    retry_after: float | None = 0.01

    def __post_init__(self):
        self._random = random.Random(self.seed)

    def next(self, kind: str) -> str | None:
        if self.only not in (None, kind):
            return None
        if self.script:
            return self.script.pop(0)
        if self.rate and self._random.random() < self.rate:
            return self._random.choice(self.kinds)
        return None


@dataclass
class Bill:
    usd: float = 0.0
    uncached_usd: float = 0.0
    """The same tokens at the list price."""
    requests: int = 0
    embedded_texts: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    def charge(self, model: str, usage: Usage, *, batch: bool = False, texts: int = 0) -> None:
        rates = LISTINGS.get(model, UNLISTED)
        listed = usage.input_tokens * rates.input + usage.output_tokens * rates.output
        saved = usage.cached_tokens * (rates.input - rates.cached)
        extra = usage.cache_write_tokens * (rates.cache_write - rates.input)
        self.usd += (listed - saved + extra) / (2e6 if batch else 1e6)
        self.uncached_usd += listed / 1e6
        self.requests += not texts
        self.embedded_texts += texts
        self.input_tokens += usage.input_tokens
        self.cached_tokens += usage.cached_tokens
        self.cache_write_tokens += usage.cache_write_tokens
        self.output_tokens += usage.output_tokens


@dataclass
class Batches:
    """How batch jobs go, and the jobs so far."""

    polls: int = 1
    """A job ends when it has been polled more often than this."""
    outcomes: list[str] = field(default_factory=list)
    """For the next jobs, in order: `completed` (the default), `expired` (after half of the
    lines), `cancelled` (likewise), `failed` (no line runs) or `flawed` (every third line fails)."""
    page_size: int = 100
    queue: int | None = None
    """Gemini answers 429 to a job that would put more lines than this in its queue."""
    jobs: dict[str, "Job"] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def start(self, name: str, source: str, label: Any, model: str = "") -> "Job":
        lines = [json.loads(line) for line in self.files[source].splitlines()]
        outcome = self.outcomes.pop(0) if self.outcomes else "completed"
        self.jobs[name] = Job(name, source, label, model, lines, outcome)
        return self.jobs[name]

    def save(self, name: str, lines: list[dict]) -> str | None:
        if not lines:
            return None
        # Providers do not keep the order of the input.
        self.files[name] = b"".join(json.dumps(line).encode() + b"\n" for line in reversed(lines))
        return name


@dataclass
class Job:
    name: str
    source: str
    label: Any
    model: str
    lines: list[dict]
    outcome: str
    polled: int = 0
    ended: bool = False
    done: int = 0
    failed: int = 0
    output: str | None = None
    errors: str | None = None

    def fate(self, position: int) -> str:
        if self.outcome in ("expired", "cancelled") and position >= len(self.lines) // 2:
            return "unrun"
        return "error" if self.outcome == "flawed" and position % 3 == 2 else "answered"


@dataclass
class State:
    answer: Callable[[Sequence[Message]], str | Answer] = default_answer
    latency: float = 0.0
    faults: Faults = field(default_factory=Faults)
    key: str = "sk-stub-4f9a1c7e2b8d6035"
    needs_key: bool = True
    lean: bool = False
    """Keep no record of each call, for benchmarks. The totals and the bill are still kept."""
    dimensions: int = 64
    retired: set[str] = field(default_factory=lambda: {"gpt-4-1106-preview", "gemini-pro"})
    window: int | None = None
    """Replaces every chat model's own window."""
    unsupported: set[str] = field(default_factory=set)
    """Parameters that a chat completion is refused for, whatever its model."""
    ollama: bool = False
    """Behave as Ollama does: cut a prompt to the window, and say nothing."""
    capacity: int | None = None
    """Calls in flight beyond this many get a 429."""
    cold_polls: int = 0
    """Replicate predictions come back unfinished, and need this many polls."""
    cache_ttl: float | None = None
    """Replaces the documented lifetimes of cached prefixes."""
    batches: Batches = field(default_factory=Batches)
    bill: Bill = field(default_factory=Bill)
    calls: list[Call] = field(default_factory=list)
    received: int = 0
    in_flight: int = 0
    peak: int = 0
    first_request: float | None = None
    last_reply: float | None = None
    skipped: float = 0.0

    def now(self) -> float:
        return time.monotonic() + self.skipped

    def advance(self, seconds: float) -> None:
        """Move the clock that cached prefixes expire by."""
        self.skipped += seconds

    def say(self, messages: Sequence[Message]) -> Answer:
        answer = self.answer(messages)
        return Answer(answer) if isinstance(answer, str) else answer

    def window_of(self, model: str) -> int:
        return self.window or LISTINGS.get(model, UNLISTED).window

    async def work(self, call: Call) -> None:
        """Wait out the latency, counted from the call's arrival."""
        if self.latency:
            await asyncio.sleep(call.started + self.latency - time.monotonic())


def reply(body: Any, status: int = 200, headers: dict | None = None) -> web.Response:
    return web.json_response(body, status=status, headers=headers)
