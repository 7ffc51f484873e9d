"""Answer a plan. Each hosted model has a thread; local models take turns in the caller's."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain

from fairicl.engine.batch import Batches, Halted
from fairicl.engine.budget import Budget
from fairicl.engine.calls import call_all
from fairicl.engine.claims import Claims, claiming
from fairicl.engine.cost import offers_batch
from fairicl.engine.database import StoreError
from fairicl.engine.lane import Execution, Lane
from fairicl.engine.plan import Plan
from fairicl.engine.store import Store
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Request
from fairicl.models.base import HostedModel, InProcessModel
from fairicl.progress import SILENT, Progress

_WAIT_FOR_OTHERS = 0.25
_WAIT_AFTER_INTERRUPT = 3.0


def execute(
    plan: Plan,
    store: Store,
    budget: Budget,
    progress: Progress = SILENT,
    *,
    batch: bool = False,
    batch_poll: float = 30.0,
    halt: threading.Event | None = None,
) -> Execution:
    """A model's failure is returned, and leaves the others running.

    A `StoreError` stops them all, and so does setting `halt`.
    """
    outcome = Execution()
    if not plan.pending:
        return outcome
    if budget.limit_usd is not None:
        plan.check_prices()
    halt = halt or threading.Event()
    with progress.task("Asking", plan.pending, "requests") as advance:
        lanes = [
            Lane(part, store, budget, progress, advance, outcome, halt)
            for part in plan.models
            if part.pending
        ]
        hosted = [lane for lane in lanes if isinstance(lane.part.model, HostedModel)]
        ended = [threading.Event() for _ in hosted]
        try:
            for lane, event in zip(hosted, ended, strict=True):
                # Daemons: a stuck upload must not keep the process alive after Ctrl-C.
                arguments = (lane, batch, batch_poll, event)
                threading.Thread(target=_work, args=arguments, daemon=True).start()
            for lane in lanes:
                if not isinstance(lane.part.model, HostedModel):
                    _work(lane, batch, batch_poll, threading.Event())
            for event in ended:
                while not event.wait(0.1):
                    pass
        except BaseException:
            halt.set()
            deadline = time.monotonic() + _WAIT_AFTER_INTERRUPT
            for event in ended:
                event.wait(deadline - time.monotonic())
            raise
    for failure in outcome.failures.values():
        if isinstance(failure, StoreError):
            raise failure
    return outcome


def _work(lane: Lane, batch: bool, batch_poll: float, ended: threading.Event) -> None:
    model = lane.part.model
    try:
        with suppress(Halted), claiming(lane.store, lane.jobs) as claims:
            if isinstance(model, HostedModel):
                _ask_hosted(lane, model, claims, batch, batch_poll)
            elif isinstance(model, InProcessModel):
                _ask_local(lane, model, claims)
    except FairiclError as failure:
        lane.outcome.failures[model.fingerprint] = failure
        if isinstance(failure, StoreError):
            lane.halt.set()
    except Exception as error:
        # A client's own words might repeat the key.
        detail = "" if isinstance(model, HostedModel) else f": {error}"
        unexpected = RunError(f"{model.id} stopped on an unexpected {type(error).__name__}{detail}")
        unexpected.__cause__ = error
        lane.outcome.failures[model.fingerprint] = unexpected
    finally:
        ended.set()


def _rounds(lane: Lane, claims: Claims, batches: Batches | None, poll: float) -> Iterator[None]:
    """Once, and then for as long as other runs or batch jobs hold requests that we need."""
    told = False
    while lane.left and not lane.halt.is_set():
        yield
        claims.release()
        if not lane.left:
            return
        if batches is not None and batches.waiting:
            lane.halt.wait(poll)
            continue
        if claims.met_others and not told and not lane.halt.is_set():
            told = True
            lane.progress.note(
                f"Another run is asking {lane.part.model.id} some of the same requests. "
                "Waiting for its answers, so as not to pay twice."
            )
        lane.halt.wait(_WAIT_FOR_OTHERS)


def _ask_hosted(lane: Lane, model: HostedModel, claims: Claims, batch: bool, poll: float) -> None:
    if batch and not offers_batch(model):
        batch = False
        lane.progress.note(f"{model.id} has no batch service, so it is called at the usual price.")
    with closing(Batches(lane, model, poll)) as batches:
        for _ in _rounds(lane, claims, batches, poll):
            batches.collect()
            if batch:
                batches.submit(claims)
            else:
                size = max(64, 2 * model.concurrency)
                call_all(lane, model, claims.parcels(lane.families(), size, lane.finish))


def _ask_local(lane: Lane, model: InProcessModel, claims: Claims) -> None:
    asked: set[str] = set()

    def families() -> Iterator[dict[str, Request]]:
        for parcel in claims.parcels(lane.families(), 32, lane.finish):
            for family in parcel:
                asked.update(item.key for item in family)
                yield {item.key: item.render() for item in family}

    for _ in _rounds(lane, claims, None, 0.0):
        waiting = families()
        # A model is loaded only if there is something for it to do.
        if (first := next(waiting, None)) is None:
            continue
        for replies in model.answer(chain([first], waiting), lane.progress):
            try:
                lane.save(replies)
            except KeyboardInterrupt:
                lane.save(replies)
                raise
            if lane.halt.is_set():
                return
        for key in asked & lane.left:
            lane.fail(key, f"{model.id} gave no reply.")
