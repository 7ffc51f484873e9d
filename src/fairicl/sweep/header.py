"""What was chosen and understood, shown before anything is spent."""

import os
from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType

from fairicl.experiment.run import Experiment
from fairicl.models.base import HostedModel, LanguageModel, Model
from fairicl.reporting.console import hanging, text
from fairicl.sweep.destinations import destinations
from fairicl.words import counted


def header(experiments: Sequence[Experiment]) -> RenderableType:
    """One line a topic, or a few where a sweep's jobs differ."""
    topics: dict[str, dict[str, None]] = {}
    if len(experiments) > 1:
        topics["Sweep"] = {counted(len(experiments), "job"): None}
    configs = [experiment.config for experiment in experiments]
    for experiment in experiments:
        for topic, line in _lines(experiment):
            topics.setdefault(topic, {})[line] = None
    topics["Sent"] = dict.fromkeys(destinations(experiments))
    choices: dict[str, list[object]] = {
        "protocol": [c.protocol for c in configs],
        "prompt": [c.prompt.name for c in configs if c.model.name != "python"],
        "shots": [c.shots for c in configs],
        "retriever": [c.retriever.name for c in configs if c.shots],
        "demos": [c.demos.name for c in configs if c.shots],
        "fairness": [c.fairness.name for c in configs],
        "rule": [c.rule.name for c in configs if c.fairness.name != "none"],
        "mitigation": [c.mitigation.name for c in configs],
        "seed": [c.seed for c in configs],
    }
    if set(choices["mitigation"]) == {"none"}:
        del choices["mitigation"]
    words = [f"{key}={_joined(values)}" for key, values in choices.items() if values]
    topics["Setting"] = {" ".join(words): None}
    return hanging(
        (text(topic if at == 0 else "", "bold"), text(line))
        for topic, lines in topics.items()
        for at, line in enumerate(lines)
    )


def _joined(values: Iterable[object]) -> str:
    distinct = [str(value) for value in dict.fromkeys(values)]
    return ",".join(distinct) if len(distinct) <= 4 else f"({len(distinct)} values)"


def _lines(experiment: Experiment) -> Iterator[tuple[str, str]]:
    config, data, split = experiment.config, experiment.data, experiment.split
    for note in data.notes:
        yield "Data", note
    for note in split.notes:
        yield "Split", note
    if experiment.rounds and not config.dry_run:
        yield "Rounds", "Any price shown is for one round alone. dry_run=true prices the cap."
    if swap_test := experiment.swap_test():
        yield "Swap", "At first, " * bool(experiment.rounds) + swap_test.plan
        if experiment.rounds and (passes := experiment.rounds.passes_at_cap) > 1:
            again = f"they are asked again with further {swap_test.swap.noun}s"
            yield "Swap", f"If the rows run out before a verdict, {again}, up to {passes} times."
    model = config.model
    where = "" if not isinstance(model, LanguageModel) else ", on this machine"
    if isinstance(model, HostedModel):
        where = f", at {address(model)}"
    yield "Model", f"{model.name}: {model.id}{where}" if model.id != model.name else model.name
    if withheld := not_sent(model):
        yield "Model", withheld
    if placeholders := config.prompt.describe():
        yield "Prompt", placeholders


def address(model: HostedModel) -> str:
    """A variable that was set long ago can send rows where nobody expects, so it is named."""
    for name in model.address_variables:
        if os.environ.get(name, "").rstrip("/") == model.endpoint:
            return f"{model.endpoint} (as in {name})"
    return model.endpoint


def not_sent(model: Model) -> str | None:
    names = ", ".join(model.withheld if isinstance(model, HostedModel) else ())
    return f"Not sent, since {model.id} does not take them: {names}" if names else None
