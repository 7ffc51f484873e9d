"""Answer a plan. Each hosted model has a thread; local models take turns in the caller's."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from contextvars import copy_context
from itertools import chain

from fairicl.engine.batch import Batches, Halted
from fairicl.engine.budget import Budget
from fairicl.engine.calls import call_all
from fairicl.engine.claims import Claims, claiming
from fairicl.engine.cost import offers_batch
from fairicl.engine.model_run import Execution, ModelRun
from fairicl.engine.plan import Plan, Work
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Reply, Request
from fairicl.models.base import HostedModel, InProcessModel
from fairicl.progress import SILENT, Progress
from fairicl.store import Store, StoreError

__all__ = ["Execution", "execute"]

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
        runs = [
            ModelRun(part, store, budget, progress, advance, outcome, halt)
            for part in plan.models
            if part.pending
        ]
        hosted = [run for run in runs if isinstance(run.part.model, HostedModel)]
        ended = [threading.Event() for _ in hosted]
        try:
            for run, event in zip(hosted, ended, strict=True):
                # Daemons: a stuck upload must not keep the process alive after Ctrl-C.
                # The context carries LangChain's callbacks.
                arguments = (_work, run, batch, batch_poll, event)
                threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
            for run in runs:
                if not isinstance(run.part.model, HostedModel):
                    _work(run, batch, batch_poll, threading.Event())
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


def _work(run: ModelRun, batch: bool, batch_poll: float, ended: threading.Event) -> None:
    model = run.part.model
    try:
        with suppress(Halted), claiming(run.store, run.jobs) as claims:
            if isinstance(model, HostedModel):
                _ask_hosted(run, model, claims, batch, batch_poll)
            elif isinstance(model, InProcessModel):
                _ask_local(run, model, claims)
    except FairiclError as failure:
        run.outcome.failures[model.fingerprint] = failure
        if isinstance(failure, StoreError):
            run.halt.set()
    except Exception as error:
        # A client's own words might repeat the key.
        detail = "" if isinstance(model, HostedModel) else f": {error}"
        unexpected = RunError(f"{model.id} stopped on an unexpected {type(error).__name__}{detail}")
        unexpected.__cause__ = error
        run.outcome.failures[model.fingerprint] = unexpected
    finally:
        ended.set()


def _rounds(run: ModelRun, claims: Claims, batches: Batches | None, poll: float) -> Iterator[None]:
    """Once, and then for as long as other runs or batch jobs hold requests that we need."""
    told = False
    while run.left and not run.halt.is_set():
        yield
        claims.release()
        if not run.left:
            return
        if batches is not None and batches.waiting:
            run.halt.wait(poll)
            continue
        if claims.met_others and not told and not run.halt.is_set():
            told = True
            run.progress.note(
                f"Another run is asking {run.part.model.id} some of the same requests. "
                "Waiting for its answers, so as not to pay twice."
            )
        run.halt.wait(_WAIT_FOR_OTHERS)


def _ask_hosted(
    run: ModelRun, model: HostedModel, claims: Claims, batch: bool, poll: float
) -> None:
    if batch and not offers_batch(model):
        batch = False
        run.progress.note(
            f"{model.id} has no batch service here, so it is called at the usual price."
        )
    with closing(Batches(run, model, poll)) as batches:
        for _ in _rounds(run, claims, batches, poll):
            batches.collect()
            if batch:
                batches.submit(claims)
            else:
                size = max(64, 2 * model.concurrency)
                call_all(run, model, claims.parcels(run.families(), size, run.finish))


def _ask_local(run: ModelRun, model: InProcessModel, claims: Claims) -> None:
    asked: dict[str, Work] = {}

    def families() -> Iterator[dict[str, Request]]:
        for parcel in claims.parcels(run.families(), 32, run.finish):
            for family in parcel:
                asked.update((item.key, item.work) for item in family)
                yield {item.key: item.render() for item in family}

    for _ in _rounds(run, claims, None, 0.0):
        waiting = families()
        # A model is loaded only if there is something for it to do.
        if (first := next(waiting, None)) is None:
            continue
        for results in model.answer(chain([first], waiting), run.progress):
            replies = {key: reply for key, reply in results.items() if isinstance(reply, Reply)}
            for key in results.keys() - replies.keys():
                run.outcome.rejected.add(key)
                run.fail(key, str(results[key]))
            try:
                run.save(replies)
            except KeyboardInterrupt:
                run.save(replies)
                raise
            for key, reply in replies.items():
                if (unread := run.unread.add(asked[key], reply)) and run.left:
                    raise unread
            if run.halt.is_set():
                return
        for key in asked.keys() & run.left:
            run.fail(key, f"{model.id} gave no reply.")
