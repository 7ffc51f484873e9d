"""What a run leaves for people and for CI: files, a report, and views for the terminal."""

from fairicl.comparison.pairing import baseline_of
from fairicl.reporting.record import (
    find_runs,
    read_run,
    write_report,
    write_run,
    write_sweep,
    write_tables,
)
from fairicl.reporting.terminal import run_view, sweep_view
from fairicl.results.record import RunInfo, RunRecord

__all__ = [
    "RunInfo",
    "RunRecord",
    "baseline_of",
    "find_runs",
    "read_run",
    "run_view",
    "sweep_view",
    "write_report",
    "write_run",
    "write_sweep",
    "write_tables",
]
