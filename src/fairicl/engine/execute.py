"""Gets the answers for a plan. Each hosted model has a thread, and local models take turns."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from contextvars import copy_context
from functools import partial
from itertools import chain

from fairicl.engine.batch import BatchRunner, Halted
from fairicl.engine.budget import Budget
from fairicl.engine.calls import call_all
from fairicl.engine.claims import Claims, claiming
from fairicl.engine.cost import offers_batch
from fairicl.engine.model_run import Execution, ModelRun
from fairicl.engine.plan import PendingRequest, Plan
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Reply, Request
from fairicl.models.base import HostedModel, InProcessModel
from fairicl.progress import SILENT, Progress
from fairicl.store import Store, StoreError

_SECONDS_BETWEEN_PASSES = 0.25
"""How long a run waits before it looks again at requests that another run has claimed."""
_SECONDS_TO_STOP = 3.0
"""How long the threads get to store their replies after Ctrl-C."""
_MIN_HOSTED_CLAIM = 64
_LOCAL_CLAIM = 32
"""These two say how many requests are claimed at a time."""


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
    """Send the plan's pending requests, store each answer, and return what happened.

    If one model fails, the failure is in the result and the other models go on. A `StoreError`
    stops them all and is raised.

    Args:
        plan: The requests to send.
        store: Receives the answers.
        budget: Caps the spending of all the models together.
        progress: Shows a progress bar and notes.
        batch: Whether to use a provider's batch service, where it has one.
        batch_poll: The seconds between polls of a batch job.
        halt: An event that another thread can set to stop every model.
    """
    outcome = Execution()
    if not plan.pending:
        return outcome
    if budget.limit_usd is not None:
        plan.check_prices()
    halt = halt or threading.Event()
    with progress.task("Asking", plan.pending, "requests") as advance:
        runs = [
            ModelRun(model_plan, store, budget, progress, advance, outcome, halt)
            for model_plan in plan.models
            if model_plan.pending
        ]
        hosted_runs = [run for run in runs if isinstance(run.plan.model, HostedModel)]
        local_runs = [run for run in runs if not isinstance(run.plan.model, HostedModel)]
        ended_events = [threading.Event() for _ in hosted_runs]
        try:
            for run, ended in zip(hosted_runs, ended_events, strict=True):
                job = partial(_run_model, run, batch=batch, batch_poll=batch_poll, ended=ended)
                # The thread is a daemon, so that a stuck upload cannot keep the process alive
                # after Ctrl-C. It gets a copy of the context, which holds LangChain's callbacks.
                threading.Thread(target=copy_context().run, args=(job,), daemon=True).start()
            for run in local_runs:
                _run_model(run, batch=batch, batch_poll=batch_poll, ended=threading.Event())
            for ended in ended_events:
                while not ended.wait(0.1):  # Short waits let Ctrl-C through.
                    pass
        except BaseException:
            halt.set()
            deadline = time.monotonic() + _SECONDS_TO_STOP
            for ended in ended_events:
                ended.wait(deadline - time.monotonic())
            raise
    for failure in outcome.failures.values():
        if isinstance(failure, StoreError):
            raise failure
    return outcome


def _run_model(run: ModelRun, *, batch: bool, batch_poll: float, ended: threading.Event) -> None:
    """Get one model's answers. Record any failure in the run's outcome, then set `ended`."""
    model = run.plan.model
    try:
        with suppress(Halted), claiming(run.store, run.jobs) as claims:
            if isinstance(model, HostedModel):
                _ask_hosted(run, model, claims, batch=batch, batch_poll=batch_poll)
            elif isinstance(model, InProcessModel):
                _ask_local(run, model, claims)
    except FairiclError as failure:
        run.outcome.failures[model.fingerprint] = failure
        if isinstance(failure, StoreError):
            run.halt.set()
    except Exception as error:
        # A provider's client may repeat the API key in its message, so that is left out.
        detail = "" if isinstance(model, HostedModel) else f": {error}"
        unexpected = RunError(f"{model.id} stopped on an unexpected {type(error).__name__}{detail}")
        unexpected.__cause__ = error
        run.outcome.failures[model.fingerprint] = unexpected
    finally:
        ended.set()


def _passes(run: ModelRun, claims: Claims, batches: BatchRunner | None = None) -> Iterator[None]:
    """Yield once for each pass over the remaining requests, and wait between passes.

    One pass is enough, unless another run or a batch job has some of the requests.
    """
    told_user = False
    while run.remaining and not run.halt.is_set():
        yield
        claims.release()
        if not run.remaining:
            return
        if batches is not None and batches.is_waiting:
            run.halt.wait(batches.poll_seconds)
            continue
        if claims.met_other_run and not told_user and not run.halt.is_set():
            told_user = True
            run.progress.note(
                f"Another run is asking {run.plan.model.id} some of the same requests. "
                "Waiting for its answers, so as not to pay twice."
            )
        run.halt.wait(_SECONDS_BETWEEN_PASSES)


def _ask_hosted(
    run: ModelRun, model: HostedModel, claims: Claims, *, batch: bool, batch_poll: float
) -> None:
    """Get a hosted model's answers by direct calls, or by batch jobs.

    Even without `batch`, this waits for any earlier batch job that has some of the requests.
    """
    if batch and not offers_batch(model):
        batch = False
        run.progress.note(
            f"{model.id} has no batch service here, so it is called at the usual price."
        )
    with closing(BatchRunner(run, model, batch_poll)) as batches:
        for _ in _passes(run, claims, batches):
            batches.collect()
            if batch:
                batches.submit(claims)
            else:
                size = max(_MIN_HOSTED_CLAIM, 2 * model.concurrency)
                claimed = claims.claim_in_chunks(run.unsent_families(), size, run.mark_done)
                call_all(run, model, claimed)


def _ask_local(run: ModelRun, model: InProcessModel, claims: Claims) -> None:
    """Get the answers of a model that runs in this process, and store them as they come."""
    pending_by_key: dict[str, PendingRequest] = {}

    def claimed_families() -> Iterator[dict[str, Request]]:
        for chunk in claims.claim_in_chunks(run.unsent_families(), _LOCAL_CLAIM, run.mark_done):
            for family in chunk:
                pending_by_key.update((request.key, request) for request in family)
                yield {request.key: request.render() for request in family}

    for _ in _passes(run, claims):
        families = claimed_families()
        # The model is loaded only if there is something for it to do.
        if (first_family := next(families, None)) is None:
            continue
        for results in model.answer(chain([first_family], families), run.progress):
            replies = {key: reply for key, reply in results.items() if isinstance(reply, Reply)}
            for key in results.keys() - replies.keys():
                run.outcome.rejected.add(key)
                run.fail(key, str(results[key]))
            try:
                run.save(replies)
            except KeyboardInterrupt:
                run.save(replies)  # Ctrl-C must not lose replies that are already computed.
                raise
            for key, reply in replies.items():
                unread_error = run.unread_check.add(pending_by_key[key], reply)
                if unread_error and run.remaining:
                    raise unread_error
            if run.halt.is_set():
                return
        for key in pending_by_key.keys() & run.remaining:
            run.fail(key, f"{model.id} gave no reply.")
