"""One tiny request, made as a run would make it, with none of the user's data in it."""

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
    (Message("system", 'Answer "no" or "yes".'), Message("user", "Is ice cold?")), ("no", "yes")
)
_TRIES = 3


def probe(model: LanguageModel, budget: Budget, progress: Progress = SILENT) -> Reply:
    """Raises what a run would report. A stored reply would prove nothing, so none is kept."""
    if isinstance(model, HostedModel):
        model = model.model_copy(update={"tries": min(model.tries, _TRIES)})
    with TemporaryDirectory() as folder, open_store(Path(folder, "probe.sqlite")) as store:
        work = Work(model, [PROBE])
        plan = Plan([work], store)
        plan.check_ready()
        done = execute(plan, store, budget, progress)
        if replies := store.replies(work.keys):
            return replies[work.keys[0]]
    for failure in done.failures.values():
        raise failure
    raise RunError(f"{model.id} gave no answer: {done.errors[work.keys[0]]}")
