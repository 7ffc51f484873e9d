"""`fairicl check` sends one tiny request, to see that a model works before a run is paid for."""

import argparse
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.errors import RunError, UsageError
from fairicl.progress import Progress
from fairicl.words import counted, dollars

if TYPE_CHECKING:
    from fairicl.config.compose import Job
    from fairicl.messages import Reply
    from fairicl.models.base import LanguageModel

_LOCAL_SETTINGS = ("dtype", "encoding")


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Check the model that the arguments name, or its successor if it is gone, and return 0."""
    parser = argparse.ArgumentParser(
        "fairicl check",
        description="Send one tiny request, with none of your data in it. Shows the address, the "
        "served model, the settings sent, whether scores come back, and the cost.",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as model=gpt")
    parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a folder of your own config")
    args = parser.parse_intermixed_args(argv)

    from fairicl.config.compose import Composer
    from fairicl.models.base import ModelGone
    from fairicl.models.presets import successor_id
    from fairicl.sweep.explicit import names_model_id
    from fairicl.sweep.successors import with_successor

    job = Composer(args.config_dir).single(args.overrides)
    try:
        _check(job, console, progress)
    except ModelGone:
        model = job.config.model
        if not successor_id(model) or names_model_id(job):
            raise
        progress.warn(
            f"The provider says that {model.id} is gone. A run that needs new answers will use "
            f"its successor, {successor_id(model)}:"
        )
        _check(with_successor(job), console, progress)
    return 0


def _check(job: "Job", console: Console, progress: Progress) -> None:
    """Show the model's settings, send the test request, and show what came back.

    Nothing is sent in a dry run or offline.

    Raises:
        RunError: If the model replied with neither of the request's labels.
    """
    from fairicl.engine import Budget
    from fairicl.engine.probe import PROBE, probe
    from fairicl.models.base import LanguageModel
    from fairicl.models.local import LocalModel
    from fairicl.models.presets import end_warning
    from fairicl.readers import LabelReader
    from fairicl.reporting.console import Trimmed, hanging, text

    def show(lines: Iterator[tuple[str, str]]) -> None:
        rows = [(Text(topic.ljust(8), "bold"), text(line)) for topic, line in lines]
        console.print(Trimmed(hanging(rows)))

    config, model = job.config, job.config.model
    if not isinstance(model, LanguageModel):
        raise UsageError(f"model={model.name} takes no requests. Name a language model to check.")
    no_calls = config.dry_run or config.offline
    if isinstance(model, LocalModel):
        model = model.prepared(download=not no_calls)
    show(_describe_request(model))
    if no_calls:
        progress.note("Nothing was called.")
        return
    reply = probe(model, Budget(config.budget_usd), progress)
    reading = LabelReader(PROBE.labels, positive=PROBE.labels[1:]).read(reply)
    show(_describe_reply(model, reply, reading.source))
    if warning := end_warning(model):
        progress.warn(str(warning))
    if reading.status == "ok":
        return
    if reply.finish == "length":
        raise RunError("The reply was cut off before an answer. Raise model.max_tokens.")
    raise RunError(
        f"{model.id} was reached, but answered neither no nor yes. A run may get few labels from "
        "it: try one with split.test_size=20 first."
    )


def _describe_request(model: "LanguageModel") -> Iterator[tuple[str, str]]:
    """Yield the topic and the text of each line about the model, its address and its settings."""
    from fairicl.models.base import HostedModel
    from fairicl.sweep.header import address, not_sent

    yield "Model", f"{model.name}: {model.id}"
    if not isinstance(model, HostedModel):
        yield "Address", "this machine"
        settings = {
            name: value for name, value in model.identity().items() if name in _LOCAL_SETTINGS
        }
        yield "Settings", " ".join(f"model.{name}={value}" for name, value in settings.items())
        return
    yield "Address", address(model)
    if model.api_key_env:
        yield "Key", f"from {model.api_key_env}"
    yield "Settings", " ".join(f"{name}={json.dumps(value)}" for name, value in model.sent.items())
    if withheld := not_sent(model):
        yield "", withheld


def _describe_reply(
    model: "LanguageModel", reply: "Reply", score_source: str | None
) -> Iterator[tuple[str, str]]:
    """Yield the topic and the text of each line about the reply, its scores and its cost."""
    from fairicl.models.base import HostedModel

    yield "Served", reply.served_model or "the server does not say"
    yield "Reply", repr(reply.text[:200])
    if score_source:
        yield "Scores", f"yes, from {score_source}"
    elif model.scores:
        yield "Scores", "none came back, though they were asked for"
    else:
        yield "Scores", "none"
    usage, price = reply.usage, model.price
    tokens = f"{counted(usage.input_tokens, 'token')} in and {usage.output_tokens:,} out"
    if not isinstance(model, HostedModel):
        yield "Cost", f"free, for {tokens}"
    elif not usage.input_tokens:
        yield "Cost", "unknown: the server counts no tokens"
    elif price is None:
        yield "Cost", f"unknown, for {tokens}. Set model.price.input and model.price.output"
    else:
        rates = f"${price.input:g} and ${price.output:g} a million"
        yield "Cost", f"{dollars(reply.cost_usd)}, for {tokens} at {rates}"
