"""The history of a run's rounds as part of its result."""

from dataclasses import replace

from fairicl.metrics.history import Stopping
from fairicl.metrics.result import Result


def with_stopping(result: Result, stopping: Stopping) -> Result:
    lead = {"verdict": result.metrics["verdict"], "stopped": stopping.stopped}
    return replace(result, stopping=stopping, metrics=lead | result.metrics)
