"""Logs finished runs to MLflow. Their folders are written first, so a fault here loses nothing."""

import math
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.query import Answerer, Query
from fairicl.errors import RunError
from fairicl.experiment.run import Experiment
from fairicl.experiment.saved import classifier_files
from fairicl.locations import mlflow_fault, tracking_uri, without_passwords
from fairicl.progress import Progress
from fairicl.reporting import run_names, tracking_files, tracking_store, tracking_view
from fairicl.reporting.tracking_data import TABLE_FILE, dataset_input, predictions_table
from fairicl.reporting.tracking_model import write_pyfunc_model
from fairicl.reporting.tracking_prompts import LINK_TAG, PromptRegistry, link_value
from fairicl.reporting.tracking_traces import answer_spans, log_traces
from fairicl.results.record import RunRecord

_MODEL_NAME = "classifier"
# MLflow refuses longer texts than these.
_MAX_NAME_LENGTH = 250
_MAX_TAG_LENGTH = 5000
_MAX_PARAM_LENGTH = 6000


class SweepParent(NamedTuple):
    """Describes the MLflow run that a sweep's jobs are logged under."""

    name: str
    folder: Path
    command: str


class JobSources(NamedTuple):
    """Holds what a job's data set, prompt and traces are logged from, which its record lacks.

    Attributes:
        experiment: The job's config and data.
        answerer: The classifier whose replies the job reports. It is None if the job failed early.
        queries: All of the job's queries.
        new_keys: The keys of the answers that the job requested. The others were stored.
    """

    experiment: Experiment
    answerer: Answerer | None
    queries: Sequence[Query]
    new_keys: frozenset[str]


def log_runs(
    records: Sequence[RunRecord],
    experiments: Sequence[str],
    *,
    started: float,
    sweep: SweepParent | None,
    progress: Progress,
    sources: Sequence[JobSources | None] = (),
) -> str:
    """Log each record as an MLflow run, under one parent run if they are a sweep's.

    Args:
        records: The runs to log, whose folders are already written.
        experiments: The name of each record's MLflow experiment.
        started: When the command started, in seconds since the epoch.
        sweep: The parent run to create, or None for a single run.
        progress: Shows a bar while the runs are logged.
        sources: What each record was made from. Without it, no data set, prompt or trace is logged.

    Returns:
        The part of a URL, after the address of MLflow's web interface, that shows the runs.

    Raises:
        RunError: If anything could not be logged.
    """
    jobs = list(zip(records, experiments, sources or [None] * len(records), strict=True))
    try:
        with progress.task("Logging to MLflow", len(records), "runs") as advance:
            tracker = _Tracker(set(experiments), started, progress)
            for name, experiment in tracker.experiments.items():
                its_records = [record for record, its_name, _ in jobs if its_name == name]
                tracking_view.arrange_experiment(tracker.client, experiment, its_records)
            parent = tracker.parent_run(experiments[0], records, sweep) if sweep else nullcontext()
            with parent as parent_id:
                for record, name, source in jobs:
                    tracker.log(record, name, source, parent_id)
                    advance(1)
        # Traces can take minutes, so every run is complete before the first of them is sent.
        tracker.log_waiting_traces()
    except Exception as error:
        raise RunError(
            f"Could not log to MLflow at {without_passwords(tracking_uri())}: "
            f"{mlflow_fault(error)}. The results are in their folder and every answer is stored: "
            "fix that, then run again."
        ) from error
    return tracking_view.runs_page(tracker.experiment_ids[experiments[0]])


class _WaitingTraces(NamedTuple):
    """Names a logged run whose traces have yet to be logged."""

    experiment_id: str
    run_id: str
    source: JobSources
    with_rows: bool


class _Tracker:
    """Logs runs to some MLflow experiments, which it creates if they do not exist."""

    def __init__(self, experiments: set[str], started: float, progress: Progress) -> None:
        self.client = tracking_store.open_client(experiments)
        # MLflow lists runs by their start, so a millisecond between them keeps the jobs in order.
        self._starts_ms = count(int(started * 1000))
        self.progress = progress
        self.experiments = {
            name: tracking_store.open_experiment(self.client, name) for name in experiments
        }
        self.experiment_ids = {
            name: str(experiment.experiment_id) for name, experiment in self.experiments.items()
        }
        for experiment_id in self.experiment_ids.values():
            tracking_store.close_abandoned(self.client, experiment_id)
        self._prompts: PromptRegistry | None = PromptRegistry(self.client)
        self._waiting_traces: list[_WaitingTraces] = []

    def _gets_rows(self, experiment: str, record: RunRecord) -> bool:
        """Return whether people's text, their ids and the pool may be logged for this run."""
        if (chosen := record.info.config.get("mlflow_rows")) is not None:
            return chosen is True
        places = tracking_uri(), self.experiments[experiment].artifact_location
        return all(map(tracking_store.is_on_disk, places))

    @contextmanager
    def _open_run(
        self, experiment: str, name: str, tags: dict[str, str], *, succeeded: bool
    ) -> Iterator[str]:
        """Create an MLflow run and yield its id. When the block ends, give the run its status."""
        process_tags = {
            tracking_store.PROCESS_TAG: tracking_store.process_tag_value(),
            "mlflow.source.name": "fairicl",
        }
        run = self.client.create_run(
            self.experiment_ids[experiment],
            next(self._starts_ms),
            process_tags | tags,
            name[:_MAX_NAME_LENGTH],
        ).info.run_id
        try:
            yield run
        except BaseException as error:
            with suppress(Exception):
                self.client.set_terminated(
                    run, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
            raise
        self.client.set_terminated(run, "FINISHED" if succeeded else "FAILED")

    @contextmanager
    def parent_run(
        self, experiment: str, records: Sequence[RunRecord], sweep: SweepParent
    ) -> Iterator[str]:
        """Log a sweep's totals and files as a run, and yield its id for the jobs to go under."""
        tags = {"fairicl.command": sweep.command[:_MAX_TAG_LENGTH]}
        failed = sum(not record.finished for record in records)
        with self._open_run(experiment, sweep.name, tags, succeeded=not failed) as run:
            costs = [record.info.cost_usd for record in records]
            totals = {
                "jobs": len(records),
                "failed_jobs": failed,
                "requests_bought": sum(record.info.bought for record in records),
                "cost_usd": None if None in costs else sum(filter(None, costs)),
            }
            self._log_values(run, {}, totals)
            with_rows = all(self._gets_rows(experiment, record) for record in records)
            with self._logging_artifacts(run) as target:
                tracking_files.gather_sweep(records, sweep.folder, target, with_rows=with_rows)
            yield run

    def log(
        self, record: RunRecord, experiment: str, source: JobSources | None, parent_id: str | None
    ) -> None:
        """Log one run: its settings, metrics, files, table, saved classifier, data and prompt."""
        info, with_rows = record.info, self._gets_rows(experiment, record)
        experiment_id = self.experiment_ids[experiment]
        tags = _tags(record, with_rows)
        if parent_id:
            # The table of runs unfolds a parent whose children are of this type.
            tags |= {"mlflow.parentRunId": parent_id, "mlflow.runType": "evaluation"}
        params = _params(record)
        name, name_tag = run_names.name_and_tag(self.client, experiment_id, info.name, params)
        with self._open_run(experiment, name, tags | name_tag, succeeded=record.finished) as run:
            self._log_values(run, params, _metrics(record))
            with self._logging_artifacts(run) as target:
                tracking_files.gather_run(record, target, with_rows=with_rows)
            if record.result:
                data = source.experiment.data if source else None
                table = predictions_table(record.result, info, data, with_rows=with_rows)
                self.client.log_table(run, table, TABLE_FILE)
            # A saved classifier holds the pool.
            if with_rows and record.folder:
                self._log_model(run, experiment, classifier_files(record.folder / _MODEL_NAME))
            if source:
                self._log_dataset(run, source.experiment)
                self._link_prompts(run, record, source, experiment_id, with_rows=with_rows)
        if source and source.experiment.config.mlflow_traces:
            self._waiting_traces.append(_WaitingTraces(experiment_id, run, source, with_rows))

    def log_waiting_traces(self) -> None:
        """Log the traces of each run that asked for them."""
        total = sum(
            len({key for query in waiting.source.queries for key in query.receipts})
            for waiting in self._waiting_traces
        )
        if not total:
            return
        with self.progress.task("Logging traces to MLflow", total, "traces") as advance:
            for experiment_id, run_id, source, with_rows in self._waiting_traces:
                spans = answer_spans(source.queries, source.new_keys, with_rows=with_rows)
                log_traces(self.client, experiment_id, run_id, spans, advance)

    def _link_prompts(
        self,
        run: str,
        record: RunRecord,
        source: JobSources,
        experiment_id: str,
        *,
        with_rows: bool,
    ) -> None:
        """Register a job's prompt and any that its search chose, and link the run to both."""
        from mlflow.exceptions import MlflowException

        experiment, is_search = source.experiment, bool(record.info.alternatives)
        classifier = experiment.classifiers()[0] if is_search else source.answerer
        if not (self._prompts and isinstance(classifier, PromptedClassifier)):
            return
        versions = []
        try:
            original = self._prompts.version_for(
                classifier, experiment.config.prompt, experiment_id, with_rows=with_rows
            )
            if original:
                versions.append(original)
                versions.insert(0, self._prompts.add_chosen(record, run, original, classifier))
        except (MlflowException, OSError) as error:
            # A store that has no registry, or forbids writing there, still gets the runs.
            self._prompts = None
            self.progress.warn(
                f"The prompt could not be put in MLflow's prompt registry: {mlflow_fault(error)}. "
                "The runs are logged without a link to it."
            )
        if versions:
            self.client.set_tag(run, LINK_TAG, link_value(versions))
        if len(set(versions)) > 1:
            self.progress.note(f"The chosen prompt is in MLflow, as {versions[0].uri}.")

    def _log_values(self, run: str, params: Mapping[str, str], metrics: Mapping[str, Any]) -> None:
        """Log the parameters, and each metric that is a number or None, in one call."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        self.client.log_batch(
            run,
            metrics=[
                # MLflow refuses None, and would store infinity as a finite number.
                Metric(key, math.nan if value is None else float(value), now, 0)
                for key, value in metrics.items()
                if value is None or isinstance(value, int | float)
            ],
            params=[Param(key, value) for key, value in params.items()],
        )

    @contextmanager
    def _logging_artifacts(self, run: str) -> Iterator[Path]:
        """Yield an empty folder, and log whatever is put in it."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            self.client.log_artifacts(run, scratch)

    def _log_dataset(self, run: str, experiment: Experiment) -> None:
        """Record the data that a run used."""
        from mlflow.exceptions import MlflowException

        inputs = [dataset_input(experiment.data.table, experiment.config.data)]
        try:
            self.client.log_inputs(run, inputs)
        except MlflowException:
            # Two first runs on the same data both add it, and the later one now finds it there.
            self.client.log_inputs(run, inputs)

    def _log_model(self, run: str, experiment: str, files: Sequence[Path]) -> None:
        """Log a saved classifier's files as a pyfunc model, which `mlflow models serve` takes."""
        if not all(file.is_file() for file in files):
            return  # The run saved no classifier.
        from mlflow.entities import LoggedModelOutput

        model = self.client.create_logged_model(
            self.experiment_ids[experiment], _MODEL_NAME, run
        ).model_id
        with tempfile.TemporaryDirectory() as scratch:
            write_pyfunc_model(files, Path(scratch))
            self.client.log_model_artifacts(model, scratch)
        self.client.finalize_logged_model(model, "READY")
        self.client.log_outputs(run, [LoggedModelOutput(model, 0)])


def _key(name: str) -> str:
    """Return a name with `_` for each symbol that MLflow refuses, as a user's column may have."""
    return re.sub(r"[^\w\-. ]|\.(?=\.)", "_", name)[:_MAX_NAME_LENGTH]


def _params(record: RunRecord) -> dict[str, str]:
    """Return a run's settings as MLflow parameters, leaving out those that are empty."""
    info = record.info
    params = {
        **run_names.own_params(info.config),
        **info.settings,
        **{f"sent.{key}": value for key, value in info.sent.items()},
        "criterion": info.config.get("criterion"),
        "data.hash": info.data_digest,
        "served_model": ", ".join(info.served_models),
        "score_source": info.score_source,
    }
    return {
        _key(key): str(value)[:_MAX_PARAM_LENGTH]
        for key, value in params.items()
        if value not in (None, "")
    }


def _metrics(record: RunRecord) -> dict[str, Any]:
    """Return the figures of a run's metrics.json, with its requests, tokens and cost.

    The main figures come first, and are repeated at the end under the chart view's first section.
    """
    info, usage, result = record.info, record.info.usage, record.result
    figures = tracking_view.metrics_in_order(result) if result else {}
    main_keys = tracking_view.main_figures(result) if result else []
    return {
        **{_key(key): value for key, value in figures.items()},
        "requests": info.requests,
        "requests_bought": info.bought,
        "input_tokens": usage.input_tokens,
        "cached_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "cached_share": usage.cached_tokens / usage.input_tokens if usage.input_tokens else None,
        "cost_usd": info.cost_usd,
        "worth_usd": info.worth_usd,
        **{f"{tracking_view.CHART_SECTION}/{_key(key)}": figures[key] for key in main_keys},
    }


def _tags(record: RunRecord, with_rows: bool) -> dict[str, str]:
    """Return a run's MLflow tags: its command, verdict, gate and description."""
    info, result = record.info, record.result
    tags = {"fairicl.command": info.command, "served_model": ", ".join(info.served_models)}
    if result:
        tags |= {
            "verdict": result.verdict.outcome,
            "unreliable": str(result.unreliable).lower(),
            "degenerate": str(result.degenerate).lower(),
            "stopped": result.metrics.get("stopped", ""),
        }
    if info.gate:
        tags["gate"] = "exempt" if info.gate_exempt else info.gate.outcome
    tags["mlflow_rows"] = str(with_rows).lower()
    tags[tracking_view.DESCRIPTION_TAG] = tracking_view.description(record, with_rows=with_rows)
    return {key: value[:_MAX_TAG_LENGTH] for key, value in tags.items() if value}
