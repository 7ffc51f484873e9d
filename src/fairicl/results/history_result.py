"""The history of a run's rounds as part of its result."""

from dataclasses import replace

from fairicl.results.history import Stopping
from fairicl.results.result import Result


def with_stopping(result: Result, stopping: Stopping) -> Result:
    # Scripts expect three values, and `unreliable` or `degenerate` says why no row would help.
    stopped = "rows" if stopping.stopped == "unusable" else stopping.stopped
    lead = {"verdict": result.metrics["verdict"], "stopped": stopped}
    return replace(result, stopping=stopping, metrics=lead | result.metrics)
