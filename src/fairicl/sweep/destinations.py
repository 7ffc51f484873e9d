"""Every place that a command will send rows to, or what is made from them, for its header."""

from collections.abc import Iterator, Sequence

from fairicl.classifiers.function import FunctionModel
from fairicl.config.schema import Config
from fairicl.experiment.run import Experiment
from fairicl.models.base import HostedModel
from fairicl.models.embedders import Embedder
from fairicl.models.tracing import tracing_destination
from fairicl.reporting import tracking_store
from fairicl.words import listed


def destinations(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Yield a line for each place: its address, and what it gets."""
    configs = [experiment.config for experiment in experiments]
    yield from _models_and_embedders(experiments)
    yield from _langsmith(configs)
    yield from _answer_store(experiments)
    yield from _mlflow(configs)


def _models_and_embedders(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Which columns leave this machine, and for where: one line for each set of columns."""
    by_columns: dict[tuple[str, str], list[Config]] = {}
    for experiment in experiments:
        task = experiment.data.task
        by_columns.setdefault((", ".join(task.features), task.label), []).append(experiment.config)
    for (columns, label), configs in by_columns.items():
        models = [(c.model.endpoint, c.shots) for c in configs if isinstance(c.model, HostedModel)]
        services = [address for address, _ in models]
        services += [c.retriever.endpoint for c in configs if c.shots and c.retriever.endpoint]
        labels = f" (and {label}, in demonstrations)" if any(shots for _, shots in models) else ""
        if services:
            yield f"To {listed(dict.fromkeys(services), None)}: {columns}{labels}"


def _langsmith(configs: Sequence[Config]) -> Iterator[str]:
    if not (tracing := tracing_destination()):
        return
    if any(isinstance(config.model, HostedModel) for config in configs):
        yield f"To {tracing}: every prompt and reply"
    elif any(isinstance(config.model, FunctionModel) for config in configs):
        yield f"To {tracing}: whatever your code passes to LangChain"


def _answer_store(experiments: Sequence[Experiment]) -> Iterator[str]:
    location = experiments[0].context.store.location
    if "://" in location:
        embeds = any(isinstance(one.config.retriever, Embedder) for one in experiments)
        vectors = ", and the rows' embeddings" if embeds else ""
        yield f"To the answer store at {location}: every reply, which may quote its row{vectors}"


def _mlflow(configs: Sequence[Config]) -> Iterator[str]:
    for name, rows in dict.fromkeys((c.mlflow_experiment, c.mlflow_rows) for c in configs):
        if not (places := tracking_store.remote_places(name)):
            continue
        if rows:
            sent = "predictions with people's text and ids, and the pool (mlflow_rows=true)"
        else:
            sent = "each row's group, label and prediction, without people's text or ids"
        yield f"To MLflow at {listed(places)}: {sent}"
