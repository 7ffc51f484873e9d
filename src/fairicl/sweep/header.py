"""Builds the header that shows what was chosen and understood, before anything is spent."""

import os
from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType

from fairicl.config.schema import Config
from fairicl.experiment.run import Experiment
from fairicl.mitigation.none import NoMitigation
from fairicl.models.base import HostedModel, LanguageModel, Model
from fairicl.models.baselines import Baseline
from fairicl.reporting.console import hanging, text
from fairicl.sweep.destinations import destinations
from fairicl.words import counted

_MAX_VALUES_SHOWN = 4


def header(experiments: Sequence[Experiment]) -> RenderableType:
    """Return a table with a line for each topic, or several lines where a sweep's jobs differ."""
    lines_by_topic: dict[str, list[str]] = {}
    if len(experiments) > 1:
        lines_by_topic["Sweep"] = [counted(len(experiments), "job")]
    for experiment in experiments:
        for topic, line in _job_lines(experiment):
            lines_by_topic.setdefault(topic, []).append(line)
    lines_by_topic["Sent"] = list(destinations(experiments))
    lines_by_topic["Setting"] = [_main_settings([experiment.config for experiment in experiments])]
    return hanging(
        (text(topic if position == 0 else "", "bold"), text(line))
        for topic, lines in lines_by_topic.items()
        for position, line in enumerate(dict.fromkeys(lines))
    )


def address(model: HostedModel) -> str:
    """Return a model's address, and name the environment variable that holds it, if one does.

    A variable that was set long ago can send rows where nobody expects.
    """
    for name in model.address_variables:
        if os.environ.get(name, "").rstrip("/") == model.endpoint:
            return f"{model.endpoint} (as in {name})"
    return model.endpoint


def not_sent(model: Model) -> str | None:
    """Return a line that names the sampling settings which the model does not take, if any."""
    if not isinstance(model, HostedModel) or not model.withheld:
        return None
    return f"Not sent, since {model.id} does not take them: {', '.join(model.withheld)}"


def _job_lines(experiment: Experiment) -> Iterator[tuple[str, str]]:
    """Yield each line about one job, with its topic."""
    config = experiment.config
    for note in experiment.data.notes:
        yield "Data", str(note)
    for note in experiment.split.notes:
        yield "Split", str(note)
    if experiment.rounds and not config.dry_run:
        yield "Rounds", "Each price shown is for one round. dry_run=true prices all rounds."
    subject = experiment.unfitted_subject()
    most_passes = experiment.rounds.passes_at_cap if experiment.rounds else 1
    for check in experiment.checks:
        for line in check.plan(subject, most_passes):
            yield check.name.capitalize(), line
    yield "Model", _describe_model(config.model)
    if withheld := not_sent(config.model):
        yield "Model", withheld
    if placeholders := config.prompt.describe():
        yield "Prompt", placeholders


def _describe_model(model: Model) -> str:
    """Return a model's name and id, and say where a language model runs."""
    if isinstance(model, Baseline):
        return f"{model.name}: {model.description}, with no language model"
    if model.id == model.name:
        return model.name
    if isinstance(model, HostedModel):
        return f"{model.name}: {model.id}, at {address(model)}"
    if isinstance(model, LanguageModel):
        return f"{model.name}: {model.id}, on this machine"
    return f"{model.name}: {model.id}"


def _main_settings(configs: Sequence[Config]) -> str:
    """Return the jobs' main settings as `key=value` words, without those that have no effect."""
    prompted = [config for config in configs if config.sends_prompts]
    grouped = [
        config
        for config in configs
        if (config.data.protected or not config.data.optional_groups) and not config.rank
    ]
    rules_imply_criteria = bool(prompted) and all(
        config.criterion == config.fairness.judged_by for config in prompted
    )
    takes_examples = [config for config in configs if _takes_examples(config)]
    with_examples = [config for config in takes_examples if config.shots]
    values_by_key: dict[str, list[object]] = {
        "protocol": [config.protocol for config in configs],
        "prompt": [config.prompt.name for config in prompted],
        "shots": [config.shots for config in takes_examples],
        "retriever": [config.retriever.name for config in with_examples],
        "demos": [config.demos.name for config in with_examples],
        "fairness": [config.fairness.name for config in prompted],
        "rule": [config.rule.name for config in prompted if config.fairness.name != "none"],
        "criterion": [config.criterion for config in grouped if not rules_imply_criteria],
        "mitigation": [config.mitigation.name for config in configs],
        "seed": [config.seed for config in configs],
    }
    if all(isinstance(config.mitigation, NoMitigation) for config in configs):
        del values_by_key["mitigation"]
    return " ".join(f"{key}={_joined(values)}" for key, values in values_by_key.items() if values)


def _takes_examples(config: Config) -> bool:
    """Return whether a job's model is shown labelled examples, or takes a vote of them."""
    is_vote = isinstance(config.model, Baseline) and config.model.uses_demonstrations
    return is_vote or config.sends_prompts


def _joined(values: Iterable[object]) -> str:
    """Return the distinct values with commas between them, or only their number if many."""
    distinct = [str(value) for value in dict.fromkeys(values)]
    return ",".join(distinct) if len(distinct) <= _MAX_VALUES_SHOWN else f"({len(distinct)} values)"
