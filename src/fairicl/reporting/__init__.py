"""What a run leaves for people and for CI: files, a report, and views for the terminal."""

from fairicl.analysis.pairing import baseline_of
from fairicl.analysis.runs import RunInfo, RunRecord
from fairicl.reporting.record import (
    find_runs,
    read_run,
    write_report,
    write_run,
    write_sweep,
    write_tables,
)
from fairicl.reporting.terminal import run_view, sweep_view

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
