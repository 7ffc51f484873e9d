"""One model's part of an execution."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from fairicl.engine.budget import Budget
from fairicl.engine.jobs import BatchJobs
from fairicl.engine.plan import Family, ModelPlan
from fairicl.engine.unread import UnreadCheck
from fairicl.errors import FairiclError
from fairicl.messages import Reply
from fairicl.progress import Advance, Progress
from fairicl.store import Store


@dataclass
class Execution:
    failures: dict[str, FairiclError] = field(default_factory=dict)
    """Why a model stopped, by its fingerprint."""
    errors: dict[str, str] = field(default_factory=dict)
    """Why a request failed after all its tries, by its key. It is not stored."""
    bought: set[str] = field(default_factory=set)
    """The keys that were answered now."""
    rejected: set[str] = field(default_factory=set)
    """The errors that asking again would repeat."""


@dataclass
class ModelRun:
    """Keeps count of what is left. One thread works on it at a time."""

    part: ModelPlan
    store: Store
    budget: Budget
    progress: Progress
    advance: Advance
    outcome: Execution
    halt: threading.Event
    """Set when every model must stop now."""

    def __post_init__(self) -> None:
        self.jobs = BatchJobs(self.store, self.part.model.fingerprint)
        self.unread = UnreadCheck(self.part)
        self.left = {item.key for item in self.part.items()}

    def families(self) -> list[Family]:
        """What is left, but for what is in a batch job."""
        keys = self.left.difference(*self.jobs.keys().values())
        kept = ([item for item in family if item.key in keys] for family in self.part.families)
        return [family for family in kept if family]

    def priced(self, reply: Reply, *, batch: bool = False) -> Reply:
        price = self.part.model.price
        # Every prompt has tokens, so 0 means that the server counts none.
        if price is None or not reply.usage.input_tokens:
            return reply
        return replace(reply, cost_usd=price.of(reply.usage, batch=batch))

    def save(self, replies: Mapping[str, Reply]) -> None:
        self.store.save_replies(self.part.model, replies)
        self.outcome.bought.update(replies)
        self.finish(replies)

    def fail(self, key: str, reason: str) -> None:
        self.outcome.errors[key] = reason
        self.finish([key])

    def finish(self, keys: Iterable[str]) -> None:
        if done := self.left.intersection(keys):
            self.left -= done
            self.advance(len(done))
