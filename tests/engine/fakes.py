"""Models that answer from memory, and record what they were asked."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from fairicl.engine import Budget, Plan, Work, execute
from fairicl.errors import UsageError
from fairicl.messages import Message, Reply, Request, Usage
from fairicl.models.base import BatchResult, HostedModel, InProcessModel, Price
from fairicl.progress import Progress

LABELS = ("no", "yes")
PRICE = Price(input=1000, output=2000, cached=100)


def text_of(request):
    return request.messages[-1].content


def tokens_of(request):
    return sum(len(message.content) for message in request.messages) // 4


def reply_to(request):
    return Reply(text_of(request)[-24:], "served", usage=Usage(tokens_of(request), 0, 0, 2))


class Requests(Sequence):
    """One rule's requests, rendered on demand."""

    def __init__(self, rows, rule=0, length=200):
        self.rows = range(rows) if isinstance(rows, int) else rows
        self.rule, self.length, self.rendered = f" rule {rule}", length, 0

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, position):
        text = f"{'.' * self.length} row {self.rows[position]}{self.rule}"
        self.rendered += 1
        return Request((Message("user", text),), LABELS, tail=len(self.rule))


class Server:
    """`before` runs inside each call, and may raise or wait."""

    def __init__(self, before=None, latency=0.0):
        self.before, self.latency = before, latency
        self.calls, self.events, self.flags = Counter(), [], []
        self.in_flight = self.peak = 0
        self.bill = 0.0

    async def ask(self, request, shared):
        self.calls[text_of(request)] += 1
        self.events.append(("sent", request.family))
        self.flags.append(shared)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            if self.before:
                await self.before(self, request)
            await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        self.events.append(("answered", request.family))
        self.bill += PRICE.of(reply_to(request).usage)
        return reply_to(request)


class Fake:
    def identity(self):
        return {"id": self.id}

    def count_tokens(self, request):
        return tokens_of(request)

    def check_window(self, request):
        if self.window and tokens_of(request) > self.window:
            raise UsageError("The prompt is too long.")

    def check_ready(self):
        if self.name == "keyless":
            raise UsageError("No key.")

    def chat_model(self, labels):
        raise NotImplementedError

    @property
    def scores(self):
        return None


class Hosted(Fake, HostedModel, frozen=True):
    name: str = "fake"
    id: str = "fake-1"
    price: Price | None = PRICE
    backoff: float = 0.001
    max_tokens: int = 4
    server: Any = None

    @property
    def endpoint(self):
        return "fake://model"

    @asynccontextmanager
    async def session(self):
        yield (self.server or Server()).ask


class Batched(Hosted, frozen=True):
    service: Any = None

    def batch_service(self):
        return self.service


class Local(Fake, InProcessModel, frozen=True):
    name: str = "local"
    id: str = "local-1"
    hook: Any = None

    def count_tokens(self, request):
        assert self.name != "no tokenizer"
        return tokens_of(request)

    def answer(self, families, progress):
        for family in families:
            if self.hook:
                self.hook(family)
            yield {key: reply_to(request) for key, request in family.items()}


class BatchServer:
    """`outcome(key, job_number)` is "ok", "error" or "expired"; `hook(step)` may raise."""

    def __init__(self, max_requests=1000, max_bytes=10**9, outcome=None, hook=None):
        self.max_requests, self.max_bytes = max_requests, max_bytes
        self.outcome = outcome or (lambda key, number: "ok")
        self.hook = hook or (lambda step: None)
        self.jobs, self.labels, self.polls, self.sizes = [], {}, Counter(), []
        self.bill = 0.0

    def line(self, key, request):
        return json.dumps([key, text_of(request)]).encode() + b"\n"

    def submit(self, lines, label):
        self.hook("before submit")
        self.labels[label] = str(len(self.jobs))
        self.jobs.append(dict(map(json.loads, lines.splitlines())))
        self.sizes.append(len(lines))
        self.bill += sum(PRICE.of(r.usage, batch=True) for r in self._replies(-1).values())
        self.hook("after submit")
        return self.labels[label]

    def find(self, label):
        return self.labels.get(label)

    def poll(self, job_id):
        self.hook("poll")
        self.polls[job_id] += 1
        if self.polls[job_id] < 2:
            return BatchResult(False, "running", 0, {}, {})
        number = int(job_id)
        errors = {k: "line failed" for k in self.jobs[number] if self.outcome(k, number) == "error"}
        return BatchResult(True, "ended", 0, self._replies(number), errors)

    def _replies(self, number):
        return {
            key: reply_to(Request((Message("user", text),), LABELS))
            for key, text in self.jobs[number].items()
            if self.outcome(key, number % len(self.jobs)) == "ok"
        }


class Recorder(Progress):
    def __init__(self):
        self.notes, self.warnings, self.totals, self.done = [], [], [], []

    @contextmanager
    def task(self, title, total, unit="rows"):
        self.totals.append(total)
        yield self.done.append

    def note(self, text):
        self.notes.append(text)

    def warn(self, text):
        self.warnings.append(text)


def grid(model, rows, rules=1, length=200):
    return [Work(model, Requests(rows, rule, length)) for rule in range(rules)]


def keys_of(works):
    return {key for work in works for key in work.keys}


def run(works, store, budget=None, progress=None, **options):
    plan = Plan(works, store)
    return execute(
        plan, store, budget or Budget(None), progress or Recorder(), batch_poll=0.002, **options
    )
