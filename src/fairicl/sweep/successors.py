"""Moves runs from a preset's model to its successor, once the provider says that it is gone.

Runs of one command that share the model move together, and each starts again from its first
request. So neither a run nor a comparison between runs ever rests on two models.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Query
from fairicl.classifiers.recipe import Recipe
from fairicl.components import validate
from fairicl.config.compose import Job
from fairicl.data.settings import override
from fairicl.engine import Plan
from fairicl.engine.probe import probe
from fairicl.errors import FairiclError
from fairicl.experiment.runner import PlanRunner
from fairicl.models.base import HostedModel
from fairicl.models.presets import successor_id, successor_settings
from fairicl.notices import Notice
from fairicl.store.retirements import is_retired, save_retirement
from fairicl.sweep.explicit import names_model_id
from fairicl.sweep.records import JobRun


def skip_retired(runs: Sequence[JobRun], context: RunContext) -> None:
    """Move the runs whose model an earlier command found gone, before anything is priced.

    Runs whose answers from that model are all stored stay with it.
    """
    for model, group in _replaceable(runs, partial(is_retired, context.store)):
        if all(_is_paid_for(run, run.job) for run in group):
            continue
        moves_at_no_cost = context.spending.free or all(
            _is_paid_for(run, with_successor(run.job)) for run in group
        )
        # Before paying, ask again: the refusal may have been an outage, or meant for another key.
        if moves_at_no_cost or not _still_answers(model, context):
            _move_to_successor(model, group, context)


def replace_gone(runs: Sequence[JobRun], runner: PlanRunner) -> list[JobRun]:
    """Move the runs whose model the provider has just said is gone. Return them, to run again."""
    moved = []
    for model, group in _replaceable(runs, lambda _: bool(runner.gone)):
        if any(query.failure in runner.gone for run in group for query in run.queries):
            save_retirement(runner.context.store, model, str(successor_id(model)))
            _move_to_successor(model, group, runner.context)
            moved += group
    return moved


def with_successor(job: Job) -> Job:
    """Return the job with the successor that its model's preset names in place of its model."""
    node = successor_settings(job.resolved["model"])
    model = validate(Recipe, dict(job.config.recipe) | {"model": node}).model
    config = job.config.model_copy(update={"model": model})
    return replace(job, config=config, resolved=job.resolved | {"model": node})


def _replaceable(
    runs: Sequence[JobRun], may_be_gone: Callable[[HostedModel], bool]
) -> list[tuple[HostedModel, list[JobRun]]]:
    """Return each model that may be gone and has a successor, with the runs that may move to it.

    A run may not move if the user named its `model.id`.
    """
    groups: dict[tuple[str, str], tuple[HostedModel, list[JobRun]]] = {}
    for run in runs:
        model = run.job.config.model
        if not isinstance(model, HostedModel) or not successor_id(model):
            continue
        # `names_model_id` comes second because it reads the job's config files again.
        if may_be_gone(model) and not names_model_id(run.job):
            _, group = groups.setdefault((model.endpoint, model.id), (model, []))
            group.append(run)
    return list(groups.values())


def _move_to_successor(model: HostedModel, group: Sequence[JobRun], context: RunContext) -> None:
    """Change the runs in place to use the model's successor, and warn the user of it."""
    which = "this run uses" if len(group) == 1 else f"all {len(group)} of its jobs use"
    warning = Notice(
        "model_replaced",
        f"The provider has said that {model.id} is gone, so {which} its successor, "
        f"{successor_id(model)}, for every answer. The results are not those of {model.id}.",
        fix=f"To allow no other model, add {override('model.id', model.id)}.",
    )
    context.progress.warn(str(warning))
    for run in group:
        run.job = with_successor(run.job)
        run.experiment = replace(run.experiment, config=run.job.config)
        run.replaced, run.unused, run.warnings = model.id, run.queries, (warning,)


def _is_paid_for(run: JobRun, job: Job) -> bool:
    """Return whether a run, with this job's settings, needs only stored or submitted requests."""
    experiment = replace(run.experiment, config=job.config)
    store = experiment.context.store
    # If stored answers lead to a fault, the run itself will report it.
    with suppress(FairiclError):
        for stage in experiment.run():
            # The budget may end the rounds here. If not, the provider will say what is gone.
            may_end_here = bool(stage.extension) and job.config.budget_usd is not None
            if any(query.needs_embeddings for query in stage.now):
                return may_end_here
            plan = Plan(list(filter(None, map(Query.prepare, stage.now))), store)
            if plan.pending > sum(part.submitted for part in plan.models):
                return may_end_here
            if plan.pending:
                break  # The rest are in open batch jobs, so later stages cannot be seen yet.
            for query in stage.now:
                query.collect(store)
    return True


def _still_answers(model: HostedModel, context: RunContext) -> bool:
    """Return whether the model answers one tiny request."""
    try:
        probe(model, context.budget)
    except FairiclError:
        return False
    return True
