"""Turns a job's outcome into the record that is written, shown and logged."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fairicl.classifiers.query import Query, Steps
from fairicl.config.compose import Grid, Job
from fairicl.config.faults import flatten
from fairicl.errors import FairiclError
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.served import model_warnings
from fairicl.messages import Usage
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.notices import Notice
from fairicl.prompts.order import ORIGINAL
from fairicl.prompts.template import PromptSpec
from fairicl.results.best_prompt import BestPrompt
from fairicl.results.gate import apply_gate
from fairicl.results.history import Stopping
from fairicl.results.provenance import AnswerDates, Provenance
from fairicl.results.record import RunInfo, RunRecord
from fairicl.sweep.handover import hand_over
from fairicl.sweep.names import job_name

_GROUPS = ("data", "model", "fairness", "rule", "prompt", "retriever", "demos", "mitigation")
_KEYS_THAT_CHANGE_NO_ANSWER = {
    *("_target_", "name", "api_key_env", "concurrency", "timeout", "tries", "backoff", "price"),
    *("requests_per_minute", "tokens_per_minute", "batch_size", "device", "judged_by"),
    *("preset", "max_tokens_name", "former_url", "encoding"),
}


@dataclass(eq=False)
class JobRun:
    """Tracks one job while its command runs.

    Attributes:
        job: The job's settings.
        experiment: The job's data and split, ready to be run.
        evaluation: What the job computed, or the error that stopped it. None until it has run.
        queries: The queries that the job made.
        replaced: The id of the preset's own model, if the job has moved to its successor.
        unused: The queries that went to that earlier model before it was gone.
        warnings: Warnings about the job as a whole, such as that its model was replaced.
        history: The job's rounds so far, under `until=verdict`.
    """

    job: Job
    experiment: Experiment
    evaluation: Evaluation | FairiclError | None = None
    queries: list[Query] = field(default_factory=list)
    replaced: str | None = None
    unused: list[Query] = field(default_factory=list)
    warnings: tuple[Notice, ...] = ()
    history: Stopping | None = None

    def steps(self) -> Steps[Evaluation]:
        """Start the job's experiment, which updates `history` after each round."""
        return self.experiment.run(watch=partial(setattr, self, "history"))

    @property
    def model_warnings(self) -> tuple[Notice, ...]:
        """Return the warnings about the model that answered the job's queries."""
        return tuple(model_warnings(self.queries))


def settings(run: JobRun) -> dict[str, Any]:
    """Return every setting that can change a prediction, by dotted key.

    Two runs are compared only if these agree in all but the keys being compared.
    """
    config = run.job.config
    values: dict[str, Any] = {group: getattr(config, group).name for group in _GROUPS}
    values |= {"shots": config.shots, "seed": config.seed, "protocol": config.protocol}
    values |= _split_settings(run)
    for group in _GROUPS:
        values |= _group_settings(group, run.job.resolved[group])
    values |= config.check_settings
    values |= flatten(config.prompt.settings, "prompt.")
    values |= flatten(config.reply.model_dump(mode="json", exclude_defaults=True), "reply.")
    # A wording that changes no prompt is left out, so that it does not count as a rewording.
    if isinstance(config.prompt, PromptSpec) and not config.prompt.rewords_rows:
        values.pop("prompt.row", None)
    if config.prompt.example_order == ORIGINAL or config.shots < 2:
        values.pop("prompt.example_order", None)
    if values.get("prompt.label_order") == ORIGINAL:
        del values["prompt.label_order"]
    for name in getattr(config.model, "withheld", ()):
        values.pop(f"model.sampling.{name}", None)
    if run.replaced:
        values["model.replaces"] = run.replaced
    return values


def _split_settings(run: JobRun) -> dict[str, Any]:
    """Return the sizes that the split came to, and the settings for which rows are asked."""
    config, split = run.job.config, run.experiment.split
    values: dict[str, Any] = {
        "split.test_size": len(split.test),
        "split.calibration_size": len(split.calibration),
        "split.balanced": split.balanced,
        "hold_demos": config.hold_demos,
    }
    if config.split.folds:
        values["split.folds"] = config.split.folds
        # A fold's own sizes can vary with the seed, so the size that was asked for is given.
        values["split.calibration_size"] = config.split.calibration_size or 0
    if config.until:
        values["until"] = config.until
    return values


def _group_settings(group: str, node: dict[str, Any]) -> dict[str, Any]:
    """Return the values in a config group's node that are set and can change an answer."""
    values: dict[str, Any] = {}
    for key, value in node.items():
        if key in _KEYS_THAT_CHANGE_NO_ANSWER or value in (None, "", [], {}):
            continue
        # The keys of a map under `data` are the user's columns, so such a map stays one value.
        if isinstance(value, dict) and group != "data":
            values |= flatten(value, f"{group}.{key}.")
        else:
            values[f"{group}.{key}"] = value
    return values


def run_name(run: JobRun, swept: tuple[str, ...]) -> str:
    """Return a job's name, which tells it from the other jobs of its sweep."""
    return job_name(run.job, swept, model_replaced=run.replaced is not None)


def make_record(run: JobRun, grid: Grid, *, is_baseline: bool) -> RunRecord:
    """Return the record of a job that has run, with its results or else its error.

    `is_baseline` says that other jobs are measured against this one, which exempts it from a gate.
    """
    job, experiment, evaluation = run.job, run.experiment, run.evaluation
    config, data = job.config, experiment.data
    days = {receipt.day for query in run.queries for receipt in query.receipts.values()}
    command_alone = grid.composer.command([*job.overrides, *job.from_sweep])
    info: dict[str, Any] = {
        "name": run_name(run, grid.swept),
        "command": command_alone if grid.sweep else grid.command,
        "sweep_command": grid.command if grid.sweep else "",
        "settings": settings(run),
        "swept": grid.swept,
        "gate_exempt": config.gate.active and is_baseline,
        "fitted_to_criterion": config.mitigation.fitted and config.mitigation.follows_criterion,
        "config": job.resolved,
        "data_name": data.task.name,
        "data_digest": data.digest,
        "table_rows": sum(map(sum, experiment.split.population.values())),
        "provenance": Provenance.now(data.hashes, AnswerDates.of(days)),
        "model_id": config.model.id,
        "sent": config.model.sent if isinstance(config.model, HostedModel) else {},
        "notes": (*data.notes, *experiment.split.notes),
        "warnings": (*run.warnings, *run.model_warnings, *experiment.warnings),
        **_bill(run),
    }
    if not isinstance(evaluation, Evaluation):
        return RunRecord(RunInfo(**info, error=str(evaluation)))
    fitted, first_query = evaluation.fitted, evaluation.queries[0]
    # Each fold has its own thresholds, which the notes give.
    decision = None if experiment.split.folds else fitted.mitigations.decision
    mitigation = (*fitted.notes, *(decision.describe() if decision else ()))
    handed_over = hand_over(job, experiment, evaluation)
    if isinstance(handed_over, Notice):
        mitigation = (*mitigation, handed_over)
    return RunRecord(
        RunInfo(
            **info,
            score_source=", ".join(sorted(first_query.answers.score_sources)) or None,
            example_prompt=first_query.work.requests[0].messages if first_query.work else (),
            mitigation=mitigation,
            trials=fitted.trials,
            alternatives=fitted.alternatives,
            best_prompt=handed_over if isinstance(handed_over, BestPrompt) else None,
            answer_warnings=evaluation.warnings,
            gate=apply_gate(evaluation.result, config.gate) if config.gate.active else None,
            error=str(evaluation.failure) if evaluation.failure else None,
        ),
        evaluation.result,
    )


def _bill(run: JobRun) -> dict[str, Any]:
    """Return the fields of `RunInfo` that count a job's requests, tokens and cost.

    Call it once for each job: a new answer that several jobs share is billed to the first.
    `cost_usd` is what this command paid, and `worth_usd` what all the answers cost when new.
    """
    model, context = run.job.config.model, run.experiment.context
    used = {key: receipt for query in run.queries for key, receipt in query.receipts.items()}
    unused = {key: receipt for query in run.unused for key, receipt in query.receipts.items()}
    receipts = used | unused

    def cost_of(keys: Collection[str]) -> float | None:
        if not isinstance(model, HostedModel):
            return 0.0
        amounts = [receipts[key].cost_usd for key in keys]
        return None if None in amounts else sum(filter(None, amounts), 0.0)

    new_keys = context.bill(used)
    embeddings_usd = sum(query.retrieval.bill() for query in run.queries if query.retrieval)
    answers_usd = cost_of(new_keys | context.bill(unused))
    served_models = {receipt.served_model for receipt in used.values()}
    return {
        "served_models": tuple(sorted(served_models)) if isinstance(model, LanguageModel) else (),
        "usage": sum((receipt.usage for receipt in used.values()), Usage()),
        "requests": len(used),
        "bought": len(new_keys),
        "cost_usd": None if answers_usd is None else answers_usd + embeddings_usd,
        "worth_usd": cost_of(used),
    }
