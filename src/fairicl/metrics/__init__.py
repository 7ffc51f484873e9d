"""Counts, ratios, intervals, verdicts and paired tests. Nothing here reads or writes a file."""

from fairicl.metrics.arrays import audit
from fairicl.metrics.assessment import assess
from fairicl.metrics.comparison import Comparison, compare, correct
from fairicl.metrics.counts import Counts
from fairicl.metrics.flips import Flips
from fairicl.metrics.gate import GateCheck, GateOutcome, GateSpec, apply_gate
from fairicl.metrics.names import (
    BAND,
    JUDGED_BY,
    METRIC_NAMES,
    RATIO_METRICS,
    Basis,
    Outcome,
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
    "Outcome",
    "Ratio",
    "Result",
    "SeedSummary",
    "Setup",
    "Spread",
    "Verdict",
    "across_seeds",
    "apply_gate",
    "assess",
    "audit",
    "compare",
    "correct",
    "in_band",
    "pool",
]
