"""Gates, compares and pools results from Python, after their runs have ended."""

from fairicl.results.gate import GateSpec, apply_gate
from fairicl.results.paired import compare
from fairicl.results.seeds import pool

__all__ = ["GateSpec", "apply_gate", "compare", "pool"]
