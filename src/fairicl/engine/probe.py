"""Tests a model with one tiny request that holds none of the user's data."""

from pathlib import Path
from tempfile import TemporaryDirectory

from fairicl.engine.budget import Budget
from fairicl.engine.execute import execute
from fairicl.engine.plan import Plan, Work
from fairicl.errors import RunError
from fairicl.messages import Message, Reply, Request
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.progress import SILENT, Progress
from fairicl.store import open_store

PROBE = Request(
    messages=(Message("system", 'Answer "no" or "yes".'), Message("user", "Is ice cold?")),
    labels=("no", "yes"),
)
_MAX_TRIES = 3


def probe(model: LanguageModel, budget: Budget, progress: Progress = SILENT) -> Reply:
    """Send `PROBE` as a run would send a request, and return the reply.

    It raises whatever error a run would report. It uses a temporary store, since a stored reply
    would not show that the model works now.
    """
    if isinstance(model, HostedModel):
        model = model.model_copy(update={"tries": min(model.tries, _MAX_TRIES)})
    with TemporaryDirectory() as folder, open_store(Path(folder, "probe.sqlite")) as store:
        work = Work(model, [PROBE])
        plan = Plan([work], store)
        plan.check_ready()
        execution = execute(plan, store, budget, progress)
        [key] = work.keys
        if replies := store.replies([key]):
            return replies[key]
    for failure in execution.failures.values():
        raise failure
    raise RunError(f"{model.id} gave no answer: {execution.errors[key]}")
