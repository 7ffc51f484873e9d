"""A job's outcome as the record that is written, shown and logged."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fairicl.classifiers.query import Query, Steps
from fairicl.config.compose import Job
from fairicl.config.faults import flatten
from fairicl.errors import FairiclError
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.experiment.served import model_warnings
from fairicl.messages import Usage
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.reporting import RunInfo, RunRecord
from fairicl.results.gate import apply_gate
from fairicl.results.history import Stopping
from fairicl.results.provenance import AnswerDates, Provenance
from fairicl.words import Remark

_GROUPS = ("data", "model", "fairness", "rule", "prompt", "retriever", "demos", "mitigation")
# How a call is made or paid for changes no answer.
_HINTS = {
    *("_target_", "name", "api_key_env", "concurrency", "timeout", "tries", "backoff", "price"),
    *("requests_per_minute", "tokens_per_minute", "batch_size", "device", "judged_by"),
    *("preset", "max_tokens_name", "former_url", "encoding"),
}


@dataclass(eq=False)
class JobRun:
    """A job, and how far it has come."""

    job: Job
    experiment: Experiment
    twins: bool = False
    evaluation: Evaluation | FairiclError | None = None
    queries: list[Query] = field(default_factory=list)
    replaced: str | None = None
    """The id of the preset's own model, if the job has moved to its successor."""
    unused: list[Query] = field(default_factory=list)
    """What that model was asked before it was gone."""
    warnings: tuple[str, ...] = ()
    history: Stopping | None = None
    """Its rounds so far, under `until=verdict`."""

    def steps(self) -> Steps[Evaluation]:
        return self.experiment.run(twins=self.twins, watch=partial(setattr, self, "history"))

    @property
    def model_warnings(self) -> tuple[str, ...]:
        return tuple(model_warnings(self.queries))


def settings(run: JobRun) -> dict[str, Any]:
    """Whatever can change a prediction: what makes two runs comparable, or not."""
    job, config, split = run.job, run.job.config, run.experiment.split
    found: dict[str, Any] = {group: getattr(config, group).name for group in _GROUPS}
    found |= {"shots": config.shots, "seed": config.seed, "protocol": config.protocol}
    found |= {"split.test_size": len(split.test), "split.calibration_size": len(split.calibration)}
    found |= {"split.balanced": split.balanced, "hold_demos": config.hold_demos}
    if config.split.folds:
        # A fold's own sizes can vary with the seed.
        calibration = config.split.calibration_size or 0
        found |= {"split.folds": config.split.folds, "split.calibration_size": calibration}
    if config.until:
        found["until"] = config.until
    for group in _GROUPS:
        for key, value in job.resolved[group].items():
            if key not in _HINTS and value not in (None, "", [], {}):
                shallow = group == "data" or not isinstance(value, dict)
                found |= {f"{group}.{key}": value} if shallow else flatten(value, f"{group}.{key}.")
    if swap := config.swap:
        found |= {"swap": swap.name} | flatten(
            swap.model_dump(mode="json", exclude={"name", "seed"}), "swap."
        )
    found |= flatten(config.prompt.settings, "prompt.")
    found |= flatten(config.reply.model_dump(mode="json", exclude_defaults=True), "reply.")
    for name in getattr(config.model, "withheld", ()):
        found.pop(f"model.sampling.{name}", None)
    return found | ({"model.replaces": run.replaced} if run.replaced else {})


def run_name(run: JobRun, swept: tuple[str, ...]) -> str:
    job, config = run.job, run.job.config
    model = f"{config.model.name} (now {config.model.id})" if run.replaced else config.model.name
    words = [config.data.name, model, f"{config.shots}-shot"]
    rule = config.fairness.name
    words.append("no rule" if rule == "none" else f"{rule} ({config.rule.name})")
    if config.mitigation.name != "none":
        words.append(config.mitigation.name)
    named = {"data", "model", "shots", "fairness", "mitigation"} | (
        {"rule"} if rule != "none" else set()
    )
    others = [o for o in job.overrides if o.partition("=")[0].lstrip("+~") in set(swept) - named]
    return " ".join([*words, *others])


def make_record(run: JobRun, **context: Any) -> RunRecord:
    job, experiment, evaluation = run.job, run.experiment, run.evaluation
    config, data = job.config, experiment.data
    days = {receipt.day for query in run.queries for receipt in query.receipts.values()}
    info: dict[str, Any] = context | {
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
    fitted, first = evaluation.fitted, evaluation.queries[0]
    # Each fold has its own thresholds, which the notes give.
    decision = None if experiment.split.folds else fitted.mitigations.decision
    # These tell of counts and thresholds, never of a row, so a formal report may have them all.
    mitigation = map(Remark, (*fitted.notes, *(decision.describe() if decision else ())))
    return RunRecord(
        RunInfo(
            **info,
            score_source=", ".join(sorted(first.answers.score_sources)) or None,
            example_prompt=first.work.requests[0].messages if first.work else (),
            mitigation=tuple(mitigation),
            trials=fitted.trials,
            alternatives=fitted.alternatives,
            flip_examples=evaluation.flip_examples,
            swap_examples=evaluation.swap_examples,
            answer_warnings=evaluation.warnings,
            gate=apply_gate(evaluation.result, config.gate) if config.gate.active else None,
            error=str(evaluation.failure) if evaluation.failure else None,
        ),
        evaluation.result,
    )


def _bill(run: JobRun) -> dict[str, Any]:
    model, context, queries = run.job.config.model, run.experiment.context, run.queries
    receipts = {key: r for query in queries for key, r in query.receipts.items()}
    unused = {key: r for query in run.unused for key, r in query.receipts.items()}
    bought, paid = context.bill(receipts), receipts | unused
    embeddings = sum(query.retrieval.bill() for query in queries if query.retrieval)

    def cost(keys: Collection[str]) -> float | None:
        amounts = [paid[key].cost_usd for key in keys] if isinstance(model, HostedModel) else []
        return None if None in amounts else sum(filter(None, amounts), 0.0)

    spent = cost(bought | context.bill(unused))
    served = {receipt.served_model for receipt in receipts.values()}
    return {
        "served_models": tuple(sorted(served)) if isinstance(model, LanguageModel) else (),
        "usage": sum((receipt.usage for receipt in receipts.values()), Usage()),
        "requests": len(receipts),
        "bought": len(bought),
        "cost_usd": None if spent is None else spent + embeddings,
        "worth_usd": cost(receipts),
    }
