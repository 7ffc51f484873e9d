"""Moves runs from a preset's model to its successor, on the provider's word that it is gone.

Runs of one command that share the model move together, and each starts again from its first
request. So neither a run nor a comparison between runs ever rests on two models.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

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
from fairicl.store.retirements import is_retired, save_retirement
from fairicl.sweep.explicit import names_model_id
from fairicl.sweep.records import JobRun
from fairicl.words import Remark


def skip_retired(runs: Sequence[JobRun], context: RunContext) -> None:
    """Before anything is priced: act on what the provider told an earlier run."""
    for model, group in _replaceable(runs):
        if not is_retired(context.store, model) or _paid_for(group, [run.job for run in group]):
            continue
        free = context.spending.free
        successors = [with_successor(run.job) for run in group]
        # Before buying, ask again: it may have been an outage, or meant for another key.
        if free or _paid_for(group, successors) or not _answers(model, context):
            _move(model, group, context)


def replace_gone(runs: Sequence[JobRun], runner: PlanRunner) -> list[JobRun]:
    """After buying: the runs that have been moved, and must now be run again."""
    moved = []
    for model, group in _replaceable(runs):
        if any(query.failure in runner.gone for run in group for query in run.queries):
            save_retirement(runner.context.store, model, str(successor_id(model)))
            _move(model, group, runner.context)
            moved += group
    return moved


def _replaceable(runs: Sequence[JobRun]) -> Iterator[tuple[HostedModel, list[JobRun]]]:
    groups: dict[tuple[str, str], tuple[HostedModel, list[JobRun]]] = {}
    for run in runs:
        model = run.job.config.model
        if isinstance(model, HostedModel) and successor_id(model) and not names_model_id(run.job):
            groups.setdefault((model.endpoint, model.id), (model, []))[1].append(run)
    yield from groups.values()


def with_successor(job: Job) -> Job:
    node = successor_settings(job.resolved["model"])
    model = validate(Recipe, dict(job.config.recipe) | {"model": node}).model
    config = job.config.model_copy(update={"model": model})
    return replace(job, config=config, resolved=job.resolved | {"model": node})


def _move(model: HostedModel, group: Sequence[JobRun], context: RunContext) -> None:
    which = "this run uses" if len(group) == 1 else f"all {len(group)} of its jobs use"
    warning = Remark(
        f"The provider has said that {model.id} is gone, so {which} its successor, "
        f"{successor_id(model)}, for every answer. The results are not those of {model.id}.",
        f"To allow no other model, add {override('model.id', model.id)}.",
    )
    context.progress.warn(warning)
    for run in group:
        run.job = with_successor(run.job)
        run.experiment = replace(run.experiment, config=run.job.config)
        run.replaced, run.unused, run.warnings = model.id, run.queries, (warning,)


def _paid_for(group: Sequence[JobRun], jobs: Sequence[Job]) -> bool:
    """Whether the runs, as these jobs, need only stored answers and open batch jobs."""
    for run, job in zip(group, jobs, strict=True):
        experiment = replace(run.experiment, config=job.config)
        store = experiment.context.store
        # A fault that stored answers lead to is the run's own to report.
        with suppress(FairiclError):
            for stage in experiment.run(twins=run.twins):
                # The budget may end the rounds here. If not, the provider will say what is gone.
                may_end = bool(stage.extension) and job.config.budget_usd is not None
                if any(query.needs_embeddings for query in stage.now):
                    return may_end
                plan = Plan(list(filter(None, map(Query.prepare, stage.now))), store)
                if plan.pending > sum(part.submitted for part in plan.models):
                    return may_end
                if plan.pending:
                    break
                for query in stage.now:
                    query.collect(store)
    return True


def _answers(model: HostedModel, context: RunContext) -> bool:
    try:
        probe(model, context.budget)
    except FairiclError:
        return False
    return True
