"""Divides a plan among a launcher's workers: `write_shards`, `run_shard` for each, then `gather`.

Workers never talk to each other. Each has its own share of the budget, of the concurrency and of
the rate caps, so the totals hold however many run at once.
"""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fairicl.engine.budget import Budget, Reservation
from fairicl.engine.cost import cost_line
from fairicl.engine.execute import execute
from fairicl.engine.model_run import Execution
from fairicl.engine.plan import Family, ModelPlan, Plan, Work
from fairicl.engine.shard_files import (
    Manifest,
    PackedRequests,
    ShardPart,
    ShardState,
    read_manifest,
    state_path,
    write_shard,
)
from fairicl.errors import FairiclError, RunError
from fairicl.models.base import HostedModel, ModelGone
from fairicl.progress import SILENT, Progress
from fairicl.store import Store, open_store
from fairicl.store.store import chunks

_DELETION_CHECK_SECONDS = 0.5
_BUDGET_STEP = 0.02
"""The fraction of its budget that a worker records ahead of its calls, to save on writes. If the
worker is killed, the unused part of that step is counted as possibly spent."""


@dataclass
class _ShardDraft:
    """What has been assigned to one worker so far, and its estimated cost."""

    parts: list[ShardPart] = field(default_factory=list)
    families_by_part: list[list[Family]] = field(default_factory=list)
    usd: float = 0.0

    @property
    def family_count(self) -> int:
        return sum(map(len, self.families_by_part))


def write_shards(
    plan: Plan,
    folder: Path,
    count: int,
    budget: Budget,
    *,
    batch: bool = False,
    batch_poll: float = 30.0,
) -> list[Path]:
    """Divide the plan into at most `count` shard files in `folder`, and return their paths.

    No shard is empty. Each gets a share of the remaining budget in proportion to its estimated
    cost. The store's password goes into this process's environment, which launchers pass on.
    """
    if budget.left is not None:
        plan.check_prices()
    os.environ.update(plan.store.database.secrets)
    drafts = [_ShardDraft() for _ in range(count)]
    for model_plan in plan.models:
        usd = cost_line(model_plan).usd(batch=batch) if budget.left is not None else 0.0
        emptiest_first = sorted(drafts, key=lambda draft: draft.family_count)
        shares = _divide(model_plan, count)
        for draft, (families, limits) in zip(emptiest_first, shares, strict=False):
            draft.parts.append(ShardPart.of(model_plan.model, families, limits))
            draft.families_by_part.append(families)
            draft.usd += (usd or 0.0) * sum(map(len, families)) / model_plan.pending

    total_usd = sum(draft.usd for draft in drafts)
    paths: list[Path] = []
    for draft in drafts:
        if not draft.parts:
            continue
        budget_share = draft.usd / total_usd if draft.usd else 0.0
        manifest = Manifest(
            id=uuid.uuid4().hex,
            store=plan.store.location,
            limit_usd=None if budget.left is None else max(0.0, budget.left) * budget_share,
            batch=batch,
            batch_poll=batch_poll,
            parts=draft.parts,
        )
        path = Path(folder).absolute() / f"shard-{len(paths)}.zip"
        write_shard(path, manifest, draft.families_by_part)
        paths.append(path)
    return paths


def _divide(model_plan: ModelPlan, count: int) -> list[tuple[list[Family], dict[str, Any]]]:
    """Deal a model's families to at most `count` workers, each with its share of the limits."""
    model = model_plan.model
    count = min(count, len(model_plan.families))
    if isinstance(model, HostedModel):
        count = min(count, model.concurrency)
    shares = []
    for worker in range(count):
        limits: dict[str, Any] = {}
        if isinstance(model, HostedModel):
            limits["concurrency"] = len(range(worker, model.concurrency, count))
            for name in ("requests_per_minute", "tokens_per_minute"):
                cap = getattr(model, name)
                limits[name] = None if cap is None else cap / count
        shares.append((model_plan.families[worker::count], limits))
    return shares


class _RecordedBudget(Budget):
    """A budget that records its spending ahead of the calls, so a requeued worker can resume it."""

    def __init__(self, limit_usd: float | None, state: ShardState, shard: Path) -> None:
        super().__init__(limit_usd)
        self.add(state.spent, state.doubtful)
        self._state = state
        self._shard = shard

    def hold(self, usd: float) -> Reservation:
        """Reserve the amount, after making sure that the shard's state file allows for it."""
        with self._changed:
            if self.limit_usd is not None and self.committed + usd > self._state.most_usd:
                self._state.most_usd = self.committed + usd + _BUDGET_STEP * self.limit_usd
                self._state.save(self._shard)
            return super().hold(usd)


def run_shard(path: str | Path, progress: Progress = SILENT) -> None:
    """Get the answers for one shard, going on from wherever an earlier worker stopped.

    A failure is not raised. It is written to the shard's state, for `gather` to report.
    """
    path = Path(path)
    manifest = read_manifest(path)
    try:
        with open_store(manifest.store, progress) as store, store.lock(_lock_name(manifest)):
            _execute_shard(path, manifest, store, progress)
    except FairiclError as error:
        if not path.exists():
            return
        state = ShardState.load(path)
        state.failures = {part.fingerprint: str(error) for part in manifest.parts}
        state.save(path)


def _execute_shard(path: Path, manifest: Manifest, store: Store, progress: Progress) -> None:
    """Execute a shard's requests, and write the outcome to its state file."""
    state = _current_state(path, manifest, store)
    state.errors, state.failures, state.gone = {}, {}, []
    budget = _RecordedBudget(manifest.limit_usd, state, path)
    with ZipFile(path) as archive, _halt_on_deletion(path) as halt:
        works = []
        for number, part in enumerate(manifest.parts):
            try:
                works.append(Work(part.build_model(), PackedRequests(archive, number, part)))
            except FairiclError as error:
                state.failures[part.fingerprint] = str(error)
        plan = Plan(works, store)
        state.running = True
        state.save(path)
        execution = execute(
            plan,
            store,
            budget,
            progress,
            batch=manifest.batch,
            batch_poll=manifest.batch_poll,
            halt=halt,
        )
    if not path.exists():
        return
    state.running = False
    state.spent = budget.spent
    state.doubtful = budget.doubtful
    state.most_usd = budget.committed
    state.bought |= execution.answered
    state.errors = execution.errors
    state.rejected = execution.rejected
    for fingerprint, failure in execution.failures.items():
        state.failures[fingerprint] = str(failure)
        if isinstance(failure, ModelGone):
            state.gone.append(fingerprint)
    state.save(path)


@contextmanager
def _halt_on_deletion(path: Path) -> Iterator[threading.Event]:
    """Yield an event that is set when the shard file is deleted.

    Deleting the file is how a worker is stopped, since no signal reaches another machine.
    """
    halt = threading.Event()

    def watch() -> None:
        while not halt.wait(_DELETION_CHECK_SECONDS):
            if not path.exists():
                halt.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield halt
    finally:
        halt.set()


def _current_state(path: Path, manifest: Manifest, store: Store) -> ShardState:
    """Return the shard's state, brought up to date if its worker was killed.

    The store then says what was answered. The rest of what the worker had recorded ahead of its
    calls counts as possibly spent.
    """
    state = ShardState.load(path)
    if state.running:
        state.bought, state.spent = set(), 0.0
        for keys in chunks(manifest.keys):
            replies = store.replies(keys)
            state.bought.update(replies)
            state.spent += sum(reply.cost_usd or 0.0 for reply in replies.values())
        state.doubtful = max(state.doubtful, state.most_usd - state.spent)
    return state


def _lock_name(manifest: Manifest) -> str:
    """Return the name of the store's lock that a shard's worker holds while it runs."""
    return f"shard {manifest.id}"


def gather(paths: Sequence[Path], store: Store, budget: Budget) -> Execution:
    """Return what the workers did, and add their spending to the budget.

    This deletes the shard files, since they hold the user's rows.
    """
    outcome = Execution()
    for path in paths:
        manifest = read_manifest(path)
        # A launcher gives up at the first worker that dies, while the others may still be at work.
        with store.lock(_lock_name(manifest)):
            state = _current_state(path, manifest, store)
            path.unlink()
        state_path(path).unlink(missing_ok=True)
        budget.add(state.spent, state.doubtful)
        outcome.answered |= state.bought
        outcome.errors |= state.errors
        outcome.rejected |= state.rejected
        for part in manifest.parts:
            keys = {key for family in part.families for key in family} - state.errors.keys()
            if missing := keys - store.stored(keys):
                worker_died = (
                    f"The worker for {path.name} ended with {len(missing):,} requests unanswered. "
                    "See the launcher's log, and run the same command again to go on."
                )
                reason = state.failures.get(part.fingerprint, worker_died)
                if part.fingerprint in state.gone:
                    outcome.failures[part.fingerprint] = ModelGone(reason)
                outcome.failures.setdefault(part.fingerprint, RunError(reason))
    return outcome
