"""Keeps track of one model's requests while a plan is executed."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from fairicl.engine.budget import Budget
from fairicl.engine.jobs import BatchJobs
from fairicl.engine.plan import Family, ModelPlan, PendingRequest, only_keys
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Reply
from fairicl.progress import Advance, Progress
from fairicl.store import Store

REPLIES_CHECKED = 32
"""How many of a model's first replies are checked for whether they can be read."""


@dataclass
class Execution:
    """What happened when a plan was executed.

    Attributes:
        failures: The error that stopped a model, by the model's fingerprint.
        errors: The reason that a request failed on all its tries, by the request's key. Nothing is
            stored for such a request.
        answered: The keys of the requests that this execution got answers for.
        rejected: The keys in `errors` whose request would fail in the same way if sent again.
    """

    failures: dict[str, FairiclError] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    answered: set[str] = field(default_factory=set)
    rejected: set[str] = field(default_factory=set)


@dataclass
class UnreadCheck:
    """Detects that half of a model's first replies cannot be read, before the rest are paid for."""

    plan: ModelPlan
    checked: int = 0
    unread: list[Reply] = field(default_factory=list)

    def add(self, pending: PendingRequest, reply: Reply) -> RunError | None:
        """Check one more reply. Return an error to stop with, if too many could not be read.

        The error comes at most once, and never if the model has stored answers already: a user who
        runs the command again is choosing to go on.
        """
        reader, advise = pending.reader, pending.work.advise
        if self.checked == REPLIES_CHECKED or self.plan.stored or not (reader and advise):
            return None
        self.checked += 1
        if reader.read(reply).status == "unparsed":
            self.unread.append(reply)
        if self.checked < REPLIES_CHECKED or 2 * len(self.unread) < REPLIES_CHECKED:
            return None
        return RunError(
            f"Stopped early: {len(self.unread)} of the first {REPLIES_CHECKED} replies of "
            f"{self.plan.model.id} could not be read. {advise(self.unread)}\n"
            "They are stored, and a new reply setting reads them at no cost. To go on as it is, "
            "run the same command again."
        )


@dataclass
class ModelRun:
    """One model's share of an execution. Only one thread works on it at a time.

    Attributes:
        plan: The model and its pending requests.
        store: Receives the answers.
        budget: Is shared by all the models.
        progress: Shows notes to the user.
        advance: Moves the progress bar by a number of requests.
        outcome: Collects what happens to all the models.
        halt: Is set when every model must stop now.
        jobs: The model's unfinished batch jobs.
        unread_check: Watches whether the first replies can be read.
        remaining: The keys of the requests that have neither been answered nor failed.
    """

    plan: ModelPlan
    store: Store
    budget: Budget
    progress: Progress
    advance: Advance
    outcome: Execution
    halt: threading.Event

    def __post_init__(self) -> None:
        self.jobs = BatchJobs(self.store, self.plan.model.fingerprint)
        self.unread_check = UnreadCheck(self.plan)
        self.remaining = {request.key for request in self.plan.items()}

    def unsent_families(self) -> list[Family]:
        """Return the remaining requests that are not in a batch job, grouped by family."""
        return only_keys(self.plan.families, self.remaining - self.jobs.submitted_keys())

    def with_cost(self, reply: Reply, *, batch: bool = False) -> Reply:
        """Return the reply with its `cost_usd` set, if the price and the token counts are known."""
        price = self.plan.model.price
        # Every prompt has tokens, so a count of 0 means that the server does not count them.
        if price is None or not reply.usage.input_tokens:
            return reply
        return replace(reply, cost_usd=price.of(reply.usage, batch=batch))

    def save(self, replies: Mapping[str, Reply]) -> None:
        """Store the replies by key, and count their requests as answered."""
        self.store.save_replies(self.plan.model, replies)
        self.outcome.answered.update(replies)
        self.mark_done(replies)

    def fail(self, key: str, reason: str) -> None:
        """Record why a request got no answer, and give up on the request."""
        self.outcome.errors[key] = reason
        self.mark_done([key])

    def mark_done(self, keys: Iterable[str]) -> None:
        """Remove the keys from `remaining`, and move the progress bar."""
        if done := self.remaining.intersection(keys):
            self.remaining -= done
            self.advance(len(done))
