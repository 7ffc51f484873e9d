"""Logs finished runs to MLflow. Their folders are written first, so a fault here loses nothing."""

import json
import math
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fairicl.errors import RunError
from fairicl.experiment.saved import classifier_files
from fairicl.progress import Progress
from fairicl.reporting import run_names, tracking_files, tracking_store
from fairicl.reporting.formal.copies import formal_copy
from fairicl.reporting.tracking_model import write_pyfunc_model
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


def log_runs(
    records: Sequence[RunRecord],
    experiments: Sequence[str],
    *,
    started: float,
    sweep: SweepParent | None,
    progress: Progress,
) -> None:
    """Log each record as an MLflow run, under one parent run if they are a sweep's.

    Args:
        records: The runs to log, whose folders are already written.
        experiments: The name of each record's MLflow experiment.
        started: When the command started, in seconds since the epoch.
        sweep: The parent run to create, or None for a single run.
        progress: Shows a bar while the runs are logged.

    Raises:
        RunError: If anything could not be logged.
    """
    try:
        with progress.task("Logging to MLflow", len(records), "runs") as advance:
            tracker = _Tracker(set(experiments), started)
            parent = tracker.parent_run(experiments[0], records, sweep) if sweep else nullcontext()
            with parent as parent_id:
                for record, experiment in zip(records, experiments, strict=True):
                    tracker.log(record, experiment, parent_id)
                    advance(1)
    except Exception as error:
        uri = tracking_store.tracking_uri()
        cause = " ".join(str(error).split())
        if "Max retries exceeded" in cause:
            cause = "the server does not answer"
        raise RunError(
            tracking_store.without_passwords(
                f"Could not log to MLflow at {uri}: {cause[:300].rstrip('.')}. The results are in "
                "their folder and every answer is stored: fix that, then run again."
            )
        ) from error


class _Tracker:
    """Logs runs to some MLflow experiments, which it creates if they do not exist."""

    def __init__(self, experiments: set[str], started: float) -> None:
        self.client = tracking_store.open_client(experiments)
        self.started_ms = int(started * 1000)
        self.experiment_ids = {
            name: tracking_store.experiment_id(self.client, name) for name in experiments
        }
        for experiment in self.experiment_ids.values():
            tracking_store.close_abandoned(self.client, experiment)
        self.on_disk = {
            name: tracking_store.is_on_disk(tracking_store.tracking_uri())
            and tracking_store.is_on_disk(self.client.get_experiment(experiment).artifact_location)
            for name, experiment in self.experiment_ids.items()
        }

    def _gets_rows(self, experiment: str, record: RunRecord) -> bool:
        """Return whether people's text, their ids and the pool may be logged for this run."""
        chosen = record.info.config.get("mlflow_rows")
        return self.on_disk[experiment] if chosen is None else chosen is True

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
            self.started_ms,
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

    def log(self, record: RunRecord, experiment: str, parent_id: str | None) -> None:
        """Log one run: its settings, metrics, files, saved classifier and data set."""
        info, with_rows = record.info, self._gets_rows(experiment, record)
        tags = _tags(record, with_rows)
        if parent_id:
            tags["mlflow.parentRunId"] = parent_id
        params = _params(record)
        name, name_tag = run_names.name_and_tag(
            self.client, self.experiment_ids[experiment], info.name, params
        )
        with self._open_run(experiment, name, tags | name_tag, succeeded=record.finished) as run:
            self._log_values(run, params, _metrics(record))
            with self._logging_artifacts(run) as target:
                tracking_files.gather_run(record, target, with_rows=with_rows)
            # A saved classifier holds the pool.
            if with_rows and record.folder:
                self._log_model(run, experiment, classifier_files(record.folder / _MODEL_NAME))
            if info.data_digest:
                self._log_dataset(run, info.data_name, info.data_digest)

    def _log_values(self, run: str, params: Mapping[str, str], metrics: Mapping[str, Any]) -> None:
        """Log the parameters, and each metric that is a number or None, in one call."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        self.client.log_batch(
            run,
            metrics=[
                # MLflow refuses None, and would store infinity as a finite number.
                Metric(_key(key), math.nan if value is None else float(value), now, 0)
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

    def _log_dataset(self, run: str, name: str, digest: str) -> None:
        """Record the name and the hash of the data that a run used."""
        from mlflow.entities import Dataset, DatasetInput
        from mlflow.exceptions import MlflowException

        dataset = Dataset(name, digest[:32], "code", json.dumps({"tags": {"name": name}}))
        try:
            self.client.log_inputs(run, [DatasetInput(dataset, [])])
        except MlflowException:
            # Two first runs on the same data both add it, and the later one now finds it there.
            self.client.log_inputs(run, [DatasetInput(dataset, [])])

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
    """Return the figures of a run's metrics.json, with its requests, tokens and cost."""
    info, usage = record.info, record.info.usage
    return {
        **(record.result.metrics if record.result else {}),
        "requests": info.requests,
        "requests_bought": info.bought,
        "input_tokens": usage.input_tokens,
        "cached_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "cached_share": usage.cached_tokens / usage.input_tokens if usage.input_tokens else None,
        "cost_usd": info.cost_usd,
        "worth_usd": info.worth_usd,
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
    lines = _description(record) if with_rows else _description_without_rows(record)
    # Indented, since MLflow reads a note as Markdown and these lines hold the user's words.
    tags["mlflow.note.content"] = "\n".join(f"    {' '.join(line.split())}" for line in lines)
    return {key: value[:_MAX_TAG_LENGTH] for key, value in tags.items() if value}


def _description(record: RunRecord) -> list[str]:
    """Return the lines of a run's description: any error, the verdict, and the warnings."""
    lines = [f"Failed: {record.info.error}"] if record.info.error else []
    if record.result:
        lines += [record.result.verdict.headline, *record.result.warnings]
    return lines


def _description_without_rows(record: RunRecord) -> list[str]:
    """Return a run's description as a formal report words it, since a warning may quote a row."""
    copy = formal_copy(record)
    return [
        *_description(copy),
        *map(str, copy.info.warnings),
        "People's text, their ids and the classifier, which holds the pool, were not logged. To "
        "log them, and so to serve this classifier, run again with mlflow_rows=true.",
    ]
