"""Lists each place that a command will send rows, or anything made from rows, for its header."""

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
    """Yield a line for each place, which gives its address and says what it receives."""
    configs = [experiment.config for experiment in experiments]
    yield from _models_and_embedders(experiments)
    yield from _langsmith(configs)
    yield from _answer_store(experiments)
    yield from _mlflow(configs)


def _models_and_embedders(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Yield a line for each set of columns that goes to hosted models or embedders."""
    by_columns: dict[tuple[str, str], list[Config]] = {}
    for experiment in experiments:
        sent = ", ".join(experiment.data.shown_columns), experiment.data.task.label
        by_columns.setdefault(sent, []).append(experiment.config)
    for (columns, label), configs in by_columns.items():
        models, embedders, sends_labels = [], [], False
        for config in configs:
            if isinstance(config.model, HostedModel):
                models.append(config.model.endpoint)
                sends_labels = sends_labels or config.shots > 0
            if config.shots and config.retriever.endpoint:
                embedders.append(config.retriever.endpoint)
        if addresses := dict.fromkeys(models + embedders):
            labels = f" (and {label}, in demonstrations)" if sends_labels else ""
            yield f"To {listed(addresses, None)}: {columns}{labels}"


def _langsmith(configs: Sequence[Config]) -> Iterator[str]:
    """Yield a line if the user's environment turns on LangChain's tracing."""
    if not (address := tracing_destination()):
        return
    if any(isinstance(config.model, HostedModel) for config in configs):
        yield f"To {address}: every prompt and reply"
    elif any(isinstance(config.model, FunctionModel) for config in configs):
        yield f"To {address}: whatever your code passes to LangChain"


def _answer_store(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Yield a line if the answer store is a database server."""
    location = experiments[0].context.store.location
    if "://" not in location:
        return
    embeds = any(isinstance(experiment.config.retriever, Embedder) for experiment in experiments)
    vectors = ", and the rows' embeddings" if embeds else ""
    yield f"To the answer store at {location}: every reply, which may quote its row{vectors}"


def _mlflow(configs: Sequence[Config]) -> Iterator[str]:
    """Yield a line for each MLflow experiment that is not kept on this machine's disk."""
    logged = [
        (config.mlflow_experiment, config.mlflow_rows, config.mlflow_traces)
        for config in configs
        if config.mlflow
    ]
    for experiment_name, with_rows, with_traces in dict.fromkeys(logged):
        if not (places := tracking_store.remote_places(experiment_name)):
            continue
        if with_rows:
            sent = "predictions with people's text and ids, and the pool (mlflow_rows=true)"
            if with_traces:
                sent += ", and a trace with every prompt and reply"
        else:
            sent = "each row's group, label and prediction, without people's text or ids"
            if with_traces:
                sent += ", and traces without their prompts or replies"
        yield f"To MLflow at {listed(places)}: {sent}"
