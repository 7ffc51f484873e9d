"""Counts, ratios, intervals, verdicts and paired tests. Nothing here reads or writes a file."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from fairicl.metrics.assessment import assess
from fairicl.metrics.comparison import Comparison, compare, correct
from fairicl.metrics.counts import Counts
from fairicl.metrics.flips import Flips
from fairicl.metrics.gate import GateSpec, apply_gate
from fairicl.metrics.gate_outcome import GateCheck, GateOutcome
from fairicl.metrics.names import (
    BAND,
    JUDGED_BY,
    METRIC_NAMES,
    RATIO_METRICS,
    Basis,
    VerdictWord,
    in_band,
)
from fairicl.metrics.ratios import Ratio
from fairicl.metrics.result import Result, Verdict
from fairicl.metrics.seeds import SeedSummary, Spread, across_seeds, pool
from fairicl.metrics.setup import Setup

__all__ = [
    "BAND",
    "JUDGED_BY",
    "METRIC_NAMES",
    "RATIO_METRICS",
    "Basis",
    "Comparison",
    "Counts",
    "Flips",
    "GateCheck",
    "GateOutcome",
    "GateSpec",
    "Ratio",
    "Result",
    "SeedSummary",
    "Setup",
    "Spread",
    "Verdict",
    "VerdictWord",
    "across_seeds",
    "apply_gate",
    "assess",
    "audit",
    "compare",
    "correct",
    "in_band",
    "pool",
]

if TYPE_CHECKING:
    audit: Callable[..., Result]
else:

    def __getattr__(name: str) -> object:
        # Programs import it from here, though it lives in a package above this one.
        if name == "audit":
            return import_module("fairicl.auditing").audit
        raise AttributeError(f"module 'fairicl.metrics' has no attribute {name!r}")
