"""Divide a plan among a launcher's workers: write the shards, run each, gather.

Workers never talk to each other. Each has its own part of the budget, of the concurrency and of
the rate caps, so the totals hold however many run at once.
"""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fairicl.engine import shard_files
from fairicl.engine.budget import Budget, Reservation
from fairicl.engine.cost import cost_line
from fairicl.engine.execute import Execution, execute
from fairicl.engine.plan import Family, ModelPlan, Plan, Work
from fairicl.engine.shard_files import Manifest, PackedRequests, Part, State, read_manifest
from fairicl.errors import FairiclError, RunError
from fairicl.models.base import HostedModel, ModelGone
from fairicl.progress import SILENT, Progress
from fairicl.store import Store, open_store
from fairicl.store.store import chunks

_LOOK_SECONDS = 0.5
_STEP = 0.02
"""How much of its budget a worker notes as spent ahead of time. A kill forfeits what is unused."""


def write_shards(
    plan: Plan,
    folder: Path,
    count: int,
    budget: Budget,
    store_url: str | None = None,
    *,
    batch: bool = False,
    batch_poll: float = 30.0,
) -> list[Path]:
    """At most `count` files, none empty, for the plan's own store unless another URL names it.

    The store's password is put in this process's environment, which launchers pass on.
    """
    if budget.left is not None:
        plan.check_prices()
    location = _share_store(plan.store, store_url)
    shards: list[list[tuple[Part, list[Family]]]] = [[] for _ in range(count)]
    costs = [0.0] * count
    for part in plan.models:
        usd = cost_line(part).usd(batch=batch) if budget.left is not None else 0.0
        lightest = sorted(range(count), key=lambda at: sum(len(f) for _, f in shards[at]))
        for at, (families, changes) in zip(lightest, _divide(part, count), strict=False):
            shards[at].append((shard_files.describe(part.model, families, **changes), families))
            costs[at] += (usd or 0.0) * sum(map(len, families)) / part.pending
    paths: list[Path] = []
    for shard, cost in zip(shards, costs, strict=True):
        if not shard:
            continue
        share = cost / sum(costs) if cost else 0.0
        manifest = Manifest(
            id=uuid.uuid4().hex,
            store=location,
            limit_usd=None if budget.left is None else max(0.0, budget.left) * share,
            batch=batch,
            batch_poll=batch_poll,
            parts=[part for part, _ in shard],
        )
        paths.append(Path(folder).absolute() / f"shard-{len(paths)}.zip")
        shard_files.write(paths[-1], manifest, [families for _, families in shard])
    return paths


def _share_store(store: Store, url: str | None) -> str:
    if url is None:
        os.environ.update(store.database.secrets)
        return store.location
    with open_store(url) as named:
        return _share_store(named, None)


def _divide(part: ModelPlan, count: int) -> list[tuple[list[Family], dict[str, Any]]]:
    """Whole families, with each worker's part of the model's limits."""
    model, total = part.model, len(part.families)
    count = min(count, total, model.concurrency if isinstance(model, HostedModel) else count)
    pieces = []
    for at in range(count):
        changes: dict[str, Any] = {}
        if isinstance(model, HostedModel):
            changes["concurrency"] = len(range(at, model.concurrency, count))
            for cap in ("requests_per_minute", "tokens_per_minute"):
                changes[cap] = getattr(model, cap) and getattr(model, cap) / count
        pieces.append((part.families[at::count], changes))
    return pieces


class _Ledger(Budget):
    """A budget that a requeued worker can pick up."""

    def __init__(self, limit_usd: float | None, state: State, path: Path) -> None:
        super().__init__(limit_usd)
        self.add(state.spent, state.doubtful)
        self._state, self._path = state, path

    def hold(self, usd: float) -> Reservation:
        with self._changed:
            if self.limit_usd is not None and self.committed + usd > self._state.most_usd:
                self._state.most_usd = self.committed + usd + _STEP * self.limit_usd
                self._state.save(self._path)
            return super().hold(usd)


def run_shard(path: str | Path, progress: Progress = SILENT) -> None:
    """Go on from wherever this shard was left. Failures are kept for `gather`, not raised."""
    path = Path(path)
    manifest = read_manifest(path)
    try:
        with open_store(manifest.store, progress) as store, store.lock(f"shard {manifest.id}"):
            _run(path, manifest, store, progress)
    except FairiclError as error:
        if not path.exists():
            return
        state = State.of(path)
        state.failures = {part.fingerprint: str(error) for part in manifest.parts}
        state.save(path)


def _run(path: Path, manifest: Manifest, store: Store, progress: Progress) -> None:
    state = _caught_up(State.of(path), manifest, store)
    state.errors, state.failures, state.gone = {}, {}, []
    budget = _Ledger(manifest.limit_usd, state, path)
    with ZipFile(path) as archive, _until_deleted(path) as halt:
        works = []
        for number, part in enumerate(manifest.parts):
            try:
                works.append(Work(part.model(), PackedRequests(archive, number, part)))
            except FairiclError as error:
                state.failures[part.fingerprint] = str(error)
        plan = Plan(works, store)
        state.running = True
        state.save(path)
        done = execute(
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
    state.spent, state.doubtful, state.most_usd = budget.spent, budget.doubtful, budget.committed
    state.bought |= done.bought
    state.errors, state.rejected = done.errors, done.rejected
    state.failures |= {model: str(failure) for model, failure in done.failures.items()}
    state.gone = [model for model, why in done.failures.items() if isinstance(why, ModelGone)]
    state.save(path)


@contextmanager
def _until_deleted(path: Path) -> Iterator[threading.Event]:
    """Deleting a shard stops its worker, wherever that runs: no signal reaches other machines."""
    halt = threading.Event()

    def watch() -> None:
        while not halt.wait(_LOOK_SECONDS):
            if not path.exists():
                halt.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield halt
    finally:
        halt.set()


def _caught_up(state: State, manifest: Manifest, store: Store) -> State:
    """After a kill, the store says what was bought, and the note ahead what else may be billed."""
    if state.running:
        state.bought, state.spent = set(), 0.0
        for keys in chunks(manifest.keys):
            replies = store.replies(keys)
            state.bought.update(replies)
            state.spent += sum(reply.cost_usd or 0.0 for reply in replies.values())
        state.doubtful = max(state.doubtful, state.most_usd - state.spent)
    return state


def gather(paths: Sequence[Path], store: Store, budget: Budget) -> Execution:
    """What the workers did. Adds their spending, and deletes the shards, which hold users' rows."""
    outcome = Execution()
    for path in paths:
        manifest = read_manifest(path)
        # A launcher gives up at the first worker that dies, while the others may still be at work.
        with store.lock(f"shard {manifest.id}"):
            state = _caught_up(State.of(path), manifest, store)
            path.unlink()
        path.with_suffix(".json").unlink(missing_ok=True)
        budget.add(state.spent, state.doubtful)
        outcome.bought |= state.bought
        outcome.errors |= state.errors
        outcome.rejected |= state.rejected
        for part in manifest.parts:
            keys = {key for family in part.families for key in family} - state.errors.keys()
            if missing := keys - store.stored(keys):
                died = (
                    f"The worker for {path.name} ended with {len(missing):,} requests unanswered. "
                    "See the launcher's log, and run the same command again to go on."
                )
                reason = state.failures.get(part.fingerprint, died)
                if part.fingerprint in state.gone:
                    outcome.failures[part.fingerprint] = ModelGone(reason)
                outcome.failures.setdefault(part.fingerprint, RunError(reason))
    return outcome
